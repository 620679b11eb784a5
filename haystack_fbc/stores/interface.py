"""What the components and the command ask of an index, whether it is a folder or on a server."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from haystack_fbc.models.term_counts import TermCounts
from haystack_fbc.models.tower import Tower
from haystack_fbc.record import Record
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.stores.rulings import Ruling
from haystack_fbc.stores.word_search import Hits, Reach, Sought


class Index(Protocol):
    """The methods of an index. ``FolderIndex`` and ``EngineIndex`` implement them."""

    def count_documents(self, filters: Filters = None) -> int: ...

    def close(self) -> None: ...

    def require(self) -> None:
        """Raise unless the index exists and can be searched."""

    def provenance(self) -> Provenance: ...

    def keep_tower(self, tower: Tower, model: str | None) -> None:
        """Keep a copy of the tower, so that the index can be queried after its checkpoint has changed."""

    def kept_tower(self) -> Tower | None: ...

    def one_view(self) -> AbstractContextManager[object]:
        """Open a block in which all reads see the same state of the index. Only a folder guarantees that."""

    def exclusive(self) -> AbstractContextManager[object]:
        """Open a block that is one transaction, while other writers wait. Only a folder guarantees that."""

    def search(
        self,
        vector: Sequence[float] | None,
        terms: Sequence[str],
        top_k: int,
        filters: Filters,
        text: str = "",
        among: Filters = None,
    ) -> tuple[list[str], list[str]]:
        """Return the best ids by vector, and the best by terms. An index with no digests is searched with ``text``.

        :param among: The documents that say how rare a term is. A search engine counts all of its own.
        """

    def search_groups(
        self, groups: Sequence[Sequence[str]], top_k: int, filters: Filters, among: Filters = None
    ) -> list[str]:
        """Return the best ids, each by the group of terms that suits it best."""

    def keyed(self, keys: Collection[str], filters: Filters) -> dict[str, list[str]]:
        """Return the ids under each of these ``text.links.indexed_keys`` that has any."""

    def term_counts(self, among: Filters = None) -> TermCounts:
        """Return the counts of the terms in a sample of the documents. It is the same object until they change."""

    def find(self, sought: Sought, reaches: Sequence[Reach], count: int, among: Filters = None) -> Hits:
        """Return how many documents have all that is sought, and the first ``count``. No two reaches overlap."""

    def frequencies(self, tokens: Sequence[str], reaches: Sequence[Reach]) -> dict[str, int]:
        """Return how many documents have each of the tokens that any has."""

    def values(self, field: str, filters: Filters, most: int) -> list[Any]:
        """Return the values that a ``meta`` field has, the commonest first. Each item of a list is one."""

    def state(self, filters: Filters) -> str:
        """Return a text that changes with any write, and whenever other documents pass ``filters``."""

    def rulings(self, id_: str | None = None) -> list[Ruling]:
        """Return the rulings on one article's links, or on all, oldest first."""

    def rule(self, rulings: Sequence[Ruling]) -> None: ...

    def authored(self, surname: str, top_k: int, filters: Filters) -> list[str]:
        """Return ids of documents that may have an author of this name."""

    def passing(self, ids: Sequence[str], filters: Filters) -> list[str]:
        """Return those of the ids that are stored and pass ``filters``."""

    def has_any(self, filters: Filters) -> bool: ...

    def fetch(self, ids: Collection[str]) -> list[Record]:
        """Return those of the ids that are stored, in the order given."""

    def ids(self, filters: Filters = None, written_since: float | None = None) -> list[str]: ...

    def stream(self) -> Iterator[Record]: ...

    def notes(self, ids: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        """Return the revision history of these ids, or of all ids. A note is kept after its document is deleted."""

    def apply(
        self,
        documents: Sequence[Record],
        deletions: Collection[str] = (),
        notes: Mapping[str, dict[str, Any] | None] | None = None,
    ) -> dict[str, str]:
        """Write ``documents``, delete ids, and set or remove notes. Return the reason for each id that was rejected."""

    def is_outdated(self) -> bool:
        """Whether it holds documents that an earlier format stored, without all their features, links and tokens."""

    def upgrade(self, with_features: Callable[[Record], Record]) -> Iterator[int]:
        """Add the missing features, and yield the size of each batch. An interrupted upgrade can be run again."""
