"""Reading a LaTeX draft: its prose, formulas and citations, through its macros and the files that it includes.

A chapter is read by reading its whole project, and keeping what the chapter wrote.
"""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from haystack_fbc.errors import InputError
from haystack_fbc.readers.drafts.draft import (
    CITING_COMMAND,
    Draft,
    Excerpt,
    Position,
    Work,
    mark_gaps,
    marker,
    only_markers,
    without_markers,
)
from haystack_fbc.readers.drafts.tex import (
    BUILT_IN,
    DEFINING,
    END_OF_ASIDE,
    END_OF_CHAPTER,
    END_OF_HEADING,
    ENDS,
    Macro,
    TexReader,
    Token,
    Tokens,
    definitions_in,
    is_known,
    read_definition,
    tex_to_text,
)
from haystack_fbc.readers.opening import read_text

logger = logging.getLogger(__name__)

# As TeXstudio, TeXShop and LaTeX Workshop name a root, as AUCTeX does, and as the package subfiles does.
_NAMED_ROOT = re.compile(
    r"""^[ \t]*%+[ \t]*!\s*TeX\s+root\s*=[ \t]*"?([^"\n]*[^"\s])"""
    r"""|^%+[ \t]*TeX-master:[ \t]*"([^"\n]+)"|^[ \t]*\\documentclass\[([^\]\n]+)\]\{subfiles\}""",
    re.IGNORECASE | re.MULTILINE,
)
_IS_ROOT = re.compile(r"^[^%\n]*?\\(?:documentclass|begin\{document\})", re.MULTILINE)
_FOLDERS_ABOVE = 3

_LEVELS = {
    **dict.fromkeys(("title", "icmltitle"), 1),
    **dict.fromkeys(("part", "chapter", "addchap"), 2),
    "section": 3,
    "addsec": 3,
    "subsection": 4,
    "subsubsection": 5,
    "paragraph": 6,
    "subparagraph": 7,
}
_INCLUDING = re.compile(r"input|include|subfile(?:include)?|(?:sub)?(?:import|inputfrom|includefrom)")
_ENDING_A_PARAGRAPH = frozenset("par item caption captionof maketitle".split())
# Their arguments are no prose, but are printed, and so may cite.
_ASIDES = frozenset("thanks marginpar".split())
# They set the page up, and their arguments are no prose.
_SETTINGS = re.compile(
    r"label|\w*author\w*|\w*affil\w*|institut\w+|address|date|e?mail|todo|include(?:graphics|only|pdf|svg)|[vh]space"
    r"|\w*bibliography\w*|addbibresource|documentclass|\w*style|\w*setup|addto\w+|addcontentsline|graphicspath"
    r"|set(?:length|list|stretch|\w*font|\w*language|keys)|(?:re)?new(?:environment|theorem|length|cites|acronym|gloss\w+)"
    r"|Declare\w+|define\w+|defcitealias|At(?:Every|Next|Begin|End)\w+|color|rule|index|keywords|icml\w+|acm\w+|ccsdesc"
    r"|mark(?:both|right)|footnotemark|fontsize|\w*counter|arabic|shorttitle|tikz\w*|orcid\w*|received|revised|accepted"
    r"|pagenumbering|selectlanguage|linespread|nomenclature|[vh]?phantom|(?:lst)?input(?:listing|minted)|lstset"
)
# These take no argument, so braces that follow them hold prose.
_SWITCHES = re.compile(
    r"(?:no)?indent|centering|centerline|ragged(?:right|left|bottom)|(?:small|med|big)skip|[hv]fill?|sloppy|balance"
    r"|new(?:line|page|block)|clear(?:double)?page|(?:no)?(?:page|line)break|FloatBarrier|\w+spacing|(?:one|two)column"
    r"|appendix|(?:front|main|back)matter|tableofcontents|listof\w+|print\w+|make(?:at\w+|index|glossaries)|hrule"
    r"|phantomsection|(?:begin|end)group|[be]group|global|long|expandafter|qed(?:here)?|citereset|(?:no)?linenumbers"
)
_WITH_A_LENGTH = frozenset("vskip hskip kern looseness penalty parindent parskip itemsep tabcolsep".split())
_LENGTH = re.compile(r"\s*=?\s*-?[\d.]*(?:\s*(?:pt|e[mx]|[cm]m|in)\b|\\[a-z]+)?")
_QUOTING = re.compile(r"(foreign|hyphen|hybrid)?(?:text|block|display)(c?)quote")
_STANDARD_CITING = re.compile(r"cite(?:[pt]?|al[pt]|author|year(?:par)?)")
_NO_KEY = re.compile(r"[\\{}#]")
_COMMENT = re.compile(r"(?<!\\)%.*")
_BIBITEM = re.compile(
    r"\\bibitem\s*(?:\[(?:[^\[\]{]|\{[^{}]*+\}|\{)*+\])?\s*\{\s*([^{}\s]+)|^[ \t]*@\w+\s*\{\s*([^,\s]+)", re.M
)

_FORMULAS = frozenset("equation align alignat flalign gather multline eqnarray displaymath math".split())
_BIBLIOGRAPHIES = frozenset("thebibliography filecontents".split())
_NO_TEX = frozenset("comment verbatim Verbatim lstlisting minted CCSXML".split())
_NO_PROSE = frozenset("tabular tabularx tabulary longtable tikzpicture algorithmic picture".split())
_OWN_PARAGRAPHS = frozenset("abstract figure table wrapfigure wraptable algorithm".split())
_FORMULA_ENDS = {"$": "$", "$$": "$$", r"\(": r"\)", r"\[": r"\]"}
_LABEL = re.compile(r"\\label\{[^{}]*\}|\\nonumber\b")
_DELIMITER, _FILE_NAME = re.compile(r"\*?(?:\[[^\[\]\n]*+\])?(.)"), re.compile(r"\s*([^\s\\{}%]*)")


def read_latex(path: Path, encoding: str | None) -> Draft:
    """Read a file, as a part of its project if it names a root, or if a root nearby includes it."""
    file, text = path.resolve(), read_text(path, encoding)
    if root := _named_root(file, text):
        reader = _DraftReader(root, encoding, chapter=file)
        reader.read_file(root)
        # An author comments out the chapters that she is not working on.
        return reader.chapter or reader.read_file(file)
    if not _IS_ROOT.search(text):
        for root in _roots_near(file, encoding):
            # Another project's faults are not this file's.
            with suppress(InputError):
                reader = _DraftReader(root, encoding, chapter=file)
                reader.read_file(root)
                if reader.chapter:
                    return reader.chapter
    return _DraftReader(file, encoding).read_file(file)


def draft_of_latex(text: str, name: str) -> Draft:
    """Read pasted LaTeX. No file is opened, whatever it includes."""
    return _DraftReader(name, None).read_text(text)


def _named_root(file: Path, text: str) -> Path | None:
    """Return the project's main file, if a comment or the package subfiles names it."""
    if not (match := _NAMED_ROOT.search(text)):
        return None
    name = match[match.lastindex or 0].replace("\\", "/")
    root = (file.parent / f"{name.removesuffix('.tex')}.tex").resolve()
    # A draft must not be able to name any folder as its project, and then read from it.
    if root.is_file() and file.is_relative_to(root.parent):
        return None if root == file else root
    logger.warning("Warning: %s names the root %s, which is not in its folder or in one above it.", file, name)
    return None


def _roots_near(file: Path, encoding: str | None) -> Iterator[Path]:
    """Yield the main files in and above a file's folder that include other files."""
    for folder in file.parents[: _FOLDERS_ABOVE + 1]:
        for other in sorted(folder.glob("*.tex")):
            with suppress(InputError):
                text = read_text(other, encoding) if other != file and other.is_file() else ""
                if _IS_ROOT.search(text) and re.search(rf"\\(?:{_INCLUDING.pattern})\b", text):
                    yield other


class _DraftReader(TexReader):
    """Reads LaTeX into a ``Draft``. To ``TexReader`` it adds paragraphs, citations, definitions and files."""

    def __init__(self, root: Path | str, encoding: str | None, chapter: Path | None = None) -> None:
        """
        :param root: The project's main file, or the name of a pasted draft.
        :param chapter: The one file of the project whose text is wanted.
        """
        self._own_macros: dict[str, Macro] = {}
        super().__init__(Tokens(root), self._own_macros)
        self.chapter: Draft | None = None
        self._folder = root.parent if isinstance(root, Path) else None
        self._encoding, self._chapter_file, self._is_wanted = encoding, chapter, chapter is None
        self._draft = Draft()
        self._works: dict[str, Work] = {}
        self._aliases: dict[str, str] = {}
        self._switches = {"iffalse": False, "iftrue": True}
        self._branches: list[bool] = []
        """For each open conditional, whether its outcome is known."""
        self._place, self._level, self._has_begun = "", 0, False

    def read_file(self, file: Path) -> Draft:
        self._open(file, self._folder)
        return self._finish()

    def read_text(self, text: str) -> Draft:
        self.tokens.push(text, Position(1))
        return self._finish()

    def _finish(self) -> Draft:
        self.run()
        self._end_paragraph()
        draft = self.chapter or self._draft
        draft.describe(self._works)
        return draft

    def write(self, text: str) -> None:
        if not self._place and text.strip():
            self._place = self._position().place
        super().write(text)

    def read(self, token: Token) -> None:
        if token.kind == "begin":
            self._begin(token.name)
        elif token.kind == "end" and token.name == "document":
            self._end_paragraph()
            self.tokens.end_file()
        elif token.kind == "paragraph" or (token.kind == "end" and token.name.rstrip("*") in _OWN_PARAGRAPHS):
            self._end_paragraph()
        elif token.kind == "math" and token.name in _FORMULA_ENDS:
            self._formula(_FORMULA_ENDS[token.name])
        elif token.kind != "end":
            super().read(token)

    def standard_command(self, name: str) -> None:
        tokens, meaning = self.tokens, self._aliases.get(name, name)
        if meaning == END_OF_HEADING:
            self._end_heading()
        elif meaning == END_OF_CHAPTER:
            self._end_paragraph()
            self.chapter, self._draft, self._is_wanted = self._draft, Draft(), False
        elif DEFINING.fullmatch(meaning):
            self._define(meaning, *read_definition(meaning, tokens))
        elif meaning in _LEVELS and not self._level:
            self._end_paragraph()
            self._level = _LEVELS[meaning]
            tokens.push(f"{tokens.argument()}\\{END_OF_HEADING}")
        elif _INCLUDING.fullmatch(meaning):
            self._include(meaning)
        elif meaning in ("usepackage", "RequirePackage"):
            self._use_packages(tokens.argument().split(","))
        elif meaning.startswith("nocite"):
            self._nocite()
        elif _is_citing(meaning):
            self._cite(meaning)
        elif not (self._layout_command(meaning) or self._conditional_command(meaning)):
            super().standard_command(meaning)

    # Paragraphs and headings

    def _position(self) -> Position:
        files = self.tokens.files
        return files[-1].position(files[-1].at) if files else Position(1)

    def _take_text(self) -> tuple[str, str]:
        text, place = " ".join("".join(self.text).split()), self._place
        self.text, self._place = [], ""
        return text, place

    def _end_paragraph(self) -> None:
        if not self._level:
            text, place = self._take_text()
            self._draft.add(mark_gaps(text), place, self.tokens.take_excerpts())

    def _end_heading(self) -> None:
        (text, place), source = self._take_text(), self.tokens.take_excerpts()
        if self._level == 1:
            self._draft.fields["title"] = without_markers(text)[0]
            self._draft.add(only_markers(text), place, source)
        else:
            self._draft.add_heading(text, place, self._level, source)
        self._level = 0

    def _layout_command(self, name: str) -> bool:
        """Follow a command that arranges the text, and return whether it is one."""
        tokens = self.tokens
        if name in _ASIDES:
            self._aside()
        elif name in ("verb", "lstinline") and (delimiter := tokens.skip(_DELIMITER)):
            self.write(tokens.skip_to(delimiter[1].replace("{", "}")))
        elif name in ("footnote", "footnotetext"):
            tokens.push(f" ({tokens.argument()})")
        elif name in _ENDING_A_PARAGRAPH:
            if name.startswith("caption"):
                tokens.enclosed("{" if name == "captionof" else "[", adjacent=True)
            self._end_paragraph()
        elif name == "\\":
            tokens.enclosed("[", adjacent=True)
            self.write(" ")
        elif name in _WITH_A_LENGTH:
            tokens.skip(_LENGTH)
        elif _SWITCHES.fullmatch(name):
            self.write(" ")
        elif _SETTINGS.fullmatch(name):
            tokens.arguments()
        else:
            return False
        return True

    def _begin(self, environment: str) -> None:
        name, tokens = environment.rstrip("*"), self.tokens
        if name == "document":
            if not self._has_begun:
                # Of the preamble, only the title and its citations count.
                self._draft = Draft(self._draft.fields, [cited for cited in self._draft.passages if not cited.text])
                self._take_text()
                tokens.take_excerpts()
            self._has_begun = True
        elif name in _FORMULAS:
            self._formula(environment)
        elif name in _BIBLIOGRAPHIES:
            entries = _COMMENT.sub("", tokens.skip_to(f"\\end{{{environment}}}"))
            self._works |= {item or entry: Work() for item, entry in _BIBITEM.findall(entries)}
        elif name in _NO_TEX:
            tokens.skip_to(f"\\end{{{environment}}}")
        elif name in _NO_PROSE:
            self._only_citations("end", environment)
        elif _is_citing(name):
            self._cite(name)
        else:
            self._aside()
            if name in _OWN_PARAGRAPHS:
                self._end_paragraph()

    def _formula(self, end: str) -> None:
        """Write a formula as it stands. A draft's own macro may end it, as ``\\ee`` often does."""
        self.write("$")
        start = len(self.text)
        for token in self.tokens:
            if token.kind == "paragraph" or (token.kind == "macro" and token.name in ENDS):
                self.tokens.unread(token.written)
                break
            if token.kind in ("math", "end") and token.name in (end, 2 * end):
                self.tokens.unread(token.name[len(end) :])
                break
            if token.kind == "macro" and (macro := self.macros.get(token.name)) and r"\end" in macro.body:
                self.tokens.push(macro.expanded(self.tokens))
            elif token.kind == "macro" and _is_citing(token.name):
                self._cite(token.name)
            elif token.kind != "comment":
                self.write(token.written)
        self.text[start:] = [_LABEL.sub("", "".join(self.text[start:])).strip(), "$"]

    # Citations

    def _cite(self, command: str) -> None:
        """Read the arguments of a citing command, and write a marker with its keys."""
        tokens = self.tokens
        tokens.takes("*")
        if quoting := _QUOTING.fullmatch(command):
            self._quote(has_language=bool(quoting[1]), has_key=bool(quoting[2]), is_inline="display" not in command)
            return
        is_several = command.lower().endswith(("cites", "citetexts"))
        # biblatex's notes for several works are in parentheses, and apacite's first note is in angle brackets.
        for opening in "((" if is_several else "<":
            tokens.enclosed(opening)
        groups = list(iter(tokens.group, None)) if is_several else [tokens.group()]
        if "volcite" in command.lower():
            groups = groups[1::2] if is_several else [tokens.group()]
        if keys := [key for group in groups if group is not None for key in self._keys(group)]:
            self.write(marker(keys))
        elif all(group is None for group in groups):
            self.write(f"\\{command}")

    def _nocite(self) -> None:
        """Add its keys as a passage of their own, since they belong to no sentence."""
        start, listed = self._position(), self.tokens.argument()
        if keys := [key for key in self._keys(listed) if key not in ("", "*")]:
            self._draft.add(marker(keys), start.place, [Excerpt(start, f"{{{listed}}}")])

    def _quote(self, *, has_language: bool, has_key: bool, is_inline: bool) -> None:
        """Read a quotation of csquotes, which takes either a key or a citation as its option."""
        tokens = self.tokens
        if has_language:
            tokens.argument()
        citation = f"\\cite{{{tokens.argument()}}}" if has_key else tokens.enclosed("[") or ""
        tokens.push(f"“{tokens.argument()}” {citation}" if is_inline else citation)

    def _keys(self, listed: str) -> list[str]:
        keys = (tex_to_text(key, self.macros) if "\\" in key else key for key in listed.split(","))
        return [key.strip() for key in keys if not _NO_KEY.search(key)]

    def _aside(self) -> None:
        """Pass over the arguments that follow, but for their citations."""
        self.tokens.push(f"{' '.join(self.tokens.arguments())}\\{END_OF_ASIDE}")
        self._only_citations("macro", END_OF_ASIDE)

    def _only_citations(self, kind: str, name: str) -> None:
        """Write only the citations, up to the token of this kind and name."""
        for token in self.tokens:
            if (token.kind, token.name) == (kind, name):
                break
            if token.kind == "macro" and token.name in ENDS:
                self.tokens.unread(token.written)
                break
            meaning = self._aliases.get(token.name, token.name)
            if token.kind == "macro" and (
                meaning in self.macros or _is_citing(meaning) or _INCLUDING.fullmatch(meaning)
            ):
                self.command(token.name)

    # Macros and conditionals

    def _define(self, command: str, name: str, macro: Macro | None) -> None:
        # Styles redefine these in TeX that only TeX can follow.
        is_ours = name in (*_LEVELS, *_ENDING_A_PARAGRAPH, *BUILT_IN, "url", "href", "footnote")
        if not macro or is_ours or _STANDARD_CITING.fullmatch(name) or not name.isalpha():
            return
        if command.lower().startswith("provide") and (name in self.macros or is_known(name)):
            return
        if command == "let":
            # The name keeps the meaning that the other has now, also once that is redefined.
            other = macro.body.removeprefix("\\")
            if not (macro := self.macros.get(other)):
                self._own_macros.pop(name, None)
                self._aliases[name] = self._aliases.get(other, other)
                return
        self._own_macros[name] = macro
        self._aliases.pop(name, None)

    def _conditional_command(self, name: str) -> bool:
        """Follow a conditional, and return whether it is one. Where its outcome is unknown, both branches are read."""
        if name == "newif":
            self._switches[self.tokens.argument().removeprefix("\\")] = False
        elif (setting := re.fullmatch("(.+)(true|false)", name)) and f"if{setting[1]}" in self._switches:
            self._switches[f"if{setting[1]}"] = setting[2] == "true"
        elif _opens_conditional(name):
            for _ in range({"ifx": 2, "ifdefined": 1}.get(name, 0)):
                self.tokens.argument()
            if self._switches.get(name, True) or self._skip_branch() == "else":
                self._branches.append(name in self._switches)
        elif name == "else":
            if self._branches[-1:] == [True]:
                self._skip_branch()
                self._branches.pop()
        elif name == "fi":
            del self._branches[-1:]
        else:
            return False
        return True

    def _skip_branch(self) -> str:
        """Pass over a conditional's branch, and return the command that ends it: ``else`` or ``fi``."""
        depth = 0
        for token in (token for token in self.tokens if token.kind == "macro"):
            if token.name in ENDS:
                self.tokens.unread(token.written)
                break
            if token.name in ("else", "fi") and not depth:
                return token.name
            if _opens_conditional(token.name):
                depth += 1
            elif token.name == "fi":
                depth -= 1
        return "fi"

    # Files

    def _include(self, command: str) -> None:
        tokens, files = self.tokens, self.tokens.files
        inner = tokens.argument().strip() if command.endswith(("import", "from")) else ""
        if (name := tokens.enclosed("{")) is None:
            name = match[1] if (match := tokens.skip(_FILE_NAME)) else ""
        if not (self._folder and files and (current := files[-1]).start):
            return
        folder = (self._folder if inner and not command.startswith("sub") else current.folder or self._folder) / inner
        name = (tex_to_text(name, self.macros) if "\\" in name else name).strip().strip('"')
        file = self._in_project(base / f"{name}{suffix}" for base in (folder, self._folder) for suffix in (".tex", ""))
        if file is None:
            if self._is_wanted:
                message = "Warning: %s includes %s, which is not in the draft's folder, and is not read."
                logger.warning(message, current.start.file, name)
        elif any(source.start and source.start.file == file for source in files):
            raise InputError(f"{current.start.file} includes {name}, and so includes itself.")
        else:
            if command == "include":
                self._end_paragraph()
            self._open(file, file.parent if command.startswith("subfile") else folder)

    def _use_packages(self, names: list[str]) -> None:
        """Take the macros of the project's own packages. A publisher's also redefines LaTeX's, which stay ours."""
        for name in names:
            if self._folder and (file := self._in_project([self._folder / f"{name.strip()}.sty"])):
                # Its comments may be in any encoding.
                with suppress(InputError):
                    for defined, macro in definitions_in(read_text(file, self._encoding), file).items():
                        if not (is_known(defined) or _SETTINGS.fullmatch(defined) or _SWITCHES.fullmatch(defined)):
                            self._define("newcommand", defined, macro)

    def _in_project(self, paths: Iterable[Path]) -> Path | None:
        """Return the first of these files that exists inside the project's folder."""
        assert self._folder
        # Path.is_file raises on a name that is too long.
        files = (path.resolve() for path in paths if os.path.isfile(path))  # noqa: PTH113
        return next((file for file in files if file.is_relative_to(self._folder)), None)

    def _open(self, file: Path, folder: Path | None) -> None:
        assert self._folder
        if file == self._chapter_file and not self.chapter:
            self._end_paragraph()
            self._draft, self._is_wanted = Draft(), True
            self.tokens.push(f"\\{END_OF_CHAPTER}")
        start = Position(1, 1, file, file.relative_to(self._folder).as_posix())
        self.tokens.push(read_text(file, self._encoding), start, folder)


def _is_citing(name: str) -> bool:
    return bool(CITING_COMMAND.fullmatch(name) or _QUOTING.fullmatch(name)) or name == "bibentry"


def _opens_conditional(name: str) -> bool:
    return name.startswith("if") and name not in ("iff", "ifthenelse")
