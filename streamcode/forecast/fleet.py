"""Runs the forecaster's online model over many series in one call.

`states` has one series a row, all with the same seasons. A row is the whole of its state, so its bytes can be
stored and put back anywhere.
"""

import numpy as np
from numpy.typing import ArrayLike

from streamcode.forecast.hills import Hills
from streamcode.forecast.online.distribution import Entry
from streamcode.forecast.online.kernels import look_ahead, run
from streamcode.forecast.online.layout import Plan, model_of, new_model
from streamcode.inputs.arrays import Floats, Rows
from streamcode.kernels.structs import new_pool
from streamcode.model.hill import Hill

ORDER = 12
MAX_HORIZON = 100_000
# Saved states hold this, and learn their models anew if it differs. Change it whenever a field moves, or
# changes its type or meaning; a field's name is not stored.
STATE_VERSION = 1016502856

NO_ROWS, NO_SCORES = np.empty(0, np.intp), np.empty((0, 0))
NO_ENTRIES, NO_HILLS = np.empty(0, Entry.dtype), np.empty(0, Hill.dtype)


def new_states(
    count: int, criterion: str = "information", seasons: tuple[int, ...] = (), calibrates: bool = False
) -> Floats:
    """The states of series that have had no sample. It takes twice as long to run one that `calibrates` its
    forecasts for more than one step.
    """
    pool = new_model(Plan(criterion == "information", ORDER, seasons))
    model_of(pool)["calibrates"] = calibrates
    return pool[None] if count == 1 else aligned(np.broadcast_to(pool, (count, len(pool))))


def aligned(states: Floats) -> Floats:
    """The same `states`, copied if need be to start on a cache line, where they run faster."""
    if states.flags.c_contiguous and states.flags.writeable and states.ctypes.data % 64 == 0:
        return states
    copy = new_pool(states.size).reshape(states.shape)
    copy[:] = states
    return copy


def teach(states: Floats, values: Floats, rows: Rows = NO_ROWS) -> None:
    """Give `values`, which are contiguous and writable, to the series in `rows`, or else to the first."""
    run(states, _rows(states, rows), values.reshape(-1, 1), 1, NO_ENTRIES, NO_HILLS, NO_SCORES)


def observe_forecasts(states: Floats, rows: ArrayLike, values: ArrayLike) -> tuple[Hills, Floats, Floats]:
    """Give sample i to the series in `states[rows[i]]`, in order. A value that is not finite is a gap.

    Returns:
        The forecast made just before each sample; its surprise, which is -log2 of the chance of a sample as
        far out on either side; and its PIT. The last two are NaN for a series' first samples, and for a gap.
    """
    rows = _rows(states, rows)
    entries, hills = np.empty(len(rows), Entry.dtype), np.empty(len(rows) + 1, Hill.dtype)
    samples, scores = np.array(values, np.float64).reshape(len(rows), 1), np.empty((2, len(rows)))
    used = run(states, rows, samples, 1, entries, hills, scores)
    return Hills(entries, hills[:used]), scores[0], scores[1]


def predict(states: Floats, rows: ArrayLike, horizon: ArrayLike = 1) -> Hills:
    """For each row, the sample `horizon` steps after its last: one number for all, or one for each."""
    rows = _rows(states, rows)
    horizons = np.empty_like(rows)
    horizons[:] = horizon
    entries, hills = np.empty(len(rows), Entry.dtype), np.empty(len(rows), Hill.dtype)
    look_ahead(states, rows, horizons, entries, hills)
    return Hills(entries, hills)


def _rows(states: Floats, rows: ArrayLike) -> Rows:
    rows = np.array(rows, np.intp)
    if len(rows) and rows.view(np.uintp).max() >= len(states):
        raise IndexError(f"there are only {len(states):,} states")
    return rows
