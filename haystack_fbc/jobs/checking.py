"""Checking a draft's citations against its library."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.citation_keys import cited_ids, nearest_keys
from haystack_fbc.jobs.passages import DraftQueries, parts_of, passages_of, sentences_of
from haystack_fbc.jobs.searcher import QueryOptions, Searcher, without_date
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.drafts.draft import Passage, Position
from haystack_fbc.record import Record
from haystack_fbc.text.authors import has_typed_citation, is_retracted

# A citation fits poorly below a floor plus a share of one paper's chance, since scores run higher in a small library.
# A title alone often hides why a paper is cited, so its limit is a fraction of that.
# All were chosen on dev, so that at most one true citation in twenty scores lower.
_MISFIT_FLOOR, _MISFIT_SHARE, _OF_A_TITLE = 0.0003, 1.2, 0.25
_STRONG_SCORE = 0.5

Kind = Literal["unknown-key", "retracted", "poor-fit", "uncited"]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that is wrong with a sentence's citations, or missing from it."""

    kind: Kind
    sentence: Passage
    draft: str
    """The draft's path, as it was given."""
    key: str | None = None
    """The key as the draft has it. An uncited sentence has none."""
    nearest: str | None = None
    """For an unknown key, the library's that is most like it."""
    paper: Record | None = None
    """The paper that is cited, or the one that an uncited sentence might cite."""

    @property
    def position(self) -> Position | None:
        """Where the key is, or else where the sentence begins. Word and PDF have no lines."""
        return self.sentence.positions.get(self.key or "")

    @property
    def file(self) -> str:
        """The file that holds the sentence, as a tool in the current folder can open it."""
        if not (self.position and (file := self.position.file)):
            return self.draft
        return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)

    @property
    def location(self) -> str:
        """It is ``file:line:column`` where there are lines, which editors and CI can follow."""
        if self.position:
            return f"{self.file}:{self.position.line}:{self.position.column}"
        return f"{self.file}, {self.sentence.place}"


def check_draft(searcher: Searcher, draft: FileDocument) -> list[Finding]:
    """Return the unknown keys, retracted papers, poor fits and uncited sentences, in the draft's order."""
    if not searcher.holds_papers:
        raise InputError("check needs a library of papers. Index it with --preset citations.")
    return list(_Checker(searcher, draft).findings())


class _Checker:
    def __init__(self, searcher: Searcher, draft: FileDocument) -> None:
        whole = searcher.document(draft)
        self._searcher, self._draft = searcher, draft.location
        self._paragraphs = [(paragraph, sentences_of(paragraph)) for paragraph in passages_of(draft, whole)]
        paragraphs = [paragraph for paragraph, _ in self._paragraphs]
        sentences = [sentence for _, sentences in self._paragraphs for sentence in sentences]

        self._ids = cited_ids(searcher.index, paragraphs)
        self._papers = {paper.id: paper for paper in searcher.index.fetch(set(self._ids.values()))}
        unknown = (key for paragraph in paragraphs for key in paragraph.needed_keys if key not in self._ids)
        self._nearest = nearest_keys(searcher.index, unknown)
        self._misfit = _MISFIT_FLOOR + _MISFIT_SHARE / max(searcher.index.count(), 1)
        # A paper that is dated after the draft can still suit its sentence.
        undated = without_date(whole)
        self._paragraph_queries = DraftQueries(searcher, undated, parts_of(paragraphs, "paragraph"))
        self._sentence_queries = DraftQueries(searcher, undated, parts_of(sentences, "paragraph"))

    def findings(self) -> Iterator[Finding]:
        for paragraph, sentences in self._paragraphs:
            cited = list(self._cited(paragraph).values())
            in_paragraph = self._scores(self._paragraph_queries, paragraph, cited)
            for sentence in sentences:
                yield from self._wrong_keys(sentence)
                yield from self._poor_fits(sentence, in_paragraph)
                if paper := self._missing_citation(sentence, cited):
                    yield Finding(kind="uncited", sentence=sentence, draft=self._draft, paper=paper)

    def _wrong_keys(self, sentence: Passage) -> Iterator[Finding]:
        for key in sentence.keys:
            finding = Finding(kind="unknown-key", sentence=sentence, draft=self._draft, key=key)
            if key in self._ids and is_retracted((paper := self._papers[self._ids[key]]).meta):
                yield replace(finding, kind="retracted", paper=paper)
            elif key not in self._ids and key in sentence.needed_keys:
                yield replace(finding, nearest=self._nearest.get(key))

    def _poor_fits(self, sentence: Passage, in_paragraph: dict[str, float]) -> Iterator[Finding]:
        # An author may explain a citation in the sentences around it.
        cited = self._cited(sentence)
        doubted = {key: id_ for key, id_ in cited.items() if self._fits_poorly(id_, in_paragraph.get(id_, 1))}
        in_sentence = self._scores(self._sentence_queries, sentence, list(doubted.values()))
        for key, id_ in doubted.items():
            if self._fits_poorly(id_, score := max(in_paragraph[id_], in_sentence.get(id_, 0))):
                paper = replace(self._papers[id_], score=score)
                yield Finding(kind="poor-fit", sentence=sentence, draft=self._draft, key=key, paper=paper)

    def _missing_citation(self, sentence: Passage, cited_nearby: Sequence[str]) -> Record | None:
        """Return the paper that a sentence with no citation should probably cite."""
        if sentence.references or self._cited(sentence) or has_typed_citation(sentence.text):
            return None
        if not (query := _query(self._sentence_queries, sentence)):
            return None
        best = self._searcher.answer(query, QueryOptions(top_k=1, min_score=_STRONG_SCORE)).related
        return next((paper for paper in best if paper.id not in cited_nearby and not is_retracted(paper.meta)), None)

    def _fits_poorly(self, id_: str, score: float) -> bool:
        return score < self._misfit * (1 if self._papers[id_].content else _OF_A_TITLE)

    def _cited(self, passage: Passage) -> dict[str, str]:
        """Return the id of each key of the passage that the library has."""
        return {key: self._ids[key] for key in passage.keys if key in self._ids}

    def _scores(self, queries: DraftQueries, passage: Passage, ids: Sequence[str]) -> dict[str, float]:
        return self._searcher.citation_scores(query, ids) if ids and (query := _query(queries, passage)) else {}


def _query(queries: DraftQueries, passage: Passage) -> Record | None:
    (part,) = parts_of([passage], "paragraph")
    return queries.query_for(part) if part.words else None
