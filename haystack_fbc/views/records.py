"""Results as plain JSON values."""

import math
from collections.abc import Container, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.papers.bibtex_writer import key_of
from haystack_fbc.record import Record
from haystack_fbc.text.authors import authors_of, venue_of
from haystack_fbc.text.digest import with_language
from haystack_fbc.text.fields import MetaFields, as_text, at_path

if TYPE_CHECKING:
    from haystack_fbc.jobs.checking import Finding
    from haystack_fbc.jobs.passages import Suggestions
    from haystack_fbc.jobs.search import SearchResults
    from haystack_fbc.jobs.searcher import Answer
    from haystack_fbc.jobs.stories import Story
    from haystack_fbc.jobs.timeline import Timeline

_OURS = ("score", "evidence", "key", "cited")


def check_fields(fields: Sequence[str], option: str) -> None:
    if taken := [name for name in fields if name in _OURS]:
        raise InputError(f"{option}: a result has its own {taken[0]}. For your column, name meta.{taken[0]}.")


def extra_fields(document: Record, fields: Sequence[str]) -> dict[str, Any]:
    known = {**with_language(document.meta), "content": document.content}
    return {name: _finite(at_path(known, name.removeprefix("meta."))) for name in fields if name not in ("id", "title")}


def _finite(value: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, with ``None``."""
    if isinstance(value, dict):
        return {name: _finite(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def paper_fields(document: Record, public: Container[str] | None = None) -> dict[str, Any]:
    """Return a paper's authors, year, venue and key, from the ``public`` fields or else from all."""
    meta = {name: value for name, value in document.meta.items() if public is None or name in public}
    period = MetaFields().period(meta)
    return {
        "authors": authors_of(meta),
        "year": period[0].year if period else None,
        "venue": venue_of(meta) or None,
        "key": key_of(document.id, document.meta),
    }


def result_record(document: Record, fields: Sequence[str] = ()) -> dict[str, Any]:
    from haystack_fbc.ranking.evidence import EVIDENCE_KEY

    record = {"id": document.id, "title": _title(document), "score": document.score}
    return record | {"evidence": document.meta[EVIDENCE_KEY]} | extra_fields(document, fields)


def answer_record(answer: "Answer", fields: Sequence[str] = (), public: Container[str] | None = None) -> dict[str, Any]:
    return {"query": answer.name, "related": [_result(answer, result, fields, public) for result in answer.related]}


def match_record(answer: "Answer") -> dict[str, Any]:
    record = result_record(answer.related[0])
    return {name: record[name] for name in ("score", "evidence")}


def passage_record(
    name: str | None, suggestions: "Suggestions", fields: Sequence[str] = (), public: Container[str] | None = None
) -> dict[str, Any]:
    related = []
    for result in suggestions.related or []:
        own: dict[str, Any] = {"key": key_of(result.id, result.meta), "cited": result.id in suggestions.cited}
        if link := (suggestions.links or {}).get(result.id):
            own |= {"anchor": list(link.anchor), "anchor_in_source": link.in_source and list(link.in_source)}
        related.append(_result(suggestions, result, fields, public) | own)
    passage = {
        "place": suggestions.passage.place,
        "text": suggestions.passage.text,
        "cites": list(suggestions.passage.references),
    }
    return {"query": name, **passage, "gap": suggestions.gap, "related": related}


def search_record(hits: "SearchResults", fields: Sequence[str] = ()) -> dict[str, Any]:
    results = [
        {"id": match.document.id, "title": _title(match.document), "passage": match.passage}
        | extra_fields(match.document, [f"meta.{name}" if name == "passage" else name for name in fields])
        for match in hits.matches
    ]
    return {"total": hits.total, "results": results, "corrections": hits.corrections}


def finding_record(finding: "Finding") -> dict[str, Any]:
    paper = finding.paper and _paper(finding.paper) | {"score": finding.paper.score}
    sentence = {"place": finding.sentence.place, "text": finding.sentence.text}
    line, column = finding.position[:2] if finding.position else (None, None)
    location = {"file": finding.file, "line": line, "column": column}
    return {
        "kind": finding.kind,
        **location,
        **sentence,
        "key": finding.key,
        "nearest": finding.nearest,
        "paper": paper,
    }


def _result(
    answer: "Answer | Suggestions", document: Record, fields: Sequence[str], public: Container[str] | None = None
) -> dict[str, Any]:
    record = result_record(document, fields)
    if not answer.of_papers:
        return record
    citing = [_paper(answer.citing[id_], public) for id_ in record["evidence"]["cited_by"] if id_ in answer.citing]
    paper = {name: value for name, value in paper_fields(document, public).items() if name not in record}
    return record | paper | {"evidence": record["evidence"] | {"citing_papers": citing}}


def _paper(document: Record, public: Container[str] | None = None) -> dict[str, Any]:
    return {"id": document.id, "title": _title(document), **paper_fields(document, public)}


def story_record(story: "Story", fields: MetaFields) -> dict[str, Any]:
    title = _title(story.typical, fields.title)
    return {"story": story.id, "title": title, "documents": [document.id for document in story.documents]}


def copies_record(documents: Sequence[Record]) -> dict[str, Any]:
    return {"title": _title(documents[0]), "documents": [document.id for document in documents]}


def timeline_record(timeline: "Timeline", fields: Sequence[str] = ()) -> dict[str, Any]:
    events = []
    for event in timeline.events:
        own = {
            "date": date.fromordinal(event.day).isoformat() if event.day else None,
            "id": event.best.id,
            "title": _title(event.best),
            "sentence": event.sentence,
            "documents": event.documents,
        }
        extra = extra_fields(event.best, [f"meta.{name}" if name in own else name for name in fields])
        events.append(own | extra)
    return {"query": timeline.query.id, "events": events}


def _title(document: Record, field: str = "title") -> str | None:
    return as_text(document.meta.get(field)) or None
