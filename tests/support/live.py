"""Drives one partition's live forecasts with no broker."""

import json

import numpy as np

from streamcode.service.live.engine import Live
from streamcode.service.live.messages import Offered
from streamcode.service.live.options import LiveOptions
from streamcode.service.live.samples import Samples
from streamcode.service.live.state import Step

START = 1_767_225_600  # 2026-01-01, in seconds


def message(issued, valid, forecast=None, forecaster="acme", series="a", **more):
    """A forecast of the field "x", with times in seconds after START."""
    forecast = forecast or {"type": "normal", "mean": 0, "sd": 1}
    about = {"forecaster": forecaster, "series": series, "field": "x"}
    return json.dumps(
        about | {"issued": START + issued, "valid": START + valid, "forecast": forecast} | more
    ).encode()


class Partition:
    """Plays the topics: it numbers the forecasts, compacts the state, and collects what is published."""

    def __init__(self, partition=0, partitions=1, **options):
        self.place = partition, partitions
        self.options = {"forecast_input": "theirs", "forecast_output": "ours"} | options
        self.saved, self.offset, self.forecasts, self.scores = {}, 0, [], []
        self.restart()

    def restart(self, **options):
        self.options |= options
        self.live = Live(LiveOptions(**self.options), *self.place, saved=dict(self.saved), piece_bytes=5000)

    def step(self, times=(), values=(), forecasts=(), series="a"):
        """Each sample is recorded at its own time, and each forecast at the time that it is paired with."""
        offered = [
            Offered(value, round((START + at) * 1000), 0, self.offset + n)
            for n, (at, value) in enumerate(forecasts)
        ]
        self.offset += len(offered)
        names, which = np.unique(np.broadcast_to(series, len(times)), return_inverse=True)
        recorded = np.rint((START + np.asarray(times, float)) * 1000).astype(np.int64)
        samples = Samples.of(
            [(name, "x") for name in names.tolist()],
            which,
            recorded * 10**6,
            recorded,
            np.asarray(values, float),
        )
        step = self.live.step(samples, offered)
        self.saved |= step.saved
        self.forecasts += [json.loads(value) for _, value in step.forecasts]
        self.scores += [json.loads(value) for _, value in step.scores]
        return step

    def said(self, status):
        return [each for each in self.scores if each["status"] == status]

    @property
    def tally(self):
        """The lifetime totals, with nothing added."""
        step = Step(self.live._state)
        step.close()
        return step.tally

    @property
    def counts(self):
        return self.tally.lifetime_counts

    @property
    def board(self):
        return self.tally.lifetime_board
