"""The latest samples: a short stretch of all channels, and a longer one of those measured or viewed."""

import random
import time
import zlib
from collections import deque
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from streamcode.codec.records.report import Report
from streamcode.forecast.anomalies.detector import new_states
from streamcode.inputs.arrays import Floats
from streamcode.scoring.totals import PIT_BINS
from streamcode.service.live.history import recently_used
from streamcode.service.metrics.series import Entry, Integers, Numbering, SeriesTable

RECENT_SAMPLES = 1 << 19
RECENT_COMMITS = 256
COMMIT_SAMPLES = 1 << 18  # taken from the end of a larger commit
TRACE_SAMPLES = 4096
MEASURED_CHANNELS = 24
VIEWED_CHANNELS = 8
IDLE_SECONDS = 900.0
_CANDIDATES = 4  # channels considered for measuring at a commit, and as many again for each free place


class Channel(NamedTuple):
    key: int  # of its series in the table
    field: str


class CommitSamples(NamedTuple):
    """The samples of one commit."""

    run: int  # stretches of one run have nothing left out between them
    numbering: Numbering
    series: Integers
    fields: Integers
    times: Integers
    values: Floats

    def places(self, channel: Channel) -> Integers:
        found = [np.empty(0, np.int64)]
        for number in self.numbering.ids[self.numbering.keys == channel.key].tolist():
            if channel.field in (fields := self.numbering.fields[number]):
                places = np.flatnonzero(self.series == number)
                found.append(places[self.fields[places] == fields.index(channel.field)])
        return np.sort(np.concatenate(found)) if len(found) > 2 else found[-1]

    def fields_of(self, key: int) -> set[str]:
        """Those fields of a series that have a sample here."""
        return {
            self.numbering.fields[number][place]
            for number in self.numbering.ids[self.numbering.keys == key].tolist()
            for place in np.unique(self.fields[self.series == number]).tolist()
        }


@dataclass
class Trace:
    """An unbroken run of one channel's samples."""

    pcm: str | None = None
    origin: tuple[int, str, str] = 0, "", ""  # its partition, series and field, if it is measured
    draw: int = 0  # a hash of the channel's name
    times: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    values: Floats = field(default_factory=lambda: np.empty(0))
    count: int = 0  # of all the samples that it has held
    resumed: int = 0  # the count at the latest break
    read: int = 0  # the number of the first stretch that it has not looked at
    run: int = 0
    seen: float = field(default_factory=time.monotonic)
    visits: dict[object, tuple[float, int]] = field(default_factory=dict)  # by sampler: when, and the count
    deciles: Floats = field(default_factory=lambda: np.zeros((1, PIT_BINS)))  # of its PIT, to tell drift
    detector: Floats = field(default_factory=lambda: new_states(1))

    def extend(self, stretch: CommitSamples, places: Integers) -> None:
        before = slice(None if self.run == stretch.run else 0)
        if self.run != stretch.run:
            self.resumed = self.count
        self.count, self.run, self.seen = self.count + len(places), stretch.run, time.monotonic()
        self.times = np.concatenate((self.times[before], stretch.times[places]))
        self.values = np.concatenate((self.values[before], stretch.values[places]))
        self.trim()

    def trim(self) -> None:
        self.times, self.values = self.times[-TRACE_SAMPLES:].copy(), self.values[-TRACE_SAMPLES:].copy()


class Traces:
    """Keeps recent commits whole. A trace picks out its own samples when it is used, or before they go."""

    def __init__(self, table: SeriesTable) -> None:
        self.measured: dict[Channel, Trace] = {}
        self._viewed: dict[Channel, Trace] = {}
        self._table = table
        self._recent: deque[CommitSamples] = deque()
        self._first = self._held = self._run = 0

    def add(self, report: Report, numbering: Numbering) -> None:
        samples = report.last_samples(COMMIT_SAMPLES)
        if len(samples.value) < report.sample_count:
            self.skip()
        columns = samples.series, samples.field, samples.time, samples.value
        self._recent.append(CommitSamples(self._run, numbering, *columns))
        self._held += len(samples.value)
        while len(self._recent) > (1 if self._held > RECENT_SAMPLES else RECENT_COMMITS):
            self._discard_oldest()
        self._draw(numbering.keys)

    def skip(self) -> None:
        """Note that samples were left out."""
        self._run += 1

    def kept(self, channel: Channel) -> Trace | None:
        return self.measured.get(channel) or self._viewed.get(channel)

    def view(self, channel: Channel) -> Trace:
        """The trace of any channel. Looking has no effect on which channels are measured."""
        if channel in self.measured:
            return self.fill(channel, self.measured[channel])
        return self.fill(channel, recently_used(self._viewed, channel, Trace(), VIEWED_CHANNELS))

    def numeric_fields(self, key: int) -> set[str]:
        """The fields that held numbers when a series last had any. The others may hold times or text."""
        return next(filter(None, (stretch.fields_of(key) for stretch in reversed(self._recent))), set())

    def fill(self, channel: Channel, trace: Trace) -> Trace:
        for stretch in islice(self._recent, max(trace.read - self._first, 0), None):
            if len(places := stretch.places(channel)):
                trace.extend(stretch, places)
        trace.read = self._first + len(self._recent)
        return trace

    def _discard_oldest(self) -> None:
        for channel, trace in chain(self.measured.items(), self._viewed.items()):
            if trace.read <= self._first:
                self.fill(channel, trace)
        self._first, self._held = self._first + 1, self._held - len(self._recent.popleft().values)

    def _draw(self, keys: Integers) -> None:
        """Work towards measuring the live channels with the lowest hashes, which are a fair sample."""
        idle = time.monotonic() - IDLE_SECONDS
        for channel, trace in list(self.measured.items()):
            if trace.seen < idle and self.fill(channel, trace).seen < idle:
                del self.measured[channel]
        free = MEASURED_CHANNELS - len(self.measured)
        for _ in range(_CANDIDATES * (1 + free) if len(keys) else 0):
            key = int(keys[random.randrange(len(keys))])
            if (entry := self._table.entry(key)) and entry.fields:
                self._consider(Channel(key, random.choice(entry.fields)), entry)

    def _consider(self, channel: Channel, entry: Entry) -> None:
        if channel in self.measured:
            return
        draw = zlib.crc32(ascii((entry.name, channel.field)).encode())
        if len(self.measured) == MEASURED_CHANNELS:
            highest = max(self.measured, key=lambda each: self.measured[each].draw)
            if draw >= self.measured[highest].draw:
                return
            del self.measured[highest]
        self.measured[channel] = Trace(entry.pcm, (entry.partition, entry.name, channel.field), draw)
