"""Fits the predictors of a nearly pure tone by Burg's method, in 16 lanes at once.

A window's leakage and the rounding of its coefficients keep fast_lpc.py from saving over about 10 bits a
value. Here each stage is fitted to what the rounded stages before it have left. That takes longer.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast.floats import rint
from streamcode.codec.fast.lpc import MAX_FINENESS
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.search.fast_lpc import square_root
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.simd import absolute, convert, lane, load, minimum, splat, store, where


def fit_tone(plane: NDArray[np.int32], span: int, order: int) -> NDArray[np.int64]:
    """The codes of the reflection coefficients by stage, lane and span, at MAX_FINENESS."""
    codes = np.empty((order, LANES, -(-(len(plane) // LANES - 1) // span)), np.int64)
    _fit(plane, span, codes, np.empty(span * LANES), np.empty(span * LANES))
    return codes


@bare_kernel
def _fit(plane: Any, span: int, codes: Any, forward: Any, backward: Any) -> None:
    for index in range(codes.shape[2]):
        start = index * span * LANES
        stop = min(span * LANES, len(plane) - LANES - start)
        for at in range(0, stop, LANES):
            step = convert(
                load(plane, start + at + LANES, LANES) - load(plane, start + at, LANES), np.float64
            )
            store(forward, at, step)
            store(backward, at, step)
        for stage in range(len(codes)):
            lag, across, energy = (stage + 1) * LANES, splat(0.0, LANES), splat(1.0, LANES)
            for at in range(lag, stop, LANES):
                ahead, behind = load(forward, at, LANES), load(backward, at - lag, LANES)
                across, energy = across + ahead * behind, energy + (ahead * ahead + behind * behind)
            size = 1 - square_root(1 - minimum(absolute(2 * across / energy), 1.0))
            code = rint(where(across < 0, 0 - size, size) * 2**MAX_FINENESS)
            for place in range(LANES):
                codes[stage, place, index] = lane(code, place)
            code *= 2.0**-MAX_FINENESS
            reflection = code * (2 - absolute(code))
            for at in range(lag, stop, LANES):
                ahead, behind = load(forward, at, LANES), load(backward, at - lag, LANES)
                store(forward, at, ahead - reflection * behind)
                store(backward, at - lag, behind - reflection * ahead)
