"""LaTeX as a stream of tokens, into which included files and the bodies of macros are pushed as TeX does it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from haystack_fbc.support import limits

END_OF_HEADING, END_OF_ASIDE = "\0", "\1"
"""No source can hold these macros, so they mark where a pushed text ends in the stream."""

_OPENING = {"{": "}", "[": "]", "(": ")", "<": ">"}
# A file or a macro counts for more than its length, so that endless inclusions of an empty one end too.
_COST_OF_A_PUSH = 50


class Token(NamedTuple):
    kind: str
    """pylatexenc's name for it, or ``paragraph``."""
    name: str
    written: str
    """As the source has it, with the white space around it."""
    has_space_before: bool = False


@dataclass
class Source:
    walker: Any
    file: Path | None = None
    folder: Path | None = None
    """Where the files that it includes are sought first."""
    at: int = 0
    counted_to: int = 0
    line: int = 1


class Tokens:
    def __init__(self, place: Path) -> None:
        self._place = place
        self._sources: list[Source] = []
        self._waiting: list[Token] = []
        self._length = 0

    @property
    def files(self) -> list[Source]:
        """The files that are being read, the innermost last."""
        return [source for source in self._sources if source.file]

    def push(self, latex: str, file: Path | None = None, folder: Path | None = None) -> None:
        """Read this next."""
        from pylatexenc.latexwalker import LatexWalker

        self._length += len(latex) + _COST_OF_A_PUSH
        limits.check_length(self._length, self._place)
        if len(self._sources) > 4 * limits.NESTING:
            raise limits.too_deep(self._place)
        while self._waiting:
            self._sources.append(Source(LatexWalker(self._waiting.pop(0).written)))
        self._sources.append(Source(LatexWalker(latex, tolerant_parsing=True), file, folder))

    def line(self) -> int:
        """Return the line that the innermost file has been read to."""
        source = self.files[-1]
        source.line += source.walker.s.count("\n", source.counted_to, source.at)
        source.counted_to = source.at
        return source.line

    def end_file(self) -> None:
        self._waiting.clear()
        while not self._sources.pop().file:
            pass

    def skip_to(self, end: str) -> str:
        """Pass over text that is no LaTeX, such as a listing, and return it."""
        source = self._sources[-1]
        skipped, found, _ = source.walker.s[source.at :].partition(end)
        source.at += len(skipped) + len(found)
        return skipped

    def skip_one(self) -> str:
        source = self._sources[-1]
        source.at += 1
        return source.walker.s[source.at - 1 : source.at]

    def __iter__(self) -> Iterator[Token]:
        return iter(self.next, None)

    def next(self) -> Token | None:
        from pylatexenc.latexwalker import LatexWalkerEndOfStream, LatexWalkerParseError

        if self._waiting:
            return self._waiting.pop()
        while self._sources:
            source = self._sources[-1]
            text, start = source.walker.s, source.at
            try:
                found = source.walker.get_token(start)
            except (LatexWalkerEndOfStream, IndexError):
                self._sources.pop()
                if text[start:]:
                    return Token("char", " ", " ")
            except LatexWalkerParseError:
                source.at += 1
            else:
                if found.pre_space.count("\n") > 1:
                    source.at = found.pos
                    return Token("paragraph", "", "\n\n")
                source.at = found.pos + found.len
                name = found.arg.specials_chars if found.tok == "specials" else found.arg
                kind = "paragraph" if name == "\n\n" else found.tok
                return Token(kind, name, text[start : source.at], bool(found.pre_space))
        return None

    def takes(self, name: str, *, adjacent: bool = False) -> bool:
        """Pass over the next token if it is this character or brace."""
        if (token := self.next()) and token.kind == "comment":
            return self.takes(name, adjacent=adjacent)
        if token and token.name == name and token.kind != "macro" and not (adjacent and token.has_space_before):
            return True
        self._waiting += [token] if token else []
        return False

    def until(self, is_last: Callable[[Token], bool]) -> str:
        """Return the source up to a token that is outside any braces."""
        parts, depth = [], 0
        for token in self:
            if token.kind == "macro" and token.name in (END_OF_HEADING, END_OF_ASIDE):
                self._waiting.append(token)
                break
            if depth <= 0 and is_last(token):
                parts.append(" " * token.has_space_before)
                break
            depth += (token.kind == "brace_open") - (token.kind == "brace_close")
            parts.append("" if token.kind == "comment" else token.written)
        return "".join(parts)

    def word(self) -> str:
        """Return the characters up to the next white space."""
        parts: list[str] = []
        for token in self:
            if token.kind != "char" or (parts and token.has_space_before):
                self._waiting.append(token)
                break
            parts.append(token.name)
        return "".join(parts)

    def enclosed(self, opening: str, *, adjacent: bool = False) -> str | None:
        """Return the source in the braces or brackets that come next, if they do."""
        if not self.takes(opening, adjacent=adjacent):
            return None
        return self.until(lambda token: token.kind != "macro" and token.name == _OPENING[opening])

    def group(self) -> str | None:
        """Return the source in the braces that come next, after any options."""
        while self.enclosed("[") is not None:
            pass
        return self.enclosed("{")

    def argument(self) -> str:
        """Return the next argument, after any star and options."""
        self.takes("*")
        if (group := self.group()) is not None:
            return group
        return token.written.strip() if (token := self.next()) else ""

    def arguments(self) -> list[str]:
        """Pass over all the options and groups that follow closely, and return them."""
        found: list[str] = []
        self.takes("*", adjacent=True)
        while (each := self.enclosed("{", adjacent=True)) is not None or (
            each := self.enclosed("[", adjacent=True)
        ) is not None:
            found.append(each)
        return found
