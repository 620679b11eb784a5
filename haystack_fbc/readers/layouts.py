"""The exports that we know: how to recognise each, and how to give its rows our own field names."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from haystack_fbc.readers import layout_values as values
from haystack_fbc.readers.columns import is_as_stored
from haystack_fbc.readers.layout_values import doi, dois, each_of, first, loose_date, names, plain_title
from haystack_fbc.readers.options import ReadOptions
from haystack_fbc.readers.papers.csl import from_csl
from haystack_fbc.readers.row import SOURCE_FIELD, FileRow, bare_name

Fields = Mapping[str, Any]


class Source(NamedTuple):
    """The first of ``paths`` that gives a value counts. Dots lead into objects, and ``+`` joins two arguments."""

    paths: str
    convert: Callable[..., Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Layout:
    name: str
    marks: str
    """A row has this layout if it has, for each word, one of the columns that ``|`` parts."""
    fields: Mapping[str, str | Source]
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


def _named(system: str, paths: str) -> Source:
    """Name the system of a row that fills one of ``paths``, so that the rule of access knows its statuses."""
    return Source(paths, lambda _: system)


def _blogger_status(control: Any, status: Any) -> str | None:
    return "draft" if control == "yes" else status and status.lower()


def _wire_status(status: Any, headline: Any, headlines: Any, *bodies: Any) -> Any:
    """A whole story is usable unless it says otherwise. A correction that names no status changes none."""
    return status or ("usable" if (headline or headlines) and any(bodies) else None)


def _in_utc(time: Any) -> str | None:
    return values.wordpress_time(time, time)


def _if(wanted: str) -> Callable[[Any], bool | None]:
    return lambda status: str(status).lower() in wanted.split() or None


def _ghost_text(page: Any, plain: Any, lexical: Any, mobiledoc: Any) -> Any:
    return page or plain or (values.lexical_html(lexical) if lexical else values.mobiledoc_html(mobiledoc))


def _is_no_blog_post(get: Callable[[str], Any]) -> bool:
    """Blogger exports its comments, settings and template as entries too."""
    kinds = (str(each).endswith(("#comment", "#settings", "#template")) for each in get("atom:category") or ())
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
            "title": Source("title", plain_title),
            "content": "content:encoded excerpt:encoded",
            "date": Source("wp:post_date+wp:post_date_gmt", values.wordpress_time),
            "revision": Source("wp:post_modified_gmt", _in_utc),
            "url": "link",
            SOURCE_FIELD: _named("wordpress", "wp:post_id"),
            "status": "wp:status",
            "password": Source("wp:post_password", _has_password),
            "deleted": Source("wp:status", _if("trash")),
            "type": "wp:post_type",
            "author": Source("dc:creator", first),
            "categories": "category",
        },
        skips=lambda get: _is_no_post(get("wp:post_type"), get("wp:status")),
        drops="*",
    ),
    Layout(
        name="WordPress's REST API",
        marks="id title.rendered|content.rendered",
        fields={
            "title": Source("title.rendered", plain_title),
            "content": "content.rendered excerpt.rendered",
            "date": Source("date+date_gmt", values.wordpress_time),
            "url": "link",
            SOURCE_FIELD: _named("wordpress", "status"),
            "password": Source("content.protected+excerpt.protected+password", _has_password),
            "deleted": Source("status", _if("trash")),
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
            "content": Source("html+plaintext+lexical+mobiledoc", _ghost_text),
            # A table of the user's own may have the other columns of Ghost's, with other words in them.
            SOURCE_FIELD: _named("ghost", "uuid"),
            "date": "published_at",
            "url": Source("url+canonical_url+slug", lambda url, canonical, slug: url or canonical or f"/{slug}/"),
        },
        drops="html plaintext mobiledoc lexical codeinjection_head codeinjection_foot",
    ),
    Layout(
        name="Strapi",
        marks="documentId createdAt updatedAt publishedAt",
        fields={"status": Source("publishedAt+documentId", lambda time, _: None if time else "draft")},
    ),
    Layout(
        name="Atom's deletions",
        marks="at:ref",
        fields={"id": "at:ref", "revision": "at:when", "deleted": Source("at:ref", bool)},
        drops="*",
    ),
    Layout(
        name="Atom",
        marks="atom:id",
        fields={
            "id": "atom:id",
            "title": Source("atom:title", plain_title),
            "content": "atom:content atom:summary",
            "date": "atom:published atom:updated",
            "revision": "atom:updated",
            "url": Source("atom:link blogger:filename", first),
            SOURCE_FIELD: _named("blogger", "blogger:status"),
            "status": Source("app:control+blogger:status", _blogger_status),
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
            "title": Source("title", plain_title),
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
            "title": Source(
                "headline+headlines+title", lambda one, some, title: one or values.main_value(some) or title
            ),
            "content": Source(
                "body_text body_html body_xhtml bodies description_text descriptions",
                lambda body: body if isinstance(body, str) else values.main_value(body),
            ),
            "date": "firstcreated contentcreated versioncreated",
            "revision": "versioncreated version",
            "url": Source("url uri", lambda uri: uri if str(uri).startswith("http") else None),
            SOURCE_FIELD: _named("ninjs", "pubstatus"),
            "status": Source("pubstatus+headline+headlines+body_text+body_html+body_xhtml+bodies", _wire_status),
            "deleted": Source("pubstatus", _if(_CANCELLED)),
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
            "title": Source("title display_name", plain_title),
            "content": Source("abstract_inverted_index+abstract", lambda words, text: values.uninverted(words) or text),
            "date": "publication_date publication_year",
            "authors": Source("authorships authorships.author.display_name authorships.raw_author_name", names),
            "venue": "primary_location.source.display_name host_venue.display_name",
            "doi": Source("doi", doi),
            "url": "primary_location.landing_page_url doi id",
            "references": "referenced_works",
            "keywords": Source("keywords", each_of("display_name")),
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
            "authors": Source("authors", names),
            "venue": "venue journal.name",
            "doi": Source("externalIds.DOI openaccessinfo.externalids.DOI", doi),
            "references": Source("references", each_of("paperId")),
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
            "id": Source("DOI", doi),
            "title": Source("title+subtitle", values.with_subtitle),
            "content": Source("abstract", values.jats_text),
            "date": Source("issued.date-parts.0 published.date-parts.0 created.date-parts.0", loose_date),
            "author": Source("author", names),
            "venue": Source("container-title", plain_title),
            "doi": Source("DOI", doi),
            "url": "URL",
            "type": "type",
            "volume": "volume",
            "pages": "page",
            "publisher": "publisher",
            "references": Source("reference", lambda cited: dois(each_of("DOI")(cited))),
        },
        drops="*",
    ),
    Layout(
        name="RIS",
        marks="ris:TY",
        fields={
            "id": Source("ID+DO+AN", values.ris_id),
            "title": "TI T1 CT BT",
            "content": Source("AB N2", values.abstract),
            "date": Source("PY+Y1+DA", values.ris_date),
            "authors": Source("AU A1", names),
            "venue": "T2 JF JO JA J2",
            "doi": Source("DO UR", doi),
            "url": Source("UR", first),
            "type": "ris:TY",
            "keywords": "KW",
            "volume": "VL",
            "pages": Source("SP+EP", lambda start, end: "--".join(filter(None, (start, end)))),
            "publisher": "PB",
            "references": Source("CR+N1", lambda cited, notes: dois(cited or str(notes).partition("References: ")[2])),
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
            "date": Source("DP", loose_date),
            "authors": Source("FAU AU CN", names),
            "journal": "JT TA",
            "doi": Source("AID LID", doi),
            "url": Source("nbib:PMID", "https://pubmed.ncbi.nlm.nih.gov/{}/".format),
            "keywords": "OT",
            "volume": "VI",
            "pages": "PG",
        },
        drops="*",
    ),
    Layout(
        name="Web of Science",
        marks="PT TI UT|SO|AU",
        fields={
            "id": Source("UT+DI", lambda own, number: own or doi(number)),
            "title": "TI",
            "content": "AB",
            "date": "PY",
            "authors": Source("AF AU", names),
            "journal": "SO",
            "doi": Source("DI", doi),
            "keywords": "DE",
            "volume": "VL",
            "references": Source("CR", dois),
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
            "authors": Source("Author_Full_Names Authors", names),
            "journal": "Source_Title",
            "doi": Source("DOI", doi),
            "references": Source("Cited_References", dois),
        },
        drops="Article_Title",
    ),
    Layout(
        name="Scopus",
        marks="Title Source_title EID|Author(s)_ID|Cited_by",
        fields={
            "id": Source("EID+DOI", lambda own, number: own or doi(number)),
            "content": Source("Abstract", values.abstract),
            "authors": Source(
                "Author_full_names+Authors", lambda full, short: names(full or values.scopus_names(short))
            ),
            "journal": "Source_title",
            "doi": Source("DOI", doi),
            "url": "Link",
            "keywords": "Author_Keywords",
            "references": Source("References", dois),
            "cited_references": "References",
        },
        drops="Abstract References",
    ),
    Layout(
        name="Zotero",
        marks="Key Item_Type Title",
        fields={
            "id": "Citation_Key Key",
            "date": Source("Date Publication_Year", loose_date),
            "authors": Source("Author", names),
            "venue": "Publication_Title",
            "type": "Item_Type",
            "doi": Source("DOI", doi),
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
    for field, given in layout.fields.items():
        source = Source(given) if isinstance(given, str) else given
        origin, value = next(_values(source, get), ("", None))
        if value is not None and named.get(field, origin) == origin:
            fields[named.get(field, field)], origins[field] = value, origin
    if "content" not in origins and "content" not in named and _has_empty_text(layout, get):
        fields.setdefault("content", "")
    for name in named.values():
        if fields.get(name) is None and (value := get(name)) is not None:
            fields[name] = value
    return FileRow(row.place, fields, origins, markup="html" if origins.get("content") in HTML_FIELDS else None)


def _has_empty_text(layout: Layout, get: Callable[[str], Any]) -> bool:
    source = layout.fields.get("content", "")
    paths = source if isinstance(source, str) else source.paths
    return any(get(path) == "" for path in paths.replace("+", " ").split()[:1])


def _values(source: Source, get: Callable[[str], Any]) -> Iterator[tuple[str, Any]]:
    for alternative in source.paths.split():
        given = {path: get(path) for path in alternative.split("+")}
        if filled := [path for path, value in given.items() if value not in (None, "", [])]:
            # A column may hold another kind of value than its export's spec says.
            with suppress(TypeError, AttributeError):
                value = source.convert(*given.values()) if source.convert else given[filled[0]]
                if value not in (None, "", []):
                    yield filled[0], value


@lru_cache(maxsize=256)
def _possible_layouts(names: tuple[str, ...]) -> list[Layout]:
    """Most rows have no layout of ours, and a file's rows have the same columns."""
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
