"""Finding the papers that a draft's citations stand for."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from haystack_fbc.readers.drafts.draft import Passage, Work
from haystack_fbc.readers.papers.bibtex_writer import distinct_keys
from haystack_fbc.readers.papers.filling import comparable_title
from haystack_fbc.readers.papers.layouts import doi
from haystack_fbc.stores.interface import Clause, TextQuery
from haystack_fbc.stores.view import IndexView
from haystack_fbc.text.fields import as_ids
from haystack_fbc.text.tokens import words_in

# biblatex lets an entry name other keys for itself.
_HAS_OTHER_KEYS = {"field": "meta.ids", "operator": "!=", "value": None}
_TITLES_COMPARED, _MIN_SIMILARITY = 50, 0.7


def cited_ids(index: IndexView, passages: Collection[Passage]) -> dict[str, str]:
    """Return the id that each key of the passages stands for, if the library has the paper."""
    keys = list(dict.fromkeys(key for passage in passages for key in passage.keys))
    ids = {id_: id_ for id_ in index.rows_of(keys)} if keys else {}
    # A key has an underscore where its id has a character that BibTeX refuses.
    if respelt := {key for key in keys if "_" in key and key not in ids}:
        ids |= {key: id_ for id_, key in distinct_keys(index.ids()).items() if key in respelt}
    if (unknown := set(keys).difference(ids)) and index.has_any(_HAS_OTHER_KEYS):
        for paper in index.fetch(index.ids(_HAS_OTHER_KEYS)):
            ids |= dict.fromkeys(unknown.intersection(as_ids(paper.meta.get("ids"))), paper.id)
    works = {key: work for passage in passages for key, work in passage.works.items() if key not in ids}
    return ids | {key: id_ for key, work in works.items() if (id_ := _by_doi(index, work) or _by_title(index, work))}


def nearest_keys(index: IndexView, unknown: Iterable[str]) -> dict[str, str]:
    """Return, for each key that the library lacks, the most alike that it has, if one is alike enough."""
    if not (unknown := set(unknown)):
        return {}
    respelt = distinct_keys(ids := index.ids())
    known = {key.casefold(): key for key in (respelt.get(id_, id_) for id_ in ids)}
    return {
        key: known[near] for key in unknown for near in get_close_matches(key.casefold(), known, 1, _MIN_SIMILARITY)
    }


def _by_doi(index: IndexView, work: Work) -> str | None:
    if not (number := doi(work.doi)):
        return None
    spellings = (number, number.upper(), number.replace("_", r"\_"), work.doi)
    values = [prefix + spelling for spelling in spellings for prefix in ("", "https://doi.org/", "http://dx.doi.org/")]
    return min(index.ids({"field": "meta.doi", "operator": "in", "value": values}), default=None)


def _by_title(index: IndexView, work: Work) -> str | None:
    if not (tokens := [token for word in words_in(work.title) for token in word.tokens if token.isalnum()]):
        return None
    query = TextQuery(clauses=tuple(Clause(token, ((token,),)) for token in dict.fromkeys(tokens[:20])))
    papers = index.fetch(index.full_text_search(query, ("title",), None, _TITLES_COMPARED).ids)
    title = comparable_title(work.title)
    return next((paper.id for paper in papers if comparable_title(paper.meta.get("title")) == title), None)
