"""`streamcode score`: scores and ranks the forecasts in a table."""

from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamcode.cli.options import Force, Json, Plot, TableFile, TableOptions, reads_table
from streamcode.cli.output import format_number, note, plot_text, print_json, print_table, say, write_plot
from streamcode.errors import DataError, OptionError
from streamcode.files.output import check_output
from streamcode.scoring.leads import horizon_order

if TYPE_CHECKING:
    from streamcode.scoring.tables.report import TableScores

_SHOWN = {
    "information": "bits",
    "log_score": "log score",
    "crps": "CRPS",
    "fair_crps": "fair CRPS",
    "pinball": "pinball",
    "wis": "WIS",
    "dispersion": "dispersion",
    "overprediction": "over",
    "underprediction": "under",
    "brier": "Brier",
    "brier_skill": "Brier skill",
    "mae": "MAE",
    "mase": "MASE",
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
    table_options: TableOptions,
    outcome: Annotated[str | None, _option("COLUMN", "What happened.")] = None,
    outcomes: Annotated[str | None, _option("FILE", "The table of outcomes, if they have their own.")] = None,
    point: Annotated[list[str] | None, _option("VALUE[,WIDTH]", "A value, or 'about' one.")] = None,
    normal: Annotated[list[str] | None, _option("MEAN,SD", "A normal distribution.")] = None,
    student_t: Annotated[list[str] | None, _option("CENTRE,SCALE,DF", "A Student-t one.")] = None,
    quantiles: Annotated[list[str] | None, _option("COLUMNS", "Named like q0.05 or p95.")] = None,
    ensemble: Annotated[list[str] | None, _option("COLUMNS", "Equally likely members.")] = None,
    event: Annotated[list[str] | None, _option("COLUMN", "An event's probability.")] = None,
    probabilities: Annotated[list[str] | None, _option("COLUMNS", "One a category.")] = None,
    statements: Annotated[list[str] | None, _option("COLUMN", "Words of --vocabulary.")] = None,
    levels: Annotated[
        str | None, _option("P,P...|COLUMN", "The quantiles' levels, if not in their names.")
    ] = None,
    sample_id: Annotated[
        str | None, _option("COLUMN", "Numbers an ensemble that has a row a member.")
    ] = None,
    edges: Annotated[str | None, _option("X,X...", "Each category's greatest value, but the last's.")] = None,
    categories: Annotated[
        str | None, _option("NAME,NAME...", "The outcomes' words in order; an event's last.")
    ] = None,
    percent: Annotated[bool, typer.Option("--percent", help="Probabilities run from 0 to 100.")] = False,
    above: Annotated[float | None, _option("X", "Score the event 'more than X'.")] = None,
    vocabulary: Annotated[str | None, _option("NAME|FILE", "rainfall, price-moves or a TOML file.")] = None,
    forecaster: Annotated[str | None, _option("COLUMN", "Who made each row's forecast.")] = None,
    series: Annotated[
        list[str] | None, _option("COLUMNS", "Which station, item or the like a row is about.")
    ] = None,
    valid: Annotated[str | None, _option("COLUMN", "When the outcome became known.")] = None,
    issued: Annotated[str | None, _option("COLUMN", "When the forecast was made.")] = None,
    lead: Annotated[
        str | None, _option("LEAD", "From issue to outcome: a time (2w, 8d, 6h), a number or a column.")
    ] = None,
    lead_unit: Annotated[str | None, _option("w|d|h|m|s", "The unit of a lead column.")] = None,
    prior: Annotated[
        str,
        _option("running|sample|FILE", "Outcomes known at issue (the default), all, or a file's."),
    ] = "running",
    resolution: Annotated[
        float | None, _option("STEP", "How outcomes are rounded; 0 for not at all.")
    ] = None,
    by: Annotated[
        str | None, _option("SCORE", "Rank by information (the default), wis (a hub's), crps, mae, mase...")
    ] = None,
    baseline: Annotated[str | None, _option("FORECASTER", "Give skill relative to this one's.")] = None,
    breakdown: Annotated[list[str] | None, _option("COLUMNS", "Rank within these, not each horizon.")] = None,
    log: Annotated[
        bool, typer.Option("--log", help="Score log(1 + x), so that errors are relative.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="TABLE", help="Write each row's scores.")
    ] = None,
    as_json: Json = False,
    plot: Plot = None,
    force: Force = False,
) -> None:
    """Score anyone's forecasts in bits and by the usual measures, and rank them.

    Give one or more forecasts, each as [NAME=]COLUMN,COLUMN... where * stands for any text.
    A hubverse folder, or a table in the layout of scoringutils, needs no options.

    \b
    streamcode score model-output --baseline hub-baseline --breakdown location
    streamcode score sales.csv --outcome sold --point plan --quantiles 'model=q*'
    streamcode score rain.csv --outcome mm --ensemble 'member*' --valid date --lead 8d
    streamcode score rain.csv --outcome mm --probabilities 'p24_*' --edges 0.2,4.4 --above 0.2
    """
    import pyarrow

    from streamcode.cli import hub_folder
    from streamcode.files.readers import read_table
    from streamcode.files.writers import write_table
    from streamcode.scoring.comparisons import score_named
    from streamcode.scoring.tables.options import Options
    from streamcode.scoring.tables.report import HORIZON, evaluate

    options = Options(**{name: value for name, value in locals().items() if name in Options.__annotations__})
    score_named(by or "information")
    paths = hub_folder.submissions(Path(file)) if Path(file).is_dir() else []
    outcomes = outcomes or (hub_folder.target_data(Path(file)) if paths else None)
    for path in filter(None, (output, plot)):
        check_output(path, force, file, prior, vocabulary or file, outcomes or file, *paths)
    if str(output) == "-" and as_json:
        raise OptionError("only one of the rows and JSON can be printed; give --output a file")
    if prior not in ("running", "sample", "-") and not Path(prior).exists():
        raise OptionError(f"--prior takes running, sample or a file, and there is no file {prior}")
    # As numbers, 1.1 and 1.10 would be one label, and 01 would not be the 01 of another file.
    names = [each for name in series or () for each in {name, *name.split(",")}]
    labels = (*names, *filter(None, [forecaster]), "location", "output_type_id")
    reading = replace(table_options, labels=labels)
    table, lengths = hub_folder.read_hub(paths, reading) if paths else (read_table(file, reading), [])
    truth = None if outcomes is None else read_table(outcomes, reading)
    past = prior if prior in ("running", "sample") else read_table(prior, table_options)
    pyarrow.default_memory_pool().release_unused()  # the text of a large hub, which numpy cannot reuse
    locate = partial(hub_folder.locate_rows, paths=paths, lengths=lengths) if paths else str
    try:
        found = evaluate(table, truth, options, past, by, baseline)
    except DataError as error:
        raise DataError(locate(str(error))) from None
    found.notes = list(map(locate, found.notes))
    parts = breakdown or [HORIZON]
    found.ranking(parts)  # before any file is written, since it may refuse an option
    if output:
        write_table(found.columns(), output, force)
    if plot:
        from streamcode.scoring.charts import score_chart

        write_plot(score_chart(found, plot_text), plot, force)
    if as_json:
        about = {"prior": prior, "ranked_by": by or found.by, "baseline": baseline, "notes": found.notes}
        scores = sorted(
            found.summary(HORIZON), key=lambda each: (horizon_order(each[HORIZON]), each["forecaster"])
        )
        results = {"scores": scores, "ranking": found.ranking(HORIZON), "overall": found.summary()}
        print_json(about | results | {"breakdown": found.summary(breakdown) if breakdown else []})
    elif str(output) == "-":
        for line in found.notes:
            note(line)
    else:
        _print(found, parts)


def _print(found: "TableScores", breakdown: list[str]) -> None:
    from streamcode.scoring.comparisons import GAINS
    from streamcode.scoring.tables.frames import SEPARATOR
    from streamcode.scoring.totals import SUMMARY_NAMES, WORST_BITS

    standings, summaries = found.ranking(breakdown), found.summary(breakdown)
    title, by = ", ".join(breakdown), SUMMARY_NAMES.get(found.by, found.by)
    if len({each.horizon for each in standings}) > 1:
        standings, summaries = found.ranking() + standings, found.summary() + summaries
    parts = [each.horizon.replace(SEPARATOR, ", ") for each in standings]
    shown = [name for name in _SHOWN if any(name in summary for summary in summaries)]
    if "dispersion" in shown or found.by == "wis":
        shown = [name for name in shown if name != "pinball" or found.by == name]
    else:
        shown = [name for name in shown if name != "wis"]
    rows = list(zip(parts, standings, summaries, strict=True))
    means = [[part, each.forecaster, each.count, *map(summary.get, shown)] for part, each, summary in rows]
    print_table([title, "forecaster", "rows", *(_SHOWN[name] for name in shown)], means)
    say()
    comparison = attrgetter("rank", "forecaster", "skill", "rival", "lead", "shared", "p_value")
    print_table(
        [title, "rank", "forecaster", "skill", "next", "lead", "shared rows", "p", "significant"],
        (
            [part, *comparison(each), "yes" if each.significant else "no"]
            if each.rival
            else [part, *comparison(each)[:3], "", None, None, None, ""]
            for part, each, _ in rows
        ),
        title=f"Ranking by {by}, on shared outcomes (Diebold-Mariano test)",
    )
    meaning = "mean lead over the field: higher" if found.by in GAINS else "mean ratio to the field: lower"
    say(
        f"\nSkill is the {meaning} is better."
        + (f" It is scaled to {found.baseline}." if found.baseline else "")
    )
    remarks = {
        "contradicted": f"all but ruled out by the forecast, each counted as {WORST_BITS:.0f} bits",
        "late": "not issued before the outcome, so not scored",
        "skipped": "without a forecast or an outcome",
    }
    built_in = {each.forecaster for each in found.groups if each.built_in}
    lines = []
    for summary in found.summary():
        if summary["forecaster"] in built_in:  # their first rows always lack a forecast
            summary["skipped"] = 0
        if counts := [f"{summary[name]:,} {remark}" for name, remark in remarks.items() if summary[name]]:
            lines.append(f"Rows of {summary['forecaster']}: {'; '.join(counts)}.")
    for part, each, _ in rows:
        if each.held_by:
            lines.append(
                f"{each.forecaster} ({title} {part}) is held to the skill of {each.held_by}, as it is not "
                f"ahead on shared outcomes. Its own relative skill is {format_number(each.relative_skill)}."
            )
        if each.note:
            lines.append(
                f"{each.forecaster}{'' if each.rank else f' ({title} {part}) has no rank'}: {each.note}."
            )
    say("\n".join(dict.fromkeys(lines + found.notes)))
