from datetime import date, timedelta

import pytest

from tests.helpers import stored
from tests.readers.building import read, save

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


LONG = f"<p>{TEXT} The River Trust said that the sluice gate had rusted through, and families slept in the school.</p>"


def whole_page(title, body, head="", attributes=""):
    return f"<!doctype html><html><head><title>{title}</title>{head}</head><body{attributes}>{body}</body></html>"


def only_post(folder, post, **files):
    home = whole_page("Home", '<a href="https://a.example/weir/">Weir</a>')
    save(
        folder, {"index.html": home, "weir/index.html": post} | {name.replace("_", "."): files[name] for name in files}
    )
    return read(folder).get("weir/index.html")


def rss(day):
    return f"<rss><channel><item><link>https://a.example/weir/</link><pubDate>{day}</pubDate></item></channel></rss>"


def sitemap(day):
    home = "<url><loc>https://a.example/</loc></url>"
    return f"<urlset>{home}<url><loc>https://a.example/weir/</loc>\n<lastmod>{day}</lastmod></url></urlset>"


def published(day):
    return f'<meta property="article:published_time" content="{day}">'


TOMORROW = str(date.today() + timedelta(days=1))
DATED_ADDRESS = '<link rel="canonical" href="https://b.example/2019/01/02/weir/">'
ATOM = (
    '<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>1</id><link href="/weir/"/>'
    "<published>2024-03-05T10:00:00Z</published><updated>2025-01-01T00:00:00Z</updated></entry></feed>"
)


@pytest.mark.parametrize(
    ("head", "byline", "files", "wanted"),
    [
        (published("1987-10-16T06:00:00+01:00"), "", {}, "1987-10-16"),
        (published(TOMORROW), "", {}, TOMORROW),
        (published("2021-05-06") + DATED_ADDRESS, "", {}, "2021-05-06"),
        (
            '<script type="application/ld+json">{"@graph": [{"datePublished": "1987-10-16"}]}</script>',
            "",
            {},
            "1987-10-16",
        ),
        (DATED_ADDRESS, '<time datetime="1987-10-16">Friday</time>', {}, "1987-10-16"),
        (
            "",
            '<time class="updated" datetime="2020-01-01"></time><time datetime="1987-10-16"></time>',
            {},
            "1987-10-16",
        ),
        (DATED_ADDRESS, "", {}, "2019-01-02"),
        (published("2021-05-06"), "", {"index_xml": rss("Tue, 05 Mar 2024 00:00:00 +0000")}, "2021-05-06"),
        (
            "",
            "",
            {"feed_xml": rss("Tue, 05 Mar 2024 00:00:00 +0000"), "sitemap_xml": sitemap("2025-01-01")},
            "2024-03-05",
        ),
        ("", "", {"atom_xml": ATOM}, "2024-03-05"),
        ("", "", {"index_xml": "<rss><cut", "sitemap_xml": sitemap("2024-03-05T10:00:00+00:00")}, "2024-03-05"),
        (published("0001-01-01T00:00:00+00:00"), "", {"index_xml": rss("Mon, 01 Jan 0001 00:00:00 +0000")}, None),
        ("", "", {"sitemap_xml": sitemap(date.today())}, None),
    ],
)
def test_a_page_has_the_date_that_it_or_its_site_states(tmp_path, head, byline, files, wanted):
    post = whole_page("Weir", f"<article><h1>Weir</h1>{byline}{LONG * 2}</article>", head)
    assert only_post(tmp_path, post, **files).meta.get("date") == wanted


@pytest.mark.parametrize(
    ("head", "after"),
    [
        ('<meta name="Keywords" content="floods, old mills">', ""),
        ('<meta property="article:tag" content="floods"><meta property="article:tag" content="old mills">', ""),
        ("", '<footer><a href="/tags/floods/">#floods</a> <a rel="tag" href="/?tag=7">old mills</a></footer>'),
    ],
)
def test_a_page_has_its_own_tags_and_not_the_sidebars(tmp_path, head, after):
    body = f'<article><h1>Weir</h1>{LONG}{after}</article><aside><a href="/tags/choirs/">choirs</a></aside>'
    assert only_post(tmp_path, whole_page("Weir", body, head)).meta["tags"] == ["floods", "old mills"]


def test_a_short_posts_line_of_tags_is_not_in_its_text(tmp_path):
    tags = '<div>Tags: <a href="/tags/floods/">floods</a> · <a href="/tags/mills/">mills</a></div>'
    post = only_post(tmp_path, whole_page("Weir", f"<article><h1>Weir</h1><p>{TEXT}</p>{tags}</article>"))
    assert post.content == TEXT


def test_a_page_has_its_picture_and_summary_but_not_those_of_the_whole_site(tmp_path):
    of_site = '<meta name="description" content="News of the town."><meta name="keywords" content="news, town">'
    own = '<meta name="description" content="A flood."><meta property="og:image" content="../weir.jpg">'
    home = whole_page("Home", '<a href="https://a.example/weir/">Weir</a>', of_site)
    save(tmp_path, {"index.html": home, "weir/index.html": article(own), "dam/index.html": article(of_site)})
    weir, dam = (read(tmp_path)[f"{name}/index.html"].meta for name in ("weir", "dam"))
    assert weir["description"] == "A flood."
    assert weir["image"] == "https://a.example/weir.jpg"
    assert dam.keys().isdisjoint(["description", "tags", "image"])


@pytest.mark.parametrize(
    ("title", "head", "body"),
    [
        ("Repairs | Gazette", '<meta property="og:title" content="Repairs | Gazette">', f"<h1>Repairs</h1>{LONG}"),
        ("Gazette - Repairs", "", f"<article><h1>Repairs</h1>{LONG}</article>"),
        ("Repairs · Gazette", "", f"<div><h1>Gazette</h1></div><article><h2>Repairs</h2>{LONG}</article>"),
        ("Repairs · Gazette", "", f"<div><h1>Gazette</h1></div><article>{LONG}</article>"),
        (
            "Repairs | Gazette",
            "",
            f"<article><h2>Repairs</h2>{LONG}<h1>References</h1><p>The trust's report.</p></article>",
        ),
        ("Repairs | Home", "", f"<article>{LONG}<h1>References</h1><p>The trust's report.</p></article>"),
        ("Repairs | Home", "", "<article><p>The weir is shut for the summer.</p><h1>References</h1></article>"),
        ("Gazette", "", f"<article><h1>Repairs</h1>{LONG}</article>"),
    ],
)
def test_a_title_is_the_posts_own(tmp_path, title, head, body):
    post = only_post(tmp_path, whole_page(title, body, head))
    assert post.meta["title"] == "Repairs"
    assert "Gazette" not in post.content


def test_what_the_theme_repeats_on_every_page_is_in_no_title_or_text(tmp_path):
    motto = '<div class="top"><p>The Gazette has told the truth about this town since the great frost.</p></div>'
    names = ["Weir", "Dam", "Lock", "Ford"]
    pages = {
        f"{name}.html": whole_page(f"{name} — Gazette", f"{motto}<div><p>{name}. {TEXT}</p></div>") for name in names
    }
    save(tmp_path, pages | {"index.html": whole_page("Welcome", motto)})
    assert {post.meta["title"]: post.content for post in read(tmp_path).values()} == {
        name: f"{name}. {TEXT}" for name in names
    }


TEASER = f'<article><h2><a href="/dam/">The dam</a></h2><time datetime="2025-03-10"></time><p>{TEXT}</p></article>'
AS_ARTICLE = '<meta property="og:type" content="article">'
SHORT = "<h1>Tea</h1><ul><li>1 cup water</li><li>6 mint leaves</li></ul><p>Steep them for five minutes.</p>"
FAR, NEAR = "Bars of oats and raisins for a lunch box", "Soup of leeks and potatoes for a cold night"


@pytest.mark.parametrize(
    ("body", "head", "attributes", "is_an_article"),
    [
        (f"<h1>Floods</h1>{TEASER * 2}", AS_ARTICLE, "", False),
        (f"<h1>Floods</h1>{LONG * 3}{TEASER}", AS_ARTICLE, ' class="archive category"', False),
        (f"{LONG * 3}{TEASER}", '<script type="application/ld+json">{"@type": "CollectionPage"}</script>', "", False),
        (f"<h1>This week</h1>{TEASER * 2}", AS_ARTICLE + published("2025-03-11"), "", True),
        (f'{SHORT}<div id="nextprev"><a href="/dam/"><div>{FAR}</div></a><a href="/">{NEAR}</a></div>', "", "", True),
        (f'{SHORT}<div><a href="/dam/">Previous: {FAR}</a> | <a href="/">{NEAR} →</a></div>', "", "", True),
        (f'{SHORT}<div><a href="/dam/">Précédent : {FAR}</a> <a href="/">Suivant : {NEAR}</a></div>', "", "", True),
    ],
)
def test_a_list_is_told_from_a_short_post(tmp_path, body, head, attributes, is_an_article):
    save(tmp_path, {"dam/index.html": article()})
    post = only_post(tmp_path, whole_page("A page", f"<main>{body}</main>", head, attributes))
    assert bool(post) == is_an_article
    assert not post or "Previous" not in post.content


def test_a_dry_run_says_why_each_page_is_left_out_and_sync_deletes_what_is_excluded(command, tmp_path):
    site, index = tmp_path / "site", tmp_path / "index"
    pages = {name: article() for name in ("weir/index.html", "v1/weir/index.html", "v10/weir/index.html")}
    save(site, pages | {"index.html": page("Welcome"), "quiet.html": article('<meta name="robots" content="noindex">')})
    messages = command("index", site, "--index", index, "--exclude", "v1", "--exclude", "v2/*", "--dry-run")[2]
    assert [line for line in messages.splitlines() if line.startswith("Left out")] == [
        "Left out index.html: the home page.",
        "Left out quiet.html: marked noindex.",
        "Left out v1/weir/index.html: matches --exclude v1.",
    ]
    assert "--exclude v2/* matches no file" in messages
    command("index", site, "--index", index)
    assert (
        "--sync deletes them: 'v1/weir/index.html'." in command("index", site, "--index", index, "--exclude", "v1/*")[2]
    )
    command("index", site, "--index", index, "--exclude", "v1/*", "--sync")
    assert stored(command, index).keys() == {"weir/index.html", "v10/weir/index.html"}
