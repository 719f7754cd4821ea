"""The model of sixteen stretches of a channel, one in each lane: a centre and a width for the next step.

The centre is a gradient adaptive lattice over the channel's own steps, plus a link: a regression on the error
that the channel before made in the same row. `find_errors` and `restore` run the same steps down a plane.
"""

from typing import Any, NamedTuple

import numpy as np

from streamcode.codec.fast.hills import LEAST_WIDTH
from streamcode.codec.fast.rans import CODED_LOW, RAW_LOW, STATE_WORDS, STEP_WORDS, read_errors, read_states
from streamcode.codec.fast.shuffles import LANES
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.simd import (
    Lanes,
    absolute,
    convert,
    count,
    load,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
)

MAX_ORDER = 32
_LINK = MAX_ORDER * LANES  # the link's weight and energy follow those of the lattice
_ROOM = _LINK + LANES
WORK = 3 * _ROOM + LANES  # float32 elements that `open_model` needs

_ROUNDER = 1.5 * 2**23  # adding it to a float32 leaves no room for a fraction
_LEAST_WIDTH_CODE = int(np.float32(2 * LEAST_WIDTH).view(np.int32)) >> 21
_TOP_WIDTH_CODE = 143  # a width just under 2**31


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


class Model(NamedTuple):
    """Each array holds one vector for each stage."""

    weights: Any
    energies: Any
    delayed: Any  # the backward errors of the step before
    keep: Any


@inline
def rate(bits: int) -> Any:
    """The rate of a running mean that forgets over 2**bits steps."""
    return np.float32(1) / np.float32(1 << bits)


@inline
def open_model(work: Any, tuning: Tuning) -> Model:
    """Lay a model out in zeroed `work`, so that no vector straddles two cache lines."""
    at = (-np.int64(work.ctypes.data) & 63) >> 2
    return Model(work[at:], work[at + _ROOM :], work[at + 2 * _ROOM :], np.float32(1) - rate(tuning.memory))


@inline
def _reciprocal(energy: Lanes) -> Lanes:
    """Within 6% of 1 / energy, which is enough for a step size."""
    return reinterpret(0x7EF311C7 - reinterpret(energy, np.int32), np.float32)


@inline
def predict(model: Model, tuning: Tuning, centre: Lanes, before: Any, time: int) -> Lanes:
    """Add the link to the lattice's centre, and round. `before` holds the errors of the channel before."""
    if tuning.linked:
        centre += load(model.weights, _LINK, LANES) * convert(load(before, time * LANES, LANES), np.float32)
    return convert(minimum(maximum(centre, -(2.0**30)), 2.0**30) + _ROUNDER - _ROUNDER, np.int32)


@inline
def learn(model: Model, tuning: Tuning, centre: Lanes, before: Any, time: int, step: Lanes) -> Lanes:
    """Learn from a step that the lattice put at `centre`, and return its centre for the next."""
    real = convert(step, np.float32)
    if tuning.linked:
        _teach_link(model, convert(load(before, time * LANES, LANES), np.float32), real - centre)
    if time < 16 * tuning.eager or time & ((1 << tuning.rests) - 1) == 0:
        return _advance(model, tuning.order, real, True)
    return _advance(model, tuning.order, real, False)


@inline
def _teach_link(model: Model, given: Lanes, miss: Lanes) -> None:
    weight = load(model.weights, _LINK, LANES)
    energy = load(model.energies, _LINK, LANES) * model.keep + (given * given + 0.125)
    store(model.weights, _LINK, weight + (miss - weight * given) * given * _reciprocal(energy))
    store(model.energies, _LINK, energy)


@inline
def _advance(model: Model, order: int, step: Lanes, learning: bool) -> Lanes:
    forward = backward = step
    centre = splat(np.float32(0), LANES)
    for stage in range(order):
        at = stage * LANES
        weight, delayed = load(model.weights, at, LANES), load(model.delayed, at, LANES)
        next_forward, next_backward = forward - weight * delayed, delayed - weight * forward
        if learning:
            energy = load(model.energies, at, LANES) * model.keep
            energy += forward * forward + (delayed * delayed + 0.125)
            weight += (next_forward * delayed + next_backward * forward) * _reciprocal(energy)
            store(model.weights, at, weight)
            store(model.energies, at, energy)
        store(model.delayed, at, backward)
        centre += weight * backward
        forward, backward = next_forward, next_backward
    return centre


@inline
def follow(mean: Lanes, error: Lanes, speed: Any) -> Lanes:
    """Move a running mean of |error|. Adding the least width keeps it from going subnormal."""
    return mean * (np.float32(1) - speed) + (absolute(convert(error, np.float32)) + LEAST_WIDTH) * speed


@inline
def width_code_of(quick: Lanes, slow: Lanes) -> Lanes:
    """The width in quarter octaves above the least, which the bits of a float give for free."""
    width_code = (reinterpret(quick + slow, np.int32) >> 21) - _LEAST_WIDTH_CODE
    return reinterpret(minimum(maximum(width_code, 0), _TOP_WIDTH_CODE), np.uint32)


@bare_kernel
def find_errors(plane: Any, tuning: Tuning, before: Any, errors: Any, width_codes: Any, work: Any) -> None:
    """Fill `errors` and `width_codes` for each step from the plane's first samples on."""
    model = open_model(work, tuning)
    quick_rate, slow_rate = rate(tuning.quick), rate(tuning.slow)
    last, centre = load(plane, 0, LANES), splat(np.float32(0), LANES)
    quick = slow = splat(np.float32(1 << tuning.width), LANES)
    width_code = width_code_of(quick, slow)
    for time in range(len(plane) // LANES - 1):
        sample = load(plane, (time + 1) * LANES, LANES)
        step, last = sample - last, sample
        error = step - predict(model, tuning, centre, before, time)
        centre = learn(model, tuning, centre, before, time, step)
        store(errors, time * LANES, error)
        store(width_codes, time * LANES, convert(width_code, np.uint8))
        width_code = width_code_of(quick, slow)
        quick, slow = follow(quick, error, quick_rate), follow(slow, error, slow_rate)


@bare_kernel
def restore(plane: Any, tuning: Tuning, errors: Any, words: Any, by_slot: Any, work: Any) -> bool:
    """Fill a plane from its first samples, and say whether `words` were sound.

    They must hold the states and end in STEP_WORDS of padding. `errors` holds those of the channel
    before, and is left holding this channel's.
    """
    model = open_model(work, tuning)
    quick_rate, slow_rate = rate(tuning.quick), rate(tuning.slow)
    last, centre = load(plane, 0, LANES), splat(np.float32(0), LANES)
    quick = slow = splat(np.float32(1 << tuning.width), LANES)
    width_code = width_code_of(quick, slow)
    (coded, raw), at, end = read_states(words), STATE_WORDS, len(words) - STEP_WORDS
    steps, coming = len(plane) // LANES - 1, last
    for time in range(-1, steps):
        if at > end:
            return False
        error = coming
        if time + 1 < steps:  # a step ahead, so that the lattice has work while the tables are looked up
            coming, coded, raw, at = read_errors(coded, raw, words, at, by_slot, width_code)
            width_code = width_code_of(quick, slow)
            quick, slow = follow(quick, coming, quick_rate), follow(slow, coming, slow_rate)
        if time >= 0:
            step = error + predict(model, tuning, centre, errors, time)
            centre = learn(model, tuning, centre, errors, time, step)
            last += step
            store(errors, time * LANES, error)
            store(plane, (time + 1) * LANES, last)
    return bool(at == end and count(coded != CODED_LOW) + count(raw != RAW_LOW) == 0)
