import shutil

import pytest
from haystack import Document
from playwright.sync_api import sync_playwright

from haystack_fbc import load_pipeline
from haystack_fbc.views.marking import marked, with_entities
from tests.helpers import serving

pytestmark = pytest.mark.slow

NASTY = "x < y & \"<script>document.title='run'</script>\" &lt;img src=x onerror=alert(1)&gt; {{ 7*7 }}"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def index(archive, articles, tmp_path_factory):
    folder = shutil.copytree(archive, tmp_path_factory.mktemp("page") / "archive")
    content = f"{articles['cup-parade'].content} {NASTY} {'long' * 200}"
    document = Document(id='"><b>&id', content=content, meta={"title": f"Odd {NASTY}"})
    load_pipeline("news-indexing", index=folder).run({"documents": [document]})
    return folder


@pytest.fixture(scope="module")
def address(index):
    with serving(index, index.with_name("log")) as client:
        yield str(client.base_url)


@pytest.fixture
def page(browser, address):
    page, requested = browser.new_page(viewport={"width": 1200, "height": 800}), []
    page.on("request", lambda request: requested.append(request.url))
    yield page
    page.close()
    assert all(url.startswith((address, "file:")) for url in requested)


def test_an_editor_gets_from_a_title_to_the_comparison_by_keyboard(page, address):
    def tab_to(selector):
        for _ in range(10):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    page.goto(address)
    tab_to("#words")
    page.keyboard.type("ENGINE fire")
    for selector in ("#words", ".titles a"):
        if selector != "#words":
            tab_to(selector)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    tab_to(".result > summary")
    assert page.locator(".result[open]").count() == 0
    page.keyboard.press("Enter")
    opened = page.locator(".result[open]")
    assert opened.locator("summary").inner_text().split()[::-1][0] == "2025-03-04"
    left, right = (each.bounding_box() for each in opened.locator("article").all())
    assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)
    assert opened.locator("article mark.closest").count() == 2
    assert "Northern Tern" in opened.locator("article mark .entity").all_inner_texts()


def test_a_pasted_draft_on_a_narrow_screen_with_users_text_as_text(page, address, articles):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(address)
    page.get_by_label("Title (optional)").fill(NASTY)
    page.locator("textarea").fill(text := f"{articles['cup-final'].content}\n\n</textarea>{NASTY}")
    page.get_by_role("button", name="Find related").click()
    page.locator(".result > summary", has_text="Odd").click()
    first, second = (each.bounding_box() for each in page.locator(".result[open] article").all())
    assert first["y"] + first["height"] <= second["y"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert (page.title(), page.locator("script, img").count()) == ("Related documents", 0)
    assert "<img src=x onerror=alert(1)> {{ 7*7 }}" in page.locator(".result[open] article").last.inner_text()
    assert page.locator("textarea").input_value() == text
    page.locator(".result[open] a").click()
    assert "Odd x < y" in page.locator("h2").inner_text()


def test_html_writes_the_same_view_as_one_file(page, address, command, index, articles, tmp_path):
    assert command("related", "--index", index, "--id", "cup-final", "--html", tmp_path / "a.html")[:2] == (0, "")
    views = []
    for url in (f"{address}?id=cup-final", (tmp_path / "a.html").as_uri()):
        page.goto(url)
        views.append(page.locator(".result > summary, .sides").all_text_contents())
    assert views[0] == views[1] != []
    for id_ in ("flood-dam", "flood-bridge"):
        (tmp_path / f"{id_}.txt").write_text(articles[id_].content)
    command("match", *tmp_path.glob("*.txt"), "--html", tmp_path / "b.html")
    page.goto((tmp_path / "b.html").as_uri())
    assert page.locator("article mark.closest").first.is_visible()


def test_marking_keeps_every_word_and_takes_no_part_of_one_for_a_name():
    content = "<p>Ada met Adam. Then &quot;Ada&quot; left.</p><p>星河通讯的 Ada.</p>"
    paragraphs = marked(Document(content=content), ["Ada", "星河"], None)
    texts = ["".join(words for run in runs for words, _ in run.pieces).split() for runs in paragraphs]
    assert texts == [["Ada", "met", "Adam.", "Then", '"Ada"', "left."], ["星河通讯的", "Ada."]]
    assert [words for words, is_entity in with_entities("ADA, Adam 的星河", ["Ada", "星河"]) if is_entity] == [
        "ADA",
        "星河",
    ]
