"""Running stories: linking articles, and giving each group an id that lasts and a title."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from haystack_fbc.query import SHORTLIST, Ranker, Retriever
from haystack_fbc.ranking.grouping import NEIGHBOURS, Links, group_by_links
from haystack_fbc.ranking.options import RankOptions
from haystack_fbc.record import Record
from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.text.fields import MetaFields

_WORTH_KEEPING = 0.01


@dataclass(frozen=True)
class Story:
    id: str
    typical: Record
    """The article that stands for the others, and gives the story its title."""
    documents: list[Record]
    """In the order of their dates."""


def links_of(query: Record, retriever: Retriever, ranker: Ranker) -> dict[str, float]:
    """Return a prepared document's nearest neighbours, with their scores for ``same-story``."""
    ranked = ranker.rank(query, retriever.search(query, SHORTLIST, None, "same-story"), RankOptions(find="same-story"))
    scores = ranked.scores() if ranked else {}
    return {id_: round(score, 3) for id_, score in islice(scores.items(), NEIGHBOURS) if score >= _WORTH_KEEPING}


def place(links: Links, placed: Mapping[str, str], former: Mapping[str, str]) -> dict[str, str]:
    """Return the story of each article in ``placed`` or ``links``.

    :param former: The story that each changed article was in. If no other holds its id now, it is used again.
    """
    groups = sorted(group_by_links(links, placed), key=lambda group: -len(group.members))
    taken, reserved = set(placed.values()), set(former.values())
    stories: dict[str, str] = {}
    for group in groups:
        if not (story := group.story):
            earlier = Counter(former[id_] for id_ in group.members if id_ in former).most_common()
            fresh = (fingerprint("story", min(group.members), attempt) for attempt in count())
            story = next((each for each, _ in earlier if each not in taken), None)
            story = story or next(each for each in fresh if each not in taken and each not in reserved)
            taken.add(story)
        stories |= dict.fromkeys(group.members, story)
    return stories


def members_of(placed: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the ids in each story, with the largest story first."""
    members: dict[str, list[str]] = defaultdict(list)
    for id_, story in sorted(placed.items()):
        members[story].append(id_)
    return dict(sorted(members.items(), key=lambda story: -len(story[1])))


def story_of(id_: str, documents: Sequence[Record], fields: MetaFields) -> Story:
    ordered = by_date(documents, fields)
    titled = [each for each in ordered if each.meta.get(fields.title)] or ordered
    if len(ordered) < 3 or any(each.embedding is None for each in ordered):
        return Story(id_, titled[0], ordered)
    centre = np.array([each.embedding for each in ordered]).mean(0)
    return Story(id_, titled[int((np.array([each.embedding for each in titled]) @ centre).argmax())], ordered)


def by_date(documents: Sequence[Record], fields: MetaFields) -> list[Record]:
    """Those with no date come last."""
    return sorted(documents, key=lambda each: fields.day(each.meta) or np.inf)
