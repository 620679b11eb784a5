"""Reading text files and PDFs, which have no markup. A PDF marks no paragraphs, so each page is a passage."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from haystack_fbc.readers.drafts.draft import (
    BIBLIOGRAPHY_HEADING,
    Draft,
    Excerpt,
    Position,
    cites,
    is_bibliography_entry,
    mark_citations,
)
from haystack_fbc.readers.opening import open_packed, read_text
from haystack_fbc.support import limits
from haystack_fbc.support.importing import import_extra

_PARAGRAPH = re.compile(r"^[^\S\n]*+\S.*+(?:\n[^\S\n]*+\S.*+)*+", re.MULTILINE)
_ABBREVIATED_END = re.compile(r"\b(?:(?:[A-Z]\.){2,}|[ap]\.m\.|(?:Inc|Corp|Co|Ltd|Jr|Calif|Fla|Pa)\.)$")
_LONGEST_HEADLINE, _WIDEST_WRAPPING, _SHORT_LINE = 200, 120, 55
_FIRST_LINES = 8
_BROKEN_WORD = re.compile(r"(?<=[a-z])-\n(?=[a-z])")


def read_plain_text(path: Path, encoding: str | None) -> Draft:
    return draft_of_text(read_text(path, encoding))


def draft_of_text(text: str, *, has_title: bool = False) -> Draft:
    """Read plain text. Unless the caller has a title, a first line that looks like one becomes it."""
    draft, blocks = Draft(is_prose=False), list(paragraphs(text))
    if not has_title and blocks:
        line, (first, _, rest) = blocks[0][0], blocks[0][1].partition("\n")
        if (_stands_above(first, rest) if rest else len(blocks) > 1) and is_headline(first):
            draft.fields["title"] = first.strip().lstrip("# ")
            blocks[:1] = [(line + 1, rest)] if rest else []
    for line, paragraph in blocks:
        draft.add(mark_citations(paragraph), f"line {line}", [Excerpt(Position(line), paragraph)])
    return draft.close()


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Yield each run of lines that are not empty, with the number of its first."""
    line, at = 1, 0
    for match in _PARAGRAPH.finditer(text):
        line, at = line + text.count("\n", at, match.start()), match.start()
        yield line, match[0]


def is_headline(paragraph: str) -> bool:
    """Whether a paragraph looks like a title: one short line with no full stop, and no citation."""
    text = paragraph.strip()
    is_sentence = text.endswith((".", "。")) and not _ABBREVIATED_END.search(text)
    return len(text) <= _LONGEST_HEADLINE and "\n" not in text and not is_sentence and not cites(text)


def _stands_above(line: str, rest: str) -> bool:
    """Whether a line stands above the rest of its paragraph, and was not merely wrapped before it."""
    following = rest.lstrip().partition("\n")[0]
    is_wrapped = len(following) <= _WIDEST_WRAPPING and len(line) + len(following.split()[0]) >= len(following)
    return not (is_wrapped and len(line) > _SHORT_LINE) and not following[0].islower() and line.strip()[-1] not in ",;:"


def read_pdf(path: Path, encoding: str | None) -> Draft:
    """Read a PDF's text, without its bibliography."""
    stated_title, pages = _pdf_lines(path)
    draft, opening = Draft(), pages[0] if pages else []
    # The title in a file's properties is often a file name, or a template's.
    if stated_title and stated_title.casefold() in " ".join(" ".join(opening).split()).casefold():
        draft.fields["title"] = stated_title
    elif len(opening) > 1 and is_headline(opening[0]) and not opening[1].lstrip()[0].islower():
        draft.fields["title"] = opening[0].strip()
    if opening and opening[0].strip() == draft.fields.get("title"):
        del opening[0]
    if start := _bibliography_start(pages):
        page, line = start
        draft.left_out.append(f"page {page + 1}")
        pages[page:] = [pages[page][:line]]
    for number, lines in enumerate(pages, start=1):
        draft.add("\n".join(lines), f"page {number}")
    return draft


def _pdf_lines(path: Path) -> tuple[str, list[list[str]]]:
    """Return the title in a PDF's properties, and each page's lines that are not empty."""
    pypdf = import_extra("pypdf", "files", f"Reading {path}")
    # It reports each flaw that it works around.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages, length = [], 0
    with open_packed(path, "PDF") as file:
        reader = pypdf.PdfReader(file)
        title = " ".join(str((reader.metadata and reader.metadata.title) or "").split())
        for page in reader.pages:
            text = _BROKEN_WORD.sub("", page.extract_text())
            limits.check_length(length := length + len(text), path)
            pages.append([line for line in text.splitlines() if line.strip()])
    return title, pages


def _bibliography_start(pages: list[list[str]]) -> tuple[int, int] | None:
    """Return the indexes of the page and the line of the bibliography's heading."""
    numbered = ((page, at, line) for page, lines in enumerate(pages) for at, line in enumerate(lines))
    if not (headings := [(page, at) for page, at, line in numbered if BIBLIOGRAPHY_HEADING.fullmatch(line[:100])]):
        return None
    # A table of contents names the bibliography too, so the last such line counts.
    page, at = headings[-1]
    following = [line for lines in (pages[page][at + 1 :], *pages[page + 1 :]) for line in lines]
    # An entry runs over several lines.
    has_entry = any(is_bibliography_entry(" ".join(following[start : start + 4])) for start in range(_FIRST_LINES))
    return (page, at) if has_entry else None
