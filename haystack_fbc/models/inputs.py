"""Turning digested documents into the networks' token rows."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from haystack_fbc.models.config import LightConfig, TowerConfig
from haystack_fbc.models.idf import BANDS, IdfTable
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import PlainDocument

Row = dict[str, np.ndarray]
"""One input of a network, by argument name. Rows are padded with zeros, so zero always means "nothing here"."""

OVERLAP_KINDS = 1 + 2 * BANDS
POOLED, ONLY_READ = 1, 2
"""What the tower's mask says of a token."""

# The proportions in which the title, keywords and key sentences share the tokens when they do not all fit.
_SHARES = (2, 1, 6)
MAX_SEGMENT_CHARACTERS = 8_000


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


class Tokens(NamedTuple):
    """The tokens of a document's title, keywords and key sentences, in that order."""

    ids: np.ndarray
    keys: np.ndarray
    """The key of each token's term, or 0 where its word has none."""
    lengths: tuple[int, ...]
    """The number of tokens in each of the three segments."""

    def places(self, kept: Sequence[int]) -> np.ndarray:
        """Return where the first ``kept`` tokens of each segment are."""
        starts = accumulate(self.lengths, initial=0)
        return np.concatenate([np.arange(start, start + count) for count, start in zip(kept, starts, strict=False)])


class Side(NamedTuple):
    """One document of a pair."""

    tokens: Tokens
    terms: np.ndarray
    """The keys of all its terms. The other document's tokens are looked up in these, to mark the overlap."""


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


def tower_row(tokenizer: Tokenizer, segments: Segments, config: TowerConfig, *, is_query: bool = False) -> Row:
    """Return the tower's input: ``[CLS] prompt title. key sentences [SEP]``."""
    prompt = config.query_prompt if is_query else config.document_prompt
    text = prompt + ". ".join(filter(None, (segments.title[: 2 * config.max_tokens], segments.sentences)))
    ids = tokenizer.encode((text.lower() if config.lower_case else text)[:MAX_SEGMENT_CHARACTERS]).ids
    ids = ids[:-1][: config.max_tokens - 1] + ids[-1:]
    mask = np.full(len(ids), POOLED, np.int64)
    if prompt and not config.pools_prompt:
        mask[: min(len(tokenizer.encode(prompt).ids), len(ids)) - 1] = ONLY_READ
    return {"ids": np.array(ids), "mask": mask}


class InputMaker:
    """Makes the rows of the two matching networks."""

    def __init__(self, tokenizer: Tokenizer, idf: IdfTable) -> None:
        self._idf = idf
        self._cls, self._sep = tokenizer.encode("").ids

    def light_row(self, side: str, tokens: Tokens, config: LightConfig) -> Row:
        """``[CLS] title keywords sentences [SEP]``, as the ``left`` or ``right`` side. Bands start at 1."""
        # Static embeddings have no use for the closing marker.
        end = np.array([] if config.layers == 0 else [self._sep], np.int64)
        title, keywords, sentences = tokens.lengths
        kept = share_budget([title, keywords * config.keywords, sentences], _SHARES, config.max_tokens - 1 - len(end))
        places = tokens.places(kept)
        bands = np.concatenate([[0], self._idf.bands(tokens.keys[places]), 0 * end])
        return {side: np.concatenate([[self._cls], tokens.ids[places], end]), f"{side}_bands": bands + 1}

    def pair_row(self, first: Side, second: Side, max_tokens: int) -> Row:
        """``[CLS] T1 [SEP] K1 [SEP] C1 [SEP] T2 [SEP] K2 [SEP] C2 [SEP]`` (FBC, section 3.2.2)."""
        lengths = [*first.tokens.lengths, *second.tokens.lengths]
        kept = share_budget(lengths, _SHARES * 2, max_tokens - 1 - len(lengths))
        ids, overlap = [], []
        for own, other, counts in ((first, second, kept[:3]), (second, first, kept[3:])):
            places = own.tokens.places(counts)
            keys = own.tokens.keys[places]
            ids.append(own.tokens.ids[places].astype(np.int64))
            overlap.append(self._idf.bands(keys) + BANDS * np.isin(keys, other.terms))
        markers = np.cumsum([0, *kept])
        return {
            "ids": np.insert(np.concatenate(ids), markers, [self._cls] + [self._sep] * len(kept)),
            "parts": np.insert(np.repeat(np.arange(len(kept)) + Part.TITLE_1, kept), markers, Part.MARKER),
            "sides": np.repeat([0, 1], [1 + sum(kept[:3]) + 3, sum(kept[3:]) + 3]),
            "overlap": np.insert(np.concatenate(overlap), markers, 0),
        }
