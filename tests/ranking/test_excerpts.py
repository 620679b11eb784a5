"""For a link or a citation, the networks read the query's sentence that calls for each candidate."""

import numpy as np
import pytest

from haystack_fbc.ranking.finds import SAME_EVENT, SAME_SUBJECT, TO_CITE
from haystack_fbc.ranking.matcher import _excerpt
from haystack_fbc.ranking.signals import SIGNALS
from tests.ranking.test_signals import AXES, FILLERS, compared, item

TEXT = "Smoke filled the harbour. Later the council voted for a tram."


def test_each_candidate_is_read_beside_the_title_and_its_own_sentence():
    query = item("query", TEXT, "The week")
    comparison = compared(query, [item("a", "The council wants a tram."), item("b", "Harbour smoke.")])
    assert SAME_EVENT.chosen_sentences(comparison) is None
    for find in (SAME_SUBJECT, TO_CITE):
        excerpts = [_excerpt(comparison.batch, 0, place) for place in find.chosen_sentences(comparison)]
        assert [each.sentences for each in excerpts] == [
            "Later the council voted for a tram.",
            "Smoke filled the harbour.",
        ]
        assert {each.title for each in excerpts} == {"The week"}


def test_a_sentences_paragraph_favours_what_suits_it_better_than_the_sentence():
    sentence, paragraph = item("s", "It is hard.", vector=AXES[0]), AXES[1]
    candidates = [item(text, text, vector=AXES[at]) for at, text in enumerate(["Ant.", "Bee.", *FILLERS])]
    within = SIGNALS["paragraph_meaning"].values(compared(sentence, candidates, paragraph=paragraph))
    assert within == pytest.approx([-1, 1, 0, 0, 0, 0, 0, 0])
    assert np.isnan(SIGNALS["paragraph_meaning"].values(compared(sentence, candidates))).all()
