PYTHON ?= python3
BIN := .venv/bin
# A folder that holds the data sets named in docs/training.md.
DATA ?= ../shared/data
# What test-oldest and test-newest run on, and where they build their environments.
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14
OLDEST_VENV ?= .venv-oldest
NEWEST_VENV ?= .venv-newest

.PHONY: demo train-demo test test-slow test-all test-oldest test-newest lint checkpoints

demo: .venv/installed
	$(BIN)/haystack-fbc index examples/articles.jsonl --index demo-index
	$(BIN)/haystack-fbc related --index demo-index --id ferry-fire --top-k 4

train-demo: .venv/installed-dev
	$(BIN)/haystack-fbc-train mine examples/articles.jsonl --story story --output runs/demo/data --overwrite
	$(BIN)/haystack-fbc-train fit tune --data runs/demo/data --output runs/demo/model --overwrite
	$(BIN)/haystack-fbc-train evaluate runs/demo/model --data runs/demo/data --split test --output runs/demo/report

test: .venv/installed-dev
	$(BIN)/python -m pytest -m 'not slow'

test-slow: .venv/installed-dev
	$(BIN)/python -m pytest -m slow

test-all: .venv/installed-dev
	$(BIN)/python -m pytest

# The second install adds the test tools, which declare no minimums, and keeps what the first one chose.
test-oldest: $(BIN)/uv
	$(BIN)/uv venv --clear --python $(OLDEST_PYTHON) $(OLDEST_VENV)
	$(BIN)/uv pip install --quiet --python $(OLDEST_VENV) --resolution lowest-direct --requirements pyproject.toml \
		$(addprefix --extra ,bench elasticsearch files opensearch serve train)
	$(BIN)/uv pip install --quiet --python $(OLDEST_VENV) --editable '.[dev]'
	$(OLDEST_VENV)/bin/python -m pytest

test-newest: $(BIN)/uv
	$(BIN)/uv venv --clear --python $(NEWEST_PYTHON) $(NEWEST_VENV)
	$(BIN)/uv pip install --quiet --python $(NEWEST_VENV) --editable '.[dev]'
	$(NEWEST_VENV)/bin/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

checkpoints: runs/news runs/citations runs/news-zh

NEWS_SETS = news-politics news-local news-stories news-politics-stories
runs/news: runs/news-stories runs/mined/news-events/mined.json
	$(BIN)/haystack-fbc-train fit news-weights --set start_from=$< \
		$(NEWS_SETS:%=--data runs/mined/%) --data runs/mined/news-events --output $@

runs/news-stories: runs/news-distilled $(NEWS_SETS:%=runs/mined/%/mined.json)
	$(BIN)/haystack-fbc-train fit news-stories --set start_from=$< --set teacher=runs/news-teacher \
		$(NEWS_SETS:%=--data runs/mined/%) --output $@

runs/news-distilled: runs/news-teacher
	$(BIN)/haystack-fbc-train fit news-distilled --set start_from=$< \
		--data runs/mined/news-politics --data runs/mined/news-local --output $@

runs/news-teacher: runs/mined/news-politics/mined.json runs/mined/news-local/mined.json
	$(BIN)/haystack-fbc-train fit news --data runs/mined/news-politics --data runs/mined/news-local \
		--background $(DATA)/news-archive/documents.jsonl.gz --output $@

runs/citations: runs/mined/papers-ml/mined.json runs/mined/papers-physics/mined.json runs/mined/papers-ml-thin/mined.json
	$(BIN)/haystack-fbc-train fit citations $(foreach file,$^,--data $(dir $(file))) --output $@

runs/news-zh: | .venv/installed-dev
	$(BIN)/haystack-fbc-train fit news-zh --data $(DATA)/pairs-sohu --output $@

SET = $(DATA)/$(*:-thin=)
MINING = --recipe news
runs/mined/news-stories/mined.json: MINING = --recipe news --find same-story
runs/mined/papers-ml/mined.json: MINING = --recipe citations
runs/mined/papers-ml-thin/mined.json: MINING = --recipe citations --max-queries 700 --title-only 0.5
runs/mined/papers-physics/mined.json: MINING = --recipe citations --max-queries 1500

runs/mined/news-politics-stories/mined.json: | .venv/installed-dev
	mkdir -p runs && $(BIN)/python -m benchmarks.story_labels $(DATA) > runs/story-labels.jsonl
	$(BIN)/haystack-fbc-train mine $(DATA)/news-politics/documents.jsonl.gz --labels runs/story-labels.jsonl \
		--story story --recipe news --find same-story --output $(@D)

runs/mined/%/mined.json: | .venv/installed-dev
	$(BIN)/haystack-fbc-train mine $(SET)/documents.jsonl.gz --labels $(SET)/labels.jsonl.gz $(MINING) --output $(@D)

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed
