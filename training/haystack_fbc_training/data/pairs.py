"""Labelled pairs: reading their files in each published layout, and dividing them into splits."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import FileDocument, as_document
from haystack_fbc.readers.documents import JSON_SUFFIXES, read_rows
from haystack_fbc.readers.opening import open_text, suffix_of
from haystack_fbc.readers.row import FileRow, column_key
from haystack_fbc.readers.tables import find_header, table_cells
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc.text.fields import as_text
from haystack_fbc.text.terms import HAN
from haystack_fbc_training.data.mined import Mined, Query, Split
from haystack_fbc_training.data.preparing import digest_all
from haystack_fbc_training.data.splits import SPLIT_NAMES, USUAL_SHARES, connect, divide, split_of

_FIELDS = {
    "content": ("text", "content", "sentence", "question", "body", "abstract"),
    "title": ("title", "headline"),
    "keywords": ("keywords",),
    "date": ("date",),
    "id": ("id", "doc_id"),
}
_SIDES = (("_a", "1", "_1"), ("_b", "2", "_2"))
_COLUMNS = [name + end for names in _FIELDS.values() for name in names for end in _SIDES[0]]
_LABELS = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(("0", "0.0", "false", "no"), False)
_CNSE_COLUMNS = ["label"] + [
    name + side
    for name in "doc_id title content keywords main_keywords ner_keywords ner category time".split()
    for side in "12"
]
_CNSE_KEYWORDS = 8
_CHINESE = f"[{HAN}\u3000-\u303f\uff00-\uffef“”‘’]"
_WORD_SPACE = re.compile(f"(?<={_CHINESE}) | (?={_CHINESE})")
_BESIDE_LABEL = re.compile(r'([\t,;])"?[01]"?\1*\s*$|^"?[01]"?([\t,;])')
_SENTENCE_MARK = "\x01"
_OPENING_LINES = 20


@dataclass(frozen=True, kw_only=True)
class Pair:
    sides: tuple[FileDocument, FileDocument]
    label: bool
    split: Split | None


def is_cnse(path: Path, encoding: str | None = None) -> bool:
    first = next(filter(str.strip, _opening(path, encoding)), "").split("|")
    return len(first) == len(_CNSE_COLUMNS) and first[0] in ("label", "0", "1")


def read_pairs(path: Path, documents: Mapping[str, FileDocument], encoding: str | None = None) -> Iterator[Pair | None]:
    """Yield each pair, or ``None`` for one that names an id which ``documents`` lack."""
    for row in _rows(path, encoding):
        fields = {column_key(name): value for name, value in row.fields.items()}
        label = as_text(fields.get("label")).strip()
        if label.lower() not in _LABELS:
            problem = f"the label must be 0 or 1, not {label[:40]!r}" if label else "the pair has no label"
            advice = "" if fields.keys() & _COLUMNS else " To train on a collection, first run: haystack-fbc-train mine"
            raise InputError(f"{row.location}: {problem}.{advice}")
        first, second = (_side(row.location, fields, ends, documents) for ends in _SIDES)
        split = split_of(row, fields.get("split"))
        yield Pair(sides=(first, second), label=_LABELS[label.lower()], split=split) if first and second else None


def _side(
    location: str, fields: dict[str, Any], ends: tuple[str, ...], documents: Mapping[str, FileDocument]
) -> FileDocument | None:
    own = {
        field: fields[name + end]
        for field, names in _FIELDS.items()
        for name in reversed(names)
        for end in ends
        if fields.get(name + end) is not None
    }
    if not (document := as_document(FileRow(location, own))).is_empty:
        return document
    if "id" not in own:
        raise InputError(f"{location}: a pair needs text_a and text_b, or id_a and id_b.")
    if not documents:
        raise InputError(f"{location}: the pair names a document by its id. Give the collection with --documents.")
    return documents.get(document.id)


def _opening(path: Path, encoding: str | None) -> list[str]:
    with open_text(path, encoding) as text:
        return list(islice(text, _OPENING_LINES))


def _rows(path: Path, encoding: str | None) -> Iterator[FileRow]:
    if suffix_of(path) in JSON_SUFFIXES:
        return read_rows(path, _COLUMNS, encoding)
    if is_cnse(path, encoding):
        return _cnse_rows(path, encoding)
    opening = _opening(path, encoding)
    # A row of data can hold a cell such as "text1", but then it also holds a label.
    header = find_header(opening, _COLUMNS)
    if header and not {cell.strip() for cell in opening[header[0]].split(header[1])} & {"0", "1"}:
        return read_rows(path, _COLUMNS, encoding)
    return _bare_rows(path, opening, encoding)


def _cnse_rows(path: Path, encoding: str | None) -> Iterator[FileRow]:
    with open_text(path, encoding) as text:
        for number, line in enumerate(text, start=1):
            location, cells = f"{path}, line {number}", line.rstrip("\r\n").split("|")
            if not line.strip() or cells[0] == "label":
                continue
            if len(cells) != len(_CNSE_COLUMNS):
                raise InputError(f"{location}: {len(cells)} cells, where CNSE and CNSS have {len(_CNSE_COLUMNS)}.")
            by_column = dict(zip(_CNSE_COLUMNS, cells, strict=True))
            fields: dict[str, Any] = {"label": by_column["label"]}
            for side in "12":
                fields |= {name + side: _WORD_SPACE.sub("", by_column[name + side]) for name in ("title", "content")}
                fields[f"keywords{side}"] = by_column[f"ner_keywords{side}"].split(",")[:_CNSE_KEYWORDS]
                fields[f"date{side}"] = by_column[f"time{side}"]
            yield FileRow(location, fields)


def _bare_rows(path: Path, opening: list[str], encoding: str | None) -> Iterator[FileRow]:
    """Read a file with no header. The label is the first cell (AAN, OC, S2ORC, PAN) or the last (LCQMC)."""
    # Texts hold commas and semicolons too, so the separator is the mark beside the label.
    marks = [match[1] or match[2] for line in opening for match in _BESIDE_LABEL.finditer(line)]
    separator = max("\t,;", key=lambda mark: (marks.count(mark), any(mark in line for line in opening)))
    names: tuple[str, ...] = ()
    with open_text(path, encoding) as text:
        for line, cells in table_cells(path, text, separator):
            location = f"{path}, line {line}"
            while len(cells) > 3 and not cells[-1].strip():
                cells.pop()
            if len(cells) != 3:
                problem = "the pair has no label" if len(cells) == 2 else f"{len(cells)} cells"
                raise InputError(f"{location}: {problem}. With no header, a row is two texts and a label of 0 or 1.")
            is_last = cells[-1].strip().lower() in _LABELS
            names = names or (("text_a", "text_b", "label") if is_last else ("label", "text_a", "text_b"))
            yield FileRow(
                location, {n: c.replace(_SENTENCE_MARK, "\n\n").strip() for n, c in zip(names, cells, strict=True)}
            )


logger = logging.getLogger(__name__)

_CNSE_SHARES: dict[Split, float] = {"test": 0.2, "dev": 0.2}
# A group may hold this share of the pairs, or this many.
_LARGEST_GROUP, _SMALL_GROUP = 0.2, 10


def split_named(path: Path) -> Split | None:
    words = re.findall("[a-z]+", path.name.lower())
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)


def read_pair_set(paths: Sequence[Path], documents: Sequence[FileDocument], encoding: str | None) -> list[Pair]:
    """Read labelled pairs.

    Each goes to the split that its row or its file's name gives, and the rest are split here.
    """
    by_id = {document.id: document for document in documents}
    read = [(path, pair) for path in paths for pair in read_pairs(path, by_id, encoding)]
    pairs = [replace(pair, split=pair.split or split_named(path)) for path, pair in read if pair]
    if not pairs:
        problem = f"all {len(read):,} pairs name unknown ids" if read else "there are no pairs"
        raise InputError(f"{', '.join(map(str, paths))}: {problem}.")
    if len(pairs) < len(read):
        logger.warning("Warning: %d pairs name ids that are not in the collection.", len(read) - len(pairs))
    stated = {pair.split for pair in pairs}
    if stated == {None}:
        # CNSE and CNSS are divided by pair in the papers that use them.
        by_pair = is_cnse(paths[0], encoding)
        pairs = _divided(pairs, _CNSE_SHARES if by_pair else USUAL_SHARES, by_pair=by_pair)
    elif "dev" not in stated:
        pairs = _divided(pairs, {"dev": USUAL_SHARES["dev"]}, by_pair=False)
    pairs = [replace(pair, split=pair.split or "train") for pair in pairs]
    _warn_of_overlap(pairs)
    return pairs


def as_mined(pairs: Sequence[Pair], splits: Collection[Split], settings: DigestSettings, name: str) -> Mined:
    wanted = [pair for pair in pairs if pair.split in splits]
    documents = {_key(side, with_date=True): side for pair in wanted for side in pair.sides}
    positions = {key: position for position, key in enumerate(documents)}
    queries = []
    for pair, story in zip(wanted, _groups(wanted), strict=True):
        assert pair.split
        first, second = (positions[_key(side, with_date=True)] for side in pair.sides)
        queries.append(
            Query(
                position=first,
                split=pair.split,
                story=story,
                related=[second] if pair.label else [],
                candidates=[second],
            )
        )
    return Mined(name=name, kind="pairs", records=digest_all(list(documents.values()), settings), queries=queries)


def _key(document: FileDocument, *, with_date: bool = False) -> str:
    return fingerprint(document.meta.get("title"), document.content, with_date and document.meta.get("date"))


def _groups(pairs: Sequence[Pair]) -> list[int]:
    """Group the pairs, so that those that share a text are in one group.

    Negatives that reuse texts can chain most pairs into one. Then only related pairs join their texts, and a negative
    goes with its first. If even those make one chain, each pair is a group.
    """
    numbers: dict[str, int] = {}
    ends = [
        (numbers.setdefault(_key(pair.sides[0]), len(numbers)), numbers.setdefault(_key(pair.sides[1]), len(numbers)))
        for pair in pairs
    ]
    for links in (ends, [own for own, pair in zip(ends, pairs, strict=True) if pair.label]):
        by_text = connect(len(numbers), links)
        groups = [by_text[first] for first, _ in ends]
        if max(Counter(groups).values(), default=0) <= max(_LARGEST_GROUP * len(pairs), _SMALL_GROUP):
            return groups
    return list(range(len(pairs)))


def _divided(pairs: Sequence[Pair], shares: dict[Split, float], *, by_pair: bool) -> list[Pair]:
    free = [pair for pair in pairs if pair.split in (None, "train")]
    groups = list(range(len(free))) if by_pair else _groups(free)
    splits = divide(groups, shares)
    fixed = [pair for pair in pairs if pair.split not in (None, "train")]
    return [replace(pair, split=splits[group]) for pair, group in zip(free, groups, strict=True)] + fixed


def _warn_of_overlap(pairs: Sequence[Pair]) -> None:
    keys = [frozenset(map(_key, pair.sides)) for pair in pairs]
    trained = {key for key, pair in zip(keys, pairs, strict=True) if pair.split == "train"}
    for split in ("dev", "test"):
        if count := sum(key in trained for key, pair in zip(keys, pairs, strict=True) if pair.split == split):
            logger.warning("Warning: %d %s pairs are also in train.", count, split)
