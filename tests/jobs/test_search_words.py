"""What a search takes a word to be, in a folder and on a search engine."""

import random
import re

import pytest

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.search import SearchRequest, search
from haystack_fbc.jobs.searcher import Searcher, SearcherSettings
from tests.helpers import ROOT, write_rows
from tests.stores.engines.conftest import name, opensearch, plain_url  # noqa: F401

TEXTS = {
    "cpp": "The compiler is written in C++, and builds slowly.",
    "sharp": "She teaches C# to beginners.",
    "vitamin": "Oranges hold vitamin C. Tell us who wants it.",
    "covid": "The COVID-19 ward has closed.",
    "truce": "The ceasefire held overnight.",
    "health": "The WHO and the U.S. disagree about the IT budget.",
    "harris": "Kamala Harris spoke in Ohio.",
    "paris": "Paris is busy.",
    "paris-again": "Paris is still busy.",
    "shares": "今天A股上涨，5G技术受到关注。",
    "phones": "华为发布新手机，随后中兴也发布了。",
}
TIMES = {"first": "2024-03-05T23:00+09:00", "second": "2024-03-05T15:00Z", "third": "2024-03-05T11:00-08:00"}
VOCABULARIES = {
    "en": ("the", "and", "of", "harbour", "ferry", "council", "tram", "storm", "mayor", "bridge", "2024"),
    "de": ("der", "und", "nicht", "Hafen", "Fähre", "Straße", "Sturm", "Bürgermeister", "Brücke", "Zug"),
    "zh": ("港口", "渡轮", "市长", "大桥", "口岸", "长大", "风暴", "的", "了"),
}


@pytest.fixture(params=["folder", "engine"])
def indexed(request, command, tmp_path):
    """Index a file, and return a function that gives a search's ids."""
    location = str(tmp_path / "index") if request.param == "folder" else request.getfixturevalue("plain_url")
    opened = []

    def index(file, *options):
        code, _, messages = command("index", file, "--index", location, *options)
        assert code == 0, messages
        opened.append(searcher := Searcher(SearcherSettings(index=location)))

        def ids(words, **asked):
            found = search(searcher, SearchRequest(words=words, top_k=100, **asked))
            assert found.total == len(found.hits)
            return [each.document.id for each in found.hits]

        return ids

    yield index
    for searcher in opened:
        searcher.close()


def test_a_word_is_what_a_reader_means_by_it(indexed, tmp_path):
    rows = [{"id": id_, "content": text} for id_, text in TEXTS.items()]
    rows += [{"id": id_, "content": "A quince fell.", "date": time} for id_, time in TIMES.items()]
    ids = indexed(write_rows(tmp_path / "rows.jsonl", *rows))
    wanted = {
        "C++": ["cpp"],
        "c#": ["sharp"],
        "covid19": ["covid"],
        "cease-fire": ["truce"],
        "WHO": ["health"],
        "US": ["health"],
        "IT budgets": ["health"],
        "Kamala Haris": ["harris"],
        "A股": ["shares"],
        "5G技术": ["shares"],
        "中兴，华为": ["phones"],
        "vitamin NEAR(x) * OR": [],
    }
    assert {words: ids(words) for words in wanted} == wanted
    assert ids("quince", order="newest") == ["third", "second", "first"]


def test_a_library_is_searched_by_author_year_and_key(indexed):
    ids = indexed(ROOT / "examples" / "library.bib", "--preset", "citations")
    (key,) = ids("Quenby 2016")
    assert ids(key) == [key]
    assert ids("Quenby 1916") == []


@pytest.mark.parametrize("language", VOCABULARIES)
def test_a_search_finds_what_a_plain_scan_finds_also_after_corrections(indexed, tmp_path, language):
    draw, words, space = random.Random(0), VOCABULARIES[language], "" if language == "zh" else " "

    def some_rows(numbers):
        return {f"d{number}": space.join(draw.choices(words, k=draw.randint(4, 12))) for number in numbers}

    def has(text, phrase):
        return phrase in text if language == "zh" else re.search(rf"\b{phrase}\b", text)

    texts = {}
    for changed in (some_rows(range(30)), some_rows(range(20, 40))):
        texts |= changed
        rows = ({"id": id_, "content": text, "language": language} for id_, text in changed.items())
        ids = indexed(write_rows(tmp_path / "rows.jsonl", *rows))
    for _ in range(30):
        loose, pair = draw.sample(words[3:], draw.randint(1, 2)), space.join(draw.choices(words, k=2))
        for asked, needed in ((" ".join(loose), loose), (f'"{pair}" {loose[0]}', [pair, loose[0]])):
            scanned = {id_ for id_, text in texts.items() if all(has(text, each) for each in needed)}
            assert set(ids(asked)) == scanned, asked


def test_a_search_needs_every_word_or_is_refused(command, tmp_path):
    words = [f"{first}{second}word" for first in "bcdfg" for second in "aeiouyrlmn"]
    command(
        "index", write_rows(tmp_path / "a.jsonl", {"id": "a", "content": " ".join(words)}), "--index", tmp_path / "i"
    )
    searcher = Searcher(SearcherSettings(index=str(tmp_path / "i")))

    def total(*asked):
        return search(searcher, SearchRequest(words=" ".join(asked))).total

    assert total(*words[:40], *words[:40]) == 1
    assert total(*words[:39], "zebra") == 0
    assert total('"', *words, '"') == 1
    assert total('"', *words, "zebra", '"') == 0
    with pytest.raises(InputError, match="up to 40 words or phrases, and this has 41"):
        total(*words[:40], "zebra")
