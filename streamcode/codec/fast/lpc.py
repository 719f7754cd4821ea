"""Linear predictive coding of sixteen stretches of a channel, one in each lane.

Each span of a stretch sends its reflection coefficients, so the decoder only runs a filter over the
channel's own steps. `find_errors` and `restore` run the same steps down a plane.
"""

from typing import Any, NamedTuple

import numpy as np

from streamcode.codec.fast.rans import CODED_LOW, RAW_LOW, STATE_BYTES, STEP_WORDS, read_errors, read_states
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.fast.tracking import follow, rate, rounded, teach_link, to_line, width_code_of
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.simd import Lanes, absolute, convert, count, load, splat, store

MAX_ORDER = 32
MAX_FINENESS = 14
MIN_SPAN = 15
TAPS = 4  # the filter adds so many products at a time
# The work array holds the weights, then the latest steps twice over, so that a ring reads as a line.
_RING = MAX_ORDER * LANES
WORK = 3 * _RING + LANES  # float32 elements
_QUICK, _SLOW, _KEEP = np.float32(2**-3), np.float32(2**-5), np.float32(1 - 2**-8)


class Tuning(NamedTuple):
    """What the encoder chose. Each is one byte of the payload."""

    linked: int
    paired: int  # whether two sets of `coded` states take turns
    fineness: int  # the coefficients' codes count in 2**-fineness
    width: int  # both running means of |error| start at 2**width
    power: int  # of the hill


LIMITS = Tuning(linked=1, paired=1, fineness=MAX_FINENESS, width=31, power=32)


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
            model[np.uint64(stage * LANES + place)] = codes[stage, place, np.uint64(span)]
        code = load(model, stage * LANES, LANES) * rate(fineness)
        step_up(model, stage, code * (2 - absolute(code)))  # codes lie closer where an error costs more


@inline
def _centre(model: Any, order: int, time: int) -> Lanes:
    """Filter the steps before `time`, the oldest first, since the latest is the last to be known."""
    centre, latest = splat(np.float32(0), LANES), _RING + (-time & MAX_ORDER - 1) * LANES
    at = (order - 1 & -TAPS) * LANES
    while at >= 0:
        oldest = load(model, at + 3 * LANES, LANES) * load(model, latest + at + 3 * LANES, LANES)
        centre += oldest + load(model, at + 2 * LANES, LANES) * load(model, latest + at + 2 * LANES, LANES)
        centre += load(model, at + LANES, LANES) * load(model, latest + at + LANES, LANES)
        centre += load(model, at, LANES) * load(model, latest + at, LANES)
        at -= TAPS * LANES
    return centre


@inline
def _remember(model: Any, time: int, step: Lanes) -> None:
    at = _RING + (~time & MAX_ORDER - 1) * LANES
    store(model, at, step)
    store(model, at + _RING, step)


@bare_kernel
def find_errors(
    plane: Any, settings: Any, span: int, codes: Any, before: Any, errors: Any, width_codes: Any, work: Any
) -> None:
    """Fill `errors` and `width_codes` for each step from the plane's first samples on.

    `settings` is a `Tuning` as a plain tuple, which numba takes from Python sooner. `before` holds the
    errors of the channel before.
    """
    tuning, model, steps = Tuning(*settings), work[to_line(work) :], len(plane) // LANES - 1
    link = energy = given = splat(np.float32(0), LANES)
    quick = slow = splat(np.float32(1 << tuning.width), LANES)
    last, width_code = load(plane, 0, LANES), width_code_of(quick, slow)
    for index in range(codes.shape[2]):
        _open_span(model, codes, index, tuning.fineness)
        for time in range(index * span, min(index * span + span, steps)):
            sample = load(plane, (time + 1) * LANES, LANES)
            step, last = sample - last, sample
            guess, real = _centre(model, len(codes), time), convert(step, np.float32)
            _remember(model, time, real)
            if tuning.linked:
                given, miss = convert(load(before, time * LANES, LANES), np.float32), real - guess
                guess += link * given
                link, energy = teach_link(link, energy, _KEEP, given, miss)
            error = step - rounded(guess)
            store(errors, time * LANES, error)
            store(width_codes, time * LANES, convert(width_code, np.uint8))
            width_code = width_code_of(quick, slow)
            quick, slow = follow(quick, error, _QUICK), follow(slow, error, _SLOW)


@bare_kernel
def restore(
    plane: Any, settings: Any, span: int, codes: Any, errors: Any, words: Any, by_slot: Any, work: Any
) -> bool:
    """Fill a plane from its first samples, and say whether `words` were sound.

    They must hold the states and end in STEP_WORDS of padding. `errors` holds those of the channel
    before, and is left holding this channel's, unless the plane lies over it.
    """
    tuning, model, steps = Tuning(*settings), work[to_line(work) :], len(plane) // LANES - 1
    link = energy = splat(np.float32(0), LANES)
    quick = slow = splat(np.float32(1 << tuning.width), LANES)
    last, width_code = load(plane, 0, LANES), width_code_of(quick, slow)
    coded, raw = read_states(words, 0), read_states(words, 1)
    waiting = read_states(words, 2) if tuning.paired else splat(np.uint32(CODED_LOW), LANES)
    at, end = (2 + tuning.paired) * STATE_BYTES // 2, len(words) // 2 - STEP_WORDS
    for index in range(codes.shape[2]):
        _open_span(model, codes, index, tuning.fineness)
        for time in range(index * span, min(index * span + span, steps)):
            if at > end:
                return False
            error, coded, raw, at = read_errors(coded, raw, words, at, by_slot, width_code)
            if tuning.paired:
                coded, waiting = waiting, coded
            width_code = width_code_of(quick, slow)
            quick, slow = follow(quick, error, _QUICK), follow(slow, error, _SLOW)
            centre = _centre(model, len(codes), time)
            if tuning.linked:
                given = convert(load(errors, time * LANES, LANES), np.float32)
                step = error + rounded(centre + link * given)
                link, energy = teach_link(link, energy, _KEEP, given, convert(step, np.float32) - centre)
            else:
                step = error + rounded(centre)
            _remember(model, time, convert(step, np.float32))
            last += step
            store(errors, time * LANES, error)
            store(plane, (time + 1) * LANES, last)
    return bool(at == end and count((coded != CODED_LOW) | (waiting != CODED_LOW) | (raw != RAW_LOW)) == 0)
