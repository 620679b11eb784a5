# The CPU image. In the project's folder:
# docker build --file docker/Dockerfile --build-arg TORCH_INDEX=URL --tag haystack-fbc .
FROM python:3.11-slim-bookworm

# The address of an index with torch's CPU build, if pip's own has none.
ARG TORCH_INDEX=""
ARG PRESETS="news"
ENV HF_HOME=/models/hub HAYSTACK_FBC_CACHE=/models/converted PIP_NO_CACHE_DIR=1

WORKDIR /source
COPY . .
# Naming the CPU build keeps pip from taking the CUDA one, of several gigabytes.
RUN pip install --no-deps ${TORCH_INDEX:+--index-url $TORCH_INDEX} "$(grep ^torch== constraints.txt)+cpu" \
    || { echo "Set TORCH_INDEX to the address of PyTorch's CPU wheels. See docs/install.md." >&2; exit 1; }
RUN pip install --constraint constraints.txt '.[elasticsearch,files,opensearch,serve]'
RUN useradd --create-home --uid 1000 fbc && install --directory --owner fbc /data /models

USER fbc
RUN sh docker/fetch-models.sh $PRESETS
# A search engine's stories keep their ids in the state folder.
ENV HF_HUB_OFFLINE=1 XDG_STATE_HOME=/data/state
WORKDIR /data
EXPOSE 1416
HEALTHCHECK --start-period=120s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:1416/health')"]
ENTRYPOINT ["haystack-fbc"]
CMD ["serve", "--index", "archive", "--host", "0.0.0.0"]
