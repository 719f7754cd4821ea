"""Data frames of pandas, polars and Arrow as plain columns, and back.

Each passes through an Arrow table. Its labels and types are its *container*, which travels in keyframes.
"""

import sys
from functools import lru_cache
from importlib import import_module
from typing import Any

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from streamcode.codec.frames import MAX_PART_BYTES
from streamcode.errors import DamagedError, DataError

VERSION = 1
Columns = dict[str, NDArray[Any]]
_CLASSES = {
    "pandas": ("DataFrame", "Series"),
    "polars": ("DataFrame", "Series"),
    "pyarrow": ("Table", "RecordBatch"),
}


class _Container(msgspec.Struct, array_like=True):
    library: str
    schema: bytes
    dictionaries: list[bytes | None]
    labels: list[str | int | None]  # what a user calls each leaf; None for the index and for codes
    description: Any  # whatever else the library's own object has


def is_frame(data: object) -> bool:
    """Whether `data` is a data frame or series of a library that is already imported."""
    return _library(data) is not None


def _library(data: object) -> str | None:
    for name, classes in _CLASSES.items():
        if name in sys.modules and any(isinstance(data, getattr(sys.modules[name], c)) for c in classes):
            return name
    return None


def split(data: Any) -> tuple[bytes, Columns]:
    """Return a data frame's container, and its plain columns by name."""
    from streamcode.codec.dataframes.arrow import Splitter

    library = str(_library(data))
    table, description, given = _to_arrow(library, data)
    splitter = Splitter(keeps_dictionaries=library == "pyarrow")
    labels: list[str | int | None] = []
    for field, column, label in zip(table.schema, table.columns, given, strict=True):
        splitter.add(field.name, column, field.nullable)
        for leaf in splitter.leaves[len(labels) :]:
            named = label is not None and leaf.plain
            labels.append((label if leaf.name == field.name else leaf.name) if named else None)
    parts = [leaf[:2] for leaf in splitter.leaves] + [("(nulls)", bits) for bits in splitter.null_bits()]
    columns: Columns = {}
    for position, (name, values) in enumerate(parts or [("(rows)", np.zeros(len(table), np.uint8))]):
        while name in columns:
            name = f"{name} {position}"
        columns[name] = values
    schema = table.schema.serialize().to_pybytes()
    container = _Container(library, schema, splitter.dictionaries, labels, description)
    return _compress(msgspec.msgpack.encode(container)), columns


def _to_arrow(library: str, data: Any) -> tuple[Any, Any, list[Any]]:
    import pyarrow as pa

    if library == "pandas":
        from streamcode.codec.dataframes.pandas import to_arrow

        return to_arrow(data)
    if library == "pyarrow":
        return pa.table(data) if isinstance(data, pa.RecordBatch) else data, None, data.column_names
    name = getattr(data, "name", None)
    frame = data if name is None else data.to_frame()
    if any(dtype.is_object() for dtype in frame.dtypes):
        raise DataError("a polars column of Python objects cannot be compressed; cast it first")
    try:
        return frame.to_arrow(), name, frame.columns
    except pa.ArrowInvalid:
        raise DataError(
            "a polars column has a type that Arrow lacks, such as Int128; cast it first"
        ) from None


def join(container: bytes, columns: Columns) -> Any:
    """Undo `split`."""
    import pyarrow as pa

    from streamcode.codec.dataframes.arrow import Joiner

    found, arrays = _read(container), list(columns.values())
    try:
        schema, leaves = pa.ipc.read_schema(pa.py_buffer(found.schema)), len(found.labels)
        joiner = Joiner(arrays[:leaves], arrays[leaves:], found.dictionaries)
        table = pa.table([joiner.take(field.type, field.nullable) for field in schema], schema=schema)
        table.validate(full=True)
        if found.library == "pandas":
            from streamcode.codec.dataframes.pandas import from_arrow

            return from_arrow(table, found.description)
        if found.library == "polars":
            frame = import_module("polars").from_arrow(table)
            return frame if found.description is None else frame.to_series().alias(found.description)
    except ImportError as error:
        raise DataError(f"this is a {found.library} data frame; install {error.name} to open it") from None
    except (ValueError, TypeError, LookupError, StopIteration, OSError, pa.ArrowException) as error:
        raise DamagedError(f"the description of a data frame is damaged: {error}") from None
    return table


def value_names(container: bytes, names: tuple[str, ...]) -> list[Any]:
    """The user's label for each column, or None for one that must stay exact, such as the index."""
    labels = _read(container).labels
    return labels + [None] * (len(names) - len(labels))


@lru_cache(8)
def _compress(content: bytes) -> bytes:
    return bytes((VERSION,)) + zstandard.compress(content, 12)


@lru_cache(8)
def _read(container: bytes) -> _Container:
    if container[:1] != bytes((VERSION,)):
        raise DamagedError("the data frame is in a format that needs a later streamcode")
    try:
        if not 0 <= zstandard.frame_content_size(container[1:]) <= MAX_PART_BYTES:
            raise ValueError("it is too large")
        return msgspec.msgpack.decode(zstandard.decompress(container[1:]), type=_Container)
    except (ValueError, zstandard.ZstdError) as error:
        raise DamagedError(f"the description of a data frame is damaged: {error}") from None
