"""Reading a BibTeX or BibLaTeX library, and writing results as entries."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.readers.drafts.tex_prose import only_spells, tex_to_prose
from haystack_fbc.readers.opening import open_text
from haystack_fbc.readers.row import FileRow, bare_name
from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.text.authors import authors_of, venue_of
from haystack_fbc.text.cleaning import printable, prose
from haystack_fbc.text.fields import as_text

BIBTEX_SUFFIXES = (".bib", ".bibtex")

OWN_KEY = "fbc_key"
"""Where a result's ``meta`` holds its key, if another paper's id would give the same one."""

_SOURCE_KEY = "bibtex"
_DATE_FIELDS = ("year", "date")
_INHERITED = (*_DATE_FIELDS, *"month booktitle editor publisher address location series volume organization".split())
_KEY_LINE = re.compile(
    r"^([ \t]*@(?!string|comment|preamble)\w+[ \t]*\{)([^={}\n]*[^={}\s]),[ \t]*(?=\r?$)", re.MULTILINE | re.IGNORECASE
)
_NUMBERED_FIELD = re.compile(r"^([ \t]*[a-z_]+)[ \xa0](\d+[ \t]*=)", re.MULTILINE)
_HIDDEN, _SHOWN = str.maketrans(" ,", "\ufdd4\ufdd5"), str.maketrans("\ufdd4\ufdd5", " ,")
_PROSE_FIELDS = ("title", "abstract", "keywords", "author", "journal", "journaltitle", "booktitle")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_ISO_DATE = re.compile(r"\d{4}(-(0[1-9]|1[0-2])(-\d\d)?)?")
_BRACE_OR_REMARK = re.compile(r"[{}]|^[ \t]*%.*|@(?!\s*\w+\s*[{(])(?<=\w@)", re.MULTILINE)
# What reads or writes files, and what could spell such a command.
_REACHES_OUT = re.compile(r"\^\^|\\[a-z@]*(?:input|include|write|open(?:in|out)|csname|catcode|lua)", re.IGNORECASE)
_NOT_IN_KEY = re.compile(r"""[\s,{}()%#\\~"=@]+""")
_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "%&$#_"}
    | {"\\": r"\textbackslash{}", "{": r"\textbraceleft{}", "}": r"\textbraceright{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)
_VERBATIM_ESCAPES = str.maketrans({mark: f"%{ord(mark):02X}" for mark in "\\{} "})
# The types of CSL, Zotero and others, each with BibTeX's own and its field for the venue.
_KINDS = {
    **dict.fromkeys(("article", "articlejournal", "journalarticle", "jour", "review"), ("article", "journal")),
    **dict.fromkeys(
        ("paperconference", "conferencepaper", "proceedingsarticle", "conf", "cpaper"), ("inproceedings", "booktitle")
    ),
    **dict.fromkeys(("chapter", "booksection", "bookchapter", "chap"), ("incollection", "booktitle")),
    "book": ("book", "series"),
}


class _Entry(NamedTuple):
    kind: str
    key: str
    fields: dict[str, str]
    """The values are LaTeX source."""

    def __str__(self) -> str:
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in self.fields.items() if value)
        return printable(f"@{self.kind}{{{citation_key(self.key)},\n{lines}}}\n")


def read_bibtex(path: Path, encoding: str | None = None) -> Iterator[FileRow]:
    """Yield each entry, with its key as its id."""
    with open_text(path, encoding) as file:
        text = file.read()
    entries = list(_parse(text, str(path)))
    by_key = {entry.key.lower(): entry for _, entry in entries}
    for line, entry in ((line, _with_inherited(entry, by_key)) for line, entry in entries):
        fields = {name: tex_to_prose(value) if name in _PROSE_FIELDS else value for name, value in entry.fields.items()}
        own = {"id": entry.key, "type": entry.kind, "date": _date(entry.fields), _SOURCE_KEY: str(entry)}
        fields.pop("year", None)
        yield FileRow(f"{path}, line {line}", fields | own)


def as_bibtex(id_: str, meta: Mapping[str, Any]) -> str:
    """Return the entry that the document was read from, or else one made from its fields.

    A column that merely has the name ``bibtex`` is passed on only if it holds nothing for TeX to run.
    """
    entry = _source_entry(meta)
    if entry and not _REACHES_OUT.search(str(entry)) and (_was_read_from(entry, id_, meta) or only_spells(str(entry))):
        return str(entry._replace(key=key_of(id_, meta)))
    return str(_from_meta(id_, meta))


def with_references(meta: Mapping[str, Any], references: list[str], name: str = "references") -> dict[str, Any]:
    """Return ``meta`` with these references, also in the entry that it was read from."""
    changed: dict[str, Any] = {name: references}
    if (entry := _source_entry(meta)) and "references" in entry.fields:
        changed[_SOURCE_KEY] = str(entry._replace(fields=entry.fields | {"references": ", ".join(references)}))
    return {**meta, **changed}


def citation_key(id_: str) -> str:
    return _NOT_IN_KEY.sub("_", id_)


def key_of(id_: str, meta: Mapping[str, Any]) -> str:
    return citation_key(as_text(meta.get(OWN_KEY)) or id_)


def distinct_keys(ids: Iterable[str]) -> dict[str, str]:
    """Return the key of each id that is not its own key. Where two would share one, it gets an ending of its own."""
    usual = {id_: citation_key(id_) for id_ in ids}
    uses = Counter(usual.values())
    return {id_: key if uses[key] == 1 else f"{key}-{fingerprint(id_)[:4]}" for id_, key in usual.items() if key != id_}


def _with_inherited(entry: _Entry, by_key: Mapping[str, _Entry]) -> _Entry:
    """Fill in what the entry's ``crossref`` gives, so that it can be dated and cited alone."""
    if not (parent := by_key.get(entry.fields.get("crossref", "").lower())):
        return entry
    inherited = {name: value for name, value in parent.fields.items() if name in _INHERITED}
    if not entry.fields.keys().isdisjoint(_DATE_FIELDS):
        inherited = {name: value for name, value in inherited.items() if name not in _DATE_FIELDS}
    book = {"booktitle": parent.fields["title"]} if "title" in parent.fields and entry.kind.startswith("in") else {}
    own = {name: value for name, value in entry.fields.items() if name != "crossref"}
    return entry._replace(fields=book | inherited | own)


def _source_entry(meta: Mapping[str, Any]) -> _Entry | None:
    try:
        ((_, entry),) = _parse(as_text(meta.get(_SOURCE_KEY)), "")
    except ValueError:
        return None
    return entry


def _was_read_from(entry: _Entry, id_: str, meta: Mapping[str, Any]) -> bool:
    """Whether ``entry`` is the one that ``read_bibtex`` stored.

    It stores entries in one form, with their key and kind.
    """
    return str(entry) == meta[_SOURCE_KEY] and entry.key == citation_key(id_) and entry.kind == meta.get("type")


def _parse(text: str, name: str) -> Iterator[tuple[int, _Entry]]:
    from pybtex.database.input.bibtex import LowLevelParser, month_names
    from pybtex.exceptions import PybtexError

    # The low-level parser keeps a key that comes twice, so the caller can count it. It also knows line numbers.
    parser = LowLevelParser(_with_readable_names(_without_remarks(text)), macros=_Macros(month_names))
    try:
        for kind, body in parser:
            if kind.lower() not in ("string", "preamble"):
                fields = {field.lower(): " ".join("".join(parts).split()) for field, parts in body[1]}
                line = parser.lineno - parser.text.count("\n", parser.command_start, parser.pos)
                yield line, _Entry(kind.lower(), (body[0] or "").translate(_SHOWN), fields)
    except PybtexError as error:
        raise InputError(f"{name}, line {parser.lineno}: not valid BibTeX ({error.args[0]}).") from error


def _with_readable_names(text: str) -> str:
    """Scopus puts spaces and commas into keys, and spaces into fields' names. BibTeX's parser takes neither."""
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

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name.lower(), value)

    def __getitem__(self, name: str) -> str:
        return self.get(name.lower(), name)


def _date(fields: Mapping[str, str]) -> str | None:
    """Return an entry's date. A range counts from its start, and "in press" is not a date."""
    if date := _ISO_DATE.match(fields.get("date", "")):
        return date[0]
    if not (year := re.search(r"\d{4}", f"{fields.get('year', '')} {fields.get('date', '')}")):
        return None
    month = fields.get("month", "").lower()[:3]
    number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month) if month.isdecimal() else 0
    return f"{year[0]}-{number:02}" if 1 <= number <= 12 else year[0]


def _from_meta(id_: str, meta: Mapping[str, Any]) -> _Entry:
    given = bare_name(as_text(meta.get("type") or meta.get("Item Type"))).replace("-", "")
    kind, venue = _KINDS.get(given, _KINDS["article"] if meta.get("journal") else ("misc", "howpublished"))
    # BibTeX refuses an article with no journal.
    kind = kind if venue_of(meta) or kind == "book" else "misc"
    texts = {
        "title": meta.get("title"),
        "author": " and ".join(authors_of(meta)),
        "year": as_text(meta.get("date"))[:4],
        venue: venue_of(meta),
        **{name: meta.get(name) or meta.get(name.title()) for name in ("volume", "pages", "publisher")},
    }
    fields = {name: prose(as_text(value)).translate(_ESCAPES) for name, value in texts.items()}
    # A second pair of braces keeps a title's capitals.
    fields["title"] = fields["title"] and f"{{{fields['title']}}}"
    links = {
        name: " ".join(as_text(meta.get(name) or meta.get(name.upper()) or meta.get(name.title())).split()).translate(
            _VERBATIM_ESCAPES
        )
        for name in ("doi", "url")
    }
    return _Entry(kind, key_of(id_, meta), fields | links)
