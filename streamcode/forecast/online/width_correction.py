"""The one-step width: the codec's, times a factor for the time of the season and a learnt correction.

The codec's width learns slowly. The correction solves the information criterion's equations for the width
outright, by Fisher's scoring, and is 1 until there is evidence. It is linear in the last two errors, the
width's running means and the *lean*, a running mean of signed errors: share prices grow restless after
they fall, and river levels after they rise.
"""

from streamcode.forecast.online.blend import FAINT
from streamcode.forecast.online.features import WIDTH_BINS, departure, learn_departure
from streamcode.forecast.online.layout import ModelState, Past
from streamcode.forecast.online.regression import apply, teach
from streamcode.kernels.jit import inline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import load, minimum, store, with_lane
from streamcode.kernels.structs import Pool
from streamcode.model.width import learn_width, predict_width

_LEAST = 1e-3  # of the usual step
_LEAN_RATE = 0.15
_LAST, _BEFORE, _LEAN = 5, 6, 7  # the features that follow the five running means


@inline
def own_width(model: ModelState, pool: Pool, past: Past) -> float:
    """The width of the next step alone. Over a gap it returns to its long-run mean."""
    width = model.width.long + (model.base_width * model.correction - model.width.long) * past.recall
    if model.seasons and model.weighted:
        width *= 1 + departure(model, pool, WIDTH_BINS, past.time)
    return max(width, model.usual * max(1 / (model.steps.seen + 1), _LEAST))


@inline
def learn_own_width(model: ModelState, pool: Pool, past: Past, error: float, step: float) -> None:
    if model.weighted:
        limit = 16 * max(past.own_width, model.width.long)
        error = clamp(error, -limit, limit)
        if model.seasons:
            seasonal = 1 + departure(model, pool, WIDTH_BINS, past.time)
            ratio = min(abs(error) * seasonal / past.own_width, 6.0)
            learn_departure(model, pool, WIDTH_BINS, past.time, ratio - 1)
            error /= seasonal
    base = max(model.base_width, _LEAST * model.usual)
    learn_width(model.width, base, error, 1.0, step, 1.0)
    model.base_width = max(predict_width(model.width, 1.0), _LEAST * model.usual)
    if model.weighted:
        _correct(model, pool, error, error / base)


@inline
def _correct(model: ModelState, pool: Pool, error: float, ratio: float) -> None:
    """Take in an error, and its ratio to the codec's width, and work out the next correction."""
    features, inverse = model.corrector_at, 1 / model.correction
    size = min(abs(ratio), 6 * model.correction)
    if model.width.seen > 8:  # until then the running means differ only by rounding
        teach(model.corrector, pool, features, size - 1, size - model.correction, inverse * inverse)
    model.lean += (clamp(ratio * inverse, -5, 5) - model.lean) * _LEAN_RATE + FAINT
    sizes = with_lane(with_lane(load(model.width.means, 0, 8), _LAST, abs(error)), _BEFORE, model.last_size)
    model.last_size = abs(error)
    store(pool, features, with_lane(minimum(sizes * (1 / model.base_width), 6) - 1, _LEAN, model.lean))
    model.correction = clamp(1 + apply(model.corrector, pool, features), 0.5, 4)
