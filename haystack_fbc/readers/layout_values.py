"""Turning the values of particular exports into ours. Each function returns ``None`` for what it cannot use."""

import html
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.text.authors import authors_of
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.dates import iso_date
from haystack_fbc.text.fields import as_text

# A semicolon may part two DOIs, but those of Wiley's older papers end in one, as in ";2-E".
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s,;\"]*[^\s,;.\"\]](?:;\d-[\w#])?")
_YEAR_FIRST = re.compile(r"([12]\d{3})(?:[/ -](\d\d?|[A-Za-z]{3})(?:[/ -](\d\d?))?)?(?!\d)")
_JATS_HEADING = re.compile(r"<jats:title>\s*(?:abstract|summary)\s*</jats:title>", re.IGNORECASE)
_JATS_BLOCK, _JATS_TAG = re.compile(r"</jats:(?:p|title|sec)>"), re.compile(r"</?(?:jats|mml|ns\d):[^<>]*>")
_AUTHOR_ID = re.compile(r" \(\d+\)")


def first(value: Any) -> Any:
    return next(iter(value), None) if isinstance(value, list) else value


def plain_title(value: Any) -> str:
    """A title in HTML, as WordPress, feeds and Crossref write it."""
    return prose(re.sub(r"</?(?:i|b|em|strong|sub|sup|scp|span)>", "", as_text(first(value))))


def with_subtitle(title: Any, subtitle: Any) -> str:
    main, rest = plain_title(title), plain_title(subtitle)
    return main if rest.lower() in main.lower() else f"{main.removesuffix(':')}: {rest}"


def jats_text(value: Any) -> str:
    text = _JATS_TAG.sub("", _JATS_BLOCK.sub("\n\n", _JATS_HEADING.sub("", as_text(value))))
    return "\n\n".join(" ".join(part.split()) for part in html.unescape(text).split("\n\n") if part.strip())


def abstract(value: Any) -> str | None:
    return None if value == "[No abstract available]" else value


def uninverted(places: Any) -> str | None:
    """OpenAlex gives an abstract as the places of each of its words."""
    if not isinstance(places, Mapping):
        return None
    words = sorted((at, word) for word, some in places.items() if isinstance(some, list) for at in some)
    return " ".join(word for _, word in words)


def doi(value: Any) -> str | None:
    return first(dois(value))


def dois(value: Any) -> list[str]:
    text = "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return list(dict.fromkeys(found.lower() for found in _DOI.findall(text)))


def names(value: Any) -> list[str]:
    listed = value.replace("|", ";").split(";") if isinstance(value, str) else value
    return [_AUTHOR_ID.sub("", name) for name in authors_of({"author": listed})]


def loose_date(value: Any) -> str | None:
    """A date with its year first, as far as it is clear: "2020/03//", "2019 Jan-Feb" or ``[2020, 3]``."""
    text = "-".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    if not (found := _YEAR_FIRST.search(text)):
        return None
    year, month, day = found.groups()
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
    """ninjs 2 lists several headlines or bodies, each with a role."""
    given = [each for each in parts if isinstance(each, Mapping)] if isinstance(parts, list) else []
    main = [each for each in given if as_text(each.get("role")).lower().endswith("main")]
    return first([each.get("value") for each in main or given])


def each_of(name: str) -> Any:
    return lambda items: [each[name] for each in items if isinstance(each, Mapping) and each.get(name)]


def ris_date(*written: Any) -> str | None:
    """Return the fullest date of the year that the first one gives. Some put the day of their export in the last."""
    dates = list(filter(None, map(loose_date, written)))
    return max((each for each in dates if each[:4] == dates[0][:4]), key=len, default=None)


def scopus_names(value: Any) -> str:
    """Until 2023, Scopus parted its authors with commas: "Vale A., Oduya M.B."."""
    return as_text(value) if ";" in as_text(value) else as_text(value).replace(".,", ".;")


def ris_id(own: Any, number: Any, accession: Any) -> Any:
    """EndNote's ids only count the records of one export, so a DOI goes before those."""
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
    """A section is a paragraph (1), a list (3) or a card (10). A marker is a text (0) or an atom, such as a break."""
    if section[0] == 10:
        return _card(*post["cards"][section[1]])
    lines = {1: section[2:3], 3: section[-1]}.get(section[0], [])
    texts = ("".join(" " if marker[0] else marker[3] for marker in line) for line in lines)
    return "".join(f"<p>{html.escape(text, quote=False)}</p>" for text in texts)


def _card(kind: Any, payload: dict[str, Any]) -> str:
    """Other cards are not read, since some are for the newsletter's subscribers alone."""
    if kind in ("markdown", "card-markdown"):
        return f"<p>{html.escape(payload.get('markdown') or '', quote=False)}</p>"
    return str(payload.get("html") or "") if kind == "html" and _is_for_all(payload) else " " * (kind == "linebreak")


def _is_for_all(payload: dict[str, Any]) -> bool:
    return (payload.get("visibility") or {}).get("web", {}).get("nonMember", True) is True
