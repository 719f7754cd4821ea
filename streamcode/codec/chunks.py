"""Chunks of any shape and type as streams of rows, for Zarr and numcodecs. docs/zarr.md gives their bytes."""

from collections.abc import Iterable
from math import prod
from numbers import Real
from typing import NamedTuple

import numpy as np

from streamcode.codec.blocks import decompress
from streamcode.codec.bounds import Rounder, at_most_exact, check_bounds, coarsen_floats
from streamcode.codec.columns import Array, Columns
from streamcode.codec.decoder import as_bytes
from streamcode.codec.encoder import compress
from streamcode.codec.frames import digest
from streamcode.codec.search.plans import Model
from streamcode.codec.wire import Bytes, Cursor, sized, varint
from streamcode.errors import DamagedError, DataError, OptionError

_VERSION = 1
_STREAM_CHANNELS = 1 << 13
_MOST_DIMENSIONS = 64


class ChunkOptions(NamedTuple):
    """How chunks are coded: see `streamcode.zarr.Streamcode`."""

    level: str
    max_error: float | None
    axis: int
    keep: tuple[float, ...]


def chunk_options(level: str, max_error: float | None, axis: int, keep: Iterable[float]) -> ChunkOptions:
    """Check the options, and give them the types that JSON has."""
    Model(level)
    kept = tuple(keep) if isinstance(keep, Iterable) else (keep,)
    if not isinstance(max_error, Real | None):
        raise OptionError(f"max_error must be one number, not {max_error!r}")
    check_bounds(max_error)
    if not isinstance(axis, int | np.integer):
        raise OptionError(f"axis must be the number of the time axis, not {axis!r}")
    if not all(isinstance(value, Real) for value in kept):
        raise OptionError(f"keep must list numbers, not {keep!r}")
    finite = tuple(float(value) for value in kept if np.isfinite(value))  # the others always stay
    return ChunkOptions(level, None if max_error is None else float(max_error), int(axis), finite)


def encode_chunk(chunk: Array, options: ChunkOptions) -> bytes:
    """Code a chunk, with a row for each step along its time axis."""
    chunk = np.atleast_1d(chunk)
    axis, values = options.axis % chunk.ndim, _as_supported(chunk)
    head = b"".join(map(varint, (_VERSION, axis, values.ndim, *values.shape)))
    rows = np.moveaxis(values, axis, 0).reshape(
        values.shape[axis], prod(values.shape) // max(values.shape[axis], 1)
    )
    bound = options.max_error if chunk.dtype.kind == rows.dtype.kind == "f" and rows.size else None

    def streams(columns: Columns, rounded: bool) -> bytes:
        channels = np.asarray(columns)
        if rounded and bound:
            channels = _rounded(channels.ravel(), bound, options.keep).reshape(channels.shape)
        parts = (
            channels[at : at + _STREAM_CHANNELS] for at in range(0, len(channels) or 1, _STREAM_CHANNELS)
        )
        return b"".join(sized(compress(part.T, options.level, threads=1)) for part in parts)

    return head + _check(head) + (at_most_exact(streams, rows.T) if bound else streams(rows.T, False))


def decode_chunk(blob: Bytes) -> Array:
    """Return a chunk's values, flat and in C order. Types that streams lack come back as their parts."""
    cursor = Cursor(as_bytes(blob))
    if (version := cursor.varint()) != _VERSION:
        raise DamagedError(f"a chunk is damaged, or in format {version}, which needs a later streamcode")
    axis, shape = cursor.varint(), [cursor.varint() for _ in range(cursor.varint(_MOST_DIMENSIONS))]
    if _check(cursor.data[: cursor.at]) != cursor.take(4) or axis >= len(shape):
        raise DamagedError("a chunk is damaged: its shape fails its check")
    length = shape.pop(axis)
    channels, parts = prod(shape) if length else 0, []
    for at in range(0, max(channels, 1), _STREAM_CHANNELS):
        parts.append(part := decompress(cursor.sized(), threads=1))
        if getattr(part, "shape", None) != (length, min(channels - at, _STREAM_CHANNELS)):
            raise DamagedError("a chunk is damaged: its rows do not fit its shape")
    if cursor.rest():
        raise DamagedError("a chunk is damaged: it has bytes after its end")
    rows = np.concatenate(parts, axis=1, dtype=parts[0].dtype)
    return np.moveaxis(rows.reshape(length, *shape), 0, axis).ravel()


def _check(head: Bytes) -> bytes:
    return (digest(head) & 0xFFFFFFFF).to_bytes(4, "little")


def _as_supported(chunk: Array) -> Array:
    """See a type that streams lack as numbers, along one more axis."""
    dtype = chunk.dtype
    if dtype.hasobject:
        raise DataError("objects and text of any length need a codec that makes them bytes, such as VLenUTF8")
    if dtype.kind in "iuf" and dtype.itemsize <= 8:
        return chunk
    parts = {"c": f"f{min(dtype.itemsize // 2, 8)}", "M": "i8", "m": "i8", "U": "u4"}.get(dtype.kind, "u1")
    part = np.dtype(parts).newbyteorder(dtype.byteorder)
    return (
        np.ascontiguousarray(chunk)
        .reshape(-1)
        .view(part)
        .reshape(*chunk.shape, dtype.itemsize // part.itemsize)
    )


def _rounded(values: Array, bound: float, keep: tuple[float, ...]) -> Array:
    """Round floats, but so that no marker of missing data is lost or made.

    Markers are the values to `keep`, and also the least and the greatest, since a codec is not always told.
    """
    moved = Rounder(bound).round(values)
    # A chunk that is partly rewritten is rounded again, which must move nothing further.
    moved = np.where(coarsen_floats(moved, bound) == moved, moved, values).astype(values.dtype)
    finite = values[np.isfinite(values)]
    if not len(finite):
        return values
    with np.errstate(all="ignore"):
        markers = np.array([finite.min(), finite.max(), *keep]).astype(values.dtype)
        free = np.isfinite(values) & ~np.isin(values, markers)
        for marker in markers:  # values that would reach one stop at the nearest of them
            if (fell := free & (values > marker) & (moved <= marker)).any():
                moved[fell] = values[fell].min()
            if (rose := free & (values < marker) & (moved >= marker)).any():
                moved[rose] = values[rose].max()
    moved[~free] = values[~free]
    return moved
