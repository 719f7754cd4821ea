"""Joins outcomes that have a table of their own to the forecasts of them, by series and time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, Rows
from streamcode.scoring.tables.frames import SEPARATOR, Labels, Table, View, labels, number_rows, row_numbers
from streamcode.scoring.tables.times import times_in
from streamcode.scoring.timeline import refuse_conflicts


class Observed(NamedTuple):
    """Outcomes, each with its series and the time when it became known."""

    values: Floats
    series: Labels
    valid: NDArray[Any]

    def take(self, rows: NDArray[Any]) -> "Observed":
        return Observed(*(each[rows] for each in self))


@contextmanager
def citing_outcomes() -> Iterator[None]:
    """Say of a row that an error cites that it is in the table of outcomes."""
    try:
        yield
    except DataError as error:
        raise DataError(re.sub(r"\brow \d+", r"\g<0> of the outcomes", str(error), count=1)) from None


def current_amounts(truth: Table, names: list[str], time: str | None, notes: list[str]) -> Table:
    """The rows of a hub's target data that are amounts, not chances, in their latest version."""
    if "output_type" in truth:
        truth = View(truth, np.flatnonzero(~np.isin(labels(truth, ["output_type"]), ("pmf", "cdf"))))
    if "as_of" in truth and truth.rows:
        versions = times_in(truth, "as_of")
        unit = number_rows([labels(truth, names), _when(truth, time)])[0]
        latest = np.full(unit.max() + 1, versions.min())
        np.maximum.at(latest, unit, versions)
        if len(rows := np.flatnonzero(versions == latest[unit])) < truth.rows:
            notes.append("Each outcome is taken in its latest version, by as_of.")
            truth = View(truth, rows)
    if not truth.rows:
        raise DataError("the table of outcomes has no amounts")
    return truth


def check_agreement(
    own: Observed, more: Observed | None, places: Rows, horizons: Labels | None, notes: list[str]
) -> None:
    """Refuse two outcomes for one series and time, among a table's `own` and any `more`, at these `places`.

    With `horizons`, the times are only sums of issue and lead, which slip if the issues skip a number. Each
    horizon must then agree with itself, which is all that a comparison needs.
    """
    values, series, valid = own if more is None else map(np.concatenate, zip(own, more, strict=True))
    try:
        refuse_conflicts(values, number_rows([series])[0], valid, "--series", places)
    except DataError as error:
        if horizons is None:
            raise
        refuse_conflicts(own.values, number_rows([own.series, horizons])[0], own.valid, "--series", places)
        notes.append(f"By issue plus lead, {str(error).partition(';')[0]}. Each lead keeps its own outcomes.")


def shared_series(table: Table, truth: Table, names: list[str]) -> list[str]:
    """Those of the columns `names` that `truth` has too. It may lack one that tells nothing apart."""
    for name in names:
        if name not in truth and len(number_rows([table[name]])[1]) > 1:
            raise DataError(f"the forecasts differ by {name!r}, but the table of outcomes has no such column")
    return [name for name in names if name in truth]


def join(
    truth: Table,
    values: Floats,
    names: list[str],
    time: str | None,
    series: Labels,
    valid: NDArray[Any] | None,
) -> tuple[Floats, Observed]:
    """The outcome of each forecast of a `series` at a `valid` time, and all the outcomes of those series.

    `values` are the outcomes in `truth`, whose columns `names` and `time` say what each is of.
    """
    when = _when(truth, time)
    if valid is None:
        raise OptionError("--outcomes needs the forecasts' times; name their column with --valid")
    if when.dtype.kind != valid.dtype.kind:
        raise DataError("the times of the forecasts and of the outcomes must both be dates, or both numbers")
    observed = Observed(values, labels(truth, names), when)
    refuse_conflicts(*observed, "--series", row_numbers(truth), " of the outcomes")
    observed = observed.take(~np.isnan(values) & ~np.isnan(when) & np.isin(observed.series, series))
    moments = number_rows([np.append(observed.series, series), np.append(observed.valid, valid)])[0]
    found = np.full(moments.max() + 1, np.nan)
    found[moments[: len(observed.values)]] = observed.values
    found = found[moments[len(observed.values) :]]
    if np.isnan(found).all():
        first = f"{series[0].replace(SEPARATOR, ' ')} at {valid[0]}".strip()
        raise DataError(f"no outcome has the series and time of a forecast, such as the first: {first}")
    return found, observed


def _when(truth: Table, time: str | None) -> NDArray[Any]:
    when = (
        times_in(truth, time) if time and time in truth else truth.times("date" if "date" in truth else None)
    )
    if when is None:
        raise DataError("the table of outcomes has no column of times; give it the name that --valid has")
    return when
