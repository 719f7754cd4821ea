"""Decodes a block column by column, each in the way that it names. Some ways hold further columns."""

import struct
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast import floats, signals, tokens
from streamcode.codec.fast.fields import damaged, read_signed
from streamcode.codec.fast.signals import Neighbours
from streamcode.codec.wire import Bytes, Cursor
from streamcode.errors import TruncatedError

Column = NDArray[Any]

MAX_DEPTH = 4
SCALE = struct.Struct("<d")


class Arrangement(IntEnum):
    """How a block's channels are cut into the columns that are coded."""

    CHANNELS = 0  # a column for each channel
    BY_CHANNEL = 1  # one column that holds one channel after another
    BY_ROW = 2  # one column that holds one row after another


def decode_block(payload: Bytes, out: NDArray[Any]) -> None:
    """Fill `out`, which has the shape and dtype of the block. Raises DamagedError on nonsense."""
    cursor, out = Cursor(payload), workable(out)
    try:
        arrangement = cursor.varint(max(Arrangement))
        if arrangement == Arrangement.CHANNELS:
            neighbours = Neighbours(*out.shape)
            for column in out.T:
                decode(cursor, column, neighbours)
        else:
            joined = np.empty(out.size, out.dtype)
            decode(cursor, joined)
            out[:] = joined.reshape(out.shape, order="F" if arrangement == Arrangement.BY_CHANNEL else "C")
    except TruncatedError:
        raise damaged("a column runs past its end") from None
    if cursor.rest():
        raise damaged("bytes follow its last column")


def workable(block: NDArray[Any]) -> NDArray[Any]:
    """Wide unsigned integers wrap just as signed ones do, so they need no kernels of their own."""
    return block.view(f"i{block.itemsize}") if block.dtype.kind == "u" and block.itemsize >= 4 else block


class Way(IntEnum):
    """How a column is coded: its first byte."""

    STORED = 0
    CONSTANT = 1
    TOKENS = 2
    SIGNAL = 3
    DICTIONARY = 4
    CONVERTED = 5
    ORDERED = 6


def bits_of(column: Column) -> Column:
    """View a column as signed integers of the same size."""
    return column.view(f"i{column.itemsize}")


def decode(cursor: Cursor, out: Column, neighbours: Neighbours | None = None, depth: int = 0) -> None:
    """Fill `out` from `cursor`. It lies within `depth` other columns, and may draw on `neighbours`."""
    way, floating = cursor.varint(max(Way)), out.dtype.kind == "f"
    if way == Way.STORED:
        bits_of(out)[:] = bits_of(np.frombuffer(cursor.take(out.nbytes), out.dtype))
    elif depth > MAX_DEPTH or (way != Way.DICTIONARY and floating != (way > Way.DICTIONARY)):
        raise damaged("a column is coded in a way that does not suit it")
    elif way == Way.CONSTANT:
        out[:] = np.array(read_signed(cursor)).astype(out.dtype)
    elif way == Way.TOKENS:
        tokens.decode(cursor, read_signed(cursor), read_signed(cursor), out)
    elif way == Way.SIGNAL:
        base, spacing = read_signed(cursor), read_signed(cursor)
        signals.decode(cursor, base, spacing, out, neighbours or Neighbours(len(out)))
    elif way == Way.DICTIONARY:
        values, ranks = np.empty(cursor.varint(len(out)), out.dtype), np.empty(len(out), np.int32)
        decode(cursor, values, None, depth + 1)
        decode(cursor, ranks, neighbours, depth + 1)
        if ranks.view(np.uint32).max(initial=0) >= len(values):
            raise damaged("a rank lies outside its dictionary")
        bits_of(values).take(ranks, out=bits_of(out), mode="clip")
    elif way == Way.ORDERED:
        keys = bits_of(out)
        decode(cursor, keys, neighbours, depth + 1)
        keys[:] = floats.ordered(keys)
    else:
        _decode_converted(cursor, out, neighbours, depth + 1)


def _decode_converted(cursor: Cursor, out: Column, neighbours: Neighbours | None, depth: int) -> None:
    kind, (scale,) = cursor.varint(floats.SHORTEST), SCALE.unpack(cursor.take(SCALE.size))
    if not 1 <= scale <= (1e15 if kind == floats.DIGITS else 1e22):
        raise damaged("a scale is out of range")
    in_place = out.itemsize == 8 and out.flags.c_contiguous
    integers, fixes = bits_of(out) if in_place else np.empty(len(out), np.int64), np.empty(len(out), np.int8)
    decode(cursor, integers, neighbours, depth)
    decode(cursor, fixes, None, depth)
    places = np.flatnonzero(fixes == floats.EXCEPTION)
    exceptions = np.empty(len(places), bits_of(out).dtype)
    decode(cursor, exceptions, None, depth)
    floats.join(integers, fixes, kind, scale)
    if not in_place:
        with np.errstate(all="ignore"):  # what stands in for an exception can be anything
            out[:] = integers.view(np.float64)
    bits_of(out)[places] = exceptions
