import numpy as np
import pytest

from haystack_fbc_training.evaluation.verdict import Contest, Verdict

MERITS = np.random.default_rng(0).uniform(0.1, 0.9, 200)


def contest(gain, name="set", merits=MERITS, **scored):
    return Contest(name, False, range(len(merits)), merits + gain, merits, **scored)


@pytest.mark.parametrize(
    ("gain", "advice"),
    [
        (0.01, "+1.0 (+1.0 to +1.0). new is better, so use it."),
        (-0.01, "new is worse, so keep old."),
        (np.resize([0.1, -0.098], 200), "That may be chance, so keep old"),
    ],
)
def test_the_interval_is_paired_and_decides_the_advice(gain, advice):
    assert advice in str(Verdict("new", "old", "dev", [contest(gain)]))


def test_each_set_counts_the_same_and_its_folds_are_one():
    folds = [contest(0.04, "small", MERITS[:10]), contest(0, "small", MERITS[10:20])]
    own, rival = Verdict("new", "old", "dev", [*folds, contest(0)]).figures
    assert (own - rival).value == pytest.approx(1)


@pytest.mark.parametrize(
    ("scores", "is_useless"),
    [([0.365] * 4, True), ([0.1, 0.2, 0.9, 0.8], True), ([0.4, 0.3, 0.1, 0.05], False), ([0.9, 0.8, 0.1, 0.6], False)],
)
def test_scores_that_tell_nothing_are_no_use_whatever_the_order(scores, is_useless):
    scored = contest(0.05, scores=np.array(scores), labels=np.array([True, True, False, False]))
    verdict = Verdict("new", None, "dev", [scored])
    assert verdict.is_useless == is_useless
    assert verdict.is_better != is_useless
