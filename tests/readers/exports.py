"""One invented article, or paper, as each system exports it."""

import json

TEXT, ABSTRACT = "The weir burst on Monday.", "We count lichen on basalt."

WXR = f"""
<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:content="http://purl.org/rss/1.0/modules/content/" xmlns:w="http://wordpress.org/export/1.2/"
     xmlns:excerpt="http://wordpress.org/export/1.2/excerpt/"><channel><title>A site</title>
<item><title>Vale&#8217;s weir</title><link>https://example.org/weir</link>
  <content:encoded><![CDATA[<p>{TEXT}</p>]]></content:encoded><excerpt:encoded>Short.</excerpt:encoded>
  <w:post_id>7</w:post_id><w:post_date>2025-03-03 08:00:00</w:post_date><w:post_date_gmt>2025-03-03 07:00:00</w:post_date_gmt>
  <w:status>publish</w:status><w:post_type>post</w:post_type>
  <w:comment><w:comment_content>Hidden.</w:comment_content></w:comment></item>
<item><title>Hidden</title><w:post_id>8</w:post_id><w:post_type>attachment</w:post_type></item>
<item><title>Hidden</title><w:post_id>9</w:post_id><w:post_type>nav_menu_item</w:post_type></item>
</channel></rss>"""
_REST = {
    "id": 7,
    "date": "2025-03-03T08:00:00",
    "date_gmt": "2025-03-03T07:00:00",
    "guid": {"rendered": "https://example.org/?p=7"},
    "status": "publish",
    "link": "https://example.org/weir",
    "title": {"rendered": "Vale&#8217;s <em>weir</em>"},
    "content": {"rendered": f"<p>{TEXT}</p>", "protected": False},
}
_GHOST = {
    "id": "7",
    "title": "Vale’s weir",
    "slug": "weir",
    "html": f"<p>{TEXT}</p>",
    "lexical": '{"root": "Hidden"}',
    "status": "published",
    "canonical_url": "https://example.org/weir",
    "published_at": "2025-03-03T08:00:00.000+01:00",
}
_NINJS = {"uri": "7", "type": "text", "firstcreated": "2025-03-03T08:00:00+01:00", "url": "https://example.org/weir"}
NEWS = {
    "wxr.xml": WXR,
    "rest.json": json.dumps([_REST, _REST | {"id": 8, "type": "attachment"}]),
    "ghost.json": json.dumps({"db": [{"meta": {}, "data": {"posts": [_GHOST], "snippets": [{"text": "Hidden"}]}}]}),
    "feed.rss": f"""<rss><channel><title>A site</title><item><guid isPermaLink="false">7</guid>
        <title>Vale&amp;#8217;s weir</title><link>https://example.org/weir</link>
        <pubDate>Mon, 03 Mar 2025 08:00:00 +0100</pubDate><description>&lt;p&gt;{TEXT}&lt;/p&gt;</description></item>
        </channel></rss>""",
    "feed.atom": f"""<feed xmlns="http://www.w3.org/2005/Atom"><title>A site</title><entry><id>7</id>
        <title>Vale’s weir</title><link rel="edit" href="https://example.org/edit"/><link href="https://example.org/weir"/>
        <published>2025-03-03T08:00:00+01:00</published><updated>2025-03-04T08:00:00Z</updated>
        <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>{TEXT}</p></div></content></entry></feed>""",
    "ninjs-1.json": json.dumps(
        _NINJS | {"headline": "Vale’s weir", "body_text": TEXT, "associations": {"a": {"headline": "Hidden"}}}
    ),
    "ninjs-2.jsonl": json.dumps(
        _NINJS
        | {"headlines": [{"role": "sub", "value": "Hidden"}, {"role": "main", "value": "Vale’s weir"}]}
        | {"bodies": [{"contenttype": "text/html", "value": f"<p>{TEXT}</p>"}]}
    ),
}

OPENALEX = {
    "id": "https://openalex.org/W1",
    "doi": "https://doi.org/10.1234/Lichen",
    "display_name": "Counting lichen",
    "publication_date": "2020-03-04",
    "abstract_inverted_index": {word: [at] for at, word in reversed(list(enumerate(ABSTRACT.split())))},
    "authorships": [{"author": {"display_name": name}} for name in ("Ada Vale", "Marta Oduya")],
    "primary_location": {"source": {"display_name": "Rock Life"}},
    "referenced_works": ["https://openalex.org/W2"],
}
SCHOLAR = {
    "paperId": "s1",
    "externalIds": {"DOI": "10.1234/Lichen"},
    "title": "Counting lichen",
    "abstract": ABSTRACT,
    "year": 2020,
    "venue": "Rock Life",
    "authors": [{"authorId": "1", "name": "Ada Vale"}, {"name": "Marta Oduya"}],
    "references": [{"paperId": "s2", "title": "Snow load"}, {"paperId": None, "title": "Hidden"}],
}
CROSSREF = {
    "DOI": "10.1234/Lichen",
    "type": "journal-article",
    "title": ["Counting <i>lichen</i>"],
    "abstract": f"<jats:title>Abstract</jats:title><jats:p>{ABSTRACT}</jats:p>",
    "issued": {"date-parts": [[2020, 3]]},
    "container-title": ["Rock Life"],
    "author": [{"given": "Ada", "family": "Vale"}, {"given": "Marta", "family": "Oduya"}],
    "reference": [{"key": "a", "DOI": "10.1234/snow"}, {"key": "b"}],
}
RIS = f"""TY  - JOUR\r
ID  - vale2020\r
AU  - Vale, Ada\r
AU  - Oduya, Marta\r
TI  - Counting\r
lichen\r
T2  - Rock Life\r
PY  - 2020///\r
DO  - 10.1234/Lichen\r
AB  - {ABSTRACT}\r
ER  - \r
"""
NBIB = """
PMID- 123
DP  - 2020 Jan-Feb
TI  - Counting lichen
LID - 10.1234/Lichen [doi]
AB  - We count lichen
      on basalt.
FAU - Vale, Ada
AU  - Vale A
FAU - Oduya, Marta
AU  - Oduya M
JT  - Rock Life
"""
PAPERS = {
    "openalex.json": (json.dumps({"meta": {"count": 1}, "results": [OPENALEX]}), "https://openalex.org/W1"),
    "scholar.json": (json.dumps([SCHOLAR, None]), "s1"),
    "crossref.json": (json.dumps({"status": "ok", "message": {"items": [CROSSREF]}}), "10.1234/lichen"),
    "crossref-work.json": (json.dumps({"status": "ok", "message": CROSSREF}), "10.1234/lichen"),
    "a.ris": (RIS, "vale2020"),
    "a.nbib": (NBIB, "123"),
    "pubmed.txt": (NBIB, "123"),
    "zotero.csv": (
        '"Key","Item Type","Publication Year","Author","Title","Publication Title","DOI","Abstract Note","Date"\n'
        f'"AB12","journalArticle","2020","Vale, Ada; Oduya, Marta","Counting lichen","Rock Life","10.1234/Lichen","{ABSTRACT}","2020-03"\n'
        '"CD34","attachment","","","Hidden","","","",""\n',
        "AB12",
    ),
    "scopus.csv": (
        "Authors,Title,Year,Source title,DOI,Abstract,References,EID\n"
        f'"Vale A., Oduya M.",Counting lichen,2020,Rock Life,10.1234/Lichen,{ABSTRACT},"Tessel, J., Snow (2015)",2-s2.0-1\n',
        "2-s2.0-1",
    ),
    "savedrecs.txt": (
        "PT\tAU\tTI\tSO\tAB\tPY\tDI\tUT\n"
        f"J\tVale, A; Oduya, M\tCounting lichen\tRock Life\t{ABSTRACT}\t2020\t10.1234/Lichen\tWOS:1\t\n",
        "WOS:1",
    ),
    "savedrecs.ciw": (
        "FN Clarivate\nVR 1.0\nPT J\nAU Vale, A\n   Oduya, M\nTI Counting lichen\nSO Rock Life\n"
        f"AB {ABSTRACT}\nPY 2020\nDI 10.1234/Lichen\nUT WOS:1\nER\n\nEF",
        "WOS:1",
    ),
    "workbook.csv": (
        "Authors,Article Title,Source Title,Abstract,Publication Date,Publication Year,DOI,UT (Unique WOS ID)\n"
        f'"Vale, A; Oduya, M",Counting lichen,Rock Life,{ABSTRACT},MAR 4,2020,10.1234/Lichen,WOS:1\n',
        "WOS:1",
    ),
}
