"""What a reader can check about a match: the entities and the sentences that the two documents share."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.profile import Item, KeySentence, Profile
from haystack_fbc.support.lazy import lazy
from haystack_fbc.text.calendar import calendar_words
from haystack_fbc.text.terms import terms

EVIDENCE_KEY = "fbc_evidence"

_MAX_ENTITIES = 8
_LEAST_SHARED_WORDS = 2


class Explainer:
    """Makes the evidence for one query's results."""

    def __init__(self, query: Item, idf: Idf) -> None:
        self._query, self._idf = query, idf

    def figures(self, candidate: Item, contributions: dict[str, float]) -> dict[str, Any]:
        """Return the evidence that needs no reading."""
        signals, own = {name: round(part, 4) for name, part in contributions.items()}, self._query.day
        return {
            "entities": [],
            "sentences": None,
            "days_apart": None if own is None or candidate.day is None else abs(own - candidate.day),
            "baseline": signals.pop("baseline"),
            "signals": signals,
        }

    def words(self, candidate: Profile, chosen: KeySentence | None) -> dict[str, Any]:
        """:param chosen: The query's sentence that the candidate fits best, if that is known."""
        sentences = chosen and self._best_sentences([chosen], candidate)
        return {
            "entities": self._shared_entities(candidate),
            "sentences": sentences or self._best_sentences(self._query.profile.key_sentences, candidate),
        }

    def _shared_entities(self, candidate: Profile) -> list[str]:
        """Entities of either document that the other spells too, the most telling first."""
        query, weights, parts_of = self._query.profile, dict[str, float](), dict[str, list[str]]()
        for own, other in ((query, candidate), (candidate, query)):
            counts, theirs = own.digest.term_counts, other.digest.term_counts.keys()
            for name, parts in own.names.items():
                # Another language gives the same name other stems.
                may_have = own.language != other.language or theirs >= set(parts)
                if may_have and other.mentions(name) and not (own.is_ordinary(name) or other.is_ordinary(name)):
                    mentions = min(counts.get(part, 1) for part in parts)
                    weights[name] = weights.get(name, 0) + self._rarity(parts) * mentions**0.5
                    parts_of.setdefault(name, parts)
        shown: list[str] = []
        covered: set[str] = set()
        # Of "Oduya" and "Marta Oduya", the fuller name is shown.
        for name in sorted(weights, key=len, reverse=True):
            if not covered.issuperset(parts_of[name]):
                shown.append(name)
                covered.update(parts_of[name])
        return sorted(shown, key=weights.__getitem__, reverse=True)[:_MAX_ENTITIES]

    def _best_sentences(self, own: Sequence[KeySentence], candidate: Profile) -> dict[str, Any] | None:
        """The two sentences that share the most rare words, for their length. A date or one word is too little."""
        best, best_overlap = None, 0.0
        calendar = _calendar_terms(self._query.profile.language)
        for first in own:
            telling = {term for term in first.terms - calendar if not term[0].isdigit()}
            for second in candidate.key_sentences:
                if len(telling & second.terms) >= _LEAST_SHARED_WORDS:
                    length = 1 + len(first.terms) + len(second.terms)
                    if (overlap := self._rarity(sorted(first.terms & second.terms)) / length**0.5) > best_overlap:
                        best, best_overlap = (first, second), overlap
        if best is None:
            return None
        return {
            side: {"start": sentence.span.start, "end": sentence.span.end, "text": sentence.text}
            for side, sentence in zip(("query", "candidate"), best, strict=True)
        }

    def _rarity(self, shared: Sequence[str]) -> float:
        try:
            return sum(map(self._of_the_query.__getitem__, shared))
        except KeyError:
            return sum(self._idf.weights(shared))

    @lazy
    def _of_the_query(self) -> dict[str, float]:
        own = self._query.profile.digest.term_counts
        return dict(zip(own, self._idf.weights(own), strict=True))


@cache
def _calendar_terms(language: str | None) -> frozenset[str]:
    return frozenset(terms(" ".join(calendar_words(language)), language))
