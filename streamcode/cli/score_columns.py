"""Finds the forecasts, outcomes and times that `streamcode score` is told of in a table's columns."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError
from streamcode.files.table import Table
from streamcode.forecast.arrays import Floats, refuse
from streamcode.forecast.base import Forecast
from streamcode.forecast.categories import Categories, number_words
from streamcode.forecast.leads import horizon_of, seconds_of

_COLUMNS = {"point": (1, 2), "normal": (2,), "student_t": (3,), "event": (1,), "statements": (1,)}
_LAST_NUMBER = re.compile(r"(\d+(?:\.\d+)?)\D*$")


@dataclass
class Forms:
    table: Table
    levels: str | None
    edges: str | None
    categories: str | None
    above: float | None
    vocabulary: str | None

    def read(self, **given: list[str] | None) -> dict[str, Forecast]:
        forecasts = {}
        for form, choices in given.items():
            for choice in choices or ():
                name, _, spelled = ("", "", choice) if choice in self.table else choice.rpartition("=")
                name = name or spelled.split(",")[0].strip("*._- ") or form
                if name in forecasts:
                    raise OptionError(f"two forecasts are called {name!r}; name one with NAME={spelled}")
                try:
                    forecasts[name] = self._forecast(form, self._columns(spelled))
                except DataError as error:
                    raise DataError(f"--{form.replace('_', '-')} {choice}: {error}") from None
        if not forecasts:
            raise OptionError("name the forecast's columns with --point, --ensemble, --quantiles or the like")
        return forecasts

    def outcomes(self, table: Table, column: str, forecasts: dict[str, Forecast]) -> Floats:
        if self.categories:
            cells = [
                f"{cell:g}" if isinstance(cell, float) and cell == cell else cell
                for cell in table[column].tolist()
            ]
            return number_words(cells, self.categories.split(","), "category")
        if table[column].dtype == object and any(isinstance(each, Categories) for each in forecasts.values()):
            raise DataError(
                f"the column {column!r} holds words; list them in order, as in --categories no,yes"
            )
        outcomes = table.numbers(column)
        refuse(np.isinf(outcomes), "the outcome is infinite")
        return outcomes

    def _columns(self, spelled: str) -> list[str]:
        names = []
        for part in [spelled] if spelled in self.table else map(str.strip, spelled.split(",")):
            pattern = re.compile(".*".join(map(re.escape, part.split("*"))))
            found = [name for name in self.table if pattern.fullmatch(name)] or [part]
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
            return Forecast.event(self.table.numbers(names[0]), self.above)
        else:
            forecast = self._of_numbers(form, names, [self.table.numbers(name) for name in names])
        return forecast if self.above is None else forecast.exceeds(self.above)

    def _of_numbers(self, form: str, names: list[str], numbers: list[Floats]) -> Forecast:
        match form:
            case "point":
                return Forecast.point(*numbers)
            case "normal":
                return Forecast.normal(*numbers)
            case "student_t":
                return Forecast.student_t(*numbers)
            case "ensemble":
                return Forecast.from_ensemble(np.stack(numbers, axis=1))
            case "quantiles":
                levels = _numbers(self.levels, "--levels") or _levels_in(names)
                return Forecast.from_quantiles(np.stack(numbers, axis=1), levels)
        return Forecast.from_probabilities(np.stack(numbers, axis=1), _numbers(self.edges, "--edges"))


class Times(NamedTuple):
    """Without issue times, a forecast knows the outcomes `rows` or more back."""

    valid: NDArray[Any] | None
    issued: NDArray[Any] | None
    rows: int
    horizons: NDArray[np.str_]


def read_times(
    table: Table, valid: str | None, issued: str | None, lead: str | None, unit: str | None
) -> Times:
    if valid and issued and lead:
        raise OptionError("any two of --issued, --lead and --valid fix the third; give only two")
    if issued and not (valid or lead):
        raise OptionError("--issued needs --valid or --lead beside it")
    end, start = (None if name is None else _times(table, name) for name in (valid, issued))
    if end is None and start is None:
        end = table.times()
    anchor = start if end is None else end
    dated = anchor is not None and anchor.dtype.kind == "M"
    if start is None and (lead is None or (lead.isdecimal() and not unit and (dated or end is None))):
        rows = int(lead or 1)
        return Times(end, None, rows, np.full(table.rows, str(rows)))
    if anchor is None:
        raise OptionError(f"--lead {lead} needs times: name their column with --valid or --issued")
    if start is None or end is None:
        length = _lead(table, lead or "", unit, dated)
        start, end = (anchor, anchor + length) if end is None else (anchor - length, anchor)
    elif start.dtype.kind != end.dtype.kind:
        raise DataError("--issued and --valid must both hold times, or both numbers")
    leads, which = np.unique((end - start) / (np.timedelta64(1, "s") if dated else 1), return_inverse=True)
    names = [horizon_of(each) if dated and each > 0 else f"{each if each > 0 else 0:.10g}" for each in leads]
    return Times(end, start, 1, np.array(names)[which])


def _times(table: Table, name: str) -> NDArray[Any]:
    times = table.numbers(name) if name in table.numeric else table.times(name)
    assert times is not None
    return times


def _lead(table: Table, lead: str, unit: str | None, dated: bool) -> NDArray[Any]:
    seconds = seconds_of(lead)
    if seconds is not None and lead not in table:
        if not dated:
            raise OptionError(f"the times are plain numbers, so --lead must be one too, not {lead}")
        return np.array(round(seconds * 1e6), "m8[us]")
    length = np.array([float(lead)]) if re.fullmatch(r"\d+\.?\d*", lead) else table.numbers(lead)
    refuse(~np.isfinite(length), "the lead is missing")
    if not dated:
        return length
    if (seconds := seconds_of(f"1{unit}")) is None:
        raise OptionError(f"the times are dates, so --lead {lead} needs a --lead-unit: d, h, m or s")
    return np.rint(length * seconds * 1e6).astype("m8[us]")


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
