"""Telling which candidates a short query names outright, and putting those first."""

from collections.abc import Sequence

import numpy as np

from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.scoring import Ranking
from haystack_fbc.record import Record
from haystack_fbc.text.authors import authors_of, surname
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.mentions import Mention, author_mentions, quotes_title, short_names
from haystack_fbc.text.names import is_telling, spells
from haystack_fbc.text.terms import count_words

NAMED = "named_work"

_LONGEST_SENTENCE = 60
# A preprint is often a year older than the paper that is cited.
_YEARS_OFF = 1
_LEAD = 0.1


def is_sentence(query: PlainDocument) -> bool:
    return not query.title and count_words(query.content[: 40 * _LONGEST_SENTENCE]) <= _LONGEST_SENTENCE


def named_works(query: Item, items: Sequence[Item], documents: Sequence[Record], order: np.ndarray) -> list[int]:
    """Return the places of the works that the query names. Of several with one name, the first counts."""
    if not is_sentence(query.profile.document):
        return []
    text = query.profile.document.content
    mentions = author_mentions(text)
    named: dict[object, int] = {}
    for place in order.tolist():
        title = items[place].profile.document.title
        names: list[object] = [name for name in short_names(title) if _is_called(text, name)]
        if quotes_title(text, title):
            names.append(title)
        if mentions and (surnames := list(map(surname, authors_of(documents[place].meta)))):
            names += [mention for mention in mentions if _fits(mention, surnames, items[place].year)]
        for name in names:
            named.setdefault(name, place)
    return list(dict.fromkeys(named.values()))


def put_first(ranking: Ranking, places: Sequence[int]) -> Ranking:
    """Raise these candidates just above all the others. They keep their order among themselves."""
    is_named = np.isin(ranking.places, places)
    if is_named.all() or not is_named.any():
        return ranking
    least = ranking.logits[~is_named].max() + _LEAD * np.arange(is_named.sum(), 0, -1)
    rise = np.full(len(is_named), np.nan)
    rise[is_named] = np.maximum(least - ranking.logits[is_named], 0)
    raised = Ranking(ranking.places, ranking.logits + np.nan_to_num(rise), ranking.contributions | {NAMED: rise})
    return raised.only(np.argsort(-raised.logits, kind="stable"))


def _is_called(text: str, name: str) -> bool:
    return name in text and len(name) > 2 and not name.islower() and is_telling(name, None) and spells(text, name)


def _fits(mention: Mention, surnames: list[str], year: int | None) -> bool:
    if surnames[0] != mention.first or (mention.year and year and abs(mention.year - year) > _YEARS_OFF):
        return False
    return mention.second in surnames[1:] if mention.second else len(surnames) > 1 or not mention.has_others
