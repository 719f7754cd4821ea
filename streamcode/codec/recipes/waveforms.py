"""Codes a waveform: a line of an analogue-to-digital converter's counts, whose cells may differ in size.

A converter's steps are uneven (differential nonlinearity), in a pattern that repeats with the low bits. Each
count gets the hill's probability between its cell's true edges, and the channel learns the cell's middle. The
first and last cells take the tails, as they do when a signal clips, so no sample needs an escape.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.learning import learn_sample, predict_sample
from streamcode.codec.channel.state import Channel, channel_at
from streamcode.codec.entropy.rangecoder import TOTAL, Data, RangeCoder, code_uniform, narrow, target
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length, clamp
from streamcode.kernels.simd import count, load
from streamcode.kernels.structs import Pool, Struct, viewer
from streamcode.model.centre import publish
from streamcode.model.hill import Hill, cumulative, quantile, teach_hill
from streamcode.model.shift import Shift, learn_shift, open_shift, predict_shift, shift_size
from streamcode.model.width import TINY

MOST_CELLS, MOST_PATTERN_BITS, MOST_SIZE = 1 << 24, 12, 1 << 12
_NEAR = 16  # edges among which a decoder looks first. A shorter pattern is repeated to this length


class Waveform(Struct):
    """The head of a waveform in the pool. The shift's arrays and the edges of one pattern follow it."""

    shift: Shift
    cells: int
    bits: int  # the pattern has 2**bits cells
    edges: int
    period: float  # the sum of their sizes. Sizes are doubled, so that middles are whole
    density: float  # one over the mean size
    latest: int  # cell


_HEAD = Waveform.dtype.itemsize // 8
_waveform_at = viewer(Waveform.dtype)


@inline
def waveform_size(pattern: int) -> int:
    """The elements of the pool, a multiple of 8, that a waveform with a `pattern` of so many cells needs."""
    return _HEAD + shift_size() + max(pattern, _NEAR)


@noinline
def open_waveform(pool: Pool, at: int, channel: Channel, cells: int, sizes: NDArray[np.int64]) -> None:
    """Start afresh at `at`, where the pool holds zeros, with so many `cells`, whose `sizes` repeat."""
    wave, length = _waveform_at(pool, at), max(len(sizes), _NEAR)
    wave.cells, wave.bits, wave.edges = cells, bit_length(length) - 1, at + _HEAD + shift_size()
    open_shift(wave.shift, pool, at + _HEAD)
    for index in range(length):
        pool[wave.edges + index] = wave.period
        wave.period += 2 * sizes[index % len(sizes)]
    channel.unit, wave.density = wave.period / length, length / wave.period


@inline
def _edge(pool: Pool, wave: Waveform, cell: int) -> float:
    """Where a cell starts."""
    return float(
        (cell >> wave.bits) * wave.period + pool[np.uint64(wave.edges + (cell & ~(-1 << wave.bits)))]
    )


@inline
def _middle(pool: Pool, wave: Waveform, cell: int) -> int:
    return int(_edge(pool, wave, cell) + _edge(pool, wave, cell + 1)) >> 1


@inline
def _cell_at(pool: Pool, wave: Waveform, position: float) -> int:
    """A guess at the inverse of `_edge`, which is right unless the cells are very uneven."""
    patterns = int(clamp(position * wave.density, 0, MOST_CELLS)) >> wave.bits
    rest = position - patterns * wave.period
    first = int(clamp(rest * wave.density - _NEAR // 2, 0, (1 << wave.bits) - _NEAR))
    within = first + count(load(pool, wave.edges + first, _NEAR) <= rest) - 1
    return int(min(max((patterns << wave.bits) + within, 0), wave.cells - 1))


@inline
def _below(pool: Pool, wave: Waveform, hill: Hill, place: tuple[float, float], cell: int) -> float:
    """The probability of the cells below one. `place` is the centre, and one over the width."""
    if not 0 < cell < wave.cells:
        return 1.0 if cell > 0 else 0.0
    return cumulative(hill, (_edge(pool, wave, cell) - place[0]) * place[1])


@inline
def _shares(wave: Waveform, cell: int, probability: float) -> int:
    return int(probability * (TOTAL - 2 * wave.cells)) + 2 * cell


@noinline
def _search(pool: Pool, wave: Waveform, hill: Hill, place: tuple[float, float], share: int) -> int:
    """The last cell that starts at or below a share."""
    low, high = 0, wave.cells
    while high - low > 1:
        middle = low + high >> 1
        if _shares(wave, middle, _below(pool, wave, hill, place, middle)) <= share:
            low = middle
        else:
            high = middle
    return low


@inline
def _code_cell(
    coder: RangeCoder, data: Data, pool: Pool, wave: Waveform, channel: Channel, centre: float, cell: int
) -> int:
    hill, place, unit, share = channel.hill, (centre, 1 / channel.spread), coder.range >> np.uint64(32), 0
    if coder.decoding:
        share = target(coder, unit)
        z = quantile(hill, (share - 2 * wave.latest) * (1 / (TOTAL - 2 * wave.cells)))
        cell = _cell_at(pool, wave, centre + z * channel.spread)
    low, high = _below(pool, wave, hill, place, cell), _below(pool, wave, hill, place, cell + 1)
    if coder.decoding and not _shares(wave, cell, low) <= share < _shares(wave, cell + 1, high):
        cell = _search(pool, wave, hill, place, share)
        low, high = _below(pool, wave, hill, place, cell), _below(pool, wave, hill, place, cell + 1)
    first = _shares(wave, cell, low)
    narrow(coder, data, unit, first, _shares(wave, cell + 1, high) - first)
    teach_hill(hill, low, high)
    return cell


@noinline
def code_waveform(coder: RangeCoder, data: Data, pool: Pool, at: int, channel: Channel, cell: int) -> int:
    """Code a sample of the waveform that lies at `at` in the pool, and return it."""
    wave, before, step = _waveform_at(pool, at), channel_at(pool, channel.before), 0.0
    neighbour, solver = before.recent_error + TINY, channel.centre.solver
    if channel.started:
        predict_sample(pool, channel, before, neighbour)
        inverse = 1 / channel.spread
        shift = predict_shift(wave.shift, pool, solver, channel.predicted, inverse)
        centre = channel.last + channel.predicted + shift * channel.spread
        cell = _code_cell(coder, data, pool, wave, channel, centre, cell)
        middle = _middle(pool, wave, cell)
        learn_shift(wave.shift, pool, solver, (middle - channel.last - channel.predicted) * inverse)
        step = learn_sample(pool, channel, middle, neighbour, channel.unit)
    else:
        cell = code_uniform(coder, data, cell, wave.cells)
        middle = _middle(pool, wave, cell)
    channel.repeats.row = (before.repeats.row << 1 | (cell == wave.latest)) & 3
    channel.last, channel.started, wave.latest = middle, True, cell
    publish(channel.centre, before.centre, step)
    return cell
