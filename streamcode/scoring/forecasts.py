"""The public face of scoring: `Forecast`, which makes a distribution of any form, and `score`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError
from streamcode.inputs.arrays import Floats, columns, quietly, refuse
from streamcode.inputs.options import whole_number
from streamcode.scoring import statements
from streamcode.scoring.baselines import Evaluation
from streamcode.scoring.distributions import categories, ensemble, parametric, piecewise_cdf, spliced, whole
from streamcode.scoring.distributions.base import Distribution
from streamcode.scoring.scores import Scores, log_scores
from streamcode.scoring.statements import Vocabulary
from streamcode.scoring.timeline import refuse_conflicts


class Forecast(Distribution):
    """A row of predictive distributions. An entry that is missing gives NaN throughout.

    Methods that take outcomes take one an entry, or one for all entries, or many for a single entry.
    Constructors take one value an entry, or one for all.
    """

    seasons: tuple[float, ...] = ()
    """The periods of the series in `history`."""

    def information(self, x: ArrayLike, prior: ArrayLike | Forecast | None = None) -> Floats:
        """The bits saved on the outcomes `x`: log2 P(x)/Q(x), where Q is `prior`, as in `score`."""
        forecast, x, past = _paired(self, x, prior)
        evaluation = Evaluation.of(x, past, self.horizon, history=self.history)
        with quietly():
            return log_scores(forecast, x[:, None], evaluation.prior)["information"][:, 0]

    def exceeds(self, threshold: float) -> Forecast:
        """The forecast of the event "more than `threshold`"."""
        chance = self._chance_above(threshold)
        event = Categories(np.stack([1 - chance, chance], axis=1), [threshold])
        if isinstance(self, ensemble.Ensemble):
            event.members = self.size
        event.horizon, event.history = self.horizon, self.history
        return event

    def paths(self, count: int = 1000, seed: int = 0) -> Floats:
        """Joint samples of a series' next steps, in the shape (count, steps). A `seed` gives the same ones.

        Each step keeps its own distribution, and errors persist as the series' history suggests.
        """
        from streamcode.scoring.paths import sample_paths  # scipy.signal is slow to import

        if self.history is None:
            raise DataError("only the steps from `Forecaster.forecast` are known to belong to one path")
        return sample_paths(self, self.history, self.seasons, whole_number("count", count, 1, 10**7), seed)

    def totals(self, count: int = 2000, seed: int = 0) -> Forecast:
        """Running totals: entry k is the sum of the first k + 1 steps, over `count` `paths` from `seed`."""
        sums = self.paths(count, seed).cumsum(axis=1).T
        totals = Ensemble(sums)
        return Whole(totals, np.zeros(len(self), bool)) if (sums % 1 == 0).all() else totals

    def __getitem__(self, rows: Any) -> Self:
        taken = super().__getitem__(rows)
        taken.seasons = self.seasons
        return taken

    @staticmethod
    def point(values: ArrayLike, width: ArrayLike | None = None) -> Forecast:
        """Single `values` or, with a `width`, the statements "about this value", of Gaussian truth."""
        return Points(values) if width is None else About(values, width)

    @staticmethod
    def normal(mean: ArrayLike, sd: ArrayLike) -> Forecast:
        """Normal distributions with this `mean` and standard deviation `sd`."""
        return Normal(mean, sd)

    @staticmethod
    def student_t(location: ArrayLike, scale: ArrayLike, degrees: ArrayLike) -> Forecast:
        """Student-t distributions at `location`, stretched by `scale`. `degrees` of freedom are above 1."""
        return StudentT(location, scale, degrees)

    @staticmethod
    def from_quantiles(quantiles: ArrayLike, levels: ArrayLike) -> Forecast:
        """`quantiles` in the shape (entries, levels), at `levels` from 0 to 1.

        The CDF joins them by straight lines, and has power-law tails. An entry may leave levels out.
        """
        return Quantiles(quantiles, levels)

    @staticmethod
    def from_ensemble(members: ArrayLike) -> Forecast:
        """Equally likely `members`, in the shape (entries, members). A missing member is left out."""
        return Ensemble(members)

    @staticmethod
    def event(probability: ArrayLike, above: float | None = None) -> Forecast:
        """The `probability` that the outcome is true (1), or that it is more than `above`."""
        (chance,) = columns(probability=probability)
        return Categories(np.stack([1 - chance, chance], axis=1), None if above is None else [above])

    @staticmethod
    def from_probabilities(
        probabilities: ArrayLike, edges: ArrayLike | None = None, names: Sequence[str] | None = None
    ) -> Forecast:
        """`probabilities` in the shape (entries, categories).

        Outcomes are the categories' numbers from 0, or their `names`, or values that `edges` divide.
        A value on an edge belongs to the category below it.
        """
        return Categories(probabilities, edges, names)

    @staticmethod
    def from_statements(statements: Sequence[str | None], vocabulary: Vocabulary | str) -> Forecast:
        """`statements` from a `vocabulary` (one loaded, or its name or file), such as "light rain"."""
        return Statements(statements, vocabulary)


# Priors and scores are built on the forms, and Forecast on priors and scores. So the forms cannot inherit
# from Forecast where they are defined, and are joined to it here.
# fmt: off
class Points(parametric.Points, Forecast): ...
class About(parametric.About, Forecast): ...
class Normal(parametric.Normal, Forecast): ...
class StudentT(parametric.StudentT, Forecast): ...
class Quantiles(piecewise_cdf.Quantiles, Forecast): ...
class Ensemble(ensemble.Ensemble, Forecast): ...
class Categories(categories.Categories, Forecast): ...
class Statements(statements.Statements, Forecast): ...
class Whole(whole.Whole, Forecast): ...
class Spliced(spliced.Spliced, Forecast): ...
# fmt: on


def score(
    forecast: Forecast,
    outcomes: ArrayLike,
    prior: ArrayLike | Forecast | None = None,
    *,
    horizon: int | None = None,
    issued: ArrayLike | None = None,
    valid: ArrayLike | None = None,
    series: ArrayLike | None = None,
    resolution: float | None = None,
) -> Scores:
    """Score each entry against its outcome: information, log score, CRPS, pinball loss, PIT and more.

    Args:
        forecast: An entry for each outcome, or one for all.
        outcomes: What happened. A row without an outcome is skipped.
        prior: Past outcomes, or a Forecast. By default, the climatology of the outcomes known at each issue.
        horizon: Each entry knew the outcomes this many rows back, or more. By default the forecast's own.
        issued: When each entry was made. It then knew the outcomes whose `valid` time is no later.
        valid: When each outcome became known.
        series: A label for each row. Each series has its own prior.
        resolution: The step to which outcomes are rounded, 0 for none. By default they show it themselves.

    >>> score(Forecast.normal(0.1, 0.4), [0.0]).crps.round(4)
    array([0.1034])
    """
    forecast, x, past = _paired(forecast, outcomes, prior)
    horizon = forecast.horizon if horizon is None else horizon
    evaluation = Evaluation.of(x, past, horizon, issued, valid, series, resolution, forecast.history)
    if evaluation.time is not None:
        refuse_conflicts(x, evaluation.series, evaluation.time, "series=")
    return evaluation.score(forecast)


def _paired(
    forecast: Forecast, outcomes: ArrayLike, prior: ArrayLike | Forecast | None
) -> tuple[Forecast, Floats, Floats | Distribution | None]:
    """An entry for each outcome, and the outcomes and any past ones as numbers."""
    if not isinstance(forecast, Forecast):
        raise DataError("scores need a Forecast; Forecast.point(values) makes one of plain numbers")
    x = forecast._aligned(outcomes).ravel()
    refuse(np.isinf(x), "the outcome is infinite")
    try:
        past = prior if prior is None or isinstance(prior, Distribution) else forecast._outcomes(prior)
    except DataError as error:
        raise DataError(f"the prior's past outcomes: {error}") from None
    return forecast if len(forecast) == len(x) else forecast[np.zeros(len(x), np.intp)], x, past
