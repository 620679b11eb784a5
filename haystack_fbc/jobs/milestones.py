"""Telling which events of a running story the rest of it leans on."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.text.fields import ADDRESS_FIELDS, as_text

_OPINION_PAGE = re.compile(r"\b(?:opinions?|op-ed|editorials?|commentary|column(?:s|ists?)|analysis)\b", re.IGNORECASE)
_PLACING_FIELDS = (*ADDRESS_FIELDS, "section", "desk", "type", "category", "categories")
_QUOTATION = re.compile(r'["“][^"“”]{0,600}["”]')
_ARGUING = re.compile(r"\b(?:I|[Ww]e|[Oo]ur|[Yy]ou|[Yy]our|should|must|[Ll]et['’]s)\b|\?")
_REPORTING = re.compile(r"\b(?:said|says|told|according to|announced|reported)\b")
_SPARE_REMARKS, _USUAL = 3, 0.9
_SPARE_WEIGHT = 4


def reportage(batch: Batch, row: int) -> float:
    """How far an article reports what happened, and does not argue about it, from 0 to 1."""
    placed = " ".join(as_text(batch.documents[row].record.meta.get(name)) for name in _PLACING_FIELDS)
    title = batch.title(row)
    if _OPINION_PAGE.search(placed) or _OPINION_PAGE.match(title) or title.endswith("?"):
        return 0.1
    own_words = _QUOTATION.sub(" ", batch.document(row).content)
    reporting = len(_REPORTING.findall(own_words)) + _SPARE_REMARKS
    return reporting / (reporting + len(_ARGUING.findall(own_words)))


def leaned_on(batch: Batch, events: Sequence[Sequence[int]], idf: Idf) -> np.ndarray:
    """Return, for each event, how many of the story's later articles link to it or recall it."""
    days, recalls = batch.days, _recalling(batch, idf)
    links = np.array([[id_ in references for id_ in batch.ids] for references in batch.references])
    leaning = []
    for event in map(list, events):
        is_later = ~(days <= np.min(days[event]))
        is_later[event] = False
        recall, is_earlier = recalls[:, event].max(1), days < np.min(days[event])
        # What was said as fully before the event is only the story's usual wording.
        usual = np.quantile(recall[is_earlier], _USUAL) if is_earlier.any() else np.median(recall)
        beyond = (recall - usual).clip(min=0) / max(1 - usual, 1e-9)
        leaning.append(
            np.maximum(np.sqrt(beyond), links[:, event].any(1))[is_later].sum() / np.sqrt(1 + is_later.sum())
        )
    return np.array(leaning)


def _recalling(batch: Batch, idf: Idf) -> np.ndarray:
    """Return how fully one sentence of each article (a row) repeats the headline of each other (a column)."""
    titles = list(map(batch.title_keys, range(len(batch))))
    keys = np.unique(np.concatenate(titles))
    if not len(keys):
        return np.zeros((len(batch), len(batch)))
    in_titles = np.array([np.isin(keys, title) for title in titles], float)
    # What most of the story's headlines say tells no event from another.
    weights = in_titles * idf.weights_by_key(keys) / np.sqrt(in_titles.sum(0))
    weights /= weights.sum(1, keepdims=True) + _SPARE_WEIGHT
    sentences, running = batch.sentence_cells, batch.keys.values[batch.running.values]
    columns = np.searchsorted(keys, running).clip(max=len(keys) - 1)
    is_known = keys[columns] == running
    cells = sentences.rows[is_known], columns[is_known]
    having = csr_array((np.ones(is_known.sum()), cells), shape=(len(sentences.sizes), len(keys))) > 0
    recalls = np.zeros((len(batch), len(batch)))
    np.maximum.at(recalls, batch.sentences.rows, having @ weights.T)
    return recalls
