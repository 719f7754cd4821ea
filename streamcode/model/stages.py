"""Further stages, which predict the error that the centre is about to make.

A second solver with a short memory follows quick changes; three filters, each working on what the one
before leaves, find long echoes and steady tones; and a third solver mixes what they all say.
"""

import numpy as np

from streamcode.jit import State, outline
from streamcode.model.filter import FILTER, filter_size, open_filter, run_filter
from streamcode.model.solver import FEATURES, SOLVER, learn, open_solver, predict, row, solver_size
from streamcode.scalars import clamp
from streamcode.state import Pool, record, viewer
from streamcode.vectors import load, store

_QUICK_ORDER, _MIXER_ORDER = 16, 8

STAGES = record(
    quick=SOLVER,
    mixer=SOLVER,
    long=FILTER,
    middle=FILTER,
    short=FILTER,
    first=np.float64,  # the centre's own prediction
    second=np.float64,  # the quick solver's
    mixed=np.float64,  # the mixer's
    lead=np.float64,  # how much better that has lately been than the centre's, which stands otherwise
    scale=np.float64,  # the filters' unit
    error=np.float64,  # the latest of the mixed prediction
)
_HEAD = STAGES.itemsize // 8
stages_at = viewer(STAGES)


@outline
def stages_size(taps: int) -> int:
    filters = filter_size(taps) + filter_size(max(taps // 8, 32)) + filter_size(32)
    return _HEAD + solver_size(_QUICK_ORDER) + solver_size(_MIXER_ORDER) + filters


@outline
def open_stages(pool: Pool, at: int, taps: int) -> None:
    stages = stages_at(pool, at)
    stages.first = stages.second = stages.mixed = stages.lead = stages.scale = stages.error = 0.0
    at += _HEAD
    open_solver(stages.quick, pool, at, _QUICK_ORDER, 48.0, 0.1)
    at += solver_size(_QUICK_ORDER)
    open_solver(stages.mixer, pool, at, _MIXER_ORDER, 160.0, 0.001)
    at += solver_size(_MIXER_ORDER)
    open_filter(stages.long, pool, at, taps, 0.1)
    at += filter_size(taps)
    open_filter(stages.middle, pool, at, max(taps // 8, 32), 0.07)
    open_filter(stages.short, pool, at + filter_size(max(taps // 8, 32)), 32, 0.025)


@outline
def refine(stages: State, before: State, pool: Pool, centre: State, first: float) -> float:
    """Improve on the centre's prediction, `first`."""
    source, features = row(centre.solver, FEATURES), row(stages.quick, FEATURES)
    store(pool, features, load(pool, source, 8))
    store(pool, features + 8, load(pool, source + (centre.own if centre.near + centre.row else 8), 8))
    stages.first, stages.second = first, clamp(predict(stages.quick, pool), -1e100, 1e100)
    opinions = row(stages.mixer, FEATURES)
    pool[opinions] = stages.second - first
    pool[opinions + 1] = stages.long.output * stages.scale
    pool[opinions + 2] = stages.middle.output * stages.scale
    pool[opinions + 3] = stages.short.output * stages.scale
    pool[opinions + 4] = before.error
    pool[opinions + 5] = first
    stages.mixed = clamp(first + predict(stages.mixer, pool), -1e100, 1e100)
    return float(stages.mixed if stages.lead > 0 else first)


@outline
def learn_stages(stages: State, pool: Pool, step: float, weight: float, size: float) -> None:
    """Learn from a step. `size` is the errors' long-run mean."""
    left, error, root = step - stages.first, step - stages.mixed, np.sqrt(weight)
    stages.lead += clamp((abs(left) - abs(error)) * root, -4, 4) - stages.lead * (1 / 1024) + 1e-30
    learn(stages.quick, pool, step, step - stages.second, weight)
    learn(stages.mixer, pool, left, error, weight)
    stages.error = error
    if not size * 0.01 < stages.scale < size * 100:
        stages.scale = size
    left = clamp(left / stages.scale, -1e4, 1e4)
    limit = 3 / (root * stages.scale)
    after = left - stages.long.output
    run_filter(stages.long, pool, clamp(after, -limit, limit), left)
    left, after = after, after - stages.middle.output
    run_filter(stages.middle, pool, clamp(after, -limit, limit), left)
    left, after = after, after - stages.short.output
    run_filter(stages.short, pool, clamp(after, -limit, limit), left)
