"""Reading a BibTeX or BibLaTeX library."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from haystack_fbc.readers.drafts.tex_macros import Macro, definitions_in, with_macros_expanded
from haystack_fbc.readers.drafts.tex_prose import tex_to_prose
from haystack_fbc.readers.opening import open_text
from haystack_fbc.readers.papers.bib_blocks import SOURCE_FIELD, Block, blocks_in, entry_of
from haystack_fbc.readers.row import FileRow

logger = logging.getLogger(__name__)

BIBTEX_SUFFIXES = (".bib", ".bibtex")

_DATE_FIELDS = ("year", "date")
_INHERITED = (*_DATE_FIELDS, *"month booktitle editor publisher address location series volume organization".split())
_PROSE_FIELDS = ("title", "abstract", "keywords", "author", "editor", "journal", "journaltitle", "booktitle")
_IN_PLACE_OF_A_TITLE = ("booktitle", "journal", "journaltitle", "howpublished", "note")
_UNPRINTED = frozenset("abstract annote annotation comment file keywords references".split())
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_ISO_DATE = re.compile(r"\d{4}(-(0[1-9]|1[0-2])(-\d\d)?)?")
_MACRO = re.compile(r"\\([a-zA-Z]+)")


def read_bibtex(path: Path, encoding: str | None = None) -> Iterator[FileRow]:
    """Yield each entry, with its key as its id."""
    with open_text(path, encoding) as file:
        text = file.read()
    blocks = list(blocks_in(text, str(path)))
    by_key = {each.key.lower(): each for each in reversed(blocks) if each.is_entry and each.key}
    firsts: dict[str, Block] = {}
    definitions = _Definitions(path)
    for block in blocks:
        if not block.is_entry:
            definitions.add(block)
            continue
        if block.key and (first := firsts.setdefault(block.key, block)) is not block:
            message = "Warning: %s, line %d repeats the key %r. As in BibTeX, the entry of line %d counts."
            logger.warning(message, path, block.line, block.key, first.line)
            continue
        parent = by_key.get(block.fields.get("crossref", "").lower())
        latex = _with_inherited(block, parent) if parent else block.fields
        fields = {name: definitions.prose(value) if name in _PROSE_FIELDS else value for name, value in latex.items()}
        fields.pop("year", None)
        if not (fields.get("title") or fields.get("abstract")):
            # Many styles print no title, and a draft may cite such an entry all the same.
            named = (definitions.prose(latex.get(name, "")) for name in _IN_PLACE_OF_A_TITLE)
            fields["title"] = next(filter(None, named), block.key)
        people = {f"{role}s": definitions.people(latex[role]) for role in ("author", "editor") if latex.get(role)}
        needed = [*definitions.needed_by(block), block, *([_as_parent(parent)] if parent else [])]
        source = "\n\n".join(each.written for each in needed) + "\n"
        own = {"id": block.key, "type": block.kind, "date": _date(latex), SOURCE_FIELD: source}
        yield FileRow(f"{path}, line {block.line}", fields | people | own)


class _Definitions:
    """The strings and the preambles' macros that a file has defined so far."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._strings: dict[str, list[Block]] = {}
        self._macros: dict[str, Macro] = {}
        self._preambles: dict[str, list[Block]] = {}

    def add(self, block: Block) -> None:
        needed = [*self.needed_by(block), block]
        if block.kind == "string":
            self._strings[block.key.lower()] = needed
        else:
            self._macros |= (macros := definitions_in(block.fields[""], self._path))
            self._preambles |= dict.fromkeys(macros, needed)

    def needed_by(self, block: Block) -> list[Block]:
        needed = [each for name in _MACRO.findall(block.written) for each in self._preambles.get(name, ())]
        needed += [each for name in sorted(block.strings) for each in self._strings.get(name, ())]
        return list({each.written: each for each in needed}.values())

    def prose(self, latex: str) -> str:
        if self._macros and not self._macros.keys().isdisjoint(_MACRO.findall(latex)):
            latex = with_macros_expanded(latex, self._macros, self._path)
        return tex_to_prose(latex)

    def people(self, latex: str) -> list[str | dict[str, str]]:
        """Return each name as "Family, Given". One that is a single piece, as an organisation's is, is a literal."""
        from pybtex.bibtex.utils import split_name_list
        from pybtex.database import Person

        people: list[str | dict[str, str]] = []
        for name in split_name_list(latex):
            # BibTeX refuses a name with more commas. It is usually a whole list.
            if name.count(",") > 2 and not name.startswith("{"):
                return []
            person = Person(name)
            parts = (person.prelast_names + person.last_names, person.lineage_names, person.bibtex_first_names)
            written = ", ".join(self.prose(" ".join(part)) for part in parts if part)
            people.append(written if person.bibtex_first_names else {"literal": written})
        return people


def _with_inherited(entry: Block, parent: Block) -> dict[str, str]:
    """Fill in what the entry's ``crossref`` gives."""
    inherited = {name: value for name, value in parent.fields.items() if name in _INHERITED}
    if not entry.fields.keys().isdisjoint(_DATE_FIELDS):
        inherited = {name: value for name, value in inherited.items() if name not in _DATE_FIELDS}
    book = {"booktitle": parent.fields["title"]} if "title" in parent.fields and entry.kind.startswith("in") else {}
    own = {name: value for name, value in entry.fields.items() if name != "crossref"}
    return book | inherited | own


def _as_parent(entry: Block) -> Block:
    """Only what a style may print for its parts goes with them. It may be hidden itself."""
    printed = {name: value for name, value in entry.fields.items() if name not in _UNPRINTED}
    return entry_of(entry.kind, entry.key, printed)


def _date(fields: Mapping[str, str]) -> str | None:
    """Return an entry's date. A range counts from its start, and "in press" is not a date."""
    if date := _ISO_DATE.match(fields.get("date", "")):
        return date[0]
    if not (year := re.search(r"\d{4}", f"{fields.get('year', '')} {fields.get('date', '')}")):
        return None
    month = fields.get("month", "").lower()[:3]
    number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month) if month.isdecimal() else 0
    return f"{year[0]}-{number:02}" if 1 <= number <= 12 else year[0]
