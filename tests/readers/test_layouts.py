import json

import pytest
from pybtex.database import parse_string

from haystack_fbc import FBCError
from haystack_fbc.readers.documents import find_sources, read_documents
from haystack_fbc.readers.papers.bibtex_writer import as_bibtex
from haystack_fbc.readers.row import ReadOptions
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.authors import byline, venue_of
from haystack_fbc.text.cleaning import prose
from tests.helpers import stored, write_rows
from tests.readers import exports
from tests.readers.exports import ABSTRACT, TEXT


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8", newline="")
    return folder / name


def read(path):
    return [document for source in find_sources([path])[0] for document in read_documents(source)]


@pytest.mark.parametrize("name", exports.NEWS)
def test_a_newsrooms_export_gives_its_article_alone(tmp_path, name):
    (article,) = read(save(tmp_path, {name: exports.NEWS[name]}))
    assert (article.id, prose(article.content), "Hidden" in repr(article)) == ("7", TEXT, False)
    wanted = {"title": "Vale’s weir", "date": "2025-03-03T08:00:00+01:00", "url": "https://example.org/weir"}
    assert {field: article.meta[field] for field in wanted} == wanted


@pytest.mark.parametrize("name", exports.PAPERS)
def test_a_researchers_export_gives_a_paper_that_can_be_cited(tmp_path, name):
    text, id_ = exports.PAPERS[name]
    (paper,) = read(save(tmp_path, {name: text}))
    assert (paper.id, paper.meta["title"], paper.content, paper.meta["date"][:4]) == (
        id_,
        "Counting lichen",
        ABSTRACT,
        "2020",
    )
    assert (byline(paper.meta), venue_of(paper.meta), paper.meta["doi"]) == (
        "Vale and Oduya",
        "Rock Life",
        "10.1234/lichen",
    )
    (entry,) = parse_string(as_bibtex(paper.id, paper.meta), "bibtex").entries.values()
    assert (len(entry.persons["author"]), entry.fields["year"], "Rock Life" in entry.fields.values()) == (
        2,
        "2020",
        True,
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_feed_in_its_own_encoding_and_with_a_pasted_control_character(tmp_path, encoding):
    space = "\v" if encoding == "utf-8" else " "
    (tmp_path / "a.rss").write_text(f"<rss><channel><item><title>Łódź{space}ā</title></item></channel></rss>", encoding)
    assert read(tmp_path / "a.rss")[0].meta["title"] == "Łódź ā"


@pytest.mark.parametrize("name", ["a.ris", "a.nbib"])
def test_a_record_that_was_copied_from_a_page(tmp_path, name):
    text = exports.PAPERS[name][0].replace("  - ", "\xa0\xa0–\xa0")
    assert read(save(tmp_path, {name: text}))[0].content == ABSTRACT


def test_the_options_that_an_export_once_needed_still_work(tmp_path):
    (source,), _ = find_sources([save(tmp_path, {"rest.json": exports.NEWS["rest.json"]})])
    options = ReadOptions(columns={"body": "content.rendered", "title": "title.rendered"})
    assert list(read_documents(source, options)) == read(source.path)


def test_every_export_survives_our_own(command, tmp_path):
    files = exports.NEWS | {name: text for name, (text, _) in exports.PAPERS.items()}
    for name, text in files.items():
        command("index", save(tmp_path, {name: text}), "--index", tmp_path / "index")
        command("export", "--index", tmp_path / "index", "--output", tmp_path / "out.jsonl")
        assert "0 added, 0 updated" in command("index", tmp_path / "out.jsonl", "--index", tmp_path / "index")[1], name


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_a_kill_notice_deletes_every_version(command, own_archive, feed, tmp_path, order):
    story = {"uri": "urn:a", "headline": "Weir", "body_text": TEXT}
    versions = [story | {"version": str(at), "versioncreated": f"2025-03-03T0{at}:00:00Z"} for at in range(3)]
    versions[2] = {"uri": "urn:a", "versioncreated": versions[2]["versioncreated"], "pubstatus": "canceled"}
    command("index", write_rows(tmp_path / "a.jsonl", *versions[:2]), "--index", tmp_path / "index")
    assert stored(command, tmp_path / "index")["urn:a"]["version"] == "1"
    command("index", write_rows(tmp_path / "a.jsonl", *(versions[at] for at in order)), "--index", tmp_path / "index")
    feed(*(versions[at] for at in order))
    assert (stored(command, tmp_path / "index"), "urn:a" in stored(command, own_archive)) == ({}, False)


@pytest.mark.parametrize(
    ("change", "field", "value"),
    [
        (">draft<", "status", "draft"),
        (">publish</w:status><w:post_password>Hidden</w:post_password><w:status><", "password", True),
    ],
)
def test_a_post_that_is_not_public_can_be_filtered_out(tmp_path, change, field, value):
    (post,) = read(save(tmp_path, {"a.xml": exports.WXR.replace(">publish<", change)}))
    assert (post.meta[field], "Hidden" in repr(post)) == (value, False)


def test_a_row_that_the_release_stored_under_a_hash_is_not_stored_twice(command, tmp_path):
    old = fingerprint("Counting lichen", ABSTRACT, "2020-03")
    row, index = {"id": old, "title": "Counting lichen", "content": ABSTRACT}, tmp_path / "index"
    command("index", write_rows(tmp_path / "old.jsonl", row, {"id": "other", "title": "Lichen"}), "--index", index)
    file = save(tmp_path, {"zotero.csv": exports.PAPERS["zotero.csv"][0]})
    assert "0 added, 1 updated" in command("index", file, "--index", index)[1]
    assert "1 unchanged" in command("index", file, "--index", index)[1]
    assert stored(command, index).keys() == {"AB12", "other"}
    assert stored(command, index)["AB12"]["former_id"] == old
    assert "has no document with the id" in command("related", "--index", index, "--id", old)[2]


@pytest.mark.parametrize(
    "dump",
    [
        [exports.OPENALEX, {"id": "https://openalex.org/W2", "display_name": "Snow Load!", "publication_year": 2016}],
        [exports.SCHOLAR, {"paperId": "s2", "title": "Snow load", "year": 2015}],
        [exports.CROSSREF, {"DOI": "10.1234/snow", "title": ["Snow load"], "issued": {"date-parts": [[2015]]}}],
    ],
)
def test_a_dump_fills_a_library_in_and_its_keys_stay(command, tmp_path, dump):
    library = """@article{mine, title={Another title}, doi={10.1234/LICHEN}}
        @article{snow, title={{S}now load}, year=2015, abstract={My own.}}
        @article{old, title={Snow load}, year=1990}"""
    file, index = save(tmp_path, {"a.bib": library}), tmp_path / "index"
    messages = command("index", file, "--fill-from", write_rows(tmp_path / "d.jsonl", *dump), "--index", index)[2]
    assert "Matched 2 of 3 in the dump: 1 by DOI, and 1 by title and year." in messages
    rows = {id_: (row["content"], row.get("references")) for id_, row in stored(command, index).items()}
    assert rows == {"mine": (ABSTRACT, ["snow"]), "snow": ("My own.", None), "old": ("", None)}


def test_a_hugo_site_gives_its_articles_with_their_addresses(tmp_path):
    files = {
        "hugo.toml": 'baseURL = "https://example.org/"\n[permalinks]\nnews = "/:year/:slug/"',
        "content/news/a.md": f'+++\ntitle = "Weir bursts"\ndate = 2025-03-03\ndraft = true\n+++\n{TEXT}',
        "content/blog/loaf/index.md": f"---\nid: 0123\ntitle: 12:30\n---\n{TEXT}",
        "content/news/_index.md": "Hidden.",
        "layouts/single.html": "<p>Hidden.</p>",
    }
    save(tmp_path, files)
    assert {each.id: (each.content, each.meta) for each in read(tmp_path)} == {
        "0123": (
            TEXT,
            {"title": "12:30", "url": "https://example.org/blog/loaf/", "fbc_file": "content/blog/loaf/index.md"},
        ),
        "content/news/a.md": (
            TEXT,
            {
                "title": "Weir bursts",
                "date": "2025-03-03",
                "draft": True,
                "url": "https://example.org/2025/weir-bursts/",
            },
        ),
    }


def test_a_jekyll_site_dates_its_posts_by_their_names(tmp_path):
    files = {
        "_config.yml": "url: https://example.org\npermalink: pretty",
        "_posts/2025-03-03-weir.html": f"---\ntitle: Weir\ncategories: town\n---\n<p>{TEXT}</p>",
        "_drafts/loaf.md": f"---\ntitle: Loaf\n---\n{TEXT}",
        "README.md": "Hidden.",
    }
    save(tmp_path, files)
    draft, post = read(tmp_path)
    assert (draft.meta, post.content) == ({"title": "Loaf", "draft": True}, TEXT)
    assert (post.meta["date"], post.meta["url"]) == ("2025-03-03", "https://example.org/town/2025/03/03/weir/")


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("a.csv", "id,title,content,published,published_at\n1,T,A.,0,2025-03-04", ("T", "A.", "2025-03-04")),
        ("a.csv", "id,title,content,published,published_at\n1,T,A.,t,2025-03-04", ("T", "A.", "2025-03-04")),
        ("a.csv", "id,title,content,date\n1,NULL,A.,\\N", (None, "A.", None)),
        ("a.csv", 'id, title, content\n1, "T", "A, b."', ("T", "A, b.", None)),
        ("a.csv", 'Article Title,Publication Date,Abstract\nT,="4/23/2024",A.', ("T", "A.", "2024-04-23")),
        ("a.csv", "title,abstract,at,at\nT,A.,1,2", ("T", "A.", None)),
        ("a.csv", "id,abstract,display_name,publication_date\nW1,A.,T,2020-01-06", ("T", "A.", "2020-01-06")),
        ("a.csv", "Title,Abstract,Published Year\nT,A.,2022", ("T", "A.", "2022")),
        ("a.tsv", "Title Primary\tPub Year\tAbstract\nT\t2021\tA.", ("T", "A.", "2021")),
        ("a.json", '{"title": "T", "text": "A.", "date_publish": "2025-03-03"}', ("T", "A.", "2025-03-03")),
        ("a.json", '{"id": "a", "title": "T", "items": [{"title": "Read more"}]}', ("T", "", None)),
        ("a.json", '{"id": "a", "title": "T", "issued": {"raw": "4 March 2020"}}', ("T", "", "2020-03-04")),
        ("a.bib", "@misc{Van Tessel,J2020,\n title={T}, crossref={p}} @book{p, year=2023}", ("T", "", "2023")),
        ("a.html", "<p>A fire.</p>", (None, "A fire.", None)),
    ],
)
def test_a_file_as_its_program_saves_it(tmp_path, name, text, wanted):
    first = read(save(tmp_path, {name: text}))[0]
    assert (first.meta.get("title"), first.content, first.meta.get("date")) == wanted


@pytest.mark.filterwarnings("error")
def test_an_old_page_keeps_every_paragraph_and_warns_of_nothing(tmp_path):
    lines = "".join(f"<font size=2>Paragraph {at} tells how the ferry burned that day.<br>\n" for at in range(300))
    head = '<head><meta property="article:published_time" content="2025-03-03 08:00:00 EST"></head>'
    (page,) = read(save(tmp_path, {"a.html": f"<html>{head}<body><article>{lines}</article></body></html>"}))
    assert page.content.count("Paragraph") == 300


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.jsonl", '{"id": "a", "hed": "T", "story": "A.", "images": [{"title": "photo"}]}', "--body-field"),
        ("a.txt", "1. Rock Life.\n\nPMID: 1\n\n2. Rock Life.\n\nPMID: 2\n", "format PubMed"),
        ("a.ris", exports.RIS + "TY  - JOUR\nTI  - Half", "line 12: the record has no ER"),
        ("a.xml", exports.WXR[:-20], "cut short"),
        ("a.xml", '<!DOCTYPE rss [<!ENTITY a SYSTEM "file:a.txt">]><rss>&a;</rss>', "declares XML entities"),
        ("a.xml", "<urlset/>", "not RSS, Atom or WordPress"),
        ("a.xml", "<rss>" + "<a>" * 1_000, "nested deeper"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(tmp_path, name, text, cause):
    with pytest.raises(FBCError, match=cause):
        read(save(tmp_path, {name: text}))


def test_a_bad_file_in_a_folder_is_skipped_and_named_except_under_sync(command, tmp_path):
    save(tmp_path / "vault", {"Note.md": "---\ncreated: {{date}}\n---\nWrite.", "weir.md": TEXT})
    code, output, messages = command("index", tmp_path / "vault", "--index", tmp_path / "index")
    assert (code, "1 added" in output, "1 skipped" in output, "Note.md" in messages) == (0, True, True, True)
    assert command("index", tmp_path / "vault", "--index", tmp_path / "index", "--sync")[0] == 1


def test_a_dry_run_says_what_it_took_and_shows_the_first_document(command, tmp_path):
    file = save(tmp_path, {"a.txt": "guid~headline~body~cites~when\na~Weir~A, b.~b;c~1999\nb~~Text.~~\n"})
    options = ("--delimiter", "~", "--references-field", "cites", "--dry-run")
    messages = command("index", file, "--index", tmp_path / "index", *options)[2]
    assert "Took the title from 'headline'. It is missing in 1 of 2." in messages
    assert "Found no date in any of 2. --date-field names its column." in messages
    assert "  id: a\n  title: Weir\n  date: (none)\n  text: A, b.\n  when: 1999\n  references: b;c\n" in messages
    assert not (tmp_path / "index").exists()


def test_a_doi_and_a_subtitle_are_whole_and_a_year_serves_as_the_date(tmp_path):
    number = "10.1002/(sici)1097-0258(19980430)17:8<857::aid-sim777>3.0.co;2-e"
    work = {"DOI": number, "title": ["Tube"], "subtitle": ["pricing by the hour"], "reference-count": 0}
    (paper,) = read(save(tmp_path, {"a.json": json.dumps(work)}))
    assert (paper.id, paper.meta["title"]) == (number, "Tube: pricing by the hour")
    assert read(save(tmp_path, {"a.ris": f"TY  - JOUR\nTI  - T\nDO  - {number}\nER  - \n"}))[0].id == number
    table = "Article Title,Publication Date,Publication Year\nT,MAR 15,2020"
    assert read(save(tmp_path, {"a.csv": table}))[0].meta["date"] == "2020"


@pytest.mark.parametrize(
    "answer",
    [
        {"error": "Invalid query parameters error.", "message": "Too many requests"},
        {"status": "failed", "message-type": "validation-failure", "message": [{"message": "Too many requests"}]},
        {"message": "Too many requests", "code": "429"},
    ],
)
def test_a_services_error_is_named_as_one(tmp_path, answer):
    with pytest.raises(FBCError, match=r"a service's error: .*Too many requests"):
        read(save(tmp_path, {"works.json": json.dumps(answer)}))


@pytest.mark.parametrize(
    ("entry", "link", "wanted"),
    [
        ("", 'href="weir"', "https://a.example/news/weir"),
        ('xml:base="2025/03/"', 'href="weir"', "https://a.example/news/2025/03/weir"),
        ('xml:base="2025/"', 'xml:base="/old/" href="weir"', "https://a.example/old/weir"),
        ('xml:base="2025/"', 'href="https://b.example/weir"', "https://b.example/weir"),
    ],
)
def test_an_atom_link_is_resolved_against_its_bases(tmp_path, entry, link, wanted):
    feed = (
        '<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://a.example/news/">'
        f"<entry {entry}><id>1</id><title>Weir</title><link {link}/></entry></feed>"
    )
    (document,) = read(save(tmp_path, {"feed.atom": feed}))
    assert document.meta["url"] == wanted


def test_the_year_one_of_a_hugo_feed_is_no_date(tmp_path):
    feed = "<rss><item><title>About</title><pubDate>Mon, 01 Jan 0001 00:00:00 +0000</pubDate></item></rss>"
    (document,) = read(save(tmp_path, {"index.xml": feed}))
    assert "date" not in document.meta
