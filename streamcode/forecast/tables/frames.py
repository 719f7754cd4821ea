"""Reads the columns of a long pandas, polars or Arrow table, and writes results in a frame of its kind."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.errors import DataError, describe_unknown
from streamcode.forecast.checks import as_series
from streamcode.inputs.arrays import Floats, Rows, refuse
from streamcode.inputs.zones import Times


class Frame:
    """A user's table, by way of Arrow. `what` names it in errors."""

    def __init__(self, given: Any, what: str) -> None:
        self._library, self._what = type(given).__module__.partition(".")[0], what
        self._periods = {}
        try:
            if hasattr(type(given), "set_index") and hasattr(type(given), "dtypes"):
                self._library = "pandas"
                columns = []
                for name, each in given.items():
                    if hasattr(each.dtype, "freq"):
                        self._periods[name], each = each.dtype, each.dt.start_time
                    columns.append(pa.array(each))
                self.table = pa.table(columns, names=list(map(str, given.columns)))
            else:
                self.table = pa.table(given)
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise DataError(
                f"{what} must be a pandas, polars or Arrow table, of one type a column: {error}"
            ) from None
        self.names: list[str] = self.table.column_names
        if len(set(self.names)) < len(self.names):
            raise DataError(f"{what} has two columns named {Counter(self.names).most_common(1)[0][0]!r}")

    def column(self, name: str) -> Any:
        if name not in self.names:
            raise DataError(f"{self._what}: {describe_unknown(name, self.names)}")
        column = self.table[name].combine_chunks()
        column = (
            column.dictionary_decode()
            if pa.types.is_dictionary(column.type) and not _is_view(column.type.value_type)
            else column
        )
        if pa.types.is_dictionary(column.type):
            return column.dictionary.cast(pa.large_string()).take(column.indices)
        return column.cast(pa.large_string()) if _is_view(column.type) else column

    def labels(self, name: str) -> tuple[Rows, Any]:
        """Number the series in order of first appearance, and give their names."""
        encoded = self._complete(name).dictionary_encode()
        return encoded.indices.to_numpy().astype(np.intp), encoded.dictionary

    def codes(self, name: str, labels: Any) -> Rows:
        """Each row's place among another table's `labels`, or -1."""
        try:
            found = pc.index_in(self.column(name).cast(labels.type), value_set=labels)
        except pa.ArrowException:
            raise DataError(f"column {name!r} of {self._what} holds other things than the table's") from None
        return np.asarray(found.fill_null(-1).to_numpy(), np.intp)

    def times(self, name: str) -> tuple[Times, Any]:
        """A column of times, dates or ISO 8601 text, and its type. Whole numbers pass for microseconds."""
        column = self._complete(name)
        if pa.types.is_integer(column.type):
            return Times(column.to_numpy().astype(np.int64).view("M8[us]")), column.type
        for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")) * _is_text(column.type):
            try:
                return Times.from_arrow(column.cast(kind)), kind
            except pa.ArrowInvalid:
                continue
        if not (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)):
            raise DataError(f"column {name!r} must hold times or whole numbers, not {column[0].as_py()!r}")
        return Times.from_arrow(column), column.type

    def numbers(self, name: str) -> Floats:
        column = self.column(name)
        if not _is_number(column.type):
            raise DataError(f"column {name!r} must hold numbers, not {column.type}")
        return as_series(
            column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), f"column {name!r}"
        )

    def is_input(self, name: str) -> bool:
        kind = self.column(name).type
        return (_is_number(kind) or _is_text(kind)) and not is_index(name)

    def inputs(self, name: str, future: "Frame | None", future_rows: Rows) -> NDArray[Any]:
        """A column, followed by some rows of `future`, as numbers or as objects if it is text."""
        text = _is_text(self.column(name).type)

        def read(frame: Frame) -> NDArray[Any]:
            if not text:
                return frame.numbers(name)
            return np.asarray(
                frame.column(name).cast(pa.large_string()).to_numpy(zero_copy_only=False), object
            )

        later = np.full(len(future_rows), None if text else np.nan)
        if future is not None and name in future.names:
            later = read(future)[future_rows]
        return np.concatenate([read(self), later])

    def like(self, columns: dict[str, Any]) -> Any:
        """A frame of the same library. Columns that this one has too keep their types."""
        table = pa.table(columns)
        for index, name in enumerate(table.column_names):
            if name in self.names and pa.types.is_dictionary(self.table.schema.field(name).type):
                table = table.set_column(index, name, table[name].dictionary_encode())
        if self._library == "polars":
            import polars

            return polars.from_arrow(table)
        if self._library != "pandas":
            return table
        import pandas

        arrays = {
            name: np.array(column) if _is_plain(column.type) else column.to_pandas().array
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        frame = pandas.DataFrame(arrays, copy=False)
        periods = {name: kind for name, kind in self._periods.items() if name in columns}
        return frame.astype(periods) if periods else frame

    def _complete(self, name: str) -> Any:
        column = self.column(name)
        if column.null_count:
            refuse(
                column.is_null().to_numpy(zero_copy_only=False), f"column {name!r} of {self._what} is blank"
            )
        return column


def time_column(instants: NDArray[Any], kind: Any) -> Any:
    """The inverse of `Frame.times`."""
    ticks = pa.array(instants.view(np.int64), mask=np.isnat(instants))
    if pa.types.is_integer(kind):
        return ticks
    return ticks.cast(pa.timestamp("us", getattr(kind, "tz", None))).cast(kind, safe=False)


def is_index(name: str) -> bool:
    """Whether a column holds pandas' row labels, which Arrow and Parquet keep."""
    return name.startswith("__index_level_")


def _is_plain(kind: Any) -> bool:
    """Whether numpy holds a type as pandas does, which spares a slow conversion."""
    return bool(
        pa.types.is_floating(kind)
        or pa.types.is_integer(kind)
        or (pa.types.is_timestamp(kind) and not kind.tz)
    )


def _is_view(kind: Any) -> bool:
    return bool(pa.types.is_string_view(kind))


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _is_number(kind: Any) -> bool:
    kinds = (
        pa.types.is_integer,
        pa.types.is_floating,
        pa.types.is_boolean,
        pa.types.is_decimal,
        pa.types.is_null,
    )
    return any(test(kind) for test in kinds)
