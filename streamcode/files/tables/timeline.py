"""Finds when each row of a table happened: in one column, or spread over several.

A column counts as the rows' time by its type, or by its name and its values together. One that plainly orders
the rows but is no time is an error, as the rows might otherwise be taken backwards.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError
from streamcode.files.tables.time_parts import ADVICE, YEAR, Columns, Joined, from_year, with_clock
from streamcode.inputs import number_times
from streamcode.inputs.number_times import Instants

_FULL_DATE_NAME = r"dates?|datum|fecha|yyyymmdd|yyyymm"
_DATE_NAME = rf"{_FULL_DATE_NAME}|data|datetime|day|tag|jour|ds|dt"
_TIME_NAME = r"time|times|timestamp|zeit|zeitstempel|ts|unix|epoch|period|quarter|week|created|updated"
_LATEST_EPOCH = np.datetime64("2053")  # later ones count from another start, as LabVIEW's and NTP's do
_YEAR_IN_TEXT = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_DATE_LIKE = re.compile(
    r"\d+[-/.:]\d+([-/.: T].*)?|\d{4}\W?[a-z]\d+|(\d+\W*)?[^\W\d]{3,9}\W+\d[\d\W]*|\d+\W+[^\W\d]{3,9}", re.I
)
_MONTH = re.compile(r"jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz]|^[\d\W]+$|^\d{4}", re.I)


def names_time(name: str, words: str = f"{_DATE_NAME}|{_TIME_NAME}|{YEAR}|month|monat") -> bool:
    """Whether a column's name starts or ends with a word for a time, as "Date (UTC)" and "openTime" do."""
    parts = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return any(
        re.fullmatch(words, part) for part in parts[:1] + parts[-1:] if part != "data" or len(parts) < 2
    )


def find_time(columns: Columns, besides: str | None) -> str | None:
    """Name the column that holds the rows' times, if one does. `besides` is a column of values."""
    others = {name: column for name, column in columns.items() if name != besides and len(column)}
    if typed := [name for name, column in others.items() if column.dtype.kind == "M"]:
        # One date on every row, such as that of an export, orders nothing.
        name = next((name for name in typed if (others[name] != others[name][0]).any()), typed[0])
        _refuse_other_calendars(name, others[name])
        return name
    first = next(iter(columns), None)
    suspects = [name for name in others if name == first or names_time(name)] if len(columns) > 1 else []
    for name in suspects:
        if others[name].dtype.kind in "iuf" and (found := _read_numbers(others, name, sure=False)):
            steps = np.diff(found[0][~np.isnat(found[0])].view(np.int64))
            ordered = max(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)) > 0.8 * len(steps)
            likely = names_time(name) and (len(found[1]) > 1 or steps.all() or name == first)
            if ordered or likely or names_time(name, _FULL_DATE_NAME):
                return name
    for name in others if suspects else ():
        _refuse_if_ordering(name, others[name], name == first)
    return None


def _refuse_if_ordering(name: str, column: NDArray[Any], first: bool) -> None:
    """Text orders rows if it looks like dates where they are expected, or anywhere if its years run on."""
    named = names_time(name)
    if column.dtype == object:
        sample = [text for text in column[:200] if isinstance(text, str) and text]
        dated = sum(bool(_DATE_LIKE.fullmatch(text) and _MONTH.search(text)) for text in sample)
        varied = 2 * len(set(sample)) > len(sample) > 2
        distinct = varied and any(_MONTH.search(text) or text[0].isdigit() for text in sample[:3])
        expected = (first or named) and 2 * dated > len(sample) and (distinct or named)
        if expected or (distinct and named) or (varied and _years_run_on(sample)):
            _refuse_unread(name, sample[0][:40])
    elif column.dtype.kind in "iuf" and (named or (first and name.lower() == "t")):
        if names_time(name, _FULL_DATE_NAME) and 10_000 <= np.fmin.reduce(column) < 10**8:
            _refuse_unread(name, f"{column[np.isfinite(column)][0]:.15g}")
        if len(column) > 2 and (column[1:] <= column[:-1]).all() and column[0] > column[-1]:
            advice = f"sort the rows, pass --date-format, {ADVICE}"
            raise DataError(f"column {name!r} runs backwards, and holds no dates; {advice}")


def _refuse_unread(name: str, example: str) -> None:
    raise DataError(
        f"column {name!r} seems to order the rows, but {example!r} is no full date in a known form; pass"
        f" --date-format, {ADVICE}"
    )


def _years_run_on(texts: list[str]) -> bool:
    """Whether each text holds a year, and they never turn back, as with dates in any language."""
    years = [found[0] for text in texts if (found := _YEAR_IN_TEXT.search(text))]
    return len(years) == len(texts) and sorted(years) in (years, years[::-1])


def _refuse_other_calendars(name: str, times: Instants) -> None:
    """Persian, Islamic and Buddhist dates look like Gregorian ones, but their months or leap years differ."""
    year = int(np.fmax.reduce(times).astype("M8[Y]").astype(np.int64)) + 1970
    if 1300 <= year < 1500 or 2500 <= year < 2600:
        raise DataError(
            f"column {name!r} has the year {year}, which may be of another calendar; pass --time {name!r} if"
            f" it is Gregorian, {ADVICE}"
        )


def _read_numbers(columns: Columns, name: str, sure: bool) -> Joined | None:
    """Read a column of numbers as times.

    Args:
        columns: The table, in which a column of years may be followed by months, days and so on.
        name: The column.
        sure: Whether the user named it. Otherwise the smaller its numbers, the more its name must say.
    """
    if joined := from_year(columns, name):
        return joined
    known = np.isfinite(columns[name])
    if not known.any():
        return None
    numbers = columns[name][known].astype(float if columns[name].dtype.kind == "f" else np.int64)
    found = None
    if names_time(name, "week|yearweek|yyyyww") and 1000_00 < numbers.min() <= numbers.max() < 2200_00:
        found = number_times.from_weeks(*np.divmod(numbers, 100))
    elif sure or names_time(name) or numbers.min() >= 1900_01_01:
        counts = numbers.max() < 10_000 and not (sure or names_time(name, f"{_DATE_NAME}|{YEAR}|period"))
        found = None if counts else number_times.from_digits(numbers)
        # Microseconds since a device's start would pass for seconds in the 1970s.
        named = names_time(name) and (numbers.max() > 6e8 or not (numbers % 60).any())
        if found is None and (sure or named or _is_recent(numbers)):
            found = number_times.from_epochs(numbers)
            if found is not None and not sure and found.max() > _LATEST_EPOCH:
                return None
        # Under any other name, such numbers are as likely the seconds since a start.
        if found is None and (
            sure or names_time(name, _DATE_NAME + "|timestamp|month") or _is_daily(numbers)
        ):
            found = number_times.from_serials(numbers)
    return None if found is None else (number_times.with_gaps(found, known), [name])


def _is_recent(epochs: NDArray[Any]) -> bool:
    return any(6e8 * unit < epochs.min() <= epochs.max() < 2.6e9 * unit for unit in (1, 1e3, 1e6, 1e9))


def _is_daily(serials: NDArray[Any]) -> bool:
    """Whether numbers fall in 1990 to 2050 as serial dates, and a step of days or hours fits them."""
    step = np.median(np.abs(np.diff(serials))) * 24 if len(serials) > 1 else 0
    return bool(32_874 < serials.min() <= serials.max() < 54_789 and abs(step - round(step)) < 1e-3 < step)


def read_time(columns: Columns, name: str) -> Joined | None:
    """Read a column of times or numbers as times, with the columns that complete it, or return None."""
    column = columns[name]
    found = (column, [name]) if column.dtype.kind == "M" else None
    if column.dtype.kind in "iuf":
        found = _read_numbers(columns, name, sure=True)
    if found is None or len(found[1]) > 3:
        return found
    instants, more = with_clock(columns, found[0], name, set(filter(names_time, columns)))
    return instants, found[1] + more
