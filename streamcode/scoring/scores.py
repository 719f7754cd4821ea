"""Scores a forecast against outcomes, row by row."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamcode.errors import DataError
from streamcode.inputs.arrays import LN2, Flags, Floats, quietly, refuse
from streamcode.scoring.climatology import Prior
from streamcode.scoring.distributions.base import LEVELS, Forecast, pinball
from streamcode.scoring.distributions.categories import Categories
from streamcode.scoring.distributions.ensemble import Ensemble
from streamcode.scoring.distributions.parametric import Points
from streamcode.scoring.distributions.piecewise_cdf import Quantiles
from streamcode.scoring.statements import Statements
from streamcode.scoring.timeline import prior_of, timeline_of, told_apart
from streamcode.scoring.totals import Totals

_CHUNK = 2**14  # rows scored at once, which bounds the memory
_ROUNDING = 1e-14  # so that a forecast equal to its prior earns exactly 0
_BANDS = {"covered_50": (0.25, 0.75), "covered_90": (0.05, 0.95)}


@dataclass
class Scores:
    """Each score has one element a row: NaN if the row is not scored, or the form has no such score."""

    outcome: Floats
    information: Floats
    log_score: Floats
    crps: Floats
    fair_crps: Floats
    pinball: Floats
    brier: Floats
    absolute_error: Floats
    squared_error: Floats
    hit: Floats
    covered_50: Floats
    covered_90: Floats
    pit: Floats
    late: Flags
    # For totals: the prior's log score, the width of the PIT's range, and the category that happened.
    prior_log_score: Floats = field(repr=False)
    pit_range: Floats = field(repr=False)
    category: Floats = field(repr=False)
    # For matching rows between forecasters: a digest of the series' name, and the valid time.
    series: NDArray[np.uint64] = field(repr=False)
    time: Floats | None = field(repr=False)
    categories: int = field(default=0, repr=False)

    def __len__(self) -> int:
        return len(self.outcome)

    def __getitem__(self, rows: Any) -> "Scores":
        arrays: dict[str, Any] = {name: each[rows] for name, each in vars(self).items() if np.ndim(each)}
        return replace(self, **arrays)

    @staticmethod
    def join(parts: Sequence["Scores"]) -> "Scores":
        names = [name for name, each in vars(parts[0]).items() if isinstance(each, np.ndarray)]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in names
        }
        return replace(parts[0], **arrays, categories=max(part.categories for part in parts))

    def columns(self) -> dict[str, Floats]:
        """The outcomes and the scores that apply, by name: ready for a data frame."""
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return {name: each for name, each in shown.items() if name != "late" and not np.isnan(each).all()}

    def summary(self) -> dict[str, Any]:
        return Totals.of(self).summary()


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
    """Score each entry against its outcome.

    `prior` is a list of past outcomes or a Forecast. By default it is the climatology of the outcomes
    known when each entry was issued: those `horizon` or more rows back or, given times, those whose
    `valid` time is not after its `issued` time. Each of the `series` (a label a row) has its own.
    `resolution` is the step to which outcomes are rounded, 0 for none; by default they show it themselves.

    >>> score(Forecast.normal(0.1, 0.4), [0.0]).crps.round(4)
    array([0.1034])
    """
    forecast, x = _paired(forecast, outcomes)
    timeline, names, times = timeline_of(
        len(x), forecast.horizon if horizon is None else horizon, issued, valid, series
    )
    scores = score_against(
        forecast, x, prior_of(x, timeline, _as_outcomes(forecast, prior), forecast.history, resolution)
    )
    scores.series, scores.time = told_apart(names, times), times
    return scores


def information(forecast: Forecast, outcomes: ArrayLike, prior: ArrayLike | Forecast | None) -> Floats:
    forecast, x = _paired(forecast, outcomes)
    against = prior_of(
        x, timeline_of(len(x), forecast.horizon)[0], _as_outcomes(forecast, prior), forecast.history
    )
    with quietly():
        return _bits(forecast, x[:, None], against)["information"][:, 0]


def score_against(forecast: Forecast, outcomes: Floats, prior: Prior) -> Scores:
    """Score with a prior that is ready. A row that is late, or lacks its forecast or outcome, is NaN."""
    count, timeline = len(outcomes), prior.timeline
    late = np.zeros(count, bool) if timeline is None else timeline.issued >= timeline.valid
    x = np.where(late, np.nan, outcomes)[:, None]
    columns = {each.name: np.full(count, np.nan) for each in fields(Scores) if each.type == Floats}
    with quietly():
        # A point's width depends on the rows before it, so points cannot be scored in parts.
        for rows in np.array_split(
            np.arange(count), 1 if isinstance(forecast, Points) else 1 + count // _CHUNK
        ):
            part, against = (forecast, prior) if len(rows) == count else (forecast[rows], prior.take(rows))
            found = _bits(part, x[rows], against) | _others(part, x[rows], against)
            for name, values in found.items():
                columns[name][rows] = np.where(np.isnan(found["information"]), np.nan, values)[:, 0]
    columns["outcome"] = outcomes
    categories = forecast.probabilities.shape[1] if isinstance(forecast, Categories) else 0
    return Scores(**columns, late=late, series=np.zeros(count, np.uint64), time=None, categories=categories)


def _paired(forecast: Forecast, outcomes: ArrayLike) -> tuple[Forecast, Floats]:
    if not isinstance(forecast, Forecast):
        raise DataError("scores need a Forecast; Forecast.point(values) makes one of plain numbers")
    x = forecast._beside(outcomes).ravel()
    refuse(np.isinf(x), "the outcome is infinite")
    return forecast if len(forecast) == len(x) else forecast[np.zeros(len(x), np.intp)], x


def _as_outcomes(forecast: Forecast, prior: ArrayLike | Forecast | None) -> Floats | Forecast | None:
    try:
        return prior if prior is None or isinstance(prior, Forecast) else forecast._outcomes(prior)
    except DataError as error:
        raise DataError(f"the prior's past outcomes: {error}") from None


def _bits(forecast: Forecast, x: Floats, prior: Prior) -> dict[str, Floats]:
    chance, expected = forecast._against(x, prior)
    given = forecast.numbers if isinstance(forecast, Statements) else forecast.mean
    # Until there is a prior, and where both rule the outcome out, a forecast neither earns nor loses.
    saved = np.where(np.abs(chance - expected) > _ROUNDING, chance - expected, 0) + 0 * x + 0 * given[:, None]
    return {"information": saved / LN2, "log_score": -chance / LN2, "prior_log_score": -expected / LN2}


def _others(forecast: Forecast, x: Floats, prior: Prior) -> dict[str, Floats]:
    if isinstance(forecast, Statements):
        return {"hit": np.where(forecast._truth(x) >= 0.5, 1.0, 0.0)}
    found = {"crps": forecast._crps(x)}
    if isinstance(forecast, Categories):
        chances, happened = forecast.probabilities, forecast.category(x)
        squares = ((chances - (happened == np.arange(chances.shape[1]))) ** 2).sum(axis=1, keepdims=True)
        return found | {
            "brier": np.asarray(squares / (2 if chances.shape[1] == 2 else 1)),  # an event has one term
            "hit": np.where(chances.argmax(axis=1)[:, None] == happened, 1.0, 0.0),
            "category": happened.astype(np.float64),
        }
    quantiles = forecast._quantile(LEVELS)
    at = dict(zip(LEVELS.tolist(), quantiles.T[..., None], strict=True))
    found["absolute_error"] = np.abs(x - at[0.5])
    found["squared_error"] = (x - forecast.mean[:, None]) ** 2
    levels = forecast.stated if isinstance(forecast, Quantiles) else LEVELS
    stated = quantiles if levels is LEVELS else forecast._quantile(levels)
    found["pinball"] = pinball(x, stated, levels).mean(axis=1, keepdims=True)
    if isinstance(forecast, Points):
        return found
    if isinstance(forecast, Ensemble):
        found["fair_crps"] = forecast._crps(x, fair=True)
    found |= {name: 1.0 * ((at[low] <= x) & (x <= at[high])) for name, (low, high) in _BANDS.items()}
    low, high = forecast._pit(x, prior.grid)
    return found | {"pit": (low + high) / 2, "pit_range": high - low}
