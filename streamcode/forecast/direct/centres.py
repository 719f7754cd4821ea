"""The centre at one horizon: the experts weighted by their code length, then a ridge regression on the rest.

The weighted mean cannot leave the experts' range, which makes it safe on a short history. The regression can,
and is shrunk towards what other series have taught, or towards nothing, as far as its trials are few.
"""

import math

import numpy as np

from streamcode.forecast.direct.layout import (
    ADJUSTED,
    HURDLE,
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

_TEMPER = 1.2
_CARRIED = 0.5  # of the evidence at the horizon before
_TREND_COSTS = np.array([1.0, 0, 0, 1, -2, 0, 1, -1, 1])  # nats: before any evidence, drift is likeliest
_RIDGE, _EARLY_RIDGE, _RELATIVE_RIDGE = 20.0, 2000.0, 15.0  # the last two fade as trials come
_INPUT_SCALE = 4.0  # an input that the user chose is likelier than an expert to matter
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
    size = work.bases.shape[1]
    squared = member.kind == HURDLE or not plan.weighted
    losses = work.spare[0]
    for index in range(TRENDS * size):
        losses[index] = 0
    total = 1e-100
    for row in range(count):
        trial, bases, reaches = work.trials[row], work.bases[row], work.reaches[row]
        outcome, weight = trial.outcome, trial.emphasis / trial.width
        total += weight
        for trend in range(TRENDS):
            slope, part = work.slopes[row, trend], losses[trend * size :]
            if squared:
                for base in range(size):
                    part[base] += weight * (outcome - bases[base] - slope * reaches[base]) ** 2
            else:
                for base in range(size):
                    part[base] += weight * abs(outcome - bases[base] - slope * reaches[base])
    least = np.inf
    for index in range(TRENDS * size):
        losses[index] += total * 1e-14 ** (1 + squared)
        least = min(least, losses[index])
    # Under a Laplace hill, code length is the logarithm of the mean error. It is tempered, as trials overlap.
    power, shortest, scale = _TEMPER * node.trials**0.6 * (0.5 if squared else 1.0), np.inf, 1 / least
    for trend in range(TRENDS):
        for base in range(size):
            ratio = losses[trend * size + base] * scale
            excess = 2 * (ratio - 1) / (ratio + 1) if ratio < 1.5 else math.log(ratio)  # nearly the same
            lesson.evidence[trend, base] += min(excess, 1.0) * node.trials
            length = power * excess + (_CARRIED * nearer.evidence[trend, base] if carries else 0.0)
            node.evidence[trend, base] = length
            length += prior.evidence[trend, base] + _TREND_COSTS[trend]
            if member.kind == HURDLE:  # sparse samples can tell little but a slow level
                length += 2 * abs(3 - base % LEVELS) + 3 * (trend > 0) + 2 * (base >= LEVELS)
            losses[trend * size + base], shortest = length, min(shortest, length)
    total = 0.0
    for index in range(TRENDS * size):
        losses[index] = math.exp(shortest - losses[index]) if losses[index] - shortest < 12 else 0.0
        total += losses[index]
    for base in range(size):
        node.shares[base] = 0
        for trend in range(TRENDS):
            node.trend_shares[trend, base] = losses[trend * size + base] / total
            node.shares[base] += node.trend_shares[trend, base]


@noinline
def combine(node: Node, bases: Floats, reaches: Floats, slopes: Floats, spare: Floats) -> tuple[float, float]:
    """The weighted mean of the experts, and their bases' mean distance from it."""
    size = len(bases)
    for base in range(size):
        spare[base] = 0
    for trend in range(1, TRENDS):
        slope, shares = slopes[trend], node.trend_shares[trend]
        for base in range(size):
            spare[base] += slope * shares[base]
    level = climb = dissent = 0.0
    for base in range(size):
        level += node.shares[base] * bases[base]
        climb += spare[base] * reaches[base]
    for base in range(size):
        dissent += (node.shares[base] + 0.25 / size) * abs(bases[base] - level)
    return level + climb, dissent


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
    features[at], features[at + 1] = bases[len(bases) - 1] - centre, state.errors[2] * math.sqrt(horizon)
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
    at, unknown = len(features) - 1 - 3 * len(backs), 0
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
    total = largest = 0.0
    for index in range(len(correction)):
        total += correction[index] * features[index]
        largest = max(largest, abs(features[index]))
    return clamp(total, -2 * largest, 2 * largest)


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
    size, gram, total = len(found), work.gram, 1e-300
    robust = plan.weighted and member.kind != HURDLE
    for first in range(size + 1):
        for second in range(first + 1):
            gram[first, second] = 0
    for row in range(count + -count % 2):
        trial, features = work.trials[row], work.features[row]
        weight = 0.0
        if row < count:
            features[size] = trial.error
            width = 0.8 * trial.width + 0.2 * node.size
            weight = trial.emphasis / (
                width * (abs(trial.error) + 0.25 * trial.width if robust else node.size)
            )
            total += trial.emphasis
        weight = math.sqrt(weight)
        for index in range(size + 1):
            work.spare[row % 2, index] = features[index] * weight if row < count else 0.0
        if row % 2:
            even, odd = work.spare[0], work.spare[1]
            for first in range(size + 1):
                line, one, other = gram[first], even[first], odd[first]
                for second in range(first + 1):
                    line[second] += one * even[second] + other * odd[second]
    trials = node.trials
    for first in range(size + 1):
        for second in range(first + 1):
            gram[first, second] *= trials / total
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
