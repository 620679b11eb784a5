"""Suggesting which articles a draft should link to, and from which of its words."""

from dataclasses import replace
from typing import NamedTuple

from haystack_fbc.jobs.requests import Query, QueryOptions
from haystack_fbc.jobs.searcher import Answer, Searcher
from haystack_fbc.presets import POSSIBLE
from haystack_fbc.ranking.anchors import place_links
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.drafts.draft import Passage
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import as_literal, as_read
from haystack_fbc.text.digest import detected_language
from haystack_fbc.text.linkable import LinkableSentence, linkable_sentences
from haystack_fbc.text.sentences import Span

# Beyond this, a text is no article, and each sentence is compared with each target.
_MOST_SENTENCES = 2_000


class Link(NamedTuple):
    target: Record
    anchor: Span
    """The words to link from, in the sentence's text."""
    in_source: Span | None
    """The same words in the text as it was pasted or stored. A file's markup is gone by now."""


class LinkedSentence(NamedTuple):
    passage: Passage
    links: list[Link]


def suggest_links(searcher: Searcher, query: Query, wanted: QueryOptions) -> tuple[Answer, list[LinkedSentence]]:
    """Return the targets, which are found for the whole draft, and each sentence with those that it should link to."""
    least = POSSIBLE if wanted.min_score is None else wanted.min_score
    answer = searcher.related(query, replace(wanted, min_score=least, exclude_cited=True, as_box=True))
    has_source, places = _sentences_in(query, answer.query)
    targets = {each.id: each for each in answer.related}
    # A target's text tells where its link goes, so one for members is judged by what everyone sees of it.
    shown = searcher.ranker.completed([replace(target, withheld=None) for target in targets.values()])
    idf = searcher.ranker.checkpoint.idf_in(searcher.index.term_counts())
    anchors = place_links(list(places)[:_MOST_SENTENCES], shown, idf)
    links: dict[LinkableSentence, list[Link]] = {sentence: [] for sentence in places}
    for id_, (sentence, span) in anchors.items():
        links[sentence].append(Link(targets[id_], sentence.in_text(span), span if has_source else None))
    return answer, [LinkedSentence(Passage(text=each.text, place=places[each]), links[each]) for each in places]


def _sentences_in(query: Query, whole: Record) -> tuple[bool, dict[LinkableSentence, str]]:
    """Return whether the sentences are at their offsets in the source, and each with its place."""
    language = detected_language(whole.meta)
    if isinstance(query, FileDocument) and query.passages and query.source is None:
        paragraphs = (each for each in query.passages if not each.is_heading)
        return False, {
            sentence: each.place
            for each in paragraphs
            for sentence in linkable_sentences(as_literal(each.text) if each.is_prose else each.text, language)
        }
    source = query.source if isinstance(query, FileDocument) and query.source else as_read(whole.content, whole.meta)
    places, line, at = {}, 1, 0
    for each in linkable_sentences(source, language):
        line, at = line + source.count("\n", at, each.span.start), each.span.start
        if each.text != whole.meta.get("title"):
            places[each] = f"line {line}"
    return True, places
