"""Users' data to columns and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.layout import MAX_CHANNELS, Dtype, Form, Layout, is_text
from streamcode.errors import DataError
from streamcode.inputs.arrays import is_masked

Array = NDArray[Any]
Columns = list[Array] | Array  # one 1-D array a channel; an array's are the rows of its transpose


def split(data: Any) -> tuple[Layout, Columns, int]:
    """Return the layout, the columns and the number of rows, copying nothing that is already an array."""
    container, form = b"", Form.MAPPING
    if not isinstance(data, np.ndarray | dict | list | tuple):
        from streamcode.codec import dataframes

        if dataframes.is_frame(data):
            (container, data), form = dataframes.split(data), Form.DATAFRAME
    if isinstance(data, np.ndarray) and data.dtype.names and data.ndim == 1:
        data, form = {name: data[name] for name in data.dtype.names}, Form.STRUCTURED
    if not isinstance(data, Mapping):
        array = _array(data, None)
        if not 1 <= array.ndim <= 2:
            raise DataError(f"the data has {array.ndim} dimensions: give a 1-D array, or rows x channels")
        if array.shape[1:] == (0,) and is_text(array.dtype):
            raise DataError("the array of text has no columns")
        matrix = array.T if array.ndim == 2 else array[None]
        channels = _counted(len(matrix))
        return (
            Layout(Form(array.ndim - 1), (), (_dtype(array),) * max(channels, 1), channels),
            matrix,
            len(array),
        )
    columns = [
        column if type(column) is np.ndarray else _array(column, name) for name, column in data.items()
    ]
    shape = columns[0].shape if columns else (0,)
    for name, column in zip(data, columns, strict=True):
        if column.shape != shape or len(shape) != 1 or not isinstance(name, str):
            raise _refusal(name, column, shape)
    dtypes = tuple([_dtype(column) for column in columns])
    return Layout(form, tuple(data), dtypes, _counted(len(columns)), container), columns, shape[0]


def join(layout: Layout, columns: Columns) -> Any:
    """Undo `split`."""
    if layout.form == Form.VECTOR:
        return columns[0]
    if layout.form == Form.MATRIX:
        return np.ascontiguousarray(np.asarray(columns).T)
    named = dict(zip(layout.names, columns, strict=False))
    if layout.form == Form.MAPPING:
        return named
    if layout.form == Form.STRUCTURED:
        rows = np.empty(len(columns[0]), [(name, column.dtype) for name, column in named.items()])
        for name, column in named.items():
            rows[name] = column
        return rows
    from streamcode.codec import dataframes

    return dataframes.join(layout.container, named)


def conform(data: Any, layout: Layout, columns: Columns, wanted: Layout) -> tuple[Layout, Columns]:
    """Fit a later batch to its stream, losing nothing: keys may come in any order, and lists have no type."""
    given = dict(zip(layout.names or range(layout.channels), columns, strict=True))
    if (
        layout.form != wanted.form
        or layout.form > Form.MAPPING
        or given.keys() != set(wanted.names or range(wanted.channels))
    ):
        return layout, columns
    fitted = []
    for name, dtype in zip(wanted.names or given, wanted.dtypes, strict=False):
        column = given[name]
        listed = isinstance(data[name] if layout.names else data, list | tuple)
        if listed and (not len(column) or (column.dtype.kind in "iuf" and dtype.kind in "iuf")):
            with np.errstate(all="ignore"):
                cast = column.astype(dtype)
            column = cast if cast.tolist() == column.tolist() else column
        fitted.append(column)
    return wanted._replace(dtypes=tuple(map(_dtype, fitted))), fitted


def take(columns: Columns, start: int, stop: int) -> Columns:
    return [column[start:stop] for column in columns] if isinstance(columns, list) else columns[:, start:stop]


def allocate(layout: Layout, rows: int) -> Columns:
    """Make room for numeric columns. Text columns start as objects, since their width is not yet known."""
    dtypes = [np.dtype(object) if dtype.kind in "US" else dtype for dtype in layout.dtypes]
    if layout.form < Form.MAPPING:
        return np.empty((rows, layout.channels), dtypes[0]).T
    return [np.empty(rows, dtype) for dtype in dtypes]


def concatenate(pieces: Sequence[Columns]) -> Columns:
    def joined(arrays: Sequence[Array]) -> Array:
        return np.concatenate(arrays, dtype=max((array.dtype for array in arrays), key=lambda d: d.itemsize))

    if isinstance(pieces[0], list):
        return [joined(arrays) for arrays in zip(*pieces, strict=True)]
    return joined([np.asarray(piece).T for piece in pieces]).T


def _dtype(array: Array) -> Dtype:
    dtype = array.dtype
    return np.dtype(dtype.str[:2]) if dtype.kind in "US" else dtype


def _counted(channels: int) -> int:
    if channels > MAX_CHANNELS:
        raise DataError(
            f"{channels:,} channels are over the limit of {MAX_CHANNELS:,}; are rows and channels swapped?"
        )
    return channels


def _array(data: Any, column: object) -> Array:
    name = "the data" if column is None else f"column {column!r}"
    listed = not hasattr(data, "__array__") and isinstance(data, Sequence)
    if is_masked(data):
        raise DataError(
            f"{name} is a masked array, whose mask would be lost: fill it, or add the mask as a column"
        )
    try:
        array = np.asarray(data)
    except ValueError:
        raise DataError(f"{name} is ragged: its rows differ in length") from None
    # numpy rounds large integers that stand among floats, prints numbers among text, and trims NULs.
    if listed and (
        array.dtype.kind in "US" or (array.dtype.kind == "f" and (np.abs(array) >= 2.0**53).any())
    ):
        given = np.asarray(data, object)
        items = (item.item() if isinstance(item, np.generic) else item for item in given.flat)
        if any(
            item != kept and item == item for item, kept in zip(items, array.ravel().tolist(), strict=True)
        ):
            if array.dtype.kind == "f":
                raise DataError(f"{name} mixes numbers that no one type holds exactly: give it a dtype")
            return given
    return array


def _refusal(name: object, column: Array, shape: tuple[int, ...]) -> DataError:
    if not isinstance(name, str):
        return DataError(f"column names must be strings, not {name!r}")
    if column.ndim != 1:
        return DataError(f"column {name!r} has {column.ndim} dimensions, not 1: give even one row as a list")
    return DataError(f"the columns are ragged: {name!r} has {len(column):,} rows, and the first {shape[0]:,}")
