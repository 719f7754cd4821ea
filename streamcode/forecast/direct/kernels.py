"""What Python calls: learn each series of a panel, horizon by horizon, and write its forecasts' quantiles."""

import numpy as np

from streamcode.forecast.direct.counters import follow, open_counter, to_readings
from streamcode.forecast.direct.layout import (
    HORIZONS,
    RECORD_STRIDE,
    Panel,
    Plan,
    Pool,
    Requests,
    Series,
    Structs,
    Work,
)
from streamcode.forecast.direct.learning import learn
from streamcode.forecast.direct.prediction import predict
from streamcode.forecast.direct.scales import choose_scales
from streamcode.forecast.direct.trials import advance, sample_at
from streamcode.inputs.arrays import Floats, Rows
from streamcode.kernels.jit import bare_kernel, inline, noinline


@bare_kernel
def run(
    plans: Structs,
    panel: Panel,
    work: Work,
    prior: Pool,
    taught: Pool,
    chosen: Rows,
    resumes: bool,
    requests: Requests,
    knots: Floats,
) -> None:
    """Learn the `chosen` series in turn, and write a row of `knots` for each of their requests.

    With no rows of `knots`, only add to what has been `taught`. If it `resumes`, `work` may hold the series.
    """
    plan = plans[0]
    for series in chosen:
        start, fitted = panel.starts[series], panel.fitted[series]
        effects = panel.effects[panel.effect_starts[series] :]
        own = Series(panel.values[start:], effects, panel.inputs[start:], panel.backs)
        first, stop = requests.starts[series], requests.starts[series + 1]
        nodes = _nodes_for(own.values, requests.origins[first:stop], requests.horizons[first:stop])
        fitted = _last_seen(own, 0, fitted - 1) + 1
        values, learns = own.values, not resumes or nodes > work.members[0].nodes
        if learns:
            open_counter(work.counters[0], values[:fitted], plan.periods[: plan.seasons], work.totals)
        if work.counters[0].used:
            own = Series(work.totals, effects, own.inputs, own.backs)
        if learns:
            choose_scales(own.values[:fitted], work.members, work.spare[0])
            for index in range(2):
                work.members[index].nodes = nodes
                if work.members[index].used:
                    learn(plan, own, work, index, fitted, prior, taught)
        if len(knots):
            _answer(
                plan,
                own,
                values,
                work,
                requests.origins[first:stop],
                requests.horizons[first:stop],
                knots[first:stop],
            )


@noinline
def _answer(
    plan: Plan, own: Series, values: Floats, work: Work, origins: Rows, horizons: Rows, knots: Floats
) -> None:
    """Follow a learnt series to each origin in turn, and forecast from there. It has these raw `values`."""
    counter = work.counters[0]
    for entry in range(len(origins)):
        if counter.used:
            follow(counter, values[: origins[entry] + 1], plan.periods[: plan.seasons], work.totals)
        last = _last_seen(own, work.members[0].state.time, origins[entry])
        for index in range(2):
            member = work.members[index]
            while member.used and member.state.time < last:
                advance(plan, own, work, index, sample_at(member, own, index, member.state.time + 1))
                since = member.state.time - member.fitted
                if since % RECORD_STRIDE == 0:
                    work.later[index, since // RECORD_STRIDE] = member.state
        horizon = horizons[entry] + origins[entry] - last
        predict(plan, own, work, horizon, knots[entry])
        if counter.used:
            to_readings(counter, horizon, knots[entry, 1:], work.spare[0])


@noinline
def _last_seen(own: Series, first: int, last: int) -> int:
    """The last row from `first` to `last` with news. A gap after it only makes the horizon longer."""
    while last > first and np.isnan(own.values[last]) and not len(own.backs):
        last -= 1
    return last


@inline
def _nodes_for(values: Floats, origins: Rows, horizons: Rows) -> int:
    """How many nodes reach as far as the forecasts do from their last known samples."""
    time = known = nodes = 0
    for entry in range(len(origins)):
        while time < origins[entry]:
            time += 1
            known = known if np.isnan(values[time]) else time
        while nodes < len(HORIZONS) - 1 and HORIZONS[nodes] < time - known + horizons[entry]:
            nodes += 1
    return nodes + 1
