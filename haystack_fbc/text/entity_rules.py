"""Finding entities from capitals and numbers, with no model to download."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from haystack_fbc.text.names import calendar_words, encodable
from haystack_fbc.text.sentences import ABBREVIATIONS
from haystack_fbc.text.terms import HAN, HANGUL, KANA, KATAKANA, STOP_WORDS, UNSPACED, stop_words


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
        return [list(map(Entity._make, names)) for names in _foreign_names(sentences, language)]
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
        for entities, names in zip(found, _chinese_names(sentences), strict=True):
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


# Chinese: names from jieba's dictionary.

_KIND_BY_TAG = {"nr": "PERSON", "nrfg": "PERSON", "nrt": "PERSON", "ns": "GPE", "nt": "ORG", "nz": "PRODUCT"}
_CHINESE_TITLE = re.compile("《([^《》]{1,30})》")
_KNOWN_PLACE = re.compile("[中美英法德韩泰]国|日本|印度|北京|上海|香港|台湾")
_BODIES = frozenset("公司 集团 大学 银行 医院 协会 研究院 委员会".split())
# These say what kind of body it is, and not which.
_TRADES = frozenset(
    "科技 技术 芯片 保险 物业 电信 通信 网络 互联网 金融 地产 房地产 航空 上市 上市公司 有限 商业 企业".split()
)


def _chinese_names(sentences: Sequence[str]) -> list[list[tuple[str, str]]]:
    """Return each sentence's names, with their kinds.

    The dictionary calls many ordinary words of two characters names, so the document must use such a word twice.
    """
    import rjieba

    tagged = [list(_tagged_names(rjieba.tag(encodable(each)))) for each in sentences]
    # A longer name may begin with it, as a company's full name does.
    uses = Counter(word[:2] for found in tagged for word, _ in found)
    return [
        [(title, "WORK_OF_ART") for title in _CHINESE_TITLE.findall(sentence)]
        + [(word, kind) for word, kind in found if len(word) > 2 or _is_short_name(word, uses[word])]
        for sentence, found in zip(sentences, tagged, strict=True)
    ]


def _tagged_names(words: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for (word, tag), (following, _) in pairwise([*words, ("", "")]):
        if tag in _KIND_BY_TAG:
            yield word, _KIND_BY_TAG[tag]
        elif tag == "n" and following in _BODIES and len(word) > 1 and word not in _TRADES:
            yield word + following, "ORG"


def _is_short_name(word: str, uses: int) -> bool:
    return len(word) == 2 and (uses > 1 or bool(_KNOWN_PLACE.fullmatch(word)))


# Other languages: names from capitals, where the script has them.

_LETTER = rf"[^\W\d_{HAN}{KANA}{HANGUL}{UNSPACED}]"
_FOREIGN_WORD = re.compile(rf"{_LETTER}++(?:[-&]{_LETTER}++)*+")
_NUMBER = re.compile(r"(?<![\d.,:])\d++(?:[.,:]\d++)*+")
_YEAR = re.compile(r"(?:19|20)\d\d")
# Japanese writes foreign names in a script of their own.
_KATAKANA_WORD = re.compile(f"[{KATAKANA}]{{3,}}")
_FOREIGN_LINKS = frozenset([" ", *(f" {link} " for link in "da de del della di do du van von al bin".split())])
_FOREIGN_OPENINGS = (*'“"„«»‘(¿¡', ": ", "— ", "– ", "- ", "« ")

# German gives every noun a capital. A name is what no article or adjective leads, and what stands where names do.
_GERMAN_LEADS_NOUN = re.compile(r"\d+|[a-zäöüß]+(?:e|e[mnrs])|das|ein|kein|[ia]m|[ia]ns|zu[mr]|vom|beim|sein|ihr")
_GERMAN_LEADS_NAME = frozenset("sagte sagt erklärte betonte so laut in aus nach".split())
_GERMAN_NOUN = re.compile(r".*(?:ung|heit|keit|schaft|tion|tät|nis|ent|ister|eur|chef|sprecher)(?:en|in|s)?|.*[^g]en")


def _foreign_names(sentences: Sequence[str], language: str) -> list[list[tuple[str, str]]]:
    """Return each sentence's names and numbers, with guesses at their kinds."""
    words = [list(_FOREIGN_WORD.finditer(sentence)) for sentence in sentences]
    inner = {word[0] for found in words for word in found[1:] if not _opens_foreign_clause(word)}
    runs = [list(_foreign_runs(found, inner, language)) for found in words]
    if language == "de":
        runs = _german_names(runs, words)
    return [
        [(number, "DATE" if _YEAR.fullmatch(number) else "QUANTITY") for number in _NUMBER.findall(sentence)]
        + [(name, "PRODUCT") for name in _KATAKANA_WORD.findall(sentence)]
        + [(sentence[run[0].start() : run[-1].end()], _foreign_kind(run)) for run in found]
        for sentence, found in zip(sentences, runs, strict=True)
    ]


def _foreign_runs(words: list[re.Match[str]], inner: set[str], language: str) -> Iterator[list[re.Match[str]]]:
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
        if run and word.string[run[-1].end() : word.start()] not in _FOREIGN_LINKS:
            yield run
            run = []
        starts_a_name = following and following[0][0].isupper() and following.start() == word.end() + 1
        is_unsure = (word is words[0] or _opens_foreign_clause(word)) and word[0].istitle() and word[0] not in inner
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


def _opens_foreign_clause(word: re.Match[str]) -> bool:
    return word.string.endswith(_FOREIGN_OPENINGS, 0, word.start())


def _foreign_kind(run: list[re.Match[str]]) -> str:
    return "ORG" if run[0][0].isupper() else "PERSON" if len(run) > 1 else "GPE"
