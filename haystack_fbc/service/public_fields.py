"""Which of the stored fields a request may read or filter on."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from haystack_fbc.errors import InputError

_ALWAYS = ("id", "title")


@dataclass(frozen=True)
class PublicFields:
    names: Collection[str] | None = None
    """``None`` makes every field public."""

    def __contains__(self, field: object) -> bool:
        if self.names is None or field in _ALWAYS:
            return True
        return str(field).removeprefix("meta.") in {name.removeprefix("meta.") for name in ("title", *self.names)}

    def require(self, fields: Iterable[str], where: str) -> None:
        """Raise an error unless all the fields are public.

        The message does not reveal whether any document has them.
        """
        if (refused := next((field for field in fields if field not in self), None)) is not None:
            public = ", ".join(dict.fromkeys([*_ALWAYS, *(self.names or ())]))
            raise InputError(f"{where}: {refused[:100]!r} is not a public field. The public ones are {public}.")
