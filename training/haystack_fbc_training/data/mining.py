"""Turning a labelled collection into queries, each with the candidates that our own first stage finds."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.idf import Idf, IdfTable
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.duplicates import Duplicates
from haystack_fbc.ranking.finds import SAME_STORY, SAME_SUBJECT
from haystack_fbc.ranking.tables import TermTable
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc.text.fields import as_text
from haystack_fbc_training.console import track
from haystack_fbc_training.data.first_stage import FirstStage
from haystack_fbc_training.data.labels import Labels
from haystack_fbc_training.data.mined import Mined, Query, Record, Split, batch_of
from haystack_fbc_training.data.preparing import prepared
from haystack_fbc_training.data.splits import USUAL_SHARES, connect, divide

logger = logging.getLogger(__name__)

# With no labels, a document's nearest neighbours may well be on its story.
_UNSURE_NEIGHBOURS = 3
_MOST_YEARS_BEHIND = 3
_QUERIES_A_STORY = 16
_COPY_BLOCK, _COPY_NEIGHBOURS = 256, 16
_STRICTEST_FIRST: tuple[Split, ...] = ("test", "dev", "train")


def mine(
    documents: Sequence[FileDocument],
    labels: Labels,
    settings: DigestSettings,
    start: Checkpoint,
    runtime: Runtime,
    name: str,
    *,
    find: FindName | None = None,
    max_queries: int | None = None,
    drafts: Mapping[str, str] | None = None,
) -> Mined:
    """Find the candidates of each labelled document.

    :param max_queries: Use a sample of this many queries from each split.
    :param drafts: For each of the documents that is a passage, the id of its draft.
    """
    if drafts and max_queries:
        documents, labels = _with_fewer_drafts(documents, labels, drafts, max_queries)
    mined = Mined(name=name, kind=labels.kind, find=find, records=[], queries=[], tower=start.tower.identity)
    wanted, (records, vectors) = (
        mined.find_for(start.config.relation),
        prepared(documents, settings, start, runtime),
    )
    if drafts:
        within = {
            document.id: as_text(document.meta.get("paragraph")) or None
            for document in documents
            if document.id in drafts
        }
        records = [replace(record, draft=drafts.get(record.id), paragraph=within.get(record.id)) for record in records]
    takes_votes = wanted.looks_back and any(record.references for record in records)
    if wanted is SAME_SUBJECT:
        records, labels = _as_links(records, labels)
    mined = replace(mined, records=records, vectors=vectors)
    if not start.idf.documents:
        start = replace(start, idf=IdfTable.count((record.digest.term_counts for record in records), 1))
    copies = _find_copies(batch_of(records), vectors, start.idf)
    # Authors reuse their paragraphs, which would chain many drafts into one story.
    links = [pair for pair in copies if not any(records[at].draft for at in pair)]
    if labels.kind != "references":
        links += [(position, other) for position, others in labels.related.items() for other in others]
    names = {at: record.draft or record.id for at, record in enumerate(records)} if drafts else labels.names
    firsts: dict[str, int] = {}
    links += [(at, firsts.setdefault(name, at)) for at, name in names.items() if drafts]
    # Citations would link a whole field into one story, so here a story is only a paper with its near-duplicates.
    stories = _story_numbers(connect(len(records), links), records, names if wanted is SAME_STORY or drafts else {})
    splits = _split_stories(labels, stories, records)
    reserved = {position for position, story in enumerate(stories) if splits.get(story, "train") != "train"}
    first_stage = FirstStage(mined, start, wanted, reserved)
    asking = _few_of_each_story(labels.related, stories, records) if wanted is SAME_STORY else labels.related
    chosen = _sample({position: splits[stories[position]] for position in asking}, records, max_queries)
    queries = []
    for position in track(chosen, "Searching"):
        related, for_training = labels.related[position], position not in reserved
        horizons = _horizons(records[position]) if for_training and takes_votes else [None]
        kin = {stories[row] for row in (position, *related)}
        for horizon in horizons:
            candidates, boilerplate = first_stage.candidates(position, horizon, for_training=for_training)
            doubtful = [row for row in candidates if stories[row] in kin and row not in related]
            if labels.kind == "weak":
                doubtful += [row for row in candidates if stories[row] not in kin][:_UNSURE_NEIGHBOURS]
            queries.append(
                Query(
                    position=position,
                    split=splits[stories[position]],
                    story=stories[position],
                    related=related,
                    candidates=[row for row in candidates if row not in doubtful],
                    doubtful=doubtful,
                    boilerplate=boilerplate,
                    horizon=horizon,
                )
            )
    return replace(mined, queries=sorted(queries, key=lambda query: query.position))


def _find_copies(collection: Batch, vectors: np.ndarray, idf: Idf) -> Iterator[tuple[int, int]]:
    """Yield the rows of each pair of copies, among the documents whose vectors are close.

    No copy may be used as a negative, or land in another split than its original.
    """
    count = min(_COPY_NEIGHBOURS, len(collection))
    for start in track(range(0, len(collection), _COPY_BLOCK), "Looking for copies"):
        nearest = np.argpartition(-(vectors[start : start + _COPY_BLOCK] @ vectors.T), count - 1)[:, :count]
        for own, others in enumerate(nearest, start):
            duplicates = Duplicates(TermTable(collection.take([own, *others]), idf))
            for other in others[duplicates.copies_of_query(others != own)].tolist():
                yield own, other


def _with_fewer_drafts(
    documents: Sequence[FileDocument], labels: Labels, drafts: Mapping[str, str], wanted: int
) -> tuple[list[FileDocument], Labels]:
    """Keep only as many whole drafts of each split as hold the ``wanted`` queries. Embedding the rest takes long."""
    sizes, chosen = Counter[Split | None](), set()
    owners = {at: drafts[documents[at].id] for at in labels.related if documents[at].id in drafts}
    for at in sorted(owners, key=lambda at: fingerprint("sample", owners[at])):
        if sizes[labels.splits.get(at)] < wanted:
            chosen.add(owners[at])
        sizes[labels.splits.get(at)] += 1
    kept = [at for at, document in enumerate(documents) if document.id not in drafts or drafts[document.id] in chosen]
    return [documents[at] for at in kept], labels.only(kept)


def _as_links(records: Sequence[Record], labels: Labels) -> tuple[list[Record], Labels]:
    """The labels are the archive's own links. Only those to what had appeared are asked for."""
    linking = [
        replace(
            record,
            references=tuple(sorted({*record.references, *(records[to].id for to in labels.related.get(at, ()))})),
        )
        for at, record in enumerate(records)
    ]
    earlier = {
        at: [to for to in targets if (records[to].day or 0) <= (records[at].day or math.inf)]
        for at, targets in labels.related.items()
    }
    return linking, replace(labels, related={at: targets for at, targets in earlier.items() if targets})


def _few_of_each_story(positions: Iterable[int], stories: Sequence[int], records: Sequence[Record]) -> list[int]:
    """Limit the queries of each story, since one long story would otherwise be most of what is learnt."""
    members: dict[int, list[int]] = defaultdict(list)
    for position in sorted(positions, key=lambda position: fingerprint("few", records[position].id)):
        members[stories[position]].append(position)
    return [position for own in members.values() for position in own[:_QUERIES_A_STORY]]


def _sample(splits: dict[int, Split], records: Sequence[Record], size: int | None) -> list[int]:
    shuffled = sorted(splits, key=lambda position: fingerprint("sample", records[position].id))
    return [
        position for split in _STRICTEST_FIRST for position in [at for at in shuffled if splits[at] == split][:size]
    ]


def _horizons(query: Record) -> list[int | None]:
    """Return the query's two horizons: a library with no references, and one whose newest papers may lack theirs."""
    years_behind = int(fingerprint("horizon", query.id), 16) % (_MOST_YEARS_BEHIND + 1)
    return [0, query.year + 1 - years_behind if query.year else None]


def _story_numbers(groups: list[int], records: Sequence[Record], stated: Mapping[int, str]) -> list[int]:
    """Number each story after its ``given`` name or first id, so that the same ones are held out as data grows."""
    names: dict[int, int] = {}
    for position in sorted(range(len(records)), key=lambda at: (at not in stated, stated.get(at, records[at].id))):
        names.setdefault(groups[position], int(fingerprint(stated.get(position, records[position].id)), 16))
    return [names[group] for group in groups]


def _split_stories(labels: Labels, stories: list[int], records: Sequence[Record]) -> dict[int, Split]:
    if not labels.splits:
        # Authors cite the past, so the youngest papers are the fair test.
        ages = {
            stories[position]: -(records[position].day or 365 * (records[position].year or 0))
            for position in labels.related
        }
        groups = [stories[position] for position in labels.related]
        return divide(groups, USUAL_SHARES, ages if labels.kind == "references" else None)
    stated: dict[int, set[Split]] = defaultdict(set)
    for position, split in labels.splits.items():
        stated[stories[position]].add(split)
    if torn := sum(len(splits) > 1 for splits in stated.values()):
        logger.warning("Warning: %d stories or their copies lay in two splits. Each now lies in the later one.", torn)
    settled = {story: min(splits, key=_STRICTEST_FIRST.index) for story, splits in stated.items()}
    return {
        stories[position]: settled.get(stories[position], "train") for position in (*labels.related, *labels.splits)
    }
