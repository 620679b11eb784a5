"""Reading the article in a saved web page, without its menus and comments."""

import re
import warnings
from pathlib import Path
from typing import Any

from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.drafts.plain_text import paragraphs
from haystack_fbc.readers.opening import open_bytes, read_text
from haystack_fbc.readers.publishing.front_matter import split_front_matter
from haystack_fbc.support import limits
from haystack_fbc.support.importing import import_extra
from haystack_fbc.text.cleaning import blank_markup, prose, squeeze
from haystack_fbc.text.links import hrefs_in

# A page in UTF-16 has a zero between its letters.
_WHOLE_PAGE = re.compile(r"<(?:!doctype|html|head|body|meta|title|nav|footer)\b|\0", re.IGNORECASE)
_FONT = re.compile(r"</?font\b[^<>]*>", re.IGNORECASE)
_HEADING = re.compile(r"\s*<h1\b[^<>]*>(.{1,500}?)</h1>", re.IGNORECASE | re.DOTALL)


def read_web_page(path: Path, encoding: str | None) -> Draft:
    with warnings.catch_warnings(action="ignore"):
        trafilatura = import_extra("trafilatura", "files", f"Reading {path}")
    # A page declares its own encoding, which the library reads.
    with open_bytes(path) as file:
        page = read_text(path, encoding) if encoding else file.read(limits.DOCUMENT_CHARACTERS + 1)
    limits.check_length(len(page), path)
    if not _WHOLE_PAGE.search(markup := page if isinstance(page, str) else page.decode("latin-1")):
        return _read_fragment(read_text(path, encoding), path)
    # Each one that is left open nests the rest more deeply, until the parser gives up.
    cleaned = _FONT.sub("", markup)
    with warnings.catch_warnings(action="ignore"):
        article = trafilatura.bare_extraction(
            cleaned if isinstance(page, str) else cleaned.encode("latin-1"),
            include_comments=False,
            with_metadata=True,
            # A wider search would take a year in the footer for the date.
            date_extraction_params={"extensive_search": False, "original_date": True},
        )
    draft = Draft()
    if article:
        draft.fields = {name: value for name in ("title", "date", "url") if (value := getattr(article, name))}
        draft.hrefs = _links_in_article(trafilatura.load_html(page), article.text or "")
        lines = (line for line in (article.text or "").splitlines() if line.strip() not in ("", article.title))
        for number, line in enumerate(lines, start=1):
            draft.add(line, f"paragraph {number}")
    return draft


def _links_in_article(page: Any, text: str) -> list[str]:
    """A menu's links are left out with the menu. Asking the library for links would change the text."""
    article, blocks = "".join(text.split()), () if page is None else page.iter("p")
    own = (each for each in blocks if "".join(each.text_content().split()) in article)
    return [link.get("href") for each in own for link in each.iter("a") if link.get("href")]


def _read_fragment(text: str, path: Path) -> Draft:
    """A fragment, such as a post of Jekyll's, is all article."""
    fields, markup = split_front_matter(text, path)
    draft = Draft(fields, hrefs=hrefs_in(markup))
    if not draft.has_title and (heading := _HEADING.match(markup)):
        draft.fields["title"], markup = prose(heading[1]), markup[heading.end() :]
    for number, (_, paragraph) in enumerate(paragraphs(blank_markup(markup)), start=1):
        draft.add(squeeze(paragraph), f"paragraph {number}")
    return draft
