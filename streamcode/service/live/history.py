"""The recent samples of one field of one series, from which any recent moment can be looked at again."""

from typing import TypeVar

import msgspec
import numpy as np

from streamcode.inputs.arrays import Floats
from streamcode.service.live.model.pace import Times, usual_gaps

K = TypeVar("K")
V = TypeVar("V")

PRIOR_SAMPLES = 256  # the outcomes that a live prior is made of


class Past(msgspec.Struct, frozen=True):
    """What was known at one moment: the latest values, the time of the last, and their usual gap."""

    values: Floats
    time: int
    gap: int


def _no_times() -> Times:
    return np.empty(0, np.int64)


class History(msgspec.Struct):
    times: Times = msgspec.field(default_factory=_no_times)  # of the events, in ns
    recorded: Times = msgspec.field(default_factory=_no_times)  # of the records, in ms
    values: Floats = msgspec.field(default_factory=lambda: np.empty(0))
    dropped: int = 0  # samples before these
    ends: Times = msgspec.field(default_factory=_no_times)  # a channel's: its learner's rows after each

    def extend(self, times: Times, recorded: Times, values: Floats) -> None:
        self.times = np.concatenate((self.times, times))
        self.recorded = np.concatenate((self.recorded, recorded))
        self.values = np.concatenate((self.values, values))

    def clock(self) -> Times:
        """The times, made to rise: a sample that steps back counts as of the latest time before it."""
        return np.maximum.accumulate(self.times)

    def gap(self, count: int) -> int:
        """The median gap between the last different times among the first `count`; 0 if there is none."""
        return usual_gaps([self.times[:count]])[0]

    def past(self, count: int) -> Past:
        """What was known after the first `count` of these samples."""
        values = self.values[max(count - PRIOR_SAMPLES, 0) : count].copy()
        return Past(values, int(self.times[count - 1]) if count else 0, self.gap(count))

    def drop(self, count: int) -> None:
        """Forget the oldest samples. If they are few, their memory is left for `extend` to free."""
        self.times, self.recorded = self.times[count:], self.recorded[count:]
        self.values, self.ends = self.values[count:], self.ends[count:]
        if count > 2 * len(self.values):
            self.times, self.recorded = self.times.copy(), self.recorded.copy()
            self.values, self.ends = self.values.copy(), self.ends.copy()
        self.dropped += count


def recently_used(held: dict[K, V], key: K, default: V, most: int) -> V:
    """held[key], or else `default`, in a dict kept as a least-recently-used cache of `most` entries."""
    value = held[key] = held.pop(key, default)
    if len(held) > most:
        del held[next(iter(held))]
    return value
