"""Steps that both predictors of signals use for what each lane learns as it goes.

The width is two running means of the errors' size. The link is a regression, by normalized least mean
squares, on the error that the channel before made in the same row.
"""

from typing import Any

import numpy as np

from streamcode.kernels.jit import inline
from streamcode.kernels.simd import Lanes, maximum, minimum, reinterpret

LEAST_WIDTH = 1 / 32
_LEAST_WIDTH_CODE = int(np.float32(2 * LEAST_WIDTH).view(np.int32)) >> 21
_TOP_WIDTH_CODE = 143  # a width just under 2**31


@inline
def to_line(work: Any) -> Any:
    """Where `work`, of 4-byte elements, reaches a cache line. From there on, no vector straddles two."""
    return (-np.int64(work.ctypes.data) & 63) >> 2


@inline
def rate(bits: int) -> Any:
    """The rate of a running mean that forgets over 2**bits steps."""
    return np.float32(1) / np.float32(1 << bits)


@inline
def reciprocal(energy: Lanes) -> Lanes:
    """Within 6% of 1 / energy, which is enough for a step size."""
    return reinterpret(0x7EF311C7 - reinterpret(energy, np.int32), np.float32)


@inline
def width_code_of(quick: Lanes, slow: Lanes) -> Lanes:
    """The width in quarter octaves above the least, which the bits of a float give for free."""
    width_code = (reinterpret(quick + slow, np.int32) >> 21) - _LEAST_WIDTH_CODE
    return reinterpret(minimum(maximum(width_code, 0), _TOP_WIDTH_CODE), np.uint32)


@inline
def hill_and_shift(width_code: Lanes, unshifted: int) -> tuple[Lanes, Lanes]:
    """The hill that serves each width, and the low bits that errors lose: none below the code `unshifted`."""
    shift = (maximum(width_code, unshifted - 4) - (unshifted - 4)) >> 2
    return minimum(width_code, unshifted + (width_code & 3)), shift
