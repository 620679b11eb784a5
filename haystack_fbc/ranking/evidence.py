"""What a reader can check about a match: its signals, and the entities and sentences that the two documents share.

Only this step reads the results' texts.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.features import IS_DATE_OR_NUMBER, IS_KEY
from haystack_fbc.ranking.scoring import Ranking
from haystack_fbc.ranking.tables import TermTable
from haystack_fbc.support.arrays import Ragged, distinct
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.names import contains_name

EVIDENCE_KEY = "fbc_evidence"

When = Literal["earlier", "same event", "later"]

_MAX_ENTITIES, _MOST_CITING = 8, 5
_LEAST_SHARED_WORDS = 2


def figures(comparison: Comparison, ranking: Ranking) -> list[dict[str, Any]]:
    """Return the evidence of each ranked candidate, but for what needs its text."""
    ids, rows = comparison.batch.ids, (ranking.candidates + 1).tolist()
    names, table = list(ranking.contributions), np.array(list(ranking.contributions.values())).T
    evidence, originals = [], comparison.duplicates.originals(rows)
    for row, parts, original in zip(rows, table.round(4).tolist(), originals, strict=True):
        # Only NaN differs from itself.
        signals, days = (
            {name: part for name, part in zip(names, parts, strict=True) if part == part},
            comparison.days_apart,
        )
        evidence.append(
            {
                "entities": [],
                "sentences": None,
                "days_apart": None if np.isnan(days[row - 1]) else int(days[row - 1]),
                "baseline": signals.pop("baseline"),
                "signals": signals,
                "copy_of": None if original is None else ids[rows[original]],
                "is_copy_of_query": comparison.duplicates.are_copies(0, row),
            }
        )
    return evidence


def citing_papers(comparison: Comparison) -> list[list[str]]:
    """Return, for each candidate, the ids of the few others nearest the query that cite it."""
    nearest_first = np.argsort(-comparison.terms.query_cosine[comparison.voters], kind="stable")
    ids = np.array(comparison.batch.ids[1:], object)[comparison.voters[nearest_first]]
    return [ids[is_citing][:_MOST_CITING].tolist() for is_citing in comparison.is_cited[:, nearest_first]]


def when(batch: Batch, row: int, *, is_same_event: bool) -> When | None:
    own, other = batch.day(0), batch.day(row)
    if is_same_event:
        return "same event"
    if own is None or other is None or own == other:
        return None
    return "earlier" if other < own else "later"


def shared_words(comparison: Comparison, rows: list[int], *, by_sentence: bool) -> list[dict[str, Any]]:
    """Return the entities and the pair of sentences that each of the rows shares with the query.

    :param by_sentence: Show the query's sentence that a result fits best, which need not be a key sentence.
    """
    if not rows:
        return []
    shown = cache(partial(_shown, comparison.batch))
    pairs = _sentence_pairs(comparison.terms, rows, by_sentence=by_sentence)
    return [
        {"entities": names, "sentences": pair and {"query": dict(shown(0, pair[0])), "candidate": shown(row, pair[1])}}
        for row, names, pair in zip(rows, _shared_entities(comparison.terms, rows), pairs, strict=True)
    ]


def _shown(batch: Batch, row: int, index: int) -> dict[str, Any]:
    start, end = batch.sentence_span(row, index)
    return {"start": start, "end": end, "text": prose(batch.documents[row].plain.content[start:end])}


def _sentence_pairs(table: TermTable, rows: list[int], *, by_sentence: bool) -> list[tuple[int, int] | None]:
    """Return the indexes of the query's sentence and each row's key sentence that share the most rare words.

    That is for their length, and a date or one word is too little.
    """
    batch, sentences = table.batch, table.batch.sentences
    is_key, is_wanted = sentences.values["flags"] & IS_KEY > 0, np.zeros(len(batch), bool)
    is_wanted[rows] = True
    own = is_key[: sentences.sizes[0]].nonzero()[0]
    theirs, key_count = (is_key & is_wanted[sentences.rows]).nonzero()[0], len(own)
    if by_sentence and key_count:
        # The best fit may be the title, which is no sentence. A key sentence then stands in.
        best_fits = table.sentence_fits[:, np.array(rows) - 1].argmax(0)
        own = np.append(own, best_fits.clip(max=sentences.sizes[0] - 1))
    (ours, our_sizes), (others, their_sizes) = _as_query_columns(table, own), _as_query_columns(table, theirs)
    width = ours.shape[1]
    telling = np.einsum("ik,jk->ij", ours * (batch.flags[:width] & IS_DATE_OR_NUMBER == 0), others)
    overlaps = np.einsum("ik,jk->ij", ours * table.cell_idf[:width], others) * (telling >= _LEAST_SHARED_WORDS)
    overlaps /= np.sqrt(1 + our_sizes[:, None] + their_sizes)
    pairs: list[tuple[int, int] | None] = []
    bounds = zip(
        rows, theirs.searchsorted(sentences.starts[rows]), theirs.searchsorted(sentences.starts[1:][rows]), strict=True
    )
    for number, (row, start, end) in enumerate(bounds):
        chosen, fitting = slice(key_count), key_count + number
        if by_sentence and key_count and best_fits[number] == own[fitting] and overlaps[fitting, start:end].any():
            chosen = slice(fitting, fitting + 1)
        block = overlaps[chosen, start:end]
        first, second = divmod(int(block.argmax()), end - start) if block.size else (0, 0)
        is_shared = block.size and block[first, second] > 0
        pairs.append(
            (int(own[chosen][first]), int(theirs[start + second] - sentences.starts[row])) if is_shared else None
        )
    return pairs


def _as_query_columns(table: TermTable, sentences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which of the query's terms each of the batch's sentences has, and how many distinct terms it has in all.

    Shapes: ``(sentences,)`` to ``(sentences, query's cells)`` and ``(sentences,)``.
    """
    cells, total = table.batch.sentence_cells.take(sentences), len(table.columns) or 1
    numbers, own = np.divmod(distinct(cells.rows * total + cells.values), total)
    # The terms that the query lacks go to a last column.
    having = np.zeros((len(sentences), table.batch.keys.sizes[0] + 1))
    having[numbers, table.query_cells[own]] = 1
    return having[:, :-1], np.bincount(numbers, minlength=len(sentences))


class _Names(NamedTuple):
    """The names in one document that may be shown."""

    numbers: dict[str, int]
    """Each one's index among the names that are compared."""
    prose: str

    @classmethod
    def of(cls, batch: Batch, row: int, first_number: int) -> "_Names":
        document, entities = batch.document(row), batch.documents[row].digest["entities"].splitlines()
        text = f" {prose(document.title)}\n{prose(document.content)} "
        numbered = enumerate(batch.names[row]["entity"].tolist(), first_number)
        numbers = {entities[entity]: number for number, entity in numbered}
        if document is not batch.documents[row].plain:
            # A name that only the boilerplate has is no longer in the text.
            numbers = {name: number for name, number in numbers.items() if name in text}
        return cls(numbers, text)


def _shared_entities(table: TermTable, rows: list[int]) -> Iterator[list[str]]:
    """Yield the entities of the query or of each row that the other mentions too, the most telling first."""
    batch = table.batch
    names = Ragged(np.arange(len(batch.names.values)), batch.names.sizes).take(np.array([0, *rows]))
    cells, own_count = batch.name_cells.take(names.values), names.sizes[0]
    if not len(cells.sizes):
        yield from ([] for _ in rows)
        return
    starts, bounds, keys = cells.starts[:-1], cells.starts.tolist(), batch.keys.values[cells.values].tolist()
    mentions = np.minimum.reduceat(batch.counts[cells.values].clip(min=1), starts)
    weights = (np.add.reduceat(table.cell_idf[cells.values], starts) * np.sqrt(mentions)).tolist()
    # A text is searched for a name only if it has all of the name's terms.
    is_counted = np.append(table.is_counted[: batch.keys.sizes[0]], False)
    in_query = np.logical_and.reduceat(is_counted[table.query_cells[cells.values]], starts).tolist()
    own_cells = table.in_query_columns(table.is_counted)[cells.values[: bounds[own_count]]][:, np.array(rows) - 1]
    in_rows = (np.minimum.reduceat(own_cells, starts[:own_count]) if own_count else own_cells).T.tolist()
    query = _Names.of(batch, 0, 0)
    for row, first_number, in_row in zip(rows, names.starts[1:-1].tolist(), in_rows, strict=True):
        # Another language gives the same name other stems.
        candidate, differs = _Names.of(batch, row, first_number), batch.languages[row] != batch.languages[0]
        weight_of: dict[str, float] = defaultdict(float)
        for own, other, may_have in ((query, candidate, in_row), (candidate, query, in_query)):
            for name, number in own.numbers.items():
                if (differs or may_have[number]) and (name in other.numbers or contains_name(other.prose, name)):
                    weight_of[name] += weights[number]
        shown, covered, numbers = [], set[int](), candidate.numbers | query.numbers
        # Of "Oduya" and "Marta Oduya", the fuller name is shown.
        for name in sorted(weight_of, key=len, reverse=True):
            parts = set(keys[bounds[numbers[name]] : bounds[numbers[name] + 1]])
            if not (parts <= covered or (" " not in name and _is_ordinary(name, query.prose, candidate.prose))):
                shown.append(name)
                covered |= parts
        yield sorted(shown, key=weight_of.__getitem__, reverse=True)[:_MAX_ENTITIES]


def _is_ordinary(word: str, first: str, second: str) -> bool:
    """Whether a capitalised word is in either text in lower case too."""
    return word.istitle() and ((lower := f" {word.lower()} ") in first or lower in second)
