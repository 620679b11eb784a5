"""Finding entities from capitals and numbers, with no model to download."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from haystack_fbc.text.chinese_names import chinese_names
from haystack_fbc.text.scripts import HAN
from haystack_fbc.text.sentences import ABBREVIATIONS
from haystack_fbc.text.terms import STOP_WORDS


class Entity(NamedTuple):
    text: str
    kind: str


_MONTH = (
    "(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|(?:Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.?)"
)
_WEEKDAY = "(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
_FIGURES = re.compile(
    # Looking ahead spares most places all the alternatives.
    r"(?=[\d$€£ADFJM-OSTW])(?:"
    r"(?P<TIME>(?<![\d:])\d{1,2}(?::\d\d)? ?(?i:[ap]\.m\.|[ap]m\b)|(?<![\d:])\d{1,2}(?::\d\d|[时点](?:\d{1,2}分)?))"
    rf"|(?P<DATE>\b{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?\b(?:, \d{{4}})?|\b{_MONTH}(?!\w)(?: \d{{4}})?"
    rf"|\b{_WEEKDAY}\b|\b\d{{1,3}}-year-old\b"
    r"|(?:\d{4}年)?\d{1,2}月(?:\d{1,2}[日号])?|\d{4}年|\b(?:19|20)\d\d\b)"
    r"|(?P<QUANTITY>[$€£]?(?<![A-Za-z\d.,])\d++(?:[.,]\d++)*+(?![A-Za-z])"
    r"(?: (?:percent|million|billion|trillion)\b|%|[万亿]*(?:美元|元|吨|公里|米|人|名)|[万亿]+)?))"
)
_WORD = re.compile(rf"(?:[A-Z]\.){{2,}}|[^\W\d_{HAN}][^\W_{HAN}]*(?:[-&'’](?!s\b|ll\b|[rv]e\b|[dmt]\b)[^\W_{HAN}]+)*")
_LINKS = frozenset([" ", " of ", " de ", " van ", " von ", " bin "])
_HONORIFICS = frozenset(
    "mr mrs ms dr prof sen senator rep gov governor gen lt col capt sgt det rev president mayor judge chief".split()
)
_KIND_BY_WORD = {
    word: kind
    for kind, words in {
        "ORG": "agency association authority bank bureau college commission committee company congress corp council "
        "court department group house inc institute ministry news office party police senate times union university",
        "FAC": "airport ave avenue blvd boulevard bridge center centre dam drive highway hospital library museum park "
        "rd road school square stadium station street tower",
        "EVENT": "championship convention cup festival games hurricane marathon olympics storm summit war",
        "GPE": "city county district island kingdom province republic state states township",
    }.items()
    for word in words.split()
}
_PEOPLES = re.compile(r"\w+(?:[ic]ans?|ese|ish|ists?|crats?|cratic)")
_PLACE_WORDS = ("in ", "near ", "from ", "across ", "outside ")

_HAN = re.compile(f"[{HAN}]")


def find_by_rules(sentences: Sequence[str], language: str | None = None) -> list[list[Entity]]:
    """Return each sentence's entities. The kinds are guesses, which serve only to count kinds (FBC, eq. 2)."""
    if language and language not in ("en", "zh"):
        from haystack_fbc.text.foreign_names import foreign_names

        return [list(map(Entity._make, names)) for names in foreign_names(sentences, language)]
    found = [_matches(_FIGURES, sentence) for sentence in sentences]
    capitalised: list[list[re.Match[str]]] = []
    seen: set[str] = set()
    for sentence, figures in zip(sentences, found, strict=True):
        words = _telling_words(_FIGURES.sub(lambda figure: "#" * len(figure[0]), sentence) if figures else sentence)
        capitalised.append([word for word in words if word[0][0].isupper()])
        # A sentence's first word is capitalised anyway, so the rest of the document decides whether it is a name.
        seen.update(map(re.Match.group, words[1:]))
    for entities, sentence, words in zip(found, sentences, capitalised, strict=True):
        entities += _names(sentence, words, seen)
    if any(map(_HAN.search, sentences)):
        for entities, names in zip(found, chinese_names(sentences), strict=True):
            entities += map(Entity._make, names)
    return found


def _matches(pattern: re.Pattern[str], sentence: str) -> list[Entity]:
    return [Entity(match[kind], kind) for match in pattern.finditer(sentence) if (kind := match.lastgroup)]


def _telling_words(sentence: str) -> list[re.Match[str]]:
    """Return the words whose capitals may mark a name. A sentence in capitals or title case has none."""
    words = list(_WORD.finditer(sentence))
    has_lower_case = any(word[0].islower() and (len(word[0]) > 3 or word[0] not in STOP_WORDS) for word in words)
    return words if has_lower_case or _HAN.search(sentence) else []


def _names(sentence: str, capitalised: list[re.Match[str]], seen: set[str]) -> Iterator[Entity]:
    run: list[re.Match[str]] = []
    for word in capitalised:
        if word[0].lower() in STOP_WORDS and word[0] != "US":
            continue
        if run and not _continues(sentence, run[-1], word):
            yield from _name(sentence, run, seen)
            run = []
        run.append(word)
    yield from _name(sentence, run, seen)


def _continues(sentence: str, last: re.Match[str], word: re.Match[str]) -> bool:
    gap = sentence[last.end() : word.start()]
    return gap in _LINKS or (gap == ". " and (len(last[0]) == 1 or last[0].lower() in ABBREVIATIONS))


def _name(sentence: str, run: list[re.Match[str]], seen: set[str]) -> Iterator[Entity]:
    if run and _opens_clause(sentence, run[0]) and run[0][0].istitle() and run[0][0] not in seen:
        ordinary = len(run) == 1 or run[0][0].lower() in seen
        run = run[1:] if ordinary else run
    if not run:
        return
    honorifics = [at for at, word in enumerate(run) if word[0].lower() in _HONORIFICS]
    if honorifics:
        run = run[honorifics[-1] + 1 :]
    if run and len(text := sentence[run[0].start() : run[-1].end()]) > 1:
        kind = "PERSON" if honorifics else _guess_kind(text, sentence.endswith(_PLACE_WORDS, 0, run[0].start()))
        yield Entity(text, kind)


def _opens_clause(sentence: str, word: re.Match[str]) -> bool:
    return word.start() == 0 or sentence[: word.start()].endswith(("“", '"', "‘", "(", ": ", "— ", "- "))


@lru_cache(maxsize=4_096)
def _guess_kind(name: str, is_after_place_word: bool) -> str:
    words = name.lower().split()
    if kinds := [_KIND_BY_WORD[word] for word in words if word in _KIND_BY_WORD]:
        return kinds[-1]
    if is_after_place_word:
        return "GPE"
    if name.isupper():
        return "ORG"
    return "NORP" if _PEOPLES.fullmatch(name) else "PERSON"
