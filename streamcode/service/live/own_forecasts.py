"""Runs our model over each channel, and publishes its forecasts.

The evaluation is prequential: each sample scores the forecast made just before it, beside the naive one.
"""

from collections.abc import Sequence

import numpy as np

from streamcode.forecast import fleet
from streamcode.forecast.anomalies import detector
from streamcode.inputs.times import SECOND
from streamcode.scoring.baselines import NAIVE, Evaluation, percent_moves
from streamcode.scoring.climatology import climatology
from streamcode.scoring.forecasts import Forecast
from streamcode.scoring.statements import Vocabulary
from streamcode.scoring.timeline import Known, digest
from streamcode.service.live import pending
from streamcode.service.live.alarms import DRIFT_BITS, alarms_of, watch_drift
from streamcode.service.live.forms import Quantiles
from streamcode.service.live.history import PRIOR_SAMPLES
from streamcode.service.live.messages import OURS, Message, iso, outgoing
from streamcode.service.live.samples import Samples
from streamcode.service.live.state import ONE_SAMPLE, Name, Step, Track

_REFRESH = 64  # samples between one prior and the next, once there are enough
LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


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
        grown = (np.pad(each, ((0, more), (0, 0))) for each in (state.models, state.bins, state.detectors))
        state.models, state.bins, state.detectors = grown
    if free:
        state.models[free], state.bins[free] = fleet.new_states(1, step.settings.criterion), 0
        state.detectors[free] = 0
    for name, slot in zip(new, free, strict=True):
        tracks[name] = Track(slot)
        pending.claim_held(step, name, tracks[name])
    return [tracks[name] for name in names]


def evict(step: Step, count: int) -> list[int]:
    """Drop the tracks longest without a sample, and give their slots."""
    tracks = step.state.tracks
    leaving = [tracks.pop(name) for name, _ in list(zip(tracks, range(count), strict=False))]
    for track in leaving:
        pending.release(step, track.waiting, "dropped")
    step.count("evictions", len(leaving))
    return [track.slot for track in leaving]


def observe(step: Step, tracks: list[Track], samples: Samples) -> None:
    """Give the `samples` to their `tracks`. Score the forecast made just before each, and raise alarms."""
    state, ends = step.state, np.cumsum(samples.counts)
    for track, rows in zip(tracks, map(slice, (ends - samples.counts).tolist(), ends.tolist()), strict=True):
        track.history.extend(samples.times[rows], samples.recorded[rows], samples.values[rows])
    which = np.repeat(np.arange(len(tracks)), samples.counts)
    slots = np.array([track.slot for track in tracks], np.intp)[which]
    ours, _, pit = fleet.observe_forecasts(state.models, slots, samples.values)

    # Where each sample stands among all these tracks' histories, and how many its own track had before it.
    held = Known.of([track.history.values for track in tracks])
    place = np.arange(len(which)) + (held.stop - ends)[which]
    seen = place + (np.array([track.history.dropped for track in tracks]) - held.start)[which]
    stop = place - np.where(seen > PRIOR_SAMPLES, seen % _REFRESH, 0)
    known = Known(held.values, np.maximum(stop - PRIOR_SAMPLES, held.start[which]), stop).coarse()
    latest = np.where(seen > 0, held.values[place - 1], np.nan)
    names = np.array([digest(repr(name)) for name in samples.names], np.uint64)
    # Samples may share a time, so their number in the series tells them apart.
    series = names[which] * (2 * seen.astype(np.uint64) + 1)
    evaluation = Evaluation.of_windows(samples.values, known, latest, series, samples.times / SECOND)
    step.enter(OURS, ONE_SAMPLE, evaluation.score(ours))
    step.enter(NAIVE, ONE_SAMPLE, evaluation.score(evaluation.naive()))

    found = detector.observe(state.detectors, slots, samples.values)
    for alarm in alarms_of(found, samples.names, which, samples.times, samples.values):
        about = {"status": "anomaly"} | alarm._asdict() | {"time": iso(alarm.time)}
        step.scores.append(outgoing(alarm.series, about))
        step.tally.alarms.append(alarm)
        step.count("anomalies")
    drift = watch_drift(state.bins, slots, pit)
    for row in np.flatnonzero(drift >= DRIFT_BITS):
        name, field = samples.names[which[row]]
        about = {"status": "drift", "series": name, "field": field, "time": iso(int(samples.times[row]))}
        step.scores.append(
            outgoing(name, about | {"value": float(samples.values[row]), "bits": float(drift[row])})
        )
        step.count("drifts")


def publish(step: Step, names: list[Name], tracks: list[Track], horizons: Sequence[int]) -> None:
    """Add to `step` a message for each of the `horizons` of the `tracks`, which have these `names`."""
    slots = np.array([track.slot for track in tracks], np.intp)
    times = [int(track.history.times[-1]) for track in tracks]
    gaps = [track.history.gap(len(track.history.times)) for track in tracks]
    for horizon in horizons:
        forecast = fleet.predict(step.state.models, slots, horizon)
        quantiles = forecast.quantile(LEVELS)
        ready = np.isfinite(quantiles.sum(axis=1)).tolist()
        said = _statements(step.vocabulary, forecast, tracks, horizon) if step.vocabulary else None
        for row, ((series, field), values) in enumerate(zip(names, quantiles.tolist(), strict=True)):
            valid = times[row] + horizon * gaps[row]
            if ready[row] and times[row] < valid < 2**63:
                message = Message(OURS, series, field, iso(times[row]), iso(valid), Quantiles(LEVELS, values))
                message.statement = said[row] if said else None
                step.forecasts.append(outgoing(series, message))
                step.count("published")


def _statements(
    vocabulary: Vocabulary, forecast: Forecast, tracks: list[Track], horizon: int
) -> list[str | None]:
    histories = [track.history.values[-PRIOR_SAMPLES:] for track in tracks]
    if not vocabulary.percent_change:
        return vocabulary.best(forecast, climatology(Known.of(histories)))
    prior = climatology(Known.of([percent_moves(values, horizon) for values in histories]))
    return vocabulary.best(forecast, prior, [values[-1] for values in histories])
