"""Reading a BibTeX or BibLaTeX library. Each entry is also kept as it was written."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.readers.drafts.tex import Macro, definitions_in, macros_in, tex_to_text
from haystack_fbc.readers.opening import open_text
from haystack_fbc.readers.row import FileRow
from haystack_fbc.text.cleaning import without_formatting
from haystack_fbc.text.fields import as_ids

logger = logging.getLogger(__name__)

BIBTEX_SUFFIXES = (".bib", ".bibtex")
BIBTEX_FIELD = "bibtex"
"""It holds an entry as it was written, with the strings, preambles, ``xdata`` and ``crossref`` that it needs."""

_NO_PAPERS = ("string", "preamble", "xdata", "set", "control", "ieeetranbstctl")
_DATE_FIELDS = ("year", "date")
_INHERITED = (*_DATE_FIELDS, *"month booktitle editor publisher address location series volume organization".split())
_PROSE_FIELDS = ("title", "abstract", "keywords", "author", "editor", "journal", "journaltitle", "booktitle")
_IN_PLACE_OF_A_TITLE = ("booktitle", "journal", "journaltitle", "howpublished", "note")
_UNPRINTED = frozenset("abstract annote annotation comment file keywords references".split())
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_ISO_DATE = re.compile(r"\d{4}(-(0[1-9]|1[0-2])(-\d\d)?)?")

_ENTRY = r"@(?!string|comment|preamble)\w+[ \t]*"
_KEY_LINE = re.compile(rf"^([ \t]*{_ENTRY}\{{)([^={{}}\n]*[^={{}}\s]),[ \t]*(?=\r?$)", re.MULTILINE | re.IGNORECASE)
_NO_KEY = re.compile(rf"^([ \t]*{_ENTRY}\{{)(?=[ \t]*,)", re.MULTILINE | re.IGNORECASE)
_OPENING = re.compile(r"@\s*\w+\s*[{(]\s*")
_NEXT_BLOCK = re.compile(r"(?:^|(?<=\}))[ \t]*+(?=@\w+\s*[{(])", re.MULTILINE)
_NUMBERED_FIELD = re.compile(r"^([ \t]*[a-z_]+)[ \xa0](\d+[ \t]*=)", re.MULTILINE)
_EMPTY = "\ufdd9"
_HIDDEN, _SHOWN = str.maketrans(" ,", "\ufdd4\ufdd5"), str.maketrans("\ufdd4\ufdd5", " ,", _EMPTY)
_BRACE_OR_COMMENT = re.compile(r"(?P<start>^@\w+\{)|[{}]|^[ \t]*%.*|@(?!\s*\w+\s*[{(])(?<=\w@)", re.MULTILINE)


class Block(NamedTuple):
    """One ``@kind{...}`` of a BibTeX file: an entry, a string, a preamble or the like."""

    kind: str
    key: str
    """An entry's key, or a string's name."""
    fields: Mapping[str, str]
    """The values are LaTeX source, with their strings expanded. A string or a preamble has one, under no name."""
    written: str
    strings: frozenset[str] = frozenset()
    """The names of the strings that it uses."""
    line: int = 0
    error: str = ""
    """Why it could not be read."""

    @property
    def is_entry(self) -> bool:
        return self.kind not in _NO_PAPERS

    def with_key(self, key: str) -> "Block":
        start = opening.end() if (opening := _OPENING.match(self.written)) else 0
        return self._replace(key=key, written=self.written[:start] + key + self.written[start + len(self.key) :])

    def with_only(self, is_kept: Callable[[str], bool]) -> "Block":
        """Write the entry anew, with the fields whose names pass."""
        return entry_of(self.kind, self.key, {name: value for name, value in self.fields.items() if is_kept(name)})


def entry_of(kind: str, key: str, fields: Mapping[str, str]) -> Block:
    """Return a new entry with the fields that are not empty. Their values are LaTeX source."""
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return Block(kind, key, fields, f"@{kind}{{{key},\n{lines}}}")


def read_bibtex(path: Path, encoding: str | None = None) -> Iterator[FileRow]:
    """Yield each entry, with its key as its id."""
    with open_text(path, encoding) as file:
        blocks = list(blocks_in(file.read(), str(path)))
    library, firsts = _BibFile(path, blocks), dict[str, Block]()
    for block in blocks:
        place = f"{path}, line {block.line}"
        if block.error:
            logger.warning("Warning: %s is not valid BibTeX, and is left out: %s.", _named(block, place), block.error)
            if block.is_entry and block.key:
                # A row with a key alone is not stored, and keeps --sync from deleting what that key has.
                yield FileRow(place, {"id": block.key}, has_unread_text=True)
        elif not block.is_entry:
            library.define(block)
        elif block.key and (first := firsts.setdefault(block.key, block)) is not block:
            message = "Warning: %s repeats the key %r. As in BibTeX, the entry of line %d counts."
            logger.warning(message, place, block.key, first.line)
        else:
            yield FileRow(place, library.fields_of(block))


def _named(block: Block, place: str) -> str:
    return f"{place}: the entry {block.key!r}" if block.key else place


class _BibFile:
    """What one file's entries take from each other, and from the strings and preambles above them."""

    def __init__(self, path: Path, blocks: list[Block]) -> None:
        self._path = path
        keyed = (block for block in reversed(blocks) if block.key and block.kind != "string" and not block.error)
        self._by_key = {block.key.lower(): block for block in keyed}
        self._sets: dict[str, list[str]] = {}
        """For an entry, the keys of biblatex's sets that it is in. A draft may cite those."""
        for block in (block for block in blocks if block.kind == "set"):
            for member in as_ids(block.fields.get("entryset")):
                self._sets.setdefault(member, []).append(block.key)
        self._strings: dict[str, list[Block]] = {}
        self._macros: dict[str, Macro] = {}
        self._preambles: dict[str, list[Block]] = {}

    def define(self, block: Block) -> None:
        """Make a string or a preamble's macros available to the entries below it."""
        needed = [*self._definitions_for(block), block]
        if block.kind == "string":
            self._strings[block.key.lower()] = needed
        elif block.kind == "preamble":
            self._macros |= (macros := definitions_in(block.fields[""], self._path))
            self._preambles |= dict.fromkeys(macros, needed)

    def fields_of(self, entry: Block) -> dict[str, object]:
        """Return an entry's row, in plain text and with what it inherits."""
        parent = self._by_key.get(entry.fields.get("crossref", "").lower())
        tex = self._with_xdata(entry)
        if parent:
            tex = _with_inherited(entry.kind, tex, self._with_xdata(parent))
        fields = {name: self._text(value) if name in _PROSE_FIELDS else value for name, value in tex.items()}
        fields.pop("year", None)
        if not (fields.get("title") or fields.get("abstract")):
            # Many styles print no title, and a draft may cite such an entry all the same.
            named = (self._text(tex.get(name, "")) for name in _IN_PLACE_OF_A_TITLE)
            fields["title"] = next(filter(None, named), entry.key)
        if sets := self._sets.get(entry.key):
            fields["ids"] = ", ".join([*as_ids(fields.get("ids")), *sets])
        people = {f"{role}s": self._people(tex[role]) for role in ("author", "editor") if tex.get(role)}

        # Of another entry, which may be hidden itself, only what a style may print goes along.
        others = [*self._xdata_of(entry), *([*self._xdata_of(parent), parent] if parent else [])]
        printed = {other.key: other.with_only(lambda name: name not in _UNPRINTED) for other in others}
        source = "\n\n".join(block.written for block in [*self._definitions_for(entry), entry, *printed.values()])
        return fields | people | {"id": entry.key, "type": entry.kind, "date": _date(tex), BIBTEX_FIELD: f"{source}\n"}

    def _xdata_of(self, entry: Block) -> list[Block]:
        """Return the ``@xdata`` blocks that an entry names, each followed by those that it names in turn."""
        blocks: dict[str, Block] = {}
        waiting = as_ids(entry.fields.get("xdata"))[::-1]
        while waiting:
            block = self._by_key.get(waiting.pop().lower())
            if block and block.kind == "xdata" and block.key not in blocks:
                blocks[block.key] = block
                waiting += as_ids(block.fields.get("xdata"))[::-1]
        return list(blocks.values())

    def _with_xdata(self, entry: Block) -> dict[str, str]:
        """Return an entry's fields. As in Biber, those of its ``xdata`` replace its own."""
        fields = dict(entry.fields)
        for block in self._xdata_of(entry):
            fields |= block.fields
        return {name: value for name, value in fields.items() if name != "xdata"}

    def _definitions_for(self, block: Block) -> list[Block]:
        """Return the preambles and strings that a block uses."""
        needed = [preamble for name in macros_in(block.written) for preamble in self._preambles.get(name, ())]
        needed += [string for name in sorted(block.strings) for string in self._strings.get(name, ())]
        return list({definition.written: definition for definition in needed}.values())

    def _text(self, tex: str) -> str:
        return without_formatting(tex_to_text(tex, self._macros, self._path))

    def _people(self, tex: str) -> list[str | dict[str, str]]:
        """Return each name as "Family, Given". One that is a single piece, as an organisation's is, is a literal."""
        from pybtex.bibtex.utils import split_name_list
        from pybtex.database import Person

        people: list[str | dict[str, str]] = []
        for name in split_name_list(tex):
            # BibTeX refuses a name with more commas. It is usually a whole list.
            if name.count(",") > 2 and not name.startswith("{"):
                return []
            person = Person(name)
            parts = (person.prelast_names + person.last_names, person.lineage_names, person.bibtex_first_names)
            written = ", ".join(self._text(" ".join(part)) for part in parts if part)
            people.append(written if person.bibtex_first_names else {"literal": written})
        return people


def _with_inherited(kind: str, own: Mapping[str, str], parent: Mapping[str, str]) -> dict[str, str]:
    """Fill in what an entry's ``crossref`` gives."""
    inherited = {name: value for name, value in parent.items() if name in _INHERITED}
    if not own.keys().isdisjoint(_DATE_FIELDS):
        inherited = {name: value for name, value in inherited.items() if name not in _DATE_FIELDS}
    book = {"booktitle": parent["title"]} if "title" in parent and kind.startswith("in") else {}
    return book | inherited | {name: value for name, value in own.items() if name != "crossref"}


def _date(fields: Mapping[str, str]) -> str | None:
    """Return an entry's date. A range counts from its start, and "in press" is not a date."""
    if date := _ISO_DATE.match(fields.get("date", "")):
        return date[0]
    if not (year := re.search(r"\d{4}", f"{fields.get('year', '')} {fields.get('date', '')}")):
        return None
    month = fields.get("month", "").lower()[:3]
    number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month) if month.isdecimal() else 0
    return f"{year[0]}-{number:02}" if 1 <= number <= 12 else year[0]


def blocks_in(text: str, name: str) -> Iterator[Block]:
    """Parse BibTeX. After a block with an error, it goes on at the next one, as BibTeX does."""
    from pybtex.database.input.bibtex import LowLevelParser, month_names
    from pybtex.scanner import PrematureEOF, PybtexSyntaxError

    # The low-level parser keeps a key that comes twice, so the caller can count it. It also knows line numbers.
    strings = _Strings(month_names)
    text = _with_readable_names(_without_comments(re.sub(r"\r\n?", "\n", text)))
    parser = LowLevelParser(text, macros=strings)
    while True:
        try:
            command, body = next(iter(parser), ("", []))
        except PybtexSyntaxError as error:
            start, following = parser.command_start, _NEXT_BLOCK.search(text, parser.command_start + 1)
            line = parser.lineno - text.count("\n", start, parser.pos)
            if isinstance(error, PrematureEOF) and not following:
                raise InputError(f"{name}, line {line}: the entry never ends, so the file may be cut short.") from error
            kind, key = "".join(re.findall(r"^@\s*(\w+)", text[start : start + 50])), parser.current_entry_key or ""
            reason = f"{error.args[0]} on line {parser.lineno}"
            yield Block(kind.lower(), key.translate(_SHOWN), {}, "", line=line, error=reason)
            parser.pos = following.end() if following else len(text)
            parser.lineno = line + text.count("\n", start, parser.pos)
            continue
        if not command:
            return
        kind, written = command.lower(), text[parser.command_start : parser.pos].translate(_SHOWN)
        key = "" if kind == "preamble" else (body[0] or "").translate(_SHOWN)
        fields: dict[str, str] = {}
        for field, parts in [("", body[-1])] if kind in ("string", "preamble") else body[1]:
            # As in BibTeX, the first of a repeated field counts.
            fields.setdefault(field.lower(), " ".join("".join(parts).split()))
        yield Block(kind, key, fields, written, frozenset(strings.used), parser.lineno - written.count("\n"))
        strings.used.clear()


def _with_readable_names(text: str) -> str:
    """Mend what the parser refuses: Scopus's spaces and commas in names, and Mendeley's missing keys."""
    text = _NO_KEY.sub(rf"\1{_EMPTY}", text)
    text = _KEY_LINE.sub(lambda line: line[1] + line[2].strip().translate(_HIDDEN) + ",", text)
    return _NUMBERED_FIELD.sub(r"\1_\2", text)


def _without_comments(text: str) -> str:
    """Drop comment lines outside the values, and the ``@`` of an address outside the entries."""
    depth = 0

    def kept(match: re.Match[str]) -> str:
        nonlocal depth
        if match["start"]:
            depth = 0
        elif match[0] == "@":
            return "@" if depth else ""
        elif match[0] not in "{}" and depth <= 1:
            return ""
        depth = max(0, depth + match[0].count("{") - match[0].count("}"))
        return match[0]

    return _BRACE_OR_COMMENT.sub(kept, text)


class _Strings(dict[str, str]):
    """BibTeX's abbreviations. One that is not defined in this file expands to its own name."""

    def __init__(self, known: Mapping[str, str]) -> None:
        super().__init__(known)
        self.used: set[str] = set()

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name.lower(), value)

    def __getitem__(self, name: str) -> str:
        self.used.add(name.lower())
        return self.get(name.lower(), name)
