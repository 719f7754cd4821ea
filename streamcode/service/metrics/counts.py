"""The exact counters and gauges of a worker, which are kept for each topic and for the whole process."""

import time
from collections.abc import Iterator

from prometheus_client import Histogram, Metric

from streamcode.service.events import Commit, Event, Status
from streamcode.service.metrics.families import counter, gauge
from streamcode.service.metrics.forecasts import Forecasts
from streamcode.service.metrics.savings import Savings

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
    "prior_records": "Input offsets that were already gone when a partition's archive was begun.",
    "generations": "Times that a partition was made anew or lost its tail: each a gap of unknown size.",
}
EVENTS = {
    Event.ABORT: "aborts",
    Event.RECOVERY: "recoveries",
    Event.REBALANCE: "rebalances",
    Event.GAP: "lost_records",
    Event.LATE_START: "prior_records",
    Event.GENERATION: "generations",
}
# The other counters each sum a field of Commit, which has the counter's name unless it is given here.
_SUMMED = [name for name in COUNTERS if name not in ("commits", *EVENTS.values())]
_COMMIT_FIELDS = {"opaque_records": "opaque", "passed_records": "passed_on"}
LATENCY_BUCKETS = (0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 5, 10, 30, 60)


class Counts:
    """An observer that adds up what is committed, beside the `status` that the worker keeps."""

    def __init__(self, status: Status) -> None:
        self._status = status
        self.totals = dict.fromkeys(COUNTERS, 0)
        self.latency: float | None = None
        self.live_series: dict[int, int] = {}
        self.forecasts = Forecasts()
        self._latencies = Histogram(
            "streamcode_commit_latency_seconds",
            "Time from reading a transaction's oldest record to its commit.",
            buckets=LATENCY_BUCKETS,
            registry=None,
        )

    @property
    def status(self) -> Status:
        return self._status

    def committed(self, commit: Commit) -> None:
        self.totals["commits"] += 1
        for name in _SUMMED:
            self.totals[name] += getattr(commit, _COMMIT_FIELDS.get(name, name))
        if commit.records:
            self.latency = commit.latency
            self._latencies.observe(commit.latency)
            self.live_series[commit.partition] = commit.live_series
        if commit.report is not None:
            self.forecasts.add(commit.partition, commit.report)

    def happened(self, event: Event, count: int = 1) -> None:
        self.totals[EVENTS[event]] += count

    def released(self, partition: int) -> None:
        self.live_series.pop(partition, None)
        self.forecasts.totals.release(partition)

    def savings(self) -> Savings:
        return Savings(*(self.totals[name] for name in Savings._fields))

    def families(self) -> Iterator[Metric]:
        status = self.status
        for name, meaning in COUNTERS.items():
            yield counter(name, meaning, self.totals[name])
        yield gauge("healthy", "1 while nothing keeps the worker from its work.", int(status.problem is None))
        yield gauge("live_series", "Series that have a model in memory.", sum(self.live_series.values()))
        yield gauge("lag_records", "Input offsets not yet committed.", status.lag, "partition")
        meaning = "How long the oldest input record that is not yet committed has waited."
        yield gauge("lag_seconds", meaning, status.lag_seconds(time.time()), "partition")
        yield from self._latencies.collect()
        yield from self.forecasts.collect()
