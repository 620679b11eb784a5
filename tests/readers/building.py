"""Small themes, which put other articles' words on every page as real ones do."""

import json
import shutil

import pytest

from haystack_fbc.readers.documents import find_sources, read_documents

HUGO_THEME = {
    "layouts/_default/baseof.html": """<!doctype html><html lang="{{ .Language.Lang }}"><head><meta charset="utf-8">
<title>{{ .Title }} | The Town</title>{{ if .Params.noindex }}<meta name="robots" content="NOINDEX, follow">{{ end }}
{{ range .AllTranslations }}<link rel="alternate" hreflang="{{ .Language.Lang }}" href="{{ .Permalink }}">{{ end }}
</head><body><header><a href="{{ site.Home.RelPermalink }}">The Town, whose masthead is on every page</a></header>
<main>{{ block "main" . }}{{ end }}</main>
<aside><h3>The latest of {{ len site.RegularPages }}</h3>
{{ range first 3 site.RegularPages }}<p><a href="{{ .RelPermalink }}">{{ .Title }}</a> {{ .Summary }}</p>{{ end }}</aside>
<footer><p>All of this was written in the town, and belongs to the people who wrote it.</p></footer></body></html>""",
    "layouts/_default/single.html": """{{ define "main" }}<article><header><h1>{{ .Title }}</h1>
<time datetime="{{ .Date.Format "2006-01-02" }}"></time></header>{{ .Content }}
{{ partial "related-links.html" . }}</article>{{ end }}""",
    "layouts/_default/list.html": """{{ define "main" }}<h1>{{ .Title }}</h1>{{ range (.Paginate .Pages).Pages }}
<h2><a href="{{ .RelPermalink }}">{{ .Title }}</a></h2>{{ .Content }}{{ end }}{{ end }}""",
}
JEKYLL_THEME = {
    "_layouts/default.html": """<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{{ page.title | escape }}</title>
</head><body><nav><a href="{{ "/" | relative_url }}">Home</a></nav><main>{{ content }}</main></body></html>""",
    "_layouts/post.html": """---\nlayout: default\n---\n<article><h1>{{ page.title | escape }}</h1>
<time datetime="{{ page.date | date: "%F" }}"></time>{{ content }}{% include related-links.html %}</article>""",
    "index.html": """---\nlayout: default\n---\n{% for post in site.posts %}
<p><a href="{{ post.url | relative_url }}">{{ post.title }}</a></p>{% endfor %}""",
    "ferries.html": """---\nlayout: default\ntitle: Ferries\n---\n{% for post in site.posts limit: 1 %}
<h2><a href="{{ post.url | relative_url }}">{{ post.title }}</a></h2>{{ post.content }}{% endfor %}""",
    "all.html": """---\nlayout: default\ntitle: Everything\n---\n<ul>{% for post in site.posts %}
<li>{{ post.date | date: "%B %-d, %Y" }} <a href="{{ post.url | relative_url }}">{{ post.title }}</a></li>{% endfor %}</ul>""",
}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def post(article, **fields):
    fields = {"title": article.meta["title"], "date": article.meta["date"]} | fields
    return (
        "---\n"
        + "".join(f"{name}: {json.dumps(each)}\n" for name, each in fields.items())
        + f"---\n{article.content}\n"
    )


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def read(path):
    return {each.id: each for source in find_sources([path])[0] for each in read_documents(source)}
