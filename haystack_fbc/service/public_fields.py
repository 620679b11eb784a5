"""Which of the stored fields a request may read or filter on."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from haystack_fbc.errors import InputError
from haystack_fbc.readers.row import bare_name
from haystack_fbc.text.authors import AUTHOR_FIELDS, EDITOR_FIELDS, VENUE_FIELDS
from haystack_fbc.text.fields import ADDRESS_FIELDS

_ALWAYS = ("id", "title")


@dataclass(frozen=True)
class PublicFields:
    names: Collection[str] | None = None
    """``None`` makes every field public."""
    in_any_spelling: bool = False

    @classmethod
    def as_our_views_show(cls, *, of_papers: bool) -> Self:
        of_a_paper = ("doi", *AUTHOR_FIELDS, *EDITOR_FIELDS, *VENUE_FIELDS) if of_papers else ()
        return cls(tuple(dict.fromkeys(map(str.lower, ("date", *ADDRESS_FIELDS, *of_a_paper)))), in_any_spelling=True)

    def __contains__(self, field: object) -> bool:
        if self.names is None or field in _ALWAYS:
            return True
        spelt = bare_name if self.in_any_spelling else str
        public = {spelt(name.removeprefix("meta.")) for name in ("title", *self.names)}
        return spelt(str(field).removeprefix("meta.")) in public

    def require(self, fields: Iterable[str], where: str) -> None:
        """Raise an error unless all the fields are public.

        The message does not reveal whether any document has them.
        """
        if (refused := next((field for field in fields if field not in self), None)) is not None:
            public = ", ".join(dict.fromkeys([*_ALWAYS, *(self.names or ())]))
            raise InputError(
                f"{where}: {refused[:100]!r} is not a public field. The public ones are {public}. "
                "The service's --public-fields names them."
            )
