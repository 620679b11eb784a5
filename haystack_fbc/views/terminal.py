"""Results in a terminal. Users' text goes through ``Text``, so that none of it is markup."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from haystack_fbc.files.bibtex import citation_key
from haystack_fbc.querying.passages import Suggestions
from haystack_fbc.querying.searcher import Answer
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import printable, prose
from haystack_fbc.text.fields import as_text
from haystack_fbc.views.records import extra_fields
from haystack_fbc.views.wording import LIKELY, POSSIBLE, copy_note, day_of, reasons, shorten, title_of, verdict

_MAX_WIDTH = 110
_EXCERPT = 180
_ENTITIES_SHOWN = 5


def print_related(answer: Answer, fields: Sequence[str]) -> None:
    _print(Text.assemble("Related to: ", _heading(answer.query, answer.name)), "")
    for rank, document in enumerate(answer.related):
        # Unlikely results get only one line each, so that the likely ones stand out.
        explained = rank == 0 or (document.score or 0) >= POSSIBLE
        table = _result(document, _heading(document, document.id), fields)
        if note := copy_note(document.meta[EVIDENCE_KEY]):
            table.add_row("", Text(note, "magenta"))
        elif explained:
            table.add_row("", _evidence(document.meta[EVIDENCE_KEY], ("This", "That")))
        if explained or rank == len(answer.related) - 1:
            _print(table, "")
        else:
            _print(table)
    if not answer.related:
        _print("Nothing related was found.", "")


def print_suggestions(found: Suggestions, fields: Sequence[str]) -> None:
    place, text = printable(found.passage.place), shorten(prose(found.passage.text), _EXCERPT)
    _print(Text(place, "cyan"), Text(text, "italic"))
    for document in found.related or []:
        heading = _heading(document, citation_key(document.id))
        if document.id in found.cited:
            heading.append("  already cited", "green")
        _print(_result(document, heading, fields))
    if found.related:
        _print("")
    else:
        _print("Nothing related was found.", "")


def print_match(answer: Answer) -> None:
    first, (second,) = answer.query, answer.related
    table = _grid()
    table.add_row(_score(second.score or 0), Text(verdict(second.score or 0), "bold"))
    table.add_row("A", _heading(first, first.id))
    table.add_row("B", _heading(second, second.id))
    table.add_row("", _evidence(second.meta[EVIDENCE_KEY], ("A", "B")))
    _print(table)


def _print(*blocks: RenderableType) -> None:
    console = Console(width=min(Console().width, _MAX_WIDTH), highlight=False)
    with console.capture() as drawn:
        console.print(Group(*blocks))
    # Tables pad every line to their width, which shows once the output is pasted somewhere.
    print(*(line.rstrip() for line in drawn.get().splitlines()), sep="\n")


def _grid() -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    return table


def _score(score: float) -> Text:
    return Text(f"{score:.2f}", "bold green" if score >= LIKELY else "yellow" if score >= POSSIBLE else "dim")


def _result(document: Record, heading: Text, fields: Sequence[str]) -> Table:
    table = _grid()
    table.add_row(_score(document.score or 0), heading)
    for name, value in extra_fields(document, fields).items():
        table.add_row("", Text(" ".join(printable(f"{name}: {as_text(value)}").split()), "dim"))
    return table


def _heading(document: Record, name: str | None) -> Text:
    details = " ".join(printable(", ".join(filter(None, (day_of(document), name)))).split())
    return Text.assemble((title_of(document), "bold"), (f"  ({details})" if details else "", "dim"))


def _evidence(evidence: dict[str, Any], sides: tuple[str, str]) -> Table:
    table = _grid()
    entities = evidence["entities"][:_ENTITIES_SHOWN]
    if entities:
        table.add_row(Text("Shared", "dim"), Text(" · ".join(entities), "cyan"))
    for label, sentence in zip(sides, (evidence["sentences"] or {}).values(), strict=False):
        text = Text(shorten(sentence["text"], _EXCERPT))
        text.highlight_words(entities, "cyan")
        table.add_row(Text(label, "dim"), text)
    if evidence["cited_by"]:
        table.add_row(Text("Cited by", "dim"), Text(printable(", ".join(evidence["cited_by"]))))
    table.add_row(Text("Why", "dim"), Text(reasons(evidence)))
    return table
