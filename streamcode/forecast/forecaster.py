"""`Forecaster`, which follows one series, and `backtest`, which records what it would have said."""

from collections.abc import Iterable
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from streamcode.forecast import saved
from streamcode.forecast.checks import LARGEST, as_series
from streamcode.forecast.fleet import MAX_HORIZON, NO_ENTRIES, NO_HILLS, NO_ROWS, NO_SCORES
from streamcode.forecast.hills import Hills
from streamcode.forecast.history import HISTORY, History
from streamcode.forecast.online.distribution import Entry
from streamcode.forecast.online.kernels import Structs, look_ahead, run
from streamcode.forecast.online.layout import model_of, new_model
from streamcode.forecast.seasons import find_seasons
from streamcode.forecast.settings import Inputs, Lag, Settings
from streamcode.inputs.arrays import Floats
from streamcode.inputs.options import whole_number
from streamcode.model.hill import Hill
from streamcode.scoring.forecasts import Forecast

_FIRST_SEARCH = 32
_BATCH = 256  # single values wait for this many, or for a forecast, since a call costs more than a sample
_CLIMATOLOGY_SAMPLES = 1024
_FIRST_ROW, _HORIZONS = np.zeros(MAX_HORIZON, np.intp), np.arange(1, MAX_HORIZON + 1)
_SCALARS = (float, int, np.floating, np.integer)


class Forecaster:
    """Learns a series as it comes, and gives the distribution of its next samples.

    Args:
        criterion: "information", under which the width changes with the series, or "squared-error".
        order: The number of latest steps from which the next is predicted.
        seasons: Periods in samples, or "auto" to find them.
        lags: Each is a number of rows back in the series itself, or an input's name and a number of rows
            back in that, as ("wind", 2) or "wind@2". An input that none names is read one row back.

    >>> forecaster = Forecaster()
    >>> forecaster.update([3.0, 3.5, 3.25, 3.75])
    >>> forecaster.forecast(horizon=3).quantile([0.05, 0.5, 0.95]).shape
    (3, 3)
    """

    def __init__(
        self,
        criterion: str = "information",
        *,
        order: int = 12,
        seasons: Literal["auto"] | int | Iterable[int] | None = "auto",
        lags: Iterable[Lag] = (),
    ) -> None:
        self._settings = Settings.checked(criterion, order, seasons, lags)
        self._found: tuple[int, ...] = ()
        self._count = 0
        self._waiting: list[float] = []
        self._history = History(np.empty((0, 1)))
        self._models = np.empty((0, 0))
        self._calibrates = True

    @property
    def seasons(self) -> tuple[int, ...]:
        """The periods in use, given or found."""
        self._catch_up()
        return self._settings.plan(self._found).seasons

    def update(self, values: ArrayLike, inputs: Inputs | None = None) -> None:
        """Take in one sample or many, with NaN for a gap, and the rows of the inputs that came with them.

        Args:
            values: One sample or a series of them.
            inputs: Other series, row for row with the values: a mapping, a data frame or a 2-D array. The
                first call decides which there are.
        """
        alone = inputs is None and not self._settings.inputs
        if (
            alone
            and isinstance(values, _SCALARS)
            and not abs(values if isinstance(values, int) else float(values)) > LARGEST
        ):
            self._waiting.append(float(values))
            if len(self._waiting) >= _BATCH:
                self._catch_up()
        else:
            self._catch_up()
            self._feed(self._rows(values, inputs))

    def forecast(self, horizon: int = 1) -> Forecast:
        """The next `horizon` samples, one an entry. They are missing until a sample has been seen."""
        horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        self._catch_up()
        forecast = Hills(np.empty(horizon, Entry.dtype), np.empty(horizon, Hill.dtype))
        models = self._models if self._count else self._fresh()
        look_ahead(models, _FIRST_ROW[:horizon], _HORIZONS[:horizon], forecast.entries, forecast.hills)
        forecast.history = self._history.rows[-_CLIMATOLOGY_SAMPLES:, 0]
        return forecast

    def backtest(self, values: ArrayLike, horizon: int = 1, inputs: Inputs | None = None) -> Forecast:
        """Take in samples as `update` does, and return what was forecast of each, `horizon` steps before it.

        The first `horizon - 1` entries are missing, since they would have been issued before this call.

        Args:
            values: One series, with NaN for a gap.
            horizon: How many steps before its sample each forecast is made.
            inputs: Other series, row for row with the values: a mapping, a data frame or a 2-D array.
        """
        self._catch_up()
        return self._backtest(self._rows(values, inputs), horizon)

    def save(self) -> bytes:
        """The whole state, from which `load` goes on exactly as this forecaster would."""
        self._catch_up()
        return saved.pack(self._settings, self._found, self._count, self._history.rows, self._models)

    @classmethod
    def load(cls, state: bytes) -> Self:
        """Go on from the `state` that `save` gave, in this release or an earlier one."""
        forecaster = cls()
        forecaster._settings, forecaster._found, forecaster._count, rows, models = saved.unpack(state)
        forecaster._history = History(rows)
        if models is None:  # saved by a release with another model
            forecaster._relearn()
        else:
            forecaster._models = models
        return forecaster

    def _rows(self, values: ArrayLike, inputs: Inputs | None) -> Floats:
        series = as_series(values)
        self._settings, columns = self._settings.with_inputs(inputs, len(series), first=not self._count)
        return np.column_stack([series, *columns])

    def _backtest(self, rows: Floats, horizon: int) -> Forecast:
        horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        entries, issued = np.empty(len(rows), Entry.dtype), max(len(rows) - horizon + 1, 0)
        entries[: horizon - 1] = (np.nan, np.nan, 0, 0)
        hills = self._feed(rows[:issued], horizon, entries[horizon - 1 :])
        if issued < len(rows):
            self._feed(rows[issued:])
        forecast = Hills(entries, hills if len(hills) else np.zeros(1, Hill.dtype))
        forecast.horizon = horizon
        return forecast

    def _catch_up(self) -> None:
        if self._waiting:
            rows, self._waiting = np.array(self._waiting).reshape(-1, 1), []
            self._feed(rows)

    def _fresh(self) -> Floats:
        pool = new_model(self._settings.plan(self._found))
        model_of(pool)["calibrates"] = self._calibrates
        return pool[None]

    def _relearn(self) -> None:
        self._models = self._fresh()
        run(self._models, NO_ROWS, self._history.rows, 1, NO_ENTRIES, NO_HILLS, NO_SCORES)

    def _feed(self, rows: Floats, horizon: int = 1, entries: Structs = NO_ENTRIES) -> Structs:
        """Run rows through the model, stopping at fixed counts to look for seasons, and return the hills.

        The stops make the result the same however the samples are split among calls.
        """
        if not self._count:
            self._models, self._history = self._fresh(), History(rows[:0])
        room = np.empty(min(len(entries), HISTORY), Hill.dtype) if len(entries) else NO_HILLS
        hills, start = bytearray(), 0
        while start < len(rows):
            search = max(1 << self._count.bit_length(), _FIRST_SEARCH)
            search = min(search, (self._count // HISTORY + 1) * HISTORY)
            stop = min(start + search - self._count, len(rows))
            part = rows[start:stop]
            if written := run(self._models, NO_ROWS, part, horizon, entries[start:stop], room, NO_SCORES):
                entries["hill"][start:stop] += len(hills) // Hill.dtype.itemsize
                hills += room[:written].tobytes()
            self._history.add(part)
            start, self._count = stop, self._count + len(part)
            if self._count == search and self._settings.searches:
                found = find_seasons(self._history.rows[:, 0].copy(), self._found)
                if not set(found) <= set(self._settings.plan(self._found).seasons):
                    self._found = found
                    self._relearn()
        return np.frombuffer(hills, Hill.dtype) if hills else NO_HILLS


def backtest(
    values: ArrayLike,
    horizon: int = 1,
    criterion: str = "information",
    *,
    order: int = 12,
    seasons: Literal["auto"] | int | Iterable[int] | None = "auto",
    lags: Iterable[Lag] = (),
    inputs: Inputs | None = None,
) -> Forecast:
    """Forecast every sample as a `Forecaster` with these options would have, `horizon` steps before.

    Entry t has seen `values[: t - horizon + 1]` only, and as many rows of the inputs. It is missing if those
    hold no sample.

    Args:
        values: One series, with NaN for a gap.
        horizon: How many steps before its sample each forecast is made.
        criterion, order, seasons, lags: As for `Forecaster`.
        inputs: Other series, row for row with the values: a mapping, a data frame or a 2-D array.
    """
    forecaster = Forecaster(criterion, order=order, seasons=seasons, lags=lags)
    rows = forecaster._rows(values, inputs)
    forecaster._calibrates = horizon != 1 or bool(
        np.isnan(rows[:, 0]).any()
    )  # one step ahead needs no trials
    return forecaster._backtest(rows, horizon)
