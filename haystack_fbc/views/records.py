"""Results as plain JSON values."""

import math
from collections.abc import Container, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.papers.bib_entries import key_of
from haystack_fbc.record import Record
from haystack_fbc.text.authors import authors_of, venue_of
from haystack_fbc.text.digest import with_language
from haystack_fbc.text.fields import MetaFields, as_text, at_path

if TYPE_CHECKING:
    from haystack_fbc.jobs.checking import Finding
    from haystack_fbc.jobs.passages import Suggestions
    from haystack_fbc.jobs.search import Found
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
    """JSON has no NaN and no infinity, though a stored field may."""
    if isinstance(value, dict):
        return {name: _finite(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def paper_fields(document: Record, public: Container[str] | None = None) -> dict[str, Any]:
    """:param public: The stored fields that may be shown. The default is all."""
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
    return {"query": answer.name, "related": [_result(answer, each, fields, public) for each in answer.related]}


def match_record(answer: "Answer") -> dict[str, Any]:
    record = result_record(answer.related[0])
    return {name: record[name] for name in ("score", "evidence")}


def passage_record(
    name: str | None, found: "Suggestions", fields: Sequence[str] = (), public: Container[str] | None = None
) -> dict[str, Any]:
    related = []
    for each in found.related or []:
        own: dict[str, Any] = {"key": key_of(each.id, each.meta), "cited": each.id in found.cited}
        if link := (found.links or {}).get(each.id):
            own |= {"anchor": list(link.anchor), "anchor_in_source": link.in_source and list(link.in_source)}
        related.append(_result(found, each, fields, public) | own)
    passage = {"place": found.passage.place, "text": found.passage.text, "cites": list(found.passage.references)}
    return {"query": name, **passage, "gap": found.gap, "related": related}


def search_record(found: "Found", fields: Sequence[str] = ()) -> dict[str, Any]:
    results = [
        {"id": each.document.id, "title": _title(each.document), "passage": each.passage}
        | extra_fields(each.document, [f"meta.{name}" if name == "passage" else name for name in fields])
        for each in found.matches
    ]
    return {"total": found.total, "results": results, "corrections": found.corrections}


def finding_record(finding: "Finding") -> dict[str, Any]:
    paper = finding.paper and _paper(finding.paper) | {"score": finding.paper.score}
    sentence = {"place": finding.sentence.place, "text": finding.sentence.text}
    return {"kind": finding.kind, **sentence, "key": finding.key, "paper": paper}


def _result(
    found: "Answer | Suggestions", document: Record, fields: Sequence[str], public: Container[str] | None = None
) -> dict[str, Any]:
    record = result_record(document, fields)
    if not found.of_papers:
        return record
    citing = [_paper(found.citing[id_], public) for id_ in record["evidence"]["cited_by"] if id_ in found.citing]
    paper = {name: value for name, value in paper_fields(document, public).items() if name not in record}
    return record | paper | {"evidence": record["evidence"] | {"citing_papers": citing}}


def _paper(document: Record, public: Container[str] | None = None) -> dict[str, Any]:
    return {"id": document.id, "title": _title(document), **paper_fields(document, public)}


def story_record(story: "Story", fields: MetaFields) -> dict[str, Any]:
    title = _title(story.typical, fields.title)
    return {"story": story.id, "title": title, "documents": [each.id for each in story.documents]}


def copies_record(documents: Sequence[Record]) -> dict[str, Any]:
    return {"title": _title(documents[0]), "documents": [each.id for each in documents]}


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
