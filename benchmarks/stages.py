"""Print what each network adds to nDCG@10, on sets that ``mine`` wrote, and how often ``same event`` is right."""

from pathlib import Path

import numpy as np

from benchmarks import product
from benchmarks.accuracy import indexes_of
from benchmarks.collection import Collection
from benchmarks.running import arguments, print_rows
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc_training.data.sources import read_data
from haystack_fbc_training.evaluation.evaluate import evaluate_data


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--mined", type=Path, nargs="*", default=[], help="Each is a set's folder.")
    parser.add_argument("--model", default="news")
    parser.add_argument("--marks", metavar="SET", help="Ask this set of events without its dates.")
    options = parser.parse_args()
    for folder in options.mined:
        rows = {}
        for result in evaluate_data(options.model, read_data([folder]), options.split, Runtime()):
            signals, light, fbc = (result.ranking[stage]["ndcg@10"] for stage in ("signals", "light", "fbc"))
            rows[f"{result.name}, {result.case}"] = {
                "The signals": f"{signals.value:.1f}",
                "The light matcher adds": f"{light - signals:+}",
                "FBC adds": f"{fbc - light:+}",
                "Calibration error, %": f"{result.classifying['fbc']['calibration_error'].value:.1f}",
            }
        print_rows(rows)
    if options.marks:
        collection = Collection.read(options.data / options.marks, options.split)
        print_rows(
            {name: _marks(collection, options.work, *flags) for name, flags in (("FBC", ()), ("--fast", ("--fast",)))}
        )


def _marks(collection: Collection, work: Path, *flags: str) -> dict[str, str]:
    folder = indexes_of(collection, work)[1]
    output = Path(f"{folder}-{collection.split}-marks{''.join(flags)}.run")
    hits = [
        (hit["evidence"]["when"] == "same event", hit["id"] in collection.related[id_])
        for id_, results in product.related(folder, list(collection.related), output, *flags).items()
        for hit in results
    ]
    is_marked, is_labelled = np.array(hits).T
    right = 100 * (is_marked & is_labelled).sum()
    return {
        "Marked results that are labelled so, %": f"{right / max(is_marked.sum(), 1):.1f}",
        "Labelled results that are marked, %": f"{right / is_labelled.sum():.1f}",
    }


if __name__ == "__main__":
    main()
