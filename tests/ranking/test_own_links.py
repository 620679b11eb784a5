"""An archive's own links are its references, and same-subject finds what a writer would link to."""

import copy
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from haystack_fbc import FaissStore, load_pipeline
from haystack_fbc.conversion import to_shortlist
from haystack_fbc.jobs.searcher import Searcher, SearcherSettings
from haystack_fbc.stores.folder.database import FORMAT
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.links import address_keys, link_keys, target_keys
from tests.helpers import found, related, stored, write_rows
from tests.project.stored_indexes import FIXTURES
from tests.readers.building import read, save

TARGET = {"id": "target", "url": "https://www.example.org/2025/kiln/", "content": "The old kiln reopens as a museum."}
OWN_ADDRESS = "https://example.org/2025/pottery/"


def source(text):
    return {"id": "source", "url": OWN_ADDRESS, "content": f"A pottery class starts in May. {text}"}


def references(index, id_, **scope):
    with closing(Searcher(SearcherSettings(index=str(index), **scope))) as searcher:
        return searcher.prepare(searcher.document(id_)).meta.get("references", [])


def leads_to(text, address=TARGET["url"]):
    return not set(address_keys({"url": address})).isdisjoint(link_keys(text, {"url": OWN_ADDRESS}))


@pytest.mark.parametrize(
    "text",
    [
        '<a href="https://www.example.org/2025/kiln/">it</a>',
        "<A class=x HREF='http://example.org/2025/kiln'>it</A>",
        '<a href="/2025/kiln/?utm_source=feed&amp;fbclid=1#top">it</a>',
        '<a href="../kiln/index.html">it</a>',
        '[it](//example.org/2025/%6Biln/ "A title")',
        "[it][kiln]\n\n[kiln]: /2025/kiln",
        "See https://example.org/2025/kiln.",
        '<a href="__GHOST_URL__/2025/kiln/">it</a>',
    ],
)
def test_every_spelling_of_a_link_leads_to_its_article(text):
    assert leads_to(text)


@pytest.mark.parametrize(
    "text",
    [
        '<a href="https://example.com/2025/kiln/">it</a>',
        '<a href="/2025/kiln/fire">it</a>',
        '<a href="mailto:example.org/2025/kiln">it</a>',
        '<a href="http://[broken">it</a>',
        "![a picture](/2025/kiln/)",
    ],
)
def test_another_link_does_not(text):
    assert not leads_to(text)


def test_a_query_string_that_is_part_of_the_address_counts():
    assert [leads_to(f"[it](/?p={at})", "https://example.org/?p=7") for at in (7, 8)] == [True, False]


@pytest.mark.parametrize(
    "form",
    [
        "spip.php?article{}",
        "?article{}=",
        "index.php?post/2025/03/{}-kiln",
        "spip.php?lang=fr&article{}",
        "article.php?ref={}",
        "#!/post/{}",
        "app/#/post/{}",
        "caf%E{}",
        "show?title=%E{}",
    ],
)
def test_a_link_leads_to_one_of_the_addresses_that_differ_only_a_little(form):
    addresses = [f"https://example.org/{form.format(number)}" for number in (1, 2)]
    addresses += ["https://example.org/spip.php", "https://example.org/index.php"]
    assert [leads_to(f'<a href="{addresses[0]}">it</a>', each) for each in addresses] == [True, False, False, False]


@pytest.mark.parametrize("link", ["/?article1", "/spip.php?article1&lang=fr#forum", "/spip.php?article1&ref=feed"])
def test_a_bare_query_is_reached_whatever_a_link_adds(link):
    assert leads_to(f"[it]({link})", "https://example.org/spip.php?article1")


@pytest.mark.parametrize("step", [1, -1])
def test_either_article_may_arrive_first_and_a_link_goes_with_its_target(feed, command, own_archive, step):
    for row in [source("[The kiln](../kiln)"), TARGET][::step]:
        assert feed(row)[0] == 0
    assert references(own_archive, "source") == ["target"]
    assert "references" not in stored(command, own_archive)["source"]
    assert found(related(command, own_archive, "--id", "source")[0])[0] == "target"
    assert "target" not in found(related(command, own_archive, "--id", "source", "--exclude-cited")[0])
    assert feed(TARGET | {"draft": True})[0] == 0
    assert (references(own_archive, "source"), references(own_archive, "source", unpublished=True)) == ([], ["target"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("post.md", f"---\nid: source\ntitle: Pottery\nurl: {OWN_ADDRESS}\n---\nA class at [the kiln](../kiln/).\n"),
        ("post.html", f"<title>Pottery</title><p>A class at <a href='{TARGET['url']}'>the kiln</a>.</p>"),
    ],
)
def test_a_file_keeps_its_links(feed, command, own_archive, tmp_path, name, text):
    feed(TARGET)
    (tmp_path / name).write_text(text)
    assert command("index", tmp_path / name, "--index", own_archive)[0] == 0
    (id_,) = (id_ for id_, row in stored(command, own_archive).items() if row.get("title") == "Pottery")
    assert references(own_archive, id_) == ["target"]


NOTES = ["kiln.md", "a/kiln.md", "b/kiln.md", "b/Old Café.md", "c/weir/index.md", "_posts/2025-03-03-dam.md"]


@pytest.mark.parametrize(
    ("link", "wanted"),
    [
        ("[words](kiln.md)", "a/kiln.md"),
        ("[words](../b/kiln.md#top)", "b/kiln.md"),
        ("[words](/kiln.md)", "kiln.md"),
        ("[words](<../b/Old Café.md>)", "b/Old Café.md"),
        ("[words](Old%20Caf%C3%A9.md)", "b/Old Café.md"),
        ('<a href="kiln.md">words</a>', "a/kiln.md"),
        ("[[kiln|words]]", "a/kiln.md"),
        ("[[b/kiln#Firing|words]]", "b/kiln.md"),
        ("[[old-cafe\u0301|words]]", "b/Old Café.md"),
        ("![[weir]]words", "c/weir/index.md"),
        ('[words]({{< relref "kiln.md" >}})', "a/kiln.md"),
        ('[words]({{% ref path="/c/weir#top" lang="en" %}})', "c/weir/index.md"),
        ("[words][1]\n\n[1]: {{< ref weir >}}", "c/weir/index.md"),
        ('<a href="{{< ref "weir" >}}">words</a>', "c/weir/index.md"),
        ("[words]({{ site.baseurl }}{% post_url 2025-03-03-dam %})", "_posts/2025-03-03-dam.md"),
        ("[words]({% link b/kiln.md %})", "b/kiln.md"),
        ("[words]({filename}/b/kiln.md)", "b/kiln.md"),
        ("[words](@/b/kiln.md)", "b/kiln.md"),
        ("[words]({{ '/at/0/' | relative_url }})", "kiln.md"),
        ("[words]({{ site.baseurl }}/at/0/)", "kiln.md"),
        ("[words](https://example.com/b/kiln.md)", None),
        ("[words](missing.md)", None),
        ("words\n\n```\n[[kiln]]\n```", None),
    ],
)
def test_a_link_by_file_name_leads_to_that_file_and_leaves_only_its_words(tmp_path, link, wanted):
    notes = {name: f"---\nid: n{at}\nurl: /at/{at}/\n---\nA note." for at, name in enumerate(NOTES)}
    save(tmp_path, notes | {"a/source.md": f"# Pottery\n\nSee {link}\n"})
    documents = read(tmp_path)
    source = documents.pop("a/source.md")
    keys = set(link_keys(source.content, source.meta))
    reached = [id_ for id_, each in documents.items() if keys.intersection(target_keys(id_, each.meta))]
    assert reached == ([f"n{NOTES.index(wanted)}"] if wanted else [])
    assert source.content == "See words"


@pytest.mark.parametrize("text", ["It is x[[kiln]] in R.", "The matrix [[1, 2]] is flat.", "See `[[a|b]]`."])
def test_double_brackets_that_are_no_link_stay(tmp_path, text):
    save(tmp_path, {"a.md": f"# Pottery\n\n{text}"})
    assert read(tmp_path)["a.md"].content == text.replace("`", "")


def test_exclude_cited_leaves_out_what_a_note_or_a_new_draft_names(command, tmp_path):
    text = "The weir burst. See [[repair|the repairs]], [the inquiry](inquiry.md) and {% post_link claims %}."
    notes = {f"news/{name}.md": f"The {name} after the weir burst." for name in ("repair", "inquiry", "claims", "cost")}
    save(tmp_path / "notes", notes | {"weir.md": text})
    save(tmp_path, {"draft.md": f"{text} See also [[weir]]."})
    command("index", tmp_path / "notes", "--index", index := tmp_path / "index")
    for query in (("--id", "weir.md"), ("--file", tmp_path / "draft.md")):
        assert found(related(command, index, *query, "--exclude-cited", "--fast")[0]) == ["news/cost.md"]


def test_an_old_index_gains_its_links_by_an_upgrade(command, tmp_path):
    index = shutil.copytree(FIXTURES / "index-3-linked", tmp_path / "index")
    assert references(index, "source") == []
    assert command("index", "--upgrade", "--index", index)[0] == 0
    assert references(index, "source") == ["target"]
    with closing(sqlite3.connect(index / "index.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (FORMAT,)


def test_others_links_count_but_not_the_querys_own_nor_those_that_fail_its_filter(feed, command, own_archive):
    def linked(*options):
        (answer,) = related(command, own_archive, "--id", "source", *options)
        return next(each for each in answer["related"] if each["id"] == "target")["evidence"]["signals"].get(
            "linked", 0
        )

    feed(TARGET, source("[The kiln](../kiln)"))
    assert linked() == 0
    feed({"id": "other", "desk": "arts", "content": f"A pottery class ends. [The kiln]({TARGET['url']})"})
    assert (linked() > 0, linked("--where", "desk!=arts")) == (True, 0)


def test_what_one_sentence_calls_for_is_found_among_many_that_are_like_the_whole(command, articles, tmp_path):
    fire = articles["ferry-fire"].content
    facts = fire.replace("\n\n", " ").split(". ")
    rows = [{"id": f"like-{at}", "content": f"{facts[at % len(facts)]}. Report number {at}."} for at in range(130)]
    rows.append({"id": "kiln", "title": "Zyxwold kiln reopens", "content": "The Zyxwold kiln reopens as a museum."})
    assert command("index", write_rows(tmp_path / "a.jsonl", *rows), "--index", tmp_path / "index")[0] == 0
    aside = "Some slept in the Zyxwold kiln, which is now a museum."
    (answer,) = related(command, tmp_path / "index", "--text", f"{fire} {aside}", "--distinct")
    (kiln,) = (each for each in answer["related"] if each["id"] == "kiln")
    assert aside in json.dumps(kiln["evidence"]["sentences"])


def test_a_shortlist_crosses_a_pipeline_as_plain_data(archive):
    pipeline = load_pipeline("news", index=FaissStore(archive))
    documents = pipeline.run({"query_id": "ferry-fire"}, include_outputs_from={"retriever"})["retriever"]["documents"]
    assert json.dumps([each.to_dict() for each in documents]).count("fbc_archive") == len(documents)
    sent = to_shortlist(copy.deepcopy(documents), MetaFields())
    assert sent.counts.documents == FaissStore(archive).count_documents()
