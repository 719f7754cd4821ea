"""Codes a value that has been seen before, under prior x hill, for as long as that saves bits."""

from typing import NamedTuple

import numpy as np

from streamcode.codec.adaptive import code_bit, learn_bit, probability
from streamcode.codec.channel_state import NOVELTY_CONTEXTS
from streamcode.codec.rangecoder import Data, narrow, target
from streamcode.jit import State, inline
from streamcode.model.prior import LANES, expose, find, rank, tally, weigh
from streamcode.scalars import log2
from streamcode.state import Pool
from streamcode.vectors import convert, count, lane, load, running_total, total

_REACH = 10.0  # the window holds the values within this many widths of the centre,
_MOST = 128  # but no more than this many on either side
_TOTAL_BITS = 30
_TRIAL = 512


class Window(NamedTuple):
    """The values of the prior that lie near the centre."""

    first: int
    stop: int
    weight: float  # their sum, or 0 if there are none
    context: int  # for the flag that says "a new value"


@inline
def window_of(coder: State, pool: Pool, channel: State, centre: float) -> Window:
    prior, repeats, width = channel.prior, channel.repeats, channel.spread
    first, stop = 0, prior.size + 0
    if stop > 2 * LANES:
        middle = rank(prior, pool, centre)
        first = max(min(rank(prior, pool, centre - _REACH * width), middle - 8), middle - _MOST, 0)
        stop = min(max(rank(prior, pool, centre + _REACH * width), middle + 8), middle + _MOST, stop)
    weight, novelty = weigh(prior, pool, (first, stop), centre, width, (repeats.flagged, repeats.key), coder)
    context = min(max(int(-1.5 * log2(novelty) + 0.7), 0), NOVELTY_CONTEXTS // 2 - 1)
    return Window(
        first, stop, weight if 1e-30 < weight < 1e30 else 0.0, 2 * context + channel.novelty.was_new
    )


@inline
def index_of(pool: Pool, prior: State, position: float, key: int) -> int:
    return find(prior, pool, rank(prior, pool, position), position, key)


@inline
def code_seen(coder: State, data: Data, channel: State, window: Window, index: int) -> int:
    """Code the index of a value in the window, or -1 for any other value."""
    if code_bit(
        coder, data, channel.novelty.chances, window.context, not window.first <= index < window.stop
    ):
        return -1
    length, index = window.stop - window.first, index - window.first
    scale, unit = ((1 << _TOTAL_BITS) - 4096) / window.weight, coder.range >> np.uint64(_TOTAL_BITS)
    share, first, at = target(coder, unit) if coder.decoding else 0, 0, 0
    while True:
        shares = convert(load(coder.weights, at, LANES) * scale, np.int32) + 1
        sum = total(shares)
        if at + LANES >= length or (share < first + sum if coder.decoding else index < at + LANES):
            break
        first, at = first + sum, at + LANES
    stops = running_total(shares)
    if coder.decoding:
        index = min(at + min(count(stops <= min(share - first, 1 << _TOTAL_BITS)), LANES - 1), length - 1)
    size = lane(shares, index - at)
    narrow(coder, data, unit, first + lane(stops, index - at) - size, size)
    return window.first + index


@inline
def learn_seen(coder: State, pool: Pool, channel: State, window: Window, index: int, flagged: bool) -> float:
    """Learn from a value's index, -1 if it is new. Return the probability that the prior gave that."""
    novelty, new = channel.novelty, not window.first <= index < window.stop
    likelihood = 1.0
    if window.weight:
        likelihood = probability(novelty.chances, window.context, new)
        if not flagged:
            learn_bit(novelty.chances, window.context, new)
        if not new:
            likelihood *= coder.weights[np.uint64(index - window.first)] / window.weight + 1e-9
            expose(channel.prior, pool, (window.first, window.stop), window.weight, coder)
    if index >= 0:
        tally(channel.prior, pool, index)
    novelty.was_new = new
    return likelihood


@inline
def judge(novelty: State, saving: float) -> None:
    """Count the bits that the prior saved on a sample, and put it to sleep if it keeps failing to."""
    novelty.merit += saving - novelty.merit * (1 / 256) + 1e-30
    novelty.due += 1
    if novelty.due >= _TRIAL:
        novelty.due = 0
        if novelty.merit < 0:
            novelty.naps = min(novelty.naps + 1, 9)
            novelty.awake, novelty.due = novelty.naps < 2, -(_TRIAL << novelty.naps) * (novelty.naps >= 2)
        else:
            novelty.naps = 0
