"""The layouts of exports from reference managers and bibliographic databases, and CSL JSON."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.layouts import Column, Layout, first
from haystack_fbc.readers.row import FileRow
from haystack_fbc.text.authors import authors_of
from haystack_fbc.text.cleaning import without_formatting
from haystack_fbc.text.dates import iso_date
from haystack_fbc.text.fields import as_text

# A semicolon may part two DOIs, but those of Wiley's older papers end in one, as in ";2-E".
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s,;\"]*[^\s,;.\"\]](?:;\d-[\w#])?")
_YEAR_FIRST = re.compile(r"([12]\d{3})(?:[/ -](\d\d?|[A-Za-z]{3})(?:[/ -](\d\d?))?)?(?!\d)")
_AUTHOR_ID = re.compile(r" \(\d+\)")


def doi(value: Any) -> str | None:
    """Return the first DOI in a text or a list, in lower case."""
    return first(_dois(value))


def _dois(value: Any) -> list[str]:
    text = "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return list(dict.fromkeys(number.lower() for number in _DOI.findall(text)))


def _paper_text(value: Any) -> str:
    return without_formatting(as_text(first(value))).strip()


def _with_subtitle(title: Any, subtitle: Any) -> str:
    main, rest = (" ".join(_paper_text(part).split()) for part in (title, subtitle))
    return main if rest.lower() in main.lower() else f"{main.removesuffix(':')}: {rest}"


def _abstract(value: Any) -> str | None:
    return None if value == "[No abstract available]" else _paper_text(value)


def _from_inverted_index(positions: Any) -> str | None:
    """Return the abstract that OpenAlex gives as the positions of each word."""
    if not isinstance(positions, Mapping):
        return None
    words = sorted((position, word) for word, own in positions.items() if isinstance(own, list) for position in own)
    return " ".join(word for _, word in words)


def _author_names(value: Any) -> list[str]:
    listed = value.replace("|", ";").split(";") if isinstance(value, str) else value
    return [_AUTHOR_ID.sub("", name) for name in authors_of({"author": listed})]


def _scopus_names(value: Any) -> str:
    """Separate authors with semicolons. Until 2023, Scopus used commas, as in "Vale A., Oduya M.B."."""
    return as_text(value) if ";" in as_text(value) else as_text(value).replace(".,", ".;")


def _partial_date(value: Any) -> str | None:
    """Return as much as is clear of a date with its year first: "2020/03//", "2019 Jan-Feb" or ``[2020, 3]``."""
    text = "-".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    if not (match := _YEAR_FIRST.search(text)):
        return None
    year, month, day = match.groups()
    for parts in ((year, month, day), (year, month)):
        with suppress(InputError):
            if all(parts):
                return iso_date("-".join(part.zfill(2) for part in parts))
    return year


def _ris_date(*written: Any) -> str | None:
    """Return the fullest date of the year that the first one gives. Some put the day of their export in the last."""
    dates = list(filter(None, map(_partial_date, written)))
    return max((day for day in dates if day[:4] == dates[0][:4]), key=len, default=None)


def _ris_id(own: Any, number: Any, accession: Any) -> Any:
    """Return a record's id. EndNote's only count the records of one export, so a DOI goes before those."""
    return own if own and not own.isdigit() else doi(number) or own or accession


def _pluck(name: str) -> Callable[[Any], list[Any]]:
    """Return a converter that takes one field from each object of a list."""
    return lambda items: [item[name] for item in items if isinstance(item, Mapping) and item.get(name)]


def _says_retracted(value: Any) -> bool | None:
    """Return ``True`` if Crossref's updates, or PubMed's or Web of Science's types, name a retraction."""
    kinds = _pluck("type")(value) if isinstance(value, list) else [as_text(value).lower()]
    return any(kind == "retraction" or "retracted publication" in kind for kind in kinds) or None


PAPER_LAYOUTS = (
    Layout(
        name="OpenAlex",
        requires="id display_name|abstract_inverted_index publication_year|publication_date|abstract_inverted_index",
        fields={
            "title": Column("title display_name", _paper_text),
            "content": Column(
                "abstract_inverted_index+abstract", lambda words, text: _from_inverted_index(words) or text
            ),
            "date": "publication_date publication_year",
            "authors": Column("authorships authorships.author.display_name authorships.raw_author_name", _author_names),
            "venue": "primary_location.source.display_name host_venue.display_name",
            "doi": Column("doi", doi),
            "url": "primary_location.landing_page_url doi id",
            "references": "referenced_works",
            "keywords": Column("keywords", _pluck("display_name")),
            "volume": "biblio.volume",
        },
        drops="abstract abstract_inverted_index display_name authorships referenced_works related_works locations "
        "primary_location best_oa_location concepts topics mesh counts_by_year keywords",
    ),
    Layout(
        name="Semantic Scholar",
        requires="paperId|corpusId title|abstract",
        fields={
            "id": "paperId corpusId",
            "date": "publicationDate year",
            "authors": Column("authors", _author_names),
            "venue": "venue journal.name",
            "doi": Column("externalIds.DOI openaccessinfo.externalids.DOI", doi),
            "references": Column("references", _pluck("paperId")),
            "journal": "journal.name",
            "volume": "journal.volume",
            "pages": "journal.pages",
        },
        drops="citations references embedding journal",
    ),
    Layout(
        name="Crossref",
        requires="DOI reference-count|references-count|is-referenced-by-count|title.0",
        fields={
            "id": Column("DOI", doi),
            "title": Column("title+subtitle", _with_subtitle),
            "content": Column("abstract", _paper_text),
            "date": Column("issued.date-parts.0 published.date-parts.0 created.date-parts.0", _partial_date),
            "author": Column("author", _author_names),
            "venue": Column("container-title", _paper_text),
            "doi": Column("DOI", doi),
            "url": "URL",
            "type": "type",
            "volume": "volume",
            "pages": "page",
            "is_retracted": Column("updated-by", _says_retracted),
            "publisher": "publisher",
            "references": Column("reference", lambda cited: _dois(_pluck("DOI")(cited))),
        },
        drops="*",
    ),
    Layout(
        name="RIS",
        requires="ris:TY",
        fields={
            "id": Column("ID+DO+AN", _ris_id),
            "title": Column("TI T1 CT BT", _paper_text),
            "content": Column("AB N2", _abstract),
            "date": Column("PY+Y1+DA", _ris_date),
            "authors": Column("AU A1", _author_names),
            "venue": "T2 JF JO JA J2",
            "doi": Column("DO UR", doi),
            "url": Column("UR", first),
            "type": "ris:TY",
            "keywords": "KW",
            "volume": "VL",
            "pages": Column("SP+EP", lambda start, end: "--".join(filter(None, (start, end)))),
            "publisher": "PB",
            "references": Column("CR+N1", lambda cited, notes: _dois(cited or str(notes).partition("References: ")[2])),
        },
        drops="*",
    ),
    Layout(
        name="PubMed",
        requires="nbib:PMID",
        fields={
            "id": "nbib:PMID",
            "title": "TI BTI",
            "content": "AB OAB",
            "date": Column("DP", _partial_date),
            "authors": Column("FAU AU CN", _author_names),
            "journal": "JT TA",
            "doi": Column("AID LID", doi),
            "url": Column("nbib:PMID", "https://pubmed.ncbi.nlm.nih.gov/{}/".format),
            "keywords": "OT",
            "volume": "VI",
            "pages": "PG",
            "is_retracted": Column("PT", _says_retracted),
        },
        drops="*",
    ),
    Layout(
        name="Web of Science",
        requires="PT TI UT|SO|AU",
        fields={
            "id": Column("UT+DI", lambda own, number: own or doi(number)),
            "title": "TI",
            "content": "AB",
            "date": "PY",
            "authors": Column("AF AU", _author_names),
            "journal": "SO",
            "doi": Column("DI", doi),
            "keywords": "DE",
            "is_retracted": Column("DT", _says_retracted),
            "volume": "VL",
            "references": Column("CR", _dois),
        },
        drops="*",
    ),
    Layout(
        name="Web of Science's workbook",
        requires="Article_Title UT_(Unique_WOS_ID)|UT_(Unique_ID)|Source_Title|Publication_Year",
        fields={
            "id": "UT_(Unique_WOS_ID) UT_(Unique_ID)",
            "title": "Article_Title",
            # Its Publication Date has no year.
            "date": "Publication_Year",
            "authors": Column("Author_Full_Names Authors", _author_names),
            "journal": "Source_Title",
            "doi": Column("DOI", doi),
            "references": Column("Cited_References", _dois),
        },
        drops="Article_Title",
    ),
    Layout(
        name="Scopus",
        requires="Title Source_title EID|Author(s)_ID|Cited_by",
        fields={
            "id": Column("EID+DOI", lambda own, number: own or doi(number)),
            "content": Column("Abstract", _abstract),
            "authors": Column(
                "Author_full_names+Authors", lambda full, short: _author_names(full or _scopus_names(short))
            ),
            "journal": "Source_title",
            "doi": Column("DOI", doi),
            "url": "Link",
            "keywords": "Author_Keywords",
            "references": Column("References", _dois),
            "cited_references": "References",
        },
        drops="Abstract References",
    ),
    Layout(
        name="Zotero",
        requires="Key Item_Type Title",
        fields={
            "id": "Citation_Key Key",
            "date": Column("Date Publication_Year", _partial_date),
            "authors": Column("Author", _author_names),
            "venue": "Publication_Title",
            "type": "Item_Type",
            "doi": Column("DOI", doi),
            "url": "Url",
        },
        skips=lambda get: get("Item_Type") in ("attachment", "note", "annotation"),
        drops="Date",
    ),
    Layout(name="RefWorks", requires="Title_Primary", fields={"title": "Title_Primary", "date": "Pub_Year"}),
    Layout(name="Covidence", requires="Title Published_Year", fields={"date": "Published_Year"}),
    Layout(name="EBSCO", requires="Article_Title Abstract", fields={"title": "Article_Title"}, drops="Article_Title"),
)
TITLE_COLUMNS = ("ti", "article_title", "title_primary", "display_name")
"""These layouts' names for the title, by which a table's header is recognised too."""


# CSL JSON, as Zotero and other reference managers export it

KEY_IN_NOTE = re.compile(r"^citation key:\s*(\S+)", re.IGNORECASE | re.MULTILINE)
_CSL_NAMES = {"keyword": "keywords", "DOI": "doi", "URL": "url", "container-title": "venue", "page": "pages"}
_FORMATTED = ("title", "abstract", "venue")
_YEAR = re.compile(r"\b[12]\d{3}\b")
_NAME_PARTS = (("dropping-particle", "non-dropping-particle", "family", "literal"), ("suffix",), ("given",))


def from_csl(row: FileRow) -> FileRow:
    """Give a CSL item our field names, and its citation key as its id. Any other row stays as it is."""
    if row.is_as_stored:
        return row
    fields = row.fields
    names = fields["author"] if isinstance(fields.get("author"), list) else []
    authors = [_csl_name(name) for name in names if isinstance(name, dict) and name.keys() & {"family", "literal"}]
    if not (isinstance(fields.get("issued"), dict) or ("type" in fields and (authors or "citation-key" in fields))):
        return row
    item = {_CSL_NAMES.get(name, name): value for name, value in fields.items()}
    item |= {name: without_formatting(item[name]) for name in _FORMATTED if isinstance(item.get(name), str)}
    in_note = KEY_IN_NOTE.search(as_text(item.get("note")))
    if key := item.pop("citation-key", None) or (in_note and in_note[1]):
        item |= {"id": key, "csl_id": item.get("id")}
    if authors:
        item["author"] = authors
    if isinstance(item.get("issued"), dict):
        item.setdefault("date", _csl_date(item["issued"]))
    return FileRow(row.location, item)


def _csl_name(parts: dict[str, Any]) -> str:
    groups = (" ".join(as_text(parts[name]) for name in group if parts.get(name)) for group in _NAME_PARTS)
    return ", ".join(filter(None, groups))


def _csl_date(issued: dict[str, Any]) -> str | None:
    """Return an item's date. A range counts from its start, and "in press" is not a date."""
    match issued.get("date-parts"):
        case [[year, *rest], *_] if as_text(year).isdigit():
            # Months above 12 are seasons.
            known = rest if rest and as_text(rest[0]).isdigit() and 1 <= int(rest[0]) <= 12 else []
            return "-".join([as_text(year).zfill(4), *(as_text(part).zfill(2) for part in known if part)])
    written = as_text(issued.get("raw") or issued.get("literal"))
    # A range of dates has a slash between them.
    for text in (written, written.partition("/")[0]):
        with suppress(InputError):
            return iso_date(text)
    year = _YEAR.search(written)
    return year[0] if year else None
