"""Results for a reader, and for a program. Users' text goes through ``Text``, so that none of it is markup."""

import textwrap
from collections.abc import Sequence
from typing import Any

from haystack import Document
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from haystack_fbc.models.evidence import EVIDENCE_KEY
from haystack_fbc.text.cleaning import printable, prose
from haystack_fbc.text.fields import as_text

# Signals that an editor would think of as one are shown as one.
_REASONS = {
    "words": "words",
    "rare_words": "words",
    "characters": "words",
    "phrases": "words",
    "numbers": "words",
    "title": "title",
    "entities": "names",
    "meaning": "meaning",
    "date_gap": "date",
    "same_days": "date",
    "crowding": "similar stories",
    "rival_words": "similar stories",
    "rival_meaning": "similar stories",
    "named": "title",
    "title_only": "no abstract",
    "company_words": "similar papers",
    "company_meaning": "similar papers",
    "year_gap": "year",
    "same_year": "year",
    "votes": "citations",
    "wide_votes": "citations",
    "exposure": "citations",
    "close_votes": "citations",
    "cites_nearest": "citations",
    "light": "networks",
    "fbc": "networks",
}
_LIKELY, _POSSIBLE = 0.5, 0.1
_SMALLEST_REASON = 0.25
_MAX_WIDTH = 110
_EXCERPT = 180
_ENTITIES_SHOWN = 5


def as_json(document: Document) -> dict[str, Any]:
    title = as_text(document.meta.get("title")) or None
    return {"id": document.id, "title": title, "score": document.score, "evidence": document.meta[EVIDENCE_KEY]}


def print_related(name: str | None, query: Document, related: Sequence[Document]) -> None:
    _print(Text.assemble("Related to: ", _heading(query, name)), "")
    for rank, document in enumerate(related):
        # The unlikely ones get a line each, so that the likely ones stand out.
        explained = rank == 0 or (document.score or 0) >= _POSSIBLE
        _print(_result(document, ("This", "That") if explained else None))
        if explained or rank == len(related) - 1:
            _print("")
    if not related:
        _print("Nothing related was found.", "")


def print_match(first: Document, second: Document) -> None:
    score = second.score or 0
    verdict = "Probably related" if score >= _LIKELY else "Possibly related" if score >= _POSSIBLE else "Not related"
    table = _grid()
    table.add_row(_score(score), Text(verdict, "bold"))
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
    return Text(f"{score:.2f}", "bold green" if score >= _LIKELY else "yellow" if score >= _POSSIBLE else "dim")


def _result(document: Document, sides: tuple[str, str] | None) -> Table:
    table = _grid()
    table.add_row(_score(document.score or 0), _heading(document, document.id))
    if (
        original := "the query"
        if (evidence := document.meta[EVIDENCE_KEY])["is_copy_of_query"]
        else evidence["copy_of"]
    ):
        table.add_row("", Text(f"A copy of {printable(original)}", "magenta"))
    elif sides:
        table.add_row("", _evidence(evidence, sides))
    return table


def _heading(document: Document, name: str | None) -> Text:
    title = prose(as_text(document.meta.get("title"))) or _shorten(prose((document.content or "")[:2_000]), 70)
    details = ", ".join(filter(None, (as_text(document.meta.get("date"))[:10], name)))
    return Text.assemble((title, "bold"), (f"  ({printable(details)})" if details else "", "dim"))


def _evidence(evidence: dict[str, Any], sides: tuple[str, str]) -> Table:
    table = _grid()
    entities = evidence["entities"][:_ENTITIES_SHOWN]
    if entities:
        table.add_row(Text("Shared", "dim"), Text(" · ".join(entities), "cyan"))
    for label, sentence in zip(sides, (evidence["sentences"] or {}).values(), strict=False):
        text = Text(_shorten(sentence["text"], _EXCERPT))
        text.highlight_words(entities, "cyan")
        table.add_row(Text(label, "dim"), text)
    if evidence["cited_by"]:
        table.add_row(Text("Cited by", "dim"), Text(printable(", ".join(evidence["cited_by"]))))
    table.add_row(Text("Why", "dim"), Text(_reasons(evidence)))
    return table


def _reasons(evidence: dict[str, Any]) -> str:
    sums: dict[str, float] = {}
    for signal, part in evidence["signals"].items():
        reason = _REASONS[signal].replace("stories", "papers" if "named" in evidence["signals"] else "stories")
        sums[reason] = sums.get(reason, 0) + part
    if (days := evidence["days_apart"]) is not None and "date" in sums:
        sums["same day" if days == 0 else f"{days:,} day{'s' * (days > 1)} apart"] = sums.pop("date")
    ordered = sorted(sums.items(), key=lambda reason: -reason[1])
    shown = [f"{name} {part:+.1f}" for name, part in ordered if abs(part) >= _SMALLEST_REASON or "day" in name]
    return ", ".join(shown) or "nothing stands out"


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else textwrap.wrap(text, length - 1)[0] + "…"
