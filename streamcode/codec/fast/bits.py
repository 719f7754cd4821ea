"""Reads varints and bit fields, the lowest bit of each byte first, from bytes followed by PADDING."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.wire import Bytes
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.simd import lane, load, reinterpret

PADDING = 160  # bytes that a kernel may read past the end of a block before it notices
PEEKED = 56  # bits that one read is sure to hold
_ZEROS = bytes(PADDING)


def padded(content: Bytes) -> NDArray[np.uint8]:
    """A copy of `content` that is followed by PADDING."""
    return np.frombuffer(b"".join((content, _ZEROS)), np.uint8)


@inline
def read_word(data: Any, at: int) -> Any:
    """The 8 bytes from byte `at` on, as an int64."""
    return lane(reinterpret(load(data, at, 8), np.int64), 0)


@inline
def peek(data: Any, at: int) -> Any:
    """At least PEEKED bits, from bit `at` on."""
    return read_word(data, at >> 3) >> (at & 7)


@inline
def low_bits(number: Any, length: Any) -> Any:
    """The lowest `length` bits of a `number`, for a length below 64."""
    return number & ((1 << length) - 1)


@inline
def read_bits(data: Any, at: int, length: Any) -> Any:
    """A field of up to 64 bits."""
    if length <= PEEKED:
        return low_bits(peek(data, at), length)
    return peek(data, at) & 0xFFFFFFFF | low_bits(peek(data, at + 32), length - 32) << 32


@inline
def zigzag(number: Any) -> Any:
    """Turn 0, -1, 1, -2 into 0, 1, 2, 3."""
    return number << 1 ^ number >> 63


@inline
def unzigzag(number: Any) -> Any:
    """Undo `zigzag`."""
    return (number >> 1 & 0x7FFFFFFFFFFFFFFF) ^ -(number & 1)


@noinline
def read_varint(data: Any, at: int) -> tuple[Any, Any]:
    """Returns the 64 bits of the number at byte `at`, and the next byte: past the end if it is wrong."""
    end, number = len(data) - PADDING, 0
    for place in range(min(10, end - at)):
        byte = data[at + place] + 0
        number |= (byte & 0x7F) << 7 * place
        if byte < (0x80 if place < 9 else 2):
            return number, at + place + 1
    return 0, end + 1


@inline
def read_signed(data: Any, at: int) -> tuple[Any, Any]:
    """`read_varint` for a zigzagged number."""
    number, at = read_varint(data, at)
    return unzigzag(number), at
