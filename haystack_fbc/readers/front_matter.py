"""The fields at the top of a page, in YAML, TOML or JSON, as a site's generator reads them."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.support import limits

_BLOCKS = {
    # Above an empty line, --- is a rule across the page, unless a field follows.
    "YAML": re.compile(
        r"\s*+---[ \t]*\n(?:(?!\s*\n)|(?=\s*+[\w-]+:\s))(.*?\n|)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL
    ),
    "TOML": re.compile(r"\s*+\+\+\+[ \t]*\n(.*?\n|)\+\+\+[ \t]*(?:\n|\Z)", re.DOTALL),
    "JSON": re.compile(r'\s*+(\{\s*\n\s*".*?\n\})[ \t]*(?:\n|\Z)', re.DOTALL),
}
# YAML would read the id 0123 as 83, and the title 12:30 as 750.
_AS_WRITTEN = ("id", "title", "slug")


def split_front_matter(text: str, path: Path) -> tuple[dict[str, Any], str]:
    """Return the fields, and the text with empty lines in their place."""
    for language, block in _BLOCKS.items():
        if match := block.match(text):
            fields = read_settings(match[1], language, f"{path}: its front matter")
            # Quarto takes words such as "today" for a date, and Pandoc a whole bibliography for references.
            unused = ["references"] if any(map(str.isdigit, str(fields.get("date")))) else ["references", "date"]
            kept = {name: value for name, value in fields.items() if name not in unused}
            return kept, "\n" * match[0].count("\n") + text[match.end() :]
    return {}, text


def read_settings(text: str, language: str, location: str) -> dict[str, Any]:
    """Parse YAML, TOML or JSON into values that JSON can hold. Dates become text."""
    import yaml

    parsers: dict[str, Callable[[str], Any]] = {"YAML": _from_yaml, "TOML": tomllib.loads, "JSON": json.loads}
    try:
        fields = json.loads(
            json.dumps(parsers[language](text), default=str, skipkeys=True), parse_constant=lambda _: None
        )
    except RecursionError as error:
        raise limits.too_deep(location) from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{location} cannot be read as {language}: {' '.join(str(error).split())}") from error
    if not isinstance(fields, dict):
        raise InputError(
            f"{location} must have names and values. The lines between two --- at the top are taken for it."
        )
    limits.check_nesting(fields, location)
    return fields


def _from_yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        """R Markdown marks code with ``!r``. It stays text."""

    Loader.add_multi_constructor("!", lambda _loader, _tag, node: node.value if isinstance(node.value, str) else None)
    # An alias can stand for a value of any size.
    if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
        raise ValueError("it uses aliases")
    if not isinstance(fields := yaml.load(text or "{}", Loader), dict):
        return fields
    written = yaml.load(text or "{}", yaml.BaseLoader)
    return fields | {name: written[name] for name in _AS_WRITTEN if fields.get(name) is not None}
