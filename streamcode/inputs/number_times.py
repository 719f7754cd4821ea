"""Columns of numbers that stand for times: epochs, dates such as 20240422, years, and spreadsheets' days."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Instants = NDArray[np.datetime64]
_SERIAL_ZERO = np.datetime64("1899-12-30", "us")  # Excel's and LibreOffice's, from March 1900 on
_SERIALS = 10_000, 80_000  # 1927 to 2119
_YEARS = 1000, 2200
_LEAST_EPOCH = 10**8  # March 1973


def from_parts(*parts: NDArray[Any] | int) -> Instants | None:
    """Join years, then any of months, days, hours, minutes and seconds. None if one is out of range."""
    every: list[Any] = [*parts, *(0, 1, 1, 0, 0, 0)[len(parts) :]]
    year, month, day, hour, minute, second = every
    limits = (year, *_YEARS), (month, 1, 12), (day, 1, 31), (hour, 0, 24), (minute, 0, 59), (second, 0, 60)
    if not all(np.all((low <= part) & (part <= high) & (part % 1 == 0)) for part, low, high in limits):
        return None
    months = np.asarray((year - 1970.0) * 12 + month - 1).astype(np.int64).view("M8[M]")
    days = months.astype("M8[D]") + np.asarray(day - 1).astype(np.int64)
    seconds = np.asarray((hour * 60.0 + minute) * 60 + second).astype(np.int64).astype("m8[s]")
    return (days + seconds).astype("M8[us]") if (days.astype("M8[M]") == months).all() else None


def from_days_of_year(years: NDArray[Any], days: NDArray[Any], *clock: NDArray[Any]) -> Instants | None:
    """Join years, days counted from 1, and any of hours, minutes and seconds."""
    starts = from_parts(years, 1, 1, *clock)
    if starts is None or not np.all((days >= 1) & (days <= 366) & (days % 1 == 0)):
        return None
    return np.asarray(starts + (days.astype(np.int64) - 1).view("m8[D]"))


def from_weeks(years: NDArray[Any], weeks: NDArray[Any]) -> Instants | None:
    """The Mondays of ISO 8601 weeks. None if a year has no such week."""
    fourths = from_parts(years, 1, 4)  # which is always in week 1
    if fourths is None or not np.all((weeks >= 1) & (weeks <= 53) & (weeks % 1 == 0)):
        return None
    firsts = np.busday_offset(fourths.astype("M8[D]"), 0, "backward", weekmask="Mon")
    mondays = firsts + (7 * (weeks.astype(np.int64) - 1)).view("m8[D]")
    fits = (mondays + np.timedelta64(3, "D")).astype("M8[Y]") == fourths.astype("M8[Y]")
    return np.asarray(mondays, "M8[us]") if fits.all() else None


def with_gaps(times: Instants, known: NDArray[np.bool_]) -> Instants:
    """Put `times` where `known` holds, and NaT elsewhere."""
    instants = np.full(len(known), np.datetime64("NaT"), "M8[us]")
    instants[known] = times
    return instants


def from_digits(numbers: NDArray[Any]) -> Instants | None:
    """Read 2024, 202404, 20240422, and so on down to seconds."""
    count, odd = divmod(len(str(int(numbers.max()))) - 4, 2)
    if odd or not 0 <= count <= 5 or (count > 2 and not 1900 <= numbers.min() // 100**count < 2100):
        return None
    pairs = (numbers // 100**place % 100 for place in reversed(range(count)))
    return None if (numbers % 1).any() else from_parts(numbers // 100**count, *pairs)


def from_epochs(numbers: NDArray[Any]) -> Instants | None:
    """Read seconds, ms, us or ns since 1970, by the rule of `parse_time`, if they reach beyond 1973."""
    size = numbers.max()
    if not _LEAST_EPOCH <= size < 2**63 or numbers.min() <= -size:
        return None
    if size >= 10**17:
        return (numbers.astype(np.int64) // 1000).view("M8[us]")
    scale = 10**6 if size < 10**11 else 1000 if size < 10**14 else 1
    ticks = np.rint(numbers.astype(float) * scale) if numbers.dtype.kind == "f" else numbers * np.int64(scale)
    return np.asarray(ticks, np.int64).view("M8[us]")


def from_serials(numbers: NDArray[Any]) -> Instants | None:
    """Read a spreadsheet's count of days, to the nearest second."""
    if numbers.min() < _SERIALS[0] or numbers.max() > _SERIALS[1]:
        return None
    return np.asarray(_SERIAL_ZERO + np.rint(numbers.astype(float) * 86400).astype("m8[s]"))
