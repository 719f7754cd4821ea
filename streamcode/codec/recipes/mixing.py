"""Context mixing, for integers that no bell curve fits: counts, waiting times, rainfall and bit flags.

A symbol is spelled as an Elias gamma code, so that each octave has its own probability. Each decision is a
logistic regression on six contexts. A weight keeps a variance and learns as in an extended Kalman filter with
a diagonal covariance, so a rare context borrows from a common one, and a short block learns quickly.
The contexts and first variances were tuned on the benchmark recordings.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.entropy.rangecoder import Data, RangeCoder, code_bits, narrow
from streamcode.codec.recipes.state import FLAGS, RESTARTS, STEPS, LineState
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import ONE_BITS, at_least, at_most, bit_length, clamp
from streamcode.kernels.simd import reinterpret

Weights = NDArray[np.float64]  # a hash table of pairs: a weight, and the share of its variance that is spent
Contexts = tuple[int, int, int, int, int, int]
_VARIANCES = (2.0, 0.4, 0.15, 0.06, 0.1, 0.15)
_FLAG_VARIANCES = (4.0, 1.0, 0.1, 0.1, 0.2, 0.1)
_MOST_SPENT = 0.995
_MIX = 0x2545F4914F6CDD1D
_GUESS, _SIGN, _PIVOT, _LENGTHS, _FRACTIONS = 0, 1, 2, 3, 68  # the decisions' numbers


@inline
def _hash(salt: int, value: int) -> int:
    mixed = (salt + value) * _MIX
    return (mixed ^ mixed >> 32) * _MIX >> 32


@inline
def _decide(
    coder: RangeCoder,
    data: Data,
    weights: Weights,
    contexts: Contexts,
    variances: tuple[float, ...],
    node: int,
    bit: bool,
) -> bool:
    """Code the encoder's `bit` for decision number `node`, learn from it, and return it."""
    mask, logit, doubt = len(weights) - 2, 0.0, 0.0
    for index in range(6):
        at = np.uint64(2 * (contexts[index] + node) & mask)
        logit += weights[at]
        doubt += variances[index] * (1 - weights[at + np.uint64(1)])
    # A float's bits are nearly its logarithm, so this is about exp(-logit).
    odds = reinterpret(ONE_BITS - int(clamp(logit, -14, 14) * (1.4427 * 2.0**52)), np.float64)
    chance = 1 / (1 + odds)
    ones, unit = int(chance * 2.0**24), coder.range >> np.uint64(24)
    if coder.decoding:
        bit = coder.low < unit * np.uint64(ones)
    narrow(coder, data, unit, 0 if bit else ones, ones if bit else (1 << 24) - ones)
    error = bit - chance
    curvature = at_least(chance * (1 - chance), abs(error) * 0.1)
    damping = 1 / (1 + curvature * doubt)
    push, gain = error * damping, curvature * damping
    for index in range(6):
        at = np.uint64(2 * (contexts[index] + node) & mask)
        spent = weights[at + np.uint64(1)]
        variance = variances[index] * (1 - spent)
        weights[at] += variance * push
        weights[at + np.uint64(1)] = at_most(spent + (1 - spent) * (variance * gain), _MOST_SPENT)
    return bit


@inline
def _contexts(line: LineState, hint: int) -> Contexts:
    salt, latest, earlier = line.salt, line.magnitudes[0], line.magnitudes[1]
    if line.modulus:
        hint = line.previous % line.modulus
    return (
        _hash(salt, 0),
        _hash(salt + (1 << 40), latest),
        _hash(salt + (2 << 40), bit_length(latest) + 64 * bit_length(earlier) + 4096 * line.run),
        _hash(salt + (3 << 40), line.quick >> 7),
        _hash(salt + (4 << 40), line.slow >> 6),
        _hash(salt + (5 << 40), hint),
    )


@noinline
def _code_remainder(
    coder: RangeCoder, data: Data, weights: Weights, line: LineState, length: int, rest: int
) -> int:
    """Code whether there is a remainder, and then its bits, given the `length` of the quotient."""
    salt, rounds = line.salt + (10 << 40), line.rounds
    contexts = (
        _hash(salt, 0),
        _hash(salt, 1 + min(length, 3)),
        _hash(salt, 8 + (rounds & 3)),
        _hash(salt, 16 + bit_length(rounds)),
        _hash(salt, 64 + bit_length(~rounds & 0xFFFF)),
        _hash(salt, 128 + 2 * length + (rounds & 1)),
    )
    left = _decide(coder, data, weights, contexts, _FLAG_VARIANCES, 0, rest > 0)
    line.rounds, node, places = (rounds << 1 | left) & 0xFFFF, 1, bit_length(line.divisor - 1)
    if not left:
        return 0
    for place in range(places - 1, -1, -1):
        node = 2 * node + _decide(coder, data, weights, contexts, _VARIANCES, node, rest >> place & 1 == 1)
    return node - (1 << places)


@inline
def _code_symbol(
    coder: RangeCoder, data: Data, weights: Weights, line: LineState, contexts: Contexts, symbol: int
) -> int:
    """Code a sign, a length in unary from the pivot outwards, and then the bits below the highest."""
    negative = False
    if line.signed:
        negative = _decide(coder, data, weights, contexts, _VARIANCES, _SIGN, symbol < 0)
    magnitude, rest = ~symbol if negative else symbol, 0
    if line.divisor > 1:
        magnitude, rest = divmod(magnitude, line.divisor)
    wanted, length = bit_length(magnitude), line.pivot
    upwards = _decide(coder, data, weights, contexts, _VARIANCES, _PIVOT, wanted > length)
    length += upwards
    while 0 < length < 63:
        if not _decide(coder, data, weights, contexts, _VARIANCES, _LENGTHS + length, wanted != length):
            break
        length += 1 if upwards else -1
    found, left = min(length, 1), max(length - 1, 0)
    for taken in range(min(line.depth, left)):
        left -= 1
        node = _FRACTIONS + 4 * length + found if taken < 2 else _hash(length << 56, found)
        bit = magnitude >> left & 1 == 1
        found = 2 * found + _decide(coder, data, weights, contexts, _VARIANCES, node, bit)
    if left:
        found = found << left | code_bits(coder, data, magnitude, left)
    whole = found
    if line.divisor > 1:
        whole = found * line.divisor + _code_remainder(coder, data, weights, line, length, rest)
    line.run = min(line.run + 1, 15) if found == line.magnitudes[0] and found else 0
    line.magnitudes[1], line.magnitudes[0] = line.magnitudes[0], found
    line.quick += (length << 8) - line.quick >> 2
    line.slow += (length << 8) - line.slow >> 4
    return ~whole if negative else whole


@noinline
def _code_flags(coder: RangeCoder, data: Data, weights: Weights, line: LineState, hint: int, bits: int) -> int:
    """Code the lowest `pivot + 1` bits one by one, each given its own last state and the bits above it."""
    salt, found, toggles = line.salt, 0, 0
    for place in range(line.pivot, -1, -1):
        before, above = line.previous >> place & 1, _hash(salt + (6 << 40), found)
        contexts = (
            _hash(salt, 1),
            _hash(salt + (7 << 40), min(toggles, 3)),
            above,
            _hash(above, line.previous),
            _hash(salt + (8 << 40), found & 3),
            _hash(salt + (9 << 40), hint),
        )
        wanted = bits >> place & 1 != before
        toggled = _decide(coder, data, weights, contexts, _FLAG_VARIANCES, 2 * place + before, wanted)
        found, toggles = 2 * found + (before ^ toggled), toggles + toggled
    line.magnitudes[1], line.magnitudes[0] = toggles, found
    return found


@noinline
def code_mixed(coder: RangeCoder, data: Data, weights: Weights, line: LineState, hint: int, value: int) -> int:
    """Code the encoder's `value` and return it. `hint` tells how the samples coded last have moved."""
    contexts, previous = _contexts(line, hint), line.previous
    if line.guessed:
        same = _decide(coder, data, weights, contexts, _VARIANCES, _GUESS, value == previous)
        if same:
            line.run = min(line.run + 1, 15)
            return previous
    if line.coding == FLAGS:
        line.run = 0
        return _code_flags(coder, data, weights, line, hint, value)
    stepped = line.coding == STEPS or (line.coding == RESTARTS and value >= previous)
    symbol = value - previous if stepped else ~value if line.coding == RESTARTS else value
    symbol = _code_symbol(coder, data, weights, line, contexts, symbol)
    if line.coding == RESTARTS:
        return previous + symbol if symbol >= 0 else ~symbol
    return previous + symbol if line.coding == STEPS else symbol
