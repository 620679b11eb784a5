"""Saying which columns a run took for each document's id, title, text and date."""

from collections import Counter

from haystack_fbc.readers.columns import FileDocument

_FIELDS = {"id": "id", "title": "title", "body": "text", "date": "date"}
_MOST_NAMED = 4


class TakenFields:
    def __init__(self) -> None:
        self._rows = 0
        self._columns: dict[str, Counter[str]] = {field: Counter() for field in _FIELDS}

    def add(self, document: FileDocument) -> None:
        self._rows += 1
        filled = {**document.meta, "id": document.has_own_id, "body": document.content.strip()}
        for field, columns in self._columns.items():
            if filled.get(field):
                columns[repr(document.taken[field]) if document.taken and field in document.taken else "the file"] += 1

    def lines(self, *, in_full: bool) -> list[str]:
        """:param in_full: Also name the columns that every row has."""
        lines = []
        for field, columns in self._columns.items():
            names = " and ".join(name for name, _ in columns.most_common(_MOST_NAMED))
            if not columns:
                lines.append(f"Found no {_FIELDS[field]} in any of {self._rows:,}. --{field}-field names its column.")
            elif missing := self._rows - columns.total():
                lines.append(f"Took the {_FIELDS[field]} from {names}. It is missing in {missing:,} of {self._rows:,}.")
            elif in_full:
                lines.append(f"Took the {_FIELDS[field]} from {names}.")
        return lines if self._rows else []
