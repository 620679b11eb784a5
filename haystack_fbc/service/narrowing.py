"""Narrowing the editor's page by a field, whose name and value she may type in any letter case."""

from dataclasses import dataclass, field

from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.service.public_fields import PublicFields
from haystack_fbc.views.wording import narrowing_note

_KNOWN_VALUES, _OFFERED_VALUES, _LONGEST_OFFERED = 10_000, 200, 60
_MOST_SPELLINGS = 16


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    conditions: list[str] = field(default_factory=list)
    """As ``--where`` takes them. They are alternatives."""
    offered: list[str] = field(default_factory=list)
    note: str | None = None
    """Why nothing can pass."""


def narrowing_by(name: str, value: str, searcher: Searcher, public: PublicFields) -> Narrowing:
    """A field with no value narrows nothing yet, and has its values offered."""
    if not (name := name.strip()):
        return Narrowing()
    spellings = dict.fromkeys([name, name.lower(), name.title(), name.upper()])
    public.require([next((each for each in spellings if each in public), name)], "The field")
    found = ((each, searcher.index.values(each, _KNOWN_VALUES)) for each in spellings if each in public)
    name, stored = next(((each, values) for each, values in found if values), (name, []))
    values = list(dict.fromkeys(map(str, stored)))
    offered = [each for each in values if 0 < len(each) <= _LONGEST_OFFERED][:_OFFERED_VALUES]
    if not (value := value.strip()):
        return Narrowing(offered=offered, note=None if values else narrowing_note(name, value, values))
    meant = [each for each in values if each.casefold() == value.casefold()][:_MOST_SPELLINGS]
    return Narrowing(
        conditions=[f"{name}={each}" for each in meant or [value]],
        offered=offered,
        note=None if meant or len(stored) == _KNOWN_VALUES else narrowing_note(name, value, values),
    )
