"""What an index keeps for an editor's search, what it is asked, and what it answers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from haystack_fbc.record import Record, SearchEntries
from haystack_fbc.stores.filters import Filters
from haystack_fbc.text.authors import EDITOR_FIELDS, people_of
from haystack_fbc.text.digest import detected_language, digest_meta
from haystack_fbc.text.document import SplitText
from haystack_fbc.text.fields import MetaFields, as_text
from haystack_fbc.text.links import indexed_keys
from haystack_fbc.text.tokens import PAUSE, tokens_and_forms

Part = Literal["title", "text", "about"]
"""``about`` is a document's authors, year and id."""

FIELDS = ("title", "text", "about", "title_forms", "text_forms")


class Clause(NamedTuple):
    """One word or phrase of a search. A document has it if it has any of the phrases, or any of the forms."""

    written: str
    phrases: tuple[tuple[str, ...], ...]
    forms: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class TextQuery:
    clauses: tuple[Clause, ...]
    together: tuple[str, ...] = ()
    """All of its tokens. A document that has them side by side comes earlier."""
    terms: tuple[str, ...] = ()
    """The ranker's terms for it, which order a folder's results."""
    is_newest_first: bool = False


class SearchScope(NamedTuple):
    """Which parts are searched, of the documents that pass a filter."""

    filters: Filters
    parts: tuple[Part, ...]


class Hits(NamedTuple):
    total: int
    ids: list[str]


def search_entries(document: Record, text: SplitText | None = None) -> SearchEntries:
    """Return what an index finds a document by.

    :param text: The document's text under the usual names for its fields, if it has been split already.
    """
    text = text or SplitText(MetaFields().plain(document.content, document.meta), detected_language(document.meta))
    (title, title_forms), (body, forms) = text.search_tokens()
    people = [each.written for each in people_of(document.meta) or people_of(document.meta, EDITOR_FIELDS)]
    known = [*people, as_text(document.meta.get("date"))[:4], document.id]
    about = "".join(f"{tokens_and_forms(each, None)[0]} {PAUSE} " for each in known)
    # A pipeline may keep the title under another name. The digest has its terms.
    digest_terms = digest_meta(document.meta).get("terms", "").split()
    forms = " ".join([forms, *(() if text.document.title else filter(str.isascii, digest_terms))])
    return SearchEntries(
        term_counts=dict.fromkeys(digest_terms, 1) | text.term_counts,
        tokens=(title, body, about, title_forms, forms),
        link_keys=indexed_keys(document.id, document.content, document.meta),
    )
