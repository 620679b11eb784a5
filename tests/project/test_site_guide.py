"""The guide for static sites, with the real Hugo and Jekyll."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers import ROOT, stored
from tests.readers.building import HUGO_THEME, JEKYLL_THEME, needs, post, save

pytestmark = pytest.mark.slow

GUIDE = (ROOT / "docs" / "sites.md").read_text("utf-8")
BASE = "https://news.example.org/town"


def block(language, number=0):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)[number]


def build(command, script):
    messages = ""
    for program, *arguments in map(shlex.split, script.splitlines()):
        if program == "haystack-fbc":
            code, output, said = command(*arguments)
            assert (code, "Warning" in said) == (0, False), said
            messages += output + said
        else:
            subprocess.run([program, *arguments], check=True, capture_output=True)
    return messages


def box_on(browser, file):
    page = browser.new_page()
    page.goto(Path(file).resolve().as_uri())
    links = {each.get_attribute("href"): each.inner_text() for each in page.locator(".related-links a:visible").all()}
    page.close()
    return links


@needs("hugo")
def test_a_hugo_site_gets_boxes_and_a_new_post_redoes_little(command, articles, browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    posts = {
        f"content/posts/{id_}.md": post(each, tags=[each.meta["story"] or "other"]) for id_, each in articles.items()
    }
    later = posts.pop("content/posts/ferry-inquiry.md")
    settings = (
        f'baseURL = "{BASE}/"\ndefaultContentLanguage = "en"\n[languages.en]\nweight = 1\n[languages.fr]\nweight = 2'
    )
    fire = articles["ferry-fire"]
    save(
        tmp_path,
        HUGO_THEME | posts | {"hugo.toml": settings, "layouts/partials/related-links.html": block("go-html-template")},
    )
    save(
        tmp_path,
        {
            "content/posts/ferry-fire.md": post(fire, aliases=["/old-fire/"]),
            "content/posts/ferry-fire.fr.md": post(fire, title="Incendie du Northern Tern"),
            "content/posts/wire.md": post(fire, title="Ship ablaze"),
            "content/posts/Café.md": post(articles["ferry-rescue"], title="Rescue <b>& after"),
            "content/posts/quiet.md": post(articles["ferry-fares"], noindex=True),
        },
    )
    (tmp_path / "content/posts/ferry-rescue.md").unlink()
    build(command, block("bash"))
    rows = stored(command, ".related-index")
    names = {*articles, "wire", "café"} - {"ferry-inquiry", "ferry-rescue"}
    assert rows.keys() == {f"posts/{name}/index.html" for name in names} | {"fr/posts/ferry-fire/index.html"}
    row = rows["posts/ferry-fire/index.html"]
    assert row["content"].split() == fire.content.replace("'", "’").split()
    assert (row["title"], row["date"], row["language"]) == (fire.meta["title"], fire.meta["date"], "en")
    assert (row["url"], row["translations"]) == (f"{BASE}/posts/ferry-fire/", [f"{BASE}/fr/posts/ferry-fire/"])
    box = box_on(browser, "public/posts/ferry-fire/index.html")
    assert box[f"{BASE}/posts/caf%C3%A9/"] == "Rescue <b>& after"
    assert not any(word in address for address in box for word in ("ferry-fire", "wire", "quiet"))
    of_rescue = box_on(browser, "public/posts/café/index.html")
    assert sum(f"{BASE}/posts/{name}/" in of_rescue for name in ("ferry-fire", "wire")) == 1

    save(tmp_path, {"content/posts/ferry-inquiry.md": later})
    messages = build(command, block("bash"))
    assert f"1 added, 0 updated, {len(rows)} unchanged" in messages
    assert 1 < int(re.search(r"(\d+) lists made", messages)[1]) < 12
    assert f"{BASE}/posts/ferry-inquiry/" in box_on(browser, "public/posts/ferry-fire/index.html")
    kept = json.loads(Path("assets/related.json").read_bytes())
    shutil.rmtree(".related-index")
    build(command, block("bash"))
    anew = json.loads(Path("assets/related.json").read_bytes())
    assert kept["posts/ferry-fire/index.html"] == anew["posts/ferry-fire/index.html"]

    for withdrawal in ({"build": {"list": "never"}}, {"draft": True}):
        save(tmp_path, {"content/posts/ferry-inquiry.md": post(articles["ferry-inquiry"], **withdrawal)})
        build(command, block("bash"))
        assert "ferry-inquiry" not in Path("assets/related.json").read_text("utf-8")
    assert not Path("public/posts/ferry-inquiry").exists()


@needs("jekyll")
@pytest.mark.parametrize(("style", "page"), [("date", "2025/03/04/ferry-fire.html"), ("/:title", "ferry-fire.html")])
def test_a_jekyll_site_gets_boxes(command, articles, browser, tmp_path, monkeypatch, style, page):
    monkeypatch.chdir(tmp_path)
    posts = {f"_posts/{each.meta['date']}-{id_}.md": post(each, layout="post") for id_, each in articles.items()}
    settings = f"url: https://news.example.org\nbaseurl: /town\npermalink: {style}"
    save(tmp_path, JEKYLL_THEME | posts | {"_config.yml": settings, "_includes/related-links.html": block("liquid")})
    build(command, block("bash", 1))
    rows = stored(command, ".related-index")
    assert sorted((row["title"], row["date"]) for row in rows.values()) == sorted(
        (each.meta["title"], each.meta["date"]) for each in articles.values()
    )
    assert rows[page]["url"] == f"/town/{page}"
    assert articles["ferry-inquiry"].meta["title"] in box_on(browser, f"_site/{page}").values()
    assert f"0 added, 0 updated, {len(rows)} unchanged" in (messages := build(command, block("bash", 1)))
    assert " 0 lists made" in messages
    assert not list(Path("_site").rglob("*.sqlite"))
