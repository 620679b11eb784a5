"""What the folders of Hugo and Jekyll say of their pages: which are articles, their dates and their addresses."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.readers.opening import read_text
from haystack_fbc.readers.publishing.addresses import hugo_address, jekyll_address
from haystack_fbc.readers.publishing.front_matter import read_settings
from haystack_fbc.readers.publishing.generators import hugo_publishing, is_ignored, jekyll_publishing, lowered

_HUGO_SETTINGS = [
    f"{name}.{kind}"
    for name in ("hugo", "config", "config/_default/hugo", "config/_default/config")
    for kind in ("toml", "yaml", "yml", "json")
]
_JEKYLL_SETTINGS = ["_config.yml", "_config.yaml", "_config.toml"]
_JEKYLL_FOLDERS = ("_posts", "_drafts")
_DATED_NAME = re.compile(r"(\d{4}-\d\d-\d\d)-(.*)")
_HIDING_SETTING = re.compile(r"\b(?:cascade|ignorefiles|published)\b", re.IGNORECASE)
_LIKE_ADDRESSES = ("url", "permalink", "link")
_DEEPEST_PAGE = 8


class _Site(NamedTuple):
    root: Path
    is_hugo: bool
    settings: dict[str, Any]


def holds_sources(folder: Path) -> bool:
    return _site_at(folder.resolve()) is not None


def is_site_furniture(file: Path, folder: Path) -> bool:
    """Whether a file under a site's own folder is no article: a layout, a list page, or the built site."""
    site = _site_at(folder.resolve())
    parts = file.relative_to(folder).parts
    if site and not site.is_hugo:
        return parts[0] == "_site" or set(_JEKYLL_FOLDERS).isdisjoint(parts)
    is_content = folder.resolve().name == "content" or (site and parts[0] == "content")
    return bool((site and not is_content) or (is_content and file.stem.partition(".")[0] == "_index"))


def is_ignored_by_hugo(path: Path) -> bool:
    site = _site_above(file := path.resolve())
    return bool(site and site.is_hugo and is_ignored(file, site.settings))


def with_site_fields(fields: dict[str, Any], path: Path) -> dict[str, Any]:
    """Add what a page's name and place say, where its front matter is silent."""
    file = path.resolve()
    dated, folders = _DATED_NAME.fullmatch(file.stem), file.parts[-_DEEPEST_PAGE:-1]
    is_jekyll = not set(_JEKYLL_FOLDERS).isdisjoint(folders)
    site = _site_above(file)
    if not (is_jekyll or (site and site.is_hugo and file.is_relative_to(site.root / "content"))):
        return fields
    given = {name.lower(): value for name, value in fields.items()}
    own: dict[str, Any] = {}
    if dated and not given.keys() & {"date", "publishdate"}:
        given["date"] = own["date"] = dated[1]
    publishing: dict[str, Any] = {"draft": True} if "_drafts" in folders else {}
    if site and not (is_jekyll and site.is_hugo):
        publishing |= (hugo_publishing if site.is_hugo else jekyll_publishing)(given, file, site.root, site.settings)
    if is_jekyll:
        name = dated[2] if dated else file.stem
        own |= {} if given.get("title") else {"title": " ".join(map(str.capitalize, name.split("-")))}
        address = jekyll_address(given, name, file, site.root, site.settings) if site and site.settings else None
    else:
        assert site
        own |= (
            {"language": code}
            if (code := file.stem.partition(".")[2]) in lowered(site.settings.get("languages"))
            else {}
        )
        address = hugo_address(given, file, site.root, site.settings)
    # These would be taken for the page's address, which they need not be.
    kept = {f"{name}_column" if name.lower() in _LIKE_ADDRESSES else name: value for name, value in fields.items()}
    return kept | own | publishing | ({"url": address} if address else {})


def _site_above(file: Path) -> _Site | None:
    return next(filter(None, map(_site_at, file.parents[:_DEEPEST_PAGE])), None)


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
