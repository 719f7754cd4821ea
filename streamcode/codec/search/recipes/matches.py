"""Finds a line's matches: greedy LZ77 over its steps, with a rolling hash of the latest few turns.

A turn is a step that is neither 0 nor the same as the one before, so runs take no room in the hash.
"""

import numpy as np

from streamcode.codec.recipes.rows import Integers
from streamcode.codec.search.distinct import MIX, number_distinct
from streamcode.codec.search.recipes.sketch import WINDOW, glimpse
from streamcode.kernels.jit import inline, kernel
from streamcode.kernels.scalars import bit_length, log2

_LEAST_BITS = 48  # that a match must hold, to be neither chance nor dearer than its samples
_LEAST_PROBE = 4096  # samples
_DENSE_TURNS = 256  # at the start, which are all hashed, as a short pattern may have none that a mask selects


@inline
def _step(samples: Integers, row: int) -> int:
    return int(samples[np.uint64(row)] - samples[np.uint64(row - 1)])


@inline
def _extend(samples: Integers, row: int, distance: int, free: int) -> tuple[int, int, int]:
    """The start, the stop and the turns of the match around a row. It starts at `free` or later."""
    start, stop, turns = row + 1, row + 1, 0
    while start > max(free, distance + 1) and _step(samples, start - 1) == _step(
        samples, start - 1 - distance
    ):
        start -= 1
    while start <= row and stop < len(samples) and _step(samples, stop) == _step(samples, stop - distance):
        stop += 1
    for at in range(start, stop):
        turns += _step(samples, at) != 0 and _step(samples, at) != _step(samples, at - 1)
    return start, stop, turns


@kernel
def _least_turns(seen: Integers) -> int:
    """The turns that hold enough bits for a match, by the entropy of the steps in a glimpse."""
    steps, turns, bits = np.zeros(len(seen), np.int64), 1, 1.0
    for index in range(1, len(seen)):
        steps[index] = _step(seen, index) if index % WINDOW else steps[index - 1]
        turns += steps[index] != 0 and steps[index] != steps[index - 1]
    counts = np.zeros(len(steps))
    for number in number_distinct(steps, len(steps))[0]:
        counts[number] += 1
    for count in counts:
        bits += count * log2(len(steps) / count) if count else 0.0
    return min(max(int(_LEAST_BITS * turns / bits), 4), _LEAST_BITS)


@kernel
def _match(samples: Integers, mask: int) -> tuple[Integers, float]:
    """Look for matches where the hash has none of a `mask`'s bits.

    Also return the share of turns that they hold beyond those that pay for them.
    """
    least = _least_turns(glimpse(samples))
    size, shift = 2 << bit_length(len(samples) // (mask + 1) + _DENSE_TURNS), 63 // least + 1
    table, found = np.zeros(2 * size, np.int32), np.empty((len(samples) // least + 1, 3), np.int64)
    count = turns = covered = state = latest = before = 0
    free = 1
    for row in range(1, len(samples)):
        step, earlier = _step(samples, row), before
        before = step
        if step == 0 or step == earlier:
            continue
        state = (state << shift) + ((step ^ step >> 32) + (row - latest << 20)) * MIX
        key, latest, turns = (state ^ state >> 32) * MIX >> 32, row, turns + 1
        if key >> 26 & mask and turns > _DENSE_TURNS:
            continue
        slot, most = 2 * (key & size - 1), 0
        for source in table[slot : slot + 2 * (row >= free)]:  # the first with this hash, and the latest
            if source:
                start, stop, held = _extend(samples, row, row - source, free)
                if held > most:
                    most, found[count, 0], found[count, 1] = held, start, stop - start
                    found[count, 2] = row - source
        if most >= least:
            free, count, covered = found[count, 0] + found[count, 1], count + 1, covered + most - least
        table[slot + (table[slot] != 0)] = row
    return found[:count], covered / (turns + _LEAST_BITS)


def find_matches(samples: Integers) -> Integers | None:
    """The starts, lengths and distances of matches, if some come early and they cover a good part."""
    if _match(samples[: max(len(samples) // 4, _LEAST_PROBE)], 15)[1] < 1 / 12:
        return None
    matches, share = _match(samples, 0)
    return matches.T.copy() if share > 1 / 4 else None
