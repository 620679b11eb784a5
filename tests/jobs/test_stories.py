import json

import pytest
from haystack import Document, Pipeline

from haystack_fbc import FBCError, FBCRanker, StoryGrouper, load_pipeline
from haystack_fbc.jobs.stories import assign_stories
from tests.helpers import found, related

STORY = ("--find", "same-story")
HIDING = ("--standing-filter", "date!=2025-01-21")


def lines(command, name, index, *arguments):
    code, output, messages = command(name, "--index", index, "--json", *arguments)
    assert code == 0, messages
    return [json.loads(line) for line in output.splitlines()]


def stories_by_id(rows):
    return {id_: row["story"] for row in rows for id_ in row["documents"]}


def test_a_story_query_finds_the_start_of_the_story_and_says_when_each_result_is(command, archive):
    (answer,) = related(command, archive, "--id", "museum-found", *STORY, "--min-score", 0.5)
    assert {"museum-theft", "museum-alarm"} <= set(found(answer))
    (answer,) = related(command, archive, "--id", "ferry-fire", *STORY)
    when = {each["id"]: each["evidence"]["when"] for each in answer["related"]}
    assert (when["ferry-rescue"], when["ferry-fares"]) == ("same event", "earlier")


def test_one_per_event_leaves_out_the_querys_event_and_fills_the_list(command, archive):
    (answer,) = related(command, archive, "--id", "ferry-fire", *STORY, "--one-per-event", "--top-k", 8)
    assert len(found(answer)) == 8
    assert "ferry-rescue" not in found(answer)
    assert (
        command("related", "--index", archive, "--id", "ferry-fire", "--find", "same-event", "--one-per-event")[0] == 2
    )


def test_a_report_some_days_on_is_a_follow_up_unless_it_is_a_copy(command, own_archive, feed, articles):
    fire = articles["ferry-fire"]
    feed(
        {"id": "ferry-rescue", "date": "2025-03-08"},
        {"id": "wire", "title": "Ship ablaze", "content": fire.content, "date": "2025-03-08"},
    )
    (answer,) = related(command, own_archive, "--id", "ferry-fire", *STORY)
    when = {each["id"]: each["evidence"]["when"] for each in answer["related"]}
    assert (when["ferry-rescue"], when["wire"]) == ("later", "same event")


def test_the_pipeline_takes_find_as_an_input(command, archive):
    (answer,) = related(command, archive, "--id", "museum-found", *STORY, "--top-k", 3)
    ranked = load_pipeline("news", index=archive).run({"query_id": "museum-found", "find": "same-story", "top_k": 3})
    assert [each.id for each in ranked["ranker"]["documents"]] == found(answer)


def test_a_checkpoint_says_what_it_can_find():
    with pytest.raises(FBCError, match="can find to-cite or similar, and not 'same-story'"):
        FBCRanker("citations", find="same-story").run("A query.", [Document(content="A paper.")])


def test_a_second_run_of_stories_places_only_what_is_new_and_keeps_the_ids(command, own_archive, feed, articles):
    rows = lines(command, "stories", own_archive)
    first = stories_by_id(rows)
    assert sum(len(row["documents"]) for row in rows) == len(first) == len(articles)
    assert first["museum-theft"] == first["museum-alarm"] != first["nurses-strike"]
    theft = articles["museum-theft"]
    feed(
        {"id": "again", "title": "Raid", "content": theft.content, "date": "2025-01-20"},
        {"id": "cup-final", "deleted": 1},
    )
    assert "Placed now: 1. Kept in place: 29." in command("stories", "--index", own_archive)[2]
    del first["cup-final"]
    assert stories_by_id(lines(command, "stories", own_archive)) == first | {"again": first["museum-theft"]}


def test_changed_articles_take_their_old_id_again_and_old_stories_never_merge():
    assert assign_stories({"a": {"b": 0.9}, "b": {"a": 0.9}}, {}, {"a": "old", "b": "old"}) == {"a": "old", "b": "old"}
    assert assign_stories({"c": {"a": 0.9, "b": 0.8}}, {"a": "1", "b": "2"}, {}) == {"a": "1", "b": "2", "c": "1"}


def test_a_state_file_that_is_something_else_is_left_alone(command, archive, tmp_path):
    (file := tmp_path / "notes.json").write_text("my notes")
    code, _, messages = command("stories", "--index", archive, "--state", file)
    assert (code, file.read_text(), "is damaged" in messages) == (1, "my notes", True)


def test_a_timeline_is_in_order_and_each_event_has_a_sentence_of_its_article(command, archive, articles, tmp_path):
    (timeline,) = lines(command, "timeline", archive, "--id", "museum-found")
    events = timeline["events"]
    assert "museum-theft" in events[0]["documents"]
    assert [each["date"] for each in events] == sorted(each["date"] for each in events)
    assert all(each["sentence"] in articles[each["id"]].content for each in events)
    assert command("timeline", "--index", archive, "--id", "museum-found", "--html", tmp_path / "page.html")[0] == 0
    assert (tmp_path / "page.html").read_text("utf-8").count('<li id="event-') == len(events)


def test_a_timeline_is_the_same_from_any_of_its_articles(command, archive):
    events = lines(command, "timeline", archive, "--id", "ferry-fire", "--top-k", 2)[0]["events"]
    whole = lines(command, "timeline", archive, "--id", "ferry-fire")[0]["events"]
    assert len(whole) > len(events)
    for id_ in (id_ for each in whole for id_ in each["documents"]):
        assert lines(command, "timeline", archive, "--id", id_, "--top-k", 2)[0]["events"] == events


def test_a_milestone_is_what_later_articles_recall_and_no_opinion(command, own_archive, feed):
    at = "at the Orlen Weir in Tavish Vale"
    texts = {
        "Orlen Weir is repainted": f"Workers repainted the rails {at}, the council said.",
        "Orlen Weir bursts and floods forty homes": f"A burst {at} flooded forty homes, the council said.",
        "Opinion: Orlen Weir bursts, floods forty homes and shames us": f"I think we must do better {at}. Why not?",
        "Orlen Weir gets a car park": f"A car park opened {at}, the council said.",
        "Orlen Weir inquiry opens": f"An inquiry opened {at}. The weir burst and flooded forty homes.",
        "Orlen Weir owner is fined": f"The owner was fined {at}. The weir burst and flooded forty homes.",
    }
    feed(
        *({"id": f"w{n}", "title": it, "content": texts[it], "date": f"2024-0{n + 1}-01"} for n, it in enumerate(texts))
    )
    (timeline,) = lines(command, "timeline", own_archive, "--id", "w3", "--top-k", 1)
    assert [each["id"] for each in timeline["events"]] == ["w1"]


@pytest.mark.parametrize(
    "furniture",
    [
        "Glassblowers of Tarn win the Mayfield Prize at the town hall in Tarn, June 3, 2025.",
        'poster="https://example.org/tarn.jpg" Glassblowers of Tarn win the Mayfield Prize at the town hall.',
        "Glassblowers of Tarn win the Mayfield Prize and are given a party at the town hall",
    ],
)
def test_a_timeline_quotes_prose_and_no_caption_or_markup(command, own_archive, feed, furniture):
    prose = "The judges said that no other workshop in Tarn had kept the old methods alive for so long."
    feed({"id": "glass", "title": "Glassblowers of Tarn win Mayfield Prize", "content": f"{furniture}\n\n{prose}"})
    (timeline,) = lines(command, "timeline", own_archive, "--id", "glass")
    assert [each["sentence"] for each in timeline["events"] if each["id"] == "glass"] == [prose]


def test_nothing_of_a_hidden_article_is_shown(command, own_archive):
    assert "museum-alarm" in stories_by_id(lines(command, "stories", own_archive))
    shown = lines(command, "stories", own_archive, *HIDING)
    shown += lines(command, "timeline", own_archive, "--id", "museum-found", *HIDING)
    assert "museum-theft" in json.dumps(shown)
    assert "museum-alarm" not in json.dumps(shown)
    assert "Roof alarm had been off" not in json.dumps(shown)
    assert command("timeline", "--index", own_archive, "--id", "museum-alarm", *HIDING)[0] == 1


def test_duplicates_lists_copies_alone(command, own_archive, feed, articles):
    assert lines(command, "duplicates", own_archive) == []
    feed({"id": "wire", "title": "Ship ablaze", "content": articles["ferry-fire"].content, "date": "2025-03-05"})
    assert [row["documents"] for row in lines(command, "duplicates", own_archive)] == [["ferry-fire", "wire"]]
    assert lines(command, "duplicates", own_archive, "--standing-filter", "date<2025-03-05") == []


def test_the_component_groups_documents_and_keeps_the_ids_that_they_bring(articles):
    pipeline = Pipeline()
    pipeline.add_component("grouper", StoryGrouper())
    grouper = Pipeline.loads(pipeline.dumps()).get_component("grouper")
    earlier = grouper.run([each for id_, each in articles.items() if id_ != "museum-alarm"])
    first = stories_by_id(earlier["stories"])
    assert {each.id: each.meta["fbc_story"] for each in earlier["documents"]} == first
    later = grouper.run([*earlier["documents"], articles["museum-alarm"]])
    assert stories_by_id(later["stories"]) == first | {"museum-alarm": first["museum-theft"]}
    assert grouper.run([]) == {"documents": [], "stories": []}


def test_an_event_takes_the_date_of_its_reports(command, own_archive, feed, articles):
    fire = articles["ferry-fire"]
    feed({"id": "undated", "title": fire.meta["title"], "content": f"{fire.content} Officials said so, reports said."})
    events = lines(command, "timeline", own_archive, "--id", "undated")[0]["events"]
    (own,) = [event for event in events if "undated" in event["documents"]]
    assert own["date"] == fire.meta["date"][:10]
    assert own is not events[-1]


def test_a_block_covers_the_copies_of_the_blocked_article(command, own_archive, feed, articles):
    feed({"id": "wire", "title": "Pipe again", "date": "2025-03-12", "content": articles["ferry-inquiry"].content})

    def listed():
        (alone,) = lines(command, "related", own_archive, "--id", "ferry-fire")
        (joined,) = lines(command, "related", own_archive, "--id", "ferry-fire", "--id", "ferry-rescue")
        (timeline,) = lines(command, "timeline", own_archive, "--id", "ferry-fire")
        in_timeline = [id_ for event in timeline["events"] for id_ in event["documents"]]
        return ["wire" in ids for ids in (found(alone), found(joined), in_timeline)]

    assert listed() == [True, True, True]
    command("links", "--index", own_archive, "--id", "ferry-fire", "--block", "ferry-inquiry")
    assert listed() == [False, False, False]
    command("links", "--index", own_archive, "--id", "ferry-fire", "--pin", "wire")
    assert found(lines(command, "related", own_archive, "--id", "ferry-fire")[0])[0] == "wire"
