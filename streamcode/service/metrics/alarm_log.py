"""The latest alarms, and for those that the page lists, the samples around them."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from streamcode.service.live.alarms import Alarm
from streamcode.service.metrics.series import Integers, SeriesTable
from streamcode.service.metrics.traces import Channel, CommitSamples, Trace, Traces

LISTED = 20
KEPT = 1000  # to be marked in charts
BEFORE, AFTER = 768, 96  # samples kept around a listed alarm


def place_of(alarm: Alarm, trace: Trace) -> int | None:
    """Where the sample that raised `alarm` is in `trace`."""
    places = np.flatnonzero((trace.times == alarm.time) & (trace.values == alarm.value))
    return int(places[0]) if len(places) else None


@dataclass(kw_only=True)
class Excerpt(Trace):
    """A trace that stops soon after an alarm, which is at `mark` once it has been reached."""

    alarm: Alarm
    mark: int | None = None
    complete: bool = False

    def extend(self, stretch: CommitSamples, places: Integers) -> None:
        self.complete |= self.mark is not None and stretch.run != self.run
        if not self.complete:
            super().extend(stretch, places)

    def trim(self) -> None:
        found = place_of(self.alarm, self)
        kept = slice(-BEFORE, None) if found is None else slice(max(found - BEFORE, 0), found + AFTER + 1)
        self.times, self.values = self.times[kept].copy(), self.values[kept].copy()
        if found is not None:
            self.mark = found - kept.start
            self.complete = len(self.values) > self.mark + AFTER


@dataclass
class Logged:
    partition: int
    alarm: Alarm
    excerpt: Excerpt | None = field(default=None, repr=False)


class AlarmLog:
    def __init__(self, table: SeriesTable, traces: Traces) -> None:
        self._table, self._traces = table, traces
        self._log: deque[Logged] = deque(maxlen=KEPT)  # the newest first
        self._turn = 0

    @property
    def listed(self) -> list[Logged]:
        return list(islice(self._log, LISTED))

    def add(self, partition: int, alarms: Iterable[Alarm]) -> None:
        for alarm in sorted(alarms, key=lambda each: each.time)[-KEPT:]:
            self._log.appendleft(Logged(partition, alarm))
            if len(self._log) > LISTED:
                self._log[LISTED].excerpt = None

    def of(self, partition: int, series: str, field: str) -> list[Logged]:
        return [
            each for each in self._log if each.alarm[:2] == (series, field) and each.partition == partition
        ]

    def take_turn(self) -> None:
        """Gather the samples around one listed alarm, before the recent commits that hold them go."""
        waiting = [each for each in self.listed if not (each.excerpt and each.excerpt.complete)]
        if waiting:
            self._turn += 1
            new = (each for each in waiting if each.excerpt is None)
            self.excerpt(next(new, waiting[self._turn % len(waiting)]))

    def excerpt(self, logged: Logged) -> Excerpt:
        """What is held of the samples around an alarm."""
        alarm = logged.alarm
        logged.excerpt = excerpt = logged.excerpt or Excerpt(alarm=alarm)
        key = self._table.key_of(logged.partition, alarm.series)
        if key is not None and not excerpt.complete:
            channel = Channel(key, alarm.field)
            if not excerpt.read and (longer := self._traces.kept(channel)):
                excerpt.times, excerpt.values = longer.times, longer.values
                excerpt.read, excerpt.run = longer.read, longer.run
                excerpt.trim()
            self._traces.fill(channel, excerpt)
        return excerpt
