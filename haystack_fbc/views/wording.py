"""The words that the terminal and the page use for a result, and for why it is there."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from haystack_fbc.presets import LIKELY, POSSIBLE
from haystack_fbc.ranking.rules import NAMED, ONE_PHRASE, SHARED_TAG, TEMPLATE
from haystack_fbc.ranking.scoring import LEVELS
from haystack_fbc.ranking.signals import SIGNALS
from haystack_fbc.text.cleaning import printable

if TYPE_CHECKING:
    from haystack_fbc.jobs.checking import Finding, Kind
    from haystack_fbc.jobs.search import SearchResults
    from haystack_fbc.jobs.timeline import Event, Timeline

_NETWORKS, _NAMED = "close reading", "named outright"
_RULES = {NAMED: _NAMED, TEMPLATE: "one template", ONE_PHRASE: "one phrase", SHARED_TAG: "tags"}
_RULES |= dict.fromkeys(LEVELS, "the whole list")
_SMALLEST_FIGURE, _WORTH_SAYING, _MOST_SAID = 0.25, 0.5, 3
_FOR = {
    "words": "They share much of their wording.",
    "title": "The title's words are in the other text.",
    "names": "They have names in common.",
    "meaning": "They are on the same subject.",
    "one sentence": "One sentence calls for it.",
    "links": "Articles like this one link to it.",
    "tags": "They have a tag in common.",
    "shared neighbours": "Other coverage connects them.",
    "citations": "Papers like this one cite it.",
    "similar papers": "It is like the other good matches.",
    "the draft": "It suits the draft as a whole.",
    _NETWORKS: "Their key sentences agree.",
    _NAMED: "The sentence names it.",
}
_AGAINST = {
    "words": "They share little of their wording.",
    "names": "They have few names in common.",
    "meaning": "Their subjects differ.",
    "similar stories": "Other articles fit it better.",
    "one template": "They are written from one template, with other facts.",
    "one phrase": "They share little but one phrase.",
    "the draft": "It suits another part of the draft better.",
    _NETWORKS: "Their key sentences tell of different things.",
}


def verdict(score: float) -> str:
    return "Probably related" if score >= LIKELY else "Possibly related" if score >= POSSIBLE else "Not related"


def with_gap(text: str, gap: int | None) -> str:
    return text if gap is None else f"{text[:gap]} [?]{text[gap:]}"


def finding_note(finding: "Finding") -> str:
    key = printable(finding.key or "")
    nearest = f" Did you mean {printable(finding.nearest)}?" if finding.nearest else ""
    notes = {
        "unknown-key": f"The library has no {key}.{nearest}",
        "retracted": f"{key} has been retracted.",
        "poor-fit": f"{key} does not seem to fit here.",
        "uncited": "This sentence cites nothing, and the library has a strong match.",
    }
    return notes[finding.kind]


def findings_summary(findings: Sequence["Finding"]) -> str:
    counts = Counter(finding.kind for finding in findings)
    nouns: dict[Kind, str] = {
        "unknown-key": "unknown key",
        "poor-fit": "doubtful citation",
        "uncited": "uncited sentence",
    }
    if counts["retracted"]:
        nouns["retracted"] = "retracted paper"
    return ", ".join(counted(counts[kind], noun) for kind, noun in nouns.items()) + "."


def copy_note(evidence: dict[str, Any], titles: Mapping[str, str]) -> str | None:
    """Say what a result is a copy of, given the titles of the list's results by id."""
    if evidence["is_copy_of_query"]:
        return "A copy of the query"
    return evidence["copy_of"] and f"A copy of “{shorten(titles.get(evidence['copy_of'], 'another result'), 60)}”"


def search_note(results: "SearchResults") -> str:
    first, last = results.skipped + 1, results.skipped + len(results.hits)
    note = f"{counted(results.total, 'result')}." if results.total else "Nothing has all of these words."
    if 0 < len(results.hits) < results.total:
        note = f"{first:,} to {last:,} of {note}"
    typos = (f"Nothing has “{word}”, so this is for “{meant}”." for word, meant in results.corrections.items())
    return " ".join([*typos, note])


def timeline_note(timeline: "Timeline") -> str:
    if len(timeline.days) == 1:
        return "No other article of this story was found."
    note = f"Found {counted(len(timeline.days), 'article')} on {counted(len(timeline.all_events), 'event')}."
    return note if len(timeline.key_events) == len(timeline.all_events) else f"{note} These are the key ones."


def event_note(event: "Event", timeline: "Timeline") -> str:
    """Say how many other articles report an event, and whether the query is among them."""
    more = counted(len(event.documents) - 1, "more report") if event.documents[1:] else ""
    if event.best.id != timeline.query.id and timeline.query.id in event.documents:
        return f"{more}, among them this article" if event.documents[2:] else "this article reports it too"
    return " and ".join(filter(None, ("this article" if event.best.id == timeline.query.id else "", more)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else textwrap.wrap(text, length - 1)[0] + "…"


def figures(evidence: dict[str, Any]) -> list[tuple[str, float]]:
    """Return what each reason adds to the logit, the largest first."""
    sums = _logits_by_reason(evidence)
    if (days := evidence["days_apart"]) is not None and "date" in sums:
        sums["same day" if days == 0 else f"{counted(days, 'day')} apart"] = sums.pop("date")
    ordered = sorted(sums.items(), key=lambda reason: -reason[1])
    return [(name, part) for name, part in ordered if abs(part) >= _SMALLEST_FIGURE or "day" in name]


def in_figures(evidence: dict[str, Any]) -> str:
    return ", ".join(f"{name} {part:+.1f}" for name, part in figures(evidence)) or "nothing stands out"


def in_words(evidence: dict[str, Any], *, is_related: bool) -> str:
    """Say in sentences what speaks most for a related result, or against an unrelated one."""
    sayings, sign = (_FOR, 1) if is_related else (_AGAINST, -1)
    ordered = sorted(_logits_by_reason(evidence).items(), key=lambda reason: -sign * reason[1])
    said = [sayings[name] for name, part in ordered if name in sayings and sign * part >= _WORTH_SAYING][:_MOST_SAID]
    if (days := evidence["days_apart"]) is not None:
        said.append("They are of the same day." if days == 0 else f"They are {counted(days, 'day')} apart.")
    return " ".join(["An editor pinned it.", *said] if "pinned" in evidence else said) or "Nothing stands out."


def _logits_by_reason(evidence: dict[str, Any]) -> dict[str, float]:
    """Add up what the signals gave to the logit, under the names of the reasons that users see."""
    sums: dict[str, float] = {}
    # Only the finds for papers weigh phrases without the subject.
    of_papers = "phrases" in evidence["signals"] and "subject" not in evidence["signals"]
    for signal, part in evidence["signals"].items():
        reason = SIGNALS[signal].reason if signal in SIGNALS else _RULES.get(signal, _NETWORKS)
        reason = reason.replace("stories", "papers") if of_papers else reason
        sums[reason] = sums.get(reason, 0) + part
    return sums
