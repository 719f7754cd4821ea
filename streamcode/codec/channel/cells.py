"""Codes a cell under the hill, which is stretched to the width and moved to the centre."""

from typing import NamedTuple

import numpy as np

from streamcode.codec.entropy.rangecoder import TOTAL, Data, RangeCoder, code_bits, narrow, target
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp, exponent, power_of_two
from streamcode.model.hill import REACH, Hill, cumulative, quantile, teach_hill

NO_CELL = 1 << 62
_GROUPS = 1 << 17  # on either side of the centre
_FINEST = 10  # past a width of 2**this cells, cells are coded in groups, and then uniformly within one


class Span(NamedTuple):
    """The hill's place over cells, which count from the one nearest the centre."""

    shift: int  # a group holds 2**shift cells
    slope: float  # z at a group's lower edge is group * slope - offset
    offset: float
    width: float  # in groups
    mass: float  # the shares that the hill hands out; each group has two more


@inline
def span_of(fraction: float, width: float, escapes: int) -> Span:
    """`fraction` is how far the centre lies above cell 0, and `width` is in cells."""
    width = clamp(width, 2.0**-6, 2.0**54)
    shift = max(exponent(width) - _FINEST + 1, 0)
    inverse, size = 1 / width, power_of_two(shift)
    mass = float(TOTAL - 4 * _GROUPS - escapes)
    return Span(shift, inverse * size, (fraction + 0.5) * inverse, width * power_of_two(-shift), mass)


@inline
def reaches(span: Span, cell: int) -> bool:
    return abs(float(cell >> span.shift)) < REACH * span.width + 2


@inline
def below(hill: Hill, span: Span, group: float) -> float:
    return cumulative(hill, group * span.slope - span.offset)


@inline
def _shares(span: Span, group: int, probability: float) -> int:
    return int(probability * span.mass) + 2 * (group + _GROUPS)


@inline
def code_cell(
    coder: RangeCoder, data: Data, hill: Hill, span: Span, escapes: int, without: int, cell: int
) -> tuple[int, float]:
    """Code a cell other than `without`, or NO_CELL to escape. Return it and the hill's probability of it.

    The first `escapes` shares are the escape's.
    """
    gap_start, gap = TOTAL, 0
    unit = coder.range >> np.uint64(32)
    if span.shift == 0 and reaches(span, without):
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
    group, low, high = int(edge), below(hill, span, edge), below(hill, span, edge + 1)
    first, stop = _shares(span, group, low), _shares(span, group + 1, high)
    if coder.decoding and not first <= share < stop:
        group = _search(hill, span, share)
        low, high = below(hill, span, float(group)), below(hill, span, group + 1.0)
        first, stop = _shares(span, group, low), _shares(span, group + 1, high)
    narrow(coder, data, unit, escapes + first - (gap if first > gap_start else 0), stop - first)
    teach_hill(hill, low, high)
    if span.shift:
        return group << span.shift | code_bits(coder, data, cell, span.shift), (high - low) / (
            1 << span.shift
        )
    return group, high - low


@inline
def _bounds(hill: Hill, span: Span, group: int) -> tuple[int, int]:
    return _shares(span, group, below(hill, span, float(group))), _shares(
        span, group + 1, below(hill, span, group + 1.0)
    )


@noinline
def _search(hill: Hill, span: Span, share: int) -> int:
    """The last group that starts at or below a share."""
    low, high = -_GROUPS, _GROUPS
    while high - low > 1:
        middle = low + high >> 1
        if _shares(span, middle, below(hill, span, float(middle))) <= share:
            low = middle
        else:
            high = middle
    return low
