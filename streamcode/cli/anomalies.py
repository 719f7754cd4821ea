"""`streamcode anomalies`: the alarms that the detector raises on a table's columns."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from streamcode.cli.forecast import names_series, rows_by_name
from streamcode.cli.options import Force, Json, Plot, TableFile, TableOptions, reads_table
from streamcode.cli.output import note, plot_text, print_json, print_table, say, write_plot
from streamcode.errors import DataError, OptionError
from streamcode.files.output import check_output

if TYPE_CHECKING:
    from streamcode.files.tables.table import Table
    from streamcode.forecast.anomalies.detector import Anomalies
    from streamcode.forecast.series import Series

_PANELS = 12
_NOTES = 8


class _Result(NamedTuple):
    name: object  # of the series in a long table, or None
    series: "Series"  # whose rows are the file's
    found: "Anomalies"


def _option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(*name.split(), metavar=metavar, help=text, show_default=False)


@reads_table
def anomalies(
    file: TableFile,
    table_options: TableOptions,
    column: Annotated[
        list[str] | None,
        _option("--column", "NAME", "A column to watch. Repeatable. By default, all numbers."),
    ] = None,
    series: Annotated[
        str | None, _option("--series", "NAME", "The column that names each row's series, in a long table.")
    ] = None,
    time: Annotated[
        str | None,
        _option("--time", "NAME|none", "The column of times, if not the first; none goes by rows."),
    ] = None,
    output: Annotated[
        Path | None, _option("--output -o", "FILE", "Write the alarms: .csv, .tsv, .jsonl or .parquet.")
    ] = None,
    as_csv: Annotated[bool, _option("--csv", None, "Print the alarms as CSV.")] = False,
    as_json: Json = False,
    plot: Plot = None,
    force: Force = False,
) -> None:
    """Find anomalies: one alarm for each event, with its reason.

    Each row is judged by the rows up to it, as the service would judge it.

    \b
    Examples:
      streamcode anomalies cpu.csv --plot alarms.html
      streamcode anomalies pumps.csv --series pump --column pressure --json
    """
    to_stdout = as_csv or str(output) == "-"
    if to_stdout and as_json:
        raise OptionError("only one of CSV and JSON can be printed; write the other with --output")
    for path in filter(None, (output, plot)):
        check_output(path, force, file)

    from streamcode.files.readers import read_table
    from streamcode.files.writers import write_table
    from streamcode.forecast.anomalies.detector import REASONS

    results = _detect(read_table(file, table_options), column, series, time)
    table = _alarms(results, named=series is not None)
    if plot:
        write_plot(_chart(results), plot, force)
    for target in {str(output or "-"), "-"} if to_stdout else filter(None, [output]):
        write_table(table, target, force)
    samples = sum(int((each.series.values == each.series.values).sum()) for each in results)
    if as_json:
        rows = zip(*(each.tolist() for each in table.values()), strict=True)
        print_json({"samples": samples, "alarms": [dict(zip(table, row, strict=True)) for row in rows]})
    elif not to_stdout:
        count = len(table["row"])
        if count and not output:
            shown = {name: each.text() if name == "time" else each.tolist() for name, each in table.items()}
            shown["reason"] = [f"{reason}: {REASONS[reason]}" for reason in shown["reason"]]
            print_table(list(shown), zip(*shown.values(), strict=True))
        say(f"{count:,} alarm{'s' * (count != 1)} in {samples:,} samples.")


def _detect(given: "Table", columns: list[str] | None, label: str | None, time: str | None) -> list[_Result]:
    import numpy as np

    from streamcode.forecast.anomalies import detector
    from streamcode.forecast.anomalies.tails import LEARNING
    from streamcode.forecast.series import series_of

    columns = list(dict.fromkeys(columns or (name for name in given.measures if name not in (label, time))))
    if not columns:
        raise DataError("the table has no column of numbers")
    times = None if time == "none" else given.timeline(time, columns[0] if len(columns) == 1 else None)
    if label is None and times is not None and (name := names_series(given, "", times)):
        raise DataError(f"the file holds several series, each with its own times; pass --series {name!r}")
    groups = {None: range(given.rows)} if label is None else rows_by_name(given, label)
    results: list[_Result] = []
    notes: list[str] = []
    for column in columns:
        values = given.numbers(column)
        for key, group in groups.items():
            rows, said = np.asarray(group, np.intp), list[str]()
            if (count := np.count_nonzero(~np.isnan(values[rows]))) <= LEARNING:
                said.append(f"{column!r} has {count} values, and the first {LEARNING} raise no alarm.")
            if count:
                own = series_of(
                    {column: values[rows]}, column, None if times is None else times[rows], [], said.append
                )
                own = own._replace(rows=np.where(own.rows < 0, -1, rows[own.rows]))
                results.append(_Result(key, own, detector.anomalies(own.values)))
            notes += [f"Series {key!r}: {text}" if label else text for text in said]
    if not results:
        raise DataError(f"column {columns[0]!r} has no values")
    notes = list(dict.fromkeys(notes))
    for text in notes[:_NOTES]:
        note(text)
    if len(notes) > _NOTES:
        note(f"There are {len(notes) - _NOTES:,} more such notes.")
    return results


def _alarms(results: list[_Result], named: bool) -> dict[str, Any]:
    """A row for each alarm, in order of time."""
    import numpy as np

    from streamcode.inputs.zones import Times

    parts = []
    for name, series, found in results:
        at = np.flatnonzero(found.alarm)
        part: dict[str, Any] = {"row": series.rows[at] + 1}
        if series.times is not None:
            part["time"] = series.times.instants[at]
        if named:
            part["series"] = np.full(len(at), str(name), object)
        part |= {"column": np.full(len(at), series.name, object), "value": series.values[at]}
        parts.append(part | {"bits": found.bits[at].round(1), "reason": found[at].reason.astype(object)})
    table: dict[str, Any] = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.argsort(table.get("time", table["row"]), kind="stable")
    table = {name: each[order] for name, each in table.items()}
    if (times := results[0].series.times) is not None:
        table["time"] = Times(table["time"], times.zone)
    return table


def _chart(results: list[_Result]) -> Any:
    from streamcode.forecast.anomalies.chart import alarm_chart

    if len(results) > _PANELS:
        note(f"The plot has the {_PANELS} of {len(results):,} series with the most alarms.")
        results = sorted(results, key=lambda each: -each.found.alarm.sum())[:_PANELS]
    titles = (
        each.series.name if each.name is None else f"{each.name}: {each.series.name}" for each in results
    )
    return alarm_chart({plot_text(title): each[1:] for title, each in zip(titles, results, strict=True)})
