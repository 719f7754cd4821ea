"""The recent samples of one field of one series, from which any recent moment can be looked at again."""

from itertools import pairwise
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamcode.forecast import fleet
from streamcode.inputs.arrays import Floats

Times = NDArray[np.int64]
K = TypeVar("K")
V = TypeVar("V")

PRIOR_SAMPLES = 256  # the outcomes that a live prior is made of
_GAP_SAMPLES = 32


class Past(msgspec.Struct, frozen=True):
    """What was known at one moment: the latest values, the time of the last, their usual gap, our model."""

    values: Floats
    time: int
    gap: int
    model: Floats


class Checkpoint(msgspec.Struct, frozen=True):
    count: int
    model: Floats


class History(msgspec.Struct):
    times: Times = msgspec.field(default_factory=lambda: np.empty(0, np.int64))  # of the events, in ns
    recorded: Times = msgspec.field(default_factory=lambda: np.empty(0, np.int64))  # of the records, in ms
    values: Floats = msgspec.field(default_factory=lambda: np.empty(0))
    dropped: int = 0  # samples before these
    oldest: Checkpoint | None = None  # our model after the dropped samples
    latest: Checkpoint | None = None  # where it was last asked for, since requests mostly move forwards

    def extend(self, times: Times, recorded: Times, values: Floats) -> None:
        self.times = np.concatenate((self.times, times))
        self.recorded = np.concatenate((self.recorded, recorded))
        self.values = np.concatenate((self.values, values))

    def clock(self) -> Times:
        """The times, made to rise: a sample that steps back counts as of the latest time before it."""
        return np.maximum.accumulate(self.times)

    def gap(self, count: int) -> int:
        """The median gap between the last different times among the first `count`; 0 if there is none."""
        times = self.times[max(count - _GAP_SAMPLES, 0) : count].tolist()
        gaps = sorted(later - earlier for earlier, later in pairwise(times) if later > earlier)
        return min(gaps[(len(gaps) - 1) // 2], 2**62) if gaps else 0

    def past(self, count: int, criterion: str) -> Past:
        """What was known after the first `count` of these samples."""
        self.latest = self._model_after(count, criterion)
        values = self.values[max(count - PRIOR_SAMPLES, 0) : count].copy()
        time = int(self.times[count - 1]) if count else 0
        return Past(values, time, self.gap(count), self.latest.model)

    def drop(self, count: int, criterion: str | None) -> None:
        """Forget the oldest samples. With a criterion, keep a model that has seen them."""
        self.oldest = self._model_after(count, criterion) if criterion else None
        self.times, self.recorded = self.times[count:].copy(), self.recorded[count:].copy()
        self.values = self.values[count:].copy()
        self.dropped += count

    def _model_after(self, count: int, criterion: str) -> Checkpoint:
        wanted, start = self.dropped + count, self.oldest
        if self.latest is not None and self.dropped <= self.latest.count <= wanted:
            start = self.latest
        if start is None:
            start = Checkpoint(self.dropped, fleet.new_states(1, criterion)[0])
        if start.count == wanted:
            return start
        model, values = start.model[None].copy(), self.values[start.count - self.dropped : count]
        fleet.observe(model, np.zeros(len(values), np.intp), values)
        return Checkpoint(wanted, model[0])


def recently_used(held: dict[K, V], key: K, default: V, most: int) -> V:
    """held[key], or else `default`, in a dict kept as a least-recently-used cache of at `most` entries."""
    value = held[key] = held.pop(key, default)
    if len(held) > most:
        del held[next(iter(held))]
    return value
