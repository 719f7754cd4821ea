"""`streamcode forecast`: the next steps of a column, or a backtest of it."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamcode.cli.options import Force, Json, Plot, TableFile, TableOptions, reads_table
from streamcode.cli.output import note, plot_text, print_json, print_table, say, write_plot
from streamcode.errors import DataError, OptionError
from streamcode.files.output import check_output

if TYPE_CHECKING:
    from streamcode.files.tables.table import Table
    from streamcode.forecast.series import Series

_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_STEPS = 10
_NOTES = 8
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
    column: Annotated[
        str | None, _option("--column", "NAME", "The column to forecast, if not the only one.")
    ] = None,
    series: Annotated[
        str | None, _option("--series", "NAME", "The column that names each row's series, in a long table.")
    ] = None,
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
        list[float] | None,
        _option("--season", "STEPS", "A period; 0 for none. Repeatable. By default they are found.", _MODEL),
    ] = None,
    lag: Annotated[
        list[str] | None,
        _option(
            "--lag",
            "COLUMN@BACK",
            "Also use this column, so many steps back; 0 if it is known in advance. Repeatable.",
            _MODEL,
        ),
    ] = None,
    holidays: Annotated[
        str | None,
        _option("--holidays", "PLACE", "Use the public holidays of a place, such as DE or AU-VIC.", _MODEL),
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
      streamcode forecast sales.csv --series shop --column units --holidays DE
    """
    to_stdout = as_csv or str(output) == "-"
    if to_stdout and as_json:
        raise OptionError("only one of CSV and JSON can be printed; write the other with --output")
    if plot and series:
        raise OptionError("--plot draws one series, and so does not go with --series")
    levels = _levels(quantiles)
    for path in filter(None, (output, plot)):
        check_output(path, force, file)

    from streamcode.files.readers import read_table
    from streamcode.files.writers import write_table
    from streamcode.forecast.report import beside_naive, forecast_columns, stacked
    from streamcode.forecast.tables.columns import Request, backtest_each, blank_rows, forecast_each

    given = read_table(file, table_options)
    column = _only_column(given, series) if column is None else column
    each = _read_series(given, column, series, time, lag or [], backtest)
    if horizon is None:
        horizon = 1 if backtest else min(filter(None, map(blank_rows, each.values())), default=_STEPS)
    request = Request(horizon, criterion, None if season is None else list(filter(None, season)), holidays)
    chosen = list(each.values())
    results = dict(
        zip(
            each,
            backtest_each(chosen, request) if backtest else forecast_each(chosen, request, note),
            strict=True,
        )
    )
    reports: dict[Any, dict[str, Any]] = {}
    for name, (own, found, seasons) in results.items():
        reports[name] = {"seasons": [round(period, 2) if period % 1 else int(period) for period in seasons]}
        if backtest:
            with _sparing(series):
                reports[name]["scores"] = beside_naive(found, own, seasons)
    tables = {
        name: forecast_columns(found, own, backtest, levels) for name, (own, found, _) in results.items()
    }
    document: dict[str, Any] = {"column": column, "criterion": criterion, "horizon": horizon}
    if series:
        table = stacked(tables, series)
        document["series"] = [{"name": name} | report for name, report in reports.items()]
    else:
        table, document = tables[None], document | reports[None]

    if plot:
        from streamcode.forecast.fan_chart import fan_chart

        titles = {"title": plot_text(_title(document, backtest)), "yaxis_title": plot_text(column)}
        write_plot(fan_chart(*results[None][:2], backtest).update_layout(**titles), plot, force)
    for target in {str(output or "-"), "-"} if to_stdout else filter(None, [output]):
        write_table(table, target, force)
    if as_json:
        rows = zip(*(each.tolist() for each in table.values()), strict=True)
        print_json(document | {"forecasts": [dict(zip(table, row, strict=True)) for row in rows]})
    elif backtest and not to_stdout:
        _print_scores(reports, series, _title(document, backtest))
    elif not (to_stdout or output):
        print_table(list(table), zip(*_shown(table), strict=True), _title(document, backtest))


def _read_series(
    given: "Table", column: str, label: str | None, time: str | None, lags: list[str], backtest: bool
) -> dict[Any, "Series"]:
    """Each series by its name in the column `label`, or the only one under None."""
    import numpy as np

    from streamcode.forecast.series import series_of
    from streamcode.forecast.settings import parse_lag

    values, times = given.numbers(column), None if time == "none" else given.timeline(time, column)
    named = dict(map(parse_lag, lags))
    groups: dict[Any, Any] = {None: slice(None)} if label is None else rows_by_name(given, label)
    if label is None and times is not None and (found := names_series(given, column, times)):
        raise DataError(f"the file holds several series, each with its own times; pass --series {found!r}")
    if not backtest and 0 not in named.values() and (ahead := _filled_ahead(given, values, times, groups)):
        if ahead := [name for name in ahead if name not in (column, label)]:
            note(f"The last rows have no {column!r}, and are forecast from {', '.join(map(repr, ahead))}.")
        lags, named = [*lags, *(f"{name}@0" for name in ahead)], named | dict.fromkeys(ahead, 0)
    if f"{column}@0" in lags:
        raise OptionError(f"{column!r} is to be forecast, and so cannot be known in advance")
    each, notes = {}, []
    for key, rows in groups.items():
        own = {name: np.asarray(given[name])[rows] for name in (column, *named)}
        said: list[str] = []
        with _sparing(label, f"Series {key!r}: "):
            each[key] = series_of(own, column, None if times is None else times[rows], lags, said.append)
            each[key] = each[key]._replace(name=str(key)) if label else each[key]
        notes += [f"Series {key!r}: {text}" if label else text for text in said]
    for text in notes[:_NOTES] + [f"There are {len(notes) - _NOTES:,} more such notes."] * (
        len(notes) > _NOTES
    ):
        note(text)
    if not each:
        raise DataError(f"no series of column {column!r} can be forecast")
    return each


def rows_by_name(given: "Table", label: str) -> dict[Any, list[int]]:
    """The rows of each series of a long table, by its name in the column `label`."""
    from streamcode.inputs.arrays import is_gap

    groups: dict[Any, list[int]] = {}
    for row, name in enumerate(given[label].tolist()):
        if is_gap(name):
            raise DataError(f"row {row + 1} has no {label!r}, and so belongs to no series")
        groups.setdefault(name, []).append(row)
    return groups


def names_series(given: "Table", column: str, times: Any) -> str | None:
    """A column of few values that tells apart the rows that share a time, if several do."""
    import numpy as np

    ticks = times.instants.view(np.int64)[dated := ~np.isnat(times.instants)]
    if len(ticks) - len(np.unique(ticks)) < 3:
        return None
    for name, entries in given.data.items():
        if name != column and entries.dtype.kind in "Oiu":
            labels = entries[dated].tolist()
            # A series goes on for some rows, and a chance column would leave some time with two of a kind.
            few = len(set(labels)) <= min(len(labels) / 3, len(labels) - len(set(ticks.tolist())))
            if few and len(set(zip(labels, ticks.tolist(), strict=True))) == len(labels):
                return name
    return None


def _filled_ahead(given: "Table", values: Any, times: Any, groups: dict[Any, Any]) -> list[str]:
    """The columns of numbers that are filled in the series' last rows with no value, if most have none."""
    import numpy as np

    order = np.arange(len(values))
    ticks = order if times is None else times.instants.view(np.int64)
    lasts = [order[rows][np.argmax(ticks[rows])] for rows in groups.values() if len(order)]
    lasts = [row for row in lasts if np.isnan(values[row])]
    if 2 * len(lasts) <= len(groups):
        return []
    return [
        name for name in given.measures if name not in given.doubts and not np.isnan(given[name][lasts]).any()
    ]


@contextmanager
def _sparing(label: str | None, prefix: str = "") -> Iterator[None]:
    """Among several series, the fault of one is said, and does not stop the rest."""
    try:
        yield
    except DataError as error:
        if label is None:
            raise
        note(f"{prefix}{error}; it is left out.")


def _levels(text: str | None) -> list[float]:
    try:
        levels = sorted(set(map(float, text.split(",")) if text is not None else _LEVELS))
    except ValueError:
        levels = [math.nan]
    if not all(0 < level < 1 for level in levels):
        raise OptionError(f"--quantiles takes levels between 0 and 1, such as 0.1,0.5,0.9, not {text!r}")
    return levels


def _title(document: dict[str, Any], backtest: bool) -> str:
    steps = f"{document['horizon']:,} step{'s' * (document['horizon'] > 1)}"
    what = f"backtest, {steps} ahead" if backtest else f"the next {steps}"
    seasons = " and ".join(map(str, document.get("seasons", ())))
    return f"{document['column']}: {what}" + f"; repeats every {seasons}" * bool(seasons)


def _only_column(table: "Table", series: str | None) -> str:
    names = [name for name in table.measures if name != series]
    if len(names) == 1:
        return names[0]
    if not names:
        raise DataError("the table has no column of numbers")
    raise OptionError(f"say which column to forecast with --column: {', '.join(map(repr, names[:20]))}")


def _print_scores(reports: dict[Any, dict[str, Any]], series: str | None, title: str) -> None:
    rows = [
        (*[str(label)] * bool(series), name, each["count"], *map(each.get, _SCORES))
        for label, report in reports.items()
        for name, each in report.get("scores", {}).items()
    ]
    print_table([*filter(None, [series]), "forecaster", "rows", *_SCORES.values()], rows, title)
    say("\nBits are saved over the values seen so far, so more is better; for the losses, less is.")


def _shown(table: dict[str, Any]) -> list[list[Any]]:
    """The columns as text, with as many decimals as tell the narrowest forecast's quantiles apart."""
    import numpy as np

    numbers = {name: each for name, each in table.items() if re.fullmatch(r"mean|q[-.e\d]+", name)}
    stacked = np.column_stack(list(numbers.values()))
    spreads = np.ptp(stacked, axis=1)
    spread = spreads[spreads > 1e-9 * np.abs(stacked).max(axis=1)].min(initial=np.abs(stacked).max() or 1)
    decimals = max(0, 2 - math.floor(math.log10(spread)))
    spec = f",.{decimals}f" if decimals < 10 and np.abs(stacked).max() < 1e15 else ".8g"
    shown = []
    for name, each in table.items():
        if name == "time":
            shown.append(each.text())
        elif each.dtype == object:
            shown.append(list(map(str, each)))
        else:
            style = spec if name in numbers else "d" if name == "step" else ".1%"
            texts = [format(value, style) for value in each]
            width = max(map(len, [name, *texts]))
            shown.append([text.rjust(width) for text in texts])
    return shown
