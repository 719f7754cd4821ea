"""One step of a channel's model and coder, which both directions call.

A sample is a repeat, a value seen before, or a fresh one; each stage is asked only while it pays.
"""

import numpy as np

from streamcode.codec.channel.fresh import code_fresh
from streamcode.codec.channel.keys import key_of, position_of, sample_of, value_at
from streamcode.codec.channel.lag_match import expect_echo, remember
from streamcode.codec.channel.learning import foresee, learn_sample, observe_hill
from streamcode.codec.channel.repeats import code_repeat, note_repeat
from streamcode.codec.channel.seen import code_known, learn_known
from streamcode.codec.channel.state import Channel, channel_at
from streamcode.codec.entropy.rangecoder import Data, RangeCoder
from streamcode.codec.grids.floats import FLOAT64, INTEGER, shorten, widen
from streamcode.codec.search.policy import observe, review, seek_echo
from streamcode.codec.search.survey import ordinary
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.structs import Pool, words
from streamcode.model.centre import publish
from streamcode.model.width import TINY


@noinline
def code_sample(coder: RangeCoder, data: Data, pool: Pool, at: int, bits: int) -> int:
    """Code a sample of the channel that lies at `at`: an integer, or the bits of a float."""
    return step_sample(coder, data, pool, at, bits)


@inline
def step_sample(coder: RangeCoder, data: Data, pool: Pool, at: int, bits: int) -> int:
    """`code_sample`, for a loop that calls it from one place and so can spare the call."""
    channel = channel_at(pool, at)
    before, repeats = channel_at(pool, channel.before), channel.repeats
    key, keyed = 0, False
    if channel.grid.echo and channel.prior.capacity:
        expect_echo(pool, channel, before)
    if not coder.decoding:
        bits = widen(bits, channel.kind) if channel.kind > FLOAT64 else bits
        key, keyed = key_of(channel, bits)
    row = before.repeats.row
    if repeats.flagged and code_repeat(coder, data, repeats, row, keyed and key == repeats.key):
        bits, step = sample_of(channel, repeats.key), 0.0
        if channel.grid.stepping:
            channel.last, step = bits, repeats.position
        elif channel.grid.echo and (channel.kind == INTEGER or ordinary(bits)):
            channel.last = bits
        publish(channel.centre, before.centre, step)
        note_repeat(repeats, row, True, False)
        channel.unrest = TINY
    else:
        if not coder.decoding:
            observe(channel, bits)
            if channel.policy.seen >= channel.policy.due:
                review(channel)
            if channel.policy.searched != channel.policy.reviewed and channel.prior.capacity:
                seek_echo(pool, channel, before)
            keyed &= not channel.policy.pending  # a new grid can be announced only with a fresh value
        bits = _code_change(coder, data, pool, channel, before, bits, (key, keyed))
    if channel.prior.capacity:
        remember(pool, channel.echoes, bits)
    return shorten(bits, channel.kind) if channel.kind > FLOAT64 else bits


@inline
def _code_change(
    coder: RangeCoder,
    data: Data,
    pool: Pool,
    channel: Channel,
    before: Channel,
    bits: int,
    given: tuple[int, bool],
) -> int:
    prior, novelty, repeats = channel.prior, channel.novelty, channel.repeats
    neighbour = before.unrest + TINY
    foresee(pool, channel, before, neighbour)
    centre = channel.predicted + (0.0 if channel.grid.stepping else value_at(channel, channel.last))
    index, awake = -1, novelty.awake
    if awake:
        index = code_known(coder, data, pool, channel, centre, given)
    if index >= 0:
        key, keyed = words(pool)[np.uint64(prior.keys + index)], True
        bits, position, unit = sample_of(channel, key), pool[np.uint64(prior.positions + index)], channel.unit
        # While the prior is far ahead, one sample in four is enough to compare it with the hill.
        compared = novelty.merit < 64 or channel.width.turn & 3 == 0
        likelihood = observe_hill(channel, position - centre, unit) if compared else -1.0
        channel.escapes.was_aside = False
    else:
        bits, likelihood, unit = code_fresh(coder, data, channel, centre, bits)
        channel.unit = unit
        key, keyed = key_of(channel, bits)
        position = position_of(channel, key)
    aside = channel.escapes.was_aside
    if not awake:
        novelty.due += 1
        novelty.awake = novelty.due == 0
    elif keyed and not aside:
        learn_known(coder, pool, channel, (position, key), index, likelihood)
    if prior.capacity:
        note_repeat(
            repeats,
            before.repeats.row,
            keyed and key == repeats.key,
            abs(position - repeats.position) < 1.5 * unit,
        )
        if keyed:
            repeats.key, repeats.position = key, position
    step = 0.0
    if not aside:
        if channel.started:
            step = learn_sample(pool, channel, bits, neighbour, unit)
        channel.last, channel.started = bits, True
    publish(channel.centre, before.centre, step)
    return bits
