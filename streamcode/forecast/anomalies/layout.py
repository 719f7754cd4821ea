"""The detector's state for one series: a fixed struct, all zeros before the first sample."""

from typing import Annotated

import numpy as np

from streamcode.kernels.structs import Array, Struct, viewer

# The statistics. Each is large when something is wrong. An alarm is put down to the first that can raise it.
HIGH, LOW, FAR, SPIKE, LEVEL_4, BURST = range(6)
SEASON_SHORT, SEASON_LONG, WIDER, NARROWER, SUSTAINED, LEVEL_16, BALANCE_16, BALANCE_64, DISCORD = range(
    6, 15
)
SUDDEN = 6  # so many of them answer within a few samples
STATISTICS = 15

ORDER = 8  # of the predictor
BLOCK = 4  # samples that are averaged into one point of the history
LAGS = 128  # blocks in the history
PEAKS = 16  # kept of each statistic
ALL_PEAKS = STATISTICS * PEAKS


class Detector(Struct):
    """All values are in `unit`s from `origin`. A number in a name is a moving average's length in samples."""

    count: int  # of samples
    steps: int  # samples and gaps since the first ORDER samples
    unsure: int  # samples to come whose forecasts rest on gaps
    origin: float
    unit: float
    reach: float  # the farthest that samples have lately been from the centre

    recent: Annotated[Array, np.float64, ORDER]
    weights: Annotated[Array, np.float64, ORDER]
    power: float
    centre: float
    deviation: float
    mean_4: float
    mean_16: float
    mean_64: float
    balance: float
    balance_16: float
    balance_64: float
    error: float
    error_8: float
    error_32: float
    present_error: float  # of the last 128 samples, or those since the latest event began; spikes are cut
    surprise_8: float
    usual_error: float
    spread: float
    spread_32: float

    block: float
    history: Annotated[Array, np.float32, LAGS]
    distances: Annotated[Array, np.float32, LAGS]  # from the latest stretch to that at each lag
    differences: Annotated[Array, np.float32, LAGS]  # the same over a long time
    season: int  # the best lag
    seasonal: int  # blocks for which one has stood out
    season_short: float
    season_long: float

    statistics: Annotated[Array, np.float32, STATISTICS]
    maxima: Annotated[Array, np.float32, STATISTICS]  # in this window
    candidates: Annotated[Array, np.float32, STATISTICS]  # in the last one
    earlier: Annotated[Array, np.float32, STATISTICS]  # and the one before
    peaks: Annotated[Array, np.float32, ALL_PEAKS]  # largest first
    inverse_starts: Annotated[Array, np.float32, STATISTICS]  # of the tails
    scales: Annotated[Array, np.float32, STATISTICS]  # of the tails, as shares of their starts
    start_bits: float
    alarm_bits: float

    event_start: int  # the latest event, by `count`
    event_end: int
    sudden_end: int  # when a sudden statistic last passed the threshold
    event_bits: float  # its largest surprise
    widened: int  # 1 while the spread has stayed above the usual since it started
    shifted: int  # 1 or -1 while the level has stayed above or below the centre since then


STATE_SIZE = Detector.dtype.itemsize // 8
detector_at = viewer(Detector.dtype)
