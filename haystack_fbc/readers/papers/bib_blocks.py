"""Parsing BibTeX into its entries, strings and preambles, each with the text that it was written as."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from haystack_fbc.errors import InputError

SOURCE_FIELD = "bibtex"
"""It holds an entry as it was written, with the strings, preambles and ``crossref`` that it needs."""

_ENTRY = r"@(?!string|comment|preamble)\w+[ \t]*"
_KEY_LINE = re.compile(rf"^([ \t]*{_ENTRY}\{{)([^={{}}\n]*[^={{}}\s]),[ \t]*(?=\r?$)", re.MULTILINE | re.IGNORECASE)
_NO_KEY = re.compile(rf"^([ \t]*{_ENTRY}\{{)(?=[ \t]*,)", re.MULTILINE | re.IGNORECASE)
_OPENING = re.compile(r"@\s*\w+\s*[{(]\s*")
_NUMBERED_FIELD = re.compile(r"^([ \t]*[a-z_]+)[ \xa0](\d+[ \t]*=)", re.MULTILINE)
_EMPTY = "\ufdd9"
_HIDDEN, _SHOWN = str.maketrans(" ,", "\ufdd4\ufdd5"), str.maketrans("\ufdd4\ufdd5", " ,", _EMPTY)
_BRACE_OR_REMARK = re.compile(r"[{}]|^[ \t]*%.*|@(?!\s*\w+\s*[{(])(?<=\w@)", re.MULTILINE)


class Block(NamedTuple):
    kind: str
    key: str
    """An entry's key, or a string's name."""
    fields: Mapping[str, str]
    """The values are LaTeX source, with their strings expanded. A string or a preamble has one, under no name."""
    written: str
    strings: frozenset[str] = frozenset()
    """The names of the strings that it uses."""
    line: int = 0

    @property
    def is_entry(self) -> bool:
        return self.kind not in ("string", "preamble")

    def with_key(self, key: str) -> "Block":
        start = opening.end() if (opening := _OPENING.match(self.written)) else 0
        return self._replace(key=key, written=self.written[:start] + key + self.written[start + len(self.key) :])


def entry_of(kind: str, key: str, fields: Mapping[str, str]) -> Block:
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return Block(kind, key, fields, f"@{kind}{{{key},\n{lines}}}")


def blocks_in(text: str, name: str) -> Iterator[Block]:
    from pybtex.database.input.bibtex import LowLevelParser, month_names
    from pybtex.exceptions import PybtexError

    # The low-level parser keeps a key that comes twice, so the caller can count it. It also knows line numbers.
    macros = _Macros(month_names)
    parser = LowLevelParser(_with_readable_names(_without_remarks(re.sub(r"\r\n?", "\n", text))), macros=macros)
    try:
        for command, body in parser:
            kind, written = command.lower(), parser.text[parser.command_start : parser.pos].translate(_SHOWN)
            key = "" if kind == "preamble" else (body[0] or "").translate(_SHOWN)
            named = [("", body[-1])] if kind in ("string", "preamble") else body[1]
            fields = {field.lower(): " ".join("".join(parts).split()) for field, parts in named}
            yield Block(kind, key, fields, written, frozenset(macros.used), parser.lineno - written.count("\n"))
            macros.used.clear()
    except PybtexError as error:
        raise InputError(f"{name}, line {parser.lineno}: not valid BibTeX ({error.args[0]}).") from error


def _with_readable_names(text: str) -> str:
    """Scopus puts spaces and commas into keys, and spaces into fields' names. Mendeley may write no key at all."""
    text = _NO_KEY.sub(rf"\1{_EMPTY}", text)
    text = _KEY_LINE.sub(lambda line: line[1] + line[2].strip().translate(_HIDDEN) + ",", text)
    return _NUMBERED_FIELD.sub(r"\1_\2", text)


def _without_remarks(text: str) -> str:
    """Drop comment lines outside the values, and the ``@`` of an address outside the entries."""
    depth = 0

    def kept(match: re.Match[str]) -> str:
        nonlocal depth
        if match[0] not in "{}" and depth <= (match[0] != "@"):
            return ""
        depth = max(0, depth + match[0].count("{") - match[0].count("}"))
        return match[0]

    return _BRACE_OR_REMARK.sub(kept, text)


class _Macros(dict[str, str]):
    """BibTeX's abbreviations. One that is not defined in this file expands to its own name."""

    def __init__(self, known: Mapping[str, str]) -> None:
        super().__init__(known)
        self.used: set[str] = set()

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name.lower(), value)

    def __getitem__(self, name: str) -> str:
        self.used.add(name.lower())
        return self.get(name.lower(), name)
