"""Print how well citations are found for a draft's paragraphs, and how well check finds wrong ones."""

import json
import random
import re
from argparse import Namespace
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import product
from benchmarks.collection import Collection, Run, read_lines, with_interval
from benchmarks.running import arguments, kept, print_rows
from haystack_fbc.jobs.checking import check_draft
from haystack_fbc.jobs.requests import Scope
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.readers.documents import read_documents
from haystack_fbc.readers.options import ReadOptions
from haystack_fbc.readers.sources import find_sources

_SWAPPED = 0.1
_TRUE, _RANDOM, _OWN = "True citations", "Swapped for a random paper", "Swapped for another that the draft cites"


@dataclass(frozen=True)
class Draft:
    head: dict[str, Any]
    """Its id, title, abstract and date."""
    passages: dict[str, str]

    def as_query(self) -> dict[str, Any]:
        return self.head | {"content": "\n\n".join(filter(None, [self.head["content"], *self.passages.values()]))}


def main() -> None:
    parts = {"acl": _acl, "biomedicine": _biomedicine, "check": _check}
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        print_rows(parts[part](options))


def _read(name: str, options: Namespace) -> tuple[Collection, list[Draft], Path]:
    """Return a set, the drafts that its split's passages are in, and its index."""
    collection = Collection.read(folder := options.data / name, options.split)
    heads, drafts = {row["id"]: row for row in read_lines(folder / "drafts.jsonl.gz")}, {}
    for row in read_lines(folder / "passages.jsonl.gz"):
        if row["id"] in collection.related:
            given = heads.get(row["draft"], {})
            head = {name: " ".join(given.get(name, "").split()) for name in ("title", "content")}
            draft = drafts.setdefault(row["draft"], Draft(head | {"id": row["draft"], "date": row["date"]}, {}))
            draft.passages[row["id"]] = " ".join(row["content"].split())
    return collection, list(drafts.values()), product.index(collection.documents, options.work / name, "citations")


def _acl(options: Namespace) -> dict[str, dict[str, str]]:
    collection, drafts, whole = _read("passages-acl", options)
    papers = ({name: value for name, value in each.items() if name != "references"} for each in collection.documents)
    bare = product.index(papers, Path(f"{whole}-bare"), "citations", whole)
    return {
        "passages-acl": _figures(collection, drafts, whole),
        "Without references": _figures(collection, drafts, bare),
    }


def _biomedicine(options: Namespace) -> dict[str, dict[str, str]]:
    return {"passages-biomedicine": _figures(*_read("passages-biomedicine", options))}


def _figures(collection: Collection, drafts: list[Draft], folder: Path) -> dict[str, str]:
    runs = [
        _ask(drafts, folder, Path(f"{folder}-{collection.split}{''.join(flags)}.run"), *flags)
        for flags in ((), ("--fast",))
    ]
    whole, fast = map(collection.ndcg, runs)
    leaders = Counter((draft.head["id"], id_) for draft in drafts for at in draft.passages for id_ in runs[0][at][:1])
    return {
        "nDCG@10": with_interval(whole),
        "FBC adds": with_interval(whole - fast),
        "The most lists that one paper leads in a draft": str(max(leaders.values())),
    }


def _ask(drafts: list[Draft], folder: Path, output: Path, *flags: str) -> Run:
    """A passage that gets no answer has an empty list."""
    product.related(folder, [each.as_query() for each in drafts], output, "--by", "paragraph", *flags)
    rows = map(json.loads, output.read_text("utf-8").splitlines())
    found = {(row["query"], _opening(row["text"])): [hit["id"] for hit in row["related"]] for row in rows}
    return {
        id_: found.get((draft.head["id"], _opening(text)), [])
        for draft in drafts
        for id_, text in draft.passages.items()
    }


def _opening(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())[:60]


def _check(options: Namespace) -> dict[str, dict[str, str]]:
    collection, drafts, whole = _read("passages-acl", options)
    flags = kept(Path(f"{whole}-{options.split}.check"), partial(_flags, collection, drafts, whole))
    return {
        kind: {"Citations": str(len(some)), "Flagged, %": with_interval(100 * np.array(some))}
        for kind, some in flags.items()
    }


def _flags(collection: Collection, drafts: list[Draft], folder: Path) -> dict[str, list[bool]]:
    """The labels do not say which sentence cites a paper, so each paragraph's citations go at its end."""
    searcher, draw, flags = Searcher(Scope(index=str(folder))), random.Random(0), defaultdict(list)
    library, file = [each["id"] for each in collection.documents], folder.with_name("draft.md")
    for draft in drafts:
        in_draft = set().union(*(collection.related[id_] for id_ in draft.passages))
        cited = [_swapped(collection.related[id_], in_draft, library, draw) for id_ in draft.passages]
        paragraphs = [
            f"{_as_prose(text).rstrip('. ')} [{'; '.join(f'@{key}' for key in keys)}]."
            for text, keys in zip(draft.passages.values(), cited, strict=True)
        ]
        head = [f"# {_as_prose(draft.head['title'])}", _as_prose(draft.head["content"])]
        file.write_text("\n\n".join([*head, *paragraphs]), "utf-8")
        (read,) = read_documents(find_sources([file])[0][0], ReadOptions())
        findings = check_draft(searcher, read, suggests=False)
        assert all(each.kind == "poor-fit" for each in findings)
        for paragraph, keys in zip(paragraphs, cited, strict=True):
            own = {
                each.key
                for each in findings
                if _opening(each.sentence.text)[:30] in re.sub("[^a-z]", "", paragraph.lower())
            }
            for key, kind in keys.items():
                flags[kind].append(key in own)
    return flags


def _as_prose(text: str) -> str:
    """Remove what Markdown would take for markup, and the NULs that scanning left."""
    return re.sub(r"[][@<>`$#*|\\\0]", " ", text)


def _swapped(true: set[str], in_draft: set[str], library: list[str], draw: random.Random) -> dict[str, str]:
    """Return the keys that a paragraph cites, each with its kind."""
    keys = {}
    for key in sorted(true):
        chance = draw.random()
        if chance < _SWAPPED:
            keys[draw.choice([each for each in draw.sample(library, 20) if each not in true])] = _RANDOM
        elif chance < 2 * _SWAPPED and in_draft - true:
            keys[draw.choice(sorted(in_draft - true))] = _OWN
        else:
            keys[key] = _TRUE
    return keys


if __name__ == "__main__":
    main()
