"""The interface that a folder and a search engine both implement, with its queries and results."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from haystack_fbc.models.idf import Sampled, TermCounts
from haystack_fbc.models.tower import Tower
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.record import Record, SearchEntries
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.overrides import LinkOverride
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.text.authors import EDITOR_FIELDS, people_of
from haystack_fbc.text.digest import LANGUAGE_KEY, detected_language, digest_meta
from haystack_fbc.text.document import SplitText
from haystack_fbc.text.fields import MetaFields, as_text
from haystack_fbc.text.links import indexed_keys, link_keys
from haystack_fbc.text.terms import term_keys
from haystack_fbc.text.tokens import PAUSE, tokens_and_forms

Part = Literal["title", "text", "about"]
"""``about`` is a document's authors, year and id."""

TOKEN_FIELDS = ("title", "text", "about", "title_forms", "text_forms")


class Clause(NamedTuple):
    """One word or phrase of a search. A document has it if it has any of the phrases, or any of the forms."""

    written: str
    phrases: tuple[tuple[str, ...], ...]
    forms: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class TextQuery:
    """A full-text search. It finds the documents that have all of its clauses."""

    clauses: tuple[Clause, ...]
    together: tuple[str, ...] = ()
    """All of its tokens. A document that has them side by side comes earlier."""
    terms: tuple[str, ...] = ()
    """The ranker's terms for it, which order a folder's results."""
    is_newest_first: bool = False


class SearchScope(NamedTuple):
    """Which parts are searched, of the documents that pass a filter."""

    filters: Filters
    parts: tuple[Part, ...]


class Hits(NamedTuple):
    total: int
    ids: list[str]


class SearchQuery(NamedTuple):
    """A document as the first stage searches for it."""

    vector: Sequence[float] | None
    terms: Sequence[str]
    groups: Sequence[Sequence[str]] = ()
    """Some terms of each of its sentences."""
    text: str = ""
    """An index with no digests is searched with this."""
    shares: Mapping[str, float] = {}
    """About what share of the documents has each term."""


class Search(Protocol):
    """One query's searches. They return *rows*, best first: numbers in a folder, and ids on a server."""

    def by_text(
        self, count: int, filters: Filters = None, *, one_of_each_text: bool = False
    ) -> tuple[Sequence[Hashable], Sequence[Hashable]]:
        """Return the best rows by vector, and the best by terms.

        :param filters: They apply beside the search's own.
        :param one_of_each_text: Find only one of the rows that share a copy key.
        """

    def by_sentence(self, count: int) -> Sequence[Hashable]:
        """Return the best rows, each by the group of terms that suits it best."""


class Index(Protocol):
    """The methods of an index. ``FolderIndex`` and ``EngineIndex`` implement them."""

    applies_access_rule_exactly: bool
    """If not, what it finds must be judged again: on a server, a document may be withdrawn once it has been found."""

    # The index as a whole.

    def require(self) -> None:
        """Raise unless the index exists and can be searched."""

    def close(self) -> None: ...

    def read_transaction(self) -> AbstractContextManager[object]:
        """Open a block in which all reads see the same state of the index. Only a folder guarantees that."""

    def write_transaction(self) -> AbstractContextManager[object]:
        """Open a block that is stored whole or not at all, while other writers wait. Only a folder guarantees that."""

    def provenance(self) -> Provenance: ...

    def stored_tower(self) -> Tower | None: ...

    def version(self, filters: Filters) -> str:
        """Return a text that changes with any write, and whenever other documents pass ``filters``."""

    # Searching. ``among`` passes the documents that say how rare a term is. A search engine's scores count all.

    def search(self, query: SearchQuery, filters: Filters = None, among: Filters = None) -> Search:
        """Begin a query's searches. They and their rows last only as long as the enclosing ``read_transaction``."""

    def full_text_search(
        self, query: TextQuery, scopes: Sequence[SearchScope], count: int, among: Filters = None
    ) -> Hits:
        """Return how many documents have all of its clauses, and the first ``count``. No two scopes overlap."""

    def document_frequencies(self, tokens: Sequence[str], scopes: Sequence[SearchScope]) -> dict[str, int]:
        """Return how many documents have each of the tokens that any has."""

    def term_counts(self, among: Filters = None) -> TermCounts:
        """Return the counts of the terms in a sample of the documents. It is the same object until they change."""

    def rows_by_author(self, surname: str, top_k: int, filters: Filters) -> Sequence[Hashable]:
        """Return rows that may have an author of this name."""

    def link_targets(self, batch: Batch, filters: Filters) -> list[list[str]]:
        """Return the ids of the other documents that each row's text links to, among those that pass ``filters``."""

    def ids_by_link_key(self, keys: Collection[str], filters: Filters) -> dict[str, list[str]]:
        """Return the ids under each of these ``text.links.indexed_keys`` that has any."""

    # Reading.

    def count_documents(self, filters: Filters = None) -> int: ...

    def has_any(self, filters: Filters) -> bool: ...

    def commonest_values(self, field: str, filters: Filters, most: int) -> list[Any]:
        """Return the values that a ``meta`` field has, the commonest first. Each item of a list is one."""

    def ids(self, filters: Filters = None, written_since: float | None = None) -> list[str]: ...

    def rows_of(self, ids: Sequence[str], filters: Filters) -> Mapping[str, Hashable]:
        """Map those of the ids that are stored and pass ``filters`` to their rows, in the order given."""

    def batch(self, rows: Sequence[Hashable], fields: MetaFields) -> Batch:
        """Return those of the rows that are still stored, in the order given."""

    def fetch(self, ids: Collection[str]) -> list[Record]:
        """Return those of the ids that are stored, in the order given."""

    def stream(self) -> Iterator[Record]: ...

    def notes(self, ids: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        """Return the revision history of these ids, or of all ids. A note is kept after its document is deleted."""

    def overrides(self, id_: str | None = None) -> list[LinkOverride]:
        """Return the overrides of one article's links, or of all, oldest first."""

    # Writing.

    def apply(
        self,
        documents: Sequence[Record],
        /,
        deletions: Collection[str] = (),
        notes: Mapping[str, dict[str, Any] | None] | None = None,
    ) -> dict[str, str]:
        """Write ``documents``, delete ids, and set or remove notes. Return the reason for each id that was rejected."""

    def put_overrides(self, overrides: Sequence[LinkOverride]) -> None: ...

    def store_tower(self, tower: Tower, model: str | None) -> None:
        """Store a copy of the tower, so that the index can be queried after its checkpoint has changed."""

    def is_outdated(self) -> bool:
        """Whether it holds documents that an earlier format stored, without all their features, links and tokens."""

    def upgrade(self, with_features: Callable[[Record], Record]) -> Iterator[int]:
        """Add the missing features, and yield the size of each batch. An interrupted upgrade can be run again."""


# What both kinds of index work out from a document.


def search_entries(document: Record, text: SplitText | None = None) -> SearchEntries:
    """Return what an index finds a document by.

    :param text: The document's text under the usual names for its fields, if it has been split already.
    """
    if document.entries and not text:
        return document.entries
    text = text or SplitText(MetaFields().plain(document.content, document.meta), detected_language(document.meta))
    (title, title_forms), (body, forms) = text.search_tokens()
    people = [person.written for person in people_of(document.meta) or people_of(document.meta, EDITOR_FIELDS)]
    known = [*people, as_text(document.meta.get("date"))[:4], document.id]
    about = "".join(f"{tokens_and_forms(name, None)[0]} {PAUSE} " for name in known)
    # A pipeline may keep the title under another name. The digest has its terms.
    digest_terms = digest_meta(document.meta).get("terms", "").split()
    forms = " ".join([forms, *(() if text.document.title else filter(str.isascii, digest_terms))])
    return SearchEntries(
        term_counts=dict.fromkeys(digest_terms, 1) | text.term_counts,
        tokens=(title, body, about, title_forms, forms),
        link_keys=indexed_keys(document.id, document.content, document.meta),
    )


def sampled_digest(digest: Mapping[str, Any]) -> Sampled:
    """Return what ``Index.term_counts`` counts of a document."""
    return Sampled(digest.get(LANGUAGE_KEY), term_keys(digest.get("terms", "").split()))


def targets_in_texts(index: Index, documents: Sequence[Record], filters: Filters) -> list[list[str]]:
    """Return what ``Index.link_targets`` does, for any documents, by reading their texts."""
    keys = [link_keys(document.content, document.meta) for document in documents]
    ids = index.ids_by_link_key({key for some in keys for key in some}, filters) if any(keys) else {}
    pairs = zip(documents, keys, strict=True)
    return [[id_ for key in some for id_ in ids.get(key, ()) if id_ != document.id] for document, some in pairs]
