"""What editors have ruled about an article's links."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Action = Literal["pin", "block", "clear"]


class Ruling(NamedTuple):
    """The last ruling on each link of each article is stored. One that clears a link stays, to tell when it did."""

    id: str
    link: str
    action: Action
    written: float


def links_with(rulings: Iterable[Ruling], action: Action) -> list[str]:
    return [each.link for each in rulings if each.action == action]
