"""`streamcode threshold`: where to set an alarm on a score."""

from typing import Annotated

import typer

from streamcode.cli.options import Force, Json, Plot, TableFile, TableOptions, reads_table
from streamcode.cli.output import note, plot_text, print_json, print_table, say, write_plot
from streamcode.errors import OptionError

_TITLES = {"information": "Most information", "error": "Least error", "loss": "Least loss"}


@reads_table
def threshold(
    file: TableFile,
    table_options: TableOptions,
    score: Annotated[str, typer.Option(metavar="COLUMN", help="The numbers that the alarm watches.")],
    outcome: Annotated[str, typer.Option(metavar="COLUMN", help="What really happened.")],
    positive: Annotated[
        str | None,
        typer.Option(
            metavar="VALUE", help="The outcome to detect.", show_default="1, true or yes; else the rarer"
        ),
    ] = None,
    outcome_above: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Detect a numeric outcome that exceeds this.")
    ] = None,
    miss_loss: Annotated[
        float | None, typer.Option(metavar="LOSS", help="What a missed event costs.")
    ] = None,
    false_alarm_loss: Annotated[
        float | None,
        typer.Option(metavar="LOSS", help="What a false alarm costs. If one loss is given, the other is 1."),
    ] = None,
    weight: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="How many cases each row stands for.")
    ] = None,
    as_json: Json = False,
    plot: Plot = None,
    force: Force = False,
) -> None:
    """Find where to set an alarm: by information, by least error and by your losses.

    \b
    Examples:
      streamcode threshold pumps.csv --score vibration --outcome failed --miss-loss 20
      streamcode threshold rain.csv --score chance --outcome mm --outcome-above 0.2
    """
    import numpy as np

    from streamcode.files.output import check_output
    from streamcode.files.readers import read_table
    from streamcode.info import find_thresholds
    from streamcode.info.category_names import joined_spellings
    from streamcode.info.tables import spell

    if positive is not None and outcome_above is not None:
        raise OptionError("give --positive or --outcome-above, not both")
    if plot:
        check_output(plot, force, file)
    table = read_table(file, table_options)
    scores, outcomes = table.numbers(score), joined_spellings(table, outcome, table_options.text, note)
    if outcome_above is not None:
        amounts = table.numbers(outcome)
        outcomes = np.where(np.isnan(amounts), np.nan, amounts > outcome_above)
    found = find_thresholds(
        scores,
        outcomes,
        positive=positive,
        miss_loss=miss_loss,
        false_alarm_loss=false_alarm_loss,
        weights=None if weight is None else table.numbers(weight),
    )
    condition = f"= {spell(found.positive)}" if outcome_above is None else f"> {spell(outcome_above)}"
    event = f"{outcome} {condition}"
    alarms = {criterion: found.alarm(criterion, score) for criterion in found.best}
    if plot:
        from streamcode.info.charts import threshold_chart

        write_plot(threshold_chart(found, score, event, _TITLES, plot_text), plot, force)
    if as_json:
        summary = {name: getattr(found, name) for name in ("direction", "rows", "base_rate", "entropy")}
        thresholds = {name: {"alarm": alarms[name], **vars(best)} for name, best in found.best.items()}
        print_json({"score": score, "outcome": outcome, "event": event, **summary, "thresholds": thresholds})
        return
    say(f"Detecting {event}: {found.base_rate:.1%} of {found.rows:,.0f} cases, {found.entropy:.3f} bits\n")
    measures = ["sensitivity", "specificity", "precision", "error", "bits"]
    if "loss" in found.best:
        measures.append("loss")
    rows = [(_TITLES[by], alarms[by], *map(vars(best).get, measures)) for by, best in found.best.items()]
    print_table(["By", "Alarm when", *map(str.capitalize, measures)], rows)
