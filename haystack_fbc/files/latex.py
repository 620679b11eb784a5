"""Reading a LaTeX draft: its prose and citation keys, through the files that it includes."""

import logging
import re
from pathlib import Path

from haystack_fbc import limits
from haystack_fbc.errors import InputError
from haystack_fbc.files.drafts import Draft
from haystack_fbc.files.opening import read_text
from haystack_fbc.files.plain_text import paragraphs
from haystack_fbc.files.tex_prose import tex_to_prose

logger = logging.getLogger(__name__)

_GROUP = r"\{((?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+)\}"
_OPTIONS = r"\*?(?:\s*+\[[^\[\]]*+\])*+\s*+"
_COMMENT = re.compile(r"(\\(?:url|href)\{[^{}\n]*+\}|\\[^\n])|%.*")
_ONLY_COMMENT = re.compile(r"^[ \t]*%.*", re.MULTILINE)
_HIDDEN = re.compile(
    r"\\begin\{(comment|thebibliography|verbatim|lstlisting|minted|filecontents\*?)\}.*?(?:\\end\{\1\}|\Z)"
    r"|\\iffalse\b.*?(?:\\else\b|\\fi\b|\Z)",
    re.DOTALL,
)
_NO_PROSE = re.compile(
    r"\\begin\{((?:equation|align|gather|multline|eqnarray|tabular[xy]?|tikzpicture|algorithmic)\*?)\}"
    r".*?(?:\\end\{\1\}|\Z)",
    re.DOTALL,
)
_INPUT = re.compile(r"\\(?:input|include|subfile)\b\s*+(?:\{([^{}]++)\}|([\w./-]++))")
_CITATION = re.compile(
    rf"~?\\(?!nocite|\w*style)(?:[a-zA-Z]*[cC]ites{_OPTIONS}(?:\{{[^{{}}]*+\}}{_OPTIONS})++"
    rf"|[a-zA-Z]*[cC]ite[a-zA-Z]*+{_OPTIONS}\{{[^{{}}]*+\}})"
)
_TITLE = re.compile(rf"\\(?:icml)?title{_OPTIONS}{_GROUP}")
_HEADING = re.compile(rf"\\(chapter|section|subsection|subsubsection){_OPTIONS}{_GROUP}")
_SHORTHAND = re.compile(rf"\\(?:re)?newcommand\*?\s*+\{{?\\([a-zA-Z]++)\}}?\s*+{_GROUP}")
_CITING_SHORTHAND = re.compile(r"\\newcommand\*?\{?\\([a-zA-Z]++)\}?\[1\]\{[^{}]*\\[a-z]*cite[a-z]*\{#1\}")
_IMPORT = re.compile(r"\\(?:sub)?import\{([^{}]++)\}\{([^{}]++)\}")
_UNREAD = re.compile(
    rf"\\(?:label|\w*ref|url|nocite|thanks|author|affiliation|institute|date|email|todo|includegraphics|[vh]space"
    rf"|bibliography\w*|addbibresource|usepackage|documentclass){_OPTIONS}{_GROUP}|\\(?:maketitle|today)\b"
    rf"|\\(?:begin|end)\{{[^{{}}]*+\}}(?:\[[^\[\]]*+\])?"
)
_LEADING_MARKUP = re.compile(r"\A(?:\s++|\{\}|\\maketitle|\\(?:begin|end|label)\{[^{}]*+\})*+")
_LEVELS = {"chapter": 2, "section": 3, "subsection": 4, "subsubsection": 5}
_LONGEST_SHORTHAND = 200


def read_latex(path: Path, encoding: str | None) -> Draft:
    reader = _Reader(path, encoding)
    reader.read(path, ())
    return reader.draft


class _Reader:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.draft = Draft()
        self._folder, self._encoding = path.resolve().parent, encoding
        self._shorthands: dict[str, str] = {}
        self._length = 0

    def read(self, path: Path, above: tuple[Path, ...], *, is_preamble: bool = False) -> None:
        if len(above) > limits.NESTING:
            raise limits.too_deep(above[0])
        text = read_text(path, self._encoding)
        # A file counts for more than its length, so that many inclusions of an empty one end too.
        self._length += len(text) + 1_000
        limits.check_length(self._length, [*above, path][0])
        # A line that is only a comment does not end a paragraph.
        text = _COMMENT.sub(lambda match: match[1] or "", _ONLY_COMMENT.sub("{}", text))
        text = _HIDDEN.sub(_as_empty_lines, text).partition(r"\end{document}")[0]
        self._shorthands |= {name: body for name, body in _SHORTHAND.findall(text) if len(body) < _LONGEST_SHORTHAND}
        self._shorthands |= dict.fromkeys(_CITING_SHORTHAND.findall(text), r"\cite")
        text = _IMPORT.sub(r"\\input{\1/\2}", _SHORTHAND.sub(_as_empty_lines, text))
        text = _NO_PROSE.sub(lambda match: "".join(_CITATION.findall(match[0])) + "{}\n" * match[0].count("\n"), text)
        body_start = len(text) if is_preamble else text.find(r"\begin{document}")
        at, line = 0, 0
        for match in [*_INPUT.finditer(text), None]:
            end = match.start() if match else len(text)
            start = min(max(at, body_start), end)
            if title := _TITLE.search(text, at, end):
                self.draft.fields["title"] = self._prose(title[1])
            line += text.count("\n", at, start)
            self._add(_TITLE.sub(_as_empty_lines, text[start:end]), path, line)
            if match:
                line, at = line + text.count("\n", start, match.end()), match.end()
                if included := self._find((match[1] or match[2]).strip(), path, (*above, path.resolve())):
                    self.read(included, (*above, path.resolve()), is_preamble=match.start() < body_start)

    def _find(self, name: str, path: Path, above: tuple[Path, ...]) -> Path | None:
        files = ((self._folder / each).resolve() for each in (f"{name}.tex", name))
        found = next((file for file in files if file.is_relative_to(self._folder) and file.is_file()), None)
        if found is None:
            logger.warning("Warning: %s includes %s, which is not in the draft's folder, and is not read.", path, name)
        elif found in above:
            raise InputError(f"{path} includes {name}, and so includes itself.")
        return found

    def _add(self, text: str, path: Path, lines_above: int) -> None:
        name = path.resolve().relative_to(self._folder).as_posix()
        for line, paragraph in paragraphs(text):
            at = 0
            for heading in [*_HEADING.finditer(paragraph), None]:
                piece = paragraph[at : heading.start() if heading else None]
                start = at + len(piece) - len(_LEADING_MARKUP.sub("", piece))
                place = f"{name}, line {lines_above + line + paragraph.count(chr(10), 0, start)}"
                cited = ",".join(re.findall(r"\{([^{}]*)\}", "".join(_CITATION.findall(self._expanded(piece)))))
                self.draft.add(self._prose(piece), place, filter(None, map(str.strip, cited.split(","))))
                if heading:
                    self.draft.add_heading(self._prose(heading[2]), place, _LEVELS[heading[1]])
                    at = heading.end()

    def _expanded(self, latex: str) -> str:
        return re.sub(r"\\([a-zA-Z]+)", lambda macro: self._shorthands.get(macro[1], macro[0]), latex)

    def _prose(self, latex: str) -> str:
        return tex_to_prose(_UNREAD.sub("", _CITATION.sub("", self._expanded(latex))))


def _as_empty_lines(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")
