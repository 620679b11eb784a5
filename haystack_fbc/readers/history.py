"""The revision history of one id, which makes the result independent of the order in which its rows arrive.

The newest whole row or deletion wins, and each field's newest correction is then applied to it.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, FiniteFloat

from haystack_fbc.errors import InputError

Clock = Literal["time", "counter"]
TEXT = "content"
"""The key under which a correction to the text is kept. All other keys are names in ``meta``."""


class Revision(NamedTuple):
    value: float
    """A time in seconds, or a counter."""
    clock: Clock | None


class Correction(NamedTuple):
    revised: FiniteFloat
    value: Any


class History(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    revised: FiniteFloat | None = None
    """The revision of the newest whole row or deletion."""
    deleted: bool = False
    undoable: bool = False
    """Whether nobody asked for the deletion: an export only lacked the id."""
    corrections: dict[str, Correction] = {}
    """The corrections that are newer than that, by field."""
    clock: Clock | None = None

    @classmethod
    def correcting(cls, fields: Mapping[str, Any], revision: Revision) -> Self:
        corrections = {name: Correction(revision.value, value) for name, value in fields.items()}
        return cls(corrections=corrections, clock=revision.clock)

    @property
    def latest(self) -> float | None:
        revisions = [self.revised, *(each.revised for each in self.corrections.values())]
        return max((each for each in revisions if each is not None), default=None)

    @property
    def corrected(self) -> dict[str, Any]:
        """The corrected values, oldest first."""
        return {name: each.value for name, each in sorted(self.corrections.items(), key=lambda entry: entry[1].revised)}

    def admits(self, revised: float | None) -> bool:
        """Whether a row with this revision still applies.

        In a tie the later row wins, unless the earlier is a deletion.
        """
        if revised is None or self.revised is None:
            return revised is not None
        return revised > self.revised or (revised == self.revised and not self.deleted)

    def check_comparable(self, other: "History", place: str) -> None:
        if self.clock and other.clock and self.clock != other.clock:
            raise InputError(
                f"{place}: its revision is a {other.clock}, and cannot be compared with an earlier row's, which is a "
                f"{self.clock}. Write times as YYYY-MM-DDTHH:MM, or name another column with --revision-field."
            )

    def merged(self, other: "History") -> "History":
        """Combine two histories. The rows of ``other`` arrived later."""
        if self.admits(other.revised):
            base, offered = other, other.corrections
            kept = {name: each for name, each in self.corrections.items() if each.revised > other.revised}  # type: ignore[operator]
        else:
            base, kept = self, dict(self.corrections)
            offered = {name: each for name, each in other.corrections.items() if self.admits(each.revised)}
        kept |= {name: each for name, each in offered.items() if name not in kept or each.revised >= kept[name].revised}
        # A deletion with a revision of its own is final, also where one without came first.
        is_final = other.deleted and not other.undoable and other.revised == base.revised
        update = {"corrections": kept, "clock": self.clock or other.clock, "undoable": base.undoable and not is_final}
        return base.model_copy(update=update)

    def overruled(self, fields: Mapping[str, Any]) -> "History":
        """Return the history after a correction with no revision, which counts as being as new as the newest row."""
        if (latest := self.latest) is None:
            return self
        corrections = self.corrections | History.correcting(fields, Revision(latest, self.clock)).corrections
        return self.model_copy(update={"corrections": corrections})

    def closed(self, *, undoable: bool = False) -> "History":
        """Return the history after a deletion with no revision, which counts as new as the newest row."""
        if (latest := self.latest) is None or (self.deleted and latest == self.revised):
            return self.model_copy(update={"corrections": {}, "undoable": self.undoable and undoable})
        return History(revised=latest, deleted=True, undoable=undoable, clock=self.clock)

    def reopened_for(self, row: "History") -> "History":
        """A document that an export only lacked comes back with a row that is as new as it was."""
        is_back = self.undoable and row.latest == self.revised
        return History(corrections=self.corrections, clock=self.clock) if is_back else self
