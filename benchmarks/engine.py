"""Print nDCG@10 on news-politics in a folder, and on a search engine's index of two shards, which it then deletes."""

import subprocess
import sys
import uuid

from benchmarks import product
from benchmarks.collection import Collection, with_interval
from benchmarks.running import arguments, print_rows
from haystack_fbc.engines.connection import Connection
from haystack_fbc.engines.urls import store_at

_TWO_SHARDS = {"settings": {"number_of_shards": 2, "number_of_replicas": 0}}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("server", help="Such as http://localhost:9200")
    options = parser.parse_args()
    collection, work = Collection.read(options.data / "news-politics", options.split), options.work
    work.mkdir(parents=True, exist_ok=True)
    folder, ids = product.index(collection.documents, work / collection.name, "news"), list(collection.related)
    results = {"A folder": product.related(folder, ids, work / f"{folder.name}-{options.split}.run")}
    for name in ("Our mapping", "Another's index, read only"):
        url = f"{options.server}/benchmark-{uuid.uuid4().hex}"
        connection = Connection(store_at(url))
        connection.call("indices.create", body=_TWO_SHARDS)
        try:
            if name == "Our mapping":
                subprocess.run(
                    [product.COMMAND, "index", folder.with_suffix(".jsonl"), "--index", url, "--entities", "rules"],
                    check=True,
                    stdout=sys.stderr,
                )
            else:
                connection.bulk(
                    {"_index": connection.index, "_id": each["id"], "_source": each} for each in collection.documents
                )
            results[name] = product.related(url, ids, work / f"engine-{len(results)}-{options.split}.run")
        finally:
            connection.call("indices.delete")
    scores = {name: collection.ndcg(product.as_run(each)) for name, each in results.items()}
    print_rows(
        {
            name: {"nDCG@10": with_interval(each), "Against the folder": with_interval(each - scores["A folder"])}
            for name, each in scores.items()
        }
    )


if __name__ == "__main__":
    main()
