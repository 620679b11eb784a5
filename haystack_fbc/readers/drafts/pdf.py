"""Reading a PDF's text. A PDF does not mark its paragraphs, so each page is a passage."""

import logging
import re
from pathlib import Path

from haystack_fbc.readers.drafts.draft import BIBLIOGRAPHY_HEADING, Draft, is_bibliography_entry
from haystack_fbc.readers.drafts.plain_text import is_headline
from haystack_fbc.readers.opening import open_packed
from haystack_fbc.support import limits
from haystack_fbc.support.importing import import_extra

_FIRST_LINES = 8
_BROKEN_WORD = re.compile(r"(?<=[a-z])-\n(?=[a-z])")


def read_pdf(path: Path, encoding: str | None) -> Draft:
    pypdf = import_extra("pypdf", "files", f"Reading {path}")
    # It reports each flaw that it works around.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages, length = [], 0
    with open_packed(path, "PDF") as file:
        reader = pypdf.PdfReader(file)
        claimed = " ".join(str((reader.metadata and reader.metadata.title) or "").split())
        for page in reader.pages:
            text = _BROKEN_WORD.sub("", page.extract_text())
            limits.check_length(length := length + len(text), path)
            pages.append([line for line in text.splitlines() if line.strip()])
    draft, opening = Draft(), pages[0] if pages else []
    # The title in a file's properties is often a file name, or a template's.
    if claimed and claimed.casefold() in " ".join(" ".join(opening).split()).casefold():
        draft.fields["title"] = claimed
    elif len(opening) > 1 and is_headline(opening[0]) and not opening[1].lstrip()[0].islower():
        draft.fields["title"] = opening[0].strip()
    if opening and opening[0].strip() == draft.fields.get("title"):
        del opening[0]
    # A table of contents names the bibliography too, so the last such line counts.
    numbered = ((number, at, line) for number, lines in enumerate(pages) for at, line in enumerate(lines))
    if headings := [(number, at) for number, at, line in numbered if BIBLIOGRAPHY_HEADING.fullmatch(line[:100])]:
        number, at = headings[-1]
        # An entry runs over several lines.
        following = [line for lines in (pages[number][at + 1 :], *pages[number + 1 :]) for line in lines]
        if any(is_bibliography_entry(" ".join(following[start : start + 4])) for start in range(_FIRST_LINES)):
            draft.left_out.append(f"page {number + 1}")
            pages[number:] = [pages[number][:at]]
    for number, lines in enumerate(pages, start=1):
        draft.add("\n".join(lines), f"page {number}")
    return draft
