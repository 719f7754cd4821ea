"""Savings in bytes: since the start, and over the last minutes."""

from collections import deque
from typing import NamedTuple

STEP_SECONDS = 0.8  # commits that come once a second must not share a step by chance
KEPT_STEPS = 600
SMOOTHING_STEPS = 5  # several partitions commit at their own times, so a single step is a biased sample


class Savings(NamedTuple):
    samples: int = 0
    input_bytes: int = 0
    zstd_bytes: int = 0
    written_bytes: int = 0

    @property
    def over_raw(self) -> float | None:
        """The share of the input's bytes that was saved, or None before any input."""
        return 1 - self.written_bytes / self.input_bytes if self.input_bytes else None

    @property
    def over_zstd(self) -> float | None:
        """The share saved of the bytes that a producer's zstd would leave."""
        return 1 - self.written_bytes / self.zstd_bytes if self.zstd_bytes else None

    def since(self, earlier: "Savings") -> "Savings":
        return Savings(*(now - then for now, then in zip(self, earlier, strict=True)))


class Point(NamedTuple):
    time: float  # seconds since the epoch
    total: Savings
    recent: Savings  # added over the steps just before


class SavingsHistory:
    """The running totals, at the end of each step."""

    def __init__(self) -> None:
        self.points: deque[Point] = deque(maxlen=KEPT_STEPS)

    def note(self, now: float, total: Savings) -> None:
        if self.points and 0 <= now - self.points[-1].time < STEP_SECONDS:
            now = self.points.pop().time
        earlier = self.points[-SMOOTHING_STEPS].total if len(self.points) >= SMOOTHING_STEPS else Savings()
        self.points.append(Point(now, total, total.since(earlier)))

    def samples_per_second(self, now: float) -> float | None:
        """The rate over the last few steps, or 0 once a commit is long overdue."""
        if len(self.points) < 2:
            return None
        steps = min(len(self.points) - 1, 2 * SMOOTHING_STEPS)
        first, last = self.points[-1 - steps], self.points[-1]
        seconds = last.time - first.time
        if seconds <= 0 or now - last.time > 3 * seconds / steps + STEP_SECONDS:
            return 0.0
        return (last.total.samples - first.total.samples) / seconds
