"""Echoes: a channel that copies its neighbour, or itself a period ago, repeats that, not its last sample."""

import numpy as np

from streamcode.codec.channel.keys import position_of
from streamcode.codec.channel.state import Channel, Ring
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.structs import Pool, words

NEIGHBOUR = 1  # a grid's `echo`; any higher one is a period
_PROOF = 12  # changes of value that an echo must have foretold


@inline
def remember(pool: Pool, echoes: Ring, bits: int) -> None:
    words(pool)[np.uint64(echoes.at + (echoes.count & echoes.mask))] = bits
    echoes.count += 1


@inline
def _ago(pool: Pool, echoes: Ring, distance: int) -> int:
    return int(words(pool)[np.uint64(echoes.at + (echoes.count - distance & echoes.mask))])


@noinline
def expect_echo(pool: Pool, channel: Channel, before: Channel) -> None:
    """Make the echo the key that a repeat stands for."""
    distance = channel.grid.echo
    source = before.echoes if distance == NEIGHBOUR else channel.echoes
    key = _ago(pool, source, distance) if distance <= min(source.count, source.mask + 1) else 0
    channel.repeats.key, channel.repeats.position = key, position_of(channel, key)


@noinline
def find_echo(pool: Pool, channel: Channel, before: Channel) -> int:
    """The encoder's search for an echo that has held lately. Return it, or 0."""
    echoes = channel.echoes
    known = min(echoes.count, echoes.mask + 1)
    if channel.grid.echo and channel.repeats.merit > 0.25:
        return int(channel.grid.echo)
    # The neighbour has had its sample of this row, and so is one ahead.
    if before.echoes.count > echoes.count and _holds(pool, echoes, before.echoes, 1, known - 1):
        return NEIGHBOUR
    latest, tries = _ago(pool, echoes, 1), 0
    for period in range(2, known - _PROOF):
        if _ago(pool, echoes, 1 + period) == latest and _ago(pool, echoes, 2 + period) == _ago(
            pool, echoes, 2
        ):
            if _holds(pool, echoes, echoes, period, known - period):
                return period
            tries += 1
            if tries == 64:
                break
    return 0


@noinline
def _holds(pool: Pool, echoes: Ring, source: Ring, distance: int, known: int) -> bool:
    """Whether the latest samples equal those of `source` at a distance, for too long to be chance."""
    changes = 0
    for back in range(1, known):
        if _ago(pool, echoes, back) != _ago(pool, source, back + distance):
            return False
        changes += _ago(pool, echoes, back) != _ago(pool, echoes, back + 1)
        if changes >= _PROOF and back >= 64:
            return True
    return False
