"""The options that several commands share, and what they are turned into."""

import codecs
import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer
from typer import Option

from haystack_fbc.errors import InputError
from haystack_fbc.presets import PRESETS, FindName

if TYPE_CHECKING:
    from haystack_fbc.jobs.searcher import SearcherSettings

_READING, _NARROWING, _PRINTING = "Reading files", "Narrowing", "Printing"


def _known_preset(name: str | None) -> str | None:
    if name is not None and name not in PRESETS:
        raise typer.BadParameter(f"{name!r} is not one of {', '.join(PRESETS)}.")
    return name


def _known_encoding(name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
        return None if name is None or codecs.lookup(name).name == "utf-8" else name
    except LookupError as error:
        raise typer.BadParameter(f"{name!r} is not an encoding.") from error


def _one_character(text: str | None) -> str | None:
    mark = "\t" if text in ("tab", "\\t") else text
    if mark is not None and (len(mark) != 1 or mark in '"\r\n'):
        raise typer.BadParameter(f"{text!r} is neither one character nor tab.")
    return mark


def _field(holds: str) -> Any:
    return Option(metavar="NAME", help=f"The field that holds {holds}.", rich_help_panel=_READING)


def narrowing(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=_NARROWING, **settings)


def printing(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=_PRINTING, **settings)


Index = Annotated[str, Option("--index", metavar="DIR|URL", help="The index's folder, or its URL on a search engine.")]
Json = Annotated[bool, printing("--json", help="Print JSON.")]
Html = Annotated[Path | None, printing(metavar="FILE", help="Write a page with the texts side by side.")]
Fast = Annotated[bool, Option("--fast", help="Skip the larger of the two neural networks.")]
Find = Annotated[
    FindName | None, Option(help="What to look for. By default, same-subject in news, and to-cite in papers.")
]
Relation = Annotated[
    FindName | None, Option(help="What to score. By default, same-event in news, and to-cite in papers.")
]
Preset = Annotated[str | None, Option(callback=_known_preset, metavar="NAME", help=f"One of: {', '.join(PRESETS)}.")]
Model = Annotated[str | None, Option(metavar="FOLDER", help="Your own checkpoint, as a folder or a hub id.")]
Entities = Annotated[str | None, Option(metavar="rules|SPACY_MODEL", help="What finds the entities.")]
StandingFilter = Annotated[
    list[str] | None,
    narrowing(
        metavar="CONDITION", help="Hide what fails it, even when asked for by id. Such as desk=sport. May be repeated."
    ),
]
Unpublished = Annotated[
    bool, narrowing("--unpublished", help="Also show drafts, embargoed articles, members' texts and the like.")
]
After = Annotated[str | None, narrowing(metavar="DATE", help="Only documents of this day or later.")]
Before = Annotated[str | None, narrowing(metavar="DATE", help="Only documents of this day or earlier.")]
Where = Annotated[
    list[str] | None, narrowing(metavar="CONDITION", help="Such as desk=city or date<=now. May be repeated.")
]
Fields = Annotated[str, printing(metavar="A,B", help="Add these fields to each result.", show_default=False)]
Encoding = Annotated[
    str | None,
    Option(callback=_known_encoding, metavar="NAME", help="If it is not UTF-8.", rich_help_panel=_READING),
]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, Option(help="How to read 03/04/2025.", rich_help_panel=_READING)]
IdField = Annotated[str | None, _field("the id")]
TitleField = Annotated[str | None, _field("the title")]
BodyField = Annotated[str | None, _field("the text")]
DateField = Annotated[str | None, _field("the date")]
ReferencesField = Annotated[str | None, _field("the ids that it cites")]
Delimiter = Annotated[
    str | None,
    Option(callback=_one_character, metavar="CHARACTER", help="What parts a table's cells.", rich_help_panel=_READING),
]
RevisionField = Annotated[str | None, _field("the time of the last change")]


def names_in(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def columns_of(**names: str | None) -> dict[str, str]:
    """Return the ``--...-field`` options that were given."""
    return {field: name for field, name in names.items() if name}


def settings_of(
    index: str,
    model: str | None,
    standing_filter: list[str] | None,
    *,
    fast: bool,
    unpublished: bool,
    columns: dict[str, str] | None = None,
) -> "SearcherSettings":
    """Return the index, checkpoint and audience that the options name.

    :param columns: The names of the title, body and date. Only an index on a search engine can have others than ours.
    """
    from haystack_fbc.jobs.conditions import parse_conditions
    from haystack_fbc.jobs.searcher import SearcherSettings
    from haystack_fbc.stores.engines.connection import is_url

    return SearcherSettings(
        index=index,
        model=model,
        fast=fast,
        index_fields=columns if columns and is_url(index) else {},
        standing=parse_conditions(standing_filter or [], "--standing-filter"),
        unpublished=unpublished,
    )


def filters_of(after: str | None, before: str | None, where: list[str] | None) -> dict[str, Any] | None:
    from haystack_fbc.jobs.conditions import date_filter, parse_conditions
    from haystack_fbc.stores.filters import all_of

    return all_of(date_filter(after, before, "--"), parse_conditions(where or [], "--where"))


def at_most_one(**options: object) -> None:
    if len(names := [f"--{name.replace('_', '-')}" for name, value in options.items() if value]) > 1:
        raise typer.BadParameter(f"Give {names[0]} or {names[1]}, not both.")


class Output(NamedTuple):
    """How to print the results."""

    form: Literal["terminal", "json", "bibtex", "html"]
    html: Path | None
    fields: list[str]


def output_of(as_json: bool, html: Path | None = None, fields: str = "", *, bibtex: bool = False) -> Output:
    at_most_one(json=as_json, bibtex=bibtex, html=html)
    if html:
        return Output("html", html, names_in(fields))
    if bibtex:
        return Output("bibtex", None, names_in(fields))
    return Output("json" if as_json else "terminal", None, names_in(fields))


def one_model(preset: str | None, model: str | None) -> str | None:
    at_most_one(preset=preset, model=model)
    return preset or model


def parse_shard(text: str | None) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d+)/(\d+)", text or "1/1")
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise typer.BadParameter(f"--shard takes I/N with I from 1 to N, such as 1/4, not {text!r}.")
    return int(parts[1]), int(parts[2])


def parse_time(text: str) -> datetime:
    """Parse the time that ``--changed-since`` gives. A time with no zone is local."""
    from haystack_fbc.text.dates import moment_in

    try:
        return moment_in(text).astimezone()
    except (InputError, ValueError) as error:
        raise InputError(f"--changed-since: {error}") from error
