"""Writes a signal of the fast level: chooses its mix of earlier channels and its lattice's tuning.

The tunings were chosen on the benchmark recordings, for speed as well as size.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast.fields import signed
from streamcode.codec.fast.grids import Grid
from streamcode.codec.fast.hills import hills
from streamcode.codec.fast.lattice import WORK, Tuning, find_errors
from streamcode.codec.fast.planes import WEIGHT_BITS, deal, mix
from streamcode.codec.fast.rans import STATE_WORDS, STEP_WORDS, write_errors
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.fast.signals import LANE_BITS, Neighbours, Plane
from streamcode.codec.wire import varint
from streamcode.kernels.jit import kernel

_TRIAL = 384 * LANES  # the samples on which mixes are compared


class _Mix(NamedTuple):
    weights: NDArray[np.int16]  # by slot
    lanes: NDArray[np.int32]  # 1 where it applies


def encode_signal(column: NDArray[Any], grid: Grid, neighbours: Neighbours) -> bytes:
    """Code a column whose indices fit 32 bits."""
    plane = neighbours.plane
    deal(column, grid, plane)
    if chosen := _choose_mix(neighbours):
        plane = _unmixed(neighbours, chosen, len(plane))
        weights = chosen.weights[neighbours.slots()].tolist()
        parts = [varint(int(chosen.lanes @ LANE_BITS)), *map(signed, weights)]
    else:
        parts = [varint(0)]
    tuning = _tune(plane, neighbours)
    parts += map(signed, plane[:LANES].tolist())
    width_codes = _model(plane, tuning, neighbours)
    words = np.empty(STATE_WORDS + len(plane) // LANES * STEP_WORDS, np.uint16)
    written = words[write_errors(neighbours.spare, width_codes, hills(tuning.power).by_class, words) :]
    return b"".join([bytes(tuning), *parts, varint(written.nbytes), written.data])


def _tune(plane: Plane, neighbours: Neighbours) -> Tuning:
    """Each lane learns its own weights, so short stretches cannot pay for many."""
    steps = neighbours.size // LANES
    order = 2 if steps < 256 else 4 if steps < 768 else 8 if steps < 1536 else 12
    opening = np.abs(plane[LANES : 9 * LANES] - plane[: 8 * LANES]).view(np.uint32)
    width = (int(opening.sum(dtype=np.int64)) // len(opening) // 2).bit_length()
    linked = int(neighbours.count > 0)
    tuning = Tuning(order, linked, memory=8, rests=0, eager=32, quick=3, slow=5, width=width, power=5)
    # Where the time shows, about 1% of size buys a quarter of it.
    return tuning if steps < 16384 else tuning._replace(order=10, memory=7, rests=2)


def _model(plane: Plane, tuning: Tuning, neighbours: Neighbours) -> NDArray[np.uint8]:
    """Leave the errors in `neighbours.spare`, and return the width codes."""
    width_codes = np.empty(len(plane) - LANES, np.uint8)
    find_errors(plane, tuning, neighbours.errors, neighbours.spare, width_codes, np.zeros(WORK, np.float32))
    return width_codes


def _unmixed(neighbours: Neighbours, chosen: _Mix, length: int) -> Plane:
    rest = np.empty(length, np.int32)
    mix(neighbours.plane, neighbours.earlier, chosen.weights, -chosen.lanes, rest)
    return rest


def _choose_mix(neighbours: Neighbours) -> _Mix | None:
    """Try the difference from the channel before, and a fit to all earlier ones, on each lane's start."""
    if not (slots := neighbours.slots()):
        return None
    length = min(_TRIAL, neighbours.size)

    def costs(plane: Plane) -> NDArray[np.int32]:
        """A step of the width code is a quarter of a bit."""
        width_codes = _model(plane, _tune(plane, neighbours), neighbours).reshape(-1, LANES)
        return np.asarray(width_codes[len(width_codes) // 3 :].sum(axis=0, dtype=np.int32))

    candidates = [np.zeros(len(neighbours.earlier), np.int16)]
    candidates[0][slots[0]] = 1 << WEIGHT_BITS
    if len(slots) > 1:
        candidates.append(fit_mix(neighbours.plane, neighbours.earlier, np.array(slots)))
    plain, best = costs(neighbours.plane[:length]), None
    most = 64 * len(slots) * length // neighbours.size + length // 32  # the weights' own cost, and noise
    for weights in candidates:
        gains = plain - costs(_unmixed(neighbours, _Mix(weights, np.ones(LANES, np.int32)), length))
        # A short trial misjudges single lanes, so they lean to what suits the others.
        lanes = gains + gains.sum() // LANES // 2 > 0
        if (gain := gains[lanes].sum()) > most:
            most, best = gain, _Mix(weights, lanes.astype(np.int32))
    return best


@kernel
def fit_mix(plane: Any, earlier: Any, slots: Any) -> Any:
    """Least-squares weights for `mix`. Fitted to about 1,024 second differences, as the lattice removes
    what is slow."""
    size = len(slots)
    bends, sums = np.empty(size + 1), np.zeros((size, size + 1))
    for at in range(2 * LANES, len(plane), len(plane) // 1024 | 1):
        for source in range(size + 1):
            samples = earlier[slots[source]] if source < size else plane
            bends[source] = samples[at] - 2 * samples[at - LANES] + samples[at - 2 * LANES]
        for row in range(size):
            for column in range(size + 1):
                sums[row, column] += bends[row] * bends[column]
    for row in range(size):
        sums[row, row] += sums[row, row] * 2.0**-16 + 1
    for pivot in range(size):  # not LAPACK, whose bits differ between machines
        for row in range(size):
            factor = 0.0 if row == pivot else sums[row, pivot] / sums[pivot, pivot]
            for column in range(size + 1):
                sums[row, column] -= factor * sums[pivot, column]
    weights = np.zeros(len(earlier), np.int16)
    for row in range(size):
        weight = min(max(sums[row, size] / sums[row, row], -31.0), 31.0)
        weights[slots[row]] = np.rint(weight * (1 << WEIGHT_BITS))
    return weights
