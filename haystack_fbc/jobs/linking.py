"""Suggesting which articles a draft should link to, and from which of its words."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from scipy.special import logit

from haystack_fbc.jobs.searcher import Answer, Query, QueryOptions, Searcher
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.presets import DEFAULT_PRESET, LIKELY
from haystack_fbc.ranking.anchors import Draft, Target, choose_anchors
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.ranking.rules import NAMED
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.drafts.draft import Passage
from haystack_fbc.record import Record
from haystack_fbc.retrieval import dated
from haystack_fbc.stores.filters import all_of
from haystack_fbc.text.cleaning import MARKUP_FIELD, as_literal
from haystack_fbc.text.digest import detected_language
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.linkable import LinkableSentence, linkable_sentences
from haystack_fbc.text.sentences import Span

# Beyond this, a text is no article, and each sentence is compared with each target.
_MOST_SENTENCES = 2_000
_CANDIDATES = 12
_NEARLY_ZERO = 1e-9


class Link(NamedTuple):
    target: Record
    anchor: Span
    """The words to link from, in the sentence's text."""
    in_source: Span | None
    """The same words in the text as it was pasted or stored. A file's markup is gone by now."""


class LinkedSentence(NamedTuple):
    passage: Passage
    links: list[Link]


def suggest_links(searcher: Searcher, query: Query, options: QueryOptions) -> list[LinkedSentence]:
    """Return each of the draft's sentences, with the articles that it should link to."""
    answer = candidates_for_links(searcher, query, options)
    candidates, language = {result.id: result for result in answer.related}, detected_language(answer.query.meta)
    has_source, locations = _sentences_in(query, answer.query, language)
    if not locations:
        return []
    idf = searcher.ranker.checkpoint.idf_in(searcher.index.term_counts())
    draft = Draft(list(locations)[:_MOST_SENTENCES], idf, language)
    targets = targets_of(searcher, draft, {id_: result.score or 0 for id_, result in candidates.items()})
    weights = searcher.config.anchors or load_checkpoint(DEFAULT_PRESET).config.anchors
    assert weights
    anchors = choose_anchors(targets, weights, options.top_k)

    links: dict[LinkableSentence, list[Link]] = {sentence: [] for sentence in locations}
    for target in sorted((own for own in targets if own.id in anchors), key=lambda own: anchors[own.id].span):
        sentence, span = anchors[target.id]
        result = _raised_to(LIKELY if target.named_outright() else weights.threshold, candidates[target.id])
        links[sentence].append(Link(result, sentence.in_text(span), span if has_source else None))
    return [LinkedSentence(Passage(text=own.text, place=place), links[own]) for own, place in locations.items()]


def candidates_for_links(searcher: Searcher, query: Query, options: QueryOptions) -> Answer:
    """Return the best articles for the whole draft that are not later than it, and that it does not link to yet."""
    period = MetaFields().period(searcher.document(query).meta)
    later = dated(MetaFields().date, ">=", period[1].toordinal()) if period else None
    filters = all_of(options.filters, later and {"operator": "NOT", "conditions": [later]})
    top_k = max(options.top_k, _CANDIDATES)
    return searcher.related(query, replace(options, top_k=top_k, filters=filters, exclude_cited=True, as_box=True))


def targets_of(searcher: Searcher, draft: Draft, scores: Mapping[str, float]) -> list[Target]:
    """Return stored articles as targets, given their scores for the whole draft by id."""
    # A target's text tells where its link goes, so one for members is judged by what everyone sees of it.
    shown = searcher.ranker.completed([replace(record, withheld=None) for record in searcher.index.fetch(list(scores))])
    return [Target(draft, shown, row, scores[id_]) for row, id_ in enumerate(shown.ids)]


def _raised_to(floor: float, target: Record) -> Record:
    """Return a link's target with a score of at least ``floor``, and the rise in its evidence.

    Its score is for the whole draft, which may be about something else than the one sentence that names it.
    """
    if (score := target.score or _NEARLY_ZERO) >= floor:
        return target
    evidence = target.meta[EVIDENCE_KEY]
    signals = evidence["signals"] | {NAMED: round(float(logit(floor) - logit(score)), 4)}
    return replace(target, score=floor, meta=target.meta | {EVIDENCE_KEY: evidence | {"signals": signals}})


def _sentences_in(query: Query, whole: Record, language: str | None) -> tuple[bool, dict[LinkableSentence, str]]:
    """Return whether the sentences' offsets are those of the source, and each sentence with its location."""
    if isinstance(query, FileDocument) and query.passages and query.source is None:
        return False, {
            sentence: passage.place
            for passage in query.passages
            if not passage.is_heading
            for sentence in linkable_sentences(as_literal(passage.text) if passage.is_prose else passage.text, language)
        }
    source = (query.source if isinstance(query, FileDocument) else None) or whole.content or ""
    if whole.meta.get(MARKUP_FIELD) == "none":
        source = as_literal(source)
    locations, line, counted_to = {}, 1, 0
    for sentence in linkable_sentences(source, language):
        line, counted_to = line + source.count("\n", counted_to, sentence.span.start), sentence.span.start
        if sentence.text != whole.meta.get("title"):
            locations[sentence] = f"line {line}"
    return True, locations
