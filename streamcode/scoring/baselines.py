"""Sets up outcomes for scoring: their prior, and the two baselines, climatology and naive (persistence).

`sc.score`, the `score` command, live forecasts and the sampled metrics all score through `Evaluation`. They
differ only in how they say what was known at each issue, and there is a constructor for each way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, Rows, floats
from streamcode.scoring.climatology import FEWEST, Prior
from streamcode.scoring.distributions.base import Distribution
from streamcode.scoring.distributions.categories import Categories
from streamcode.scoring.distributions.parametric import Points, as_student_t
from streamcode.scoring.scores import Scores, score_rows
from streamcode.scoring.statements import percent_change
from streamcode.scoring.timeline import Known, separate_repeats, timeline_of

CLIMATOLOGY, NAIVE = "climatology", "naive"
Digests = NDArray[np.uint64]


@dataclass(frozen=True)
class Evaluation:
    """Outcomes, with all that scoring a forecast of them needs. Each array has one element an outcome."""

    outcomes: Floats
    prior: Prior
    series: Digests  # with `time`, it matches rows between forecasters
    time: Floats | None
    latest: Floats | None = None  # the last outcome known at issue; by default the prior's timeline tells

    @classmethod
    def of(
        cls,
        outcomes: Floats,
        prior: ArrayLike | Distribution | None = None,
        horizon: int = 1,
        issued: ArrayLike | None = None,
        valid: ArrayLike | None = None,
        series: ArrayLike | None = None,
        resolution: float | None = None,
        history: Floats | None = None,
    ) -> Self:
        """Outcomes that are each other's past. The parameters are those of `sc.score`, but for `history`:
        the samples before the first outcome, which make the prior if none is given.
        """
        count = len(outcomes)
        timeline, digests, time = timeline_of(count, horizon, issued, valid, series)
        source: Distribution | Known
        if prior is None and history is not None:
            source = seen = Known.always(history, count)
        elif prior is None or isinstance(prior, Distribution):
            if prior is not None and len(prior) not in (1, count):
                raise DataError(f"the prior has {len(prior):,} entries, for {count:,} outcomes")
            source = timeline.known(outcomes) if prior is None else prior[np.arange(count) % len(prior)]
            seen = replace(timeline, issued=np.full(count, timeline.valid.max(initial=0))).known(outcomes)
        else:
            source = seen = Known.always(floats(prior, "the prior").ravel(), count)
        grid = seen.grid()
        if resolution is not None:
            if not 0 <= resolution < np.inf:
                raise OptionError(f"the resolution must be 0 or more, not {resolution}")
            grid = grid._replace(step=np.full(count, float(resolution)))
        steps = (
            source if isinstance(source, Known) and series is None else timeline.known(outcomes)
        ).mean_step()
        return cls(outcomes, Prior(source, grid, timeline, prior is None, naive_errors=steps), digests, time)

    @classmethod
    def of_windows(
        cls, outcomes: Floats, known: Known, latest: Floats, series: Digests, time: Floats
    ) -> Self:
        """Outcomes one step after `latest`, whose priors are made of the overlapping windows `known`."""
        start, stop, which = known.distinct()
        steps = np.abs(np.diff(known.values, append=0))
        sums = np.add.reduceat(steps, np.stack([start, np.maximum(stop - 1, start)], axis=1).ravel())[::2]
        errors = (sums / np.where(stop - start > FEWEST, stop - start - 1, np.nan))[which]
        return cls(outcomes, _running(known, errors), series, time, latest)

    @classmethod
    def of_histories(
        cls,
        outcomes: Floats,
        histories: Sequence[Floats],
        steps: Rows,
        series: Digests,
        time: Floats,
        percent: bool,
    ) -> Self:
        """Outcomes that each come `steps` after their own one of `histories`.

        With `percent`, what is scored is the move from the last value of the history, in percent.
        """
        known, pairs = Known.of(histories), zip(histories, steps.tolist(), strict=True)
        latest = known.latest()
        moves = [percent_moves(*pair) if percent else np.subtract(*_lagged(*pair)) for pair in pairs]
        if percent:
            known, outcomes, latest = Known.of(moves), percent_change(outcomes, latest), 0 * latest
        errors = finite(np.array([np.abs(each).mean() if len(each) >= FEWEST else np.nan for each in moves]))
        return cls(outcomes, _running(known, errors), series, time, latest)

    def take(self, rows: Rows) -> "Evaluation":
        """Only these `rows`, each with the prior that it had among all."""
        time, latest = (None if each is None else each[rows] for each in (self.time, self.latest))
        return Evaluation(self.outcomes[rows], self.prior.take(rows), self.series[rows], time, latest)

    def score(self, forecast: Distribution, point_errors: Floats | None = None) -> Scores:
        """Score `forecast`, which has an entry for each outcome.

        Without a timeline, points need `point_errors`: their mean error at issue, by default the naive one's.
        """
        prior = self.prior if point_errors is None else replace(self.prior, point_errors=finite(point_errors))
        series = separate_repeats(self.series, self.time) if prior.timeline else self.series
        return score_rows(forecast, self.outcomes, prior, series, self.time)

    def climatology(self, like: Distribution) -> Distribution:
        """The prior as a forecast, of the same categories as `like` if that has any."""
        if isinstance(like, Categories):
            return Categories(self.prior.shares(like.bounds), like.edges)
        return self.prior.distribution

    def naive(self, like: Distribution | None = None) -> Distribution:
        """The last outcome known. If `like` has categories, it is spread over them by its mean error."""
        latest, prior = self.latest, self.prior
        if latest is None:
            assert prior.timeline
            latest = prior.timeline.known(self.outcomes).latest()
        if isinstance(like, Categories):
            errors = prior.mean_error(np.abs(self.outcomes - latest))
            return like.probabilities_from(as_student_t(latest, errors, prior.grid.step))
        return Points(latest)


def percent_moves(values: Floats, steps: int) -> Floats:
    """The finite moves of `values` over so many `steps`, in percent."""
    moves = percent_change(*_lagged(values, steps))
    return moves[np.isfinite(moves)]


def finite(values: Floats) -> Floats:
    """`values`, with NaN for the infinite ones."""
    return np.where(np.isfinite(values), values, np.nan)


def _running(known: Known, naive_errors: Floats) -> Prior:
    return Prior(known, known.grid(), running=True, point_errors=naive_errors)


def _lagged(values: Floats, steps: int) -> tuple[Floats, Floats]:
    """Each value and the one `steps` before it, or as far before as a short history allows."""
    steps = max(min(steps, len(values) // 2), 1)
    return values[steps:], values[:-steps]
