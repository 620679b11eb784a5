"""Swapping some of a draft's citations, to see which ones check flags."""

import json
import random
import re
from collections import defaultdict
from pathlib import Path

from benchmarks import product
from benchmarks.collection import Collection
from benchmarks.drafts import Draft, letters

KINDS = TRUE, RANDOM, OWN = "True citations", "Swapped for a random paper", "Swapped for another that the draft cites"

_SWAPPED = 0.1


def flags(collection: Collection, drafts: list[Draft], folder: Path) -> dict[str, list[bool]]:
    """Return whether each citation was flagged, by its kind."""
    draw, found = random.Random(0), defaultdict(list)
    library, file = [each["id"] for each in collection.documents], folder.with_suffix(".md")
    for draft in drafts:
        in_draft = set().union(*(collection.related[id_] for id_ in draft.passages))
        kinds, paragraphs = [], []
        for id_, row in draft.passages.items():
            swaps = _swapped(collection.related[id_], in_draft, library, draw)
            paragraphs.append(_citing(row, {true: key for true, (key, _) in swaps.items()}))
            kinds.append(dict(swaps.values()))
        head = [f"# {_as_prose(draft.head['title'])}", _as_prose(draft.head["content"])]
        file.write_text("\n\n".join([*head, *paragraphs]), "utf-8")
        printed = product.run("check", file, "--index", folder, "--json")
        findings = [each for each in map(json.loads, printed.splitlines()) if each["kind"] == "poor-fit"]
        for paragraph, keys in zip(paragraphs, kinds, strict=True):
            prose = letters(re.sub(r"\[@[^]]*]", "", paragraph))
            own = {each["key"] for each in findings if letters(each["text"])[:30] in prose}
            for key, kind in keys.items():
                found[kind].append(key in own)
    return found


def _citing(row: dict, keys: dict[str, str]) -> str:
    """Each citation goes at the end of its sentence or, where the labels name none, of its paragraph."""
    text, pieces, done = row["content"], [], 0
    for sentence in row.get("sentences") or [{"end": len(text), "cites": list(keys)}]:
        if cited := "; ".join(f"@{keys[each]}" for each in sentence["cites"] if each in keys):
            pieces.append(f"{_as_prose(text[done : sentence['end']]).rstrip('. ')} [{cited}].")
            done = sentence["end"]
    return " ".join([*pieces, _as_prose(text[done:])]).strip()


def _as_prose(text: str) -> str:
    """Remove what Markdown would take for markup, and the NULs that scanning left."""
    return " ".join(re.sub(r"[][@<>`$#*|\\\0]", " ", text).split())


def _swapped(true: set[str], in_draft: set[str], library: list[str], draw: random.Random) -> dict[str, tuple[str, str]]:
    """Return the key that stands in each true one's place, with its kind."""
    keys = {}
    for key in sorted(true):
        chance = draw.random()
        if chance < _SWAPPED:
            keys[key] = draw.choice([each for each in draw.sample(library, 20) if each not in true]), RANDOM
        elif chance < 2 * _SWAPPED and in_draft - true:
            keys[key] = draw.choice(sorted(in_draft - true)), OWN
        else:
            keys[key] = key, TRUE
    return keys
