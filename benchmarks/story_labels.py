"""Write story labels for news-politics, which news-stories is a sample of, for ``haystack-fbc-train mine``.

Each article takes the story and split of the one that stands for its event in news-stories.
"""

import json
from collections import defaultdict
from pathlib import Path

import typer

from benchmarks.collection import read_lines


def story_labels(data: Path) -> list[dict]:
    stories = {row["id"]: row for row in read_lines(data / "news-stories" / "stories.jsonl.gz")}
    return [
        stories[other] | {"id": row["id"]}
        for row in read_lines(data / "news-politics" / "labels.jsonl.gz")
        if (other := next((id_ for id_ in (row["id"], *row["related"]) if id_ in stories), None))
    ]


def years_of_stories(data: Path) -> dict[str, set[int]]:
    """Return the years in which each story's articles of news-stories appeared."""
    dates = {row["id"]: row.get("date") for row in read_lines(data / "news-stories" / "documents.jsonl.gz")}
    years = defaultdict(set)
    for row in read_lines(data / "news-stories" / "stories.jsonl.gz"):
        if dates[row["id"]]:
            years[row["story"]].add(int(dates[row["id"]][:4]))
    return years


def main(data: Path) -> None:
    for row in story_labels(data):
        print(json.dumps(row))


if __name__ == "__main__":
    typer.run(main)
