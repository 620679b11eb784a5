import json
import shutil
from dataclasses import replace

import pytest
from haystack import Document

from haystack_fbc import FBCRanker, load_pipeline
from haystack_fbc.text.cleaning import prose
from tests.helpers import found, related, write_rows
from tests.ranking.test_signals import item

FOOTER = (
    "Get the Wrenfield Courier in your inbox each morning by joining our free newsletter. Our reporters rely on "
    "readers, so please consider a monthly gift to keep independent local journalism alive. Send tips, corrections and "
    "photographs to the newsdesk, and download our mobile app for breaking alerts, puzzles and weekend listings."
)
BRIEFS = {
    "weir": ("Weir bursts", "The Orlen Weir burst on Monday and flooded forty homes in Tavish Vale."),
    "back": ("Families return", "Families in Tavish Vale went back to their flooded homes, beside the Orlen Weir."),
    "rye": ("Rye loaf wins", "A bakery in Corrow won the county prize for its rye loaf."),
    "apples": ("Apples on bypass", "A lorry shed its load of apples on the bypass."),
    "choir": ("Choir tours", "The school choir will sing in three cathedrals next spring."),
    "owl": ("Owl rescued", "Volunteers freed a barn owl from netting behind the allotments."),
}
PLACINGS = {
    "footer": lambda text: f"{text}\n\n{FOOTER}",
    "on one line": lambda text: f"{text} {FOOTER}",
    "banner": lambda text: f"{FOOTER}\n\n{text}",
    "html": lambda text: f'<p>{text}</p><p class="promo">{FOOTER}</p>',
}


def briefs(place=str):
    return [
        {"id": id_, "title": title, "date": "2025-03-03", "content": place(text)}
        for id_, (title, text) in BRIEFS.items()
    ]


def scores(answer):
    return {each["id"]: each["score"] for each in answer["related"]}


@pytest.mark.parametrize("placing", PLACINGS)
def test_boilerplate_counts_in_no_score_copy_or_evidence(command, own_archive, tmp_path, placing):
    command("index", write_rows(tmp_path / "a.jsonl", *briefs(PLACINGS[placing])), "--index", own_archive)
    (answer,) = related(command, own_archive, "--id", "weir", "--top-k", 40)
    assert [id_ for id_, score in scores(answer).items() if score > 0.2] == ["back"]
    evidence = [each["evidence"] for each in answer["related"]]
    assert not any(each["is_copy_of_query"] or each["copy_of"] for each in evidence)
    assert ("Wrenfield" in json.dumps(evidence), "newsletter" in json.dumps(evidence)) == (False, False)
    assert command("duplicates", "--index", own_archive, "--json")[1] == ""


def test_the_order_of_indexing_changes_nothing(command, archive, tmp_path):
    answers = []
    for name, rows in (("a", briefs(PLACINGS["footer"])), ("b", briefs(PLACINGS["footer"])[::-1])):
        index = shutil.copytree(archive, tmp_path / name)
        for some in (rows[:2], rows[2:]):
            command("index", write_rows(tmp_path / "rows.jsonl", *some), "--index", index)
        answers.append(scores(related(command, index, "--id", "weir", "--top-k", 40)[0]))
    assert answers[0] == pytest.approx(answers[1], abs=1e-4)


def test_behind_a_foreign_retriever_the_list_tells_what_is_boilerplate():
    query, *others = map(Document.from_dict, briefs(PLACINGS["footer"]))
    ranked = FBCRanker().run(query, others)["documents"]
    assert [each.id for each in ranked if each.score > 0.2] == ["back"]


def test_a_filter_that_leaves_one_candidate_hides_no_boilerplate(command, own_archive, tmp_path):
    command("index", write_rows(tmp_path / "a.jsonl", *briefs(PLACINGS["footer"])), "--index", own_archive)
    assert scores(related(command, own_archive, "--id", "weir", "--where", "id=rye")[0])["rye"] < 0.2


def test_a_pipeline_scores_as_the_command_does(command, own_archive, tmp_path):
    command("index", write_rows(tmp_path / "a.jsonl", *briefs(PLACINGS["footer"])), "--index", own_archive)
    ranked = load_pipeline("news", index=own_archive).run({"query_id": "weir"})["ranker"]["documents"]
    wanted = scores(related(command, own_archive, "--id", "weir", "--find", "same-event")[0])
    assert {each.id: each.score for each in ranked} == pytest.approx(wanted, abs=1e-6)
    assert not any("fbc_archive" in each.meta for each in ranked)


def test_a_wire_story_in_many_papers_is_still_a_copy(command, own_archive, articles, tmp_path):
    wire, headlines = articles["ferry-fire"].content, ["Fire on island ferry", "Passengers flee ferry", "Engine fire"]
    footers = [f"Subscribe to the {name} for daily news of your own town." for name in ("Herald", "Beacon", "Gazette")]
    rows = [
        {"id": f"wire-{at}", "title": title, "content": f"{wire}\n\n{footer}"}
        for at, (title, footer) in enumerate(zip(headlines, footers, strict=True))
    ]
    command("index", write_rows(tmp_path / "a.jsonl", *rows), "--index", own_archive)
    (answer,) = related(command, own_archive, "--id", "wire-0")
    copies = {each["id"] for each in answer["related"] if each["evidence"]["is_copy_of_query"]}
    assert copies == {"ferry-fire", "wire-1", "wire-2"}


@pytest.mark.slow
def test_a_flood_of_copies_leaves_room_for_other_results(command, own_archive, articles, tmp_path):
    article = articles["ferry-fire"]
    rows = ({"id": f"copy-{at}", "title": article.meta["title"], "content": article.content} for at in range(300))
    command("index", write_rows(tmp_path / "a.jsonl", *rows), "--index", own_archive)
    distinct = found(related(command, own_archive, "--id", "copy-0", "--distinct")[0])
    assert (len(distinct), "ferry-rescue" in distinct) == (10, True)
    assert len(found(related(command, own_archive, "--id", "copy-0", "--top-k", 40)[0])) == 40


def test_blanking_a_sentence_keeps_the_offsets_and_no_name_is_a_sentence():
    text = "It was Sen. Marta Oduya, who spoke today. <b>Read more</b> stories here.\nThe end of it."
    batch = item("a", text)
    assert [batch.sentence_text(0, index) for index in range(len(batch.sentences[0]))] == [
        "It was Sen. Marta Oduya, who spoke today.",
        "Read more stories here.",
        "The end of it.",
    ]
    blanked = replace(batch, boilerplate=frozenset({int(batch.sentences[0]["hash"][1])})).document(0).content
    assert (len(blanked), prose(blanked).split()[-5:]) == (len(text), ["today.", "The", "end", "of", "it."])
