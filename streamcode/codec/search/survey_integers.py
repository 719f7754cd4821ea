"""The encoder's choice of a grid for integers: their step, or the bit at which they wrap around."""

from streamcode.codec.search.survey import CHANGE_BITS, Values, clear, gcd
from streamcode.kernels.jit import State, inline, noinline
from streamcode.kernels.scalars import bit_length, log2


@inline
def _stayed(values: Values, index: int, near: int) -> bool:
    """Whether the values on each side of a jump lie together, as they do not around a spike in a count."""
    return bool(
        index > 2
        and max(abs(values[index] - values[index - 1]), abs(values[index - 2] - values[index - 3])) < near
    )


@noinline
def survey_integers(values: Values, count: int, grid: State) -> None:
    """Improve a grid for the first `count` values."""
    step, low, high = 0, values[0], values[0]
    for index in range(1, count):
        step = gcd(step, values[index] - values[0])
        low, high = min(low, values[index]), max(high, values[index])
    bits = bit_length(high if low >= 0 else 2 * max(high, ~low) + 1)
    wraps = small = 0
    for index in range(2, count if 8 <= bits <= 32 else 0):
        jump = abs(values[index - 1] - values[index - 2])
        wraps += jump > 3 << bits - 2 and (low < 0 or _stayed(values, index, 1 << bits - 2))
        small += jump < 1 << bits - 3
    if wraps and step == 1 and small > 8 * wraps:
        clear(grid)
        grid.wrap, grid.origin = bits, 0 if low >= 0 else -1 << bits - 1
    elif grid.wrap:
        if low < grid.origin or high >= grid.origin + (1 << grid.wrap):
            clear(grid)
    else:
        old = grid.spacing + 1
        if step % old or (values[0] - grid.origin) % old:
            step = gcd(step, gcd(old, values[0] - grid.origin))
        elif step == 0 or (count - 1) * log2(step / old) < CHANGE_BITS:
            return
        grid.spacing, grid.origin = step - 1, values[0] % step
