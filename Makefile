PYTHON ?= python3
BIN := .venv/bin
# A folder that holds the data sets named in docs/training.md.
DATA ?= ../shared/data
# What test-oldest and test-newest run on, and where they build their environments.
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14
OLDEST_VENV ?= .venv-oldest
NEWEST_VENV ?= .venv-newest

.PHONY: demo train-demo test test-slow test-all test-oldest test-newest lint checkpoints mined-news mined-finds mined-papers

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

checkpoints: runs/news-fbc runs/news-multilingual-finds runs/news-zh-finds runs/citations-papers

# Each checkpoint is one run of its recipe, on these sets.
mined = $(patsubst %,runs/mined/$(1)/%/mined.json,$(2))
FIT = $(BIN)/haystack-fbc-train fit training/checkpoints/$(@F).yaml $(patsubst %/mined.json,--data %,$^) --output $@

NEWS_SETS = news-politics news-local news-stories news-politics-stories news-events
OPEN_ARCHIVES = links-rust links-18f links-opensuse
ARCHIVES = $(OPEN_ARCHIVES) links-digital-gov links-spotlight-pa links-boston-sports
mined-news runs/news: $(call mined,news,$(NEWS_SETS) $(ARCHIVES))
runs/news:
	$(FIT) --background $(DATA)/news-archive/documents.jsonl.gz

LANGUAGE_SETS = news-languages news-translated
runs/news-multilingual: $(call mined,multilingual,$(LANGUAGE_SETS) $(NEWS_SETS) $(OPEN_ARCHIVES))
	$(FIT) --data $(DATA)/news-languages/pairs.jsonl.gz --documents $(DATA)/news-languages/documents.jsonl.gz

runs/news-zh: $(call mined,multilingual,$(LANGUAGE_SETS) news-politics news-stories $(OPEN_ARCHIVES)) \
		$(call mined,zh,news-stories-zh)
	$(FIT) --data $(DATA)/pairs-sohu

# A second run adds the weights for similar and same-issue to each checkpoint for news.
SITES = $(addprefix tags-,based-cooking chan-books dargo gnufmuffin ploeh) seealso-suttas seealso-wcag
OTHER_SITES = seealso-doka tags-cocinar
TRACKERS = $(addprefix duplicates-,cooking english titanium xamarin)
ADD_FINDS = $(BIN)/haystack-fbc-train fit training/checkpoints/$(1).yaml --set start_from=$(@:-finds=) \
	$(patsubst %/mined.json,--data %,$(sort $^)) --output $@
mined-finds runs/news-finds: $(call mined,news,$(SITES) $(TRACKERS))
runs/news-finds: | runs/news
	$(call ADD_FINDS,finds)

runs/news-multilingual-finds runs/news-zh-finds: runs/%-finds: \
		$(call mined,multilingual,$(SITES) $(OTHER_SITES) $(TRACKERS)) | runs/%
	$(call ADD_FINDS,finds-multilingual)

# A third trains the FBC of news on tickets and questions too, and weighs both networks for every find.
runs/news-fbc: $(call mined,news,news-politics news-local) $(call mined,fbc,duplicates-xamarin) \
		$(call mined,news,duplicates-english news-stories) $(call mined,fbc,news-politics-stories) \
		$(call mined,news,links-rust links-18f news-events links-spotlight-pa tags-based-cooking tags-chan-books seealso-suttas) | runs/news-finds
	$(FIT) --set start_from=runs/news-finds

FOR_WEIGHTS = $(addprefix library-,archaeology asteroseismology chemistry cognitive-neuroscience economics geodynamics \
	glaciology neuroimaging soil-science statistics)
FOR_NETWORKS = $(addprefix library-,arabic-studies conversation ecology global-health history-of-phonology \
	intellectual-history language-teaching medicine microbiology plant-biology proteomics translation)
mined-papers runs/citations: $(call mined,papers,$(FOR_WEIGHTS) $(FOR_NETWORKS) papers-ml passages-acl)
runs/citations:
	$(FIT)

FOR_LIGHT = $(addprefix library-,archaeology chemistry conversation economics geodynamics global-health neuroimaging \
	proteomics statistics)
runs/citations-light: $(call mined,light,$(FOR_LIGHT) papers-ml) | runs/citations
	$(FIT) --set start_from=runs/citations

runs/citations-papers: $(call mined,papers,papers-ml) | runs/citations-light
	$(FIT) --set start_from=runs/citations-light

SET = $(DATA)/$(notdir $(@D))
MINE = $(BIN)/haystack-fbc-train mine --recipe $(RECIPE) $(MINING) --output $(@D)
LABELS = $(BIN)/python training/checkpoints/labels.py
RECIPE = news
runs/mined/multilingual/%: RECIPE = news-multilingual
runs/mined/zh/%: RECIPE = news-zh
runs/mined/papers/%: RECIPE = citations
runs/mined/light/%: RECIPE = citations
%/news-stories/mined.json: MINING = --find same-story
%/news-stories-zh/mined.json: MINING = --find same-story --max-queries 600
$(addprefix %/,$(ARCHIVES:=/mined.json)): MINING = --find same-subject --max-queries 600
runs/mined/multilingual/news-politics%: MINING = --max-queries 720
$(addprefix %/,$(TRACKERS:=/mined.json)): MINING = --find same-issue --max-queries 400
runs/mined/fbc/duplicates-xamarin/mined.json: MINING = --find same-issue
runs/mined/fbc/news-politics-stories/mined.json: MINING = --max-queries 600
runs/mined/papers/papers-ml/mined.json: MINING = --max-queries 1000
runs/mined/light/papers-ml/mined.json: MINING = --max-queries 400
%/passages-acl/mined.json: MINING = --passages $(SET)/passages.jsonl.gz --passages $(SET)/drafts.jsonl.gz --max-queries 800
$(call mined,papers,$(FOR_WEIGHTS)) $(call mined,light,$(FOR_LIGHT)): SENTENCES = --most 130 --paragraphs

runs/mined/%/news-politics-stories/mined.json: | .venv/installed-dev
	$(LABELS) stories $(DATA) runs/story-labels.jsonl
	$(MINE) $(DATA)/news-politics/documents.jsonl.gz --labels runs/story-labels.jsonl --story story --find same-story

# These sets have one split. A site is scored only by weights that were fitted on the others.
$(foreach group,news multilingual,$(call mined,$(group),$(SITES) $(OTHER_SITES))): | .venv/installed-dev
	mkdir -p $(dir $(@D)) && gzip -dc $(SET)/labels.jsonl.gz | sed 's/"split": "test"/"split": "train"/' > $(@D).jsonl
	$(MINE) $(SET)/documents.jsonl.gz --labels $(@D).jsonl --find similar --max-queries 400

$(call mined,papers,$(FOR_WEIGHTS) $(FOR_NETWORKS)) $(call mined,light,$(FOR_LIGHT)): | .venv/installed-dev
	$(LABELS) citing-sentences $(SET) $(@D).sentences $(SENTENCES)
	$(MINE) $(SET)/documents.jsonl.gz --labels $(@D).sentences/labels.jsonl \
		--passages $(@D).sentences/passages.jsonl --passages $(SET)/drafts.jsonl.gz

runs/mined/%/mined.json: | .venv/installed-dev
	$(MINE) $(SET)/documents.jsonl.gz --labels $(SET)/labels.jsonl.gz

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
