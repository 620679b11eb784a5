import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import escape

import pytest
from haystack import Document
from pybtex.database import parse_string

from haystack_fbc import load_pipeline
from tests.helpers import COMMAND, ROOT, printed_address, serving
from tests.service.browsing import as_owner, ask, copied, follow, row, titles

pytestmark = pytest.mark.slow

RESCUE = "https://news.example/rescue?a=1&b=2"
NASTY = "x < y & \"<script>document.title='run'</script>\" &lt;img src=x onerror=alert(1)&gt; {{ 7*7 }}"


@pytest.fixture(scope="module")
def index(archive, articles, tmp_path_factory):
    folder = shutil.copytree(archive, tmp_path_factory.mktemp("page") / "archive")
    content = f"{articles['cup-parade'].content} {NASTY} {'long' * 200}"
    odd = Document(id='"><b>&id', content=content, meta={"title": f"Odd {NASTY}", "url": "javascript:alert(1)"})
    linked = replace(articles["ferry-rescue"], meta=articles["ferry-rescue"].meta | {"url": RESCUE, "desk": "sea"})
    rows = [
        {"id": "critics", "title": "Brevik’s Trade Critics", "content": "The mayor of Gdańsk met them in Hong Kong."},
        {"id": "hebrew", "title": "שריפה במעבורת (2025)!", "content": "Zorvath " + "ועוד משפט אחד על השריפה. " * 900},
        {"id": "copy", "title": "Dam copy", "date": "2025-06-01", "content": articles["flood-dam"].content},
        *(
            {"id": f"n{day}", "title": f"Note {day}", "date": f"2020-01-{day:02}", "content": f"Quillon, {day * 37}."}
            for day in range(1, 26)
        ),
    ]
    load_pipeline("news-indexing", index=folder).run({"documents": [odd, linked, *map(Document.from_dict, rows)]})
    return folder


@pytest.fixture(scope="module")
def printed(index):
    with serving(index, log := index.with_name("log")):
        yield printed_address(log)


@pytest.fixture
def address(page, printed):
    return as_owner(page, printed)


@pytest.fixture(scope="module")
def library_printed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library") / "library"
    bib = ROOT / "examples" / "library.bib"
    subprocess.run([COMMAND, "index", bib, "--index", folder, "--preset", "citations"], check=True)
    with serving(folder, log := folder.with_name("log")):
        yield printed_address(log)


@pytest.fixture
def library_address(page, library_printed):
    return as_owner(page, library_printed)


def test_an_editor_gets_from_a_title_to_the_comparison_by_keyboard(page, address, articles):
    def tab_to(selector):
        for _ in range(12):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    page.goto(address)
    tab_to("#words")
    page.keyboard.type(articles["ferry-fire"].meta["title"].upper())
    for selector in ("#words", ".result h3 a"):
        if selector != "#words":
            tab_to(selector)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    assert page.title() == f"{articles['ferry-fire'].meta['title']} · The archive"
    tab_to(".why > summary")
    assert page.locator(".why[open]").count() == 0
    page.keyboard.press("Enter")
    opened = page.locator(".why[open]")
    left, right = (each.bounding_box() for each in opened.locator("article").all())
    assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)
    assert opened.locator("article mark.closest").count() == 2
    assert "Skarne Island" in opened.locator("article mark .entity").all_inner_texts()
    assert not re.search(r"[+-]\d\.\d|networks", opened.inner_text())
    opened.get_by_text("The figures").click()
    assert re.search(r"one sentence\s+\+\d\.\d", opened.inner_text())


@pytest.mark.parametrize("words", ["Brevik's Trade Critics", "Gdansk mayor", '"Hong Kong"', "Gdanks"])
def test_search_forgives_apostrophes_accents_and_a_misspelling(page, address, words):
    ask(page, address, words)
    assert titles(page) == ["Brevik’s Trade Critics"]


def test_search_gives_the_count_and_every_match_page_by_page(page, address):
    ask(page, address, "Quillon")
    follow(page, page.get_by_role("link", name="Newest first"))
    assert "25" in page.locator("h1").inner_text()
    seen = titles(page)
    while (further := page.get_by_role("link", name="Next")).count():
        follow(page, further)
        seen += titles(page)
    assert seen == [f"Note {day}" for day in range(25, 0, -1)]
    page.get_by_text("Narrow by").click()
    page.get_by_label("From").fill("2020-01-24")
    follow(page, page.get_by_role("button", name="Narrow"))
    assert titles(page) == ["Note 25", "Note 24"]


def test_an_article_shows_its_story_and_its_links_can_be_copied(page, address, articles):
    rescue = articles["ferry-rescue"].meta["title"]
    page.goto(f"{address}?id=ferry-fire")
    assert page.locator("h2").all_text_contents() == [
        "Earlier",
        "The same event",
        "Later",
        "What to find",
        "The readers' box",
        "Timeline",
    ]
    assert page.locator("aside .events li").count() > 1
    assert row(page, rescue).get_by_role("link", name="Open the article").get_attribute("href") == RESCUE
    row(page, rescue).get_by_role("checkbox").check()
    assert copied(page, page.get_by_text("Copy as Markdown")) == f"- [{rescue}]({RESCUE})\n"
    assert f'<a href="{escape(RESCUE)}">' in copied(page, page.get_by_text("Copy as HTML"))
    page.goto(f"{address}?id=ferry-fire&field=desk&value=sea")
    assert titles(page) == [rescue]


def test_unrelated_articles_are_folded_away_and_more_can_be_asked_for(page, address, articles):
    page.goto(f"{address}?id=flood-bridge")
    assert articles["flood-dam"].meta["title"] in titles(page)
    assert len(titles(page)) < 6
    assert "probably not related" in page.locator(".unrelated > summary").inner_text()
    assert f"copy of “{articles['flood-dam'].meta['title']}”" in page.text_content("main").replace("A copy", "copy")
    follow(page, page.get_by_role("link", name="Show more"))
    assert page.locator(".result").count() == 24


def test_back_from_a_result_leads_to_the_list_and_the_draft(page, address, articles):
    ask(page, address, text := articles["flood-dam"].content)
    listed = titles(page)
    follow(page, page.locator(".result h3 a").first)
    page.go_back()
    assert (titles(page), page.locator("#words").input_value()) == (listed, text)


def test_a_pasted_draft_on_a_narrow_screen_with_users_text_as_text(page, address, articles):
    page.set_viewport_size({"width": 340, "height": 700})
    ask(page, address, text := f"{articles['cup-final'].content}\n\n</textarea>{NASTY}")
    odd = row(page, "Odd")
    odd.locator(".why > summary").click()
    first, second = (each.bounding_box() for each in odd.locator("article").all())
    assert first["y"] + first["height"] <= second["y"] < first["y"] + 700
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert (page.title() == "run", page.locator("main script, img, [href^=javascript]").count()) == (False, 0)
    assert "<img src=x onerror=alert(1)> {{ 7*7 }}" in odd.locator("article").last.inner_text()
    assert page.locator("#words").input_value() == text
    follow(page, odd.locator("h3 a"))
    assert "Odd x < y" in page.locator("h1").inner_text()


def test_a_right_to_left_title_keeps_its_order_and_a_long_article_its_bounds(page, address):
    page.set_viewport_size({"width": 340, "height": 700})
    ask(page, address, "Zorvath")
    assert page.locator(".result h3 bdi").evaluate("title => getComputedStyle(title).direction") == "rtl"
    follow(page, page.locator(".result h3 a"))
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    first, second = (each.bounding_box() for each in page.locator(".result article").all()[:2])
    assert second["y"] - first["y"] < 700


def test_an_author_sees_suggestions_beside_each_sentence_and_copies_an_entry(page, library_address):
    ask(page, library_address, (ROOT / "examples" / "draft.md").read_text("utf-8"))
    passage = page.locator(".passage:has(.result)").first
    sentence, suggestions = (each.bounding_box() for each in passage.locator("> *").all())
    assert sentence["x"] + sentence["width"] <= suggestions["x"]
    first = passage.locator(".result").first
    key = copied(page, first.get_by_text("Copy key"))
    entry = parse_string(copied(page, first.get_by_text("Copy BibTeX")), "bibtex").entries[key]
    about = first.locator(".about").inner_text()
    for part in (key, entry.fields["year"], entry.fields["journal"], entry.persons["author"][0].last_names[0]):
        assert part in about
    assert (page.locator("h1").inner_text(), "---" in page.inner_text("main")) == ("Cheaper Graph Networks", False)


def test_a_title_and_an_abstract_get_a_list_for_the_whole_and_the_unrelated_are_folded(page, library_address):
    ask(
        page,
        library_address,
        "Cheaper Graph Networks\n\nWe prune the weights of graph networks. It rained all of last week.",
    )
    assert page.locator("h2").all_text_contents() == ["For the whole draft", "Sentence by sentence"]
    assert page.locator("main > .results > .result").count() > 0
    assert page.locator(".verdict.unlikely").count() > 0 == page.locator(".verdict.unlikely:visible").count()


def test_pasted_latex_is_read_as_prose_and_opens_no_file(page, library_address):
    included = os.path.relpath(ROOT / "examples" / "draft.md")
    ask(
        page,
        library_address,
        f"\\section{{Pruning}}\nWe \\emph{{prune}} the weights~\\cite{{}}.\n\n\\input{{{included}}}",
    )
    assert page.locator(".passage .prose").all_inner_texts() == ["We prune the weights [?]."]


def test_the_page_shows_a_drafts_format_and_she_can_change_it(page, library_address):
    ask(page, library_address, "We \\emph{prune} the weights~\\cite{}. % Ask about auctions with budgets here.")
    choice = page.get_by_label("Format")
    assert choice.locator(":checked").inner_text() == "LaTeX (detected)"
    assert choice.bounding_box()["height"] >= 24
    assert "auctions with budgets here" not in " ".join(page.locator(".passage .prose").all_inner_texts())
    choice.select_option(label="Markdown")
    follow(page, page.get_by_role("button", name="Find"))
    assert choice.locator(":checked").inner_text() == "Markdown"
    assert "auctions with budgets here" in " ".join(page.locator(".passage .prose").all_inner_texts())


def test_pasted_markdown_keeps_its_percent_sign_and_its_cited_papers_are_marked(page, library_address):
    text = "Graph networks pass messages [@messages2017], from $\\textbf{x}$.\n\nSpeed rose by 50% when we pruned [@?]."
    ask(page, library_address, text)
    assert page.get_by_label("Format").locator(":checked").inner_text() == "Markdown (detected)"
    assert page.locator(".passage .prose").last.inner_text() == "Speed rose by 50% when we pruned [?]."
    cited = page.locator("main > .results > .result:has-text('already cited') .about code")
    assert cited.all_inner_texts() == ["messages2017"]


def test_a_visitor_copies_the_librarys_entry_without_its_private_fields(page, tmp_path):
    (bib := tmp_path / "a.bib").write_text(
        "@phdthesis{silt, author={Vale, I.}, title={Silt}, school={Orlen}, year=2019, note={Mine}, file={Mine.txt}}"
    )
    subprocess.run([COMMAND, "index", bib, "--index", tmp_path / "library"], check=True)
    with serving(tmp_path / "library", tmp_path / "log", "--allow-host", "a.invalid", "--fast") as client:
        ask(page, str(client.base_url), "silt")
        entry = parse_string(copied(page, page.get_by_text("Copy BibTeX")), "bibtex").entries["silt"]
    assert entry.type == "phdthesis"
    assert dict(entry.fields) == {"title": "Silt", "school": "Orlen", "year": "2019"}


def test_a_cancelled_key_prompt_leaves_a_page_that_an_editor_can_read(page, archive, tmp_path):
    with serving(archive, tmp_path / "log", env=os.environ | {"HAYSTACK_FBC_API_KEY": "secret"}) as client:
        page.set_content(client.get("/", headers={"Accept": "text/html"}).text)
    assert page.locator("h1").inner_text() == "This archive needs a key"


def test_html_writes_the_same_view_as_one_file(page, address, command, index, articles, tmp_path):
    asked = ("--id", "cup-final", "--top-k", 12)
    assert command("related", "--index", index, *asked, "--html", tmp_path / "a.html")[:2] == (0, "")
    views = []
    for url in (f"{address}?id=cup-final", (tmp_path / "a.html").as_uri()):
        page.goto(url)
        views.append(page.locator(".result h3, .why > summary, .sides").all_text_contents())
    assert views[0] == views[1] != []
    for id_ in ("flood-dam", "flood-bridge", "cup-final"):
        (tmp_path / f"{id_}.txt").write_text(articles[id_].content)
    command("match", *tmp_path.glob("flood*.txt"), "--html", tmp_path / "b.html")
    page.goto((tmp_path / "b.html").as_uri())
    assert page.locator("article mark.closest").first.is_visible()
    command("match", tmp_path / "flood-dam.txt", tmp_path / "cup-final.txt", "--html", tmp_path / "b.html")
    page.reload()
    assert page.locator(".verdict").inner_text() == "Not related"
    assert "The related one" not in page.inner_text("main")
