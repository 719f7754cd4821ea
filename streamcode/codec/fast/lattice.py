"""Decodes the signals of format version 1, whose predictor is a gradient adaptive lattice in each lane."""

from typing import Any, NamedTuple

import numpy as np

from streamcode.codec.fast.bits import PADDING
from streamcode.codec.fast.rans import CODED_LOW, OPENING_WORDS, read_errors, read_states
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.fast.tans import RAW_LOW
from streamcode.codec.fast.tracking import LEAST_WIDTH, rate, reciprocal, to_line, width_code_of
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.simd import Lanes, absolute, convert, count, load, maximum, minimum, splat, store

MAX_ORDER = 32
_ENERGIES, _DELAYED = MAX_ORDER * LANES, 2 * MAX_ORDER * LANES  # they follow the weights, a vector a stage
WORK = (3 * MAX_ORDER + 1) * LANES  # float32 elements
_ROUNDER = 1.5 * 2**23  # adding it to a float32 leaves no room for a fraction


class Tuning(NamedTuple):
    """What the encoder chose. Each is one byte of the payload."""

    order: int
    linked: int
    memory: int  # the centre forgets over 2**memory lessons
    rests: int  # after 16 * `eager` steps, the lattice learns from one step in 2**rests
    eager: int
    quick: int  # the two running means of |error| forget over 2**quick and 2**slow steps
    slow: int
    width: int  # both start at 2**width
    power: int  # of the hill


LIMITS = Tuning(MAX_ORDER, linked=1, memory=16, rests=7, eager=255, quick=16, slow=16, width=31, power=32)


@inline
def _rounded(guess: Lanes) -> Lanes:
    """The int32 step that a float32 `guess` stands for."""
    return convert(minimum(maximum(guess, -(2.0**30)), 2.0**30) + _ROUNDER - _ROUNDER, np.int32)


@inline
def _teach_link(link: Lanes, energy: Lanes, keep: Any, given: Lanes, miss: Lanes) -> tuple[Lanes, Lanes]:
    """Return the `link` and its `energy`, once the predictor has made a `miss` beside the error `given`."""
    energy = energy * keep + (given * given + 0.125)
    return link + (miss - link * given) * given * reciprocal(energy), energy


@inline
def _follow(mean: Lanes, error: Lanes, speed: Any) -> Lanes:
    """Move a running mean of |error|. Adding the least width keeps it from going subnormal."""
    return mean * (np.float32(1) - speed) + (absolute(convert(error, np.float32)) + LEAST_WIDTH) * speed


@inline
def _advance(model: Any, order: int, keep: Any, step: Lanes, learning: bool) -> Lanes:
    """Take in a step, and return the centre of the next."""
    forward = backward = step
    centre = splat(np.float32(0), LANES)
    for at in range(0, order * LANES, LANES):
        weight, delayed = load(model, at, LANES), load(model, _DELAYED + at, LANES)
        next_forward, next_backward = forward - weight * delayed, delayed - weight * forward
        if learning:
            energy = load(model, _ENERGIES + at, LANES) * keep
            energy += forward * forward + (delayed * delayed + 0.125)
            weight += (next_forward * delayed + next_backward * forward) * reciprocal(energy)
            store(model, at, weight)
            store(model, _ENERGIES + at, energy)
        store(model, _DELAYED + at, backward)
        centre += weight * backward
        forward, backward = next_forward, next_backward
    return centre


@bare_kernel
def restore(plane: Any, settings: Any, errors: Any, words: Any, by_slot: Any, work: Any) -> bool:
    """Fill a plane from its first samples, and say whether `words` were sound.

    `settings` is a `Tuning` as a plain tuple, which numba takes from Python sooner, and `work` is zeroed.
    `errors` holds those of the channel before, and is left holding this channel's.
    """
    tuning, model = Tuning(*settings), work[to_line(work) :]
    quick_rate, slow_rate, keep = rate(tuning.quick), rate(tuning.slow), np.float32(1) - rate(tuning.memory)
    centre = link = link_energy = splat(np.float32(0), LANES)
    quick = slow = splat(np.float32(1 << tuning.width), LANES)
    width_code, coded, raw = width_code_of(quick, slow), read_states(words, 0), read_states(words, 1)
    at, end, steps = OPENING_WORDS, (len(words) - PADDING) // 2, len(plane) // LANES - 1
    last = coming = load(plane, 0, LANES)
    for time in range(-1, steps):
        if at > end:
            return False
        error = coming
        if time + 1 < steps:  # a step ahead, so that the lattice has work while the tables are looked up
            coming, coded, raw, at = read_errors(coded, raw, words, at, by_slot, width_code)
            width_code = width_code_of(quick, slow)
            quick, slow = _follow(quick, coming, quick_rate), _follow(slow, coming, slow_rate)
        if time >= 0:
            if tuning.linked:
                given = convert(load(errors, time * LANES, LANES), np.float32)
                step = error + _rounded(centre + link * given)
                link, link_energy = _teach_link(
                    link, link_energy, keep, given, convert(step, np.float32) - centre
                )
            else:
                step = error + _rounded(centre)
            if time < 16 * tuning.eager or time & ((1 << tuning.rests) - 1) == 0:
                centre = _advance(model, tuning.order, keep, convert(step, np.float32), True)
            else:
                centre = _advance(model, tuning.order, keep, convert(step, np.float32), False)
            last += step
            store(errors, time * LANES, error)
            store(plane, (time + 1) * LANES, last)
    return bool(at == end and count(coded != CODED_LOW) + count(raw != RAW_LOW) == 0)
