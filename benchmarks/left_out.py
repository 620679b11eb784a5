"""Print nDCG@10 for the signals on each news set and linked archive, with its outlet left out of the fit.

The signals are measured once, and kept until the ranking code changes. So trying other weights takes seconds.
"""

import pickle
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np

import haystack_fbc.ranking
from benchmarks import peers
from benchmarks.collection import DEPTH, Collection
from benchmarks.running import arguments, kept, print_rows
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.models.config import Scorer
from haystack_fbc.ranking.finds import FINDS, SAME_ISSUE, SAME_STORY, SAME_SUBJECT, Find
from haystack_fbc.ranking.scoring import LinearScoring, is_list, rank_stage
from haystack_fbc.support.caching import fingerprint
from haystack_fbc_training.data.augment import augment_lists, out_of_domain_lists
from haystack_fbc_training.data.lists import CandidateList, ListMaker
from haystack_fbc_training.data.mined import Mined, load_mined
from haystack_fbc_training.data.preparing import with_features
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
class Asked:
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
    asked: list[Asked]

    @property
    def outlet(self) -> str:
        return outlet_of(self.name)


def outlet_of(name: str) -> str:
    return _ONE_OUTLET.get(name, name)


def main() -> None:
    options = fitting_arguments(__doc__).parse_args()
    sets = measured_sets(options, "[ln]*")
    for name in dict.fromkeys(each.find for each in sets):
        find, own = FINDS[name], [each for each in sets if each.find == name]
        scores = left_out(find, own, options.split)
        rows = {
            name: {case: f"{np.mean(list(each.values())):.1f}" for case, each in cases.items()}
            for name, cases in scores.items()
        }
        print_rows(
            {
                name: row | {"The peer": _peer(options.data / name, scores[name][find.name], options.work)}
                for name, row in rows.items()
            }
        )


def fitting_arguments(description: str | None) -> ArgumentParser:
    parser = arguments(description)
    parser.add_argument("--mined", type=Path, default=Path("runs/mined/news"), help="Holds a folder for each set.")
    parser.add_argument("--model", default="news", help="Its tower and its term counts are used.")
    return parser


def measured_sets(options: Namespace, pattern: str) -> list[Measured]:
    folders = sorted(each.parent for each in options.mined.glob(f"{pattern}/mined.json"))
    return [_measured(folder, load_checkpoint(options.model), options.work) for folder in folders]


def training_for(own: Measured, sets: Sequence[Measured], split: str) -> list[Labelled]:
    """Return the lists that the scorer of ``own`` may be fitted on."""
    start = LATER[split][0].toordinal()
    return [
        labelled
        for each in sets
        for day, labelled in each.training
        if each.outlet != own.outlet or (own.outlet == STORIES and day and day < start)
    ]


def fitted_without_outlet(name: str, options: Namespace) -> Path:
    """Return a checkpoint whose weights for ``same-subject`` were fitted without this archive's outlet."""
    if not (folder := options.work / f"without-{name}").exists():
        sets = measured_sets(options, "links-*")
        own = next(each for each in sets if each.name == name)
        others = [each.name for each in sets if each.outlet != own.outlet]
        if not (file := options.work / "out-of-domain.signals").exists():
            checkpoint = load_checkpoint(options.model)
            archives = [with_features(load_mined(options.mined / each.name), checkpoint) for each in sets]
            lists = augment_lists(out_of_domain_lists(archives, checkpoint), 0)
            file.write_bytes(pickle.dumps(as_labelled(lists)))
        out_of_domain = [each for each in pickle.loads(file.read_bytes()) if each.collection in others]
        scorer = fit_signals(SAME_SUBJECT, training_for(own, sets, options.split), Scorer(), out_of_domain)
        saved_with(scorer, SAME_SUBJECT, options.model, folder)
    return folder


def fitted_without_collection(name: str, find: Find, options: Namespace) -> Path:
    """Return a checkpoint whose weights for ``similar`` or ``same-issue`` were fitted on the other collections."""
    if not (folder := options.work / f"{options.model}-without-{name}").exists():
        patterns = ["duplicates-*"] if find is SAME_ISSUE else ["tags-*", "seealso-*"]
        others = [each for pattern in patterns for each in measured_sets(options, pattern) if each.name != name]
        scorer = fit_signals(find, [labelled for each in others for _, labelled in each.training], Scorer())
        saved_with(scorer, find, options.model, folder)
    return folder


def fitted_on_earlier_stories(options: Namespace) -> Path:
    """Return a checkpoint whose weights for ``same-story`` were fitted on the stories before the split's."""
    if not (folder := options.work / f"earlier-stories-{options.split}").exists():
        sets = measured_sets(options, "news*-stories")
        scorer = fit_signals(SAME_STORY, training_for(sets[0], sets, options.split), Scorer())
        saved_with(scorer, SAME_STORY, options.model, folder)
    return folder


def saved_with(scorer: Scorer, find: Find, model: str, folder: Path) -> Path:
    """Save a checkpoint in which ``scorer`` scores ``find``, for the product to be asked with."""
    checkpoint = load_checkpoint(model)
    replace(checkpoint, config=with_scorer(checkpoint.config, find, scorer)).save(folder)
    return folder


def _measured(folder: Path, checkpoint: Checkpoint, work: Path) -> Measured:
    code = [each.read_text("utf-8") for each in sorted(Path(haystack_fbc.ranking.__file__).parent.glob("*.py"))]
    key = fingerprint(
        code, checkpoint.idf.identity, checkpoint.config.free_uses, (folder / "mined.json").stat().st_mtime
    )
    if not (file := work / f"{folder.name}-{key}.signals").exists():
        work.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(_measure(load_mined(folder), checkpoint)))
    name, find, training, asked = pickle.loads(file.read_bytes())
    return Measured(name, find, training, [Asked(*each) for each in asked])


def left_out(find: Find, sets: Sequence[Measured], split: str) -> dict[str, dict[str, dict[str, float]]]:
    """Return each query's nDCG@10, by set and by case. For dev, a set that is left out gives its train queries too."""
    scores, fitted = {}, dict[str, Scorer]()
    for own in (each for each in sets if each.asked):
        asked = [each for each in own.asked if (each.split == "test") == (split == "test")]
        if own.outlet == STORIES:
            start, end = (each.toordinal() for each in LATER[split])
            asked = [each for each in (own.asked if split == "test" else asked) if start <= (each.day or 0) < end]
        if own.outlet not in fitted:
            lists = [each for each in training_for(own, sets, split) if is_list(each.values)]
            fitted[own.outlet] = fit_signals(find, lists, Scorer())
        scores[own.name] = {
            case: {each.id: ndcg(fitted[own.outlet], each, case) for each in asked} for case in asked[0].cases
        }
    return scores


def ndcg(scorer: Scorer, asked: Asked, case: str) -> float:
    _, values, labels = asked.cases[case]
    best = rank_stage(LinearScoring(scorer), "signals", values, np.arange(len(labels))).candidates[:DEPTH]
    gains = 1 / np.log2(np.arange(DEPTH) + 2)
    return 100 * float(labels[best] @ gains[: len(best)] / gains[: asked.partners].sum())


def _measure(mined: Mined, checkpoint: Checkpoint) -> tuple[object, ...]:
    find = mined.find_for("story")
    maker = ListMaker(with_features(mined, checkpoint), checkpoint, find, signals=True)
    train = sorted(mined.of("train"), key=lambda each: fingerprint(mined.records[each.position].id))
    train = train if "stories" in mined.name else train[:_FITTED_QUERIES]
    others = [] if mined.name == "news-politics-stories" else [*mined.of("dev"), *mined.of("test")]
    training, asked = [], []
    for turn, query in enumerate(each for each in (*train, *others) if each.candidates):
        full = maker.list_of(query)
        days = [day for row in full.kin[: 1 + full.partners] if (day := mined.records[row].day)]
        if query.split == "train" and mined.name not in _NEVER_FITTED:
            training += [(max(days, default=None), each) for each in as_labelled(augment_lists([full], turn))]
        if others:
            asked.append((full.query.ids[0], query.split, min(days, default=None), full.partners, _cases(full)))
    return mined.name, find.name, training, asked


def _cases(full: CandidateList) -> dict[str, Labelled]:
    cases = {full.find.name: full, "Without dates": full.without_dates()}
    if full.find.follows_references:
        cases["Without references"] = full.without_references()
    lists = (each.measured() for each in cases.values())
    return dict(zip(cases, as_labelled(lists), strict=True))


def as_labelled(lists: Iterable[CandidateList]) -> list[Labelled]:
    return [
        Labelled(each.set_name, {name: column.astype(np.float32) for name, column in each.values.items()}, each.labels)
        for each in lists
    ]


def _peer(folder: Path, queries: Iterable[str], work: Path) -> str:
    every = [Collection.read(folder, split) for split in ("train", "dev", "test")]
    related = {id_: partners for each in every for id_, partners in each.related.items()}
    asked = replace(every[0], related={id_: related[id_] for id_ in queries if id_ in related})
    run = kept(
        work / f"{folder.name}-peer-{fingerprint(sorted(asked.related))}.json", lambda: peers.by_words_and_days(asked)
    )
    return f"{asked.ndcg(run).mean():.1f}"


if __name__ == "__main__":
    main()
