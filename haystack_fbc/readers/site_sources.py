"""The source folder of a Hugo or Jekyll site: which pages are published, with what date, and at what address."""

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
_MOVING_HUGOS_PAGES = (
    *("uglyurls", "disablepathtolower", "defaultcontentlanguageinsubdir", "frontmatter", "contentdir"),
)
_OF_A_LANGUAGE = {"baseurl", "permalinks", "contentdir"}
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
    return bool(site and site.is_hugo and _is_ignored(file, site.settings))


def with_site_fields(fields: dict[str, Any], path: Path) -> dict[str, Any]:
    """Add what a page's path and its site's settings say, where its front matter is silent."""
    file = path.resolve()
    dated, folders = _DATED_NAME.fullmatch(file.stem), file.parts[-_DEEPEST_PAGE:-1]
    is_jekyll = not set(_JEKYLL_FOLDERS).isdisjoint(folders)
    site = _site_above(file)
    if not (is_jekyll or (site and site.is_hugo and file.is_relative_to(site.root / "content"))):
        return fields
    page = {name.lower(): value for name, value in fields.items()}
    own: dict[str, Any] = {}
    if dated and not page.keys() & {"date", "publishdate"}:
        page["date"] = own["date"] = dated[1]
    publishing: dict[str, Any] = {"draft": True} if "_drafts" in folders else {}
    if site and not (is_jekyll and site.is_hugo):
        publishing |= (_hugo_publishing if site.is_hugo else _jekyll_publishing)(page, file, site.root, site.settings)
    if is_jekyll:
        name = dated[2] if dated else file.stem
        own |= {} if page.get("title") else {"title": " ".join(map(str.capitalize, name.split("-")))}
        address = _jekyll_address(page, name, file, site.root, site.settings) if site and site.settings else None
    else:
        assert site
        if (code := file.stem.partition(".")[2]) in _lowered(site.settings.get("languages")):
            own["language"] = code
        address = _hugo_address(page, file, site.root, site.settings)
    # These would be taken for the page's address, which they need not be.
    kept = {f"{name}_column" if name.lower() in _LIKE_ADDRESSES else name: value for name, value in fields.items()}
    return kept | own | publishing | ({"url": address} if address else {})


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
    return {name.lower(): value for name, value in read_settings(text, language, location).items()}


# Which pages are published


def _hugo_publishing(page: Fields, file: Path, root: Path, settings: Fields) -> dict[str, Any]:
    """Return the fields to add to a page, so that it is hidden if Hugo does not publish it.

    :param page: Its front matter, with names in lower case.
    """
    content = root / "content"
    folders = [folder for folder in file.parents if folder.is_relative_to(content)]
    inherited: dict[str, Any] = {}
    for above in (*_sections_above(file, root), settings):
        for values in _cascades(above, "/" + file.relative_to(content).with_suffix("").as_posix().lower()):
            inherited = {name: values[name] for name in _INHERITED if name in values and name not in page} | inherited
    whole = {**page, **inherited}
    render = as_text(_lowered(whole.get("build") or whole.get("_build")).get("render")).lower()
    is_resource = any(_heads(folder, "index") for folder in folders[_is_named(file, "index") : -1])
    is_unbuilt = is_resource or file.suffix.lower() not in _HUGO_PAGES or _is_ignored(file, settings)
    return inherited | ({"build": {"render": "never"}} if is_unbuilt or render in ("never", "link", *NO) else {})


def _sections_above(file: Path, root: Path) -> list[Fields]:
    """Return the front matter of the sections that hold one of Hugo's pages, the nearest first."""
    folders = (folder for folder in file.parents if folder.is_relative_to(root / "content"))
    return [_front_matter(head) for folder in folders for head in _heads(folder, "_index")]


def _jekyll_publishing(page: Fields, file: Path, root: Path, settings: Fields) -> dict[str, Any]:
    """Return the fields that hide a page which Jekyll's settings exclude, or leave unpublished by default."""
    path = file.relative_to(root).as_posix()

    def covers(pattern: Any) -> bool:
        start = as_text(pattern).strip("/")
        return not start or fnmatchcase(path, start) or fnmatchcase(path, f"{start}/*")

    defaults = [
        (len(as_text(scope.get("path"))), position, values["published"])
        for position, default in enumerate(map(_lowered, _listed(settings.get("defaults"))))
        if "published" in (values := _lowered(default.get("values")))
        and covers((scope := _lowered(default.get("scope"))).get("path"))
        and scope.get("type", "posts") == "posts"
    ]
    publishing: dict[str, Any] = {}
    if page.get("published", max(defaults)[2] if defaults else True) is False:
        publishing["published"] = False
    if any(map(covers, filter(None, _listed(settings.get("exclude"))))):
        publishing["draft"] = True
    return publishing


def _cascades(above: Fields, path: str) -> Iterator[Fields]:
    for values in map(_lowered, _listed(above.get("cascade"))):
        target = _lowered(values.get("target") or values.get("_target"))
        wanted = {"path": path.removesuffix("/index"), "kind": "page", "environment": "production"}
        if all(_matches(value, as_text(target.get(name)).lower() or "*") for name, value in wanted.items()):
            yield values


def _matches(text: str, glob: str) -> bool:
    """Whether a text matches one of Hugo's globs, which have alternatives in braces."""
    if not (choice := re.search(r"\{([^{}]*)\}", glob)):
        return fnmatchcase(text, glob)
    return any(
        _matches(text, glob[: choice.start()] + alternative + glob[choice.end() :])
        for alternative in choice[1].split(",")
    )


def _is_ignored(file: Path, settings: Fields) -> bool:
    try:
        return any(re.search(as_text(pattern), file.as_posix()) for pattern in _listed(settings.get("ignorefiles")))
    except re.error as error:
        raise InputError(f"{file}: the site's ignoreFiles cannot be read: {error}.") from error


def _heads(folder: Path, name: str) -> list[Path]:
    """Return the pages that stand for a folder. There is one for each language."""
    return sorted(page for page in folder.glob(f"{name}.*") if page.suffix.lower() in _HUGO_PAGES)


def _is_named(file: Path, name: str) -> bool:
    return file.name.partition(".")[0] == name


def _front_matter(file: Path) -> Fields:
    return _lowered(split_front_matter(read_text(file, None), file)[0])


def _lowered(value: Any) -> dict[str, Any]:
    return {name.lower(): inner for name, inner in value.items()} if isinstance(value, dict) else {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


# Addresses. The generators have many rules, so an unusual page gets none. The built site has every address.


def _hugo_address(page: Fields, file: Path, root: Path, settings: Fields) -> str | None:
    """Return the address that Hugo gives a page, whose front matter has its names in lower case."""
    if "." in file.stem or _moves_pages(root, settings) or any(map(_moves_children, _sections_above(file, root))):
        return None
    is_bundle = file.stem == "index"
    sections = file.relative_to(root / "content").parts[: -2 if is_bundle else -1]
    name, slug = file.parent.name if is_bundle else file.stem, as_text(page.get("slug"))
    title = "-".join(as_text(page.get("title")).split(" "))
    if not isinstance(patterns := settings.get("permalinks", {}), dict):
        return None
    patterns = _lowered(patterns["page"] if isinstance(patterns.get("page"), dict) else patterns)
    parts = {"section": sections[:1], "sections": sections, "title": [title], "slug": [slug or title]}
    parts |= {"filename": [name], "slugorfilename": [slug or name]} | _dated(page.get("date"))
    # A pattern's sections are only the folders that have a page of their own.
    usual = "/:sections/:slugorfilename/" if "/" not in patterns else ""
    pattern = as_text(patterns.get("".join(sections[:1]).lower(), usual))
    if page.get("url"):
        return _joined(settings.get("baseurl"), as_text(page["url"]))
    if pattern != usual and (":sections" in pattern or ":" not in pattern):
        return None
    return _joined(settings.get("baseurl"), _filled(pattern, parts).lower())


def _jekyll_address(page: Fields, name: str, file: Path, root: Path, settings: Fields) -> str | None:
    """Return the address that Jekyll gives a post. ``name`` is its file's, without the date and the suffix."""
    elsewhere = str([settings.get("defaults"), settings.get("collections")])
    if file.relative_to(root).parts[0] != "_posts" or re.search("permalink|categor|slug", elsewhere):
        return None
    style = as_text(
        page.get("permalink") or _JEKYLL_STYLES.get(own := as_text(settings.get("permalink")) or "date", own)
    )
    categories = page.get("categories") or page.get("category") or []
    listed = list(map(as_text, categories)) if isinstance(categories, list) else as_text(categories).split()
    slug = as_text(page.get("slug")) or name
    parts: dict[str, Sequence[str]] = {"title": [slug], "slug": [slug.lower().replace("_", "-")]}
    # Of a single category, Jekyll keeps the spaces.
    if not page.get("category") or (len(listed) == 1 and "categories" not in page):
        parts["categories"] = list(dict.fromkeys(category.lower() for category in listed))
    parts |= _dated(_day_for_jekyll(as_text(page.get("date")), as_text(settings.get("timezone"))))
    base = as_text(settings.get("url")).rstrip("/") + "/" + as_text(settings.get("baseurl")).strip("/")
    return _joined(base, _filled(style.replace(":output_ext", ".html"), parts))


def _day_for_jekyll(written: str, zone: str) -> str | None:
    """Return a post's day in the site's zone. Without one, it must be the same day for the writer and in UTC."""
    if not (day := _DAY.match(written)) or not day[4]:
        return written
    with suppress(InputError, ValueError, ZoneInfoNotFoundError):
        moment = moment_in(iso_date(written))
        moved = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(ZoneInfo(zone) if zone else UTC).date()
        return str(moved) if moved == moment.date() or (zone and moment.tzinfo) else None
    return None


def _moves_pages(root: Path, settings: Fields) -> bool:
    languages = list(map(_lowered, _lowered(settings.get("languages")).values()))
    apart = [file for file in root.glob("config/*/*") if file.name.partition(".")[0] not in _HARMLESS_SETTINGS]
    return (
        not settings
        or len(apart) + len([*root.glob("hugo.*"), *root.glob("config.*")]) > 1
        or any(settings.get(name) for name in _MOVING_HUGOS_PAGES)
        or "page" in _lowered(settings.get("outputs"))
        or "content" in str(_lowered(settings.get("module")).get("mounts"))
        or any(_OF_A_LANGUAGE & language.keys() for language in languages)
        or _moves_children({"cascade": settings.get("cascade")})
    )


def _moves_children(section: Fields) -> bool:
    return "slug" in section or bool(re.search("'(?:url|slug|date)'", str(section.get("cascade")).lower()))


def _dated(date: Any) -> dict[str, Sequence[str]]:
    day = _DAY.match(as_text(date))
    return {name: [day[at]] for at, name in enumerate(("year", "month", "day"), 1)} if day else {}


def _filled(pattern: str, parts: Mapping[str, Sequence[str]]) -> str:
    """Fill in a permalink's pattern, unless it needs a part that we lack, or that the generator would respell."""
    if all(name in parts and all(map(_SIMPLE.fullmatch, parts[name])) for name in _PLACEHOLDER.findall(pattern)):
        return _PLACEHOLDER.sub(lambda name: "/".join(parts[name[1]]), pattern)
    return ""


def _joined(base: Any, path: str) -> str | None:
    return as_text(base).rstrip("/") + re.sub("/+", "/", path) if _SIMPLE_PATH.fullmatch(path) else None
