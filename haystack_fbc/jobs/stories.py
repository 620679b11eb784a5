"""Grouping an archive into running stories, whose ids last from one run to the next."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Literal, Self

import numpy as np
from platformdirs import user_state_path
from pydantic import BaseModel, ConfigDict, ValidationError

from haystack_fbc.errors import InputError
from haystack_fbc.query import SHORTLIST, Ranker, Retriever
from haystack_fbc.ranking.grouping import NEIGHBOURS, Links, group_by_links
from haystack_fbc.ranking.options import RankOptions
from haystack_fbc.record import Record
from haystack_fbc.stores.engines.connection import is_url
from haystack_fbc.stores.view import Audience
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.fields import MetaFields

_MIN_NEIGHBOUR_SCORE = 0.01


@dataclass(frozen=True)
class Story:
    id: str
    typical: Record
    """The article that stands for the others, and gives the story its title."""
    documents: list[Record]
    """In the order of their dates."""


def story_neighbours(query: Record, retriever: Retriever, ranker: Ranker) -> dict[str, float]:
    """Return a prepared document's nearest neighbours, with their scores for ``same-story``."""
    ranked = ranker.rank(query, retriever.search(query, SHORTLIST, None, "same-story"), RankOptions(find="same-story"))
    scores = ranked.scores() if ranked else {}
    return {id_: round(score, 3) for id_, score in islice(scores.items(), NEIGHBOURS) if score >= _MIN_NEIGHBOUR_SCORE}


def assign_stories(links: Links, placed: Mapping[str, str], former: Mapping[str, str]) -> dict[str, str]:
    """Return the story of each article in ``placed`` or ``links``.

    :param former: The story that each changed article was in. If no other holds its id now, it is used again.
    """
    groups = sorted(group_by_links(links, placed), key=lambda group: -len(group.members))
    taken, reserved = set(placed.values()), set(former.values())
    stories: dict[str, str] = {}
    for group in groups:
        if not (story := group.story):
            earlier = Counter(former[id_] for id_ in group.members if id_ in former)
            reusable = (old for old, _ in earlier.most_common() if old not in taken)
            fresh = (fingerprint("story", min(group.members), attempt) for attempt in count())
            story = next(reusable, None) or next(new for new in fresh if new not in taken and new not in reserved)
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
    """Return a story whose title is that of the article nearest to the mean vector, or else of the earliest."""
    ordered = by_date(documents, fields)
    titled = [document for document in ordered if document.meta.get(fields.title)] or ordered
    if len(ordered) < 3 or any(document.embedding is None for document in ordered):
        return Story(id_, titled[0], ordered)
    centre = np.array([document.embedding for document in ordered]).mean(0)
    return Story(id_, titled[int((np.array([document.embedding for document in titled]) @ centre).argmax())], ordered)


def by_date(documents: Sequence[Record], fields: MetaFields) -> list[Record]:
    """Sort documents by date, with the undated last."""
    return sorted(documents, key=lambda document: fields.day(document.meta) or np.inf)


class StoryState(BaseModel):
    """What one run of ``stories`` leaves for the next."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    view: str
    """The fingerprint of what decides which articles are seen."""
    since: float
    """When the last run began. What was stored after that is placed again."""
    placed: dict[str, str] = {}
    """The story of each article."""
    former: dict[str, str] = {}
    """The story that each changed article was in, until it is placed again."""
    links: dict[str, dict[str, float]] = {}
    """The scored neighbours of articles that are not placed yet. An interrupted run leaves these."""

    @classmethod
    def resume(cls, file: Path, audience: Audience) -> Self:
        """Return what the last run for this audience left in the file, or an empty state."""
        state = cls.load(file) if file.exists() else cls(format=1, view=_view(audience), since=0)
        if state.view != _view(audience):
            raise InputError(
                f"{file} was made with another --standing-filter or --unpublished. Name another file with --state."
            )
        return state

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            return cls.model_validate_json(file.read_bytes())
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror}.") from error
        except ValidationError as error:
            raise InputError(
                f"{file} is damaged, or is not a file that this version's stories wrote. "
                "Remove it to group the archive anew, or name another with --state."
            ) from error

    def write(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        (unfinished := file.with_name(f".{file.name}.partial")).write_text(self.model_dump_json(), encoding="utf-8")
        unfinished.replace(file)

    def begin(self, now: float, visible: Collection[str], changed: Collection[str]) -> None:
        """Forget the articles that are gone or hidden, and take the changed ones out of their stories."""
        known = {id_: story for id_, story in (self.former | self.placed).items() if id_ in visible}
        self.placed = {id_: story for id_, story in self.placed.items() if id_ in visible and id_ not in changed}
        self.former = {id_: story for id_, story in known.items() if id_ not in self.placed}
        self.links = {id_: links for id_, links in self.links.items() if id_ in visible and id_ not in changed}
        self.since = now

    def finish(self) -> None:
        """Place the articles whose neighbours have been scored."""
        self.placed, self.former, self.links = assign_stories(self.links, self.placed, self.former), {}, {}


def default_stories_file(location: str, audience: Audience) -> Path:
    """Return an audience's file of stories. Each has its own, so that a hidden article never joins two visible ones."""
    # A search engine's stories may have been stored under this name.
    older = user_state_path("haystack-fbc") / f"stories-{fingerprint(location, *_view_parts(audience))}.json"
    return older if is_url(location) and older.exists() else stories_file(location, _view(audience))


def stories_file(location: str, view: str) -> Path:
    return state_folder(location) / ("stories.json" if view == _view(Audience()) else f"stories-{view}.json")


def saved_states(location: str) -> list[StoryState]:
    """Return an index's stories, for each audience."""
    files = {default_stories_file(location, Audience()), *state_folder(location).glob("stories*.json")}
    return [StoryState.load(file) for file in sorted(files) if file.exists()]


def state_folder(location: str) -> Path:
    """Return the folder in which stories and boxes are kept between runs: the index's own, if it has one."""
    return user_state_path("haystack-fbc") / fingerprint(location) if is_url(location) else Path(location).expanduser()


def _view(audience: Audience) -> str:
    """Return the fingerprint of what decides which articles an audience sees."""
    return fingerprint(*_view_parts(audience))


def _view_parts(audience: Audience) -> list[object]:
    return [audience.standing, "unpublished"] if audience.unpublished else [audience.standing]
