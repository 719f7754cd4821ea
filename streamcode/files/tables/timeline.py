"""Finds when each row of a table happened: in one column, or spread over several.

A column counts as the rows' time by its type, or by its name and its values together. One that plainly orders
the rows but is no time is an error, as the rows might otherwise be taken backwards.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError
from streamcode.inputs import number_times
from streamcode.inputs.number_times import Instants

Columns = Mapping[str, NDArray[Any]]
_DATE_NAME = r"dates?|datum|fecha|data|datetime|day|tag|jour|ds|dt"
_TIME_NAME = r"time|times|timestamp|zeit|zeitstempel|ts|unix|epoch|period|quarter|week|created|updated"
_PARTS = (
    "year|yr|yyyy|jahr",
    "month|mo|mon|mm|monat",
    "day|dy|dd|tag",
    "hour|hr|hh",
    "minute|min",
    "second|sec",
)
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])m)?", re.IGNORECASE)
_DATE_LIKE = re.compile(
    r"\d+[-/.:]\d+([-/.: T].*)?|\d{4}\W?[a-z]\d+|(\d+\W*)?[^\W\d]{3,9}\W+\d[\d\W]*|\d+\W+[^\W\d]{3,9}", re.I
)
_MONTH = re.compile(r"jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz]|^[\d\W]+$|^\d{4}", re.I)
_ADVICE = "or --time none to go by the order of rows"


def names_time(name: str, words: str = f"{_DATE_NAME}|{_TIME_NAME}|{_PARTS[0]}|month|monat") -> bool:
    """Whether a column's name starts or ends with a word for a time, as "Date (UTC)" and "openTime" do."""
    parts = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return any(
        re.fullmatch(words, part) for part in parts[:1] + parts[-1:] if part != "data" or len(parts) < 2
    )


def find_time(columns: Columns, besides: str | None) -> str | None:
    """Name the column that holds the rows' times, if one does. `besides` is a column of values."""
    others = {name: column for name, column in columns.items() if name != besides and len(column)}
    if typed := next((name for name, column in others.items() if column.dtype.kind == "M"), None):
        return typed
    first = next(iter(columns), None)
    suspects = [name for name in others if name == first or names_time(name)] if len(columns) > 1 else []
    for name in suspects:
        if others[name].dtype.kind in "iuf" and (found := read_numbers(others, name, sure=False)):
            steps = np.diff(found[0][~np.isnat(found[0])].view(np.int64))
            ordered = max(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)) > 0.8 * len(steps)
            if ordered or (names_time(name) and (len(found[1]) > 1 or steps.all() or name == first)):
                return name
    for name in suspects:
        _refuse_if_ordering(name, others[name], name == first)
    return None


def _refuse_if_ordering(name: str, column: NDArray[Any], first: bool) -> None:
    if column.dtype == object:
        sample = [text for text in column[:200] if text]
        dated = sum(bool(_DATE_LIKE.fullmatch(text) and _MONTH.search(text)) for text in sample)
        distinct = 2 * len(set(sample)) > len(sample) > 2
        distinct = distinct and any(_MONTH.search(text) or text[0].isdigit() for text in sample[:3])
        if (2 * dated > len(sample) and (distinct or names_time(name))) or (distinct and names_time(name)):
            raise DataError(
                f"column {name!r} seems to order the rows, but {sample[0][:40]!r} is no full date in a known"
                f" form; pass --date-format, {_ADVICE}"
            )
    elif column.dtype.kind in "iuf" and (names_time(name) or (first and name.lower() == "t")):
        falling = len(column) > 2 and (column[1:] <= column[:-1]).all() and column[0] > column[-1]
        if falling:
            advice = f"sort the rows, pass --date-format, {_ADVICE}"
            raise DataError(f"column {name!r} runs backwards, and holds no dates; {advice}")


def read_numbers(columns: Columns, name: str, sure: bool) -> tuple[Instants, list[str]] | None:
    """Read a column of numbers as times, and name the columns that were used.

    Args:
        columns: The table, in which a column of years may be followed by months, days and so on.
        name: The column.
        sure: Whether the user named it. Otherwise the smaller its numbers, the more its name must say.
    """
    used = [name]
    for words in _PARTS[1:] if re.fullmatch(_PARTS[0], name.lower()) else ():
        part = next((each for each in columns if re.fullmatch(words, each.lower())), None)
        if part is None or columns[part].dtype.kind not in "iuf":
            break
        used.append(part)
    known = np.all([np.isfinite(columns[each]) for each in used], axis=0)
    if not known.any():
        return None
    parts = [columns[each][known] for each in used]
    numbers = parts[0].astype(float if parts[0].dtype.kind == "f" else np.int64)
    found = None
    if len(used) > 1:
        found = number_times.from_parts(*parts)
    elif sure or names_time(name) or numbers.min() >= 1900_01_01:
        counts = numbers.max() < 10_000 and not (sure or names_time(name, f"{_DATE_NAME}|{_PARTS[0]}|period"))
        found = None if counts else number_times.from_digits(numbers)
        # Microseconds since a device's start would pass for seconds in the 1970s.
        named = names_time(name) and (numbers.max() > 6e8 or not (numbers % 60).any())
        if found is None and (sure or named or _is_recent(numbers)):
            found = number_times.from_epochs(numbers)
        # Under any other name, such numbers are as likely the seconds since a start.
        if found is None and (
            sure or names_time(name, _DATE_NAME + "|timestamp|month") or _is_daily(numbers)
        ):
            found = number_times.from_serials(numbers)
    if found is None:
        return None
    instants = np.full(len(known), np.datetime64("NaT"), "M8[us]")
    instants[known] = found
    return instants, used


def _is_recent(epochs: NDArray[Any]) -> bool:
    return any(6e8 * unit < epochs.min() <= epochs.max() < 2.6e9 * unit for unit in (1, 1e3, 1e6, 1e9))


def _is_daily(serials: NDArray[Any]) -> bool:
    """Whether numbers fall in 1990 to 2050 as serial dates, and a step of days or hours fits them."""
    step = np.median(np.abs(np.diff(serials))) * 24 if len(serials) > 1 else 0
    return bool(32_874 < serials.min() <= serials.max() < 54_789 and abs(step - round(step)) < 1e-3 < step)


def with_clock(columns: Columns, name: str) -> Instants:
    """Add to a column of whole days the times of day that stand in a column beside it, if any do."""
    days, names = columns[name], list(columns)
    beside = [each for each in names[max(names.index(name) - 1, 0) :][:3] if columns[each].dtype == object]
    if not beside or (days[~np.isnat(days)].astype("M8[D]") != days[~np.isnat(days)]).any():
        return days
    repeated = len(np.unique(days)) < len(days)
    for other in beside:
        texts = columns[other].tolist()
        if _CLOCK.fullmatch(next(filter(None, texts), "")) and (repeated or names_time(other)):
            clocks = {text: _clock(other, text) for text in set(texts)}
            return np.asarray(days + np.array([clocks[text] for text in texts], "m8[us]"))
    return days


def _clock(name: str, text: str | None) -> int | None:
    """Microseconds since midnight."""
    if text is None:
        return None
    if not (found := _CLOCK.fullmatch(text)) or int(found[1]) > 24 or int(found[2]) > 59:
        raise DataError(f"column {name!r} holds times of day, but also {text[:40]!r}; mend it, {_ADVICE}")
    hours = int(found[1]) % 12 + 12 * (found[4] in "pP") if found[4] else int(found[1])
    return round(((hours * 60 + int(found[2])) * 60 + float((found[3] or "0").replace(",", "."))) * 10**6)
