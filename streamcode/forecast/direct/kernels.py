"""What Python calls: learn each series of a panel, horizon by horizon, and write its forecasts' quantiles."""

import numpy as np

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
        if not resumes or nodes > work.members[0].nodes:
            choose_scales(own.values[:fitted], work.members, work.spare[0])
            for index in range(2):
                work.members[index].nodes = nodes
                if work.members[index].used:
                    learn(plan, own, work, index, fitted, prior, taught)
        if len(knots):
            _answer(
                plan,
                own,
                work,
                requests.origins[first:stop],
                requests.horizons[first:stop],
                knots[first:stop],
            )


@noinline
def _answer(plan: Plan, own: Series, work: Work, origins: Rows, horizons: Rows, knots: Floats) -> None:
    """Follow a learnt series to each origin in turn, and forecast from there."""
    for entry in range(len(origins)):
        last = _last_seen(own, work.members[0].state.time, origins[entry])
        for index in range(2):
            member = work.members[index]
            while member.used and member.state.time < last:
                advance(plan, own, work, index, sample_at(member, own, index, member.state.time + 1))
                since = member.state.time - member.fitted
                if since % RECORD_STRIDE == 0:
                    work.later[index, since // RECORD_STRIDE] = member.state
        predict(plan, own, work, horizons[entry] + origins[entry] - last, knots[entry])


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
