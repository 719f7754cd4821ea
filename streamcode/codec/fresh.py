"""Codes a value by its place on the grid, with one escape for all that does not fit."""

from typing import NamedTuple

import numpy as np

from streamcode.codec.adaptive import code_flag, code_number, learn_bit, probability
from streamcode.codec.cells import NO_CELL, code_cell, reaches, span_of
from streamcode.codec.channel_state import ASIDES
from streamcode.codec.floats import INTEGER, ordered, value_of
from streamcode.codec.grid import (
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
from streamcode.codec.policy import FAR, may_review, review, sets_aside
from streamcode.codec.rangecoder import TOTAL, Data, code_bits, code_uniform
from streamcode.codec.survey import ordinary
from streamcode.jit import State, inline, outline
from streamcode.scalars import bit_length, clamp, nearest

_ESCAPE, _REGRID, _KNOWN, _LITERAL, _ASIDE, _CHANGED = range(6)  # the chances of a channel's escapes


class Place(NamedTuple):
    """Where the centre lies on the grid."""

    base: int  # the cell nearest to it; for integers, that cell's value
    fraction: float  # how far above that cell it lies
    unit: float  # the size of a cell
    density: float  # one over that
    scale: int


@inline
def place_of(channel: State) -> Place:
    grid, step = channel.grid, channel.predicted
    if channel.kind == INTEGER:
        if grid.spacing == 0:
            whole = np.rint(step)
            return Place(channel.last + nearest(whole), step - whole, 1.0, 1.0, 0)
        size = grid.spacing + 1
        past = (channel.last - grid.origin) % size
        exact = (step + past) / size
        cells = nearest(exact)
        return Place(
            channel.last - past + cells * size, clamp(exact - cells, -0.5, 0.5), float(size), 1 / size, 0
        )
    centre = value_of(channel.last) + step
    scale = scale_for(grid, abs(centre) + 4 * channel.spread)
    exact = count_at(grid, scale, centre)
    if grid.spacing:
        exact = (exact - grid.origin) / (grid.spacing + 1)
    cells = nearest(exact)
    unit = number_at(grid, scale, grid.spacing + 1.0)
    return Place(cells, clamp(exact - cells, -0.5, 0.5), unit, 1 / unit, scale)


@inline
def _cell(channel: State, place: Place, bits: int) -> tuple[int, int]:
    """The cell, counted from the centre's, and the part of it that are nearest to a sample."""
    grid = channel.grid
    if channel.kind == INTEGER:
        distance = wrapped(grid, bits - place.base)
        return distance // (grid.spacing + 1) if grid.spacing else distance, 0
    cell, part = split(grid, place.scale, value_of(bits))
    return cell - place.base, part


@inline
def _sample(channel: State, place: Place, cell: int, part: int) -> int:
    grid = channel.grid
    if channel.kind == INTEGER:
        return unwrapped(grid, place.base + cell * (grid.spacing + 1))
    return join(grid, place.scale, place.base + cell, part)


@inline
def code_fresh(
    coder: State, data: Data, channel: State, centre: float, bits: int
) -> tuple[int, float, float]:
    """Code a sample. Return it, the probability of its cell (0 after an escape), and the cell's size."""
    escapes = channel.escapes
    place, grid = place_of(channel), channel.grid
    chance = int(probability(escapes.chances, _ESCAPE, True) * (TOTAL * 63 / 64))
    span = span_of(place.fraction, channel.spread * place.density, chance)
    without = NO_CELL
    if channel.repeats.flagged and not (escapes.was_aside or grid.digits or grid.corrected):
        without = nearest((channel.repeats.position - centre) * place.density + place.fraction)
    cell, part, correction = NO_CELL, 0, 0
    if not coder.decoding and channel.started and not channel.policy.pending:
        cell, part = _cell(channel, place, bits)
        correction = ordered(bits) - ordered(_sample(channel, place, cell, part))
        fits = reaches(span, cell) and cell != without and (correction == 0 or _corrects(channel, correction))
        if fits and abs(cell >> span.shift) > FAR * max(span.width, 1):
            fits = not (sets_aside(channel, bits, _distance(channel, place, cell)) or channel.policy.pending)
        if not fits:
            cell = NO_CELL
    likelihood = 0.0
    if channel.started:
        cell, likelihood = code_cell(coder, data, channel.hill, span, chance, without, cell)
        if channel.width.seen:
            learn_bit(escapes.chances, _ESCAPE, cell == NO_CELL)
    if cell == NO_CELL:
        return _code_escape(coder, data, channel, bits), 0.0, place_of(channel).unit
    escapes.was_aside = False
    if channel.kind != INTEGER:
        part = _code_part(coder, data, channel, place.base + cell, part)
        if grid.corrected:
            correction = code_number(coder, data, escapes.corrections, correction >> grid.corrected - 1)
            correction <<= grid.corrected - 1
    if coder.decoding:
        bits = ordered(ordered(_sample(channel, place, cell, part)) + correction)
    return bits, likelihood, place.unit


@inline
def _distance(channel: State, place: Place, cell: int) -> float:
    """In widths."""
    return float(abs(float(cell)) * place.unit / max(channel.spread, place.unit))


@inline
def _corrects(channel: State, correction: int) -> bool:
    grid = channel.grid
    shift = max(grid.corrected - 1, 0)
    return bool(
        grid.corrected and correction >> shift << shift == correction and abs(correction >> shift) < 1 << 16
    )


@inline
def _code_part(coder: State, data: Data, channel: State, cell: int, part: int) -> int:
    parts = extra_digits(channel.grid, cell)[1]
    return code_uniform(coder, data, part, parts) if parts > 1 else 0


@outline
def _code_escape(coder: State, data: Data, channel: State, bits: int) -> int:
    """Code any new grid, and then any sample: as a known aside, whole, or by its cell."""
    escapes, policy = channel.escapes, channel.policy
    chances = escapes.chances
    known = -1
    if not coder.decoding:
        for index in range(ASIDES):
            known = index if escapes.asides[index] == bits and bits != 0 else known
        if (
            known < 0
            and not policy.pending
            and may_review(channel)
            and (channel.kind == INTEGER or ordinary(bits))
        ):
            review(channel)
    if code_flag(coder, data, chances, _REGRID, policy.pending):
        _code_grid(coder, data, channel)
    place = place_of(channel)
    cell, part = _cell(channel, place, bits)
    correction = ordered(bits) - ordered(_sample(channel, place, cell, part))
    aside = not coder.decoding and sets_aside(channel, bits, _distance(channel, place, cell))
    aside = escapes.was_aside = code_flag(coder, data, chances, _ASIDE, aside)
    if aside and code_flag(coder, data, chances, _KNOWN, known >= 0):
        return int(escapes.asides[code_uniform(coder, data, known, ASIDES)])
    whole = bit_length(abs(cell)) + bit_length(abs(correction)) > 56
    if code_flag(coder, data, chances, _LITERAL, whole):
        bits = code_bits(coder, data, bits, 64)
    else:
        cell = code_number(coder, data, escapes.distances, cell)
        part = _code_part(coder, data, channel, place.base + cell, part)
        correction = code_number(coder, data, escapes.corrections, correction)
        bits = ordered(ordered(_sample(channel, place, cell, part)) + correction)
    if aside:
        escapes.asides[escapes.next_aside] = bits
        escapes.next_aside = (escapes.next_aside + 1) % ASIDES
    return bits


@outline
def _code_grid(coder: State, data: Data, channel: State) -> None:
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
def _code_field(coder: State, data: Data, value: int) -> int:
    """An Elias gamma code of the value, with its sign in the lowest bit."""
    folded, length = (value << 1 ^ value >> 63) + 1, 1
    while length < 64 and code_bits(coder, data, int(bit_length(folded) > length), 1):
        length += 1
    folded = (1 << length - 1 | code_bits(coder, data, folded, length - 1)) - 1
    return (folded >> 1 & (1 << 63) - 1) ^ -(folded & 1)
