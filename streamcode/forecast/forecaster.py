"""`Forecaster`, which follows one series, and `backtest`, which records what it would have said.

Two models share the work. The `online` one learns from every sample, and gives the next step of a series that
has some history. The `direct` one gives all else, and is learnt from the latest rows only when it is asked.
"""

import math
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError
from streamcode.forecast import saved
from streamcode.forecast.checks import LARGEST, as_series, fractional
from streamcode.forecast.direct.layout import KNOTS
from streamcode.forecast.fleet import MAX_HORIZON, NO_ENTRIES, NO_HILLS, NO_ROWS, NO_SCORES
from streamcode.forecast.forms import Knots, counted
from streamcode.forecast.hills import Hills
from streamcode.forecast.history import HISTORY, History
from streamcode.forecast.online.distribution import Entry
from streamcode.forecast.online.kernels import Structs, look_ahead, run
from streamcode.forecast.online.layout import model_of, new_model
from streamcode.forecast.refits import Refits
from streamcode.forecast.seasons import find_seasons
from streamcode.forecast.settings import COUNTS_FROM, Inputs, Lag, Seasons, Settings, by_name
from streamcode.inputs.arrays import Flags, Floats
from streamcode.inputs.options import whole_number
from streamcode.model.hill import Hill
from streamcode.scoring.forecasts import Forecast, Spliced, Whole

_FIRST_SEARCH = 32
_BATCH = 256  # single values wait for this many, or for a forecast, since a call costs more than a sample
_CLIMATOLOGY_SAMPLES = 1024
_ONLINE_FROM = 64  # rows, before which the direct model also gives the next step
_LONG_GAP = 4  # rows, after which the next step is several from the last sample, and so the direct model's
_FIRST_ROW, _ONE_STEP = np.zeros(1, np.intp), np.ones(1, np.intp)
_SCALARS = (float, int, np.floating, np.integer)


class Forecaster:
    """Learns a series as it comes, and gives the distribution of its next samples.

    Args:
        criterion: "information", under which the width changes with the series, or "squared-error".
        order: The number of latest steps from which the next is predicted.
        seasons: Periods in samples, such as 7 and 365.25, or "auto" to find them, or both.
        lags: Each is a number of rows back in the series itself, or an input's name and a number of rows
            back in that, as ("wind", 2) or "wind@2". An input that none names is read one row back, and
            one at 0 rows back is known in advance.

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
        seasons: Seasons = "auto",
        lags: Iterable[Lag] = (),
    ) -> None:
        self._settings = Settings.checked(criterion, order, seasons, lags)
        self._found: tuple[int, ...] = ()
        self._count = 0
        self._waiting: list[float] = []
        self._history = History(np.empty((0, 1)))
        self._models = np.empty((0, 0))
        self._calibrates = self._whole = True
        self._refits = Refits()

    @property
    def seasons(self) -> tuple[float, ...]:
        """The periods in use, given or found."""
        self._catch_up()
        found = self._refits.periods(self._settings, self._history.rows, self._count)
        return tuple(sorted({*self._settings.seasons, *found}))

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

    def forecast(self, horizon: int = 1, inputs: Inputs | None = None) -> Forecast:
        """The next `horizon` samples, one an entry. They are missing until a sample has been seen.

        Args:
            horizon: How many steps ahead to go.
            inputs: The next `horizon` rows of those inputs that are known in advance.
        """
        horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        self._catch_up()
        future = self._future(inputs, horizon) if inputs is not None or self._settings.lags else {}
        counts = self._whole and self._count >= COUNTS_FROM
        parts: list[Forecast] = []
        if online := self._count >= _ONLINE_FROM and not future and not self._in_long_gap():
            first = Hills(np.empty(1, Entry.dtype), np.empty(1, Hill.dtype))
            look_ahead(self._models, _FIRST_ROW, _ONE_STEP, first.entries, first.hills)
            parts.append(Whole(first, first.hurdle) if counts else first)
        if horizon > online:
            horizons = np.arange(1 + online, horizon + 1)
            rest = Knots(
                self._refits.forecast(self._settings, self._history.rows, self._count, horizons, future)
            )
            parts.append(Whole(rest, rest.hurdle) if counts else rest)
        forecast = parts[0] if len(parts) == 1 else Spliced(parts, np.minimum(np.arange(horizon), 1))
        forecast.history = self._history.rows[-_CLIMATOLOGY_SAMPLES:, 0]
        if horizon > 1:
            forecast.seasons = self.seasons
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
        return saved.pack(
            self._settings, self._found, self._count, self._history.rows, self._models, self._whole
        )

    @classmethod
    def load(cls, state: bytes) -> Self:
        """Go on from the `state` that `save` gave, in this release or an earlier one."""
        forecaster = cls()
        forecaster._settings, forecaster._found, forecaster._count, rows, models, whole = saved.unpack(state)
        forecaster._history, forecaster._whole = History(rows, forecaster._settings.kept), whole
        if models is None:  # saved by a release with another model
            forecaster._relearn()
        else:
            forecaster._models = models
        return forecaster

    def _rows(self, values: ArrayLike, inputs: Inputs | None) -> Floats:
        series = as_series(values)
        self._settings, columns = self._settings.with_inputs(inputs, len(series), first=not self._count)
        return np.column_stack([series, *columns])

    def _future(self, inputs: Inputs | None, horizon: int) -> dict[str, Floats]:
        names = self._settings.inputs
        given = {} if inputs is None else by_name(inputs, horizon, names)
        if strange := [name for name in given if name not in names]:
            raise DataError(f"input {strange[0]!r} has no past; give that to update()")
        if absent := [name for name in self._settings.known if name not in given]:
            raise DataError(f"input {absent[0]!r} is known in advance, so forecast() needs its next rows")
        future = {name: as_series(given[name], f"input {name!r}") for name in names if name in given}
        for name, column in future.items():
            if len(column) != horizon:
                raise DataError(f"input {name!r} has {len(column):,} rows, but the horizon is {horizon:,}")
        return future

    def _in_long_gap(self) -> bool:
        rows = self._history.rows
        return math.isnan(rows.item(-1, 0)) and bool(self._after_long_gaps(rows[-HISTORY // 2 :, 0])[-1])

    def _after_long_gaps(self, values: Floats) -> Flags:
        """Which rows end a long gap whose start the direct model still holds, in a series with no inputs."""
        places = np.arange(len(values))
        lasts = np.maximum.accumulate(np.where(np.isnan(values), -HISTORY, places))
        return (places - lasts >= _LONG_GAP) & (places - lasts < HISTORY // 2) & (not self._settings.inputs)

    def _backtest(self, rows: Floats, horizon: int) -> Forecast:
        horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        count, known = self._count, self._settings.known
        seen = np.concatenate([self._history.rows, rows]) if count else rows
        # Entry i is issued when `count + i + 1 - horizon` rows have come.
        issued = np.arange(count + 1 - horizon, count + 1 - horizon + len(rows))
        fractions = np.flatnonzero(fractional(rows[:, 0])) if self._whole else [-1]
        counts = (issued >= COUNTS_FROM) & (issued <= count + (fractions[0] if len(fractions) else len(rows)))
        direct = (issued < _ONLINE_FROM) | (horizon > 1 or bool(known))
        if np.isnan(seen[:, 0]).any():
            direct |= np.append(False, self._after_long_gaps(seen[:-1, 0]))[len(seen) - len(rows) :]
        knots, made = np.full((np.count_nonzero(direct), len(KNOTS) + 1), np.nan), issued[direct]
        stop = int(made[-1]) + horizon if len(made) else count
        knots[made >= count] = self._refits.backtest(
            self._settings, seen[: len(seen) - (count + len(rows) - stop)], stop, made[made >= count], horizon
        )
        start = Knots(knots)
        forecast = counted(start, counts[direct], start.hurdle)
        if direct.all():
            self._feed(rows)
        else:
            entries = np.empty(len(rows), Entry.dtype)
            hills = self._feed(rows, entries)
            rest = Hills(np.compress(~direct, entries), hills)
            forecast = Spliced(
                [forecast, counted(rest, counts[~direct], rest.hurdle)], (~direct).astype(np.intp)
            )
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

    def _feed(self, rows: Floats, entries: Structs = NO_ENTRIES) -> Structs:
        """Run rows through the model, stopping at fixed counts to look for seasons, and return the hills.

        The stops make the result the same however the samples are split among calls.
        """
        if not self._count:
            self._models, self._history = self._fresh(), History(rows[:0], self._settings.kept)
        if self._whole and not (len(rows) == 1 and rows.item(0) % 1 == 0 and abs(rows.item(0)) < 1e15):
            self._whole = not fractional(rows[:, 0]).any()
        room = np.empty(min(len(entries), HISTORY), Hill.dtype) if len(entries) else NO_HILLS
        hills, start = bytearray(), 0
        while start < len(rows):
            search = max(1 << self._count.bit_length(), _FIRST_SEARCH)
            search = min(search, (self._count // HISTORY + 1) * HISTORY)
            stop = min(start + search - self._count, len(rows))
            part = rows[start:stop]
            if written := run(self._models, NO_ROWS, part, 1, entries[start:stop], room, NO_SCORES):
                entries["hill"][start:stop] += len(hills) // Hill.dtype.itemsize
                hills += room[:written].tobytes()
            self._history.add(part)
            start, self._count = stop, self._count + len(part)
            if self._count == search and self._settings.searches:
                found = find_seasons(self._history.rows[-HISTORY:, 0].copy(), self._found)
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
    seasons: Seasons = "auto",
    lags: Iterable[Lag] = (),
    inputs: Inputs | None = None,
) -> Forecast:
    """Forecast every sample as a `Forecaster` with these options would have, `horizon` steps before.

    Entry t has seen `values[: t - horizon + 1]` only, and as many rows of the inputs, but for those that are
    known in advance. It is missing if those hold no sample.

    Args:
        values: One series, with NaN for a gap.
        horizon: How many steps before its sample each forecast is made.
        criterion, order, seasons, lags: As for `Forecaster`.
        inputs: Other series, row for row with the values: a mapping, a data frame or a 2-D array.
    """
    forecaster = Forecaster(criterion, order=order, seasons=seasons, lags=lags)
    rows = forecaster._rows(values, inputs)
    forecaster._calibrates = bool(np.isnan(rows[:, 0]).any())  # the online model's trials serve only gaps
    return forecaster._backtest(rows, horizon)
