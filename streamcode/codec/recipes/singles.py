"""A float64 as the nearest float32 and a tail, for sums of readings that were stored as float32.

Such a sum has a few more bits than a float32, and then zeros. Read backwards, its tail is a small number.
"""

from streamcode.codec.grids.floats import FLOAT32, shorten, widen
from streamcode.codec.recipes.rows import Integers
from streamcode.kernels.jit import bare_kernel, inline

_TAIL = 29  # the bits that a float64 has beyond a float32
_HALF = 1 << _TAIL - 1


@inline
def _reversed(bits: int) -> int:
    found = 0
    for place in range(_TAIL):
        found = found << 1 | bits >> place & 1
    return found


@inline
def _joined(single: int, tail: int) -> int:
    return widen(single, FLOAT32) + (_reversed(tail) ^ _HALF) - _HALF


@bare_kernel
def _join(samples: Integers, tails: Integers) -> None:
    for at in range(len(samples)):
        samples[at] = _joined(samples[at], tails[at])


def join_singles(tails: Integers, singles: Integers) -> Integers:
    """The bits of the float64s that these float32s and tails stand for."""
    _join(samples := singles.copy(), tails)
    return samples


@bare_kernel
def split_singles(samples: Integers, singles: Integers, tails: Integers) -> bool:
    """Undo `join_singles`. Return whether all the samples lie within the range of float32."""
    for at in range(len(samples)):
        singles[at], tails[at] = shorten(samples[at] + _HALF, FLOAT32), _reversed(samples[at])
        if _joined(singles[at], tails[at]) != samples[at]:
            return False
    return True
