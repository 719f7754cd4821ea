"""The one reader of times, so that a time means the same in an option, a message, a table and an array.

`text_times` reads whole columns of text. The records kernel reads the usual spellings by itself and leaves
the rest to `parse_time`; one table of test cases holds both to the same rules.
"""

import contextlib
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError
from streamcode.inputs.arrays import Floats, is_gap

SECOND, MILLISECOND = 10**9, 10**6  # in nanoseconds
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The numbers that may be dates written as YYYYMMDD. As epochs they would all fall in August 1970.
FIRST_COMPACT_DATE, LAST_COMPACT_DATE = 1900_01_01, 2099_12_31

_LEAST_EPOCH = 10**8  # March 1973
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")
_BELOW_MICROSECONDS = re.compile(r"[.,][0-9]{6}([0-9]{1,3})")
_ZONE_NAME = re.compile(r"\[!?([\w/+:-]+)\](\[[^\]]*\])*$")  # RFC 9557, and Java's ZonedDateTime
_UTC = re.compile(r"(?<=[0-9]) ?(?:(?:UTC|GMT)(?=[-+])|(UTC|GMT|Z)$)")
_SPACED_OFFSET = re.compile(r"(:[0-9.,]+) ([-+][0-9:]+)( [A-Z]{3,5})?$")  # Go adds the zone's letters
_LEAP_SECOND = re.compile(r"([T ][0-9]{2}:?[0-9]{2}:?)60")


def parse_time(given: str | float, *, small_epochs: bool = True) -> int:
    """Read one time, as nanoseconds since 1970.

    Args:
        given: ISO 8601 in either case, in UTC unless it has an offset or a zone such as `[Europe/Paris]`;
            a date such as 20261025, from 1900 to 2099; or an epoch. A leap second is the second after it.
            An epoch counts s, ms, us or ns: the first of them that puts it before the year 5138.
        small_epochs: Whether to take epochs before March 1973. A device's clock may start at 0, but what a
            person means by 2026 is not half an hour into 1970.

    Raises:
        DataError: If it is none of those.
    """
    try:
        if isinstance(given, str) and not _NUMBER.fullmatch(given):
            return _parse_iso(given.strip())
        count = given if isinstance(given, int) else Decimal(str(given))  # a float's digits, as in JSON
        if FIRST_COMPACT_DATE <= count <= LAST_COMPACT_DATE and count == int(count):
            with contextlib.suppress(ValueError):
                return _parse_iso(str(int(count)))
        size = abs(int(count))
        if size < 1 << 63 and (small_epochs or count >= _LEAST_EPOCH):
            places = 9 if size < 10**11 else 6 if size < 10**14 else 3 if size < 10**17 else 0
            return int(count * 10**places)
    except (ValueError, ArithmeticError, KeyError, OSError):  # the last two from a zone's name
        pass
    raise DataError(f"{given!r} is not a time such as 2026-10-25T02:30 or 20261025, or an epoch")


def _parse_iso(text: str) -> int:
    zone = _ZONE_NAME.search(text)
    text = (text[: zone.start()] if zone else text).replace("/", "-").upper()
    text = _SPACED_OFFSET.sub(r"\1\2", _UTC.sub(lambda utc: "Z" if utc[1] else "", text))
    text, leap = _LEAP_SECOND.subn(r"\g<1>59", text, 1)
    moment, finer = datetime.fromisoformat(text), _BELOW_MICROSECONDS.search(text)
    moment = moment.replace(tzinfo=moment.tzinfo or (ZoneInfo(zone[1]) if zone else UTC))
    microseconds = (moment - EPOCH) // timedelta(microseconds=1) + leap * 10**6
    return 1000 * microseconds + (int(finer[1].ljust(3, "0")) if finer else 0)


def holds_times(values: Any) -> bool:
    """Whether a column of any library holds dates or times, judged by its type or else its first value."""
    if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind != "O":
        return bool(values.dtype.kind == "M")
    items = (value.as_py() if hasattr(value, "as_py") else value for value in values)
    return is_time(next((value for value in items if not is_gap(value)), None))


def is_time(value: object) -> bool:
    """Whether a value is one of Python's, numpy's or pandas' dates, times or periods."""
    return isinstance(value, date | np.datetime64) or type(value).__name__ == "Period"


def to_seconds(times: NDArray[Any]) -> Floats:
    """Convert times to seconds since 1970, or lengths of time to seconds. A gap becomes NaN.

    Args:
        times: datetime64, timedelta64, or objects that are gaps or pass `is_time`. A period stands for its
            start, and a time with no zone is in UTC.
    """
    if times.dtype.kind == "O":
        times = np.array([None if is_gap(time) else _in_utc(time) for time in times], "M8[us]")
    if times.dtype.kind == "M":
        times = times.astype("M8[us]") - np.datetime64(0, "us")  # in one unit, equal times round alike
    return np.asarray(times / np.timedelta64(1, "s"))


def _in_utc(time: Any) -> Any:
    time = getattr(time, "start_time", time)
    return time.astimezone(UTC).replace(tzinfo=None) if getattr(time, "tzinfo", None) else time
