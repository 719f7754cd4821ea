"""Trials: forecasts that a series' past would have got, as rows of `Work`; a real one is made alike."""

import numpy as np

from streamcode.forecast.direct.centres import (
    EFFECT_FEATURE,
    combine,
    set_features,
    set_input_features,
)
from streamcode.forecast.direct.experts import consult, take
from streamcode.forecast.direct.layout import (
    MOST_PERIODS,
    Member,
    Node,
    Plan,
    Series,
    State,
    Work,
)
from streamcode.forecast.direct.scales import to_scale
from streamcode.forecast.direct.spreads import (
    CONSTANT,
    DISSENT,
    EFFECT,
    ERRORS,
    HEIGHT,
    UNKNOWN,
)
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp

_JITTERS = 16
_SPREAD = 2 ** ((np.arange(_JITTERS) + 0.5) / _JITTERS - 0.5)
_LEAST_MEAN = 0.05  # of a hurdle's mean so far


@inline
def effect_at(own: Series, index: int, time: int) -> float:
    return float(own.effects[time, index]) if len(own.effects) else 0.0


@inline
def sample_at(member: Member, own: Series, index: int, time: int) -> float:
    return to_scale(member, own.values[time]) - effect_at(own, index, time)


@inline
def advance(plan: Plan, own: Series, work: Work, index: int, sample: float) -> None:
    """Give a member its next sample. A leap that is also made a period earlier or later is no glitch."""
    member, recurs = work.members[index], False
    time, leap = member.state.time + 1, abs(sample - member.state.latest)
    for season in range(plan.seasons if leap > min(member.wild, member.state.worst) else 0):
        for way in (-1, 1):
            for slip in range(-1, 2):
                other = time + way * int(plan.periods[season] + 0.5) + slip
                if other != time and 0 <= other < max(time, member.fitted):
                    recurs |= abs(sample_at(member, own, index, other) - sample) < leap / 2
    if (
        np.isnan(sample)
        and time
        and not (member.state.gap or len(own.backs))
        and work.members[0].setback < np.inf
    ):
        end = time + 1  # a gap is entered only once its end is known, and no trial starts within it
        while np.isnan(own.values[end]):
            end += 1
        member.state.bridge = (sample_at(member, own, index, end) - member.state.latest) / (end - time + 1)
    take(plan, member, work.tracks[index], sample, recurs, work.spare[0])


@inline
def mean_of(member: Member, centre: float) -> float:
    return max(centre, _LEAST_MEAN * member.mean)


@noinline
def gather(plan: Plan, own: Series, work: Work, index: int, horizon: int, growth: float, origins: int) -> int:
    """Make a trial from each origin, at horizons around a node's so as to meet every phase of a season."""
    member, count, stretches = work.members[index], 0, work.spare[1]
    for jitter in range(_JITTERS):
        stretches[jitter] = int(horizon * _SPREAD[jitter] + 0.5) if horizon > 2 else horizon
        repeats = jitter and stretches[jitter] == stretches[jitter - 1]
        stretches[_JITTERS + jitter] = (
            stretches[_JITTERS + jitter - 1] if repeats else (stretches[jitter] / horizon) ** growth
        )
    for origin in range(origins):
        state, jitter = work.origins[origin], origin * 7 % _JITTERS
        steps = int(stretches[jitter])
        steps += origin // _JITTERS * 5 % (steps // 24 + 1)
        target = state.time + steps
        if target <= member.state.time and not np.isnan(work.samples[target]):
            trial = work.trials[count]
            trial.origin, trial.horizon, trial.target = origin, steps, target
            trial.emphasis, trial.stretch = work.emphases[origin], stretches[_JITTERS + jitter]
            latest = state.levels[0]
            trial.outcome = clamp(
                work.samples[target] - state.offset, latest - member.reach, latest + member.reach
            )
            trial.width = (member.usual + state.errors[2]) * trial.stretch
            consult_row(plan, work, index, state, steps, count)
            count += 1
    return count


@inline
def consult_row(plan: Plan, work: Work, index: int, state: State, horizon: int, row: int) -> None:
    for season in range(MOST_PERIODS):
        work.terms[row, season] = 0
    consult(
        plan,
        work.members[index],
        state,
        work.tracks[index],
        work.responses[index],
        horizon,
        work.bases[row],
        work.reaches[row],
        work.slopes[row],
        work.terms[row],
    )


@inline
def centre_of(
    plan: Plan, own: Series, work: Work, index: int, node: Node, state: State, horizon: int, row: int
) -> float:
    """Combine the experts of a row, and fill in its features and the terms of its width."""
    member, features, terms = work.members[index], work.features[row], work.terms[row]
    bases, slopes = work.bases[row], work.slopes[row]
    centre, terms[DISSENT] = combine(node, bases, work.reaches[row], slopes)
    set_features(plan, state, work.tracks[index], horizon, centre, bases, slopes, features)
    terms[UNKNOWN] = set_input_features(member, own.inputs, own.backs, state.time, horizon, features)
    effect = effect_at(own, index, state.time + horizon)
    features[EFFECT_FEATURE] = effect - effect_at(own, index, state.time)
    terms[CONSTANT], terms[EFFECT] = 1.0, abs(features[EFFECT_FEATURE])
    for term in range(4):
        terms[ERRORS + term] = state.errors[term]
    terms[HEIGHT] = 0.0
    if member.least >= 0:
        terms[HEIGHT] = max(
            centre + effect + state.offset - to_scale(member, member.least if index else 0.0), 0.0
        )
    if member.surges:  # of all these, only the latest error forgets a wave that has passed
        for term in range(HEIGHT + 1):
            terms[term] *= term in (CONSTANT, ERRORS)
    return centre
