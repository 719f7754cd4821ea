"""Tells a clock with jitter from a series of waits.

A clock's errors do not add up, so each time is cheaper to code from its tick than from the time before.
"""

import numpy as np

from streamcode.codec.recipes.rows import Integers
from streamcode.codec.search.recipes.sketch import WINDOW, lattice
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.scalars import bit_length, log2

_LEAST_TICK, _FAR = 8, 24  # steps of the grid, and rows


@bare_kernel
def _keeps_phase(seen: Integers, tick: int, unit: int) -> bool:
    """Whether the phase stays within a small part of a `tick`, and moves no more in many rows than in one."""
    near = far = count = 0
    for index in range(len(seen)):
        if index % WINDOW >= _FAR:
            near += bit_length(abs((seen[index] - seen[index - 1] + tick // 2) % tick - tick // 2) // unit)
            far += bit_length(abs((seen[index] - seen[index - _FAR] + tick // 2) % tick - tick // 2) // unit)
            count += 1
    return 0 < far < min(1.15 * near + 0.2 * count, (log2(tick / unit) - 2.3) * count)


def find_tick(seen: Integers) -> int:
    """The tick of the clock that a glimpse shows, or 0."""
    steps = seen[1:] - seen[:-1]
    low, usual, high = np.sort(steps)[[len(steps) * quarter // 4 for quarter in (1, 2, 3)]].tolist()
    unit = lattice(seen)[2]
    if len(seen) < 2 * WINDOW or high > 2 * low or not _LEAST_TICK * unit <= usual < 1 << 60:
        return 0
    # Jitter blurs the median, and a task that runs late may slip by a part of its period.
    periods = [*dict.fromkeys(round(usual, digits - len(str(usual))) for digits in (2, 3, 4, 19))]
    ticks = periods + [periods[0] // parts for parts in (2, 4, 5, 10) if periods[0] % parts == 0]
    return next((tick for tick in ticks if _keeps_phase(seen, tick, unit)), 0)
