"""Print nDCG@10 for the product and its peers on each labelled collection. Run it again to go on."""

import random
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import peers, product
from benchmarks.collection import Collection, Run, with_interval
from benchmarks.running import arguments, kept, print_table

SETS = ("news-politics", "news-local", "papers-ml", "papers-physics")

_CROSS_ENCODED_QUERIES = 100


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--dtype", default="float32", help="The peers' networks run in this. Try bfloat16.")
    parser.add_argument("--only", choices=("peers", "ours"))
    options = parser.parse_args()
    columns = {}
    for name in options.sets:
        collection = Collection.read(options.data / name, options.split)
        options.work.mkdir(parents=True, exist_ok=True)
        runs: dict[str, Run] = {}
        if options.only != "ours":
            runs |= _peers(collection, options.work, options.dtype)
        if options.only != "peers":
            runs |= _ours(collection, options.work)
        columns[name] = {row: with_interval(collection.ndcg(run)) for row, run in runs.items()}
        print(name, columns[name], file=sys.stderr)
    print_table(columns)


def _peers(collection: Collection, work: Path, dtype: str) -> dict[str, Run]:
    name = f"{collection.name}-{collection.split}-{dtype}"
    runs = kept(work / f"{name}-peers.json", lambda: peers.search(collection, work, dtype))
    # The cross-encoder takes seconds a query.
    sample = random.Random(0).sample(sorted(collection.related), min(_CROSS_ENCODED_QUERIES, len(collection.related)))
    hybrid = {query: runs["Usual hybrid"][query] for query in sample}
    reranked = kept(work / f"{name}-cross-encoder.json", lambda: peers.cross_encode(collection, hybrid, dtype))
    return runs | {f"Usual hybrid, on {len(sample)} queries": hybrid, "The same, then the cross-encoder": reranked}


def indexes_of(collection: Collection, work: Path) -> tuple[Path, Path]:
    """Return an index of the collection, and one of its text only."""
    preset, field = ("citations", "references") if collection.is_papers else ("news", "date")
    whole = product.index(collection.documents, work / collection.name, preset)
    bare = ({name: value for name, value in each.items() if name != field} for each in collection.documents)
    return whole, product.index(bare, work / f"{collection.name}-bare", preset, whole)


def _ours(collection: Collection, work: Path) -> Iterator[tuple[str, Run]]:
    documents, ids = collection.documents, list(collection.related)

    def ask(folder: Path, queries: Any) -> Run:
        output, find = (
            work / f"{folder.name}-{collection.split}.run",
            () if collection.is_papers else product.SAME_EVENT,
        )
        return product.as_run(product.related(folder, queries, output, *find))

    whole, bare = indexes_of(collection, work)
    yield "haystack-fbc", ask(whole, ids)
    yield "haystack-fbc, text only", ask(bare, ids)
    if collection.is_papers:
        thin = (each | {"content": ""} if zlib.crc32(each["id"].encode()) % 2 else each for each in documents)
        # The library is thin, but the author has written an abstract.
        queries = [each for each in documents if each["id"] in collection.related]
        folder = product.index(thin, work / f"{collection.name}-thin", "citations", whole)
        yield "haystack-fbc, half the abstracts removed", ask(folder, queries)


if __name__ == "__main__":
    main()
