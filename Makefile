PYTHON ?= python3
BIN := .venv/bin
# A folder that holds the data sets named in docs/training.md.
DATA ?= ../shared/data
# What test-oldest and test-newest run on, and where they build their environments.
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14
OLDEST_VENV ?= .venv-oldest
NEWEST_VENV ?= .venv-newest

.PHONY: demo train-demo test test-slow test-all test-oldest test-newest lint checkpoints mined-news mined-papers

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

checkpoints: runs/news runs/news-multilingual runs/news-zh runs/citations

NEWS_SETS = news-politics news-local news-stories news-politics-stories
OPEN_ARCHIVES = links-rust links-18f links-opensuse
ARCHIVES = $(OPEN_ARCHIVES) links-digital-gov links-spotlight-pa links-boston-sports
MINED_NEWS = $(patsubst %,runs/mined/news/%/mined.json,$(NEWS_SETS) news-events $(ARCHIVES))
mined-news: $(MINED_NEWS)
runs/news: runs/news-stories $(MINED_NEWS)
	$(BIN)/haystack-fbc-train fit news-weights --set start_from=$< $(MINED) --output $@

runs/news-stories: runs/news-distilled $(NEWS_SETS:%=runs/mined/news/%/mined.json)
	$(BIN)/haystack-fbc-train fit news-stories --set start_from=$< --set teacher=runs/news-teacher $(MINED) --output $@

EVENT_SETS = runs/mined/news/news-politics/mined.json runs/mined/news/news-local/mined.json
runs/news-distilled: runs/news-teacher $(EVENT_SETS)
	$(BIN)/haystack-fbc-train fit news-distilled --set start_from=$< $(MINED) --output $@

runs/news-teacher: $(EVENT_SETS)
	$(BIN)/haystack-fbc-train fit news $(MINED) --background $(DATA)/news-archive/documents.jsonl.gz --output $@

LANGUAGE_SETS = news-languages news-translated news-events $(NEWS_SETS) $(OPEN_ARCHIVES)
runs/news-multilingual: $(LANGUAGE_SETS:%=runs/mined/multilingual/%/mined.json)
	$(BIN)/haystack-fbc-train fit news-multilingual $(MINED) --data $(DATA)/news-languages/pairs.jsonl.gz \
		--documents $(DATA)/news-languages/documents.jsonl.gz --output $@

runs/news-zh: runs/news-zh-network runs/news-multilingual runs/mined/multilingual/news-stories-zh/mined.json
	$(BIN)/haystack-fbc-train fit news-zh-weights --set start_from=$< --set scorers_from=runs/news-multilingual \
		--data $(DATA)/pairs-sohu $(MINED) --output $@

runs/news-zh-network: | .venv/installed-dev
	$(BIN)/haystack-fbc-train fit news-zh --data $(DATA)/pairs-sohu --output $@

CITING_SETS = $(addprefix runs/mined/citing/,passages-acl papers-ml papers-physics)
LIBRARIES = $(addprefix library-,archaeology asteroseismology chemistry cognitive-neuroscience economics geodynamics \
	glaciology neuroimaging soil-science statistics)
MINED_PAPERS = $(patsubst %,runs/mined/papers/%/mined.json,$(LIBRARIES) papers-ml passages-acl)
mined-papers: $(MINED_PAPERS)
runs/citations: runs/citations-passages $(MINED_PAPERS)
	$(BIN)/haystack-fbc-train fit citations-weights --set start_from=$< $(MINED) --output $@

runs/citations-passages: runs/citations-tower $(CITING_SETS:%=%/mined.json)
	$(BIN)/haystack-fbc-train fit citations-passages --set start_from=$< $(MINED) --minutes 58 --output $@

runs/citations-tower: runs/citations-abstracts $(CITING_SETS:%=%/mined.json)
	$(BIN)/haystack-fbc-train fit citations-tower --set start_from=$< $(MINED) --minutes 45 --output $@

runs/citations-abstracts: $(addprefix runs/mined/,papers-ml/mined.json papers-physics/mined.json papers-ml-thin/mined.json)
	$(BIN)/haystack-fbc-train fit citations $(MINED) --output $@

MINED = $(patsubst %/mined.json,--data %,$(filter %/mined.json,$^))
SET = $(DATA)/$(notdir $(*:-thin=))
RECIPE = news
runs/mined/multilingual/%: RECIPE = news-multilingual
runs/mined/papers-%: RECIPE = citations
runs/mined/papers/%: RECIPE = citations-weights
runs/mined/citing/%: RECIPE = citations --set tower.max_tokens=160
%/news-stories/mined.json %/news-stories-zh/mined.json: MINING = --find same-story
$(addprefix %/,$(ARCHIVES:=/mined.json)): MINING = --find same-subject --max-queries 600
runs/mined/multilingual/news-politics%: MINING = --max-queries 720
runs/mined/papers-ml-thin/mined.json: MINING = --max-queries 700 --title-only 0.5
runs/mined/papers-physics/mined.json: MINING = --max-queries 1500
PASSAGES = --passages $(SET)/passages.jsonl.gz --passages $(SET)/drafts.jsonl.gz
runs/mined/citing/passages-acl/mined.json: MINING = $(PASSAGES)
runs/mined/papers/%: MINING = $(PASSAGES) --max-queries 400
runs/mined/papers/papers-ml/mined.json: MINING = --max-queries 400
runs/mined/citing/papers-physics/mined.json: MINING = --max-queries 9000

runs/mined/%/news-politics-stories/mined.json: | .venv/installed-dev
	mkdir -p runs && $(BIN)/python -m benchmarks.story_labels $(DATA) > runs/story-labels.jsonl
	$(BIN)/haystack-fbc-train mine $(DATA)/news-politics/documents.jsonl.gz --labels runs/story-labels.jsonl \
		--story story --recipe $(RECIPE) --find same-story $(MINING) --output $(@D)

runs/mined/%/mined.json: | .venv/installed-dev
	$(BIN)/haystack-fbc-train mine $(SET)/documents.jsonl.gz --labels $(SET)/labels.jsonl.gz \
		--recipe $(RECIPE) $(MINING) --output $(@D)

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
