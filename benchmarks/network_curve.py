"""Print what FBC adds on the dev libraries, after it has learnt from so many pairs of so many fields.

Each row trains a new network with the shipped recipe, on the citing sentences of the libraries that only networks see.
"""

import random
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.collection import DEPTH, with_interval
from benchmarks.running import arguments, kept, print_rows
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.ranking.finds import TO_CITE
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.support.hashing import fingerprint
from haystack_fbc_training.data.lists import CandidateList, ListMaker
from haystack_fbc_training.data.mined import load_mined
from haystack_fbc_training.evaluation.metrics import ndcg_at_10
from haystack_fbc_training.fitting.examples import Example, examples_for, whole_example
from haystack_fbc_training.fitting.loop import Trainer
from haystack_fbc_training.fitting.objectives import MatchingObjective
from haystack_fbc_training.fitting.start import starting_point
from haystack_fbc_training.fitting.tuning import export_changes
from haystack_fbc_training.fitting.weighing import Labelled, Table, fit_order
from haystack_fbc_training.recipe import load_recipe
from haystack_fbc_training.vector_cache import VectorCache

_RECIPE = str(Path(__file__).parent.parent / "training" / "checkpoints" / "citations.yaml")
_ASKED = 100
# Some queries have no partner among their best candidates, and teach nothing.
_QUERIES_AN_EXAMPLE = 1.6


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--mined", type=Path, default=Path("runs/mined/papers"), help="Holds a folder for each set.")
    parser.add_argument("--model", default="citations", help="Its signals order the lists. Its FBC is the last row.")
    parser.add_argument("--runs", nargs="*", default=["4000:2", "4000:12"], metavar="PAIRS:FIELDS[:BACKBONE]")
    options = parser.parse_args()
    curve, rows = Curve(options), {}
    for run in [*options.runs, options.model]:
        gains = kept(options.work / f"curve-{fingerprint(run, curve.scorer.identity)}.json", partial(curve.gains, run))
        rows[run] = {name: with_interval(np.array(each)) for name, each in gains.items()}
        print_rows(rows)


@dataclass(frozen=True, eq=False)
class Curve:
    options: Namespace

    @property
    def scorer(self) -> Checkpoint:
        return load_checkpoint(self.options.model)

    def gains(self, run: str) -> dict[str, list[float]]:
        """The network's weight in the score is fitted without the library that is asked."""
        checkpoint = self.scorer if run == self.options.model else self._trained(*run.split(":"))
        matcher, lists, partners = Matcher(checkpoint, Runtime(backend="torch")), [], []
        for source, example in self._dev():
            best = example.only(range(min(DEPTH, len(example.labels))))
            queries = [
                best.query.excerpt(at) if checkpoint.config.reads_excerpts else best.query
                for at in best.chosen.tolist()
            ]
            logits = matcher.pair_logits("fbc", list(zip(queries, best.candidates, strict=True)))[:, 0]
            lists.append(Labelled(source.set_name, {"signals": best.offsets, "fbc": logits}, best.labels))
            partners.append(source.partners)
        weights = {
            name: fit_order(Table([each for each in lists if each.collection != name], ["signals", "fbc"], {}), {})
            for name in {each.collection for each in lists}
        }
        gains = {"FBC adds": [], "FBC alone, less the signals": []}
        for (name, values, labels), count in zip(lists, partners, strict=True):
            mixed = sum(weight * values[signal] for signal, weight in weights[name].items())
            for found, logits in zip(gains.values(), (mixed, values["fbc"]), strict=True):
                found.append(100 * (ndcg_at_10(labels[np.argsort(-logits)], count) - ndcg_at_10(labels, count)))
        return gains

    def _trained(self, pairs: str, fields: str, backbone: str | None = None) -> Checkpoint:
        recipe = load_recipe(_RECIPE, [{"backbone": backbone}] if backbone else [])
        training, start = recipe.trainings["fbc"], replace(starting_point(recipe), idf=self.scorer.idf)
        steps = int(pairs) // (training.batch_size * (1 + training.negatives))
        names = random.Random(0).sample(recipe.network_sets, len(recipe.network_sets))[: int(fields)]
        share = round(_QUERIES_AN_EXAMPLE * steps * training.batch_size / len(names))
        whole = [example for name in names for _, example in self._examples(name, "train", share)]
        training = training.model_copy(update={"epochs": steps, "max_steps": steps})
        objective = MatchingObjective(stage="fbc", reader=Reader(start), training=training, symmetric=False)
        folder = self.options.work / f"curve-{fingerprint(pairs, fields, backbone, self.scorer.identity)}"
        trained = Trainer(start.build("fbc"), objective, training, 0, folder).train(
            examples_for(training, whole, 0), []
        )
        config = start.config.model_copy(update={"light": None})
        return replace(start, config=config, changes={"fbc": export_changes(trained.parameters)})

    def _dev(self) -> list[tuple[CandidateList, Example]]:
        return [pair for name in load_recipe(_RECIPE).held_out_sets for pair in self._examples(name, "dev", _ASKED)]

    @cache  # noqa: B019
    def _examples(self, name: str, split: str, count: int) -> Sequence[tuple[CandidateList, Example]]:
        mined, scorer = load_mined(self.options.mined / name), self.scorer
        embed = VectorCache(scorer.tower, Runtime(), self.options.work)
        maker = ListMaker(mined, Reader(scorer), TO_CITE, signals=True, embed=embed)
        queries = [each for each in mined.of(split) if each.candidates]
        lists = map(maker.list_of, random.Random(0).sample(queries, min(count, len(queries))))
        return [(each, whole_example(replace(each, reads_excerpts=True), scorer.config)) for each in lists]


if __name__ == "__main__":
    main()
