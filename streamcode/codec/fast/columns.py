"""Decodes a block column by column. ways.py reads each, but for its signals and tokens."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast import bins, signals, tokens, ways
from streamcode.codec.fast.bits import PADDING
from streamcode.codec.fast.fields import damaged
from streamcode.codec.fast.grids import LONG
from streamcode.codec.fast.scratch import acquire
from streamcode.codec.fast.signals import Neighbours
from streamcode.codec.fast.ways import BINS, FITTED, PRODUCTS, RUNS, SIGNAL, TOKENS, advance
from streamcode.codec.versions import FormatVersion
from streamcode.codec.wire import Bytes, Cursor
from streamcode.errors import TruncatedError

Column = NDArray[Any]
Channels = Sequence[Column] | NDArray[Any]  # one or more, of one length and one native type

SIGNED = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
_INT64 = SIGNED[8]
_NOTHING = np.empty(0, _INT64)
# The ways whose kernels can fill any integers, and the rows from which a type is worth its own.
_FOR_ANY_TYPE = {BINS: LONG, SIGNAL: LONG, FITTED: LONG // 4}
_LATER = 1 << BINS | 1 << RUNS | 1 << FITTED | 1 << PRODUCTS
_ALLOWED = {  # a bit for each way
    version: ~(1 << SIGNAL) if version.has_more_fast_ways else ~_LATER for version in FormatVersion
}
_ROOM = 1 << 17  # the most int64 that are set aside for the parts of columns before any asks for them


class Arrangement(IntEnum):
    """How a block's channels are cut into the columns that are coded."""

    CHANNELS = 0  # a column for each channel
    BY_CHANNEL = 1  # one column that holds one channel after another
    BY_ROW = 2  # one column that holds one row after another


_LAST_ARRANGEMENT = int(max(Arrangement))


def decode_block(payload: Bytes, out: Channels, version: FormatVersion) -> None:
    """Fill the channels in `out` from a block in this `version`. Raises DamagedError on nonsense."""
    if not payload or payload[0] > _LAST_ARRANGEMENT:
        raise damaged("its arrangement of channels is unknown")
    if not payload[0]:
        _Reader(payload, version).read(out)
        return
    joined = np.empty(len(out[0]) * len(out), out[0].dtype)
    _Reader(payload, version).read([joined])
    lines = joined.reshape(
        (len(out), len(out[0])), order="C" if payload[0] == Arrangement.BY_CHANNEL else "F"
    )
    for column, line in [(out, lines)] if isinstance(out, np.ndarray) else zip(out, lines, strict=True):
        column[:] = line


def bits_of(column: Column) -> Column:
    """View a column as signed integers of the same size."""
    return column.view(SIGNED[column.itemsize])


class _Reader:
    """Reads the columns of a block. Most ways work in int64, whatever the type, and so share kernels."""

    __slots__ = ("_data", "_neighbours", "_payload", "_room", "_scratch", "_stack", "_version", "_work")

    def __init__(self, payload: Bytes, version: FormatVersion) -> None:
        self._payload, self._version, self._scratch = payload, version, acquire()
        self._data = self._scratch.array("data", len(payload) + PADDING, np.uint8)
        self._data.data[: len(payload)] = payload  # what lies in the padding never matters
        self._work = self._scratch.array("table", bins.WORK, _INT64)
        self._stack = np.empty(ways.STACK, _INT64)
        self._neighbours: Neighbours | None = None

    def read(self, columns: Channels) -> None:
        """Fill `columns`, which must be all that the block has."""
        data, stack, work, allowed = self._data, self._stack, self._work, _ALLOWED[self._version]
        dtype, rows, at, left = columns[0].dtype, len(columns[0]), 1, len(columns)
        size, self._room = dtype.itemsize, self._scratch.array("parts", min(2 * rows, _ROOM), _INT64)
        kind, signed = -size if dtype.kind == "f" else size, SIGNED[size]
        for column in columns:
            out, depth, left = column if dtype is signed else column.view(signed), -1, left - 1
            if direct := size == 8 and out.flags.carray:
                wide = out
            elif direct := rows >= _FOR_ANY_TYPE.get(data.item(at), rows + 1):
                wide = _NOTHING
            else:
                wide = out = self._scratch.array("wide", rows, _INT64)
            while True:
                why, at, depth = advance(data, at, depth, rows, kind, allowed, wide, self._room, stack, work)
                if why == ways.DEFERRED:
                    at, depth = self._deferred(at, stack[depth].tolist(), out, len(columns), left), depth - 1
                elif why == ways.CRAMPED:
                    room, self._room = (
                        self._room,
                        self._scratch.array("parts", stack.item(depth, ways.FREE), _INT64),
                    )
                    self._room[: len(room)] = room
                elif why:
                    raise damaged(ways.FAULTS[why])
                if depth < 0:
                    break
            if not direct:
                column.view(signed)[:] = out
        self._scratch.release()
        if at < len(self._payload):
            raise damaged("bytes follow its last column")

    def _deferred(self, at: int, fields: list[int], out: Column, channels: int, left: int) -> int:
        """Read the column with these `fields`, within the one that fills `out`. Returns the next byte."""
        start, rows, free, way = fields[ways.START], fields[ways.LENGTH], fields[ways.FREE], fields[ways.WAY]
        if start != ways.OUTSIDE:
            out = self._room[start : start + rows]
        if way == BINS:
            if (at := bins.decode(self._data, at, out, self._work)) < 0:
                raise damaged(bins.FAULT)
            return at
        if way == TOKENS:
            try:
                tokens.decode(cursor := Cursor(self._payload, at), out)
            except TruncatedError:
                raise damaged("a column runs past its end") from None
            return cursor.at
        if fields[ways.CHIEF]:
            neighbours = self._neighbours = self._neighbours or Neighbours(
                rows, channels, way == FITTED, self._scratch
            )
            neighbours.closing = not left
        else:
            neighbours = Neighbours(rows, 1, way == FITTED)
        if way == SIGNAL:
            return signals.decode(self._data, at, out, neighbours, None)
        codes = self._room[free : free + fields[ways.COUNT]]
        return signals.decode(self._data, at, out, neighbours, (fields[ways.ORDER], fields[ways.SPAN], codes))
