"""Stories, timelines and groups of copies in a terminal."""

from collections.abc import Sequence

from rich.text import Text

from haystack_fbc.jobs.stories import Story
from haystack_fbc.jobs.timeline import Timeline
from haystack_fbc.record import Record
from haystack_fbc.views.terminal_blocks import add_fields, grid, heading_of, one_line, print_blocks
from haystack_fbc.views.wording import counted, day_of, event_note, timeline_note, title_of

_ARTICLES_SHOWN = 4


def print_story(story: Story) -> None:
    """A long story shows only its first and last articles."""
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
