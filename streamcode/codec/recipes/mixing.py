"""Context mixing, for integers that no bell curve fits: counts, waiting times, rainfall and bit flags.

A symbol is spelled as an Elias gamma code, so that each octave has its own probability. Each decision is a
logistic regression on six contexts. A weight keeps a variance and learns as in an extended Kalman filter with
a diagonal covariance, so a rare context borrows from a common one, and a short block learns quickly.
Decisions that follow one another share a *group* of eight vector lanes, which is predicted and taught at
once. The contexts and first variances were tuned on the benchmark recordings.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.entropy.rangecoder import Data, RangeCoder, code_bits, narrow
from streamcode.codec.recipes.state import FLAGS, RESTARTS, STEPS, LineState
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length
from streamcode.kernels.simd import (
    absolute,
    convert,
    load,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
    where,
)

Weights = NDArray[np.float32]  # a hash table of slots: eight weights, and the variance that each has spent
SLOT = 16
_LANE_BITS = np.array([1 << lane for lane in range(8)], np.int32)
_SYMBOLS, _FLAGS = 0, 6  # where their first variances start
_VARIANCES = np.array([2.0, 0.4, 0.15, 0.06, 0.1, 0.15, 4.0, 1.0, 0.1, 0.1, 0.2, 0.1], np.float32)
_LEAST_VARIANCES = _VARIANCES / 256
_MIX = 0x2545F4914F6CDD1D
_SIGN, _PIVOT, _DOWN, _UP = 0, 1, 2, 5  # lanes of a symbol's first group


@inline
def _set_context(line: LineState, index: int, use: int, value: int) -> None:
    line.contexts[index] = (line.salt + (use << 24) + value) * _MIX >> 40


@inline
def _slot(weights: Weights, line: LineState, index: int) -> int:
    return int(SLOT * (line.contexts[index] + line.group) & len(weights) - 1)


@inline
def _predict(weights: Weights, line: LineState, group: int, variances: int) -> None:
    """Set the chances of a `group` of decisions, in the line's present contexts."""
    line.group, line.variances, line.asked, line.ones = group, variances, 0, 0
    logits = load(weights, _slot(weights, line, 0), 8)
    for index in range(1, 6):
        logits += load(weights, _slot(weights, line, index), 8)
    # A float's bits are nearly its logarithm, so this is about exp(-logit).
    exponents = convert(minimum(maximum(logits, -14), 14) * (1.4427 * 2**23), np.int32)
    store(line.chances, 0, 1 / (reinterpret(0x3F800000 - exponents, np.float32) + 1))


@inline
def _decide(coder: RangeCoder, data: Data, line: LineState, lane: int, bit: bool) -> bool:
    """Code the encoder's `bit` under the chance in a `lane`, and return it."""
    ones, unit = int(np.float64(line.chances[np.uint64(lane)]) * 2.0**24), coder.range >> np.uint64(24)
    if coder.decoding:
        bit = coder.low < unit * np.uint64(ones)
    narrow(coder, data, unit, 0 if bit else ones, ones if bit else (1 << 24) - ones)
    line.asked |= 1 << lane
    line.ones |= bit << lane
    return bit


@noinline
def _learn(weights: Weights, line: LineState) -> None:
    """Learn from the decisions of the present group."""
    lanes, chances, doubts = load(_LANE_BITS, 0, 8), load(line.chances, 0, 8), splat(np.float32(0), 8)
    for index in range(6):
        at, first = _slot(weights, line, index), np.uint64(line.variances + index)
        doubts += maximum(_VARIANCES[first] - load(weights, at + 8, 8), _LEAST_VARIANCES[first])
    errors = where(lanes & line.ones != 0, 1 - chances, 0 - chances)
    curvatures = maximum(chances * (1 - chances), absolute(errors) * 0.1)
    damping = where(lanes & line.asked != 0, 1 / (curvatures * doubts + 1), 0)
    pushes, gains = errors * damping, curvatures * damping
    for index in range(6):
        at, first = _slot(weights, line, index), np.uint64(line.variances + index)
        spent = load(weights, at + 8, 8)
        variances = maximum(_VARIANCES[first] - spent, _LEAST_VARIANCES[first])
        store(weights, at, load(weights, at, 8) + variances * pushes)
        store(weights, at + 8, spent + variances * variances * gains)


@noinline
def _code_tree(
    coder: RangeCoder, data: Data, weights: Weights, line: LineState, name: int, wanted: int, count: int
) -> int:
    """Code the lowest `count` bits of `wanted` from the top, three to a group, under this `name`."""
    found = 1
    while count:
        _predict(weights, line, (found * 128 + name) * _MIX >> 32, _SYMBOLS)
        taken, node = min(count, 3), 1
        for _ in range(taken):
            count -= 1
            node = 2 * node + _decide(coder, data, line, node, wanted >> count & 1 == 1)
        found = (found - 1 << taken) + node
        _learn(weights, line)
    return found


@inline
def _code_length(
    coder: RangeCoder, data: Data, weights: Weights, line: LineState, negative: bool, wanted: int
) -> tuple[bool, int]:
    """Code a sign, and a length in unary from the pivot outwards."""
    _predict(weights, line, 0, _SYMBOLS)
    negative = line.signed != 0 and _decide(coder, data, line, _SIGN, negative)
    upwards = _decide(coder, data, line, _PIVOT, wanted > line.pivot)
    length, lane, stop = line.pivot + upwards, _UP if upwards else _DOWN, 8 if upwards else _UP
    while 0 < length < 63:
        if lane == stop:
            _learn(weights, line)
            _predict(weights, line, length, _SYMBOLS)
            lane, stop = 0, 8
        if not _decide(coder, data, line, lane, wanted != length):
            break
        length, lane = length + (1 if upwards else -1), lane + 1
    _learn(weights, line)
    return negative, length


@inline
def _code_remainder(
    coder: RangeCoder, data: Data, weights: Weights, line: LineState, length: int, rest: int
) -> int:
    """Code whether there is a remainder, and then its bits, given the `length` of the quotient."""
    rounds = line.rounds
    _set_context(line, 1, 6, min(length, 3))
    _set_context(line, 2, 7, rounds & 3)
    _set_context(line, 3, 8, bit_length(rounds))
    _set_context(line, 4, 9, bit_length(~rounds & 0xFFFF))
    _set_context(line, 5, 10, 2 * length + (rounds & 1))
    _predict(weights, line, 64, _FLAGS)
    left = _decide(coder, data, line, 0, rest > 0)
    _learn(weights, line)
    line.rounds, count = (rounds << 1 | left) & 0xFFFF, bit_length(line.divisor - 1)
    return _code_tree(coder, data, weights, line, 64, rest, count) - (1 << count) if left else 0


@inline
def _code_symbol(coder: RangeCoder, data: Data, weights: Weights, line: LineState, symbol: int) -> int:
    magnitude, rest = ~symbol if symbol < 0 else symbol, 0
    if line.divisor > 1:
        magnitude, rest = divmod(magnitude, line.divisor)
    negative, length = _code_length(coder, data, weights, line, symbol < 0, bit_length(magnitude))
    found = min(length, 1)
    if length > 1:
        raw = max(length - 1 - line.depth, 0)
        found = _code_tree(coder, data, weights, line, length, magnitude >> raw, length - 1 - raw) << raw
        found |= code_bits(coder, data, magnitude, raw) if raw else 0
    line.run = min(line.run + 1, 15) if found == line.latest and found else 0
    line.earlier, line.latest = bit_length(line.latest), found
    line.quick += (length << 8) - line.quick >> 2
    line.slow += (length << 8) - line.slow >> 4
    if line.divisor > 1:
        found = found * line.divisor + _code_remainder(coder, data, weights, line, length, rest)
    return ~found if negative else found


@noinline
def _code_flags(coder: RangeCoder, data: Data, weights: Weights, line: LineState, bits: int) -> int:
    """Code whether any flag changes, and if so each of them, given its last state and the flags above it."""
    _predict(weights, line, 0, _SYMBOLS)
    changed = _decide(coder, data, line, 0, bits != line.previous)
    _learn(weights, line)
    line.run = 0 if changed else min(line.run + 1, 15)
    line.slow += (changed << 12) - line.slow >> 4
    if not changed:
        return line.previous
    found = toggles = 0
    for place in range(line.pivot, -1, -1):
        before = line.previous >> place & 1
        _set_context(line, 1, 11, min(toggles, 3))
        _set_context(line, 2, 12, found & 0x3FF)
        _set_context(line, 3, 13, (found << place + 1 ^ line.previous) >> place + 1 & 0xFF)
        _set_context(line, 4, 14, found & 3)
        _predict(weights, line, 1 + place, _FLAGS)
        toggled = _decide(coder, data, line, before, bits >> place & 1 != before)
        _learn(weights, line)
        found, toggles = 2 * found + (before ^ toggled), toggles + toggled
    line.latest = found & 0xFF
    return found


@noinline
def code_mixed(
    coder: RangeCoder, data: Data, weights: Weights, line: LineState, hint: int, value: int
) -> int:
    """Code the encoder's `value` and return it. `hint` tells how the samples coded last have moved."""
    previous = line.previous
    _set_context(line, 0, 0, 0)
    _set_context(line, 1, 1, line.latest)
    _set_context(line, 2, 2, bit_length(line.latest) + 64 * line.earlier + 4096 * line.run)
    _set_context(line, 3, 3, line.quick >> 7)
    _set_context(line, 4, 4, line.slow >> 6)
    _set_context(line, 5, 5, previous % line.modulus if line.modulus else hint)
    if line.coding == FLAGS:
        return _code_flags(coder, data, weights, line, value)
    stepped = line.coding == STEPS or (line.coding == RESTARTS and value >= previous)
    symbol = value - previous if stepped else ~value if line.coding == RESTARTS else value
    symbol = _code_symbol(coder, data, weights, line, symbol)
    if line.coding == RESTARTS:
        return previous + symbol if symbol >= 0 else ~symbol
    return previous + symbol if line.coding == STEPS else symbol
