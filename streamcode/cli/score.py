"""`streamcode score`: scores and ranks the forecasts in a table."""

from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamcode.cli.options import Force, Json, TableFile, TableOptions, reads_table
from streamcode.cli.output import print_json, print_table, say
from streamcode.errors import OptionError
from streamcode.files.output import check_output

if TYPE_CHECKING:
    from streamcode.scoring.scoreboard import Scoreboard

_SHOWN = {
    "information": "bits",
    "log_score": "log score",
    "crps": "CRPS",
    "fair_crps": "fair CRPS",
    "pinball": "pinball",
    "brier": "Brier",
    "brier_skill": "Brier skill",
    "mae": "MAE",
    "rmse": "RMSE",
    "hit_rate": "hit rate",
    "covered_50": "in 50%",
    "covered_90": "in 90%",
}


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


@reads_table
def score(
    file: TableFile,
    outcome: Annotated[str, _option("COLUMN", "What happened.")],
    table_options: TableOptions,
    point: Annotated[list[str] | None, _option("VALUE[,WIDTH]", "A value, or 'about' one.")] = None,
    normal: Annotated[list[str] | None, _option("MEAN,SD", "A normal distribution.")] = None,
    student_t: Annotated[list[str] | None, _option("CENTRE,SCALE,DF", "A Student-t one.")] = None,
    quantiles: Annotated[list[str] | None, _option("COLUMNS", "Named like q0.05 or p95.")] = None,
    ensemble: Annotated[list[str] | None, _option("COLUMNS", "Equally likely members.")] = None,
    event: Annotated[list[str] | None, _option("COLUMN", "An event's probability.")] = None,
    probabilities: Annotated[list[str] | None, _option("COLUMNS", "One a category.")] = None,
    statements: Annotated[list[str] | None, _option("COLUMN", "Words of --vocabulary.")] = None,
    levels: Annotated[str | None, _option("P,P...", "The quantiles' levels, if not in their names.")] = None,
    edges: Annotated[str | None, _option("X,X...", "Each category's greatest value, but the last's.")] = None,
    categories: Annotated[
        str | None, _option("NAME,NAME...", "The outcomes' words in order; an event's last.")
    ] = None,
    percent: Annotated[bool, typer.Option("--percent", help="Probabilities run from 0 to 100.")] = False,
    above: Annotated[float | None, _option("X", "Score the event 'more than X'.")] = None,
    vocabulary: Annotated[str | None, _option("NAME|FILE", "rainfall, price-moves or a TOML file.")] = None,
    forecaster: Annotated[str | None, _option("COLUMN", "Who made each row's forecast.")] = None,
    series: Annotated[
        str | None, _option("COLUMN", "Which station, item or the like a row is about.")
    ] = None,
    valid: Annotated[str | None, _option("COLUMN", "When the outcome became known.")] = None,
    issued: Annotated[str | None, _option("COLUMN", "When the forecast was made.")] = None,
    lead: Annotated[
        str | None, _option("LEAD", "From issue to outcome: a time (8d, 6h), a number or a column.")
    ] = None,
    lead_unit: Annotated[str | None, _option("d|h|m|s", "The unit of a lead column.")] = None,
    prior: Annotated[
        str,
        _option("running|sample|FILE", "Outcomes known at issue (the default), all, or a file's."),
    ] = "running",
    resolution: Annotated[
        float | None, _option("STEP", "How outcomes are rounded; 0 for not at all.")
    ] = None,
    by: Annotated[
        str, _option("SCORE", "Rank by this: information (the default), crps, mae, brier...")
    ] = "information",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="TABLE", help="Write each row's scores.")
    ] = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Score anyone's forecasts in bits and by the usual measures, and rank them.

    Give one or more forecasts, each as [NAME=]COLUMN,COLUMN... where * stands for any text.

    \b
    streamcode score sales.csv --outcome sold --point plan --quantiles 'model=q*'
    streamcode score rain.csv --outcome mm --ensemble 'member*' --valid date --lead 8d
    streamcode score rain.csv --outcome mm --probabilities 'p24_*' --edges 0.2,4.4 --above 0.2
    """
    from streamcode.files.readers import read_table
    from streamcode.files.writers import write_table
    from streamcode.scoring.scoreboard import Scoreboard
    from streamcode.scoring.tables.columns import ForecastColumns
    from streamcode.scoring.tables.groups import score_groups, stacked
    from streamcode.scoring.tables.times import read_times

    board = Scoreboard(by)
    if output:
        check_output(output, force, file, prior, vocabulary or file)
    if str(output) == "-" and as_json:
        raise OptionError("only one of the rows and JSON can be printed; give --output a file")
    if prior not in ("running", "sample", "-") and not Path(prior).exists():
        raise OptionError(f"--prior takes running, sample or a file, and there is no file {prior}")
    labelled = tuple(filter(None, (series, forecaster)))  # as numbers, 1.1 and 1.10 would be one label
    table = read_table(file, replace(table_options, text=table_options.text + labelled))
    taken = {outcome, valid, issued, lead, series, forecaster}
    columns = ForecastColumns(table, levels, edges, categories, above, vocabulary, percent, taken)
    forecasts = columns.read(
        point=point,
        normal=normal,
        student_t=student_t,
        quantiles=quantiles,
        ensemble=ensemble,
        event=event,
        probabilities=probabilities,
        statements=statements,
    )
    outcomes = columns.outcomes(table, outcome, forecasts)
    past = {"running": None, "sample": outcomes}.get(prior)
    if prior not in ("running", "sample"):
        past = columns.outcomes(read_table(prior, table_options), outcome, forecasts)
    times = read_times(table, valid, issued, lead, lead_unit)
    about, makers = (None if name is None else table[name].astype(str) for name in (series, forecaster))
    parts = []
    for group in score_groups(forecasts, outcomes, times, about, makers, past, resolution):
        board.add(group.forecaster, group.scores, group.horizon)
        if output:
            parts.append(group.columns())
    found = {name for each in board.totals() for name in each.sums}
    if found and board.by not in found:
        raise OptionError(f"these forecasts have no {by} to rank by")
    if output:
        write_table(stacked(parts), output, force)
    if as_json:
        named = [
            {"forecaster": each.forecaster, "horizon": each.horizon} | each.summary()
            for each in board.totals()
        ]
        print_json({"prior": prior, "ranked_by": by, "scores": named, "ranking": board.ranking()})
    elif str(output) != "-":
        _print(board, assumed=lead is None and issued is None)


def _print(board: "Scoreboard", assumed: bool) -> None:
    from streamcode.scoring.baselines import CLIMATOLOGY, NAIVE
    from streamcode.scoring.totals import WORST_BITS

    ranking = board.ranking()
    summaries = [board.entries[each.horizon, each.forecaster].summary() for each in ranking]
    shown = [name for name in _SHOWN if any(name in summary for summary in summaries)]
    means = [
        [each.horizon, each.forecaster, each.count, *map(summary.get, shown)]
        for each, summary in zip(ranking, summaries, strict=True)
    ]
    print_table(["horizon", "forecaster", "rows", *(_SHOWN[name] for name in shown)], means)
    say()
    comparison = attrgetter("horizon", "rank", "forecaster", "rival", "lead", "shared", "p_value")
    print_table(
        ["horizon", "rank", "forecaster", "ahead of", "by", "shared rows", "p", "significant"],
        ([*comparison(each), "yes" if each.significant else "no"] for each in ranking if each.rival),
        title=f"Ranking by {board.by}, on shared outcomes (Diebold-Mariano test)",
    )
    say()
    remarks = {
        "contradicted": f"all but ruled out by the forecast, each counted as {WORST_BITS:.0f} bits",
        "late": "not issued before the outcome, so not scored",
        "skipped": "without a forecast or an outcome",
    }
    for each, summary in zip(ranking, summaries, strict=True):
        if each.forecaster in (CLIMATOLOGY, NAIVE):  # their first rows always lack a forecast
            summary["skipped"] = 0
        if found := [f"{summary[name]:,} {remark}" for name, remark in remarks.items() if summary[name]]:
            say(f"Rows of {each.forecaster} at horizon {each.horizon}: {'; '.join(found)}.")
    if assumed:
        say("Each forecast is taken to know the outcome before it. If it was issued earlier, pass --lead.")
