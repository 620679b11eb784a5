"""An index as its readers may see it. Every query goes through this, and finds no trace of a hidden document."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from haystack_fbc.errors import InputError, ModelError
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.term_counts import TermCounts
from haystack_fbc.ranking.sealing import sealed
from haystack_fbc.readers.papers.bib_entries import with_references
from haystack_fbc.readers.row import PASSWORD_FIELDS, bare_name, password_fields
from haystack_fbc.record import Record
from haystack_fbc.stores.access import Admitted, State, state_of
from haystack_fbc.stores.filters import ORDERINGS, Filters, all_of, at_time, check_filters
from haystack_fbc.stores.interface import Index
from haystack_fbc.stores.rulings import Ruling
from haystack_fbc.stores.word_search import Hits, Part, Reach, Sought
from haystack_fbc.text.fields import ADDRESS_FIELDS, MetaFields, as_ids
from haystack_fbc.text.links import as_link, link_keys, target_keys

_SEEN: tuple[State, ...] = ("public", "restricted")


@dataclass(frozen=True, kw_only=True)
class Audience:
    unpublished: bool = False
    """Whether it also sees what is hidden or restricted."""
    standing: Filters = None
    model: str | None = None
    """The checkpoint that says whether these are papers, if the index's own does not."""
    fields: MetaFields = field(default_factory=MetaFields)


class IndexView:
    """The methods that query an ``Index``, for one audience. ``now`` in a filter stands for the time of the call."""

    def __init__(self, index: Index, audience: Audience) -> None:
        self.whole, self._audience, self._fields = index, audience, audience.fields
        if audience.standing:
            check_filters(at_time(audience.standing))

    @property
    def follows_rule(self) -> bool:
        """A library's drafts and forthcoming papers are its author's own."""
        return not (self._audience.unpublished or is_library(self.whole.provenance().model, self._audience.model))

    def search(
        self, vector: Sequence[float] | None, terms: Sequence[str], top_k: int, filters: Filters, text: str = ""
    ) -> tuple[list[str], list[str]]:
        return self.whole.search(vector, terms, top_k, self._narrowed(filters), text, among=self._narrowed())

    def search_groups(self, groups: Sequence[Sequence[str]], top_k: int, filters: Filters) -> list[str]:
        return self.whole.search_groups(groups, top_k, self._narrowed(filters), among=self._narrowed())

    def with_links(self, documents: Sequence[Record]) -> list[Record]:
        """Add the ids of the articles that their texts link to, to their references."""
        keys = [link_keys(each.content, each.meta) for each in documents]
        if not any(keys) or is_library(self.whole.provenance().model, self._audience.model):
            return list(documents)
        ids, name = self.whole.keyed({key for some in keys for key in some}, self._narrowed()), self._fields.references
        linked = []
        for each, some in zip(documents, keys, strict=True):
            if targets := [id_ for key in some for id_ in sorted(ids.get(key, ())) if id_ != each.id]:
                references = list(dict.fromkeys([*as_ids(each.meta.get(name)), *targets]))
                each = replace(each, meta=each.meta | {name: references})
            linked.append(each)
        return linked

    def term_counts(self) -> TermCounts:
        return self.whole.term_counts(self._narrowed())

    def find(self, sought: Sought, parts: tuple[Part, ...], filters: Filters, count: int) -> Hits:
        return self.whole.find(sought, self._reaches(parts, filters), count, among=self._narrowed())

    def frequencies(self, tokens: Sequence[str], parts: tuple[Part, ...]) -> dict[str, int]:
        return self.whole.frequencies(tokens, self._reaches(parts, None))

    def values(self, field: str, most: int) -> list[Any]:
        """References could tell of a hidden document, so they have none."""
        is_secret = field == self._fields.references or bare_name(field) in PASSWORD_FIELDS
        return [] if is_secret else self.whole.values(field, self._narrowed(None, ("public",)), most)

    def state(self, filters: Filters = None) -> str:
        return self.whole.state(self._narrowed(filters))

    def rulings(self, id_: str | None = None) -> list[Ruling]:
        return self.whole.rulings(id_)

    def authored(self, surname: str, top_k: int, filters: Filters) -> list[str]:
        return self.whole.authored(surname, top_k, self._narrowed(filters))

    def passing(self, ids: Sequence[str], filters: Filters = None) -> list[str]:
        return self.whole.passing(ids, self._narrowed(filters))

    def has_any(self, filters: Filters = None) -> bool:
        return self.whole.has_any(self._narrowed(filters))

    def count(self) -> int:
        return self.whole.count_documents(self._narrowed())

    def ids(
        self, filters: Filters = None, *, as_of: datetime | None = None, written_since: datetime | None = None
    ) -> list[str]:
        """:param as_of: The time at which the rule and the filters are applied."""
        since = written_since.timestamp() if written_since else None
        return self.whole.ids(self._narrowed(filters, as_of=as_of), since)

    def fetch(self, ids: Collection[str]) -> list[Record]:
        """Return those of the documents that may be seen, as they may be shown."""
        with self.whole.one_view():
            return self.shown(self.fetch_to_rank(self.passing(list(ids))))

    def fetch_to_rank(self, ids: Collection[str]) -> list[Record]:
        """Return documents that this view has found, with all of their text. ``shown`` makes them fit to hand on."""
        found = self.with_links(self.whole.fetch(ids))
        # On a server, a document may have been withdrawn since it was found.
        return [each for each in found if self._state(each) != "hidden"] if self.follows_rule else found

    def shown(self, documents: Sequence[Record]) -> list[Record]:
        """Seal the restricted documents, and take the hidden ones out of the others' references."""
        discreet = self._without_hidden_references(documents) if self._hides_any else documents
        discreet = list(map(_without_password, discreet))
        if not self.follows_rule:
            return discreet
        return [self._sealed(each) if self._state(each) == "restricted" else each for each in discreet]

    @property
    def _hides_any(self) -> bool:
        return bool(self._audience.standing) or self.follows_rule

    def _state(self, document: Record) -> State:
        return state_of(document.meta, self._fields.date)[0]

    def _sealed(self, document: Record) -> Record:
        addresses = [name for name in document.meta if bare_name(name) in ADDRESS_FIELDS]
        return replace(sealed(document, (self._fields.title, self._fields.date, *addresses)), score=document.score)

    def _narrowed(
        self, filters: Filters = None, states: tuple[State, ...] = _SEEN, as_of: datetime | None = None
    ) -> Filters:
        if filters:
            check_filters(filters)
            filters = self._on_references(filters)
        admitted = Admitted(states, self._fields.date, as_of.timestamp() if as_of else time.time())
        given = at_time(all_of(self._audience.standing, filters), as_of)
        return all_of(admitted.as_filter() if self.follows_rule else None, given)

    def _reaches(self, parts: tuple[Part, ...], filters: Filters) -> list[Reach]:
        """Of a restricted document, only the title is searched."""
        titles = [Reach(self._narrowed(filters, ("restricted",)), ("title",))] if self.follows_rule else []
        return [Reach(self._narrowed(filters, ("public",)), parts), *titles]

    def _unmentionable(self, ids: Collection[str]) -> set[str]:
        """Return the ids that no answer may tell of.

        A paper may cite what the library lacks. In news, a missing id must look the same as a hidden one.
        """
        unseen = set(ids).difference(self.passing(list(ids))) if ids else set()
        return unseen if self.follows_rule or not unseen else set(self.whole.passing(list(unseen), None))

    def _without_hidden_references(self, documents: Sequence[Record]) -> list[Record]:
        name = self._fields.references
        references = [as_ids(each.meta.get(name)) for each in documents]
        hidden = self._unmentionable({id_ for ids in references for id_ in ids})
        return [
            replace(each, meta=with_references(each.meta, [id_ for id_ in ids if id_ not in hidden], name))
            if hidden.intersection(ids)
            else each
            for each, ids in zip(documents, references, strict=True)
        ]

    def _on_references(self, filters: dict[str, Any]) -> dict[str, Any]:
        """Rewrite a filter, so that links count as references, and no document seems to refer to a hidden one."""
        if "field" not in filters:
            return filters | {"conditions": list(map(self._on_references, filters["conditions"]))}
        operator, value = filters["operator"], filters["value"]
        if filters["field"].removeprefix("meta.") != self._fields.references:
            return filters
        if operator in ORDERINGS:
            raise InputError("References are ids, and a filter cannot order them.")
        values, is_wanted = value if operator.endswith("in") else [value], operator in ("==", "in")
        named = {id_ for each in values for id_ in as_ids(each)}
        hidden = self._unmentionable(named) if self._hides_any else set()
        if len(kept := [each for each in values if hidden.isdisjoint(as_ids(each))]) < len(values):
            filters = filters | {"operator": "in" if is_wanted else "not in", "value": kept}
        keys = [as_link(key) for each in self.whole.fetch(named - hidden) for key in target_keys(each.id, each.meta)]
        if not (
            linking := sorted({id_ for ids in self.whole.keyed(keys, None).values() for id_ in ids} if keys else ())
        ):
            return filters
        by_link = {"field": "id", "operator": "in" if is_wanted else "not in", "value": linking}
        return {"operator": "OR" if is_wanted else "AND", "conditions": [filters, by_link]}


def _without_password(document: Record) -> Record:
    """A pipeline may have stored one."""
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
