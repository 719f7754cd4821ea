"""The latest samples: a short stretch of all channels, and a longer one of the few that are followed."""

import random
import time
import zlib
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.report import Report
from streamcode.forecast.totals import PIT_BINS
from streamcode.service.metrics.budget import Budget
from streamcode.service.metrics.series import Entry, Integers, Numbering, SeriesTable

RECENT_SAMPLES = 1 << 19
TRACE_SAMPLES = 4096  # about what the codec sees of a series between keyframes
MEASURED_CHANNELS = 24
VIEWED_CHANNELS = 8
IDLE_SECONDS = 900.0
_FIELD_BITS = 20
_CANDIDATES = 4


def channel_of(key: int, field: int) -> int:
    return key << _FIELD_BITS | field


@dataclass
class Trace:
    """An unbroken run of one channel's samples."""

    dtype: str
    draw: int  # a hash of the channel's name
    times: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    values: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    count: int = 0  # of all the samples that it has held
    read: int = 0  # the place among all recent samples up to which it has been filled
    run: int = 0
    seen: float = field(default_factory=time.monotonic)
    visits: dict[object, tuple[float, int]] = field(default_factory=dict)  # by sampler: when, and the count
    deciles: NDArray[np.float64] = field(default_factory=lambda: np.zeros((1, PIT_BINS)))  # to tell drift


class Traces:
    """A commit costs one copy of its samples. A trace picks out its own only when it is used."""

    def __init__(self, table: SeriesTable, copying: Budget) -> None:
        self.measured: dict[int, Trace] = {}
        self._viewed: dict[int, Trace] = {}
        self._table, self._copying = table, copying
        self._channels, self._times = np.empty((2, RECENT_SAMPLES), np.int64)
        self._values = np.empty(RECENT_SAMPLES)
        self._first = self._size = 0  # the place of the oldest sample held, and the number held
        self._run, self._skipped = 0, False

    def add(self, report: Report, numbering: Numbering) -> None:
        if not self._copying.allows():
            self._skipped = True
            return
        with self._copying.spending():
            samples = report.samples
            kept = slice(-RECENT_SAMPLES // 2, None)
            series = samples.series[kept]
            if self._skipped or len(series) < len(samples.series):
                self._discard(self._size)
                self._run, self._skipped = self._run + 1, False
            elif self._size + len(series) > RECENT_SAMPLES:
                self._discard(self._size - RECENT_SAMPLES // 2)
            new = slice(self._size, self._size + len(series))
            self._channels[new] = _keys_of(series, numbering) << _FIELD_BITS | samples.field[kept]
            self._times[new], self._values[new] = samples.time[kept], samples.value[kept]
            self._size = new.stop
            self._draw(self._channels[new])

    def view(self, key: int, field: int) -> Trace | None:
        """The trace of any channel. Looking has no effect on which channels are measured."""
        channel, entry = channel_of(key, field), self._table.entry(key)
        if entry is None or not 0 <= field < len(entry.fields):
            return None
        if channel in self.measured:
            return self.fill(channel, self.measured[channel])
        self._viewed[channel] = self._viewed.pop(channel, None) or _start(entry, field)
        if len(self._viewed) > VIEWED_CHANNELS:
            del self._viewed[next(iter(self._viewed))]
        return self.fill(channel, self._viewed[channel])

    def fill(self, channel: int, trace: Trace) -> Trace:
        start = max(trace.read - self._first, 0)
        places = np.flatnonzero(self._channels[start : self._size] == channel)
        trace.read = self._first + self._size
        if len(places):
            before = slice(None if trace.run == self._run else 0)
            trace.count, trace.run, trace.seen = trace.count + len(places), self._run, time.monotonic()
            places = start + places[-TRACE_SAMPLES:]
            trace.times = np.append(trace.times[before], self._times[places])[-TRACE_SAMPLES:]
            trace.values = np.append(trace.values[before], self._values[places])[-TRACE_SAMPLES:]
        return trace

    def _discard(self, count: int) -> None:
        for channel, trace in chain(self.measured.items(), self._viewed.items()):
            self.fill(channel, trace)
        for array in (self._channels, self._times, self._values):
            array[: self._size - count] = array[count : self._size]
        self._first, self._size = self._first + count, self._size - count

    def _draw(self, channels: Integers) -> None:
        """Work towards measuring the live channels with the lowest hashes, which is a fair sample of them."""
        idle = time.monotonic() - IDLE_SECONDS
        for channel, trace in list(self.measured.items()):
            if trace.seen < idle and self.fill(channel, trace).seen < idle:
                del self.measured[channel]
        free = MEASURED_CHANNELS - len(self.measured)
        places = random.sample(range(len(channels)), min(len(channels), _CANDIDATES * (1 + free)))
        for channel in set(channels[places].tolist()) - self.measured.keys():
            key, field = divmod(channel, 1 << _FIELD_BITS)
            if entry := self._table.entry(key):
                self.measured[channel] = _start(entry, field)
                if len(self.measured) > MEASURED_CHANNELS:
                    del self.measured[max(self.measured, key=lambda each: self.measured[each].draw)]


def _start(entry: Entry, field: int) -> Trace:
    return Trace(entry.dtype, zlib.crc32(ascii((entry.name, entry.fields[field])).encode()))


def _keys_of(series: Integers, numbering: Numbering) -> Integers:
    """Indexing is several times quicker than searching, where the ids are close enough for a table."""
    ids, keys = numbering
    if not len(ids) or ids[-1] - ids[0] > 4 * RECENT_SAMPLES:
        return numbering.lookup(series)
    table = np.empty(ids[-1] - ids[0] + 1, np.int64)
    table[ids - ids[0]] = keys
    return table[series - ids[0]]
