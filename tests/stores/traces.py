"""Two archives that differ only in hidden documents."""

import json

from haystack import Document

from haystack_fbc import load_pipeline
from tests.helpers import ROOT

SECRET_WORD, WALLED_WORD = "Zyxwold", "Quillonby"
HIDING = [
    {"status": "Draft"},
    {"draft": True},
    {"published": False},
    {"embargo": "2999-01-01T00:00:00Z"},
    {"date": "2999-01-01"},
    {"expiryDate": "2020-01-01"},
    {"status": "publish", "type": "form"},
    {"password": "x"},
]


def archives(chance):
    """The hidden ones are near copies of public ones, so each would rank high."""
    rows = list(map(json.loads, (ROOT / "examples" / "articles.jsonl").read_text("utf-8").splitlines()))
    ferries = [row for row in rows if row["id"].startswith("ferry")]
    for row in ferries:
        row["references"] = ["hidden-0", "tram-vote"]
    text = " ".join(f"{WALLED_WORD} said: {part}." for part in ferries[1]["content"].split(". "))
    rows.append(ferries[1] | {"id": "walled", "title": "The ferry fire", "content": text, "visibility": "paid"})
    mixed = list(rows)
    for at, fields in enumerate(HIDING * 2):
        like = chance.choice(ferries if at < len(HIDING) else rows[:-1])
        hidden = like | {"id": f"hidden-{at}", "content": f"{SECRET_WORD} knew. {like['content']}"} | fields
        mixed.insert(chance.randrange(len(mixed)), hidden)
    return rows, mixed


def indexed(rows, index, preset="news"):
    pipeline = load_pipeline(f"{preset}-indexing", index=index, entities="rules")
    # One at a time, since a vector's last digits depend on its batch.
    for row in rows:
        pipeline.run({"documents": [Document.from_dict(row)]})
    pipeline.close()
    return index
