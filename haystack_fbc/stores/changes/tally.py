"""Counting what became of each row, so that none is dropped in silence."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from haystack_fbc.readers.row import bare_name
from haystack_fbc.stores.access import STATUS_FIELDS, state_of
from haystack_fbc.text.cleaning import printable
from haystack_fbc.text.fields import as_text

STAYS_DELETED = "To bring it back, send its whole row with a newer revision, or with none"
_SKIPPED = {
    "repeated": "with an id that a later row repeats. The last row of an id wins",
    "empty": "with no text and no title",
    "older": "with an older revision than the last change to their id",
    "stale": "whose article was changed after the file was saved. To undo that change, save the file again",
    "outdated": "of the backup, since the index holds a newer change",
    "gone": f"for an id that was deleted since. {STAYS_DELETED}",
    "absent": "for an id that is not stored. They are remembered, and apply if an older row arrives",
    "unknown": "of no known kind of file",
    "unreadable": "files that could not be read",
    "bad": "that could not be read",
    "rejected": "that the server rejected",
}
_PLAINLY_PUBLIC = ("", "publish", "published", "usable", "stat:usable")
_LABELS_SHOWN = 12


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, object] = {}
        self._unseen: dict[str, Counter[str]] = {"hidden": Counter(), "restricted": Counter()}
        self._other_statuses: Counter[str] = Counter()

    def add(self, outcome: str, place: object) -> None:
        self.counts[outcome] += 1
        self._first.setdefault(outcome, place)

    def add_access(self, meta: Mapping[str, Any]) -> None:
        """Count who may see a stored news document."""
        state, label = state_of(meta)
        if state != "public":
            self._unseen[state][label] += 1
            return
        statuses = {as_text(value).strip().lower() for name, value in meta.items() if bare_name(name) in STATUS_FIELDS}
        self._other_statuses.update(f"with the status {each}" for each in statuses.difference(_PLAINLY_PUBLIC))

    def access(self) -> list[str]:
        """Say how many documents readers will not see, and why."""
        hidden = self._unseen["hidden"]
        kinds = {"Hidden": hidden, "Restricted": self._unseen["restricted"], "Public": self._other_statuses}
        lines = [f"{name}: {_listed(counts)}." for name, counts in kinds.items() if counts]
        if any(label.startswith("of the post type") for label in hidden):
            lines.append("If a post type is public, index again with --post-type NAME.")
        return lines

    @property
    def has_failures(self) -> bool:
        return bool(self.counts["bad"] or self.counts["rejected"])

    def warnings(self) -> list[str]:
        texts = {name: f"skipped {self.counts[name]:,} {reason}" for name, reason in _SKIPPED.items()}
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


def _listed(counts: Counter[str]) -> str:
    shown = counts.most_common(_LABELS_SHOWN)
    parts = [f"{count:,} {printable(label[:80])}" for label, count in shown]
    rest = counts.total() - sum(count for _, count in shown)
    return ", ".join([*parts, f"{rest:,} others"] if rest else parts)
