"""Small exports, as their sources write them."""

import json

TEXT = "The lock keeper opened the Wendle sluice after a night of rain, and two barges ran aground."


def wxr(*posts, host="north.example.org"):
    def item(id_, status="publish", kind="post", password="", title=None, text=TEXT):
        return f"""<item><title>{title or f"Sluice {id_}"}</title><link>https://{host}/?p={id_}</link>
        <content:encoded>{text}</content:encoded><wp:post_id>{id_}</wp:post_id><wp:status>{status}</wp:status>
        <wp:post_type>{kind}</wp:post_type><wp:post_password>{password}</wp:post_password>
        <wp:post_date>2025-03-03 08:00:00</wp:post_date><wp:post_modified_gmt>2025-03-03 13:00:00</wp:post_modified_gmt>
        </item>"""

    spaces = 'xmlns:wp="http://wordpress.org/export/1.2/" xmlns:content="http://purl.org/rss/1.0/modules/content/"'
    return f"<rss {spaces}><channel>{''.join(item(**each) for each in posts)}</channel></rss>"


def rest_post(id_, **fields):
    times = {"date": "2025-03-03T08:00:00", "modified": "2025-03-03T10:00:00", "modified_gmt": "2025-03-03T15:00:00"}
    texts = {"title": {"rendered": f"Sluice {id_}"}, "content": {"rendered": TEXT}}
    return {"id": id_, "status": "publish", "type": "post", **times, **texts} | fields


def ghost_post(id_, **fields):
    known = {"uuid": f"u{id_}", "slug": id_, "title": f"Sluice {id_}", "visibility": "public"}
    return {"id": id_, **known, "updated_at": "2025-03-03T08:00:00.000Z"} | fields


def ninjs(id_, **fields):
    return {"uri": id_, "versioncreated": "2025-03-03T08:00:00Z", "headline": "Sluice", "body_text": TEXT} | fields


def blogger(*entries):
    body = "".join(
        f"<entry><id>{id_}</id><b:type>{kind}</b:type><b:status>{status}</b:status><title>Sluice</title>"
        f"<content type='html'>{TEXT}</content><b:filename>/2025/03/{id_}.html</b:filename></entry>"
        for id_, kind, status in entries
    )
    return f"<feed xmlns='http://www.w3.org/2005/Atom' xmlns:b='http://schemas.google.com/blogger/2018'>{body}</feed>"


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path
