"""Reading a LaTeX draft: its prose, formulas and citations, through its macros and the files that it includes."""

import logging
import re
from pathlib import Path

from haystack_fbc.errors import InputError
from haystack_fbc.readers.drafts.citation_marks import mark_gaps, marker, only_markers, without_markers
from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.drafts.tex_macros import DEFINING, Macro, read_definition
from haystack_fbc.readers.drafts.tex_prose import arguments_of, tex_to_prose
from haystack_fbc.readers.drafts.tex_tokens import END_OF_ASIDE, END_OF_HEADING, Source, Token, Tokens
from haystack_fbc.readers.opening import read_text

logger = logging.getLogger(__name__)

_LEVELS = {"title": 1, "icmltitle": 1, "chapter": 2, "section": 3, "subsection": 4, "subsubsection": 5, "paragraph": 6}
_INCLUDING = frozenset("input include subfile import subimport inputfrom subinputfrom".split())
_CITING = re.compile(r"(?!nocite|citetext|\w*style|Declare|define)[a-zA-Z]*[cC]ite[a-zA-Z]*")
_CITING_SEVERAL = ("cites", "citetexts")
# Their arguments are no prose, but are printed, and so may cite.
_ASIDES = frozenset("thanks marginpar hyperref".split())
# Their arguments are no prose.
_UNREAD = re.compile(
    r"label|\w*ref|url|\w*author\w*|\w*affil\w*|institut\w+|address|date|e?mail|todo|includegraphics|[vh]space"
    r"|bibliography\w*|addbibresource|usepackage|RequirePackage|documentclass|\w*style|\w*setup|set\w+|addto\w+"
    r"|(?:re)?new\w+|Declare\w+|define\w+|color|rule|index|keywords|icml\w+|acm\w+|ccsdesc"
    r"|mark(?:both|right)|fontsize|\w*counter|arabic|shorttitle|tikz\w*|orcid\w*|received|revised|accepted"
)
# Only their last argument is prose.
_ARGUMENTS_BEFORE_PROSE = {"href": 1, "textcolor": 1, "colorbox": 1, "scalebox": 1, "resizebox": 2, "parbox": 1}
_ENDING_A_PARAGRAPH = frozenset("par item caption maketitle".split())
_OUR_OWN = frozenset([*_LEVELS, *_ARGUMENTS_BEFORE_PROSE, *_ENDING_A_PARAGRAPH, "url", "footnote"])
_FORMULAS = frozenset("equation align alignat flalign gather multline eqnarray displaymath math".split())
_NO_LATEX = frozenset("comment thebibliography verbatim Verbatim lstlisting minted filecontents CCSXML".split())
_NO_PROSE = frozenset("tabular tabularx tabulary longtable tikzpicture algorithmic picture".split())
_OWN_PARAGRAPHS = frozenset("abstract figure table wrapfigure wraptable algorithm".split())
_FORMULA_ENDS = {"$": "$", "$$": "$$", r"\(": r"\)", r"\[": r"\]"}
_LIGATURES = {"~": " ", "``": "“", "''": "”", "--": "–", "---": "—", "&": " "}
_LABEL = re.compile(r"\\label\{[^{}]*\}|\\nonumber\b")


def read_latex(path: Path, encoding: str | None) -> Draft:
    return _Reader(read_text(path, encoding), path, encoding, may_include=True).read()


def draft_of_latex(text: str) -> Draft:
    """Read pasted LaTeX. No file is opened, whatever it includes."""
    return _Reader(text, Path("The draft"), None, may_include=False).read()


class _Reader:
    def __init__(self, text: str, path: Path, encoding: str | None, *, may_include: bool) -> None:
        self._draft, self._folder, self._encoding = Draft(), path.resolve().parent, encoding
        self._tokens, self._may_include = Tokens(path), may_include
        self._tokens.push(text, path.resolve(), self._folder)
        self._macros: dict[str, Macro] = {}
        self._aliases: dict[str, str] = {}
        self._switches = {"iffalse": False, "iftrue": True}
        self._branches: list[bool] = []
        """For each open conditional, whether its outcome is known."""
        self._text: list[str] = []
        self._place, self._level, self._has_begun = "", 0, False

    def read(self) -> Draft:
        for token in self._tokens:
            self._write(" " * token.has_space_before)
            if token.kind == "macro":
                self._macro(token)
            elif token.kind == "begin_environment":
                self._begin(token.name)
            elif token.kind == "end_environment" and token.name == "document":
                self._end_paragraph()
                self._tokens.end_file()
            elif token.kind == "paragraph" or (
                token.kind == "end_environment" and _bare(token.name) in _OWN_PARAGRAPHS
            ):
                self._end_paragraph()
            elif token.kind.startswith("mathmode") and (end := _FORMULA_ENDS.get(token.name)):
                self._formula(end)
            elif token.kind in ("char", "specials"):
                self._write(_LIGATURES.get(token.name, token.name))
        self._end_paragraph()
        return self._draft

    def _write(self, text: str) -> None:
        if text.strip() and not self._place:
            self._place = self._here()
        self._text.append(text)

    def _here(self) -> str:
        return f"{self._name_of(files[-1])}, line {self._tokens.line()}" if (files := self._tokens.files) else ""

    def _name_of(self, source: Source) -> str:
        return source.file.relative_to(self._folder).as_posix() if source.file else ""

    def _end_paragraph(self) -> None:
        if not self._level:
            self._draft.add(mark_gaps(" ".join("".join(self._text).split())), self._place)
            self._text, self._place = [], ""

    def _end_heading(self) -> None:
        if self._level == 1:
            self._draft.fields["title"] = without_markers(" ".join("".join(self._text).split()))[0]
            self._draft.add(only_markers("".join(self._text)), self._place)
        else:
            self._draft.add_heading("".join(self._text), self._place, self._level)
        self._text, self._place, self._level = [], "", 0

    def _macro(self, token: Token) -> None:
        name, tokens = self._aliases.get(token.name, token.name), self._tokens
        # TeX swallows this space, but an author who writes one means one.
        space = " " * token.written[-1].isspace()
        if name == END_OF_HEADING:
            self._end_heading()
        elif name == "let":
            self._let(*read_definition(name, tokens))
        elif name in DEFINING:
            self._define(*read_definition(name, tokens))
        elif macro := self._macros.get(token.name):
            tokens.push(macro.expanded(tokens) + ("" if macro.parameters else space))
        elif name in _LEVELS and not self._level:
            self._end_paragraph()
            self._level = _LEVELS[name]
            tokens.push(f"{tokens.argument()}\\{END_OF_HEADING}")
        elif name in _INCLUDING:
            self._include(name)
        elif name in _ARGUMENTS_BEFORE_PROSE:
            for _ in range(_ARGUMENTS_BEFORE_PROSE[name]):
                self._raw_argument()
        elif _CITING.fullmatch(name):
            self._write(self._citation(name))
        elif name == "nocite":
            if keys := [key for key in tokens.argument().split(",") if key.strip() not in ("", "*")]:
                self._draft.add(marker(keys), self._here())
        elif name in _ASIDES:
            self._aside()
        elif name in ("verb", "lstinline"):
            delimiter = tokens.skip_one()
            self._write(tokens.skip_to("}" if delimiter == "{" else delimiter or "\n"))
        elif name == "footnote":
            tokens.push(f" ({tokens.argument()})")
        elif name == "url":
            self._raw_argument()
        elif name in _ENDING_A_PARAGRAPH:
            if name == "caption":
                tokens.enclosed("[", adjacent=True)
            self._end_paragraph()
        elif name == "\\":
            tokens.enclosed("[", adjacent=True)
            self._write(" ")
        elif self._conditional(name):
            pass
        elif _UNREAD.fullmatch(name):
            tokens.arguments()
        elif (count := arguments_of(name)) is not None:
            spelt = tex_to_prose(f"\\{name}" + "".join(f"{{{tokens.argument()}}}" for _ in range(count)))
            self._write((spelt or " ") + (space if len(name) > 2 else ""))

    def _citation(self, command: str) -> str:
        """Return its marker. A command with no keys after it only has "cite" in its name."""
        tokens, is_several = self._tokens, command.lower().endswith(_CITING_SEVERAL)
        tokens.takes("*")
        # biblatex's notes for several works are in parentheses, and apacite's first note is in angle brackets.
        for opening in "((" if is_several else "<":
            tokens.enclosed(opening)
        groups = list(iter(tokens.group, None)) if is_several else [tokens.group()]
        if "volcite" in command.lower():
            groups = groups[1::2] if is_several else [tokens.group()]
        keys = [key for group in groups if group is not None for key in group.split(",")]
        return marker(keys) if keys else ""

    def _aside(self) -> None:
        """Pass over the arguments that follow, but for their citations."""
        self._tokens.push(f"{' '.join(self._tokens.arguments())}\\{END_OF_ASIDE}")
        self._only_citations("macro", END_OF_ASIDE)

    def _only_citations(self, *last: str) -> None:
        """:param last: The kind and the name of the token to stop at."""
        for token in self._tokens:
            if token[:2] == last:
                break
            name = self._aliases.get(token.name, token.name)
            if token.kind == "macro" and (name in self._macros or _CITING.fullmatch(name)):
                self._macro(token)

    def _raw_argument(self) -> None:
        """Pass over an address or a colour. A ``%`` in an address begins no comment."""
        self._tokens.enclosed("[")
        if self._tokens.takes("{"):
            self._tokens.skip_to("}")

    def _define(self, name: str, macro: Macro) -> None:
        # Styles redefine these in TeX that only TeX can follow.
        is_ours = name in _OUR_OWN or name.startswith("cite") or not name.isalpha()
        if not (is_ours or "@" in macro.body or re.search(rf"\\{name}\b", macro.body)):
            self._macros[name] = macro
            self._aliases.pop(name, None)

    def _let(self, name: str, other: Macro) -> None:
        """The name keeps the meaning that the other has now, also once that is redefined."""
        meaning = other.body.strip().removeprefix("\\")
        if meaning in self._macros:
            self._define(name, self._macros[meaning])
        elif not name.startswith("cite") and name not in _OUR_OWN:
            self._aliases[name] = self._aliases.get(meaning, meaning)

    def _conditional(self, name: str) -> bool:
        """Follow a conditional whose outcome is known. Of any other, both branches are read."""
        if name == "newif":
            self._switches[self._tokens.argument().removeprefix("\\")] = False
        elif (setting := re.fullmatch("(.+)(true|false)", name)) and f"if{setting[1]}" in self._switches:
            self._switches[f"if{setting[1]}"] = setting[2] == "true"
        elif _opens_conditional(name):
            is_open = self._switches.get(name, True) or self._skip_branch() == "else"
            self._branches += [name in self._switches] * is_open
        elif name == "fi" or (name == "else" and self._branches[-1:] == [True] and self._skip_branch()):
            del self._branches[-1:]
        else:
            return False
        return True

    def _skip_branch(self) -> str:
        depth = 0
        for name in (token.name for token in self._tokens if token.kind == "macro"):
            if name in ("else", "fi") and not depth:
                return name
            depth += _opens_conditional(name) - (name == "fi")
        return "fi"

    def _begin(self, environment: str) -> None:
        name, tokens = _bare(environment), self._tokens
        if name == "document":
            if not self._has_begun:
                # Of the preamble, only the title and its citations count.
                cited = [each for each in self._draft.passages if not each.text]
                self._draft, self._text, self._place = Draft(self._draft.fields, cited), [], ""
            self._has_begun = True
        elif name in _FORMULAS:
            self._formula(environment)
        elif name in _NO_LATEX:
            tokens.skip_to(f"\\end{{{environment}}}")
        elif name in _NO_PROSE:
            self._only_citations("end_environment", environment)
        else:
            self._aside()
            if name in _OWN_PARAGRAPHS:
                self._end_paragraph()

    def _formula(self, end: str) -> None:
        """Write a formula as it stands. A draft's own macro may end it, as ``\\ee`` often does."""
        self._write("$")
        parts = []
        for token in self._tokens:
            if token.kind == "paragraph" or (token.name == end and token.kind not in ("macro", "begin_environment")):
                break
            if token.kind == "macro" and (macro := self._macros.get(token.name)) and r"\end" in macro.body:
                self._tokens.push(macro.expanded(self._tokens) + " " * token.written[-1].isspace())
            elif token.kind == "macro" and _CITING.fullmatch(token.name):
                parts.append(self._citation(token.name) or token.written)
            elif token.kind != "comment":
                parts.append(token.written)
        self._write(_LABEL.sub("", "".join(parts)).strip() + "$")

    def _include(self, command: str) -> None:
        tokens, files = self._tokens, self._tokens.files
        current, folder = files[-1].file, files[-1].folder or self._folder
        if command.endswith(("import", "from")):
            folder = (folder if command.startswith("sub") else self._folder) / tokens.argument().strip()
        if (name := tokens.enclosed("{")) is None:
            name = tokens.word()
        if not self._may_include:
            return
        paths = (
            (each / f"{name.strip()}{suffix}").resolve() for each in (folder, self._folder) for suffix in (".tex", "")
        )
        found = next((file for file in paths if file.is_relative_to(self._folder) and file.is_file()), None)
        if found is None:
            logger.warning(
                "Warning: %s includes %s, which is not in the draft's folder, and is not read.", current, name
            )
        elif found in (each.file for each in files):
            raise InputError(f"{current} includes {name}, and so includes itself.")
        else:
            if command == "include":
                self._end_paragraph()
            tokens.push(read_text(found, self._encoding), found, found.parent if command == "subfile" else folder)


def _bare(environment: str) -> str:
    return environment.removesuffix("*")


def _opens_conditional(name: str) -> bool:
    return name.startswith("if") and name not in ("iff", "ifthenelse")
