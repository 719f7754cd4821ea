"""Prequential evaluation: a sample scores the forecast made just before it, beside the naive one.

Scoring a sample costs ten times as much as learning it. So when samples come faster than an allowance, the
latest ones of a few channels stand for all, and the channels take turns. The choice never looks at a value.
"""

import numpy as np

from streamcode.inputs.arrays import Flags, Rows
from streamcode.inputs.times import SECOND
from streamcode.scoring.baselines import NAIVE, Evaluation
from streamcode.scoring.forecasts import Forecast
from streamcode.scoring.timeline import Known, digest
from streamcode.service.live.history import PRIOR_SAMPLES
from streamcode.service.live.messages import OURS
from streamcode.service.live.samples import Samples
from streamcode.service.live.state import MOST_ALLOWANCE, ONE_SAMPLE, Step, Track

ALLOWANCE = 4096  # samples that each commit adds
_STRETCH = 64  # samples of a channel that share a prior, once there are enough


def choose(step: Step, counts: Rows) -> Rows:
    """How many of its latest samples to score, for channels that have had these `counts` in this step."""
    state = step.state
    state.allowance = min(state.allowance + ALLOWANCE, MOST_ALLOWANCE)
    if counts.sum() > state.allowance:
        counts = np.minimum(counts, max(state.allowance // len(counts), _STRETCH))
        order = np.roll(np.arange(len(counts)), -state.turn)
        left_out = order[np.cumsum(counts[order]) > state.allowance]
        counts[left_out] = 0
        state.turn += len(counts) - len(left_out)
    state.allowance -= int(counts.sum())
    return counts


def latest(counts: Rows, chosen: Rows) -> Flags:
    """Flag the last `chosen` of each channel's `counts` of samples."""
    runs = np.stack([counts - chosen, chosen], axis=1).ravel()
    return np.repeat(np.tile([False, True], len(counts)), runs)


def score(step: Step, tracks: list[Track], samples: Samples, chosen: Rows, ours: Forecast) -> None:
    """Score `ours`, the forecasts of the last `chosen` of the `samples` of each of the `tracks`."""
    if not len(channels := np.flatnonzero(chosen).tolist()):
        return
    rows, counts = latest(samples.counts, chosen), chosen[channels]
    histories = [tracks[at].history for at in channels]
    # Where each sample stands among all these histories, and how many its own had before it.
    held, which = Known.of([each.values for each in histories]), np.repeat(np.arange(len(counts)), counts)
    place = np.arange(len(which)) + (held.stop - np.cumsum(counts))[which]
    seen = place + (np.array([each.dropped for each in histories]) - held.start)[which]
    stop = place - np.where(seen > PRIOR_SAMPLES, seen % _STRETCH, 0)
    known = Known(held.values, np.maximum(stop - PRIOR_SAMPLES, held.start[which]), stop).coarse()
    last = np.where(seen > 0, held.values[place - 1], np.nan)
    names = np.array([digest(repr(samples.names[at])) for at in channels], np.uint64)
    # Samples may share a time, so their number in the series tells them apart.
    series = names[which] * (2 * seen.astype(np.uint64) + 1)
    evaluation = Evaluation.of_windows(
        samples.values[rows], known, last, series, samples.times[rows] / SECOND
    )
    step.enter(OURS, ONE_SAMPLE, evaluation.score(ours))
    step.enter(NAIVE, ONE_SAMPLE, evaluation.score(evaluation.naive()))
    for name in (OURS, NAIVE):  # no one else forecasts at this horizon, so these rows wait for nothing
        del step.state.recent[ONE_SAMPLE, name]
