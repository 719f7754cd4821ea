"""Drives one partition's live forecasts with no broker."""

import json

import numpy as np

from streamcode.service.live.engine import Live
from streamcode.service.live.journal import Written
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
    """Plays the topics: it keeps the input, compacts the state, and collects what is published."""

    def __init__(self, partition=0, partitions=1, **options):
        self.place = partition, partitions
        self.options = {"forecast_input": "theirs", "forecast_output": "ours"} | options
        self.saved, self.offset, self.forecasts, self.scores = {}, 0, [], []
        self.frames, self.offered, self.inbox, self.state_bytes = [], {}, [], 0
        self.restart()

    def restart(self, **options):
        self.options |= options
        live = Live(LiveOptions(**self.options), *self.place, saved=dict(self.saved), piece_bytes=5000)
        for written, samples in self.frames if live.state.anchor.time else ():
            for entry in live.backlog.up_to(written) if written.end > live.state.anchor.end else ():
                live.replay(entry, samples if entry.end == written.end else None, self._in(entry))
        for entry in live.backlog.rest():
            live.replay(entry, None, self._in(entry))
        live.resume(2 * len(self.frames))
        self.live, self._keyframe = live, True

    def _in(self, entry):
        return [self.offered[at] for _, first, last, _ in entry.ranges for at in range(first, last + 1)]

    def step(self, times=(), values=(), forecasts=(), series="a", idle=False):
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
        self.offered |= {each.offset: each for each in offered}
        step, self.inbox = self.live.step(samples, offered, self.inbox, idle), []
        start = 2 * len(self.frames)
        written = Written(start, start)
        if len(times):  # a frame and a marker, at two bytes a sample
            written, self._keyframe = Written(start, start + 1, 175 + 2 * len(times), self._keyframe), False
            self.frames.append((written, samples))
        saved = self.live.save(step, written)
        self.saved |= saved
        self.state_bytes += sum(150 + len(value or b"") for _, value in saved)
        self.forecasts += [json.loads(value) for _, value in step.forecasts]
        self.scores += [json.loads(value) for _, value in step.scores]
        return step

    def said(self, status):
        return [each for each in self.scores if each["status"] == status]

    @property
    def tally(self):
        """The lifetime totals, with nothing added."""
        step = Step(self.live.state)
        step.close()
        return step.tally

    @property
    def counts(self):
        return self.tally.lifetime_counts

    @property
    def board(self):
        return self.tally.lifetime_board
