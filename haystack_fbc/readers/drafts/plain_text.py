"""Reading a text file."""

import re
from collections.abc import Iterator
from pathlib import Path

from haystack_fbc.readers.drafts.citation_marks import mark_citations
from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.opening import read_text

_PARAGRAPH = re.compile(r"^[^\S\n]*+\S.*+(?:\n[^\S\n]*+\S.*+)*+", re.MULTILINE)
_LONGEST_HEADLINE = 200


def read_plain_text(path: Path, encoding: str | None) -> Draft:
    return draft_of_text(read_text(path, encoding))


def draft_of_text(text: str, *, has_title: bool = False) -> Draft:
    draft, found = Draft(is_prose=False), list(paragraphs(text))
    if not has_title and len(found) > 1 and is_headline(found[0][1]):
        draft.fields["title"] = found.pop(0)[1].strip().lstrip("# ")
    for line, paragraph in found:
        draft.add(mark_citations(paragraph), f"line {line}")
    return draft.close()


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Yield each run of lines that are not empty, with the number of its first."""
    line, at = 1, 0
    for match in _PARAGRAPH.finditer(text):
        line, at = line + text.count("\n", at, match.start()), match.start()
        yield line, match[0]


def is_headline(paragraph: str) -> bool:
    """Whether a paragraph looks like a title: one short line with no full stop."""
    return len(text := paragraph.strip()) <= _LONGEST_HEADLINE and "\n" not in text and not text.endswith((".", "。"))
