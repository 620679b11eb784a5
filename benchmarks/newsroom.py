"""Measure the service under load, a feed beside it, and precomputed lists. It reads memory from Linux's /proc."""

import json
import os
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks import product
from benchmarks.collection import Collection, read_lines
from benchmarks.running import arguments, print_table
from benchmarks.timing import seconds_for

_PARTS = ("load", "strain", "feed", "links")
_CLIENTS, _QUERIES, _ARRIVALS = 16, 200, 30
_WRITE_KEY = "for the benchmark alone"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--texts", type=int, default=3_000, help="How many are pasted while memory is watched.")
    options = parser.parse_args()
    collection, work = Collection.read(options.data / "news-politics", options.split), options.work
    work.mkdir(parents=True, exist_ok=True)
    folder = product.index(collection.documents, work / collection.name, "news")
    sample = random.Random(0).sample(collection.documents, _QUERIES)
    parts = {
        "load": lambda: _load(folder, sample, 60 * options.minutes),
        "strain": lambda: _strain(folder, collection.documents, options.texts),
        "feed": lambda: _feed(folder, read_lines(options.data / "news-archive" / "documents.jsonl.gz")[:_ARRIVALS]),
        "links": lambda: _links(folder, collection, work),
    }
    for name in options.parts:
        print_table({name: parts[name]()})


def _load(original: Path, sample: list[dict[str, Any]], seconds: float) -> dict[str, str]:
    """Half of the requests name an id, and half bring a text. A writer works all the while.

    A write moves the archive's term counts, so an answer must equal the serial one after one of the three writes.
    """
    bodies = [{"id": e["id"]} if at % 2 else {"text": e["content"], "title": e["title"]} for at, e in enumerate(sample)]
    draft = sample[0] | {"id": "draft", "status": "draft"}
    rows = [draft, draft | {"content": sample[1]["content"]}, {"id": "draft", "deleted": True}]
    shutil.rmtree(folder := original.with_name("loaded"), ignore_errors=True)
    environment = os.environ | {"HAYSTACK_FBC_WRITE_KEY": _WRITE_KEY}
    serving = product.service(shutil.copytree(original, folder), environment, "--standing-filter", "status!=draft")
    with serving as (client, process), ThreadPoolExecutor(_CLIENTS + 1) as pool:
        start, serial = time.monotonic(), []
        for row in rows:
            _write(client, row)
            serial.append([_scores(client.post("/related", json=body).raise_for_status()) for body in bodies])
        alone, end = len(rows) * len(bodies) / (time.monotonic() - start), time.monotonic() + seconds

        def ask(seed: int) -> list[tuple[float, bool, bool]]:
            draw, outcomes = random.Random(seed), []
            while (start := time.monotonic()) < end:
                answer = client.post("/related", json=bodies[at := draw.randrange(len(bodies))])
                is_serial = any(_scores(answer) == state[at] for state in serial)
                outcomes.append((time.monotonic() - start, answer.status_code != 200, not is_serial))
            return outcomes

        clients, memory = [pool.submit(ask, seed) for seed in range(_CLIENTS)], []
        writer = pool.submit(_write_in_turn, client, rows, end)
        for _ in range(5):
            time.sleep(seconds / 5)
            memory.append(_megabytes(process))
        waits, errors, others = np.array([outcome for each in clients for outcome in each.result()]).T
    return {
        "Requests": f"{len(waits):,}",
        "Errors": f"{errors.sum():.0f}",
        "Answers that differ from the serial ones": f"{others.sum():.0f}",
        "Throughput, against one client's": f"{len(waits) / seconds / alone:.2f}",
        "Wait, median and 95th, ms": ", ".join(f"{1e3 * each:.0f}" for each in np.percentile(waits, [50, 95])),
        "Writes, and their median wait in ms": f"{len(writer.result())}, {1e3 * np.median(writer.result()):.0f}",
        "Memory after each fifth, MB": ", ".join(map(str, memory)),
    }


def _scores(answer: httpx.Response) -> list[tuple[str, float]]:
    return [(each["id"], each["score"]) for each in answer.json().get("related", ())]


def _write(client: httpx.Client, row: dict[str, Any]) -> None:
    answer = client.post("/documents", json=row, headers={"X-API-Key": _WRITE_KEY}).raise_for_status()
    assert answer.json()["results"][0]["outcome"] in ("added", "updated", "deleted")


def _write_in_turn(client: httpx.Client, rows: list[dict[str, Any]], end: float) -> list[float]:
    """Write a row a second, and return how long each took."""
    waits, turns = [], cycle(rows)
    while time.monotonic() < end:
        waits.append(seconds_for(partial(_write, client, next(turns))))
        time.sleep(1)
    return waits


def _megabytes(process: int) -> int:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * 4_096 // 2**20


def _strain(folder: Path, documents: list[dict[str, Any]], texts: int) -> dict[str, str]:
    """Time a query alone and under three kinds of strain. Then paste texts of varied length, and watch the memory."""
    draw, book = random.Random(0), " ".join(each["content"] for each in documents).encode("ascii", "ignore").decode()
    titles = {"field": "meta.title", "operator": "not in", "value": [each["title"] for each in documents[:2_000]]}
    with product.service(folder) as (client, process), ThreadPoolExecutor(30) as pool:

        def query(**more: Any) -> float:
            body = {"id": draw.choice(documents)["id"]} | more
            return seconds_for(lambda: client.post("/related", json=body).raise_for_status())

        def hang_up(document: dict[str, Any]) -> None:
            with suppress(httpx.TimeoutException):
                client.post("/related", json={"text": document["content"]}, timeout=0.3)

        seconds = {"A query alone": np.median([query() for _ in range(20)])}
        seconds["With a filter of 2,000 titles"] = np.median([query(filters=titles) for _ in range(5)])
        list(pool.map(hang_up, documents[:30]))
        seconds["Just after 30 clients have hung up"] = query()
        memory = []
        for at in range(1, texts + 1):
            start, length = draw.randrange(len(book) // 2), int(10 ** draw.uniform(1.7, 4.3))
            client.post("/related", json={"text": book[start : start + length]}).raise_for_status()
            memory += [_megabytes(process)] if at % (texts // 6) == 0 else []
        books = [pool.submit(client.post, "/related", json={"text": book[at : at + 3_800_000]}) for at in (0, 9_000)]
        time.sleep(1)
        seconds["Beside two texts of 3.8 MB"] = np.median([query() for _ in range(5)])
        assert all(each.result().is_success for each in books)
    return {f"{name}, ms": f"{1e3 * each:,.0f}" for name, each in seconds.items()} | {
        f"Memory after each sixth of {texts:,} pasted texts, MB": ", ".join(map(str, memory))
    }


def _feed(original: Path, arrivals: list[dict[str, Any]]) -> dict[str, str]:
    shutil.rmtree(folder := original.with_name("fed"), ignore_errors=True)
    command = [product.COMMAND, "index", "-", "--index", shutil.copytree(original, folder)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with product.service(folder) as (client, _), subprocess.Popen(command, text=True, **pipes) as feed:

        def until_found(article: dict[str, Any]) -> None:
            print(json.dumps(article), file=feed.stdin, flush=True)
            ask = partial(client.post, "/related", json={"text": article["content"]})
            while article["id"] not in [each["id"] for each in ask().json()["related"]]:
                assert feed.poll() is None

        next(line for line in feed.stderr if line.startswith("Reading"))
        waits = [seconds_for(partial(until_found, article)) for article in arrivals]
        feed.communicate()
    return {"From a line to a search that finds it, median and worst, s": f"{np.median(waits):.2f}, {max(waits):.2f}"}


def _links(folder: Path, collection: Collection, work: Path) -> dict[str, str]:
    """Both are whole commands. The single queries share one process, and their start is taken out of their time."""
    ids = [each["id"] for each in collection.documents]

    def singly(count: int) -> float:
        (output := work / "singly.run").unlink(missing_ok=True)
        return seconds_for(partial(product.related, folder, ids[:count], output))

    one_by_one = 3 * _QUERIES / (singly(3 * _QUERIES + 1) - singly(1))
    command = [product.COMMAND, "related", "--index", folder, "--all", "--output", work / "links.jsonl"]
    together = len(ids) / seconds_for(partial(subprocess.run, command, check=True, capture_output=True))
    return {
        "Lists a second: --ids, --all": f"{one_by_one:.1f}, {together:.1f}",
        "Ratio": f"{together / one_by_one:.2f}",
    }


if __name__ == "__main__":
    main()
