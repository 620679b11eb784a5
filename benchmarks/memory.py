"""Print the service's memory while texts of 50 to 20,000 characters are pasted. It reads Linux's /proc."""

import random
from pathlib import Path

from benchmarks import product
from benchmarks.collection import Collection
from benchmarks.running import arguments, print_rows


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--texts", type=int, default=3_000)
    options = parser.parse_args()
    collection = Collection.read(options.data / "news-politics", options.split)
    folder = product.index(collection.documents, options.work / collection.name, "news")
    draw, book, rows = random.Random(0), " ".join(collection.texts).encode("ascii", "ignore").decode(), {}
    with product.service(folder) as (client, process):
        for count in range(1, options.texts + 1):
            start, length = draw.randrange(len(book) // 2), int(10 ** draw.uniform(1.7, 4.3))
            client.post("/related", json={"text": book[start : start + length]}).raise_for_status()
            if count % max(options.texts // 6, 1) == 0:
                rows[f"After {count:,} texts"] = {"Memory, MB": str(_megabytes(process))}
    print_rows(rows)


def _megabytes(process: int) -> int:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * 4_096 // 2**20


if __name__ == "__main__":
    main()
