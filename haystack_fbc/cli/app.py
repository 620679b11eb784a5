"""The haystack-fbc command. Each subcommand imports its work when it runs, so that help is quick."""

import codecs
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from haystack_fbc.cli.running import new_app, run
from haystack_fbc.presets import PRESETS

app = new_app("Find the documents that belong with a whole document, and see why.")


def _known_preset(name: str | None) -> str | None:
    if name is not None and name not in PRESETS:
        raise typer.BadParameter(f"{name!r} is not one of {', '.join(PRESETS)}.")
    return name


def _known_encoding(name: str | None) -> str | None:
    try:
        return None if name is None or codecs.lookup(name).name == "utf-8" else name
    except LookupError as error:
        raise typer.BadParameter(f"{name!r} is not an encoding.") from error


Index = Annotated[Path, Option("--index", metavar="DIR", help="The index's folder.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Preset = Annotated[str | None, Option(callback=_known_preset, help=f"One of: {', '.join(PRESETS)}.")]
Model = Annotated[str | None, Option(metavar="FOLDER", help="Your own checkpoint, as a folder or a hub id.")]
Entities = Annotated[str | None, Option(metavar="rules|SPACY_MODEL", help="What finds the entities.")]
Encoding = Annotated[str | None, Option(callback=_known_encoding, help="The files' encoding, if it is not UTF-8.")]


@app.command()
def index(
    index: Index,
    files: Annotated[list[Path] | None, Argument(help="JSONL, JSON, CSV, BibTeX or text files, or folders.")] = None,
    preset: Preset = None,
    model: Model = None,
    entities: Entities = None,
    encoding: Encoding = None,
    rebuild: Annotated[bool, Option("--rebuild", help="Redo all that is stored with these settings.")] = False,
) -> None:
    """Add documents to an index, or update them. Run it again to finish an interrupted run."""
    from haystack_fbc.cli.indexing import index_files

    if not files and not rebuild:
        raise typer.BadParameter("Name the files to index.")
    index_files(
        files or [], index, model=_one_model(preset, model), entities=entities, encoding=encoding, rebuild=rebuild
    )


@app.command()
def related(
    index: Index,
    id_: Annotated[str | None, Option("--id", metavar="ID", help="A stored document.")] = None,
    ids: Annotated[Path | None, Option(metavar="FILE", help="Stored documents, one id a line.")] = None,
    text: Annotated[str | None, Option(help="The text of a document.")] = None,
    file: Annotated[Path | None, Option("--file", metavar="FILE", help="A file; each row is a query.")] = None,
    top_k: Annotated[int, Option(min=1, max=10_000, metavar="N", help="How many results.")] = 10,
    min_score: Annotated[float | None, Option(min=0, max=1, metavar="X", help="Leave out lower scores.")] = None,
    after: Annotated[str | None, Option(metavar="DATE", help="Only documents of this day or later.")] = None,
    before: Annotated[str | None, Option(metavar="DATE", help="Only documents of this day or earlier.")] = None,
    fast: Annotated[bool, Option("--fast", help="Stop after the light ranker.")] = False,
    distinct: Annotated[bool, Option("--distinct", help="Show only one of several copies of a text.")] = False,
    exclude_cited: Annotated[bool, Option("--exclude-cited", help="Leave out the query's own references.")] = False,
    model: Model = None,
    encoding: Encoding = None,
    as_json: Json = False,
    bibtex: Annotated[bool, Option("--bibtex", help="Print the results as BibTeX.")] = False,
) -> None:
    """Show the stored documents that belong with a document."""
    from haystack_fbc.cli import querying

    if sum(given is not None for given in (id_, ids, text, file)) != 1:
        raise typer.BadParameter("Give one of --id, --ids, --text and --file.")
    if as_json and bibtex:
        raise typer.BadParameter("Give --json or --bibtex, not both.")
    options = {
        "top_k": top_k,
        "score_threshold": min_score,
        "filters": querying.date_filters(after, before),
        "distinct": distinct,
        "exclude_cited": exclude_cited,
    }
    queries = querying.gather_queries(index, id_=id_, ids=ids, text=text, file=file, encoding=encoding)
    form: querying.Form = "json" if as_json else "bibtex" if bibtex else "view"
    querying.show_related(index, queries, options, model=model, fast=fast, form=form)


@app.command()
def match(
    first: Annotated[Path, Argument(metavar="A", help="A file with one document.")],
    second: Annotated[Path, Argument(metavar="B", help="Another.")],
    preset: Preset = None,
    model: Model = None,
    entities: Entities = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Score how well two documents belong together. For citations, A is the one that would cite B."""
    from haystack_fbc.cli.querying import show_match

    show_match(first, second, model=_one_model(preset, model), entities=entities, encoding=encoding, as_json=as_json)


@app.command()
def info(index: Index, as_json: Json = False) -> None:
    """Say what an index holds, and what it was built with."""
    from haystack_fbc.cli.upkeep import show_info

    show_info(index, as_json=as_json)


@app.command()
def delete(index: Index, ids: Annotated[list[str], Argument(metavar="ID...")]) -> None:
    """Remove documents from an index. If any id is unknown, none is removed."""
    from haystack_fbc.cli.upkeep import delete_ids

    delete_ids(index, ids)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("haystack-fbc"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def _one_model(preset: str | None, model: str | None) -> str | None:
    if preset and model:
        raise typer.BadParameter("Give --preset or --model, not both.")
    return preset or model


def main() -> None:
    run(app, "haystack_fbc")
