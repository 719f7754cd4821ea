"""Finds counters that wrap around, and lets them run on. They then get all that any counter does."""

from streamcode.codec.grids.floats import INTEGER
from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.tags import MOST_WRAP, Tag
from streamcode.codec.search.recipes.transforms import Draft
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.scalars import bit_length

_LEAST_WRAP = 8  # bits


def unwrapped(line: Line) -> Draft | None:
    """The recipe that leaves a counter without its wraps, if the line is such."""
    if line.kind != INTEGER or not (bits := _find_wrap(samples := line.samples)):
        return None
    counter = samples.copy()
    counter[1:] += (samples[1:] < samples[:-1]).cumsum() << bits
    return Draft(bytes((Tag.WRAPPED, 2 * bits + int(samples.min() < 0))), line._replace(samples=counter))


@bare_kernel
def _find_wrap(samples: Integers) -> int:
    """The bits that hold the samples, if each of their falls is a usual rise that overflowed those; or 0."""
    low = high = previous = samples[0] if len(samples) else 0
    rise, fall, falls = 0, 1 << MOST_WRAP, 0  # the greatest and the least
    for sample in samples:
        step, previous = sample - previous, sample
        low, high, rise = min(low, sample), max(high, sample), max(rise, step)
        fall, falls = min(fall, -step) if step < 0 else fall, falls + (step < 0)
        if fall <= rise:
            return 0
    bits = bit_length(high) if low >= 0 else bit_length(max(high, ~low)) + 1
    return bits if falls and _LEAST_WRAP <= bits <= MOST_WRAP and (1 << bits) - fall <= 2 * rise else 0
