"""The service's alarms. An anomaly is an event that `forecast.anomalies` finds. Drift is lasting
miscalibration: the Kullback-Leibler divergence of a histogram of the probability integral transform (PIT)
from a flat one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from streamcode.forecast.anomalies.detector import Anomalies
from streamcode.inputs.arrays import LN2, Floats, Rows
from streamcode.scoring.totals import PIT_BINS

DRIFT_SAMPLES = 200
DRIFT_BITS = 0.15  # of KL divergence: a calibrated model reaches it about once in 200,000 stretches


class Alarm(NamedTuple):
    """The sample at which an anomaly starts."""

    series: str
    field: str
    time: int  # of the event, in ns
    value: float
    bits: float
    reason: str  # a key of the detector's REASONS


def alarms_of(
    found: Anomalies, names: list[tuple[str, str]], which: Rows, times: NDArray[np.int64], values: Floats
) -> list[Alarm]:
    """The alarms that were `found` among some samples, where sample i is of the channel names[which[i]]."""
    rows = np.flatnonzero(found.cause)
    columns = which[rows], times[rows], values[rows], found.bits[rows], found[rows].reason
    return [
        Alarm._make((*names[name], *rest))
        for name, *rest in zip(*(each.tolist() for each in columns), strict=True)
    ]


def watch_drift(bins: Floats, rows: Rows, pit: Floats) -> Floats:
    """Count each sample's PIT in bins[rows[i]], which has PIT_BINS columns and starts at 0.

    A sample that completes a stretch of DRIFT_SAMPLES gets the KL divergence, in bits, of that
    stretch's histogram from a flat one. The others get 0.
    """
    divergence = np.zeros(len(pit))
    order = np.flatnonzero(~np.isnan(pit))
    order = order[np.argsort(rows[order], kind="stable")]
    series, first, counts = np.unique(rows[order], return_index=True, return_counts=True)
    held = bins[series].sum(axis=1).astype(np.intp)
    stretches = (held + counts) // DRIFT_SAMPLES + 1  # the last of each series is incomplete
    starts = np.cumsum(stretches) - stretches
    place = np.arange(len(order)) + np.repeat(starts * DRIFT_SAMPLES + held - first, counts)
    decile = np.clip(pit[order] * PIT_BINS, 0, PIT_BINS - 1).astype(np.intp)
    index = place // DRIFT_SAMPLES * PIT_BINS + decile
    histograms = np.bincount(index, minlength=stretches.sum() * PIT_BINS).reshape(-1, PIT_BINS).astype(float)
    histograms[starts] += bins[series]
    bins[series] = histograms[starts + stretches - 1]
    last = place % DRIFT_SAMPLES == DRIFT_SAMPLES - 1
    shares = histograms[place[last] // DRIFT_SAMPLES] / DRIFT_SAMPLES
    divergence[order[last]] = special.rel_entr(shares, 1 / PIT_BINS).sum(axis=1) / LN2
    return divergence
