"""Runs our model over each field of each series: scores it beside the naive forecast, and raises alarms."""

import numpy as np

from streamcode.forecast import fleet
from streamcode.inputs.arrays import Floats, Rows
from streamcode.inputs.times import SECOND
from streamcode.scoring.climatology import FEWEST, Known, Prior
from streamcode.scoring.distributions.base import Forecast
from streamcode.scoring.scores import score_against
from streamcode.scoring.timeline import digest
from streamcode.service.live import pending
from streamcode.service.live.alarms import ANOMALY_BITS, DRIFT_BITS, watch_drift
from streamcode.service.live.history import PRIOR_SAMPLES
from streamcode.service.live.messages import NAIVE, OURS, iso, outgoing
from streamcode.service.live.samples import Samples
from streamcode.service.live.state import ONE_SAMPLE, Name, Step, Track

_REFRESH = 64  # samples between one prior and the next, once there are enough


def tracks_of(step: Step, names: list[Name]) -> list[Track]:
    """Find or start the tracks of at most max_series names, in place of those longest without a sample."""
    state, tracks = step.state, step.state.tracks
    for name in names:
        if name in tracks:
            tracks[name] = tracks.pop(name)
    new = [name for name in names if name not in tracks]
    size = len(tracks)
    free = evict(step, size + len(new) - step.settings.max_series)
    free += range(size, size + len(new) - len(free))
    if free and free[-1] >= len(state.models):
        more = min(max(2 * len(state.models), free[-1] + 1), step.settings.max_series) - len(state.models)
        state.models, state.bins = (np.pad(each, ((0, more), (0, 0))) for each in (state.models, state.bins))
    if free:
        state.models[free], state.bins[free] = fleet.new_states(1, step.settings.criterion), 0
    for name, slot in zip(new, free, strict=True):
        tracks[name] = Track(slot)
        pending.welcome(step, name, tracks[name])
    return [tracks[name] for name in names]


def evict(step: Step, count: int) -> list[int]:
    """Drop the tracks longest without a sample, and give their slots."""
    tracks = step.state.tracks
    leaving = [tracks.pop(name) for name, _ in list(zip(tracks, range(count), strict=False))]
    for track in leaving:
        pending.leave(step, track.waiting, "dropped")
    step.count("evictions", len(leaving))
    return [track.slot for track in leaving]


def follow(step: Step, tracks: list[Track], samples: Samples) -> None:
    state, ends = step.state, np.cumsum(samples.counts)
    for track, start, stop in zip(tracks, (ends - samples.counts).tolist(), ends.tolist(), strict=True):
        track.history.extend(
            samples.times[start:stop], samples.recorded[start:stop], samples.values[start:stop]
        )
    which = np.repeat(np.arange(len(tracks)), samples.counts)
    slots = np.array([track.slot for track in tracks], np.intp)[which]
    ours, surprise, pit = fleet.observe_forecasts(state.models, slots, samples.values)

    # Where each sample stands among all these tracks' histories, and how many its own track had before it.
    held = Known.of([track.history.values for track in tracks])
    place = np.arange(len(which)) + (held.stop - ends)[which]
    seen = place + (np.array([track.history.dropped for track in tracks]) - held.start)[which]
    stop = place - np.where(seen > PRIOR_SAMPLES, seen % _REFRESH, 0)
    known = Known(held.values, np.maximum(stop - PRIOR_SAMPLES, held.start[which]), stop).coarse()
    prior = Prior(known, known.grid(), running=True, point_errors=_usual_steps(known))
    naive = Forecast.point(np.where(seen > 0, held.values[place - 1], np.nan))
    names = np.array([digest(repr(name)) for name in samples.names], np.uint64)
    for forecaster, forecast in ((OURS, ours), (NAIVE, naive)):
        scores = score_against(forecast, samples.values, prior)
        # Samples may share a time, so their number in the series tells them apart.
        scores.series = names[which] * (2 * seen.astype(np.uint64) + 1)
        scores.time = samples.times / SECOND
        step.enter(forecaster, ONE_SAMPLE, scores)

    _alarm(step, samples, which, "anomaly", "anomalies", surprise, ANOMALY_BITS)
    _alarm(step, samples, which, "drift", "drifts", watch_drift(state.bins, slots, pit), DRIFT_BITS)


def _usual_steps(known: Known) -> Floats:
    """The mean absolute step among the values known to each entry: the naive forecast's usual error."""
    start, stop, which = known.distinct()
    steps = np.abs(np.diff(known.values, append=0))
    sums = np.add.reduceat(steps, np.stack([start, np.maximum(stop - 1, start)], axis=1).ravel())[::2]
    return np.asarray(sums / np.where(stop - start > FEWEST, stop - start - 1, np.nan))[which]


def _alarm(
    step: Step, samples: Samples, which: Rows, status: str, counter: str, bits: Floats, limit: float
) -> None:
    for row in np.flatnonzero(bits >= limit):
        series, field = samples.names[which[row]]
        details = {
            "time": iso(int(samples.times[row])),
            "value": float(samples.values[row]),
            "bits": float(bits[row]),
        }
        step.scores.append(outgoing(series, {"status": status, "series": series, "field": field} | details))
        step.count(counter)
