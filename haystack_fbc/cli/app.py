"""The subcommands and their options. Each imports its work when it runs, so that help is quick.

``related``, for one, goes on to ``querying.show_related``, then to ``jobs/searcher.py``, and then to ``query.py``.
"""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from haystack_fbc.cli import parameters as common
from haystack_fbc.cli.parameters import at_most_one, columns_of, narrowing, one_model, output_of, printing, settings_of
from haystack_fbc.cli.running import new_app, quick_imports, run

app = new_app("Find the documents that belong with a whole document, and see why.")


@app.command()
def index(
    index: common.Index,
    files: Annotated[list[Path] | None, Argument(help="Files or folders, or - for a feed of JSONL.")] = None,
    preset: common.Preset = None,
    model: common.Model = None,
    entities: common.Entities = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="Make the vectors with this sentence encoder: a hub id or a folder.")
    ] = None,
    sync: Annotated[bool, Option("--sync", help="Also delete the ids that the files no longer hold.")] = False,
    most_deleted: Annotated[
        int | None, Option(min=0, metavar="N", help="The most that a run may delete. By default a tenth, or ten.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Count, show the first document, and change nothing.")] = False,
    rebuild: Annotated[bool, Option("--rebuild", help="Redo all that is stored with these settings.")] = False,
    upgrade: Annotated[
        bool, Option("--upgrade", help="With no files: bring an older index to this version's format.")
    ] = False,
    fill_from: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE", help="A dump of papers, to fill in a library's abstracts and references. May be repeated."
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="GLOB", help="Leave out these files, as in 'v1/*'. May be repeated."),
    ] = None,
    post_type: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another type of WordPress post that is public. May be repeated.")
    ] = None,
    encoding: common.Encoding = None,
    date_order: common.DateOrder = None,
    id_field: common.IdField = None,
    title_field: common.TitleField = None,
    body_field: common.BodyField = None,
    date_field: common.DateField = None,
    revision_field: common.RevisionField = None,
    references_field: common.ReferencesField = None,
    delimiter: common.Delimiter = None,
) -> None:
    """Add documents to an index, or update them. Run it again to finish an interrupted run."""
    with quick_imports():
        from haystack_fbc.cli import indexing
        from haystack_fbc.readers.row import ReadOptions

    at_most_one(rebuild=rebuild, dry_run=dry_run, upgrade=upgrade)
    columns = columns_of(id=id_field, title=title_field, body=body_field, date=date_field)
    columns |= columns_of(revision=revision_field, references=references_field)
    reading = ReadOptions(
        encoding=encoding,
        date_order=date_order,
        delimiter=delimiter,
        columns=columns,
        post_types=tuple(post_type or ()),
    )
    target = indexing.Target(
        index=index, model=one_model(preset, model), entities=entities, encoder=encoder, options=reading
    )
    is_feed = Path("-") in (files or [])
    if fill_from and (not files or is_feed):
        raise typer.BadParameter("--fill-from goes with the library's own file.")
    if exclude and (not files or is_feed):
        raise typer.BadParameter("--exclude goes with a folder.")
    if files and is_feed:
        if len(files) > 1 or sync or dry_run or rebuild:
            raise typer.BadParameter("A feed (-) goes with no file, --sync, --dry-run or --rebuild.")
        indexing.index_feed(target)
    elif files:
        indexing.index_files(
            files,
            target,
            rebuild=rebuild,
            sync=sync,
            dry_run=dry_run,
            dumps=fill_from or [],
            exclude=exclude or [],
            most_deleted=most_deleted,
        )
    elif rebuild and not sync:
        indexing.rebuild_index(target)
    elif upgrade and not sync:
        indexing.upgrade_index(target)
    else:
        raise typer.BadParameter("Name the files to index.")


@app.command()
def related(
    index: common.Index,
    id_: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="A stored document. Several share one list.")
    ] = None,
    ids: Annotated[Path | None, Option(metavar="FILE", help="Stored documents, one id a line.")] = None,
    text: Annotated[str | None, Option(metavar="WORDS", help="The text of a document.")] = None,
    file: Annotated[Path | None, Option("--file", metavar="FILE", help="A file; each row is a query.")] = None,
    all_: Annotated[bool, Option("--all", help="Every stored document. Prints JSON.")] = False,
    find: common.Find = None,
    by: Annotated[
        Literal["document", "paragraph", "sentence", "gap"], Option(help="What gets a list of its own.")
    ] = "document",
    shard: Annotated[str | None, Option(metavar="I/N", help="With --all: do one of N parts, from 1.")] = None,
    changed_since: Annotated[
        str | None, Option(metavar="TIME", help="With --all: redo the lists in --output that changes since affect.")
    ] = None,
    fast: common.Fast = False,
    preset: common.Preset = None,
    model: common.Model = None,
    top_k: Annotated[int, narrowing(min=1, max=10_000, metavar="N", help="How many results.")] = 10,
    min_score: Annotated[float | None, narrowing(min=0, max=1, metavar="X", help="Leave out lower scores.")] = None,
    after: common.After = None,
    before: common.Before = None,
    where: common.Where = None,
    standing_filter: common.StandingFilter = None,
    unpublished: common.Unpublished = False,
    distinct: Annotated[bool, narrowing("--distinct", help="Show only one of several copies of a text.")] = False,
    one_per_event: Annotated[
        bool, narrowing("--one-per-event", help="Show one article for each event, and none on its own.")
    ] = False,
    exclude_cited: Annotated[bool, narrowing("--exclude-cited", help="Leave out the query's references.")] = False,
    as_json: common.Json = False,
    bibtex: Annotated[bool, printing("--bibtex", help="Print the results as BibTeX.")] = False,
    html: common.Html = None,
    fields: common.Fields = "",
    output: Annotated[Path | None, printing(metavar="FILE", help="With --all: write here, resumably.")] = None,
    boxes: Annotated[
        Path | None, printing(metavar="FILE", help="With --all: write a static site's data file, as JSON.")
    ] = None,
    encoding: common.Encoding = None,
    date_order: common.DateOrder = None,
    id_field: common.IdField = None,
    title_field: common.TitleField = None,
    body_field: common.BodyField = None,
    date_field: common.DateField = None,
    references_field: common.ReferencesField = None,
    delimiter: common.Delimiter = None,
) -> None:
    """Show the stored documents that belong with a document."""
    if sum(source is not None for source in (id_, ids, text, file)) + all_ != 1:
        raise typer.BadParameter("Give one of --id, --ids, --text, --file and --all.")
    printed = output_of(as_json, html, fields, bibtex=bibtex)
    at_most_one(all=all_, bibtex=bibtex, html=html)
    at_most_one(all=all_, by=by != "document")
    given_ids = list(dict.fromkeys(id_ or []))
    if len(given_ids) > 1 and by != "document":
        raise typer.BadParameter("--by goes with one --id.")
    if not all_ and (shard or changed_since or output or boxes):
        raise typer.BadParameter("--shard, --changed-since, --output and --boxes go with --all.")
    if boxes and (shard or changed_since or output or unpublished):
        raise typer.BadParameter("--boxes goes with no --shard, --changed-since, --output or --unpublished.")
    if one_per_event and find not in (None, "same-subject", "same-story"):
        raise typer.BadParameter("--one-per-event goes with --find same-subject or same-story.")

    with quick_imports():
        from haystack_fbc.cli.querying import show_related
        from haystack_fbc.jobs.searcher import QueryOptions
        from haystack_fbc.readers.row import ReadOptions
        from haystack_fbc.views.records import check_fields

    check_fields(printed.fields, "--fields")
    columns, model = columns_of(title=title_field, body=body_field, date=date_field), one_model(preset, model)
    settings = settings_of(index, model, standing_filter, fast=fast, unpublished=unpublished, columns=columns)
    options = QueryOptions(
        top_k=top_k,
        min_score=min_score,
        filters=common.filters_of(after, before, where),
        distinct=distinct,
        exclude_cited=exclude_cited,
        find=find,
        one_per_event=one_per_event,
    )
    if boxes:
        from haystack_fbc.cli.precomputing import write_boxes

        write_boxes(settings, options, printed.fields, boxes)
    elif all_:
        from haystack_fbc.cli.precomputing import Job, precompute

        since = common.parse_time(changed_since) if changed_since else None
        precompute(settings, Job(options, printed.fields, common.parse_shard(shard), since), output)
    else:
        columns = columns_of(id=id_field, references=references_field) | columns
        reading = ReadOptions(encoding=encoding, date_order=date_order, delimiter=delimiter, columns=columns)
        show_related(
            settings, options, printed, ids=given_ids, ids_file=ids, text=text, file=file, reading=reading, by=by
        )


@app.command()
def search(
    index: common.Index,
    words: Annotated[list[str], Argument(metavar="WORDS...", help='All must occur. Put a phrase in "double quotes".')],
    order: Annotated[Literal["best", "newest"], Option(help="Which results come first.")] = "best",
    top_k: Annotated[int, narrowing(min=1, max=10_000, metavar="N", help="How many results a page has.")] = 10,
    page: Annotated[int, narrowing(min=1, metavar="N", help="Which page to show.")] = 1,
    after: common.After = None,
    before: common.Before = None,
    where: common.Where = None,
    standing_filter: common.StandingFilter = None,
    unpublished: common.Unpublished = False,
    as_json: common.Json = False,
    fields: common.Fields = "",
    title_field: common.TitleField = None,
    body_field: common.BodyField = None,
    date_field: common.DateField = None,
) -> None:
    """Find the documents whose title or text has some words."""
    with quick_imports():
        from haystack_fbc.cli.querying import show_search
        from haystack_fbc.jobs.search import SearchRequest

    columns = columns_of(title=title_field, body=body_field, date=date_field)
    settings = settings_of(index, None, standing_filter, fast=True, unpublished=unpublished, columns=columns)
    filters = common.filters_of(after, before, where)
    request = SearchRequest(words=" ".join(words), order=order, top_k=top_k, page=page, filters=filters)
    show_search(settings, request, output_of(as_json, fields=fields))


@app.command()
def match(
    first: Annotated[Path, Argument(metavar="A", help="A file with one document.")],
    second: Annotated[Path, Argument(metavar="B", help="Another.")],
    find: common.Relation = None,
    preset: common.Preset = None,
    model: common.Model = None,
    entities: common.Entities = None,
    as_json: common.Json = False,
    html: common.Html = None,
    encoding: common.Encoding = None,
    date_order: common.DateOrder = None,
    title_field: common.TitleField = None,
    body_field: common.BodyField = None,
    date_field: common.DateField = None,
) -> None:
    """Score how well two documents belong together. For citations, A is the one that would cite B."""
    with quick_imports():
        from haystack_fbc.cli.querying import show_match
        from haystack_fbc.readers.row import ReadOptions

    output, model = output_of(as_json, html), one_model(preset, model)
    columns = columns_of(title=title_field, body=body_field, date=date_field)
    reading = ReadOptions(encoding=encoding, date_order=date_order, columns=columns)
    show_match([first, second], reading, output, model=model, entities=entities, find=find)


@app.command()
def check(
    index: common.Index,
    draft: Annotated[Path, Argument(metavar="DRAFT", help="A paper's source.")],
    fast: common.Fast = False,
    preset: common.Preset = None,
    model: common.Model = None,
    as_json: common.Json = False,
    html: Annotated[Path | None, printing(metavar="FILE", help="Write the findings as a page.")] = None,
    encoding: common.Encoding = None,
) -> None:
    """Check a draft's citations against a library. It exits with 1 if the library lacks a key."""
    with quick_imports():
        from haystack_fbc.cli.querying import show_check
        from haystack_fbc.readers.row import ReadOptions

    settings = settings_of(index, one_model(preset, model), None, fast=fast, unpublished=False)
    if not show_check(settings, draft, ReadOptions(encoding=encoding), output_of(as_json, html)):
        raise typer.Exit(1)


@app.command()
def stories(
    index: common.Index,
    state: Annotated[
        Path | None, Option(metavar="FILE", help="Where the stories are kept between runs. By default, with the index.")
    ] = None,
    preset: common.Preset = None,
    model: common.Model = None,
    standing_filter: common.StandingFilter = None,
    unpublished: common.Unpublished = False,
    as_json: common.Json = False,
    title_field: common.TitleField = None,
    body_field: common.BodyField = None,
    date_field: common.DateField = None,
) -> None:
    """Group the whole archive into running stories. A second run places only what is new or changed."""
    with quick_imports():
        from haystack_fbc.cli.grouping import show_stories

    columns, model = columns_of(title=title_field, body=body_field, date=date_field), one_model(preset, model)
    settings = settings_of(index, model, standing_filter, fast=True, unpublished=unpublished, columns=columns)
    show_stories(settings, state, as_json=as_json)


@app.command()
def timeline(
    index: common.Index,
    id_: Annotated[str, Option("--id", metavar="ID", help="A stored article.")],
    fast: common.Fast = False,
    preset: common.Preset = None,
    model: common.Model = None,
    top_k: Annotated[int, narrowing(min=1, metavar="N", help="The most events to show.")] = 12,
    standing_filter: common.StandingFilter = None,
    unpublished: common.Unpublished = False,
    as_json: common.Json = False,
    html: Annotated[Path | None, printing(metavar="FILE", help="Draw it on a page.")] = None,
    fields: common.Fields = "",
    title_field: common.TitleField = None,
    body_field: common.BodyField = None,
    date_field: common.DateField = None,
) -> None:
    """Show an article's running story as its key events, in order."""
    with quick_imports():
        from haystack_fbc.cli.querying import show_timeline

    columns, model = columns_of(title=title_field, body=body_field, date=date_field), one_model(preset, model)
    settings = settings_of(index, model, standing_filter, fast=fast, unpublished=unpublished, columns=columns)
    show_timeline(settings, id_, top_k, output_of(as_json, html, fields))


@app.command()
def duplicates(
    index: common.Index,
    standing_filter: common.StandingFilter = None,
    unpublished: common.Unpublished = False,
    as_json: common.Json = False,
    title_field: common.TitleField = None,
    body_field: common.BodyField = None,
    date_field: common.DateField = None,
) -> None:
    """List the groups of copies in an archive, such as a wire story under several headlines."""
    with quick_imports():
        from haystack_fbc.cli.grouping import show_duplicates

    columns = columns_of(title=title_field, body=body_field, date=date_field)
    settings = settings_of(index, None, standing_filter, fast=True, unpublished=unpublished, columns=columns)
    show_duplicates(settings, as_json=as_json)


@app.command()
def serve(
    index: common.Index,
    port: Annotated[int, Option(min=1, max=65_535, metavar="N", help="The port to listen on.")] = 1416,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site whose pages may call the service. May be repeated.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="On loopback, a proxy's host name. May be repeated.")
    ] = None,
    public_fields: Annotated[
        str | None,
        Option(metavar="A,B", help="The only fields that requests may read or filter on, beside id and title."),
    ] = None,
    access_log: Annotated[
        Path | None, Option(metavar="FILE", help="Add a line for each request, or - for standard error.")
    ] = None,
    fast: common.Fast = False,
    preset: common.Preset = None,
    model: common.Model = None,
    standing_filter: common.StandingFilter = None,
    unpublished: common.Unpublished = False,
    title_field: common.TitleField = None,
    body_field: common.BodyField = None,
    date_field: common.DateField = None,
    id_field: common.IdField = None,
    revision_field: common.RevisionField = None,
    date_order: common.DateOrder = None,
) -> None:
    """Answer over HTTP, with a page at /.

    Set HAYSTACK_FBC_API_KEY to require a key, and HAYSTACK_FBC_WRITE_KEY to write.
    """
    from haystack_fbc.cli.serving import serve_index
    from haystack_fbc.readers.row import ReadOptions

    columns, model = columns_of(title=title_field, body=body_field, date=date_field), one_model(preset, model)
    settings = settings_of(index, model, standing_filter, fast=fast, unpublished=unpublished, columns=columns)
    columns = columns_of(id=id_field, revision=revision_field) | columns
    serve_index(
        settings,
        host=host,
        port=port,
        origins=allow_origin or [],
        hosts=allow_host or [],
        public_fields=None if public_fields is None else common.names_in(public_fields),
        reading=ReadOptions(date_order=date_order, columns=columns),
        access_log=access_log,
    )


@app.command()
def mcp(
    index: common.Index,
    fast: common.Fast = False,
    preset: common.Preset = None,
    model: common.Model = None,
    standing_filter: common.StandingFilter = None,
    unpublished: common.Unpublished = False,
) -> None:
    """Give an agent the tools related, search and timeline, as an MCP server on standard input and output."""
    from haystack_fbc.cli.serving import serve_tools

    serve_tools(settings_of(index, one_model(preset, model), standing_filter, fast=fast, unpublished=unpublished))


@app.command()
def info(index: common.Index, as_json: common.Json = False) -> None:
    """Say what an index holds, and what it was built with."""
    from haystack_fbc.cli.upkeep import show_info

    show_info(index, as_json=as_json)


@app.command()
def delete(
    index: common.Index,
    ids: Annotated[list[str], Argument(metavar="ID...")],
    revision_field: common.RevisionField = None,
) -> None:
    """Remove documents from an index. If any id is unknown, none is removed."""
    from haystack_fbc.cli.upkeep import delete_ids
    from haystack_fbc.readers.row import ReadOptions

    delete_ids(index, ids, ReadOptions(columns=columns_of(revision=revision_field)))


@app.command()
def links(
    index: common.Index,
    id_: Annotated[str | None, Option("--id", metavar="ID", help="The article whose list it is.")] = None,
    pin: Annotated[list[str] | None, Option(metavar="ID", help="Always list this first. May be repeated.")] = None,
    block: Annotated[list[str] | None, Option(metavar="ID", help="Never list this. May be repeated.")] = None,
    clear: Annotated[list[str] | None, Option(metavar="ID", help="Undo a pin or a block. May be repeated.")] = None,
    as_json: common.Json = False,
) -> None:
    """Pin links to an article, or block them from it. With neither, list the pins and blocks."""
    from haystack_fbc.cli.upkeep import change_links, show_links

    at_most_one(pin=pin, block=block, clear=clear)
    if not (targets := pin or block or clear):
        show_links(index, id_, as_json=as_json)
    elif id_ is None:
        raise typer.BadParameter("Name the article with --id.")
    else:
        change_links(index, id_, targets, "pin" if pin else "block" if block else "clear")


@app.command()
def export(
    index: common.Index,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write here, and not to standard output.")] = None,
    backup: Annotated[
        bool, Option("--backup", help="Also write the settings, revisions, deletions, pins, blocks and stories.")
    ] = False,
) -> None:
    """Write every stored document out as JSONL, which index reads again."""
    from haystack_fbc.cli.upkeep import export_documents

    export_documents(index, output, backup=backup)


def _show_version(is_set: bool) -> None:
    if is_set:
        from importlib.metadata import version

        print(version("haystack-fbc"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    run(app, "haystack_fbc")
