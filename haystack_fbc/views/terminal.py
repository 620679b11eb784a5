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
from haystack_fbc.jobs.searcher import Answer, is_pinned
from haystack_fbc.jobs.stories import Story
from haystack_fbc.jobs.timeline import Timeline
from haystack_fbc.presets import LIKELY, POSSIBLE
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.readers.drafts.draft import Passage
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import printable
from haystack_fbc.text.fields import as_text
from haystack_fbc.views import wording
from haystack_fbc.views.documents import FULL_VIEW
from haystack_fbc.views.records import extra_fields
from haystack_fbc.views.wording import one_line, shorten

_EXCERPT = 180
_ENTITIES_SHOWN, _CITING_SHOWN, _ARTICLES_SHOWN = 5, 3, 4
_MAX_WIDTH = 110


def print_related(answer: Answer, fields: Sequence[str]) -> None:
    _print(*(Text.assemble("Related to: ", _heading(query, query.id)) for query in answer.queries), "")
    for rank, document in enumerate(answer.related):
        # Unlikely results get only one line each, so that the likely ones stand out.
        explained = rank == 0 or (document.score or 0) >= POSSIBLE
        heading = _paper_heading(document) if answer.of_papers else _heading(document, document.id)
        if document.id in answer.cited:
            heading.append("  already cited", "green")
        if when := document.meta[EVIDENCE_KEY].get("when"):
            heading.append(f"  {when}", "blue")
        if is_pinned(document):
            heading.append("  pinned", "green")
        table = _result(document, heading, fields)
        if note := wording.copy_note(document.meta[EVIDENCE_KEY], FULL_VIEW.titles(answer.related)):
            table.add_row("", Text(note, "magenta"))
        elif explained:
            table.add_row("", _evidence(document.meta[EVIDENCE_KEY], ("This", "That"), answer.citing))
        if explained or rank == len(answer.related) - 1:
            _print(table, "")
        else:
            _print(table)
    if not answer.related:
        _print("Nothing related was found.", "")


def print_suggestions(suggestions: Suggestions, fields: Sequence[str]) -> None:
    if suggestions.links is not None:
        _print_links(suggestions, fields)
        return
    location, text = printable(suggestions.passage.place), _excerpt(suggestions.passage, suggestions.gap)
    results: list[RenderableType] = []
    for document in suggestions.related or []:
        heading = _paper_heading(document) if suggestions.of_papers else _heading(document, FULL_VIEW.key(document))
        if document.id in suggestions.cited:
            heading.append("  already cited", "green")
        results.append(_result(document, heading, fields))
    _print(Text(location, "cyan"), Text(text, "italic"), *(results or ["Nothing related was found."]), "")


def _print_links(suggestions: Suggestions, fields: Sequence[str]) -> None:
    if not suggestions.links:
        return
    sentence, results = Text(suggestions.passage.text, "italic"), []
    for target, anchor, _ in suggestions.links:
        sentence.stylize("underline cyan", *anchor)
        results.append(table := _result(target, _heading(target, target.id), fields))
        table.add_row("", Text.assemble(("From ", "dim"), (f"“{suggestions.passage.text[slice(*anchor)]}”", "cyan")))
    _print(Text(printable(suggestions.passage.place), "cyan"), sentence, *results, "")


def print_search(results: SearchResults, fields: Sequence[str], *, of_papers: bool) -> None:
    for number, hit in enumerate(results.hits, start=results.skipped + 1):
        document, table, passage = hit.document, _grid(), Text(hit.passage)
        for start, end in hit.marks:
            passage.stylize("cyan", start, end)
        heading = _paper_heading(document) if of_papers else _heading(document, document.id)
        table.add_row(Text(str(number), "dim"), heading)
        if hit.passage:
            table.add_row("", passage)
        _add_fields(table, document, fields)
        _print(table, "")
    hint = f" For more, add --page {results.request.page + 1}." if results.has_more else ""
    _print(Text(printable(wording.search_note(results)) + hint))


def print_findings(findings: Sequence[Finding]) -> None:
    for finding in findings:
        level, style = ("error", "bold red") if finding.kind == "unknown-key" else ("warning", "yellow")
        # Editors and CI read this line as a compiler's, so it is never wrapped.
        line = Text.assemble(
            (one_line(finding.location), "cyan"), ": ", (f"{level}: {wording.finding_note(finding)}", style)
        )
        Console(highlight=False).print(line, soft_wrap=True)
        if finding.sentence.text:
            _print(Text(_excerpt(finding.sentence, None), "italic"))
        if paper := finding.paper:
            _print(_paper_heading(paper) if paper.score is None else _result(paper, _paper_heading(paper), ()))
        _print("")
    _print(wording.findings_summary(findings))


def print_match(answer: Answer) -> None:
    first, (second,) = answer.query, answer.related
    table = _grid()
    table.add_row(_score(second.score or 0), Text(wording.verdict(second.score or 0), "bold"))
    table.add_row("A", _heading(first, first.id))
    table.add_row("B", _heading(second, second.id))
    table.add_row("", _evidence(second.meta[EVIDENCE_KEY], ("A", "B"), {}))
    _print(table)


def print_story(story: Story) -> None:
    """Print a story's articles, or the first and last few of a long one."""
    table, documents = _grid(), story.documents
    skipped = len(documents) - _ARTICLES_SHOWN if len(documents) > _ARTICLES_SHOWN + 1 else 0
    half = _ARTICLES_SHOWN // 2
    for at, document in enumerate([*documents[:half], *documents[half + skipped :]]):
        if skipped and at == half:
            table.add_row("", Text(f"… and {skipped:,} more", "dim"))
        table.add_row(*_dated(document))
    details = f"  ({wording.counted(len(documents), 'article')}, story {story.id})"
    _print(Text.assemble((FULL_VIEW.title(story.typical), "bold cyan"), (details, "dim")), table, "")


def print_copies(documents: Sequence[Record]) -> None:
    table = _grid()
    for document in documents:
        table.add_row(*_dated(document))
    _print(Text(f"{len(documents):,} copies", "bold cyan"), table, "")


def print_timeline(timeline: Timeline, fields: Sequence[str]) -> None:
    table = _grid()
    for event in timeline.key_events:
        day, heading = _dated(event.best)
        table.add_row(day, heading.append(f"  {wording.event_note(event, timeline)}", "blue"))
        if event.sentence:
            table.add_row("", Text(one_line(event.sentence)))
        _add_fields(table, event.best, fields)
        table.add_row("", "")
    heading = Text.assemble("The story of: ", _heading(timeline.query, timeline.query.id))
    _print(heading, Text(wording.timeline_note(timeline), "dim"), "", table)


def _excerpt(passage: Passage, gap: int | None) -> str:
    """Return a passage's opening, or as much as leads up to its gap."""
    start = max((gap or 0) - _EXCERPT + 40, 0)
    text = replace(passage, text=wording.with_gap(passage.text, gap)).shown(start)
    return shorten(f"…{text}" if start else text, _EXCERPT)


def _score(score: float) -> Text:
    return Text(f"{score:.2f}", "bold green" if score >= LIKELY else "yellow" if score >= POSSIBLE else "dim")


def _result(document: Record, heading: Text, fields: Sequence[str]) -> Table:
    table = _grid()
    table.add_row(_score(document.score or 0), heading)
    _add_fields(table, document, fields)
    return table


def _evidence(evidence: dict[str, Any], sides: tuple[str, str], citing: Mapping[str, Record]) -> Table:
    table = _grid()
    entities = evidence["entities"][:_ENTITIES_SHOWN]
    if entities:
        table.add_row(Text("Shared", "dim"), Text(" · ".join(entities), "cyan"))
    for label, sentence in zip(sides, (evidence["sentences"] or {}).values(), strict=False):
        text = Text(shorten(sentence["text"], _EXCERPT))
        text.highlight_words(entities, "cyan")
        table.add_row(Text(label, "dim"), text)
    for index, paper in enumerate([citing[id_] for id_ in evidence["cited_by"] if id_ in citing][:_CITING_SHOWN]):
        table.add_row(Text("" if index else "Cited by", "dim"), _paper_heading(paper))
    table.add_row(Text("Why", "dim"), Text(wording.in_figures(evidence)))
    return table


def _dated(document: Record) -> tuple[Text, Text]:
    return Text(one_line(FULL_VIEW.day(document)) or "no date", "cyan"), _heading(document, document.id, dated=False)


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


def _heading(document: Record, name: str | None, *, dated: bool = True) -> Text:
    details = one_line(", ".join(filter(None, (FULL_VIEW.day(document) if dated else None, name))))
    return Text.assemble((FULL_VIEW.title(document), "bold"), (f"  ({details})" if details else "", "dim"))


def _paper_heading(document: Record) -> Text:
    details = one_line(", ".join(filter(None, (FULL_VIEW.paper_line(document), FULL_VIEW.key(document)))))
    return Text.assemble((FULL_VIEW.title(document), "bold"), (f"  ({details})", "dim"))


def _add_fields(table: Table, document: Record, fields: Sequence[str]) -> None:
    for name, value in extra_fields(document, fields).items():
        table.add_row("", Text(one_line(f"{name}: {as_text(value)}"), "dim"))
