"""The observer of a worker's commits, and the source of its metrics."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from prometheus_client import CollectorRegistry, Metric, ProcessCollector

from streamcode.codec.records.report import Report
from streamcode.inputs.times import SECOND
from streamcode.service.events import Commit, Event, Status
from streamcode.service.metrics.alarm_log import AlarmLog
from streamcode.service.metrics.budget import HURRIED_SECONDS, Budget, Sampler
from streamcode.service.metrics.code_lengths import CodeLengths
from streamcode.service.metrics.counts import Counts
from streamcode.service.metrics.families import by_label
from streamcode.service.metrics.forecasts import SAMPLE, Forecasts, calendar_forecasts
from streamcode.service.metrics.savings import SavingsHistory
from streamcode.service.metrics.series import SeriesLabels, SeriesTable
from streamcode.service.metrics.traces import Trace, Traces
from streamcode.service.pipeline import FULL_BYTES, FULL_RECORDS

log = logging.getLogger("streamcode")


class Monitor(Counts):
    """Counts what the pipeline commits. All but `warm_up` is called on the event loop.

    Work that grows with the number of samples or new series is held to `share` of the worker's time.
    Each of its `topics` has counts of its own. The monitor's are their sums, in which a partition goes by
    its place in `partitions`.
    """

    def __init__(self, status: Status, share: float = 0.025) -> None:
        super().__init__(status)
        self.topics: dict[str, TopicMonitor] = {}
        self.partitions: list[tuple[str, int]] = []
        self.history = SavingsHistory()
        self.series = SeriesTable()
        self.traces = Traces(self.series)
        self.alarms = AlarmLog(self.series, self.traces)
        self.code_lengths = CodeLengths()
        self._reading, self._naming = Budget(0.4 * share, rest=0.9 * HURRIED_SECONDS), Budget(0.2 * share)
        self._coding = Sampler(self.traces, Budget(0.15 * share), self.code_lengths.measure)
        self._scoring = Sampler(self.traces, Budget(0.25 * share), self._score)
        self._complained = False

        self.registry = CollectorRegistry()
        for collector in (self, self.code_lengths, SeriesLabels(self.series, self.topic_of)):
            self.registry.register(collector)
        ProcessCollector(registry=self.registry)

    @property
    def status(self) -> Status:
        """That of the process, with its topics' first problem and all their lag."""
        if not self.topics:
            return self._status
        problems = [
            f"{name}: {each.status.problem}" for name, each in self.topics.items() if each.status.problem
        ]
        more = f" (and {len(problems) - 1} more topics)" if len(problems) > 1 else ""
        whole = replace(self._status, lag={}, waiting_since={})
        whole.problem = whole.problem or (problems[0] + more if problems else None)
        for each in self.topics.values():
            whole.lag |= {each.place(n): lag for n, lag in each.status.lag.items()}
            whole.waiting_since |= {each.place(n): at for n, at in each.status.waiting_since.items()}
        return whole

    def topic(self, name: str, source: str = "") -> "TopicMonitor":
        """The observer for an input topic, which the page calls `source`. Its metrics carry the `name`."""
        if name not in self.topics:
            self.topics[name] = TopicMonitor(self, name, source or name)
        return self.topics[name]

    def topic_of(self, partition: int) -> str:
        """The topic of one of the monitor's partitions; empty where there are none, as in the demo."""
        return self.origin(partition)[0]

    def origin(self, partition: int) -> tuple[str, int]:
        """The topic of one of the monitor's partitions, and its number there."""
        return self.partitions[partition] if self.partitions else ("", partition)

    def warm_up(self) -> None:
        """Compile the kernels that measuring needs."""
        trace = Trace(times=np.arange(64), values=np.sin(np.arange(64.0)).round(2))
        CodeLengths().measure(trace, 64)
        Forecasts().measure(trace, 64)
        calendar_forecasts(trace.times * 3600 * SECOND, trace.values)

    def committed(self, commit: Commit) -> None:
        super().committed(commit)
        if commit.records:
            self.history.note(time.time(), self.savings())
        if commit.report is not None:
            self.alarms.add(commit.partition, commit.report.alarms)
        if commit.coded is not None:
            self._sample(commit)

    def _sample(self, commit: Commit) -> None:
        """These steps read users' values, and no record may stop the service."""
        for budget in (self._reading, self._naming, self._coding.budget, self._scoring.budget):
            budget.hurried = commit.records >= FULL_RECORDS or commit.input_bytes >= FULL_BYTES
        try:
            self._read(commit.partition, commit.coded)
            self._coding.take_turn()
            if not all(each.forecasts.live for each in self.topics.values() or [self]):
                self._scoring.take_turn()
            if self._scoring.budget.allows():
                with self._scoring.budget.spending():
                    self.alarms.take_turn()
        except Exception:
            if not self._complained:
                log.exception("Some sampled metrics will be missing; the records themselves are safe.")
            self._complained = True

    def _score(self, trace: Trace, new: int) -> None:
        name = self.topic_of(partition := trace.origin[0])
        owner = self.topics.get(name, self)
        if not owner.forecasts.live:
            tally = owner.forecasts.measure(trace, new)
            self.alarms.add(partition, tally.alarms)
            if owner is not self:
                self.forecasts.add(SAMPLE - list(self.topics).index(name), tally)

    def _read(self, partition: int, report: Report) -> None:
        if not self._reading.allows():
            self.series.skip(partition, report)
            self.traces.skip()
            return
        with self._reading.spending():
            places = self.series.index(partition, report)
        if self._naming.allows():
            with self._naming.spending():
                self.series.name(partition, report, places)
        with self._reading.spending():
            self.traces.add(report, self.series.add(partition, report, places))

    def released(self, partition: int) -> None:
        super().released(partition)
        self.series.release(partition)

    def collect(self) -> Iterator[Metric]:
        counts = {name: each.families() for name, each in self.topics.items()}
        yield from by_label("topic", counts) if counts else self.families()


class TopicMonitor(Counts):
    """Counts for one input topic, and passes everything on to the monitor of the process."""

    def __init__(self, whole: Monitor, name: str, source: str) -> None:
        super().__init__(Status(source))
        self._whole, self._name = whole, name
        self._places: dict[int, int] = {}

    def place(self, partition: int) -> int:
        """The number by which the process's monitor knows one of this topic's partitions."""
        if partition not in self._places:
            self._places[partition] = len(self._whole.partitions)
            self._whole.partitions.append((self._name, partition))
        return self._places[partition]

    def committed(self, commit: Commit) -> None:
        super().committed(commit)
        self._whole.committed(replace(commit, partition=self.place(commit.partition)))

    def happened(self, event: Event, count: int = 1) -> None:
        super().happened(event, count)
        self._whole.happened(event, count)

    def released(self, partition: int) -> None:
        super().released(partition)
        self._whole.released(self.place(partition))
