"""The information that a column gives about a target, and how much of it chance alone would give.

Chance is the exact mean gain over all shuffles of the column within each stratum. Unlike the usual
first-order correction it holds for sparse tables too: a column of row numbers gains nothing beyond it.
"""

import math
from typing import NamedTuple

import numpy as np

from streamcode.info.columns import Column, joined
from streamcode.info.tables import Array
from streamcode.kernels.jit import inline, kernel, noinline

_NEGLIGIBLE = 1e-13  # of the likeliest count's probability
_SMALL_LOGS = np.log2(np.maximum(np.arange(1024), 1)) * np.arange(1024)


class Gain(NamedTuple):
    """Bits a row, as counted and as expected by chance, and the column's own entropy where classes mix."""

    counted: float
    chance: float
    entropy: float
    rows: int

    @property
    def corrected(self) -> float:
        excess = self.counted - self.chance
        return excess if excess > 1e-12 else 0.0

    def bits(self, correct: bool) -> float:
        return self.corrected if correct else self.counted

    def ratio(self, correct: bool) -> float:
        """Quinlan's gain ratio."""
        return self.bits(correct) and self.bits(correct) / self.entropy

    @property
    def p_value(self) -> float:
        """A G test, with the statistic's exact mean as degrees of freedom. Cautious if counts are small."""
        from scipy.special import chdtrc  # slow to import, and only selection needs it

        scale = 2 * math.log(2) * self.rows
        return float(chdtrc(max(1.0, scale * self.chance), scale * self.counted))


class Strata:
    """A target's rows, grouped by the levels of the columns that are already known, and then by class."""

    def __init__(self, target: Column, *known: Column) -> None:
        strata = joined(*known)[0] if known else np.zeros_like(target.codes)
        runs, _ = joined(*known, target)
        self._order = np.argsort(runs, kind="stable").astype(np.uint32)
        self._runs = _boundaries(runs.take(self._order))
        self._strata = _boundaries(strata[self._order[self._runs[:-1]]])

    def gain(self, *columns: Column) -> Gain:
        """What some columns together tell about the target, beyond what the known ones do."""
        codes, levels = joined(*columns)
        totals = _gain(codes.astype(np.uint32), levels, self._order, self._runs, self._strata)
        counted, chance, own = (bits / len(codes) if bits > 1e-12 * len(codes) else 0.0 for bits in totals)
        return Gain(counted, chance, own, len(codes))


def _boundaries(keys: Array) -> Array:
    return np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1, [len(keys)]])


@inline
def n_log_n(count: int) -> float:
    """count * log count, of which every entropy is a sum."""
    return _SMALL_LOGS[count] if count < len(_SMALL_LOGS) else count * math.log2(count)


@noinline
def _mean_n_log_n(a: int, b: int, rows: int) -> float:
    """The mean of n log n for a bin of a contingency table whose margins are a and b: n is hypergeometric."""
    if a == 1 or b == 1:
        return 0.0
    mode, rest = (a + 1) * (b + 1) // (rows + 2), rows - a - b
    weights, total = 1.0, n_log_n(mode)
    n, weight = mode, 1.0
    while n < min(a, b) and weight > _NEGLIGIBLE:
        weight *= (a - n) * (b - n) / ((n + 1) * (rest + n + 1))
        n += 1
        weights, total = weights + weight, total + weight * n_log_n(n)
    n, weight = mode, 1.0
    while n > max(0, -rest) and weight > _NEGLIGIBLE:
        weight *= n * (rest + n) / ((a - n + 1) * (b - n + 1))
        n -= 1
        weights, total = weights + weight, total + weight * n_log_n(n)
    return total / weights


@inline
def tally(counts: Array, keys: Array, used: int, key: int, amount: int) -> int:
    """Add to a count, listing its key the first time, so that only those need be read and cleared."""
    if counts[key] == 0:
        keys[used] = key
        used += 1
    counts[key] += amount
    return used


@kernel
def _gain(codes: Array, levels: int, order: Array, runs: Array, strata: Array) -> tuple[float, float, float]:
    bins, bin_keys = np.zeros(levels, np.int64), np.zeros(levels, np.int64)
    margins, margin_keys = np.zeros(levels, np.int64), np.zeros(levels, np.int64)
    sizes, size_keys = np.zeros(len(codes) + 1, np.int64), np.zeros(levels, np.int64)
    counted = chance = own = 0.0
    for stratum in range(len(strata) - 1):
        first, last = strata[stratum], strata[stratum + 1]
        if last - first == 1:  # one class: nothing is left to tell
            continue
        rows = runs[last] - runs[first]
        spread, shared, margins_used, sizes_used = n_log_n(rows), 0.0, 0, 0
        for run in range(first, last):
            bins_used = 0
            for row in order[runs[run] : runs[run + 1]]:
                bins_used = tally(bins, bin_keys, bins_used, codes[row], 1)
            for level in bin_keys[:bins_used]:
                counted += n_log_n(bins[level])
                margins_used = tally(margins, margin_keys, margins_used, level, bins[level])
                bins[level] = 0
            shared -= n_log_n(runs[run + 1] - runs[run])
        for level in margin_keys[:margins_used]:
            spread -= n_log_n(margins[level])
            sizes_used = tally(sizes, size_keys, sizes_used, margins[level], 1)
            margins[level] = 0
        for size in size_keys[:sizes_used]:  # levels of one size have one expectation
            for run in range(first, last):
                chance += sizes[size] * _mean_n_log_n(size, runs[run + 1] - runs[run], rows)
            sizes[size] = 0
        counted += spread + shared
        chance += spread + shared
        own += spread
    return counted, chance, own
