"""What is reported of a series' forecast: a table of its quantiles, and its scores beside naive forecasts."""

from typing import Any

import numpy as np

from streamcode.errors import DataError
from streamcode.forecast.series import Series
from streamcode.inputs.zones import Times
from streamcode.scoring.forecasts import Forecast, score


def forecast_columns(found: Forecast, series: Series, backtest: bool, levels: list[float]) -> dict[str, Any]:
    """The mean and the quantiles at `levels`, for each step ahead or, in a `backtest`, each row given."""
    if backtest:
        columns = {"row": series.rows + 1, "time": series.times, "outcome": series.values}
    else:
        columns = {"step": np.arange(1, len(found) + 1), "time": series.next_times(len(found))}
    columns["mean"] = found.mean
    columns |= {f"q{level:g}": each for level, each in zip(levels, found.quantile(levels).T, strict=True)}
    if np.nanmin(series.values) == 0:
        columns["chance_of_0"] = found.cdf(0)
    kept = series.rows >= 0 if backtest else slice(None)
    return {name: each[kept] for name, each in columns.items() if each is not None}


def stacked(tables: dict[Any, dict[str, Any]], label: str) -> dict[str, Any]:
    """The tables of several series, one after another, with their names in the column `label`."""
    counts = [len(table["mean"]) for table in tables.values()]
    order = dict.fromkeys(name for table in sorted(tables.values(), key=len, reverse=True) for name in table)
    columns: dict[str, Any] = {label: np.repeat(np.array(list(tables), object), counts)}
    for name in order:
        parts = [table.get(name) for table in tables.values()]
        if name == "time":
            instants = [
                np.full(n, "NaT", "M8[us]") if p is None else p.instants
                for p, n in zip(parts, counts, strict=True)
            ]
            columns[name] = Times(
                np.concatenate(instants), next(each.zone for each in parts if each is not None)
            )
        else:
            columns[name] = np.concatenate(
                [np.zeros(n) if p is None else p for p, n in zip(parts, counts, strict=True)]
            )
    return columns


def beside_naive(found: Forecast, series: Series, seasons: tuple[float, ...]) -> dict[str, Any]:
    """Score a backtest beside the last value and each seasonal naive forecast, on the rows they share."""
    values, horizon = series.values, found.horizon
    known = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
    backs = {"last value": horizon} | {
        f"seasonal naive ({p})": -(-horizon // p) * p for p in map(round, seasons)
    }
    backs = {name: back for name, back in backs.items() if back == horizon or 2 * back < len(values)}
    rivals = {"streamcode": found}
    shared = ~np.isnan(values)
    for name, back in backs.items():
        points = np.append(np.full(back, np.nan), values[known])[: len(values)]
        rivals[name], shared = Forecast.point(points), shared & ~np.isnan(points)
    if not shared.any():
        raise DataError(f"no row of {series.name!r} has a value {horizon:,} or more rows before it")
    return {name: score(each, values, horizon=horizon)[shared].summary() for name, each in rivals.items()}
