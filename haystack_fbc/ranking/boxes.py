"""Keeping out of a box for readers what is the article itself, or is in another language."""

from collections.abc import Sequence

from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.copies import is_copy
from haystack_fbc.ranking.sealing import unsealed
from haystack_fbc.record import Record
from haystack_fbc.text.digest import LANGUAGE_KEY
from haystack_fbc.text.fields import as_text
from haystack_fbc.text.links import address_keys

TRANSLATIONS_FIELD = "translations"
"""The addresses of a page's other versions."""


def fit_for_a_box(query: Record, candidates: Sequence[Record], given: Comparison) -> set[str]:
    """Return the ids that may be shown. Of two versions of one page, the first stays."""
    own, versions, kept = unsealed(query), _translations(unsealed(query)), set()
    for place in range(len(candidates)):
        candidate, profile = unsealed(candidates[place]), given.candidates[place].profile
        is_a_version = bool(versions) and not versions.isdisjoint(address_keys(candidate.meta))
        if is_a_version or _differ(_stated_language(own), _stated_language(candidate)):
            continue
        # A theme may state one language on every page.
        if _differ(given.query.profile.sure_language, profile.sure_language):
            continue
        if not is_copy(given.query.profile, profile, given.words[0, place + 1]):
            kept.add(candidate.id)
            versions |= _translations(candidate)
    return kept


def _translations(document: Record) -> set[str]:
    listed = document.meta.get(TRANSLATIONS_FIELD)
    return {key for each in listed for key in address_keys({"url": each})} if isinstance(listed, list) else set()


def _stated_language(document: Record) -> str:
    stated = as_text(document.meta.get(LANGUAGE_KEY) or document.meta.get("lang"))
    return stated.lower().replace("_", "-").partition("-")[0]


def _differ(one: str | None, other: str | None) -> bool:
    return bool(one and other and one != other)
