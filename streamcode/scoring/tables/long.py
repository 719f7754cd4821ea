"""Pivots a long table, which has a row for each quantile or sample, to one with a row for each forecast."""

from typing import NamedTuple

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, Rows, floats
from streamcode.scoring.resolution import differ
from streamcode.scoring.tables.frames import Table, View, number_rows, refuse_rows, row_numbers
from streamcode.scoring.tables.options import Options, listed
from streamcode.scoring.timeline import repeats

_MOST_ENTRIES = 2**24  # past which a pivot may not be much larger than its table
_ADVICE = "name what tells them apart with --series, --forecaster, --lead or --valid"


class Pivot(NamedTuple):
    """A row of `table` for each forecast, with its quantiles at `levels`, or its samples, in `values`."""

    table: Table
    name: str
    values: Floats
    levels: Floats | None


def pivot(table: Table, options: Options, outcome: str | None) -> Pivot | None:
    """None unless `options` name a column of levels or samples. `outcome` is its column, if any."""
    by_level = isinstance(options.levels, str) and options.levels in table
    if not by_level and options.sample_id is None:
        return None
    form, index = ("quantiles", str(options.levels)) if by_level else ("ensemble", str(options.sample_id))
    forms = options.forms()
    if len(forms[form]) != 1 or sum(map(len, forms.values())) > 1:
        raise OptionError(
            f"with a row for each {index}, give one forecast: --{form} and the column of values"
        )
    (choice,) = forms[form]
    name, _, column = ("", "", choice) if choice in table else choice.rpartition("=")
    keys = [options.forecaster, *listed(options.series), options.valid, options.issued]
    columns = [table[each] for each in filter(None, keys)]
    columns += [table[str(options.lead)]] if options.lead in table else []
    if not (options.valid or options.issued):
        if (times := table.times()) is None:
            raise OptionError("a long table needs --valid or --issued, to tell which rows make one forecast")
        columns.append(times)
    forecast, first = number_rows(columns)
    place, places = number_rows([table[index]])
    levels = None
    if by_level:
        stated = floats(table[index][places], f"the levels in {index!r}").round(9)
        refuse_rows(table, np.isnan(stated)[place], "the quantile's level is missing")
        refuse_rows(
            table, ((stated < 0) | (stated > 1))[place], "the quantile's level is not between 0 and 1"
        )
        levels, order = np.unique(stated, return_inverse=True)
        place = order[place]
    entries = np.sort(forecast * len(places) + place)
    if len(twice := np.flatnonzero(entries[1:] == entries[:-1])):
        a, b = row_numbers(table)[forecast * len(places) + place == entries[twice[0]]][:2] + 1
        raise DataError(f"rows {a} and {b} have the same {index} of one forecast; {_ADVICE}")
    if not by_level:
        place = repeats(forecast, np.zeros(table.rows, bool))
    shape = len(first), int(place.max()) + 1
    if len(first) == table.rows and len(places) > 1:
        raise DataError(
            f"no two rows are of one forecast; name with --series only what is the same for each {index}"
        )
    if shape[0] * shape[1] > max(_MOST_ENTRIES, 8 * table.rows):
        raise DataError(f"{shape[0]:,} forecasts with up to {shape[1]:,} different {index} are too uneven")
    values, numbers = np.full(shape, np.nan), table.numbers(column)
    refuse_rows(table, np.isinf(numbers), f"{column} is infinite")
    values[forecast, place] = numbers
    if by_level:
        crossed = (values < np.fmax.accumulate(values, axis=1))[forecast, place]
        refuse_rows(table, crossed, "the quantiles cross: a higher level has a lower value")
    if outcome is not None:
        first = _with_outcome(table, table.numbers(outcome), forecast, first)
    return Pivot(View(table, first), name or column, values, levels)


def _with_outcome(table: Table, outcomes: Floats, forecast: Rows, first: Rows) -> Rows:
    """For each forecast, a row that has its outcome if any has."""
    known = np.flatnonzero(~np.isnan(outcomes))
    bare = known[np.isnan(outcomes[first])[forecast[known]]]
    first[forecast[bare]] = bare
    if len(wrong := np.flatnonzero(differ(outcomes[first][forecast], outcomes))):
        a, b = row_numbers(table)[[first[forecast[wrong[0]]], wrong[0]]] + 1
        raise DataError(
            f"rows {a} and {b} give two outcomes for one series and time; correct one, or {_ADVICE}"
        )
    return first
