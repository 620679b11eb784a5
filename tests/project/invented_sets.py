"""A data folder as the benchmarks read it, in which every set is made of the example articles."""

import gzip
import json
import re
from itertools import pairwise

from benchmarks.left_out.finds import SPANISH, SUBJECTS
from tests.helpers import ROOT

ARTICLES = [json.loads(line) for line in (ROOT / "examples" / "articles.jsonl").read_text("utf-8").splitlines()]
TEST_STORIES = ("ferry-fire", "tram", "strike", "theft")
NEWS = ("news-politics", "news-stories", "news-stories-zh", "news-languages")


def write_sets(data):
    for name in (*NEWS, "news-chinese"):
        _write(data / name, documents=_dated_by_split(), labels=_labels(_partners), stories=_stories())
    papers = [row | {"references": _earlier(row) if _split(row) == "train" else []} for row in ARTICLES]
    _write(data / "papers-ml", documents=papers, labels=_labels(_earlier))
    for name in (*SUBJECTS, SPANISH):
        linking = [row | {"references": _earlier(row)} for row in ARTICLES]
        _write(data / name, documents=linking, labels=_labels(_earlier), links=_links())
    for name in ("tags-dargo", "tags-chan-books", "seealso-wcag", "duplicates-english", "duplicates-cooking"):
        _write(data / name, documents=ARTICLES, labels=_labels(_earlier if "duplicates" in name else _partners))
    for name in ("passages-acl", "passages-biomedicine"):
        _write(data / name, **_library())
    held_out = [pair | {"split": "dev"} if pair["split"] == "train" else pair for pair in _pairs()]
    _write(data / "pairs-aan", documents=ARTICLES, pairs=held_out)
    texts = {row["id"]: row["content"] for row in ARTICLES}
    pairs = {"dev": [], "test": []}
    for row in _pairs():
        pair = {"text_a": texts[row["id_a"]], "text_b": texts[row["id_b"]], "label": row["label"]}
        pairs["test" if row["split"] == "test" else "dev"].append(pair)
    _write(data / "pairs-sohu", **pairs)


def _write(folder, **files):
    folder.mkdir(parents=True)
    for name, rows in files.items():
        (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))


def _split(row):
    return "test" if row["story"] in TEST_STORIES else "train"


def _partners(row):
    return [other["id"] for other in ARTICLES if other["story"] == row["story"] and other is not row]


def _earlier(row):
    return [other["id"] for other in ARTICLES if other["id"] in _partners(row) and other["date"] <= row["date"]]


def _labels(related):
    return [{"id": row["id"], "split": _split(row), "related": related(row)} for row in ARTICLES if related(row)]


def _stories():
    return [{"id": row["id"], "story": row["story"], "split": _split(row)} for row in ARTICLES]


def _dated_by_split():
    """The benchmark of later stories fits on those before 2019."""
    return [row | {"date": f"2016{row['date'][4:]}"} if _split(row) == "train" else row for row in ARTICLES]


def _pairs():
    pairs = []
    for first, second in pairwise(ARTICLES):
        label = int(first["story"] == second["story"])
        pairs.append({"id_a": first["id"], "id_b": second["id"], "label": label, "split": _split(first)})
    return pairs


def _first_sentence(row):
    return re.split(r"(?<=\.)\s", row["content"])[0]


def _links():
    links = []
    for row in ARTICLES:
        sentence = _first_sentence(row)
        link = {"id": row["id"], "kind": "text", "sentence": sentence, "anchor": " ".join(sentence.split()[1:4])}
        links += [link | {"target": target} for target in _earlier(row)]
    return links


def _library():
    """The opening of each test story is a paragraph of one draft, and cites the rest of its story."""
    citing = [next(row for row in ARTICLES if row["story"] == story) for story in TEST_STORIES]
    passages, labels = [], []
    for row in citing:
        text, cites = " ".join(row["content"].split("\n\n")[0].split()), _partners(row)
        sentences = [{"start": 0, "end": len(_first_sentence(row)), "cites": cites}]
        passages.append({"id": row["id"], "draft": "draft", "date": "2026", "content": text, "sentences": sentences})
        labels.append({"id": row["id"], "split": "test", "related": cites})
    drafts = [{"id": "draft", "title": "A year on the coast", "content": ""}]
    documents = [row for row in ARTICLES if row not in citing]
    return {"documents": documents, "labels": labels, "passages": passages, "drafts": drafts}
