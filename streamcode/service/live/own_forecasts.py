"""Runs our model over each channel, raises its alarms, and publishes its forecasts."""

from collections.abc import Sequence

import numpy as np

from streamcode.forecast import fleet
from streamcode.forecast.anomalies import detector
from streamcode.inputs.arrays import Rows
from streamcode.scoring.baselines import percent_moves
from streamcode.scoring.climatology import climatology
from streamcode.scoring.forecasts import Forecast
from streamcode.scoring.statements import Vocabulary
from streamcode.scoring.timeline import Known
from streamcode.service.live import pending, prequential
from streamcode.service.live.alarms import DRIFT_BITS, alarms_of, watch_drift
from streamcode.service.live.forms import Quantiles
from streamcode.service.live.history import PRIOR_SAMPLES
from streamcode.service.live.messages import OURS, Message, iso, outgoing
from streamcode.service.live.model.learning import Learnt, Models, learn
from streamcode.service.live.model.outlook import Request, distribution_of, forecasts_now
from streamcode.service.live.model.pace import usual_gaps
from streamcode.service.live.options import LONGEST_HORIZON
from streamcode.service.live.samples import Samples
from streamcode.service.live.state import Name, State, Step, Track

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
_DRIFT_TAIL = 100  # where not all are scored, so many of a channel's samples in a commit count towards drift


def models_of(state: State, tracks: list[Track]) -> Models:
    slots = np.array([track.slot for track in tracks], np.intp)
    return Models(state.models, slots, [track.learner for track in tracks], state.settings.criterion)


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
    state.models = fleet.aligned(state.models)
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


def observe(step: Step, tracks: list[Track], samples: Samples, chosen: Rows) -> None:
    """Give the `samples` to their `tracks`, score us on the last `chosen` of each, and raise alarms."""
    histories, ends = [track.history for track in tracks], np.cumsum(samples.counts)
    stretches = list(map(slice, (ends - samples.counts).tolist(), ends.tolist()))
    for history, rows in zip(histories, stretches, strict=True):
        history.extend(samples.times[rows], samples.recorded[rows], samples.values[rows])
    models, wanted = models_of(step.state, tracks), prequential.latest(samples.counts, chosen)
    judged = prequential.latest(samples.counts, np.clip(_DRIFT_TAIL, chosen, samples.counts))
    learnt = learn(models, histories, samples.counts, samples.times, samples.values, judged, wanted)
    for history, rows in zip(histories, stretches, strict=True):
        history.ends = np.concatenate((history.ends, learnt.ends[rows]))
    prequential.score(step, tracks, samples, chosen, learnt.forecasts)
    _raise_alarms(step, samples, models.slots, learnt)


def _raise_alarms(step: Step, samples: Samples, slots: Rows, learnt: Learnt) -> None:
    state, which = step.state, np.repeat(np.arange(len(slots)), samples.counts)
    slots = slots[which]
    found = detector.observe(state.detectors, slots, samples.values, learnt.moves)
    for alarm in alarms_of(found, samples.names, which, samples.times, samples.values):
        about = {"status": "anomaly"} | alarm._asdict() | {"time": iso(alarm.time)}
        step.scores.append(outgoing(alarm.series, about))
        step.tally.alarms.append(alarm)
        step.count("anomalies")
    drift = watch_drift(state.bins, slots, learnt.pit)
    for row in np.flatnonzero(drift >= DRIFT_BITS):
        name, field = samples.names[which[row]]
        about = {"status": "drift", "series": name, "field": field, "time": iso(int(samples.times[row]))}
        step.scores.append(
            outgoing(name, about | {"value": float(samples.values[row]), "bits": float(drift[row])})
        )
        step.count("drifts")


def publish(step: Step, names: list[Name], tracks: list[Track], horizons: Sequence[int]) -> None:
    """Add to `step` a message for each of the `horizons` of the `tracks`, which have these `names`."""
    models, direct = models_of(step.state, tracks), step.settings.direct_slots
    times = [track.history.times.item(-1) for track in tracks]
    gaps = usual_gaps([track.history.times for track in tracks])
    for horizon in horizons:
        valids, requests = [], []
        for track, time, gap in zip(tracks, times, gaps, strict=True):
            learner, pace = track.learner, track.learner.reviews[-1].pace
            valids.append(valid := min(pace.after(time, horizon, gap), 2**63 - 1))
            steps = min(pace.steps(time, valid, gap), LONGEST_HORIZON)
            requests.append(Request(learner, learner.end, steps, track.slot < direct))
        forecast = distribution_of(forecasts_now(models, requests), [each.history.values for each in tracks])
        quantiles = forecast.quantile(LEVELS)
        ready = np.isfinite(quantiles.sum(axis=1)).tolist()
        said = _statements(step.vocabulary, forecast, tracks, horizon) if step.vocabulary else None
        before = len(step.forecasts)
        for row, ((series, field), values) in enumerate(zip(names, quantiles.tolist(), strict=True)):
            if ready[row] and times[row] < valids[row] < 2**63 - 1:
                form, statement = Quantiles(LEVELS, values), said[row] if said else None
                message = Message(
                    OURS, series, field, iso(times[row]), iso(valids[row]), form, None, None, statement
                )
                step.forecasts.append(outgoing(series, message))
        step.count("published", len(step.forecasts) - before)


def _statements(
    vocabulary: Vocabulary, forecast: Forecast, tracks: list[Track], horizon: int
) -> list[str | None]:
    histories = [track.history.values[-PRIOR_SAMPLES:] for track in tracks]
    if not vocabulary.percent_change:
        return vocabulary.best(forecast, climatology(Known.of(histories)))
    prior = climatology(Known.of([percent_moves(values, horizon) for values in histories]))
    return vocabulary.best(forecast, prior, [values[-1] for values in histories])
