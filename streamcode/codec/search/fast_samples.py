"""Looks at a sample of a column, so that the fast level chooses its way without trying each in full."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast.grids import widened_if_short
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.scalars import bit_length
from streamcode.kernels.simd import count, load

_SAMPLE = 256, 1024  # the least and the most values
_LOOKBACK = 8192  # the rows in which a repeated stretch is sought
_PROBES = 4
_WIDE = 8
_ORDERS = 3
_MOVES, _FOLLOWERS = 192, 4  # the steps, and the later channels, with which a channel is compared


class Sample:
    """Scattered values of a column of 3 or more integers, with their first and second differences."""

    def __init__(self, column: NDArray[Any]) -> None:
        self.rows, self.column = len(column), widened_if_short(column)
        self.size = min(self.rows - 2, max(_SAMPLE[0], min(self.rows // 32, _SAMPLE[1])))
        self.differences = np.empty((_ORDERS, self.size), np.int64)  # by order, each ascending
        self.clustered = _take(self.column, self.differences)  # whether large steps come together
        self.differences.sort()
        summary = _summarize(self.differences)
        self.shares: tuple[float, ...] = summary[
            :3
        ]  # of values that are 0 or the median, and of median steps
        self.medians: tuple[int, ...] = summary[3:6]  # by order
        self.spreads: tuple[float, ...] = summary[6:]  # by order, between the outer octiles

    def is_straight(self, share: int, error: int) -> bool:
        """Whether steps repeat the one before but for this `error`, save for one in `share` either way."""
        bends, tail = self.differences[2], self.size // share
        return bool(max(-bends.item(tail), bends.item(~tail)) < error)

    def has_ramps(self) -> bool:
        """Whether it is straight in pieces, and its steps are long, as if interpolated."""
        return self.is_straight(6, 64) and self.spreads[1] > 1 << 12

    def looks_sparse(self, spacing: int) -> bool:
        """Whether values recur and yet have no neighbours. If all occur, a gap of `spacing` is as common."""
        repeats, recurring, neighbours = _count_gaps(self.differences[0], spacing)
        expected = min(self.size / 4, self.size**2 / self.rows / 2)  # if half the rows are distinct
        return bool(repeats - self.size * self.shares[1] > max(expected, 4) and recurring > 1.5 * neighbours)


def affinities(channels: Sequence[NDArray[Any]] | NDArray[Any]) -> list[Any]:
    """For each channel, about the bits a value that it may save one of the next few, and the last few it.

    It is judged by how often they move the same way, which outliers do not sway.
    """
    if len(channels) == 1 or len(channels[0]) < _MOVES:
        return [(0.0, 0.0)] * len(channels)
    stride, savings = len(channels[0]) // _MOVES | 1, np.zeros((len(channels), 2))
    with np.errstate(invalid="ignore"):  # a signalling NaN
        before = np.array([column[:-1:stride] for column in channels], np.float64)
        after = np.array([column[1::stride] for column in channels], np.float64)
    _agree(before, after, savings)
    return savings.tolist()


@bare_kernel
def _agree(before: Any, after: Any, savings: Any) -> None:
    channels, size = before.shape
    for channel in range(channels - 1, -1, -1):
        for place in range(size):
            old, new = before[channel, place], after[channel, place]
            after[channel, place] = int(new > old) - int(new < old)
        for later in range(channel + 1, min(channel + 1 + _FOLLOWERS, channels)):
            agreed = np.int32(0)
            for place in range(size):
                agreed += np.int32(after[channel, place] * after[later, place])
            square = agreed * agreed / (size * size)
            saving = 1.5 * square / (1.25 - square) - 0.15  # near -log2(1 - r**2) / 2, less what is noise
            savings[channel, 0], savings[later, 1] = (
                max(savings[channel, 0], saving),
                max(savings[later, 1], saving),
            )


def repeats_stretches(column: NDArray[Any], bits: float) -> bool:
    """Whether stretches of steps recur that chance would not repeat, at so many `bits` a value."""
    start = max(len(column) - _LOOKBACK, 0) // 2
    return _recurs(column[start : start + _LOOKBACK].astype(np.int64, copy=False), 8 + int(48 / bits))


@bare_kernel
def _take(column: Any, differences: Any) -> bool:
    size, near, far = differences.shape[1], 0, 0
    stride = (len(column) - 2 << 16) // size
    for place in range(size):
        jitter = (place * 40503 & 0xFFFF) * (stride - 65536) >> 16  # even spacing could meet a cycle
        row = place * stride + jitter >> 16
        first, second = np.int64(column[np.uint64(row)]), np.int64(column[np.uint64(row + 1)])
        differences[0, place], differences[1, place] = second, second - first
        step = np.int64(column[np.uint64(row + 2)]) - second
        differences[2, place] = step - (second - first)
    for place in range(size // 2):  # compare the size of a step with the next one's, and with a distant one's
        step, distant = differences[1, place], differences[1, np.uint64(place + size // 2)]
        length = bit_length(abs(step))
        near += abs(length - bit_length(abs(step + differences[2, place])))
        far += abs(length - bit_length(abs(distant)))
    return 5 * near < 3 * far


@bare_kernel
def _summarize(differences: Any) -> tuple[Any, ...]:
    values, steps, bends = differences[0], differences[1], differences[2]
    size, low, high = len(values), len(values) // 8, len(values) - 1 - len(values) // 8
    value, step, zeros, usual_values, usual_steps = values[size // 2], steps[size // 2], 0, 0, 0
    for place in range(len(values)):
        zeros += values[place] == 0
        usual_values += values[place] == value
        usual_steps += steps[place] == step
    shares = zeros / size, usual_values / size, usual_steps / size
    spreads = 1.0 * values[high] - values[low], 1.0 * steps[high] - steps[low], 1.0 * bends[high] - bends[low]
    return shares + (value, step, bends[size // 2]) + spreads  # noqa: RUF005 (numba cannot unpack here)


@bare_kernel
def _count_gaps(ascending: Any, spacing: int) -> tuple[int, int, int]:
    """Count the repeats, the values that have any, and the gaps of one `spacing`."""
    repeats, recurring, neighbours, before = 0, 0, 0, 1
    for place in range(1, len(ascending)):
        gap = ascending[place] - ascending[np.uint64(place - 1)]
        repeats, recurring = repeats + (gap == 0), recurring + ((gap == 0) & (before != 0))
        neighbours, before = neighbours + (gap == spacing), gap
    return repeats, recurring, neighbours


@bare_kernel
def _recurs(values: Any, length: int) -> bool:
    """Whether the steps before each of a few rows came earlier too."""
    for probe in range(_PROBES):
        end = len(values) - 1 - probe * (len(values) // (2 * _PROBES))
        if end < 2 * length:
            return False
        rise, half, period = values[end] - values[end - length], values[end] - values[end - length // 2], 0
        row = end - 1
        while row >= length and not period:
            if row >= length + _WIDE:  # most rows fail one of two quick tests
                ends, first = load(values, row - _WIDE + 1, _WIDE), row - _WIDE + 1
                alike = ends - load(values, first - length, _WIDE) == rise
                if not count(alike & (ends - load(values, first - length // 2, _WIDE) == half)):
                    row -= _WIDE
                    continue
            for place in range(row, max(row - _WIDE, length - 1), -1):
                shift, same = values[end] - values[place], 1
                while same <= length and values[end - same] - values[place - same] == shift:
                    same += 1
                if same > length:
                    period = end - place
                    break
            row -= _WIDE
        if period <= 1:  # one step over and over is only a run
            return False
    return True
