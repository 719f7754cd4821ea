"""The best way to split one node's rows by each feature, and the best of those."""

import math

import numpy as np

from streamcode.info.gains import n_log_n
from streamcode.info.tables import Array
from streamcode.kernels.jit import State, inline, noinline

LEAF = -1

# The gain and the split's own entropy are in bits for all the node's rows, and a spread of 0 is no split.
# `below` and `above` are the levels on either side of a cut.
SPLIT = np.dtype([("gain", np.float64), ("spread", np.float64), ("below", np.int64), ("above", np.int64)])


@inline
def class_bits(counts: Array, rows: int) -> float:
    """The entropy of some rows' classes, times their number."""
    bits = n_log_n(rows)
    for label in range(len(counts)):
        bits -= n_log_n(counts[label])
    return bits


@noinline
def by_category(
    split: State, table: Array, sizes: Array, seen: Array, totals: Array, rows: int, min_leaf: int
) -> None:
    """Rate a branch for each level `seen`. `table` counts rows by level and class, and `sizes` by level."""
    large, gain, spread = 0, class_bits(totals, rows), n_log_n(rows)
    for level in seen:
        gain -= class_bits(table[level, : len(totals)], sizes[level])
        spread -= n_log_n(sizes[level])
        large += sizes[level] >= min_leaf
    split.gain, split.spread = gain, spread if large >= 2 else 0.0


@noinline
def by_cut(
    split: State,
    table: Array,
    sizes: Array,
    seen: Array,
    totals: Array,
    left: Array,
    rows: int,
    min_leaf: int,
) -> None:
    """Find the best cut among the levels `seen`, which are sorted. The last of `sizes` is for gaps."""
    gap = len(sizes) - 1
    gaps = sizes[gap]
    for label in range(len(totals)):
        left[label] = 0
    least, below, cuts, split.spread = math.inf, 0, 0, 0.0
    for at in range(len(seen) - (gaps > 0)):
        level = seen[at]
        below += sizes[level]
        above = rows - gaps - below
        bits = n_log_n(below) + n_log_n(above)
        for label in range(len(totals)):
            left[label] += table[level, label]
            bits -= n_log_n(left[label]) + n_log_n(totals[label] - table[gap, label] - left[label])
        # The last cut has nothing above it, and parts the gaps from all the numbers. It wins ties.
        if min(below, above if above else gaps) >= min_leaf:
            cuts += 1
            if bits < least + (-1e-9 if above else 1e-9):
                least = bits
                split.below, split.above = level, seen[at + 1] if above else gap
                split.spread = n_log_n(rows) - n_log_n(below) - n_log_n(above) - n_log_n(gaps)
    if cuts:
        # Naming the cut costs bits too, or numbers would beat categories by luck.
        least += class_bits(table[gap, : len(totals)], gaps) + math.log2(cuts)
        split.gain = class_bits(totals, rows) - least


@noinline
def choose(splits: Array, by_ratio: bool) -> int:
    """The feature with the best split. One that gains nothing will do, since its branches may (XOR)."""
    total, useful = 0.0, 0
    for split in splits:
        if split.spread > 0 and split.gain > -1e-9:
            total, useful = total + split.gain, useful + 1
    best, most = LEAF, -math.inf
    for feature in range(len(splits)):
        split = splits[feature]
        score = split.gain
        if by_ratio and total > 1e-9:
            # C4.5 considers only gains of at least the mean, since a lopsided split has a high ratio.
            score = split.gain / split.spread if split.gain >= total / useful - 1e-9 else -math.inf
        if split.spread > 0 and score > most + 1e-12:
            best, most = feature, score
    return best
