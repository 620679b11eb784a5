"""``related`` and ``match``. Their input is checked before Haystack is imported, which takes seconds."""

import json
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from haystack_fbc.cli.running import import_haystack, tell
from haystack_fbc.cli.upkeep import existing_index, require_ids
from haystack_fbc.errors import InputError
from haystack_fbc.files.bibtex import as_bibtex
from haystack_fbc.files.columns import FileDocument
from haystack_fbc.files.sources import find_sources
from haystack_fbc.files.documents import headline_meta
from haystack_fbc.files.documents import read_documents
from haystack_fbc.files.opening import open_text
from haystack_fbc.presets import preset_for
from haystack_fbc.text.dates import day_range
from haystack_fbc.text.fields import MetaFields

if TYPE_CHECKING:
    from haystack import Document

Form = Literal["view", "json", "bibtex"]
Query = str | FileDocument
"""A stored document's id, or a document."""


def date_filters(after: str | None, before: str | None) -> dict[str, Any] | None:
    conditions = []
    for option, value, operator, end in (("--after", after, ">=", 0), ("--before", before, "<", 1)):
        if value is not None:
            try:
                conditions.append(
                    {"field": "meta.date", "operator": operator, "value": day_range(value)[end].isoformat()}
                )
            except InputError as error:
                raise InputError(f"{option}: {error}") from error
    if len(conditions) == 2 and conditions[0]["value"] >= conditions[1]["value"]:
        raise InputError(f"--after {after} is later than --before {before}.")
    return {"operator": "AND", "conditions": conditions} if conditions else None


def gather_queries(
    folder: Path, *, id_: str | None, ids: Path | None, text: str | None, file: Path | None, encoding: str | None
) -> Sequence[Query]:
    with existing_index(folder) as database:
        if file is not None:
            return _documents_in(file, encoding)
        if text is not None:
            if not text.strip():
                raise InputError("--text is empty.")
            return [FileDocument(id="", content=text, meta=headline_meta(text), place="--text")]
        wanted = [str(id_)]
        if ids is not None:
            with open_text(ids, encoding) as lines:
                if not (wanted := [line.strip() for line in lines if line.strip()]):
                    raise InputError(f"{ids} holds no ids.")
        with database.reading() as connection:
            require_ids(connection, wanted, folder)
        return wanted


def show_related(
    folder: Path, queries: Sequence[Query], options: dict[str, Any], *, model: str | None, fast: bool, form: Form
) -> None:
    import_haystack()
    from haystack_fbc.cli import views
    from haystack_fbc.cli.progress import progress_bar
    from haystack_fbc.loading import load_pipeline
    from haystack_fbc.stores.faiss_store import FaissStore

    printed: set[str] = set()
    has_bar = len(queries) > 1 and not sys.stdout.isatty()
    with closing(FaissStore(folder)) as store, progress_bar("Searching", len(queries), shown=has_bar) as advance:
        pipeline = load_pipeline(preset_for(model or store._provenance().model), index=store, model=model, fast=fast)
        for query in queries:
            given = {"query_id": query} if isinstance(query, str) else {"query": _as_haystack(query)}
            result = pipeline.run(given | options, include_outputs_from={"preparer"})
            name = query if isinstance(query, str) else query.id or None
            related = result["ranker"]["documents"]
            if options["exclude_cited"] and not MetaFields().cited(result["preparer"]["query"].meta):
                tell(f"Warning: {name or 'the query'} has no references, so --exclude-cited leaves nothing out.")
            if form == "json":
                print(json.dumps({"query": name, "related": [views.as_json(each) for each in related]}), flush=True)
            elif form == "bibtex":
                # BibTeX refuses a key that comes twice.
                print(
                    "".join(f"{as_bibtex(each.id, each.meta)}\n" for each in related if each.id not in printed), end=""
                )
                printed.update(each.id for each in related)
            else:
                views.print_related(name, result["preparer"]["query"], related)
            advance(1)


def show_match(
    first: Path, second: Path, *, model: str | None, entities: str | None, encoding: str | None, as_json: bool
) -> None:
    pair = []
    for path in (first, second):
        if len(documents := _documents_in(path, encoding)) > 1:
            raise InputError(f"{path} holds {len(documents)} documents, and match compares one with one.")
        pair.append(documents[0])

    import_haystack()
    from haystack_fbc.cli import views
    from haystack_fbc.loading import load_pipeline

    # Two files may share a name, and a ranker leaves out a candidate with the query's id.
    query, candidate = (_as_haystack(replace(each, id=side)) for each, side in zip(pair, "AB", strict=True))
    pipeline = load_pipeline(f"{preset_for(model)}-match", model=model, entities=entities)
    if not (results := pipeline.run({"query": query, "documents": [candidate]})["ranker"]["documents"]):
        tell(
            f"Warning: {second} is dated after {first}, which could not have cited it. The score is of the texts alone."
        )
        undated = replace(query, meta=query.meta | {"date": None})
        results = pipeline.run({"query": undated, "documents": [candidate]})["ranker"]["documents"]
    (result,) = results
    if as_json:
        print(json.dumps({"score": result.score, "evidence": views.as_json(result)["evidence"]}))
    else:
        views.print_match(replace(query, id=pair[0].id), replace(result, id=pair[1].id))


def _documents_in(path: Path, encoding: str | None) -> list[FileDocument]:
    documents = [document for source in find_sources([path])[0] for document in read_documents(source, encoding)]
    if empty := [document.place for document in documents if document.is_empty] or ([] if documents else [str(path)]):
        raise InputError(f"{empty[0]} has no text and no title.")
    return documents


def _as_haystack(document: FileDocument) -> "Document":
    from haystack import Document

    return Document(id=document.id, content=document.content, meta=document.meta)
