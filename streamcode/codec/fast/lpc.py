"""Linear predictive coding of sixteen stretches of a channel, one in each lane.

Each span of a stretch sends its reflection coefficients, so the decoder only runs a filter over the
channel's own steps. `find_errors` and `restore` run the same steps down a plane. They take them in pairs,
which share the loads of the filter, one width, one look-up, and one lesson for the link.
"""

from typing import Any

import numpy as np
from numba import types

from streamcode.codec.fast.bits import PADDING
from streamcode.codec.fast.cells import STATE_BITS, UNSHIFTED
from streamcode.codec.fast.shuffles import LANES, gather
from streamcode.codec.fast.tans import OPENING_WORDS, RAW_LOW, next_state, read_opening, read_pair
from streamcode.codec.fast.tracking import LEAST_WIDTH, hill_and_shift, rate, reciprocal, width_code_of
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.simd import (
    Lanes,
    Typed,
    Vector,
    absolute,
    call,
    convert,
    count,
    load,
    maximum,
    minimum,
    primitive,
    splat,
    store,
)

MAX_ORDER = 32
MAX_FINENESS = 14
MIN_SPAN = 16
TAPS = 4  # the filter adds so many products at a time
# A model holds the weights, then the latest steps twice over, so that a ring reads as a line.
_RING = MAX_ORDER * LANES
WORK = 3 * _RING  # float32 elements
_QUICK, _SLOW, _KEEP = 2**-2, 2**-4, 1 - 2**-7  # for a pair of steps


@inline
def step_up(weights: Any, stage: int, reflection: Lanes) -> None:
    """Add a `stage` with this `reflection` coefficient to a filter's `weights`, as Levinson does."""
    for tap in range((stage + 1) // 2):
        near, far = load(weights, tap * LANES, LANES), load(weights, (stage - 1 - tap) * LANES, LANES)
        store(weights, tap * LANES, near - reflection * far)
        store(weights, (stage - 1 - tap) * LANES, far - reflection * near)
    store(weights, stage * LANES, reflection)


@noinline
def _open_span(model: Any, codes: Any, span: int, fineness: int) -> None:
    """Make the weights of a `span` from `codes`, which go by stage, lane and span."""
    for at in range(0, _RING if span else 3 * _RING, LANES):
        store(model, at, splat(np.float32(0), LANES))
    for stage in range(len(codes)):
        for place in range(LANES):
            model[np.uint64(stage * LANES + place)] = np.int16(codes[stage, place, np.uint64(span)])
        code = load(model, stage * LANES, LANES) * rate(fineness)
        step_up(model, stage, code * (2 - absolute(code)))  # codes lie closer where an error costs more


@primitive
def _nearest(_: Any, vector: Any) -> Typed:
    """Round float32 to int32, ties to even. They must fit."""
    kind = Vector(types.int32, vector.lanes)
    name = f"llvm.lrint.{kind.suffix}.{vector.suffix}"
    return kind(vector), lambda _, builder, __, values: call(builder, name, kind.llvm, *values)


@inline
def _rounded(guess: Lanes) -> Lanes:
    return _nearest(minimum(maximum(guess, -(2.0**30)), 2.0**30))


@inline
def _centres(model: Any, order: int, time: int, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Add the filtered steps before `time` to a pair's centres. The second lacks the first step's part."""
    later, latest, at = splat(np.float32(0), LANES), _RING + (-time & MAX_ORDER - 1) * LANES, 0
    while at < order * LANES:
        for tap in range(0, TAPS * LANES, 2 * LANES):
            near, far = load(model, at + tap, LANES), load(model, at + tap + LANES, LANES)
            newer, older = (
                load(model, latest + at + tap, LANES),
                load(model, latest + at + tap + LANES, LANES),
            )
            first, second = first + (near * newer + far * older), second + (near * later + far * newer)
            later = older
        at += TAPS * LANES
    return first, second


@inline
def _remember(model: Any, time: int, step: Lanes) -> Lanes:
    """Keep the step of this `time`, and return its part in the next one's centre."""
    at, real = _RING + (~time & MAX_ORDER - 1) * LANES, convert(step, np.float32)
    store(model, at, real)
    store(model, at + _RING, real)
    return load(model, 0, LANES) * real


@inline
def _load_pair(errors: Any, time: int) -> tuple[Lanes, Lanes]:
    first, second = load(errors, time * LANES, LANES), load(errors, (time + 1) * LANES, LANES)
    return convert(first, np.float32), convert(second, np.float32)


@inline
def _follow(quick: Lanes, slow: Lanes, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Move both running means of |error|. Adding the least width keeps them from going subnormal."""
    sizes = absolute(convert(first, np.float32)) + absolute(convert(second, np.float32)) + 2 * LEAST_WIDTH
    return quick * (1 - _QUICK) + sizes * (_QUICK / 2), slow * (1 - _SLOW) + sizes * (_SLOW / 2)


@inline
def _teach(link: Lanes, energy: Lanes, given: Any, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Return the `link` and its `energy`, once a pair's errors have been made beside the two `given`."""
    energy = energy * _KEEP + (given[0] * given[0] + given[1] * given[1] + 0.25)
    across = convert(first, np.float32) * given[0] + convert(second, np.float32) * given[1]
    return link + across * reciprocal(energy), energy


@bare_kernel
def find_errors(
    plane: Any, settings: Any, codes: Any, before: Any, errors: Any, width_codes: Any, model: Any
) -> None:
    """Fill `errors` for each step from the plane's first samples on, and `width_codes` for each pair.

    `settings` are as for `restore`. `before` holds the errors of the channel before.
    """
    span, linked, fineness, width = settings
    steps, zero = len(plane) // LANES - 1, splat(np.float32(0), LANES)
    link, energy, given = zero, zero, (zero, zero)
    quick = slow = splat(np.float32(1 << width), LANES)
    last, width_code = load(plane, 0, LANES), width_code_of(quick, slow)
    for index in range(codes.shape[2]):
        _open_span(model, codes, index, fineness)
        for time in range(index * span, min(index * span + span, steps), 2):
            one = two = zero
            if linked:
                given = _load_pair(before, time)
                one, two = link * given[0], link * given[1]
            one, two = _centres(model, len(codes), time, one, two)
            middle, end = load(plane, (time + 1) * LANES, LANES), load(plane, (time + 2) * LANES, LANES)
            first = middle - last - _rounded(one)
            second = end - middle - _rounded(two + _remember(model, time, middle - last))
            _remember(model, time + 1, end - middle)
            last = end
            store(errors, time * LANES, first)
            store(errors, (time + 1) * LANES, second)
            store(width_codes, time * (LANES // 2), convert(width_code, np.uint8))
            width_code = width_code_of(quick, slow)
            quick, slow = _follow(quick, slow, first, second)
            if linked:
                link, energy = _teach(link, energy, given, first, second)


@bare_kernel
def restore(
    plane: Any, settings: Any, codes: Any, errors: Any, words: Any, by_state: Any, model: Any
) -> bool:
    """Fill a plane from its first samples, and say whether `words` were sound.

    `settings` are the even count of steps in a span, whether the signal is linked, the fineness of its
    `codes`, and the power of two at which the width starts. `words` must hold their opening and end in
    PADDING. `errors` holds those of the channel before, and is left holding this
    channel's, unless the plane lies over it.
    """
    span, linked, fineness, width = settings
    steps, zero = len(plane) // LANES - 1, splat(np.float32(0), LANES)
    link, energy, given = zero, zero, (zero, zero)
    quick = slow = splat(np.float32(1 << width), LANES)
    last, (raw, state) = load(plane, 0, LANES), read_opening(words)
    hill, shift = hill_and_shift(width_code_of(quick, slow), UNSHIFTED)
    entry = gather(by_state, hill << STATE_BITS | state)
    at, end = OPENING_WORDS, (len(words) - PADDING) // 2
    for index in range(codes.shape[2]):
        _open_span(model, codes, index, fineness)
        for time in range(index * span, min(index * span + span, steps), 2):
            if at > end:
                return False
            # States are looked up a pair ahead, so that the filter has work while entries are on their way.
            hill, coming = hill_and_shift(width_code_of(quick, slow), UNSHIFTED)
            state = next_state(entry, raw)
            following = gather(by_state, hill << STATE_BITS | state)
            first, second, raw, at = read_pair(entry, shift, raw, words, at)
            entry, shift = following, coming
            quick, slow = _follow(quick, slow, first, second)
            one = two = zero
            if linked:
                given = _load_pair(errors, time)
                one, two = link * given[0], link * given[1]
                link, energy = _teach(link, energy, given, first, second)
            store(errors, time * LANES, first)
            store(errors, (time + 1) * LANES, second)
            one, two = _centres(model, len(codes), time, one, two)
            first += _rounded(one)
            second += _rounded(two + _remember(model, time, first))
            _remember(model, time + 1, second)
            store(plane, (time + 1) * LANES, last + first)
            last = last + first + second
            store(plane, (time + 2) * LANES, last)
    return bool(at == end and count((raw != RAW_LOW) | (state != 0)) == 0)
