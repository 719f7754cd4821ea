"""The width: the expected size of the next error, as a linear function of eight running means.

With ERRORS these are means of |error| at five time scales, the neighbour's error, and the sizes of the
latest steps and value. With VALUES they are the sizes of the last seven values, and an intercept. Each is
scaled to the errors' long-run mean, and its coefficient stays positive, learning by multiplication.
CONSTANT is the long-run mean alone.

This is a conditional scale model of the GARCH family, on absolute errors, fitted online by exponentiated
gradient. The time scales and first coefficients were tuned on the benchmark recordings.
"""

from typing import Annotated

import numpy as np

from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import load, maximum, minimum, pushed, splat, store, total, with_lane
from streamcode.kernels.structs import Array, Int32, Struct, UInt8

ERRORS, VALUES, CONSTANT = range(3)
TINY = 1e-110
_CEILING, _NEIGHBOUR, _STEP, _VALUE = 2, 5, 6, 7
_RATES = np.array([1 / 2, 1 / 6, 1 / 20, 1 / 80, 1 / 1024, 1, 1 / 2, 1])
_FIRST = np.array(
    [[0.06, 0.2, 0.36, 0.2, 0.06, 0.04, 0.06, 0.02], [0.2, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.5]]
)
_LONG_MEMORY = 1024


class Width(Struct):
    """The running means, and the coefficients that turn them into a width."""

    means: Annotated[Array, np.float64, 8]
    norms: Annotated[Array, np.float64, 8]  # the long-run mean of what each lane follows
    scales: Annotated[Array, np.float64, 8]  # the errors' long-run mean over each norm
    coefficients: Annotated[Array, np.float64, 8]
    terms: Annotated[Array, np.float64, 8]  # of the latest prediction
    long: float
    rate: float
    seen: Int32
    kind: Int32
    turn: UInt8


@noinline
def open_width(width: Width, kind: int, rate: float) -> None:
    """Start afresh; `rate` is how fast the coefficients learn once they have settled."""
    width.kind, width.rate, width.long = kind, rate, TINY
    width.seen = width.turn = 0
    store(width.means, 0, splat(TINY, 8))
    store(width.norms, 0, splat(TINY, 8))
    store(width.scales, 0, splat(1.0, 8))
    store(width.coefficients, 0, load(_FIRST, 8 * (kind == VALUES), 8))


@inline
def predict_width(width: Width, neighbour: float) -> float:
    """`neighbour` is the size of another channel's latest errors, or any constant."""
    if width.kind == CONSTANT:
        return width.long
    means = load(width.means, 0, 8)
    if width.kind == ERRORS:
        means = with_lane(means, _NEIGHBOUR, neighbour)
    # Slow means remember a far larger scale for too long, and one that has just begun to move says little.
    ceiling = 256 * (width.means[_CEILING] if width.kind == ERRORS else width.long)
    terms = minimum(means * load(width.scales, 0, 8), ceiling) * load(width.coefficients, 0, 8)
    store(width.terms, 0, terms)
    return float(total(terms) + TINY)


@inline
def learn_width(
    width: Width, predicted: float, error: float, neighbour: float, step: float, value: float
) -> None:
    """Take in the error made under the `predicted` width, and the sample's step and value."""
    size = abs(error) + TINY
    settled, share = width.seen >= _LONG_MEMORY, 1 / _LONG_MEMORY
    if not settled:
        width.seen += 1
        share = 1 / width.seen
    if width.seen > 4 and width.kind != CONSTANT:
        inverse = 1 / predicted
        push = clamp(size * inverse - 1, -1, 3) * inverse * (width.rate * (1 + 8 * min(32 * share, 1.0)))
        coefficients = load(width.coefficients, 0, 8) * (load(width.terms, 0, 8) * push + 1)
        store(width.coefficients, 0, minimum(maximum(coefficients, 0.002), 4))
    width.long = width.long * (1 - share) + size * share
    means, norms = load(width.means, 0, 8), load(width.norms, 0, 8)
    if width.kind == ERRORS:
        latest = with_lane(splat(size, 8), _NEIGHBOUR, neighbour)
        latest = with_lane(with_lane(latest, _STEP, abs(step) + TINY), _VALUE, abs(value) + TINY)
        rates = maximum(load(_RATES, 0, 8), share)
        store(width.means, 0, means * (1 - rates) + latest * rates)
    else:
        latest = with_lane(splat(abs(value) + TINY, 8), 7, 1.0)
        store(width.means, 0, with_lane(pushed(means, abs(value) + TINY), 7, 1.0))
    norms = norms * (1 - share) + latest * share
    store(width.norms, 0, norms)
    width.turn += 1
    if not settled or width.turn & 7 == 0:
        store(width.scales, 0, width.long / norms)
