"""Reading the files in which each line has a tag: RIS, PubMed's, and Web of Science's plain text."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.readers.opening import bounded_lines, open_text, wrong_encoding
from haystack_fbc.readers.row import FileRow

TAGGED_SUFFIXES = (".ris", ".nbib", ".ciw")


_LISTS = frozenset("AU A1 AF FAU CN KW OT UR AID LID CR".split())
# Ovid and others put a few lines of their own above the first record.
_LINES_ABOVE = 8
_TAG_WIDTH = 5


class TaggedFormat(NamedTuple):
    """One of the formats whose lines begin with a tag."""

    name: str
    first_line: re.Pattern[str]
    """It matches the line that begins a record."""
    line: re.Pattern[str]
    """It matches a line's tag and value. Any other line continues the tag before it."""


_FORMATS = (
    TaggedFormat("ris", re.compile(r"TY  ?- "), re.compile(r"([A-Z][A-Z\d])  ?-(?: |$)(.*)")),
    TaggedFormat("nbib", re.compile(r"PMID- "), re.compile(r"(?=.{4}-)([A-Z]{2,4}) *-(?: |$)(.*)")),
    TaggedFormat("wos", re.compile(r"PT [A-Z]\s*$"), re.compile(r"([A-Z][A-Z\d])(?: |$)(.*)")),
)


def tagged_format(opening: list[str]) -> TaggedFormat | None:
    """Return the format of a file with these first lines. A record has a tag on its second line too."""
    lines = [_tidied(line) for line in opening if line.strip()][: _LINES_ABOVE + 1]
    for line, following in pairwise(lines):
        for format_ in _FORMATS:
            if format_.first_line.match(line) and format_.line.match(following):
                return format_
    return None


def tagged_rows(path: Path, opening: list[str], encoding: str | None) -> Iterator[FileRow]:
    """Yield each record as a row whose columns are its tags. ``opening`` is the file's first lines."""
    if not (format_ := tagged_format(opening)):
        if "\0" in "".join(opening):
            raise wrong_encoding(path, encoding)
        if any(map(str.strip, opening)):
            raise InputError(f"{path} has no record that begins with 'TY  - ', 'PMID- ' or 'PT '.")
        return
    with open_text(path, encoding) as text:
        for number, lines in _records(bounded_lines(text, path), format_):
            yield _as_row(lines, format_, f"{path}, line {number}")


def _as_row(lines: list[str], format_: TaggedFormat, location: str) -> FileRow:
    values: dict[str, list[str]] = {}
    tag = ""
    for line in lines:
        tag, value = match.groups() if (match := format_.line.match(line)) else (tag, line)
        if tag == "ER":
            break
        values.setdefault(tag, []).append(value.strip())
    # PubMed's records have no last line of their own.
    if tag != "ER" and format_.name != "nbib":
        raise InputError(f"{location}: the record has no ER line, so the file may have been cut short.")
    fields = {tag: parts if tag in _LISTS else " ".join(parts) for tag, parts in values.items()}
    # The layouts know these rows by "ris:TY" and "nbib:PMID". Web of Science's tables have the tags of its text.
    if format_.name != "wos":
        first_tag = next(iter(fields))
        fields[f"{format_.name}:{first_tag}"] = fields[first_tag]
    return FileRow(location, fields)


def _records(lines: Iterator[str], format_: TaggedFormat) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line number and its lines, so that a large file is never held whole."""
    first = 0
    record: list[str] = []
    for number, line in enumerate(map(_tidied, lines), start=1):
        if format_.first_line.match(f"{line} "):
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
