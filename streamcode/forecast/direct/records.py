"""Each node's recent record, which adapts a forecast faster than its weights can be learnt anew.

Exponentially weighted sums of its errors and of the seasonal naive forecast's give the latter a share, and
those of error over width stretch the width, as in adaptive conformal inference. The record starts from the
node's trials, and goes on with forecasts from every few samples that came after the fit.
"""

import math

import numpy as np

from streamcode.forecast.direct.centres import corrected
from streamcode.forecast.direct.layout import (
    HORIZONS,
    LAST_CYCLE,
    LEVELS,
    RECORD_STRIDE,
    Node,
    Plan,
    Series,
    Work,
)
from streamcode.forecast.direct.spreads import width_of
from streamcode.forecast.direct.trials import centre_of, consult_row, sample_at
from streamcode.inputs.arrays import Floats
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp

_HORIZONS_KEPT, _LEAST_MEMORY = 8, 128  # the memory is so many horizons, or steps
_WILDEST = 6.0  # widths
_DECISIVE = 8  # the odds of the two forecasts are this power of the ratio of their errors
_FURTHEST = 2.0  # times their recent distance
_CHANCE = 0.75  # the standard deviation of a normal error's size, over its mean


@inline
def _naive_of(plan: Plan, bases: Floats) -> float:
    """The seasonal naive forecast of the shortest period, or the last sample."""
    return float(bases[LEVELS * (2 + LAST_CYCLE) - 1 if plan.seasons else 0])


@inline
def _memory(place: int) -> int:
    return int(max(_HORIZONS_KEPT * HORIZONS[place], _LEAST_MEMORY))


@inline
def _enter(node: Node, place: int, time: int, error: float, naive_error: float, width: float) -> None:
    kept = math.exp((node.recorded - time) / _memory(place))
    node.recorded, node.entries = time, node.entries * kept + 1
    node.own_errors = node.own_errors * kept + abs(error)
    node.naive_errors = node.naive_errors * kept + abs(naive_error)
    node.distances = node.distances * kept + abs(error - naive_error)
    node.surprises = node.surprises * kept + min(abs(error) / width, _WILDEST)


@noinline
def open_record(plan: Plan, work: Work, index: int, place: int, count: int) -> None:
    """Start from the `count` trials. A record is news only as far as those reach further back than it."""
    node, fitted = work.nodes[index, place], work.members[index].fitted
    node.record_trust = clamp(1.25 - 2.5 * _memory(place) / fitted, 0.0, 1.0) * (count > 0)
    node.recorded = node.reviewed = 0
    node.entries = node.own_errors = node.naive_errors = node.distances = node.surprises = 0.0
    total = usual = 1e-100
    for row in range(count if node.record_trust else 0):
        trial = work.trials[row]
        width = width_of(node.widths[int(trial.error > 0)], work.terms[row]) * trial.stretch
        total += trial.emphasis
        usual += trial.emphasis * min(abs(trial.error) / width, _WILDEST)
        naive_error = trial.outcome - _naive_of(plan, work.bases[row])
        _enter(node, place, trial.target - trial.horizon, trial.error, naive_error, width)
    node.usual_surprise = usual / total


@noinline
def update_record(plan: Plan, own: Series, work: Work, index: int, place: int) -> None:
    """Enter the forecasts from after the fit whose outcomes have come. This uses the first row of `work`."""
    member, node, horizon = work.members[index], work.nodes[index, place], HORIZONS[place]
    while node.record_trust and member.fitted + node.reviewed * RECORD_STRIDE + horizon <= member.state.time:
        state = work.later[index, node.reviewed]
        node.reviewed += 1
        outcome = sample_at(member, own, index, state.time + horizon) - state.offset
        if not (state.gap or np.isnan(outcome)):
            outcome = clamp(outcome, state.levels[0] - member.reach, state.levels[0] + member.reach)
            consult_row(plan, work, index, state, horizon, 0)
            error = outcome - centre_of(plan, own, work, index, node, state, horizon, 0)
            error -= corrected(work.corrections[index, place], work.features[0])
            width = width_of(node.widths[int(error > 0)], work.terms[0])
            _enter(node, place, state.time, error, outcome - _naive_of(plan, work.bases[0]), width)


@inline
def towards_naive(plan: Plan, node: Node, bases: Floats, centre: float) -> float:
    """The move of a centre. The record does not vouch for a naive forecast that repeats a spike."""
    ratio = min((node.naive_errors + 1e-100) / (node.own_errors + 1e-100), 1e3)
    reach = _FURTHEST * node.distances / max(node.entries, 1.0)
    return float(
        node.record_trust / (1 + ratio**_DECISIVE) * clamp(_naive_of(plan, bases) - centre, -reach, reach)
    )


@inline
def width_factor(plan: Plan, node: Node) -> float:
    """Only what chance does not explain counts. Under the squared-error criterion, the width stays."""
    excess = math.log((node.surprises / node.usual_surprise + 1) / (node.entries + 1))
    chance = _CHANCE / math.sqrt(node.entries + 1)
    return math.exp((excess - clamp(excess, -chance, chance)) * node.record_trust * plan.weighted)
