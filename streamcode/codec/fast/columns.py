"""Decodes a block column by column, each in the way that it names. Some ways hold further columns."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast import bins, floats, lpc, runs, signals, tokens
from streamcode.codec.fast.bits import padded
from streamcode.codec.fast.fields import damaged, read_signed
from streamcode.codec.fast.grids import LONG
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.fast.signals import Neighbours
from streamcode.codec.layout import Dtype
from streamcode.codec.versions import FormatVersion
from streamcode.codec.wire import Bytes, Cursor
from streamcode.errors import TruncatedError
from streamcode.kernels.jit import bare_kernel

Column = NDArray[Any]
Channels = Sequence[Column] | NDArray[Any]  # one or more, of one length and one native type

MAX_DEPTH = 4
CONVERSION = struct.Struct("<Bd")  # its kind and scale
SIGNED = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
_INT8, _INT16, _INT32, _INT64 = SIGNED.values()

# How a column is coded: its first byte. Plain numbers, as an enum's members take long to look up.
STORED, CONSTANT, TOKENS, SIGNAL, DICTIONARY, CONVERTED, ORDERED, BINS, RUNS, FITTED = range(10)
NO_FIXES = bytes((CONSTANT, 0, STORED))  # how most converted columns end
_NOTHING = np.empty(0, _INT8)
_FOR_INTEGERS = frozenset((CONSTANT, TOKENS, SIGNAL, DICTIONARY, BINS, RUNS, FITTED))
_FOR_ANY_TYPE = frozenset((BINS, SIGNAL, FITTED))  # whose kernels can fill any integers
_FOR_FLOATS = frozenset((DICTIONARY, CONVERTED, ORDERED, RUNS))


class Arrangement(IntEnum):
    """How a block's channels are cut into the columns that are coded."""

    CHANNELS = 0  # a column for each channel
    BY_CHANNEL = 1  # one column that holds one channel after another
    BY_ROW = 2  # one column that holds one row after another


_LAST_ARRANGEMENT = int(max(Arrangement))


def decode_block(payload: Bytes, out: Channels, version: FormatVersion) -> None:
    """Fill the channels in `out` from a block in this `version`. Raises DamagedError on nonsense."""
    reader, dtype, rows = _Reader(payload, version), out[0].dtype, len(out[0])
    try:
        if arrangement := reader.varint(_LAST_ARRANGEMENT):
            joined = np.empty(rows * len(out), dtype)
            reader.column(bits_of(joined), dtype, None, 0)
            lines = joined.reshape(
                (len(out), rows), order="C" if arrangement == Arrangement.BY_CHANNEL else "F"
            )
            for column, line in (
                [(out, lines)] if isinstance(out, np.ndarray) else zip(out, lines, strict=True)
            ):
                column[:] = line
        else:
            neighbours = Neighbours(rows, len(out))
            for number, column in enumerate(out, 1):
                neighbours.closing = number == len(out)
                reader.column(bits_of(column), dtype, neighbours, 0)
    except TruncatedError:
        raise damaged("a column runs past its end") from None
    if reader.at < len(payload):
        raise damaged("bytes follow its last column")


def bits_of(column: Column) -> Column:
    """View a column as signed integers of the same size."""
    return column.view(SIGNED[column.itemsize])


class _Reader(Cursor):
    """A cursor over a block. Most ways work in int64, whatever the column's type, and so share kernels."""

    __slots__ = ("_last_way", "_padded", "_work")

    def __init__(self, payload: Bytes, version: FormatVersion) -> None:
        self.data, self.at = memoryview(payload), 0
        self._padded, self._work = padded(payload), np.empty(bins.WORK, _INT64)
        self._last_way = FITTED if version.has_more_fast_ways else ORDERED

    def column(self, out: Column, dtype: Dtype, neighbours: Neighbours | None, depth: int) -> Column:
        """Fill the low bits of the integers `out` with a column of this `dtype`, and return them.

        It lies within `depth` other columns, and may draw on `neighbours`.
        """
        at = self.at
        if at < len(self.data) and (way := self.data[at]) <= self._last_way:  # the usual case, without a call
            self.at = at + 1
        else:
            way = self.varint(self._last_way)
        if way == STORED:
            if len(out):
                out[:] = np.frombuffer(self.take(len(out) * dtype.itemsize), SIGNED[dtype.itemsize])
        elif depth > MAX_DEPTH or way not in (_FOR_FLOATS if dtype.kind == "f" else _FOR_INTEGERS):
            raise damaged("a column is coded in a way that does not suit it")
        elif way == CONSTANT:
            half = 1 << 8 * out.itemsize - 1
            out.fill((read_signed(self) + half) % (2 * half) - half)
        elif way == ORDERED:
            keys = np.empty(len(out), SIGNED[dtype.itemsize])
            out[:] = floats.ordered(self.column(keys, keys.dtype, neighbours, depth + 1))
        else:
            direct = (out.itemsize == 8 and out.flags.carray) or (way in _FOR_ANY_TYPE and len(out) >= LONG)
            wide = out if direct else np.empty(len(out), _INT64)
            if way == BINS:
                self.at = bins.decode(self._padded, self.at, wide, self._work)
            elif way == CONVERTED:
                self._converted(wide, dtype, neighbours, depth + 1)
            elif way == RUNS:
                self._runs(wide, dtype, depth + 1)
            elif way == DICTIONARY:
                self._dictionary(wide, dtype, neighbours, depth + 1)
            elif way == TOKENS:
                tokens.decode(self, read_signed(self), read_signed(self), wide)
            else:
                fitted = self._codes(len(out), depth + 1) if way == FITTED else None
                signals.decode(self, self._padded, wide, neighbours or Neighbours(len(out)), fitted)
            if not direct:
                out[:] = wide
        return out

    def _codes(self, rows: int, depth: int) -> tuple[int, Column]:
        """Read the length of a fitted signal's spans, and their coefficients."""
        order, span = self.varint(lpc.MAX_ORDER), self.varint(rows)
        if span < lpc.MIN_SPAN:
            raise damaged("a predictor's settings are out of range")
        shape = order, LANES, -(-((rows - 1) // LANES) // span)
        return span, self.column(np.empty(order * LANES * shape[2], _INT16), _INT16, None, depth).reshape(
            shape
        )

    def _runs(self, out: Column, dtype: Dtype, depth: int) -> None:
        expectation, start = self.varint(runs.HELD if dtype.kind == "f" else runs.STEPPED), read_signed(self)
        step, dtype = (read_signed(self), _INT64) if expectation == runs.STEPPED else (0, dtype)
        lengths = others = np.empty(self.varint(len(out)), _INT64)
        if len(lengths):
            self.column(lengths, _INT64, None, depth)
            others = self.column(np.empty(len(lengths), _INT64), dtype, None, depth)
        if not runs.expand(lengths, others, expectation, start, step, out):
            raise damaged("a column's runs pass its end")

    def _dictionary(self, out: Column, dtype: Dtype, neighbours: Neighbours | None, depth: int) -> None:
        values = self.column(np.empty(self.varint(len(out)), _INT64), dtype, None, depth)
        if not _look_up(values, self.column(out, _INT32, neighbours, depth)):
            raise damaged("a rank lies outside its dictionary")

    def _converted(self, out: Column, dtype: Dtype, neighbours: Neighbours | None, depth: int) -> None:
        kind, scale = CONVERSION.unpack(self.take(CONVERSION.size))
        if kind > floats.SHORTEST or not 1 <= scale <= (1e15 if kind == floats.DIGITS else 1e22):
            raise damaged("a conversion is out of range")
        self.column(out, _INT64, neighbours, depth)
        if self.data[self.at : self.at + len(NO_FIXES)] == NO_FIXES:
            fixes, self.at = _NOTHING, self.at + len(NO_FIXES)
        else:
            fixes = self.column(np.empty(len(out), _INT8), _INT8, None, depth)
        excepted = floats.join(out, fixes, kind, scale)
        if dtype.itemsize < 8:
            with np.errstate(all="ignore"):  # what stands in for an exception can be anything
                out[:] = bits_of(out.view(np.float64).astype(dtype))
        if excepted:
            (places,) = (fixes == floats.EXCEPTION).nonzero()
            out[places] = self.column(np.empty(len(places), _INT64), SIGNED[dtype.itemsize], None, depth)
        elif fixes is not _NOTHING:
            self.column(out[:0], SIGNED[dtype.itemsize], None, depth)


@bare_kernel
def _look_up(values: Any, ranks: Any) -> bool:
    """Replace each rank with its value, and say whether all had one."""
    for row in range(len(ranks)):
        rank = ranks[row] & 0xFFFFFFFF
        if rank >= len(values):
            return False
        ranks[row] = values[rank]
    return True
