"""Runs the detector over one series or many, and raises one alarm for each event.

`states` has one series a row. A row is the whole of its state, and depends on nothing but the series' values,
so it can be stored, or rebuilt by giving the same values again in batches of any size.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamcode.forecast.anomalies import statistics, tails
from streamcode.forecast.anomalies.layout import (
    BURST,
    FAR,
    HIGH,
    LOW,
    ORDER,
    SPIKE,
    STATE_SIZE,
    STATISTICS,
    SUDDEN,
    Detector,
    detector_at,
)
from streamcode.forecast.checks import as_series
from streamcode.inputs.arrays import Flags, Floats, Rows
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import clamp

STATE_VERSION = 4  # for whoever stores states. Change it whenever a field moves, or changes its meaning
REASONS = {
    "high": "a value far above those seen before",
    "low": "a value far below those seen before",
    "spike": "a sample far from its forecast",
    "sustained": "a run of surprising samples",
    "level": "the level has shifted",
    "wider": "the spread has grown",
    "narrower": "the spread has shrunk, or the value is stuck",
    "pattern": "a pattern unlike the recent past",
    "season": "the seasonal pattern is broken",
}
_NAMES = np.array(  # "", and then each statistic's reason. FAR is told as HIGH or LOW
    [
        *("", "high", "low", "", "spike", "level", "wider"),
        *("season", "season", "wider", "narrower", "sustained", "level", "level", "level", "pattern"),
    ]
)
_QUIET, _MOST_QUIET = 48, 512  # an event is over after so many calm samples, and as many as it has lasted
_ESCALATION = 2.0  # a sample with so many times the bits of any before it in an event starts another
_SHIFT = 0.25  # usual deviations between the recent level and the centre, if it has shifted
_WIDER = 1.1  # recent errors are at least so many times the usual ones, if the spread has grown
_SETTLED = 384  # samples of an event, after which its spread is known well enough to see it widen again
_LEARNT = 1024  # calm samples, after which the tails are taken to know a new level
_ONSET = 16  # samples at the start of an event in which none does


@dataclass(frozen=True)
class Anomalies:
    """What the detector made of each sample, from the samples up to it.

    Attributes:
        bits: Its surprise: -log2 of the estimated chance of its most unusual statistic. A gap has 0, as have
            a series' first samples.
        cause: 0, or for an alarm the number of the statistic that raised it, counted from 1.
    """

    bits: Floats
    cause: NDArray[np.uint8]

    @property
    def alarm(self) -> Flags:
        """Whether an event starts at each sample."""
        return self.cause > 0

    @property
    def reason(self) -> NDArray[np.str_]:
        """For each alarm a key of REASONS, and "" for every other sample."""
        return _NAMES[self.cause]

    def __len__(self) -> int:
        return len(self.bits)

    def __getitem__(self, rows: slice | Rows | Flags) -> "Anomalies":
        return Anomalies(self.bits[rows], self.cause[rows])


def anomalies(values: ArrayLike) -> Anomalies:
    """Find the anomalies in a series, online: each sample is judged by the samples up to it.

    Args:
        values: One series, oldest first. NaN, None and masked values are gaps, which raise no alarm.

    >>> values = np.random.default_rng(0).normal(size=1000)
    >>> values[700] = 9
    >>> found = anomalies(values)
    >>> np.flatnonzero(found.alarm).tolist(), found.reason[700].item()
    ([700], 'high')
    """
    series = as_series(values, "values")
    return observe(new_states(1), np.zeros(len(series), np.intp), series)


def new_states(count: int) -> Floats:
    """The states of so many series that have had no sample, which are all zeros."""
    return np.zeros((count, STATE_SIZE))


def observe(states: Floats, rows: ArrayLike, values: ArrayLike, steps: ArrayLike = 1) -> Anomalies:
    """Give sample i to the series in `states[rows[i]]`, in order.

    A value that is not finite is a gap. A sample that comes several `steps` after its series' last has gaps
    before it.
    """
    rows = np.array(rows, np.intp)
    if len(rows) and rows.view(np.uintp).max() >= len(states):
        raise IndexError(f"there are only {len(states):,} states")
    if states.shape[1:] != (STATE_SIZE,) or not states.flags.c_contiguous:
        raise ValueError(f"states must be contiguous rows of {STATE_SIZE} numbers")
    found = Anomalies(np.zeros(len(rows)), np.zeros(len(rows), np.uint8))
    values, steps = np.array(values, np.float64).reshape(len(rows)), np.full(len(rows), steps, np.intp)
    _run(states.reshape(-1), rows, values, steps, found.bits, found.cause)
    return found


@bare_kernel
def _run(
    pool: Floats, rows: Rows, values: Floats, steps: Rows, bits: Floats, causes: NDArray[np.uint8]
) -> None:
    for index in range(len(rows)):
        state, value = detector_at(pool, rows[index] * STATE_SIZE), clamp(values[index], -1e300, 1e300)
        missing = not np.isfinite(values[index])
        for _ in range(max(steps[index] - 1, 0) + missing if state.count > ORDER else 0):
            statistics.skip(state)
        if missing:
            continue
        if state.count < ORDER:
            statistics.calibrate(state, value)
            state.count += 1
            continue
        state.count += 1
        statistics.update(state, value)
        if (state.widened or state.shifted) and state.count > state.event_start + _QUIET:
            state.widened *= state.present_error > _WIDER * state.error or state.spread_32 > state.spread
            state.shifted *= state.shifted * (state.mean_64 - state.centre) > _SHIFT * state.deviation
            state.shifted *= state.count < state.event_end + _LEARNT
        if state.count > tails.LEARNING:
            bits[index], which = tails.judge(state)
            if bits[index] > state.alarm_bits:
                sudden, fresh = which < SUDDEN, False
                # The tails take thousands of samples to learn a wider spread or a new level.
                if state.widened or state.shifted:
                    which = tails.cause_at_present(state)
                    fresh = which == SPIKE or (which == BURST and state.count > state.event_start + _SETTLED)
                if _starts_event(state, bits[index], which < STATISTICS, sudden, fresh):
                    side = HIGH if state.recent[0] > state.centre else LOW
                    causes[index] = 1 + (side if which == FAR else which)
        tails.learn(state)


@inline
def _starts_event(state: Detector, bits: float, stands_out: bool, sudden: bool, fresh: bool) -> bool:
    """Slow statistics ring on long after an event, but must not hide a sudden one that follows it.

    A wider spread is itself one sudden change after another, among which only a `fresh` one counts.
    """
    now = state.count
    ongoing = now <= state.event_end + min(_QUIET + state.event_end - state.event_start, _MOST_QUIET)
    afresh = now > state.event_start + _QUIET and (fresh or (sudden and now > state.sudden_end + _QUIET))
    escalates = bits > _ESCALATION * state.event_bits and now > state.event_start + _ONSET
    starts = stands_out and (afresh or escalates or not ongoing)
    state.event_end, state.event_bits = now, bits if starts else max(bits, state.event_bits)
    if sudden:
        state.sudden_end = now
    if starts:
        state.event_start, state.widened = now, 1
    if not state.shifted and tails.level_is_unusual(state):
        state.shifted = 1 if state.mean_16 > state.centre else -1
    return starts
