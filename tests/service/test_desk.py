"""An editor's work on the page, in Chromium."""

import os
import shutil
from dataclasses import replace

import pytest
from haystack import Document

from haystack_fbc import load_pipeline
from tests.helpers import printed_address, serving
from tests.querying.test_links_in_text import DRAFT
from tests.service.browsing import as_owner, ask, copied, follow, row, titles

pytestmark = pytest.mark.slow

KEY = "let-me-write"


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


def test_a_writer_copies_her_draft_back_with_the_links_that_she_accepted(page, address, articles):
    ask(page, address, draft := f"{DRAFT}\n\n".replace("Skarne Line has", "😀\u200b x < y. Skarne Line has"))
    tick = page.get_by_label(f"Accept the link to {articles['ferry-inquiry'].meta['title']}")
    tick.check()
    words = page.locator(".linking", has=tick).locator("mark").inner_text()
    target = "https://a.example/ferry-inquiry"
    assert copied(page, page.get_by_text("Copy the draft as Markdown")) == draft.replace(words, f"[{words}]({target})")
    link = f'<a href="{target}">{words}</a>'
    assert copied(page, page.get_by_text("Copy the draft as HTML")) == draft.replace(words, link)
    assert link in rich_text(page)
    assert "x &lt; y" in rich_text(page)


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
    kept = [each for each in rows if each["id"] != "weir-2"]
    assert copied(page, page.get_by_text("Copy the timeline")) == "".join(
        f"- {it['date']}: {it['title']}\n" for it in kept
    )
    page.evaluate("window.print = () => {}")
    page.get_by_role("button", name="Print").click()
    page.emulate_media(media="print")
    printed = page.locator("body").inner_text()
    assert "The crack at the Orlen Weir" in printed
    assert [word for word in ("weir-", "On the same day", "Drop", "flood", "Why") if word in printed] == []
    assert page.locator(".bars i").first.evaluate("bar => getComputedStyle(bar).printColorAdjust") == "exact"
