"""The rules beside the scores: what counts as one event, what a sentence names outright, and what fits in a box."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.inputs import Segments
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.finds import SAME_EVENT, scoring_in
from haystack_fbc.ranking.scoring import Network, Ranking, add_logits, leader_without_dates, rank_stage
from haystack_fbc.ranking.signals import Values
from haystack_fbc.support.caching import LRUCache
from haystack_fbc.text.authors import Mention, author_mentions, authors_of, quotes_title, short_names, surname
from haystack_fbc.text.digest import LANGUAGE_KEY, Digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.fields import as_text
from haystack_fbc.text.languages import detect_language
from haystack_fbc.text.links import address_keys
from haystack_fbc.text.names import contains_name, is_informative
from haystack_fbc.text.terms import count_words

TEMPLATE, NAMED, ONE_PHRASE, SHARED_TAG = "template", "named_work", "one_phrase", "shared_tag"
"""The rules' names among the signals of the evidence."""
TRANSLATIONS_FIELD = "translations"
"""The addresses of a page's other versions."""

_SAME_EVENT_LOGIT, _TEMPLATE_LOGIT = -1.0, -3.0
# Without dates, the days before and after an event look much like it. On dev, three in four of those above were right.
_UNDATED_EVENT_LOGIT = 1.5
# However alike it is, a later report is a follow-up. Only a copy may come later, and it is not looked for far.
LONGEST_EVENT_DAYS, _LATEST_COPY_DAYS = 2, 14
_LONGEST_SENTENCE_WORDS = 60
# A preprint is often a year older than the paper that is cited.
_YEARS_OFF = 1
_MARGIN, _CLEARLY_LIKELIER = 0.1, 4
_WORDS_OF_A_LANGUAGE, _OPENING_CHARACTERS, _SURELY_ENGLISH = 10, 1_000, 4
_SHORT_POST_TERMS, _ONE_PHRASE_SHARE, _ONE_PHRASE_LOGIT = 120, 0.75, -1.0
_DETECTED: LRUCache[int, str] = LRUCache(100_000)


def is_same_event(
    checkpoint: Checkpoint,
    comparison: Comparison,
    candidates: np.ndarray,
    networks: Mapping[Stage, Network] | None = None,
    undated_logit: float = _UNDATED_EVENT_LOGIT,
) -> np.ndarray:
    """Flag those of the candidates that report the query's event.

    Each pair is judged alone, so the answer does not depend on how much was written about the event.

    :param networks: They decide on the likeliest of the pairs that lack a date.
    :param undated_logit: What such a pair has to reach.
    """
    same, duplicates = np.zeros(len(candidates), bool), comparison.duplicates
    is_among = np.zeros(comparison.size, bool)
    is_among[candidates] = True
    is_late = comparison.days_apart > LONGEST_EVENT_DAYS
    is_possible = (~is_late | duplicates.copies_of_query(is_late & is_among))[candidates]
    near = [at for at in is_possible.nonzero()[0].tolist() if not duplicates.share_a_template(0, candidates[at] + 1)]
    if not near or not (scoring := scoring_in(checkpoint.config, SAME_EVENT)):
        return same
    values = SAME_EVENT.measure(comparison.pairs(0, candidates[near] + 1), scoring.signal_names(in_list=False))
    ranking, is_undated = rank_stage(scoring, "signals", values, np.arange(len(near))), np.isnan(comparison.days_apart)
    is_undated, logits = is_undated[candidates[near]], ranking.logits[np.argsort(ranking.candidates)]
    is_open = is_undated[ranking.candidates] & (ranking.logits >= _SAME_EVENT_LOGIT)
    if networks and "fbc" in networks and "fbc" in scoring.stages(values) and is_open.any():
        read = ranking.candidates[is_open][: scoring.reading.fbc.most]
        for network in networks.values():
            add_logits(values, read, network(candidates[near][read]))
        decided = rank_stage(scoring, "fbc", values, read)
        logits[decided.candidates] = decided.logits
    same[near] = logits >= np.where(is_undated, undated_logit, _SAME_EVENT_LOGIT)
    return same


def group_events(checkpoint: Checkpoint, comparison: Comparison, rows: np.ndarray) -> Iterator[list[int]]:
    """Yield the rows of each event's articles. The first one that is still free leads each event."""
    days = comparison.batch.days
    while len(rows):
        leader, others = int(rows[0]), rows[1:]
        joins = ~(np.abs(days[others] - days[leader]) > _LATEST_COPY_DAYS)
        if joins.any():
            # An event that is listed twice is worse than a report that is folded into its neighbour.
            pairs = comparison.pairs(leader, others[joins])
            joins[joins] = is_same_event(checkpoint, pairs, np.arange(pairs.size), undated_logit=_SAME_EVENT_LOGIT)
        yield [leader, *others[joins].tolist()]
        rows = others[~joins]


def overrule_date(ranking: Ranking, values: Values) -> Ranking:
    """Put a report first if only its date holds it back, and FBC finds it far likelier than the leader."""
    if not (rank := leader_without_dates(ranking)) or "fbc" not in values:
        return ranking
    leader, rival = values["fbc"][ranking.candidates[[0, rank]]]
    if not rival - leader > _CLEARLY_LIKELIER:
        return ranking
    days = ranking.part("event_days").copy()
    logits = ranking.logits - np.nan_to_num(days)
    days[rank] = ranking.logits[0] + _MARGIN - logits[rank]
    # The evidence shows it as a date that counts for less.
    return replace(ranking, logits=logits).shifted("event_days", days)


def lower_templates(ranking: Ranking, comparison: Comparison) -> Ranking:
    """Lower the candidates that share only a template with the query. Every signal takes them for one event."""
    falls = np.full(len(ranking.candidates), np.nan)
    for rank in np.flatnonzero(ranking.logits > _TEMPLATE_LOGIT).tolist():
        if comparison.duplicates.share_a_template(0, ranking.candidates[rank] + 1):
            falls[rank] = _TEMPLATE_LOGIT - ranking.logits[rank]
    return ranking.shifted(TEMPLATE, falls)


def lower_single_phrases(ranking: Ranking, comparison: Comparison) -> Ranking:
    """Lower the links between two short, undated posts that have little more than one sentence's words in common.

    One sentence is much of a short text, so every signal of shared words is high, and no date speaks against them.
    """
    batch, falls = comparison.batch, np.full(len(ranking.candidates), np.nan)
    is_short_and_undated = (batch.running.sizes <= _SHORT_POST_TERMS) & np.isnan(batch.days)
    # A query with no title may be one sentence, which is then all that it can share.
    if is_short_and_undated[0] and batch.title(0):
        rows = ranking.candidates + 1
        for rank in np.flatnonzero((ranking.logits > _ONE_PHRASE_LOGIT) & is_short_and_undated[rows]).tolist():
            if _share_in_one_sentence(comparison, rows[rank]) >= _ONE_PHRASE_SHARE:
                falls[rank] = _ONE_PHRASE_LOGIT - ranking.logits[rank]
    return ranking.shifted(ONE_PHRASE, falls)


def _share_in_one_sentence(comparison: Comparison, row: int) -> float:
    """Return the most of a row's TF-IDF cosine with the query that one sentence, of either, accounts for.

    A term of both titles is a shared subject, and belongs to no sentence.
    """
    batch, terms = comparison.batch, comparison.terms
    cells = batch.cells(row)
    query_cells = terms.query_cells[cells]
    products = np.where(query_cells >= 0, terms.tfidf[cells] * terms.tfidf[query_cells], 0)
    in_both_titles = np.isin(batch.keys[row], np.intersect1d(batch.title_keys(0), batch.title_keys(row)))
    sentences = (index for own in (0, row) for index in range(*batch.sentences.starts[own : own + 2]))
    in_sentences = (np.isin(batch.keys[row], batch.keys.values[batch.sentence_cells[index]]) for index in sentences)
    most = max((products[is_in & ~in_both_titles].sum() for is_in in in_sentences), default=0)
    return float(most / max(products.sum(), 1e-9))


def is_sentence(query: PlainDocument) -> bool:
    return not query.title and count_words(query.content[: 40 * _LONGEST_SENTENCE_WORDS]) <= _LONGEST_SENTENCE_WORDS


def raise_named_works(ranking: Ranking, batch: Batch) -> Ranking:
    """Raise the works that a one-sentence query names just above the others. They keep their order among themselves."""
    query = batch.document(0)
    if not is_sentence(query):
        return ranking
    mentions, first_by_name = author_mentions(query.content), dict[object, int]()
    for rank, row in enumerate((ranking.candidates + 1).tolist()):
        for name in _names_of_work(query.content, mentions, batch, row):
            first_by_name.setdefault(name, rank)
    is_named = np.zeros(len(ranking.candidates), bool)
    is_named[list(first_by_name.values())] = True
    if is_named.all() or not is_named.any():
        return ranking
    least = ranking.logits[~is_named].max() + _MARGIN * np.arange(is_named.sum(), 0, -1)
    rises = np.full(len(is_named), np.nan)
    rises[is_named] = np.maximum(least - ranking.logits[is_named], 0)
    return ranking.shifted(NAMED, rises)


def _names_of_work(text: str, mentions: Sequence[Mention], batch: Batch, row: int) -> list[object]:
    """Return each way in which the text names a row: by its short name, its title or its authors."""
    title = batch.title(row)
    names: list[object] = [
        name
        for name in short_names(title)
        if name in text
        and len(name) > 2
        and not name.islower()
        and is_informative(name, None)
        and contains_name(text, name)
    ]
    if quotes_title(text, title):
        names.append(title)
    if mentions and (surnames := list(map(surname, authors_of(batch.metas[row])))):
        names += [mention for mention in mentions if _fits(mention, surnames, batch.years[row])]
    return names


def _fits(mention: Mention, surnames: list[str], year: float) -> bool:
    if surnames[0] != mention.first or (mention.year and abs(mention.year - year) > _YEARS_OFF):
        return False
    return mention.second in surnames[1:] if mention.second else len(surnames) > 1 or not mention.has_others


def fits_in_a_box(comparison: Comparison) -> np.ndarray:
    """Flag the candidates that are neither the query's copies or translations, nor in another language.

    Of two versions of one page, the first stays.
    """
    batch, fits = comparison.batch, ~comparison.duplicates.copies_of_query()
    versions, stated, detected = _translations(batch.metas[0]), _stated_language(batch.metas[0]), _language(batch, 0)
    for candidate in fits.nonzero()[0].tolist():
        meta = batch.metas[candidate + 1]
        is_a_version = bool(versions) and not versions.isdisjoint(address_keys(meta))
        # A theme may state one language on every page.
        is_foreign = _differ(stated, _stated_language(meta)) or _differ(detected, _language(batch, candidate + 1))
        if is_a_version or is_foreign:
            fits[candidate] = False
        else:
            versions |= _translations(meta)
    return fits


def _translations(meta: Mapping[str, Any]) -> set[str]:
    listed = meta.get(TRANSLATIONS_FIELD)
    return {key for address in listed for key in address_keys({"url": address})} if isinstance(listed, list) else set()


def _stated_language(meta: Mapping[str, Any]) -> str:
    return as_text(meta.get(LANGUAGE_KEY) or meta.get("lang")).lower().replace("_", "-").partition("-")[0]


def _language(batch: Batch, row: int) -> str:
    """Return a row's language, if it has enough text to tell that by."""
    source = int(batch.headers["source"][row])
    if (language := _DETECTED.get(source)) is None:
        document, language = batch.documents[row], "en"
        # The detector takes a second to load, and a few milliseconds for each text.
        if document.plain.content.count(" the ", 0, _OPENING_CHARACTERS) < _SURELY_ENGLISH:
            title, _, text = Segments.of(document.plain, Digest.from_meta(document.digest))
            language = detect_language(title, text) if count_words(text) >= _WORDS_OF_A_LANGUAGE else ""
        _DETECTED.put(source, language)
    return language


def _differ(one: str, other: str) -> bool:
    return bool(one and other and one != other)
