"""What each lane of a signal learns as it goes, whichever predictor it has.

The width is two running means of the errors' size. The link is a regression, by normalized least mean
squares, on the error that the channel before made in the same row.
"""

from typing import Any

import numpy as np

from streamcode.codec.fast.hills import LEAST_WIDTH
from streamcode.kernels.jit import inline
from streamcode.kernels.simd import Lanes, absolute, convert, maximum, minimum, reinterpret

_ROUNDER = 1.5 * 2**23  # adding it to a float32 leaves no room for a fraction
_LEAST_WIDTH_CODE = int(np.float32(2 * LEAST_WIDTH).view(np.int32)) >> 21
_TOP_WIDTH_CODE = 143  # a width just under 2**31


@inline
def to_line(work: Any) -> Any:
    """Where the float32 `work` reaches a cache line. From there on, no vector straddles two."""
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
def rounded(guess: Lanes) -> Lanes:
    """The int32 step that a float32 `guess` stands for."""
    return convert(minimum(maximum(guess, -(2.0**30)), 2.0**30) + _ROUNDER - _ROUNDER, np.int32)


@inline
def teach_link(link: Lanes, energy: Lanes, keep: Any, given: Lanes, miss: Lanes) -> tuple[Lanes, Lanes]:
    """Return the `link` and its `energy`, once the predictor has made a `miss` beside the error `given`."""
    energy = energy * keep + (given * given + 0.125)
    return link + (miss - link * given) * given * reciprocal(energy), energy


@inline
def follow(mean: Lanes, error: Lanes, speed: Any) -> Lanes:
    """Move a running mean of |error|. Adding the least width keeps it from going subnormal."""
    return mean * (np.float32(1) - speed) + (absolute(convert(error, np.float32)) + LEAST_WIDTH) * speed


@inline
def width_code_of(quick: Lanes, slow: Lanes) -> Lanes:
    """The width in quarter octaves above the least, which the bits of a float give for free."""
    width_code = (reinterpret(quick + slow, np.int32) >> 21) - _LEAST_WIDTH_CODE
    return reinterpret(minimum(maximum(width_code, 0), _TOP_WIDTH_CODE), np.uint32)
