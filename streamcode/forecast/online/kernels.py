"""What Python calls: runs of samples through models, and forecasts out of them.

`models` has one series' pool a row. Forecasts are written to `entries`, and the hills that they point to
to `hills`, which needs a place for each entry.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.forecast.checks import LARGEST
from streamcode.forecast.online.distribution import UNBOUNDED, Entry, chance_to
from streamcode.forecast.online.horizon_calibration import centre_for, hill_for
from streamcode.forecast.online.layout import ModelState, Past, model_in, past_in
from streamcode.forecast.online.learning import take
from streamcode.forecast.online.rollout import end_rollout, roll_out
from streamcode.inputs.arrays import Floats, Rows
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.structs import Pool
from streamcode.model.hill import Hill

Structs = NDArray[Any]
_SETTLED = 8  # samples, before which a surprise would only measure the first guess
_GOLDEN = 0.6180339887498949  # the golden ratio, whose multiples spread a randomized PIT evenly


@bare_kernel
def run(
    models: Floats,
    rows: Rows,
    samples: Floats,
    horizon: int,
    entries: Structs,
    hills: Structs,
    scores: Floats,
) -> int:
    """Give sample i and its inputs to the model in row `rows[i]`, or to the first if `rows` is empty.

    Before that, if there are `entries`, write the forecast `horizon` steps ahead, and if there are `scores`,
    the sample's surprise and PIT. Return the number of hills written.
    """
    used, latest = 0, (-1, 0, 0)
    for index in range(len(samples)):
        row = rows[index] if len(rows) else 0
        pool = models[row]
        model, value = model_in(pool, 0), samples[index, 0] if abs(samples[index, 0]) <= LARGEST else np.nan
        if len(entries):
            past = past_in(pool, model.past_at if horizon == 1 else model.spare_at)
            if horizon > 1:
                roll_out(model, pool, 0, horizon)
            if latest != (row, model.revision, past.gap):
                hill_for(model, pool, past.gap + 1, hills[used])
                used, latest = used + 1, (row, model.revision, past.gap)
            _write(model, pool, past, entries[index], used - 1)
            if horizon > 1:
                end_rollout(model, pool)
        if len(scores):
            scores[0, index], scores[1, index] = _score(model, pool, value, hills[used])
        take(model, pool, value, samples[index])
    return used


@bare_kernel
def look_ahead(models: Floats, rows: Rows, horizons: Rows, entries: Structs, hills: Structs) -> None:
    """Write forecasts. Those of one model share their work if they come together, nearest first."""
    done = 0
    for index in range(len(rows)):
        pool = models[rows[index]]
        model = model_in(pool, 0)
        roll_out(model, pool, done, horizons[index])
        past, done = past_in(pool, model.spare_at), horizons[index]
        hill_for(model, pool, past.gap + 1, hills[index])
        _write(model, pool, past, entries[index], index)
        if index + 1 == len(rows) or rows[index + 1] != rows[index] or horizons[index + 1] < done:
            end_rollout(model, pool)
            done = 0


@inline
def _zero_of(model: ModelState, past: Past) -> float:
    return UNBOUNDED if model.negative else 1 - past.nonzero if model.zeros else 0.0


@inline
def _write(model: ModelState, pool: Pool, past: Past, entry: Entry, hill: int) -> None:
    entry.centre, entry.width = centre_for(model, pool, past), past.width
    entry.zero, entry.hill = _zero_of(model, past), hill


@noinline
def _score(model: ModelState, pool: Pool, value: float, hill: Hill) -> tuple[float, float]:
    """Judge a sample as the cell of the finest step around it, so that rounded series are judged fairly."""
    past = past_in(pool, model.past_at)
    if np.isnan(value) or model.seen < _SETTLED:
        return np.nan, np.nan
    hill_for(model, pool, past.gap + 1, hill)
    centre = centre_for(model, pool, past)
    zero = _zero_of(model, past) if value > 0 or (value == 0 and model.zeros) else UNBOUNDED
    half = min(model.finest, abs(value - past.last) if value != past.last else np.inf) / 2
    low = chance_to(hill, centre, past.width, zero, value - half)
    high = chance_to(hill, centre, past.width, zero, value + half)
    place = past.time * _GOLDEN % 1
    return 0 - np.log2(max(min(2 * high, 2 * (1 - low), 1.0), 2.0**-52)), low + (high - low) * place
