"""Writes a block of the fast level: chooses the way to code each column, from estimates on a sample.

The thresholds were tuned on the benchmark recordings.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast import floats, signals, tokens
from streamcode.codec.fast.columns import SCALE, Arrangement, Column, Way, bits_of, workable
from streamcode.codec.fast.fields import signed
from streamcode.codec.fast.grids import Grid, find_grid, indices
from streamcode.codec.fast.signals import Neighbours
from streamcode.codec.search.fast_conversions import find_conversion, split
from streamcode.codec.search.fast_signals import encode_signal
from streamcode.codec.wire import varint
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.scalars import log2

_SAMPLE = 2048
_MOST_DISTINCT = 1 << 16
_PROBES = 64  # values that collide this often are not worth the time


class Dictionary(NamedTuple):
    """A column's distinct values, and the rank of each row's value among them."""

    values: NDArray[np.int64]  # ascending
    ranks: NDArray[np.int32]


class Survey(NamedTuple):
    """What a sample of a column suggests."""

    value_bits: float
    step_bits: float
    usual_step: int

    @property
    def bits(self) -> float:
        return min(self.value_bits, self.step_bits)


def encode_block(block: NDArray[Any]) -> bytes:
    """Code a native-endian array of rows by channels, in at most `block.nbytes + channels + 1` bytes."""
    block, arrangement = workable(block), _arrange(block)
    if arrangement != Arrangement.CHANNELS:
        joined = block.ravel("F" if arrangement == Arrangement.BY_CHANNEL else "C")
        return bytes([arrangement]) + _column(joined)
    neighbours = Neighbours(*block.shape)
    return b"".join([bytes([arrangement]), *(_column(column, neighbours) for column in block.T)])


def _arrange(block: NDArray[Any]) -> Arrangement:
    """A column has a fixed cost in bytes and in time, so short channels share one if they are alike."""
    rows, channels = block.shape
    alike = channels > 64 or (block.dtype.kind != "f" and block.itemsize <= 4)
    if channels == 1 or rows >= (2048 if alike else 128):
        return Arrangement.CHANNELS
    return Arrangement.BY_CHANNEL if rows >= 8 else Arrangement.BY_ROW


def _column(column: Column, neighbours: Neighbours | None = None) -> bytes:
    """Code a column in at most one byte more than it holds. Its chief part may draw on `neighbours`."""
    if len(column) > 1:
        neighbours = neighbours or Neighbours(len(column))
        signals_before = neighbours.count
        coded = (_floats if column.dtype.kind == "f" else _integers)(column, neighbours)
        if len(coded) <= column.nbytes:
            return coded
        if neighbours.count > signals_before:
            neighbours.retract()
    return bytes([Way.STORED]) + column.tobytes()


def _integers(column: Column, neighbours: Neighbours) -> bytes:
    grid = find_grid(column)
    if not grid.spacing:
        return bytes([Way.CONSTANT]) + signed(grid.base)
    survey = _survey(column, grid)
    if survey.bits > 0.5 and looks_sparse(indices(_sample_of(column), grid)):
        found = find_dictionary(column)
        if found and _pays(found, grid, survey):
            return _dictionary(found.values.astype(column.dtype), found.ranks, neighbours)

    head, signal = signed(grid.base) + signed(grid.spacing), None
    if len(column) >= signals.MIN_ROWS and survey.bits > 0.5 and _fits_lanes(column, grid):
        signal = bytes([Way.SIGNAL]) + head + encode_signal(column, grid, neighbours)
    bar = len(signal or b"") * (0.97 if neighbours.shared else 1)  # only a signal can help later channels
    if not signal or 8 * bar > 0.97 * survey.bits * len(column):
        usual_step = survey.usual_step if survey.step_bits < survey.value_bits else None
        coded = bytes([Way.TOKENS]) + head + tokens.encode(column, grid, usual_step)
        if not signal or len(coded) < bar:
            return coded
    neighbours.accept()
    return signal


def _fits_lanes(column: Column, grid: Grid) -> bool:
    """Narrow integers always do, as they wrap where the lanes do."""
    return column.itemsize <= 4 or int(column.max()) - int(column.min()) < min(grid.spacing << 31, 2**63)


def _pays(found: Dictionary, grid: Grid, survey: Survey) -> bool:
    saved = survey.bits - _survey(found.ranks, find_grid(found.ranks)).bits
    gap = (int(found.values[-1]) - int(found.values[0])) // abs(grid.spacing) // len(found.values)
    return saved * len(found.ranks) > len(found.values) * (gap.bit_length() + 2) + 256


def _dictionary(values: Column, ranks: Column, neighbours: Neighbours) -> bytes:
    return bytes([Way.DICTIONARY]) + varint(len(values)) + _column(values) + _column(ranks, neighbours)


def _floats(column: Column, neighbours: Neighbours) -> bytes:
    bits, conversion = bits_of(column), None
    if column.itemsize > 2:
        with np.errstate(invalid="ignore"):  # a signalling NaN
            values = np.array(column, np.float64)
        conversion = find_conversion(values, column.itemsize)
    # With a dictionary, fixes and slow conversions are paid for once for each distinct value.
    if not (conversion and conversion.exact and conversion.kind <= floats.NARROWED):
        keys = floats.ordered(bits)
        if found := find_dictionary(keys):
            distinct = floats.ordered(found.values.astype(bits.dtype)).view(column.dtype)
            return _dictionary(distinct, found.ranks, neighbours)
        if not conversion:
            return bytes([Way.ORDERED]) + _column(keys, neighbours)
    integers, fixes = np.empty(len(column), np.int64), np.empty(len(column), np.int8)
    split(values, conversion.kind, conversion.scale, integers, fixes)
    parts = _column(integers, neighbours), _column(fixes), _column(bits[fixes == floats.EXCEPTION])
    return b"".join([bytes([Way.CONVERTED, conversion.kind]), SCALE.pack(conversion.scale), *parts])


def looks_sparse(sample: NDArray[np.int64]) -> bool:
    """Whether values recur and yet have no neighbours. If all integers occur, a gap of 1 is as common."""
    ordered = np.sort(sample)
    gaps = ordered[1:] - ordered[:-1]
    repeats = gaps == 0
    recurring = np.count_nonzero(repeats[1:] > repeats[:-1]) + repeats[:1].sum()
    return bool(4 * np.count_nonzero(repeats) > len(gaps) and recurring > 1.25 * np.count_nonzero(gaps == 1))


def find_dictionary(column: NDArray[Any]) -> Dictionary | None:
    """None if more than a third of the values are distinct."""
    most = min(len(column) // 3, _MOST_DISTINCT)
    seen, numbers = np.empty(most, np.int64), np.empty(len(column), np.int32)
    table = np.full(4 << most.bit_length(), -1, np.int32)
    count = _number_distinct(np.array(column, np.int64), table, seen, numbers)
    if count < 0:
        return None
    order, ranks = seen[:count].argsort(), np.empty(count, np.int32)
    ranks[order] = np.arange(count)
    return Dictionary(seen[order], ranks.take(numbers))


@bare_kernel
def _number_distinct(column: Any, table: Any, seen: Any, numbers: Any) -> int:
    """Number the values in order of first sight, through a hash table. Returns how many, or -1."""
    count = 0
    for row in range(len(column)):
        value = column[row]
        start = (value ^ value >> 32) * 0x2545F4914F6CDD1D >> 40
        for probe in range(_PROBES + 1):
            slot = (start + probe) & (len(table) - 1)
            if table[slot] < 0 and count < len(seen):
                table[slot], seen[count] = count, value
                count += 1
            if table[slot] < 0 or probe == _PROBES:
                return -1
            if seen[table[slot]] == value:
                numbers[row] = table[slot]
                break
    return count


def _sample_of(column: NDArray[Any], first: int = 0) -> NDArray[Any]:
    """Evenly spaced values. With `first=1`, the ones that follow them."""
    return column[first : len(column) - 1 + first : len(column) // _SAMPLE | 1]


def _survey(column: NDArray[Any], grid: Grid) -> Survey:
    values = indices(_sample_of(column), grid)
    steps = indices(_sample_of(column, 1), grid) - values
    usual = int(np.sort(steps)[len(steps) // 2])
    counts = np.empty(tokens.TOKENS, np.int64)
    return Survey(_cost(values, False, int(values.min()), counts), _cost(steps, True, usual, counts), usual)


@bare_kernel
def _cost(sample: Any, stepping: bool, pivot: int, counts: Any) -> float:
    """Estimate the bits for each value."""
    counts[:] = 0
    bits = 0.0
    for value in sample:
        token, length, _ = tokens.token_of(value - pivot, stepping)
        counts[token] += 1
        bits += length
    for count in counts:
        if count:
            bits += count * log2(len(sample) / count) + 1
    return bits / len(sample)
