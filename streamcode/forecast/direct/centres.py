"""The centre at one horizon: the experts weighted by their code length, then a ridge regression on the rest.

The weighted mean cannot leave the experts' range, which makes it safe on a short history. The regression can,
and is shrunk towards what other series have taught, or towards nothing, as far as its trials are few.
"""

import math

import numpy as np

from streamcode.forecast.direct.layout import (
    ADJUSTED,
    HURDLE,
    LANES,
    LAST_CYCLE,
    LEVELS,
    PROFILES,
    SLOW,
    TRENDS,
    Lesson,
    Member,
    Node,
    Plan,
    State,
    Work,
)
from streamcode.inputs.arrays import Floats, Rows
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import Lanes, absolute, load, splat, store, total, where

_TEMPER = 1.2
_CARRIED = 0.5  # of the evidence at the horizon before
_TREND_COSTS = np.array([1.0, 0, 0, 1, -2, 0, 1, -1, 1])  # nats: before any evidence, drift is likeliest
_RIDGE, _EARLY_RIDGE, _RELATIVE_RIDGE = 20.0, 2000.0, 15.0  # the last two fade as trials come
_INPUT_SCALE = 4.0  # an input that the user chose is likelier than an expert to matter
_PLACES = np.arange(float(LANES))
EFFECT_FEATURE = LEVELS + 6


@noinline
def weigh_experts(
    plan: Plan,
    member: Member,
    work: Work,
    count: int,
    node: Node,
    nearer: Node,
    prior: Lesson,
    lesson: Lesson,
    carries: bool,
) -> None:
    """Set a node's weights from `count` trials, from the `nearer` node's and from other series'."""
    stride, losses, least = work.bases.shape[1], work.spare[0], np.inf
    squared, size = member.kind == HURDLE or not plan.weighted, stride - 1
    floor = _sum_losses(work, count, squared, losses) * 1e-14 ** (1 + squared)
    for trend in range(TRENDS):
        losses[trend * stride + size] = np.inf
    for index in range(TRENDS * stride):
        losses[index] += floor
        least = min(least, losses[index])
    # Under a Laplace hill, code length is the logarithm of the mean error. It is tempered, as trials overlap.
    power, shortest, scale = _TEMPER * node.trials**0.6 * (0.5 if squared else 1.0), np.inf, 1 / least
    for trend in range(TRENDS):
        for base in range(size):
            ratio = losses[trend * stride + base] * scale
            excess = 2 * (ratio - 1) / (ratio + 1) if ratio < 1.5 else math.log(ratio)  # nearly the same
            lesson.evidence[trend, base] += min(excess, 1.0) * node.trials
            length = power * excess + (_CARRIED * nearer.evidence[trend, base] if carries else 0.0)
            node.evidence[trend, base] = length
            length += prior.evidence[trend, base] + _TREND_COSTS[trend]
            if member.kind == HURDLE:  # sparse samples can tell little but a slow level
                length += 2 * abs(3 - base % LEVELS) + 3 * (trend > 0) + 2 * (base >= LEVELS)
            losses[trend * stride + base], shortest = length, min(shortest, length)
    odds = 0.0
    for index in range(TRENDS * stride):
        losses[index] = math.exp(shortest - losses[index]) if losses[index] - shortest < 12 else 0.0
        odds += losses[index]
    for base in range(0, stride, LANES):
        shares = splat(0.0, LANES)
        for trend in range(TRENDS):
            part = load(losses, trend * stride + base, LANES) / odds
            store(node.trend_shares[trend], base, part)
            shares += part
        store(node.shares, base, shares)


@inline
def _sum_losses(work: Work, count: int, squared: bool, losses: Floats) -> float:
    """Write each expert's weighted loss, by trends and then bases, and return the sum of the weights."""
    stride, weights, weighed = work.bases.shape[1], work.spare[1], 1e-100
    for row in range(count):
        weights[row] = work.trials[row].emphasis / work.trials[row].width
        weighed += weights[row]
    for base in range(0, stride, LANES):
        for trend in range(0, TRENDS, 3):
            first = second = third = splat(0.0, LANES)
            for row in range(count):
                misses = work.trials[row].outcome - load(work.bases[row], base, LANES)
                reaches, slopes = load(work.reaches[row], base, LANES), work.slopes[row, trend:]
                first += _loss(misses - reaches * slopes[0], squared) * weights[row]
                second += _loss(misses - reaches * slopes[1], squared) * weights[row]
                third += _loss(misses - reaches * slopes[2], squared) * weights[row]
            store(losses, trend * stride + base, first)
            store(losses, (trend + 1) * stride + base, second)
            store(losses, (trend + 2) * stride + base, third)
    return weighed


@inline
def _loss(errors: Lanes, squared: bool) -> Lanes:
    return errors * errors if squared else absolute(errors)


@inline
def combine(node: Node, bases: Floats, reaches: Floats, slopes: Floats) -> tuple[float, float]:
    """The weighted mean of the experts, and their bases' mean distance from it."""
    size = len(bases) - 1
    levels = climbs = dissents = splat(0.0, LANES)
    for base in range(0, size, LANES):
        slope = splat(0.0, LANES)
        for trend in range(1, TRENDS):
            slope += load(node.trend_shares[trend], base, LANES) * slopes[trend]
        levels += load(node.shares, base, LANES) * load(bases, base, LANES)
        climbs += slope * load(reaches, base, LANES)
    level = total(levels)
    for base in range(0, size, LANES):
        shares = where(
            load(_PLACES, 0, LANES) < size - base, load(node.shares, base, LANES) + 0.25 / size, 0.0
        )
        dissents += shares * absolute(load(bases, base, LANES) - level)
    return level + total(climbs), total(dissents)


@noinline
def set_features(
    plan: Plan,
    state: State,
    tracks: Floats,
    horizon: int,
    centre: float,
    bases: Floats,
    slopes: Floats,
    features: Floats,
) -> None:
    """The regressors that the series itself gives: mostly, how far some experts lie from the centre."""
    for level in range(LEVELS):
        features[level] = bases[level] - centre
    time, at = state.time, LEVELS
    features[at], features[at + 1] = bases[len(bases) - 2] - centre, state.errors[2] * math.sqrt(horizon)
    features[at + 2], features[at + 3], features[at + 4] = (
        slopes[2] * horizon,
        slopes[7] * horizon,
        slopes[6] * horizon,
    )
    features[at + 5] = tracks[time, ADJUSTED] - tracks[max(time - 1, 0), ADJUSTED]
    at = EFFECT_FEATURE + 1
    for view in range(1, 1 + PROFILES * plan.seasons):
        slowest = LEVELS - 1 if (view - 1) % PROFILES >= LAST_CYCLE else SLOW
        for level in (0, 2, slowest):
            features[at], at = bases[view * LEVELS + level] - centre, at + 1


@inline
def set_input_features(
    member: Member, inputs: Floats, backs: Rows, time: int, horizon: int, features: Floats
) -> int:
    """The regressors from lagged inputs, which are the last ones. Return how many lags reach past `time`."""
    at, unknown = len(features) - 3 * len(backs), 0
    for lag in range(len(backs)):
        known = horizon <= backs[lag]
        value = inputs[max(min(time + horizon - backs[lag], time), 0), lag] * member.usual * _INPUT_SCALE
        features[at], features[at + 1] = value * known, value * (not known)
        features[at + 2] = inputs[max(time - backs[lag], 0), lag] * member.usual * _INPUT_SCALE
        at, unknown = at + 3, unknown + (not known)
    return unknown


@inline
def corrected(correction: Floats, features: Floats) -> float:
    """What the regression adds to the centre. It is kept within reach of its features."""
    added = largest = 0.0
    for index in range(len(correction)):
        added += correction[index] * features[index]
        largest = max(largest, abs(features[index]))
    return clamp(added, -2 * largest, 2 * largest)


@noinline
def fit_correction(
    plan: Plan,
    member: Member,
    work: Work,
    count: int,
    node: Node,
    prior: Floats,
    taught: Floats,
    found: Floats,
) -> None:
    """Solve the normal equations, whose weights make the centre nearly a median, and add them to `taught`."""
    size, gram, emphases = len(found), work.gram, 1e-300
    robust = plan.weighted and member.kind != HURDLE
    for row in range(count):
        trial, features, weighted = work.trials[row], work.features[row], work.weighted[row]
        width = 0.8 * trial.width + 0.2 * node.size
        weight = trial.emphasis / (width * (abs(trial.error) + 0.25 * trial.width if robust else node.size))
        root, emphases = math.sqrt(weight), emphases + trial.emphasis
        for index in range(size):
            weighted[index] = features[index] * root
        weighted[size] = trial.error * root
    _multiply(work.weighted[:count], size + 1, gram)
    trials = node.trials
    for first in range(size + 1):
        for second in range(first + 1):
            gram[first, second] *= trials / emphases
            if len(taught) > 1:
                taught[first, second] += gram[first, second]
    for first in range(size):
        for second in range(size):
            gram[size, first] -= gram[max(first, second), min(first, second)] * prior[second]
    for index in range(size):
        gram[index, index] += (gram[index, index] * _RELATIVE_RIDGE + _EARLY_RIDGE) / (trials + 1) + _RIDGE
    _solve(gram, found)
    for index in range(size):
        found[index] += prior[index]


@inline
def _multiply(rows: Floats, size: int, gram: Floats) -> None:
    """Write the lower triangle of the products of the first `size` columns, four lines at a time."""
    for column in range(0, size, LANES):
        for line in range(column, size, 4):
            first = second = third = fourth = splat(0.0, LANES)
            for index in range(len(rows)):
                entries, factors = load(rows[index], column, LANES), rows[index, line:]
                first, second = first + entries * factors[0], second + entries * factors[1]
                third, fourth = third + entries * factors[2], fourth + entries * factors[3]
            for at, sums in enumerate((first, second, third, fourth)):
                store(gram[line + at], column, sums)


@noinline
def _solve(gram: Floats, found: Floats) -> None:
    """Cholesky's method, in place, on a lower triangle whose last row is the right-hand side."""
    size = len(found)
    for first in range(size + 1):
        for second in range(min(first + 1, size)):
            rest = gram[first, second]
            for index in range(second):
                rest -= gram[first, index] * gram[second, index]
            gram[first, second] = (
                math.sqrt(max(rest, 1e-9)) if first == second else rest / gram[second, second]
            )
    for first in range(size - 1, -1, -1):
        rest = gram[size, first]
        for index in range(first + 1, size):
            rest -= gram[index, first] * found[index]
        found[first] = rest / gram[first, first]
