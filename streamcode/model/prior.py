"""The prior: the values seen so far, in order, each with a weight that multiplies the hill.

A value's weight is how often it came, its count, over how often it would have come with a weight of one,
its exposure. Plain counts would pull towards common values a second time, after the centre has done so.
Each value has a position on the number line, and a key that tells it from others there. The limits
on counts and the rate of sharpening were tuned on the benchmark recordings.
"""

import math
from typing import Protocol

import numpy as np

from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import convert, count, load, minimum, reinterpret, splat, store, total, where
from streamcode.kernels.structs import Array, Int32, Pool, Struct, make_room, singles, words

LANES = 16
LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
_MOST_COUNTED = 32.0


class Scratch(Protocol):
    """Working space for a window: a float32 for each of its values."""

    hills: Array
    weights: Array


class Prior(Struct):
    """Its arrays' places in the pool: positions and keys in elements, counts and exposures in halves."""

    positions: int
    keys: int
    counts: int
    exposures: int
    sharpness: float  # the hill is 1 / (1 + (sharpness * z)**2)**2: flat where the centre is no help
    closeness: float  # the sum of the latest weights, each times the root of its hill
    capacity: Int32
    size: Int32


@inline
def prior_size(capacity: int) -> int:
    """The elements of the pool that a prior of `capacity` values needs."""
    return 3 * (capacity + LANES)


@noinline
def open_prior(prior: Prior, pool: Pool, at: int, capacity: int) -> None:
    """Start empty, with room for `capacity` values in the pool from `at` on."""
    room = capacity + LANES
    prior.positions, prior.keys, prior.capacity, prior.size = at, at + room, capacity, 0
    prior.sharpness = 0.5
    prior.counts, prior.exposures = 2 * at + 4 * room, 2 * at + 5 * room


@inline
def rank(prior: Prior, pool: Pool, position: float) -> int:
    """Count the values below a position."""
    at, left = prior.positions, prior.size
    while left > LANES:
        quarter, passed = left >> 2, 0
        for probe in range(1, 4):
            # A mask from the sign: a comparison would compile to a branch, which no CPU can foresee.
            difference = pool[np.uint64(at + probe * quarter - 1)] - position + 0.0
            passed += quarter & reinterpret(difference, np.int64) >> 63
        at, left = at + passed, left - 3 * quarter
    lower = (load(pool, at, LANES) < position) & (load(LANE_NUMBERS, 0, LANES) < left)
    return int(at - prior.positions + count(lower))


@inline
def find(prior: Prior, pool: Pool, place: int, position: float, key: int) -> int:
    """Return a value's index, searching from its rank, or -1 if it has not been seen."""
    while place < prior.size and pool[np.uint64(prior.positions + place)] == position:
        if words(pool)[np.uint64(prior.keys + place)] == key:
            return place
        place += 1
    return -1


@inline
def weigh(
    prior: Prior,
    pool: Pool,
    window: tuple[int, int],
    centre: float,
    width: float,
    without: tuple[bool, int],
    scratch: Scratch,
) -> tuple[float, float]:
    """Put the hill's height at each value in a window in `scratch.hills`, and that times its weight in
    `scratch.weights`, leaving out the key `without[1]` if `without[0]`.

    Return the sum of the weights, and Good and Turing's estimate of the chance of a new value.
    """
    first, stop = window
    halves, inverse = singles(pool), prior.sharpness / width
    weights = closeness = counted = lone = splat(np.float32(0), LANES)
    for at in range(first, stop, LANES):
        z = convert((load(pool, prior.positions + at, LANES) - centre) * inverse, np.float32)
        valid = load(LANE_NUMBERS, 0, LANES) < stop - at
        if without[0]:
            valid &= load(words(pool), prior.keys + at, LANES) != without[1]
        counts = where(valid, load(halves, prior.counts + at, LANES), 0)
        exposures = where(valid, load(halves, prior.exposures + at, LANES), 1)
        base = minimum(z * z, 1e6) + 1
        inverses = where(valid, 1 / (base * base * exposures), 0)
        hills, weighted = inverses * exposures, inverses * counts
        store(scratch.hills, at - first, hills)
        store(scratch.weights, at - first, weighted)
        weights += weighted
        closeness += weighted * hills * base
        counted += hills * counts
        lone += where(counts < 1.5, hills, 0)
    prior.closeness = total(closeness)
    return float(total(weights)), (float(total(lone)) + 0.25) / (float(total(counted)) + 0.25)


@inline
def expose(
    prior: Prior, pool: Pool, window: tuple[int, int], weights: float, index: int, scratch: Scratch
) -> None:
    """Note that a value just weighed has come, and sharpen the hill if it lay closer than expected."""
    first, stop = window
    halves, inverse = singles(pool), 1 / weights
    closer = math.sqrt(np.float64(scratch.hills[np.uint64(index - first)])) - prior.closeness * inverse
    prior.sharpness = clamp(prior.sharpness + closer * 0.02, 0.01, 2)
    for at in range(first, stop, LANES):
        exposures = load(halves, prior.exposures + at, LANES)
        hills = load(scratch.hills, at - first, LANES)
        store(halves, prior.exposures + at, exposures + hills * inverse)


@inline
def tally(prior: Prior, pool: Pool, index: int) -> None:
    """Count one more arrival of the value at `index`."""
    halves = singles(pool)
    counted, exposure = np.uint64(prior.counts + index), np.uint64(prior.exposures + index)
    halves[counted] += 1
    if halves[counted] > _MOST_COUNTED:
        halves[counted] *= 0.5
        halves[exposure] = halves[exposure] * 0.5 + 1e-6


@noinline
def insert(prior: Prior, pool: Pool, place: int, position: float, key: int) -> None:
    """Add a value at its rank. A full prior first halves counts and drops rare values, to free a quarter."""
    halves, whole = singles(pool), words(pool)
    if prior.size == prior.capacity:
        while prior.size > prior.capacity * 3 // 4:
            kept = 0
            for index in range(prior.size):
                whole[prior.positions + kept] = whole[prior.positions + index]
                whole[prior.keys + kept] = whole[prior.keys + index]
                halves[prior.counts + kept] = halves[prior.counts + index] * 0.5
                halves[prior.exposures + kept] = halves[prior.exposures + index] * 0.5 + 1e-6
                kept += halves[prior.counts + kept] > 0.5
            prior.size = kept
        place = rank(prior, pool, position)
    for at in (prior.positions, prior.keys):
        make_room(whole, at + place, prior.size - place)
    for at in (prior.counts, prior.exposures):
        make_room(halves, at + place, prior.size - place)
    pool[prior.positions + place], whole[prior.keys + place] = position, key
    halves[prior.counts + place] = halves[prior.exposures + place] = 1
    prior.size += 1
