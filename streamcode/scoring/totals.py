"""Sums of scores, which add up across batches and workers."""

from __future__ import annotations

from collections import Counter
from itertools import zip_longest
from typing import Any

import msgspec
import numpy as np

from streamcode.inputs.arrays import Floats

WORST_BITS = -10.0  # what totals charge for an outcome that a forecast all but ruled out
PIT_BINS = 10
SUMMED = (
    *("information", "log_score", "crps", "fair_crps", "pinball", "brier"),
    *("absolute_error", "squared_error", "hit", "covered_50", "covered_90"),
    *("wis", "dispersion", "overprediction", "underprediction", "scaled_error"),
)
SUMMARY_NAMES = {"absolute_error": "mae", "squared_error": "rmse", "scaled_error": "mase", "hit": "hit_rate"}


class Totals(msgspec.Struct, frozen=True):
    forecaster: str = ""
    horizon: str = ""
    count: int = 0
    skipped: int = 0  # rows without a forecast or an outcome
    late: int = 0
    contradicted: int = 0  # rows below WORST_BITS
    sums: dict[str, float] = {}
    counts: dict[str, int] = {}
    pit: tuple[float, ...] = (0.0,) * PIT_BINS
    categories: tuple[int, ...] = ()  # how often each happened

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            self.forecaster,
            self.horizon,
            self.count + other.count,
            self.skipped + other.skipped,
            self.late + other.late,
            self.contradicted + other.contradicted,
            {name: self.sums.get(name, 0) + other.sums.get(name, 0) for name in self.sums | other.sums},
            dict(Counter(self.counts) + Counter(other.counts)),
            tuple(map(sum, zip(self.pit, other.pit, strict=True))),
            tuple(map(sum, zip_longest(self.categories, other.categories, fillvalue=0))),
        )

    def summary(self) -> dict[str, Any]:
        """The counts, and the mean of each score that applies."""
        found: dict[str, Any] = {
            name: getattr(self, name) for name in ("count", "skipped", "late", "contradicted")
        }
        found |= {
            SUMMARY_NAMES.get(name, name): self.sums[name] / self.counts[name]
            for name in SUMMED
            if name in self.sums
        }
        if "rmse" in found:
            found["rmse"] **= 0.5
        if np.count_nonzero(self.categories) > 1:
            rates = np.array(self.categories) / sum(self.categories)
            base = (1 - rates @ rates) / (2 if len(rates) == 2 else 1)  # the Brier score of the base rates
            found["brier_skill"] = float(1 - found["brier"] / base)
        if any(self.pit):
            found["pit"] = [share / sum(self.pit) for share in self.pit]
        return found


def add_into(sums: dict[Any, Any], key: object, value: Any) -> None:
    """Add `value` to sums[key], or start it there. The old value is replaced, never changed."""
    sums[key] = sums[key] + value if key in sums else value


def pit_histogram(middle: Floats, width: Floats) -> Floats:
    """The non-randomized PIT histogram (Czado and others, 2009): each range, given by its `middle` and
    `width`, is spread evenly over the bins that it covers.
    """
    present = ~np.isnan(middle)
    middle, width = middle[present], np.maximum(width[present], 1e-12)
    edges = np.arange(1, PIT_BINS) / PIT_BINS
    below = [np.clip((edge - middle) / width + 0.5, 0, 1).sum() for edge in edges]
    return np.diff(below, prepend=0, append=len(middle))
