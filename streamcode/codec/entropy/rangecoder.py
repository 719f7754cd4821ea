"""A 64-bit range coder with carry propagation. One body serves both directions: each call takes the value
to write, and returns the value written or read.

`data` needs PADDING bytes after the payload, zeros when decoding. Nothing outside it is ever touched: an
encoder that runs out of room goes on, and `finish` then says so.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length, log2, read_word, write_word
from streamcode.kernels.structs import Array, Struct, UInt64

Data = NDArray[np.uint8]
PADDING = 16
TOTAL = 1 << 32  # probabilities are shares of this, or of less
SCRATCH = 560


class RangeCoder(Struct):
    """The interval that is left, and the position in the payload."""

    low: UInt64  # when decoding, how far the code lies above the low end
    range: UInt64
    at: int
    decoding: bool
    hills: Annotated[Array, np.float32, SCRATCH]  # working space, which every channel shares
    weights: Annotated[Array, np.float32, SCRATCH]
    hooks: Annotated[Array, np.int64, 4]  # the encoder's policy: see channel/hooks.py


def new_coder() -> NDArray[np.void]:
    """Allocate a coder. Pass the array to a kernel, which works on its element 0."""
    return np.zeros(1, RangeCoder.dtype)


@inline
def start(coder: RangeCoder, data: Data, decoding: bool) -> None:
    """Begin a payload in `data`: to read it if `decoding`, and otherwise to write it."""
    coder.decoding = decoding
    coder.range = ~np.uint64(0)
    coder.low = read_word(data, 0) if decoding else np.uint64(0)
    coder.at = 8 if decoding else 0


@inline
def target(coder: RangeCoder, unit: np.uint64) -> int:
    """When decoding, the share that the code lies in; `unit` is `coder.range` over the total."""
    return int(np.int64(min(coder.low // unit, np.uint64(TOTAL))))


@inline
def narrow(coder: RangeCoder, data: Data, unit: np.uint64, first: int, size: int) -> None:
    """Keep `size` shares, at least one, from `first` on."""
    step, width = unit * np.uint64(first), unit * np.uint64(size)
    shift = np.uint64(64 - bit_length(width) & 56)
    at = min(coder.at, len(data) - 8)
    if coder.decoding:
        coder.low = coder.low - step << shift | read_word(data, at) >> np.uint64(1) >> np.uint64(63) - shift
    else:
        low = coder.low + step
        _carry(data, at, low < step)
        write_word(data, at, low)
        coder.low = low << shift
    coder.range = width << shift
    coder.at += np.int64(shift) >> 3  # type: ignore[assignment]


@inline
def _carry(data: Data, at: int, carry: bool) -> None:
    while at > 0:
        at -= 1
        raised = data[np.uint64(at)] + np.int64(carry)
        data[np.uint64(at)] = raised
        if raised < 256:
            break


@noinline
def finish(coder: RangeCoder, data: Data) -> int:
    """End an encoding on the fewest bytes. Return their number, or -1 if `data` was too short."""
    if coder.at > len(data) - PADDING:
        return -1
    low = np.uint64(0) if coder.low + coder.range - np.uint64(1) < coder.low else coder.low
    low = low + np.uint64((1 << 56) - 1) >> np.uint64(56) << np.uint64(56)
    _carry(data, coder.at, low < coder.low)
    write_word(data, coder.at, low)
    length = coder.at + 1
    while length > 0 and data[length - 1] == 0:  # the decoder reads zeros past the end
        length -= 1
    return length


@inline
def spent(coder: RangeCoder) -> float:
    """Bits coded so far, plus a constant: in 256ths, so that both directions see the same differences."""
    return float(2048 * coder.at - int(256 * log2(float(coder.range)))) / 256


@noinline
def code_uniform(coder: RangeCoder, data: Data, value: int, count: int) -> int:
    """Code one of `count` equally likely values, up to 2**32."""
    unit = coder.range // np.uint64(count)
    if coder.decoding:
        value = min(target(coder, unit), count - 1)
    narrow(coder, data, unit, value, 1)
    return value


@noinline
def code_bits(coder: RangeCoder, data: Data, value: int, length: int) -> int:
    """Code the lowest `length` bits of a value, up to 64, as they are."""
    result = 0
    for done in range(0, length, 32):
        count = 1 << min(length - done, 32)
        result |= code_uniform(coder, data, value >> done & count - 1, count) << done
    return result
