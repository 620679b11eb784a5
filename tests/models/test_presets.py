import json

import pytest
from haystack import Document

from haystack_fbc import FBCRanker
from haystack_fbc.presets import PRESETS, SHIPPED_CHECKPOINTS
from tests.helpers import ROOT, found, related, write_rows

CHINESE = {
    "fire": "星河港一艘渡轮起火，船上212名乘客被迫登上救生艇。海警表示，所有人员已安全上岸，两名船员因吸入浓烟送医。",
    "rescue": "星河港渡轮火灾的获救乘客回忆，浓烟几分钟内就灌满了甲板。212名乘客全部由海警救起，两名船员仍在医院治疗。",
    "apples": "今年青岭县的苹果喜获丰收，产量比去年增长两成。果农们正通过网络直播把苹果销往全国各地。",
    "tram": "市议会周三投票通过了新建有轨电车线路的方案，工程预计明年开工，沿街商户担心生意受到影响。",
}


@pytest.mark.parametrize("preset", PRESETS)
def test_each_is_small_and_has_its_card_and_pipelines(preset):
    has_networks = preset != "news-multilingual"
    files = list((SHIPPED_CHECKPOINTS / preset).iterdir())
    assert sum(each.stat().st_size for each in files) <= 8_000_000
    assert {each.suffix for each in files} == {".json", ".md"} | ({".safetensors"} if has_networks else set())
    card = (SHIPPED_CHECKPOINTS / preset / "README.md").read_text("utf-8")
    assert all(f"## {heading}" in card for heading in ("Figures", "Credit", "Weaknesses", "Data"))
    assert all((ROOT / "pipelines" / f"{preset}{end}.yaml").is_file() for end in ("", "-indexing", "-match"))


def test_news_zh_finds_the_same_event_and_another_preset_says_to_use_it(command, tmp_path):
    rows = write_rows(tmp_path / "a.jsonl", *({"id": id_, "content": text} for id_, text in CHINESE.items()))
    assert "preset news-zh" in command("index", rows, "--index", tmp_path / "en", "--entities", "rules")[2]
    assert "Warning" not in command("index", rows, "--index", tmp_path / "zh", "--preset", "news-zh")[2]
    first, second, _ = related(command, tmp_path / "zh", "--id", "fire", "--find", "same-event")[0]["related"]
    assert (first["id"], first["score"] > 0.5 > second["score"]) == ("rescue", True)
    assert first["evidence"]["signals"]["characters"] > second["evidence"]["signals"]["characters"]


def test_news_zh_has_borrowed_weights_for_dates():
    def score(date):
        query, candidate = (
            Document(content=CHINESE[id_], meta={"date": at}) for id_, at in (("fire", "2025-03-04"), ("rescue", date))
        )
        return FBCRanker("news-zh", scale_score=False).run(query, [candidate])["documents"][0].score

    assert score("2025-03-04") > score("2025-03-07") > score(None) > score("2025-09-04")


def test_citations_suggests_papers_and_is_directional(command, tmp_path):
    draft = ROOT / "examples" / "draft.md"
    command("index", ROOT / "examples" / "library.bib", "--index", tmp_path / "library", "--preset", "citations")
    (answer,) = related(command, tmp_path / "library", "--file", draft, "--top-k", 12)
    assert {"auctions2014", "speech2019", "folding2020"}.isdisjoint(found(answer)[:5])
    cited = next(each["evidence"] for each in answer["related"] if each["id"] == "messages2017")
    assert {"phrases", "sentence_meaning", "recent_votes", "cites_nearest"} <= cited["signals"].keys()
    assert "neighbours2018" in cited["cited_by"]
    paper = write_rows(tmp_path / "a.jsonl", {"title": "Graph Neural Networks", "content": "We classify nodes."})
    forward, backward = (
        json.loads(command("match", *pair, "--preset", "citations", "--json")[1])["score"]
        for pair in ((draft, paper), (paper, draft))
    )
    assert forward != pytest.approx(backward, rel=0.01)
