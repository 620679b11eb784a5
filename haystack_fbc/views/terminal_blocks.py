"""What the terminal's views are built from. Users' text goes through ``Text``, so that none of it is markup."""

from collections.abc import Sequence

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from haystack_fbc.readers.papers.bib_entries import key_of
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import printable
from haystack_fbc.text.fields import as_text
from haystack_fbc.views.records import extra_fields
from haystack_fbc.views.wording import day_of, paper_line, title_of

_MAX_WIDTH = 110


def print_blocks(*blocks: RenderableType) -> None:
    console = Console(width=min(Console().width, _MAX_WIDTH), highlight=False)
    with console.capture() as drawn:
        console.print(Group(*blocks))
    # Tables pad every line to their width, which shows once the output is pasted somewhere.
    print(*(line.rstrip() for line in drawn.get().splitlines()), sep="\n")


def grid() -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    return table


def heading_of(document: Record, name: str | None, *, dated: bool = True) -> Text:
    details = one_line(", ".join(filter(None, (day_of(document) if dated else None, name))))
    return Text.assemble((title_of(document), "bold"), (f"  ({details})" if details else "", "dim"))


def paper_heading(document: Record) -> Text:
    details = one_line(", ".join(filter(None, (paper_line(document), key_of(document.id, document.meta)))))
    return Text.assemble((title_of(document), "bold"), (f"  ({details})", "dim"))


def add_fields(table: Table, document: Record, fields: Sequence[str]) -> None:
    for name, value in extra_fields(document, fields).items():
        table.add_row("", Text(one_line(f"{name}: {as_text(value)}"), "dim"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())
