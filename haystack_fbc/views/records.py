"""Results as plain JSON values."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from haystack_fbc.errors import InputError
from haystack_fbc.files.bibtex import citation_key
from haystack_fbc.record import Record
from haystack_fbc.text.digest import with_language
from haystack_fbc.text.fields import MetaFields, as_text, at_path

if TYPE_CHECKING:
    from haystack_fbc.querying.passages import Suggestions
    from haystack_fbc.querying.searcher import Answer
    from haystack_fbc.querying.stories import Story
    from haystack_fbc.querying.timeline import Timeline

_OURS = ("score", "evidence", "key", "cited")


def check_fields(fields: Sequence[str], option: str) -> None:
    if taken := [name for name in fields if name in _OURS]:
        raise InputError(f"{option}: a result has its own {taken[0]}. For your column, name meta.{taken[0]}.")


def extra_fields(document: Record, fields: Sequence[str]) -> dict[str, Any]:
    known = {**with_language(document.meta), "content": document.content}
    return {name: at_path(known, name.removeprefix("meta.")) for name in fields if name not in ("id", "title")}


def result_record(document: Record, fields: Sequence[str] = ()) -> dict[str, Any]:
    from haystack_fbc.ranking.evidence import EVIDENCE_KEY

    record = {"id": document.id, "title": _title(document), "score": document.score}
    return record | {"evidence": document.meta[EVIDENCE_KEY]} | extra_fields(document, fields)


def answer_record(answer: "Answer", fields: Sequence[str] = ()) -> dict[str, Any]:
    return {"query": answer.name, "related": [result_record(each, fields) for each in answer.related]}


def match_record(answer: "Answer") -> dict[str, Any]:
    record = result_record(answer.related[0])
    return {name: record[name] for name in ("score", "evidence")}


def passage_record(name: str | None, found: "Suggestions", fields: Sequence[str] = ()) -> dict[str, Any]:
    related = [
        result_record(each, fields) | {"key": citation_key(each.id), "cited": each.id in found.cited}
        for each in found.related or []
    ]
    passage = {"place": found.passage.place, "text": found.passage.text, "cites": list(found.passage.references)}
    return {"query": name, **passage, "related": related}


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
