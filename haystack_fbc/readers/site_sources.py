"""Reading a Hugo or Jekyll site's source folder: which pages are published, with what date, and at what address.

The generators have many rules for addresses, so an unusual page gets none. The built site has every address.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from haystack_fbc.errors import InputError
from haystack_fbc.readers.front_matter import read_settings, split_front_matter
from haystack_fbc.readers.opening import read_text
from haystack_fbc.readers.row import NO
from haystack_fbc.text.dates import iso_date, moment_in
from haystack_fbc.text.fields import as_text

Fields = Mapping[str, Any]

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
_HUGO_PAGES = (".md", ".markdown", ".html", ".htm")
_INHERITED = ("draft", "published", "publishdate", "expirydate", "build", "_build")

_SIMPLE = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_SIMPLE_PATH = re.compile(r"(?:/+[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*)+(?:/+|\.html)")
_PLACEHOLDER = re.compile(r":(output_ext|[a-z_]+)")
_DAY = re.compile(r"(\d{4})-(\d\d)-(\d\d)(.*)")
_HUGO_ADDRESS_SETTINGS = "uglyurls disablepathtolower defaultcontentlanguageinsubdir frontmatter contentdir".split()
_LANGUAGE_ADDRESS_SETTINGS = {"baseurl", "permalinks", "contentdir"}
_HARMLESS_SETTINGS = ("params", "menus", "menu", "markup")
_JEKYLL_STYLES = {
    "date": "/:categories/:year/:month/:day/:title.html",
    "pretty": "/:categories/:year/:month/:day/:title/",
    "none": "/:categories/:title.html",
}


class _Site(NamedTuple):
    root: Path
    is_hugo: bool
    settings: dict[str, Any]


def holds_sources(folder: Path) -> bool:
    """Whether a folder is the root of a Hugo or Jekyll site's sources."""
    return _site_at(folder.resolve()) is not None


def is_outside_articles(file: Path, folder: Path) -> bool:
    """Whether a file under a site's own folder is no article: a layout, a list page, or the built site."""
    site = _site_at(folder.resolve())
    parts = file.relative_to(folder).parts
    if site and not site.is_hugo:
        return parts[0] == "_site" or set(_JEKYLL_FOLDERS).isdisjoint(parts)
    is_content = folder.resolve().name == "content" or (site and parts[0] == "content")
    return bool((site and not is_content) or (is_content and file.stem.partition(".")[0] == "_index"))


def is_ignored_by_hugo(path: Path) -> bool:
    site = _site_above(file := path.resolve())
    return bool(site and site.is_hugo and _is_ignored(file, site.settings))


def with_site_fields(fields: dict[str, Any], path: Path) -> dict[str, Any]:
    """Add to a page's front matter what its path and its site's settings say: its date, status and address."""
    file = path.resolve()
    site, page = _site_above(file), _lowered(fields)
    added: dict[str, Any] = {}
    if (dated := _DATED_NAME.fullmatch(file.stem)) and not page.keys() & {"date", "publishdate"}:
        page["date"] = added["date"] = dated[1]
    if not set(_JEKYLL_FOLDERS).isdisjoint(file.parts[-_DEEPEST_PAGE:-1]):
        added |= _jekyll_fields(page, dated[2] if dated else file.stem, file, site)
    elif site and site.is_hugo and file.is_relative_to(site.root / "content"):
        added |= _hugo_fields(page, file, site)
    else:
        return fields
    # These would be taken for the page's address, which they need not be.
    return {f"{name}_column" if name.lower() in _LIKE_ADDRESSES else name: fields[name] for name in fields} | added


def _site_above(file: Path) -> _Site | None:
    return next(filter(None, map(_site_at, file.parents[:_DEEPEST_PAGE])), None)


def _site_at(folder: Path) -> _Site | None:
    is_hugo = (folder / "content").is_dir()
    if not (is_hugo or any((folder / posts).is_dir() for posts in _JEKYLL_FOLDERS)):
        return None
    names = _HUGO_SETTINGS if is_hugo else _JEKYLL_SETTINGS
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
def _settings_in(text: str, language: str, location: str) -> dict[str, Any]:
    return _lowered(read_settings(text, language, location))


# Hugo


def _hugo_fields(page: Fields, file: Path, site: _Site) -> dict[str, Any]:
    """Return a page's language, status and address. ``page`` is its front matter, with names in lower case."""
    code = file.stem.partition(".")[2]
    fields: dict[str, Any] = {"language": code} if code in _lowered(site.settings.get("languages")) else {}
    fields |= _hugo_publishing(page, file, site)
    if address := _hugo_address(page, file, site):
        fields["url"] = address
    return fields


def _hugo_publishing(page: Fields, file: Path, site: _Site) -> dict[str, Any]:
    """Return the fields that a page inherits, and the one that hides it if Hugo does not render it."""
    content = site.root / "content"
    folders = [folder for folder in file.parents if folder.is_relative_to(content)]
    inherited: dict[str, Any] = {}
    for above in (*_sections_above(file, site.root), site.settings):
        for values in _cascades(above, "/" + file.relative_to(content).with_suffix("").as_posix().lower()):
            inherited = {name: values[name] for name in _INHERITED if name in values and name not in page} | inherited
    whole = {**page, **inherited}
    render = as_text(_lowered(whole.get("build") or whole.get("_build")).get("render")).lower()
    # A folder with an index page is a bundle, and all else in it or below it is that page's resource.
    bundles = folders[1:-1] if file.name.partition(".")[0] == "index" else folders[:-1]
    is_resource = any(_index_pages(folder, "index") for folder in bundles)
    is_unbuilt = is_resource or file.suffix.lower() not in _HUGO_PAGES or _is_ignored(file, site.settings)
    return inherited | ({"build": {"render": "never"}} if is_unbuilt or render in ("never", "link", *NO) else {})


def _sections_above(file: Path, root: Path) -> list[Fields]:
    """Return the front matter of the sections that hold one of Hugo's pages, the nearest first."""
    folders = (folder for folder in file.parents if folder.is_relative_to(root / "content"))
    heads = (head for folder in folders for head in _index_pages(folder, "_index"))
    return [_lowered(split_front_matter(read_text(head, None), head)[0]) for head in heads]


def _cascades(above: Fields, path: str) -> Iterator[Fields]:
    """Yield the ``cascade`` entries of a section, or of the site, whose target includes the page at ``path``."""
    for values in map(_lowered, _listed(above.get("cascade"))):
        target = _lowered(values.get("target") or values.get("_target"))
        wanted = {"path": path.removesuffix("/index"), "kind": "page", "environment": "production"}
        if all(_matches_glob(value, as_text(target.get(name)).lower() or "*") for name, value in wanted.items()):
            yield values


def _matches_glob(text: str, glob: str) -> bool:
    """Whether a text matches one of Hugo's globs, which have alternatives in braces."""
    if not (choice := re.search(r"\{([^{}]*)\}", glob)):
        return fnmatchcase(text, glob)
    return any(
        _matches_glob(text, glob[: choice.start()] + alternative + glob[choice.end() :])
        for alternative in choice[1].split(",")
    )


def _is_ignored(file: Path, settings: Fields) -> bool:
    try:
        return any(re.search(as_text(pattern), file.as_posix()) for pattern in _listed(settings.get("ignorefiles")))
    except re.error as error:
        raise InputError(f"{file}: the site's ignoreFiles cannot be read: {error}.") from error


def _index_pages(folder: Path, name: str) -> list[Path]:
    """Return the pages that stand for a folder. There is one for each language."""
    return sorted(page for page in folder.glob(f"{name}.*") if page.suffix.lower() in _HUGO_PAGES)


def _hugo_address(page: Fields, file: Path, site: _Site) -> str | None:
    """Return the address that Hugo gives a page."""
    if "." in file.stem or _moves_pages(site) or any(map(_moves_children, _sections_above(file, site.root))):
        return None
    is_bundle = file.stem == "index"
    sections = file.relative_to(site.root / "content").parts[: -2 if is_bundle else -1]
    name, slug = file.parent.name if is_bundle else file.stem, as_text(page.get("slug"))
    title = "-".join(as_text(page.get("title")).split(" "))
    if not isinstance(patterns := site.settings.get("permalinks", {}), dict):
        return None
    patterns = _lowered(patterns["page"] if isinstance(patterns.get("page"), dict) else patterns)
    parts = {"section": sections[:1], "sections": sections, "title": [title], "slug": [slug or title]}
    parts |= {"filename": [name], "slugorfilename": [slug or name]} | _date_parts(page.get("date"))
    # A pattern's sections are only the folders that have a page of their own.
    usual = "/:sections/:slugorfilename/" if "/" not in patterns else ""
    pattern = as_text(patterns.get("".join(sections[:1]).lower(), usual))
    if page.get("url"):
        return _address(site.settings.get("baseurl"), as_text(page["url"]))
    if pattern != usual and (":sections" in pattern or ":" not in pattern):
        return None
    return _address(site.settings.get("baseurl"), _filled_permalink(pattern, parts).lower())


def _moves_pages(site: _Site) -> bool:
    """Whether Hugo's settings change addresses in a way that we do not follow."""
    languages = list(map(_lowered, _lowered(site.settings.get("languages")).values()))
    apart = [file for file in site.root.glob("config/*/*") if file.name.partition(".")[0] not in _HARMLESS_SETTINGS]
    return (
        not site.settings
        or len(apart) + len([*site.root.glob("hugo.*"), *site.root.glob("config.*")]) > 1
        or any(site.settings.get(name) for name in _HUGO_ADDRESS_SETTINGS)
        or "page" in _lowered(site.settings.get("outputs"))
        or "content" in str(_lowered(site.settings.get("module")).get("mounts"))
        or any(_LANGUAGE_ADDRESS_SETTINGS & language.keys() for language in languages)
        or _moves_children({"cascade": site.settings.get("cascade")})
    )


def _moves_children(section: Fields) -> bool:
    return "slug" in section or bool(re.search("'(?:url|slug|date)'", str(section.get("cascade")).lower()))


# Jekyll


def _jekyll_fields(page: Fields, name: str, file: Path, site: _Site | None) -> dict[str, Any]:
    """Return a post's title, status and address. ``name`` is its file's, without the date and the suffix."""
    fields: dict[str, Any] = {} if page.get("title") else {"title": " ".join(map(str.capitalize, name.split("-")))}
    if "_drafts" in file.parts[-_DEEPEST_PAGE:-1]:
        fields["draft"] = True
    if site and not site.is_hugo:
        fields |= _jekyll_publishing(page, file, site)
    if site and site.settings and (address := _jekyll_address(page, name, file, site)):
        fields["url"] = address
    return fields


def _jekyll_publishing(page: Fields, file: Path, site: _Site) -> dict[str, Any]:
    """Return the fields that hide a page which Jekyll's settings exclude, or leave unpublished by default."""
    path = file.relative_to(site.root).as_posix()

    def covers(pattern: Any) -> bool:
        start = as_text(pattern).strip("/")
        return not start or fnmatchcase(path, start) or fnmatchcase(path, f"{start}/*")

    defaults = [
        (len(as_text(scope.get("path"))), position, values["published"])
        for position, default in enumerate(map(_lowered, _listed(site.settings.get("defaults"))))
        if "published" in (values := _lowered(default.get("values")))
        and covers((scope := _lowered(default.get("scope"))).get("path"))
        and scope.get("type", "posts") == "posts"
    ]
    publishing: dict[str, Any] = {}
    if page.get("published", max(defaults)[2] if defaults else True) is False:
        publishing["published"] = False
    if any(map(covers, filter(None, _listed(site.settings.get("exclude"))))):
        publishing["draft"] = True
    return publishing


def _jekyll_address(page: Fields, name: str, file: Path, site: _Site) -> str | None:
    """Return the address that Jekyll gives a post."""
    elsewhere = str([site.settings.get("defaults"), site.settings.get("collections")])
    if file.relative_to(site.root).parts[0] != "_posts" or re.search("permalink|categor|slug", elsewhere):
        return None
    style = as_text(
        page.get("permalink") or _JEKYLL_STYLES.get(own := as_text(site.settings.get("permalink")) or "date", own)
    )
    categories = page.get("categories") or page.get("category") or []
    listed = list(map(as_text, categories)) if isinstance(categories, list) else as_text(categories).split()
    slug = as_text(page.get("slug")) or name
    parts: dict[str, Sequence[str]] = {"title": [slug], "slug": [slug.lower().replace("_", "-")]}
    # Of a single category, Jekyll keeps the spaces.
    if not page.get("category") or (len(listed) == 1 and "categories" not in page):
        parts["categories"] = list(dict.fromkeys(category.lower() for category in listed))
    parts |= _date_parts(_day_for_jekyll(as_text(page.get("date")), as_text(site.settings.get("timezone"))))
    base = as_text(site.settings.get("url")).rstrip("/") + "/" + as_text(site.settings.get("baseurl")).strip("/")
    return _address(base, _filled_permalink(style.replace(":output_ext", ".html"), parts))


def _day_for_jekyll(written: str, zone: str) -> str | None:
    """Return a post's day in the site's zone. Without one, it must be the same day for the writer and in UTC."""
    if not (day := _DAY.match(written)) or not day[4]:
        return written
    with suppress(InputError, ValueError, ZoneInfoNotFoundError):
        moment = moment_in(iso_date(written))
        moved = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(ZoneInfo(zone) if zone else UTC).date()
        return str(moved) if moved == moment.date() or (zone and moment.tzinfo) else None
    return None


# Both generators


def _date_parts(date: Any) -> dict[str, Sequence[str]]:
    day = _DAY.match(as_text(date))
    return {name: [day[at]] for at, name in enumerate(("year", "month", "day"), 1)} if day else {}


def _filled_permalink(pattern: str, parts: Mapping[str, Sequence[str]]) -> str:
    """Fill in a permalink's pattern, unless it needs a part that we lack, or that the generator would respell."""
    if all(name in parts and all(map(_SIMPLE.fullmatch, parts[name])) for name in _PLACEHOLDER.findall(pattern)):
        return _PLACEHOLDER.sub(lambda name: "/".join(parts[name[1]]), pattern)
    return ""


def _address(base: Any, path: str) -> str | None:
    """Join a site's address and a page's path, unless the generator would respell the path."""
    return as_text(base).rstrip("/") + re.sub("/+", "/", path) if _SIMPLE_PATH.fullmatch(path) else None


def _lowered(value: Any) -> dict[str, Any]:
    return {name.lower(): inner for name, inner in value.items()} if isinstance(value, dict) else {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
