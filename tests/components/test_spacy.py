"""spaCy's real models, in both languages.

HAYSTACK_FBC_TEST_SPACY names a folder that holds their packages. It is on the path of these tests only.
"""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from haystack import Document

from haystack_fbc import FaissStore, FBCRanker, KeySentenceExtractor
from haystack_fbc.errors import ModelError
from haystack_fbc.stores import preparing
from haystack_fbc.support import processes
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc.text.document import PlainDocument, SplitText
from haystack_fbc.text.entities import KINDS, SPACY_MODELS, Entity, default_entities, load_recogniser
from tests.helpers import found, related, write_rows

pytestmark = pytest.mark.slow

CHINESE = {
    "fire": "周二上午，一艘从大连开往烟台的渡轮机舱起火。山东省海事局派出三艘救助船，二百名乘客全部获救。",
    "rescue": "大连至烟台渡轮起火后，获救乘客周二抵达烟台港。山东省海事局表示，机舱火灾的原因正在调查。",
    "football": "上海申花周六在主场以二比一战胜北京国安。主教练赛后称赞了年轻球员的表现。",
    "rates": "中国人民银行周一宣布下调贷款利率。分析人士认为，此举将降低企业的融资成本。",
}
# For each language: the preset, a query, its best match, and a name that the two share.
CASES = {"en": ("news", "ferry-fire", "ferry-rescue", "Port Aldren"), "zh": ("news-zh", "fire", "rescue", "大连")}


@pytest.fixture(scope="module", params=list(SPACY_MODELS))
def language(request):
    model = SPACY_MODELS[request.param]
    folder = os.environ.get("HAYSTACK_FBC_TEST_SPACY")
    if not folder and not find_spec(model):
        pytest.skip(f"{model} is not installed, and HAYSTACK_FBC_TEST_SPACY names no folder")
    with pytest.MonkeyPatch.context() as patch:
        if folder:
            patch.syspath_prepend(folder)
        default_entities.cache_clear()
        yield request.param
    sys.modules.pop(model, None)
    default_entities.cache_clear()
    load_recogniser.cache_clear()


@pytest.fixture
def documents(language, articles):
    return articles if language == "en" else {id_: Document(id=id_, content=text) for id_, text in CHINESE.items()}


def as_row(document):
    return {"id": document.id, "content": document.content, **document.meta}


def test_spacy_gives_only_the_papers_kinds(language):
    sentence, name = {
        "en": ("The first envoy flew to Paris on Monday.", "Paris"),
        "zh": ("他昨天去了北京。", "北京"),
    }[language]
    (entities,) = load_recogniser(SPACY_MODELS[language])(
        [SplitText(PlainDocument(content="", title=sentence), None).title]
    )
    assert Entity(name, "GPE") in entities
    assert {entity.kind for entity in entities} <= KINDS


def test_an_installed_model_indexes_and_answers_by_default(language, documents, command, tmp_path, monkeypatch):
    preset, query, best, name = CASES[language]
    monkeypatch.setattr(preparing, "_WORTH_A_PROCESS", 1)
    monkeypatch.setattr(processes, "cores", lambda: [0, 1])
    rows, index = write_rows(tmp_path / "rows.jsonl", *map(as_row, documents.values())), tmp_path / "index"
    assert command("index", rows, "--index", index, "--preset", preset)[0] == 0

    store = FaissStore(index)
    in_workers = {each.id: each.meta[DIGEST_KEY] for each in store.filter_documents()}
    store.close()
    here = KeySentenceExtractor(language=language).run([documents[query]])["documents"][0].meta[DIGEST_KEY]
    assert here["settings"].endswith(SPACY_MODELS[language])
    assert {key: in_workers[query][key] for key in here} == here

    (answer,) = related(command, index, "--id", query, "--top-k", 2, "--find", "same-event")
    assert found(answer)[0] == best
    assert name in answer["related"][0]["evidence"]["entities"]
    draft = write_rows(tmp_path / "draft.jsonl", {"content": documents[query].content[:200]})
    assert found(related(command, index, "--file", draft, "--top-k", 2)[0])[0] in (query, best)


def test_the_ranker_ranks_with_a_named_model(language, documents):
    preset, query, best, _ = CASES[language]
    candidates = [each for each in documents.values() if each.id != query]
    ranked = FBCRanker(preset, entities=SPACY_MODELS[language]).run(documents[query], candidates)["documents"]
    assert ranked[0].id == best
    assert ranked[0].score > 0.5 > ranked[-1].score


@pytest.mark.parametrize("text", ["", " ", "\x00", "🙂" * 50, "Łódź 北京 " * 200])
def test_odd_text_gives_entities_or_none(language, text):
    (entities,) = load_recogniser(SPACY_MODELS[language])(
        [SplitText(PlainDocument(content="", title=text), None).title]
    )
    assert all(entity.text in text for entity in entities)


def test_a_cut_model_says_to_install_it_again(language, tmp_path):
    (data,) = Path(find_spec(SPACY_MODELS[language]).origin).parent.glob("*/ner")
    weights = shutil.copytree(data.parent, tmp_path / "model") / "ner" / "model"
    os.truncate(weights, weights.stat().st_size // 2)
    with pytest.raises(ModelError, match=r"is damaged\. Install it again"):
        load_recogniser(str(tmp_path / "model"))
