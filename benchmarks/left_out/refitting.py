"""Fitting the signals' weights again without a collection, and scoring them on that collection's mined lists.

The signals are measured once, and kept until the ranking code changes. So trying other weights takes seconds.
"""

import pickle
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np

import haystack_fbc.ranking
from benchmarks import peers
from benchmarks.collection import Collection
from benchmarks.running import Table, cached
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.models.config import Scorer
from haystack_fbc.ranking.finds import FINDS, SAME_STORY, SAME_SUBJECT, Find
from haystack_fbc.ranking.scoring import LinearScoring, is_list, rank_stage
from haystack_fbc.support.caching import fingerprint
from haystack_fbc_training.data.augment import augment_lists, out_of_domain_lists
from haystack_fbc_training.data.lists import CandidateList, ListMaker
from haystack_fbc_training.data.mined import Mined, load_mined
from haystack_fbc_training.data.preparing import with_features
from haystack_fbc_training.evaluation.metrics import ndcg_at_10
from haystack_fbc_training.fitting.linear import Labelled
from haystack_fbc_training.fitting.stages import fit_signals, with_scorer

# These are fitted and left out together.
_ONE_OUTLET = {"links-18f": "links-digital-gov", "news-politics-stories": "news-stories"}
# Its licence lets nothing that ships be trained on it.
_NEVER_FITTED = ("news-stories-zh",)
_FITTED_QUERIES = 350
# These are the only labelled stories in English, so the later ones stand in for another outlet's.
STORIES = "news-stories"
LATER = {"dev": (date(2018, 1, 1), date(2019, 1, 1)), "test": (date(2019, 1, 1), date.max)}


@dataclass(frozen=True)
class Query:
    id: str
    split: str
    day: int | None
    partners: int
    cases: dict[str, Labelled]
    """Its list with everything known, and with less."""


@dataclass(frozen=True)
class Measured:
    name: str
    find: str
    training: list[tuple[int | None, Labelled]]
    """Each with the day on which its story or event last appears."""
    queries: list[Query]

    @property
    def outlet(self) -> str:
        return outlet_of(self.name)


def outlet_of(name: str) -> str:
    return _ONE_OUTLET.get(name, name)


def signals(options: Namespace) -> Table:
    """Return the signals' nDCG@10 on each news set and linked archive, beside TF-IDF with dates."""
    sets, rows = _measured_sets(options, "[ln]*"), {}
    for find in dict.fromkeys(measured.find for measured in sets):
        same_find = [measured for measured in sets if measured.find == find]
        for own in same_find:
            if own.queries:
                rows[f"{own.name}, {find}"] = _signals_on(own, same_find, options)
    return rows


def _signals_on(own: Measured, sets: Sequence[Measured], options: Namespace) -> dict[str, float]:
    """For dev, the set that is left out gives its train queries too."""
    is_test = options.split == "test"
    queries = [query for query in own.queries if (query.split == "test") == is_test]
    if own.outlet == STORIES:
        start, end = (day.toordinal() for day in LATER[options.split])
        queries = [query for query in (own.queries if is_test else queries) if start <= (query.day or 0) < end]
    lists = [labelled for labelled in _training_for(own, sets, options.split) if is_list(labelled.values)]
    scorer = fit_signals(FINDS[own.find], lists, Scorer())
    row = {case: np.mean([_ndcg(scorer, query, case) for query in queries]) for case in queries[0].cases}
    return row | {"The peer": _peer(options.data / own.name, [query.id for query in queries], options.work)}


def without_outlet(name: str, options: Namespace) -> Path:
    """Return a checkpoint whose weights for ``same-subject`` were fitted without this archive's outlet."""
    if not (folder := options.work / f"without-{name}").exists():
        sets = _measured_sets(options, "links-*")
        own = next(measured for measured in sets if measured.name == name)
        others = [measured.name for measured in sets if measured.outlet != own.outlet]
        if not (file := options.work / "out-of-domain.signals").exists():
            checkpoint = load_checkpoint(options.model)
            archives = [with_features(load_mined(options.mined / measured.name), checkpoint) for measured in sets]
            lists = augment_lists(out_of_domain_lists(archives, checkpoint), 0)
            file.write_bytes(pickle.dumps(_as_labelled(lists)))
        out_of_domain = [labelled for labelled in pickle.loads(file.read_bytes()) if labelled.collection in others]
        scorer = fit_signals(SAME_SUBJECT, _training_for(own, sets, options.split), Scorer(), out_of_domain)
        _save_with(scorer, SAME_SUBJECT, options.model, folder)
    return folder


def without_collection(name: str, find: str, options: Namespace) -> Path:
    """Return a checkpoint whose weights for ``similar`` or ``same-issue`` were fitted on the other collections."""
    if not (folder := options.work / f"{options.model}-without-{name}").exists():
        patterns = ["duplicates-*"] if find == "same-issue" else ["tags-*", "seealso-*"]
        sets = [measured for pattern in patterns for measured in _measured_sets(options, pattern)]
        lists = [labelled for measured in sets if measured.name != name for _, labelled in measured.training]
        _save_with(fit_signals(FINDS[find], lists, Scorer()), FINDS[find], options.model, folder)
    return folder


def on_earlier_stories(options: Namespace) -> Path:
    """Return a checkpoint whose weights for ``same-story`` were fitted on the stories before the split's."""
    if not (folder := options.work / f"earlier-stories-{options.split}").exists():
        sets = _measured_sets(options, "news*-stories")
        scorer = fit_signals(SAME_STORY, _training_for(sets[0], sets, options.split), Scorer())
        _save_with(scorer, SAME_STORY, options.model, folder)
    return folder


def _training_for(own: Measured, sets: Sequence[Measured], split: str) -> list[Labelled]:
    """Return the lists that the scorer of ``own`` may be fitted on."""
    start = LATER[split][0].toordinal()
    return [
        labelled
        for measured in sets
        for day, labelled in measured.training
        if measured.outlet != own.outlet or (own.outlet == STORIES and day and day < start)
    ]


def _save_with(scorer: Scorer, find: Find, model: str, folder: Path) -> None:
    """Save a checkpoint in which ``scorer`` scores ``find``, for the product to be asked with."""
    checkpoint = load_checkpoint(model)
    replace(checkpoint, config=with_scorer(checkpoint.config, find, scorer)).save(folder)


def _measured_sets(options: Namespace, pattern: str) -> list[Measured]:
    folders = sorted(file.parent for file in options.mined.glob(f"{pattern}/mined.json"))
    return [_measured(folder, load_checkpoint(options.model), options.work) for folder in folders]


def _measured(folder: Path, checkpoint: Checkpoint, work: Path) -> Measured:
    code = [file.read_text("utf-8") for file in sorted(Path(haystack_fbc.ranking.__file__).parent.glob("*.py"))]
    key = fingerprint(
        code, checkpoint.idf.identity, checkpoint.config.free_uses, (folder / "mined.json").stat().st_mtime
    )
    if not (file := work / f"{folder.name}-{key}.signals").exists():
        file.write_bytes(pickle.dumps(_measure(load_mined(folder), checkpoint)))
    return pickle.loads(file.read_bytes())


def _measure(mined: Mined, checkpoint: Checkpoint) -> Measured:
    find = mined.find_for("story")
    maker = ListMaker(with_features(mined, checkpoint), checkpoint, find, signals=True)
    train = sorted(mined.of("train"), key=lambda query: fingerprint(mined.records[query.position].id))
    train = train if "stories" in mined.name else train[:_FITTED_QUERIES]
    held_out = [] if mined.name == "news-politics-stories" else [*mined.of("dev"), *mined.of("test")]
    training, queries = [], []
    for turn, query in enumerate(query for query in (*train, *held_out) if query.candidates):
        full = maker.list_of(query)
        days = [day for row in full.kin[: 1 + full.partners] if (day := mined.records[row].day)]
        if query.split == "train" and mined.name not in _NEVER_FITTED:
            training += [(max(days, default=None), labelled) for labelled in _as_labelled(augment_lists([full], turn))]
        if held_out:
            queries.append(Query(full.query.ids[0], query.split, min(days, default=None), full.partners, _cases(full)))
    return Measured(mined.name, find.name, training, queries)


def _cases(full: CandidateList) -> dict[str, Labelled]:
    cases = {"nDCG@10": full, "Without dates": full.without_dates()}
    if full.find.follows_references:
        cases["Without references"] = full.without_references()
    return dict(zip(cases, _as_labelled(case.measured() for case in cases.values()), strict=True))


def _as_labelled(lists: Iterable[CandidateList]) -> list[Labelled]:
    labelled = []
    for candidates in lists:
        values = {name: column.astype(np.float32) for name, column in candidates.values.items()}
        labelled.append(Labelled(candidates.set_name, values, candidates.labels))
    return labelled


def _ndcg(scorer: Scorer, query: Query, case: str) -> float:
    _, values, labels = query.cases[case]
    order = rank_stage(LinearScoring(scorer), "signals", values, np.arange(len(labels))).candidates
    return 100 * ndcg_at_10(labels[order], query.partners)


def _peer(folder: Path, queries: Iterable[str], work: Path) -> float:
    splits = [Collection.read(folder, split) for split in ("train", "dev", "test")]
    related = {id_: partners for split in splits for id_, partners in split.related.items()}
    collection = replace(splits[0], related={id_: related[id_] for id_ in queries if id_ in related})
    file = work / f"{folder.name}-peer-{fingerprint(sorted(collection.related))}.json"
    return collection.ndcg(cached(file, lambda: peers.by_words_and_days(collection))).mean()
