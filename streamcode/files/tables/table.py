"""Named columns, with errors that tell a person what to change."""

import contextlib
import re
from collections import UserDict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, describe_unknown
from streamcode.files.tables import timeline
from streamcode.inputs.zones import Times, Zone

Column = NDArray[Any]
_PLAIN_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
_SENTINEL = re.compile(r"-99+(\.9+|\.0)|9{3,}\.9+|9{4,}\.0|-32768\.0|-?(1|9\.9+\d*)e\+[23]\d")


class Table(UserDict[str, Column]):
    """Columns of equal length, in the file's order.

    A column that is ambiguous, or holds stray text among numbers or times, has a doubt. Reading it raises
    the doubt, so that such a column stops only the jobs that need it.
    """

    def __init__(self, columns: Iterable[tuple[str, Column]] = (), rate: float | None = None) -> None:
        super().__init__(columns)
        self.rate = rate
        self.doubts: dict[str, str] = {}
        self.percentages: set[str] = set()  # the columns of numbers that were written with the sign
        self.zones: dict[str, Zone] = {}  # of the columns of times that state one, which are held in UTC
        self.trusted = False  # whether the user has said what marks a gap, so that -999 may be a value

    @property
    def zoned(self) -> set[str]:
        return set(self.zones)

    def __getitem__(self, name: str) -> Column:
        if name in self.doubts:
            raise DataError(self.doubts[name])
        if name not in self.data:
            raise DataError(describe_unknown(name, list(self)))
        return self.data[name]

    @property
    def rows(self) -> int:
        return len(next(iter(self.data.values()), ()))

    @property
    def numeric(self) -> list[str]:
        return [name for name, column in self.data.items() if column.dtype.kind in "iuf"]

    @property
    def measures(self) -> list[str]:
        """The columns that hold numbers, or would but for a doubt, and are neither empty nor the times."""
        used: list[str] = []
        with contextlib.suppress(DataError):
            used = self.time_columns()
        return [
            name
            for name, column in self.data.items()
            if column.dtype.kind in "iuf"
            and name not in used
            and (name in self.doubts or not is_empty(column))
        ]

    def mark_gaps(self, words: Sequence[str]) -> None:
        """Take the numbers among some words for gaps, however they are spelt, and all others for values."""
        self.trusted = bool(words)
        marks = [float(word.replace(",", ".")) for word in words if _PLAIN_NUMBER.fullmatch(word)]
        for name in self.numeric if marks else ():
            column = self.data[name]
            gaps = np.isin(column, np.array(marks, column.dtype if column.dtype.kind == "f" else float))
            if gaps.any():
                self.data[name] = np.where(gaps, np.nan, column)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Return a column of numbers as floats, with NaN for each gap."""
        column = self[name]
        if column.dtype.kind not in "biuf":
            raise DataError(f"column {name!r} does not hold numbers: {_first_value(column)}")
        values = column.astype(np.float64, copy=False)
        if not self.trusted and (mark := _sentinel(values)) is not None:
            spelt = repr(mark).removesuffix(".0")
            raise DataError(
                f"column {name!r} has {spelt} in row {np.argmax(values == mark) + 1}, far from its other "
                f"values; pass --missing {spelt} if that marks a gap, or --missing none if it is a value"
            )
        return values

    def timeline(self, name: str | None = None, besides: str | None = None) -> Times | None:
        """Return each row's time, with its zone.

        Args:
            name: A column of times, epochs or numbered dates. Times of day beside it are added. By default
                it is looked for, and the result is None if there is none.
            besides: A column that is not to be taken for the times.
        """
        name = timeline.find_time(self.data, besides) if name is None else name
        if name is None:
            return None
        column = self[name]
        if (found := timeline.read_time(self.data, name)) is None:
            advice = "if it should, pass --date-format"
            raise DataError(f"column {name!r} does not hold times: {_first_value(column)}; {advice}")
        return Times(found[0], self.zones.get(name))

    def time_columns(self, besides: str | None = None) -> list[str]:
        """Name the columns that `timeline` reads by default: the one that it finds, then any finer parts."""
        name = timeline.find_time(self.data, besides)
        found = None if name is None else timeline.read_time(self.data, name)
        return found[1] if found else []

    def times(self, name: str | None = None) -> Column | None:
        """Return the instants of `timeline`. By default they come only from a column of dates or times."""
        if name is None:
            name = next((name for name, column in self.data.items() if column.dtype.kind == "M"), None)
        found = None if name is None else self.timeline(name)
        return None if found is None else found.instants


def is_empty(column: Column) -> bool:
    """Whether a column has only gaps."""
    return column.dtype.kind == "f" and bool(np.isnan(column[:9]).all() and np.isnan(column).all())


def _sentinel(values: NDArray[np.float64]) -> float | None:
    """Find a least or greatest value that loggers write for a gap, and that lies far from all the others."""
    ends = (np.fmin.reduce(values), np.fmax.reduce(values)) if len(values) else ()
    for mark in (float(end) for end in ends if _SENTINEL.fullmatch(repr(float(end)))):
        others = values[np.isfinite(values) & (values != mark)]
        if len(others) > 2 and (np.abs(others - mark).min() > 2 * np.ptp(others) or mark < 0 <= others.min()):
            return mark
    return None


def _first_value(column: Column) -> str:
    found = (f"row {row} has {str(value)[:40]!r}" for row, value in enumerate(column, 1) if value is not None)
    return next(found, "it is empty")


def distinct_names(names: Iterable[str | None]) -> list[str]:
    """Name each unnamed column by its position, and number the repeats of a name."""
    taken: dict[str, None] = {}
    for position, given in enumerate(names):
        name = base = given or str(position)
        repeat = 1
        while name in taken:
            repeat += 1
            name = f"{base}_{repeat}"
        taken[name] = None
    return list(taken)


def table_of_array(array: NDArray[Any], rate: float | None = None) -> Table:
    """Name the columns of a structured array by its fields, and those of any other by their positions."""
    if array.dtype.names and array.ndim == 1 and all(array[name].ndim == 1 for name in array.dtype.names):
        columns = {name: array[name] for name in array.dtype.names}
    elif array.ndim in (1, 2) and not array.dtype.names:
        columns = {str(position): column for position, column in enumerate(np.atleast_2d(array.T))}
    else:
        raise DataError(f"an array of shape {array.shape} is no table of rows by columns")
    return Table(((name, _native(column)) for name, column in columns.items()), rate)


def _native(column: NDArray[Any]) -> NDArray[Any]:
    if column.dtype.kind == "S":
        column = np.strings.decode(column, "utf-8", "replace")
    return column.astype(object if column.dtype.kind == "U" else column.dtype.newbyteorder("="))
