"""Turning digested documents into the networks' token rows."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from haystack_fbc.models.config import LightConfig
from haystack_fbc.models.idf import BANDS, IdfTable
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.terms import located_terms

Row = dict[str, np.ndarray]
"""One input of a network, by argument name. Rows are padded with zeros, so zero always means "nothing here"."""

OVERLAP_KINDS = 1 + 2 * BANDS

# How title, keywords and key sentences share a budget that cannot hold them all.
_SHARES = (2, 1, 6)
_MAX_SEGMENT_CHARACTERS = 8_000
_SPACED_WORD = re.compile(" ?[^ ]+")
_KNOWN_WORDS, _LONGEST_KNOWN_WORD = 50_000, 24


class Part(IntEnum):
    """Which segment of FBC's input a token is in."""

    PADDING = 0
    MARKER = 1
    TITLE_1 = 2
    KEYWORDS_1 = 3
    SENTENCES_1 = 4
    TITLE_2 = 5
    KEYWORDS_2 = 6
    SENTENCES_2 = 7


class Segments(NamedTuple):
    title: str
    keywords: str
    sentences: str

    @classmethod
    def of(cls, document: PlainDocument, digest: Digest) -> "Segments":
        return cls(prose(document.title), ", ".join(digest.keywords), " ".join(digest.key_sentences(document.content)))


@dataclass(frozen=True)
class Tokens:
    """One segment's token ids, each with its word's term ("" for none) and IDF band (0 for none)."""

    ids: list[int]
    terms: list[str]
    bands: list[int]


def share_budget(lengths: Sequence[int], shares: Sequence[int], budget: int) -> list[int]:
    """Return how much of each segment to keep. What a short segment leaves unused goes to the others."""
    kept = [0] * len(lengths)
    waiting = sum(shares)
    for place in sorted(range(len(lengths)), key=lambda place: lengths[place] / shares[place]):
        kept[place] = min(lengths[place], budget * shares[place] // waiting)
        budget -= kept[place]
        waiting -= shares[place]
    return kept


def pad(rows: Sequence[Row]) -> Row:
    batch = {name: np.zeros((len(rows), max(len(row[name]) for row in rows)), np.int64) for name in rows[0]}
    for name, array in batch.items():
        for at, row in enumerate(rows):
            array[at, : len(row[name])] = row[name]
    return batch


def apart(pair: Row) -> Row:
    """Cut a pair's row into one sequence for each document, both beginning with ``[CLS]``."""
    first = pair["sides"] == 0
    second = ~first | (np.arange(len(first)) == 0)
    names = ("ids", "parts", "overlap")
    return {name: pair[name][first] for name in names} | {f"other_{name}": pair[name][second] for name in names}


def tower_row(tokenizer: Tokenizer, segments: Segments, max_tokens: int) -> Row:
    """``[CLS] title. key sentences [SEP]``"""
    text = ". ".join(filter(None, (segments.title[: 2 * max_tokens], segments.sentences)))
    ids = tokenizer.encode(text[:_MAX_SEGMENT_CHARACTERS]).ids
    ids = ids[:-1][: max_tokens - 1] + ids[-1:]
    return {"ids": np.array(ids), "mask": np.ones(len(ids), np.int64)}


class InputMaker:
    """Makes the rows of the two matching networks."""

    def __init__(self, tokenizer: Tokenizer, idf: IdfTable) -> None:
        self._tokenizer = tokenizer
        self._idf = idf
        self._cls, self._sep = tokenizer.encode("").ids
        self._known_word = lru_cache(_KNOWN_WORDS)(self._word)

    def tokenize(self, segments: Segments) -> list[Tokens]:
        return [self._tokenize(text[:_MAX_SEGMENT_CHARACTERS]) for text in segments]

    def light_row(self, side: str, segments: Sequence[Tokens], config: LightConfig) -> Row:
        """``[CLS] title keywords sentences [SEP]``, as the ``left`` or ``right`` side. Bands start at 1."""
        ids, bands = [self._cls], [0]
        # Static embeddings have no use for the closing marker.
        end = [] if config.layers == 0 else [self._sep]
        title, keywords, sentences = (len(tokens.ids) for tokens in segments)
        kept = share_budget([title, keywords * config.keywords, sentences], _SHARES, config.max_tokens - 1 - len(end))
        for tokens, length in zip(segments, kept, strict=True):
            ids += tokens.ids[:length]
            bands += tokens.bands[:length]
        return {side: np.array(ids + end), f"{side}_bands": np.array(bands + [0] * len(end)) + 1}

    def pair_row(
        self,
        first: Sequence[Tokens],
        second: Sequence[Tokens],
        first_terms: Container[str],
        second_terms: Container[str],
        max_tokens: int,
    ) -> Row:
        """``[CLS] T1 [SEP] K1 [SEP] C1 [SEP] T2 [SEP] K2 [SEP] C2 [SEP]`` (FBC, section 3.2.2)."""
        segments = [*first, *second]
        kept = share_budget([len(tokens.ids) for tokens in segments], _SHARES * 2, max_tokens - 1 - len(segments))
        ids, parts, sides, overlap = [self._cls], [int(Part.MARKER)], [0], [0]
        for part, (tokens, length) in enumerate(zip(segments, kept, strict=True), start=Part.TITLE_1):
            is_second = part >= Part.TITLE_2
            other_terms = first_terms if is_second else second_terms
            ids += [*tokens.ids[:length], self._sep]
            parts += [part] * length + [Part.MARKER]
            sides += [is_second] * (length + 1)
            words = zip(tokens.terms[:length], tokens.bands, strict=False)
            overlap += [band + BANDS * (term in other_terms) for term, band in words] + [0]
        row = {"ids": ids, "parts": parts, "sides": sides, "overlap": overlap}
        return {name: np.array(values, np.int64) for name, values in row.items()}

    def _tokenize(self, text: str) -> Tokens:
        """No tokenizer joins across a space, so a word that was met before needs no work."""
        tokens = Tokens([], [], [])
        for word in _SPACED_WORD.findall(text):
            found = (self._known_word if len(word) <= _LONGEST_KNOWN_WORD else self._word)(word)
            tokens.ids.extend(found.ids)
            tokens.terms.extend(found.terms)
            tokens.bands.extend(found.bands)
        return tokens

    def _word(self, text: str) -> Tokens:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        term_at = [""] * (len(text) + 1)
        for start, end, term in located_terms(text):
            term_at[start:end] = [term] * (end - start)
        terms = [term_at[max(start, end - 1)] for start, end in encoding.offsets]
        return Tokens(encoding.ids, terms, [self._idf.band(term) if term else 0 for term in terms])
