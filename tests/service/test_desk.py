"""An editor's work on the page, in Chromium."""

import os
import shutil
from dataclasses import replace

import pytest
from haystack import Document

from haystack_fbc import load_pipeline
from tests.helpers import printed_address, serving
from tests.jobs.test_linking import DRAFT
from tests.service.browsing import as_owner, ask, copied, follow, row, titles

pytestmark = pytest.mark.slow

KEY = "let-me-write"
INQUIRY = "https://a.example/ferry-inquiry"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("desk") / "log"


@pytest.fixture(scope="module")
def client(archive, articles, log):
    folder = shutil.copytree(archive, log.with_name("archive"))
    desks = {"ferry-fire": "Sea & Coast", "ferry-rescue": "Sea & Coast", "cup-final": "Sport"}
    placed = [
        replace(each, meta=each.meta | {"url": f"https://a.example/{id_}", "desk": desks.get(id_, "Town")})
        for id_, each in articles.items()
    ]
    notes = [
        Document(id=f"n{day}", content=f"Quillon, {day * 37}.", meta={"title": f"Note {day}"}) for day in range(1, 16)
    ]
    hidden = Document(id="hidden", content="A ferry.", meta={"desk": "Secret", "status": "draft"})
    load_pipeline("news-indexing", index=folder, entities="rules").run({"documents": [*placed, *notes, hidden]})
    with serving(folder, log, env=os.environ | {"HAYSTACK_FBC_WRITE_KEY": KEY}) as client:
        yield client


@pytest.fixture
def address(page, client, log):
    return as_owner(page, printed_address(log))


def rich_text(page):
    return page.evaluate("navigator.clipboard.read().then(([it]) => it.getType('text/html')).then(blob => blob.text())")


def test_a_drafts_headline_and_date_give_it_an_earlier_list_and_last(page, address):
    page.goto(address)
    page.locator("#words").fill(DRAFT.partition("\n\n")[2])
    page.get_by_label("Headline").fill("A second ferry.")
    page.get_by_label("Date", exact=True).fill("2025-05-02")
    for _ in range(2):
        follow(page, page.get_by_role("button", name="Find"))
        assert page.locator("h1").inner_text() == "A second ferry."
        assert page.get_by_label("Date", exact=True).input_value() == "2025-05-02"
        assert "Earlier" in page.locator("h2").all_text_contents()


def accept_inquiry(page, articles):
    """Accept the link to the inquiry by a click on its words, and return those."""
    tick = page.get_by_label(f"Accept the link to {articles['ferry-inquiry'].meta['title']}")
    (words := page.locator(".linking", has=tick).locator("mark")).click()
    assert tick.is_checked()
    return words.inner_text()


def copy_draft(page):
    return copied(page, page.get_by_role("button", name="Copy the draft"))


def pasted_into_an_editor(page):
    editor = page.context.new_page()
    editor.set_content("<div contenteditable></div>")
    editor.locator("div").focus()
    editor.keyboard.press("Control+V")
    return editor


@pytest.mark.parametrize("width", [1200, 360])
def test_every_control_is_drawn_large_enough_to_see_and_hit(page, address, width):
    page.set_viewport_size({"width": width, "height": 800})
    ask(page, address, DRAFT)
    assert page.locator(".linking input").count() > 0
    for url in (page.url, f"{address}?id=ferry-fire", f"{address}?words=tram&pin_to=ferry-fire"):
        page.goto(url)
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        controls = page.locator(":is(input, button, textarea, select):visible").evaluate_all(
            "all => all.map(it => ({html: it.outerHTML, ...it.getBoundingClientRect().toJSON()}))"
        )
        assert len(controls) > 8
        assert [it["html"] for it in controls if min(it["width"], it["height"]) < 24 or it["right"] > width] == []


def test_she_copies_what_is_in_the_box_now_and_pastes_paragraphs_and_links(page, address, articles):
    ask(page, address, DRAFT)
    words = accept_inquiry(page, articles)
    edited = DRAFT.replace("Skarne Line has", "😀 x < y. Skarne Line has") + "\nA <last> word."
    page.locator("#words").fill(edited)
    assert copy_draft(page) == edited.replace(words, f"[{words}]({INQUIRY})")
    editor = pasted_into_an_editor(page)
    assert editor.locator("p").all_inner_texts() == list(filter(None, edited.split("\n")))
    assert editor.locator("a").all_inner_texts() == [words]
    assert editor.locator("a").get_attribute("href") == INQUIRY


def test_html_and_markdown_come_back_as_they_were_written(page, address, articles):
    ask(page, address, markdown := f"# {DRAFT} It was **not** cheap.")
    words = accept_inquiry(page, articles)
    assert copy_draft(page) == markdown.replace(words, f"[{words}]({INQUIRY})")
    ask(page, address, html := "".join(f"<p>{line}</p>\n" for line in DRAFT.split("\n") if line))
    words = accept_inquiry(page, articles)
    assert copy_draft(page) == html.replace(words, f'<a href="{INQUIRY}">{words}</a>')
    assert pasted_into_an_editor(page).locator("p a").all_inner_texts() == [words]


def test_she_is_told_of_a_link_whose_words_she_has_deleted(page, address, articles):
    ask(page, address, DRAFT)
    page.locator("#words").fill(edited := DRAFT.replace(accept_inquiry(page, articles), "something"))
    assert copy_draft(page) == edited
    assert "1 link is left out" in page.locator("#status").inner_text()


def test_a_few_words_after_a_draft_are_a_search_and_enter_in_a_draft_is_a_new_line(page, address):
    page.goto(address)
    page.get_by_label("Headline").fill("A second ferry")
    page.get_by_label("Date", exact=True).fill("2025-05-02")
    for text in ("Skarne Line has ordered a second ferry.", "and more " * 15):
        page.locator("#words").fill(text)
        page.keyboard.press("Enter")
        assert page.locator("#words").input_value() == f"{text}\n"
    follow(page, page.get_by_role("button", name="Find"))
    assert page.get_by_label("Headline").input_value() == "A second ferry"
    page.locator("#words").fill("Northern Tern")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.url.endswith("?words=Northern+Tern")


def test_she_searches_from_an_article_and_pins_a_result_that_has_only_a_path(page, address, client):
    moved = {"id": "kiln", "title": "Old kiln reopens", "content": "The Zorvath kiln.", "url": "/news/kiln/"}
    client.post("/documents", json=moved, headers={"Authorization": f"Bearer {KEY}"})
    ask(page, f"{address}?id=flood-dam", "Zorvath")
    assert row(page, "Old kiln").get_by_role("link", name="Open the article").get_attribute("href") == "/news/kiln/"
    page.locator("#write-key").fill(KEY)
    follow(page, page.get_by_label("Pin Old kiln reopens"))
    assert page.locator("#box h3").first.inner_text() == "Old kiln reopens"


def test_she_sees_the_readers_box_and_pins_blocks_and_undoes_with_the_write_key(page, address, client, articles):
    def box():
        shown = page.locator("#box h3").all_inner_texts()
        fragment = client.get("/related?id=ferry-fire&format=html").text
        assert (
            page.evaluate(
                "html => [...new Range().createContextualFragment(html).querySelectorAll('a')].map(a => a.textContent)",
                fragment,
            )
            == shown
        )
        return shown

    page.goto(f"{address}?id=ferry-fire")
    before, status = box(), page.locator("#status")
    block = page.locator("#box").get_by_label(f"Block {before[0]}")
    block.click()
    status.filter(has_text="Give the write key").wait_for()
    page.locator("#write-key").fill("wrong")
    block.click()
    status.filter(has_text="not the write key").wait_for()
    page.locator("#write-key").fill(KEY)
    follow(page, block)
    assert before[0] not in box()
    assert client.get("/links?id=ferry-fire").status_code == 401
    assert before[0] not in client.get("/?id=ferry-fire").text
    page.locator(".unrelated > summary").click()
    unrelated = page.locator(".unrelated h3").last.inner_text()
    follow(page, page.get_by_label(f"Pin {unrelated}"))
    assert box()[0] == unrelated
    assert "Not related" not in row(page, unrelated).locator(".about").inner_text()
    follow(page, page.locator("#box").get_by_label(f"Unpin {unrelated}"))
    follow(page, page.get_by_label(f"Unblock {before[0]}"))
    assert box() == before


def test_another_site_cannot_cause_a_pin(page, address, client):
    page.goto(f"{address}?id=cup-final")
    page.locator("#write-key").fill(KEY)
    page.locator("#write-key").blur()
    page.route("http://127.0.0.1:9/", lambda route: route.fulfill(body="<p>Another site", content_type="text/html"))
    page.goto("http://127.0.0.1:9/")
    body = '[{"id": "cup-final", "link": "tram-vote", "action": "pin"}]'
    sending = (
        "([url, body]) => fetch(url, {method: 'POST', body, mode: 'no-cors', credentials: 'include'}).catch(() => 0)"
    )
    page.evaluate(sending, [f"{address}/links", body])
    assert (
        client.post("/links", content=body, auth=("any", KEY), headers={"Content-Type": "application/json"}).status_code
        == 401
    )
    assert "pinned" not in client.get("/related?id=cup-final").text


def test_ticks_last_from_page_to_page_and_a_missing_address_is_said(page, address, articles):
    ask(page, address, "Quillon")
    first = titles(page)[0]
    row(page, first).first.get_by_role("checkbox").check()
    follow(page, page.get_by_role("link", name="Next"))
    follow(page, page.get_by_role("link", name="Previous"))
    assert row(page, first).first.get_by_role("checkbox").is_checked()
    page.goto(f"{address}?id=ferry-fire")
    tick = row(page, title := articles["ferry-inquiry"].meta["title"]).get_by_role("checkbox")
    tick.focus()
    page.keyboard.press("Space")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.locator("#status", has_text="1 has no address").wait_for()
    assert f'<a href="https://a.example/ferry-inquiry">{title}</a>' in rich_text(page)
    assert first in rich_text(page)
    page.set_viewport_size({"width": 400, "height": 400})
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.locator(":focus:not(#chosen *)").count():
            focused = page.locator(":focus").bounding_box()
            assert focused["y"] + focused["height"] <= page.locator("#chosen").bounding_box()["y"]
    page.get_by_role("button", name="Clear").click()
    assert not tick.is_checked()


def test_narrowing_forgives_letter_case_offers_values_and_names_the_cause(page, address, articles):
    page.goto(f"{address}?words=ferry&field=Desk&value=sea+%26+coast")
    assert sorted(titles(page)) == sorted(articles[id_].meta["title"] for id_ in ("ferry-fire", "ferry-rescue"))
    assert page.locator("#values option").evaluate_all("all => all.map(it => it.value)") == [
        "Town",
        "Sea & Coast",
        "Sport",
    ]
    follow(page, page.get_by_role("link", name="Sport"))
    assert "The narrowing leaves out all" in page.locator("h1").inner_text()
    for query, cause in (
        ("field=desk&value=Secret", "“Secret” as its desk"),
        ("field=dsk&value=a", "a field called “dsk”"),
    ):
        page.goto(f"{address}?words=ferry&{query}")
        assert cause in page.get_by_role("alert").inner_text()


def test_she_shows_all_events_drops_one_and_copies_and_prints_the_rest(page, address, client):
    rows = [
        {
            "id": f"weir-{day}",
            "title": f"Orlen Weir: {news}",
            "date": f"2024-{day:02}-01",
            "content": f"On the same day, the Orlen Weir in Tavish Vale held. "
            f"The {news} at the Orlen Weir in Tavish Vale was announced by Ilse Brandt.",
        }
        for day, news in enumerate(
            "crack flood inquiry repair lawsuit verdict appeal payout opening memorial".split(), 1
        )
    ]
    client.post("/documents", json=rows, headers={"Authorization": f"Bearer {KEY}"})
    page.goto(f"{address}?id=weir-3")
    events = page.locator(".events li:visible h3")
    assert events.count() == 8
    page.get_by_role("button", name="Show all events").click()
    assert events.all_inner_texts() == [each["title"] for each in rows]
    page.get_by_label("Drop Orlen Weir: flood").click()
    page.reload()
    kept = [each for each in rows if each["id"] != "weir-2"]
    assert copied(page, page.get_by_text("Copy the timeline")) == "".join(
        f"- {it['date']}: {it['title']}\n" for it in kept
    )
    page.evaluate("window.print = () => {}")
    page.get_by_role("button", name="Print").click()
    page.emulate_media(media="print")
    printed = page.locator("body").inner_text()
    assert "The story of “Orlen Weir: inquiry”" in printed
    assert events.all_inner_texts() == [each["title"] for each in kept]
    assert [word for word in ("weir-", "Tavish Vale", "Drop", "flood", "Why") if word in printed] == []
    assert page.locator(".bars i").first.evaluate("bar => getComputedStyle(bar).printColorAdjust") == "exact"
