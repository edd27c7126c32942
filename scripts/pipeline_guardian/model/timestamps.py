"""Reads a time in any form that Snowflake, its clients or a spreadsheet print."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import LATEST, Instant

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Only abbreviations that mean one thing. IST and BST do not.
_OFFSETS = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "JST": 9, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6}
_OFFSETS |= {"EST": -5, "EDT": -4}
# On the wire, a TIMESTAMP_TZ is an epoch and then its zone.
_NUMBER = regex(r"\d{5,19}(?:\.\d+)?|\d{10}\.\d+ \d{3,4}")
_SPELLED = regex(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<a>\d{1,4}|[a-z]{3,9})[-/. ] ?"
    r"(?P<b>\d{1,2}|[a-z]{3,9}),?[-/. ] ?(?P<c>\d{1,4})"
    r"(?:(?:,? |T| at )(?P<h>\d{1,2}):(?P<m>\d\d)(?::(?P<s>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m\b)?)?"
    r" ?(?:(?:UTC|GMT)?(?P<sign>[-+])(?P<zh>\d\d?):?(?P<zm>\d\d)?|(?P<zone>[a-z][\w/+-]*))?(?: ?[\[(][\w/+ -]+[\])])?",
    re.IGNORECASE,
)
_DAY_AND_MONTH = regex(r"\s*(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}\b")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


class AmbiguousDate(ValueError):
    """It could be day-first or month-first."""


class TimeFormat(NamedTuple):
    """How to read what a time leaves unsaid."""

    zone: tzinfo = UTC
    day_first: bool | None = None
    is_zone_given: bool = False


DEFAULT_TIME_FORMAT = TimeFormat()


def parse_time(value: object, time_format: TimeFormat = DEFAULT_TIME_FORMAT) -> tuple[Instant, bool]:
    """Return the instant, and whether the value stated its zone. Raises ValueError."""
    try:
        moment = _moment(value, time_format)
        zoned = moment.tzinfo is not None
        return min(max((moment if zoned else moment.replace(tzinfo=time_format.zone)).timestamp(), 0.0), LATEST), zoned
    except (OverflowError, KeyError, OSError):
        raise ValueError("not a time") from None


def _moment(value: object, time_format: TimeFormat) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _from_number(value)
    if not isinstance(value, str) or len(value) > 100:
        raise ValueError("not a time")
    text = " ".join(value.strip("'\"").split())
    if _NUMBER.fullmatch(text):
        return _from_number(float(text.split()[0]))
    try:
        return datetime.fromisoformat(text.replace(" -", "-").replace(" +", "+") if ":" in text else text)
    except ValueError:
        return _spelled(text, time_format)


def _from_number(number: float) -> datetime:
    if 30_000 <= number < 80_000:  # a spreadsheet's count of days
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
    if number and not 1e8 <= number < 1e19:
        raise ValueError("not a time")
    while number >= 1e11:  # milli-, micro- and nanoseconds
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _date(first: str, second: str, third: str, time_format: TimeFormat) -> tuple[int, int, int]:
    def month(text: str) -> int:
        return int(text) if text.isdigit() else _MONTHS.index(text[:3].lower()) + 1

    if len(first) == 4 and first.isdigit():
        return int(first), month(second), int(third)
    if not first.isdigit() or not second.isdigit():
        day_first = first.isdigit()
    elif time_format.day_first is not None:
        day_first = time_format.day_first
    elif max(int(first), int(second)) <= 12 and int(first) != int(second):
        raise AmbiguousDate
    else:
        day_first = int(first) > 12
    day, month_text = (first, second) if day_first else (second, first)
    return int(third) + (2000 if len(third) == 2 else 0), month(month_text), int(day)


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """The order of day and month that these dates show, if one of them can be read only one way, and none the other."""
    pairs = [(int(found[1]), int(found[2])) for found in filter(None, map(_DAY_AND_MONTH.match, texts))]
    orders = {first > 12 for first, second in pairs if max(first, second) > 12}
    return orders.pop() if len(orders) == 1 else None


def _spelled(text: str, time_format: TimeFormat) -> datetime:
    found = _SPELLED.fullmatch(text)
    if found is None:
        raise ValueError("not a time")
    hour, zone = int(found["h"] or 0), None
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    if found["sign"]:
        offset = timedelta(hours=int(found["zh"]), minutes=int(found["zm"] or 0))
        zone = timezone(-offset if found["sign"] == "-" else offset)
    moment = datetime(*_date(found["a"], found["b"], found["c"], time_format), hour, int(found["m"] or 0), tzinfo=zone)
    if name := found["zone"]:
        moment = moment.replace(
            tzinfo=ZoneInfo(name) if "/" in name else timezone(timedelta(hours=_OFFSETS[name.upper()]))
        )
    return moment + timedelta(seconds=float((found["s"] or "0").replace(",", ".")))


def instant_or_none(text: str | None) -> Instant | None:
    """Reads back a time from a report."""
    return parse_time(text)[0] if text else None
