"""Checking a draft's citations against its library."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.draft_parts import parts_of, sentences_of
from haystack_fbc.jobs.passages import DraftQueries, passages_of
from haystack_fbc.jobs.requests import QueryOptions
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.drafts.draft import Passage
from haystack_fbc.record import Record
from haystack_fbc.text.mentions import has_typed_citation

# A citation fits poorly below a floor plus a share of one paper's chance, since scores run higher in a small library.
# A title alone often hides why a paper is cited, so its limit is a fraction of that.
# All were chosen on dev, so that at most one true citation in twenty scores lower.
_MISFIT_FLOOR, _MISFIT_SHARE, _OF_A_TITLE = 0.0003, 1.2, 0.25
STRONG_SCORE = 0.5

Kind = Literal["unknown-key", "poor-fit", "uncited"]


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: Kind
    sentence: Passage
    key: str | None = None
    """The key as the draft has it. An uncited sentence has none."""
    paper: Record | None = None
    """With its score: the paper that fits poorly, or the one that an uncited sentence might cite."""


def check_draft(searcher: Searcher, draft: FileDocument) -> list[Finding]:
    """Return the findings in the draft's order."""
    if not searcher.holds_papers:
        raise InputError("check needs a library of papers. Index it with --preset citations.")
    whole = searcher.document(draft)
    paragraphs = passages_of(draft, whole)
    ids = searcher.ids_of_keys([key for each in paragraphs for mark in each.marks for key in mark.keys])
    # A paper that is dated after the draft can still suit its sentence.
    checker = _Checker(searcher, replace(whole, meta=whole.meta | {"date": None}), paragraphs, ids)
    return [finding for paragraph in paragraphs for finding in checker.findings(paragraph)]


class _Checker:
    def __init__(
        self, searcher: Searcher, whole: Record, paragraphs: Sequence[Passage], ids: Mapping[str, str]
    ) -> None:
        self._searcher, self._ids = searcher, ids
        self._misfit = _MISFIT_FLOOR + _MISFIT_SHARE / max(searcher.size(), 1)
        self._paragraphs = DraftQueries(searcher, whole, parts_of(paragraphs, "paragraph"))
        sentences = [sentence for each in paragraphs for sentence in sentences_of(each)]
        self._sentences = DraftQueries(searcher, whole, parts_of(sentences, "paragraph"))

    def findings(self, paragraph: Passage) -> Iterator[Finding]:
        cited = self._cited(paragraph)
        in_paragraph = self._scores(self._paragraphs, paragraph, list(cited.values()))
        for sentence in sentences_of(paragraph):
            for key in sentence.needed_keys:
                if key not in self._ids:
                    yield Finding(kind="unknown-key", sentence=sentence, key=key)
            # An author may explain a citation in the sentences around it.
            doubted = {
                key: id_
                for key, id_ in self._cited(sentence).items()
                if self._fits_poorly(id_, in_paragraph.get(id_, 1))
            }
            in_sentence = self._scores(self._sentences, sentence, list(doubted.values()))
            for key, id_ in doubted.items():
                if self._fits_poorly(id_, score := max(in_paragraph[id_], in_sentence.get(id_, 0))):
                    paper = replace(self._searcher.document(id_), score=score)
                    yield Finding(kind="poor-fit", sentence=sentence, key=key, paper=paper)
            is_uncited = not (sentence.references or self._cited(sentence) or has_typed_citation(sentence.text))
            if is_uncited and (query := _query(self._sentences, sentence)):
                best = self._searcher.answer(query, QueryOptions(top_k=1, min_score=STRONG_SCORE)).related
                if best and best[0].id not in cited.values():
                    yield Finding(kind="uncited", sentence=sentence, paper=best[0])

    def _fits_poorly(self, id_: str, score: float) -> bool:
        if score >= self._misfit:
            return False
        return bool(self._searcher.document(id_).content) or score < _OF_A_TITLE * self._misfit

    def _cited(self, passage: Passage) -> dict[str, str]:
        return {key: self._ids[key] for mark in passage.marks for key in mark.keys if key in self._ids}

    def _scores(self, queries: DraftQueries, passage: Passage, ids: Sequence[str]) -> dict[str, float]:
        return self._searcher.scores(query, ids) if ids and (query := _query(queries, passage)) else {}


def _query(queries: DraftQueries, passage: Passage) -> Record | None:
    (part,) = parts_of([passage], "paragraph")
    return queries(part) if part.words else None
