"""The layouts of exports from publishing systems, feeds and news agencies."""

import html
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from haystack_fbc.readers.layouts import Column, Getter, Layout, first
from haystack_fbc.readers.row import SOURCE_FIELD
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.fields import as_text

_NOT_POSTS = """
attachment nav_menu_item revision comment custom_css customize_changeset oembed_cache user_request feedback
""".split()
_PLUGIN_TYPES = ("wp_", "acf-", "wpcf7_", "elementor_")
_CANCELLED = "canceled cancelled stat:canceled"
_NOT_TEXTS = ("picture", "video", "audio", "graphic")


def _plain_title(value: Any) -> str:
    """Return the text of a title in HTML, as WordPress and feeds write it."""
    return prose(re.sub(r"</?(?:i|b|em|strong|sub|sup|scp|span)>", "", as_text(first(value))))


def _source_if_filled(system: str, paths: str) -> Column:
    """Return a column that names the source system, so that the access rules know its statuses."""
    return Column(paths, lambda _: system)


def _is_one_of(wanted: str) -> Callable[[Any], bool | None]:
    """Return a converter that gives ``True`` for one of these statuses, and otherwise no value."""
    return lambda status: str(status).lower() in wanted.split() or None


# WordPress


def _wordpress_time(local: Any, in_utc: Any = None) -> str | None:
    """Return the site's own time, with the offset that its time in UTC shows. A draft has no time in UTC."""
    with suppress(ValueError, TypeError):
        own = datetime.fromisoformat(local)
        with suppress(ValueError, TypeError):
            own = own.replace(tzinfo=timezone(own - datetime.fromisoformat(in_utc)))
        return own.isoformat()
    return None


def _in_utc(time: Any) -> str | None:
    return _wordpress_time(time, time)


def _is_not_post(kind: Any, status: Any) -> bool:
    return kind in _NOT_POSTS or str(kind).startswith(_PLUGIN_TYPES) or status == "auto-draft"


def _has_password(*marks: Any) -> bool | None:
    return any(marks) or None


# Ghost


def _ghost_text(page: Any, plain: Any, lexical: Any, mobiledoc: Any) -> Any:
    return page or plain or (_lexical_html(lexical) if lexical else _mobiledoc_html(mobiledoc))


def _lexical_html(written: Any) -> str | None:
    """Return the text of a post in Ghost's newer editor, which is all that its Admin API gives by default."""
    with suppress(ValueError, LookupError, RecursionError):
        return _lexical_node(json.loads(written)["root"])
    return None


def _lexical_node(node: dict[str, Any]) -> str:
    if "children" not in node:
        return html.escape(node["text"], quote=False) if "text" in node else _card(node.get("type"), node)
    inner = "".join(map(_lexical_node, node["children"]))
    if node.get("type") in ("link", "autolink"):
        return f'<a href="{html.escape(node.get("url") or "")}">{inner}</a>'
    return f"<p>{inner}</p>" if inner and not inner.startswith("<p>") else inner


def _mobiledoc_html(written: Any) -> str | None:
    """Return the text of a post in Ghost's older editor."""
    with suppress(ValueError, LookupError, RecursionError):
        post = json.loads(written)
        return "".join(_mobiledoc_section(section, post) for section in post["sections"])
    return None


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
    if kind == "html" and _is_public(payload):
        return str(payload.get("html") or "")
    return " " if kind == "linebreak" else ""


def _is_public(payload: dict[str, Any]) -> bool:
    return (payload.get("visibility") or {}).get("web", {}).get("nonMember", True) is True


# Blogger


def _blogger_status(control: Any, status: Any) -> str | None:
    return "draft" if control == "yes" else status and status.lower()


def _is_not_blog_post(get: Getter) -> bool:
    """Whether an entry is one of the comments, settings or templates that Blogger exports too."""
    kinds = (str(category).endswith(("#comment", "#settings", "#template")) for category in get("atom:category") or ())
    return any(kinds) or get("blogger:type") not in (None, "POST", "PAGE")


# News agencies, which use the IPTC's ninjs


def _main_value(parts: Any) -> Any:
    """Return the main one of the headlines or bodies that ninjs 2 lists."""
    objects = [part for part in parts if isinstance(part, Mapping)] if isinstance(parts, list) else []
    main = [part for part in objects if as_text(part.get("role")).lower().endswith("main")]
    return first([part.get("value") for part in main or objects])


def _wire_status(status: Any, headline: Any, headlines: Any, *bodies: Any) -> Any:
    """Return a wire story's status. A whole one is usable by default, and a correction has no default."""
    return status or ("usable" if (headline or headlines) and any(bodies) else None)


def _is_not_story(get: Getter) -> bool:
    has_text = any(map(get, ("body_text", "body_html", "body_xhtml", "bodies")))
    is_package = get("type") in ("composite", "component", "planning", "event") and not has_text
    return get("type") in _NOT_TEXTS or (is_package and not _is_one_of(_CANCELLED)(get("pubstatus")))


NEWS_LAYOUTS = (
    Layout(
        name="WordPress's WXR",
        requires="wp:post_id",
        fields={
            "id": "wp:post_id",
            "title": Column("title", _plain_title),
            "content": "content:encoded excerpt:encoded",
            "date": Column("wp:post_date+wp:post_date_gmt", _wordpress_time),
            "revision": Column("wp:post_modified_gmt", _in_utc),
            "url": "link",
            SOURCE_FIELD: _source_if_filled("wordpress", "wp:post_id"),
            "status": "wp:status",
            "password": Column("wp:post_password", _has_password),
            "deleted": Column("wp:status", _is_one_of("trash")),
            "type": "wp:post_type",
            "author": Column("dc:creator", first),
            "categories": "category",
        },
        skips=lambda get: _is_not_post(get("wp:post_type"), get("wp:status")),
        drops="*",
    ),
    Layout(
        name="WordPress's REST API",
        requires="id title.rendered|content.rendered",
        fields={
            "title": Column("title.rendered", _plain_title),
            "content": "content.rendered excerpt.rendered",
            "date": Column("date+date_gmt", _wordpress_time),
            "url": "link",
            SOURCE_FIELD: _source_if_filled("wordpress", "status"),
            "password": Column("content.protected+excerpt.protected+password", _has_password),
            "deleted": Column("status", _is_one_of("trash")),
        },
        skips=lambda get: _is_not_post(get("type"), get("status")) or get("author_name") is not None,
        drops="title content excerpt password _links _embedded yoast_head yoast_head_json",
    ),
    Layout(
        name="WordPress's table of posts",
        requires="post_status post_type post_name|post_parent|post_password",
        fields={SOURCE_FIELD: _source_if_filled("wordpress", "post_status")},
    ),
    Layout(
        name="Ghost",
        requires="slug title status|visibility html|plaintext|mobiledoc|lexical",
        fields={
            "content": Column("html+plaintext+lexical+mobiledoc", _ghost_text),
            # A table of the user's own may have the other columns of Ghost's, with other words in them.
            SOURCE_FIELD: _source_if_filled("ghost", "uuid"),
            "date": "published_at",
            "url": Column("url+canonical_url+slug", lambda url, canonical, slug: url or canonical or f"/{slug}/"),
        },
        drops="html plaintext mobiledoc lexical codeinjection_head codeinjection_foot",
    ),
    Layout(
        name="Strapi",
        requires="documentId createdAt updatedAt publishedAt",
        fields={"status": Column("publishedAt+documentId", lambda time, _: None if time else "draft")},
    ),
    Layout(
        name="Atom's deletions",
        requires="at:ref",
        fields={"id": "at:ref", "revision": "at:when", "deleted": Column("at:ref", bool)},
        drops="*",
    ),
    Layout(
        name="Atom",
        requires="atom:id",
        fields={
            "id": "atom:id",
            "title": Column("atom:title", _plain_title),
            "content": "atom:content atom:summary",
            "date": "atom:published atom:updated",
            "revision": "atom:updated",
            "url": Column("atom:link blogger:filename", first),
            SOURCE_FIELD: _source_if_filled("blogger", "blogger:status"),
            "status": Column("app:control+blogger:status", _blogger_status),
            "author": "atom:author",
            "categories": "atom:category",
        },
        skips=_is_not_blog_post,
        drops="*",
    ),
    Layout(
        name="RSS",
        requires="rss:item",
        fields={
            "id": "guid rdf:about link",
            "title": Column("title", _plain_title),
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
        requires="uri|guid pubstatus|versioncreated|firstcreated|headlines|bodies",
        fields={
            "id": "guid uri",
            "title": Column("headline+headlines+title", lambda one, some, title: one or _main_value(some) or title),
            "content": Column(
                "body_text body_html body_xhtml bodies description_text descriptions",
                lambda body: body if isinstance(body, str) else _main_value(body),
            ),
            "date": "firstcreated contentcreated versioncreated",
            "revision": "versioncreated version",
            "url": Column("url uri", lambda uri: uri if str(uri).startswith("http") else None),
            SOURCE_FIELD: _source_if_filled("ninjs", "pubstatus"),
            "status": Column("pubstatus+headline+headlines+body_text+body_html+body_xhtml+bodies", _wire_status),
            "deleted": Column("pubstatus", _is_one_of(_CANCELLED)),
        },
        skips=_is_not_story,
        drops="headline headlines body_text body_html body_xhtml bodies associations renditions",
    ),
    Layout(
        name="news-please",
        requires="date_publish",
        fields={"content": "maintext text", "date": "date_publish"},
        drops="maintext text",
    ),
)
