"""The shift: two cheap corrections to the centre, in widths, which the centre itself never sees.

A running mean of the solver's coefficients (Polyak averaging) holds less noise than they do, while a signal
is steady. An NLMS filter on the errors that are left finds hum and echoes beyond the centre's reach. Each
correction has a gain, fitted by least squares, which falls to 0 where it does not help. The rates were tuned
on the benchmark recordings and on others like them.
"""

import numpy as np

from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import load, store
from streamcode.kernels.structs import Pool, Struct
from streamcode.model.nlms import Nlms, filter_size, open_filter, run_filter
from streamcode.model.rls import COEFFICIENTS, FEATURES, MOST_ORDER, Rls, dot, row

_TAPS, _RATE, _LONGEST = 256, 0.035, 16384


class Correction(Struct):
    """A guess at the error, and the running sums from which its gain follows."""

    guess: float
    across: float
    energy: float
    gain: float


class Shift(Struct):
    """The corrections' state. The mean coefficients, and then the filter's arrays, lie in the pool."""

    filter: Nlms
    steady: Correction
    echo: Correction
    means: int
    seen: int


@inline
def shift_size() -> int:
    """The elements of the pool that a shift's arrays need."""
    return MOST_ORDER + filter_size(_TAPS)


@inline
def open_shift(shift: Shift, pool: Pool, at: int) -> None:
    """Start a `shift` that holds zeros, as the pool does from `at` on."""
    shift.means = at
    open_filter(shift.filter, pool, at + MOST_ORDER, _TAPS, _RATE)


@inline
def _coarse(z: float) -> float:
    """Limit an error in widths, and round it, which keeps the filter out of the subnormal range."""
    return float(np.rint(clamp(z, -4, 4) * 1024) * (1 / 1024))


@inline
def predict_shift(shift: Shift, pool: Pool, solver: Rls, predicted: float, inverse: float) -> float:
    """How many widths to add to the step that was `predicted`. `inverse` is one over the width."""
    steady, echo = shift.steady, shift.echo
    steady.guess = _coarse(
        (dot(pool, row(solver, FEATURES), shift.means, solver.order) - predicted) * inverse
    )
    return steady.gain * steady.guess + echo.gain * echo.guess


@inline
def _fit(correction: Correction, error: float, keep: float) -> None:
    correction.across = correction.across * keep + error * correction.guess + 1e-30
    correction.energy = correction.energy * keep + correction.guess * correction.guess + 1e-30


@inline
def learn_shift(shift: Shift, pool: Pool, solver: Rls, error: float) -> None:
    """Take in the `error` of the centre alone, in widths."""
    left = _coarse(error - shift.steady.gain * shift.steady.guess)
    _fit(shift.steady, _coarse(error), 1 - 1 / 512)
    _fit(shift.echo, left, 1 - 1 / 2048)
    run_filter(shift.filter, pool, left - shift.echo.guess, left)
    shift.echo.guess = _coarse(shift.filter.output)
    shift.seen += 1
    if shift.seen & 7 == 0:  # gains and coefficients move slowly
        _settle(shift, pool, solver)


@noinline
def _settle(shift: Shift, pool: Pool, solver: Rls) -> None:
    steady, echo = shift.steady, shift.echo
    steady.gain = clamp(steady.across / (steady.energy + 1), 0, 1)
    echo.gain = clamp(echo.across / (echo.energy + 1), 0, 2)
    rate, coefficients = 32 / min(shift.seen + 24, _LONGEST), row(solver, COEFFICIENTS)
    for index in range(0, solver.order, 8):
        means = load(pool, shift.means + index, 8)
        means += (load(pool, coefficients + index, 8) - means) * rate
        store(pool, shift.means + index, means + 1e-150)
