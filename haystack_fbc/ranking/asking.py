"""What a ranker is asked for, and a list on its way through one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haystack_fbc.presets import FindName
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.finds import Find
from haystack_fbc.ranking.shortlist import Shortlist
from haystack_fbc.ranking.signals import Values
from haystack_fbc.record import Record


@dataclass(frozen=True, kw_only=True)
class Asked:
    """The rankers' arguments of the same names describe these."""

    top_k: int = 10
    score_threshold: float | None = None
    scale_score: bool = True
    distinct: bool = False
    exclude_cited: bool = False
    find: FindName | None = None
    one_per_event: bool = False
    as_box: bool = False
    """Leave out copies and translations, of the query and of one another, and whatever is in another language."""
    explained: int | None = None
    """Only so many of the best get their shared entities and sentences, which take time to find."""


class Listed(NamedTuple):
    """A query's candidates, ready for the networks."""

    query: Record
    find: Find
    shortlist: Shortlist
    given: Comparison
    values: Values
    cited_by: list[list[str]]
    places: np.ndarray
    """The candidates that may be returned."""
