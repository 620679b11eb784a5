"""Texts that put other facts into one template are neither copies nor one event."""

import json
import random

import pytest

from tests.helpers import related, write_rows

TOWNS = ["Aldren", "Brandon", "Coldwell", "Eastgate", "Hadley", "Kelso", "Mercer", "Oakham"]
DRAW = (
    "The numbers drawn in the county lottery were {}. The top prize was ${} million.\n\n"
    "The draw is shown each evening on the county's own channel. A ticket has six numbers, and can be bought in most "
    "shops until an hour before. Prizes lapse after half a year, and the large ones are paid only at the head office. "
    "Tickets cost $3, or $14 for 5 draws. Players must be 18. The Northern Games Board, at 120 Mill Street, "
    "pays prizes over $750 from 9 to 16 on weekdays, and takes calls on 555 0142."
)
GAME = (
    "{0} overcame {1} {2}-{3} in the schools' league on Friday. The hosts led early and stretched that lead before the "
    "break. Their guests pressed after it, but found no way through, and the last quarter passed without a score. "
    "{0} travels next week, and {1} hopes for better at home."
)


@pytest.fixture
def index(command, own_archive, articles, tmp_path):
    draw, rows = random.Random(0), []
    for day in range(1, 13):
        content = DRAW.format(", ".join(map(str, draw.sample(range(1, 60), 6))), 60 + day)
        rows.append({"id": f"draw-{day}", "title": "Lottery results", "content": content, "date": f"2024-01-{day:02}"})
        facts = *(TOWNS[:2] if day in (1, 12) else draw.sample(TOWNS[2:], 2)), 20 + 2 * day, day
        title, date = "{} beats {} {}-{}".format(*facts), f"2024-{1 + day // 12:02}-01"
        rows.append({"id": f"game-{day}", "title": title, "content": GAME.format(*facts), "date": date})
    wire = articles["ferry-fire"]
    rows += [{"id": f"wire-{at}", "title": f"Ferry fire, {at}", "content": wire.content} for at in ("east", "west")]
    assert command("index", write_rows(tmp_path / "rows.jsonl", *rows), "--index", own_archive)[0] == 0
    return own_archive


@pytest.mark.parametrize("id_", ["draw-5", "game-1"])
def test_they_are_neither_copies_nor_one_event(command, index, id_):
    (event,), (subject,) = (related(command, index, "--id", id_, *find) for find in (["--find", "same-event"], []))
    assert max(each["score"] for each in event["related"]) < 0.5
    evidence = [each["evidence"] for each in subject["related"]]
    assert not any(each["is_copy_of_query"] or each["copy_of"] or each["when"] == "same event" for each in evidence)


def test_a_wire_story_is_still_a_copy(command, index):
    rows = map(json.loads, command("duplicates", "--index", index, "--json")[1].splitlines())
    groups = [set(json.dumps(row).split('"')) for row in rows]
    assert [group for group in groups if {"ferry-fire", "wire-east", "wire-west"} <= group] != []
    assert not any(word.startswith(("draw-", "game-")) for group in groups for word in group)
