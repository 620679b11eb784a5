"""Dividing a draft into the parts that each get a list: paragraphs, or sentences and the gaps in them."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from haystack_fbc.readers.drafts.draft import Passage
from haystack_fbc.text.sentences import split_sentences
from haystack_fbc.text.terms import count_words

Unit = Literal["paragraph", "sentence"]

FEWEST_WORDS: dict[Unit, int] = {"paragraph": 8, "sentence": 5}

_FORMULA = re.compile(r"\$[^$]+\$")
_GOING_ON = re.compile(r" ?[a-z,'’]")
_MACRO = re.compile(r"\\[a-zA-Z]+")


class Part(NamedTuple):
    passage: Passage
    words: str | None
    """What is searched for. A heading, or a passage that is too short, has nothing."""
    gap: int | None = None
    """The offset in the passage's text of the gap that this part is for."""
    paragraph: str | None = None
    """The words of the paragraph, if they are more than the part's."""


def parts_of(passages: Sequence[Passage], unit: Unit) -> list[Part]:
    if unit == "paragraph":
        return [Part(each, _searched(each, unit)) for each in passages]
    return [within(each, part) for each in passages for part in _sentence_parts(each)]


def within(paragraph: Passage, part: Part) -> Part:
    words = _plain(paragraph.text)
    return part._replace(paragraph=words) if part.words and words.split() != part.words.split() else part


def sentences_of(paragraph: Passage) -> list[Passage]:
    """A mark after a full stop belongs to the sentence before it, unless the words after it go on from it."""
    text, places = paragraph.text.replace("\n", " "), []
    for mark in paragraph.marks:
        following = _GOING_ON.match(text, mark.at) if mark.is_sure else None
        places.append(following.end() if following else mark.at)
        # The splitter expects a capital where the citation would print a name.
        if (at := following.end() - 1 if following else -1 if mark.is_sure else text.rfind("@", 0, mark.at)) >= 0:
            text = f"{text[:at]}X{text[at + 1 :]}"
    if paragraph.is_heading or not (spans := split_sentences(text)):
        return [paragraph]
    starts = [span.start for span in spans]
    owners = [max(bisect_left(starts, at) - 1, 0) for at in places]
    return [
        replace(
            paragraph,
            text=paragraph.text[start:end].replace("\n", " "),
            place=f"{paragraph.place}, sentence {number + 1}" if len(spans) > 1 else paragraph.place,
            marks=tuple(
                mark._replace(at=max(min(mark.at, end) - start, 0))
                for mark, owner in zip(paragraph.marks, owners, strict=True)
                if owner == number
            ),
        )
        for number, (start, end) in enumerate(spans)
    ]


def _sentence_parts(paragraph: Passage) -> Iterator[Part]:
    before = ""
    for sentence in sentences_of(paragraph):
        cuts = sorted({mark.at for mark in sentence.marks if mark.is_sure})
        gaps = sorted({mark.at for mark in sentence.marks if not mark.keys})
        if not gaps or sentence.is_heading:
            yield Part(sentence, _searched(sentence, "sentence"))
        for gap in [] if sentence.is_heading else gaps:
            # Among several citations, each is for the words since the one before it.
            start = max((cut for cut in cuts if cut < gap), default=0)
            # One that opens its sentence is for the words after it.
            end = gap or min((cut for cut in cuts if cut), default=None)
            clause = replace(sentence, text=sentence.text[start : end if gap != cuts[-1] else None])
            is_enough = count_words(clause.text.strip(" ,;.")) >= (1 if len(cuts) > 1 else FEWEST_WORDS["sentence"])
            yield Part(sentence, _plain(clause.text if is_enough else f"{before} {sentence.text}") or None, gap)
        before = sentence.text


def _searched(passage: Passage, unit: Unit) -> str | None:
    has_gap = any(not mark.keys for mark in passage.marks)
    is_enough = count_words(passage.text) >= (1 if has_gap else FEWEST_WORDS[unit])
    return _plain(passage.text) if is_enough and not passage.is_heading else None


def _plain(text: str) -> str:
    """The names of a formula's macros are no words of the author's."""
    return _FORMULA.sub(lambda formula: _MACRO.sub(" ", formula[0]), text).strip()
