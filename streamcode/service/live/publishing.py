"""Our forecasts as messages: one for each horizon of each field that had samples in a step."""

from collections.abc import Sequence

import numpy as np

from streamcode.forecast import fleet
from streamcode.scoring.climatology import Known, climatology
from streamcode.scoring.distributions.base import Forecast
from streamcode.scoring.vocabulary import Vocabulary, percent_change
from streamcode.service.live.forms import Quantiles
from streamcode.service.live.history import PRIOR_SAMPLES
from streamcode.service.live.messages import OURS, Message, iso, outgoing
from streamcode.service.live.scoring import changes
from streamcode.service.live.state import Name, Step, Track

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


def publish(step: Step, names: list[Name], tracks: list[Track], horizons: Sequence[int]) -> None:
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
    moves = [percent_change(*changes(values, horizon)) for values in histories]
    prior = climatology(Known.of([each[np.isfinite(each)] for each in moves]))
    return vocabulary.best(forecast, prior, [values[-1] for values in histories])
