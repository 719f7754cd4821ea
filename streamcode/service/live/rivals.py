"""Live forecasts with no broker: two simple rivals send the messages that a forecast topic would hold."""

from dataclasses import replace
from itertools import count, islice

import msgspec
import numpy as np

from streamcode.inputs.arrays import Floats
from streamcode.service.live.engine import Live
from streamcode.service.live.forms import Ensemble, Form, Normal
from streamcode.service.live.messages import Message, Offered, iso
from streamcode.service.live.options import LiveOptions
from streamcode.service.live.samples import Samples
from streamcode.service.live.state import Step

_FIELDS = 16  # that the rivals forecast
_SAMPLES = 24  # that they look back on


def _forecasts(recent: Floats) -> dict[str, Form]:
    return {
        "moving average": Normal(float(recent.mean()), float(recent.std())),
        "past steps": Ensemble(tuple((recent[-1] + np.diff(recent)).tolist())),
    }


class LiveWithRivals:
    """After each step the rivals forecast the next sample of a few fields. Nothing is saved."""

    def __init__(self, options: LiveOptions) -> None:
        self._live = Live(replace(options, forecast_input="rivals"))
        self._offered: list[Offered] = []
        self._offsets = count()

    def step(self, samples: Samples) -> Step:
        step = self._live.step(samples, self._offered)
        self._offered = []
        for series, field in islice(samples.names, _FIELDS):
            track = step.state.tracks.get((series, field))
            if track is None or len(track.history.values) < _SAMPLES:
                continue
            history = track.history
            now = int(history.times[-1])
            valid = now + history.gap(len(history.times))
            for name, form in _forecasts(history.values[-_SAMPLES:]).items():
                value = msgspec.json.encode(Message(name, series, field, iso(now), iso(valid), form))
                self._offered.append(Offered(value, int(history.recorded[-1]), 0, next(self._offsets)))
        return step
