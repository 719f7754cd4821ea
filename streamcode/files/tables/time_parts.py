"""Joins a time that is spread over columns: a year with its month or week, or a date with its clock."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError
from streamcode.inputs import number_times
from streamcode.inputs.number_times import Instants

Columns = Mapping[str, NDArray[Any]]
Joined = tuple[Instants, list[str]]  # the times, and the columns that they came from

YEAR = "year|yr|yyyy|jahr"
ADVICE = "or --time none to go by the order of rows"
_NAMES = {
    "month": "month|mo|mon|mm|monat",
    "day": "day|dy|dd|tag",
    "day of year": "doy|yday|day.?of.?year",
    "week": "week|wk|iso.?week|woche",
    "quarter": "quarter|qtr|quartal",
    "hour": "hour|hr|hh|hour.?ending|stunde",
    "minute": "minute|min",
    "second": "second|sec",
}
_ALSO_MEASURES = ("mm", "min", "hr", "dy")  # rain, a minimum, a heart rate, a step
_TIME_OF_DAY = ("hour", "minute", "second")
# What may follow a year, finest first.
_CHAINS = (
    ("month", "day", *_TIME_OF_DAY),
    ("day of year", *_TIME_OF_DAY),
    ("week",),
    ("month",),
    ("quarter",),
)
_WEEKS_OF_MONTH = 6
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])m)?", re.IGNORECASE)


def names_part(name: str) -> bool:
    """Whether a column's name alone shows that it holds a part of a time, such as the hour."""
    return name.lower() not in _ALSO_MEASURES and bool(re.fullmatch("|".join(_NAMES.values()), name.lower()))


def from_year(columns: Columns, name: str) -> Joined | None:
    """The years in the column `name`, with whatever other columns say when in each. None if none does."""
    for chain in _CHAINS if re.fullmatch(YEAR, name.lower()) else ():
        found = _parts(columns, chain)
        if len(found) < (2 if chain[:2] == ("month", "day") else 1):
            continue
        parts = [columns[name], *found.values()]
        known = np.all([np.isfinite(each) for each in parts], axis=0)
        years, within, *rest = (each[known] for each in parts)
        if chain[0] == "quarter":
            times = number_times.from_parts(years, 3.0 * within - 2)
        elif chain[0] == "week":
            if (within <= _WEEKS_OF_MONTH).all() and _parts(columns, ("month",)):
                continue
            times = number_times.from_weeks(years, within)
        elif chain[0] == "day of year":
            times = number_times.from_days_of_year(years, within, *rest)
        else:
            times = number_times.from_parts(years, within, *rest)
        if times is not None and known.any():
            return number_times.with_gaps(times, known), [name, *found]
    return None


def with_clock(columns: Columns, days: Instants, name: str, named: set[str]) -> Joined:
    """Add to whole `days`, from the column `name`, the times of day that other columns hold, if any do.

    Those are hours and minutes, or text beside the days. Unless days repeat, the text must be `named` a time.
    """
    names = list(columns)
    beside = [each for each in names[max(names.index(name) - 1, 0) :][:3] if columns[each].dtype == object]
    parts = _parts(columns, _TIME_OF_DAY)
    if not (beside or parts) or ((known := days[~np.isnat(days)]).astype("M8[D]") != known).any():
        return days, []
    repeated = len(np.unique(days)) < len(days)
    for other in beside:
        texts = columns[other].tolist()
        if _CLOCK.fullmatch(next(filter(None, texts), "")) and (repeated or other in named):
            clocks = {text: _clock(other, text) for text in set(texts)}
            return np.asarray(days + np.array([clocks[text] for text in texts], "m8[us]")), [other]
    if parts and repeated and (times := number_times.from_parts(1970, 1, 1, *parts.values())) is not None:
        return days + times.view("m8[us]"), list(parts)
    return days, []


def _parts(columns: Columns, chain: tuple[str, ...]) -> dict[str, NDArray[Any]]:
    """The columns of a `chain` of units, as numbers, up to the first that the table lacks."""
    found = {}
    for unit in chain:
        for name, column in columns.items():
            named = bool(re.fullmatch(_NAMES[unit], name.lower()))
            if named and column.dtype.kind in "iuf":
                found[name] = column
                break
            if column.dtype == object and (named or name.lower() == "period"):
                numbers = {text: _number(text, unit) for text in set(column.tolist())}
                if None not in numbers.values():
                    found[name] = np.array([numbers[text] for text in column.tolist()])
                    break
        else:
            break
    return found


def _number(text: str | None, unit: str) -> float | None:
    """Read April, M04, Q2 or W17."""
    if text is None:
        return np.nan
    if unit == "month" and text[:3].lower() in _MONTHS:
        return _MONTHS.index(text[:3].lower()) + 1
    found = re.fullmatch(rf"{unit[0]}(\d\d?)", text.lower())
    return int(found[1]) if found else None


def _clock(name: str, text: str | None) -> int | None:
    """Microseconds since midnight."""
    if text is None:
        return None
    if not (found := _CLOCK.fullmatch(text)) or int(found[1]) > 24 or int(found[2]) > 59:
        raise DataError(f"column {name!r} holds times of day, but also {text[:40]!r}; mend it, {ADVICE}")
    hours = int(found[1]) % 12 + 12 * (found[4] in "pP") if found[4] else int(found[1])
    return round(((hours * 60 + int(found[2])) * 60 + float((found[3] or "0").replace(",", "."))) * 10**6)
