"""Turning digested documents into the networks' token rows."""

import re
import zlib
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate, chain, repeat
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from haystack_fbc.models.backbone import load_tokenizer
from haystack_fbc.models.config import BackboneConfig, LightConfig, TowerConfig
from haystack_fbc.models.idf import BANDS, IdfTable
from haystack_fbc.support.caching import lazy
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.terms import located_terms, term_key

Row = dict[str, np.ndarray]
"""One input of a network, by argument name. Rows are padded with zeros, so zero always means "nothing here"."""

OVERLAP_KINDS = 1 + 2 * BANDS
POOLED, ONLY_READ = 1, 2
"""What the tower's mask says of a token."""

# The proportions in which the title, keywords and key sentences share the tokens when they do not all fit.
_SHARES = (2, 1, 6)
MAX_SEGMENT_CHARACTERS = 8_000
# For each segment. It keeps the stored lengths within 16 bits, and is more than any network reads.
_MOST_TOKENS = 8_192
_SPACED_WORD = re.compile(" ?[^ ]+")
_CACHED_WORDS, _LONGEST_CACHED_WORD = 50_000, 24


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

    def positions(self, kept: Sequence[int]) -> np.ndarray:
        """Return where the first ``kept`` tokens of each segment are."""
        starts = accumulate(self.lengths, initial=0)
        return np.concatenate([np.arange(start, start + count) for count, start in zip(kept, starts, strict=False)])


class Side(NamedTuple):
    """One document of a pair."""

    tokens: Tokens
    terms: np.ndarray
    """The keys of all its terms. The other document's tokens are looked up in these, to mark the overlap."""


class SegmentTokenizer:
    """Turns a document's segments into the networks' tokens, each with the term of its word."""

    def __init__(self, backbone: BackboneConfig, token: str | None = None) -> None:
        self.identity = zlib.crc32(backbone.sha256.encode())
        """Stored tokens serve only a tokenizer with the same identity."""
        self._backbone, self._token = backbone, token
        self._cached_word = lru_cache(_CACHED_WORDS)(self._word)

    def __call__(self, segments: Segments, language: str | None = None) -> Tokens:
        """No tokenizer joins across a space, so a word that was met before needs no work."""
        by_segment = []
        for text in segments:
            words = _SPACED_WORD.findall(text[:MAX_SEGMENT_CHARACTERS])
            tokenize = self._cached_word if max(map(len, words), default=0) <= _LONGEST_CACHED_WORD else self._any_word
            by_segment.append(list(chain.from_iterable(map(tokenize, words, repeat(language))))[: 2 * _MOST_TOKENS])
        ids, keys = np.array(list(chain.from_iterable(by_segment)), np.uint32).reshape(-1, 2).T
        return Tokens(ids, keys, tuple(len(numbers) // 2 for numbers in by_segment))

    def _any_word(self, text: str, language: str | None) -> list[int]:
        return (self._cached_word if len(text) <= _LONGEST_CACHED_WORD else self._word)(text, language)

    def _word(self, text: str, language: str | None) -> list[int]:
        """Return the id and the key of each token, one after the other."""
        encoding, key_at = self._tokenizer.encode(text, add_special_tokens=False), [0] * (len(text) + 1)
        for start, end, term in located_terms(text, language):
            key_at[start:end] = [term_key(term)] * (end - start)
        numbers: list[int] = []
        for id_, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            numbers += id_, key_at[max(start, end - 1)]
        return numbers

    @lazy
    def _tokenizer(self) -> Tokenizer:
        return load_tokenizer(self._backbone, self._token)


segment_tokenizer = lru_cache(maxsize=4)(SegmentTokenizer)
"""Return the tokenizer of a backbone. Its users share it, and so the words that it has met."""


def share_budget(lengths: Sequence[int], shares: Sequence[int], budget: int) -> list[int]:
    """Return how much of each segment to keep. What a short segment leaves unused goes to the others."""
    kept = [0] * len(lengths)
    waiting = sum(shares)
    for position in sorted(range(len(lengths)), key=lambda position: lengths[position] / shares[position]):
        kept[position] = min(lengths[position], budget * shares[position] // waiting)
        budget -= kept[position]
        waiting -= shares[position]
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
    prompt, _, text = _tower_text(segments, config, is_query)
    ids = tokenizer.encode(text).ids
    ids = ids[:-1][: config.max_tokens - 1] + ids[-1:]
    mask = np.full(len(ids), POOLED, np.int64)
    if prompt and not config.pools_prompt:
        mask[: min(len(tokenizer.encode(prompt).ids), len(ids)) - 1] = ONLY_READ
    return {"ids": np.array(ids), "mask": mask}


def tower_words(
    tokenizer: Tokenizer, segments: Segments, config: TowerConfig, language: str | None, is_query: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the terms among the tokens of ``tower_row``.

    Return which tokens make each, ``(words, tokens)``, and then their keys and whether they are in the title.
    """
    prompt, title, text = _tower_text(segments, config, is_query)
    starts, ends = np.array(tokenizer.encode(text).offsets[: config.max_tokens - 1]).T
    located = [(start, end, term_key(term)) for start, end, term in located_terms(text, language)]
    first, last, keys = np.array(located, np.int64).reshape(-1, 3).T
    members = (starts < last[:, None]) & (ends > first[:, None])
    is_read = members.any(1) & (first >= len(prompt))
    return members[is_read].astype(np.float32), keys[is_read], first[is_read] < len(prompt) + len(title)


def _tower_text(segments: Segments, config: TowerConfig, is_query: bool) -> tuple[str, str, str]:
    """Return the prompt, the title, and the whole text that begins with them."""
    prompt, title = config.query_prompt if is_query else config.document_prompt, segments.title[: 2 * config.max_tokens]
    text = prompt + ". ".join(filter(None, (title, segments.sentences)))
    return prompt, title, (text.lower() if config.lower_case else text)[:MAX_SEGMENT_CHARACTERS]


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
        positions = tokens.positions(kept)
        bands = np.concatenate([[0], self._idf.bands(tokens.keys[positions]), 0 * end])
        return {side: np.concatenate([[self._cls], tokens.ids[positions], end]), f"{side}_bands": bands + 1}

    def state_row(self, side: str, words: np.ndarray, config: LightConfig) -> Row:
        """A blank word, and then a ``word_table``'s states end to end. A title's bands come after the text's.

        The blank is what a word is aligned with if nothing suits it better, with or without padding.
        """
        words = np.concatenate([np.zeros(1, words.dtype), words[: config.max_tokens - 1]])
        bands = 1 + self._idf.bands(words["key"]) + BANDS * words["in_title"]
        return {side: words["state"].ravel(), f"{side}_bands": bands}

    def pair_row(self, first: Side, second: Side, max_tokens: int) -> Row:
        """``[CLS] T1 [SEP] K1 [SEP] C1 [SEP] T2 [SEP] K2 [SEP] C2 [SEP]`` (FBC, section 3.2.2)."""
        lengths = [*first.tokens.lengths, *second.tokens.lengths]
        kept = share_budget(lengths, _SHARES * 2, max_tokens - 1 - len(lengths))
        ids, overlap = [], []
        for own, other, counts in ((first, second, kept[:3]), (second, first, kept[3:])):
            positions = own.tokens.positions(counts)
            keys = own.tokens.keys[positions]
            ids.append(own.tokens.ids[positions].astype(np.int64))
            overlap.append(self._idf.bands(keys) + BANDS * np.isin(keys, other.terms))
        markers = np.cumsum([0, *kept])
        return {
            "ids": np.insert(np.concatenate(ids), markers, [self._cls] + [self._sep] * len(kept)),
            "parts": np.insert(np.repeat(np.arange(len(kept)) + Part.TITLE_1, kept), markers, Part.MARKER),
            "sides": np.repeat([0, 1], [1 + sum(kept[:3]) + 3, sum(kept[3:]) + 3]),
            "overlap": np.insert(np.concatenate(overlap), markers, 0),
        }
