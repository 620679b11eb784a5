"""Turning LaTeX into plain text."""

import re
from functools import cache
from typing import Any

# Exports leave these bare in abstracts, where LaTeX would drop them, or the rest of the line.
_BARE_SPECIAL = re.compile(r"(?<!\\)([%&#])")
# As for Pandoc, a formula's closing sign has no digit after it, so "$5 to $10" is money.
_FORMULA_OR_MONEY = re.compile(r"\\.|\$\$[^$]+\$\$|\$[^$]+\$(?![\d.]*\d)|\$(?!\d)[^$]+\$|(?P<money>\$)(?=\d)")
_MARKUP = re.compile(r"[\\{}$~`]|--|''")
# The library would drop their arguments too.
_STYLES = re.compile(r"\\(?:text(?:tt|sf|up|md|normal|sl)|mbox|underline|url)\s*(?=\{)")
# The library knows these too, though they do more than spell.
_ACTS = re.compile("input|include|command|environment|package|class|def|let$|^set|begin|^end", re.IGNORECASE)
# On one line, such a formula would say something else.
_NEEDS_LAYOUT = re.compile(r"\\(?:[dt]?frac|over|binom|sqrt|det)\b|[_^]\{[^{}]*[-+=]")
_SPELT = {
    "textbackslash": "\\",
    "textbraceleft": "{",
    "textbraceright": "}",
    "textless": "<",
    "textgreater": ">",
    **{name: name for name in ("TeX", "LaTeX", "BibTeX", "XeTeX", "LuaTeX")},
    "href": "%(2)s",
}
_MACRO_OR_BRACE = re.compile(r"\\[a-zA-Z]*|[{}]")


def tex_to_prose(latex: str) -> str:
    if _MARKUP.search(latex):
        latex = _FORMULA_OR_MONEY.sub(lambda found: r"\$" if found["money"] else found[0], latex)
        try:
            latex = _converter().latex_to_text(
                _BARE_SPECIAL.sub(r"\\\1", _STYLES.sub("", latex)), latex_context=_parser_context()
            )
        except (RecursionError, AttributeError, IndexError, KeyError, TypeError, ValueError):
            # The library fails on some macros that lack an argument, as they may in a draft.
            latex = _MACRO_OR_BRACE.sub(" ", latex)
    return " ".join(latex.split())


def only_spells(latex: str) -> bool:
    """Whether every command in it is a known accent, symbol or style. ``^^`` could spell any other."""
    known = _converter().latex_context
    names = re.findall(r"\\([a-zA-Z@]+)", _STYLES.sub("", latex))
    return "^^" not in latex and all(known.get_macro_spec(name) and not _ACTS.search(name) for name in names)


def arguments_of(macro: str) -> int | None:
    """Return how many arguments a macro takes, if it is one that spells a symbol or an accent."""
    if not (spec := _converter().latex_context.get_macro_spec(macro)) or _ACTS.search(macro):
        return None
    parsed = _parser_context().get_macro_spec(macro)
    count = parsed.args_parser.argspec.count("{") if parsed else 0
    return count if spec.simplify_repl and (not count or len(macro) == 1) else None


@cache
def _parser_context() -> Any:
    from pylatexenc.latexwalker import get_default_latex_context_db
    from pylatexenc.macrospec import MacroSpec

    context = get_default_latex_context_db()
    context.add_context_category("links", prepend=True, macros=[MacroSpec("href", "{{")])
    return context


@cache
def _converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text, MacroTextSpec, get_default_latex_context_db

    class Converter(LatexNodes2Text):
        def math_node_to_text(self, node: Any) -> str:
            written = node.latex_verbatim()
            return written if _NEEDS_LAYOUT.search(written) else super().math_node_to_text(node)

    context = get_default_latex_context_db()
    context.add_context_category("marks", prepend=True, macros=[MacroTextSpec(*each) for each in _SPELT.items()])
    return Converter(latex_context=context)
