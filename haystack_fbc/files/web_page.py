"""Reading the article in a saved web page, without its menus and comments."""

from pathlib import Path

from haystack_fbc import limits
from haystack_fbc.files.drafts import Draft
from haystack_fbc.files.opening import open_bytes, read_text
from haystack_fbc.importing import import_extra


def read_web_page(path: Path, encoding: str | None) -> Draft:
    trafilatura = import_extra("trafilatura", "files", f"Reading {path}")
    # A page declares its own encoding, which the library reads.
    with open_bytes(path) as file:
        page = read_text(path, encoding) if encoding else file.read(limits.DOCUMENT_CHARACTERS + 1)
    limits.check_length(len(page), path)
    article = trafilatura.bare_extraction(
        page,
        include_comments=False,
        with_metadata=True,
        # A wider search would take a year in the footer for the date.
        date_extraction_params={"extensive_search": False, "original_date": True},
    )
    draft = Draft()
    if article:
        draft.fields = {name: value for name in ("title", "date", "url") if (value := getattr(article, name))}
        lines = (line for line in (article.text or "").splitlines() if line.strip() not in ("", article.title))
        for number, line in enumerate(lines, start=1):
            draft.add(line, f"paragraph {number}")
    return draft
