"""The loop that codes a table's lines row by row, in either direction, each by its channel or by mixing.

Every line passes its step on to those after it, however it is coded. Lines may lack some rows.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.hooks import LOOK_AHEAD, Hooks, call_look_ahead, start_payload
from streamcode.codec.channel.keys import value_at
from streamcode.codec.channel.state import Channel, channel_at, channel_size, open_channel
from streamcode.codec.channel.step import _step
from streamcode.codec.entropy.rangecoder import Data, RangeCoder, finish, spent
from streamcode.codec.grids.floats import FLOAT64, INTEGER, ordinary, widen
from streamcode.codec.recipes.mixing import Weights, code_mixed
from streamcode.codec.recipes.seasons import SIZE_TERM, Lags, learn_seasons, offer_seasons
from streamcode.codec.recipes.state import CHANNEL, HEAD, KNOWN, STRETCH_BITS, WAVEFORM, LineState, line_at
from streamcode.codec.recipes.waveforms import code_waveform, open_waveform, waveform_size
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import bit_length, clamp
from streamcode.kernels.structs import Pool
from streamcode.model.centre import advance, publish
from streamcode.model.width import TINY

Integers = NDArray[np.int64]


@bare_kernel
def open_lines(pool: Pool, settings: Integers, lags: Lags, places: Integers) -> int:
    """Find the `places` of lines with these `settings`, and return the size of the pool that they need.

    If the pool is that large, and holds zeros, also open them. lines.py says what the settings are.
    Among the `lags`, those of a waveform are followed by the sizes of its cells.
    """
    size = first = first_lag = 0
    for opening in (False, True):
        if opening and len(pool) < size:
            break
        size = first = first_lag = 0
        for index in range(len(settings)):
            given = settings[index]
            plan, count, lag_count, longest = given[0], given[3], given[5], 0
            for at in range(first_lag, first_lag + lag_count):
                longest = max(longest, lags[at])
            seasons, ring = 1 if given[6] else lag_count, 1 << bit_length(longest + 4)
            plan += seasons << 8  # more features, in the place of those from the row
            places[index], waveform, pattern = size, size + HEAD + channel_size(plan), given[13]
            rings = waveform + (waveform_size(pattern) if pattern else 0)
            if opening:
                before = places[index - 1 if index else len(places) - 1] + HEAD
                open_channel(pool, size + HEAD, plan, given[1], before)
                line, channel = line_at(pool, size), channel_at(pool, size + HEAD)
                channel.policy.gain = given[2]
                channel.centre.row -= 8 * seasons
                if seasons:
                    channel.width.coefficients[SIZE_TERM] = 0.25
                line.coding, line.next, line.stop = given[4], first, first + count
                line.seasons, line.lags, line.shift = seasons, first_lag, STRETCH_BITS if given[6] else 62
                line.rings, line.mask, line.salt = rings, ring - 1, index << 28
                line.pivot, line.depth, line.signed = given[7], given[8], given[9]
                line.modulus, line.divisor = given[10], given[11]
                if pattern:
                    line.coding, line.waveform = WAVEFORM, waveform
                    open_waveform(pool, waveform, channel, given[12], lags[first_lag + lag_count :][:pattern])
            size = rings + (ring * (1 + 2 * seasons) if seasons else 0)
            first, first_lag = first + count, first_lag + lag_count + pattern
    return size


@inline
def _code_modelled(
    coder: RangeCoder, data: Data, pool: Pool, at: int, line: LineState, samples: Integers
) -> int:
    channel, index = channel_at(pool, at), line.next
    if not coder.decoding:
        policy = channel.policy
        if (policy.seen + 1 >= policy.due and samples[index] != line.previous) or policy.seen == 0:
            call_look_ahead(coder.hooks[LOOK_AHEAD], (channel, samples[: line.stop], index))
        policy.has_upcoming = index + 1 < line.stop
        policy.upcoming = samples[np.uint64(min(index + 1, line.stop - 1))]
    return _step(coder, data, pool, at, samples[np.uint64(index)])


@inline
def _pass_on(pool: Pool, channel: Channel, bits: int) -> None:
    """Show the lines that follow a sample that its own channel did not code."""
    before, step = channel_at(pool, channel.before), 0.0
    bits = widen(bits, channel.kind) if channel.kind > FLOAT64 else bits
    channel.repeats.row = (before.repeats.row << 1 | (bits == channel.last)) & 3
    if channel.kind == INTEGER or ordinary(bits):
        if channel.started:
            step = value_at(channel, bits) - value_at(channel, channel.last)
        channel.last, channel.started = bits, True
    channel.recent_error = (channel.recent_error + abs(step)) * 0.5 + TINY
    advance(channel.centre, pool, step)
    publish(channel.centre, before.centre, step)


@bare_kernel
def code_lines(
    coders: NDArray[np.void],
    data: Data,
    state: tuple[Pool, Integers, Lags, Weights],
    samples: Integers,
    present: NDArray[np.bool_],
    rows: int,
    costs: NDArray[np.float64],
    hooks: Hooks,
) -> int:
    """Code the lines as one payload, in the direction that `hooks` gives. Return the encoder's bytes.

    Args:
        state: The pool, places and lags of `open_lines`, and zeros for the weights of context mixing.
        samples: Those of each line in turn.
        present: Rows x lines, or empty if no line lacks a row.
        costs: Empty, or lines x 2 zeros, to which the bits of each half of the rows are added.
    """
    coder, hint = coders[0], 0  # fell, stayed or rose, for each of the four samples coded last
    pool, places, lags, weights = state
    start_payload(coder, data, hooks)
    for row in range(rows):
        for index in range(len(places)):
            line, at = line_at(pool, places[index]), places[index] + HEAD
            channel = channel_at(pool, at)
            last, started, turn, moved = channel.last, channel.started, channel.width.turn, 1
            if len(present) and not present[row, index]:
                before = channel_at(pool, channel.before)
                channel.repeats.row = before.repeats.row
                publish(channel.centre, before.centre, 0.0)
            else:
                mark = spent(coder) if len(costs) else 0.0
                if line.coding == CHANNEL:
                    if line.seasons:
                        offer_seasons(pool, line, channel, lags, row)
                    bits = _code_modelled(coder, data, pool, at, line, samples)
                elif line.coding == WAVEFORM:
                    if line.seasons:
                        offer_seasons(pool, line, channel, lags, row)
                    bits = code_waveform(coder, data, pool, line.waveform, channel, samples[line.next])
                else:
                    bits = samples[np.uint64(line.next)]
                    if line.coding != KNOWN:
                        bits = code_mixed(coder, data, weights, line, hint, bits)
                    _pass_on(pool, channel, bits)
                moved += (bits > line.previous) - (bits < line.previous)
                samples[np.uint64(line.next)] = line.previous = bits
                line.next += 1
                if len(costs):
                    costs[index, 2 * row // rows] += spent(coder) - mark
            hint = (hint << 2 | moved) & 0xFF
            if line.seasons:
                step = value_at(channel, channel.last) - value_at(channel, last) if started else 0.0
                step = clamp(step, -1e100, 1e100)
                error = abs(step - channel.predicted) if channel.width.turn != turn else 0.0
                learn_seasons(pool, line, lags, row, step, clamp(error / channel.width.means[3], 0, 16))
    return 0 if coder.decoding else finish(coder, data)
