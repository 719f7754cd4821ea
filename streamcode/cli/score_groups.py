"""Scores a table's forecasts by forecaster and horizon, with baselines beside them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from streamcode.cli.score_times import Times
from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, Rows
from streamcode.scoring.climatology import Prior, Timeline
from streamcode.scoring.distributions.base import Forecast
from streamcode.scoring.distributions.categories import Categories
from streamcode.scoring.scores import Scores, score_against
from streamcode.scoring.timeline import prior_of, repeats, timeline_of, told_apart

_MOST_GROUPS = 2000
_MOST_REPEATS = 0.25


def score_groups(
    forecasts: dict[str, Forecast],
    outcomes: Floats,
    times: Times,
    series: NDArray[np.str_] | None,
    makers: NDArray[np.str_] | None,
    past: Floats | None,
    resolution: float | None,
) -> Iterator[tuple[str, str, Rows, Scores]]:
    """Yields each forecaster's name, horizon, rows of the table and scores."""
    if makers is not None and times.valid is None:
        raise OptionError("--forecaster needs --valid or --issued, to tell which rows share an outcome")
    if len({_question(each) for each in forecasts.values()}) > 1:
        raise OptionError(
            "these forecasts answer different questions; score them apart, or one event with --above"
        )
    for forecast in forecasts.values():
        forecast._outcomes(outcomes)
    timeline, digests, moments = timeline_of(len(outcomes), times.rows, times.issued, times.valid, series)
    prior = prior_of(outcomes, timeline, past, resolution=resolution)
    baselines = _baselines(next(iter(forecasts.values())), timeline.known(outcomes).latest(), prior)

    def scored(forecast: Forecast, rows: Rows) -> Scores:
        scores = score_against(forecast[rows], outcomes[rows], prior.take(rows))
        scores.time = timeline.valid[rows].astype(float) if moments is None else moments[rows]
        scores.series = told_apart(digests[rows], scores.time)
        return scores

    for horizon, rows in _groups(times.horizons, np.arange(len(outcomes)), "horizons"):
        names = set()
        for maker, own in [("", rows)] if makers is None else _groups(makers, rows, "forecasters"):
            _refuse_mixed(timeline, own)
            for form, forecast in forecasts.items():
                names.add(name := maker if maker and len(forecasts) == 1 else f"{maker} {form}".strip())
                yield name, horizon, own, scored(forecast, own)
        if makers is not None:  # each outcome once, however many forecast it
            moment = np.stack([timeline.series[rows], timeline.valid[rows]], axis=1)
            rows = np.sort(rows[np.unique(moment, axis=0, return_index=True)[1]])
        for name, forecast in baselines.items():
            yield f"{name} (built in)" if name in names else name, horizon, rows, scored(forecast, rows)


def _refuse_mixed(timeline: Timeline, rows: Rows) -> None:
    """A clock change repeats a few times. Stations or forecasters that were not told apart repeat most."""
    moments = timeline.issued[rows] * (timeline.valid.max() + 1) + timeline.valid[rows]
    again = repeats(timeline.series[rows], moments) > 0
    if again.mean() > _MOST_REPEATS:
        second = int(again.argmax())
        same = (moments == moments[second]) & (timeline.series[rows] == timeline.series[rows[second]])
        raise DataError(
            f"rows {rows[same.argmax()] + 1} and {rows[second] + 1} have the same time, as do many more; "
            "name what tells them apart with --series, --forecaster or --lead, or finer times with --valid"
        )


def _question(forecast: Forecast) -> tuple[float, ...]:
    return tuple(forecast.edges) if isinstance(forecast, Categories) else ()


def _baselines(like: Forecast, latest: Floats, prior: Prior) -> dict[str, Forecast]:
    if isinstance(like, Categories):
        return {"climatology": Categories(prior.shares(like.bounds), like.edges)}
    return {"climatology": prior.distribution, "naive": Forecast.point(latest)}


def _groups(labels: NDArray[np.str_], rows: Rows, what: str) -> list[tuple[str, Rows]]:
    names, which, counts = np.unique(labels[rows], return_inverse=True, return_counts=True)
    if len(names) > _MOST_GROUPS:
        raise DataError(f"there are {len(names):,} {what}, and at most {_MOST_GROUPS:,} can be ranked")
    groups = np.split(rows[np.argsort(which, kind="stable")], np.cumsum(counts)[:-1])
    return list(zip(names.tolist(), groups, strict=True))
