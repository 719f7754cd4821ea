"""Peaks over threshold: an exponential tail fitted to each statistic's largest declustered peaks.

It turns any statistic into bits of surprise, by what this series itself has shown, so that nothing needs to
know the series' scale or distribution. The constants are empirical.
"""

import numpy as np

from streamcode.forecast.anomalies.layout import (
    BALANCE_16,
    BALANCE_64,
    BURST,
    FAR,
    HIGH,
    LOW,
    NARROWER,
    ORDER,
    PEAKS,
    SPIKE,
    STATISTICS,
    SUSTAINED,
    WIDER,
    Detector,
)
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import at_least, at_most, clamp, log2

_WINDOW = 16  # samples that give at most one peak
_FIRST_WINDOW = 4  # the same while the lists fill
LEARNING = ORDER + PEAKS * _FIRST_WINDOW  # samples before the first judgement
_CENSORED = 2  # the largest peaks count as the next one, so that past anomalies do not hide new ones
_LEAST_EXCESS = 0.5  # summed over the peaks: equal ones, as at a sensor's limit, still leave a margin
_DOUBT = 1500.0  # over the samples seen, this is added to that
_ONE_SIDED = 32.0  # how fast a heavy tail dulls HIGH and LOW. They are for a quiet side, where FAR is blind
_TWO_SIDED = 16.0  # how fast wild outliers on both sides, which are the series' nature, dull the rest
_SETTLED = 512  # samples before the lists hold real peaks, whose spacing can show that
_MEMORY = 65_536  # samples
_MARGIN = 0.75  # bits beyond the surprise that is due once in the samples so far
_YOUTH = 4096  # samples
_AGEING = 2.0  # bits more for each doubling of their number after that
_RECORD = 2.0  # times as far out as any sample before
_LEAD = 1.2  # the tails learn a wider spread sooner than the usual error does, by about this factor
_BITS_A_NAT = 1 / np.log(2)
MOST_BITS = 1000.0


@inline
def judge(state: Detector) -> tuple[float, int]:
    """Return the most surprising statistic's bits, and the first statistic that passes the threshold."""
    farthest = np.float32(0)
    for which in range(STATISTICS):
        farthest = max(farthest, state.statistics[which] * state.inverse_starts[which])
    if farthest <= 1:
        return state.start_bits * float(farthest) ** 2, 0  # short of its tail, it is taken to be Gaussian
    most, cause = 0.0, 0
    for which in range(STATISTICS - 1, -1, -1):
        bits = _bits(state, which, state.statistics[which])
        most, cause = at_least(bits, most), which if bits > state.alarm_bits else cause
    return at_most(most, MOST_BITS), cause


@noinline
def cause_at_present(state: Detector) -> int:
    """The first statistic to pass the threshold if the present spread and level are normal, or STATISTICS.

    That errs on the side of silence, as the tails have grown somewhat already, so a clear record passes too.
    """
    if state.statistics[FAR] > _RECORD * max(
        state.peaks[FAR * PEAKS], state.candidates[FAR], state.maxima[FAR]
    ):
        return SPIKE
    growth = at_least(state.present_error / (_LEAD * state.error), 1.0) if state.widened else 1.0
    spike = _bits(state, SPIKE, state.statistics[SPIKE])  # that one is relative
    burst = _bits(state, BURST, state.statistics[BURST] / growth)
    if max(spike, burst) > state.alarm_bits:
        return SPIKE if spike > state.alarm_bits else BURST
    # A level that stays shifted or drifts on is foreseen. A further step is not, and shows in the errors.
    foreseen = state.shifted and max(spike, burst) < (state.start_bits + state.alarm_bits) / 2
    for which in range(STATISTICS):
        counts = not foreseen or which in (WIDER, NARROWER, SUSTAINED)
        if counts and _bits(state, which, state.statistics[which] / growth) > state.alarm_bits:
            return which
    return STATISTICS


@inline
def level_is_unusual(state: Detector) -> bool:
    """Whether the samples have lately kept to one side, as they have at only a few other times."""
    found, inverses = state.statistics, state.inverse_starts
    return bool(max(found[BALANCE_16] * inverses[BALANCE_16], found[BALANCE_64] * inverses[BALANCE_64]) > 1)


@inline
def _bits(state: Detector, which: int, statistic: float) -> float:
    nats = (statistic * state.inverse_starts[which] - 1) / state.scales[which]
    return float(state.start_bits + nats * _BITS_A_NAT)


@inline
def learn(state: Detector) -> None:
    for which in range(STATISTICS):
        state.maxima[which] = max(state.maxima[which], state.statistics[which])
    if state.count % _WINDOW == 0 or (state.count <= LEARNING and state.count % _FIRST_WINDOW == 0):
        _close_window(state)


@noinline
def _close_window(state: Detector) -> None:
    forgetting = state.count % (_WINDOW * _WINDOW) == 0
    for which in range(STATISTICS):
        first, peak = which * PEAKS, state.candidates[which]
        if state.count <= LEARNING:
            _insert(state, which, state.maxima[which])
        elif forgetting:
            # To forget a share of the past is to lower an exponential tail by that share of its scale.
            kept = 1 - at_most(state.scales[which], 8.0) * _WINDOW * _WINDOW / _MEMORY
            for place in range(first, first + PEAKS):
                state.peaks[place] *= kept
            _insert(state, which, peak)  # a statistic that only rises has no local maximum
        elif peak > state.peaks[first + PEAKS - 1] and peak >= max(state.earlier[which], state.maxima[which]):
            _insert(state, which, peak)
        state.earlier[which], state.candidates[which], state.maxima[which] = peak, state.maxima[which], 0
    held = min(state.count, _MEMORY)
    state.start_bits = log2(held / PEAKS)
    state.alarm_bits = log2(float(held)) + _MARGIN + _AGEING * log2(at_least(held / _YOUTH, 1.0))


@noinline
def _insert(state: Detector, which: int, peak: float) -> None:
    """Put a peak in its list, if it belongs there, and fit the tail again."""
    peaks, first = state.peaks, which * PEAKS
    place = last = first + PEAKS - 1
    if peak > peaks[last]:
        while place > first and peaks[place - 1] < peak:
            peaks[place] = peaks[place - 1]
            place -= 1
        peaks[place] = peak
    inverse, excess = 1 / at_least(peaks[last], 1e-9), _LEAST_EXCESS + _DOUBT / state.count
    for place in range(first, last):
        excess += peaks[max(place, first + _CENSORED)] * inverse - 1
    state.inverse_starts[which] = inverse
    scale = excess / (PEAKS - 1 - _CENSORED)
    if which < FAR:
        scale *= 1 + _ONE_SIDED * at_most(scale, 1.0)
    elif state.count > _SETTLED and 0.5 < state.inverse_starts[HIGH] / state.inverse_starts[LOW] < 2:
        heavy = min(state.scales[HIGH], state.scales[LOW]) / _ONE_SIDED
        scale *= 1 + _TWO_SIDED * clamp(heavy - 0.5, 0.0, 1.5)
    state.scales[which] = clamp(scale, 1e-3, 1e30)
