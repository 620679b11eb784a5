"""A document's features: the arrays that ranking reads, packed into one string of bytes.

They depend on the document and the tokenizer alone. The IDF is applied at query time, so checkpoints can be swapped.
"""

import base64
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain, repeat
from typing import Any

import numpy as np

from haystack_fbc.models.inputs import Segments, SegmentTokenizer
from haystack_fbc.support.arrays import distinct
from haystack_fbc.text.cleaning import MARKUP_FIELD
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import Sentence, SplitText
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.names import calendar_words, is_informative
from haystack_fbc.text.terms import term_keys, terms

FEATURES_KEY = "features"
"""Where a digest in ``meta`` holds the features, as base64."""

IN_TITLE, IN_HEADLINE, IN_LEAD, IN_ENTITY, IS_NUMBER, IS_DATE_OR_NUMBER = 1, 2, 4, 8, 16, 32
"""A term's flags. The headline is the title less the site's name. The lead is all that the networks read."""
OF_ANY_TERM = IN_LEAD | IS_DATE_OR_NUMBER
"""A term that is not counted has no other flags."""
IS_KEY, IS_COUNTED = 1, 2
"""A sentence's flags. One that repeats the title or an earlier sentence adds nothing to the term counts."""
NO_TERM = 0xFFFF

SECTIONS: dict[str, np.dtype] = {
    # The digest's terms in its order, and then the others that the sections below name, with a count of 0.
    "terms": np.dtype([("key", "<u4"), ("count", "<u2"), ("flags", "u1")]),
    # Each owns the next ``size`` entries of ``running``. Its hash is 0 if it is too short to be boilerplate.
    "sentences": np.dtype([("start", "<u4"), ("end", "<u4"), ("hash", "<u4"), ("size", "<u2"), ("flags", "u1")]),
    # The terms of the text and of the title in their order, as indexes into ``terms``.
    "running": np.dtype("<u2"),
    "title": np.dtype("<u2"),
    "tokens": np.dtype([("id", "<u4"), ("term", "<u2")]),
    # The entities that evidence may show: each one's index in the digest, and how many ``name_terms`` it owns.
    "names": np.dtype([("entity", "u1"), ("size", "u1")]),
    "name_terms": np.dtype("<u2"),
}
HEADER = np.dtype(
    [
        ("version", "u1"),
        ("content_checksum", "<u4"),
        ("fields_checksum", "<u4"),
        ("copy_key", "<u4"),
        ("tokenizer", "<u4"),
        ("source", "<u8"),
        ("settings", "S96"),
        ("language", "S2"),
        ("characters", "<u4"),
        ("segment_tokens", "<u2", 3),
        ("section_ends", "<u4", len(SECTIONS)),
    ]
)

_VERSION = 3
_MOST_SENTENCES, _MOST_RUNNING_TERMS, _MOST_TITLE_TERMS, _MOST_COUNTED = 400, 6_000, 1_000, 8_191
_SHORTEST_BOILERPLATE = 8
_SCRIPT_SAMPLE = 400
_BEFORE_SITE_NAME = re.compile(r" [-–—|] |[|_｜]")
_TRIGRAM_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def pack(text: SplitText, digest: Digest, tokenizer: SegmentTokenizer, checksums: tuple[int, int]) -> bytes:
    """Return a document's features: a ``HEADER``, and then each of ``SECTIONS``.

    :param checksums: Its ``content_checksum`` and its ``fields_checksum``.
    """
    sentences = _stored_sentences(text, digest)
    key_sentences = [sentence.text for sentence in sentences if sentence.span in digest.sentences]
    tokens = tokenizer(Segments(text.title.text, ", ".join(digest.keywords), " ".join(key_sentences)), digest.language)
    running, title = list(chain(*[sentence.terms for sentence in sentences])), text.title.terms[:_MOST_TITLE_TERMS]
    names = [_name_terms(name, digest.language) for name in digest.entities]
    name_terms = list(chain(*names))

    words = list(dict.fromkeys(chain(digest.term_counts, running, title, name_terms)))
    keys, token_keys = term_keys(words).tolist(), tokens.keys.tolist()
    keys += sorted(set(token_keys).difference(keys, [0]))
    index_of = dict(zip(words, range(len(words)), strict=True))
    running_indexes, title_indexes, name_indexes = (
        np.fromiter(map(index_of.__getitem__, some), "<u2") for some in (running, title, name_terms)
    )
    index_of_key = dict(zip(keys, range(len(keys)), strict=True)) | {0: NO_TERM}
    token_table = np.zeros(len(token_keys), SECTIONS["tokens"])
    token_table["id"], token_table["term"] = tokens.ids, list(map(index_of_key.__getitem__, token_keys))

    counted, calendar = len(digest.term_counts), _calendar_terms(digest.language)
    vocabulary = np.zeros(len(keys), SECTIONS["terms"])
    vocabulary["key"] = keys
    vocabulary["count"][:counted] = np.fromiter(digest.term_counts.values(), int).clip(max=_MOST_COUNTED)
    vocabulary["flags"][:counted] = _term_flags(text, digest, key_sentences)
    vague = [index for index, term in enumerate(words) if term in calendar or term[0].isdigit()]
    vocabulary["flags"][vague] |= IS_DATE_OR_NUMBER
    vocabulary["flags"][token_table["term"][tokens.keys > 0]] |= IN_LEAD

    sections = [
        vocabulary.tobytes(),
        _sentence_table(text, digest, sentences).tobytes(),
        running_indexes.tobytes(),
        title_indexes.tobytes(),
        token_table.tobytes(),
        np.array([(index, len(name)) for index, name in enumerate(names) if name], SECTIONS["names"]).tobytes(),
        name_indexes.tobytes(),
    ]
    # Copies nearly always have the same lowest hashes.
    copy_key = zlib.crc32(trigrams(vocabulary["key"][running_indexes], vocabulary["key"][title_indexes])[:2].tobytes())
    header = (
        _VERSION,
        *checksums,
        copy_key,
        tokenizer.identity,
        int(digest.source, 16),
        short_settings(digest.settings),
        digest.language or "",
        len(text.document.content),
        tokens.lengths,
        HEADER.itemsize + np.cumsum(list(map(len, sections))),
    )
    return np.array(header, HEADER).tobytes() + b"".join(sections)


def trigrams(running: np.ndarray, title: np.ndarray) -> np.ndarray:
    """Return the distinct hashes of the runs of three terms, in order. A text with none is one run, with its title."""
    if len(running) < len(_TRIGRAM_MIXERS):
        return np.array([zlib.crc32(title.tobytes() + running.tobytes())], "<u4")
    first, second, third = _TRIGRAM_MIXERS
    return distinct(((running[:-2] * first + running[1:-1] * second + running[2:] * third) >> 32).astype("<u4"))


def sentence_hash(text: str) -> int:
    """Return the hash that boilerplate is known by, or 0 for a sentence that is too short to be any."""
    bare = text.rstrip(".!?。！？؟।\"”’'")
    return zlib.crc32(bare.encode()) if len(bare) >= _SHORTEST_BOILERPLATE else 0


def content_checksum(content: str | None) -> int:
    """Features are of a text if they hold its checksum, which takes a tenth of the time that a fingerprint does."""
    return zlib.crc32((content or "").encode(errors="surrogatepass"))


def fields_checksums(metas: Sequence[dict[str, Any]], fields: MetaFields) -> list[int]:
    """Return the checksum of the fields that each document's features are made from, beside its text."""
    columns = [map(dict.get, metas, repeat(name)) for name in (fields.title, fields.keywords, MARKUP_FIELD)]
    return list(map(zlib.crc32, map(str.encode, map(ascii, zip(*columns, strict=True)))))


@lru_cache
def short_settings(fingerprint: str) -> bytes:
    """Return a digest's settings as the header holds them. A recogniser's folder may have a long path."""
    whole, room = fingerprint.encode(), HEADER["settings"].itemsize
    return whole if len(whole) <= room else whole[: room - 8] + b"%08x" % zlib.crc32(whole)


def features_in(digest: Mapping[str, Any], content: str | None) -> bytes:
    """Return the features that a digest holds. They are empty if they are cut short, outdated or of another text."""
    with suppress(KeyError, TypeError, ValueError):
        features = base64.b64decode(digest[FEATURES_KEY])
        (header,) = headers_of([features])
        if header["version"] and header["content_checksum"] == content_checksum(content):
            return features
    return b""


def with_features(digest: Mapping[str, Any], features: bytes) -> dict[str, Any]:
    return {**digest, FEATURES_KEY: base64.b64encode(features).decode()}


def headers_of(features: Sequence[bytes]) -> np.ndarray:
    """Return the ``HEADER`` of each. It is zeros unless they are whole features in today's layout."""
    size = HEADER.itemsize
    joined = b"".join([own[:size] if own[size - 1 : size] else bytes(size) for own in features])
    headers = np.frombuffer(bytearray(joined), HEADER)
    is_unusable = (headers["version"] != _VERSION) | (headers["section_ends"][:, -1] != list(map(len, features)))
    headers.view(np.uint8).reshape(-1, size)[is_unusable] = 0
    return headers


def counted_terms(features: Sequence[bytes]) -> Iterator[tuple[str | None, np.ndarray] | None]:
    """Yield the detected language and the keys of the digest's terms, or ``None`` where the features are outdated."""
    headers = headers_of(features)
    for own, language, end in zip(features, headers["language"].tolist(), headers["section_ends"][:, 0], strict=True):
        vocabulary = np.frombuffer(own[HEADER.itemsize : end], SECTIONS["terms"])
        yield (language.decode() or None, vocabulary["key"][vocabulary["count"] > 0]) if end else None


def copy_key_of(features: bytes) -> int:
    """Return a number that a text shares with nearly all of its copies, or 0 if there are no features."""
    return int(headers_of([features])["copy_key"][0])


def _stored_sentences(text: SplitText, digest: Digest) -> list[Sentence]:
    """Return the sentences as far as a long article goes, and any key sentences beyond that."""
    opening = text.sentences[:_MOST_SENTENCES]
    count = int((np.cumsum([len(sentence.terms) for sentence in opening]) <= _MOST_RUNNING_TERMS).sum())
    beyond = [sentence for sentence in text.sentences[count:] if sentence.span in digest.sentences]
    return opening[:count] + beyond[:_MOST_SENTENCES]


def _sentence_table(text: SplitText, digest: Digest, sentences: Iterable[Sentence]) -> np.ndarray:
    rows, seen = [], {text.title.text}
    for sentence in sentences:
        flags = IS_KEY * (sentence.span in digest.sentences) | IS_COUNTED * (sentence.text not in seen)
        rows.append((*sentence.span, sentence_hash(sentence.text), len(sentence.terms), flags))
        seen.add(sentence.text)
    return np.array(rows, SECTIONS["sentences"])


def _term_flags(text: SplitText, digest: Digest, key_sentences: list[str]) -> list[int]:
    """Return the flags of each of the digest's terms, but for ``OF_ANY_TERM``."""
    language, title = digest.language, text.title.text
    # In a script with no capitals the rules find few names, so the key sentences' words stand in for them.
    sample = text.document.content[:_SCRIPT_SAMPLE] if language not in (None, "zh") else ""
    has_no_capitals = 2 * sum(map(str.islower, sample)) < sum(map(str.isalpha, sample))
    names = ", ".join([*digest.entities, *(key_sentences if has_no_capitals else ())])
    flagged = (
        # Without a title, the first sentence says best what a document is about.
        (IN_TITLE, title or " ".join(key_sentences[:1])),
        (IN_HEADLINE, _BEFORE_SITE_NAME.split(title)[0]),
        (IN_ENTITY, names),
    )
    flags = {term: IS_NUMBER if term[0].isdigit() else 0 for term in digest.term_counts}
    for flag, words in flagged:
        for term in flags.keys() & terms(words, language):
            flags[term] |= flag
    return list(flags.values())


@lru_cache(maxsize=16_384)
def _name_terms(name: str, language: str | None) -> list[str]:
    """Return the terms of a name that is worth showing. An archive names the same people and places again and again."""
    return terms(name, language) if is_informative(name, language) else []


@cache
def _calendar_terms(language: str | None) -> frozenset[str]:
    return frozenset(terms(" ".join(calendar_words(language)), language))
