"""Counting what became of each row, so that none is dropped in silence."""

from collections import Counter

_SKIPPED = {
    "repeated": "with an id that a later row repeats. The last row of an id wins",
    "empty": "with no text and no title",
    "older": "with an older revision than the one that is kept",
    "absent": "for an id that is not stored. One with a revision is kept, and applies when an older row arrives",
    "unknown": "of no known kind of file",
    "unreadable": "files that could not be read",
    "bad": "that could not be read",
    "rejected": "that the server rejected",
}


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, object] = {}

    def add(self, outcome: str, place: object) -> None:
        self.counts[outcome] += 1
        self._first.setdefault(outcome, place)

    @property
    def has_failures(self) -> bool:
        return bool(self.counts["bad"] or self.counts["rejected"])

    def warnings(self) -> list[str]:
        texts = {name: f"skipped {self.counts[name]:,} {reason}" for name, reason in _SKIPPED.items()}
        texts["returned"] = f"{self.counts['returned']:,} that had been deleted came back, with the revision it had"
        return [
            f"Warning: {text}. The first is {self._first[name]}." for name, text in texts.items() if self.counts[name]
        ]

    def summary(self, *, with_deleted: bool = False) -> str:
        names = ["added", "updated", "unchanged"]
        if with_deleted or self.counts["deleted"]:
            names.append("deleted")
        if self.counts["remembered"]:
            names.append("remembered")
        parts = [f"{self.counts[name]:,} {name}" for name in names]
        return f"{', '.join(parts)}, {sum(self.counts[name] for name in _SKIPPED):,} skipped."
