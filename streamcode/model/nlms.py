"""A normalised least mean squares (NLMS) filter, for long memories at the level "max".

It is far cheaper a tap than recursive least squares, and slower to converge. It works in float32, so its
inputs should be about 1 in size.
"""

import numpy as np

from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.simd import load, splat, store, total
from streamcode.kernels.structs import Pool, Struct, singles

_SLACK = 128  # inputs arrive downwards, and move back up once they have used this much room


class Nlms(Struct):
    """A filter's scalars, and where its arrays lie."""

    weights: int  # places in the pool, in half elements
    inputs: int
    newest: int
    taps: int
    rate: float
    energy: float  # of about the last `taps` inputs
    output: float


@inline
def filter_size(taps: int) -> int:
    """The elements of the pool that a filter of so many `taps` needs."""
    return taps + _SLACK // 2 + 8


@noinline
def open_filter(state: Nlms, pool: Pool, at: int, taps: int, rate: float) -> None:
    """Start afresh in the pool from `at` on, with `taps` (a multiple of 32) and the step size `rate`."""
    state.weights, state.inputs, state.taps, state.rate = 2 * at, 2 * at + taps, taps, rate
    state.newest, state.energy, state.output = state.inputs + _SLACK, taps, 0.0
    for index in range(at, at + filter_size(taps), 8):
        store(pool, index, splat(0.0, 8))


@noinline
def run_filter(state: Nlms, pool: Pool, error: float, latest: float) -> None:
    """Learn from the error of the last output, take in the latest input, and make the next output."""
    halves, taps, weights = singles(pool), state.taps, state.weights
    if state.newest == state.inputs:
        for at in range(state.inputs + taps, state.inputs - 1, -16):
            store(halves, at + _SLACK, load(halves, at, 16))
        state.newest += _SLACK
    push = state.rate * error / (state.energy + 1e-3)
    state.newest -= 1
    newest = state.newest
    halves[np.uint64(newest)] = latest
    state.energy += latest * latest - state.energy / taps + 1e-9
    sums = splat(np.float32(0), 32)
    for tap in range(0, taps, 32):
        moved = load(halves, weights + tap, 32) + load(halves, newest + tap + 1, 32) * push
        store(halves, weights + tap, moved)
        sums += moved * load(halves, newest + tap, 32)
    state.output = total(sums)
