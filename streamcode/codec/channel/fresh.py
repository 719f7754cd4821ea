"""Codes a fresh value by its cell on the grid, counted from the centre's, or else through the one escape.

The hill is stretched to the width and moved to the centre, and a cell gets the probability between its edges:
a discretized location-scale distribution, which the decoder inverts. The escape serves a change of grid, and
any sample that the hill cannot code or the model should not learn.
"""

from typing import NamedTuple

import numpy as np

from streamcode.codec.channel.hooks import FAR, NOTE_MISFIT, ask_outlier, call_note_misfit
from streamcode.codec.channel.state import OUTLIERS, Channel
from streamcode.codec.entropy.adaptive import code_flag, code_number, learn_bit, probability
from streamcode.codec.entropy.rangecoder import (
    TOTAL,
    Data,
    RangeCoder,
    code_bits,
    code_uniform,
    narrow,
    target,
)
from streamcode.codec.grids.floats import INTEGER, ordered, value_of
from streamcode.codec.grids.grid import (
    FIELDS,
    LEAST,
    MOST,
    count_at,
    extra_digits,
    join,
    number_at,
    scale_for,
    split,
    unwrapped,
    wrapped,
)
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length, clamp, exponent, nearest, power_of_two
from streamcode.model.hill import REACH, Hill, cumulative, quantile, teach_hill

NO_CELL = 1 << 62
_GROUPS = 1 << 17  # on either side of the centre
_FINEST = 10  # past a width of 2**this cells, cells are coded in groups, and then uniformly within one
ESCAPE, _REGRID, _KNOWN, _LITERAL, _OUTLIER, _CHANGED = range(6)  # the chances of a channel's escapes


class Place(NamedTuple):
    """Where the centre lies on the grid."""

    base: int  # the cell nearest to it; for integers, that cell's value
    fraction: float  # how far above that cell it lies
    unit: float  # the size of a cell
    density: float  # one over that
    scale: int


@inline
def _place_of(channel: Channel) -> Place:
    grid, step = channel.grid, channel.predicted
    if channel.kind == INTEGER:
        if grid.spacing == 0:
            return Place(channel.last + nearest(step), step - np.rint(step), 1.0, 1.0, 0)
        size = grid.spacing + 1
        past = (channel.last - grid.origin) % size
        exact = (step + past) / size
        cells = nearest(exact)
        base = channel.last - past + cells * size
        return Place(base, clamp(exact - cells, -0.5, 0.5), float(size), 1 / size, 0)
    centre = value_of(channel.last) + step
    scale = scale_for(grid, abs(centre) + 4 * channel.spread)
    exact = count_at(grid, scale, centre)
    if grid.spacing:
        exact = (exact - grid.origin) / (grid.spacing + 1)
    cells = nearest(exact)
    unit = number_at(grid, scale, grid.spacing + 1.0)
    return Place(cells, clamp(exact - cells, -0.5, 0.5), unit, 1 / unit, scale)


@inline
def _cell_of(channel: Channel, place: Place, bits: int) -> tuple[int, int]:
    """The cell, counted from the centre's, and the part of it that are nearest to a sample."""
    grid = channel.grid
    if channel.kind == INTEGER:
        distance = wrapped(grid, bits - place.base)
        return distance // (grid.spacing + 1) if grid.spacing else distance, 0
    cell, part = split(grid, place.scale, value_of(bits))
    return cell - place.base, part


@inline
def _sample_at(channel: Channel, place: Place, cell: int, part: int) -> int:
    grid = channel.grid
    if channel.kind == INTEGER:
        return unwrapped(grid, place.base + cell * (grid.spacing + 1))
    return join(grid, place.scale, place.base + cell, part)


@inline
def _distance_of(channel: Channel, place: Place, cell: int) -> float:
    """How far a cell lies from the centre's, in widths."""
    return abs(float(cell)) * place.unit / max(channel.spread, place.unit)


@inline
def _code_part(coder: RangeCoder, data: Data, channel: Channel, cell: int, part: int) -> int:
    parts = extra_digits(channel.grid, cell)[1]
    return code_uniform(coder, data, part, parts) if parts > 1 else 0


class Span(NamedTuple):
    """The hill's place over cells, which count from the one nearest the centre."""

    shift: int  # a group holds 2**shift cells
    slope: float  # z at a group's lower edge is group * slope - offset
    offset: float
    width: float  # in groups
    mass: float  # the shares that the hill hands out; each group has two more


@inline
def _span_of(fraction: float, width: float, escapes: int) -> Span:
    """`fraction` is how far the centre lies above cell 0, and `width` is in cells."""
    mass = float(TOTAL - 4 * _GROUPS - escapes)
    if 2.0**-6 <= width < 1 << _FINEST:  # the usual case, in which nothing need wait for the exponent
        inverse = 1 / width
        return Span(0, inverse, (fraction + 0.5) * inverse, width, mass)
    width = clamp(width, 2.0**-6, 2.0**54)
    shift = max(exponent(width) - _FINEST + 1, 0)
    inverse, size = 1 / width, power_of_two(shift)
    return Span(shift, inverse * size, (fraction + 0.5) * inverse, width * power_of_two(-shift), mass)


@inline
def _reaches(span: Span, cell: int) -> bool:
    return abs(float(cell >> span.shift)) < REACH * span.width + 2


@inline
def _below(hill: Hill, span: Span, group: float) -> float:
    return cumulative(hill, group * span.slope - span.offset)


@inline
def _shares(span: Span, group: int, probability: float) -> int:
    return int(probability * span.mass) + 2 * (group + _GROUPS)


@inline
def _code_cell(
    coder: RangeCoder, data: Data, hill: Hill, span: Span, escapes: int, without: int, cell: int
) -> tuple[int, float]:
    """Code a cell other than `without`, or NO_CELL to escape. Return it and the hill's probability of it.

    The first `escapes` shares are the escape's.
    """
    gap_start, gap = TOTAL, 0
    unit = coder.range >> np.uint64(32)
    if without != NO_CELL and span.shift == 0 and _reaches(span, without):
        gap_start, gap_end = _bounds(hill, span, without)
        gap = gap_end - gap_start
        # The escape keeps its probability, however much the excluded cell takes away.
        kept = TOTAL - escapes - gap
        escapes = int(escapes / (TOTAL - escapes) * kept) + 1
        unit = coder.range // np.uint64(kept + escapes)
    share = target(coder, unit) - escapes if coder.decoding else -1 if cell == NO_CELL else 0
    if share < 0:
        narrow(coder, data, unit, 0, escapes)
        return NO_CELL, 0.0
    if coder.decoding:
        share += gap if share >= gap_start else 0
        z = quantile(hill, (share - 2 * _GROUPS) * (1 / span.mass))
        edge = np.floor(clamp((z + span.offset) * span.width, -_GROUPS, _GROUPS - 1))
    else:
        edge = float(cell >> span.shift)
    group, low, high = int(edge), _below(hill, span, edge), _below(hill, span, edge + 1)
    first, stop = _shares(span, group, low), _shares(span, group + 1, high)
    if coder.decoding and not first <= share < stop:
        group = _search(hill, span, share)
        low, high = _below(hill, span, float(group)), _below(hill, span, group + 1.0)
        first, stop = _shares(span, group, low), _shares(span, group + 1, high)
    narrow(coder, data, unit, escapes + first - (gap if first > gap_start else 0), stop - first)
    teach_hill(hill, low, high)
    if span.shift:
        within = code_bits(coder, data, cell, span.shift)
        return group << span.shift | within, (high - low) / (1 << span.shift)
    return group, high - low


@inline
def _bounds(hill: Hill, span: Span, group: int) -> tuple[int, int]:
    low, high = _below(hill, span, float(group)), _below(hill, span, group + 1.0)
    return _shares(span, group, low), _shares(span, group + 1, high)


@noinline
def _search(hill: Hill, span: Span, share: int) -> int:
    """The last group that starts at or below a share."""
    low, high = -_GROUPS, _GROUPS
    while high - low > 1:
        middle = low + high >> 1
        if _shares(span, middle, _below(hill, span, float(middle))) <= share:
            low = middle
        else:
            high = middle
    return low


@inline
def code_fresh(
    coder: RangeCoder, data: Data, channel: Channel, centre: float, bits: int
) -> tuple[int, float, float]:
    """Code a sample. Return it, the probability of its cell (0 after an escape), and the cell's size."""
    escapes = channel.escapes
    place, grid = _place_of(channel), channel.grid
    chance = int(probability(escapes.chances, ESCAPE, True) * (TOTAL * 63 / 64))
    span = _span_of(place.fraction, channel.spread * place.density, chance)
    without = NO_CELL
    if channel.repeats.flagged and not (escapes.was_outlier or grid.digits or grid.corrected):
        without = nearest((channel.repeats.position - centre) * place.density + place.fraction)
    cell, part, correction = NO_CELL, 0, 0
    if not coder.decoding and channel.started and not channel.policy.pending:
        cell, part = _cell_of(channel, place, bits)
        correction = ordered(bits) - ordered(_sample_at(channel, place, cell, part))
        fits = (
            _reaches(span, cell) and cell != without and (correction == 0 or _corrects(channel, correction))
        )
        if fits and abs(cell >> span.shift) > FAR * max(span.width, 1):
            outlier = ask_outlier(coder, channel, bits, _distance_of(channel, place, cell))
            fits = not (outlier or channel.policy.pending)
        if not fits:
            cell = NO_CELL
    likelihood = 0.0
    if channel.started:
        cell, likelihood = _code_cell(coder, data, channel.hill, span, chance, without, cell)
        if channel.width.seen:
            learn_bit(escapes.chances, ESCAPE, cell == NO_CELL)
    if cell == NO_CELL:
        return _code_escape(coder, data, channel, bits), 0.0, _place_of(channel).unit
    escapes.was_outlier = False
    if channel.kind != INTEGER:
        part = _code_part(coder, data, channel, place.base + cell, part)
        if grid.corrected:
            correction = code_number(coder, data, escapes.corrections, correction >> grid.corrected - 1)
            correction <<= grid.corrected - 1
    if coder.decoding:
        bits = ordered(ordered(_sample_at(channel, place, cell, part)) + correction)
    return bits, likelihood, place.unit


@inline
def _corrects(channel: Channel, correction: int) -> bool:
    shift = channel.grid.corrected - 1
    return shift >= 0 and correction >> shift << shift == correction and abs(correction >> shift) < 1 << 16


@noinline
def _code_escape(coder: RangeCoder, data: Data, channel: Channel, bits: int) -> int:
    """Code any new grid, and then any sample: as a known outlier, whole, or by its cell."""
    escapes, policy = channel.escapes, channel.policy
    chances = escapes.chances
    known = -1
    if not coder.decoding:
        for index in range(OUTLIERS):
            known = index if escapes.outliers[index] == bits else known
        if known < 0:
            call_note_misfit(coder.hooks[NOTE_MISFIT], (channel, bits))
    if code_flag(coder, data, chances, _REGRID, policy.pending):
        _code_grid(coder, data, channel)
    place = _place_of(channel)
    cell, part = _cell_of(channel, place, bits)
    correction = ordered(bits) - ordered(_sample_at(channel, place, cell, part))
    outlier = not coder.decoding and ask_outlier(coder, channel, bits, _distance_of(channel, place, cell))
    outlier = escapes.was_outlier = code_flag(coder, data, chances, _OUTLIER, outlier)
    if outlier and code_flag(coder, data, chances, _KNOWN, known >= 0):
        return int(escapes.outliers[code_uniform(coder, data, known, OUTLIERS)])
    whole = bit_length(abs(cell)) + bit_length(abs(correction)) > 56
    if code_flag(coder, data, chances, _LITERAL, whole):
        bits = code_bits(coder, data, bits, 64)
    else:
        cell = code_number(coder, data, escapes.distances, cell)
        part = _code_part(coder, data, channel, place.base + cell, part)
        correction = code_number(coder, data, escapes.corrections, correction)
        bits = ordered(ordered(_sample_at(channel, place, cell, part)) + correction)
    if outlier:
        escapes.outliers[escapes.next_outlier] = bits
        escapes.next_outlier = (escapes.next_outlier + 1) % OUTLIERS
    return bits


@noinline
def _code_grid(coder: RangeCoder, data: Data, channel: Channel) -> None:
    """Code the fields that change. Keys that stand for steps mean nothing on another grid."""
    was_stepping = channel.grid.stepping
    for index in range(FIELDS):
        wanted = channel.policy.wanted.fields[index]
        if code_flag(coder, data, channel.escapes.chances, _CHANGED, wanted != channel.grid.fields[index]):
            wanted = 1 - channel.grid.fields[index] if MOST[index] == 1 else _code_field(coder, data, wanted)
            channel.grid.fields[index] = min(max(wanted, LEAST[index]), MOST[index])
    channel.policy.pending = False
    if was_stepping or channel.grid.stepping:
        channel.prior.size, channel.novelty.weight, channel.novelty.place = 0, 0.0, -1


@inline
def _code_field(coder: RangeCoder, data: Data, value: int) -> int:
    """An Elias gamma code of the value, with its sign in the lowest bit."""
    folded, length = (value << 1 ^ value >> 63) + 1, 1
    while length < 64 and code_bits(coder, data, int(bit_length(folded) > length), 1):
        length += 1
    folded = (1 << length - 1 | code_bits(coder, data, folded, length - 1)) - 1
    return (folded >> 1 & (1 << 63) - 1) ^ -(folded & 1)
