"""Scores a forecast row by row: information and the log score, CRPS, pinball loss, the weighted interval
score (WIS; Bracher and others, 2021), Brier score, errors of the median and mean, coverage of central
intervals, and the probability integral transform (PIT).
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
    wis: Floats
    dispersion: Floats
    overprediction: Floats
    underprediction: Floats
    brier: Floats
    absolute_error: Floats
    squared_error: Floats
    scaled_error: Floats
    hit: Floats
    covered_50: Floats
    covered_90: Floats
    pit: Floats
    late: Flags
    # For totals: the prior's log score, the width of the PIT's range, and the category that happened.
    prior_log_score: Floats = field(repr=False)
    pit_range: Floats = field(repr=False)
    category: Floats = field(repr=False)
    # For comparing forecasters: the width of the cell that the log score is of (1 for a density or a
    # category), a digest of the series' name, the valid time, and the forecast, unless these were joined.
    cell: Floats = field(repr=False)
    series: NDArray[np.uint64] = field(repr=False)
    time: Floats | None = field(repr=False)
    categories: int = field(default=0, repr=False)
    forecast: Distribution | None = field(default=None, repr=False)

    @property
    def scored(self) -> Flags:
        """The rows that had a forecast and an outcome, in time."""
        return ~np.isnan(self.cell)

    def __len__(self) -> int:
        return len(self.outcome)

    def __getitem__(self, rows: Any) -> "Scores":
        arrays: dict[str, Any] = {
            name: each[rows]
            for name, each in vars(self).items()
            if isinstance(each, np.ndarray | Distribution)
        }
        return replace(self, **arrays)

    @staticmethod
    def join(parts: Sequence["Scores"]) -> "Scores":
        """The rows of all the `parts`, in order."""
        names = [name for name, each in vars(parts[0]).items() if isinstance(each, np.ndarray)]
        arrays: dict[str, Any] = {
            name: np.concatenate([vars(each)[name] for each in parts]) for name in names
        }
        return replace(parts[0], **arrays, categories=max(part.categories for part in parts), forecast=None)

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
        count, late = int(self.scored.sum()), int(self.late.sum())
        happened = self.category[~np.isnan(self.category)].astype(np.intp)
        return Totals(
            forecaster,
            horizon,
            count,
            skipped=len(self) - count - late,
            late=late,
            contradicted=int(((self.information < WORST_BITS) | (self.log_score == np.inf)).sum()),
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
            given = part.numbers if isinstance(part, Statements) else part.mean
            missing = np.isnan(x[rows] + given[:, None])
            for name, values in found.items():
                columns[name][rows] = np.where(missing, np.nan, values)[:, 0]
    columns["outcome"] = outcomes
    categories = forecast.probabilities.shape[1] if isinstance(forecast, Categories) else 0
    return Scores(**columns, late=late, series=series, time=time, categories=categories, forecast=forecast)


def log_scores(forecast: Distribution, x: Floats, prior: Prior) -> dict[str, Floats]:
    """The information and both log scores of `forecast` and `prior` on the column of outcomes `x`."""
    chance, expected = forecast._log_chances(x, prior)
    given = forecast.numbers if isinstance(forecast, Statements) else forecast.mean
    # Where both rule the outcome out, a forecast neither earns nor loses. Until there is a prior, it is NaN.
    equal = (chance == expected) | (np.abs(chance - expected) <= _ROUNDING)
    saved = np.where(equal, 0, chance - expected) + 0 * x + 0 * given[:, None]
    low, high = prior.grid.cell(x)
    whole = isinstance(forecast, Categories) | (low == -np.inf) | (low == high)
    return {
        "information": saved / LN2,
        "log_score": -chance / LN2,
        "prior_log_score": -expected / LN2,
        "cell": np.where(whole, 1, prior.grid.step[:, None]),
    }


def _interval_scores(x: Floats, quantiles: Floats, levels: Floats, parts: bool) -> dict[str, Floats]:
    """The pinball loss and WIS on the `quantiles` that each row has. `parts` need levels in central pairs."""
    given = ~np.isnan(quantiles)

    def mean(each: Floats) -> Floats:
        return np.asarray(each.sum(axis=1, where=given) / given.sum(axis=1))[:, None]

    loss = mean(pinball(x, quantiles, levels))
    if not parts:
        return {"pinball": loss, "wis": 2 * loss}
    mirror = np.abs(levels[:, None] + levels - 1).argmin(axis=0)
    paired = given[:, mirror] & np.isclose(levels + levels[mirror], 1)
    central, side = np.where((given & ~paired).any(axis=1, keepdims=True), np.nan, 1), np.sign(levels - 0.5)
    return {
        "pinball": loss,
        "wis": 2 * loss,
        "dispersion": central
        * mean(np.minimum(levels, 1 - levels) * np.abs(quantiles - quantiles[:, mirror])),
        "overprediction": central * mean((1 - side) * np.maximum(quantiles - x, 0)),
        "underprediction": central * mean((1 + side) * np.maximum(x - quantiles, 0)),
    }


def _other_scores(forecast: Distribution, x: Floats, prior: Prior) -> dict[str, Floats]:
    if isinstance(forecast, Statements):
        return {"hit": np.where(forecast._truth(x) >= 0.5, 1.0, 0.0)}
    found = {"crps": forecast._crps(x)}
    if isinstance(forecast, Categories):
        chances, happened = forecast.probabilities, forecast.category(x)
        squares = ((chances - (happened == np.arange(chances.shape[1]))) ** 2).sum(axis=1, keepdims=True)
        return found | {
            "fair_crps": forecast._fair_crps(x),
            "brier": np.asarray(squares / (2 if chances.shape[1] == 2 else 1)),  # an event has one term
            "hit": np.where(chances.argmax(axis=1)[:, None] == happened, 1.0, 0.0),
            "category": happened.astype(np.float64),
        }
    quantiles = forecast._quantile(LEVELS)
    at = dict(zip(LEVELS.tolist(), quantiles.T[..., None], strict=True))
    found["absolute_error"] = np.abs(x - at[0.5])
    found["squared_error"] = (x - forecast.mean[:, None]) ** 2
    if prior.naive_errors is not None:
        found["scaled_error"] = found["absolute_error"] / prior.naive_errors[:, None]
    if isinstance(forecast, Quantiles):
        found |= _interval_scores(x, forecast.given, forecast.stated, parts=True)
    else:
        found |= _interval_scores(x, quantiles, LEVELS, parts=False)
    if isinstance(forecast, Points):
        return found
    if isinstance(forecast, Ensemble):
        found["fair_crps"] = forecast._crps(x, fair=True)
    found |= {name: 1.0 * ((at[low] <= x) & (x <= at[high])) for name, (low, high) in _BANDS.items()}
    low, high = forecast._pit(x, prior.grid)
    return found | {"pit": (low + high) / 2, "pit_range": high - low}
