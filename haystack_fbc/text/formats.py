"""Detecting the format of a text that has no file name to tell it, such as a pasted draft."""

import re
from typing import Literal

Format = Literal["latex", "markdown", "text"]
"""The formats that a user may name. Plain text may hold HTML."""
PasteFormat = Format | Literal["detect"]
DetectedFormat = Format | Literal["html"]

FORMAT_NAMES: dict[Format, str] = {"latex": "LaTeX", "markdown": "Markdown", "text": "Plain text"}

_FRONT_MATTER = re.compile(r"\s*+(?:---[ \t]*\r?\n[\w-]+:|\+\+\+[ \t]*\r?\n[\w-]+ ?=)")
_HTML_OPENING = re.compile(r"\s*+<(?:p|div|h[1-6]|ul|ol|article|section|html|body|!doctype|!-- wp:)", re.IGNORECASE)
_HTML_TAG = re.compile(r"</[a-z][\w-]*+>|<(?:p|br|img)\b[^<>]*+>", re.IGNORECASE)
_HEADING_OR_LINK = re.compile(r"^#{1,6} |\]\(", re.MULTILINE)
# Markdown has TeX in its formulas and its code, so these say nothing.
_FENCED_CODE = re.compile(r"^```.*+(?:\n(?!```).*+)*+(?:\n```)?", re.MULTILINE)
_FORMULA_OR_CODE = re.compile(r"\$\$[^$]++\$\$|(?<!\\)\$(?![\s\d])[^$\n]++\$|(?<!`)`[^`'\n]++`(?!`)")
_DOCUMENT = re.compile(r"^[ \t]*\\(?:documentclass|begin\{document\})", re.MULTILINE)
_CITE = re.compile(r"\\[a-zA-Z]*[cC]ite[a-zA-Z]*\*?[\[{]")
_LATEX_SIGN = re.compile(
    r"\\(?![a-zA-Z]*[cC]ite)[a-zA-Z]{2,}+\*?\{|\S~\\[a-zA-Z]|\\%|\\item\b|``[^`\n]*''|(?:^|(?<=[^\d\s] ))%",
    re.MULTILINE,
)
_MARKDOWN_SIGN = re.compile(
    r"^#{1,6} \S|\[(?:see |-)?@[\w?{]|\]\((?:https?:|[/#.])|\*\*\w[^*\n]*+\*\*|\[\^\w+\]|^```", re.MULTILINE
)
# Code, a relative link and a template's tag. LaTeX has the like, so these count only once that is ruled out.
_WEAK_MARKDOWN_SIGN = re.compile(
    r"(?<!`)`[^`'\n]++`(?!`)|^ {0,3}(?:```|~~~|\[[^\[\]\n]++\]: )|\]\([^\s()]*[./]|\{[{%]", re.MULTILINE
)
# HTML's tags and comments, and a percentage, after which LaTeX would drop the rest of the line.
_NOT_LATEX = re.compile(r"</(?:p|div|h[1-6]|li|a)>|<!--|\d ?%", re.IGNORECASE)


def detect_format(text: str) -> DetectedFormat:
    """Return the format whose signs a text shows. Markdown may hold tags, so its signs outweigh them."""
    if _FRONT_MATTER.match(text):
        return "markdown"
    if _HTML_OPENING.match(text) and not _HEADING_OR_LINK.search(text):
        return "html"
    outside_code = _FENCED_CODE.sub("```", text)
    prose = _FORMULA_OR_CODE.sub("x", outside_code)
    if _DOCUMENT.search(outside_code) or _is_latex_fragment(prose):
        return "latex"
    if _MARKDOWN_SIGN.search(prose) or _WEAK_MARKDOWN_SIGN.search(text):
        return "markdown"
    if _HTML_TAG.search(text):
        return "html"
    return "markdown" if "<!--" in prose else "text"


def _is_latex_fragment(prose: str) -> bool:
    """Whether LaTeX has more signs than all other formats. In doubt it is not LaTeX, whose comments hide text."""
    # A bare % needs a command beside it.
    if "\\" not in prose:
        return False
    against = len(_MARKDOWN_SIGN.findall(prose)) + len(_NOT_LATEX.findall(prose))
    # Every format takes \cite, so it decides only where nothing else does.
    return len(_LATEX_SIGN.findall(prose)) > against or (bool(_CITE.search(prose)) and not against)
