"""The options of live forecasts in `serve`."""

from typing import Annotated

from streamcode.cli.options import takes
from streamcode.cli.service_options import option
from streamcode.service.live.options import LiveOptions


def _live(
    output: Annotated[str | None, option("--forecast-output", "TOPIC", "Publish our forecasts here.")] = None,
    source: Annotated[
        str | None, option("--forecast-input", "TOPIC", "Score the forecasts in this topic.")
    ] = None,
    scores: Annotated[
        str | None, option("--score-output", "TOPIC", "Scores and alarms; by default FORECAST-TOPIC.scores.")
    ] = None,
    horizons: Annotated[
        list[int] | None, option("--forecast-horizon", "N", "Publish N samples ahead, not 1. Repeatable.")
    ] = None,
    vocabulary: Annotated[
        str | None, option("--vocabulary", "NAME|FILE", "Statements: rainfall, price-moves or a TOML file.")
    ] = None,
    series: Annotated[
        int, option("--forecast-series", "N", "The most fields with a forecaster, in each partition.")
    ] = LiveOptions.max_series,
    waiting: Annotated[
        int, option("--forecast-waiting", "N", "The most forecasts awaiting an outcome, in each partition.")
    ] = LiveOptions.max_waiting,
) -> LiveOptions:
    if vocabulary:  # a bad one is refused before any topic is created
        from streamcode.scoring.statements import Vocabulary

        Vocabulary.load(vocabulary)
    ahead = tuple(horizons or LiveOptions.horizons)
    return LiveOptions(output, source, scores, ahead, vocabulary, max_series=series, max_waiting=waiting)


forecasts_live = takes("live", _live)
