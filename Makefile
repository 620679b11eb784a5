PYTHON ?= python3
BIN := .venv/bin
# A folder that holds the data sets named in docs/training.md.
DATA ?= ../shared/data

.PHONY: demo train-demo test lint checkpoints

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

checkpoints: runs/news runs/citations runs/news-zh

runs/news: runs/mined/news-politics/mined.json runs/mined/news-local/mined.json
	$(BIN)/haystack-fbc-train fit news --data runs/mined/news-politics --data runs/mined/news-local \
		--background $(DATA)/news-archive/documents.jsonl.gz --output $@

runs/citations: runs/mined/papers-ml/mined.json runs/mined/papers-physics/mined.json runs/mined/papers-ml-thin/mined.json
	$(BIN)/haystack-fbc-train fit citations $(foreach file,$^,--data $(dir $(file))) --output $@

runs/news-zh: | .venv/installed-dev
	$(BIN)/haystack-fbc-train fit news-zh --data $(DATA)/pairs-sohu --output $@

SET = $(DATA)/$(*:-thin=)
MINING = --recipe news
runs/mined/papers-ml/mined.json: MINING = --recipe citations
runs/mined/papers-ml-thin/mined.json: MINING = --recipe citations --max-queries 700 --title-only 0.5
runs/mined/papers-physics/mined.json: MINING = --recipe citations --max-queries 1500

runs/mined/%/mined.json: | .venv/installed-dev
	$(BIN)/haystack-fbc-train mine $(SET)/documents.jsonl.gz --labels $(SET)/labels.jsonl.gz $(MINING) --output $(@D)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed
