"""Finds the distinct values of a column of the fast level, through a hash table with linear probing."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.kernels.jit import bare_kernel

_MOST_DISTINCT = 1 << 16
_PROBES = 64  # values that collide this often are not worth the time


class Dictionary(NamedTuple):
    """A column's distinct values, and the rank of each row's value among them."""

    values: NDArray[np.int64]  # ascending
    ranks: NDArray[np.int64]


def find_dictionary(column: NDArray[Any], most: int) -> Dictionary | None:
    """None if more than `most` of the values are distinct."""
    most = min(most, _MOST_DISTINCT)
    seen, numbers = np.empty(most, np.int64), np.empty(len(column), np.int64)
    table = np.zeros(2 << most.bit_length(), np.int32)
    count = _number_distinct(column.astype(np.int64, copy=False), table, seen, numbers)
    if count < 0:
        return None
    _rank(order := seen[:count].argsort(), table, numbers)
    return Dictionary(seen[order], numbers)


@bare_kernel
def _rank(order: Any, ranks: Any, numbers: Any) -> None:
    """Replace each of the `numbers` with its place in `order`."""
    for place in range(len(order)):
        ranks[np.uint64(order[place])] = place
    for row in range(len(numbers)):
        numbers[row] = ranks[np.uint64(numbers[row])]


@bare_kernel
def _number_distinct(column: Any, table: Any, seen: Any, numbers: Any) -> int:
    """Number the values in order of first sight. Returns how many there are, or -1."""
    count = 0
    for row in range(len(column)):
        value = column[row]
        start = (value ^ value >> 32) * 0x2545F4914F6CDD1D >> 40
        for probe in range(_PROBES + 1):
            slot = np.uint64((start + probe) & (len(table) - 1))
            if not table[slot] and count < len(seen):
                table[slot], seen[count] = count + 1, value
                count += 1
            if not table[slot] or probe == _PROBES:
                return -1
            if seen[np.uint64(table[slot] - 1)] == value:
                numbers[row] = table[slot] - 1
                break
    return count
