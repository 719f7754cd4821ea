"""Finds forecasts and outcomes in a table's columns, by the names and patterns that the user gives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, refuse
from streamcode.scoring.distributions.categories import Categories, number_words
from streamcode.scoring.forecasts import Forecast

_COLUMNS = {"point": (1, 2), "normal": (2,), "student_t": (3,), "event": (1,), "statements": (1,)}
_NEEDS = {
    "levels": ("quantiles",),
    "edges": ("probabilities",),
    "vocabulary": ("statements",),
    "percent": ("event", "probabilities"),
}
_PERCENTAGE = re.compile(r"([0-9]+(?:[.,][0-9]+)?|nan)\s?%")
_LAST_NUMBER = re.compile(r"(\d+(?:\.\d+)?)\D*$")


class Table(Protocol):
    """Named columns of equal length, from a file or any other source."""

    @property
    def rows(self) -> int: ...
    def __iter__(self) -> Iterator[str]: ...
    def __contains__(self, name: object, /) -> bool: ...
    def __getitem__(self, name: str, /) -> NDArray[Any]: ...
    def numbers(self, name: str) -> Floats: ...
    def times(self, name: str | None = None) -> NDArray[Any] | None: ...


@dataclass
class ForecastColumns:
    """Reads forecasts from `table`. The fields after it are the options of `score` with the same names."""

    table: Table
    levels: str | None
    edges: str | None
    categories: str | None
    above: float | None
    vocabulary: str | None
    percent: bool
    taken: set[str | None]  # the outcome's column and the like, which * never stands for

    def read(self, **given: list[str] | None) -> dict[str, Forecast]:
        """The forecasts by name. `given` lists for each form its choices, each as [NAME=]COLUMN,COLUMN..."""
        for option, forms in _NEEDS.items():
            if getattr(self, option) and not any(given[form] for form in forms):
                raise OptionError(f"--{option} applies only to --{' and --'.join(forms)}")
        forecasts = {}
        for form, choices in given.items():
            for choice in choices or ():
                for name, columns in self._named(form, choice):
                    if name in forecasts:
                        raise OptionError(f"two forecasts are called {name!r}; name one with NAME=COLUMNS")
                    try:
                        forecasts[name] = self._forecast(form, columns)
                    except DataError as error:
                        raise DataError(f"--{form.replace('_', '-')} {choice}: {error}") from None
        if not forecasts:
            raise OptionError("name the forecast's columns with --point, --ensemble, --quantiles or the like")
        return forecasts

    def _named(self, form: str, choice: str) -> list[tuple[str, list[str]]]:
        """Where one column makes a forecast, * makes one of each. It never supplies a point's width."""
        name, _, spelled = ("", "", choice) if choice in self.table else choice.rpartition("=")
        columns = self._columns(spelled)
        if 1 in _COLUMNS.get(form, ()) and len(columns) > 1 and "," not in spelled:
            return [(f"{name} {column}".strip(), [column]) for column in columns]
        label = spelled if spelled in self.table else spelled.split(",")[0].strip("*._- ")
        return [(name or label or form, columns)]

    def outcomes(self, table: Table, column: str, forecasts: dict[str, Forecast]) -> Floats:
        """The `column` of this or another `table`, as the numbers that the `forecasts` speak of."""
        if self.categories:
            words = [f"{x:g}" if isinstance(x, float) and x == x else x for x in table[column].tolist()]
            return number_words(words, self.categories.split(","), "category")
        if table[column].dtype == object and any(isinstance(each, Categories) for each in forecasts.values()):
            raise DataError(
                f"the column {column!r} holds words; list them in order, as in --categories no,yes"
            )
        outcomes = table.numbers(column)
        refuse(np.isinf(outcomes), "the outcome is infinite")
        for each in forecasts.values():
            if isinstance(each, Categories) and self.above is None and not self.edges:
                last = each.probabilities.shape[1] - 1
                refuse(
                    ~(np.isin(outcomes, range(last + 1)) | np.isnan(outcomes)),
                    f"the outcome is not a category's number, 0 to {last}; amounts need --above or --edges",
                )
        return outcomes

    def _columns(self, spelled: str) -> list[str]:
        names = []
        for part in [spelled] if spelled in self.table else map(str.strip, spelled.split(",")):
            pattern = re.compile(".*".join(map(re.escape, part.split("*"))))
            found = [name for name in self.table if name not in self.taken and pattern.fullmatch(name)]
            found = [part] if part in self.table or not found else found
            numbers = _numbers_in(found)  # cat0, cat1, cat2 have an order, wherever they stand in the file
            names += sorted(found, key=numbers.__getitem__) if len(numbers) == len(found) else found
        return names

    def _forecast(self, form: str, names: list[str]) -> Forecast:
        if form in _COLUMNS and len(names) not in _COLUMNS[form]:
            raise DataError(f"this takes {' or '.join(map(str, _COLUMNS[form]))} columns, not {len(names)}")
        if form == "statements":
            if self.vocabulary is None:
                raise OptionError("--statements needs a --vocabulary: rainfall, price-moves or a TOML file")
            forecast = Forecast.from_statements(self.table[names[0]].tolist(), self.vocabulary)
        elif form == "event":
            return Forecast.event(self._chances(names)[:, 0], self.above)
        elif form == "probabilities":
            forecast = Forecast.from_probabilities(self._chances(names), _numbers(self.edges, "--edges"))
        else:
            numbers = [self.table.numbers(name) for name in names]
            if form == "quantiles":
                levels = _numbers(self.levels, "--levels") or _levels_in(names)
                forecast = Forecast.from_quantiles(np.stack(numbers, axis=1), levels)
            elif form == "ensemble":
                forecast = Forecast.from_ensemble(np.stack(numbers, axis=1))
            else:
                forecast = getattr(Forecast, form)(*numbers)
        return forecast if self.above is None else forecast.exceeds(self.above)

    def _chances(self, names: list[str]) -> Floats:
        chances = np.stack([self._shares(name) for name in names], axis=1)
        if not self.percent:
            refuse(chances.max(axis=1) > 1, "a probability is above 1; for percentages pass --percent")
        return chances

    def _shares(self, name: str) -> Floats:
        column = self.table[name]
        if column.dtype == object:
            found = [_PERCENTAGE.fullmatch("nan%" if each is None else each) for each in column]
            if all(found):
                return np.array([float(each[1].replace(",", ".")) / 100 for each in found if each])
        return self.table.numbers(name) / (100 if self.percent else 1)


def _numbers(text: str | None, option: str) -> list[float] | None:
    try:
        return None if text is None else [float(each) for each in text.split(",")]
    except ValueError:
        raise OptionError(f"{option} takes numbers with commas between them, not {text!r}") from None


def _numbers_in(names: list[str]) -> dict[str, float]:
    return {name: float(found[1]) for name in names if (found := _LAST_NUMBER.search(name))}


def _levels_in(names: list[str]) -> list[float]:
    """Fractions, as in q0.05, or percentages, as in p5. q1, q2, q3 could be anything."""
    levels = list(_numbers_in(names).values())
    if len(levels) < len(names) or (1 <= max(levels) < 50) or max(levels) > 100:
        raise DataError(f"the names {', '.join(names)} do not show the levels; pass --levels 0.1,0.5,0.9")
    return [level / 100 for level in levels] if max(levels) > 1 else levels
