"""Keys, which repeats and the prior compare: a sample's bits or, while its grid is stepping, its step."""

from streamcode.codec.channel.state import Channel
from streamcode.codec.grids.floats import INTEGER, value_of
from streamcode.codec.grids.grid import bits_at, count_at, number_at
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import nearest


@inline
def key_of(channel: Channel, bits: int) -> tuple[int, bool]:
    """Return a sample's key, and whether it has one."""
    if not channel.grid.stepping:
        return bits, True
    if channel.kind == INTEGER:
        return bits - channel.last, True
    key = _units(channel, bits) - _units(channel, channel.last)
    return key, _stepped(channel, key) == bits


@inline
def sample_of(channel: Channel, key: int) -> int:
    """Undo `key_of`."""
    if not channel.grid.stepping:
        return key
    return channel.last + key if channel.kind == INTEGER else _stepped(channel, key)


@inline
def position_of(channel: Channel, key: int) -> float:
    """Where a key lies on the number line."""
    grid = channel.grid
    if channel.kind == INTEGER:
        return float(key)
    return number_at(grid, grid.scale, float(key)) if grid.stepping else value_of(key)


@inline
def value_at(channel: Channel, bits: int) -> float:
    """A sample as a float."""
    return float(bits) if channel.kind == INTEGER else value_of(bits)


@noinline
def _units(channel: Channel, bits: int) -> int:
    grid = channel.grid
    return nearest(count_at(grid, grid.scale, value_of(bits)))


@noinline
def _stepped(channel: Channel, key: int) -> int:
    grid = channel.grid
    return bits_at(grid, grid.scale, _units(channel, channel.last) + key)
