"""Times, however they are written, as seconds since 1970. A time with no zone is in UTC."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any

import numpy as np

from detectors.errors import InputError
from detectors.features.columns import as_list
from detectors.features.numbers import read_numbers
from detectors.features.spellings import is_null
from detectors.features.wording import shown

# A day inside years 1 to 9999, so that every time can be shown in any zone.
EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
LATEST = datetime(9999, 12, 30, tzinfo=UTC).timestamp()

_EPOCH = datetime(1970, 1, 1)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WRITTEN = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?
    (?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/.\s])\s?
    (?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?,?[-/.\s]\s?(?P<c>\d{1,4})
    (?:(?:,?\s+(?:at\s)?|[t:])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?
        \s?(?P<half>[ap]m)?
        \s?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?
    )?""",
    re.VERBOSE,
)


def to_seconds(column: Any) -> np.ndarray:
    """float64 (n,), with NaN where a time is absent or unreadable.

    Takes text, datetimes, and numbers in s, ms, µs or ns: the unit is judged value by value.
    """
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        seconds = (column.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(
            1, "s"
        )
    elif isinstance(column, np.ndarray) and column.dtype.kind in "fiu":
        seconds = _from_numbers(column)
    else:
        values = as_list(column)
        seconds = np.full(len(values), np.nan)
        if not set(map(type, values)) <= {int, float}:
            seconds = np.fromiter(map(read_time, values), np.float64, len(values))
        rest = np.isnan(seconds).nonzero()[0]
        seconds[rest] = _from_numbers([values[row] for row in rest.tolist()])
    seconds[(seconds < EARLIEST) | (seconds > LATEST)] = np.nan
    return seconds


def check_times(name: str, column: Any) -> None:
    """Refuse a time field whose dates are ambiguous, or that mostly holds no times."""
    values = as_list(column[:10_000])
    unread = [values[row] for row in np.isnan(to_seconds(values)).nonzero()[0]]
    wrong = [value for value in unread if not is_null(value)]
    ambiguous = [value for value in wrong if looks_like_time(value)]
    if len(ambiguous) > len(values) / 10:
        raise InputError(
            f"The time field {shown(name)} holds {shown(ambiguous[0])}, and nothing shows whether "
            "the day or the month comes first. Write its dates year first, as in 2024-02-01."
        )
    if len(wrong) > len(values) - len(unread):
        raise InputError(
            f"The time field {shown(name)} holds {shown(wrong[0])}, which is not a time. Give "
            "--time a field with ISO 8601 times, or with seconds or milliseconds since 1970."
        )
    if form := _date_as_number(read_numbers(values)[0]):
        raise InputError(
            f"The time field {shown(name)} holds {form}, which would be taken for seconds. "
            "Write its dates as in 2024-02-01."
        )


def _date_as_number(numbers: np.ndarray) -> str | None:
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        return None
    # Days since 1900, for a few years between 2000 and 2050.
    if numbers.min() > 36_526 and numbers.max() < 54_789 and np.ptp(numbers) < 3_653:
        return f"a spreadsheet's day numbers, such as {numbers[0]:g}"
    year, month, day = numbers // 10_000, numbers // 100 % 100, numbers % 100
    if ((abs(year - 2000) < 100) & (abs(month - 6.5) < 6) & (abs(day - 16) < 16)).all():
        return f"dates as bare digits, such as {numbers[0]:.0f}"
    return None


def looks_like_time(value: Any) -> bool:
    """Whether a value is a date, even one whose day and month could be swapped."""
    return not math.isnan(read_time(value)) or (
        isinstance(value, str) and not math.isnan(time_in(value, day_first=True))
    )


def _from_numbers(column: Any) -> np.ndarray:
    numbers = read_numbers(column)[0]
    # 1e11 is the year 5138 in seconds, and 1973 in milliseconds.
    return numbers / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], np.abs(numbers), side="right")


def read_time(value: Any) -> float:
    """The seconds of a date or a datetime, as an object or as text. NaN for anything else."""
    if isinstance(value, str):
        try:
            # fromisoformat would also take some plain numbers, such as "1700010112345".
            if value[4:5] != "-" and value[8:9] != "T":
                return time_in(value)
            value = datetime.fromisoformat(value)
        except ValueError:
            return time_in(value)
    if isinstance(value, datetime):
        return value.timestamp() if value.tzinfo else (value - _EPOCH).total_seconds()
    if isinstance(value, date):
        return (value - _EPOCH.date()).total_seconds()
    return read_time(str(value)) if isinstance(value, np.datetime64) else math.nan


def time_in(text: str, day_first: bool | None = None) -> float:
    """Read "4 Feb 2015", "04.02.2015 17:51", "2/14/15 5:51 PM" and the like, or give NaN.

    Without `day_first`, a date that could be either way round is not read.
    """
    match = _WRITTEN.fullmatch(text.strip().lower())
    if match is None:
        return math.nan
    readings = set()
    for year, month, day in _orders(match, day_first):
        with suppress(ValueError):
            readings.add(_midnight(year, month, day, match).timestamp() + _clock(match))
    return readings.pop() if len(readings) == 1 else math.nan


def _orders(match: re.Match[str], day_first: bool | None) -> list[tuple[str, str, str]]:
    """The ways to take a date's three parts as year, month and day."""
    a, b, c = match.group("a", "b", "c")
    if len(a) == 4 and a.isdigit():
        return [(a, b, c)]
    if len(c) not in (2, 4) or (len(c) == 2 and match["mark"] == "." and len(a + b) != 4):
        return []  # Such as the version 1.2.10.
    if a.isalpha():
        return [(c, a, b)]
    if b.isalpha() or (match["mark"] == "." and int(b) <= 12) or day_first:
        return [(c, b, a)]
    return [(c, a, b)] + ([(c, b, a)] if day_first is None else [])


def _midnight(year: str, month: str, day: str, match: re.Match[str]) -> datetime:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    offset = timedelta(hours=int(match["zone_hours"] or 0), minutes=int(match["zone_minutes"] or 0))
    return datetime(
        century + int(year),
        int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1,
        int(day),
        tzinfo=timezone(-offset if match["sign"] == "-" else offset),
    )


def _clock(match: re.Match[str]) -> float:
    hour, minute = int(match["hour"] or 0), int(match["minute"] or 0)
    second = float((match["second"] or "0").replace(",", "."))
    if hour > 24 or minute > 59 or second >= 61:
        raise ValueError(match[0])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    return hour * 3600 + minute * 60 + second
