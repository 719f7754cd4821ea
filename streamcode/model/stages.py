"""A cascade of further stages, which predict the error that the centre is about to make.

A second RLS solver with a short memory follows quick changes; three NLMS filters, each working on what the
one before leaves, find reverberation and steady tones; and a third solver mixes their predictions. The
memories and rates were tuned on the benchmark recordings.
"""

import numpy as np

from streamcode.kernels.jit import noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import load, store
from streamcode.kernels.structs import Pool, Struct, viewer
from streamcode.model.centre import Centre
from streamcode.model.nlms import Nlms, filter_size, open_filter, run_filter
from streamcode.model.rls import FEATURES, Rls, learn, open_solver, predict, row, solver_size

_QUICK_ORDER, _MIXER_ORDER = 16, 8


class Stages(Struct):
    """The head of the cascade in the pool. The arrays of its solvers and filters follow it."""

    quick: Rls
    mixer: Rls
    long: Nlms
    middle: Nlms
    short: Nlms
    first: float  # the centre's own prediction
    second: float  # the quick solver's
    mixed: float  # the mixer's
    lead: float  # how much better that has lately been than the centre's, which stands otherwise
    scale: float  # the filters' unit
    error: float  # the latest of the mixed prediction


_HEAD = Stages.dtype.itemsize // 8
stages_at = viewer(Stages.dtype)


@noinline
def stages_size(taps: int) -> int:
    """The elements of the pool that the stages need, if the longest filter has so many `taps`."""
    filters = filter_size(taps) + filter_size(max(taps // 8, 32)) + filter_size(32)
    return _HEAD + solver_size(_QUICK_ORDER) + solver_size(_MIXER_ORDER) + filters


@noinline
def open_stages(pool: Pool, at: int, taps: int) -> None:
    """Start afresh in the pool from `at` on, with so many `taps` in the longest filter."""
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


@noinline
def refine(stages: Stages, before: Stages, pool: Pool, centre: Centre, first: float) -> float:
    """Improve on the centre's prediction, `first`."""
    source, features = row(centre.solver, FEATURES), row(stages.quick, FEATURES)
    store(pool, features, load(pool, source, 8))
    store(pool, features + 8, load(pool, source + (centre.own if centre.near + centre.row else 8), 8))
    stages.first, stages.second = first, clamp(predict(stages.quick, pool), -1e100, 1e100)
    inputs = row(stages.mixer, FEATURES)
    pool[inputs] = stages.second - first
    pool[inputs + 1] = stages.long.output * stages.scale
    pool[inputs + 2] = stages.middle.output * stages.scale
    pool[inputs + 3] = stages.short.output * stages.scale
    pool[inputs + 4] = before.error
    pool[inputs + 5] = first
    stages.mixed = clamp(first + predict(stages.mixer, pool), -1e100, 1e100)
    return stages.mixed if stages.lead > 0 else first


@noinline
def learn_stages(stages: Stages, pool: Pool, step: float, weight: float, size: float) -> None:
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
