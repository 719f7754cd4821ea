"""`streamcode forecast`: the next steps of a column, or a backtest of it."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamcode.cli.options import Force, Json, Plot, TableFile, TableOptions, reads_table
from streamcode.cli.output import note, plot_text, print_json, print_table, say, write_plot
from streamcode.errors import DataError, OptionError
from streamcode.files.output import check_output

if TYPE_CHECKING:
    from streamcode.files.tables.table import Table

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

    from streamcode.files.readers import read_table
    from streamcode.files.writers import write_table
    from streamcode.forecast.forecaster import Forecaster
    from streamcode.forecast.report import beside_naive, forecast_columns
    from streamcode.forecast.series import series_of

    given = read_table(file, table_options)
    column = _only_column(given) if column is None else column
    given.numbers(column)  # says where the column holds anything else
    series = series_of(
        given, column, None if time == "none" else given.timeline(time, column), lag or [], note
    )
    horizon = horizon if horizon is not None else 1 if backtest else _STEPS
    seasons = "auto" if season is None else [period for period in season if period]
    forecaster = Forecaster(criterion, seasons=seasons, lags=series.lags)  # type: ignore[arg-type]
    document: dict[str, Any] = {"column": column, "criterion": criterion, "horizon": horizon}
    if backtest:
        found = forecaster.backtest(series.values, horizon, series.inputs)
        document["scores"] = beside_naive(found, series, forecaster.seasons)
    else:
        forecaster.update(series.values, series.inputs)
        found = forecaster.forecast(horizon)
    document["seasons"] = forecaster.seasons
    table = forecast_columns(found, series, backtest, levels)

    if plot:
        from streamcode.forecast.fan_chart import fan_chart

        titles = {"title": plot_text(_title(document)), "yaxis_title": plot_text(column)}
        write_plot(fan_chart(series, found, backtest).update_layout(**titles), plot, force)
    for target in {str(output or "-"), "-"} if to_stdout else filter(None, [output]):
        write_table(table, target, force)
    if as_json:
        rows = zip(*(each.tolist() for each in table.values()), strict=True)
        print_json(document | {"forecasts": [dict(zip(table, row, strict=True)) for row in rows]})
    elif backtest and not to_stdout:
        _print_scores(document)
    elif not (to_stdout or output):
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


def _only_column(table: "Table") -> str:
    names = table.measures
    if len(names) == 1:
        return names[0]
    if not names:
        raise DataError("the table has no column of numbers")
    raise OptionError(f"say which column to forecast with --column: {', '.join(map(repr, names[:20]))}")


def _print_scores(document: dict[str, Any]) -> None:
    scores = document["scores"]
    rows = [(name, each["count"], *map(each.get, _SCORES)) for name, each in scores.items()]
    print_table(["forecaster", "rows", *_SCORES.values()], rows, _title(document))
    say("\nBits are saved over the values seen so far, so more is better; for the losses, less is.")


def _shown(table: dict[str, Any]) -> list[list[Any]]:
    """The columns as text, with as many decimals as tell the narrowest forecast's quantiles apart."""
    import numpy as np

    numbers = {name: each for name, each in table.items() if name == "mean" or name.startswith("q")}
    stacked = np.column_stack(list(numbers.values()))
    spreads = np.ptp(stacked, axis=1)
    spread = spreads[spreads > 0].min(initial=np.abs(stacked).max() or 1)
    decimals = max(0, 2 - math.floor(math.log10(spread)))
    spec = f",.{decimals}f" if decimals < 10 and np.abs(stacked).max() < 1e15 else ".8g"
    shown = []
    for name, each in table.items():
        if name == "time":
            shown.append(each.text())
        else:
            style = spec if name in numbers else "d" if name == "step" else ".1%"
            texts = [format(value, style) for value in each]
            width = max(map(len, [name, *texts]))
            shown.append([text.rjust(width) for text in texts])
    return shown
