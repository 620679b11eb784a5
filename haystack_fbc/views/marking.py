"""A document's text as paragraphs, with its key sentences and the shared entities marked."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import blank_markup, unfilled
from haystack_fbc.text.digest import DigestSettings, digest_meta, digest_of
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.entities import RULES
from haystack_fbc.text.markup import as_read
from haystack_fbc.text.names import name_spans

_SHOWN_CHARACTERS = 20_000
_PARAGRAPH_END = re.compile(r"(?:\n|(?<=[.!?\"”。！？]))[^\S\n]*+\n\s*+")


class Run(NamedTuple):
    kind: str
    """``plain``, ``key``, or ``closest`` for the key sentence that is nearest to one of the other document's."""
    pieces: list[tuple[str, bool]]
    """The pieces of the text, each with whether it is an entity."""


def marked(document: Record, entities: Sequence[str], closest: dict[str, Any] | None) -> list[list[Run]]:
    """Return the document's marked paragraphs. A very long text is cut to its opening and its key sentences."""
    text, offsets = blank_markup(as_read(document.content, document.meta)), _key_offsets(document)
    kinds = dict.fromkeys(zip(offsets[::2], offsets[1::2], strict=True), "key")
    if closest:
        best = closest["start"], closest["end"]
        kinds = {span: kind for span, kind in kinds.items() if span[1] <= best[0] or span[0] >= best[1]}
        kinds[best] = "closest"
    paragraphs: list[list[Run]] = [[]]
    breaks = {match.end() for match in _PARAGRAPH_END.finditer(text, 0, _SHOWN_CHARACTERS)}
    for start, end in pairwise(sorted({0, len(text), *breaks, *(offset for span in kinds for offset in span)})):
        kind, piece = (
            next((kind for span, kind in kinds.items() if span[0] <= start < span[1]), "plain"),
            text[start:end],
        )
        if kind == "plain" and end > _SHOWN_CHARACTERS and piece.strip():
            piece = f"{text[start:_SHOWN_CHARACTERS]} […] "
        if start in breaks:
            paragraphs.append([])
        paragraphs[-1].append(Run(kind, with_entities(piece, entities)))
    return [runs for runs in paragraphs if any(words.strip() for run in runs for words, _ in run.pieces)]


def with_entities(text: str, entities: Sequence[str]) -> list[tuple[str, bool]]:
    text = re.sub(r"\s+", " ", unfilled(text))
    return cut_at(text, name_spans(text, entities))


def cut_at(text: str, spans: Sequence[tuple[int, int]]) -> list[tuple[str, bool]]:
    """Return the text's pieces, each with whether it is one of the spans."""
    cuts = [0, *(at for span in spans for at in span), len(text)]
    return [(text[start:end], at % 2 == 1) for at, (start, end) in enumerate(pairwise(cuts)) if start < end]


def _key_offsets(document: Record) -> list[int]:
    """Return where the key sentences are. A document from an index that we did not build is digested here."""
    if digest := digest_meta(document.meta):
        return digest["sentences"]
    plain = PlainDocument(content=document.content or "")
    return digest_of(plain, DigestSettings(entities=RULES)).to_meta()["sentences"]
