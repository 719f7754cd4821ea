"""The tables that scoring reads: a file's, a caller's data frame, or some rows of either."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamcode.errors import DataError, describe_unknown
from streamcode.inputs.arrays import Flags, Floats, Rows, floats, is_gap, refuse, unmasked
from streamcode.inputs.times import holds_times, parse_time, to_seconds

Labels = NDArray[np.str_]
SEPARATOR = "\x1f"  # between the parts of a label that several columns make
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Table(Protocol):
    """Named columns of equal length, from a file or any other source."""

    percentages: set[str]  # the columns of numbers that were written with a % sign

    @property
    def rows(self) -> int: ...
    def __iter__(self) -> Iterator[str]: ...
    def __contains__(self, name: object, /) -> bool: ...
    def __getitem__(self, name: str, /) -> NDArray[Any]: ...
    def numbers(self, name: str) -> Floats: ...
    def times(self, name: str | None = None) -> NDArray[Any] | None: ...


class Frame(dict[str, NDArray[Any]]):
    """A pandas, polars or Arrow frame, or a mapping of columns. Times may be ISO 8601 text."""

    def __init__(self, frame: Any) -> None:
        if not hasattr(frame, "keys") and not hasattr(frame, "columns"):
            raise DataError(f"a table is a data frame or a mapping of columns, not a {type(frame).__name__}")
        names = getattr(frame, "column_names", getattr(frame, "columns", frame))
        super().__init__({str(name): _column(frame[name]) for name in names})
        self.percentages: set[str] = set()
        if len({each.shape for each in self.values()}) > 1 or not self.rows:
            raise DataError("a table needs one or more rows, and columns of equal length")

    def __missing__(self, name: str) -> NDArray[Any]:
        raise DataError(describe_unknown(name, list(self)))

    @property
    def rows(self) -> int:
        return len(next(iter(self.values()), ()))

    def numbers(self, name: str) -> Floats:
        return floats(self[name], f"the values of {name!r}")

    def times(self, name: str | None = None) -> NDArray[Any] | None:
        if name is None:
            dated = (
                name for name, each in self.items() if each.dtype.kind == "M" or _DATE.match(str(each[0]))
            )
            return next(map(self.times, dated), None)
        if self[name].dtype.kind == "M":
            return self[name]
        which, first = number_rows([self[name]])
        found = [None if is_gap(each) else parse_time(each) // 1000 for each in self[name][first].tolist()]
        return np.array(found, "M8[us]")[which]


class View:
    """The rows of `table` at `places`."""

    def __init__(self, table: Table, places: Rows) -> None:
        self.table, self.places, self.rows = table, places, len(places)
        self.percentages = table.percentages

    def __iter__(self) -> Iterator[str]:
        return iter(self.table)

    def __contains__(self, name: object) -> bool:
        return name in self.table

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.table[name][self.places]

    def numbers(self, name: str) -> Floats:
        return self.table.numbers(name)[self.places]

    def times(self, name: str | None = None) -> NDArray[Any] | None:
        times = self.table.times(name)
        return None if times is None else times[self.places]


def row_numbers(table: Table) -> Rows:
    """Where each row of `table` stands in the user's, from 0."""
    return row_numbers(table.table)[table.places] if isinstance(table, View) else np.arange(table.rows)


def refuse_rows(table: Table, bad: Flags, problem: str) -> None:
    """Raise for the first row of `table` that is `bad`, by its number in the user's."""
    if bad.any():
        marked = np.zeros((rows := row_numbers(table)).max() + 1, bool)
        marked[rows[np.flatnonzero(bad)]] = True
        refuse(marked, problem)


def number_rows(columns: Iterable[NDArray[Any]]) -> tuple[Rows, Rows]:
    """Number the different rows of `columns` in order of appearance: each row's number, each number's row."""
    numbers = np.zeros(1, np.intp)
    for position, column in enumerate(columns):
        codes = _codes(column)
        numbers = _codes(numbers * (codes.max(initial=0) + 1) + codes) if position else codes
    return numbers, np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def labels(table: Table, names: Iterable[str]) -> Labels:
    """Each row's values in the columns `names`, as one text. A gap is empty, and 2.0 is "2"."""
    columns = [table[name] for name in names]
    if not columns:
        return np.full(table.rows, "")
    which, first = number_rows(columns)
    spelled = [
        SEPARATOR.join(map(_spell, row)) for row in zip(*(each[first] for each in columns), strict=True)
    ]
    return np.array(spelled, str)[which]


def _spell(value: Any) -> str:
    if isinstance(value, np.datetime64) and not is_gap(value):
        return str(np.datetime_as_string(value, "auto"))
    return "" if is_gap(value) else f"{value:.15g}" if isinstance(value, float) else str(value)


def _codes(column: NDArray[Any]) -> Rows:
    try:
        values = pa.array(column, from_pandas=True)
    except pa.ArrowException:  # numbers among text
        values = pa.array(map(_spell, column))
    if pa.types.is_null(values.type):
        return np.zeros(len(column), np.intp)
    encoded = pa.chunked_array(values if isinstance(values, pa.ChunkedArray) else [values]).dictionary_encode(
        "encode"
    )
    return np.concatenate([each.indices.to_numpy() for each in encoded.chunks], dtype=np.intp)


def _column(values: Any) -> NDArray[Any]:
    array = np.asarray(unmasked(values))
    if array.dtype.kind == "O" and holds_times(array):
        which, first = number_rows([array])
        return np.rint(to_seconds(array[first]) * 1e6).astype("M8[us]")[which]
    return array.astype({"M": "M8[us]", "U": "O"}.get(array.dtype.kind, array.dtype), copy=False)
