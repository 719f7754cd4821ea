"""The kernels that run the model down the sixteen stretches of a plane."""

from typing import Any

import numpy as np

from streamcode.codec.fast import lattice
from streamcode.codec.fast.lattice import Tuning
from streamcode.codec.fast.rans import CODED_LOW, RAW_LOW, STATE_WORDS, STEP_WORDS, read_errors, read_states
from streamcode.codec.fast.shuffles import LANES
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.simd import convert, count, load, splat, store


@bare_kernel
def find_errors(plane: Any, tuning: Tuning, before: Any, errors: Any, levels: Any, work: Any) -> None:
    """Fill `errors` and `levels` for each step from the plane's first samples on."""
    model = lattice.open_model(work, tuning)
    quick_rate, slow_rate = lattice.rate(tuning.quick), lattice.rate(tuning.slow)
    last, centre = load(plane, 0, LANES), splat(np.float32(0), LANES)
    quick = slow = splat(np.float32(1 << tuning.width), LANES)
    level = lattice.level_of(quick, slow)
    for time in range(len(plane) // LANES - 1):
        sample = load(plane, (time + 1) * LANES, LANES)
        step, last = sample - last, sample
        error = step - lattice.predict(model, tuning, centre, before, time)
        centre = lattice.learn(model, tuning, centre, before, time, step)
        store(errors, time * LANES, error)
        store(levels, time * LANES, convert(level, np.uint8))
        level = lattice.level_of(quick, slow)
        quick, slow = lattice.follow(quick, error, quick_rate), lattice.follow(slow, error, slow_rate)


@bare_kernel
def restore(plane: Any, tuning: Tuning, errors: Any, words: Any, by_slot: Any, work: Any) -> bool:
    """Fill a plane from its first samples, and say whether `words` were sound.

    They must hold the states and end in STEP_WORDS of padding. `errors` holds those of the channel
    before, and is left holding this channel's.
    """
    model = lattice.open_model(work, tuning)
    quick_rate, slow_rate = lattice.rate(tuning.quick), lattice.rate(tuning.slow)
    last, centre = load(plane, 0, LANES), splat(np.float32(0), LANES)
    quick = slow = splat(np.float32(1 << tuning.width), LANES)
    level = lattice.level_of(quick, slow)
    (coded, raw), at, end = read_states(words), STATE_WORDS, len(words) - STEP_WORDS
    steps, coming = len(plane) // LANES - 1, last
    for time in range(-1, steps):
        if at > end:
            return False
        error = coming
        if time + 1 < steps:  # a step ahead, so that the lattice has work while the tables are looked up
            coming, coded, raw, at = read_errors(coded, raw, words, at, by_slot, level)
            level = lattice.level_of(quick, slow)
            quick, slow = lattice.follow(quick, coming, quick_rate), lattice.follow(slow, coming, slow_rate)
        if time >= 0:
            step = error + lattice.predict(model, tuning, centre, errors, time)
            centre = lattice.learn(model, tuning, centre, errors, time, step)
            last += step
            store(errors, time * LANES, error)
            store(plane, (time + 1) * LANES, last)
    return bool(at == end and count(coded != CODED_LOW) + count(raw != RAW_LOW) == 0)
