"""Where in a draft a writer would link to an article: from which sentence, and from which of its words.

Each choice is a weighted sum. ``python -m benchmarks.anchors`` fits the weights on writers' own links, and prints them.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.text.linkable import LinkableSentence, Word
from haystack_fbc.text.sentences import Span
from haystack_fbc.text.terms import terms

Features = dict[str, float]

SENTENCE_WEIGHTS: Features = {
    "title": 1.12,
    "title_share": 1.11,
    "title_pairs": 0.15,
    "lead": 0.25,
    "text": 1.84,
    "covered": -0.75,
    "pairs": 0.17,
    "repeated": -1.68,
    "length": -1.22,
    "place": -0.24,
    "points_back": 0.88,
    "names_its_time": 0.86,
    "is_whole": 1.7,
}
PHRASE_WEIGHTS: Features = {
    "title": 0.7,
    "lead": 0.52,
    "in_title": 1.05,
    "in_text": 0.26,
    "length": 0.57,
    "words": -0.18,
    "starts_weakly": -0.08,
    "pauses": -0.24,
    "opens": 0.04,
    "closes": 0.24,
    "ends_a_clause": 0.45,
    "names": 0.13,
    "points_back": 0.92,
}

_LONGEST_ANCHOR = 8
# Words by which English points back to something that was said. Other languages do without.
_POINTING_BACK = re.compile(
    r"\b(?:previous(?:ly)?|earlier|recent(?:ly)?|last|ago|already|announce\w+|report\w*|wrote|written|post|blog|"
    r"article|story|read|see|here|more)\b",
    re.IGNORECASE,
)
_PAUSE = re.compile(r"[,;:()\"“”—–，；：、（）]")
_SPARE_WEIGHT = 15


class Anchor(NamedTuple):
    sentence: LinkableSentence
    span: Span
    """Its offsets in the text that the sentence is part of."""


class Target:
    """An article to link to, as one draft's sentences are compared with it."""

    def __init__(self, targets: Batch, row: int, sentences: Sequence[LinkableSentence], idf: Idf) -> None:
        segments, digest, self._sentences = targets.segments(row), targets.digest(row), sentences
        title, running = terms(segments.title, digest.language), targets.keys.values[targets.running[row]].tolist()
        self._title, self._title_pairs = set(title), set(pairwise(title))
        self._lead = set(terms(segments.sentences, digest.language))
        self._counts, self._pairs = digest.term_counts, {first << 32 | second for first, second in pairwise(running)}
        self._day = date.fromordinal(day) if (day := targets.day(row)) else None
        # A word that the draft uses throughout does not tell where the link goes.
        uses = Counter(term for each in sentences for term in set(each.terms))
        known = sorted(uses.keys() | self._title)
        self._rarity = dict(zip(known, idf.weights(known), strict=True))
        self._telling = {term: self._rarity[term] / math.sqrt(count) for term, count in uses.items()}

    def of_sentence(self, place: int) -> Features:
        sentence, telling = self._sentences[place], self._telling
        own = set(sentence.terms)
        in_text = {term: math.log1p(self._counts[term]) for term in own if term in self._counts}
        covered = sum(map(self._rarity.__getitem__, in_text)) / (
            sum(map(self._rarity.__getitem__, own)) + _SPARE_WEIGHT
        )
        pairs = len(self._pairs.intersection(sentence.pair_keys))
        return {
            "title": math.log1p(sum(telling[term] for term in own & self._title)),
            "title_share": sum(self._rarity[term] for term in own & self._title)
            / (sum(map(self._rarity.__getitem__, self._title)) or 1),
            "title_pairs": min(len(self._title_pairs.intersection(pairwise(sentence.terms))), 2),
            "lead": math.log1p(sum(telling[term] for term in own & self._lead)),
            "text": math.log1p(sum(telling[term] * repeats for term, repeats in in_text.items())),
            "covered": covered,
            "pairs": math.log1p(pairs),
            "repeated": pairs >= max(0.9 * len(sentence.pair_keys), 5),
            "length": math.log(len(sentence.words)),
            "place": math.log1p(place),
            "points_back": min(len(_POINTING_BACK.findall(sentence.text)), 2),
            "names_its_time": bool(self._day and re.search(f"{self._day:%B|%Y}", sentence.text)),
            "is_whole": sentence.text.rstrip("\"”')").endswith((".", "!", "?", "。", ":")),
        }

    def of_phrases(self, place: int) -> dict[Span, Features]:
        """Return each run of the sentence's words that could be a link."""
        words, found = self._sentences[place].words, {}
        for first in range(len(words)):
            for last in range(first, min(first + _LONGEST_ANCHOR, len(words))):
                if not words[last].is_free or (last > first and not words[last].follows_freely):
                    break
                before, after = words[first - 1] if first else None, words[last + 1] if words[last + 1 :] else None
                if words[last].terms and not (self._belong(before, words[first]) or self._belong(words[last], after)):
                    run = words[first : last + 1]
                    found[Span(run[0].start, run[-1].end)] = self._of_run(run, before, after)
        return found

    def _belong(self, first: Word | None, second: Word | None) -> bool:
        """Whether two neighbours are one name, or one phrase of the target's title, which a link must not cut."""
        if not (first and second and first.terms and second.terms) or _PAUSE.search(second.gap):
            return False
        is_a_name = first.text[0].isupper() and second.text[0].isupper()
        return is_a_name or (first.terms[-1], second.terms[0]) in self._title_pairs

    def _of_run(self, run: Sequence[Word], before: Word | None, after: Word | None) -> Features:
        own = {term for word in run for term in word.terms}
        opens, closes = not before or bool(_PAUSE.search(run[0].gap)), not after or bool(_PAUSE.search(after.gap))
        return {
            "title": math.log1p(sum(self._telling[term] for term in own & self._title)),
            "lead": math.log1p(sum(self._telling[term] for term in own & self._lead)),
            "in_title": len(own & self._title) / max(len(own), 1),
            "in_text": len(own & self._counts.keys()) / max(len(own), 1),
            "length": math.log(len(run)),
            "words": len(run),
            "starts_weakly": not run[0].terms,
            "pauses": sum(bool(_PAUSE.search(word.gap)) for word in run[1:]),
            "opens": opens or not (before and before.terms),
            "closes": closes or not (after and after.terms),
            "ends_a_clause": closes,
            "names": sum(word.text[0].isupper() for word in run) / len(run),
            "points_back": any(_POINTING_BACK.fullmatch(word.text) for word in run),
        }


def place_links(
    sentences: Sequence[LinkableSentence],
    targets: Batch,
    idf: Idf,
    weights: tuple[Features, Features] = (SENTENCE_WEIGHTS, PHRASE_WEIGHTS),
) -> dict[str, Anchor]:
    """Return each target's anchor, by its id. No two overlap, and the first target has the first choice."""
    anchors: dict[str, Anchor] = {}
    for row, id_ in enumerate(targets.ids):
        target = Target(targets, row, sentences, idf)
        sums = [_sum(target.of_sentence(place), weights[0]) for place in range(len(sentences))]
        for place in np.argsort(sums, kind="stable")[::-1].tolist():
            taken = [each.span for each in anchors.values() if each.sentence is sentences[place]]
            free = {
                span: _sum(features, weights[1])
                for span, features in target.of_phrases(place).items()
                if not any(span.start < other.end and other.start < span.end for other in taken)
            }
            if free:
                anchors[id_] = Anchor(sentences[place], max(free, key=free.__getitem__))
                break
    return anchors


def _sum(features: Features, weights: Mapping[str, float]) -> float:
    return sum(weight * features[name] for name, weight in weights.items())
