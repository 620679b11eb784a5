"""Turning a labelled collection into queries, each with the candidates that our own first stage finds."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from haystack_fbc.backends.runner import Runtime
from haystack_fbc.files.columns import FileDocument
from haystack_fbc.hashing import fingerprint
from haystack_fbc.models.config import Relation
from haystack_fbc.models.idf import IdfTable
from haystack_fbc.models.tower import Tower
from haystack_fbc.presets import FindName
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc_training.data.copies import find_copies
from haystack_fbc_training.data.first_stage import FirstStage
from haystack_fbc_training.data.labels import Labels
from haystack_fbc_training.data.mined import Mined, Query, Record, Split
from haystack_fbc_training.data.preparing import digest_all, embed_all
from haystack_fbc_training.data.splits import USUAL_SHARES, connect, divide
from haystack_fbc_training.progress import track

logger = logging.getLogger(__name__)

# With no labels, a document's nearest neighbours may well be on its story.
_UNSURE_NEIGHBOURS = 3
_MOST_YEARS_BEHIND = 3
_QUERIES_A_STORY = 16
_STRICTEST_FIRST: tuple[Split, ...] = ("test", "dev", "train")


def mine(
    documents: Sequence[FileDocument],
    labels: Labels,
    settings: DigestSettings,
    tower: Tower,
    runtime: Runtime,
    name: str,
    *,
    relation: Relation = "story",
    find: FindName | None = None,
    max_queries: int | None = None,
    drafts: Mapping[str, str] | None = None,
) -> Mined:
    """Find the candidates of each labelled document.

    :param max_queries: Use a sample of this many queries from each split.
    :param drafts: For each of the documents that is a passage, the id of its draft.
    """
    mined = Mined(name=name, kind=labels.kind, find=find, records=[], queries=[], tower=tower.identity)
    meant, records = mined.find_for(relation), digest_all(documents, settings)
    records = [replace(each, draft=drafts.get(each.id)) for each in records] if drafts else records
    takes_votes = meant.follows_references and any(record.references for record in records)
    vectors = embed_all(records, tower, runtime)
    mined = replace(mined, records=records, vectors=vectors)
    idf = IdfTable.count((record.digest.term_counts for record in records), 1)
    # Authors reuse their paragraphs, which would chain many drafts into one story.
    links = [pair for pair in find_copies(records, vectors, idf) if not any(records[at].draft for at in pair)]
    if labels.kind != "references":
        links += [(place, other) for place, others in labels.related.items() for other in others]
    names = {at: each.draft or each.id for at, each in enumerate(records)} if drafts else labels.names
    firsts: dict[str, int] = {}
    links += [(at, firsts.setdefault(name, at)) for at, name in names.items() if drafts]
    # Citations would link a whole field into one story, so here a story is only a paper with its near-duplicates.
    stories = _named(connect(len(records), links), records, names if meant.spans_events or drafts else {})
    splits = _split_stories(labels, stories, records)
    reserved = {place for place, story in enumerate(stories) if splits.get(story, "train") != "train"}
    first_stage = FirstStage(mined, idf, relation, reserved)
    asking = _few_of_each(labels.related, stories, records) if meant.spans_events else labels.related
    chosen = _sample({place: splits[stories[place]] for place in asking}, records, max_queries)
    queries = []
    for place in track(chosen, "Searching"):
        related, for_training = labels.related[place], place not in reserved
        horizons = _horizons(records[place]) if for_training and takes_votes else [None]
        kin = {stories[each] for each in (place, *related)}
        lists = first_stage.candidates(place, horizons, for_training=for_training)
        for horizon, found in zip(horizons, lists, strict=True):
            doubtful = [each for each in found if stories[each] in kin and each not in related]
            if labels.kind == "weak":
                doubtful += [each for each in found if stories[each] not in kin][:_UNSURE_NEIGHBOURS]
            queries.append(
                Query(
                    place=place,
                    split=splits[stories[place]],
                    story=stories[place],
                    related=related,
                    candidates=[each for each in found if each not in doubtful],
                    doubtful=doubtful,
                    horizon=horizon,
                )
            )
    return replace(mined, queries=sorted(queries, key=lambda query: query.place))


def _few_of_each(places: Iterable[int], stories: Sequence[int], records: Sequence[Record]) -> list[int]:
    """Limit the queries of each story, since one long story would otherwise be most of what is learnt."""
    members: dict[int, list[int]] = defaultdict(list)
    for place in sorted(places, key=lambda place: fingerprint("few", records[place].id)):
        members[stories[place]].append(place)
    return [place for each in members.values() for place in each[:_QUERIES_A_STORY]]


def _sample(splits: dict[int, Split], records: Sequence[Record], size: int | None) -> list[int]:
    shuffled = sorted(splits, key=lambda place: fingerprint("sample", records[place].id))
    return [place for split in _STRICTEST_FIRST for place in [at for at in shuffled if splits[at] == split][:size]]


def _horizons(query: Record) -> list[int | None]:
    """Return the query's two horizons: a library with no references, and one whose newest papers may lack theirs."""
    years_behind = int(fingerprint("horizon", query.id), 16) % (_MOST_YEARS_BEHIND + 1)
    return [0, query.year + 1 - years_behind if query.year else None]


def _named(groups: list[int], records: Sequence[Record], given: Mapping[int, str]) -> list[int]:
    """Number each story after its ``given`` name or first id, so that the same ones are held out as data grows."""
    names: dict[int, int] = {}
    for place in sorted(range(len(records)), key=lambda at: (at not in given, given.get(at, records[at].id))):
        names.setdefault(groups[place], int(fingerprint(given.get(place, records[place].id)), 16))
    return [names[group] for group in groups]


def _split_stories(labels: Labels, stories: list[int], records: Sequence[Record]) -> dict[int, Split]:
    if not labels.splits:
        # Authors cite the past, so the youngest papers are the fair test.
        ages = {stories[place]: -(records[place].year or 0) for place in labels.related}
        groups = [stories[place] for place in labels.related]
        return divide(groups, USUAL_SHARES, ages if labels.kind == "references" else None)
    given: dict[int, set[Split]] = defaultdict(set)
    for place, split in labels.splits.items():
        given[stories[place]].add(split)
    if torn := sum(len(splits) > 1 for splits in given.values()):
        logger.warning("Warning: %d stories or their copies lay in two splits. Each now lies in the later one.", torn)
    settled = {story: min(splits, key=_STRICTEST_FIRST.index) for story, splits in given.items()}
    return {stories[place]: settled.get(stories[place], "train") for place in (*labels.related, *labels.splits)}
