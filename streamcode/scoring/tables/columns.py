"""Finds forecasts and outcomes in a table's columns, by the names and patterns that the user gives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, refuse
from streamcode.scoring.distributions.categories import Categories, number_words
from streamcode.scoring.forecasts import Forecast
from streamcode.scoring.tables.frames import Table, refuse_rows
from streamcode.scoring.tables.long import Pivot
from streamcode.scoring.tables.options import Options, listed

_COLUMNS = {"point": (1, 2), "normal": (2,), "student_t": (3,), "event": (1,), "statements": (1,)}
_NEEDS = {
    "levels": ("quantiles",),
    "edges": ("probabilities",),
    "vocabulary": ("statements",),
    "percent": ("event", "probabilities"),
}
_PERCENTAGE = re.compile(r"([0-9]+(?:[.,][0-9]+)?|nan)\s?%")
_LAST_NUMBER = re.compile(r"(\d+(?:\.\d+)?)\D*$")


@dataclass
class ForecastColumns:
    """Reads the forecasts in `table` that `options` name. `notes` tells of any value that is changed."""

    table: Table
    options: Options
    notes: list[str]

    def of_pivot(self, long: Pivot) -> dict[str, Forecast]:
        """The one forecast of a long table, by its name."""
        self._check()
        values, above = self.scaled(long.values, "forecast values"), self.options.above
        forecast = (
            Forecast.from_ensemble(values)
            if long.levels is None
            else Forecast.from_quantiles(values, long.levels)
        )
        return {long.name: forecast if above is None else forecast.exceeds(above)}

    def scaled(self, values: Floats, what: str) -> Floats:
        """`values` on the scale that is scored. Counts fall below 0 only by corrections, which count as 0."""
        if not self.options.log:
            return values
        if negative := int((values < 0).sum()):
            self.notes.append(f"On the log scale, {negative:,} {what} below 0 count as 0.")
        return np.log1p(np.maximum(values, 0))

    def _check(self) -> None:
        given = self.options.forms()
        for option, forms in _NEEDS.items():
            value = getattr(self.options, option)
            if value is not None and value is not False and not any(given[form] for form in forms):
                raise OptionError(f"--{option} applies only to --{' and --'.join(forms)}")
        if self.options.log and self.options.above is not None:
            raise OptionError("an event is the same on any scale; give --above or --log, not both")

    def read(self) -> dict[str, Forecast]:
        """The forecasts by name."""
        self._check()
        given = self.options.forms()
        forecasts = {}
        for form, choices in given.items():
            for choice in choices:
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
        if self.options.categories:
            words = [f"{x:g}" if isinstance(x, float) and x == x else x for x in table[column].tolist()]
            return number_words(words, ",".join(listed(self.options.categories)).split(","), "category")
        if table[column].dtype == object and any(isinstance(each, Categories) for each in forecasts.values()):
            raise DataError(
                f"the column {column!r} holds words; list them in order, as in --categories no,yes"
            )
        outcomes = table.numbers(column)
        refuse_rows(table, np.isinf(outcomes), "the outcome is infinite")
        for each in forecasts.values():
            if isinstance(each, Categories) and self.options.above is None and not self.options.edges:
                last = each.probabilities.shape[1] - 1
                refuse(
                    ~(np.isin(outcomes, range(last + 1)) | np.isnan(outcomes)),
                    f"the outcome is not a category's number, 0 to {last}; amounts need --above or --edges",
                )
        return self.scaled(outcomes, "outcomes")

    def _columns(self, spelled: str) -> list[str]:
        names, options = [], self.options
        taken = {options.outcome, options.valid, options.issued, options.lead, options.forecaster}
        taken |= set(listed(options.series))
        for part in [spelled] if spelled in self.table else map(str.strip, spelled.split(",")):
            pattern = re.compile(".*".join(map(re.escape, part.split("*"))))
            found = [name for name in self.table if name not in taken and pattern.fullmatch(name)]
            found = [part] if part in self.table or not found else found
            numbers = _numbers_in(found)  # cat0, cat1, cat2 have an order, wherever they stand in the file
            names += sorted(found, key=numbers.__getitem__) if len(numbers) == len(found) else found
        return names

    def _forecast(self, form: str, names: list[str]) -> Forecast:
        if form in _COLUMNS and len(names) not in _COLUMNS[form]:
            raise DataError(f"this takes {' or '.join(map(str, _COLUMNS[form]))} columns, not {len(names)}")
        if self.options.log and not (form in ("quantiles", "ensemble") or (form, len(names)) == ("point", 1)):
            raise OptionError("--log applies only to --quantiles, --ensemble and --point without a width")
        if form == "statements":
            if self.options.vocabulary is None:
                raise OptionError("--statements needs a --vocabulary: rainfall, price-moves or a TOML file")
            forecast = Forecast.from_statements(self.table[names[0]].tolist(), self.options.vocabulary)
        elif form == "event":
            return Forecast.event(self._chances(names)[:, 0], self.options.above)
        elif form == "probabilities":
            forecast = Forecast.from_probabilities(
                self._chances(names), _numbers(self.options.edges, "--edges")
            )
        else:
            numbers = [self.scaled(self.table.numbers(name), f"values of {name}") for name in names]
            if form == "quantiles":
                levels = _numbers(self.options.levels, "--levels") or _levels_in(names)
                forecast = Forecast.from_quantiles(np.stack(numbers, axis=1), levels)
            elif form == "ensemble":
                forecast = Forecast.from_ensemble(np.stack(numbers, axis=1))
            else:
                forecast = getattr(Forecast, form)(*numbers)
        return forecast if self.options.above is None else forecast.exceeds(self.options.above)

    def _chances(self, names: list[str]) -> Floats:
        chances = np.stack([self._shares(name) for name in names], axis=1)
        if not self.options.percent:
            refuse(chances.max(axis=1) > 1, "a probability is above 1; for percentages pass --percent")
        return chances

    def _shares(self, name: str) -> Floats:
        column = self.table[name]
        if column.dtype == object:
            found = [_PERCENTAGE.fullmatch("nan%" if each is None else each) for each in column]
            if all(found):
                return np.array([float(each[1].replace(",", ".")) / 100 for each in found if each])
        return self.table.numbers(name) / (
            100 if self.options.percent or name in self.table.percentages else 1
        )


def _numbers(text: str | Sequence[float] | None, option: str) -> list[float] | None:
    try:
        parts = text.split(",") if isinstance(text, str) else text
        return None if parts is None else [float(each) for each in parts]
    except ValueError:
        other = ", or a column" if option == "--levels" else ""
        raise OptionError(f"{option} takes numbers with commas between them{other}, not {text!r}") from None


def _numbers_in(names: list[str]) -> dict[str, float]:
    return {name: float(found[1]) for name in names if (found := _LAST_NUMBER.search(name))}


def _levels_in(names: list[str]) -> list[float]:
    """Fractions, as in q0.05, or percentages, as in p5. q1, q2, q3 could be anything."""
    levels = list(_numbers_in(names).values())
    if len(levels) < len(names) or (1 <= max(levels) < 50) or max(levels) > 100:
        raise DataError(f"the names {', '.join(names)} do not show the levels; pass --levels 0.1,0.5,0.9")
    return [level / 100 for level in levels] if max(levels) > 1 else levels
