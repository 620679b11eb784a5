"""Related documents in a terminal."""

from collections.abc import Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from haystack_fbc.files.bibtex import citation_key
from haystack_fbc.querying.passages import Suggestions
from haystack_fbc.querying.searcher import Answer
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import printable, prose
from haystack_fbc.views.terminal_blocks import add_fields, grid, heading_of, print_blocks
from haystack_fbc.views.wording import LIKELY, POSSIBLE, copy_note, reasons, shorten, verdict

_EXCERPT = 180
_ENTITIES_SHOWN = 5


def print_related(answer: Answer, fields: Sequence[str]) -> None:
    print_blocks(Text.assemble("Related to: ", heading_of(answer.query, answer.name)), "")
    for rank, document in enumerate(answer.related):
        # Unlikely results get only one line each, so that the likely ones stand out.
        explained = rank == 0 or (document.score or 0) >= POSSIBLE
        heading = heading_of(document, document.id)
        if when := document.meta[EVIDENCE_KEY].get("when"):
            heading.append(f"  {when}", "blue")
        table = _result(document, heading, fields)
        if note := copy_note(document.meta[EVIDENCE_KEY]):
            table.add_row("", Text(note, "magenta"))
        elif explained:
            table.add_row("", _evidence(document.meta[EVIDENCE_KEY], ("This", "That")))
        if explained or rank == len(answer.related) - 1:
            print_blocks(table, "")
        else:
            print_blocks(table)
    if not answer.related:
        print_blocks("Nothing related was found.", "")


def print_suggestions(found: Suggestions, fields: Sequence[str]) -> None:
    place, text = printable(found.passage.place), shorten(prose(found.passage.text), _EXCERPT)
    print_blocks(Text(place, "cyan"), Text(text, "italic"))
    for document in found.related or []:
        heading = heading_of(document, citation_key(document.id))
        if document.id in found.cited:
            heading.append("  already cited", "green")
        print_blocks(_result(document, heading, fields))
    if found.related:
        print_blocks("")
    else:
        print_blocks("Nothing related was found.", "")


def print_match(answer: Answer) -> None:
    first, (second,) = answer.query, answer.related
    table = grid()
    table.add_row(_score(second.score or 0), Text(verdict(second.score or 0), "bold"))
    table.add_row("A", heading_of(first, first.id))
    table.add_row("B", heading_of(second, second.id))
    table.add_row("", _evidence(second.meta[EVIDENCE_KEY], ("A", "B")))
    print_blocks(table)


def _score(score: float) -> Text:
    return Text(f"{score:.2f}", "bold green" if score >= LIKELY else "yellow" if score >= POSSIBLE else "dim")


def _result(document: Record, heading: Text, fields: Sequence[str]) -> Table:
    table = grid()
    table.add_row(_score(document.score or 0), heading)
    add_fields(table, document, fields)
    return table


def _evidence(evidence: dict[str, Any], sides: tuple[str, str]) -> Table:
    table = grid()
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
