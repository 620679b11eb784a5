"""Finding entities: by built-in rules on capitals and numbers, which need no download, or with spaCy."""

import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import filterfalse, pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

from haystack_fbc.errors import ModelError
from haystack_fbc.text.document import Chunk, Sentence, chunks_of
from haystack_fbc.text.languages import LANGUAGES
from haystack_fbc.text.names import MONTH, WEEKDAY, calendar_words, encodable
from haystack_fbc.text.sentences import ABBREVIATIONS
from haystack_fbc.text.terms import (
    ENGLISH_AND_CHINESE,
    HAN,
    HAN_CHARACTER,
    HANGUL,
    KANA,
    KATAKANA,
    UNSPACED,
    stop_words,
)


class Entity(NamedTuple):
    """A named entity or a figure, with its kind as spaCy labels it, such as ``PERSON``."""

    text: str
    kind: str


_Run = list[tuple[int, str]]
"""Capitalised words that stand together, each after its offset in the sentence."""


_FIGURES = re.compile(
    # Looking ahead spares most places all the alternatives.
    r"(?=[\d$€£ADFJM-OSTW])(?:"
    r"(?P<TIME>(?<![\d:])\d{1,2}(?::\d\d)? ?(?i:[ap]\.m\.|[ap]m\b)|(?<![\d:])\d{1,2}(?::\d\d|[时点](?:\d{1,2}分)?))"
    rf"|(?P<DATE>\b{MONTH} \d{{1,2}}(?:st|nd|rd|th)?\b(?:, \d{{4}})?|\b{MONTH}(?!\w)(?: \d{{4}})?"
    rf"|\b{WEEKDAY}\b|\b\d{{1,3}}-year-old\b"
    r"|(?:\d{4}年)?\d{1,2}月(?:\d{1,2}[日号])?|\d{4}年|\b(?:19|20)\d\d\b)"
    r"|(?P<QUANTITY>[$€£]?(?<![A-Za-z\d.,])\d++(?:[.,]\d++)*+(?![A-Za-z])"
    r"(?: (?:percent|million|billion|trillion)\b|%|[万亿]*(?:美元|元|吨|公里|米|人|名)|[万亿]+)?))"
)
_NAME_JOINERS = frozenset([" ", " of ", " de ", " van ", " von ", " bin "])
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
_NATIONALITY = re.compile(r"\w+(?:[ic]ans?|ese|ish|ists?|crats?|cratic)")
_OPENINGS = ("“", '"', "‘", "(", ": ", "— ", "- ")
_PLACE_WORDS = ("in ", "near ", "from ", "across ", "outside ")


def find_by_rules(sentences: Sequence[Sentence], language: str | None = None) -> list[list[Entity]]:
    """Return each sentence's entities. The kinds are guesses, which serve only to count kinds (FBC, eq. 2)."""
    texts = [sentence.text for sentence in sentences]
    if language not in ENGLISH_AND_CHINESE:
        return _foreign_names(texts, str(language))
    entities: list[list[Entity]] = []
    with_capitals: list[list[Chunk]] = []
    for sentence in sentences:
        figures, chunks = _figures(sentence)
        entities.append(figures)
        with_capitals.append(chunks if _has_meaningful_capitals(chunks) else [])
    inner_words = _inner_words(with_capitals)
    for own, text, chunks in zip(entities, texts, with_capitals, strict=True):
        for run in _capitalised_runs(text, chunks):
            if name := _name(text, run, inner_words):
                own.append(name)
    if HAN_CHARACTER.search("".join(filterfalse(str.isascii, texts))):
        for own, names in zip(entities, _chinese_names(texts), strict=True):
            own += names
    return entities


def _figures(sentence: Sentence) -> tuple[list[Entity], list[Chunk]]:
    """Return a sentence's dates, times and quantities, and its chunks with those masked, so that May is no name."""
    may_start = [chunk.may_start_figure for chunk in sentence.chunks]
    if not any(may_start):
        return [], sentence.chunks
    first = may_start.index(True)
    figures: list[Entity] = []

    def mask(figure: re.Match[str]) -> str:
        figures.append(Entity(figure[0], str(figure.lastgroup)))
        return "#" * len(figure[0])

    rest = _FIGURES.sub(mask, sentence.text.split(" ", first)[-1])
    return figures, sentence.chunks[:first] + chunks_of(rest.split(), None)


def _has_meaningful_capitals(chunks: list[Chunk]) -> bool:
    """Whether a capital may mark a name. In a sentence that is all in capitals or in title case, it does not."""
    for chunk in chunks:
        if chunk.has_lower_case:
            return True
    return any(HAN_CHARACTER.search(chunk.text) for chunk in chunks)


def _inner_words(sentences: list[list[Chunk]]) -> set[str]:
    """Return the words that stand after a sentence's first. They decide whether a first word is a name."""
    words: set[str] = set()
    later_chunks: set[Chunk] = set()
    for chunks in sentences:
        for index, chunk in enumerate(chunks):
            if chunk.words:
                words.update(chunk.words[1:])
                later_chunks.update(chunks[index + 1 :])
                break
    return words.union(*[chunk.words for chunk in later_chunks])


def _capitalised_runs(text: str, chunks: list[Chunk]) -> list[_Run]:
    """Return a sentence's runs of capitalised words, such as "Bank of England" or "J. Smith"."""
    runs: list[_Run] = []
    chunk_start = 0
    for chunk in chunks:
        if chunk.capitalised:
            for offset, word in chunk.capitalised:
                start = chunk_start + offset
                if runs and _continues(text, runs[-1], start):
                    runs[-1].append((start, word))
                else:
                    runs.append([(start, word)])
        chunk_start += len(chunk.text) + 1
    return runs


def _continues(text: str, run: _Run, start: int) -> bool:
    last_start, last = run[-1]
    gap = text[last_start + len(last) : start]
    return gap in _NAME_JOINERS or (gap == ". " and (len(last) == 1 or last.lower() in ABBREVIATIONS))


def _name(text: str, run: _Run, inner_words: set[str]) -> Entity | None:
    """Return the name in a run, without its honorifics, and without a first word that only opens a clause."""
    start, first = run[0]
    is_unsure = first not in inner_words and first.istitle() and (start == 0 or text.endswith(_OPENINGS, 0, start))
    if is_unsure and (len(run) == 1 or first.lower() in inner_words):
        run = run[1:]
    name_start, has_honorific = None, False
    for start, word in run:
        if word.lower() in _HONORIFICS:
            name_start, has_honorific = None, True
        elif name_start is None:
            name_start = start
    if name_start is None or len(name := text[name_start : start + len(word)]) == 1:
        return None
    return Entity(name, "PERSON" if has_honorific else _guess_kind(name, text.endswith(_PLACE_WORDS, 0, name_start)))


@lru_cache(maxsize=4_096)
def _guess_kind(name: str, is_after_place_word: bool) -> str:
    words = name.lower().split()
    if kinds := [_KIND_BY_WORD[word] for word in words if word in _KIND_BY_WORD]:
        return kinds[-1]
    if is_after_place_word:
        return "GPE"
    if name.isupper():
        return "ORG"
    return "NORP" if _NATIONALITY.fullmatch(name) else "PERSON"


# Chinese: names from jieba's dictionary.

_KIND_BY_TAG = {"nr": "PERSON", "nrfg": "PERSON", "nrt": "PERSON", "ns": "GPE", "nt": "ORG", "nz": "PRODUCT"}
_CHINESE_TITLE = re.compile("《([^《》]{1,30})》")
_KNOWN_PLACE = re.compile("[中美英法德韩泰]国|日本|印度|北京|上海|香港|台湾")
_ORGANISATIONS = frozenset("公司 集团 大学 银行 医院 协会 研究院 委员会".split())
# These say what kind of organisation it is, and not which.
_TRADES = frozenset(
    "科技 技术 芯片 保险 物业 电信 通信 网络 互联网 金融 地产 房地产 航空 上市 上市公司 有限 商业 企业".split()
)


def _chinese_names(sentences: Sequence[str]) -> list[list[Entity]]:
    """Return each sentence's names, with their kinds.

    The dictionary calls many ordinary words of two characters names, so the document must use such a word twice.
    """
    import rjieba

    tagged = [list(_tagged_names(rjieba.tag(encodable(sentence)))) for sentence in sentences]
    # A longer name may begin with it, as a company's full name does.
    uses = Counter(word[:2] for names in tagged for word, _ in names)
    return [
        [Entity(title, "WORK_OF_ART") for title in _CHINESE_TITLE.findall(sentence)]
        + [Entity(word, kind) for word, kind in names if len(word) > 2 or _is_short_name(word, uses[word])]
        for sentence, names in zip(sentences, tagged, strict=True)
    ]


def _tagged_names(words: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for (word, tag), (following, _) in pairwise([*words, ("", "")]):
        if tag in _KIND_BY_TAG:
            yield word, _KIND_BY_TAG[tag]
        elif tag == "n" and following in _ORGANISATIONS and len(word) > 1 and word not in _TRADES:
            yield word + following, "ORG"


def _is_short_name(word: str, uses: int) -> bool:
    return len(word) == 2 and (uses > 1 or bool(_KNOWN_PLACE.fullmatch(word)))


# Other languages: names from capitals, where the script has them.

_Matches = list[re.Match[str]]
"""Words of one sentence: all of them, or a run of capitalised ones."""

_LETTER = rf"[^\W\d_{HAN}{KANA}{HANGUL}{UNSPACED}]"
_FOREIGN_WORD = re.compile(rf"{_LETTER}++(?:[-&]{_LETTER}++)*+")
_NUMBER = re.compile(r"(?<![\d.,:])\d++(?:[.,:]\d++)*+")
_YEAR = re.compile(r"(?:19|20)\d\d")
# Japanese writes foreign names in a script of their own.
_KATAKANA_WORD = re.compile(f"[{KATAKANA}]{{3,}}")
_FOREIGN_JOINERS = frozenset([" ", *(f" {link} " for link in "da de del della di do du van von al bin".split())])
_FOREIGN_OPENINGS = (*'“"„«»‘(¿¡', ": ", "— ", "– ", "- ", "« ")

# German gives every noun a capital. A name is what no article or adjective leads, and what stands where names do.
_GERMAN_LEADS_NOUN = re.compile(r"\d+|[a-zäöüß]+(?:e|e[mnrs])|das|ein|kein|[ia]m|[ia]ns|zu[mr]|vom|beim|sein|ihr")
_GERMAN_LEADS_NAME = frozenset("sagte sagt erklärte betonte so laut in aus nach".split())
_GERMAN_NOUN = re.compile(r".*(?:ung|heit|keit|schaft|tion|tät|nis|ent|ister|eur|chef|sprecher)(?:en|in|s)?|.*[^g]en")


def _foreign_names(sentences: Sequence[str], language: str) -> list[list[Entity]]:
    """Return each sentence's names and numbers, with guesses at their kinds."""
    words = [list(_FOREIGN_WORD.finditer(sentence)) for sentence in sentences]
    inner = {word[0] for own_words in words for word in own_words[1:] if not _opens_foreign_clause(word)}
    runs = [list(_foreign_runs(own_words, inner, language)) for own_words in words]
    if language == "de":
        runs = _german_names(runs, words)
    return [
        [Entity(number, "DATE" if _YEAR.fullmatch(number) else "QUANTITY") for number in _NUMBER.findall(sentence)]
        + [Entity(name, "PRODUCT") for name in _KATAKANA_WORD.findall(sentence)]
        + [Entity(sentence[run[0].start() : run[-1].end()], _foreign_kind(run)) for run in own_runs]
        for sentence, own_runs in zip(sentences, runs, strict=True)
    ]


def _foreign_runs(words: _Matches, inner: set[str], language: str) -> Iterator[_Matches]:
    """Yield the runs of capitalised words. ``inner`` has the words that the document uses inside a clause."""
    if not any(word[0].islower() for word in words) and all(word[0][0].isupper() for word in words) and len(words) > 3:
        return
    run: _Matches = []
    for word, following in zip(words, [*words[1:], None], strict=False):
        lower = word[0].casefold()
        if len(lower) < 2 or not word[0][0].isupper() or lower in calendar_words(language):
            continue
        if lower in stop_words(language) and not word[0].isupper():
            continue
        if run and word.string[run[-1].end() : word.start()] not in _FOREIGN_JOINERS:
            yield run
            run = []
        starts_a_name = following and following[0][0].isupper() and following.start() == word.end() + 1
        is_unsure = (word is words[0] or _opens_foreign_clause(word)) and word[0].istitle() and word[0] not in inner
        if not is_unsure or (starts_a_name and lower not in inner):
            run.append(word)
    if run:
        yield run


def _german_names(runs: list[list[_Matches]], words: list[_Matches]) -> list[list[_Matches]]:
    """Return each sentence's runs without their common nouns."""
    before = {word: last[0].lower() for own_words in words for last, word in pairwise(own_words)}
    nouns = {
        word[0]
        for word, last in before.items()
        if last not in _GERMAN_LEADS_NAME and _GERMAN_LEADS_NOUN.fullmatch(last) and not word[0].isupper()
    }

    def without_nouns(run: _Matches) -> _Matches:
        is_noun = [bool(_GERMAN_NOUN.fullmatch(word[0])) or word[0] in nouns for word in run]
        if len(run) > 2 and is_noun[0]:
            return run[1:]
        return [] if all(is_noun) else run

    def is_sure(run: _Matches) -> bool:
        if len(run) > 1:
            return run[0][0] not in nouns and not _GERMAN_NOUN.fullmatch(run[0][0])
        return run[0][0].isupper() or before.get(run[0]) in _GERMAN_LEADS_NAME

    kept = [[rest for run in own_runs if (rest := without_nouns(run))] for own_runs in runs]
    known = {word[0] for own_runs in kept for run in own_runs if is_sure(run) for word in run}
    return [[name for run in own_runs if (name := [word for word in run if word[0] in known])] for own_runs in kept]


def _opens_foreign_clause(word: re.Match[str]) -> bool:
    return word.string.endswith(_FOREIGN_OPENINGS, 0, word.start())


def _foreign_kind(run: _Matches) -> str:
    return "ORG" if run[0][0].isupper() else "PERSON" if len(run) > 1 else "GPE"


# Choosing between the rules and spaCy

RULES = "rules"
SPACY_MODELS = {code: language.spacy_model for code, language in LANGUAGES.items()}
# FBC, table 1.
KINDS = frozenset("PERSON GPE DATE TIME ORG WORK_OF_ART FAC EVENT NORP PRODUCT QUANTITY".split())


class Recogniser(Protocol):
    def __call__(self, sentences: Sequence[Sentence], language: str | None = None) -> list[list[Entity]]:
        """Return the entities of each of a document's sentences. ``language`` is given where it was detected."""


@cache
def default_entities(language: str) -> str:
    """Return the language's spaCy model where it is installed, else the built-in rules."""
    return if_installed(SPACY_MODELS.get(language)) or RULES


def if_installed(name: str | None) -> str | None:
    """Return ``name`` if it is the rules, or a spaCy model that this machine has."""
    is_here = name and (name == RULES or Path(name).is_dir() or (name.isidentifier() and find_spec(name)))
    return name if is_here else None


@cache
def load_recogniser(name: str) -> Recogniser:
    """Return the built-in rules, or the spaCy model of this name or path."""
    return find_by_rules if name == RULES else _SpacyRecogniser(name)


class _SpacyRecogniser:
    """Finds entities with a spaCy model. Threads may share it."""

    # spaCy keeps every string that it meets, and can only let them go by starting afresh.
    _MAX_STRINGS = 500_000

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._load()

    def __call__(self, sentences: Sequence[Sentence], language: str | None = None) -> list[list[Entity]]:
        with self._lock:
            if len(self._nlp.vocab.strings) > self._string_limit:
                self._load()
            return [
                [Entity(span.text, span.label_) for span in parsed.ents if span.label_ in KINDS]
                for parsed in self._nlp.pipe([sentence.text for sentence in sentences], batch_size=64)
            ]

    def _load(self) -> None:
        import spacy

        try:
            nlp = spacy.load(self._name, exclude=["tagger", "parser", "senter", "attribute_ruler", "lemmatizer"])
        # spaCy calls ``load`` on any installed package of that name.
        except (OSError, AttributeError, TypeError) as error:
            # Every published model's name starts with a language code.
            model = self._name if re.match(r"[a-z]{2,3}_\w+$", self._name) else SPACY_MODELS["en"]
            raise ModelError(
                f"{self._name} is not an installed spaCy model. Name {RULES}, or run: python -m spacy download {model}"
            ) from error
        except ImportError as error:
            raise ModelError(f"The spaCy model {self._name} needs a package that is missing: {error}") from error
        # Its files are read by several libraries, each with errors of its own.
        except Exception as error:
            raise ModelError(f"The spaCy model {self._name} is damaged. Install it again. {error}") from error
        if "tok2vec" in nlp.pipe_names and not nlp.get_pipe("tok2vec").listening_components:
            nlp.remove_pipe("tok2vec")
        self._nlp = nlp
        self._string_limit = len(nlp.vocab.strings) + self._MAX_STRINGS
