"""The box of links that readers see: the sure links of ``same-subject``, and then the most ``similar`` pages.

Both finds score one list of candidates, so a box takes one search and one table of terms.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from haystack_fbc.presets import LIKELY, POSSIBLE
from haystack_fbc.query import Ranked
from haystack_fbc.ranking.finds import SAME_SUBJECT, SIMILAR
from haystack_fbc.ranking.options import RankOptions
from haystack_fbc.ranking.rules import SHARED_TAG
from haystack_fbc.ranking.scoring import LinearScoring, Ranking, rank_stage
from haystack_fbc.text.fields import as_ids

SHORTLIST = 50
"""How many candidates are ranked. A box shows few, and a site has thousands of boxes."""
MIN_CLOSENESS = 0.14
"""A page gets a box if one candidate is this close, and the box takes those that are half as close.

The part ``boxes`` of ``benchmarks.accuracy`` chooses it.
"""

_TAG_FIELDS = ("tags", "categories")
# What a shared tag adds. No labelled site has tags to fit these on.
_TAG_LOGIT, _TAG_CLOSENESS = 1.0, 0.1
_SITE_WIDE_SHARE = 0.8


def box_of(ranked: Ranked, options: RankOptions) -> Ranked:
    """Cut a ranking of every candidate down to a box.

    :param options: As they were requested. Their ``find`` and ``min_score`` replace the defaults.
    """
    if not _is_filled_by_similar(ranked, options):
        least = LIKELY if options.min_score is None else options.min_score
        return replace(ranked, options=replace(ranked.options, min_score=least))
    similar = _by_similarity(ranked)
    # A shared day and one like sentence can make a high score, for two pages that are nothing alike.
    is_alike = np.isin(ranked.ranking.candidates, similar.candidates[similar.scores >= POSSIBLE])
    is_sure = is_alike & (ranked.ranking.scores >= max(LIKELY, options.min_score or 0))
    sure = ranked.ranking.only(is_sure & (ranked.find is SAME_SUBJECT))
    if options.min_score is not None:
        fills = similar.scores >= options.min_score
    else:
        close = closeness(ranked)[similar.candidates]
        is_on_topic = close.max(initial=0) >= MIN_CLOSENESS
        fills = (close >= MIN_CLOSENESS / 2) & is_on_topic
        sure = sure.only(np.full(len(sure.candidates), is_on_topic))
    ids = ranked.batch.ids[1:]
    is_pinned = np.array([ids[candidate] in ranked.shortlist.pinned for candidate in similar.candidates], bool)
    rest = similar.only((fills | is_pinned) & ~np.isin(similar.candidates, sure.candidates))
    return replace(ranked, ranking=_concatenate(sure, rest))


def may_enter(ranked: Ranked, options: RankOptions) -> list[str]:
    """Return the candidates whose boxes the query could be in. A pair scores much the same either way round."""
    ranking = ranked.ranking
    if _is_filled_by_similar(ranked, options) and options.min_score is None:
        is_close = closeness(ranked)[ranking.candidates] >= MIN_CLOSENESS / 2
        ranking = ranking.only(is_close | (ranking.scores >= POSSIBLE * LIKELY))
    return [ranked.batch.ids[candidate + 1] for candidate in ranking.candidates]


def closeness(ranked: Ranked) -> np.ndarray:
    """Return each candidate's TF-IDF cosine, plus by how much its vector's cosine is above the usual: ``(m,)``.

    The score of ``similar`` compares candidates with one another, so it is high for the best of a poor list too.
    """
    usual = LinearScoring(ranked.checkpoint.config.scorers[SIMILAR.name]).usual_meaning
    meaning = np.nan_to_num(ranked.comparison.query_vector_cosine - usual)
    return ranked.comparison.terms.query_cosine + meaning + _TAG_CLOSENESS * _shares_a_tag(ranked)


def _is_filled_by_similar(ranked: Ranked, options: RankOptions) -> bool:
    """Whether ``similar`` fills this box. Checkpoints for papers, and older ones, have no weights for it."""
    is_wanted = ranked.find is SIMILAR or (ranked.find is SAME_SUBJECT and options.find is None)
    return is_wanted and SIMILAR.name in ranked.checkpoint.config.scorers


def _by_similarity(ranked: Ranked) -> Ranking:
    """Order the ranked candidates as ``similar`` does, with a fixed weight for a shared tag."""
    ranking, comparison = ranked.ranking, ranked.comparison
    if ranked.find is not SIMILAR:
        scoring = LinearScoring(ranked.checkpoint.config.scorers[SIMILAR.name])
        names = scoring.signal_names(in_list=comparison.is_list)
        values = SIMILAR.measure(comparison, [name for name in names if name not in ranked.values])
        values |= {name: ranked.values[name] for name in names if name in ranked.values}
        ranking = rank_stage(scoring, "signals", values, ranking.candidates)
    return ranking.shifted(SHARED_TAG, np.where(_shares_a_tag(ranked)[ranking.candidates], _TAG_LOGIT, np.nan))


def _shares_a_tag(ranked: Ranked) -> np.ndarray:
    """Flag the candidates that have one of the query's tags: ``(m,)``. A tag that nearly all have says nothing."""

    def tags_of(row: int) -> set[str]:
        return {tag.casefold() for field in _TAG_FIELDS for tag in as_ids(ranked.batch.metas[row].get(field))}

    if not (own := tags_of(0)):
        return np.zeros(ranked.comparison.size, bool)
    shared = [own & tags_of(row) for row in range(1, len(ranked.batch))]
    counts = Counter(tag for tags in shared for tag in tags)
    telling = {tag for tag, count in counts.items() if count <= _SITE_WIDE_SHARE * len(shared)}
    return np.array([not telling.isdisjoint(tags) for tags in shared], bool)


def _concatenate(first: Ranking, second: Ranking) -> Ranking:
    names = first.contributions | second.contributions
    return Ranking(
        np.append(first.candidates, second.candidates),
        np.append(first.logits, second.logits),
        {name: np.append(first.part(name), second.part(name)) for name in names},
    )
