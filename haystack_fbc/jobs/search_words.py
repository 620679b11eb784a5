"""Reading what an editor has typed into a search: its words, its quoted phrases, and the slips in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from haystack_fbc.errors import InputError
from haystack_fbc.stores.view import IndexView
from haystack_fbc.stores.word_search import Spellings
from haystack_fbc.text.spelling import is_unspaced, phrase_pattern, slips_of, with_struck_letters
from haystack_fbc.text.terms import located_terms, terms

MOST_CHARACTERS = 1_000

_QUOTED = re.compile(r'["“„«]([^"“”„«»]*)["”“»]')
_MOST_WORDS, _MOST_CORRECTED = 40, 4
_CORRECTED_LENGTHS = range(4, 25)


@dataclass(frozen=True, kw_only=True)
class SearchWords:
    words: list[Spellings]
    phrases: list[re.Pattern[str]]
    """A document's folded title or text must match each."""
    corrections: dict[str, str]
    """For each word that no document has, the term that is sought in its place."""


def read_search(text: str, index: IndexView) -> SearchWords:
    if not any(map(str.isalnum, text)):
        raise InputError("Give some words to search for.")
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"A search takes up to {MOST_CHARACTERS:,} characters. For a whole text, use related.")
    counted = sorted(index.term_counts().languages, key=lambda each: -each.documents)
    languages = [each.language for each in counted] or [None]
    phrases = [each for each in _QUOTED.findall(text) if any(map(str.isalnum, each))]
    loose = _QUOTED.sub(" ", text)
    # Such a word is a run of pairs of characters, which must stand together.
    phrases += [word for word in loose.split() if is_unspaced(word)]
    words = [_spellings(word, languages) for word in _words_in(text, languages[0])][:_MOST_WORDS]
    known = index.frequencies([term for word in words for term in word.terms]) if words else {}
    corrections: dict[str, str] = {}
    for place, (word, spelt) in enumerate(words):
        is_slip = known.keys().isdisjoint(spelt) and word.isalpha() and len(word) in _CORRECTED_LENGTHS
        if is_slip and word in loose and len(corrections) < _MOST_CORRECTED:
            nearby = {term for slip in slips_of(word) for each in languages[:3] for term in terms(slip, each)}
            if found := index.frequencies(sorted(nearby)):
                corrections[word] = max(found, key=found.__getitem__)
                words[place] = Spellings(word, (*spelt, corrections[word]))
    # A search of nothing but stop words, such as "The Who", can only be a phrase.
    patterns = list(map(phrase_pattern, phrases if words or phrases else [text]))
    return SearchWords(words=words, phrases=patterns, corrections=corrections)


def _words_in(text: str, language: str | None) -> list[str]:
    """Return the words that are no stop words. A lone Chinese character is a term only where it stands alone."""
    words = (text[start:end] for start, end, _ in located_terms(text, language))
    return list(dict.fromkeys(word for word in words if len(word) > 1 or not is_unspaced(word)))


def _spellings(word: str, languages: Sequence[str | None]) -> Spellings:
    spelt = (term for each in with_struck_letters(word) for language in languages for term in terms(each, language))
    return Spellings(word, tuple(dict.fromkeys(spelt)))
