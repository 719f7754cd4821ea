"""Scores a table's forecasts for each forecaster, with the baselines beside them.

Each forecaster's prior is made of the outcomes in its own rows and those that belong to no forecaster. So no
rival can change its scores.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, Rows
from streamcode.scoring.baselines import CLIMATOLOGY, NAIVE, Evaluation
from streamcode.scoring.distributions.base import Distribution
from streamcode.scoring.distributions.categories import Categories
from streamcode.scoring.forecasts import Forecast
from streamcode.scoring.scores import Scores
from streamcode.scoring.tables.frames import Labels, number_rows
from streamcode.scoring.tables.outcomes import Observed
from streamcode.scoring.tables.times import Times
from streamcode.scoring.timeline import digest, repeats

_MOST_GROUPS = 2000
_MOST_REPEATS = 0.25


class Group(NamedTuple):
    """One forecaster: its rows of the table, and their scores. Rows match only at the same horizon."""

    forecaster: str
    rows: Rows
    scores: Scores
    built_in: bool = False


@dataclass(frozen=True)
class Questions:
    """What each row of a table is a forecast of.

    Attributes:
        series: Each row's label, all empty for a single series.
        places: Each row's place in the user's table.
        history: Outcomes that are no forecaster's own.
        prior: Past outcomes, or how to make a prior of these.
        resolution: As in `sc.score`.
    """

    outcomes: Floats
    times: Times
    series: Labels
    places: Rows
    history: Observed | None
    prior: Floats | Literal["running", "sample"]
    resolution: float | None

    def score(self, forecasts: dict[str, Forecast], makers: Labels | None) -> Iterator[Group]:
        """Score the named `forecasts`, and then the baselines. `makers` say who made each row."""
        times, everything, like = self.times, np.arange(len(self.outcomes)), next(iter(forecasts.values()))
        if makers is not None and times.valid is None:
            raise OptionError("--forecaster needs --valid or --issued, to tell which rows share an outcome")
        if len({_question(each) for each in forecasts.values()}) > 1:
            raise OptionError(
                "these forecasts answer different questions; score them apart, or one event with --above"
            )
        for forecast in forecasts.values():
            forecast._outcomes(self.outcomes)
        names, rows = set(), everything
        for maker, own in [("", rows)] if makers is None else split(makers, rows, "forecasters"):
            self._refuse_mixed(own)
            evaluation = self._evaluation(own)
            for form, forecast in forecasts.items():
                names.add(name := maker if maker and len(forecasts) == 1 else f"{maker} {form}".strip())
                yield self._group(name, own, evaluation, forecast[own])
        if makers is not None and times.valid is not None:  # each outcome once, however many forecast it
            rows = np.lexsort(
                (times.valid if times.issued is None else times.issued, np.isnan(self.outcomes))
            )
            rows = np.sort(
                rows[number_rows(each[rows] for each in (self.series, times.valid, times.horizons))[1]]
            )
            evaluation = self._evaluation(rows)
        baselines = {CLIMATOLOGY: evaluation.climatology(like)}
        if not isinstance(like, Categories):
            baselines[NAIVE] = evaluation.naive()
        for name, baseline in baselines.items():
            group = self._group(f"{name} (built in)" if name in names else name, rows, evaluation, baseline)
            yield group._replace(built_in=True)

    def _evaluation(self, rows: Rows) -> Evaluation:
        outcomes, series = self.outcomes[rows], self.series[rows]
        valid, issued = (
            None if each is None else each[rows] for each in (self.times.valid, self.times.issued)
        )
        if self.history is not None and valid is not None:
            outcomes, series, valid = map(
                np.concatenate, zip((outcomes, series, valid), self.history, strict=True)
            )
            issued = None if issued is None else np.append(issued, self.history.valid)
        past = None if isinstance(self.prior, str) else self.prior
        if isinstance(self.prior, str) and self.prior == "sample":
            past = outcomes
            if valid is not None:
                order = np.argsort(valid, kind="stable")
                past = outcomes[order[number_rows(each[order] for each in (series, valid, outcomes))[1]]]
        about = series if (series != series[0]).any() or series[0] else None
        whole = Evaluation.of(outcomes, past, self.times.rows, issued, valid, about, self.resolution)
        assert whole.prior.timeline
        time = whole.prior.timeline.valid.astype(float) if whole.time is None else whole.time
        latest = whole.prior.timeline.known(outcomes).latest()
        return replace(whole, time=time, latest=latest).take(np.arange(len(rows)))

    def _group(self, name: str, rows: Rows, evaluation: Evaluation, forecast: Distribution) -> Group:
        """Each horizon is scored apart, since a point's width comes from its errors at that horizon."""
        horizons, parts = split(self.times.horizons[rows], np.arange(len(rows)), "horizons"), []
        for horizon, part in horizons:
            parts.append(scores := evaluation.take(part).score(forecast[part]))
            scores.series = scores.series ^ np.uint64(digest(f"horizon {horizon}"))
        order = np.concatenate([part for _, part in horizons])
        return Group(name, rows[order], replace(Scores.join(parts), forecast=forecast[order]))

    def _refuse_mixed(self, rows: Rows) -> None:
        """A few rows may be given twice. Forecasters or leads that were not told apart repeat most."""
        if self.times.valid is None:
            return
        keys = (self.series, self.times.valid, self.times.issued)
        moments, first = number_rows(each[rows] for each in keys if each is not None)
        again = repeats(moments, moments) > 0
        if again.mean() > _MOST_REPEATS:
            a, b = self.places[rows[[first[moments[again.argmax()]], again.argmax()]]] + 1
            raise DataError(
                f"rows {a} and {b} have the same time, as do many more; "
                "tell them apart with --series, --forecaster or --lead, or finer times with --valid"
            )


def split(labels: Labels, rows: Rows, what: str) -> list[tuple[str, Rows]]:
    """The `rows` that have each of their `labels`, which are of `what`."""
    names, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(names) > _MOST_GROUPS:
        raise DataError(f"there are {len(names):,} {what}, and at most {_MOST_GROUPS:,} can be ranked")
    groups = np.split(rows[np.argsort(which, kind="stable")], np.cumsum(counts)[:-1])
    return list(zip(names.tolist(), groups, strict=True))


def _question(forecast: Forecast) -> tuple[float, ...]:
    return tuple(forecast.edges) if isinstance(forecast, Categories) else ()
