"""Detecting the format of pasted text. A file's format is told by its suffix."""

import re
from typing import Literal

Format = Literal["latex", "markdown", "text"]
PasteFormat = Format | Literal["detect"]

FORMAT_NAMES: dict[Format, str] = {"latex": "LaTeX", "markdown": "Markdown", "text": "Plain text"}

_FRONT_MATTER = re.compile(r"\s*+(?:---[ \t]*\n[\w-]+:|\+\+\+[ \t]*\n[\w-]+ ?=)")
_DOCUMENT = re.compile(r"^[ \t]*\\(?:documentclass|begin\{document\})", re.MULTILINE)
_HTML = re.compile(r"</(?:p|div|h[1-6]|li|a)>", re.IGNORECASE)
# Markdown has TeX in its formulas and its code, so these say nothing.
_FENCED_CODE = re.compile(r"^```.*+(?:\n(?!```).*+)*+(?:\n```)?", re.MULTILINE)
_FORMULA_OR_CODE = re.compile(r"\$\$[^$]++\$\$|(?<!\\)\$(?![\s\d])[^$\n]++\$|(?<!`)`[^`'\n]++`(?!`)")
_CITE = re.compile(r"\\[a-zA-Z]*[cC]ite[a-zA-Z]*\*?[\[{]")
_LATEX_SIGN = re.compile(
    r"\\(?![a-zA-Z]*[cC]ite)[a-zA-Z]{2,}+\*?\{|\S~\\[a-zA-Z]|\\%|\\item\b|``[^`\n]*''|(?:^|(?<=[^\d\s] ))%",
    re.MULTILINE,
)
_MARKDOWN_SIGN = re.compile(
    r"^#{1,6} \S|\[(?:see |-)?@[\w?{]|\]\((?:https?:|[/#.])|\*\*\w[^*\n]*+\*\*|\[\^\w+\]|^```|<!--", re.MULTILINE
)
# LaTeX would drop the rest of the line.
_PERCENTAGE = re.compile(r"\d ?%")


def detect_format(text: str) -> Format:
    """Tell a text's format by which has more signs in it. In doubt it is not LaTeX, whose comments hide text."""
    if _FRONT_MATTER.match(text):
        return "markdown"
    outside_code = _FENCED_CODE.sub("```", text)
    if _DOCUMENT.search(outside_code):
        return "latex"
    prose = _FORMULA_OR_CODE.sub("x", outside_code)
    latex, markdown = len(_LATEX_SIGN.findall(prose)), len(_MARKDOWN_SIGN.findall(prose))
    is_html = bool(_HTML.search(prose))
    against_latex = markdown + len(_PERCENTAGE.findall(prose)) + len(_HTML.findall(prose))
    # Every format takes \cite, so it decides only where nothing else does. A bare % needs a command beside it.
    if "\\" in prose and (latex > against_latex or (_CITE.search(prose) and not against_latex)):
        return "latex"
    return "markdown" if markdown and not is_html else "text"
