"""Full-text search: parsing what was typed, correcting typos, and choosing each hit's passage."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.record import Record
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.interface import Clause, Part, TextQuery
from haystack_fbc.text.authors import authors_of
from haystack_fbc.text.cleaning import as_read, blank_markup, squeeze
from haystack_fbc.text.digest import detected_language, digest_meta
from haystack_fbc.text.fields import as_text
from haystack_fbc.text.sentences import Span, split_sentences
from haystack_fbc.text.terms import STOP_WORDS, single_edits, terms
from haystack_fbc.text.tokens import PAUSE, Word, as_acronym, forms_of, is_by_character, stem_of, words_in

Order = Literal["best", "newest"]

_QUOTED = re.compile(r'["“„«]([^"“”„«»]*)["”“»]')
_MOST_CLAUSES, _MOST_LANGUAGES = 40, 12
_MOST_CORRECTED, _EDITS_TRIED = 4, 8
_CORRECTED_LENGTHS = range(4, 25)
# A paper is asked for as it is cited, and its list of authors has none of these words.
_BETWEEN_AUTHORS = re.compile(r"\b(?:et\.? al|and (?:colleagues|co-?workers|others)|and)\b|(?<=\w)['’]s\b")
_MOST_CHARACTERS = 1_000
_PASSAGE_CHARACTERS, _BEFORE_A_MATCH = 260, 70
_SEARCHED_FOR_A_PASSAGE = 200_000


@dataclass(frozen=True, kw_only=True)
class SearchRequest:
    words: str
    order: Order = "best"
    page: int = 1
    top_k: int = 10
    filters: Filters = None
    shows_any_sentence: bool = True
    """If false, a passage is one of the key sentences, which evidence shows too."""
    finds_authors: bool = True
    """Whether a library's authors, years and keys are searched too."""


@dataclass(frozen=True)
class Hit:
    document: Record
    passage: str
    marks: list[Span]
    """Where the words are in the passage."""


@dataclass(frozen=True, kw_only=True)
class SearchResults:
    request: SearchRequest
    total: int
    hits: list[Hit]
    """Those of the requested page."""
    corrections: dict[str, str]
    """For each word that no document has, the word that was found in its place."""

    @property
    def skipped(self) -> int:
        """How many hits the earlier pages hold."""
        return (self.request.page - 1) * self.request.top_k

    @property
    def has_more(self) -> bool:
        return self.skipped + len(self.hits) < self.total


def search(searcher: Searcher, request: SearchRequest) -> SearchResults:
    """Find the documents that have all the words. If none has, try again with the typos corrected."""
    index, count = searcher.index, request.page * request.top_k
    has_authors = request.finds_authors and searcher.holds_papers
    parts: tuple[Part, ...] = ("title", "text", "about") if has_authors else ("title", "text")

    def total_of(query: TextQuery) -> int:
        return index.full_text_search(query, parts, None, 0).total

    counted = sorted(index.term_counts().languages, key=lambda count: -count.documents)
    query = _parse(request.words, [count.language for count in counted] or [None], has_authors=has_authors)
    query = replace(query, is_newest_first=request.order == "newest")
    typos: dict[str, str] = {}
    ranking = index.full_text_search(query, parts, request.filters, count)
    is_nowhere = not ranking.total and not (request.filters and total_of(query))
    if is_nowhere and (typos := _typo_corrections(query, partial(index.document_frequencies, parts=parts), total_of)):
        query = _with_corrections(query, typos)
        ranking = index.full_text_search(query, parts, request.filters, count)
    documents = index.fetch(ranking.ids[count - request.top_k :])
    hits = [_hit(document, query, any_sentence=request.shows_any_sentence) for document in documents]
    corrections = {word: _as_written(token, hits) for word, token in typos.items()}
    return SearchResults(request=request, total=ranking.total, hits=hits, corrections=corrections)


def _hit(document: Record, query: TextQuery, *, any_sentence: bool) -> Hit:
    """Return a document with the first of its sentences that has most of the phrases and words."""
    language = detected_language(document.meta)
    text = blank_markup(as_read((document.content or "")[:_SEARCHED_FOR_A_PASSAGE], document.meta))
    keys = digest_meta(document.meta).get("sentences", [])
    spans = split_sentences(text, language) if any_sentence else list(map(Span, keys[::2], keys[1::2]))
    passage, most = "", -1
    for sentence in (squeeze(text[start:end]) for start, end in spans):
        if (count := sum(map(bool, _spans_by_clause(sentence, query, language)))) > most:
            passage, most = sentence, count
        if most == len(query.clauses):
            break
    if len(passage) > _PASSAGE_CHARACTERS:
        passage = _excerpt(passage, min(_marks(passage, query, language), default=Span(0, 0)).start)
    return Hit(document, passage, _marks(passage, query, language))


def _excerpt(sentence: str, offset: int) -> str:
    """Cut a long sentence down to the whole words around an offset."""
    start = max(min(offset - _BEFORE_A_MATCH, len(sentence) - _PASSAGE_CHARACTERS), 0)
    start = sentence.rfind(" ", max(start - _BEFORE_A_MATCH, 0), start) + 1 or start
    end = start + _PASSAGE_CHARACTERS
    ending = sentence[start:] if end >= len(sentence) else f"{sentence[start:end].rsplit(' ', 1)[0]}…"
    return f"…{ending}" if start else ending


def _spans_by_clause(text: str, query: TextQuery, language: str | None) -> list[list[Span]]:
    """Return, for each of the query's clauses, where the text has it."""
    words = list(words_in(text))
    owners = [word for word in words for _ in word.tokens]
    tokens = tuple(token for word in words for token in word.tokens)
    forms = [forms_of(word.tokens, word.is_acronym, language) for word in words]
    return [
        [Span(word.start, word.end) for word, own in zip(words, forms, strict=True) if not own.isdisjoint(clause.forms)]
        + [
            Span(owners[at].start, owners[at + len(phrase) - 1].end)
            for phrase in clause.phrases
            for at, token in enumerate(tokens)
            if token == phrase[0] and tokens[at : at + len(phrase)] == phrase
        ]
        for clause in query.clauses
    ]


def _marks(passage: str, query: TextQuery, language: str | None) -> list[Span]:
    """Return the spans to highlight, with those that overlap joined."""
    joined: list[Span] = []
    for span in sorted(span for spans in _spans_by_clause(passage, query, language) for span in spans):
        if joined and span.start <= joined[-1].end:
            joined[-1] = Span(joined[-1].start, max(span.end, joined[-1].end))
        else:
            joined.append(span)
    return joined


def _as_written(token: str, hits: Sequence[Hit]) -> str:
    """Return a token as the hits spell it, with its capitals and accents."""
    for hit in hits:
        text = " ".join([as_text(hit.document.meta.get("title")), hit.passage, *authors_of(hit.document.meta)])
        for word in words_in(text):
            if word.tokens == (token,):
                return text[word.start : word.end]
    return token


def _parse(text: str, languages: Sequence[str | None], *, has_authors: bool) -> TextQuery:
    """Turn what was typed into clauses.

    :param languages: Those of the archive, the commonest first.
    """
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"A search takes up to {_MOST_CHARACTERS:,} characters. For a whole text, use related.")
    if not (words := list(words_in(text))):
        raise InputError("Give some words to search for.")
    # In a headline that is all in capitals, they do not mark an acronym.
    has_case = not (text.isupper() and any(len(token) > 5 for word in words for token in word.tokens))
    languages, pieces = languages[:_MOST_LANGUAGES], _QUOTED.split(text)
    if len(words) > 1 and all(word.tokens[0] in STOP_WORDS and not word.is_acronym for word in words):
        # Words as common as "The Who" can only be meant as a phrase.
        pieces = ["", text]
    elif has_authors and any(words_in(_BETWEEN_AUTHORS.sub(" ", text))):
        pieces[::2] = [_BETWEEN_AUTHORS.sub(" ", loose) for loose in pieces[::2]]
    clauses = [clause for phrase in pieces[1::2] for clause in _phrase_clauses(phrase, has_case=has_case)]
    clauses += [clause for loose in pieces[::2] for clause in _word_clauses(loose, languages, has_case=has_case)]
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


def _typo_corrections(
    query: TextQuery, counts_of: Callable[[Sequence[str]], dict[str, int]], total_of: Callable[[TextQuery], int]
) -> dict[str, str]:
    """Return, for each word that no document has, the word one edit away that goes best with the others."""
    plain = {clause.phrases[0][0]: clause.written for clause in query.clauses if _may_be_a_typo(clause)}
    known = counts_of(list(plain)) if plain else {}
    unknown = [token for token in plain if token not in known][:_MOST_CORRECTED]
    nearby = {token: counts_of(sorted(single_edits(token))) for token in unknown}
    others = tuple(clause for clause in query.clauses if not (clause.phrases and clause.phrases[0][0] in unknown))
    corrections = {}
    for token, counts in nearby.items():
        if not counts:
            continue
        at = query.together.index(token)
        before, after = query.together[:at][-1:], query.together[at + 1 :][:1]
        # The best word stands most often beside its neighbours, then with the other words, then anywhere.
        fits = {}
        for meant in sorted(counts, key=lambda word: -counts[word])[:_EDITS_TRIED]:
            pairs = tuple(pair for pair in ((*before, meant), (meant, *after)) if len(pair) > 1)
            trials = [Clause(meant, pairs or ((meant,),))], [Clause(meant, ((meant,),)), *others]
            fits[meant] = [*(total_of(TextQuery(clauses=tuple(clauses))) for clauses in trials), counts[meant]]
        corrections[plain[token]] = max(fits, key=fits.__getitem__)
    return corrections


def _with_corrections(query: TextQuery, corrections: dict[str, str]) -> TextQuery:
    meant = {
        clause.phrases[0][0]: corrections[clause.written] for clause in query.clauses if clause.written in corrections
    }
    return replace(
        query,
        clauses=tuple(
            Clause(clause.written, ((corrections[clause.written],),)) if clause.written in corrections else clause
            for clause in query.clauses
        ),
        together=tuple(meant.get(token, token) for token in query.together),
        terms=(*query.terms, *terms(" ".join(corrections.values()))),
    )


def _may_be_a_typo(clause: Clause) -> bool:
    is_one_word = bool(clause.forms) and [len(phrase) for phrase in clause.phrases] == [1]
    return is_one_word and clause.written.isalpha() and len(clause.written) in _CORRECTED_LENGTHS


def _phrase_clauses(text: str, *, has_case: bool) -> Iterator[Clause]:
    if words := list(words_in(text)):
        yield Clause(text, (tuple(token for word in words for token in word.tokens),))
        yield from (_acronym_clause(text, word) for word in words if word.is_acronym and has_case)


def _word_clauses(text: str, languages: Sequence[str | None], *, has_case: bool) -> Iterator[Clause]:
    for run in _runs(text):
        written, tokens = text[run[0].start : run[-1].end], tuple(token for word in run for token in word.tokens)
        if len(run) > 1 or is_by_character(tokens[0]):
            yield Clause(written, (tokens, *_formula_spellings(tokens)))
        elif run[0].is_acronym and has_case:
            yield _acronym_clause(text, run[0])._replace(phrases=_formula_spellings(tokens))
        else:
            whole = "".join(tokens)
            forms = tuple(dict.fromkeys(stem_of(whole, language) for language in languages))
            yield Clause(written, tuple(dict.fromkeys([tokens, (whole,), *_formula_spellings(tokens)])), forms)


def _formula_spellings(tokens: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    """Return the tokens of both "CO2" and "CO₂", for either. A raised or lowered digit is a token of its own."""
    whole = "".join(tokens)
    if not (whole.isascii() and whole.isalnum()) or whole.isalpha() or whole.isdigit():
        return ()
    return (whole,), tuple(re.findall(r"\d|\D+", whole))


def _runs(text: str) -> list[list[Word]]:
    """Group the words that have nothing between them, as in Chinese. Each group is sought as a phrase."""
    runs: list[list[Word]] = []
    for word in (word for word in words_in(text) if word.tokens != (PAUSE,)):
        if runs and runs[-1][-1].end == word.start:
            runs[-1].append(word)
        else:
            runs.append([word])
    return runs


def _acronym_clause(text: str, word: Word) -> Clause:
    return Clause(text[word.start : word.end], (), (as_acronym(word.tokens[0]),))
