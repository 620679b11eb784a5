# The CPU image. In the project's folder: docker build --file docker/Dockerfile --tag haystack-fbc .
FROM python:3.11-slim-bookworm

# The address of an index with torch's CPU build. Without it, pip may take the CUDA build, of several gigabytes.
ARG TORCH_INDEX=""
ARG PRESETS="news"
ENV HF_HOME=/models/hub HAYSTACK_FBC_CACHE=/models/converted PIP_NO_CACHE_DIR=1

WORKDIR /source
COPY . .
RUN pip install ${TORCH_INDEX:+--index-url $TORCH_INDEX} --constraint constraints.txt torch
RUN pip install --constraint constraints.txt '.[elasticsearch,files,opensearch,serve]'
RUN useradd --create-home --uid 1000 fbc && install --directory --owner fbc /data /models

USER fbc
RUN sh docker/fetch-models.sh $PRESETS
ENV HF_HUB_OFFLINE=1
WORKDIR /data
EXPOSE 1416
HEALTHCHECK --start-period=120s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:1416/health')"]
ENTRYPOINT ["haystack-fbc"]
CMD ["serve", "--index", "archive", "--host", "0.0.0.0"]
