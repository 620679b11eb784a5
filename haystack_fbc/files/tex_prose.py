"""Turning LaTeX into plain text."""

import re
from functools import cache
from typing import Any

# Exports leave these bare in abstracts, where LaTeX would drop them, or the rest of the line.
_BARE_SPECIAL = re.compile(r"(?<!\\)([%&#])")
_MARKUP = re.compile(r"[\\{}$~`]|--|''")
# The library would drop their arguments too.
_STYLES = re.compile(r"\\(?:text(?:tt|sf|up|md|normal|sl)|mbox|underline|url)\s*(?=\{)")
# The library knows these too, though they do more than spell.
_ACTS = re.compile("input|include|command|environment|package|class|def|let$|^set|begin|^end", re.IGNORECASE)
_MACRO_OR_BRACE = re.compile(r"\\[a-zA-Z]*|[{}]")


def tex_to_prose(latex: str) -> str:
    if _MARKUP.search(latex):
        try:
            latex = _converter().latex_to_text(_BARE_SPECIAL.sub(r"\\\1", _STYLES.sub("", latex)))
        except (RecursionError, AttributeError, IndexError, KeyError, TypeError, ValueError):
            # The library fails on some macros that lack an argument, as they may in a draft.
            latex = _MACRO_OR_BRACE.sub(" ", latex)
    return " ".join(latex.split())


def only_spells(latex: str) -> bool:
    """Whether every command in it is a known accent, symbol or style. ``^^`` could spell any other."""
    known = _converter().latex_context
    names = re.findall(r"\\([a-zA-Z@]+)", _STYLES.sub("", latex))
    return "^^" not in latex and all(known.get_macro_spec(name) and not _ACTS.search(name) for name in names)


@cache
def _converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text, MacroTextSpec, get_default_latex_context_db

    context = get_default_latex_context_db()
    marks = {"textbackslash": "\\", "textbraceleft": "{", "textbraceright": "}", "textless": "<", "textgreater": ">"}
    context.add_context_category("marks", prepend=True, macros=[MacroTextSpec(*mark) for mark in marks.items()])
    return LatexNodes2Text(latex_context=context)
