"""Write story labels for news-politics, which news-stories is a sample of, for ``haystack-fbc-train mine``.

Each article takes the story and split of the one that stands for its event in news-stories.
"""

import gzip
import json
from pathlib import Path

import typer


def rows_of(folder: Path, name: str) -> list[dict]:
    with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def story_labels(data: Path) -> list[dict]:
    stories = {row["id"]: row for row in rows_of(data / "news-stories", "stories")}
    return [
        stories[other] | {"id": row["id"]}
        for row in rows_of(data / "news-politics", "labels")
        if (other := next((id_ for id_ in (row["id"], *row["related"]) if id_ in stories), None))
    ]


def main(data: Path) -> None:
    for row in story_labels(data):
        print(json.dumps(row))


if __name__ == "__main__":
    typer.run(main)
