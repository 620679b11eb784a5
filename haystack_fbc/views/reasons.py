"""Why a result is there: in an editor's words, and as the figures behind them."""

from typing import Any

from haystack_fbc.ranking.rules import NAMED, TEMPLATE
from haystack_fbc.ranking.scoring import LEVELS
from haystack_fbc.ranking.signals import SIGNALS
from haystack_fbc.views.wording import counted

_NETWORKS, _NAMED = "close reading", "named outright"
_RULES = {NAMED: _NAMED, TEMPLATE: "one template"} | dict.fromkeys(LEVELS, "the whole list")
_SMALLEST_FIGURE, _WORTH_SAYING, _MOST_SAID = 0.25, 0.5, 3
_FOR = {
    "words": "They share much of their wording.",
    "title": "The title's words are in the other text.",
    "names": "They have names in common.",
    "meaning": "They are on the same subject.",
    "one sentence": "One sentence calls for it.",
    "links": "Articles like this one link to it.",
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
    "the draft": "It suits another part of the draft better.",
    _NETWORKS: "Their key sentences tell of different things.",
}


def figures(evidence: dict[str, Any]) -> list[tuple[str, float]]:
    """Return what each reason adds to the logit, the largest first."""
    sums = _sums(evidence)
    if (days := evidence["days_apart"]) is not None and "date" in sums:
        sums["same day" if days == 0 else f"{counted(days, 'day')} apart"] = sums.pop("date")
    ordered = sorted(sums.items(), key=lambda reason: -reason[1])
    return [(name, part) for name, part in ordered if abs(part) >= _SMALLEST_FIGURE or "day" in name]


def in_figures(evidence: dict[str, Any]) -> str:
    return ", ".join(f"{name} {part:+.1f}" for name, part in figures(evidence)) or "nothing stands out"


def in_words(evidence: dict[str, Any], *, is_related: bool) -> str:
    sayings, sign = (_FOR, 1) if is_related else (_AGAINST, -1)
    ordered = sorted(_sums(evidence).items(), key=lambda reason: -sign * reason[1])
    said = [sayings[name] for name, part in ordered if name in sayings and sign * part >= _WORTH_SAYING][:_MOST_SAID]
    if (days := evidence["days_apart"]) is not None:
        said.append("They are of the same day." if days == 0 else f"They are {counted(days, 'day')} apart.")
    return " ".join(["An editor pinned it.", *said] if "pinned" in evidence else said) or "Nothing stands out."


def _sums(evidence: dict[str, Any]) -> dict[str, float]:
    sums: dict[str, float] = {}
    # Only the finds for papers weigh phrases without the subject.
    of_papers = "phrases" in evidence["signals"] and "subject" not in evidence["signals"]
    for signal, part in evidence["signals"].items():
        reason = SIGNALS[signal].reason if signal in SIGNALS else _RULES.get(signal, _NETWORKS)
        reason = reason.replace("stories", "papers") if of_papers else reason
        sums[reason] = sums.get(reason, 0) + part
    return sums
