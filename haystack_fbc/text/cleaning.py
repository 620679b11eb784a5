"""Blanking out markup, while every character keeps its offset in the text."""

import html
import re

_MARKUP = re.compile(
    # A block that is never closed is prose about markup. Stopping at the next opening keeps the search linear.
    r"<(style|script)\b[^<>]*>(?:[^<]++|<(?!/?\1\b))*+</\1\s*>"
    r"|<!--(?:[^<-]++|<(?!!--)|-(?!->))*+-->"
    r"|<!doctype[^<>]*>"
    # Only attributes with values, so that the mathematics in "a<b and c>d" stays.
    r"|</?([a-z][a-z0-9]*+)(?:\s++[\w:-]++\s*+=[^<>]*+)?\s*+/?>",
    re.IGNORECASE | re.DOTALL,
)
# Markdown and WordPress's shortcodes, in the forms that prose never takes. Of a link, the words stay.
_LIGHT_MARKUP = re.compile(
    r"!\[[^\[\]\n]*+\]\([^()\n]*+\)|\[(?=[^\[\]\n]++\]\((?:https?:|/|#))|\]\((?:https?:|/|#)[^()\n]*+\)"
    r"|\[/[a-z_]++\]|\[[a-z_]++ [a-z_]++=[^\[\]\n]*+\]|(?<![\w*])\*\*(?=\w)|(?<=[^\s*])\*\*(?![\w*])|^#{1,6} ",
    re.MULTILINE,
)
# Hugo's shortcodes, and Liquid's tags and variables.
_TEMPLATE_TAG = re.compile(
    r"\{\{[<%](?:[^{}]|\{(?!\{)|\}(?!\}))*+\}\}|\{%-? ?[a-z][^{}]*?%\}|\{\{-? [a-z_]++[.| ][^{}\n]*+\}\}"
)
_BLOCK_TAGS = frozenset("p div br li tr h1 h2 h3 h4 h5 h6 blockquote section article figcaption title".split())
_CHARACTER_REFERENCE = re.compile(r"&#?\w{2,8};")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff\u200b\u202a-\u202e\u2066-\u2069]")
# Fills the room that markup inside a word leaves. Python counts it as white space.
FILLER = "\x1f"


def blank_markup(content: str) -> str:
    """Return a text of the same length, with white space in place of markup and control characters."""
    text = _UNPRINTABLE.sub(" ", content)
    if "{" in text:
        text = _TEMPLATE_TAG.sub(lambda match: " " * len(match[0]), text)
    if "<" in text:
        text = _MARKUP.sub(_blank_tag, text)
    if "]" in text or "**" in text or "# " in text:
        text = _LIGHT_MARKUP.sub(lambda match: FILLER * len(match[0]), text)
    return _CHARACTER_REFERENCE.sub(_decode_reference, text)


def squeeze(blanked: str) -> str:
    """Return a piece of ``blank_markup``'s output on one line, with single spaces."""
    return " ".join(blanked.replace(FILLER, "").split())


def prose(text: str) -> str:
    """Return the words of ``text`` on one line, without markup."""
    return squeeze(blank_markup(text))


def printable(text: str) -> str:
    """Return ``text`` without the control characters that a terminal would obey, or that reverse its direction."""
    return _UNPRINTABLE.sub(" ", text).replace("\r", " ")


def _blank_tag(match: re.Match[str]) -> str:
    ends_paragraph = (match[2] or "").lower() in _BLOCK_TAGS
    return ("\n\n" if ends_paragraph else "").ljust(len(match[0]))


def _decode_reference(match: re.Match[str]) -> str:
    return _UNPRINTABLE.sub(" ", html.unescape(match[0])).ljust(len(match[0]), FILLER)
