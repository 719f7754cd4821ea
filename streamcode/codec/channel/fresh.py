"""Codes a value by its cell on the grid, or else escapes."""

from streamcode.codec.channel.cells import NO_CELL, code_cell, reaches, span_of
from streamcode.codec.channel.escape import ESCAPE, code_escape
from streamcode.codec.channel.place import cell_of, code_part, distance_of, place_of, sample_at
from streamcode.codec.channel.state import Channel
from streamcode.codec.entropy.adaptive import code_number, learn_bit, probability
from streamcode.codec.entropy.rangecoder import TOTAL, Data, RangeCoder
from streamcode.codec.grids.floats import INTEGER, ordered
from streamcode.codec.search.policy import FAR, sets_aside
from streamcode.kernels.jit import inline
from streamcode.kernels.scalars import nearest


@inline
def code_fresh(
    coder: RangeCoder, data: Data, channel: Channel, centre: float, bits: int
) -> tuple[int, float, float]:
    """Code a sample. Return it, the probability of its cell (0 after an escape), and the cell's size."""
    escapes = channel.escapes
    place, grid = place_of(channel), channel.grid
    chance = int(probability(escapes.chances, ESCAPE, True) * (TOTAL * 63 / 64))
    span = span_of(place.fraction, channel.spread * place.density, chance)
    without = NO_CELL
    if channel.repeats.flagged and not (escapes.was_aside or grid.digits or grid.corrected):
        without = nearest((channel.repeats.position - centre) * place.density + place.fraction)
    cell, part, correction = NO_CELL, 0, 0
    if not coder.decoding and channel.started and not channel.policy.pending:
        cell, part = cell_of(channel, place, bits)
        correction = ordered(bits) - ordered(sample_at(channel, place, cell, part))
        fits = reaches(span, cell) and cell != without and (correction == 0 or _corrects(channel, correction))
        if fits and abs(cell >> span.shift) > FAR * max(span.width, 1):
            fits = not (
                sets_aside(channel, bits, distance_of(channel, place, cell)) or channel.policy.pending
            )
        if not fits:
            cell = NO_CELL
    likelihood = 0.0
    if channel.started:
        cell, likelihood = code_cell(coder, data, channel.hill, span, chance, without, cell)
        if channel.width.seen:
            learn_bit(escapes.chances, ESCAPE, cell == NO_CELL)
    if cell == NO_CELL:
        return code_escape(coder, data, channel, bits), 0.0, place_of(channel).unit
    escapes.was_aside = False
    if channel.kind != INTEGER:
        part = code_part(coder, data, channel, place.base + cell, part)
        if grid.corrected:
            correction = code_number(coder, data, escapes.corrections, correction >> grid.corrected - 1)
            correction <<= grid.corrected - 1
    if coder.decoding:
        bits = ordered(ordered(sample_at(channel, place, cell, part)) + correction)
    return bits, likelihood, place.unit


@inline
def _corrects(channel: Channel, correction: int) -> bool:
    grid = channel.grid
    shift = max(grid.corrected - 1, 0)
    return bool(
        grid.corrected and correction >> shift << shift == correction and abs(correction >> shift) < 1 << 16
    )
