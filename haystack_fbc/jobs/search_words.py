"""Reading what an editor has typed into a search: its words, its quoted phrases, and the slips in it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from haystack_fbc.errors import InputError
from haystack_fbc.stores.word_search import Clause, TextQuery
from haystack_fbc.text.spelling import slips_of
from haystack_fbc.text.terms import STOP_WORDS, terms
from haystack_fbc.text.tokens import PAUSE, Word, as_acronym, is_by_character, stem_of, words_in

MOST_CHARACTERS = 1_000

_QUOTED = re.compile(r'["“„«]([^"“”„«»]*)["”“»]')
_MOST_CLAUSES, _MOST_LANGUAGES = 40, 12
_MOST_CORRECTED, _SLIPS_TRIED = 4, 8
_CORRECTED_LENGTHS = range(4, 25)


def read_search(text: str, languages: Sequence[str | None]) -> TextQuery:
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
    clauses = [each for phrase in pieces[1::2] for each in _as_phrase(phrase, has_case=has_case)]
    clauses += [each for loose in pieces[::2] for each in _as_words(loose, languages, has_case=has_case)]
    if len(clauses := list(dict.fromkeys(clauses))) > _MOST_CLAUSES:
        raise InputError(
            f"A search takes up to {_MOST_CLAUSES} words or phrases, and this has {len(clauses)}. "
            "Put a quotation in double quotes. For a whole text, use related."
        )
    return TextQuery(
        clauses=tuple(clauses),
        together=tuple(token for word in words for token in word.tokens),
        terms=tuple(dict.fromkeys(term for language in languages for term in terms(text, language))),
    )


def corrected(
    query: TextQuery, counts_of: Callable[[Sequence[str]], dict[str, int]], total_of: Callable[[TextQuery], int]
) -> dict[str, str]:
    """Return, for each word that no document has, the word one slip away that goes best with the others."""
    plain = {each.phrases[0][0]: each.written for each in query.clauses if _may_be_a_slip(each)}
    known = counts_of(list(plain)) if plain else {}
    unknown = [token for token in plain if token not in known][:_MOST_CORRECTED]
    nearby = {token: counts_of(sorted(slips_of(token))) for token in unknown}
    others = tuple(each for each in query.clauses if not (each.phrases and each.phrases[0][0] in unknown))
    corrections = {}
    for token, counts in filter(lambda each: each[1], nearby.items()):
        at = query.together.index(token)
        before, after = query.together[:at][-1:], query.together[at + 1 :][:1]
        fits = {}
        for meant in sorted(counts, key=lambda each: -counts[each])[:_SLIPS_TRIED]:
            pairs = tuple(pair for pair in ((*before, meant), (meant, *after)) if len(pair) > 1)
            asked = [Clause(meant, pairs or ((meant,),))], [Clause(meant, ((meant,),)), *others]
            fits[meant] = [*(total_of(TextQuery(clauses=tuple(each))) for each in asked), counts[meant]]
        corrections[plain[token]] = max(fits, key=fits.__getitem__)
    return corrections


def with_corrections(query: TextQuery, corrections: dict[str, str]) -> TextQuery:
    meant = {each.phrases[0][0]: corrections[each.written] for each in query.clauses if each.written in corrections}
    return replace(
        query,
        clauses=tuple(
            Clause(each.written, ((corrections[each.written],),)) if each.written in corrections else each
            for each in query.clauses
        ),
        together=tuple(meant.get(token, token) for token in query.together),
        terms=(*query.terms, *terms(" ".join(corrections.values()))),
    )


def _may_be_a_slip(clause: Clause) -> bool:
    is_one_word = bool(clause.forms) and [len(phrase) for phrase in clause.phrases] == [1]
    return is_one_word and clause.written.isalpha() and len(clause.written) in _CORRECTED_LENGTHS


def _as_phrase(text: str, *, has_case: bool) -> Iterator[Clause]:
    if words := list(words_in(text)):
        yield Clause(text, (tuple(token for word in words for token in word.tokens),))
        yield from (_acronym(text, word) for word in words if word.is_acronym and has_case)


def _as_words(text: str, languages: Sequence[str | None], *, has_case: bool) -> Iterator[Clause]:
    for run in _runs(text):
        written, tokens = text[run[0].start : run[-1].end], tuple(token for word in run for token in word.tokens)
        if len(run) > 1 or is_by_character(tokens[0]):
            yield Clause(written, (tokens,))
        elif run[0].is_acronym and has_case:
            yield _acronym(text, run[0])
        else:
            whole = "".join(tokens)
            forms = tuple(dict.fromkeys(stem_of(whole, language) for language in languages))
            yield Clause(written, tuple(dict.fromkeys([tokens, (whole,)])), forms)


def _runs(text: str) -> list[list[Word]]:
    """Words with nothing between them, as in Chinese, must stand together."""
    runs: list[list[Word]] = []
    for word in (each for each in words_in(text) if each.tokens != (PAUSE,)):
        if runs and runs[-1][-1].end == word.start:
            runs[-1].append(word)
        else:
            runs.append([word])
    return runs


def _acronym(text: str, word: Word) -> Clause:
    return Clause(text[word.start : word.end], (), (as_acronym(word.tokens[0]),))
