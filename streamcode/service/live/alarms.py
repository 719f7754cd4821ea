"""The service's alarms. An anomaly is an event that `forecast.anomalies` finds. Drift is lasting
miscalibration: the Kullback-Leibler divergence of a histogram of the probability integral transform (PIT)
from a flat one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.forecast.anomalies.detector import Anomalies
from streamcode.inputs.arrays import Floats, Rows
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.scalars import clamp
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
    _count_deciles(bins, rows, pit, divergence)
    return divergence


@bare_kernel
def _count_deciles(bins: Floats, rows: Rows, pit: Floats, divergence: Floats) -> None:
    for at in range(len(pit)):
        if np.isnan(pit[at]):
            continue
        counts, held = bins[rows[at]], 0.0
        counts[int(clamp(pit[at] * PIT_BINS, 0, PIT_BINS - 1))] += 1
        for count in counts:
            held += count
        for decile in range(PIT_BINS if held >= DRIFT_SAMPLES else 0):
            share, counts[decile] = counts[decile] / held, 0
            divergence[at] += share * math.log2(share * PIT_BINS) if share else 0.0
