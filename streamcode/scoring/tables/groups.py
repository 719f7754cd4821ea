"""Scores a table's forecasts for each forecaster and horizon, with the baselines beside them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, Rows
from streamcode.scoring.baselines import CLIMATOLOGY, NAIVE, Evaluation
from streamcode.scoring.distributions.categories import Categories
from streamcode.scoring.forecasts import Forecast
from streamcode.scoring.scores import Scores
from streamcode.scoring.tables.times import Times
from streamcode.scoring.timeline import Timeline, refuse_conflicts, repeats

_MOST_GROUPS = 2000
_MOST_REPEATS = 0.25


class Group(NamedTuple):
    """One forecaster at one horizon: its rows of the table, and their scores."""

    forecaster: str
    horizon: str
    rows: Rows
    scores: Scores

    def columns(self) -> dict[str, NDArray[Any]]:
        labels = {name: np.full(len(self.rows), getattr(self, name), object) for name in self._fields[:2]}
        return {"row": self.rows + 1} | labels | self.scores.columns()


def stacked(parts: list[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """The columns of several groups as one table, with NaN where a group lacks a score."""
    names = dict.fromkeys(name for part in parts for name in part)
    filled = [{name: np.full(len(part["row"]), np.nan) for name in names} | part for part in parts]
    return {name: np.concatenate([part[name] for part in filled]) for name in names}


def score_groups(
    forecasts: dict[str, Forecast],
    outcomes: Floats,
    times: Times,
    series: NDArray[np.str_] | None,
    makers: NDArray[np.str_] | None,
    past: Floats | None,
    resolution: float | None,
) -> Iterator[Group]:
    """Score the named `forecasts` of `outcomes` at `times`, one group at a time.

    `series` and `makers` label each row with what it is about and who made it. `past` outcomes replace the
    running prior, and `resolution` is as in `sc.score`.
    """
    if makers is not None and times.valid is None:
        raise OptionError("--forecaster needs --valid or --issued, to tell which rows share an outcome")
    if len({_question(each) for each in forecasts.values()}) > 1:
        raise OptionError(
            "these forecasts answer different questions; score them apart, or one event with --above"
        )
    for forecast in forecasts.values():
        forecast._outcomes(outcomes)
    if times.valid is not None:
        refuse_conflicts(
            outcomes, np.zeros(len(outcomes)) if series is None else series, times.valid, "--series"
        )
    evaluation = Evaluation.of(outcomes, past, times.rows, times.issued, times.valid, series, resolution)
    timeline, like = evaluation.prior.timeline, next(iter(forecasts.values()))
    assert timeline
    if evaluation.time is None:
        evaluation = replace(evaluation, time=timeline.valid.astype(float))
    baselines = {CLIMATOLOGY: evaluation.climatology(like)}
    if not isinstance(like, Categories):
        baselines[NAIVE] = evaluation.naive()
    for horizon, rows in _groups(times.horizons, np.arange(len(outcomes)), "horizons"):
        names = set()
        for maker, own in [("", rows)] if makers is None else _groups(makers, rows, "forecasters"):
            _refuse_mixed(timeline, own)
            for form, forecast in forecasts.items():
                names.add(name := maker if maker and len(forecasts) == 1 else f"{maker} {form}".strip())
                yield Group(name, horizon, own, evaluation.take(own).score(forecast[own]))
        if makers is not None:  # each outcome once, however many forecast it
            moment = np.stack([timeline.series[rows], timeline.valid[rows]], axis=1)
            rows = np.sort(rows[np.unique(moment, axis=0, return_index=True)[1]])
        for name, baseline in baselines.items():
            scores = evaluation.take(rows).score(baseline[rows])
            yield Group(f"{name} (built in)" if name in names else name, horizon, rows, scores)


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


def _groups(labels: NDArray[np.str_], rows: Rows, what: str) -> list[tuple[str, Rows]]:
    names, which, counts = np.unique(labels[rows], return_inverse=True, return_counts=True)
    if len(names) > _MOST_GROUPS:
        raise DataError(f"there are {len(names):,} {what}, and at most {_MOST_GROUPS:,} can be ranked")
    groups = np.split(rows[np.argsort(which, kind="stable")], np.cumsum(counts)[:-1])
    return list(zip(names.tolist(), groups, strict=True))
