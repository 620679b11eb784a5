"""Reading the files in which each line has a tag: RIS, PubMed's, and Web of Science's plain text."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from haystack_fbc.errors import InputError
from haystack_fbc.readers.opening import bounded_lines, open_text, wrong_encoding
from haystack_fbc.readers.row import FileRow

TAGGED_SUFFIXES = (".ris", ".nbib", ".ciw")

Kind = Literal["ris", "nbib", "wos"]

_FIRST_LINES: dict[Kind, re.Pattern[str]] = {
    "ris": re.compile(r"TY  ?- "),
    "nbib": re.compile(r"PMID- "),
    "wos": re.compile(r"PT [A-Z]\s*$"),
}
_TAGGED_LINES: dict[Kind, re.Pattern[str]] = {
    "ris": re.compile(r"([A-Z][A-Z\d])  ?-(?: |$)(.*)"),
    "nbib": re.compile(r"(?=.{4}-)([A-Z]{2,4}) *-(?: |$)(.*)"),
    "wos": re.compile(r"([A-Z][A-Z\d])(?: |$)(.*)"),
}
_STARTS: dict[Kind, str] = {"ris": "TY", "nbib": "PMID", "wos": "PT"}
_LISTS = frozenset("AU A1 AF FAU CN KW OT UR AID LID CR".split())
# Ovid and others put a few lines of their own above the first record.
_LINES_ABOVE = 8
_TAG_WIDTH = 5
# PubMed ends a record with nothing, and no line of a file is empty once it is read.
_END = ""


class _AnyTag(dict[str, str]):
    def __missing__(self, tag: str) -> str:
        return tag

    def __contains__(self, tag: object) -> bool:
        return True


def tagged_kind(opening: list[str]) -> Kind | None:
    """Return the kind of a file with these first lines. A record has a tag on its second line too."""
    lines = [_tidied(line) for line in opening if line.strip()][: _LINES_ABOVE + 1]
    for line, following in pairwise(lines):
        for kind, first in _FIRST_LINES.items():
            if first.match(line) and _TAGGED_LINES[kind].match(following):
                return kind
    return None


def tagged_rows(path: Path, opening: list[str], encoding: str | None) -> Iterator[FileRow]:
    if not (kind := tagged_kind(opening)):
        if "\0" in "".join(opening):
            raise wrong_encoding(path, encoding)
        if any(map(str.strip, opening)):
            raise InputError(f"{path} has no record that begins with 'TY  - ', 'PMID- ' or 'PT '.")
        return
    parser, start = _parser(kind), _STARTS[kind]
    with open_text(path, encoding) as text:
        for number, lines in _records(bounded_lines(text, path), kind):
            place = f"{path}, line {number}"
            if kind != "nbib" and not any(parser.parse_line(line)[0] == "ER" for line in lines):
                raise InputError(f"{place}: the record has no ER line, so the file may have been cut short.")
            (record,) = parser.parse_lines(iter([*lines, _END]))
            fields = {tag: _joined(tag, parts) for tag, parts in record.items()}
            yield FileRow(place, fields if kind == "wos" else fields | {f"{kind}:{start}": fields[start]})


def _records(lines: Iterator[str], kind: Kind) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's lines, so that a large file is never held whole."""
    first = 0
    record: list[str] = []
    for number, line in enumerate(map(_tidied, lines), start=1):
        if _FIRST_LINES[kind].match(f"{line} "):
            if record:
                yield first, record
            first, record = number, [line]
        elif record and line:
            record.append(line)
    if record:
        yield first, record


def _tidied(line: str) -> str:
    """Remove the byte order marks of joined files, and the odd spaces and dashes of a record copied from a page."""
    line = line.lstrip("\ufeff").replace("\xa0", " ").rstrip()
    return line[:_TAG_WIDTH].replace("–", "-").replace("—", "-") + line[_TAG_WIDTH:]


def _parser(kind: Kind) -> Any:
    from rispy import RisParser

    class Parser(RisParser):
        START_TAG = _STARTS[kind]

        def parse_line(self, line: str) -> tuple[str | None, str]:
            if line == _END:
                return "ER", ""
            tagged = _TAGGED_LINES[kind].match(line)
            return (tagged[1], tagged[2].strip()) if tagged else (None, line.strip())

    return Parser(mapping=_AnyTag(), list_tags=_AnyTag(), delimiter_tags_mapping={})


def _joined(tag: str, parts: str | list[str]) -> str | list[str]:
    return parts if tag in _LISTS or isinstance(parts, str) else " ".join(parts)
