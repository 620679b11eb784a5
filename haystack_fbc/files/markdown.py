"""Reading Markdown: its prose, its front matter and its citations."""

import json
import re
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from haystack_fbc import limits
from haystack_fbc.errors import InputError
from haystack_fbc.files.drafts import Draft, without_citations
from haystack_fbc.files.opening import read_text
from haystack_fbc.files.plain_text import is_headline
from haystack_fbc.text.cleaning import prose

if TYPE_CHECKING:
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\s*+---[ \t]*\n(?!\s*\n)(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_COMMENT = re.compile(r"<!--(?:[^<-]++|<(?!!--)|-(?!->))*+-->")
_ATTRIBUTES = re.compile(r"\{[#.-][^{}]*\}|^:::.*", re.MULTILINE)
_NARRATIVE_KEY = re.compile(r"(?<![\w@/])@([^\W\d][\w:-]*\d{4}\w*)")


def read_markdown(path: Path, encoding: str | None) -> Draft:
    from markdown_it import MarkdownIt

    text, draft = read_text(path, encoding), Draft()
    if front := _FRONT_MATTER.match(text):
        draft.fields = _front_matter(front[1], path)
        text = _as_empty_lines(front) + text[front.end() :]
        draft.add(str(draft.fields.pop("abstract", None) or ""), "line 1")
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(_COMMENT.sub(_as_empty_lines, text))
    for before, token in pairwise([None, *tokens]):
        if token is None or token.type not in ("inline", "html_block"):
            continue
        place = f"line {token.map[0] + 1 if token.map else 1}"
        words, keys = without_citations(_ATTRIBUTES.sub("", _words(token)))
        is_first = not (draft.passages or draft.has_title)
        if before and before.type == "heading_open":
            draft.add_heading(words, place, int(before.tag[1]))
        elif is_first and token is not tokens[-2:][0] and is_headline(words):
            draft.add_heading(words, place, 1)
        else:
            is_cell = bool(before and before.type in ("th_open", "td_open"))
            draft.add(_NARRATIVE_KEY.sub("", words), place, [*keys, *_NARRATIVE_KEY.findall(words)], is_cell=is_cell)
    return draft


def _words(token: "Token") -> str:
    if token.type == "html_block":
        return prose(token.content)
    kept = {"text": None, "code_inline": None, "softbreak": "\n", "hardbreak": "\n"}
    return "".join(kept[each.type] or each.content for each in token.children or [] if each.type in kept)


def _as_empty_lines(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _front_matter(text: str, path: Path) -> dict[str, Any]:
    import yaml

    try:
        # An alias can stand for a value of any size.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise ValueError("it uses aliases")
        fields = json.loads(json.dumps(yaml.safe_load(text), default=str, skipkeys=True), parse_constant=lambda _: None)
    except RecursionError as error:
        raise limits.too_deep(path) from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: its front matter cannot be read as YAML: {' '.join(str(error).split())}") from error
    if not isinstance(fields, dict):
        raise InputError(
            f"{path}: the lines between its first two --- are not front matter, which has names and values."
        )
    limits.check_nesting(fields, path)
    # Quarto takes words such as "today" for a date, and Pandoc a whole bibliography for references.
    is_date = any(map(str.isdigit, str(fields.get("date"))))
    return {name: value for name, value in fields.items() if name != "references" and (name != "date" or is_date)}
