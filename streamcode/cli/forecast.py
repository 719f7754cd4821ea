"""`streamcode forecast`: the next steps of a column, or a backtest of it."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamcode.cli.options import Force, Json, Plot, TableFile, TableOptions, reads_table
from streamcode.cli.output import print_json, print_table, say, write_plot
from streamcode.errors import OptionError
from streamcode.files.output import check_output

if TYPE_CHECKING:
    from streamcode.cli.forecast_series import Series
    from streamcode.scoring.forecasts import Forecast

_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_STEPS = 10
_MODEL = "The model"
_SCORES = {
    "information": "bits",
    "crps": "CRPS",
    "pinball": "pinball",
    "mae": "MAE",
    "rmse": "RMSE",
    "covered_50": "in 50%",
    "covered_90": "in 90%",
}


def _option(name: str, metavar: str | None, text: str, panel: str | None = None) -> Any:
    return typer.Option(*name.split(), metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


@reads_table
def forecast(
    file: TableFile,
    table_options: TableOptions,
    column: Annotated[str | None, _option("--column", "NAME", "The series, if there are several.")] = None,
    horizon: Annotated[
        int | None, _option("--horizon", "STEPS", f"How far ahead: {_STEPS}, or 1 in a backtest.")
    ] = None,
    backtest: Annotated[
        bool, _option("--backtest", None, "Forecast each row from earlier ones, and score that.")
    ] = False,
    quantiles: Annotated[
        str | None, _option("--quantiles", "P,P...", "The levels to give: 0.05,0.25,0.5,0.75,0.95.")
    ] = None,
    time: Annotated[
        str | None,
        _option("--time", "NAME|none", "The column of times, if not the first; none goes by rows."),
    ] = None,
    criterion: Annotated[
        str, _option("--criterion", "NAME", "information (the default) or squared-error.", _MODEL)
    ] = "information",
    season: Annotated[
        list[int] | None,
        _option("--season", "STEPS", "A period; 0 for none. Repeatable. By default they are found.", _MODEL),
    ] = None,
    lag: Annotated[
        list[str] | None,
        _option("--lag", "COLUMN@BACK", "Also use this column, so many steps back. Repeatable.", _MODEL),
    ] = None,
    output: Annotated[
        Path | None, _option("--output -o", "FILE", "Write every row: .csv, .tsv, .jsonl or .parquet.")
    ] = None,
    as_csv: Annotated[bool, _option("--csv", None, "Print every row as CSV.")] = False,
    as_json: Json = False,
    plot: Plot = None,
    force: Force = False,
) -> None:
    """Forecast a column, with quantiles that say how sure that is.

    \b
    Examples:
      streamcode forecast taxi.csv --horizon 48 --plot fan.html
      streamcode forecast prices.csv --column Close --backtest
      streamcode forecast air.csv --column pm2.5 --lag DEWP@1 --season 24 --csv
    """
    to_stdout = as_csv or str(output) == "-"
    if to_stdout and as_json:
        raise OptionError("only one of CSV and JSON can be printed; write the other with --output")
    levels = _levels(quantiles)
    for path in filter(None, (output, plot)):
        check_output(path, force, file)

    import numpy as np

    from streamcode.cli.forecast_series import read_series
    from streamcode.files.writers import write_table
    from streamcode.forecast.forecaster import Forecaster

    series = read_series(file, table_options, column, time, lag or [])
    horizon = horizon if horizon is not None else 1 if backtest else _STEPS
    seasons = "auto" if season is None else [period for period in season if period]
    forecaster = Forecaster(criterion, seasons=seasons, lags=series.lags)  # type: ignore[arg-type]
    document: dict[str, Any] = {"column": series.name, "criterion": criterion, "horizon": horizon}
    if backtest:
        found = forecaster.backtest(series.values, horizon, series.inputs)
        document["scores"] = _scores(found, series, forecaster.seasons)
        columns = {"row": series.rows + 1, "time": series.times, "outcome": series.values}
    else:
        forecaster.update(series.values, series.inputs)
        found = forecaster.forecast(horizon)
        columns = {"step": np.arange(1, horizon + 1), "time": series.next_times(horizon)}
    document["seasons"] = forecaster.seasons
    columns |= {"mean": found.mean} | {
        f"q{p:g}": q for p, q in zip(levels, found.quantile(levels).T, strict=True)
    }
    if np.nanmin(series.values) == 0:
        columns["chance_of_0"] = found.cdf(0)
    kept = series.rows >= 0 if backtest else slice(None)
    table = {name: each[kept] for name, each in columns.items() if each is not None}

    if plot:
        from streamcode.cli.forecast_plot import fan_chart

        write_plot(fan_chart(series, found, backtest, _title(document)), plot, force)
    for target in {str(output or "-"), "-"} if to_stdout else filter(None, [output]):
        write_table(table, target, force)
    if as_json:
        rows = zip(*(each.tolist() for each in table.values()), strict=True)
        print_json(document | {"forecasts": [dict(zip(table, row, strict=True)) for row in rows]})
    elif not to_stdout:
        if backtest:
            _print_scores(document)
        elif not output:
            print_table(list(table), zip(*_shown(table), strict=True), _title(document))


def _levels(text: str | None) -> list[float]:
    try:
        levels = sorted(set(map(float, text.split(",")) if text is not None else _LEVELS))
    except ValueError:
        levels = [math.nan]
    if not all(0 < level < 1 for level in levels):
        raise OptionError(f"--quantiles takes levels between 0 and 1, such as 0.1,0.5,0.9, not {text!r}")
    return levels


def _title(document: dict[str, Any]) -> str:
    steps = f"{document['horizon']:,} step{'s' * (document['horizon'] > 1)}"
    what = f"backtest, {steps} ahead" if "scores" in document else f"the next {steps}"
    seasons = " and ".join(map(str, document["seasons"]))
    return f"{document['column']}: {what}" + f"; repeats every {seasons}" * bool(seasons)


def _scores(found: "Forecast", series: "Series", seasons: tuple[int, ...]) -> dict[str, Any]:
    """Ours beside the naive forecasts', on the rows that all of them have."""
    import numpy as np

    from streamcode.errors import DataError
    from streamcode.scoring.forecasts import Forecast, score

    values, horizon = series.values, found.horizon
    known = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
    backs = {"last value": horizon} | {f"seasonal naive ({p})": -(-horizon // p) * p for p in seasons}
    backs = {name: back for name, back in backs.items() if back == horizon or 2 * back < len(values)}
    rivals = {"streamcode": found}
    shared = ~np.isnan(values)
    for name, back in backs.items():
        points = np.append(np.full(back, np.nan), values[known])[: len(values)]
        rivals[name], shared = Forecast.point(points), shared & ~np.isnan(points)
    if not shared.any():
        raise DataError(f"no row of {series.name!r} has a value {horizon:,} or more rows before it")
    return {name: score(each, values, horizon=horizon)[shared].summary() for name, each in rivals.items()}


def _print_scores(document: dict[str, Any]) -> None:
    scores = document["scores"]
    rows = [(name, each["count"], *map(each.get, _SCORES)) for name, each in scores.items()]
    print_table(["forecaster", "rows", *_SCORES.values()], rows, _title(document))
    say("\nBits are saved over the values seen so far, so more is better; for the losses, less is.")


def _shown(table: dict[str, Any]) -> list[list[Any]]:
    """The cells, with as many decimals as tell the narrowest forecast's quantiles apart."""
    import numpy as np

    numbers = {name: each for name, each in table.items() if name == "mean" or name.startswith("q")}
    stacked = np.column_stack(list(numbers.values()))
    spreads = np.ptp(stacked, axis=1)
    spread = spreads[spreads > 0].min(initial=np.abs(stacked).max() or 1)
    decimals = max(0, 2 - math.floor(math.log10(spread)))
    spec = f",.{decimals}f" if decimals < 10 and np.abs(stacked).max() < 1e15 else ".8g"
    cells = []
    for name, each in table.items():
        if name == "time":
            unit = next(
                unit for unit in ("D", "m", "s", "ms", "us") if (each.astype(f"M8[{unit}]") == each).all()
            )
            cells.append([str(time).replace("T", " ") for time in each.astype(f"M8[{unit}]")])
        else:
            texts = [
                format(value, spec if name in numbers else "d" if name == "step" else ".1%") for value in each
            ]
            width = max(map(len, [name, *texts]))
            cells.append([text.rjust(width) for text in texts])
    return cells
