"""What a reader can check about a match: the entities and the sentences that the two documents share."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.profile import Item, KeySentence, Profile
from haystack_fbc.support.lazy import lazy
from haystack_fbc.text.names import calendar_words
from haystack_fbc.text.sentences import Span
from haystack_fbc.text.terms import term_keys, terms

EVIDENCE_KEY = "fbc_evidence"

_MAX_ENTITIES = 8
_LEAST_SHARED_WORDS = 2


class Explainer:
    """Makes the evidence for one query's results."""

    def __init__(self, query: Item, idf: Idf) -> None:
        self._query, self._idf = query, idf
        self._weighed: dict[Span, tuple[dict[int, float], set[int]]] = {}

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
        for first in own:
            if first.span not in self._weighed:
                self._weighed[first.span] = self._weigh(first)
            rarities, telling = self._weighed[first.span]
            for span, keys in candidate.key_sentence_keys.items():
                if len(telling & keys) >= _LEAST_SHARED_WORDS:
                    shared = sum(rarity for key, rarity in rarities.items() if key in keys)
                    if (overlap := shared / (1 + len(first.terms) + len(keys)) ** 0.5) > best_overlap:
                        best, best_overlap = (first.span, span), overlap
        if best is None:
            return None
        sides = zip(("query", "candidate"), (self._query.profile, candidate), best, strict=True)
        return {side: {"start": span.start, "end": span.end, "text": each.text_of(span)} for side, each, span in sides}

    def _weigh(self, sentence: KeySentence) -> tuple[dict[int, float], set[int]]:
        """Return the rarity of each of a sentence's terms, by key, and the keys of those that are no date or number."""
        ordered, calendar = sorted(sentence.terms), _calendar_terms(self._query.profile.language)
        telling = term_keys(term for term in sentence.terms - calendar if not term[0].isdigit())
        return dict(zip(term_keys(ordered).tolist(), self._idf.weights(ordered), strict=True)), set(telling.tolist())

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
