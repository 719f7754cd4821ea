"""What the pipeline tells whoever watches it: plain data, handed over on the event loop."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol


class Event(StrEnum):
    RECOVERY = "recovery"  # a partition was taken up, from what the topics hold
    ABORT = "abort"  # a commit failed, or its outcome is unknown
    REBALANCE = "rebalance"
    GAP = "gap"  # counts the input offsets of a gap, once its note is committed
    LATE_START = "late start"  # counts the input offsets that were gone when a partition's frames began
    GENERATION = "generation"  # the input was made anew or lost its tail, once that is noted


@dataclass
class Commit:
    """What one transaction of one partition added. Sizes include Kafka's batch headers and markers."""

    partition: int
    records: int = 0
    samples: int = 0
    opaque: int = 0
    passed_on: int = 0  # records that were frames already, coded at the sender
    unreadable_times: int = 0  # time fields that held no time
    evictions: int = 0
    frames: int = 0
    keyframes: int = 0
    live_series: int = 0
    input_bytes: int = 0  # the records as uncompressed batches
    zstd_bytes: int = 0  # the same under a producer's zstd, measured on a sample
    frame_bytes: int = 0  # added to the frames topic
    state_bytes: int = 0  # added to the state topic of live forecasts
    latency: float = 0.0  # seconds from reading the oldest record to the commit
    coded: Any = None  # the encoder's Report, valid during the call; None if only forecasts came
    report: Any = None  # the tally of live forecasts and scores, if there are any

    @property
    def written_bytes(self) -> int:
        return self.frame_bytes + self.state_bytes

    def add_to(self, totals: object) -> None:
        """Add each count to the attribute of `totals` that has its name, if there is one."""
        for name in vars(totals).keys() & vars(self).keys():
            vars(totals)[name] += getattr(self, name)


@dataclass
class Status:
    """The present state of a worker, which the pipeline keeps up to date."""

    source: str = ""
    problem: str | None = None  # one line, or None when all is well
    lag: dict[int, int] = field(default_factory=dict)  # input offsets not yet committed, by partition
    waiting_since: dict[int, float] = field(default_factory=dict)  # when the oldest of them came, if any
    ended: set[int] = field(default_factory=set)  # the partitions that will have no more, as files in a demo

    def lag_seconds(self, now: float) -> dict[int, float]:
        """How long each partition's oldest uncommitted record has waited, at this time since the epoch."""
        return {number: round(max(0.0, now - self.waiting_since.get(number, now)), 3) for number in self.lag}


class Observer(Protocol):
    def committed(self, commit: Commit) -> None:
        """Called only once the commit has succeeded."""

    def happened(self, event: Event, count: int = 1) -> None: ...

    def released(self, partition: int) -> None:
        """The partition's memory was dropped: it has a new owner, or is about to be recovered."""
