"""The one escape: for a change of grid, and for any sample that the hill cannot code or should not learn."""

from streamcode.codec.channel.place import cell_of, code_part, distance_of, place_of, sample_at
from streamcode.codec.channel.state import ASIDES, Channel
from streamcode.codec.entropy.adaptive import code_flag, code_number
from streamcode.codec.entropy.rangecoder import Data, RangeCoder, code_bits, code_uniform
from streamcode.codec.grids.floats import INTEGER, ordered
from streamcode.codec.grids.grid import (
    FIELDS,
    LEAST,
    MOST,
)
from streamcode.codec.search.policy import may_review, review, sets_aside
from streamcode.codec.search.survey import ordinary
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length

ESCAPE, _REGRID, _KNOWN, _LITERAL, _ASIDE, _CHANGED = range(6)  # the chances of a channel's escapes


@noinline
def code_escape(coder: RangeCoder, data: Data, channel: Channel, bits: int) -> int:
    """Code any new grid, and then any sample: as a known aside, whole, or by its cell."""
    escapes, policy = channel.escapes, channel.policy
    chances = escapes.chances
    known = -1
    if not coder.decoding:
        for index in range(ASIDES):
            known = index if escapes.asides[index] == bits else known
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
    cell, part = cell_of(channel, place, bits)
    correction = ordered(bits) - ordered(sample_at(channel, place, cell, part))
    aside = not coder.decoding and sets_aside(channel, bits, distance_of(channel, place, cell))
    aside = escapes.was_aside = code_flag(coder, data, chances, _ASIDE, aside)
    if aside and code_flag(coder, data, chances, _KNOWN, known >= 0):
        return int(escapes.asides[code_uniform(coder, data, known, ASIDES)])
    whole = bit_length(abs(cell)) + bit_length(abs(correction)) > 56
    if code_flag(coder, data, chances, _LITERAL, whole):
        bits = code_bits(coder, data, bits, 64)
    else:
        cell = code_number(coder, data, escapes.distances, cell)
        part = code_part(coder, data, channel, place.base + cell, part)
        correction = code_number(coder, data, escapes.corrections, correction)
        bits = ordered(ordered(sample_at(channel, place, cell, part)) + correction)
    if aside:
        escapes.asides[escapes.next_aside] = bits
        escapes.next_aside = (escapes.next_aside + 1) % ASIDES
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
