"""Replace the values of a column that has few distinct ones by their ranks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.kernels.jit import bare_kernel

_MOST = 1 << 16
_PROBES = 64  # values that collide this often are not worth the time


class Dictionary(NamedTuple):
    values: NDArray[np.int64]  # ascending
    ranks: NDArray[np.int32]


def looks_sparse(sample: NDArray[np.int64]) -> bool:
    """Whether values recur and yet have no neighbours. If all integers occur, a gap of 1 is as common."""
    ordered = np.sort(sample)
    gaps = ordered[1:] - ordered[:-1]
    repeats = gaps == 0
    recurring = np.count_nonzero(repeats[1:] > repeats[:-1]) + repeats[:1].sum()
    return bool(4 * np.count_nonzero(repeats) > len(gaps) and recurring > 1.25 * np.count_nonzero(gaps == 1))


def find_dictionary(column: NDArray[Any]) -> Dictionary | None:
    """None if more than a third of the values are distinct."""
    most = min(len(column) // 3, _MOST)
    seen, numbers = np.empty(most, np.int64), np.empty(len(column), np.int32)
    table = np.full(4 << most.bit_length(), -1, np.int32)
    count = _number(np.array(column, np.int64), table, seen, numbers)
    if count < 0:
        return None
    order, ranks = seen[:count].argsort(), np.empty(count, np.int32)
    ranks[order] = np.arange(count)
    return Dictionary(seen[order], ranks.take(numbers))


@bare_kernel
def _number(column: Any, table: Any, seen: Any, numbers: Any) -> int:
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
