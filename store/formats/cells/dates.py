"""Dates and times in their usual spellings, as days since 30 December 1899.

That is how spreadsheets count, so a date saved as its serial number sorts among the others.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from svmq.core.specs.reading import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")

_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, month in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (month, month[:3], month[:4])
}
_TIME = re.compile(
    r"(?:t|,? +|:)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap]m)?\s*(?:z|utc|gmt|([+-])(\d\d):?(\d\d)?)?$"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_ONE_WAY = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]+)[.,]?[-/ ]?{_YEAR}",
        rf"(?P<month>[a-z]+)\.?[-/ ](?:(?P<day>\d\d?)(?:st|nd|rd|th)?,?[-/ ])?{_YEAR}",
    )
]
_TWO_WAYS = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2{_YEAR}")
_LONGEST_DATE = 50
_PLAIN_DECIMAL = re.compile(r"-?\d*\.\d+")  # No pattern above takes one, and most cells tried are such.


def readings(text: str, as_written: bool = False) -> dict[DateOrder, float]:
    """Parse a trimmed cell as a date. Return its value for each day and month order that is valid.

    A time with a UTC offset is converted to UTC, so that times sort correctly. That can change the date, so
    callers that need the calendar day must pass `as_written`, which ignores the offset.
    """
    if len(text) > _LONGEST_DATE or _PLAIN_DECIMAL.fullmatch(text):
        return {}
    text, seconds = _split_time(text.lower(), as_written)
    spellings: dict[DateOrder, tuple[str, str, str]] = {}
    if match := next(filter(None, (pattern.fullmatch(text) for pattern in _ONE_WAY)), None):
        spellings = dict.fromkeys(
            ORDERS, (match["year"], match["month"], match.groupdict().get("day") or "1")
        )
    elif match := _TWO_WAYS.fullmatch(text):
        first, _, second, year = match.groups()
        spellings = {"dmy": (year, second, first), "mdy": (year, first, second)}

    values = {}
    for order, (year, month, day) in spellings.items():
        # Two-digit years run from 1969 to 2068, as in POSIX.
        century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000
        with suppress(ValueError):
            day_start = datetime(century + int(year), _MONTHS.get(month) or int(month), int(day), tzinfo=UTC)
            values[order] = (day_start - _DAY_ZERO + timedelta(seconds=seconds)) / timedelta(days=1)
    return values


def serial(day: date) -> int:
    return (day - _DAY_ZERO.date()).days


def names_its_zone(text: str) -> bool:
    """Say whether a written time ends in an offset, or in a word for UTC."""
    match = _TIME.search(text.strip().lower())
    return bool(match and (match[5] or match[0].endswith(("z", "utc", "gmt"))))


def _split_time(text: str, as_written: bool) -> tuple[str, float]:
    """Split off the time of day, as seconds from the date's midnight: in UTC, unless `as_written`."""
    match = _TIME.search(text)
    if not match or int(match[1]) > 24 or int(match[2]) > 59:
        return text, 0.0
    hour, minute, second, half, sign, zone_hours, zone_minutes = match.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "pm")
    zone = 0 if as_written else (60 * int(zone_hours) + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return text[: match.start()], 60 * (60 * hours + int(minute) - zone) + float(second.replace(",", "."))
