"""One forecast's quantiles: between the two nearest nodes, and averaged over the members by their losses."""

import math

from streamcode.forecast.direct.centres import (
    corrected,
)
from streamcode.forecast.direct.jumps import chance_of_return
from streamcode.forecast.direct.layout import (
    HORIZONS,
    HURDLE,
    KNOTS,
    Plan,
    Series,
    Work,
)
from streamcode.forecast.direct.records import towards_naive, update_record, width_factor
from streamcode.forecast.direct.scales import from_scale
from streamcode.forecast.direct.spreads import (
    chance_of_more,
    width_of,
)
from streamcode.forecast.direct.trials import centre_of, consult_row, effect_at, mean_of
from streamcode.inputs.arrays import Floats
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp

_DECISIVE = 3.0  # times the root of the trials: the log odds of a member, for each nat that it leads by
_SHORTEST_STALL = 12


@noinline
def predict(plan: Plan, own: Series, work: Work, horizon: int, knots: Floats) -> None:
    """Write the chance of a hurdle's 0, and then the quantiles of the rest."""
    far, upper = min(horizon + work.members[0].state.gap, HORIZONS[-1]), 0
    while HORIZONS[upper] < far:
        upper += 1
    lower, nearness = upper, 1.0
    if HORIZONS[upper] > far:
        lower = upper - 1
        nearness = math.log(far / HORIZONS[lower]) / math.log(HORIZONS[upper] / HORIZONS[lower])
    share = 0.0  # of the logarithm
    if work.members[1].used:
        lead = _lead(work, upper) * nearness + _lead(work, lower) * (1 - nearness)
        share = 1 / (1 + math.exp(clamp(-lead, -30, 30)))
    state = work.members[0].state
    lowest = max(own.values[state.time - state.gap] - work.members[0].setback, -1e300)
    for knot in range(len(knots)):
        knots[knot] = 0
    for index in range(1 + work.members[1].used):
        member, scaled = work.members[index], work.spare[1]
        for place in range(lower, upper + 1):
            update_record(plan, own, work, index, place)
        consult_row(plan, work, index, member.state, horizon, 0)
        shift, back = member.state.shift, chance_of_return(member.state, horizon)
        for knot in range(len(KNOTS)):  # the quantiles on the side of the old level go back to it
            scaled[knot] = -shift if (KNOTS[knot] if shift > 0 else 1 - KNOTS[knot]) < back else 0.0
        for place in range(lower, upper + 1):
            part = nearness if place == upper else 1 - nearness
            knots[0] += part * _add_node(plan, own, work, index, place, horizon, part, scaled)
        # A series that has never been negative is bent to stay above 0, or if it is often 0, cut off there.
        # One that is rarely 0 is bent from its least other value, which rounding would not take to 0.
        middle = max(from_scale(member, scaled[len(KNOTS) // 2]), member.floor / 8)
        knee = min(member.floor / (2 if member.least else 1), middle / 2)
        for knot in range(len(KNOTS)):
            value = from_scale(member, scaled[knot])
            if member.least >= 0 and value < knee:
                value = knee * (knee / (2 * knee - value)) if knee > 0 else 0.0
            knots[1 + knot] += (share if index else 1 - share) * clamp(value, lowest, 1e300)


@inline
def _lead(work: Work, place: int) -> float:
    plain, logarithm = work.nodes[0, place], work.nodes[1, place]
    return float((plain.loss - logarithm.loss) * _DECISIVE * math.sqrt(plain.trials))


@noinline
def _add_node(
    plan: Plan, own: Series, work: Work, index: int, place: int, horizon: int, part: float, scaled: Floats
) -> float:
    """Add a `part` of a node's quantiles to `scaled`, and return its chance of a hurdle's 0."""
    member, node = work.members[index], work.nodes[index, place]
    state, chance = member.state, 1.0
    centre = centre_of(plan, own, work, index, node, state, horizon, 0)
    centre += corrected(work.corrections[index, place], work.features[0])
    centre += towards_naive(plan, node, work.bases[0], centre)
    stuck = state.still > max(2 * state.stillest, plan.periods[0], _SHORTEST_STALL)
    centre = (state.latest if stuck and member.kind != HURDLE else centre + state.offset) + effect_at(
        own, index, state.time + horizon
    )
    if member.kind == HURDLE:
        mean, centre = mean_of(member, centre), 0.0
        chance = chance_of_more(mean, node.clump)
        below = above = mean / chance
    else:
        below, above = width_of(node.widths[0], work.terms[0]), width_of(node.widths[1], work.terms[0])
        factor = width_factor(plan, node)
        below, above = below * factor, above * factor
    for knot in range(len(KNOTS)):
        z = node.hill[knot]
        scaled[knot] += part * (centre + z * (above if z > 0 else below))
    return 1 - chance
