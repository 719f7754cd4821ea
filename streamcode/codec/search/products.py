"""Names the products that a column of floats may be: an axis, or counts times a gain.

A scale that is off in its last place leaves a fix for many values, so each guess comes with its neighbours.
"""

from typing import Any

import numpy as np

from streamcode.codec.fast.floats import NARROWED_PRODUCT, PRODUCT, QUOTIENT, SPARE, is_in_range
from streamcode.codec.search.survey import find_gain
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.simd import reinterpret

MOST_PRODUCTS = 11
_FITTED = 8192  # the most values to which a scale is fitted


@bare_kernel
def list_products(values: Any, ascending: Any, room: Any, out: Any) -> int:
    """Fill rows of `out` with a conversion, a scale and an offset, and return how many.

    `ascending` are some of the finite `values`, and `room` has space for their bits.
    """
    spare, tail = 0, len(ascending) // 16
    inner = ascending[tail : len(ascending) - tail]  # without stray values
    far, near = inner[0] if -inner[0] > inner[-1] else inner[-1], inner[0]
    for value in inner:
        near = value if abs(value) < abs(near) else near
        spare |= reinterpret(value, np.int64) & (1 << SPARE) - 1
    kind, count = PRODUCT if spare else NARROWED_PRODUCT, 0
    first, middle = values[0], len(values) // 2
    unit = (values[-1] - first) / (len(values) - 1)
    axis = abs(values[middle] - first - middle * unit) < abs(unit) / 4
    unit = abs(unit) if axis else _find_unit(inner, abs(far) * (2.0**-51 if spare else 2.0**-24), room)
    if not is_in_range(kind, unit, 0.0):
        return 0
    units = np.rint(abs(far) / unit)
    if not spare:
        scale = _fitted(values if axis else inner, abs(far) / units)
        count = _add(out, count, kind, np.float64(np.float32(scale)), 0.0)
        count = _add(out, count, kind, scale, 0.0)
    for turn in range(3 if spare else 0):
        count = _add(out, count, QUOTIENT, _nudged(units / abs(far), turn), 0.0)
        count = _add(out, count, kind, _nudged(abs(far) / units, turn), 0.0)
    if axis:
        count = _add(out, count, kind, abs(values[1] - first), first)  # as arange makes it
        for turn in range(3 if spare else 1):
            count = _add(out, count, kind, _nudged(unit, turn), first)  # as linspace does
    # From the value nearest to 0, no sum cancels, so all are right but for their last place.
    return _add(out, count, kind, abs(far - near) / np.rint(abs(far - near) / unit), near)


@inline
def _find_unit(ascending: Any, error: float, room: Any) -> float:
    """The unit of the gaps between values that are each off by up to an `error`; or 0."""
    count, middle = len(ascending), ascending[len(ascending) // 2]
    for place in range(count):  # from the middle, where gaps are short and so hide their unit least
        room[place] = reinterpret(ascending[(place + count // 2) % count] - middle, np.int64)
    return find_gain(room, count, error / max(ascending[-1] - middle, middle - ascending[0]))


@inline
def _nudged(scale: float, turn: int) -> float:
    """The `scale` itself, the float above it, or the one below."""
    return reinterpret(reinterpret(scale, np.int64) + (turn + 1) % 3 - 1, np.float64)  # type: ignore[no-any-return]


@inline
def _fitted(singles: Any, scale: float) -> float:
    """The middle of the scales near this one whose multiples round to these float32."""
    low, high = scale / 2, scale * 2
    for row in range(0, len(singles), len(singles) // _FITTED + 1):
        size = abs(singles[row])
        units, bits, half = np.rint(size / scale), reinterpret(size, np.int64), 1 << SPARE - 1
        if 0 < units < np.inf:
            low = max(low, reinterpret(bits - half, np.float64) / units)
            high = min(high, reinterpret(bits + half, np.float64) / units)
    return (low + high) / 2


@noinline
def _add(out: Any, count: int, kind: int, scale: float, offset: float) -> int:
    """List a conversion if the format can hold it, and return the new `count`."""
    out[count, 0], out[count, 1], out[count, 2] = kind, scale, offset
    return count + is_in_range(kind, scale, offset)
