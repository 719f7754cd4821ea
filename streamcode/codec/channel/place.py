"""Where the centre lies on a channel's grid, and samples as cells counted from there."""

from typing import NamedTuple

import numpy as np

from streamcode.codec.channel.state import Channel
from streamcode.codec.entropy.rangecoder import Data, RangeCoder, code_uniform
from streamcode.codec.grids.floats import INTEGER, value_of
from streamcode.codec.grids.grid import (
    count_at,
    extra_digits,
    join,
    number_at,
    scale_for,
    split,
    unwrapped,
    wrapped,
)
from streamcode.kernels.jit import inline
from streamcode.kernels.scalars import clamp, nearest


class Place(NamedTuple):
    """Where the centre lies on the grid."""

    base: int  # the cell nearest to it; for integers, that cell's value
    fraction: float  # how far above that cell it lies
    unit: float  # the size of a cell
    density: float  # one over that
    scale: int


@inline
def place_of(channel: Channel) -> Place:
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
def cell_of(channel: Channel, place: Place, bits: int) -> tuple[int, int]:
    """The cell, counted from the centre's, and the part of it that are nearest to a sample."""
    grid = channel.grid
    if channel.kind == INTEGER:
        distance = wrapped(grid, bits - place.base)
        return distance // (grid.spacing + 1) if grid.spacing else distance, 0
    cell, part = split(grid, place.scale, value_of(bits))
    return cell - place.base, part


@inline
def sample_at(channel: Channel, place: Place, cell: int, part: int) -> int:
    grid = channel.grid
    if channel.kind == INTEGER:
        return unwrapped(grid, place.base + cell * (grid.spacing + 1))
    return join(grid, place.scale, place.base + cell, part)


@inline
def distance_of(channel: Channel, place: Place, cell: int) -> float:
    """In widths."""
    return float(abs(float(cell)) * place.unit / max(channel.spread, place.unit))


@inline
def code_part(coder: RangeCoder, data: Data, channel: Channel, cell: int, part: int) -> int:
    parts = extra_digits(channel.grid, cell)[1]
    return code_uniform(coder, data, part, parts) if parts > 1 else 0
