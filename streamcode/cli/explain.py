"""`streamcode explain`: what carries information about a column, and which rules hold."""

import copy
import shlex
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streamcode.cli.options import Force, Json, Plot, TableFile, TableOptions, reads_table
from streamcode.cli.output import note, plot_text, print_json, print_table, say, write_plot
from streamcode.errors import DataError, OptionError

if TYPE_CHECKING:
    from streamcode.files.readers import Table
    from streamcode.info import Explanation
    from streamcode.inputs.zones import Times

_TOP = 15


@reads_table
def explain(
    file: TableFile,
    table_options: TableOptions,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to explain.")],
    lags: Annotated[
        int, typer.Option(min=0, metavar="N", help="Explain it by the last N rows of every column.")
    ] = 0,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave this column out. Repeatable.")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Its numbers are codes, with no order. Repeatable."),
    ] = None,
    classes: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="Cut a numeric target into N classes.", show_default="4"),
    ] = None,
    held_out: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of rows that tests the rules.")
    ] = 0.25,
    by: Annotated[
        Literal["gain", "gain-ratio"], typer.Option(help="How the rules split: ID3 or C4.5.")
    ] = "gain-ratio",
    max_rules: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="At most N rules.", show_default="12, or 3 a class")
    ] = None,
    max_features: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Choose at most N columns.")
    ] = None,
    significance: Annotated[
        float, typer.Option(metavar="RISK", help="The accepted risk of choosing noise.")
    ] = 0.05,
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Rank only the best N.", show_default=f"{_TOP}; all in JSON"),
    ] = None,
    tree: Annotated[bool, typer.Option("--tree", help="Also print the rules as a tree.")] = False,
    as_json: Json = False,
    plot: Plot = None,
    force: Force = False,
) -> None:
    """Find what carries information about a column, and which rules hold.

    \b
    Examples:
      streamcode explain faults.csv --target fault --ignore serial
      streamcode explain air.csv --target pm2.5 --lags 24 --plot air.html
    """
    from streamcode import info
    from streamcode.files.output import check_output
    from streamcode.files.readers import read_table
    from streamcode.info.category_names import joined_spellings
    from streamcode.info.tables import require_columns

    if plot:
        check_output(plot, force, file)
    table = read_table(file, table_options)
    require_columns([target, *(ignore or ()), *(categorical or ())], table)
    if target in (ignore or ()):
        raise OptionError(f"the target {target!r} cannot be ignored")
    names = [name for name in table if name not in (ignore or ())]
    columns = {name: joined_spellings(table, name, table_options.text, note) for name in names}
    times = _times(table, columns, target, bool(lags))
    found = info.explain(
        columns,
        target,
        lags=lags,
        classes=classes,
        held_out=held_out,
        by=by,
        max_rules=max_rules,
        max_features=max_features,
        significance=significance,
        categorical=[name for name in categorical or () if name in columns],
        times=times,
    )
    command, helpful = None, []
    if lags and found.selection.members and target in table.numeric:
        from streamcode.forecast.tables.lags import helpful_lags

        try:
            candidates = [name for name in found.selection.names if "@" in name]  # not the hour or weekday
            helpful = helpful_lags(table, target, table.timeline(None, target), candidates)
        except DataError as error:
            note(f"No forecast is suggested, as {error}.")
        else:
            chosen = [word for name in helpful for word in ("--lag", name)]
            words = ["streamcode", "forecast", file, "--column", target, *chosen, *_flags(table_options)]
            command = shlex.join(words)
    if plot:
        from streamcode.info.charts import explanation_chart

        write_plot(explanation_chart(found, target, top or _TOP, plot_text), plot, force)
    if as_json:
        print_json(_document(found, target, top) | {"lags": lags, "forecast": command})
        return
    _print_columns(found, target, top or _TOP)
    _print_rules(found, target)
    if tree:
        say(f"\n{found.tree}")
    if command:
        lead = (
            "To forecast with the lags that help a backtest"
            if helpful
            else "No lag helps a backtest. To forecast"
        )
        say(f"\n{lead}:\n  {command}")


def _times(table: "Table", columns: dict[str, Any], target: str, needed: bool) -> "Times | None":
    """The rows' times. Among `columns`, numbers that only spell a date become times, and so no candidates."""
    kept = copy.copy(table)
    kept.data = {name: table.data[name] for name in columns}
    try:
        used = kept.time_columns(target)
    except DataError as error:
        if not needed:
            return None
        raise DataError(f"{str(error).partition(';')[0]}; pass --date-format, or --ignore it") from None
    if not used:
        return None
    times, column = kept.timeline(used[0], target), columns[used[0]]
    if (
        times is not None and column.dtype.kind != "M" and column[column == column].max() >= 10_000
    ):  # no years
        columns[used[0]] = times.instants
    return times


def _flags(options: TableOptions) -> list[str]:
    """The options that read this file, so that another command reads it alike."""
    flags = []
    for name, default in vars(TableOptions()).items():
        value, flag = getattr(options, name), name.replace("_", "-")
        if value == default:
            continue
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            flags += [f"--{flag}={each}" for each in (value if isinstance(value, tuple) else [value])]
    return flags


def _document(found: "Explanation", target: str, top: int | None) -> dict[str, Any]:
    return {
        "target": target,
        "rows": found.rows,
        "classes": [{"label": label, "rows": rows} for label, rows in found.classes.items()],
        "entropy": found.entropy,
        "ranking": [
            {"name": each.name, "gain": each.gain, "gain_ratio": each.gain_ratio, "chance": each.chance}
            for each in found.ranking[:top]
        ],
        "selected": found.selection.names,
        "selection": found.selection,
        "rules": found.rules,
        "tree": str(found.tree),
        "held_out": found.held_out,
    }


def _print_columns(found: "Explanation", target: str, top: int) -> None:
    say(f"{target}: {found.rows:,} rows, {len(found.classes)} classes, {found.entropy:.3f} bits a row\n")
    measures = ("gain", "chance", "beyond_chance", "gain_ratio")
    rows = [(each.name, *(round(getattr(each, key), 4) for key in measures)) for each in found.ranking[:top]]
    cut = f" (the best {top} of {len(found.ranking):,})" if len(found.ranking) > top else ""
    headers = ["Column", "Gain", "By chance", "Beyond chance", "Gain ratio"]
    print_table(headers, rows, f"Each column alone, in bits{cut}")
    say()
    selection = found.selection
    if not selection.members:
        say("Chosen set: none. No column or pair tells more than chance could in this many rows.")
        return
    rows = [(member.name, round(member.alone, 4), round(member.added, 4)) for member in selection.members]
    print_table(["Column", "Alone", "Adds"], rows, "Chosen set, in bits beyond chance")
    say(f"Together: {selection.information:.3f} bits. Sum of each alone: {selection.sum_of_members:.3f}.")


def _print_rules(found: "Explanation", target: str) -> None:
    from streamcode.info.tables import spell

    held = found.held_out
    headers = ["If", f"Then {target} is", "Rows", "% right", "Held out", "% right", "Bits"]
    rows = [
        (
            rule.premise,
            spell(rule.label),
            rule.rows,
            round(100 * rule.right / rule.rows),
            rule.held_out_rows,
            None if rule.held_out_accuracy is None else round(100 * rule.held_out_accuracy),
            None if rule.held_out_bits is None else round(rule.held_out_bits, 2),
        )
        for rule in found.rules
    ]
    shown = 4 if held.method == "each" else len(headers)
    say()
    print_table(headers[:shown], [row[:shown] for row in rows], "Rules")
    which = {
        "latest": f"the latest {held.rows:,} rows, held out",
        "random": f"{held.rows:,} random rows, held out",
        "each": f"all {held.rows:,} rows, held out in turn",
    }[held.method]
    say(f"On {which}: {held.accuracy:.1%} right, {held.bits:.3f} of {held.prior_bits:.3f} bits saved.")
    persistence = held.persistence_accuracy
    before = "" if persistence is None else f", and the row before {persistence:.1%}"
    say(f"For comparison, the commonest class is {held.baseline_accuracy:.1%} right{before}.")
    if held.bits < 0:
        say("These rules do not hold up on new rows: they are worse than the classes' frequencies alone.")
