"""Finding names in any language but English and Chinese, from capitals where the script has them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from haystack_fbc.text.calendar import calendar_words
from haystack_fbc.text.other_languages import stop_words
from haystack_fbc.text.scripts import HAN, HANGUL, KANA, KATAKANA, UNSPACED

_LETTER = rf"[^\W\d_{HAN}{KANA}{HANGUL}{UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}++(?:[-&]{_LETTER}++)*+")
_NUMBER = re.compile(r"(?<![\d.,:])\d++(?:[.,:]\d++)*+")
_YEAR = re.compile(r"(?:19|20)\d\d")
# Japanese writes foreign names in a script of their own.
_KATAKANA_WORD = re.compile(f"[{KATAKANA}]{{3,}}")
_LINKS = frozenset([" ", *(f" {link} " for link in "da de del della di do du van von al bin".split())])
_OPENINGS = (*'“"„«»‘(¿¡', ": ", "— ", "– ", "- ", "« ")

# German gives every noun a capital. A name is what no article or adjective leads, and what stands where names do.
_GERMAN_LEADS_NOUN = re.compile(r"\d+|[a-zäöüß]+(?:e|e[mnrs])|das|ein|kein|[ia]m|[ia]ns|zu[mr]|vom|beim|sein|ihr")
_GERMAN_LEADS_NAME = frozenset("sagte sagt erklärte betonte so laut in aus nach".split())
_GERMAN_NOUN = re.compile(r".*(?:ung|heit|keit|schaft|tion|tät|nis|ent|ister|eur|chef|sprecher)(?:en|in|s)?|.*[^g]en")


def foreign_names(sentences: Sequence[str], language: str) -> list[list[tuple[str, str]]]:
    """Return each sentence's names and numbers, with guesses at their kinds."""
    words = [list(_WORD.finditer(sentence)) for sentence in sentences]
    inner = {word[0] for found in words for word in found[1:] if not _opens_clause(word)}
    runs = [list(_runs(found, inner, language)) for found in words]
    if language == "de":
        runs = _german_names(runs, words)
    return [
        [(number, "DATE" if _YEAR.fullmatch(number) else "QUANTITY") for number in _NUMBER.findall(sentence)]
        + [(name, "PRODUCT") for name in _KATAKANA_WORD.findall(sentence)]
        + [(sentence[run[0].start() : run[-1].end()], _kind(run)) for run in found]
        for sentence, found in zip(sentences, runs, strict=True)
    ]


def _runs(words: list[re.Match[str]], inner: set[str], language: str) -> Iterator[list[re.Match[str]]]:
    """Yield the runs of capitalised words. ``inner`` has the words that the document uses inside a clause."""
    if not any(word[0].islower() for word in words) and all(word[0][0].isupper() for word in words) and len(words) > 3:
        return
    run: list[re.Match[str]] = []
    for word, following in zip(words, [*words[1:], None], strict=False):
        lower = word[0].casefold()
        if len(lower) < 2 or not word[0][0].isupper() or lower in calendar_words(language):
            continue
        if lower in stop_words(language) and not word[0].isupper():
            continue
        if run and word.string[run[-1].end() : word.start()] not in _LINKS:
            yield run
            run = []
        starts_a_name = following and following[0][0].isupper() and following.start() == word.end() + 1
        is_unsure = (word is words[0] or _opens_clause(word)) and word[0].istitle() and word[0] not in inner
        if not is_unsure or (starts_a_name and lower not in inner):
            run.append(word)
    if run:
        yield run


def _german_names(
    runs: list[list[list[re.Match[str]]]], words: list[list[re.Match[str]]]
) -> list[list[list[re.Match[str]]]]:
    before = {word: last[0].lower() for found in words for last, word in pairwise(found)}
    nouns = {
        word[0]
        for word, last in before.items()
        if last not in _GERMAN_LEADS_NAME and _GERMAN_LEADS_NOUN.fullmatch(last) and not word[0].isupper()
    }

    def without_nouns(run: list[re.Match[str]]) -> list[re.Match[str]]:
        is_noun = [bool(_GERMAN_NOUN.fullmatch(word[0])) or word[0] in nouns for word in run]
        return run[1:] if len(run) > 2 and is_noun[0] else [] if all(is_noun) else run

    def is_sure(run: list[re.Match[str]]) -> bool:
        if len(run) > 1:
            return run[0][0] not in nouns and not _GERMAN_NOUN.fullmatch(run[0][0])
        return run[0][0].isupper() or before.get(run[0]) in _GERMAN_LEADS_NAME

    kept = [[rest for run in found if (rest := without_nouns(run))] for found in runs]
    known = {word[0] for found in kept for run in found if is_sure(run) for word in run}
    return [[name for run in found if (name := [word for word in run if word[0] in known])] for found in kept]


def _opens_clause(word: re.Match[str]) -> bool:
    return word.string.endswith(_OPENINGS, 0, word.start())


def _kind(run: list[re.Match[str]]) -> str:
    return "ORG" if run[0][0].isupper() else "PERSON" if len(run) > 1 else "GPE"
