"""Learns one member: runs the experts through the series, and then fits a node for each horizon in turn.

Each node leans on the one before it, as far as its own trials are few. Where there are none, it is a copy.
"""

import math

import numpy as np

from streamcode.forecast.direct.autoregression import fit_autoregression
from streamcode.forecast.direct.centres import (
    corrected,
    fit_correction,
    weigh_experts,
)
from streamcode.forecast.direct.experts import open_experts
from streamcode.forecast.direct.layout import (
    HORIZONS,
    HURDLE,
    KNOTS,
    MOST_TRIALS,
    WIDTH_TERMS,
    Lesson,
    Node,
    Plan,
    Pool,
    Series,
    Work,
)
from streamcode.forecast.direct.records import open_record
from streamcode.forecast.direct.scales import from_scale, to_scale
from streamcode.forecast.direct.spreads import (
    CONSTANT,
    fit_hill,
    fit_hurdle,
    fit_widths,
    scale_widths,
    width_of,
)
from streamcode.forecast.direct.trials import advance, centre_of, effect_at, gather, mean_of, sample_at
from streamcode.inputs.arrays import Floats
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp

_JUDGED = np.searchsorted(KNOTS, np.array([0.15, 0.5, 0.85]) - 1e-9)
_RECENCY = 0.6  # a trial's weight grows with this power of its time
_SURGE_RECENCY = 3  # and this much more for a total that surges, whose earlier waves say little
_OVERLAP = 0.75  # trials that are this power of the horizon apart count as independent
_FEWEST_TRIALS, _FEWEST_FOR_CORRECTION = 4, 20
_OPTIMISM = (
    0.35  # errors in the trials that taught a node are too small, by this over the root of their count
)
_GROWTH_PSEUDOCOUNT = 10


@noinline
def learn(plan: Plan, own: Series, work: Work, index: int, length: int, prior: Pool, taught: Pool) -> None:
    """Learn a member from the first `length` samples."""
    member, tracks, samples = work.members[index], work.tracks[index], work.samples[:length]
    for time in range(length):
        samples[time] = sample_at(member, own, index, time)
    open_experts(plan, member, samples)
    first = min(4, length // 4)
    if plan.seasons:
        first = max(first, min(int(plan.periods[plan.seasons - 1]), length // 2))
    span, count, due = length - first, 0, 0.5
    rate = (MOST_TRIALS - 1) * (_RECENCY + 1) / (span + _RECENCY + 1)
    for time in range(length):
        advance(plan, own, work, index, samples[time])
        if first <= time < length - 1 and not member.state.gap and member.state.still < time:
            emphasis = ((time - first + 1) / span) ** _RECENCY
            density = min(rate * emphasis, 1.0)  # of the origins that are kept
            due -= density
            if due <= 0:
                work.origins[count], work.emphases[count] = member.state, emphasis / density
                if member.surges:
                    work.emphases[count] *= ((time - first + 1) / span) ** _SURGE_RECENCY
                count, due = count + 1, due + 1
    fit_autoregression(member, tracks, work.responses[index], 2 * HORIZONS[member.nodes - 1], work.spare)
    for place in range(member.nodes):
        node, known = work.nodes[index, place], prior.lessons[member.kind, place]
        growth = (known.growth + work.nodes[index, place - 1].growth) / 2 if place > 1 else known.growth
        trials = gather(plan, own, work, index, HORIZONS[place], growth, count)
        if place and trials < _FEWEST_TRIALS:
            _extrapolate(work, index, place, growth)
            continue
        node.trials = min(trials * 1.0, max(span - HORIZONS[place], 1) / HORIZONS[place] ** _OVERLAP)
        node.growth = growth
        teaches = taught.grams.shape[2] > 1
        kind, at = member.kind * teaches, place * teaches
        lesson = taught.lessons[kind, at]
        lesson.trials += node.trials
        lesson.series += 1
        weigh_experts(
            plan, member, work, trials, node, work.nodes[index, max(place - 1, 0)], known, lesson, place > 0
        )
        _learn_centre(
            plan, own, work, index, place, trials, prior.grams[member.kind, place], taught.grams[kind, at]
        )
        if member.kind == HURDLE:
            _learn_hurdle(own, work, node, trials, known, lesson)
        else:
            _learn_spread(plan, own, work, index, place, trials, known, lesson)
        open_record(plan, work, index, place, 0 if member.kind == HURDLE else trials)


@inline
def _extrapolate(work: Work, index: int, place: int, growth: float) -> None:
    work.nodes[index, place] = work.nodes[index, place - 1]
    node = work.nodes[index, place]
    node.growth, node.record_trust = growth, 0.0
    scale_widths(node, (HORIZONS[place] / HORIZONS[place - 1]) ** growth)
    for feature in range(work.corrections.shape[2]):
        work.corrections[index, place, feature] = work.corrections[index, place - 1, feature] / 2


@noinline
def _learn_centre(
    plan: Plan, own: Series, work: Work, index: int, place: int, count: int, prior: Floats, taught: Floats
) -> None:
    node, correction = work.nodes[index, place], work.corrections[index, place]
    for row in range(count):
        trial = work.trials[row]
        trial.centre = centre_of(plan, own, work, index, node, work.origins[trial.origin], trial.horizon, row)
        trial.error = trial.outcome - trial.centre
    size = len(correction)
    for feature in range(size):
        correction[feature] = prior[size, feature]
    if count and (len(taught) > 1 or node.trials >= _FEWEST_FOR_CORRECTION):
        fit_widths(plan, work, count, node, False)
        fit_correction(plan, work.members[index], work, count, node, prior[size], taught, correction)
    for row in range(count):
        trial = work.trials[row]
        trial.centre += corrected(correction, work.features[row])
        trial.error = trial.outcome - trial.centre


@noinline
def _learn_hurdle(own: Series, work: Work, node: Node, count: int, known: Lesson, lesson: Lesson) -> None:
    member = work.members[0]
    for row in range(count):
        trial = work.trials[row]
        trial.centre = mean_of(member, trial.centre + effect_at(own, 0, trial.target))
        trial.outcome = to_scale(member, own.values[trial.target])
    fit_hurdle(work, count, node, member.clump)
    fit_hill(work, count, node, known, lesson, True)


@noinline
def _learn_spread(
    plan: Plan, own: Series, work: Work, index: int, place: int, count: int, known: Lesson, lesson: Lesson
) -> None:
    member, node = work.members[index], work.nodes[index, place]
    if count:
        fit_widths(plan, work, count, node, True)
        scale_widths(node, 1 + _OPTIMISM / math.sqrt(node.trials + 1))
    else:
        node.size = max(member.usual, 1e-13)
        for side in range(2):
            for term in range(WIDTH_TERMS):
                node.widths[side, term] = node.size * (term == CONSTANT)
    fit_hill(work, count, node, known, lesson, False)
    if member.surges:  # that a wave once outran its forecasts does not say that it will again
        middle = node.hill[len(KNOTS) // 2]
        for knot in range(len(KNOTS)):
            node.hill[knot] -= middle
    node.loss = _loss(own, work, index, node, count)
    if place:
        steps = math.log(HORIZONS[place] / HORIZONS[place - 1])
        growth = math.log(node.size / work.nodes[index, place - 1].size) / steps
        lesson.growth += clamp(growth, -1, 2) * node.trials
        change = (node.growth - growth) * _GROWTH_PSEUDOCOUNT / (node.trials + _GROWTH_PSEUDOCOUNT)
        scale_widths(node, math.exp(change * steps))
        node.growth = clamp(growth + change, 0, 1)


@inline
def _loss(own: Series, work: Work, index: int, node: Node, count: int) -> float:
    """Judge a node in the series' own units, in which members can be compared."""
    member, total = work.members[index], 1e-12
    for row in range(count):
        trial = work.trials[row]
        effect = effect_at(own, index, trial.target) + work.origins[trial.origin].offset
        outcome = own.values[trial.target]
        for knot in _JUDGED:
            z = node.hill[knot]
            width = width_of(node.widths[int(z > 0)], work.terms[row]) * trial.stretch
            said = max(
                from_scale(member, trial.centre + effect + width * z), 0.0 if member.least >= 0 else -np.inf
            )
            miss = clamp((outcome - said) / member.unit, -1e3, 1e3)
            total += trial.emphasis * miss * (KNOTS[knot] - (miss < 0))
    return math.log(total)
