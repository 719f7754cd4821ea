"""Cut a block of rows into the columns that are coded."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast import columns
from streamcode.codec.fast.fields import damaged
from streamcode.codec.fast.signals import Neighbours
from streamcode.codec.wire import Bytes, Cursor
from streamcode.errors import TruncatedError

MIN_VALUES = 2048  # below this, the default level is about as quick, and much smaller


class Layout(IntEnum):
    CHANNELS = 0  # a column for each channel
    BY_CHANNEL = 1  # one column that holds one channel after another
    BY_ROW = 2  # one column that holds one row after another


def encode(block: NDArray[Any]) -> bytes:
    """Code a native-endian array of rows by channels, in at most `block.nbytes + channels + 1` bytes."""
    block, layout = _workable(block), _layout(block)
    if layout != Layout.CHANNELS:
        return bytes([layout]) + columns.encode(block.ravel("F" if layout == Layout.BY_CHANNEL else "C"))
    neighbours = Neighbours(*block.shape)
    return b"".join([bytes([layout]), *(columns.encode(column, neighbours) for column in block.T)])


def decode(payload: Bytes, out: NDArray[Any]) -> None:
    """Fill `out`, which has the shape and dtype of the block. Raises DamagedError on nonsense."""
    cursor, out = Cursor(payload), _workable(out)
    try:
        layout = cursor.varint(max(Layout))
        if layout == Layout.CHANNELS:
            neighbours = Neighbours(*out.shape)
            for column in out.T:
                columns.decode(cursor, column, neighbours)
        else:
            joined = np.empty(out.size, out.dtype)
            columns.decode(cursor, joined)
            out[:] = joined.reshape(out.shape, order="F" if layout == Layout.BY_CHANNEL else "C")
    except TruncatedError:
        raise damaged("a column runs past its end") from None
    if cursor.rest():
        raise damaged("bytes follow its last column")


def _workable(block: NDArray[Any]) -> NDArray[Any]:
    """Wide unsigned integers wrap just as signed ones do, so they need no kernels of their own."""
    return block.view(f"i{block.itemsize}") if block.dtype.kind == "u" and block.itemsize >= 4 else block


def _layout(block: NDArray[Any]) -> Layout:
    """A column has a fixed cost in bytes and in time, so short channels share one if they are alike."""
    rows, channels = block.shape
    alike = channels > 64 or (block.dtype.kind != "f" and block.itemsize <= 4)
    if channels == 1 or rows >= (2048 if alike else 128):
        return Layout.CHANNELS
    return Layout.BY_CHANNEL if rows >= 8 else Layout.BY_ROW
