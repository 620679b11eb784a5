"""What a reader can check about a match: the entities and the sentences that the two documents share."""

from typing import Any

from haystack_fbc.models.idf import IdfTable
from haystack_fbc.ranking.profile import Item, Profile
from haystack_fbc.text.entity_rules import CALENDAR_WORD

EVIDENCE_KEY = "fbc_evidence"

_MAX_ENTITIES = 8


def make_evidence(query: Item, candidate: Item, contributions: dict[str, float], idf: IdfTable) -> dict[str, Any]:
    signals = {name: round(part, 4) for name, part in contributions.items()}
    return {
        "entities": _shared_entities(query.profile, candidate.profile, idf),
        "sentences": _best_sentences(query.profile, candidate.profile, idf),
        "days_apart": None if query.day is None or candidate.day is None else abs(query.day - candidate.day),
        "baseline": signals.pop("baseline"),
        "signals": signals,
    }


def _shared_entities(query: Profile, candidate: Profile, idf: IdfTable) -> list[str]:
    """Entities of either document that the other spells too, the most telling first. "Tuesday" tells nothing."""
    weights: dict[str, float] = {}
    for own, other in ((query, candidate), (candidate, query)):
        for name, parts in own.names.items():
            if other.mentions(name, parts) and not CALENDAR_WORD.fullmatch(name):
                mentions = min(own.digest.term_counts.get(part, 1) for part in parts)
                weights[name] = weights.get(name, 0) + sum(idf.weights(parts)) * mentions**0.5
    shown: list[str] = []
    covered: set[str] = set()
    # Of "Oduya" and "Marta Oduya", the fuller name is shown.
    for name in sorted(weights, key=len, reverse=True):
        if not covered.issuperset(parts := query.names.get(name) or candidate.names[name]):
            shown.append(name)
            covered.update(parts)
    return sorted(shown, key=weights.__getitem__, reverse=True)[:_MAX_ENTITIES]


def _best_sentences(query: Profile, candidate: Profile, idf: IdfTable) -> dict[str, Any] | None:
    """The two key sentences that share the most rare words, for their length."""
    best, best_overlap = None, 0.0
    for first in query.key_sentences:
        for second in candidate.key_sentences:
            shared = sum(idf.weights(sorted(first.terms & second.terms)))
            overlap = shared / (1 + len(first.terms) + len(second.terms)) ** 0.5
            if overlap > best_overlap:
                best, best_overlap = (first, second), overlap
    if best is None:
        return None
    return {
        side: {"start": sentence.span.start, "end": sentence.span.end, "text": sentence.text}
        for side, sentence in zip(("query", "candidate"), best, strict=True)
    }
