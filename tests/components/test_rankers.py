import json
import math
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from unittest.mock import Mock

import pytest
from haystack import Document
from haystack.dataclasses import ByteStream

from haystack_fbc import FBCError, FBCRanker, KeySentenceExtractor, LightEmbedder, LightRanker
from haystack_fbc.models.checkpoint import SHIPPED_CHECKPOINTS
from haystack_fbc.text.digest import make_digest
from tests.project.stored_indexes import FIXTURES

FERRY = {"ferry-rescue", "ferry-inquiry"}


@pytest.fixture(scope="module")
def ranker():
    return FBCRanker(entities="rules")


@pytest.fixture(scope="module")
def light():
    return LightRanker(entities="rules")


@pytest.fixture(scope="module")
def query(articles):
    return articles["ferry-fire"]


@pytest.fixture(scope="module")
def candidates(articles):
    return list(articles.values())


def rank(ranker, query, documents, **options):
    return ranker.run(query=query, documents=documents, **options)["documents"]


def scores(documents):
    return {document.id: document.score for document in documents}


def undated(document):
    return replace(document, meta={"title": document.meta["title"]})


@pytest.mark.parametrize("kind", [FBCRanker, LightRanker])
@pytest.mark.parametrize("change", [replace, undated])
def test_the_defaults_find_the_same_story(kind, change, query, candidates):
    found = rank(kind(), change(query), [change(each) for each in candidates])
    assert {document.id for document in found[:2]} == FERRY
    assert len(found) == 10
    assert "ferry-fire" not in scores(found)
    assert all(type(document.score) is float and 0 <= document.score <= 1 for document in found)
    assert [document.score for document in found] == sorted(scores(found).values(), reverse=True)


def test_evidence_explains_the_score_and_points_into_both_texts(ranker, query, candidates):
    best = rank(ranker, query, candidates)[0]
    evidence = json.loads(json.dumps(best.meta["fbc_evidence"], allow_nan=False))
    assert {"Northern Tern", "Coast Guard"} <= set(evidence["entities"])
    assert "Tuesday" not in evidence["entities"]
    assert evidence["days_apart"] == 0
    for side, document in (("query", query), ("candidate", best)):
        sentence = evidence["sentences"][side]
        assert document.content[sentence["start"] : sentence["end"]] == sentence["text"]
    assert {"subject", "event_days", "crowding"} <= evidence["signals"].keys()
    logit = evidence["baseline"] + sum(evidence["signals"].values())
    assert 1 / (1 + math.exp(-logit)) == pytest.approx(best.score, abs=1e-3)
    assert "fbc_evidence" not in candidates[1].meta


def test_fbc_reads_only_the_candidates_in_doubt_and_the_rest_keep_their_scores(ranker, light, query, candidates):
    before, after = scores(rank(light, query, candidates)), rank(ranker, query, candidates)
    unread = {each.id: each.score for each in after if "fbc" not in each.meta["fbc_evidence"]["signals"]}
    assert unread.items() <= before.items()
    assert 1 <= len(after) - len(unread) <= 7
    assert {id_ for id_, score in before.items() if score < 0.01} <= unread.keys()


def test_a_light_ranker_in_front_changes_nothing(ranker, light, query, candidates):
    shortlist = rank(light, query, candidates)
    assert scores(rank(ranker, query, shortlist)) == pytest.approx(scores(rank(ranker, query, candidates)))


def test_signals_left_for_another_query_are_not_used(ranker, light, query, candidates, articles):
    shortlist = rank(light, articles["ferry-fares"], candidates)
    fresh = [articles[each.id] for each in shortlist]
    assert scores(rank(ranker, query, shortlist)) == scores(rank(ranker, query, fresh))


def test_no_candidates_one_candidate_and_repeats(ranker, query, candidates):
    assert rank(ranker, query, []) == []
    assert scores(rank(ranker, query, candidates[1:2] * 2)) == scores(rank(ranker, query, candidates[1:2]))
    assert len(rank(ranker, query, candidates[1:2] * 2)) == 1


def test_per_call_zero_and_false_are_honoured(query, candidates):
    strict = LightRanker(entities="rules", score_threshold=0.5)
    assert 0 < len(rank(strict, query, candidates)) < 10
    assert len(rank(strict, query, candidates, score_threshold=0.0)) == 10
    assert rank(strict, query, candidates, scale_score=False, score_threshold=-99)[-1].score < 0
    with pytest.raises(FBCError, match="top_k"):
        rank(strict, query, candidates, top_k=0)


def test_a_pair_scores_the_same_either_way_round(ranker, candidates):
    first, second = candidates[0], candidates[3]
    assert rank(ranker, first, [second])[0].score == pytest.approx(rank(ranker, second, [first])[0].score, rel=1e-4)


@pytest.mark.parametrize(
    "change", [lambda text: f" {text}", lambda text: text.replace("\n", "\r\n"), lambda text: text.replace(" ", "\xa0")]
)
def test_white_space_does_not_change_a_score(ranker, query, candidates, change):
    changed = replace(candidates[3], content=change(candidates[3].content))
    assert rank(ranker, query, [changed])[0].score == pytest.approx(rank(ranker, query, [candidates[3]])[0].score)


@pytest.mark.parametrize("change", [str.upper, str.lower, str.title])
def test_letter_case_does_not_change_the_partner(light, query, candidates, change):
    changed = replace(query, content=change(query.content), meta=query.meta | {"title": change(query.meta["title"])})
    assert rank(light, changed, candidates)[0].id == "ferry-rescue"


def test_empty_documents_get_a_score_and_disturb_nothing(ranker, query, candidates):
    odd = [
        Document(id="none"),
        Document(id="title", meta={"title": 1984, "date": "?"}),
        Document(id="dots", content="…"),
    ]
    found = rank(ranker, query, candidates[1:4] + odd)
    assert all(math.isfinite(score) for score in scores(found).values())
    assert [each.id for each in found[:3]] == [each.id for each in rank(ranker, query, candidates[1:4])]
    assert len(rank(ranker, "", candidates + odd)) == 10


def test_a_string_is_text_and_an_off_topic_one_finds_nothing(ranker, candidates):
    assert rank(ranker, "Stolen painting recovered in storage unit", candidates)[0].id == "museum-found"
    recipe = "Whisk the eggs with sugar, fold in the flour, and bake the sponge until golden."
    assert rank(ranker, recipe, candidates, score_threshold=0.5) == []


def test_facts_far_below_a_shared_lead_decide(ranker, articles):
    boilerplate = " ".join(f"Clause {at} of our terms applies to every reader of this site." for at in range(170))
    query, *others = (
        Document(id=id_, content=f"{boilerplate}\n\n{articles[id_].content}")
        for id_ in ("flood-dam", "tram-vote", "flood-bridge", "cup-final")
    )
    assert rank(ranker, query, others)[0].id == "flood-bridge"


def test_a_story_of_forty_articles_fills_the_list(light, query, candidates):
    facts = [fact for each in candidates[:3] for fact in each.content.replace("\n\n", " ").split(". ")]
    draw = random.Random(0)
    story = [Document(id=f"story-{at}", content=". ".join(draw.sample(facts, 4))) for at in range(40)]
    found = rank(light, undated(query), candidates[3:] + story)
    assert all(document.id.startswith("story-") for document in found)


def test_only_our_own_vectors_count(light, query, candidates):
    ours = LightEmbedder().run(
        documents=KeySentenceExtractor(entities="rules").run([query, candidates[1]])["documents"]
    )
    first, second = ours["documents"]
    assert "meaning" in rank(light, first, [second])[0].meta["fbc_evidence"]["signals"]
    for foreign in (replace(candidates[1], embedding=second.embedding), replace(second, embedding=first.embedding)):
        assert "meaning" not in rank(light, first, [foreign])[0].meta["fbc_evidence"]["signals"]


def test_a_digest_of_other_text_is_not_trusted(light, query, candidates):
    (digested,) = KeySentenceExtractor(entities="rules").run([candidates[1]])["documents"]
    stale = replace(candidates[9], meta=candidates[9].meta | {"fbc": digested.meta["fbc"]})
    assert scores(rank(light, query, [stale])) == scores(rank(light, query, [candidates[9]]))


def test_meta_fields_can_be_renamed(light, query, candidates):
    def rename(document):
        return replace(document, meta={"headline": document.meta["title"], "when": document.meta["date"]})

    renamed = LightRanker(entities="rules", meta_fields={"title": "headline", "date": "when"})
    found = rank(renamed, rename(query), [rename(each) for each in candidates])
    assert scores(found) == scores(rank(light, query, candidates))
    with pytest.raises(FBCError, match="'titel'"):
        LightRanker(meta_fields={"titel": "x"})


def test_threads_get_the_serial_results(ranker, candidates):
    shared = FBCRanker(entities="rules")
    with ThreadPoolExecutor(8) as pool:
        parallel = list(pool.map(lambda each: scores(rank(shared, each, candidates[:4])), candidates[:8]))
    assert parallel == [scores(rank(ranker, each, candidates[:4])) for each in candidates[:8]]


def test_a_plain_encoder_is_refused(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(FBCError, match="goes in LightEmbedder"):
        FBCRanker(model=tmp_path).warm_up()


def test_a_second_ranker_does_not_digest_what_the_first_has_read(light, ranker, monkeypatch):
    query, candidate = Document(content="The Orsa bridge closed on Monday."), Document(content="Orsa lost its bridge.")
    digests = Mock(wraps=make_digest)
    monkeypatch.setattr("haystack_fbc.ranking.analysis.make_digest", digests)
    rank(ranker, query, rank(light, query, [candidate]))
    assert digests.call_count == 2


def test_a_stored_checkpoints_shift_moves_every_logit_and_not_the_order(query, candidates, tmp_path):
    def logits(shift):
        file = shutil.copytree(FIXTURES / "checkpoint-2", tmp_path / str(shift)) / "checkpoint.json"
        # With a cut-off, the shift would also change which candidates are read.
        reading = {
            name: {"depth": count, "most": count, "least": count} for name, count in (("light", 30), ("fbc", 10))
        }
        file.write_text(json.dumps(json.loads(file.read_text()) | {"logit_shift": shift, "reading": reading}))
        return scores(rank(FBCRanker(file.parent, backend="torch"), query, candidates, scale_score=False))

    usual, shifted = logits(0), logits(3)
    assert list(shifted) == list(usual)
    assert shifted == pytest.approx({id_: logit + 3 for id_, logit in usual.items()})


def test_a_result_keeps_its_class_and_its_blob(ranker, query):
    @dataclass
    class Article(Document):
        desk: str = ""

    given = Article(content="The Northern Tern burned.", desk="city", blob=ByteStream(b"page"))
    for (result,) in (rank(ranker, query, [given]), KeySentenceExtractor(entities="rules").run([given])["documents"]):
        assert result.desk == "city"
        assert result.blob is given.blob


def test_a_checkpoint_whose_recogniser_is_not_installed_still_ranks(query, candidates, tmp_path):
    file = shutil.copytree(SHIPPED_CHECKPOINTS / "news", tmp_path / "news") / "checkpoint.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"recogniser": "xx_absent"}))
    assert rank(FBCRanker(file.parent), query, candidates)[0].id == "ferry-rescue"
