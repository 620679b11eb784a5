"""Reading a text file."""

import re
from collections.abc import Iterator
from pathlib import Path

from haystack_fbc.readers.drafts.draft import Draft, Excerpt, Position, cites, mark_citations
from haystack_fbc.readers.opening import read_text

_PARAGRAPH = re.compile(r"^[^\S\n]*+\S.*+(?:\n[^\S\n]*+\S.*+)*+", re.MULTILINE)
_ABBREVIATED_END = re.compile(r"\b(?:(?:[A-Z]\.){2,}|[ap]\.m\.|(?:Inc|Corp|Co|Ltd|Jr|Calif|Fla|Pa)\.)$")
_LONGEST_HEADLINE, _WIDEST_WRAPPING, _SHORT_LINE = 200, 120, 55


def read_plain_text(path: Path, encoding: str | None) -> Draft:
    return draft_of_text(read_text(path, encoding))


def draft_of_text(text: str, *, has_title: bool = False) -> Draft:
    draft, blocks = Draft(is_prose=False), list(paragraphs(text))
    if not has_title and blocks:
        line, (first, _, rest) = blocks[0][0], blocks[0][1].partition("\n")
        if (_heads(first, rest) if rest else len(blocks) > 1) and is_headline(first):
            draft.fields["title"] = first.strip().lstrip("# ")
            blocks[:1] = [(line + 1, rest)] if rest else []
    for line, paragraph in blocks:
        draft.add(mark_citations(paragraph), f"line {line}", [Excerpt(Position(line), paragraph)])
    return draft.close()


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Yield each run of lines that are not empty, with the number of its first."""
    line, at = 1, 0
    for match in _PARAGRAPH.finditer(text):
        line, at = line + text.count("\n", at, match.start()), match.start()
        yield line, match[0]


def is_headline(paragraph: str) -> bool:
    """Whether a paragraph looks like a title: one short line with no full stop, and no citation."""
    text = paragraph.strip()
    is_sentence = text.endswith((".", "。")) and not _ABBREVIATED_END.search(text)
    return len(text) <= _LONGEST_HEADLINE and "\n" not in text and not is_sentence and not cites(text)


def _heads(line: str, rest: str) -> bool:
    """Whether a line stands above the rest of its paragraph, and was not merely wrapped before it."""
    following = rest.lstrip().partition("\n")[0]
    is_wrapped = len(following) <= _WIDEST_WRAPPING and len(line) + len(following.split()[0]) >= len(following)
    return not (is_wrapped and len(line) > _SHORT_LINE) and not following[0].islower() and line.strip()[-1] not in ",;:"
