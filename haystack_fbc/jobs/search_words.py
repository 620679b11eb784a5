"""Reading what an editor has typed into a search: its words, its quoted phrases, and the slips in it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from haystack_fbc.errors import InputError
from haystack_fbc.stores.word_search import Needed, Sought
from haystack_fbc.text.spelling import slips_of
from haystack_fbc.text.terms import STOP_WORDS, terms
from haystack_fbc.text.tokens import PAUSE, Word, as_acronym, is_by_character, stem_of, words_in

MOST_CHARACTERS = 1_000

_QUOTED = re.compile(r'["“„«]([^"“”„«»]*)["”“»]')
_MOST_NEEDED, _MOST_LANGUAGES = 40, 12
_MOST_CORRECTED, _SLIPS_TRIED = 4, 8
_CORRECTED_LENGTHS = range(4, 25)


def read_search(text: str, languages: Sequence[str | None]) -> Sought:
    """:param languages: Those of the archive, the commonest first."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"A search takes up to {MOST_CHARACTERS:,} characters. For a whole text, use related.")
    if not (words := list(words_in(text))):
        raise InputError("Give some words to search for.")
    # In a headline that is all in capitals, they do not mark an acronym.
    has_case = not (text.isupper() and any(len(token) > 5 for word in words for token in word.tokens))
    languages, pieces = languages[:_MOST_LANGUAGES], _QUOTED.split(text)
    if len(words) > 1 and all(word.tokens[0] in STOP_WORDS and not word.is_acronym for word in words):
        # Words as common as "The Who" can only be meant as a phrase.
        pieces = ["", text]
    needed = [each for phrase in pieces[1::2] for each in _as_phrase(phrase, has_case=has_case)]
    needed += [each for loose in pieces[::2] for each in _as_words(loose, languages, has_case=has_case)]
    if len(needed := list(dict.fromkeys(needed))) > _MOST_NEEDED:
        raise InputError(
            f"A search takes up to {_MOST_NEEDED} words or phrases, and this has {len(needed)}. "
            "Put a quotation in double quotes. For a whole text, use related."
        )
    return Sought(
        needed=tuple(needed),
        together=tuple(token for word in words for token in word.tokens),
        terms=tuple(dict.fromkeys(term for language in languages for term in terms(text, language))),
    )


def corrected(
    sought: Sought, counts_of: Callable[[Sequence[str]], dict[str, int]], total_of: Callable[[Sought], int]
) -> dict[str, str]:
    """Return, for each word that no document has, the word one slip away that goes best with the others."""
    plain = {each.phrases[0][0]: each.written for each in sought.needed if _may_be_a_slip(each)}
    known = counts_of(list(plain)) if plain else {}
    unknown = [token for token in plain if token not in known][:_MOST_CORRECTED]
    nearby = {token: counts_of(sorted(slips_of(token))) for token in unknown}
    others = tuple(each for each in sought.needed if not (each.phrases and each.phrases[0][0] in unknown))
    corrections = {}
    for token, counts in filter(lambda each: each[1], nearby.items()):
        at = sought.together.index(token)
        before, after = sought.together[:at][-1:], sought.together[at + 1 :][:1]
        fits = {}
        for meant in sorted(counts, key=lambda each: -counts[each])[:_SLIPS_TRIED]:
            pairs = tuple(pair for pair in ((*before, meant), (meant, *after)) if len(pair) > 1)
            asked = [Needed(meant, pairs or ((meant,),))], [Needed(meant, ((meant,),)), *others]
            fits[meant] = [*(total_of(Sought(needed=tuple(each))) for each in asked), counts[meant]]
        corrections[plain[token]] = max(fits, key=fits.__getitem__)
    return corrections


def with_corrections(sought: Sought, corrections: dict[str, str]) -> Sought:
    meant = {each.phrases[0][0]: corrections[each.written] for each in sought.needed if each.written in corrections}
    return replace(
        sought,
        needed=tuple(
            Needed(each.written, ((corrections[each.written],),)) if each.written in corrections else each
            for each in sought.needed
        ),
        together=tuple(meant.get(token, token) for token in sought.together),
        terms=(*sought.terms, *terms(" ".join(corrections.values()))),
    )


def _may_be_a_slip(needed: Needed) -> bool:
    is_one_word = bool(needed.forms) and [len(phrase) for phrase in needed.phrases] == [1]
    return is_one_word and needed.written.isalpha() and len(needed.written) in _CORRECTED_LENGTHS


def _as_phrase(text: str, *, has_case: bool) -> Iterator[Needed]:
    if words := list(words_in(text)):
        yield Needed(text, (tuple(token for word in words for token in word.tokens),))
        yield from (_acronym(text, word) for word in words if word.is_acronym and has_case)


def _as_words(text: str, languages: Sequence[str | None], *, has_case: bool) -> Iterator[Needed]:
    for run in _runs(text):
        written, tokens = text[run[0].start : run[-1].end], tuple(token for word in run for token in word.tokens)
        if len(run) > 1 or is_by_character(tokens[0]):
            yield Needed(written, (tokens,))
        elif run[0].is_acronym and has_case:
            yield _acronym(text, run[0])
        else:
            whole = "".join(tokens)
            forms = tuple(dict.fromkeys(stem_of(whole, language) for language in languages))
            yield Needed(written, tuple(dict.fromkeys([tokens, (whole,)])), forms)


def _runs(text: str) -> list[list[Word]]:
    """Words with nothing between them, as in Chinese, must stand together."""
    runs: list[list[Word]] = []
    for word in (each for each in words_in(text) if each.tokens != (PAUSE,)):
        if runs and runs[-1][-1].end == word.start:
            runs[-1].append(word)
        else:
            runs.append([word])
    return runs


def _acronym(text: str, word: Word) -> Needed:
    return Needed(text[word.start : word.end], (), (as_acronym(word.tokens[0]),))
