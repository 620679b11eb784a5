"""The text of a post in the formats of Ghost's two editors, which is all that its Admin API gives by default."""

import html
import json
from contextlib import suppress
from typing import Any

_INLINE = ("link", "autolink")


def lexical_html(written: Any) -> str | None:
    with suppress(ValueError, LookupError, RecursionError):
        return _lexical_node(json.loads(written)["root"])
    return None


def mobiledoc_html(written: Any) -> str | None:
    with suppress(ValueError, LookupError, RecursionError):
        post = json.loads(written)
        return "".join(_mobiledoc_section(section, post) for section in post["sections"])
    return None


def _lexical_node(node: dict[str, Any]) -> str:
    if "children" not in node:
        return html.escape(node["text"], quote=False) if "text" in node else _card(node.get("type"), node)
    inner = "".join(map(_lexical_node, node["children"]))
    if node.get("type") in _INLINE:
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
