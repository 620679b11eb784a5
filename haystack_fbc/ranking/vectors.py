"""Choosing the vectors of a list that can be compared, and putting any encoder's cosines on the checkpoint's scale."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from haystack_fbc.ranking.comparison import Embed
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.profile import Item
from haystack_fbc.support.warning import WarnsOnce

logger = logging.getLogger(__name__)

_LEAST_DISTANCE = 1e-4


class ListVectors:
    """In each list, the query comes first."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher, self._config = matcher, matcher.checkpoint.config
        self._own = matcher.checkpoint.tower.identity
        self._warn = WarnsOnce(logger)

    def comparable(self, items: Sequence[Item], usual: float) -> list[Item]:
        """:param usual: The cosine of an ordinary candidate with the query, under the checkpoint's own tower."""
        tower = self._chosen(items)
        items = [item if item.tower in (tower, None) else replace(item, vector=None, tower=None) for item in items]
        if tower == self._own:
            return self._completed(items)
        return items if tower in self._config.earlier_towers else rescaled(items, usual)

    def embedder_for(self, query: Item) -> Embed | None:
        """Return what makes more vectors like the query's, if we have that."""
        return self._matcher.embed if query.tower in (self._own, None) else None

    def _chosen(self, items: Sequence[Item]) -> str:
        query, brought = items[0].tower, dict.fromkeys(item.tower for item in items[1:] if item.tower)
        fitted_for = (each for each in (self._own, *self._config.earlier_towers) if each in brought)
        tower = query if query and query in brought else next(fitted_for, self._own)
        if unused := [each for each in brought if each != tower]:
            self._warn(
                f"some candidates' vectors are not used, since they are {_described(unused[0])} and the query's is "
                f"{_described(query)}. Give the query as a Document, with an embedding by the candidates' embedder."
            )
        return tower

    def _completed(self, items: Sequence[Item]) -> list[Item]:
        """Make the missing vectors if they are few, or if nothing else can compare two of the languages."""
        missing = [item for item in items if item.vector is None]
        if not missing or not (most := self._config.embeds_up_to):
            return list(items)
        if len(missing) > most and len({item.profile.language for item in items} - {None}) < 2:
            return list(items)
        made = iter(self._matcher.embed([item.profile.segments for item in missing]))
        return [replace(item, vector=next(made)) if item.vector is None else item for item in items]


def rescaled(items: Sequence[Item], usual: float) -> list[Item]:
    """Stretch all distances alike, until the candidates' mean cosine with the query is the ``usual`` one.

    One encoder gives unrelated texts a cosine of 0.1, and another of 0.8. So one set of weights serves both.
    """
    query, known = items[0].vector, [item.vector for item in items[1:] if item.vector is not None]
    if query is None or not known:
        return [replace(item, vector=None) for item in items]
    distance = 1 - float(np.einsum("ij,j->i", np.array(known), query).mean())
    return [replace(item, stretch=(1 - usual) / max(distance, _LEAST_DISTANCE)) for item in items]


def _described(tower: str | None) -> str:
    return "missing" if tower is None else tower if " " in tower else f"of the tower {tower}"
