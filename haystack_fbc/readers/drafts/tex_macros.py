"""The macros that a LaTeX draft defines for itself."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from haystack_fbc.readers.drafts.tex_tokens import Tokens

DEFINING = frozenset("newcommand renewcommand providecommand DeclareRobustCommand def gdef edef let".split())

_PARAMETER = re.compile(r"(?<!\\)#(\d)")


class Macro(NamedTuple):
    body: str
    parameters: int = 0
    default: str | None = None
    """With one, the first argument is optional."""

    def expanded(self, tokens: Tokens) -> str:
        """Take its arguments from the stream, and return its body with them in place."""
        given = []
        if self.default is not None:
            given.append(self.default if (option := tokens.enclosed("[")) is None else option)
        given += [tokens.argument() for _ in range(self.parameters - len(given))]
        return _PARAMETER.sub(lambda match: "".join(given[int(match[1]) - 1 : int(match[1])]), self.body)


def read_definition(command: str, tokens: Tokens) -> tuple[str, Macro]:
    name = tokens.argument().strip().removeprefix("\\")
    if command == "let":
        tokens.takes("=")
        return name, Macro(tokens.argument())
    if command.endswith("def"):
        parameters = tokens.until(lambda token: token.kind == "brace_open").count("#")
        return name, Macro(tokens.until(lambda token: token.kind == "brace_close"), parameters)
    count = (tokens.enclosed("[") or "").strip()
    default = tokens.enclosed("[")
    return name, Macro(tokens.argument(), int(count[:1]) if count.isdecimal() else 0, default)


def definitions_in(latex: str, place: Path) -> dict[str, Macro]:
    (tokens := Tokens(place)).push(latex)
    return dict(read_definition(each.name, tokens) for each in tokens if each.kind == "macro" and each.name in DEFINING)


def with_macros_expanded(latex: str, macros: Mapping[str, Macro], place: Path) -> str:
    (tokens := Tokens(place)).push(latex)
    parts = []
    for token in tokens:
        macro = macros.get(token.name) if token.kind == "macro" else None
        # A definition may only guard the use of a command that exists already.
        if macro and not re.search(rf"\\{re.escape(token.name)}\b", macro.body):
            parts.append(" " * token.has_space_before)
            tokens.push(macro.expanded(tokens) + " " * (token.written[-1].isspace() and not macro.parameters))
        else:
            parts.append(token.written)
    return "".join(parts)
