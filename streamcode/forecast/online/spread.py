"""The one-step width: the codec's, times a factor for the time of the season and one for the errors' lean.

The lean is a running mean of signed errors. Share prices grow restless after they fall, and river levels
after they rise; the slope on it is learnt, and stays near 0 without evidence.
"""

from streamcode.forecast.online.features import FAINT, WIDTH_BINS, departure, learn_departure
from streamcode.jit import State, inline
from streamcode.model.width import learn_width, predict_width
from streamcode.scalars import clamp
from streamcode.state import Pool

_LEAST = 1e-3  # of the usual step
_LEAN_RATE = 0.15
_SLOPE_KEPT = 1 - 1 / 2048


@inline
def own_width(model: State, pool: Pool, past: State) -> float:
    """The width of the next step alone. Over a gap it returns to its long-run mean."""
    width = model.width.long + (model.next_width - model.width.long) * past.recall
    if model.seasons and model.weighted:
        width *= 1 + departure(model, pool, WIDTH_BINS, past.time)
    return float(max(width, model.usual * max(1 / (model.steps.seen + 1), _LEAST)))


@inline
def learn_spread(model: State, pool: Pool, past: State, error: float, step: float) -> None:
    predicted, factor = max(model.next_width, _LEAST * model.usual), 1.0
    if model.weighted:
        limit = 16 * max(past.own_width, model.width.long)
        error = clamp(error, -limit, limit)
        if model.seasons:
            seasonal = 1 + departure(model, pool, WIDTH_BINS, past.time)
            ratio = min(abs(error) * seasonal / past.own_width, 6.0)
            learn_departure(model, pool, WIDTH_BINS, past.time, ratio - 1)
            error /= seasonal
        factor = _learn_lean(model, clamp(error / predicted, -5, 5))
    learn_width(model.width, predicted, error, 1.0, step, 1.0)
    model.next_width = predict_width(model.width, 1.0) * factor


@inline
def _learn_lean(model: State, z: float) -> float:
    """Take in an error over its width, and return the factor for the next."""
    excess = abs(z) - 1 + model.slope * model.lean
    model.lean_product = model.lean_product * _SLOPE_KEPT + model.lean * excess + FAINT
    model.lean_square = model.lean_square * _SLOPE_KEPT + model.lean**2 + FAINT
    model.lean += (z - model.lean) * _LEAN_RATE + FAINT
    slope = model.lean_product / (model.lean_square + 10)
    evidence = slope * model.lean_product
    model.slope = slope * evidence / (evidence + 2)
    return float(clamp(1 + model.slope * model.lean, 0.5, 2))
