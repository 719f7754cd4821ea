"""`score_table`: scores and ranks all the forecasts in a table, as the `score` command does."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import floats
from streamcode.scoring.comparisons import AT_LEVELS, score_named
from streamcode.scoring.distributions.piecewise_cdf import Quantiles
from streamcode.scoring.ranking import Standing
from streamcode.scoring.scoreboard import Scoreboard
from streamcode.scoring.scores import Scores
from streamcode.scoring.tables import outcomes as observed
from streamcode.scoring.tables.columns import ForecastColumns
from streamcode.scoring.tables.frames import (
    SEPARATOR,
    Frame,
    Labels,
    Table,
    View,
    labels,
    number_rows,
    refuse_rows,
    row_numbers,
)
from streamcode.scoring.tables.groups import Group, Questions, split
from streamcode.scoring.tables.long import pivot
from streamcode.scoring.tables.options import Names, Options, column_names, listed, settle
from streamcode.scoring.tables.times import before_each_round, issued_at_once, read_times
from streamcode.scoring.totals import SUMMARY_NAMES

HORIZON, ALL = "horizon", "all"


@dataclass
class TableScores:
    """The scores of a table. A `breakdown` names its columns, or "horizon"; without one, all rows count.

    Attributes:
        by: The score that ranks.
        baseline: The forecaster to which skill is scaled.
        notes: What was left out, changed or assumed.
    """

    by: str
    baseline: str | None
    notes: list[str]
    groups: list[Group] = field(repr=False)
    table: Table = field(repr=False)
    horizons: Labels = field(repr=False)
    dated: bool = field(repr=False)
    _ranked: dict[tuple[str, ...], tuple[Scoreboard, list[Standing]]] = field(
        default_factory=dict, repr=False
    )

    def ranking(self, breakdown: Names = None) -> list[Standing]:
        """The forecasters in order in each part of the `breakdown`, which a standing's `horizon` names."""
        return self._rank(breakdown)[1]

    def summary(self, breakdown: Names = None) -> list[dict[str, Any]]:
        """For each of the `ranking`, its part, place and mean scores: the rows of a data frame."""
        names, (board, standings) = column_names(self.table, breakdown), self._rank(breakdown)
        return [
            dict(zip(names, each.horizon.split(SEPARATOR), strict=False))
            | {name: getattr(each, name) for name in ("rank", "forecaster", "skill", "relative_skill")}
            | board.entries[each.horizon, each.forecaster].summary()
            for each in standings
        ]

    def columns(self) -> dict[str, NDArray[Any]]:
        """The scores of each forecast, for a data frame. `row` is its first in the table, counted from 1."""
        places = row_numbers(self.table) + 1
        parts = [
            {"row": places[each.rows], "forecaster": np.full(len(each.rows), each.forecaster, object)}
            | {HORIZON: self.horizons[each.rows].astype(object)}
            | each.scores.columns()
            for each in self.groups
        ]
        names = dict.fromkeys(name for part in parts for name in part)
        filled = [{name: np.full(len(part["row"]), np.nan) for name in names} | part for part in parts]
        return {name: np.concatenate([part[name] for part in filled]) for name in names}

    def _rank(self, breakdown: Names) -> tuple[Scoreboard, list[Standing]]:
        names = tuple(column_names(self.table, breakdown))
        if names not in self._ranked:
            columns = {name: self.horizons if name == HORIZON else self.table[name] for name in names}
            parts = labels(Frame(columns), names) if names else np.full(self.table.rows, ALL)
            split(parts, np.arange(len(parts)), "parts in the breakdown")
            board = Scoreboard(self.by)
            for group in self.groups:
                for part, rows in split(parts[group.rows], np.arange(len(group.rows)), "parts"):
                    board.add(group.forecaster, group.scores[rows], part)
            built_in = [each.forecaster for each in self.groups if each.built_in]
            self._ranked[names] = board, board.ranking(self.baseline, built_in)
        return self._ranked[names]


def score_table(
    table: Any,
    outcomes: Any = None,
    *,
    prior: Any = "running",
    by: str | None = None,
    baseline: str | None = None,
    **options: Any,
) -> TableScores:
    """Score and rank the forecasts in a data frame.

    The layouts of the hubverse, of scoringutils and of `sc.forecast_table` need no options.

    Args:
        table: A pandas, polars or Arrow frame, or a mapping of columns.
        outcomes: Another, with the series, the time and what happened, if `table` lacks that.
        prior: "running" for the outcomes known at each issue, "sample" for all of them, or past outcomes.
        by: The score to rank by. By default "wis" for the quantiles of those layouts, or of any long
            table, and else "information".
        baseline: The forecaster to which skill is scaled.
        options: Those of `streamcode score`, such as `outcome="sold", point="plan", series=["shop", "item"]`.

    >>> days = {"day": [1, 2, 3], "sold": [5, 7, 6], "plan": [5, 6, 6], "guess": [2, 9, 4]}
    >>> score_table(days, outcome="sold", point=["guess", "plan"], by="mae").ranking()[0].forecaster
    'plan'
    """
    if unknown := sorted(options.keys() - vars(Options()).keys()):
        raise OptionError(f"there is no option {unknown[0]!r}; the options are {', '.join(vars(Options()))}")
    if not isinstance(prior, str):
        prior = floats(prior, "the prior").ravel()
    elif prior not in ("running", "sample"):
        raise OptionError(f"the prior is running, sample or past outcomes, not {prior!r}")
    truth = None if outcomes is None else Frame(outcomes)
    return evaluate(Frame(table), truth, Options(**options), prior, by, baseline)


def evaluate(
    table: Table, truth: Table | None, given: Options, prior: Any, by: str | None, baseline: str | None
) -> TableScores:
    """`score_table`, of tables that have been read. `prior` may also be a table of past outcomes."""
    notes: list[str] = []
    table, options, layout = settle(table, table if truth is None else truth, given, notes)
    outcome, names = str(options.outcome), listed(options.series)
    table, unclaimed = _claimed(table, options.forecaster, notes)
    long = pivot(table, options, outcome if truth is None else None)
    table = long.table if long else table
    if layout == "forecast_table" and not any(given.forms().values()) and options.above is None:
        by = by or ("wis" if options.quantiles else "mae")
    by = score_named(
        by or ("wis" if long and long.levels is not None and options.above is None else "information")
    )
    columns = ForecastColumns(table, options, notes)
    forecasts = columns.of_pivot(long) if long else columns.read()
    times, history = read_times(table, options), None
    for what, each in ("valid", times.valid), ("issue", times.issued):
        if each is not None:
            refuse_rows(table, np.isnan(each), f"the {what} time is missing")
    if truth is None:
        outcomes, series = columns.outcomes(table, outcome, forecasts), labels(table, names)
        if unclaimed and times.valid is not None:
            when = read_times(unclaimed, Options(valid=options.valid) if options.valid else options).valid
            values = columns.outcomes(unclaimed, outcome, forecasts)
            history = observed.Observed(values, labels(unclaimed, names), np.asarray(when))
        if times.valid is not None:
            own = observed.Observed(outcomes, series, times.valid)
            places = np.concatenate([row_numbers(each) for each in (table, unclaimed) if each is not None])
            derived = times.horizons if options.issued and not options.valid else None
            observed.check_agreement(own, history, places, derived, notes)
    else:
        names = observed.shared_series(table, truth, names)
        series = labels(table, names)
        with observed.citing_outcomes():
            truth = observed.current_amounts(truth, names, options.valid, notes)
            values = columns.outcomes(truth, outcome, forecasts)
            outcomes, history = observed.join(truth, values, names, options.valid, series, times.valid)
    if layout == "hubverse":
        times = before_each_round(times)
    if layout == "forecast_table":
        times = issued_at_once(times, series)
    if options.lead is None and times.issued is None:
        notes.append(
            "Each forecast is taken to know the outcome before it. If it was issued earlier, pass --lead."
        )
    if not isinstance(prior, str):
        prior = (
            columns.scaled(prior, "past outcomes")
            if isinstance(prior, np.ndarray)
            else columns.outcomes(prior, outcome, forecasts)
        )
    questions = Questions(outcomes, times, series, row_numbers(table), history, prior, options.resolution)
    groups = list(
        questions.score(forecasts, labels(table, [options.forecaster]) if options.forecaster else None)
    )
    scored = [each.scores for each in groups if not each.built_in and each.scores.scored.any()]
    lacking = all(np.isnan(getattr(each, "crps" if by == "fair_crps" else by)).all() for each in scored)
    if scored and lacking and by != "information":
        raise OptionError(f"these forecasts have no {SUMMARY_NAMES.get(by, by)} to rank by")
    if by in AT_LEVELS and len({_levels(each) for each in scored}) > 1:
        notes.append(
            "Means over different quantile levels do not compare, so each pair is ranked on those in common."
        )
    notes += filter(None, (_uneven(each, table) for each in groups))
    dated = times.valid is not None and times.valid.dtype.kind == "M"
    return TableScores(by, baseline, notes, groups, table, times.horizons, dated)


def _levels(scores: Scores) -> tuple[float, ...]:
    """The levels that it states in every row that is scored; none if it is a whole distribution."""
    if not isinstance(scores.forecast, Quantiles):
        return ()
    return tuple(scores.forecast.stated[~np.isnan(scores.forecast.given[scores.scored]).any(axis=0)])


def _uneven(group: Group, table: Table) -> str | None:
    """A lost row or a misspelt label shows as a forecast with fewer quantiles than its maker's others."""
    if not isinstance(forecast := group.scores.forecast, Quantiles):
        return None
    counts = (~np.isnan(forecast.given)).sum(axis=1)
    if not len(rows := group.rows[(counts > 0) & (counts < counts.max())]):
        return None
    first = row_numbers(table)[rows].min() + 1
    return f"{len(rows):,} forecasts of {group.forecaster} have fewer quantiles, from row {first}."


def _claimed(table: Table, forecaster: str | None, notes: list[str]) -> tuple[Table, Table | None]:
    """The rows that name a forecaster, and the rest, which only tell of outcomes."""
    if forecaster is None:
        return table, None
    which, first = number_rows([table[forecaster]])
    nameless = (labels(View(table, first), [forecaster]) == "")[which]
    if nameless.all():
        raise DataError(f"the column {forecaster!r} names no forecaster")
    if not nameless.any():
        return table, None
    notes.append(f"{nameless.sum():,} rows name no forecaster, so only their outcomes are used.")
    return View(table, np.flatnonzero(~nameless)), View(table, np.flatnonzero(nameless))
