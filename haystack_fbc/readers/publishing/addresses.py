"""The address of an ordinary page among the sources of Hugo or Jekyll.

Their rules are many, so a page with anything unusual about it gets none. The built site has every address.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from haystack_fbc.errors import InputError
from haystack_fbc.readers.publishing.generators import Fields, lowered, sections_above
from haystack_fbc.text.dates import iso_date, moment_in
from haystack_fbc.text.fields import as_text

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


def hugo_address(page: Fields, file: Path, root: Path, settings: Fields) -> str | None:
    """:param page: Its front matter, with names in lower case."""
    if "." in file.stem or _moves_pages(root, settings) or any(map(_moves_children, sections_above(file, root))):
        return None
    is_bundle = file.stem == "index"
    sections = file.relative_to(root / "content").parts[: -2 if is_bundle else -1]
    name, slug = file.parent.name if is_bundle else file.stem, as_text(page.get("slug"))
    title = "-".join(as_text(page.get("title")).split(" "))
    if not isinstance(patterns := settings.get("permalinks", {}), dict):
        return None
    patterns = lowered(patterns["page"] if isinstance(patterns.get("page"), dict) else patterns)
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


def jekyll_address(page: Fields, name: str, file: Path, root: Path, settings: Fields) -> str | None:
    """:param name: The file's name, without its date and its suffix."""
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
        parts["categories"] = list(dict.fromkeys(each.lower() for each in listed))
    parts |= _dated(_day_for_jekyll(as_text(page.get("date")), as_text(settings.get("timezone"))))
    base = as_text(settings.get("url")).rstrip("/") + "/" + as_text(settings.get("baseurl")).strip("/")
    return _joined(base, _filled(style.replace(":output_ext", ".html"), parts))


def _day_for_jekyll(written: str, zone: str) -> str | None:
    """Jekyll moves a time to the site's zone, or else to that of the machine, which is the writer's or UTC."""
    if not (day := _DAY.match(written)) or not day[4]:
        return written
    with suppress(InputError, ValueError, ZoneInfoNotFoundError):
        moment = moment_in(iso_date(written))
        moved = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(ZoneInfo(zone) if zone else UTC).date()
        return str(moved) if moved == moment.date() or (zone and moment.tzinfo) else None
    return None


def _moves_pages(root: Path, settings: Fields) -> bool:
    languages = [lowered(each) for each in lowered(settings.get("languages")).values()]
    apart = [each for each in root.glob("config/*/*") if each.name.partition(".")[0] not in _HARMLESS_SETTINGS]
    return (
        not settings
        or len(apart) + len([*root.glob("hugo.*"), *root.glob("config.*")]) > 1
        or any(settings.get(name) for name in _MOVING_HUGOS_PAGES)
        or "page" in lowered(settings.get("outputs"))
        or "content" in str(lowered(settings.get("module")).get("mounts"))
        or any(_OF_A_LANGUAGE & each.keys() for each in languages)
        or _moves_children({"cascade": settings.get("cascade")})
    )


def _moves_children(section: Fields) -> bool:
    return "slug" in section or bool(re.search("'(?:url|slug|date)'", str(section.get("cascade")).lower()))


def _dated(date: Any) -> dict[str, Sequence[str]]:
    day = _DAY.match(as_text(date))
    return {name: [day[at]] for at, name in enumerate(("year", "month", "day"), 1)} if day else {}


def _filled(pattern: str, parts: Mapping[str, Sequence[str]]) -> str:
    """Return nothing if the pattern needs a part that we lack, or one that the generator would respell."""
    if all(name in parts and all(map(_SIMPLE.fullmatch, parts[name])) for name in _PLACEHOLDER.findall(pattern)):
        return _PLACEHOLDER.sub(lambda name: "/".join(parts[name[1]]), pattern)
    return ""


def _joined(base: Any, path: str) -> str | None:
    return as_text(base).rstrip("/") + re.sub("/+", "/", path) if _SIMPLE_PATH.fullmatch(path) else None
