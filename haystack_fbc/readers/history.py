"""The revision history that an index keeps for each id, and what else a backup holds beside a document."""

import sys
from collections.abc import Container, Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, FiniteFloat, StringConstraints, model_validator

from haystack_fbc.errors import InputError

Clock = Literal["time", "counter"]
"""The kind of an id's revisions."""
TEXT = "content"
"""The key under which a correction to the text is kept. All other keys are names in ``meta``."""
KEPT_COLUMN = "fbc_kept"

# It becomes part of a file's name.
View = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{1,64}$")]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def but(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Age(_Frozen):
    """How new a change is. Times are Unix times, and 0 where they are not known."""

    revision: FiniteFloat | None = None
    is_inherited: bool = False
    """Whether the change had no revision of its own, and came after the row that had this one."""
    made: FiniteFloat = 0
    """When its file was saved, or when it arrived if it came from no file."""
    arrived: FiniteFloat = 0
    is_live: bool = False
    """Whether it came from the feed, the service or ``delete``."""

    @property
    def has_own_revision(self) -> bool:
        return self.revision is not None and not self.is_inherited

    def after(self, replaced: Iterable["Age"]) -> Self:
        """Return the age to remember for a change that replaces others. Nothing older than they were may undo it."""
        age = self
        for other in replaced:
            if other.revision is not None and (age.revision is None or other.revision > age.revision):
                age = age.but(revision=other.revision, is_inherited=True)
            elif other.is_inherited and other.revision == age.revision:
                age = age.but(is_inherited=True)
            if other.made > age.made:
                age = age.but(made=other.made)
        return age


class Correction(_Frozen):
    """A new value for one field."""

    age: Age
    value: Any


class History(_Frozen):
    """The changes to one id that still count: its newest whole row or deletion, and the corrections since."""

    age: Age = Age()
    """The age of that row or deletion."""
    deleted: bool = False
    corrections: dict[str, Correction] = {}
    clock: Clock | None = None
    synced: Age | None = None
    """When the document was removed because an export lacked it. Its ``made`` is 0, since any export undoes that."""
    guards: dict[str, Any] = {}
    """The fields that hid or restricted the document when it was deleted or removed."""
    had_text: bool = False
    """Whether the deleted document was more than a title."""

    @property
    def ages(self) -> list[Age]:
        return self.ages_but(())

    def ages_but(self, fields: Container[str]) -> list[Age]:
        """Return the ages of all changes but the corrections to these fields."""
        corrections = (correction.age for name, correction in self.corrections.items() if name not in fields)
        return [self.age, *corrections, *filter(None, [self.synced])]

    @property
    def latest(self) -> float | None:
        """The highest revision."""
        return max((age.revision for age in self.ages if age.revision is not None), default=None)

    def as_json(self, *, is_stored: bool) -> dict[str, Any]:
        """Return the stored form. A corrected text is left out where the document beside it holds that text."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        if is_stored and TEXT in self.corrections:
            fields["corrections"][TEXT]["value"] = None
        return fields

    def with_text(self, content: str | None) -> Self:
        """Put back the corrected text that ``as_json`` left out."""
        if (text := self.corrections.get(TEXT)) is None or text.value is not None:
            return self
        return self.but(corrections=self.corrections | {TEXT: text.but(value=content or "")})

    @model_validator(mode="before")
    @classmethod
    def _from_any_format(cls, fields: Any) -> Any:
        if isinstance(fields, Mapping) and "age" not in fields and _has_bare_revisions(fields):
            return _HistoryOfFormat5.model_validate(fields).upgraded()
        return fields


class _HistoryOfFormat5(_Frozen):
    """A history as index formats 1 to 5 and their backups hold it: bare revisions, and one time for the feed."""

    revised: FiniteFloat | None = None
    deleted: bool = False
    undoable: bool = False
    corrections: dict[str, tuple[FiniteFloat, Any]] = {}
    clock: Clock | None = None
    fed: FiniteFloat = 0

    def upgraded(self) -> dict[str, Any]:
        def age(revision: float | None, *, is_inherited: bool) -> Age:
            revision = None if revision == -sys.float_info.max else revision
            is_inherited = is_inherited and revision is not None
            return Age(
                revision=revision, is_inherited=is_inherited, made=self.fed, arrived=self.fed, is_live=bool(self.fed)
            )

        # A change with no revision was stored with the highest one, so it can only be told by a repeat of that.
        corrections = {
            name: Correction(age=age(revision, is_inherited=revision == self.revised), value=value)
            for name, (revision, value) in self.corrections.items()
        }
        row = age(self.revised, is_inherited=self.deleted and bool(self.fed))
        synced = age(self.revised, is_inherited=True).but(made=0) if self.undoable else None
        deleted = self.deleted and not self.undoable
        return {"age": row, "deleted": deleted, "synced": synced, "corrections": corrections, "clock": self.clock}


def _has_bare_revisions(fields: Mapping[str, Any]) -> bool:
    corrections = fields.get("corrections")
    has_pairs = isinstance(corrections, Mapping) and any(isinstance(value, list) for value in corrections.values())
    return has_pairs or "revised" in fields or "fed" in fields


def check_comparable(earlier: Clock | None, later: Clock | None, location: str) -> None:
    """Raise an error if one revision is a time and the other a counter."""
    if earlier and later and earlier != later:
        raise InputError(
            f"{location}: its revision is a {later}, and cannot be compared with an earlier row's, which is a "
            f"{earlier}. Write times as YYYY-MM-DDTHH:MM, or name another column with --revision-field."
        )


class Settings(BaseModel):
    """What an index was built with."""

    model: str
    digest: str | None = None
    encoder: str | None = None


class BackupExtras(BaseModel):
    """The column of a backup that holds what an index knows beside a document and its history."""

    model_config = ConfigDict(extra="forbid")

    settings: Settings | None = None
    """What the index was built with. Only the first row has them."""
    ruled: dict[str, FiniteFloat] = {}
    """When each link was last pinned, blocked or cleared."""
    stories: dict[View, str] = {}
    """The document's story, for each audience."""
    former_stories: dict[View, str] = {}
    """The same, where the document has changed since it was placed."""
