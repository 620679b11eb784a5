"""The words that the terminal and the page use for a result."""

import textwrap
from typing import TYPE_CHECKING, Any

from haystack_fbc.ranking.finds import SIGNALS
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import printable, prose
from haystack_fbc.text.fields import as_text

if TYPE_CHECKING:
    from haystack_fbc.querying.timeline import Event, Timeline

LIKELY, POSSIBLE = 0.5, 0.1

_SMALLEST_REASON = 0.25


def verdict(score: float) -> str:
    return "Probably related" if score >= LIKELY else "Possibly related" if score >= POSSIBLE else "Not related"


def title_of(document: Record, *, shows_text: bool = True) -> str:
    """Return the title to show. It is shown as written, even if it looks like markup."""
    title = " ".join(printable(as_text(document.meta.get("title"))).split())
    return title or (shorten(prose((document.content or "")[:2_000]), 70) if shows_text else "Untitled")


def day_of(document: Record) -> str:
    return as_text(document.meta.get("date"))[:10]


def copy_note(evidence: dict[str, Any]) -> str | None:
    original = "the query" if evidence["is_copy_of_query"] else evidence["copy_of"]
    return original and f"A copy of {printable(original)}"


def reasons(evidence: dict[str, Any]) -> str:
    sums: dict[str, float] = {}
    for signal, part in evidence["signals"].items():
        reason = SIGNALS[signal].reason if signal in SIGNALS else "networks"
        reason = reason.replace("stories", "papers" if "named" in evidence["signals"] else "stories")
        sums[reason] = sums.get(reason, 0) + part
    if (days := evidence["days_apart"]) is not None and "date" in sums:
        sums["same day" if days == 0 else f"{counted(days, 'day')} apart"] = sums.pop("date")
    ordered = sorted(sums.items(), key=lambda reason: -reason[1])
    shown = [f"{name} {part:+.1f}" for name, part in ordered if abs(part) >= _SMALLEST_REASON or "day" in name]
    return ", ".join(shown) or "nothing stands out"


def timeline_note(timeline: "Timeline") -> str:
    if len(timeline.days) == 1:
        return "No other article of this story was found."
    found = f"Found {counted(len(timeline.days), 'article')} on {counted(timeline.event_count, 'event')}."
    return found if len(timeline.events) == timeline.event_count else f"{found} These are the key ones."


def event_note(event: "Event", timeline: "Timeline") -> str:
    more = counted(len(event.documents) - 1, "more report") if event.documents[1:] else ""
    own = "this article" if event.best.id == timeline.query.id else ""
    return " and ".join(filter(None, (own, more)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else textwrap.wrap(text, length - 1)[0] + "…"
