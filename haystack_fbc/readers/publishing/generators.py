"""Which pages Hugo and Jekyll leave unpublished for a reason that the page's own front matter does not show."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.opening import read_text
from haystack_fbc.readers.publishing.front_matter import split_front_matter
from haystack_fbc.readers.row import NO
from haystack_fbc.text.fields import as_text

Fields = Mapping[str, Any]

_HUGO_PAGES = (".md", ".markdown", ".html", ".htm")
_INHERITED = ("draft", "published", "publishdate", "expirydate", "build", "_build")


def hugo_publishing(page: Fields, file: Path, root: Path, settings: Fields) -> dict[str, Any]:
    """Return the fields to add to a page, so that it is hidden if Hugo does not publish it.

    :param page: Its front matter, with names in lower case.
    """
    content = root / "content"
    folders = [folder for folder in file.parents if folder.is_relative_to(content)]
    inherited: dict[str, Any] = {}
    for above in (*sections_above(file, root), settings):
        for values in _cascades(above, "/" + file.relative_to(content).with_suffix("").as_posix().lower()):
            inherited = {name: values[name] for name in _INHERITED if name in values and name not in page} | inherited
    whole = {**page, **inherited}
    render = as_text(lowered(whole.get("build") or whole.get("_build")).get("render")).lower()
    is_resource = any(_heads(folder, "index") for folder in folders[_is_named(file, "index") : -1])
    is_unbuilt = is_resource or file.suffix.lower() not in _HUGO_PAGES or is_ignored(file, settings)
    return inherited | ({"build": {"render": "never"}} if is_unbuilt or render in ("never", "link", *NO) else {})


def sections_above(file: Path, root: Path) -> list[Fields]:
    """Return the front matter of the sections that hold one of Hugo's pages, the nearest first."""
    folders = (folder for folder in file.parents if folder.is_relative_to(root / "content"))
    return [_front_matter(each) for folder in folders for each in _heads(folder, "_index")]


def jekyll_publishing(page: Fields, file: Path, root: Path, settings: Fields) -> dict[str, Any]:
    """The same for Jekyll, whose settings may exclude a page, or give it a default."""
    path = file.relative_to(root).as_posix()

    def covers(pattern: Any) -> bool:
        start = as_text(pattern).strip("/")
        return not start or fnmatchcase(path, start) or fnmatchcase(path, f"{start}/*")

    defaults = [
        (len(as_text(scope.get("path"))), place, values["published"])
        for place, each in enumerate(map(lowered, _listed(settings.get("defaults"))))
        if "published" in (values := lowered(each.get("values")))
        and covers((scope := lowered(each.get("scope"))).get("path"))
        and scope.get("type", "posts") == "posts"
    ]
    publishing: dict[str, Any] = {}
    if page.get("published", max(defaults)[2] if defaults else True) is False:
        publishing["published"] = False
    if any(map(covers, filter(None, _listed(settings.get("exclude"))))):
        publishing["draft"] = True
    return publishing


def _cascades(above: Fields, path: str) -> Iterator[Fields]:
    for values in map(lowered, _listed(above.get("cascade"))):
        target = lowered(values.get("target") or values.get("_target"))
        wanted = {"path": path.removesuffix("/index"), "kind": "page", "environment": "production"}
        if all(_matches(value, as_text(target.get(name)).lower() or "*") for name, value in wanted.items()):
            yield values


def _matches(text: str, glob: str) -> bool:
    """Hugo's globs have alternatives in braces."""
    if not (choice := re.search(r"\{([^{}]*)\}", glob)):
        return fnmatchcase(text, glob)
    return any(_matches(text, glob[: choice.start()] + each + glob[choice.end() :]) for each in choice[1].split(","))


def is_ignored(file: Path, settings: Fields) -> bool:
    try:
        return any(re.search(as_text(each), file.as_posix()) for each in _listed(settings.get("ignorefiles")))
    except re.error as error:
        raise InputError(f"{file}: the site's ignoreFiles cannot be read: {error}.") from error


def _heads(folder: Path, name: str) -> list[Path]:
    """Return the pages that stand for a folder. There is one for each language."""
    return sorted(each for each in folder.glob(f"{name}.*") if each.suffix.lower() in _HUGO_PAGES)


def _is_named(file: Path, name: str) -> bool:
    return file.name.partition(".")[0] == name


def _front_matter(file: Path) -> Fields:
    return lowered(split_front_matter(read_text(file, None), file)[0])


def lowered(value: Any) -> dict[str, Any]:
    return {name.lower(): each for name, each in value.items()} if isinstance(value, dict) else {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
