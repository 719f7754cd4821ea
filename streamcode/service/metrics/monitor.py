"""The observer of a worker's commits, and the source of its metrics."""

import logging
import time
from collections.abc import Iterator

import numpy as np
from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector

from streamcode.codec.records.report import Report
from streamcode.service.events import Commit, Event, Status
from streamcode.service.metrics.budget import HURRIED_SECONDS, Budget, Sampler
from streamcode.service.metrics.code_lengths import CodeLengths
from streamcode.service.metrics.families import counter, gauge
from streamcode.service.metrics.forecasts import Forecasts
from streamcode.service.metrics.savings import Savings, SavingsHistory
from streamcode.service.metrics.series import SeriesLabels, SeriesTable
from streamcode.service.metrics.traces import Trace, Traces
from streamcode.service.pipeline import FULL_BYTES, FULL_RECORDS

log = logging.getLogger("streamcode")

COUNTERS = {
    "records": "Input records committed.",
    "samples": "Values in the records committed.",
    "opaque_records": "Records in which no numbers were modelled, and which travel as bytes under zstd.",
    "passed_records": "Records that their sender had coded already, and which were passed on.",
    "unreadable_times": "Time fields that held no time, so that the record's timestamp stands in.",
    "input_bytes": "Size of the input as uncompressed Kafka batches.",
    "zstd_bytes": "Size of the input as Kafka batches under a producer's zstd. Measured on a sample.",
    "written_bytes": "Bytes added to the frames and state topics, with batch headers and commit markers.",
    "state_bytes": "The part of the written bytes that holds the state of live forecasts.",
    "frames": "Frames committed.",
    "keyframes": "Keyframes among the frames.",
    "evictions": "Models of idle series dropped to stay within the limit on live series.",
    "commits": "Transactions committed.",
    "aborts": "Transactions that failed, or whose outcome was unknown.",
    "recoveries": "Times that a partition was taken up from what the topics hold.",
    "rebalances": "Rebalances of the consumer group.",
    "lost_records": "Input offsets in gaps: gone from the input, and not in the frames.",
}
EVENTS = {
    Event.ABORT: "aborts",
    Event.RECOVERY: "recoveries",
    Event.REBALANCE: "rebalances",
    Event.GAP: "lost_records",
}
# The other counters each sum a field of Commit, which has the counter's name unless it is given here.
_SUMMED = [name for name in COUNTERS if name not in ("commits", *EVENTS.values())]
_COMMIT_FIELDS = {"opaque_records": "opaque", "passed_records": "passed_on"}
LATENCY_BUCKETS = (0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 5, 10, 30, 60)


class Monitor:
    """Counts what the pipeline commits. All but `warm_up` is called on the event loop.

    Work that grows with the number of samples or new series is held to `share` of the worker's time.
    """

    def __init__(self, status: Status, share: float = 0.025) -> None:
        self.status = status
        self.totals = dict.fromkeys(COUNTERS, 0)
        self.history = SavingsHistory()
        self.latency: float | None = None
        self.live_series: dict[int, int] = {}
        self.series = SeriesTable()
        self.traces = Traces(self.series)
        self.code_lengths, self.forecasts = CodeLengths(), Forecasts()
        self._reading, self._naming = Budget(0.4 * share, rest=0.9 * HURRIED_SECONDS), Budget(0.2 * share)
        self._coding = Sampler(self.traces, Budget(0.15 * share), self.code_lengths.measure)
        self._scoring = Sampler(self.traces, Budget(0.25 * share), self.forecasts.measure)
        self._complained = False

        self.registry = CollectorRegistry()
        for collector in (self, self.code_lengths, self.forecasts, SeriesLabels(self.series)):
            self.registry.register(collector)
        ProcessCollector(registry=self.registry)
        self._latencies = Histogram(
            "streamcode_commit_latency_seconds",
            "Time from reading a transaction's oldest record to its commit.",
            buckets=LATENCY_BUCKETS,
            registry=self.registry,
        )

    def warm_up(self) -> None:
        """Compile the kernels that measuring needs."""
        trace = Trace(values=np.sin(np.arange(64.0)).round(2))
        CodeLengths().measure(trace, 64)
        Forecasts().measure(trace, 64)

    def committed(self, commit: Commit) -> None:
        self.totals["commits"] += 1
        for name in _SUMMED:
            self.totals[name] += getattr(commit, _COMMIT_FIELDS.get(name, name))
        if commit.records:
            self.latency = commit.latency
            self._latencies.observe(commit.latency)
            self.live_series[commit.partition] = commit.live_series
            self.history.note(time.time(), self.savings())
        if commit.report is not None:
            self.forecasts.add(commit.partition, commit.report)
        if commit.coded is not None:
            self._sample(commit)

    def _sample(self, commit: Commit) -> None:
        """These steps read users' values, and no record may stop the service."""
        for budget in (self._reading, self._naming, self._coding.budget, self._scoring.budget):
            budget.hurried = commit.records >= FULL_RECORDS or commit.input_bytes >= FULL_BYTES
        try:
            self._read(commit.partition, commit.coded)
            self._coding.take_turn()
            if not self.forecasts.live:
                self._scoring.take_turn()
        except Exception:
            if not self._complained:
                log.exception("Some sampled metrics will be missing; the records themselves are safe.")
            self._complained = True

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

    def happened(self, event: Event, count: int = 1) -> None:
        self.totals[EVENTS[event]] += count

    def released(self, partition: int) -> None:
        self.live_series.pop(partition, None)
        self.series.release(partition)
        self.forecasts.totals.release(partition)

    def savings(self) -> Savings:
        return Savings(*(self.totals[name] for name in Savings._fields))

    def collect(self) -> Iterator[Metric]:
        for name, meaning in COUNTERS.items():
            yield counter(name, meaning, self.totals[name])
        yield gauge("healthy", "1 while /healthz answers 200, else 0.", int(self.status.problem is None))
        yield gauge("live_series", "Series that have a model in memory.", sum(self.live_series.values()))
        yield gauge("lag_records", "Input offsets not yet committed.", self.status.lag, "partition")
