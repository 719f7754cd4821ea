"""Lag matching, as in LZ77 with one distance: a repeat may stand for an earlier sample, not the last one.

It serves a channel that copies its neighbour, or itself a period ago. The lag is a field of the grid.
"""

import numpy as np

from streamcode.codec.channel.keys import position_of
from streamcode.codec.channel.state import Channel, Ring
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.structs import Pool, words

NEIGHBOUR = 1  # a grid's `lag`; any higher one is a period


@inline
def remember(pool: Pool, history: Ring, bits: int) -> None:
    """Add a sample to a channel's `history`."""
    words(pool)[np.uint64(history.at + (history.count & history.mask))] = bits
    history.count += 1


@inline
def ago(pool: Pool, history: Ring, distance: int) -> int:
    """The sample that came `distance` samples ago; 1 is the latest."""
    return int(words(pool)[np.uint64(history.at + (history.count - distance & history.mask))])


@noinline
def expect_match(pool: Pool, channel: Channel, before: Channel) -> None:
    """Make the sample at the grid's lag the key that a repeat stands for."""
    distance = channel.grid.lag
    source = before.history if distance == NEIGHBOUR else channel.history
    key = ago(pool, source, distance) if distance <= min(source.count, source.mask + 1) else 0
    channel.repeats.key, channel.repeats.position = key, position_of(channel, key)
