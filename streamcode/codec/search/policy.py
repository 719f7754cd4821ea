"""The encoder's decisions: when to look for another grid, and which samples to keep from the model.

Decoders are told the outcome and never run this, so it may change freely.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.keys import value_at
from streamcode.codec.channel.lag_match import find_echo
from streamcode.codec.channel.state import ASIDES, RECENT, Channel
from streamcode.codec.grids.floats import FLOAT64, INTEGER, ordered, widen
from streamcode.codec.grids.grid import FIELDS
from streamcode.codec.search.survey import ordinary
from streamcode.codec.search.survey_floats import survey_floats
from streamcode.codec.search.survey_integers import survey_integers
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.simd import count, load
from streamcode.kernels.structs import Pool

FAR = 16  # widths from the centre


@inline
def observe(channel: Channel, bits: int) -> None:
    """Take note of a sample that is not a repeat."""
    policy = channel.policy
    aside = bits != 0 and count(load(channel.escapes.asides, 0, ASIDES) == bits) > 0
    if (bits != policy.latest and not aside) or policy.seen == 0:
        rose = bits > policy.latest if channel.kind == INTEGER else ordered(bits) > ordered(policy.latest)
        policy.rises += rose
        policy.falls += not rose
        policy.recent[np.uint64(policy.seen % RECENT)] = policy.latest = bits
        policy.seen += 1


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
    grid = wanted
    more, fewer = max(policy.rises, policy.falls), min(policy.rises, policy.falls)
    steady = more >= 2 * fewer + 2 if grid.stepping else more >= 3 * fewer + 4
    wanted.stepping = (
        steady and not wanted.echo and not grid.digits and not grid.wrap and channel.prior.capacity > 0
    )
    if more > 256:
        policy.rises, policy.falls = policy.rises >> 1, policy.falls >> 1
    policy.pending = False
    for index in range(FIELDS):
        policy.pending |= wanted.fields[index] != channel.grid.fields[index]
    longest = 384 if grid.digits > 15 else 1536  # the finest grids have the most to gain
    waited = policy.seen - policy.reviewed
    policy.reviewed = policy.seen
    policy.patience = 0 if policy.seen < RECENT else 4 if policy.pending else min(2 * policy.patience + 4, 64)
    policy.due = policy.seen + (min(policy.seen, 2 * RECENT) if policy.pending else min(3 * waited, longest))


@noinline
def seek_echo(pool: Pool, channel: Channel, before: Channel) -> None:
    """After a review, look for an echo too."""
    policy = channel.policy
    policy.searched, policy.wanted.echo = policy.reviewed, find_echo(pool, channel, before)
    policy.wanted.stepping &= policy.wanted.echo == 0
    policy.pending |= policy.wanted.echo != channel.grid.echo


@inline
def may_review(channel: Channel) -> bool:
    """Whether a misfit may bring a review forward. Reviews are slow, and some data never fits."""
    policy = channel.policy
    return bool(policy.seen - policy.reviewed >= policy.patience)


@noinline
def sets_aside(channel: Channel, bits: int, distance: float) -> bool:
    """Whether a sample that lies `distance` widths from the centre is a gap, a sentinel or a glitch."""
    policy = channel.policy
    if channel.kind != INTEGER and not ordinary(bits):
        return True
    upcoming = value_at(
        channel, widen(policy.upcoming, channel.kind) if channel.kind > FLOAT64 else policy.upcoming
    )
    if not channel.started:  # a fill value before the first reading
        return bool(policy.foresees and 0 < abs(upcoming) * 1e12 < abs(value_at(channel, bits)))
    if channel.width.seen < 3 or distance < FAR:
        return False
    if channel.kind == INTEGER and not channel.grid.wrap and may_review(channel):
        review(channel)  # it may have wrapped around
    if policy.foresees:
        last = value_at(channel, channel.last)
        returns = abs(upcoming - last) * 8 < abs(value_at(channel, bits) - last)
        if returns and distance > 64:
            return True
    known = False
    for aside in channel.escapes.asides:
        known |= aside == bits
    return (known or distance > 300) and not channel.escapes.was_aside
