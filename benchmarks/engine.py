"""Print nDCG@10 on news-politics in a folder, and on a search engine's index of two shards, which it then deletes."""

import uuid

import httpx

from benchmarks import product
from benchmarks.collection import Collection, with_interval
from benchmarks.running import arguments, print_table


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("server", help="Such as http://localhost:9200")
    options = parser.parse_args()
    collection, work = Collection.read(options.data / "news-politics", options.split), options.work
    work.mkdir(parents=True, exist_ok=True)
    folder, ids = product.index(collection.documents, work / collection.name, "news"), list(collection.related)
    url, settings = f"{options.server}/benchmark-{uuid.uuid4().hex}", {"number_of_shards": 2, "number_of_replicas": 0}
    httpx.put(url, json={"settings": settings}, trust_env=False, timeout=60).raise_for_status()
    try:
        product.run("index", folder.with_suffix(".jsonl"), "--index", url, "--entities", "rules")
        local, remote = (
            collection.ndcg(product.as_run(product.related(index, ids, work / output, *product.SAME_EVENT)))
            for output, index in ((f"{folder.name}-{options.split}.run", folder), (f"engine-{options.split}.run", url))
        )
    finally:
        httpx.delete(url, trust_env=False, timeout=60).raise_for_status()
    figures = {"A folder": local, "Two shards": remote, "Difference": remote - local}
    print_table({"nDCG@10": {name: with_interval(each) for name, each in figures.items()}})


if __name__ == "__main__":
    main()
