"""The words for weekdays and months, which say when and never who."""

from datetime import date, timedelta
from functools import cache

_ENGLISH = """
monday tuesday wednesday thursday friday saturday sunday
january february march april may june july august september october november december jan feb aug sep sept oct nov dec
""".split()


@cache
def calendar_words(language: str | None) -> frozenset[str]:
    """Return them in lower case, as a date has them and as they stand alone."""
    if language in (None, "en", "zh"):
        return frozenset(_ENGLISH)
    from icu4py.messageformat import MessageFormat

    names = MessageFormat("{day, date, EEEE cccc MMMM LLLL}", str(language))
    days = (date(2001, 1, 1) + timedelta(10 * step) for step in range(37))
    return frozenset(word for day in days for word in names.format({"day": day}).casefold().split())
