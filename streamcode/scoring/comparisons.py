"""Compares two forecasters on the outcomes that they share, by a score that is fair to both.

Bits are compared as log scores, in which the prior cancels, and quantile scores at the levels that both
state. Bits are unfair to two forms. An ensemble loses them for having few members, and a single value gains
them by skipping hard outcomes, since its width comes from its own errors. So an ensemble and its rival, or
two single values, are compared by the ratio of their fair CRPS, which for single values is the absolute
error. A calibrated forecast half as wide has half the CRPS and one more bit, so log2 of the ratio is in bits.
An event's CRPS is its Brier score, a square, so there half of that logarithm is.
"""

from __future__ import annotations

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamcode.errors import OptionError
from streamcode.inputs.arrays import Flags, Floats, Rows
from streamcode.scoring.distributions.base import LEVELS, Distribution, pinball
from streamcode.scoring.distributions.piecewise_cdf import Quantiles
from streamcode.scoring.scores import Scores
from streamcode.scoring.totals import SUMMARY_NAMES, WORST_BITS

GAINS = ("information", "hit")
LOSSES = ("crps", "fair_crps", "wis", "pinball", "brier", "absolute_error", "squared_error", "scaled_error")
AT_LEVELS = {"pinball": 1, "wis": 2}  # as multiples of the mean pinball loss
_ALSO = {"bits": "information"} | {shown: name for name, shown in SUMMARY_NAMES.items()}

# The columns of `Recent.details`, and the values of its FORM.
OUTCOME, CODE_LENGTH, FAIR_CRPS, FORM = range(4)
_OTHER, _POINT, _ENSEMBLE = range(3)


def score_named(name: str) -> str:
    """The field of `Scores` to rank by, from its own `name` or that of its mean."""
    by = _ALSO.get(name.lower(), name.lower())
    if by not in GAINS + LOSSES:
        choices = ", ".join(SUMMARY_NAMES.get(each, each) for each in GAINS + LOSSES)
        raise OptionError(f"cannot rank by {name!r}; choose from {choices}")
    return by


class Recent(msgspec.Struct, frozen=True):
    """A forecaster's rows, which wait for others' forecasts of the same outcomes. The live state stores them.

    `gains` are the score to rank by, negated if it is a loss. State of format version 1 has no `details`.
    """

    keys: NDArray[np.uint64]
    gains: Floats
    details: Floats = msgspec.field(default_factory=lambda: np.empty((0, 4)))

    @classmethod
    def of(cls, scores: Scores, times: Floats, by: str) -> Recent:
        ensemble = ~np.isnan(scores.fair_crps)
        point = np.isnan(scores.covered_50) & ~np.isnan(scores.absolute_error)
        fair = np.where(ensemble, scores.fair_crps, scores.crps)
        if by == "information":  # bits give a point a width, and the right normal one divides its CRPS by √2
            fair = np.where(point, fair / np.sqrt(2), fair)
        gains = fair if by in ("crps", "fair_crps") else scores.bounded(by)
        if by == "brier":  # which for an event is the CRPS
            gains = np.where(ensemble & ~np.isnan(gains), fair, gains)
        gains = gains * (1 if by in GAINS else -1)
        length = scores.bounded("log_score") + np.log2(scores.cell)  # of a density, whatever the rounding
        details = np.stack([scores.outcome, length, fair, _POINT * point + _ENSEMBLE * ensemble], axis=1)
        keys = scores.series ^ (times + 0.0).view(np.uint64)  # adding 0 makes -0.0 the same time as 0.0
        return cls(keys, gains, details)

    def filled(self) -> Recent:
        missing = np.full((len(self.keys) - len(self.details), 4), np.nan)
        return Recent(self.keys, self.gains, missing) if len(missing) else self

    def take(self, rows: Rows | slice) -> Recent:
        return Recent(self.keys[rows], self.gains[rows], self.details[rows])

    def __add__(self, other: Recent) -> Recent:
        return Recent(*map(np.concatenate, zip(*map(msgspec.structs.astuple, (self, other)), strict=True)))


def lead_in_bits(mine: Recent, theirs: Recent) -> Floats:
    """How much shorter my code for each outcome is. With no prior to limit a loss, the better code does."""
    ours, others = mine.details[:, CODE_LENGTH], theirs.details[:, CODE_LENGTH]
    lead, stored = np.where(ours == others, 0, others - ours), mine.gains - theirs.gains
    lead = np.where(np.isnan(stored) | np.isinf(lead), np.clip(lead, WORST_BITS, -WORST_BITS), lead)
    return np.where(np.isnan(lead), stored, lead)


def unfair_in_bits(mine: Recent, theirs: Recent) -> Flags:
    """The rows on which the fair CRPS stands in for bits."""
    forms = mine.details[:, FORM] + theirs.details[:, FORM]  # two points, or an ensemble and anything
    return np.asarray((forms >= _ENSEMBLE) & np.isfinite(mine.details + theirs.details)[:, FAIR_CRPS])


def same_levels(first: Distribution, second: Distribution) -> bool:
    """Whether both state the same quantiles throughout, so that their own scores compare."""
    if not (isinstance(first, Quantiles) and isinstance(second, Quantiles)):
        return False
    return np.array_equal(first.stated, second.stated) and first.complete and second.complete


def pinball_on_shared_levels(
    forecasts: tuple[Distribution, Distribution], rows: tuple[Rows, Rows], pair: tuple[Recent, Recent]
) -> list[Floats]:
    """The mean pinball loss of two `forecasts` on their `rows`; NaN where they state no level in common."""
    if any((each.details[:, FORM] == _ENSEMBLE).any() for each in pair):
        return [each.details[:, FAIR_CRPS] / 2 for each in pair]  # the mean over all levels, in its fair form
    stated = [each.stated.round(9) for each in forecasts if isinstance(each, Quantiles)]
    levels = np.intersect1d(stated[0], stated[-1]) if stated else LEVELS
    quantiles = [
        each.given[at][:, np.searchsorted(each.stated.round(9), levels)]
        if isinstance(each, Quantiles)
        else each[at]._quantile(levels)
        for each, at in zip(forecasts, rows, strict=True)
    ]
    both, x = ~np.isnan(quantiles[0] + quantiles[1]), pair[0].details[:, OUTCOME, None]
    return [pinball(x, each, levels).sum(axis=1, where=both) / both.sum(axis=1) for each in quantiles]
