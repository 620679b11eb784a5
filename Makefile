PYTHON ?= python3
BIN := .venv/bin
# A folder that holds the data sets named in docs/training.md.
DATA ?= ../shared/data

.PHONY: demo train-demo test lint checkpoint

demo: .venv/installed
	$(BIN)/haystack-fbc index examples/articles.jsonl --index demo-index
	$(BIN)/haystack-fbc related --index demo-index --id ferry-fire --top-k 4

train-demo: .venv/installed-dev
	$(BIN)/haystack-fbc-train mine examples/articles.jsonl --story story --output runs/demo/data --overwrite
	$(BIN)/haystack-fbc-train fit tune --data runs/demo/data --output runs/demo/model --overwrite
	$(BIN)/haystack-fbc-train evaluate runs/demo/model --data runs/demo/data --split test --output runs/demo/report

test: .venv/installed-dev
	$(BIN)/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

checkpoint: runs/mined/news-politics/mined.json runs/mined/news-local/mined.json
	$(BIN)/haystack-fbc-train fit news --data runs/mined/news-politics --data runs/mined/news-local \
		--background $(DATA)/news-archive/documents.jsonl.gz --output runs/news

runs/mined/%/mined.json: | .venv/installed-dev
	$(BIN)/haystack-fbc-train mine $(DATA)/$*/documents.jsonl.gz --labels $(DATA)/$*/labels.jsonl.gz \
		--recipe news --output $(@D)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed
