"""Reading a document's date."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache, partial
from typing import Literal, get_args

from dateutil import parser
from dateutil.relativedelta import relativedelta

from haystack_fbc.errors import InputError

DateOrder = Literal["dmy", "mdy"]

_NUMERIC_DATE = re.compile(r"(?<![\d./-])(\d\d?)([./-])\s?\d\d?\2\s?\d{2,4}")
_PARTIAL_ISO = re.compile(r"\d{4}(-(0[1-9]|1[0-2]))?")
_FULL_ISO = re.compile(r"\d{4}-\d\d-\d\d($|[T ])")
_DAY_NUMBER = re.compile(r"\d{5}(\.\d+)?")
_YEAR_AS_FLOAT = re.compile(r"\d{4}\.0")
_CHINESE_DATE = re.compile(r"(\d{4})\s*年(?:\s*(\d+)\s*月(?:\s*(\d+)\s*[日号])?)?")
# dateutil would turn the sign of GMT-8 round, as POSIX does. A name that follows an offset only repeats it.
_NAMED_OFFSET = re.compile(r"(?:(?<![A-Z])(?:GMT|UTC?|Z) *|(?<=:\d\d) ?[A-Z]{3,4})(?=[+-]\d)")
_NAME_AFTER_OFFSET = re.compile(r"(:\d\d(?:\.\d+)?(?: ?[AP]M)?\s*[+-]\d\d?:?(?:\d\d)?)\s*(?:\(.*\)|[A-Z]{2,5})$")
_ZONE_IN_WORDS = re.compile(r"(.*\d:\d\d) *([(\[]?[A-Za-z].*)")
# RFC 2822, section 4.3. Any other name may mean different zones in different places.
_ZONE_HOURS = {"UT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_UNIX_TIME = re.compile(r"(\d{9,10})(\d{3})?(\.\d*)?")
_SPANS_BY_LENGTH = {4: relativedelta(years=1), 7: relativedelta(months=1), 10: relativedelta(days=1)}
_LONGEST_DATE = 100
# Parsing with two defaults that differ in every part shows which parts a text leaves out.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


class AmbiguousDateError(InputError):
    """The day and the month could be either way round."""


class UnknownZoneError(InputError):
    """A time names a zone that we cannot turn into an offset."""


def iso_date(value: object, order: DateOrder | None = None) -> str:
    """Return ``value`` in ISO 8601, as precise as it was given. An ambiguous date is refused."""
    return value.isoformat() if isinstance(value, date) else _parse(str(value).strip()[:_LONGEST_DATE], order)


def day_of(value: object) -> int | None:
    """Return the ordinal of the day that ``value`` names; ``None`` if it names none, or only a month or year."""
    if value is None:
        return None
    return _day_of(value.isoformat() if isinstance(value, date) else str(value).strip()[:_LONGEST_DATE])


@lru_cache(maxsize=16_384)
def _day_of(text: str) -> int | None:
    try:
        return date.fromisoformat(iso_date(text)[:10]).toordinal()
    except ValueError:
        return None


def moment_in(value: object) -> datetime:
    """Return ``value`` as a time. A day, month or year counts as its first moment."""
    text = iso_date(value)
    return datetime.fromisoformat(text if "T" in text else day_range(text)[0].isoformat())


def possible_moments(value: object) -> list[datetime]:
    """Return the times that ``value`` may mean: two if its day and month could be swapped, none if it is no date."""
    with suppress(InputError):
        try:
            return [moment_in(value)]
        except AmbiguousDateError:
            return [moment_in(iso_date(value, order)) for order in get_args(DateOrder)]
    return []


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
def _parse(text: str, order: DateOrder | None) -> str:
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
    return _parse_free_form(text, order)


def _parse_free_form(text: str, order: DateOrder | None) -> str:
    """Parse a date with dateutil, and refuse whatever it would have to guess: a year, a zone or the day's place."""
    # dateutil knows a zone's name only in capitals, and outside brackets.
    spelt = _NAME_AFTER_OFFSET.sub(r"\1", _NAMED_OFFSET.sub(" ", text.upper())).replace("(", " ").replace(")", " ")
    spelt = _CHINESE_DATE.sub(lambda parts: "-".join(filter(None, parts.groups())) + " ", spelt)
    year_first = spelt[:4].isdigit()
    read = partial(parser.parse, spelt, tzinfos=partial(_zone_offset, text))
    try:
        moment, other = (read(default=default, dayfirst=order == "dmy" and not year_first) for default in _DEFAULTS)
        day_first = read(default=_DEFAULTS[0], dayfirst=order != "mdy" and not year_first)
        written = moment.isoformat()
    except UnknownZoneError:
        raise
    except (ValueError, OverflowError) as error:
        if (parts := _ZONE_IN_WORDS.fullmatch(text)) and _parse(parts[1], order):
            raise _unknown_zone(text, parts[2]) from error
        raise InputError(f"{text!r} is not a date. Write dates as YYYY-MM-DD.") from error
    if moment.year != other.year:
        raise InputError(f"The date {text!r} has no year. Write dates as YYYY-MM-DD.")
    if moment != day_first:
        raise AmbiguousDateError(
            f"The date {text!r} could be {moment.date()} or {day_first.date()}. Write it as YYYY-MM-DD."
        )
    figures = _NUMERIC_DATE.search(spelt)
    if order and figures and int(figures[1]) != (moment.day if order == "dmy" else moment.month):
        raise InputError(f"The date {text!r} is not in the order {order}, which --date-order names.")
    if moment.day != other.day:
        return f"{moment:%Y-%m}" if moment.month == other.month else f"{moment:%Y}"
    return written.removesuffix("T00:00:00")


def _zone_offset(text: str, name: str | None, offset: int | None) -> int | None:
    if offset is not None or name is None:
        return offset
    if name not in _ZONE_HOURS:
        raise _unknown_zone(text, name)
    return _ZONE_HOURS[name] * 3_600


def _unknown_zone(text: str, name: str) -> UnknownZoneError:
    return UnknownZoneError(f"The time {text!r} is in the unknown zone {name}. Write its offset, such as +02:00.")
