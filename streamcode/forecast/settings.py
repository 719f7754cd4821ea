"""A forecaster's options, checked, and the plan of the model that they call for."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError, OptionError
from streamcode.forecast.checks import CRITERIA, as_series
from streamcode.forecast.history import HISTORY
from streamcode.forecast.online.layout import Plan
from streamcode.inputs.arrays import Floats, floats
from streamcode.inputs.options import one_of, whole_number

Lag = int | str | tuple[str | int, int]
Seasons = Literal["auto"] | float | Iterable[float | Literal["auto"]] | None
Inputs = Mapping[Any, ArrayLike] | ArrayLike  # by name, or as rows by columns named 0, 1, ...

MAX_ORDER = 32
MAX_SEASONS = 8
MAX_LAGS = 64
MAX_PERIOD = 1_000_000
COUNTS_FROM = 8  # rows, before which whole numbers may be chance


class Settings(NamedTuple):
    criterion: str
    order: int
    searches: bool  # for seasons
    seasons: tuple[float, ...]
    lags: tuple[tuple[str, int], ...]
    inputs: tuple[str, ...]

    @classmethod
    def checked(cls, criterion: str, order: int, seasons: Any, lags: Any) -> Self:
        one_of("criterion", criterion, CRITERIA)
        order = whole_number("order", order, 1, MAX_ORDER)
        given = [] if seasons is None else list(_several(seasons))
        periods = [_period(each) for each in given if not (isinstance(each, str) and each == "auto")]
        searches = len(periods) < len(given)
        named = []
        for each in _several(lags):
            lag = parse_lag(each) if isinstance(each, str) else each
            if isinstance(lag, tuple | list) and len(lag) == 2:
                named.append((str(lag[0]), whole_number(f"the lag of {lag[0]!r}", lag[1], 0, MAX_PERIOD)))
            elif (back := whole_number("a lag", lag, 1, MAX_PERIOD)) <= MAX_ORDER:
                order = max(order, back)
            else:  # a season's features hold that sample and the one before it
                periods.append(back)
        if len(set(periods)) > MAX_SEASONS:
            raise OptionError(f"at most {MAX_SEASONS} seasons, or own lags beyond {MAX_ORDER}, can be given")
        return cls(criterion, order, searches, tuple(sorted(set(periods))), (), ()).with_lags(named)

    def with_lags(self, lags: list[tuple[str, int]]) -> Self:
        """The same with these lags alone, and the inputs that they name."""
        return self._replace(lags=_few(lags), inputs=tuple(dict.fromkeys(name for name, _ in lags)))

    @property
    def kept(self) -> int:
        """How many of the latest rows direct forecasts learn from."""
        return rows_needed(max(self.seasons, default=0))

    @property
    def known(self) -> tuple[str, ...]:
        """The inputs that are known in advance."""
        return tuple(name for name, back in self.lags if not back)

    def plan(self, found: tuple[int, ...]) -> Plan:
        lags = tuple((self.inputs.index(name) + 1, back) for name, back in self.lags if back)
        seasons = tuple(dict.fromkeys([*found, *map(round, self.seasons)]))
        return Plan(self.criterion == "information", self.order, seasons, lags)

    def with_inputs(self, inputs: Inputs | None, rows: int, first: bool) -> tuple[Self, list[Floats]]:
        """The inputs' columns, in order. The `first` rows decide which inputs there are."""
        given = {} if inputs is None else by_name(inputs, rows, self.inputs)
        settings = self
        if first and (added := [name for name in given if name not in self.inputs]):
            lags = _few([*self.lags, *((name, 1) for name in added)])
            settings = self._replace(lags=lags, inputs=(*self.inputs, *added))
        if set(given) != set(settings.inputs):
            raise DataError(f"the inputs must be {list(settings.inputs)} on every row, not {list(given)}")
        columns = [as_series(given[name], f"input {name!r}") for name in settings.inputs]
        for name, column in zip(settings.inputs, columns, strict=True):
            if len(column) != rows:
                raise DataError(f"input {name!r} has {len(column):,} rows, but there are {rows:,} values")
        return settings, columns


def rows_needed(period: float) -> int:
    """The rows that hold enough cycles of a series' longest period."""
    return max(min(max(HISTORY, 8 * int(period)), 4 * HISTORY), 3 * int(period))


def parse_lag(text: str) -> tuple[str, int]:
    """Read a lag as `explain` spells it."""
    name, _, back = text.rpartition("@")
    if not (name and back.isdecimal() and len(back) < 10):
        raise OptionError(f"a lag names a column and a number of steps back, such as wind@2, not {text!r}")
    return name, int(back)


def _period(given: Any) -> float:
    if isinstance(given, float | np.floating) and 2 <= given <= MAX_PERIOD:
        return float(given) if given % 1 else int(given)
    return whole_number("a season", given, 2, MAX_PERIOD)


def _several(given: Any) -> Iterable[Any]:
    return [given] if isinstance(given, str | Integral) or not isinstance(given, Iterable) else given


def _few(lags: list[tuple[str, int]]) -> tuple[tuple[str, int], ...]:
    if len(set(lags)) > MAX_LAGS:
        raise OptionError(f"the inputs can have at most {MAX_LAGS} lags in all, not {len(set(lags)):,}")
    return tuple(dict.fromkeys(lags))


def by_name(inputs: Any, rows: int, known: tuple[str, ...]) -> dict[str, ArrayLike]:
    if getattr(inputs, "name", None) in known:  # one column of a frame, which a lag names
        return {inputs.name: inputs}
    if hasattr(inputs, "columns"):  # a data frame
        return {str(name): inputs[name] for name in inputs.columns}
    if isinstance(inputs, Mapping):
        return {str(name): column for name, column in inputs.items()}
    array = floats(inputs, "inputs")
    if array.ndim < 2:
        array = array.reshape((1, -1) if rows == 1 else (-1, 1))
    return {str(index): column for index, column in enumerate(np.swapaxes(array, 0, 1))}
