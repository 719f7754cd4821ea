"""Numbers the distinct values of a column, through a hash table with linear probing."""

from math import frexp
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.kernels.jit import bare_kernel, kernel

Integers = NDArray[np.int64]
MIX = 0x2545F4914F6CDD1D
_PROBES = 256  # values that collide this often are not worth a dictionary's time


class Dictionary(NamedTuple):
    """A column's distinct values, and the rank of each row's value among them."""

    values: Integers  # ascending
    ranks: Integers


def find_dictionary(column: NDArray[Any], most: int, floating: bool = False) -> Dictionary | None:
    """None if more than `most` of the values are distinct. If `floating`, they are the bits of floats."""
    seen, numbers = np.empty((2, most), np.int64), np.empty(len(column), np.int64)
    table = np.zeros(2 << most.bit_length(), np.int32)
    count = _number(column.astype(np.int64, copy=False), table, seen[0], seen[1], numbers, _PROBES)
    if count < 0:
        return None
    values = seen[0, :count]
    _rank(order := (values ^ values >> 63 & (1 << 63) - 1 if floating else values).argsort(), table, numbers)
    return Dictionary(values[order], numbers)


def number_samples(samples: Integers, most: int) -> tuple[Integers, Integers]:
    """Number the distinct samples as they first appear. Return each sample's number, and where each number
    first appears; or nothing, if there are over `most`."""
    seen, firsts, numbers = np.empty(most, np.int64), np.empty(most, np.int64), np.empty_like(samples)
    count = _number(samples, np.zeros(2 << frexp(most)[1], np.int32), seen, firsts, numbers, most)
    return (numbers, firsts[:count]) if count >= 0 else (numbers[:0], firsts[:0])


# The same, for kernels to call. The first kernel that allocates takes a fifth of a second to load.
number_distinct = kernel(number_samples)


@bare_kernel
def _rank(order: Any, ranks: Any, numbers: Any) -> None:
    """Replace each of the `numbers` with its place in `order`."""
    for place in range(len(order)):
        ranks[np.uint64(order[place])] = place
    for row in range(len(numbers)):
        numbers[row] = ranks[np.uint64(numbers[row])]


@bare_kernel
def _number(column: Any, table: Any, seen: Any, firsts: Any, numbers: Any, probes: int) -> int:
    """Number the values in order of first sight. Returns how many there are, or -1 if there are too many, or
    if one collides with so many `probes`."""
    count = 0
    for row in range(len(column)):
        value = column[row]
        start = (value ^ value >> 32) * MIX >> 38
        for probe in range(probes + 2):
            slot = np.uint64((start + probe) & (len(table) - 1))
            if not table[slot] and count < len(seen):
                table[slot], seen[count], firsts[count] = count + 1, value, row
                count += 1
            if not table[slot] or probe > probes:
                return -1
            if seen[np.uint64(table[slot] - 1)] == value:
                numbers[row] = table[slot] - 1
                break
    return count
