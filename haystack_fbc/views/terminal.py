"""Results in a terminal. Users' text goes through ``Text``, so that none of it is markup."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from haystack_fbc.jobs.checking import Finding
from haystack_fbc.jobs.passages import Suggestions
from haystack_fbc.jobs.search import SearchResults
from haystack_fbc.jobs.searcher import Answer
from haystack_fbc.jobs.stories import Story
from haystack_fbc.jobs.timeline import Timeline
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.readers.drafts.draft import Passage
from haystack_fbc.readers.papers.bibtex_writer import key_of
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import printable
from haystack_fbc.text.fields import as_text
from haystack_fbc.views.records import extra_fields
from haystack_fbc.views.wording import (
    LIKELY,
    POSSIBLE,
    copy_note,
    counted,
    day_of,
    event_note,
    finding_note,
    findings_summary,
    in_figures,
    paper_line,
    search_note,
    shorten,
    timeline_note,
    title_of,
    verdict,
    with_gap,
)

_EXCERPT = 180
_ENTITIES_SHOWN, _CITING_SHOWN = 5, 3

_ARTICLES_SHOWN = 4

_MAX_WIDTH = 110


def print_related(answer: Answer, fields: Sequence[str]) -> None:
    names = answer.name if isinstance(answer.name, list) else [answer.name]
    queries = zip((answer.query, *answer.other_queries), names, strict=True)
    print_blocks(*(Text.assemble("Related to: ", heading_of(*result)) for result in queries), "")
    for rank, document in enumerate(answer.related):
        # Unlikely results get only one line each, so that the likely ones stand out.
        explained = rank == 0 or (document.score or 0) >= POSSIBLE
        heading = paper_heading(document) if answer.of_papers else heading_of(document, document.id)
        if document.id in answer.cited:
            heading.append("  already cited", "green")
        if when := document.meta[EVIDENCE_KEY].get("when"):
            heading.append(f"  {when}", "blue")
        if "pinned" in document.meta[EVIDENCE_KEY]:
            heading.append("  pinned", "green")
        table = _result(document, heading, fields)
        if note := copy_note(document.meta[EVIDENCE_KEY], {result.id: title_of(result) for result in answer.related}):
            table.add_row("", Text(note, "magenta"))
        elif explained:
            table.add_row("", _evidence(document.meta[EVIDENCE_KEY], ("This", "That"), answer.citing))
        if explained or rank == len(answer.related) - 1:
            print_blocks(table, "")
        else:
            print_blocks(table)
    if not answer.related:
        print_blocks("Nothing related was found.", "")


def print_suggestions(suggestions: Suggestions, fields: Sequence[str]) -> None:
    if suggestions.links is not None:
        _print_links(suggestions, fields)
        return
    location, text = printable(suggestions.passage.place), _excerpt(suggestions.passage, suggestions.gap)
    print_blocks(Text(location, "cyan"), Text(text, "italic"))
    for document in suggestions.related or []:
        heading = (
            paper_heading(document)
            if suggestions.of_papers
            else heading_of(document, key_of(document.id, document.meta))
        )
        if document.id in suggestions.cited:
            heading.append("  already cited", "green")
        print_blocks(_result(document, heading, fields))
    if suggestions.related:
        print_blocks("")
    else:
        print_blocks("Nothing related was found.", "")


def _print_links(suggestions: Suggestions, fields: Sequence[str]) -> None:
    if not suggestions.links:
        return
    sentence, results = Text(suggestions.passage.text, "italic"), []
    for target, anchor, _ in suggestions.links.values():
        sentence.stylize("underline cyan", *anchor)
        results.append(table := _result(target, heading_of(target, target.id), fields))
        table.add_row("", Text.assemble(("From ", "dim"), (f"“{suggestions.passage.text[slice(*anchor)]}”", "cyan")))
    print_blocks(Text(printable(suggestions.passage.place), "cyan"), sentence, *results, "")


def print_found(hits: SearchResults, fields: Sequence[str], *, of_papers: bool) -> None:
    for number, match in enumerate(hits.matches, start=hits.skipped + 1):
        document, table, passage = match.document, grid(), Text(match.passage)
        for start, end in match.marks:
            passage.stylize("cyan", start, end)
        table.add_row(
            Text(str(number), "dim"), paper_heading(document) if of_papers else heading_of(document, document.id)
        )
        if match.passage:
            table.add_row("", passage)
        add_fields(table, document, fields)
        print_blocks(table, "")
    has_more = hits.skipped + len(hits.matches) < hits.total
    hint = f" For more, add --page {hits.search.page + 1}." if has_more else ""
    print_blocks(Text(printable(search_note(hits)) + hint))


def print_findings(findings: Sequence[Finding]) -> None:
    for finding in findings:
        level, style = ("error", "bold red") if finding.kind == "unknown-key" else ("warning", "yellow")
        # Editors and CI read this line as a compiler's, so it is never wrapped.
        line = Text.assemble((one_line(finding.location), "cyan"), ": ", (f"{level}: {finding_note(finding)}", style))
        Console(highlight=False).print(line, soft_wrap=True)
        if finding.sentence.text:
            print_blocks(Text(_excerpt(finding.sentence, None), "italic"))
        if paper := finding.paper:
            print_blocks(paper_heading(paper) if paper.score is None else _result(paper, paper_heading(paper), ()))
        print_blocks("")
    print_blocks(findings_summary(findings))


def print_match(answer: Answer) -> None:
    first, (second,) = answer.query, answer.related
    table = grid()
    table.add_row(_score(second.score or 0), Text(verdict(second.score or 0), "bold"))
    table.add_row("A", heading_of(first, first.id))
    table.add_row("B", heading_of(second, second.id))
    table.add_row("", _evidence(second.meta[EVIDENCE_KEY], ("A", "B"), {}))
    print_blocks(table)


def _excerpt(passage: Passage, gap: int | None) -> str:
    """Return a passage's opening, or as much as leads up to its gap."""
    start = max((gap or 0) - _EXCERPT + 40, 0)
    return shorten("…" * bool(start) + replace(passage, text=with_gap(passage.text, gap)).shown(start), _EXCERPT)


def _score(score: float) -> Text:
    return Text(f"{score:.2f}", "bold green" if score >= LIKELY else "yellow" if score >= POSSIBLE else "dim")


def _result(document: Record, heading: Text, fields: Sequence[str]) -> Table:
    table = grid()
    table.add_row(_score(document.score or 0), heading)
    add_fields(table, document, fields)
    return table


def _evidence(evidence: dict[str, Any], sides: tuple[str, str], citing: Mapping[str, Record]) -> Table:
    table = grid()
    entities = evidence["entities"][:_ENTITIES_SHOWN]
    if entities:
        table.add_row(Text("Shared", "dim"), Text(" · ".join(entities), "cyan"))
    for label, sentence in zip(sides, (evidence["sentences"] or {}).values(), strict=False):
        text = Text(shorten(sentence["text"], _EXCERPT))
        text.highlight_words(entities, "cyan")
        table.add_row(Text(label, "dim"), text)
    for index, paper in enumerate([citing[id_] for id_ in evidence["cited_by"] if id_ in citing][:_CITING_SHOWN]):
        table.add_row(Text("" if index else "Cited by", "dim"), paper_heading(paper))
    table.add_row(Text("Why", "dim"), Text(in_figures(evidence)))
    return table


def print_story(story: Story) -> None:
    """Print a story's articles, or the first and last few of a long one."""
    table, documents = grid(), story.documents
    skipped = len(documents) - _ARTICLES_SHOWN if len(documents) > _ARTICLES_SHOWN + 1 else 0
    half = _ARTICLES_SHOWN // 2
    for at, document in enumerate([*documents[:half], *documents[half + skipped :]]):
        if skipped and at == half:
            table.add_row("", Text(f"… and {skipped:,} more", "dim"))
        table.add_row(*_dated(document))
    details = f"  ({counted(len(documents), 'article')}, story {story.id})"
    print_blocks(Text.assemble((title_of(story.typical), "bold cyan"), (details, "dim")), table, "")


def print_copies(documents: Sequence[Record]) -> None:
    table = grid()
    for document in documents:
        table.add_row(*_dated(document))
    print_blocks(Text(f"{len(documents):,} copies", "bold cyan"), table, "")


def print_timeline(timeline: Timeline, fields: Sequence[str]) -> None:
    table = grid()
    for event in timeline.events:
        day, heading = _dated(event.best)
        table.add_row(day, heading.append(f"  {event_note(event, timeline)}", "blue"))
        if event.sentence:
            table.add_row("", Text(one_line(event.sentence)))
        add_fields(table, event.best, fields)
        table.add_row("", "")
    heading = Text.assemble("The story of: ", heading_of(timeline.query, timeline.query.id))
    print_blocks(heading, Text(timeline_note(timeline), "dim"), "", table)


def _dated(document: Record) -> tuple[Text, Text]:
    return Text(one_line(day_of(document)) or "no date", "cyan"), heading_of(document, document.id, dated=False)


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
