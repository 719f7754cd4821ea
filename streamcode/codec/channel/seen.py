"""Codes a value that has been seen before, under prior x hill, for as long as that saves bits.

As in PPM, a flag escapes to new values; its context is the Good-Turing estimate of their chance. A prior that
saves nothing is paused, with exponential backoff. The constants were tuned on the benchmark recordings.
"""

import numpy as np

from streamcode.codec.channel.hooks import FAR, ask_outlier
from streamcode.codec.channel.keys import position_of, sample_of
from streamcode.codec.channel.state import NOVELTY_CONTEXTS, Channel, Novelty
from streamcode.codec.entropy.adaptive import code_bit, code_flag, learn_bit, probability
from streamcode.codec.entropy.rangecoder import Data, RangeCoder, code_uniform, narrow, spent, target
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length, clamp, exponent, log2
from streamcode.kernels.simd import convert, count, lane, load, running_total, total
from streamcode.kernels.structs import Pool
from streamcode.model.prior import LANES, expose, find, insert, rank, tally, weigh

_REACH = 4.0  # the window follows the values within this many widths over the sharpness,
_MOST = 192  # but no more than this many on either side
_TOTAL_BITS = 30
_TRIAL = 256  # samples between judgements of the prior


@noinline
def code_known(
    coder: RangeCoder, data: Data, pool: Pool, channel: Channel, centre: float, given: tuple[int, bool]
) -> int:
    """Weigh the values near the centre. If the prior is in use, code the index of the encoder's `given` key.

    Return that index, or -1 if the sample is still to be coded.
    """
    prior, novelty = channel.prior, channel.novelty
    index = novelty.place = -1
    if given[1]:
        position = position_of(channel, given[0])
        novelty.place = rank(prior, pool, position)
        distance = abs(position - centre) / max(channel.spread, channel.unit)
        if distance < FAR or not ask_outlier(coder, channel, sample_of(channel, given[0]), distance):
            index = find(prior, pool, novelty.place, position, given[0])
    _open_window(coder, pool, channel, centre)
    novelty.chance = probability(novelty.chances, novelty.context, True)
    novelty.flagged = novelty.weight > 0 and novelty.merit > 0
    new = not novelty.first <= index < novelty.stop
    if novelty.flagged:
        if not code_bit(coder, data, novelty.chances, novelty.context, new):
            return novelty.first + _code_index(coder, data, novelty, index - novelty.first)
        inside = novelty.stop - novelty.first
        outside = prior.size - inside
        if outside > 0:
            worth = index >= 0 and novelty.price > bit_length(outside) + 2
            if code_flag(coder, data, novelty.chances, NOVELTY_CONTEXTS, worth):
                index = code_uniform(coder, data, index - inside * (index >= novelty.first), outside)
                return index + inside * (index >= novelty.first)
    novelty.spent = spent(coder)
    return -1


@inline
def _open_window(coder: RangeCoder, pool: Pool, channel: Channel, centre: float) -> None:
    prior, novelty, repeats, width = channel.prior, channel.novelty, channel.repeats, channel.spread
    first, stop = 0, prior.size
    if stop > 2 * LANES:
        length = min(2 * novelty.reach, stop)
        if length < stop:
            first = min(max(rank(prior, pool, centre) - novelty.reach, 0), stop - length)
        lowest, highest = pool[prior.positions + first], pool[prior.positions + first + length - 1]
        far = _REACH * width / prior.sharpness
        short = (first > 0) & (centre - lowest < far) | (first + length < stop) & (highest - centre < far)
        novelty.pressure += 2 * short - 1
        if abs(novelty.pressure) > 4:
            novelty.reach = min(max(novelty.reach + (8 if short else -8), 16), _MOST)
            novelty.pressure = 0
        stop = first + length
    weight, rarity = weigh(prior, pool, (first, stop), centre, width, (repeats.flagged, repeats.key), coder)
    novelty.first, novelty.stop, novelty.weight = first, stop, weight if 1e-20 < weight < 1e20 else 0.0
    octave = min(max(-exponent(rarity * rarity * 0.75) - 1, 0), NOVELTY_CONTEXTS // 2 - 1)
    novelty.context = 2 * octave + novelty.was_new


@inline
def _code_index(coder: RangeCoder, data: Data, novelty: Novelty, index: int) -> int:
    length, decoding = novelty.stop - novelty.first, coder.decoding
    scale, unit = ((1 << _TOTAL_BITS) - 16384) / novelty.weight, coder.range >> np.uint64(_TOTAL_BITS)
    share, first, at = target(coder, unit) if decoding else 0, 0, 0
    while True:
        shares = convert(load(coder.weights, at, LANES) * scale, np.int32) + 1
        stop = first + total(shares)
        if at + LANES >= length or (share < stop if decoding else index < at + LANES):
            break
        first, at = stop, at + LANES
    stops = running_total(shares)
    if decoding:
        index = min(at + min(count(stops <= min(share - first, 1 << _TOTAL_BITS)), LANES - 1), length - 1)
    size = lane(shares, index - at)
    narrow(coder, data, unit, first + lane(stops, index - at) - size, size)
    return index


@noinline
def learn_known(
    coder: RangeCoder, pool: Pool, channel: Channel, value: tuple[float, int], index: int, likelihood: float
) -> None:
    """Learn from a value's position and key, after `code_known`.

    The hill alone gave it this `likelihood`, which is negative where the two are not to be compared.
    """
    prior, novelty, place = channel.prior, channel.novelty, channel.novelty.place
    alone = -log2(abs(likelihood) + 1e-12)
    if index < 0:
        if channel.width.seen > 16:
            beyond = spent(coder) - novelty.spent - (alone if likelihood else 16)
            novelty.surcharge += (beyond - novelty.surcharge) * (1 / 32)
        place = rank(prior, pool, value[0]) if place < 0 else place
        index = find(prior, pool, place, value[0], value[1])
    new, saving = not novelty.first <= index < novelty.stop, 0.0
    if novelty.weight:
        if not novelty.flagged:
            learn_bit(novelty.chances, novelty.context, new)
        chance = novelty.chance if new else 1 - novelty.chance
        if not new:
            chance *= coder.weights[np.uint64(index - novelty.first)] / novelty.weight + 1e-9
            saving = min(novelty.surcharge + alone, 64.0)
            expose(prior, pool, (novelty.first, novelty.stop), novelty.weight, index, coder)
        elif index >= 0:
            outside = prior.size - novelty.stop + novelty.first
            saving = clamp(novelty.surcharge + alone - bit_length(outside) - 2, 0, 64)
        saving += log2(chance)
    if index >= 0:
        tally(prior, pool, index)
    else:
        insert(prior, pool, place, value[0], value[1])
    novelty.was_new = new
    if likelihood >= 0:
        _assess(novelty, saving, alone + novelty.surcharge)


@inline
def _assess(novelty: Novelty, saving: float, cost: float) -> None:
    """Count the bits that the prior saved, and pause it if they stay under 2% of the cost."""
    novelty.merit += saving - novelty.merit * (1 / 256) + 1e-30
    novelty.price += (cost - novelty.price) * (1 / 16)
    novelty.due += 1
    if novelty.due >= _TRIAL:
        novelty.due = 0
        novelty.backoff = 0 if novelty.merit > 1 + 5 * clamp(cost, 0, 16) else min(novelty.backoff + 1, 10)
        if novelty.backoff > 1:
            novelty.active, novelty.due, novelty.merit = False, -(64 << novelty.backoff), 0.0
