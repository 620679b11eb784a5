"""What a reader can check about a match: the entities and the sentences that the two documents share."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.profile import Item, KeySentence, Profile
from haystack_fbc.text.calendar import calendar_words
from haystack_fbc.text.terms import terms

EVIDENCE_KEY = "fbc_evidence"

_MAX_ENTITIES = 8
_LEAST_SHARED_WORDS = 2


def make_evidence(
    query: Item, candidate: Item, contributions: dict[str, float], idf: Idf, chosen: KeySentence | None = None
) -> dict[str, Any]:
    """:param chosen: The query's sentence that the candidate fits best, if that is known."""
    own = query.profile.key_sentences
    signals = {name: round(part, 4) for name, part in contributions.items()}
    return {
        "entities": _shared_entities(query.profile, candidate.profile, idf),
        "sentences": (chosen and _best_sentences([chosen], query.profile, candidate.profile, idf))
        or _best_sentences(own, query.profile, candidate.profile, idf),
        "days_apart": None if query.day is None or candidate.day is None else abs(query.day - candidate.day),
        "baseline": signals.pop("baseline"),
        "signals": signals,
    }


def _shared_entities(query: Profile, candidate: Profile, idf: Idf) -> list[str]:
    """Entities of either document that the other spells too, the most telling first."""
    weights: dict[str, float] = {}
    for own, other in ((query, candidate), (candidate, query)):
        counts = other.digest.term_counts
        for name, parts in own.names.items():
            # Another language gives the same name other stems.
            may_have = own.language != other.language or all(map(counts.__contains__, parts))
            if may_have and other.mentions(name) and not any(each.uses_in_lower_case(name) for each in (own, other)):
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


def _best_sentences(own: Sequence[KeySentence], query: Profile, candidate: Profile, idf: Idf) -> dict[str, Any] | None:
    """The two key sentences that share the most rare words, for their length. A date or a single word is too little."""
    best, best_overlap = None, 0.0
    calendar = _calendar_terms(query.language)
    for first in own:
        for second in candidate.key_sentences:
            common = sorted(first.terms & second.terms)
            telling = sum(term not in calendar and not term[0].isdigit() for term in common)
            if telling >= _LEAST_SHARED_WORDS:
                overlap = sum(idf.weights(common)) / (1 + len(first.terms) + len(second.terms)) ** 0.5
                if overlap > best_overlap:
                    best, best_overlap = (first, second), overlap
    if best is None:
        return None
    return {
        side: {"start": sentence.span.start, "end": sentence.span.end, "text": sentence.text}
        for side, sentence in zip(("query", "candidate"), best, strict=True)
    }


@cache
def _calendar_terms(language: str | None) -> frozenset[str]:
    return frozenset(terms(" ".join(calendar_words(language)), language))
