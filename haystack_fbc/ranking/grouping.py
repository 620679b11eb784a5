"""Grouping articles into running stories, by average linkage over each article's nearest neighbours.

Only the pairs that are neighbours are ever looked at, so the work grows in proportion to the archive.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

Links = Mapping[str, Mapping[str, float]]
"""For each article, the ids of up to ``NEIGHBOURS`` others with their scores for ``same-story``."""

NEIGHBOURS = 30

# Chosen on the dev stories of news-stories.
_JOINS_AT = 0.23


@dataclass(eq=False)
class Group:
    members: list[str]
    story: str | None = None
    """The id of the story that it was before this run, if any."""
    asking: int = 0
    """How many of its members have links."""
    sums: dict["Group", float] = field(default_factory=lambda: defaultdict(float))
    """The sum of the scores between its members and each other group's, both ways."""


def group_by_links(links: Links, placed: Mapping[str, str], joins_at: float = _JOINS_AT) -> list[Group]:
    """Return the groups, after each article in ``links`` has joined the one that suits it, or stayed alone.

    :param placed: The story of each article that was grouped before. Those stay, and their stories never merge.
    """
    stories: dict[str, Group] = {}
    for id_, story in placed.items():
        stories.setdefault(story, Group([], story)).members.append(id_)
    groups = [*stories.values(), *(Group([id_], asking=1) for id_ in links)]
    group_of = {id_: group for group in groups for id_ in group.members}
    for id_, scores in links.items():
        for other, score in scores.items():
            if other in group_of:
                group_of[id_].sums[group_of[other]] += score
                group_of[other].sums[group_of[id_]] += score
    positions = {group: position for position, group in enumerate(groups)}

    def offers(group: Group) -> list[tuple[float, int, int]]:
        linkages = ((_linkage(group, other), positions[other]) for other in group.sums)
        return [(-linkage, positions[group], other) for linkage, other in linkages if linkage >= joins_at]

    heapq.heapify(waiting := [offer for group in groups for offer in offers(group)])
    while waiting:
        negated, *ends = heapq.heappop(waiting)
        first, second = sorted((groups[end] for end in ends), key=lambda group: -len(group.members))
        # An offer is stale once either group has changed.
        if second in first.sums and _linkage(first, second) == -negated:
            _absorb(first, second)
            for offer in offers(first):
                heapq.heappush(waiting, offer)
    return [group for group in groups if group.members]


def _linkage(first: Group, second: Group) -> float:
    """The mean score of the links that the two groups could have had. A missing link counts as zero."""
    if first.story and second.story:
        return 0
    possible = first.asking * min(len(second.members), NEIGHBOURS) + second.asking * min(len(first.members), NEIGHBOURS)
    return first.sums[second] / possible


def _absorb(group: Group, other: Group) -> None:
    group.members += other.members
    group.asking += other.asking
    group.story = group.story or other.story
    for third, total in other.sums.items():
        del third.sums[other]
        if third is not group:
            group.sums[third] = third.sums[group] = group.sums[third] + total
    other.members, other.sums = [], {}
