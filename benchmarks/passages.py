"""Print how well citations are found for a draft's paragraphs, in a large library of a field that training saw."""

from pathlib import Path

from benchmarks import product
from benchmarks.collection import with_interval
from benchmarks.drafts import by_paragraph, read_drafts
from benchmarks.running import arguments, print_rows

_SET = "passages-acl"


def main() -> None:
    options = arguments(__doc__).parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    collection, drafts = read_drafts(options.data / _SET, options.split)
    whole = product.index(collection.documents, options.work / _SET, "citations")
    papers = ({name: value for name, value in each.items() if name != "references"} for each in collection.documents)
    folders = {_SET: whole, "Without references": product.index(papers, Path(f"{whole}-bare"), "citations", whole)}
    runs = {name: by_paragraph(drafts, each, Path(f"{each}-{options.split}.run")) for name, each in folders.items()}
    print_rows({name: {"nDCG@10": with_interval(collection.ndcg(run))} for name, run in runs.items()})


if __name__ == "__main__":
    main()
