"""The subcommands that ask about documents. They check their input before they import the models."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal

from haystack_fbc.cli.parameters import Form
from haystack_fbc.cli.running import import_quickly, index_files, progress_bar, refuse_overwriting, results_to, tell
from haystack_fbc.cli.upkeep import refuse_unknown, require_if_folder
from haystack_fbc.errors import InputError
from haystack_fbc.jobs.conditions import fields_in
from haystack_fbc.jobs.requests import Query, QueryOptions, Scope, pasted
from haystack_fbc.presets import DEFAULT_PRESET, FindName
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.documents import find_sources, read_documents
from haystack_fbc.readers.opening import files_opened, open_text
from haystack_fbc.readers.papers.bibtex_writer import as_library
from haystack_fbc.readers.row import ReadOptions
from haystack_fbc.stores.filters import all_of
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.views import records

if TYPE_CHECKING:
    from haystack_fbc.jobs.searcher import Searcher


@dataclass(frozen=True, kw_only=True)
class DisplayOptions:
    form: Form
    file: Path | None = None
    fields: Sequence[str] = ()
    by: Literal["document", "paragraph", "sentence", "gap"] = "document"
    together: bool = False
    """Whether the queries, which are then ids, share one list."""


def open_searcher(scope: Scope) -> "closing[Searcher]":
    require_if_folder(scope.index)
    import_quickly("haystack_fbc.jobs.searcher", scope.index)
    from haystack_fbc.jobs.searcher import Searcher

    tell_about(searcher := Searcher(scope))
    return closing(searcher)


def tell_about(searcher: "Searcher") -> None:
    for name in searcher.unused_fields():
        tell(f"Warning: no document has the field {name.removeprefix('meta.')!r}, which --standing-filter names.")
    if searcher.index.unfiltered.is_outdated():
        tell("An earlier version built this index. Queries get faster after: haystack-fbc index --upgrade --index DIR")


def ids_in(path: Path, encoding: str | None) -> list[str]:
    with open_text(path, encoding) as lines:
        if not (ids := [line.strip() for line in lines if line.strip()]):
            raise InputError(f"{path} holds no ids.")
    return ids


def documents_in(path: Path, options: ReadOptions) -> list[FileDocument]:
    sources, others = find_sources([path])
    if others:
        tell(f"Warning: skipped {len(others):,} of no known kind of file. The first is {others[0]}.")
    documents = [document for source in sources for document in read_documents(source, options)]
    empty = [document.location for document in documents if document.is_empty]
    if len(empty) == len(documents):
        raise InputError(f"{empty[0] if empty else path} has no text and no title.")
    if empty:
        tell(f"Warning: skipped {len(empty):,} with no text and no title. The first is {empty[0]}.")
    return [document for document in documents if not document.is_empty]


def show_related(scope: Scope, queries: Sequence[Query], options: QueryOptions, display: DisplayOptions) -> None:
    with open_searcher(scope) as searcher, results_to(display.file) as file:
        refuse_unknown(searcher.unknown([query for query in queries if isinstance(query, str)]), scope.index)
        queries = [_read_for(searcher, query) for query in queries]
        if options.filters and not searcher.index.has_any(options.filters):
            tell("Warning: no document passes the filters. Names and values must match in letter case.")
        _explain_an_empty_period(searcher, queries, options)
        options = replace(options, explained=0) if display.form == "bibtex" else options
        show = _show_answers if display.by == "document" else _show_passages
        show(searcher, _one_by_one(searcher, queries, options, display), options, display, file)


def _read_for(searcher: "Searcher", query: Query) -> Query:
    """Read ``--text`` again, now that the index says what it is a draft of."""
    if isinstance(query, str) or query.source is None:
        return query
    return pasted(query.source, query.location, searcher.paste_format)


def _explain_an_empty_period(searcher: "Searcher", queries: Sequence[Query], options: QueryOptions) -> None:
    if options.find == "similar" or not options.filters or "meta.date" not in fields_in(options.filters):
        return
    if searcher.holds_papers and (period := MetaFields().period(searcher.document(queries[0]).meta)):
        later = {"field": "meta.date", "operator": ">=", "value": period[1].isoformat()}
        if searcher.index.has_any(all_of(options.filters, later)):
            tell(f"A paper of {period[0].year} can cite nothing later, so those are left out. Try --find similar.")


def _one_by_one(
    searcher: "Searcher", queries: Sequence[Query], options: QueryOptions, display: DisplayOptions
) -> Iterator[Query]:
    has_bar = len(queries) > 1 and bool(display.file or not sys.stdout.isatty())
    with progress_bar("Searching", len(queries), shown=has_bar) as advance:
        for query in queries:
            if options.exclude_cited and not MetaFields().cited(searcher.document(query).meta):
                name = query if isinstance(query, str) else query.location
                tell(f"Warning: {name} has no references, so --exclude-cited leaves nothing out.")
            yield query
            advance(1)


def _show_answers(
    searcher: "Searcher", queries: Iterator[Query], options: QueryOptions, display: DisplayOptions, file: IO[str]
) -> None:
    from haystack_fbc.views import page, terminal

    if display.together:
        answers = iter([searcher.related_to_all(list(map(str, queries)), options)])
    else:
        answers = (searcher.related(query, options) for query in queries)
    if display.form == "html":
        file.writelines(page.render(answers=answers, fields=display.fields))
    elif display.form == "bibtex":
        file.write(as_library(paper for answer in answers for paper in answer.related))
    elif display.form == "json":
        for answer in answers:
            print(json.dumps(records.answer_record(answer, display.fields)), file=file, flush=True)
    else:
        for answer in answers:
            terminal.print_related(answer, display.fields)


def _show_passages(
    searcher: "Searcher", queries: Iterator[Query], options: QueryOptions, display: DisplayOptions, file: IO[str]
) -> None:
    from haystack_fbc.jobs.passages import by_passage
    from haystack_fbc.views import page, terminal

    assert display.by != "document"
    drafts = (by_passage(searcher, query, options, display.by) for query in queries)
    if display.form == "html":
        file.writelines(page.render(drafts=drafts, fields=display.fields))
        return
    if display.form == "bibtex":
        file.write(as_library(paper for draft in drafts for part in draft.passages for paper in part.related or []))
        return
    for draft in drafts:
        linked = []
        for part in (part for part in draft.passages if part.related is not None):
            linked.append(part.links)
            if display.form == "json":
                print(json.dumps(records.passage_record(draft.name, part, display.fields)), file=file, flush=True)
            else:
                terminal.print_suggestions(part, display.fields)
        if all(links == {} for links in linked):
            tell(f"Found nothing more for {draft.name or 'the text'} to link to.")


def show_search(scope: Scope, words: str, display: DisplayOptions, **options: Any) -> None:
    with open_searcher(scope) as searcher:
        from haystack_fbc.jobs.search import Search, search
        from haystack_fbc.views import terminal

        hits = search(searcher, Search(words=words, **options))
        if display.form == "json":
            print(json.dumps(records.search_record(hits, display.fields)))
        else:
            terminal.print_found(hits, display.fields, of_papers=searcher.holds_papers)


def show_check(scope: Scope, path: Path, options: ReadOptions, display: DisplayOptions) -> bool:
    """Return whether the library has every key that the draft cites."""
    with files_opened() as inputs:
        drafts = documents_in(path, options)
    refuse_overwriting(display.file, "--html", [*inputs, *index_files(scope.index)])
    with open_searcher(scope) as searcher, results_to(display.file) as file:
        from haystack_fbc.jobs.checking import check_draft
        from haystack_fbc.views import page, terminal, wording

        checked = [(draft.id, finding) for draft in drafts for finding in check_draft(searcher, draft)]
        findings = [finding for _, finding in checked]
        if display.form == "view":
            terminal.print_findings(findings)
        else:
            lines = ({"query": id_} | records.finding_record(finding) for id_, finding in checked)
            as_json = (json.dumps(line) + "\n" for line in lines)
            file.writelines(page.render_findings(path.name, findings) if display.form == "html" else as_json)
            tell(wording.findings_summary(findings))
    return all(finding.kind != "unknown-key" for finding in findings)


def show_match(
    paths: Sequence[Path],
    options: ReadOptions,
    display: DisplayOptions,
    *,
    model: str | None,
    entities: str | None,
    find: FindName | None,
) -> None:
    pair = []
    with files_opened() as inputs:
        for path in paths:
            if len(documents := documents_in(path, options)) > 1:
                raise InputError(f"{path} holds {len(documents)} documents, and match compares one with one.")
            pair += documents
    refuse_overwriting(display.file, "--html", inputs)
    import_quickly("haystack_fbc.jobs.matching")
    from haystack_fbc.jobs.matching import match
    from haystack_fbc.jobs.searcher import as_record
    from haystack_fbc.models.backends.runner import Runtime
    from haystack_fbc.models.checkpoint import load_checkpoint
    from haystack_fbc.query import Ranker
    from haystack_fbc.ranking.matcher import Matcher
    from haystack_fbc.views import page, terminal

    ranker = Ranker(Matcher(load_checkpoint(model or DEFAULT_PRESET), Runtime()), "fbc", entities=entities)
    answer = match(ranker, as_record(pair[0]), as_record(pair[1]), find)
    if display.form == "html":
        with results_to(display.file) as file:
            file.writelines(page.render(answers=[answer]))
    elif display.form == "json":
        print(json.dumps(records.match_record(answer)))
    else:
        terminal.print_match(answer)
