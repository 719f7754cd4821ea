"""The prior: the values seen so far, in order, each with a weight that multiplies the hill.

A value's weight is how often it came, its count, over how often it would have come with a weight of one,
its exposure. Plain counts would pull towards common values a second time, after the centre has done so.
Each value has a position on the number line, and a key that tells it from others there.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.jit import State, inline, outline
from streamcode.state import Pool, record, singles, words
from streamcode.vectors import Lanes, absolute, convert, load, minimum, splat, store, total, where

Scratch = NDArray[np.float32]
LANES = 16
LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
_MOST_COUNTED = 1024.0

# The arrays' places in the pool: positions and keys in elements, counts and exposures in half elements.
PRIOR = record(
    positions=np.int64,
    keys=np.int64,
    counts=np.int64,
    exposures=np.int64,
    capacity=np.int32,
    size=np.int32,
)


@inline
def prior_size(capacity: int) -> int:
    return 3 * (capacity + LANES)


@outline
def open_prior(prior: State, pool: Pool, at: int, capacity: int) -> None:
    room = capacity + LANES
    prior.positions, prior.keys, prior.capacity, prior.size = at, at + room, capacity, 0
    prior.counts, prior.exposures = 2 * at + 4 * room, 2 * at + 5 * room


@inline
def rank(prior: State, pool: Pool, position: float) -> int:
    """Count the values below a position."""
    at, left = prior.positions, prior.size + 1
    while left > 1:
        half = left >> 1
        at += half * (pool[np.uint64(at + half - 1)] < position)
        left -= half
    return int(at - prior.positions)


@inline
def find(prior: State, pool: Pool, place: int, position: float, key: int) -> int:
    """Return a value's index, searching from its rank, or -1 if it has not been seen."""
    while place < prior.size and pool[np.uint64(prior.positions + place)] == position:
        if words(pool)[np.uint64(prior.keys + place)] == key:
            return place
        place += 1
    return -1


@inline
def weigh(
    prior: State,
    pool: Pool,
    window: tuple[int, int],
    centre: float,
    width: float,
    without: tuple[bool, int],
    scratch: State,
) -> tuple[float, float]:
    """Put the hill's height at each value in a window in `scratch.hills`, and that times its weight in
    `scratch.weights`, leaving out the key `without[1]` if `without[0]`.

    Return the sum of the weights, and Good and Turing's estimate of the chance of a new value.
    """
    first, stop = window
    halves, inverse = singles(pool), 1 / width
    weights = counted = lone = splat(np.float32(0), LANES)
    for at in range(first, stop, LANES):
        z = convert(
            minimum(absolute((load(pool, prior.positions + at, LANES) - centre) * inverse), 1e3), np.float32
        )
        valid = load(LANE_NUMBERS, 0, LANES) < stop - at
        if without[0]:
            valid &= load(words(pool), prior.keys + at, LANES) != without[1]
        counts = where(valid, load(halves, prior.counts + at, LANES), 0)
        hills = where(valid, _height(z), 0)
        weighted = hills * counts / where(valid, load(halves, prior.exposures + at, LANES), 1)
        store(scratch.hills, at - first, hills)
        store(scratch.weights, at - first, weighted)
        weights += weighted
        counted += hills * counts
        lone += where(counts < 1.5, hills, 0)
    return float(total(weights)), (float(total(lone)) + 0.25) / (float(total(counted)) + 0.25)


@inline
def _height(z: Lanes) -> Lanes:
    base = z * z * (1 / 3) + 1
    return 1 / (base * base)


@inline
def expose(prior: State, pool: Pool, window: tuple[int, int], weights: float, scratch: State) -> None:
    """Note that one of the values just weighed has come."""
    first, stop = window
    halves, inverse = singles(pool), 1 / weights
    for at in range(first, stop, LANES):
        exposures = load(halves, prior.exposures + at, LANES)
        store(halves, prior.exposures + at, exposures + load(scratch.hills, at - first, LANES) * inverse)


@inline
def tally(prior: State, pool: Pool, index: int) -> None:
    halves, count, exposure = (
        singles(pool),
        np.uint64(prior.counts + index),
        np.uint64(prior.exposures + index),
    )
    halves[count] += 1
    if halves[count] > _MOST_COUNTED:
        halves[count] *= 0.5
        halves[exposure] = halves[exposure] * 0.5 + 1e-6


@outline
def insert(prior: State, pool: Pool, position: float, key: int) -> None:
    """Add a value. A full prior first halves its counts and forgets rare values, till a quarter is free."""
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
    for at in range(place + (prior.size - place - 1 & -LANES), place - 1, -LANES):
        store(whole, prior.positions + at + 1, load(whole, prior.positions + at, LANES))
        store(whole, prior.keys + at + 1, load(whole, prior.keys + at, LANES))
        store(halves, prior.counts + at + 1, load(halves, prior.counts + at, LANES))
        store(halves, prior.exposures + at + 1, load(halves, prior.exposures + at, LANES))
    pool[prior.positions + place], whole[prior.keys + place] = position, key
    halves[prior.counts + place] = halves[prior.exposures + place] = 1
    prior.size += 1
