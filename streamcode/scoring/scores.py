"""Scores a forecast row by row: information and the log score, CRPS, pinball loss, Brier score, errors of
the median and mean, coverage of central intervals, and the probability integral transform (PIT).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.inputs.arrays import LN2, Flags, Floats, quietly
from streamcode.scoring.climatology import Prior
from streamcode.scoring.distributions.base import LEVELS, Distribution, pinball
from streamcode.scoring.distributions.categories import Categories
from streamcode.scoring.distributions.ensemble import Ensemble
from streamcode.scoring.distributions.parametric import Points
from streamcode.scoring.distributions.piecewise_cdf import Quantiles
from streamcode.scoring.statements import Statements
from streamcode.scoring.totals import SUMMED, WORST_BITS, Totals, pit_histogram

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
        """The rows of all the `parts`, in order."""
        names = [name for name, each in vars(parts[0]).items() if isinstance(each, np.ndarray)]
        arrays: dict[str, Any] = {
            name: np.concatenate([vars(each)[name] for each in parts]) for name in names
        }
        return replace(parts[0], **arrays, categories=max(part.categories for part in parts))

    def columns(self) -> dict[str, Floats]:
        """The outcomes and the scores that apply, by name: ready for a data frame."""
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return {name: each for name, each in shown.items() if name != "late" and not np.isnan(each).all()}

    def summary(self) -> dict[str, Any]:
        """The counts of rows, and the mean of each score that applies."""
        return self.totals().summary()

    def bounded(self, name: str) -> Floats:
        """The rows of the score `name` as they enter totals, where no infinite row may hide the rest."""
        values: Floats = getattr(self, name)
        if name == "information":  # it is infinite upwards only if a given prior rules the outcome out
            return np.where(values == np.inf, -WORST_BITS, np.maximum(values, WORST_BITS))
        if name == "log_score":
            return np.where(self.information < WORST_BITS, self.prior_log_score - WORST_BITS, values)
        return values

    def totals(self, forecaster: str = "", horizon: str = "") -> Totals:
        """The sums of these rows, labelled with a `forecaster` and a `horizon`."""
        finite = {name: values[np.isfinite(values)] for name in SUMMED for values in [self.bounded(name)]}
        count, late = len(finite["information"]), int(self.late.sum())
        happened = self.category[~np.isnan(self.category)].astype(np.intp)
        return Totals(
            forecaster,
            horizon,
            count,
            skipped=len(self) - count - late,
            late=late,
            contradicted=int((self.information < WORST_BITS).sum()),
            sums={name: float(values.sum()) for name, values in finite.items() if len(values)},
            counts={name: len(values) for name, values in finite.items() if len(values)},
            pit=tuple(pit_histogram(self.pit, self.pit_range).tolist()),
            categories=tuple(np.bincount(happened, minlength=self.categories).tolist()),
        )


def score_rows(
    forecast: Distribution, outcomes: Floats, prior: Prior, series: NDArray[np.uint64], time: Floats | None
) -> Scores:
    """Score `forecast` on `outcomes` against `prior`, and label each row with its `series` and `time`.

    A row that is late, or lacks its forecast or outcome, is NaN.
    """
    count, timeline = len(outcomes), prior.timeline
    late = np.zeros(count, bool) if timeline is None else timeline.issued >= timeline.valid
    x = np.where(late, np.nan, outcomes)[:, None]
    columns = {each.name: np.full(count, np.nan) for each in fields(Scores) if each.type == Floats}
    # A point's width depends on the rows before it, so points cannot be scored in parts.
    parts = 1 if isinstance(forecast, Points) else 1 + count // _CHUNK
    with quietly():
        for rows in np.array_split(np.arange(count), parts):
            part, against = (forecast, prior) if len(rows) == count else (forecast[rows], prior.take(rows))
            found = log_scores(part, x[rows], against) | _other_scores(part, x[rows], against)
            for name, values in found.items():
                columns[name][rows] = np.where(np.isnan(found["information"]), np.nan, values)[:, 0]
    columns["outcome"] = outcomes
    categories = forecast.probabilities.shape[1] if isinstance(forecast, Categories) else 0
    return Scores(**columns, late=late, series=series, time=time, categories=categories)


def log_scores(forecast: Distribution, x: Floats, prior: Prior) -> dict[str, Floats]:
    """The information and both log scores of `forecast` and `prior` on the column of outcomes `x`."""
    chance, expected = forecast._log_chances(x, prior)
    given = forecast.numbers if isinstance(forecast, Statements) else forecast.mean
    # Until there is a prior, and where both rule the outcome out, a forecast neither earns nor loses.
    saved = np.where(np.abs(chance - expected) > _ROUNDING, chance - expected, 0) + 0 * x + 0 * given[:, None]
    return {"information": saved / LN2, "log_score": -chance / LN2, "prior_log_score": -expected / LN2}


def _other_scores(forecast: Distribution, x: Floats, prior: Prior) -> dict[str, Floats]:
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
