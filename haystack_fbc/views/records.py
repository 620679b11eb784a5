"""Results as plain JSON values."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from haystack_fbc.errors import InputError
from haystack_fbc.files.bibtex import citation_key
from haystack_fbc.record import Record
from haystack_fbc.text.fields import as_text, at_path

if TYPE_CHECKING:
    from haystack_fbc.querying.passages import Suggestions
    from haystack_fbc.querying.searcher import Answer

_OURS = ("score", "evidence", "key", "cited")


def check_fields(fields: Sequence[str], option: str) -> None:
    if taken := [name for name in fields if name in _OURS]:
        raise InputError(f"{option}: a result has its own {taken[0]}. For your column, name meta.{taken[0]}.")


def extra_fields(document: Record, fields: Sequence[str]) -> dict[str, Any]:
    known = document.meta | {"content": document.content}
    return {name: at_path(known, name.removeprefix("meta.")) for name in fields if name not in ("id", "title")}


def result_record(document: Record, fields: Sequence[str] = ()) -> dict[str, Any]:
    from haystack_fbc.ranking.evidence import EVIDENCE_KEY

    title = as_text(document.meta.get("title")) or None
    record = {"id": document.id, "title": title, "score": document.score, "evidence": document.meta[EVIDENCE_KEY]}
    return record | extra_fields(document, fields)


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
