"""The subcommands that answer a question: ``related``, ``search``, ``timeline``, ``check`` and ``match``."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO, Literal

from haystack_fbc.cli.parameters import Output
from haystack_fbc.cli.running import (
    import_haystack,
    print_json,
    progress_bar,
    refuse_overwriting,
    refuse_unknown,
    results_to,
    tell,
)
from haystack_fbc.errors import InputError
from haystack_fbc.jobs.checking import check_draft
from haystack_fbc.jobs.conditions import fields_in
from haystack_fbc.jobs.passages import DraftAnswer, suggest_by_passage
from haystack_fbc.jobs.search import SearchRequest, search
from haystack_fbc.jobs.searcher import Answer, Query, QueryOptions, Searcher, SearcherSettings, as_record, match, pasted
from haystack_fbc.jobs.timeline import timeline_of
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.presets import DEFAULT_PRESET, FindName
from haystack_fbc.query import Ranker
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.documents import find_sources, read_documents
from haystack_fbc.readers.opening import files_opened, open_text
from haystack_fbc.readers.papers.bibtex_writer import as_library
from haystack_fbc.readers.row import ReadOptions
from haystack_fbc.stores.engines.connection import is_url
from haystack_fbc.stores.filters import all_of
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.views import page, records, terminal, wording
from haystack_fbc.views.documents import FULL_VIEW


def open_searcher(settings: SearcherSettings) -> closing[Searcher]:
    if is_url(settings.index):
        import_haystack()
    searcher = Searcher(settings)
    warn_about_index(searcher)
    return closing(searcher)


def warn_about_index(searcher: Searcher) -> None:
    """Warn if the index is of an earlier format, or lacks a standing filter's field, which may then hide nothing."""
    index, standing = searcher.index.unfiltered, searcher.settings.standing
    for name in dict.fromkeys(fields_in(standing) if standing else []):
        if not index.has_any({"field": name, "operator": "!=", "value": None}):
            tell(f"Warning: no document has the field {name.removeprefix('meta.')!r}, which --standing-filter names.")
    if index.is_outdated():
        tell("An earlier version built this index. Queries get faster after: haystack-fbc index --upgrade --index DIR")


def show_related(
    settings: SearcherSettings,
    options: QueryOptions,
    output: Output,
    *,
    ids: Sequence[str],
    ids_file: Path | None,
    text: str | None,
    file: Path | None,
    reading: ReadOptions,
    by: Literal["document", "paragraph", "sentence", "gap"],
) -> None:
    """Print the results for the queries of one source. Several ``ids`` share a list, and other queries get one each."""
    queries: list[Query] = [*ids]
    with files_opened() as inputs:
        if ids_file is not None:
            queries += _read_ids(ids_file, reading.encoding)
        if file is not None:
            queries += _read_documents(file, reading)
    refuse_overwriting(output.html, "--html", settings.index, inputs)
    with open_searcher(settings) as searcher, results_to(output.html) as stream:
        _require_ids(searcher, [query for query in queries if isinstance(query, str)])
        if text is not None:
            queries.append(pasted(text, "--text", searcher.paste_format))
        _warn_about_filters(searcher, queries[0], options)
        if output.form == "bibtex":
            options = replace(options, explained=0)
        in_turn = _with_progress(searcher, queries, options, output)
        if by != "document":
            _print_drafts((suggest_by_passage(searcher, query, options, by) for query in in_turn), output, stream)
        elif len(ids) > 1:
            _print_answers([searcher.related_to_all(list(map(str, in_turn)), options)], output, stream)
        else:
            _print_answers((searcher.related(query, options) for query in in_turn), output, stream)


def _print_answers(answers: Iterable[Answer], output: Output, stream: IO[str]) -> None:
    if output.form == "html":
        stream.writelines(page.stream("page.html", FULL_VIEW, answers=answers, fields=output.fields))
    elif output.form == "bibtex":
        stream.write(as_library(paper for answer in answers for paper in answer.related))
    elif output.form == "json":
        for answer in answers:
            print_json(records.answer_record(answer, output.fields, FULL_VIEW))
    else:
        for answer in answers:
            terminal.print_related(answer, output.fields)


def _print_drafts(drafts: Iterable[DraftAnswer], output: Output, stream: IO[str]) -> None:
    if output.form == "html":
        stream.writelines(page.stream("page.html", FULL_VIEW, drafts=drafts, fields=output.fields))
    elif output.form == "bibtex":
        stream.write(as_library(paper for draft in drafts for part in draft.passages for paper in part.related or []))
    else:
        for draft in drafts:
            _print_passages(draft, output)


def _print_passages(draft: DraftAnswer, output: Output) -> None:
    links = []
    for suggestions in draft.passages:
        if suggestions.related is None:
            continue
        links.append(suggestions.links)
        if output.form == "json":
            print_json(records.passage_record(draft.query, suggestions, output.fields, FULL_VIEW))
        else:
            terminal.print_suggestions(suggestions, output.fields)
    if all(own == [] for own in links):
        tell(f"Found nothing more for {draft.query.id or 'the text'} to link to.")


def _warn_about_filters(searcher: Searcher, query: Query, options: QueryOptions) -> None:
    """Say why filters leave few results: nothing passes them, or they ask for papers later than the query."""
    if not options.filters:
        return
    if not searcher.index.has_any(options.filters):
        tell("Warning: no document passes the filters. Names and values must match in letter case.")
    if options.find == "similar" or "meta.date" not in fields_in(options.filters) or not searcher.holds_papers:
        return
    if period := MetaFields().period(searcher.document(query).meta):
        later = {"field": "meta.date", "operator": ">=", "value": period[1].isoformat()}
        if searcher.index.has_any(all_of(options.filters, later)):
            tell(f"A paper of {period[0].year} can cite nothing later, so those are left out. Try --find similar.")


def _with_progress(
    searcher: Searcher, queries: Sequence[Query], options: QueryOptions, output: Output
) -> Iterator[Query]:
    """Yield each query after any warning about it. A progress bar shows unless the results go to the terminal."""
    has_bar = len(queries) > 1 and bool(output.html or not sys.stdout.isatty())
    with progress_bar("Searching", len(queries), shown=has_bar) as advance:
        for query in queries:
            if options.exclude_cited and not MetaFields().cited(searcher.document(query).meta):
                name = query if isinstance(query, str) else query.location
                tell(f"Warning: {name} has no references, so --exclude-cited leaves nothing out.")
            yield query
            advance(1)


def show_search(settings: SearcherSettings, request: SearchRequest, output: Output) -> None:
    with open_searcher(settings) as searcher:
        results = search(searcher, request)
        if output.form == "json":
            print_json(records.search_record(results, output.fields))
        else:
            terminal.print_search(results, output.fields, of_papers=searcher.holds_papers)


def show_timeline(settings: SearcherSettings, id_: str, most: int, output: Output) -> None:
    refuse_overwriting(output.html, "--html", settings.index)
    with open_searcher(settings) as searcher:
        _require_ids(searcher, [id_])
        timeline = timeline_of(searcher, id_, most)
    if output.form == "html":
        with results_to(output.html) as stream:
            stream.writelines(page.stream("timeline.html", FULL_VIEW, timeline=timeline, fields=output.fields))
    elif output.form == "json":
        print_json(records.timeline_record(timeline, output.fields))
    else:
        terminal.print_timeline(timeline, output.fields)


def show_check(settings: SearcherSettings, path: Path, reading: ReadOptions, output: Output) -> bool:
    """Print the findings on a draft's citations. Return whether the library has every key that it cites."""
    with files_opened() as inputs:
        drafts = _read_documents(path, reading)
    refuse_overwriting(output.html, "--html", settings.index, inputs)
    with open_searcher(settings) as searcher, results_to(output.html) as stream:
        checked = [(draft.id, finding) for draft in drafts for finding in check_draft(searcher, draft)]
        findings = [finding for _, finding in checked]
        if output.form == "html":
            stream.writelines(page.stream("findings.html", FULL_VIEW, name=path.name, findings=findings))
        elif output.form == "json":
            for id_, finding in checked:
                print_json({"query": id_} | records.finding_record(finding))
        else:
            terminal.print_findings(findings)
        if output.form != "terminal":
            tell(wording.findings_summary(findings))
    return all(finding.kind != "unknown-key" for finding in findings)


def show_match(
    paths: Sequence[Path],
    reading: ReadOptions,
    output: Output,
    *,
    model: str | None,
    entities: str | None,
    find: FindName | None,
) -> None:
    pair = []
    with files_opened() as inputs:
        for path in paths:
            if len(documents := _read_documents(path, reading)) > 1:
                raise InputError(f"{path} holds {len(documents)} documents, and match compares one with one.")
            pair.append(as_record(documents[0]))
    refuse_overwriting(output.html, "--html", None, inputs)
    ranker = Ranker(Matcher(load_checkpoint(model or DEFAULT_PRESET), Runtime()), "fbc", entities=entities)
    answer = match(ranker, pair[0], pair[1], find)
    if output.form == "html":
        with results_to(output.html) as stream:
            stream.writelines(page.stream("page.html", FULL_VIEW, answers=[answer]))
    elif output.form == "json":
        print_json(records.match_record(answer))
    else:
        terminal.print_match(answer)


def _require_ids(searcher: Searcher, ids: Sequence[str]) -> None:
    known = searcher.index.rows_of(ids)
    refuse_unknown([id_ for id_ in ids if id_ not in known], searcher.settings.index)


def _read_ids(path: Path, encoding: str | None) -> list[str]:
    with open_text(path, encoding) as lines:
        if not (ids := [line.strip() for line in lines if line.strip()]):
            raise InputError(f"{path} holds no ids.")
    return ids


def _read_documents(path: Path, reading: ReadOptions) -> list[FileDocument]:
    """Return the documents of a file or folder that are not empty. There is at least one."""
    sources, others = find_sources([path])
    if others:
        tell(f"Warning: skipped {len(others):,} of no known kind of file. The first is {others[0]}.")
    documents = [document for source in sources for document in read_documents(source, reading)]
    empty = [document.location for document in documents if document.is_empty]
    if len(empty) == len(documents):
        raise InputError(f"{empty[0] if empty else path} has no text and no title.")
    if empty:
        tell(f"Warning: skipped {len(empty):,} with no text and no title. The first is {empty[0]}.")
    return [document for document in documents if not document.is_empty]
