"""Turning a document's segments into the networks' tokens, each with the term of its word."""

import re
import zlib
from functools import lru_cache

import numpy as np

from haystack_fbc.models.backbone import load_tokenizer
from haystack_fbc.models.config import BackboneConfig
from haystack_fbc.models.inputs import MAX_SEGMENT_CHARACTERS, Segments, Tokens
from haystack_fbc.text.terms import located_terms, term_keys

_SPACED_WORD = re.compile(" ?[^ ]+")
# For each segment. It keeps the packed lengths within 16 bits, and is more than any network reads.
_MOST_TOKENS = 8_192
_KNOWN_WORDS, _LONGEST_KNOWN_WORD = 50_000, 24


class SegmentTokenizer:
    def __init__(self, backbone: BackboneConfig, token: str | None = None) -> None:
        self.identity = zlib.crc32(backbone.sha256.encode())
        """Stored tokens serve only a tokenizer with the same identity."""
        self._tokenizer = load_tokenizer(backbone, token)
        self._known_word = lru_cache(_KNOWN_WORDS)(self._word)

    def __call__(self, segments: Segments, language: str | None = None) -> Tokens:
        """No tokenizer joins across a space, so a word that was met before needs no work."""
        found = [
            [
                token
                for word in _SPACED_WORD.findall(text[:MAX_SEGMENT_CHARACTERS])
                for token in (self._known_word if len(word) <= _LONGEST_KNOWN_WORD else self._word)(word, language)
            ][:_MOST_TOKENS]
            for text in segments
        ]
        ids, keys = np.array([token for some in found for token in some], np.uint32).reshape(-1, 2).T
        return Tokens(ids, keys, tuple(map(len, found)))

    def _word(self, text: str, language: str | None) -> list[tuple[int, int]]:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        key_at = [0] * (len(text) + 1)
        for start, end, term in located_terms(text, language):
            key_at[start:end] = term_keys([term]).tolist() * (end - start)
        return [
            (id_, key_at[max(start, end - 1)]) for id_, (start, end) in zip(encoding.ids, encoding.offsets, strict=True)
        ]
