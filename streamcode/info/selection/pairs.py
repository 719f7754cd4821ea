"""A quick search of all pairs of columns for those that tell more together than apart."""

import math
from collections.abc import Sequence

import numpy as np

from streamcode.info.columns import Column
from streamcode.info.gains import n_log_n
from streamcode.info.tables import Array
from streamcode.kernels.jit import inline, kernel

_LEVELS = 16  # for each column and for the target; rarer levels share the last
_BUDGET = 300_000_000  # rows times pairs, past which rows are sampled
_LEAST_ROWS = 1000


def promising_pairs(columns: Sequence[Column], target: Column, keep: int) -> list[tuple[int, int]]:
    """The positions of the `keep` pairs whose joint information most exceeds their sum, against chance."""
    rows = len(target.codes)
    affordable = max(_LEAST_ROWS, 2 * _BUDGET // len(columns) ** 2)
    sample = np.random.default_rng(0).permutation(rows)[:affordable] if affordable < rows else slice(None)
    folded = np.stack([_folded(column.coarsened(4), sample) for column in columns])
    classes, levels = _folded(target, sample), folded.max(axis=1).astype(np.int64) + 1
    best: list[tuple[float, int, int]] = []
    for first in range(1, len(columns)):
        scores = _synergies(folded, levels, first, classes, int(classes.max()) + 1)
        best += [(scores[second], int(second), first) for second in np.argsort(-scores)[:keep]]
    return [(first, second) for _, first, second in sorted(best, reverse=True)[:keep]]


def _folded(column: Column, sample: Array | slice) -> Array:
    places = np.argsort(np.argsort(-column.counts, kind="stable"))
    return np.asarray(np.minimum(places, _LEVELS - 1).astype(np.uint8)[column.codes[sample]])


@inline
def _cost(counts: Array, classes: int) -> tuple[float, int]:
    """The bits that the classes take when their group is known, and the free counts behind that."""
    bits, free = 0.0, 0
    for start in range(0, len(counts), classes):
        rows = 0
        for count in counts[start : start + classes]:
            rows += count
            bits -= n_log_n(count)
        bits += n_log_n(rows)
        free += (classes - 1) * (rows > 0)
    return bits, free


@kernel
def _synergies(columns: Array, levels: Array, first: int, target: Array, classes: int) -> Array:
    """For each column before the `first`: their synergy, in standard deviations of chance."""
    scores, cells = np.zeros(first), np.zeros(len(target), np.uint8)
    width = levels[first] * classes
    own, overall = np.zeros(width, np.int64), np.zeros(classes, np.int64)
    for row in range(len(target)):
        cells[row] = columns[first, row] * classes + target[row]
        own[cells[row]] += 1
        overall[target[row]] += 1
    (own_bits, own_free), (all_bits, all_free) = _cost(own, classes), _cost(overall, classes)
    for second in range(first):
        joint, other = (
            np.zeros(levels[second] * width, np.int64),
            np.zeros(levels[second] * classes, np.int64),
        )
        for row in range(len(target)):
            joint[np.uint64(columns[second, row] * width + cells[row])] += 1
        for cell in range(len(joint)):
            other[cell // width * classes + cell % classes] += joint[cell]
        (joint_bits, joint_free), (other_bits, other_free) = _cost(joint, classes), _cost(other, classes)
        statistic = 2 * math.log(2) * (own_bits + other_bits - joint_bits - all_bits)
        free = max(1, joint_free + all_free - own_free - other_free)
        scores[second] = (statistic - free) / math.sqrt(2 * free)
    return scores
