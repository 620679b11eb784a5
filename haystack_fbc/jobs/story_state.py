"""What one run of ``stories`` leaves for the next."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal, Self

from platformdirs import user_state_path
from pydantic import BaseModel, ConfigDict, ValidationError

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.requests import Scope
from haystack_fbc.jobs.stories import place
from haystack_fbc.stores.engines.urls import is_url
from haystack_fbc.support.hashing import fingerprint


class StoryState(BaseModel):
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
    def read(cls, file: Path, scope: Scope) -> Self:
        state = cls.load(file) if file.exists() else cls(format=1, view=_view(scope), since=0)
        if state.view != _view(scope):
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
        self.placed, self.former, self.links = place(self.links, self.placed, self.former), {}, {}


def usual_file(scope: Scope) -> Path:
    """Each audience has stories of its own, so that a hidden article never joins two visible ones."""
    # A search engine's stories may have been stored under this name.
    named = user_state_path("haystack-fbc") / f"stories-{fingerprint(scope.index, *_audience(scope))}.json"
    return named if is_url(scope.index) and named.exists() else file_of_view(scope.index, _view(scope))


def file_of_view(location: str, view: str) -> Path:
    return folder_beside(location) / (
        "stories.json" if view == _view(Scope(index=location)) else f"stories-{view}.json"
    )


def states_of(location: str) -> list[StoryState]:
    """Return an index's stories, for each audience."""
    files = {usual_file(Scope(index=location)), *folder_beside(location).glob("stories*.json")}
    return [StoryState.load(file) for file in sorted(files) if file.exists()]


def folder_beside(location: str) -> Path:
    """Return where a job keeps what it has worked out about an index."""
    return user_state_path("haystack-fbc") / fingerprint(location) if is_url(location) else Path(location).expanduser()


def _view(scope: Scope) -> str:
    return fingerprint(*_audience(scope))


def _audience(scope: Scope) -> list[object]:
    return [scope.standing, "unpublished"] if scope.unpublished else [scope.standing]
