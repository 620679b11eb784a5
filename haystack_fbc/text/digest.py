"""The digest: a document's key sentences, keywords, entities and term counts, which are worked out once."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PositiveInt, field_validator

from haystack_fbc.text.cleaning import blank_markup, prose
from haystack_fbc.text.document import PlainDocument, Sentence, SplitText
from haystack_fbc.text.entities import Entity, default_entities, load_recogniser
from haystack_fbc.text.key_sentences import Strategy, choose_key_sentences
from haystack_fbc.text.languages import AUTO, LANGUAGES, detect_language
from haystack_fbc.text.sentences import Span
from haystack_fbc.text.terms import characters_of, terms

DIGEST_KEY = "fbc"
LANGUAGE_KEY = "language"
MAX_TERMS = 512
MAX_ENTITIES = 48
MAX_KEYWORDS = 8

_VERSION = 1
_META_KEYS = {"settings", "source", "sentences", "keywords", "entities", "terms", "counts"}
_MAX_NAME_LENGTH = 60
# Chinese terms are pairs of characters, and a text has several times as many of those as it has words.
_PAIRS_A_WORD = 3
_FIGURE_KINDS = ("DATE", "TIME", "QUANTITY")


class DigestSettings(BaseModel):
    """The settings on which a digest depends."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    language: str = "en"
    entities: str | None = None
    strategy: Strategy = "lead_entities"
    max_words: PositiveInt = 110

    @field_validator("language")
    @classmethod
    def _is_served(cls, code: str) -> str:
        if code != AUTO and code not in LANGUAGES:
            raise ValueError(f"must be {' or '.join(map(repr, sorted(LANGUAGES)))}, or {AUTO!r} for any language")
        return code

    def resolved(self) -> Self:
        """Return these settings, with ``entities=None`` replaced by the default recogniser on this machine."""
        return self if self.entities else self.model_copy(update={"entities": default_entities(self.language)})

    @property
    def fingerprint(self) -> str:
        """The settings as a string. It can be parsed, so an index's digests show how to digest a query."""
        return f"{_VERSION}|{self.language}|{self.strategy}|{self.max_words}|{self.entities}"

    @classmethod
    def from_fingerprint(cls, fingerprint: str) -> Self:
        _, *values = fingerprint.split("|", 4)
        return cls.model_validate(dict(zip(("language", "strategy", "max_words", "entities"), values, strict=True)))

    def accepts(self, fingerprint: str) -> bool:
        """Whether a digest with this fingerprint can be reused. With ``entities=None``, any recogniser is accepted."""
        if self.entities:
            return fingerprint == self.fingerprint
        return fingerprint.startswith(self.fingerprint.removesuffix("None"))


@dataclass(frozen=True, kw_only=True)
class Digest:
    """What is stored of a document's analysis, under ``meta["fbc"]``."""

    settings: str
    source: str
    """The fingerprint of the document that this was made from."""
    sentences: tuple[Span, ...]
    keywords: tuple[str, ...]
    entities: tuple[str, ...]
    """The entities, with the most mentioned first."""
    term_counts: Mapping[str, int]
    language: str | None = None
    """The document's language, if the settings ask to detect it."""

    def to_meta(self) -> dict[str, Any]:
        """Return plain JSON. Lists are joined into strings, which Haystack copies and search engines map cheaply."""
        return {
            "settings": self.settings,
            "source": self.source,
            "sentences": [offset for span in self.sentences for offset in span],
            "keywords": "\n".join(self.keywords),
            "entities": "\n".join(self.entities),
            "terms": " ".join(self.term_counts),
            "counts": " ".join(map(str, self.term_counts.values())),
        } | ({LANGUAGE_KEY: self.language} if self.language else {})

    @classmethod
    def from_meta(cls, meta: Mapping[str, Any]) -> Self:
        offsets = meta["sentences"]
        return cls(
            settings=meta["settings"],
            source=meta["source"],
            sentences=tuple(map(Span, offsets[::2], offsets[1::2])),
            keywords=tuple(meta["keywords"].splitlines()),
            entities=tuple(meta["entities"].splitlines()),
            term_counts=dict(zip(meta["terms"].split(), map(int, meta["counts"].split()), strict=True)),
            language=meta.get(LANGUAGE_KEY),
        )

    def key_sentences(self, content: str) -> list[str]:
        return [prose(content[start:end]) for start, end in self.sentences]


def digest_meta(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Return the digest in a document's ``meta``; empty if there is none, or something else has its key."""
    digest = meta.get(DIGEST_KEY)
    return digest if isinstance(digest, dict) and digest.keys() >= _META_KEYS else {}


def detected_language(meta: Mapping[str, Any]) -> str | None:
    return digest_meta(meta).get(LANGUAGE_KEY)


def with_language(meta: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return ``meta`` as filters and results see it: a document that names no language has the detected one."""
    language = None if meta.get(LANGUAGE_KEY) else detected_language(meta)
    return {**meta, LANGUAGE_KEY: language} if language else meta


def own_digest(meta: Mapping[str, Any], document: PlainDocument) -> dict[str, Any]:
    """Return the digest in ``meta``, unless it was made from other text, as a chunk's inherited one is."""
    digest = digest_meta(meta)
    return digest if digest and digest["source"] == document.fingerprint else {}


def split_text(document: PlainDocument, settings: DigestSettings) -> SplitText:
    """Split a document into sentences and words, in its detected language if the settings ask for that."""
    if settings.language != AUTO:
        return SplitText(document, None)
    return SplitText(document, detect_language(prose(document.title), blank_markup(document.content)))


def digest_of(document: PlainDocument, settings: DigestSettings) -> Digest:
    """Return a document's digest, for a caller that needs nothing else of its text."""
    return make_digest(split_text(document, settings), settings)


def make_digest(text: SplitText, settings: DigestSettings) -> Digest:
    """Return the digest of a text that ``split_text`` has split under the same settings."""
    settings, language = settings.resolved(), text.language
    sentences = _distinct_sentences(text)
    title_entities, *entities = load_recogniser(str(settings.entities))([text.title, *sentences], language)
    mentions = list(chain(title_entities, *entities))
    names = _by_frequency([entity.text for entity in mentions if entity.kind not in _FIGURE_KINDS])
    own_keywords = [prose(keyword)[:_MAX_NAME_LENGTH] for keyword in text.document.keywords]
    keywords = filter(None, own_keywords or _names_with_new_terms(names, language))
    counts = Counter(chain(text.title.terms, *(sentence.terms for sentence in sentences)))
    key_sentences = choose_key_sentences(sentences, entities, settings.strategy, settings.max_words)
    return Digest(
        settings=settings.fingerprint,
        source=text.document.fingerprint,
        sentences=tuple(sentences[index].span for index in key_sentences),
        keywords=tuple(islice(keywords, MAX_KEYWORDS)),
        entities=tuple(_by_frequency([entity.text for entity in mentions])),
        term_counts=_top_terms(counts, mentions, language),
        language=language,
    )


def _distinct_sentences(text: SplitText) -> list[Sentence]:
    by_text: dict[str, Sentence] = {}
    for sentence in text.sentences:
        by_text.setdefault(sentence.text, sentence)
    # A body often repeats its title, which has a segment of its own.
    if len(by_text) > 1:
        by_text.pop(text.title.text, None)
    return list(by_text.values())


def _by_frequency(names: list[str]) -> list[str]:
    return [name for name, _ in Counter(names).most_common() if len(name) <= _MAX_NAME_LENGTH][:MAX_ENTITIES]


def _names_with_new_terms(names: list[str], language: str | None) -> Iterator[str]:
    """Yield each name that adds a term to those before it."""
    seen: set[str] = set()
    for name in names:
        if fresh := set(terms(name, language)) - seen:
            seen |= fresh
            yield name


def _top_terms(counts: Counter[str], mentions: list[Entity], language: str | None) -> dict[str, int]:
    """Return the most frequent terms, with their counts."""
    most = MAX_TERMS
    if len(counts) > most and 2 * sum(map(bool, map(characters_of, counts))) > len(counts):
        most *= _PAIRS_A_WORD
    if len(counts) <= most:
        return dict(counts)
    # Among equals, names and then long words go first: they are the rare ones, wherever they stand.
    named = {term for name in {entity.text for entity in mentions} for term in terms(name, language)}
    ranked = sorted(counts, key=lambda term: (-counts[term] - (term in named), -len(term)))
    return {term: counts[term] for term in ranked[:most]}
