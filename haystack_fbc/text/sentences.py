"""Splitting a text into sentences, as offsets."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from haystack_fbc.text.cleaning import FILLER
from haystack_fbc.text.terms import HAN, HAN_CHARACTER, STOP_WORDS, count_words, is_spaced, word_ends


class Span(NamedTuple):
    """The offsets of a piece of text. ``end`` is the first one after it."""

    start: int
    end: int


ABBREVIATIONS = frozenset(
    """
    mr mrs ms dr prof sen sens rep reps gov gen lt col maj capt cmdr adm sgt cpl det ofc rev hon pres st mt ft jr sr
    inc corp co ltd dept univ ave blvd rd vs v no fig eq sec vol al cf approx
    jan feb mar apr jun jul aug sep sept oct nov dec
    ala ariz calif colo conn fla ga ill ind kan ky la md mass mich minn miss mo mont neb nev okla ore pa tenn va vt
    wash wis wyo
    """.split()
)
MAX_SENTENCE_WORDS = 80

_SURE_STOPS, _LATIN_STOPS = "。！？؟۔।॥։።។။", ".!?…"
# A pattern that opens with one class of characters is sought several times as fast as one with alternatives.
_BREAK = re.compile(
    rf"[{_SURE_STOPS}{_LATIN_STOPS}\n](?:"
    rf"(?<=[{_LATIN_STOPS}])(?<![{_LATIN_STOPS}].)(?P<latin>[{_LATIN_STOPS}]*+[”’\"')\]]*+)(?=\s|[{HAN}])"
    r"|(?<=\n)(?P<line>\s*+)"
    rf"|(?<=[{_SURE_STOPS}])(?P<sure>[{_SURE_STOPS}]*+[”’」』）\"]*+))"
)
_NEXT_WORD = re.compile(r"\s*+[“‘\"'(\[]*+(\w{0,20})")
_LAST_WORD = re.compile(r"(?<![\w'’])[A-Za-z.]++\Z")
_INITIALS = re.compile(r"(?:[A-Za-z]\.)+[A-Za-z]")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
# As in "am 3. Oktober".
_ORDINALS_WITH_A_STOP = frozenset("bs cs da de et fi hr hu is lv no pl sk sl sr tr".split())
_SMALL_NUMBER = re.compile(r"(?<![\w.,:])\d\d?\Z")
# A line of such a length was probably broken by a text editor and not by its author.
_WRAPPED_LINE = range(50, 101)


def split_sentences(text: str, language: str | None = None) -> list[Span]:
    """Return the sentences of ``text`` in order, each holding a letter or digit and no white space at its ends."""
    sentences: list[Span] = []
    # A word takes at least one character, and a space too in most scripts.
    surely_short = MAX_SENTENCE_WORDS * (2 if is_spaced(text) else 1)
    start = 0
    for end in [*_boundaries(text, language in _ORDINALS_WITH_A_STOP), len(text)]:
        for cut in [end] if end - start <= surely_short else _piece_ends(text, start, end):
            if _LETTER_OR_DIGIT.search(text, start, cut):
                sentences.append(_trim(text, start, cut))
            start = cut
    return sentences


def _boundaries(text: str, has_ordinals: bool) -> Iterator[int]:
    line_start = 0
    for match in _BREAK.finditer(text):
        kind, end = match.lastgroup, match.end()
        if kind == "line":
            if match[0].count("\n") > 1 or _ends_line(text[line_start : match.start()], text, end):
                yield end
            line_start = end
        elif kind == "sure" or (_ends_sentence(text, match) and not (has_ordinals and _is_ordinal(text, match))):
            yield end


def _next_word(text: str, position: int) -> str:
    match = _NEXT_WORD.match(text, position)
    return match[1] if match else ""


def _ends_line(line: str, text: str, next_line: int) -> bool:
    """Whether a single line break ends a sentence, and is not just where an editor wrapped the line."""
    if HAN_CHARACTER.search(line):
        return True
    return len(line.strip()) not in _WRAPPED_LINE and not _next_word(text, next_line)[:1].islower()


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    """Whether a stop ends a sentence, and not an abbreviation or an initial."""
    start, end = stop.span()
    if stop[0] != ".":
        return not _next_word(text, end)[:1].islower()
    before = _LAST_WORD.search(text, max(0, start - 12), start)
    word = before[0] if before else ""
    if "." in word and _INITIALS.fullmatch(word):
        following = _next_word(text, end)
        return following.istitle() and following.lower() in STOP_WORDS
    if word.lower() in ABBREVIATIONS:
        return word.islower() and word not in ("vs", "v", "al", "cf") and _next_word(text, end).istitle()
    return not (len(word) == 1 and word.isupper())


def _is_ordinal(text: str, stop: re.Match[str]) -> bool:
    return stop[0] == "." and bool(_SMALL_NUMBER.search(text, max(0, stop.start() - 3), stop.start()))


def _piece_ends(text: str, start: int, end: int) -> list[int]:
    """Return where a sentence's pieces end, if none may have more than ``MAX_SENTENCE_WORDS`` words."""
    if count_words(text[start:end]) <= MAX_SENTENCE_WORDS:
        return [end]
    return [*word_ends(text, start, end)[MAX_SENTENCE_WORDS - 1 : -1 : MAX_SENTENCE_WORDS], end]


def _trim(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    last = start + len(piece.rstrip())
    # A character reference at the end is kept whole.
    while text[last : last + 1] == FILLER:
        last += 1
    return Span(end - len(piece.lstrip()), last)
