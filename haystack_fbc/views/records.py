"""Results as JSON values, which the command prints and the service sends."""

import math
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from haystack_fbc.errors import InputError
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.record import Record
from haystack_fbc.text.digest import with_language
from haystack_fbc.text.fields import MetaFields, as_text, at_path
from haystack_fbc.views.documents import FULL_VIEW, DocumentView

if TYPE_CHECKING:
    from haystack_fbc.jobs.checking import Finding
    from haystack_fbc.jobs.passages import Suggestions
    from haystack_fbc.jobs.search import SearchResults
    from haystack_fbc.jobs.searcher import Answer
    from haystack_fbc.jobs.stories import Story
    from haystack_fbc.jobs.timeline import Timeline

_RESULT_KEYS = ("score", "evidence", "key", "cited")


def check_fields(fields: Sequence[str], option: str) -> None:
    """Refuse a field whose name a result already has as a key."""
    if taken := [name for name in fields if name in _RESULT_KEYS]:
        raise InputError(f"{option}: a result has its own {taken[0]}. For your column, name meta.{taken[0]}.")


def extra_fields(document: Record, fields: Sequence[str]) -> dict[str, Any]:
    """Return the stored fields that the user asked for. The caller checks that they are public."""
    known = {**with_language(document.meta), "content": document.content}
    return {name: _finite(at_path(known, name.removeprefix("meta."))) for name in fields if name not in ("id", "title")}


def _finite(value: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, with ``None``."""
    if isinstance(value, dict):
        return {name: _finite(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def answer_record(answer: "Answer", fields: Sequence[str], view: DocumentView) -> dict[str, Any]:
    query = [query.id for query in answer.queries] if answer.other_queries else answer.query.id or None
    return {"query": query, "related": [_result(answer, result, fields, view) for result in answer.related]}


def match_record(answer: "Answer") -> dict[str, Any]:
    (result,) = answer.related
    return {"score": result.score, "evidence": result.meta[EVIDENCE_KEY]}


def passage_record(
    draft: Record, suggestions: "Suggestions", fields: Sequence[str], view: DocumentView
) -> dict[str, Any]:
    related = [
        _result(suggestions, result, fields, view) | {"key": view.key(result), "cited": result.id in suggestions.cited}
        for result in suggestions.related or []
    ]
    for record, link in zip(related, suggestions.links or [], strict=False):
        record |= {"anchor": list(link.anchor), "anchor_in_source": link.in_source and list(link.in_source)}
    return {
        "query": draft.id or None,
        "place": suggestions.passage.place,
        "text": suggestions.passage.text,
        "cites": list(suggestions.passage.references),
        "gap": suggestions.gap,
        "related": related,
    }


def _result(
    answer: "Answer | Suggestions", result: Record, fields: Sequence[str], view: DocumentView
) -> dict[str, Any]:
    evidence = result.meta[EVIDENCE_KEY]
    record = {"id": result.id, "title": _title(result), "score": result.score, "evidence": evidence}
    record |= extra_fields(result, fields)
    if not answer.of_papers:
        return record
    citing = [_paper(answer.citing[id_], view) for id_ in evidence["cited_by"] if id_ in answer.citing]
    paper = {name: value for name, value in view.paper_fields(result).items() if name not in record}
    return record | paper | {"evidence": evidence | {"citing_papers": citing}}


def _paper(paper: Record, view: DocumentView) -> dict[str, Any]:
    return {"id": paper.id, "title": _title(paper), **view.paper_fields(paper)}


def search_record(results: "SearchResults", fields: Sequence[str]) -> dict[str, Any]:
    hits = [
        {"id": hit.document.id, "title": _title(hit.document), "passage": hit.passage}
        | extra_fields(hit.document, [f"meta.{name}" if name == "passage" else name for name in fields])
        for hit in results.hits
    ]
    return {"total": results.total, "results": hits, "corrections": results.corrections}


def finding_record(finding: "Finding") -> dict[str, Any]:
    line, column = finding.position[:2] if finding.position else (None, None)
    return {
        "kind": finding.kind,
        "file": finding.file,
        "line": line,
        "column": column,
        "place": finding.sentence.place,
        "text": finding.sentence.text,
        "key": finding.key,
        "nearest": finding.nearest,
        "paper": finding.paper and _paper(finding.paper, FULL_VIEW) | {"score": finding.paper.score},
    }


def story_record(story: "Story", fields: MetaFields) -> dict[str, Any]:
    title = _title(story.typical, fields.title)
    return {"story": story.id, "title": title, "documents": [document.id for document in story.documents]}


def copies_record(documents: Sequence[Record]) -> dict[str, Any]:
    return {"title": _title(documents[0]), "documents": [document.id for document in documents]}


def timeline_record(timeline: "Timeline", fields: Sequence[str]) -> dict[str, Any]:
    events = []
    for event in timeline.key_events:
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
