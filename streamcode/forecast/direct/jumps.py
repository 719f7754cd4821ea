"""Tells glitches and changes of level from a series' usual moves, before the experts see a sample.

A glitch is left out. A new level goes into an offset, so that the experts see the series carry on as before,
and neither a slow level nor a trend nor a seasonal profile is upset by it. A new level may yet prove a burst.
"""

import numpy as np

from streamcode.forecast.direct.layout import HURDLE, Member, Plan, State
from streamcode.kernels.jit import inline, noinline

_SETTLED = 32  # samples, before which no level counts as new
_MOST_DOUBTED = 2  # samples in a row; the first may have caught a change of level half way
_BURST = 8  # steps, after which a new level is as likely as not to be for good


@inline
def open_jumps(member: Member) -> None:
    state = member.state
    state.gap, state.still, state.stillest, state.doubted = 0, 0, 0, 0
    state.shift, state.shifted, state.believed, state.bridge = 0.0, 0, 0, np.nan
    state.offset, state.worst, state.lowest, state.highest = 0.0, 0.0, np.inf, -np.inf


@noinline
def screen(plan: Plan, member: Member, sample: float, expected: float, recurs: bool) -> float:
    """What the experts are to take for a sample, which `recurs` if the like of it lies a period away."""
    state, before = member.state, member.state.latest
    if np.isnan(sample):
        state.gap += 1
        return expected
    if sample != before:
        state.stillest, state.still = max(state.stillest, state.still), -1
    state.latest, state.gap, state.still = sample, 0, state.still + 1
    if member.kind == HURDLE:
        return min(sample, member.reach)
    jump, reach = sample - state.offset - expected, 2 * state.worst
    if abs(jump) > reach and abs(jump + state.offset) < abs(state.offset) / 2:  # back at the old level
        jump, state.offset, state.shift = jump + state.offset, 0.0, 0.0
    settled = state.time > max(_SETTLED, 1.5 * plan.periods[max(plan.seasons - 1, 0)])
    new = (
        settled and abs(jump) > reach and not state.lowest - reach / 2 <= sample <= state.highest + reach / 2
    )
    wild = abs(jump) > member.wild and abs(sample - before) > member.wild
    if new and state.doubted and abs(sample - before) < abs(jump) / 4:
        state.shift, state.shifted = jump - (sample - before) / 2, state.believed + 1
        jump, state.offset = jump - state.shift, state.offset + state.shift
    elif not recurs and state.doubted < (_MOST_DOUBTED if new else int(wild)):
        state.doubted += 1
        return expected
    state.believed, state.bridge = state.time, np.nan
    state.doubted, state.worst = 0, max(state.worst, abs(jump))
    state.lowest, state.highest = min(state.lowest, sample), max(state.highest, sample)
    return sample - state.offset


@inline
def chance_of_return(state: State, horizon: int) -> float:
    """That the last new level is a burst, and ends within `horizon` steps, by the Lindy effect."""
    age = state.time - state.shifted + 1
    return float(_BURST / (_BURST + age) * horizon / (horizon + age))
