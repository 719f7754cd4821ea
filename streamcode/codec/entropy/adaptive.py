"""Adaptive binary coding: Krichevsky-Trofimov estimates that become moving averages after 255 bits.

A chance is an int32: the probability of a 1, less a half, in 24 bits, above a count of up to 255 bits
seen. So zeros make a fresh table.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.entropy.rangecoder import Data, RangeCoder, code_bits, narrow
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length

Chances = NDArray[np.int32]
NUMBER_CHANCES = 65
_HALF = 1 << 23
_RATES = np.array([(1 << 17) // (2 * seen + 3) for seen in range(256)], np.int32)


@inline
def probability(chances: Chances, index: int, bit: bool) -> float:
    """The probability that the chance at `index` gives to a `bit`."""
    one = ((chances[np.uint64(index)] >> 8) + _HALF) * 2.0**-24
    return float(one if bit else 1 - one)


@inline
def learn_bit(chances: Chances, index: int, bit: bool) -> None:
    """Move the chance at `index` towards a `bit`."""
    chance = chances[np.uint64(index)]
    seen, lean = chance & 255, chance >> 8
    lean += ((_HALF - 16 if bit else 16 - _HALF) - lean) * _RATES[np.uint64(seen)] >> 16
    chances[np.uint64(index)] = lean << 8 | min(seen + 1, 255)


@inline
def inherit(chances: Chances, index: int, parent: int) -> None:
    """Start a context that has seen nothing from a broader one."""
    if chances[np.uint64(index)] == 0:
        chances[np.uint64(index)] = (chances[parent] >> 8) * 15 >> 4 << 8 | min(chances[parent] & 255, 2)


@inline
def code_bit(coder: RangeCoder, data: Data, chances: Chances, index: int, bit: bool) -> bool:
    """Code the encoder's `bit` under the chance at `index`, learn from it, and return it."""
    ones, unit = (chances[np.uint64(index)] >> 8) + _HALF, coder.range >> np.uint64(24)
    if coder.decoding:
        bit = coder.low < unit * np.uint64(ones)
    narrow(coder, data, unit, 0 if bit else ones, ones if bit else 2 * _HALF - ones)
    learn_bit(chances, index, bit)
    return bit


@noinline
def code_flag(coder: RangeCoder, data: Data, chances: Chances, index: int, bit: bool) -> bool:
    """`code_bit` for rare paths, where a call costs less than compiling it again."""
    return code_bit(coder, data, chances, index, bit)


@noinline
def code_number(coder: RangeCoder, data: Data, chances: Chances, value: int) -> int:
    """Code any int64 under NUMBER_CHANCES chances, which learn how long its magnitude tends to be."""
    if code_flag(coder, data, chances, 0, value == 0):
        return 0
    negative = code_flag(coder, data, chances, 64, value < 0)
    magnitude = ~value if negative else value - 1
    length, node = bit_length(magnitude), 1
    for bit in range(5, -1, -1):
        node = 2 * node + code_flag(coder, data, chances, node, length >> bit & 1 == 1)
    length = node - 64
    magnitude = 0 if length == 0 else 1 << length - 1 | code_bits(coder, data, magnitude, length - 1)
    return ~magnitude if negative else magnitude + 1
