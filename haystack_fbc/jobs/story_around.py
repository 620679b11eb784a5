"""Finding one article's running story, without grouping the whole archive.

A story is the articles that its own articles, on average, score high enough. Asking them again and again settles on
such a set, whichever of them is asked first.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping

from haystack_fbc.presets import LIKELY

_BELONGS = 0.15
_MOST_ROUNDS = 12

Story = dict[str, float]
"""Each article, with the mean score that the others give it."""


def story_around(id_: str, links_of: Callable[[str], Mapping[str, float]]) -> Story:
    """Return the story with its most central article first. It is the last set that still holds the article."""
    rounds = [{id_: 1.0} | {other: score for other, score in links_of(id_).items() if score >= LIKELY}]
    while len(rounds[-1]) > 1 and len(rounds) <= _MOST_ROUNDS:
        story = _voted_for(rounds[-1], links_of)
        repeated = next((at for at, each in enumerate(rounds) if each.keys() == story.keys()), None)
        rounds.append(story)
        if repeated is not None:
            # Two sets may lead to each other. Every way in must end on the same one.
            rounds.append(max(rounds[repeated + 1 :], key=lambda each: (len(each), sorted(each))))
            break
    story = next(each for each in reversed(rounds) if id_ in each)
    return dict(sorted(story.items(), key=lambda each: (-each[1], each[0])))


def _voted_for(story: Story, links_of: Callable[[str], Mapping[str, float]]) -> Story:
    means: Story = defaultdict(float)
    for other, score in (link for member in sorted(story) for link in links_of(member).items()):
        means[other] += score / (len(story) - (other in story))
    return {other: round(mean, 4) for other, mean in means.items() if mean >= _BELONGS}
