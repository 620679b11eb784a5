"""What the folders of Hugo and Jekyll say of their pages: which are articles, their dates and their addresses."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.readers.opening import read_text
from haystack_fbc.readers.publishing.front_matter import read_settings
from haystack_fbc.readers.publishing.generators import hugo_publishing, jekyll_publishing
from haystack_fbc.text.dates import iso_date
from haystack_fbc.text.fields import as_text

_HUGO_SETTINGS = [
    f"{name}.{kind}"
    for name in ("hugo", "config", "config/_default/hugo", "config/_default/config")
    for kind in ("toml", "yaml", "yml", "json")
]
_JEKYLL_SETTINGS = ["_config.yml", "_config.yaml", "_config.toml"]
_JEKYLL_FOLDERS = ("_posts", "_drafts")
_DATED_NAME = re.compile(r"(\d{4}-\d\d-\d\d)-(.*)")
_JEKYLL_STYLES = {
    "date": "/:categories/:year/:month/:day/:title.html",
    "pretty": "/:categories/:year/:month/:day/:title/",
    "none": "/:categories/:title.html",
}
_PLACEHOLDER = re.compile(r":(slugorfilename|output_ext|[a-z]+)")
_HIDING_SETTING = re.compile(r"\b(?:cascade|ignorefiles|published)\b", re.IGNORECASE)
_DEEPEST_PAGE = 8


class _Site(NamedTuple):
    root: Path
    is_hugo: bool
    settings: dict[str, Any]


def is_site_furniture(file: Path, folder: Path) -> bool:
    """Whether a file under a site's own folder is no article: a layout, a list page, or the built site."""
    site = _site_at(folder.resolve())
    parts = file.relative_to(folder).parts
    if site and not site.is_hugo:
        return parts[0] == "_site" or set(_JEKYLL_FOLDERS).isdisjoint(parts)
    is_content = folder.resolve().name == "content" or (site and parts[0] == "content")
    return bool((site and not is_content) or (is_content and file.stem.partition(".")[0] == "_index"))


def with_site_fields(fields: dict[str, Any], path: Path) -> dict[str, Any]:
    """Add what a page's name and place say, where its front matter is silent."""
    file = path.resolve()
    dated, folders = _DATED_NAME.fullmatch(file.stem), file.parts[-_DEEPEST_PAGE:-1]
    is_jekyll = not set(_JEKYLL_FOLDERS).isdisjoint(folders)
    site = next(filter(None, map(_site_at, file.parents[:_DEEPEST_PAGE])), None)
    if not (is_jekyll or (site and site.is_hugo and file.is_relative_to(site.root / "content"))):
        return fields
    given = {name.lower(): value for name, value in fields.items()}
    own: dict[str, Any] = {}
    if dated and not given.keys() & {"date", "publishdate"}:
        given["date"] = own["date"] = dated[1]
    publishing: dict[str, Any] = {"draft": True} if "_drafts" in folders or given.get("published") is False else {}
    if site and not (is_jekyll and site.is_hugo):
        publishing |= (hugo_publishing if site.is_hugo else jekyll_publishing)(given, file, site.root, site.settings)
    name = dated[2] if dated and is_jekyll else file.parent.name if file.stem == "index" else file.stem
    settings = site.settings if site else {}
    address = (
        _jekyll_address(given, name, settings) if is_jekyll or not site else _hugo_address(given, name, file, site)
    )
    return own | fields | publishing | ({"url": address} if address else {})


def _jekyll_address(page: dict[str, Any], name: str, settings: dict[str, Any]) -> str | None:
    style = as_text(page.get("permalink") or settings.get("permalink") or "date")
    categories = page.get("categories") or page.get("category") or []
    listed = categories if isinstance(categories, list) else as_text(categories).split()
    slug = as_text(page.get("slug")) or name
    parts = {"title": slug, "slug": slug, "categories": "/".join(map(as_text, listed)).lower(), "output_ext": ".html"}
    base = as_text(settings.get("url")).rstrip("/") + as_text(settings.get("baseurl"))
    return _filled(base, _JEKYLL_STYLES.get(style, style), page, parts)


def _hugo_address(page: dict[str, Any], name: str, file: Path, site: _Site) -> str | None:
    settings = site.settings
    sections = file.relative_to(site.root / "content").parts[: -2 if file.stem == "index" else -1]
    patterns: dict[str, Any] = settings["permalinks"] if isinstance(settings.get("permalinks"), dict) else {}
    patterns = patterns["page"] if isinstance(patterns.get("page"), dict) else patterns
    title, slug = _slug(as_text(page.get("title"))), as_text(page.get("slug"))
    parts = {"section": "".join(sections[:1]), "sections": "/".join(sections).lower(), "title": title}
    parts |= {"filename": _slug(name), "slug": slug or title, "slugorfilename": slug or _slug(name)}
    pattern = page.get("url") or patterns.get(parts["section"]) or "/:sections/:slugorfilename/"
    return _filled(as_text(settings.get("baseurl")), as_text(pattern), page, parts)


def _filled(base: str, pattern: str, page: dict[str, Any], parts: dict[str, str]) -> str | None:
    """Return no address rather than a wrong one, if the pattern needs more than we know."""
    if pattern.startswith("http"):
        return pattern
    with suppress(InputError):
        day = iso_date(page.get("date") or page.get("publishdate"))[:10]
        parts = parts | dict(zip(("year", "month", "day"), day.split("-"), strict=False))
    if not parts.keys() >= set(_PLACEHOLDER.findall(pattern)):
        return None
    return base.rstrip("/") + re.sub("/+", "/", "/" + _PLACEHOLDER.sub(lambda name: parts[name[1]], pattern))


def _slug(text: str) -> str:
    return re.sub(r"[^\w.-]", "", "-".join(text.lower().split()))


def _site_at(folder: Path) -> _Site | None:
    is_hugo = (folder / "content").is_dir()
    names = (
        _HUGO_SETTINGS
        if is_hugo
        else _JEKYLL_SETTINGS
        if any((folder / each).is_dir() for each in _JEKYLL_FOLDERS)
        else []
    )
    if not (file := next(filter(Path.is_file, (folder / name for name in names)), None)):
        return None
    language = {".toml": "TOML", ".json": "JSON"}.get(file.suffix, "YAML")
    text = read_text(file, None)
    try:
        return _Site(folder, is_hugo, _settings_in(text, language, str(file)))
    except InputError:
        # Unless the settings hide pages, they give only addresses, and the articles are read without them.
        if _HIDING_SETTING.search(text):
            raise
        return _Site(folder, is_hugo, {})


@lru_cache(maxsize=4)
def _settings_in(text: str, language: str, place: str) -> dict[str, Any]:
    return {name.lower(): value for name, value in read_settings(text, language, place).items()}
