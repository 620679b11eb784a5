"""Turning TeX into plain text: its tokens, its macros and its symbols. What cannot be converted stays as its source.

A draft and a BibTeX field are both read by ``TexReader``. pylatexenc supplies the table of symbols and accents.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from haystack_fbc.readers.drafts.draft import Excerpt, Position
from haystack_fbc.support import limits
from haystack_fbc.text.cleaning import as_script

END_OF_HEADING, END_OF_ASIDE, END_OF_CHAPTER = ENDS = "\0", "\1", "\2"
"""No source holds macros of these names, so they mark where a pushed text ends in the stream."""
DEFINING = re.compile(
    r"(?:(?:re)?new|provide)command|DeclareRobustCommand|(?:New|Renew|Provide|Declare)DocumentCommand|[gex]?def|let"
)

_TOKEN = re.compile(
    r"""(?P<paragraph>[^\S\n]*+\n[^\S\n]*+\n\s*+)
    | \s*+(?: \\begin\s*+\{(?P<begin>[^{}\\]*+)\} | \\end\s*+\{(?P<end>[^{}\\]*+)\}
            | (?P<math>\$\$?|\\[()\[\]]) | \\(?P<macro>[a-zA-Z@]++|.)
            | (?P<comment>%[^\n]*+(?:\n[^\S\n]*+(?!\n))?)
            | (?P<text>[^\W_]++|``|''|---?|.|\Z) )""",
    re.VERBOSE | re.DOTALL,
)
_CLOSING = {"{": "}", "[": "]", "(": ")", "<": ">"}
# A file or a macro counts for more than its length, so that endless inclusions of an empty one end too.
_COST_OF_A_PUSH = 50
_PARAMETER = re.compile(r"(?<!\\)#(\d)")
_MACRO_NAME = re.compile(r"\\([a-zA-Z@]+)")


class Token(NamedTuple):
    kind: str
    """The name of its group in ``_TOKEN``."""
    name: str
    written: str
    """As the source has it, with the white space before it."""

    @property
    def space(self) -> str:
        return " " if self.written[0].isspace() else ""

    def is_text(self, text: str) -> bool:
        return self.kind == "text" and self.name == text


@dataclass
class Input:
    """A file, a pasted draft or a macro's body that is being read."""

    text: str
    start: Position | None = None
    """A macro's body has none."""
    folder: Path | None = None
    """Where the files that it includes are sought first."""
    at: int = 0

    def position(self, offset: int) -> Position:
        assert self.start
        line = bisect_right(self._line_starts, offset)
        return self.start._replace(line=line, column=offset - self._line_starts[line - 1] + 1)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]


class Tokens:
    """A stream of tokens, into which included files and the bodies of macros are pushed as TeX does it."""

    def __init__(self, name: object, *, has_comments: bool = True) -> None:
        """:param name: It names the source in an error."""
        self._name, self._has_comments = name, has_comments
        self._inputs: list[Input] = []
        self._read: list[tuple[Input, int, int]] = []
        self._length = 0

    @property
    def files(self) -> list[Input]:
        """The files that are being read, the innermost last."""
        return [source for source in self._inputs if source.start]

    def push(self, tex: str, start: Position | None = None, folder: Path | None = None) -> None:
        """Read this next."""
        self._length += len(tex) + _COST_OF_A_PUSH
        limits.check_length(self._length, self._name)
        if len(self._inputs) > 4 * limits.NESTING:
            raise limits.too_deep(self._name)
        self._inputs.append(Input(tex, start, folder))

    def end_file(self) -> None:
        while self._inputs and not self._inputs.pop().start:
            pass

    def take_excerpts(self) -> list[Excerpt]:
        """Return what has been read from files since the last call, without the comments."""
        read, self._read = self._read, []
        return [Excerpt(source.position(start), source.text[start:end]) for source, start, end in read]

    def __iter__(self) -> Iterator[Token]:
        return iter(self.next, None)

    def next(self) -> Token | None:
        while self._inputs and self._inputs[-1].at >= len(self._inputs[-1].text):
            self._inputs.pop()
        if not self._inputs:
            return None
        source = self._inputs[-1]
        match = _TOKEN.match(source.text, start := source.at)
        assert match and match.lastgroup
        kind, source.at = match.lastgroup, match.end()
        if kind == "comment" and not self._has_comments:
            source.at = match.start(kind) + 1
            return Token("text", "%", source.text[start : source.at])
        if source.start and kind != "comment":
            if self._read and self._read[-1][0] is source and self._read[-1][2] == start:
                start = self._read.pop()[1]
            self._read.append((source, start, source.at))
        return Token(kind, match[kind], match[0])

    def unread(self, text: str) -> None:
        """Put back the last token as it was written, or its end."""
        source = self._inputs[-1]
        source.at -= len(text)
        if source.start:
            self._read[-1] = (*self._read[-1][:2], source.at)

    def skip(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Pass over the characters that come next, if they match, without reading them as TeX."""
        source = self._inputs[-1] if self._inputs else Input("")
        if match := pattern.match(source.text, source.at):
            source.at = match.end()
        return match

    def skip_to(self, end: str) -> str:
        """Pass over text that is no TeX, such as a listing, and return it."""
        match = self.skip(re.compile(rf"(.*?)(?:{re.escape(end)}|\Z)", re.DOTALL))
        return match[1] if match else ""

    def takes(self, text: str, *, adjacent: bool = False) -> bool:
        """Pass over the next token if it is this character."""
        for token in self:
            if token.kind == "comment":
                continue
            if token.is_text(text) and not (adjacent and token.space):
                return True
            self.unread(token.written)
            break
        return False

    def until(self, closing: str) -> str:
        """Return the source up to a character that is outside any braces."""
        parts, depth = [], 0
        for token in self:
            if token.kind == "macro" and token.name in ENDS:
                self.unread(token.written)
                break
            if depth <= 0 and token.is_text(closing):
                parts.append(token.space)
                break
            depth += token.is_text("{") - token.is_text("}")
            parts.append(token.space if token.kind == "comment" else token.written)
        return "".join(parts)

    def enclosed(self, opening: str, *, adjacent: bool = False) -> str | None:
        """Return the source in the braces or brackets that come next, if they do."""
        return self.until(_CLOSING[opening]) if self.takes(opening, adjacent=adjacent) else None

    def group(self) -> str | None:
        """Return the source in the braces that come next, after any options."""
        while self.enclosed("[") is not None:
            pass
        return self.enclosed("{")

    def argument(self) -> str:
        """Return the next argument, after any star and options. Without braces, it is one macro or one character."""
        self.takes("*")
        if (group := self.group()) is not None:
            return group
        if not (token := self.next()):
            return ""
        if token.kind == "paragraph" or token.name in ENDS:
            self.unread(token.written)
            return ""
        if token.kind == "text":
            self.unread(token.name[1:])
            return token.name[:1]
        return token.written.strip()

    def arguments(self) -> list[str]:
        """Pass over all the options and groups that follow closely, and return them."""
        arguments: list[str] = []
        self.takes("*", adjacent=True)
        while opening := next((opening for opening in "{[" if self.takes(opening, adjacent=True)), None):
            arguments.append(self.until(_CLOSING[opening]))
        return arguments


class Macro(NamedTuple):
    """A command's definition, with ``#1`` and so on in its body for the arguments."""

    body: str
    parameters: int = 0
    default: str | None = None
    """With one, the first argument is optional."""

    def expanded(self, tokens: Tokens) -> str:
        """Take its arguments from the stream, and return its body with them in place."""
        arguments = []
        if self.default is not None:
            arguments.append(self.default if (option := tokens.enclosed("[")) is None else option)
        arguments += [tokens.argument() for _ in range(self.parameters - len(arguments))]
        return _PARAMETER.sub(lambda match: "".join(arguments[int(match[1]) - 1 : int(match[1])]), self.body)


def read_definition(command: str, tokens: Tokens) -> tuple[str, Macro | None]:
    """Return the name that a command defines, and its macro if that can be followed without being TeX."""
    name = tokens.argument().strip().removeprefix("\\")
    if command == "let":
        tokens.takes("=")
        return name, Macro(tokens.argument())
    if command.endswith("def"):
        parameters = tokens.until("{").count("#")
        macro = Macro(tokens.until("}"), parameters)
    elif command.endswith("DocumentCommand"):
        signature, body = re.sub(r"[\s+]", "", tokens.argument()), tokens.argument()
        if not (simple := re.fullmatch(r"(?:O\{([^{}]*)\})?(m*)", signature)):
            return name, None
        macro = Macro(body, len(simple[2]) + (simple[1] is not None), simple[1])
    else:
        count, default = (tokens.enclosed("[") or "").strip(), tokens.enclosed("[")
        macro = Macro(tokens.argument(), int(count[:1]) if count.isdecimal() else 0, default)
    # A definition that names itself only wraps a command that exists already.
    is_followed = not any(used == name or "@" in used.removeprefix("@") for used in macros_in(macro.body))
    return name, macro if is_followed and not re.search(r"\\@(?!xspace)[a-zA-Z]", macro.body) else None


def definitions_in(tex: str, name: object) -> dict[str, Macro]:
    """Return the macros that a style file or a library's preamble defines."""
    tokens = Tokens(name)
    tokens.push(tex)
    commands = (token.name for token in tokens if token.kind == "macro" and DEFINING.fullmatch(token.name))
    return {name: macro for name, macro in (read_definition(command, tokens) for command in commands) if macro}


def macros_in(tex: str) -> list[str]:
    """Return the names of the commands that a text uses."""
    return _MACRO_NAME.findall(tex)


# These change how text looks, or where it is set, and print nothing themselves.
_STYLES = re.compile(
    r"text(?:tt|sf|rm|up|md|normal|sl|it|bf|sc)?|math(?:rm|it|bf|sf|tt|normal)|emph|em|cal|frak|mit|[bi][ft]|rm|sc|sf|sl|tt"
    r"|(?:bf|md)series|(?:it|sl|sc|up)shape|(?:rm|sf|tt)family|normalfont|selectfont|boldmath|boldsymbol|bm"
    r"|tiny|(?:script|footnote|normal)size|small|large|Large|LARGE|[hH]uge|[mhf]box|u(?:nder)?line|ul|hl|ensuremath"
    r"|mkbib(?:emph|italic|bold)|NoCaseChange|Make(?:Upper|Lower)case|operatorname|left|right|displaystyle"
    r"|protect|relax|ignorespaces|unskip|@?xspace|allowbreak|nobreak|leavevmode|[-/@!]"
)
BUILT_IN = {
    **dict.fromkeys(("enquote", "mkbibquote"), Macro("“#1”", 1)),
    **dict.fromkeys(("textcolor", "colorbox", "scalebox", "parbox", "raisebox", "foreignlanguage"), Macro("{#2}", 2)),
    "resizebox": Macro("{#3}", 3),
    "texorpdfstring": Macro("{#1}", 2),
    "hyperref": Macro("{#2}", 2, ""),
    "noopsort": Macro("", 1),
}
"""Commands of LaTeX and its packages, as far as they print text."""
_SYMBOLS = (
    {"textbackslash": "\\", "textbraceleft": "{", "textbraceright": "}", "textless": "<", "textgreater": ">"}
    | {"textasciitilde": "~", "textasciicircum": "^", "slash": "/", "\\": " ", "\n": " "}
    | {"lt": "<", "gt": ">", "neg": "¬", "land": "∧", "lor": "∨", "iff": "⟺", "implies": "⟹", "bmod": "mod"}
    | {name: name for name in "TeX LaTeX BibTeX XeTeX LuaTeX dim gcd deg % & # $ _ { }".split()}
)
_ACCENTS = frozenset([*"'`^\"~=.uvHcdbkr", "mathbb", "mathcal", "mathfrak"])
_LIGATURES = {"~": " ", "``": "“", "''": "”", "--": "–", "---": "—"}
_SCRIPTS = {"textsuperscript": "^", "mkbibsuperscript": "^", "textsubscript": "_"}
_ADDRESS, _SPACES = re.compile(r"(?:\[[^\[\]]*+\])?\s*+\{([^{}]*+)\}"), re.compile(r" *")


class TexReader:
    """Writes a stream of tokens as plain text."""

    def __init__(self, tokens: Tokens, macros: Mapping[str, Macro]) -> None:
        self.tokens, self.macros = tokens, macros
        self.text: list[str] = []
        self.has_unknown = False
        """Whether a command was left as its source."""
        self._closers: list[str] = []
        """For each open brace, what is written when it closes."""
        self._is_after_unknown = False

    def run(self) -> None:
        for token in self.tokens:
            self.write(token.space)
            self.read(token)

    def write(self, text: str) -> None:
        self.text.append(text)

    def read(self, token: Token) -> None:
        # The arguments of an unknown command keep their braces, and are read, since they may cite.
        is_argument, self._is_after_unknown = self._is_after_unknown and not token.space, False
        if token.kind == "macro":
            self.command(token.name)
        elif token.is_text("{"):
            self.write("{" if is_argument else "")
            self._closers.append("}" if is_argument else "")
        elif token.is_text("}"):
            self.write(closer := self._closers.pop() if self._closers else "")
            self._is_after_unknown = bool(closer)
        elif token.kind == "text":
            self.write(_LIGATURES.get(token.name, token.name))
            self._is_after_unknown = self.has_unknown and token.name in ("]", "*")
        elif token.kind != "comment":
            self.write(token.written.strip())

    def command(self, name: str) -> None:
        """Expand one of the author's macros, or else follow the standard command of that name."""
        if macro := self.macros.get(name):
            self.tokens.push(macro.expanded(self.tokens))
        else:
            self.standard_command(name)

    def standard_command(self, name: str) -> None:
        """Follow a command of LaTeX or its packages, whatever the author has defined under its name."""
        tokens = self.tokens
        if macro := BUILT_IN.get(name):
            tokens.push(macro.expanded(tokens))
        elif name in ("url", "nolinkurl", "path", "href") and (address := tokens.skip(_ADDRESS)):
            self.write("" if name == "href" else re.sub(r"\\(?=\W|_)", "", address[1]))
        elif name in _SCRIPTS:
            self._script(_SCRIPTS[name], tokens.argument())
        elif name in _ACCENTS:
            self.write(_accented(name, tokens.argument()))
        elif _STYLES.fullmatch(name):
            pass
        elif (symbol := _symbol(name)) is not None:
            self.write(symbol)
            # TeX swallows the space after any name, but after \LaTeX or \dots an author means one.
            if name.isalpha() and (name.startswith("text") or (len(name) <= 2 and symbol.isalpha() and name != symbol)):
                tokens.skip(_SPACES)
        else:
            self.write(f"\\{name}")
            self.has_unknown = self._is_after_unknown = True

    def _script(self, sign: str, tex: str) -> None:
        if "\\" in tex:
            self.tokens.push(f"{sign}\\{{{tex}\\}}")
        else:
            self.write(as_script(sign, tex.strip("$")))


# As for Pandoc, a formula's closing sign has no digit after it, so "$5 to $10" is money.
_REST_OF_A_FORMULA = {
    "$": re.compile(r"((?:[^$\\]|\\.)++)\$(?![\d.]*\d)|(?!\d)((?:[^$\\]|\\.)++)\$"),
    "$$": re.compile(r"([^$]++)\$\$"),
    r"\(": re.compile(r"((?:[^\\]|\\[^()])++)\\\)"),
}
# On one line, such a formula would say something else.
_NEEDS_LAYOUT = re.compile(r"\\(?:[dt]?frac|over|binom|sqrt|det|not)\b|[_^]\{(?:[^{}]*+\{|[^{}]*?[-+=,/ ])")
_MARKUP = re.compile(r"[\\{}$~`]|--|''")
# Here a tilde means "about", or is part of an address.
_LITERAL_TILDE = re.compile(r"(?<![^\s(/=])~(?=\w)")


class _FieldReader(TexReader):
    """Reads a BibTeX field. A formula is converted only if all of it can be."""

    def read(self, token: Token) -> None:
        rest = _REST_OF_A_FORMULA.get(token.name) if token.kind == "math" else None
        if not (rest and (formula := self.tokens.skip(rest))):
            super().read(token)
            return
        inner = _read_field(formula[formula.lastindex or 0], self.macros, "A formula", TexReader)
        is_kept = inner.has_unknown or _NEEDS_LAYOUT.search(formula[0])
        self.write(token.name + formula[0] if is_kept else "".join(inner.text))


def tex_to_text(tex: str, macros: Mapping[str, Macro] | None = None, name: object = "A field") -> str:
    """Return a BibTeX field as plain text on one line. Exports leave ``%`` bare, so it begins no comment."""
    if _MARKUP.search(tex):
        tex = "".join(_read_field(_LITERAL_TILDE.sub(r"\\textasciitilde ", tex), macros or {}, name, _FieldReader).text)
    return " ".join(tex.split())


def _read_field(tex: str, macros: Mapping[str, Macro], name: object, reader_class: type[TexReader]) -> TexReader:
    tokens = Tokens(name, has_comments=False)
    tokens.push(tex)
    reader = reader_class(tokens, macros)
    reader.run()
    return reader


def is_known(name: str) -> bool:
    """Whether a command is an accent, a symbol or a style."""
    tables = (_ACCENTS, _SCRIPTS, BUILT_IN, ("url", "href", "frac", "sqrt"))
    return any(name in table for table in tables) or bool(_STYLES.fullmatch(name)) or _symbol(name) is not None


@lru_cache(maxsize=4_096)
def _symbol(name: str) -> str | None:
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    symbol = getattr(_pylatexenc().latex_context.get_macro_spec(name), "simplify_repl", None)
    # The library has templates for commands with arguments, and placeholders such as "<ref>".
    return symbol if isinstance(symbol, str) and symbol and not re.search(r"%|<.+>", symbol) else None


@lru_cache(maxsize=4_096)
def _accented(accent: str, letters: str) -> str:
    if not letters and accent in "^~":
        return accent
    if re.fullmatch(r"\s*\{?(?:\w+|\\[ijoOlL]|\\[\W]\{?\w\}?)\}?\s*", letters):
        return _pylatexenc().latex_to_text(f"\\{accent}{{{letters.strip()}}}")
    return f"\\{accent}{{{letters}}}"


@cache
def _pylatexenc() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()
