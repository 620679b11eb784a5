import pytest
from haystack import Document

from haystack_fbc import FBCRanker, load_pipeline
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import DigestSettings, digest_of
from haystack_fbc.text.document import PlainDocument, SplitText
from haystack_fbc.text.entities import find_by_rules
from haystack_fbc.text.sentences import split_sentences
from haystack_fbc.text.terms import terms
from haystack_fbc.views.page import with_entities
from tests.helpers import found, related, stored, write_rows

NEWS = {
    "de-flut": (
        "Hochwasser überflutet Orlenbach",
        "Am Dienstag ist in Orlenbach der Damm gebrochen. Das Hochwasser überflutete 40 Häuser, und die Feuerwehr "
        "rettete 212 Bewohner mit Booten. Die Schule bleibt geschlossen, sagte Marta Oduya.",
    ),
    "de-damm": (
        "Dammbruch in Orlenbach: Bewohner gerettet",
        "Nach dem Bruch des Damms in Orlenbach hat die Feuerwehr 212 Bewohner aus 40 überfluteten Häusern gerettet. "
        "Das Hochwasser sinkt seit Dienstag nur langsam, sagte Marta Oduya.",
    ),
    "de-kunst": (
        "Museum zeigt neue Ausstellung",
        "Am Dienstag hat das Museum eine Ausstellung mit Gemälden aus dem Barock eröffnet. Die Besucher sehen bis zum "
        "Herbst viele Werke, die noch nie gezeigt wurden.",
    ),
    "es-riada": (
        "Una riada inunda Orlenbach",
        "El dique de Orlenbach se rompió el martes. La riada inundó 40 casas y los bomberos rescataron en barcas a 212 "
        "vecinos. La escuela seguirá cerrada, dijo Marta Oduya.",
    ),
    "es-copa": (
        "El equipo local gana la copa",
        "El equipo ganó el martes la final de la copa con dos goles en la prórroga. Miles lo celebraron.",
    ),
    "zh-flood": (
        "洪水淹没小镇",
        "星期二，小镇的堤坝决口，洪水淹没了40栋房屋。消防员用船救出212名居民，学校将继续停课。",
    ),
}


@pytest.mark.parametrize(
    ("language", "text", "one", "other"),
    [
        ("de", "Die Feuerwehr hat am Dienstag viele Häuser geräumt.", "Häuser", "Haus"),
        ("es", "Los bomberos rescataron a los vecinos de las casas inundadas.", "inundadas", "inundado"),
        ("ru", "Пожарные спасли жителей затопленных домов.", "домов", "дома"),
        ("tr", "İtfaiye sel basan evlerden insanları kurtardı.", "İTFAİYE", "itfaiye"),
        ("ar", "أنقذ رجال الإطفاء السكان من المنازل التي غمرتها المياه.", "المنازل", "منازل"),
        ("hi", "बाढ़ में फंसे लोगों को नावों से बचाया गया।", "नावों", "नाव"),
        ("th", "น้ำท่วมบ้านเรือนประชาชนในหลายจังหวัด", "ท่วมบ้าน", "ท่วม บ้าน"),
        ("ja", "消防隊は洪水で孤立した住民をボートで救助しました。", "洪水", "「洪水」"),
    ],
)
def test_a_language_is_detected_and_its_words_are_stemmed(language, text, one, other):
    digest = digest_of(PlainDocument(content=text), DigestSettings(language="auto"))
    assert digest.language == language
    assert terms(one, language) == terms(other, language) != []
    assert digest.term_counts.keys() >= set(terms(one, language))


def test_numbers_match_across_languages():
    assert terms("1.250 2,7", "de") == terms("1,250 2.7") == terms("١٢٥٠ ٢٫٧", "ar")


def test_sentences_end_as_their_language_ends_them():
    assert len(split_sentences("Am 3. Oktober kam er. Dann ging er.", "de")) == 2
    assert len(split_sentences("वह आया। फिर वह गया।", "hi")) == 2


def test_german_nouns_and_weekdays_are_no_names():
    digest = digest_of(PlainDocument(content=NEWS["de-flut"][1]), DigestSettings(language="auto"))
    assert set(digest.entities) == {"Orlenbach", "Marta Oduya", "40", "212"}


def test_chinese_names_and_marks_are_whole_words():
    found_ = find_by_rules(
        SplitText(PlainDocument(content="美国商务部禁止美国公司向中兴出售零部件。中兴表示反对。"), None).sentences
    )
    names = {entity.text for some in found_ for entity in some}
    assert ("中兴" in names, [name for name in names if "禁止" in name]) == (True, [])
    marked = [words for words, is_entity in with_entities("其中国家统计局在中国发布", ["中国"]) if is_entity]
    assert marked == ["中国"]


def test_the_tags_of_a_site_generator_are_no_text():
    text = '{{< promo heading="Join" >}} {% include card.html name="Desk" %} A loaf won {{ site.title }} of {1, 2}.'
    assert prose(text) == "A loaf won of {1, 2}."


@pytest.mark.slow
def test_the_multilingual_preset_finds_a_story_within_and_across_languages(command, tmp_path):
    rows = [{"id": id_, "title": title, "content": text, "date": "2025-03-04"} for id_, (title, text) in NEWS.items()]
    file, index = write_rows(tmp_path / "news.jsonl", *rows), tmp_path / "index"
    assert "Warning" not in command("index", file, "--index", index, "--preset", "news-multilingual")[2]
    for find in ("same-event", "same-story"):
        (answer,) = related(command, index, "--id", "de-flut", "--find", find, "--fields", "language")
        assert set(found(answer)[:3]) == {"de-damm", "es-riada", "zh-flood"}
        assert all(each["score"] < 0.5 for each in answer["related"][3:])
        assert all(each["id"].startswith(each["language"]) for each in answer["related"])
    assert found(related(command, index, "--id", "de-flut", "--where", "language=es")[0]) == ["es-riada", "es-copa"]
    assert stored(command, index) == {row["id"]: row for row in rows}
    assert "6 unchanged" in command("index", file, "--index", index)[1]
    ranked = load_pipeline("news-multilingual", index=index).run({"query_id": "es-riada"})["ranker"]["documents"]
    assert ranked[0].id in ("de-flut", "de-damm", "zh-flood")


@pytest.mark.slow
def test_raw_texts_in_two_languages_are_scored_with_no_index():
    documents = [Document(id=id_, content=NEWS[id_][1]) for id_ in ("es-copa", "es-riada")]
    ranked = FBCRanker("news-multilingual").run(NEWS["de-flut"][1], documents)["documents"]
    assert (ranked[0].id, ranked[0].score > 0.5 > 0.1 > ranked[1].score) == ("es-riada", True)
