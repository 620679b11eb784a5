"""What a caller may ask of a ranking. The command reads its arguments into this before its slow imports."""

from dataclasses import dataclass

from haystack_fbc.presets import FindName


@dataclass(frozen=True, kw_only=True)
class RankOptions:
    """The rankers' arguments of the same names describe most of these."""

    top_k: int = 10
    min_score: float | None = None
    """The rankers' ``score_threshold``."""
    scale_score: bool = True
    distinct: bool = False
    exclude_cited: bool = False
    find: FindName | None = None
    one_per_event: bool = False
    as_box: bool = False
    """Leave out copies and translations, of the query and of one another, and whatever is in another language."""
    explained: int | None = None
    """Only so many of the best get their shared entities and sentences, which take time to find."""
