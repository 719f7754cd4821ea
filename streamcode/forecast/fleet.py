"""Many series at once, each with a small state of one size: no seasons, no inputs, and four steps of memory.

`states` has one series a row. A row is the whole of its state, so its bytes can be stored and put back
anywhere. It is the online model of `Forecaster(order=4, seasons=())`, which several steps ahead is iterated.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from streamcode.forecast.checks import CRITERIA
from streamcode.forecast.hills import Hills
from streamcode.forecast.online.distribution import Entry
from streamcode.forecast.online.kernels import Structs, look_ahead, run
from streamcode.forecast.online.layout import Plan, lay_out, new_model
from streamcode.inputs.arrays import Floats, Rows
from streamcode.inputs.options import one_of
from streamcode.model.hill import Hill
from streamcode.scoring.forecasts import Forecast

ORDER = 4
MAX_HORIZON = 100_000
STATE_SIZE = lay_out(Plan(True, ORDER), None)
# Saved states hold this, and lose their models if it differs. Change it whenever a field moves, or changes
# its type or meaning; a field's name is not stored.
STATE_VERSION = 1016502856

NO_ROWS, NO_SCORES = np.empty(0, np.intp), np.empty((0, 0))
NO_ENTRIES, NO_HILLS = np.empty(0, Entry.dtype), np.empty(0, Hill.dtype)


def new_states(count: int, criterion: str = "information") -> Floats:
    """The states of series that have had no sample."""
    return np.tile(_new_state(criterion), (count, 1))


def observe(states: Floats, rows: ArrayLike, values: ArrayLike) -> tuple[Floats, Floats]:
    """Give sample i to the series in `states[rows[i]]`, in order, and return each one's surprise and PIT.

    The surprise is -log2 of the chance of a sample as far out, on either side. Both are NaN for a
    series' first samples, and for a gap: a value that is NaN or infinite.
    """
    surprise, pit = _observe(states, _rows(states, rows), values, NO_ENTRIES, np.empty(1, Hill.dtype))[1]
    return surprise, pit


def observe_forecasts(states: Floats, rows: ArrayLike, values: ArrayLike) -> tuple[Forecast, Floats, Floats]:
    """As `observe`, and also return the forecast that was made of each sample just before it."""
    rows = _rows(states, rows)
    entries, hills = np.empty(len(rows), Entry.dtype), np.empty(len(rows) + 1, Hill.dtype)
    used, (surprise, pit) = _observe(states, rows, values, entries, hills)
    return Hills(entries, hills[:used]), surprise, pit


def predict(states: Floats, rows: ArrayLike, horizon: ArrayLike = 1) -> Forecast:
    """For each row, the sample `horizon` steps after its last: one number for all, or one for each."""
    rows = _rows(states, rows)
    horizons = np.empty_like(rows)
    horizons[:] = horizon
    entries, hills = np.empty(len(rows), Entry.dtype), np.empty(len(rows), Hill.dtype)
    look_ahead(states, rows, horizons, entries, hills)
    return Hills(entries, hills)


@cache
def _new_state(criterion: str) -> Floats:
    one_of("criterion", criterion, CRITERIA)
    return new_model(Plan(criterion == "information", ORDER))


def _rows(states: Floats, rows: ArrayLike) -> Rows:
    rows = np.array(rows, np.intp)
    if len(rows) and rows.view(np.uintp).max() >= len(states):
        raise IndexError(f"there are only {len(states):,} states")
    return rows


def _observe(
    states: Floats, rows: Rows, values: ArrayLike, entries: Structs, hills: Structs
) -> tuple[int, Floats]:
    samples, scores = np.array(values, np.float64).reshape(len(rows), 1), np.empty((2, len(rows)))
    return run(states, rows, samples, 1, entries, hills, scores), scores
