"""The exports that we know: how to recognise each, and how to give its rows our own field names."""

import html
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import lru_cache, partial
from typing import Any, NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import is_as_stored
from haystack_fbc.readers.papers.csl import from_csl
from haystack_fbc.readers.row import SOURCE_FIELD, FileRow, ReadOptions, bare_name
from haystack_fbc.text.authors import authors_of
from haystack_fbc.text.cleaning import prose, without_formatting
from haystack_fbc.text.dates import iso_date
from haystack_fbc.text.fields import as_text

# A semicolon may part two DOIs, but those of Wiley's older papers end in one, as in ";2-E".
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s,;\"]*[^\s,;.\"\]](?:;\d-[\w#])?")
_YEAR_FIRST = re.compile(r"([12]\d{3})(?:[/ -](\d\d?|[A-Za-z]{3})(?:[/ -](\d\d?))?)?(?!\d)")
_AUTHOR_ID = re.compile(r" \(\d+\)")

Fields = Mapping[str, Any]


def first(value: Any) -> Any:
    return next(iter(value), None) if isinstance(value, list) else value


def plain_title(value: Any) -> str:
    """Return the text of a title in HTML, as WordPress and feeds write it."""
    return prose(re.sub(r"</?(?:i|b|em|strong|sub|sup|scp|span)>", "", as_text(first(value))))


def paper_text(value: Any) -> str:
    return without_formatting(as_text(first(value))).strip()


def with_subtitle(title: Any, subtitle: Any) -> str:
    main, rest = (" ".join(paper_text(part).split()) for part in (title, subtitle))
    return main if rest.lower() in main.lower() else f"{main.removesuffix(':')}: {rest}"


def says_retracted(value: Any) -> bool | None:
    """Read Crossref's updates to a work, or PubMed's and Web of Science's types of publication."""
    kinds = pluck("type")(value) if isinstance(value, list) else [as_text(value).lower()]
    return any(kind == "retraction" or "retracted publication" in kind for kind in kinds) or None


def abstract(value: Any) -> str | None:
    return None if value == "[No abstract available]" else paper_text(value)


def uninverted(positions: Any) -> str | None:
    """Return the abstract that OpenAlex gives as the positions of each word."""
    if not isinstance(positions, Mapping):
        return None
    words = sorted((position, word) for word, own in positions.items() if isinstance(own, list) for position in own)
    return " ".join(word for _, word in words)


def doi(value: Any) -> str | None:
    return first(dois(value))


def dois(value: Any) -> list[str]:
    text = "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return list(dict.fromkeys(number.lower() for number in _DOI.findall(text)))


def names(value: Any) -> list[str]:
    listed = value.replace("|", ";").split(";") if isinstance(value, str) else value
    return [_AUTHOR_ID.sub("", name) for name in authors_of({"author": listed})]


def loose_date(value: Any) -> str | None:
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


def wordpress_time(local: Any, in_utc: Any = None) -> str | None:
    """Return the site's own time, with the offset that its time in UTC shows. A draft has no time in UTC."""
    with suppress(ValueError, TypeError):
        own = datetime.fromisoformat(local)
        with suppress(ValueError, TypeError):
            own = own.replace(tzinfo=timezone(own - datetime.fromisoformat(in_utc)))
        return own.isoformat()
    return None


def main_value(parts: Any) -> Any:
    """Return the main one of the headlines or bodies that ninjs 2 lists."""
    objects = [part for part in parts if isinstance(part, Mapping)] if isinstance(parts, list) else []
    main = [part for part in objects if as_text(part.get("role")).lower().endswith("main")]
    return first([part.get("value") for part in main or objects])


def pluck(name: str) -> Any:
    return lambda items: [item[name] for item in items if isinstance(item, Mapping) and item.get(name)]


def ris_date(*written: Any) -> str | None:
    """Return the fullest date of the year that the first one gives. Some put the day of their export in the last."""
    dates = list(filter(None, map(loose_date, written)))
    return max((day for day in dates if day[:4] == dates[0][:4]), key=len, default=None)


def scopus_names(value: Any) -> str:
    """Part authors with semicolons. Until 2023, Scopus used commas, as in "Vale A., Oduya M.B."."""
    return as_text(value) if ";" in as_text(value) else as_text(value).replace(".,", ".;")


def ris_id(own: Any, number: Any, accession: Any) -> Any:
    """Return a record's id. EndNote's only count the records of one export, so a DOI goes before those."""
    return own if own and not own.isdigit() else doi(number) or own or accession


def lexical_html(written: Any) -> str | None:
    """Return the text of a post in Ghost's newer editor, which is all that its Admin API gives by default."""
    with suppress(ValueError, LookupError, RecursionError):
        return _lexical_node(json.loads(written)["root"])
    return None


def mobiledoc_html(written: Any) -> str | None:
    """Return the text of a post in Ghost's older editor."""
    with suppress(ValueError, LookupError, RecursionError):
        post = json.loads(written)
        return "".join(_mobiledoc_section(section, post) for section in post["sections"])
    return None


def _lexical_node(node: dict[str, Any]) -> str:
    if "children" not in node:
        return html.escape(node["text"], quote=False) if "text" in node else _card(node.get("type"), node)
    inner = "".join(map(_lexical_node, node["children"]))
    if node.get("type") in ("link", "autolink"):
        return f'<a href="{html.escape(node.get("url") or "")}">{inner}</a>'
    return f"<p>{inner}</p>" if inner and not inner.startswith("<p>") else inner


def _mobiledoc_section(section: list[Any], post: dict[str, Any]) -> str:
    """Return the HTML of a paragraph (1), a list (3) or a card (10). A marker is a text (0) or a break."""
    if section[0] == 10:
        return _card(*post["cards"][section[1]])
    lines = {1: section[2:3], 3: section[-1]}.get(section[0], [])
    texts = ("".join(" " if marker[0] else marker[3] for marker in line) for line in lines)
    return "".join(f"<p>{html.escape(text, quote=False)}</p>" for text in texts)


def _card(kind: Any, payload: dict[str, Any]) -> str:
    """Return the HTML of a Markdown or HTML card. Others may be for the newsletter's subscribers alone."""
    if kind in ("markdown", "card-markdown"):
        return f"<p>{html.escape(payload.get('markdown') or '', quote=False)}</p>"
    return str(payload.get("html") or "") if kind == "html" and _is_for_all(payload) else " " * (kind == "linebreak")


def _is_for_all(payload: dict[str, Any]) -> bool:
    return (payload.get("visibility") or {}).get("web", {}).get("nonMember", True) is True


class Column(NamedTuple):
    """The first of ``paths`` that gives a value counts. Dots lead into objects, and ``+`` joins two arguments."""

    paths: str
    convert: Callable[..., Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Layout:
    name: str
    marks: str
    """A row has this layout if it has, for each word, one of the columns that ``|`` parts."""
    fields: Mapping[str, str | Column]
    skips: Callable[[Callable[[str], Any]], object] = lambda get: False
    """Tells whether a row is no document, given a way to read its columns."""
    drops: str = ""
    """Columns that are too large to keep beside our own. ``*`` drops all of them."""


_NOT_POSTS = (
    *("attachment", "nav_menu_item", "revision", "comment", "custom_css", "customize_changeset", "oembed_cache"),
    *("user_request", "feedback"),
)
_PLUGINS_OWN = ("wp_", "acf-", "wpcf7_", "elementor_")
_CANCELLED = "canceled cancelled stat:canceled"
_NOT_TEXTS = ("picture", "video", "audio", "graphic")


def _is_no_post(kind: Any, status: Any) -> bool:
    return kind in _NOT_POSTS or str(kind).startswith(_PLUGINS_OWN) or status == "auto-draft"


def _has_password(*marks: Any) -> bool | None:
    return any(marks) or None


def _named(system: str, paths: str) -> Column:
    """Name the system of a row that fills one of ``paths``, so that the rule of access knows its statuses."""
    return Column(paths, lambda _: system)


def _blogger_status(control: Any, status: Any) -> str | None:
    return "draft" if control == "yes" else status and status.lower()


def _wire_status(status: Any, headline: Any, headlines: Any, *bodies: Any) -> Any:
    """Return a wire story's status. A whole one is usable by default, and a correction has no default."""
    return status or ("usable" if (headline or headlines) and any(bodies) else None)


def _in_utc(time: Any) -> str | None:
    return wordpress_time(time, time)


def _if(wanted: str) -> Callable[[Any], bool | None]:
    return lambda status: str(status).lower() in wanted.split() or None


def _ghost_text(page: Any, plain: Any, lexical: Any, mobiledoc: Any) -> Any:
    return page or plain or (lexical_html(lexical) if lexical else mobiledoc_html(mobiledoc))


def _is_no_blog_post(get: Callable[[str], Any]) -> bool:
    """Whether an entry is one of the comments, settings or templates that Blogger exports too."""
    kinds = (str(category).endswith(("#comment", "#settings", "#template")) for category in get("atom:category") or ())
    return any(kinds) or get("blogger:type") not in (None, "POST", "PAGE")


def _is_no_story(get: Callable[[str], Any]) -> bool:
    has_text = any(map(get, ("body_text", "body_html", "body_xhtml", "bodies")))
    is_package = get("type") in ("composite", "component", "planning", "event") and not has_text
    return get("type") in _NOT_TEXTS or (is_package and not _if(_CANCELLED)(get("pubstatus")))


_NEWS = (
    Layout(
        name="WordPress's WXR",
        marks="wp:post_id",
        fields={
            "id": "wp:post_id",
            "title": Column("title", plain_title),
            "content": "content:encoded excerpt:encoded",
            "date": Column("wp:post_date+wp:post_date_gmt", wordpress_time),
            "revision": Column("wp:post_modified_gmt", _in_utc),
            "url": "link",
            SOURCE_FIELD: _named("wordpress", "wp:post_id"),
            "status": "wp:status",
            "password": Column("wp:post_password", _has_password),
            "deleted": Column("wp:status", _if("trash")),
            "type": "wp:post_type",
            "author": Column("dc:creator", first),
            "categories": "category",
        },
        skips=lambda get: _is_no_post(get("wp:post_type"), get("wp:status")),
        drops="*",
    ),
    Layout(
        name="WordPress's REST API",
        marks="id title.rendered|content.rendered",
        fields={
            "title": Column("title.rendered", plain_title),
            "content": "content.rendered excerpt.rendered",
            "date": Column("date+date_gmt", wordpress_time),
            "url": "link",
            SOURCE_FIELD: _named("wordpress", "status"),
            "password": Column("content.protected+excerpt.protected+password", _has_password),
            "deleted": Column("status", _if("trash")),
        },
        skips=lambda get: _is_no_post(get("type"), get("status")) or get("author_name") is not None,
        drops="title content excerpt password _links _embedded yoast_head yoast_head_json",
    ),
    Layout(
        name="WordPress's table of posts",
        marks="post_status post_type post_name|post_parent|post_password",
        fields={SOURCE_FIELD: _named("wordpress", "post_status")},
    ),
    Layout(
        name="Ghost",
        marks="slug title status|visibility html|plaintext|mobiledoc|lexical",
        fields={
            "content": Column("html+plaintext+lexical+mobiledoc", _ghost_text),
            # A table of the user's own may have the other columns of Ghost's, with other words in them.
            SOURCE_FIELD: _named("ghost", "uuid"),
            "date": "published_at",
            "url": Column("url+canonical_url+slug", lambda url, canonical, slug: url or canonical or f"/{slug}/"),
        },
        drops="html plaintext mobiledoc lexical codeinjection_head codeinjection_foot",
    ),
    Layout(
        name="Strapi",
        marks="documentId createdAt updatedAt publishedAt",
        fields={"status": Column("publishedAt+documentId", lambda time, _: None if time else "draft")},
    ),
    Layout(
        name="Atom's deletions",
        marks="at:ref",
        fields={"id": "at:ref", "revision": "at:when", "deleted": Column("at:ref", bool)},
        drops="*",
    ),
    Layout(
        name="Atom",
        marks="atom:id",
        fields={
            "id": "atom:id",
            "title": Column("atom:title", plain_title),
            "content": "atom:content atom:summary",
            "date": "atom:published atom:updated",
            "revision": "atom:updated",
            "url": Column("atom:link blogger:filename", first),
            SOURCE_FIELD: _named("blogger", "blogger:status"),
            "status": Column("app:control+blogger:status", _blogger_status),
            "author": "atom:author",
            "categories": "atom:category",
        },
        skips=_is_no_blog_post,
        drops="*",
    ),
    Layout(
        name="RSS",
        marks="rss:item",
        fields={
            "id": "guid rdf:about link",
            "title": Column("title", plain_title),
            "content": "content:encoded description",
            "date": "pubDate dc:date",
            "revision": "atom:updated dcterms:modified",
            "url": "link guid",
            "author": "dc:creator author",
            "categories": "category",
        },
        drops="*",
    ),
    Layout(
        name="ninjs",
        marks="uri|guid pubstatus|versioncreated|firstcreated|headlines|bodies",
        fields={
            "id": "guid uri",
            "title": Column("headline+headlines+title", lambda one, some, title: one or main_value(some) or title),
            "content": Column(
                "body_text body_html body_xhtml bodies description_text descriptions",
                lambda body: body if isinstance(body, str) else main_value(body),
            ),
            "date": "firstcreated contentcreated versioncreated",
            "revision": "versioncreated version",
            "url": Column("url uri", lambda uri: uri if str(uri).startswith("http") else None),
            SOURCE_FIELD: _named("ninjs", "pubstatus"),
            "status": Column("pubstatus+headline+headlines+body_text+body_html+body_xhtml+bodies", _wire_status),
            "deleted": Column("pubstatus", _if(_CANCELLED)),
        },
        skips=_is_no_story,
        drops="headline headlines body_text body_html body_xhtml bodies associations renditions",
    ),
    Layout(
        name="news-please",
        marks="date_publish",
        fields={"content": "maintext text", "date": "date_publish"},
        drops="maintext text",
    ),
)

_PAPERS = (
    Layout(
        name="OpenAlex",
        marks="id display_name|abstract_inverted_index publication_year|publication_date|abstract_inverted_index",
        fields={
            "title": Column("title display_name", paper_text),
            "content": Column("abstract_inverted_index+abstract", lambda words, text: uninverted(words) or text),
            "date": "publication_date publication_year",
            "authors": Column("authorships authorships.author.display_name authorships.raw_author_name", names),
            "venue": "primary_location.source.display_name host_venue.display_name",
            "doi": Column("doi", doi),
            "url": "primary_location.landing_page_url doi id",
            "references": "referenced_works",
            "keywords": Column("keywords", pluck("display_name")),
            "volume": "biblio.volume",
        },
        drops="abstract abstract_inverted_index display_name authorships referenced_works related_works locations "
        "primary_location best_oa_location concepts topics mesh counts_by_year keywords",
    ),
    Layout(
        name="Semantic Scholar",
        marks="paperId|corpusId title|abstract",
        fields={
            "id": "paperId corpusId",
            "date": "publicationDate year",
            "authors": Column("authors", names),
            "venue": "venue journal.name",
            "doi": Column("externalIds.DOI openaccessinfo.externalids.DOI", doi),
            "references": Column("references", pluck("paperId")),
            "journal": "journal.name",
            "volume": "journal.volume",
            "pages": "journal.pages",
        },
        drops="citations references embedding journal",
    ),
    Layout(
        name="Crossref",
        marks="DOI reference-count|references-count|is-referenced-by-count|title.0",
        fields={
            "id": Column("DOI", doi),
            "title": Column("title+subtitle", with_subtitle),
            "content": Column("abstract", paper_text),
            "date": Column("issued.date-parts.0 published.date-parts.0 created.date-parts.0", loose_date),
            "author": Column("author", names),
            "venue": Column("container-title", paper_text),
            "doi": Column("DOI", doi),
            "url": "URL",
            "type": "type",
            "volume": "volume",
            "pages": "page",
            "is_retracted": Column("updated-by", says_retracted),
            "publisher": "publisher",
            "references": Column("reference", lambda cited: dois(pluck("DOI")(cited))),
        },
        drops="*",
    ),
    Layout(
        name="RIS",
        marks="ris:TY",
        fields={
            "id": Column("ID+DO+AN", ris_id),
            "title": Column("TI T1 CT BT", paper_text),
            "content": Column("AB N2", abstract),
            "date": Column("PY+Y1+DA", ris_date),
            "authors": Column("AU A1", names),
            "venue": "T2 JF JO JA J2",
            "doi": Column("DO UR", doi),
            "url": Column("UR", first),
            "type": "ris:TY",
            "keywords": "KW",
            "volume": "VL",
            "pages": Column("SP+EP", lambda start, end: "--".join(filter(None, (start, end)))),
            "publisher": "PB",
            "references": Column("CR+N1", lambda cited, notes: dois(cited or str(notes).partition("References: ")[2])),
        },
        drops="*",
    ),
    Layout(
        name="PubMed",
        marks="nbib:PMID",
        fields={
            "id": "nbib:PMID",
            "title": "TI BTI",
            "content": "AB OAB",
            "date": Column("DP", loose_date),
            "authors": Column("FAU AU CN", names),
            "journal": "JT TA",
            "doi": Column("AID LID", doi),
            "url": Column("nbib:PMID", "https://pubmed.ncbi.nlm.nih.gov/{}/".format),
            "keywords": "OT",
            "volume": "VI",
            "pages": "PG",
            "is_retracted": Column("PT", says_retracted),
        },
        drops="*",
    ),
    Layout(
        name="Web of Science",
        marks="PT TI UT|SO|AU",
        fields={
            "id": Column("UT+DI", lambda own, number: own or doi(number)),
            "title": "TI",
            "content": "AB",
            "date": "PY",
            "authors": Column("AF AU", names),
            "journal": "SO",
            "doi": Column("DI", doi),
            "keywords": "DE",
            "is_retracted": Column("DT", says_retracted),
            "volume": "VL",
            "references": Column("CR", dois),
        },
        drops="*",
    ),
    Layout(
        name="Web of Science's workbook",
        marks="Article_Title UT_(Unique_WOS_ID)|UT_(Unique_ID)|Source_Title|Publication_Year",
        fields={
            "id": "UT_(Unique_WOS_ID) UT_(Unique_ID)",
            "title": "Article_Title",
            # Its Publication Date has no year.
            "date": "Publication_Year",
            "authors": Column("Author_Full_Names Authors", names),
            "journal": "Source_Title",
            "doi": Column("DOI", doi),
            "references": Column("Cited_References", dois),
        },
        drops="Article_Title",
    ),
    Layout(
        name="Scopus",
        marks="Title Source_title EID|Author(s)_ID|Cited_by",
        fields={
            "id": Column("EID+DOI", lambda own, number: own or doi(number)),
            "content": Column("Abstract", abstract),
            "authors": Column("Author_full_names+Authors", lambda full, short: names(full or scopus_names(short))),
            "journal": "Source_title",
            "doi": Column("DOI", doi),
            "url": "Link",
            "keywords": "Author_Keywords",
            "references": Column("References", dois),
            "cited_references": "References",
        },
        drops="Abstract References",
    ),
    Layout(
        name="Zotero",
        marks="Key Item_Type Title",
        fields={
            "id": "Citation_Key Key",
            "date": Column("Date Publication_Year", loose_date),
            "authors": Column("Author", names),
            "venue": "Publication_Title",
            "type": "Item_Type",
            "doi": Column("DOI", doi),
            "url": "Url",
        },
        skips=lambda get: get("Item_Type") in ("attachment", "note", "annotation"),
        drops="Date",
    ),
    Layout(name="RefWorks", marks="Title_Primary", fields={"title": "Title_Primary", "date": "Pub_Year"}),
    Layout(name="Covidence", marks="Title Published_Year", fields={"date": "Published_Year"}),
    Layout(name="EBSCO", marks="Article_Title Abstract", fields={"title": "Article_Title"}, drops="Article_Title"),
)

LAYOUTS = (*_NEWS, *_PAPERS)
HTML_FIELDS = frozenset(
    "content:encoded excerpt:encoded content.rendered excerpt.rendered html lexical mobiledoc description body_html "
    "body_xhtml".split()
)
"""Those of the layouts' texts that are HTML by their source's own rules."""
TITLE_COLUMNS = ("ti", "article_title", "title_primary", "display_name")
"""They mark a line of a table as its header, as the usual names do."""


def layout_of(fields: Fields) -> Layout | None:
    for layout in _possible_layouts(tuple(fields)):
        if all(any(_has(fields, path) for path in mark.split("|")) for mark in layout.marks.split()):
            return layout
    return None


def in_our_layout(row: FileRow, options: ReadOptions) -> FileRow | None:
    """Return the row with our field names, or ``None`` if it is no document. A column that the user names wins."""
    if is_as_stored(row) or not (layout := layout_of(row.fields)):
        return from_csl(row)
    get = partial(_at, row.fields)
    if layout.skips(get):
        return None
    dropped = set(map(bare_name, layout.drops.split()))
    fields = (
        {}
        if layout.drops == "*"
        else {name: value for name, value in row.fields.items() if bare_name(name) not in dropped}
    )
    origins, named = {}, {"content" if field == "body" else field: name for field, name in options.columns.items()}
    for field, spec in layout.fields.items():
        source = Column(spec) if isinstance(spec, str) else spec
        origin, value = next(_values(source, get), ("", None))
        if value is not None and named.get(field, origin) == origin:
            fields[named.get(field, field)], origins[field] = value, origin
    if "content" not in origins and "content" not in named and _has_empty_text(layout, get):
        fields.setdefault("content", "")
    for name in named.values():
        if fields.get(name) is None and (value := get(name)) is not None:
            fields[name] = value
    return FileRow(row.location, fields, origins, markup="html" if origins.get("content") in HTML_FIELDS else None)


def _has_empty_text(layout: Layout, get: Callable[[str], Any]) -> bool:
    source = layout.fields.get("content", "")
    paths = source if isinstance(source, str) else source.paths
    return any(get(path) == "" for path in paths.replace("+", " ").split()[:1])


def _values(source: Column, get: Callable[[str], Any]) -> Iterator[tuple[str, Any]]:
    for alternative in source.paths.split():
        arguments = {path: get(path) for path in alternative.split("+")}
        if filled := [path for path, value in arguments.items() if value not in (None, "", [])]:
            # A column may hold another kind of value than its export's spec says.
            with suppress(TypeError, AttributeError):
                value = source.convert(*arguments.values()) if source.convert else arguments[filled[0]]
                if value not in (None, "", []):
                    yield filled[0], value


@lru_cache(maxsize=256)
def _possible_layouts(names: tuple[str, ...]) -> list[Layout]:
    """Return the layouts that rows with these columns could have. Most have none."""
    roots = {bare_name(name.partition(".")[0]) for name in names}
    return [
        layout
        for layout in LAYOUTS
        if all(
            any(bare_name(path.partition(".")[0]) in roots for path in mark.split("|")) for mark in layout.marks.split()
        )
    ]


def _has(fields: Fields, path: str) -> bool:
    return _name_in(tuple(fields), path) is not None or _at(fields, path) is not None


def _at(value: Any, path: str) -> Any:
    if isinstance(value, Mapping) and (name := _name_in(tuple(value), path)) is not None:
        return value[name]
    if isinstance(value, list) and path == "0":
        return value[0] if value else None
    outer, dot, inner = path.partition(".")
    return _at(_at(value, outer), inner) if dot and value is not None else None


@lru_cache(maxsize=4_096)
def _name_in(names: tuple[str, ...], wanted: str) -> str | None:
    return wanted if wanted in names else next((name for name in names if bare_name(name) == bare_name(wanted)), None)
