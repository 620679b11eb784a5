"""Writing documents as BibTeX entries, and giving each its citation key."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.drafts.tex import is_known, macros_in
from haystack_fbc.readers.papers.bibtex import BIBTEX_FIELD, Block, blocks_in, entry_of
from haystack_fbc.readers.row import bare_name
from haystack_fbc.record import Record
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.authors import AUTHOR_FIELDS, EDITOR_FIELDS, VENUE_FIELDS, people_of, venue_of
from haystack_fbc.text.cleaning import printable, prose
from haystack_fbc.text.fields import as_text

OWN_KEY = "fbc_key"
"""Where a result's ``meta`` holds its key, if another paper's id would give the same one."""

# What reads or writes files, and what could spell such a command.
_UNSAFE_TEX = re.compile(
    r"\^\^|\\[a-z@]*(?:input|include|write|open(?:in|out)|csname|catcode|lua(?!(?:la)?tex\b))", re.IGNORECASE
)
# Biber refuses more in a key than BibTeX does. An author's own key needs only to suit one of them.
_NOT_IN_OWN_KEY = re.compile(r"[\s,{}%#\\~]")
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
    **dict.fromkeys(("thesis", "thes", "dissertation"), ("phdthesis", "school")),
    **dict.fromkeys(("report", "rprt"), ("techreport", "institution")),
}
# The fields that a style prints. Each may be shown where a stored field of its kind is public.
_SHOWN_WITH = {
    **dict.fromkeys(("subtitle", "shorttitle", "crossref", "xdata"), ("title",)),
    **dict.fromkeys(("author", "editor", "translator"), (*AUTHOR_FIELDS, *EDITOR_FIELDS)),
    **dict.fromkeys(("year", "month"), ("date",)),
    **dict.fromkeys(
        """journal journaltitle booktitle howpublished school institution organization publisher address location series
        volume number issue pages chapter edition type isbn issn eprint eprinttype archiveprefix""".split(),
        VENUE_FIELDS,
    ),
}


def as_bibtex(id_: str, meta: Mapping[str, Any], public: Container[str] | None = None) -> str:
    """Return the entry that the document was read from, with all that it needs, or else one made from its fields.

    :param public: The stored fields that may be shown. The default is all.
    """
    if public is None or BIBTEX_FIELD in public:
        return _written(_blocks_of(id_, meta))

    def is_shown(name: str) -> bool:
        return name in public or any(field in public for field in _SHOWN_WITH.get(name, ()))

    if not _is_own(_stored_blocks(meta), id_, meta):
        shown = {name: value for name, value in meta.items() if is_shown(name) or name == OWN_KEY}
        return _written([_from_meta(id_, shown)])
    # The strings are expanded in the fields, and one may hold a private field's text.
    blocks = (block for block in _blocks_of(id_, meta) if block.kind != "string")
    return _written(block if block.kind == "preamble" else block.with_only(is_shown) for block in blocks)


def as_library(documents: Iterable[Record]) -> str:
    """Return the entries of several documents. Each key comes once, and a ``crossref`` after its parts."""
    definitions: dict[str, Block] = {}
    entries: dict[str, Block] = {}
    parents: dict[str, Block] = {}
    for document in documents:
        blocks = _blocks_of(document.id, document.meta)
        definitions |= {block.written: block for block in blocks if not block.is_entry}
        entry, *parent = (block for block in blocks if block.is_entry)
        entries[entry.key] = entry
        parents |= {block.key: block for block in parent}
    last = [entries.pop(key, parent) for key, parent in parents.items()]
    return _written([*definitions.values(), *entries.values(), *last])


def with_references(meta: Mapping[str, Any], references: list[str], name: str = "references") -> dict[str, Any]:
    """Return ``meta`` with these references, also in the entry that it was read from."""
    changed: dict[str, Any] = {name: references}
    if any("references" in block.fields for block in _stored_blocks(meta)):
        listed = {"references": ", ".join(references)}
        changed[BIBTEX_FIELD] = _written(
            entry_of(block.kind, block.key, {**block.fields, **listed}) if "references" in block.fields else block
            for block in _stored_blocks(meta)
        )
    return {**meta, **changed}


def citation_key(id_: str) -> str:
    """Return an id without the characters that BibTeX or Biber refuses in a key."""
    return _NOT_IN_KEY.sub("_", id_)


def key_of(id_: str, meta: Mapping[str, Any]) -> str:
    """Return the key by which a draft cites a document. One that came from BibTeX keeps its own."""
    if citation_key(id_) != id_ and not _NOT_IN_OWN_KEY.search(id_) and _is_own(_stored_blocks(meta), id_, meta):
        return id_
    return citation_key(as_text(meta.get(OWN_KEY)) or id_)


def distinct_keys(ids: Iterable[str]) -> dict[str, str]:
    """Return the key of each id that is not its own key. Where two would share one, it gets an ending of its own."""
    usual = {id_: citation_key(id_) for id_ in ids}
    uses = Counter(usual.values())
    return {id_: key if uses[key] == 1 else f"{key}-{fingerprint(id_)[:4]}" for id_, key in usual.items() if key != id_}


def _written(blocks: Iterable[Block]) -> str:
    return printable("\n".join(f"{block.written}\n" for block in blocks))


def _blocks_of(id_: str, meta: Mapping[str, Any]) -> list[Block]:
    """Return a document's stored blocks if they hold nothing for TeX to run, or else an entry made of its fields."""
    blocks = _stored_blocks(meta)
    # No style prints the path of a file.
    printed = " ".join(value for block in blocks for name, value in block.fields.items() if name != "file")
    if not blocks or _UNSAFE_TEX.search(printed) or not (_is_own(blocks, id_, meta) or _has_only_known_macros(printed)):
        return [_from_meta(id_, meta)]
    entry = next(block for block in blocks if block.is_entry)
    return [block.with_key(key_of(id_, meta)) if block is entry else block for block in blocks]


def _has_only_known_macros(tex: str) -> bool:
    return all(map(is_known, macros_in(tex)))


def _stored_blocks(meta: Mapping[str, Any]) -> list[Block]:
    """Return the stored blocks, if they are one entry and what it needs."""
    try:
        blocks = list(blocks_in(as_text(meta.get(BIBTEX_FIELD)), ""))
    except InputError:
        return []
    if any(block.error for block in blocks):
        return []
    match [block for block in blocks if block.is_entry]:
        case [_]:
            return blocks
        case [entry, parent] if entry.fields.get("crossref", "").lower() == parent.key.lower():
            return blocks
    return []


def _is_own(blocks: list[Block], id_: str, meta: Mapping[str, Any]) -> bool:
    """Whether the document was read from these blocks, which gave it its id and its type."""
    entry = next((block for block in blocks if block.is_entry), None)
    return entry is not None and entry.key in (id_, citation_key(id_), "") and entry.kind == meta.get("type")


def _from_meta(id_: str, meta: Mapping[str, Any]) -> Block:
    """Make an entry from a document's stored fields."""
    stated = bare_name(as_text(meta.get("type") or meta.get("Item Type"))).replace("-", "")
    kind, venue = _KINDS.get(stated, _KINDS["article"] if meta.get("journal") else ("misc", "howpublished"))
    # BibTeX refuses an article with no journal.
    published_in = venue_of(meta) or (as_text(meta.get("publisher")) if venue in ("school", "institution") else "")
    kind = kind if published_in or kind == "book" else "misc"
    texts = {
        "title": meta.get("title"),
        "author": "",
        "year": as_text(meta.get("date"))[:4],
        venue: published_in,
        **{name: meta.get(name) or meta.get(name.title()) for name in ("volume", "pages", "publisher")},
    }
    fields = {name: prose(as_text(value)).translate(_ESCAPES) for name, value in texts.items()}
    names = ((prose(person.written).translate(_ESCAPES), person.is_literal) for person in people_of(meta))
    fields["author"] = " and ".join(f"{{{name}}}" if is_literal and " " in name else name for name, is_literal in names)
    # A second pair of braces keeps a title's capitals.
    fields["title"] = fields["title"] and f"{{{fields['title']}}}"
    for name in ("doi", "url"):
        link = as_text(meta.get(name) or meta.get(name.upper()) or meta.get(name.title()))
        fields[name] = " ".join(link.split()).translate(_VERBATIM_ESCAPES)
    return entry_of(kind, key_of(id_, meta), fields)
