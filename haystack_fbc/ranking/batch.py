"""A list of documents as columns, which is how a list goes from the store to its scores."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Any, Self

import numpy as np

from haystack_fbc.models.inputs import Segments, Tokens
from haystack_fbc.models.vector_marks import FOREIGN_TOWER, tower_of
from haystack_fbc.ranking.features import (
    HEADER,
    IN_LEAD,
    IN_TITLE,
    IS_COUNTED,
    IS_KEY,
    NO_TERM,
    OF_ANY_TERM,
    SECTIONS,
    features_in,
    fields_checksums,
    headers_of,
)
from haystack_fbc.record import Record
from haystack_fbc.support.arrays import Ragged, are_among
from haystack_fbc.support.caching import lazy
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import Digest, digest_meta, own_digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.sentences import Span

_UNIX_EPOCH = date(1970, 1, 1).toordinal()


class LazyDocument:
    """A row's document. It is decoded when it is first read, and most rows' never are.

    Only ``record`` may be shown. ``plain`` and ``digest`` are for ranking, and hold a restricted document's whole text.
    """

    def __init__(self, load: Callable[[], Record], fields: MetaFields, digest: dict[str, Any] | None = None) -> None:
        """:param digest: The digest of the row's features, if it is not the one in the document's ``meta``."""
        self._load, self._fields, self._digest = load, fields, digest

    @lazy
    def record(self) -> Record:
        """The document as it may be returned."""
        return self._load()

    @lazy
    def plain(self) -> PlainDocument:
        whole = self.record.whole
        return self._fields.plain(whole.content, whole.meta)

    @lazy
    def digest(self) -> dict[str, Any]:
        """The digest that its features were made from, as ``meta`` holds one."""
        return self._digest or digest_meta(self.record.whole.meta)

    def with_digest(self, digest: dict[str, Any]) -> "LazyDocument":
        return LazyDocument(partial(_given, self.record), self._fields, digest)


_COLUMNS = ("rows", "ids", "metas", "documents", "features", "periods", "references", "restricted", "vectors", "towers")


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """``n`` documents. In a batch that is ranked, row 0 is the query.

    Each field has an entry for each row. The arrays below them are unpacked for all rows at once, when first read.
    """

    rows: Sequence[Hashable]
    """What its index finds each by: a number in a folder, and otherwise the id."""
    ids: Sequence[str]
    metas: Sequence[dict[str, Any]]
    documents: Sequence[LazyDocument]
    features: Sequence[bytes]
    """Empty for a document that brought none. ``Analyser.completed`` makes those."""
    periods: Sequence[Sequence[int]]
    """The ordinals of the first day of each date and of the day after it, which may be a month or a year later.

    They are 0 if there is no date.
    """
    references: Sequence[Collection[str]]
    """The ids that each cites or links to."""
    restricted: Sequence[bool]
    """Whether each one's text may not be shown to everyone."""
    vectors: Sequence[np.ndarray | None]
    """Unit vectors."""
    towers: Sequence[str | None]
    """What made each vector: a tower's identity, or else words that give its width."""
    fields: MetaFields
    boilerplate: frozenset[int] = field(default_factory=frozenset)
    """The hashes of the sentences that count for nothing. All that is below leaves them out."""

    @classmethod
    def of(cls, records: Iterable[Record], fields: MetaFields) -> Self:
        """Return a batch of documents, with any features and vectors that they bring."""
        records = list(records)
        documents = [LazyDocument(partial(_given, record), fields) for record in records]
        wholes = [record.whole for record in records]
        features = [features_in(digest_meta(whole.meta), whole.content) for whole in wholes]
        features = features_for(features, [whole.meta for whole in wholes], fields)
        brought = [
            _brought_vector(whole, digest_meta(whole.meta) if is_own else own_digest(whole.meta, document.plain))
            for whole, document, is_own in zip(wholes, documents, features, strict=True)
        ]
        return cls(
            rows=(ids := [record.id for record in records]),
            ids=ids,
            metas=[whole.meta for whole in wholes],
            documents=documents,
            features=features,
            periods=[period_ordinals(whole.meta, fields) for whole in wholes],
            references=[fields.cited(whole.meta) for whole in wholes],
            restricted=[record.withheld is not None for record in records],
            vectors=[vector for vector, _ in brought],
            towers=[tower for _, tower in brought],
            fields=fields,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, other: "Batch") -> "Batch":
        columns: dict[str, Any] = {name: [*getattr(self, name), *getattr(other, name)] for name in _COLUMNS}
        return Batch(**columns, fields=self.fields, boilerplate=self.boilerplate | other.boilerplate)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Batch":
        """Return these rows, in this order."""
        rows = np.asarray(rows, np.intp).tolist()
        columns: dict[str, Any] = {name: list(map(getattr(self, name).__getitem__, rows)) for name in _COLUMNS}
        return Batch(**columns, fields=self.fields, boilerplate=self.boilerplate)

    @lazy
    def headers(self) -> np.ndarray:
        """``(n,)`` of ``features.HEADER``. That of a row with no features is zeros."""
        return headers_of(self.features)

    @lazy
    def languages(self) -> list[str | None]:
        """Each one's language, if that was detected."""
        return [language or None for language in self.headers["language"].astype(str).tolist()]

    @lazy
    def days(self) -> np.ndarray:
        """``(n,)`` ordinals. NaN unless the date names a day."""
        first, end = np.array(self.periods, float).reshape(-1, 2).T
        return np.where(end - first == 1, first, np.nan)

    @lazy
    def years(self) -> np.ndarray:
        """``(n,)``. NaN where there is no date."""
        first = np.array(self.periods, np.int64).reshape(-1, 2)[:, 0]
        years = (first - _UNIX_EPOCH).astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
        return np.where(first > 0, years, np.nan)

    def day(self, row: int) -> int | None:
        first, end = self.periods[row]
        return first if end - first == 1 else None

    @lazy
    def keys(self) -> Ragged:
        """The keys of each row's terms. ``counts`` and ``flags`` are aligned with its values, which are the *cells*."""
        return Ragged(self._terms.values["key"].copy(), self._terms.sizes)

    @lazy
    def counts(self) -> np.ndarray:
        """How often each cell's term occurs. It is 0 for one that the digest left out, or that only boilerplate has."""
        counts = self._terms.values["count"].astype(np.int32)
        if not self._is_masked.any():
            return counts
        is_lost = self._is_masked & (self._sentences.values["flags"] & IS_COUNTED > 0)
        return (counts - np.bincount(self._cells_in(is_lost), minlength=len(counts))).clip(min=0)

    @lazy
    def flags(self) -> np.ndarray:
        """Each cell's flags. A term that is not counted has none but ``OF_ANY_TERM``."""
        flags = self._terms.values["flags"].copy()
        if not self._is_masked.any():
            return flags
        is_key = self._sentences.values["flags"] & IS_KEY > 0
        whole, flags = flags, np.where(self.counts > 0, flags, flags & OF_ANY_TERM)
        flags[self._cells_in(is_key & self._is_masked)] &= ~np.uint8(IN_LEAD)
        kept = np.concatenate([self._cells_in(is_key & ~self._is_masked), self.titles.values])
        flags[kept] |= whole[kept] & IN_LEAD
        return flags

    @lazy
    def sentences(self) -> Ragged:
        """Each row's entries of ``SECTIONS["sentences"]``."""
        return self._sentences.where(~self._is_masked) if self._is_masked.any() else self._sentences

    @lazy
    def running(self) -> Ragged:
        """The cells of each row's terms, in the text's order."""
        if not self._is_masked.any():
            return self._running
        return self._running.where((~self._is_masked).repeat(self._sentences.values["size"]))

    @lazy
    def sentence_cells(self) -> Ragged:
        """``running``, with a row for each of ``sentences``' values."""
        return Ragged(self.running.values, self.sentences.values["size"].astype(np.intp))

    @lazy
    def titles(self) -> Ragged:
        """The cells of each row's title, in its order."""
        return self._as_cells(self._section("title"))

    @lazy
    def names(self) -> Ragged:
        """Each row's entries of ``SECTIONS["names"]``."""
        return self._section("names")

    @lazy
    def name_cells(self) -> Ragged:
        """The cells of each of ``names``' values."""
        return Ragged(self._as_cells(self._section("name_terms")).values, self.names.values["size"].astype(np.intp))

    @lazy
    def masked_sentences(self) -> Ragged:
        """The sentences that ``sentences`` leaves out."""
        return self._sentences.where(self._is_masked)

    def cells(self, row: int) -> slice:
        return slice(*self.keys.starts[row : row + 2])

    def title(self, row: int) -> str:
        return self.fields.plain(None, self.metas[row]).title

    def title_keys(self, row: int) -> np.ndarray:
        """Return the keys of a row's title, or of its first key sentence if it has no title."""
        return self.keys[row][self.flags[self.cells(row)] & IN_TITLE > 0]

    def tokens(self, row: int) -> Tokens:
        """Return the stored tokens of a row, from which no boilerplate has been taken."""
        table, keys = self._tokens[row], np.append(self.keys[row], np.uint32(0))
        indexes = np.where(table["term"] == NO_TERM, -1, table["term"].astype(np.intp))
        return Tokens(table["id"], keys[indexes], tuple(self.headers["segment_tokens"][row].tolist()))

    def document(self, row: int) -> PlainDocument:
        """Return a row's document. Boilerplate is blanked, so that the rest keeps its offsets."""
        plain, parts, kept_from = self.documents[row].plain, [], 0
        for start, end in self._masked_spans(row):
            parts += [plain.content[kept_from:start], " " * (end - start)]
            kept_from = end
        return replace(plain, content="".join(parts) + plain.content[kept_from:]) if parts else plain

    def digest(self, row: int) -> Digest:
        """Return a row's digest, less what only its boilerplate has."""
        digest = Digest.from_meta(self.documents[row].digest)
        if not (spans := self._masked_spans(row)):
            return digest
        clean, content = self.document(row), self.documents[row].plain.content
        removed = "\n".join(content[start:end] for start, end in spans)

        def still_there(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(name for name in names if name not in removed or name in clean.content or name in clean.title)

        counts = zip(digest.term_counts, self.counts[self.cells(row)].tolist(), strict=False)
        return replace(
            digest,
            sentences=tuple(span for span in digest.sentences if span not in spans),
            keywords=still_there(digest.keywords),
            entities=still_there(digest.entities),
            term_counts={term: count for term, count in counts if count},
        )

    def segments(self, row: int) -> Segments:
        return Segments.of(self.document(row), self.digest(row))

    def sentence_span(self, row: int, index: int) -> Span:
        return Span(*self.sentences[row][index].item()[:2])

    def sentence_text(self, row: int, index: int) -> str:
        """Return one of a row's ``sentences``. There is an empty one beyond the last."""
        if index >= self.sentences.sizes[row]:
            return ""
        start, end = self.sentence_span(row, index)
        return prose(self.documents[row].plain.content[start:end])

    @lazy
    def _terms(self) -> Ragged:
        return self._section("terms")

    @lazy
    def _sentences(self) -> Ragged:
        return self._section("sentences")

    @lazy
    def _running(self) -> Ragged:
        return self._as_cells(self._section("running"))

    @lazy
    def _tokens(self) -> Ragged:
        return self._section("tokens")

    @lazy
    def _is_masked(self) -> np.ndarray:
        if not self.boilerplate:
            return np.zeros(1, bool)
        return are_among(self._sentences.values["hash"], np.array(sorted(self.boilerplate), np.uint32))

    def _masked_spans(self, row: int) -> list[tuple[int, int]]:
        is_masked = self.boilerplate and self.masked_sentences.sizes[row]
        return [entry[:2] for entry in self.masked_sentences[row].tolist()] if is_masked else []

    def _cells_in(self, sentences: np.ndarray) -> np.ndarray:
        """Return the cell of every term of the flagged sentences, masked ones included."""
        return self._running.values[sentences.repeat(self._sentences.values["size"])]

    def _as_cells(self, indexes: Ragged) -> Ragged:
        return Ragged(self.keys.starts[:-1].repeat(indexes.sizes) + indexes.values, indexes.sizes)

    def _section(self, name: str) -> Ragged:
        number, all_ends = list(SECTIONS).index(name), self.headers["section_ends"].astype(np.intp)
        ends = all_ends[:, number]
        starts = all_ends[:, number - 1] if number else ends.clip(max=HEADER.itemsize)
        bounds = zip(self.features, starts.tolist(), ends.tolist(), strict=True)
        joined = b"".join([features[start:end] for features, start, end in bounds])
        return Ragged(np.frombuffer(joined, SECTIONS[name]), (ends - starts) // SECTIONS[name].itemsize)


def features_for(features: Sequence[bytes], metas: Sequence[dict[str, Any]], fields: MetaFields) -> list[bytes]:
    """Empty the features that are outdated, or were made with another title or other keywords."""
    headers = headers_of(features)
    are_own = (headers["version"] > 0) & (headers["fields_checksum"] == fields_checksums(metas, fields))
    return [own if is_own else b"" for own, is_own in zip(features, are_own.tolist(), strict=True)]


def period_ordinals(meta: dict[str, Any], fields: MetaFields) -> tuple[int, int]:
    """Return a document's entry of ``Batch.periods``."""
    period = fields.period(meta)
    return (period[0].toordinal(), period[1].toordinal()) if period else (0, 0)


def foreign_tower(width: int) -> str:
    return f"{FOREIGN_TOWER}, {width} wide"


def unit_vector(vector: np.ndarray) -> np.ndarray | None:
    length = float(np.linalg.norm(vector))
    return vector / length if 0 < length < np.inf else None


def _brought_vector(document: Record, digest: dict[str, Any]) -> tuple[np.ndarray | None, str | None]:
    if document.embedding is None:
        return None, None
    vector = np.asarray(document.embedding, np.float32)
    if not document.tower and (tower := tower_of(digest, vector)):
        return vector, tower
    unit = unit_vector(vector)
    return (None, None) if unit is None else (unit, document.tower or foreign_tower(len(vector)))


def _given(record: Record) -> Record:
    return record
