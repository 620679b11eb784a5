"""What each source leaves unpublished stays hidden, with no option given."""

import json
import shutil
import subprocess

import pytest
from haystack import Document

from haystack_fbc import FaissStore, load_pipeline
from haystack_fbc.stores.access import AccessFilter
from haystack_fbc.stores.opening import as_index
from tests.helpers import related, stored
from tests.stores.sources import TEXT, blogger, ghost_post, ninjs, rest_post, save, wxr
from tests.stores.states import STATES


@pytest.fixture
def correct(command, folder, monkeypatch, tmp_path):
    """Send the feed a correction."""

    def send(id_, **fields):
        with save(tmp_path / "feed", {"id": id_} | fields).open() as stream:
            monkeypatch.setattr("sys.stdin", stream)
            assert command("index", "-", "--index", folder)[0] == 0

    return send


@pytest.mark.parametrize("state", STATES)
def test_each_value_gives_its_state(state):
    (store := FaissStore()).write_documents([Document(id=str(meta), content=TEXT, meta=meta) for meta in STATES[state]])
    assert set(as_index(store).ids(AccessFilter((state,)).as_filter())) == set(map(str, STATES[state]))


def test_a_tables_unset_values_hide_nothing(index, shown):
    cells = ["0001-01-01T00:00:00Z,,", "1970-01-01T00:00:00Z,,", ",NA,", ",NaT,", ",,NA"]
    rows = "".join(f"{id_},Sluice,It opened.,NA,{each}\n" for id_, each in enumerate(cells))
    index("all.csv", f"id,title,content,deleted,expiryDate,embargo,password\n{rows}")
    assert shown() == set("01234")


@pytest.mark.parametrize(("order", "day"), [("dmy", "2099-04-03"), ("mdy", "2099-03-04")])
def test_the_date_order_reads_every_date(command, index, folder, shown, order, day):
    times = {"embargo": "03/04/2020", "expiry_date": "03/04/2020", "Publish Date": "03/04/2099"}
    rows = [{"id": name, "content": TEXT, "date": "02/04/2020", name: time} for name, time in times.items()]
    index("all.json", rows, "--date-order", order)
    assert shown() == {"embargo"}
    assert stored(command, folder)["Publish Date"]["Publish Date"] == day


def wordpress_table(**fields):
    return [{"ID": 1, "post_title": "Sluice", "post_content": TEXT, "post_type": "post", "post_password": ""} | fields]


DRAFTS = {
    "wxr.xml": wxr({"id_": 1, "status": "draft"}),
    "plugin.xml": wxr({"id_": 1, "status": "pitch"}),
    "rest.json": [rest_post(1, status="pitch")],
    "table.json": wordpress_table(post_status="pitch"),
    "ghost.json": {"posts": [ghost_post("1", html=TEXT, status="sent")]},
    "wire.json": [ninjs("1", pubstatus="stat:withheld")],
    "blogger.atom": blogger(("1", "POST", "SOFT_TRASHED")),
    "strapi.json": [
        {"id": 1, "content": TEXT} | dict.fromkeys(["createdAt", "updatedAt", "publishedAt"]) | {"documentId": "a"}
    ],
}


@pytest.mark.parametrize("name", DRAFTS)
def test_a_corrected_status_publishes_a_draft_of_any_source(index, shown, correct, name):
    index(name, DRAFTS[name])
    assert (shown(), shown("--unpublished")) == (set(), {"1"})
    correct("1", status="published")
    assert shown() == {"1"}


@pytest.mark.parametrize(
    ("name", "export", "lifting"),
    [
        ("a.xml", wxr({"id_": 1, "password": "no"}), {"password": None}),
        ("a.xml", wxr({"id_": 1, "password": "x", "status": "draft"}), {"password": ""}),
        ("a.json", [rest_post(1, content={"rendered": TEXT, "protected": True})], {"password": False}),
        ("a.xml", wxr({"id_": 1, "kind": "flamingo_inbound"}), {"public_type": True}),
        ("a.json", wordpress_table(post_status="draft", post_type="form"), {"published": True}),
        ("a.json", [ninjs("1", pubstatus="withheld", embargoed="2999-01-01")], {"embargoed": None}),
        # These are as release 0.3.0 stored WordPress's posts.
        ("a.json", [{"id": "1", "content": TEXT, "type": "post", "status": "protected"}], {"password": None}),
        ("a.json", [{"id": "1", "content": TEXT, "type": "form", "status": "publish"}], {"public_type": True}),
        ("a.json", [{"id": "1", "content": TEXT, "status": "pitch", "published": False}], {"published": True}),
    ],
    ids=range(9),
)
def test_a_corrected_status_lifts_no_other_reason(index, shown, correct, name, export, lifting):
    index(name, export)
    assert shown() == set()
    correct("1", status="published")
    assert shown() == set()
    correct("1", **lifting)
    assert shown() == {"1"}


def test_an_older_status_does_not_lift_a_newer_one_under_another_name(index, shown, correct):
    index("table.json", [{"id": "1", "title": "Sluice", "content": TEXT, "updated": 1}])
    correct("1", post_status="draft", updated=3)
    correct("1", status="published", updated=2)
    assert shown() == set()
    correct("1", status="published", updated=4)
    assert shown() == {"1"}


def test_a_wires_new_headline_does_not_undo_a_retraction(index, shown, correct):
    index("wire.json", [ninjs("1")])
    correct("1", status="retracted")
    correct("1", uri="1", versioncreated="2025-03-04T08:00:00Z", headline="Sluice opened")
    assert shown() == set()


@pytest.mark.parametrize(("preset", "hidden"), [("news", 2), pytest.param("citations", 0, marks=pytest.mark.slow)])
def test_the_pipeline_and_info_count_the_hidden(command, folder, caplog, preset, hidden):
    documents = [Document(id=id_, content=TEXT, meta={"status": id_}) for id_ in ("pending", "draft", "published")]
    load_pipeline(f"{preset}-indexing", index=folder).run({"documents": documents})
    warnings = [each for each in caplog.messages if "unpublished=True" in each]
    assert ["2 of the documents" in each for each in warnings] == ([True] if hidden else [])
    assert f"hidden       {hidden}\n" in command("info", "--index", folder)[1]


def test_wordpress_shows_only_published_posts_and_pages(index, shown):
    states = ["draft", "private", "future", "pending", "pitch"]
    posts = [{"id_": 1}, {"id_": 2, "kind": "page"}, {"id_": 3, "password": "x"}]
    posts += [{"id_": 4, "kind": "flamingo_inbound"}, *({"id_": each, "status": each} for each in states)]
    messages = index("site.xml", wxr(*posts))[2]
    assert (shown(), len(shown("--unpublished"))) == ({"1", "2"}, 9)
    for count in ("1 with the status draft", "1 behind a password", "1 of the post type flamingo_inbound"):
        assert count in messages


def test_another_post_type_is_stored_and_is_public_once_it_is_named(index, shown):
    export = wxr({"id_": 1, "kind": "commentary"}, {"id_": 2, "kind": "commentary", "status": "pitch"})
    _, output, messages = index("site.xml", export)
    assert (output.startswith("2 added"), "--post-type" in messages, shown()) == (True, True, set())
    index("site.xml", export, "--post-type", "commentary")
    assert shown() == {"1"}


def test_a_password_is_neither_stored_nor_served(command, index, folder, shown):
    index("posts.json", [rest_post(1, password="open-sesame"), rest_post(2)])
    index("table.csv", f"id,title,content,post_password\n3,Sluice,{TEXT.replace(',', '')},open-sesame\n")
    assert (shown(), "open-sesame" in str(stored(command, folder))) == ({"2"}, False)
    written = Document(id="4", content=TEXT, meta={"password": "open-sesame"})
    load_pipeline("news-indexing", index=folder).run({"documents": [written]})
    answer = str(related(command, folder, "--id", "2", "--unpublished", "--fields", "password"))
    assert ("'id': '4'" in answer, "open-sesame" in answer) == (True, False)


def test_a_wire_story_waits_for_its_embargo(index, shown):
    stories = [ninjs("a", embargoed="2999-01-01T00:00:00Z"), ninjs("b", embargoedUntil="2999-01-01T00:00:00Z")]
    stories += [ninjs("c", pubstatus="stat:withheld"), ninjs("lifted", embargoed="2025-01-01T00:00:00Z")]
    index("wire.json", [*stories, ninjs("usable", pubstatus="stat:usable")])
    assert shown() == {"lifted", "usable"}


def test_bloggers_takeout_shows_its_live_posts(command, index, folder, shown):
    index("feed.atom", blogger(("a", "POST", "LIVE"), ("b", "POST", "DRAFT"), ("c", "COMMENT", "LIVE")))
    assert (shown(), stored(command, folder)["a"]["url"]) == ({"a"}, "/2025/03/a.html")


def test_strapis_draft_is_hidden_until_it_has_a_time_of_publication(index, shown):
    time = "2025-03-03T08:00:00.000Z"
    entry = {"title": "Weir", "content": TEXT, "createdAt": time, "updatedAt": time, "publishedAt": time}
    live, draft = entry | {"id": 1, "documentId": "a"}, entry | {"id": 2, "documentId": "b"}
    index("articles.json", {"data": [live, draft | {"publishedAt": None}], "meta": {}})
    assert shown() == {"1"}
    index("articles.json", {"data": [live, draft | {"updatedAt": "2025-03-04T08:00:00.000Z"}], "meta": {}})
    assert shown() == {"1", "2"}


def test_a_paid_post_shows_its_title_and_none_of_its_text(command, index, folder, shown):
    paid = [ghost_post(id_, html=f"{TEXT} Zyxwold paid.", visibility=id_) for id_ in ("paid", "label:vip")]
    messages = index("ghost.json", {"posts": [*paid, ghost_post("free", html=TEXT)]})[2]
    assert "Restricted: 2 for members only" in messages
    assert (shown(), shown(words="zyxwold")) == ({"paid", "label:vip", "free"}, set())
    answer = str(related(command, folder, "--id", "free", "--fields", "content,url"))
    assert ("/paid/" in answer, "Zyxwold" in answer, "barges" in answer) == (True, False, False)


def test_a_status_that_hides_nothing_is_counted(index, shown):
    messages = index("rows.json", [{"id": each, "content": TEXT, "Status": each} for each in ("live", "DRAFT")])[2]
    assert (shown(), "Public: 1 with the status live" in messages) == ({"live"}, True)


HUGO_PAGES = {
    "live.md": "",
    "bundle/index.md": "",
    "wip/ready.md": "draft: false",
    "aimed/open/a.md": "",
    "unready/a.md": "",
    "capital.md": "Draft: true",
    "spaced.md": "\ndraft: true",
    "later.md": "publishDate: 2999-01-01",
    "over.md": "expiryDate: 2020-01-01",
    "never.md": "Build: {Render: never}",
    "headless/index.md": "headless: true",
    "bundle/notes.md": "",
    "bundle/deep/notes.md": "",
    "source.Rmd": "",
    "ignored.md": "",
    "wip/a.md": "",
    "wip/deep/b.md": "",
    "aimed/shut/a.md": "",
    "internal/a.md": "",
}
HUGO_BUILDS = set(list(HUGO_PAGES)[:5])


@pytest.fixture
def hugo_site(tmp_path):
    site = tmp_path / "site"
    settings = 'ignoreFiles = ["ignored"]\n[[cascade]]\ndraft = true\n[cascade.target]\npath = "{/internal/**,/x}"\n'
    save(site / "hugo.toml", settings)
    save(site / "layouts/_default/single.html", "PAGE {{ .File.Path }}")
    sections = {"wip": "cascade: {draft: true}", "unready": "draft: true"}
    sections["aimed"] = "cascade: [{build: {render: never}, target: {path: /aimed/shut/**}}]"
    for name, fields in (HUGO_PAGES | {f"{name}/_index.md": each for name, each in sections.items()}).items():
        save(site / "content" / name, f"---\n{fields}\ntitle: Sluice\n---\n{TEXT}\n".replace("---\n\nt", "---\nt"))
    return site


def test_a_hugo_site_shows_what_hugo_builds(command, hugo_site, folder, shown):
    assert command("index", hugo_site, "--index", folder)[0] == 0
    assert shown() == {f"content/{name}" for name in HUGO_BUILDS}


@pytest.mark.skipif(not shutil.which("hugo"), reason="Hugo is not installed")
def test_hugo_itself_builds_those_pages(hugo_site):
    subprocess.run(["hugo", "--quiet"], cwd=hugo_site, check=True)
    pages = (each.read_text() for each in (hugo_site / "public").rglob("*.html"))
    assert {page.removeprefix("PAGE ") for page in pages if page.startswith("PAGE ")} == HUGO_BUILDS


def test_jekylls_settings_hide_posts(command, tmp_path, folder, shown):
    defaults = [{"scope": {"path": "_posts/wip"}, "values": {"published": False}}]
    save(tmp_path / "site/_config.yml", json.dumps({"defaults": defaults, "exclude": ["_posts/old"]}))
    for name, fields in {".": "", "wip": "", "old": "", "wip/ready": "published: true"}.items():
        save(tmp_path / "site/_posts" / name / "2025-03-03-a.md", f"---\ntitle: Sluice\n{fields}\n---\n{TEXT}\n")
    command("index", tmp_path / "site", "--index", folder)
    assert shown() == {"_posts/2025-03-03-a.md", "_posts/wip/ready/2025-03-03-a.md"}
