"""Write made-up reviews for ``haystack-fbc-train mine``, each with a small library of its own.

A review joins the paragraphs of many drafts of passages-acl. Its library has what they cite and little else, and no
references. The train reviews take only drafts that the citations recipes hold out from the networks.
"""

import random
from collections import defaultdict
from pathlib import Path

import typer

from benchmarks.collection import read_lines
from benchmarks.product import write_lines
from haystack_fbc.support.hashing import fingerprint
from haystack_fbc_training.data.splits import is_held_out
from haystack_fbc_training.recipe import load_recipe

_REVIEWS = {"train": 4, "dev": 2}
_DRAFTS_A_REVIEW = 70
_UNCITED = 100
_OPENING = {
    "title": "Progress and problems in natural language processing",
    "content": "We review how computers analyse and produce human language, and what statistical learning has changed "
    "in that field. We describe the main tasks, the methods and the data, and the problems that remain open.",
}


def main(data: Path, output: Path) -> None:
    folder, share = data / "passages-acl", load_recipe("citations-tower").held_out
    labels = {row["id"]: row for row in read_lines(folder / "labels.jsonl.gz")}
    papers = {row["id"]: row for row in read_lines(folder / "documents.jsonl.gz")}
    drafts: dict[str, dict[str, list[dict]]] = defaultdict(lambda: defaultdict(list))
    for passage in read_lines(folder / "passages.jsonl.gz"):
        split = labels[passage["id"]]["split"]
        if split != "train" or is_held_out(int(fingerprint(passage["draft"]), 16), share):
            drafts[split][passage["draft"]].append(passage)
    draw = random.Random(0)
    for split, count in _REVIEWS.items():
        shuffled = draw.sample(list(drafts[split].values()), len(drafts[split]))
        for number in range(count):
            name = f"review-{split}-{number + 1}"
            passages = [each for draft in shuffled[number::count][:_DRAFTS_A_REVIEW] for each in draft]
            ids = {id_ for each in passages for id_ in labels[each["id"]]["related"]}
            ids = ids.union(draw.sample(sorted(papers), _UNCITED)) - {each["draft"] for each in passages}
            year = max(each["date"] for each in passages)
            (output / name).mkdir(parents=True, exist_ok=True)
            write_lines(output / name / "documents.jsonl", (papers[id_] | {"references": []} for id_ in sorted(ids)))
            write_lines(output / name / "labels.jsonl", (labels[each["id"]] for each in passages))
            parts = [{"id": name, **_OPENING}, *passages]
            write_lines(output / name / "passages.jsonl", (each | {"draft": name, "date": year} for each in parts))


if __name__ == "__main__":
    typer.run(main)
