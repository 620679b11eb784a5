"""Reading a document's date."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache

from dateutil import parser
from dateutil.relativedelta import relativedelta

from haystack_fbc.errors import InputError

_PARTIAL_ISO = re.compile(r"\d{4}(-(0[1-9]|1[0-2]))?")
_FULL_ISO = re.compile(r"\d{4}-\d\d-\d\d($|[T ])")
_DAY_NUMBER = re.compile(r"\d{5}(\.\d+)?")
_YEAR_AS_FLOAT = re.compile(r"\d{4}\.0")
_CHINESE_DATE = re.compile(r"(\d{4})\s*年(?:\s*(\d+)\s*月(?:\s*(\d+)\s*[日号])?)?")
_UNIX_TIME = re.compile(r"(\d{9,10})(\d{3})?(\.\d*)?")
_SPANS_BY_LENGTH = {4: relativedelta(years=1), 7: relativedelta(months=1), 10: relativedelta(days=1)}
# Two defaults that differ in every part show which parts a text leaves out.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def iso_date(value: object) -> str:
    """Return ``value`` in ISO 8601, as precise as it was given. A date that could be two dates is refused."""
    return value.isoformat() if isinstance(value, date) else _parse(str(value).strip())


def day_of(value: object) -> int | None:
    """Return the ordinal of the day that ``value`` names; ``None`` if it names none, or only a month or year."""
    if value is None:
        return None
    try:
        return date.fromisoformat(iso_date(value)[:10]).toordinal()
    except ValueError:
        return None


def day_range(value: object) -> tuple[date, date]:
    """Return the first day of the day, month or year that ``value`` names, and the first day after it."""
    return _range(iso_date(value)[:10])


@lru_cache(maxsize=4_096)
def _range(text: str) -> tuple[date, date]:
    try:
        first = date.fromisoformat(text + "-01-01"[len(text) - 4 :])
        return first, first + _SPANS_BY_LENGTH[len(text)]
    except (ValueError, OverflowError) as error:
        raise InputError(f"{text!r} is out of the range of dates.") from error


@lru_cache(maxsize=4_096)
def _parse(text: str) -> str:
    if _PARTIAL_ISO.fullmatch(text):
        return text
    if _FULL_ISO.match(text):
        with suppress(ValueError):
            return (date if len(text) == 10 else datetime).fromisoformat(text).isoformat()
    if _YEAR_AS_FLOAT.fullmatch(text):
        return text[:4]
    if _DAY_NUMBER.fullmatch(text):
        raise InputError(
            f"{text!r} looks like a spreadsheet's day number. Give the column a date format, and save it again."
        )
    if seconds := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(seconds[1]), UTC).isoformat()
    spelt = _CHINESE_DATE.sub(lambda parts: "-".join(filter(None, parts.groups())) + " ", text)
    year_first = spelt[:4].isdigit()
    try:
        moment = parser.parse(spelt, default=_DEFAULTS[0], ignoretz=True)
        other = parser.parse(spelt, default=_DEFAULTS[1], ignoretz=True)
        day_first = parser.parse(spelt, default=_DEFAULTS[0], ignoretz=True, dayfirst=not year_first)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{text!r} is not a date. Write dates as YYYY-MM-DD.") from error
    if moment.year != other.year:
        raise InputError(f"The date {text!r} has no year. Write dates as YYYY-MM-DD.")
    if moment != day_first:
        raise InputError(f"The date {text!r} could be {moment.date()} or {day_first.date()}. Write it as YYYY-MM-DD.")
    if moment.day != other.day:
        return f"{moment:%Y-%m}" if moment.month == other.month else f"{moment:%Y}"
    return moment.isoformat().removesuffix("T00:00:00")
