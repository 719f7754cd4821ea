"""One step of a channel's model and coder, and the loop that runs it over a block of rows.

A sample is a repeat, a value seen before, or a fresh one; each stage is asked only while it pays. Both
directions run this one body, so they cannot drift apart, and no coefficients travel.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.fresh import code_fresh
from streamcode.codec.channel.hooks import (
    LOOK_AHEAD,
    RECONSIDER,
    Hooks,
    call_look_ahead,
    call_reconsider,
    observe,
    start_payload,
)
from streamcode.codec.channel.keys import key_of, position_of, sample_of, value_at
from streamcode.codec.channel.lag_match import expect_match, remember
from streamcode.codec.channel.learning import learn_sample, observe_hill, predict_sample
from streamcode.codec.channel.repeats import code_repeat, note_repeat
from streamcode.codec.channel.seen import code_known, learn_known
from streamcode.codec.channel.state import Channel, channel_at, channel_size, open_channel
from streamcode.codec.entropy.rangecoder import Data, RangeCoder, finish
from streamcode.codec.grids.floats import FLOAT64, INTEGER, ordinary, shorten, widen
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.scalars import prefetch
from streamcode.kernels.structs import Pool, words
from streamcode.model.centre import publish
from streamcode.model.width import TINY

FIRST_MARKER = 0xFE  # no payload coded here starts with this byte or a higher one
_AHEAD = 32  # rows that are fetched early, since steps come too slowly for the CPU to see a stream
Block = NDArray[np.int64]  # channels x rows: integers, and the bits of floats


@noinline
def code_sample(coder: RangeCoder, data: Data, pool: Pool, at: int, bits: int) -> int:
    """Code a sample of the channel that lies at `at` in the pool, and return it.

    `bits` is the encoder's sample: an integer, or the bits of a float. `start_payload` must have started the
    `coder` on `data`.
    """
    return _step(coder, data, pool, at, bits)


@inline
def _step(coder: RangeCoder, data: Data, pool: Pool, at: int, bits: int) -> int:
    """`code_sample`, for a loop that calls it from one place and so can spare the call."""
    channel = channel_at(pool, at)
    before, repeats = channel_at(pool, channel.before), channel.repeats
    key, keyed = 0, False
    if channel.grid.lag and channel.prior.capacity:
        expect_match(pool, channel, before)
    if not coder.decoding:
        bits = widen(bits, channel.kind) if channel.kind > FLOAT64 else bits
        key, keyed = key_of(channel, bits)
    row = before.repeats.row
    if repeats.flagged and code_repeat(coder, data, repeats, row, keyed and key == repeats.key):
        bits, step = sample_of(channel, repeats.key), 0.0
        if channel.grid.stepping:
            channel.last, step = bits, repeats.position
        elif channel.grid.lag and (channel.kind == INTEGER or ordinary(bits)):
            channel.last = bits
        publish(channel.centre, before.centre, step)
        note_repeat(repeats, row, True, False)
        channel.recent_error = TINY
    else:
        if not coder.decoding:
            observe(channel, bits)
            policy = channel.policy
            if policy.seen >= policy.due or (policy.searched != policy.reviewed and channel.prior.capacity):
                call_reconsider(coder.hooks[RECONSIDER], (pool, channel, before))
            keyed &= not policy.pending  # a new grid can be announced only with a fresh value
        bits = _code_change(coder, data, pool, channel, bits, (key, keyed))
    if channel.prior.capacity:
        remember(pool, channel.history, bits)
    return shorten(bits, channel.kind) if channel.kind > FLOAT64 else bits


@inline
def _code_change(
    coder: RangeCoder, data: Data, pool: Pool, channel: Channel, bits: int, given: tuple[int, bool]
) -> int:
    """Code a sample that is no repeat. `given` is the encoder's key for it, and whether it has one."""
    before = channel_at(pool, channel.before)
    prior, novelty, repeats = channel.prior, channel.novelty, channel.repeats
    neighbour = before.recent_error + TINY
    predict_sample(pool, channel, before, neighbour)
    centre = channel.predicted + (0.0 if channel.grid.stepping else value_at(channel, channel.last))
    index, active = -1, novelty.active
    if active:
        index = code_known(coder, data, pool, channel, centre, given)
    if index >= 0:
        key, keyed = words(pool)[np.uint64(prior.keys + index)], True
        bits, position, unit = sample_of(channel, key), pool[np.uint64(prior.positions + index)], channel.unit
        # While the prior is far ahead, one sample in four is enough to compare it with the hill.
        compared = novelty.merit < 64 or channel.width.turn & 3 == 0
        likelihood = observe_hill(channel, position - centre, unit) if compared else -1.0
        channel.escapes.was_outlier = False
    else:
        bits, likelihood, unit = code_fresh(coder, data, channel, centre, bits)
        channel.unit = unit
        key, keyed = key_of(channel, bits)
        position = position_of(channel, key)
    outlier = channel.escapes.was_outlier
    if not active:
        novelty.due += 1
        novelty.active = novelty.due == 0
    elif keyed and not outlier:
        learn_known(coder, pool, channel, (position, key), index, likelihood)
    if prior.capacity:
        adjacent = abs(position - repeats.position) < 1.5 * unit
        note_repeat(repeats, before.repeats.row, keyed and key == repeats.key, adjacent)
        if keyed:
            repeats.key, repeats.position = key, position
    step = 0.0
    if not outlier:
        if channel.started:
            step = learn_sample(pool, channel, bits, neighbour, unit)
        channel.last, channel.started = bits, True
    publish(channel.centre, before.centre, step)
    return bits


@noinline
def code_rows(
    coder: RangeCoder, data: Data, pool: Pool, first: int, size: int, block: Block, stop: int, limit: int
) -> int:
    """Code the rows before `stop`; the encoder may look at later ones. Channel c lies at `first + c * size`.

    Return the number of rows that were done before the payload passed `limit` bytes.
    """
    channels, rows = block.shape
    for row in range(stop):
        for index in range(channels):
            at = first + index * size
            channel, before = channel_at(pool, at), coder.at
            if not coder.decoding:
                policy = channel.policy
                changes = block[index, row] != block[index, row - 1]
                if (policy.seen + 1 >= policy.due and changes) or policy.seen == 0:
                    call_look_ahead(coder.hooks[LOOK_AHEAD], (channel, block[index], row))
                policy.has_upcoming = row + 1 < rows
                policy.upcoming = block[index, min(row + 1, rows - 1)]
            prefetch(block, 8 * (index * rows + row + _AHEAD))
            bits = _step(coder, data, pool, at, 0 if coder.decoding else block[index, row])
            if coder.decoding:
                block[index, row] = bits
                channel.bytes += coder.at - before
        if coder.at >= limit:
            return row
    return stop


@bare_kernel
def open_rows(pool: Pool, plan: int, kinds: NDArray[np.int64], gains: NDArray[np.int64]) -> int:
    """Open a channel of each kind, linked in a ring, if the pool has room. Return the size of one."""
    size, channels = channel_size(plan), len(kinds)
    for index in range(channels if len(pool) >= channels * size else 0):
        open_channel(pool, index * size, plan, kinds[index], (index - 1) % channels * size)
        channel_at(pool, index * size).policy.gain = gains[index]
    return size


@bare_kernel
def code_payload(
    coders: NDArray[np.void], data: Data, pool: Pool, block: Block, stop: int, limit: int, hooks: Hooks
) -> tuple[int, int]:
    """Code rows as one payload, in the direction that `hooks` gives.

    Return the rows done, as `code_rows` does, and the encoder's bytes.
    """
    coder = coders[0]
    start_payload(coder, data, hooks)
    coder.range = np.uint64(FIRST_MARKER) << np.uint64(56)
    done = code_rows(coder, data, pool, 0, len(pool) // len(block), block, stop, limit)
    return done, 0 if coder.decoding else finish(coder, data)
