import pytest

from tests.helpers import stored
from tests.sites.building import read, save

TEXT = "The Orlen Weir burst on Monday and flooded forty homes in Tavish Vale."


def page(body, head=""):
    return f"<!doctype html><html><head><title>A page</title>{head}</head><body><main>{body}</main></body></html>"


def article(head=""):
    return page(f'<h1>Weir bursts</h1><p>{TEXT}</p><p><a href="../tags/water/">water</a></p>', head)


@pytest.mark.parametrize(
    ("home", "files", "wanted"),
    [
        ('<a href="/b/weir/">Weir</a>', {}, "/b/weir/"),
        ('<a href="https://a.example/weir/">Weir</a>', {}, "https://a.example/weir/"),
        ('<a href="weir/">Weir</a>', {}, None),
        (
            '<a href="weir/">Weir</a>',
            {"sitemap.xml": "<loc>https://a.example/b/weir/</loc>"},
            "https://a.example/b/weir/",
        ),
        (
            "Welcome",
            {"weir/index.html": article('<link rel="canonical" href="https://c.example/w">')},
            "https://c.example/w",
        ),
        ('<a href="/weir/">Weir</a>', {"weir/index.html": article('<link rel="canonical" href="/">')}, "/weir/"),
    ],
)
def test_a_page_has_the_address_that_its_site_gives_it(tmp_path, home, files, wanted):
    save(tmp_path, {"index.html": page(home), "weir/index.html": article()} | files)
    assert {id_: each.meta.get("url") for id_, each in read(tmp_path).items()} == {"weir/index.html": wanted}


def test_only_articles_are_stored_and_one_that_stops_being_one_goes(command, tmp_path):
    site, index = tmp_path / "site", tmp_path / "index"
    files = {
        "index.html": page('<a href="/weir/">Weir bursts</a>'),
        "weir/index.html": article(),
        "dam/index.html": article(),
        "weir/amp.html": article('<link rel="canonical" href="/weir/">'),
        "old/index.html": page(TEXT, '<meta http-equiv="Refresh" content="0; URL=/weir/">'),
        "tags/water/index.html": page('<p>These are all our posts on water.</p><a href="/weir/">Weir bursts</a>'),
        "cards/index.html": page(f'<a href="/weir/"><h2>Weir bursts</h2><p>{TEXT}</p></a>'),
        "search/index.html": page("<h1>Search</h1><input>"),
        "404.html": page(TEXT),
        "search.json": '[{"title": "Weir bursts", "content": "Again."}]',
    }
    save(site, files)
    assert "Warning" not in command("index", site, "--index", index, "--sync")[2]
    assert {id_: row["content"] for id_, row in stored(command, index).items()}.keys() == {
        "weir/index.html",
        "dam/index.html",
    }
    save(site, {"dam/index.html": article('<meta name="robots" content="noindex">')})
    command("index", site, "--index", index)
    assert stored(command, index).keys() == {"weir/index.html"}


@pytest.mark.parametrize(("mapped", "wanted"), [("abcde", "abcde"), ("ab", "abcdef")])
def test_a_page_that_a_whole_sitemap_omits_is_left_out(tmp_path, mapped, wanted):
    sitemap = "".join(f"<loc>https://a.example/b/{name}/</loc>" for name in mapped)
    pages = {f"{name}/index.html": article() for name in "abcdef"}
    save(tmp_path, pages | {"index.html": page("Welcome"), "sitemap.xml": sitemap})
    assert sorted(read(tmp_path)) == [f"{name}/index.html" for name in wanted]


PELICAN = '<meta name="generator" content="Pelican">'


@pytest.mark.parametrize(
    ("name", "head", "linked_from", "is_read"),
    [
        ("drafts/inquiry.html", PELICAN, None, False),
        ("drafts/inquiry.html", "", None, False),
        ("fr/drafts/pages/inquiry/index.html", "", None, False),
        ("drafts/inquiry.html", "", "drafts/other.html", False),
        ("hidden.html", PELICAN, None, False),
        ("unlinked.html", "", None, True),
        ("old.html", PELICAN, "page/2/index.html", True),
        ("drafts/first-round.html", "", "page/2/index.html", True),
    ],
)
def test_a_draft_that_no_link_leads_to_is_left_out(tmp_path, name, head, linked_from, is_read):
    links = '<a href="/weir/">Weir</a> <a href="dam/">Dam</a> <a href="page/2/">Older</a>'
    files = {"index.html": page(links), "weir/index.html": article(head), "dam/index.html": article(head)}
    files |= {"page/2/index.html": page("Older"), name: article(head)}
    if linked_from:
        files[linked_from] = page(f'<a href="/{name}">It</a>')
    save(tmp_path, files)
    assert read(tmp_path).keys() == {"weir/index.html", "dam/index.html", *[name] * is_read}


def test_where_a_script_makes_the_lists_only_the_folder_of_drafts_is_left_out(tmp_path):
    pages = {name: article(PELICAN) for name in ("weir.html", "dam.html", "drafts/inquiry.html")}
    save(tmp_path, pages | {"index.html": page("Loading")})
    assert read(tmp_path).keys() == {"weir.html", "dam.html"}
