"""An index as its readers may see it. Every query goes through this, and finds no trace of a hidden document."""

import logging
import time
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

from haystack_fbc.errors import InputError, ModelError
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.idf import TermCounts
from haystack_fbc.ranking.batch import Batch, LazyDocument
from haystack_fbc.readers.papers.bibtex_writer import with_references
from haystack_fbc.readers.row import PASSWORD_FIELDS, bare_name, password_fields
from haystack_fbc.record import RESTRICTED_KEY, Record
from haystack_fbc.stores.access import AccessFilter, State, state_of
from haystack_fbc.stores.filters import ORDERINGS, Filters, all_of, at_time, check_filters
from haystack_fbc.stores.interface import (
    Hits,
    Index,
    Part,
    Search,
    SearchQuery,
    SearchScope,
    TextQuery,
    targets_in_texts,
)
from haystack_fbc.stores.overrides import LinkOverride
from haystack_fbc.text.fields import ADDRESS_FIELDS, MetaFields, as_ids
from haystack_fbc.text.links import as_link, target_keys

logger = logging.getLogger(__name__)

_SEEN: tuple[State, ...] = ("public", "restricted")


@dataclass(frozen=True, kw_only=True)
class Audience:
    """Who reads an index, and so which documents are visible."""

    unpublished: bool = False
    """Whether it also sees what is hidden or restricted."""
    standing: Filters = None
    """A filter that every query must pass too."""
    model: str | None = None
    """The checkpoint that says whether these are papers, if the index's own does not."""
    fields: MetaFields = field(default_factory=MetaFields)


class IndexView:
    """The methods that query an ``Index``, each of which adds the audience's filter to its own.

    ``now`` in a filter stands for the time of the call.
    """

    def __init__(self, index: Index, audience: Audience) -> None:
        self.unfiltered, self._audience, self.fields = index, audience, audience.fields
        if audience.standing:
            check_filters(at_time(audience.standing))

    def search(self, query: SearchQuery, filters: Filters) -> Search:
        return self.unfiltered.search(query, self._narrowed(filters), among=self._narrowed())

    def batch(self, rows: Sequence[Hashable]) -> Batch:
        """Return rows that this view has found. Their features are whole, and their documents as they may be shown."""
        batch = self.unfiltered.batch(rows, self.fields)
        if not self._applies_access_rule:
            batch = replace(batch, restricted=[False] * len(batch))
        elif not self.unfiltered.applies_access_rule_exactly:
            states = [state_of(meta, self.fields.date)[0] for meta in batch.metas]
            batch = replace(batch, restricted=[state == "restricted" for state in states])
            batch = batch.take([row for row, state in enumerate(states) if state != "hidden"])
        targets = [[]] * len(batch) if self._is_library else self.unfiltered.link_targets(batch, self._narrowed())
        hidden = self._hidden_among(set().union(*batch.references))
        references: list[Collection[str]] = [
            {*cited, *linked} - hidden if cited or linked else ()
            for cited, linked in zip(batch.references, targets, strict=True)
        ]
        documents = [
            LazyDocument(partial(_shown, *parts, self.fields), self.fields)
            for parts in zip(batch.documents, references, batch.restricted, strict=True)
        ]
        return replace(batch, references=references, documents=documents)

    def with_links(self, documents: Sequence[Record]) -> list[Record]:
        """Return the documents with the articles that their texts link to among their references."""
        if self._is_library:
            return list(documents)
        linked = []
        all_targets = targets_in_texts(self.unfiltered, documents, self._narrowed())
        for document, targets in zip(documents, all_targets, strict=True):
            if targets:
                document = _with_references(document, {*self.fields.cited(document.meta), *targets}, self.fields)
            linked.append(document)
        return linked

    def term_counts(self) -> TermCounts:
        return self.unfiltered.term_counts(self._narrowed())

    def full_text_search(self, query: TextQuery, parts: tuple[Part, ...], filters: Filters, count: int) -> Hits:
        return self.unfiltered.full_text_search(query, self._scopes(parts, filters), count, among=self._narrowed())

    def document_frequencies(self, tokens: Sequence[str], parts: tuple[Part, ...]) -> dict[str, int]:
        return self.unfiltered.document_frequencies(tokens, self._scopes(parts, None))

    def commonest_values(self, field: str, most: int) -> list[Any]:
        """Return a field's commonest values. Passwords and references have none, lest they reveal a secret."""
        is_secret = field == self.fields.references or bare_name(field) in PASSWORD_FIELDS
        return [] if is_secret else self.unfiltered.commonest_values(field, self._narrowed(None, ("public",)), most)

    def version(self, filters: Filters = None) -> str:
        return self.unfiltered.version(self._narrowed(filters))

    def overrides(self, id_: str | None = None) -> list[LinkOverride]:
        return self.unfiltered.overrides(id_)

    def rows_by_author(self, surname: str, top_k: int, filters: Filters) -> Sequence[Hashable]:
        return self.unfiltered.rows_by_author(surname, top_k, self._narrowed(filters))

    def rows_of(self, ids: Sequence[str], filters: Filters = None) -> Mapping[str, Hashable]:
        return self.unfiltered.rows_of(ids, self._narrowed(filters))

    def has_any(self, filters: Filters = None) -> bool:
        return self.unfiltered.has_any(self._narrowed(filters))

    def count(self) -> int:
        return self.unfiltered.count_documents(self._narrowed())

    def ids(
        self, filters: Filters = None, *, as_of: datetime | None = None, written_since: datetime | None = None
    ) -> list[str]:
        """Return the ids that may be seen, and that pass ``filters``.

        :param as_of: The time at which the rule and the filters are applied.
        """
        since = written_since.timestamp() if written_since else None
        return self.unfiltered.ids(self._narrowed(filters, as_of=as_of), since)

    def fetch(self, ids: Collection[str]) -> list[Record]:
        """Return those of the documents that may be seen, as they may be shown."""
        return [document.record for document in self.batch_of(ids).documents]

    def batch_of(self, ids: Collection[str]) -> Batch:
        with self.unfiltered.read_transaction():
            rows = self.rows_of(list(ids))
            return self.batch([rows[id_] for id_ in ids if id_ in rows])

    @property
    def _applies_access_rule(self) -> bool:
        """Whether the access rule applies. A library's drafts and forthcoming papers are its author's own."""
        return not (self._audience.unpublished or self._is_library)

    @property
    def _is_library(self) -> bool:
        return is_library(self.unfiltered.provenance().model, self._audience.model)

    def _narrowed(
        self, filters: Filters = None, states: tuple[State, ...] = _SEEN, as_of: datetime | None = None
    ) -> Filters:
        """Return ``filters`` joined with the access rule and the standing filter."""
        if filters:
            check_filters(filters)
            filters = self._with_links_as_references(filters)
        access = AccessFilter(states, self.fields.date, as_of.timestamp() if as_of else time.time())
        conditions = at_time(all_of(self._audience.standing, filters), as_of)
        return all_of(access.as_filter() if self._applies_access_rule else None, conditions)

    def _scopes(self, parts: tuple[Part, ...], filters: Filters) -> list[SearchScope]:
        """Return what a search may read: a public document's ``parts``, and a restricted one's title."""
        scopes = [SearchScope(self._narrowed(filters, ("public",)), parts)]
        if self._applies_access_rule:
            scopes.append(SearchScope(self._narrowed(filters, ("restricted",)), ("title",)))
        return scopes

    def _hidden_among(self, ids: Collection[str]) -> set[str]:
        """Return the ids that no answer may mention.

        A paper may cite what the library lacks. In news, a missing id must look the same as a hidden one.
        """
        if not (ids and (self._audience.standing or self._applies_access_rule)):
            return set()
        unseen = set(ids).difference(self.rows_of(list(ids)))
        return unseen if self._applies_access_rule or not unseen else set(self.unfiltered.rows_of(list(unseen), None))

    def _with_links_as_references(self, filters: dict[str, Any]) -> dict[str, Any]:
        """Rewrite a filter, so that links count as references, and no document seems to refer to a hidden one."""
        if "field" not in filters:
            return filters | {"conditions": list(map(self._with_links_as_references, filters["conditions"]))}
        operator, value = filters["operator"], filters["value"]
        if filters["field"].removeprefix("meta.") != self.fields.references:
            return filters
        if operator in ORDERINGS:
            raise InputError("References are ids, and a filter cannot order them.")
        values = value if operator.endswith("in") else [value]
        membership = "in" if operator in ("==", "in") else "not in"
        named = {id_ for item in values for id_ in as_ids(item)}
        hidden = self._hidden_among(named)
        if len(kept := [item for item in values if hidden.isdisjoint(as_ids(item))]) < len(values):
            filters = filters | {"operator": membership, "value": kept}
        targets = self.unfiltered.fetch(named - hidden)
        keys = [as_link(key) for target in targets for key in target_keys(target.id, target.meta)]
        ids_by_key = self.unfiltered.ids_by_link_key(keys, None) if keys else {}
        linking = sorted({id_ for ids in ids_by_key.values() for id_ in ids})
        if not linking:
            return filters
        by_link = {"field": "id", "operator": membership, "value": linking}
        return {"operator": "OR" if membership == "in" else "AND", "conditions": [filters, by_link]}


def _shown(document: LazyDocument, references: Collection[str], is_restricted: bool, fields: MetaFields) -> Record:
    """Return a document as it may be shown: with these references, no password, and no text if it is restricted."""
    shown = _without_password(_with_references(document.record, references, fields))
    return _redacted(shown, fields) if is_restricted else shown


def _redacted(document: Record, fields: MetaFields) -> Record:
    """Return what everyone may see of a restricted document: its title, its date and its address."""
    shown = {
        name: value
        for name, value in document.meta.items()
        if name in (fields.title, fields.date) or bare_name(name) in ADDRESS_FIELDS
    }
    meta = shown | {RESTRICTED_KEY: "for members only"}
    return Record(id=document.id, content="", meta=meta, embedding=document.embedding, withheld=document)


def _with_references(document: Record, references: Collection[str], fields: MetaFields) -> Record:
    """Return the document with just these references. Those that it had keep their order."""
    own = as_ids(document.meta.get(fields.references))
    if set(own) == set(references):
        return document
    listed = list(dict.fromkeys([*(id_ for id_ in own if id_ in references), *sorted(references)]))
    return replace(document, meta=with_references(document.meta, listed, fields.references))


def _without_password(document: Record) -> Record:
    """Drop the password fields, which a pipeline may have stored."""
    if not (secret := password_fields(tuple(document.meta))):
        return document
    return replace(document, meta={name: value for name, value in document.meta.items() if name not in secret})


@lru_cache
def is_library(*models: str | None) -> bool:
    """Whether the first of these checkpoints that can be loaded is for papers."""
    for model in filter(None, models):
        try:
            return load_checkpoint(model).config.relation == "citation"
        except ModelError:
            continue
    return False


def warn_of_hidden(index: Index, metas: Iterable[Mapping[str, Any]]) -> None:
    """Log one warning that counts the written documents which no query will find."""
    if is_library(index.provenance().model):
        return
    labels = Counter(label for state, label in map(state_of, metas) if state == "hidden")
    if labels:
        logger.warning(
            "Hidden from queries: %d of the documents written (%s). To find them too, query with unpublished=True.",
            labels.total(),
            ", ".join(f"{count} {label[:80]}" for label, count in labels.most_common(3)),
        )
