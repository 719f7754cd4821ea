"""Greedy forward selection by conditional mutual information, then backward elimination.

Each step must pass a G test with a Bonferroni correction. Pairs are screened by their synergy (interaction
information) and tried as one step, since two features may tell nothing apart and much together (XOR).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamcode.errors import OptionError
from streamcode.info.columns import Column, default_bins, encode, labelled, require_classes, require_count
from streamcode.info.gains import Gain, Strata, n_log_n
from streamcode.info.tables import Array, Categorical, Features, categorical_names
from streamcode.kernels.jit import inline, kernel

_PAIRS_KEPT = 20
_RESOLUTIONS = (2, 4, 8, 16, 32, 64)
_LEVELS = 16  # for each column and for the target; rarer levels share the last
_BUDGET = 300_000_000  # rows times pairs, past which rows are sampled
_LEAST_ROWS = 1000

Views = dict[Any, Column]  # features by name, each binned in one way


@dataclass(frozen=True)
class Member:
    """What a chosen feature tells `alone`, and what it has `added` to those before it, in bits."""

    name: Any
    alone: float
    added: float


@dataclass(frozen=True)
class Selection:
    """The chosen features in the order of choice, and their joint `information` beside the sum of their own.

    The sum is greater when members overlap, and less when they work only together. All are net of chance.
    """

    members: list[Member]
    information: float
    sum_of_members: float

    @property
    def names(self) -> list[Any]:
        return [member.name for member in self.members]


def select_features(
    features: Features,
    target: Any,
    *,
    max_features: int | None = None,
    significance: float = 0.05,
    categorical: Categorical = False,
) -> Selection:
    """Add the feature, or pair, that tells most beyond those chosen, until the gain is within chance.

    `significance` bounds how often a step takes mere noise, however many columns there are. A numeric
    feature is binned as finely as pays, and may be binned anew later: otherwise its near copies would
    be chosen for the detail that its bins had lost.

    Args:
        features: A mapping of names to columns, a data frame or a 2-D array.
        target: A class or a number for each row. Rows where it is missing are left out.
        max_features: The most that may be chosen.
        significance: The accepted risk at each step.
        categorical: The numeric columns that hold codes with no order: their names, or True for all.

    >>> a, b = [0, 0, 1, 1] * 10, [0, 1, 0, 1] * 10
    >>> select_features({"a": a, "b": b, "noise": [0] * 20 + [1] * 20}, [0, 1, 1, 0] * 10).names
    ['a', 'b']
    """
    require_count(max_features, "max_features", 1)
    if not 0 < significance < 1:
        raise OptionError(f"significance must be between 0 and 1, not {significance!r}")
    table, classes = labelled(features, target)
    require_classes(classes)
    codes = categorical_names(categorical, table)
    views = {name: _views(values, name in codes) for name, values in table.items()}
    singles = [{name: view} for name in views for view in views[name]]
    # Half of the risk goes to single features and half to pairs, shared among all that are tried.
    tries = {1: len(singles), 2: math.comb(len(singles), 2)}
    risks = {size: significance / 2 / max(1, count) for size, count in tries.items()}
    candidates = singles + _pairs(views, classes, risks[2])
    chosen: Views = {}
    while step := _best_step(candidates, chosen, classes, risks, max_features or len(table)):
        chosen |= step
        candidates = [other for other in candidates if _is_new(other, chosen)]
    _drop_redundant(chosen, classes, significance)
    alone, columns = Strata(classes), list(chosen.values())
    members = [
        Member(name, alone.gain(view).corrected, Strata(classes, *columns[:at]).gain(view).corrected)
        for at, (name, view) in enumerate(chosen.items())
    ]
    return Selection(members, math.fsum(m.added for m in members), math.fsum(m.alone for m in members))


def _views(values: Array, categorical: bool) -> list[Column]:
    """A feature at each resolution that the rows can support, coarsest first."""
    finest = encode(values, 256, categorical)
    resolutions = [bins for bins in _RESOLUTIONS if bins <= 2 * default_bins(len(values))]
    views = [finest.coarsened(bins) for bins in resolutions]
    if finest.ordered and finest.gap <= len(values) // 20 and finest.lows is finest.highs:
        views.append(finest)  # the numbers may be codes, whose neighbours have nothing in common
    return list({view.levels: view for view in views}.values())


def _pairs(views: dict[Any, list[Column]], classes: Column, risk: float) -> list[Views]:
    """The promising pairs in which each feature adds to the other, at matching resolutions."""
    names, pairs = list(views), []
    for positions in promising_pairs([views[name][-1] for name in names], classes, _PAIRS_KEPT):
        both = [names[at] for at in positions]
        for step in range(max(len(views[name]) for name in both)):
            first, second = (views[name][min(step, len(views[name]) - 1)] for name in both)
            if all(Strata(classes, a).gain(b).p_value < risk for a, b in ((first, second), (second, first))):
                pairs.append({both[0]: first, both[1]: second})
    return pairs


def _is_new(candidate: Views, chosen: Views) -> bool:
    """Whether it holds only features that are not yet chosen, or one chosen feature in finer bins."""
    return all(
        name not in chosen or (len(candidate) == 1 and view.levels > chosen[name].levels)
        for name, view in candidate.items()
    )


def _worth(gain: Gain) -> float:
    """What would be gained on new rows: chance inflates the count once, and costs as much again there."""
    return round(gain.counted - 2 * gain.chance, 12)


def _best_step(
    candidates: list[Views], chosen: Views, classes: Column, risks: dict[int, float], limit: int
) -> Views | None:
    strata = Strata(classes, *chosen.values())
    gains = [(step, strata.gain(*step.values())) for step in candidates if len(chosen | step) <= limit]
    real = [(step, _worth(gain) / len(step)) for step, gain in gains if gain.p_value < risks[len(step)]]
    return max(real, key=lambda scored: scored[1])[0] if real else None


def _drop_redundant(chosen: Views, classes: Column, significance: float) -> None:
    """Drop early choices that later ones have made needless."""
    while len(chosen) > 1:
        doubts = {
            name: Strata(classes, *(chosen[other] for other in chosen if other != name)).gain(view).p_value
            for name, view in chosen.items()
        }
        weakest = max(doubts, key=doubts.__getitem__)
        if doubts[weakest] < significance:
            return
        del chosen[weakest]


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
    scores, bins = np.zeros(first), np.zeros(len(target), np.uint8)
    width = levels[first] * classes
    own, overall = np.zeros(width, np.int64), np.zeros(classes, np.int64)
    for row in range(len(target)):
        bins[row] = columns[first, row] * classes + target[row]
        own[bins[row]] += 1
        overall[target[row]] += 1
    (own_bits, own_free), (all_bits, all_free) = _cost(own, classes), _cost(overall, classes)
    for second in range(first):
        joint = np.zeros(levels[second] * width, np.int64)
        other = np.zeros(levels[second] * classes, np.int64)
        for row in range(len(target)):
            joint[np.uint64(columns[second, row] * width + bins[row])] += 1
        for at in range(len(joint)):
            other[at // width * classes + at % classes] += joint[at]
        (joint_bits, joint_free), (other_bits, other_free) = _cost(joint, classes), _cost(other, classes)
        statistic = 2 * math.log(2) * (own_bits + other_bits - joint_bits - all_bits)
        free = max(1, joint_free + all_free - own_free - other_free)
        scores[second] = (statistic - free) / math.sqrt(2 * free)
    return scores
