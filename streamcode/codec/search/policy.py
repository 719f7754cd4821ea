"""The encoder's decisions: when to look for another grid, and which samples to keep from the model.

The step reaches them through channel/hooks.py. Decoders are told the outcome and never run this, so it may
change freely. The thresholds were tuned on the benchmark recordings.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel import hooks
from streamcode.codec.channel.hooks import FAR, Hooks, address_of, is_known_outlier, observe
from streamcode.codec.channel.keys import value_at
from streamcode.codec.channel.lag_match import NEIGHBOUR, ago
from streamcode.codec.channel.state import RECENT, Channel, Ring
from streamcode.codec.grids.floats import FLOAT64, INTEGER, ordinary, widen
from streamcode.codec.grids.grid import FIELDS
from streamcode.codec.search.survey import survey_integers
from streamcode.codec.search.survey_floats import survey_floats
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.structs import Pool

_PROOF = 12  # changes of value that a lag must have foretold


@noinline
def look_ahead(channel: Channel, column: NDArray[np.int64], row: int) -> None:
    """Review on the samples to come, of which there may be too few to tell more than those gone by."""
    policy = channel.policy
    seen, latest = policy.seen, policy.latest
    for bits in column[row : row + 8 * RECENT]:
        observe(channel, widen(bits, channel.kind) if channel.kind > FLOAT64 else bits)
        if policy.seen == seen + RECENT:
            break
    review(channel)
    policy.latest = latest


@noinline
def review(channel: Channel) -> None:
    """Choose the grid to announce at the next chance, and when to review again."""
    policy = channel.policy
    held, wanted = min(policy.seen, RECENT), policy.wanted
    if channel.kind == INTEGER:
        survey_integers(policy.recent, held, wanted)
    else:
        survey_floats(policy.recent, held, policy)
    # Times and counters go one way, and their steps recur where their values never do.
    more, fewer = max(policy.rises, policy.falls), min(policy.rises, policy.falls)
    steady = more >= 2 * fewer + 2 if wanted.stepping else more >= 3 * fewer + 4
    wanted.stepping = (
        steady and not wanted.lag and not wanted.digits and not wanted.wrap and channel.prior.capacity > 0
    )
    if more > 256:
        policy.rises, policy.falls = policy.rises >> 1, policy.falls >> 1
    policy.pending = False
    for index in range(FIELDS):
        policy.pending |= wanted.fields[index] != channel.grid.fields[index]
    longest = 384 if wanted.digits > 15 else 1536  # the finest grids have the most to gain
    waited = policy.seen - policy.reviewed
    policy.reviewed = policy.seen
    policy.patience = 0 if policy.seen < RECENT else 4 if policy.pending else min(2 * policy.patience + 4, 64)
    policy.due = policy.seen + (min(policy.seen, 2 * RECENT) if policy.pending else min(3 * waited, longest))


@noinline
def reconsider(pool: Pool, channel: Channel, before: Channel) -> None:
    """Review the grid if that is due and, after any review, look for a lag too."""
    policy = channel.policy
    if policy.seen >= policy.due:
        review(channel)
    if policy.searched != policy.reviewed and channel.prior.capacity:
        policy.searched, policy.wanted.lag = policy.reviewed, _find_lag(pool, channel, before)
        policy.wanted.stepping &= policy.wanted.lag == 0
        policy.pending |= policy.wanted.lag != channel.grid.lag


@noinline
def _find_lag(pool: Pool, channel: Channel, before: Channel) -> int:
    """Search for a lag that has matched lately. Return it, or 0."""
    history = channel.history
    known = min(history.count, history.mask + 1)
    if channel.grid.lag and channel.repeats.merit > 0.25:
        return channel.grid.lag
    # The neighbour has had its sample of this row, and so is one ahead.
    if before.history.count > history.count and _holds(pool, history, before.history, 1, known - 1):
        return NEIGHBOUR
    latest, second, tries = ago(pool, history, 1), ago(pool, history, 2), 0
    for period in range(2, known - _PROOF):
        if ago(pool, history, 1 + period) == latest and ago(pool, history, 2 + period) == second:
            if _holds(pool, history, history, period, known - period):
                return period
            tries += 1
            if tries == 64:
                break
    return 0


@noinline
def _holds(pool: Pool, history: Ring, source: Ring, distance: int, known: int) -> bool:
    """Whether the latest samples equal those of `source` at a distance, for too long to be chance."""
    changes = 0
    for back in range(1, known):
        if ago(pool, history, back) != ago(pool, source, back + distance):
            return False
        changes += ago(pool, history, back) != ago(pool, history, back + 1)
        if changes >= _PROOF and back >= 64:
            return True
    return False


@noinline
def note_misfit(channel: Channel, bits: int) -> None:
    """Review early after a sample that escaped, and is no known outlier."""
    if not channel.policy.pending and may_review(channel) and (channel.kind == INTEGER or ordinary(bits)):
        review(channel)


@inline
def may_review(channel: Channel) -> bool:
    """Whether a misfit may bring a review forward. Reviews are slow, and some data never fits."""
    policy = channel.policy
    return policy.seen - policy.reviewed >= policy.patience


@noinline
def is_outlier(channel: Channel, bits: int, distance: float) -> bool:
    """Whether a sample that lies `distance` widths from the centre is a gap, a sentinel or a glitch."""
    policy, kind = channel.policy, channel.kind
    if kind != INTEGER and not ordinary(bits):
        return True
    upcoming = value_at(channel, widen(policy.upcoming, kind) if kind > FLOAT64 else policy.upcoming)
    if not channel.started:  # a fill value before the first reading
        return policy.has_upcoming and 0 < abs(upcoming) * 1e12 < abs(value_at(channel, bits))
    if channel.width.seen < 3 or distance < FAR:
        return False
    if channel.kind == INTEGER and not channel.grid.wrap and may_review(channel):
        review(channel)  # it may have wrapped around
    if policy.has_upcoming:
        last = value_at(channel, channel.last)
        returns = abs(upcoming - last) * 8 < abs(value_at(channel, bits) - last)
        if returns and distance > 64:
            return True
    return (is_known_outlier(channel, bits) or distance > 300) and not channel.escapes.was_outlier


_look_ahead_at = address_of(look_ahead, hooks.LOOK_AHEAD)
_reconsider_at = address_of(reconsider, hooks.RECONSIDER)
_note_misfit_at = address_of(note_misfit, hooks.NOTE_MISFIT)
_is_outlier_at = address_of(is_outlier, hooks.IS_OUTLIER)


@bare_kernel
def _addresses() -> tuple[int, int, int, int]:
    return _look_ahead_at(), _reconsider_at(), _note_misfit_at(), _is_outlier_at()


@cache
def policy_hooks() -> Hooks:
    """The table that makes the step encode under this policy."""
    return np.array(_addresses(), np.int64)
