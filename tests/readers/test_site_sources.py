"""The address that we give a page's source is the one that the real generator gives it, or there is none."""

import csv
import subprocess

import pytest

from tests.helpers import stored
from tests.readers.building import needs, read, save

TEXT = "The Orlen Weir burst on Monday and flooded forty homes in Tavish Vale."
LANGUAGES = "[languages.en]\nweight = 1\n[languages.fr]\nweight = 2"
HUGO_PAGES = {
    "posts/plain.md": "",
    "posts/Capitals.md": "",
    "posts/with space.md": "",
    "posts/v1.2.md": "",
    "posts/deep/er.md": "",
    "posts/bundle/index.md": "",
    "posts/named/index.en.md": "",
    "posts/plain.fr.md": "",
    "posts/slug.md": "slug: Own-Slug",
    "posts/accent.md": "slug: Café au lait",
    "posts/url.md": "url: /Moved/here/",
    "posts/relative.md": "url: there",
    "posts/link.md": "link: https://elsewhere.example/",
    "moved/_index.md": "slug: shifted",
    "moved/child.md": "",
    "about.md": "",
}
JEKYLL_PAGES = {
    "_posts/2025-03-03-plain.md": "",
    "_posts/2025-03-03-Capitals_and.md": "",
    "_posts/2025-03-03-with space.md": "",
    "_posts/2025/2025-03-03-nested.md": "",
    "town/_posts/2025-03-03-below.md": "",
    "_posts/2025-03-03-noon.md": "date: 2025-03-04 12:00:00 +0100",
    "_posts/2025-03-03-night.md": "date: 2025-03-04 23:30:00 -0800",
    "_posts/2025-03-03-listed.md": "categories: [Town, River Side]",
    "_posts/2025-03-03-spaced.md": "categories: Town river",
    "_posts/2025-03-03-one.md": "category: River Side",
    "_posts/2025-03-03-slug.md": "slug: Own-Slug",
    "_posts/2025-03-03-own.md": "permalink: /own/place/",
}


def sources(pages, folder=""):
    dated = "" if not folder else "date: 2025-03-03T23:30:00-08:00\n"
    return {
        f"{folder}{name}": f"---\ntitle: Weir {number}\n{dated}{fields}\n---\n{TEXT}"
        for number, (name, fields) in enumerate(pages.items())
    }


def addresses(site):
    found = {id_: each.meta.get("url") or each.meta.get("link") for id_, each in read(site).items()}
    return {id_: address for id_, address in found.items() if address}


@needs("hugo")
@pytest.mark.parametrize(
    ("settings", "knows_plain"),
    [
        ("", True),
        (LANGUAGES, True),
        ('[permalinks]\nposts = "/:year/:month/:day/:slug/"', True),
        ('[permalinks.page]\nposts = "/:section/:title/"', True),
        ('[permalinks]\nposts = "/:yearday/:sections/:slug/"', False),
        ("uglyURLs = true", False),
        ("disablePathToLower = true", False),
        (f"defaultContentLanguageInSubdir = true\n{LANGUAGES}", False),
    ],
)
def test_hugo_agrees(tmp_path, settings, knows_plain):
    save(tmp_path, sources(HUGO_PAGES, "content/") | {"hugo.toml": f'baseURL = "https://a.example/b/"\n{settings}'})
    listed = subprocess.check_output(["hugo", "list", "published"], cwd=tmp_path, text=True).splitlines()
    true, ours = {row["path"]: row["permalink"] for row in csv.DictReader(listed)}, addresses(tmp_path)
    assert ours == {id_: true[id_] for id_ in ours}
    assert ("content/posts/plain.md" in ours) == knows_plain


@needs("jekyll")
@pytest.mark.parametrize(
    ("settings", "knows_plain"),
    [
        ("", True),
        ("permalink: pretty\nbaseurl: /b\ntimezone: Asia/Tokyo", True),
        ("permalink: /:year/:slug/", True),
        ("permalink: ordinal", False),
        ("defaults: [{scope: {path: ''}, values: {permalink: '/x/:title/'}}]", False),
    ],
)
def test_jekyll_agrees(tmp_path, settings, knows_plain):
    line = "{{ post.path }}|{{ post.url | absolute_url }}|{{ post.title }}\n"
    listing = "---\npermalink: /all.txt\n---\n{% for post in site.posts %}" + line + "{% endfor %}"
    untitled = {"_posts/2025-03-03-weir-bursts.md": f"---\n---\n{TEXT}"}
    save(
        tmp_path,
        sources(JEKYLL_PAGES) | untitled | {"_config.yml": f"url: https://a.example\n{settings}", "all.txt": listing},
    )
    ours, titles = addresses(tmp_path), {id_: each.meta["title"] for id_, each in read(tmp_path).items()}
    subprocess.run(["jekyll", "build", "--quiet"], cwd=tmp_path, check=True)
    true = [line.split("|") for line in (tmp_path / "_site" / "all.txt").read_text().splitlines() if line]
    assert ours == {id_: address for id_, address, _ in true if id_ in ours}
    assert titles == {id_: title for id_, _, title in true}
    assert ("_posts/2025-03-03-plain.md" in ours) == knows_plain


def test_what_hugo_ignores_is_not_stored_and_leaves_an_index_that_has_it(command, tmp_path):
    site, index = tmp_path / "site", tmp_path / "index"
    save(site, sources({"weir.md": "", "weir_files/README.md": ""}, "content/") | {"hugo.toml": ""})
    command("index", site, "--index", index)
    assert len(stored(command, index)) == 2
    save(site, {"hugo.toml": "ignoreFiles = ['_files/']"})
    command("index", site, "--index", index)
    assert stored(command, index).keys() == {"content/weir.md"}
