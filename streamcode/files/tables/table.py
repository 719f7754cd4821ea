"""Named columns, with errors that tell a person what to change."""

from collections import UserDict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, describe_unknown

Column = NDArray[Any]


class Table(UserDict[str, Column]):
    """Columns of equal length, in the file's order.

    A column that is ambiguous, or holds stray text among numbers or times, has a doubt. Reading it raises
    the doubt, so that such a column stops only the jobs that need it.
    """

    def __init__(self, columns: Iterable[tuple[str, Column]] = (), rate: float | None = None) -> None:
        super().__init__(columns)
        self.rate = rate
        self.doubts: dict[str, str] = {}
        self.zoned: set[str] = set()  # the columns of times that were written with offsets, and are now UTC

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

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Return a column of numbers as floats, with NaN for each gap."""
        column = self[name]
        if column.dtype.kind not in "biuf":
            raise DataError(f"column {name!r} does not hold numbers: {_first_value(column)}")
        return column.astype(np.float64, copy=False)

    def times(self, name: str | None = None) -> Column | None:
        """Return a column of times: by default the first, or None if there is none."""
        if name is None:
            return next((self[name] for name, column in self.data.items() if column.dtype.kind == "M"), None)
        column = self[name]
        if column.dtype.kind != "M":
            advice = "if it should, pass --date-format"
            raise DataError(f"column {name!r} does not hold times: {_first_value(column)}; {advice}")
        return column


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
