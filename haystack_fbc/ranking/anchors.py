"""Which articles a draft should link to, from which sentence, and from which of its words.

Three weighted sums decide: one ranks the sentences, one ranks a sentence's phrases, and one says whether the link is
worth suggesting. The part ``anchors`` of ``benchmarks.left_out`` fits them on writers' own links, and a checkpoint
holds them.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax, logit

from haystack_fbc.models.config import AnchorWeights
from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.support.caching import lazy
from haystack_fbc.text.linkable import LinkableSentence, Word
from haystack_fbc.text.sentences import Span
from haystack_fbc.text.terms import term_key, terms

Features = dict[str, float]

_LONGEST_PHRASE, _SENTENCES_TRIED = 8, 5
# Words by which English points back to something that was said. Other languages do without.
_POINTING_BACK = re.compile(
    r"\b(?:previous(?:ly)?|earlier|recent(?:ly)?|last|ago|already|announce\w+|report\w*|wrote|written|post|blog|"
    r"article|story|read|see|here|more)\b",
    re.IGNORECASE,
)
_PAUSE = re.compile(r"[,;:()\"“”—–，；：、（）/=]| --? ")
# These stand in for parts of speech. In another language, most words fall into the last few.
_WORD_CLASSES = re.compile(
    r"(?P<determiner>(?i:an?|the|this|these|those|our|its|their|his|her|my|your|some|any|each|another))"
    r"|(?P<preposition>(?i:of|to|in|on|at|for|with|by|from|about|as|into|over|after|before|during|through))"
    r"|(?P<auxiliary>(?i:is|are|was|were|be|been|has|have|had|will|would|can|could|should|may|might))"
    r"|(?P<conjunction>(?i:and|or))|(?P<relative>(?i:but|that|which|who|whose|where|when|while|if|because))"
    r"|(?P<possessive>.*['’]s)|(?P<number>\W?\d.*)|(?P<name>.*[A-ZÀ-Þ].*)|(?P<past>.*[^e]ed)|(?P<gerund>.*ing)|(?P<adverb>.*ly)"
    r"|(?P<adjective>.*(?:al|ive|ous|ble|ic|ful)|new)|(?P<plural>.*[^s]s)|(?P<other>.*)"
)
_FUNCTION_WORDS = ("determiner", "preposition", "auxiliary", "conjunction", "relative")
_FACTS, _MODIFIERS = ("name", "number"), ("name", "number", "possessive", "adjective", "other")
# "Za'atar" is "Zaatar", and version 1.77.0 is 1.77.
_OPTIONAL_SPELLING = re.compile(r"(?<=\w)['’](?=\w{3})|(?<=\d)(?<=\.\d|\d\d)\.0\b(?!\.\d)")
_SPARE_WEIGHT = 15
# A title's terms must be so rare in all, or its whole title could stand in a draft by chance.
_TELLING_TITLE = 6
# One word names a target only if it is so rare, and so much of the title.
_RARE_WORD, _WORD_SHARE, _NAME_SHARE = 4.5, 0.65, 0.4
_NUMBER, _VERSION = re.compile(r"\d"), re.compile(r"\d+\.\d")


class Phrase(NamedTuple):
    span: Span
    terms: list[str]
    facts: set[str]
    """The terms of its names and numbers."""
    outer_pairs: list[tuple[str, str]]
    """The pairs of adjacent terms that its two ends part."""
    shape: Features
    """The features that depend on no target."""


class Anchor(NamedTuple):
    sentence: LinkableSentence
    span: Span
    """Its offsets in the text that the sentence is part of."""


class Draft:
    """A draft's sentences, with what every target is compared with."""

    def __init__(self, sentences: Sequence[LinkableSentence], idf: Idf, language: str | None) -> None:
        self.sentences, self.idf, self.language = sentences, idf, language
        self.terms = [[term for word in sentence.words for term in self._terms_of(word)] for sentence in sentences]
        uses = Counter(term for own in self.terms for term in set(own))
        self.rarity = dict(zip(uses, idf.weights(uses), strict=True))
        # A word that the draft uses throughout does not tell where the link goes.
        self.telling = {term: self.rarity[term] / math.sqrt(count) for term, count in uses.items()}
        self.phrases = cache(self._phrases)

    def spans_of(self, index: int, wanted: list[str]) -> Iterator[Span]:
        """Yield where one link could hold just these terms of a sentence."""
        for run, _, _ in _runs(self.sentences[index].words, 2 * len(wanted) + 2):
            if run[0].terms and run[-1].terms and [term for word in run for term in self._terms_of(word)] == wanted:
                gaps = "".join(word.gap for word in run[1:])
                if gaps.count("(") == gaps.count(")"):
                    yield Span(run[0].start, run[-1].end)

    def _phrases(self, index: int) -> list[Phrase]:
        """Return the runs of a sentence's words that could be a link."""
        phrases = []
        for run, before, after in _runs(self.sentences[index].words, _LONGEST_PHRASE):
            if _is_whole_phrase(run, before, after):
                own = [term for word in run for term in self._terms_of(word)]
                named = [word for word in run if _class_of(word) in _FACTS]
                facts = {term for word in named for term in self._terms_of(word)}
                ends = [(first, second) for first, second in ((before, run[0]), (run[-1], after)) if first and second]
                outer = [(first.terms[-1], second.terms[0]) for first, second in ends if first.terms and second.terms]
                phrases.append(Phrase(Span(run[0].start, run[-1].end), own, facts, outer, _shape(run, before, after)))
        return phrases

    def _terms_of(self, word: Word) -> Sequence[str]:
        plain = _OPTIONAL_SPELLING.sub("", word.text)
        return word.terms if plain == word.text else terms(plain, self.language)


class Target:
    """An article that the draft could link to."""

    def __init__(self, draft: Draft, targets: Batch, row: int, score: float) -> None:
        self.id, self._draft, self._score, self._rank = targets.ids[row], draft, score, row
        segments, digest = targets.segments(row), targets.digest(row)
        titles = [terms(_OPTIONAL_SPELLING.sub("", targets.title(row)), digest.language) for row in range(len(targets))]
        self._title_terms, self._title = titles[row], set(titles[row])
        self._rarity = dict(zip(titles[row], draft.idf.weights(titles[row]), strict=True))
        self._title_weight, self._title_pairs = sum(self._rarity.values()) or 1, set(pairwise(titles[row]))
        self._rivals = [set(title) for other, title in enumerate(titles) if other != row]
        lead = terms(_OPTIONAL_SPELLING.sub("", segments.sentences), digest.language)
        self._lead, self._counts = set(lead), digest.term_counts
        self._pair_keys = set(pairwise(targets.keys.values[targets.running[row]].tolist()))
        self._day = date.fromordinal(day) if (day := targets.day(row)) else None
        self.phrase_features = cache(self._phrase_features)

    def named_outright(self) -> Anchor | None:
        """Return the first words that spell its whole title, if that is a telling one."""
        if self._title_weight < _TELLING_TITLE or self._title in self._rivals:
            return None
        for index, sentence in enumerate(self._draft.sentences):
            if self._title.issubset(self._draft.terms[index]):
                for span in self._draft.spans_of(index, self._title_terms):
                    return Anchor(sentence, span)
        return None

    def proposals(self, weights: AnchorWeights) -> Iterator[tuple[Anchor, Features]]:
        """Yield the best phrase of each of the best sentences, with the features of the link that it would make."""
        log_shares = log_softmax([weighted_sum(features, weights.sentence) for features in self.sentence_features])
        for index in np.argsort(-log_shares, kind="stable")[:_SENTENCES_TRIED].tolist():
            if phrases := self.phrase_features(index):
                phrase, features = max(phrases, key=lambda option: weighted_sum(option[1], weights.phrase))
                own = self._title.intersection(phrase.terms)
                yield (
                    Anchor(self._draft.sentences[index], phrase.span),
                    {
                        "bias": 1,
                        "score": float(logit(np.clip(self._score, 0.01, 0.99))),
                        "rank": math.log1p(self._rank),
                        "sentence": max(log_shares[index], -6),
                        "phrase": weighted_sum(features, weights.phrase),
                        "title_terms": min(len(own), 3),
                        "title_share": self._title_share(own),
                        "rivals": math.log1p(sum(own <= rival for rival in self._rivals)),
                        "better_rivals": math.log1p(sum(own <= rival for rival in self._rivals[: self._rank])),
                        "sentence_title_share": self.sentence_features[index]["title_share"],
                        "points_back": self.sentence_features[index]["points_back"],
                    },
                )

    @lazy
    def sentence_features(self) -> list[Features]:
        """Return each sentence's features. A writer tends to link where she first mentions a thing."""
        rows = list(map(self._sentence_features, range(len(self._draft.sentences))))
        fullest, mentioned = 0.0, set[str]()
        for row, own in zip(rows, self._draft.terms, strict=True):
            row["fuller_than_before"] = max(row["title_share"] - fullest, 0)
            row["first_mentions"] = self._weight((self._title | self._lead).intersection(own) - mentioned)
            fullest, mentioned = max(fullest, row["title_share"]), mentioned.union(own)
        return rows

    def _sentence_features(self, index: int) -> Features:
        sentence, rarity, telling = self._draft.sentences[index], self._draft.rarity, self._draft.telling
        own = set(self._draft.terms[index])
        in_text = {term: math.log1p(self._counts[term]) for term in own if term in self._counts}
        pairs = len(self._pair_keys & sentence.pair_keys)
        return {
            "title": self._weight(own & self._title),
            "title_share": self._title_share(own),
            "title_pairs": min(len(self._title_pairs.intersection(pairwise(self._draft.terms[index]))), 2),
            "lead": self._weight(own & self._lead),
            "text": math.log1p(sum(telling[term] * repeats for term, repeats in in_text.items())),
            "covered": sum(map(rarity.__getitem__, in_text)) / (sum(map(rarity.__getitem__, own)) + _SPARE_WEIGHT),
            "pairs": math.log1p(pairs),
            "repeated": pairs >= max(0.9 * len(sentence.pair_keys), 5),
            "length": math.log(len(sentence.words)),
            "position": math.log1p(index),
            "points_back": min(len(_POINTING_BACK.findall(sentence.text)), 2),
            "names_its_time": bool(self._day and re.search(f"{self._day:%B|%Y}", sentence.text)),
            "is_whole": sentence.text.rstrip("\"”')").endswith((".", "!", "?", "。", ":")),
        }

    def _phrase_features(self, index: int) -> list[tuple[Phrase, Features]]:
        """Return those of a sentence's phrases that name it or tell of it, with their features."""
        phrases = []
        for phrase in filter(partial(self._is_meant_by, index), self._draft.phrases(index)):
            own = set(phrase.terms)
            cut_pairs = [(term_key(first), term_key(second)) for first, second in phrase.outer_pairs]
            features = {
                "title": self._weight(own & self._title),
                "lead": self._weight(own & self._lead),
                "in_title": len(own & self._title) / len(own),
                "in_text": len(own & self._counts.keys()) / len(own),
                "cuts_its_phrase": len(self._pair_keys.intersection(cut_pairs)),
            }
            phrases.append((phrase, features | phrase.shape))
        return phrases

    def _is_meant_by(self, index: int, phrase: Phrase) -> bool:
        """Whether the phrase names it by its title's words, or tells of it in those of its lead."""
        own, in_sentence = set(phrase.terms), set(self._draft.terms[index])
        in_title, in_lead = own & self._title, own & (self._title | self._lead)
        if not in_title or self._title_pairs.intersection(phrase.outer_pairs):
            return False
        if self._is_contradicted(phrase.facts, in_sentence):
            return False
        if len(own) > 1:
            # One common word of its title, beside a word that it has only elsewhere, may be there by chance.
            is_weak = len(in_lead) == 2 and len(in_title) == 1 and in_title.isdisjoint(phrase.facts)
            return len(in_lead) >= max(2, len(own) / 2) and (not is_weak or self._has_pair(phrase.terms))
        if self._rarity[phrase.terms[0]] < _RARE_WORD:
            return False
        # A name that no other candidate has may take the rest of its sentence to bear it out.
        is_its_name = bool(phrase.facts) and not any(own <= rival for rival in self._rivals)
        return self._title_share(own) >= _WORD_SHARE or (is_its_name and self._title_share(in_sentence) >= _NAME_SHARE)

    def _has_pair(self, words: Sequence[str]) -> bool:
        return not self._pair_keys.isdisjoint(pairwise(map(term_key, words)))

    def _is_contradicted(self, facts: set[str], in_sentence: set[str]) -> bool:
        """Whether a phrase has a name that the target lacks, or its sentence is about another year or version."""
        if any(term not in self._counts and term not in self._title and term not in self._lead for term in facts):
            return True
        for number, own in ((_NUMBER, facts), (_VERSION, in_sentence)):
            in_draft, in_title = set(filter(number.match, own)), set(filter(number.match, self._title))
            if in_draft and in_title and in_draft.isdisjoint(in_title):
                return True
        return False

    def _title_share(self, own: set[str]) -> float:
        return sum(self._rarity[term] for term in own & self._title) / self._title_weight

    def _weight(self, own: Iterable[str]) -> float:
        return math.log1p(sum(map(self._draft.telling.__getitem__, own)))


def choose_anchors(targets: Sequence[Target], weights: AnchorWeights, most: int) -> dict[str, Anchor]:
    """Return the anchors of the targets that are worth a link, by id and surest first. No two overlap."""
    options = []
    for target in targets:
        if anchor := target.named_outright():
            options.append((1.0, target.id, anchor))
        for anchor, features in target.proposals(weights):
            options.append((expit(weighted_sum(features, weights.link)), target.id, anchor))
    anchors: dict[str, Anchor] = {}
    for probability, id_, anchor in sorted(options, key=lambda option: -option[0]):
        if probability < weights.threshold or len(anchors) == most:
            break
        if id_ not in anchors and not any(_overlap(anchor, other) for other in anchors.values()):
            anchors[id_] = anchor
    return anchors


def weighted_sum(features: Features, weights: Mapping[str, float]) -> float:
    return sum(value * weights.get(name, 0) for name, value in features.items())


def _overlap(one: Anchor, other: Anchor) -> bool:
    return one.sentence is other.sentence and one.span.start < other.span.end and other.span.start < one.span.end


def _runs(words: Sequence[Word], longest: int) -> Iterator[tuple[Sequence[Word], Word | None, Word | None]]:
    """Yield each run of words that one link could hold, with its neighbours."""
    for first in range(len(words)):
        for last in range(first, min(first + longest, len(words))):
            if not words[last].is_free or (last > first and not words[last].follows_freely):
                break
            yield words[first : last + 1], _neighbour(words, first, -1), _neighbour(words, last, 1)


def _neighbour(words: Sequence[Word], index: int, step: int) -> Word | None:
    """Return the next word in a direction, if no pause parts them. In "Bank of England", the names are neighbours."""
    other, beyond = index + step, index + 2 * step
    if not 0 <= other < len(words) or _PAUSE.search(words[max(index, other)].gap):
        return None
    is_bridge = words[other].text == "of" and 0 <= beyond < len(words)
    return words[beyond if is_bridge and _class_of(words[index]) == _class_of(words[beyond]) == "name" else other]


def _is_whole_phrase(run: Sequence[Word], before: Word | None, after: Word | None) -> bool:
    """Whether the words lie within one clause, end on a noun, and cut no name or compound."""
    first, last = _class_of(run[0]), _class_of(run[-1])
    if not (run[0].terms or _POINTING_BACK.fullmatch(run[0].text)) or not run[-1].terms:
        return False
    if last in ("adverb", "possessive", "past") or (after and last == "adjective"):
        return False
    if any(_PAUSE.search(word.gap) or _class_of(word) in ("relative", "auxiliary") for word in run[1:]):
        return False
    if any(_class_of(word) == "conjunction" and not following.terms for word, following in pairwise(run)):
        return False
    # A verb may follow its subject.
    if first != "past" and _class_of(before) in (("name", "possessive") if first in _FACTS else _MODIFIERS):
        return False
    if last in _FACTS:
        return _class_of(after) not in _FACTS
    return last != "other" or _class_of(after) not in ("other", "name", "plural")


def _shape(run: Sequence[Word], before: Word | None, after: Word | None) -> Features:
    classes = list(map(_class_of, run))
    return {
        "length": math.log(len(run)),
        "words": len(run),
        "points_back": any(_POINTING_BACK.fullmatch(word.text) for word in run),
        "conjunctions": classes.count("conjunction"),
        f"after_{_class_of(before)}": 1,
        f"starts_{classes[0]}": 1,
        f"ends_{classes[-1]}": 1,
        f"before_{_class_of(after)}": 1,
    }


def _class_of(word: Word | None) -> str:
    return _word_class(word.text, bool(word.terms)) if word else "pause"


@lru_cache(maxsize=65_536)
def _word_class(text: str, has_terms: bool) -> str:
    match = _WORD_CLASSES.fullmatch(text)
    name = (match and match.lastgroup) or "other"
    return name if has_terms or name in _FUNCTION_WORDS else "stop_word"
