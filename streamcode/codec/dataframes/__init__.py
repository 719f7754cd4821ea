"""Data frames of pandas, polars and Arrow as numeric columns, and back.

Each passes through an Arrow table. What stays the same from row to row, such as labels and types, is its
*container*, which travels in keyframes. The nulls and text of a run of rows are its *extra*.
"""

import sys
from importlib import import_module
from typing import Any, NamedTuple

import msgspec
import zstandard
from numpy.typing import NDArray

from streamcode.errors import DamagedError, DataError

VERSION = 1
_CLASSES = {
    "pandas": ("DataFrame", "Series"),
    "polars": ("DataFrame", "Series"),
    "pyarrow": ("Table", "RecordBatch"),
}
_LARGEST = 1 << 30  # of a container or an extra, unpacked


class Split(NamedTuple):
    container: bytes
    columns: dict[str, NDArray[Any]]
    extra: bytes
    exact: frozenset[str]  # the columns that no `max_error` may touch: codes, times and the index


def is_frame(data: object) -> bool:
    return _library(data) is not None


def _library(data: object) -> str | None:
    for name, classes in _CLASSES.items():
        if (module := sys.modules.get(name)) and isinstance(
            data, tuple(getattr(module, each) for each in classes)
        ):
            return name
    return None


def take(data: Any, start: int, stop: int) -> Any:
    return data.iloc[start:stop] if _library(data) == "pandas" else data[start:stop]


def concat(pieces: list[Any]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    library = sys.modules[str(_library(pieces[0]))]
    return library.concat_tables(pieces) if library.__name__ == "pyarrow" else library.concat(pieces)


def split(data: Any) -> Split:
    import pyarrow as pa

    from streamcode.codec.dataframes.arrow import split_table

    library, description, own = _library(data), None, None
    coded: list[int] = []
    if library == "pandas":
        from streamcode.codec.dataframes.pandas import to_arrow

        table, description, own, coded = to_arrow(data)
    elif library == "polars":
        description = data.name if isinstance(data, sys.modules[library].Series) else None
        frame = data if description is None else data.to_frame()
        if any(dtype.is_object() for dtype in frame.dtypes):
            raise DataError("a polars column of Python objects cannot be compressed; cast it first")
        table = frame.to_arrow()
    else:
        table = pa.table(data)
    columns, extras, exact = split_table(table)
    container = _pack([VERSION, library, table.schema.serialize().to_pybytes(), description])
    extra = _pack([own, extras]) if own or any(extras) else b""
    names = list(columns)
    return Split(container, columns, extra, frozenset([*exact, *(names[at] for at in coded)]))


def join(container: bytes, columns: dict[str, NDArray[Any]], extra: bytes) -> Any:
    import pyarrow as pa

    from streamcode.codec.dataframes.arrow import join_table

    try:
        version, library, schema, description = _unpack(container)
        if version != VERSION or library not in _CLASSES:
            raise DamagedError(f"the data frame is in format {version}, which needs a later streamcode")
        own, extras = _unpack(extra) if extra else (None, None)
        table = join_table(pa.ipc.read_schema(pa.py_buffer(schema)), columns, extras)
        if library == "pandas":
            from streamcode.codec.dataframes.pandas import from_arrow

            return from_arrow(table, description, own)
        if library == "polars":
            frame = import_module(library).from_arrow(table)
            return frame if description is None else frame.to_series().alias(description)
    except ImportError as error:
        raise DataError(f"this is a {library} data frame; install {error.name} to open it") from None
    except (ValueError, TypeError, LookupError, OSError, pa.ArrowException, zstandard.ZstdError) as error:
        raise DamagedError(f"the description of a data frame is damaged: {error}") from None
    return table


def _pack(content: object) -> bytes:
    raw = msgspec.msgpack.encode(content)
    return zstandard.compress(raw, 15 if len(raw) < 1 << 16 else 6)


def _unpack(packed: bytes) -> Any:
    if not 0 <= zstandard.frame_content_size(packed) <= _LARGEST:
        raise ValueError("it is too large")
    return msgspec.msgpack.decode(zstandard.decompress(packed))
