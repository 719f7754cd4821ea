"""One step of a channel's model and coder, which both directions call.

A sample is a repeat, a value seen before, or a fresh one; each stage is asked only while it pays.
"""

import numpy as np

from streamcode.codec.channel_state import channel_at
from streamcode.codec.floats import FLOAT64, INTEGER, shorten, value_of, widen
from streamcode.codec.fresh import code_fresh
from streamcode.codec.grid import wrapped
from streamcode.codec.keys import key_of, position_of, sample_of, value_at
from streamcode.codec.policy import observe, review
from streamcode.codec.rangecoder import Data
from streamcode.codec.repeats import code_repeat, note_repeat
from streamcode.codec.seen import code_known, learn_known
from streamcode.jit import State, inline, outline
from streamcode.model.centre import advance, gather, publish
from streamcode.model.hill import cumulative, teach_hill
from streamcode.model.solver import learn, predict
from streamcode.model.stages import learn_stages, refine, stages_at
from streamcode.model.width import TINY, learn_width, predict_width
from streamcode.scalars import at_least, clamp, nearest
from streamcode.state import Pool, words
from streamcode.vectors import reinterpret

_EAGER = 256  # until a channel has had this many samples, its centre learns from every one


@outline
def code_sample(coder: State, data: Data, pool: Pool, at: int, bits: int) -> int:
    """Code a sample of the channel that lies at `at`: an integer, or the bits of a float."""
    channel = channel_at(pool, at)
    before, repeats = channel_at(pool, channel.before), channel.repeats
    key, keyed = 0, False
    if not coder.decoding:
        bits = widen(bits, channel.kind) if channel.kind > FLOAT64 else bits
        key, keyed = key_of(channel, bits)
    row = before.repeats.row
    if repeats.flagged and code_repeat(coder, data, repeats, row, keyed and key == repeats.key):
        bits, step = sample_of(channel, repeats.key), 0.0
        if channel.grid.stepping:
            channel.last, step = bits, repeats.position
        publish(channel.centre, before.centre, step)
        note_repeat(repeats, row, True, False)
        channel.unrest = TINY
    else:
        if not coder.decoding:
            observe(channel, bits)
            if channel.policy.seen >= channel.policy.due:
                review(channel)
        bits = _code_change(coder, data, pool, channel, before, bits, (key, keyed))
    return shorten(bits, channel.kind) if channel.kind > FLOAT64 else bits


@inline
def _code_change(
    coder: State, data: Data, pool: Pool, channel: State, before: State, bits: int, given: tuple[int, bool]
) -> int:
    prior, novelty, repeats = channel.prior, channel.novelty, channel.repeats
    neighbour = before.unrest + TINY
    _predict(pool, channel, before, neighbour)
    centre = centre = channel.predicted + (0.0 if channel.grid.stepping else value_at(channel, channel.last))
    index, awake = -1, novelty.awake
    if awake:
        index = code_known(coder, data, pool, channel, centre, given)
    if index >= 0:
        key, keyed = words(pool)[np.uint64(prior.keys + index)], True
        bits, position, unit = sample_of(channel, key), pool[np.uint64(prior.positions + index)], channel.unit
        # While the prior is far ahead, one sample in four is enough to compare it with the hill.
        compared = novelty.merit < 64 or channel.width.turn & 3 == 0
        likelihood = _observe_hill(channel, position - centre, unit) if compared else -1.0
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
            step = _learn(pool, channel, bits, neighbour, unit)
        channel.last, channel.started = bits, True
    publish(channel.centre, before.centre, step)
    return bits


@inline
def _predict(pool: Pool, channel: State, before: State, neighbour: float) -> None:
    gather(channel.centre, before.centre, pool)
    channel.predicted = clamp(predict(channel.centre.solver, pool), -1e100, 1e100)
    if channel.stages:
        stages = stages_at(pool, channel.stages), stages_at(pool, before.stages)
        channel.predicted = refine(stages[0], stages[1], pool, channel.centre, channel.predicted)
    spread = max(predict_width(channel.width, neighbour), channel.unit * 0.0625)
    if channel.dictionaries:
        spare = 53 - channel.dictionaries
        spread = reinterpret(reinterpret(spread, np.int64) >> spare << spare | 1 << spare - 1, np.float64)
    channel.spread = spread


@inline
def _observe_hill(channel: State, error: float, unit: float) -> float:
    """Teach the hill a sample that it did not code. Return the probability that it gave the sample's cell."""
    inverse = 1 / channel.spread
    low = cumulative(channel.hill, (error - unit * 0.5) * inverse)
    high = cumulative(channel.hill, (error + unit * 0.5) * inverse)
    teach_hill(channel.hill, low, high)
    return high - low


@inline
def _learn(pool: Pool, channel: State, bits: int, neighbour: float, unit: float) -> float:
    """Update the centre and the width. Return the sample's step."""
    predicted, spread, width = channel.predicted, channel.spread, channel.width
    if channel.kind == INTEGER:
        grid = channel.grid
        whole = nearest(predicted) if grid.wrap else 0
        step = float(wrapped(grid, bits - channel.last - whole) + whole)
    else:
        step = clamp(value_of(bits) - value_of(channel.last), -1e100, 1e100)
    error = step - predicted
    learn_width(
        width,
        spread,
        error if width.seen < 16 else clamp(error, -64 * spread, 64 * spread),
        neighbour,
        step,
        value_at(channel, bits),
    )
    if abs(error) >= channel.deadband * spread or width.seen < _EAGER or width.turn & 31 == 0:
        size = at_least(width.long, unit * 0.25)
        if channel.weighted and width.seen > 4:
            size = at_least(spread, unit * 0.25) + abs(error) * 0.25
        weight = 1 / (size * size + 1e-250)
        if channel.stages:
            stages = stages_at(pool, channel.stages)
            learn_stages(stages, pool, step, error, weight, at_least(width.long, unit * 0.25))
            error = step - stages.first
        learn(channel.centre.solver, pool, step, error, weight)
    advance(channel.centre, pool, step)
    channel.unrest = width.means[0]
    return step
