"""Compares a partition with a copy of it, record by record.

Both sides are in the order of their offsets, so it is a merge join. Where the copy's offsets start again, the
topic was made anew or lost its tail: what was found from there on concerned other records, and is dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from aiokafka.errors import OffsetOutOfRangeError

from streamcode.codec.records.batch import Batch, Column, Integers, Record
from streamcode.service.archive.decoding import Stored
from streamcode.service.frame_keys import NOTE_KEY
from streamcode.service.kafka.reader import PartitionReader


@dataclass
class Run:
    """So many of a topic's `records`, from offset `first` to `last`, with one `outcome`.

    That is same, erased, different, missing, or waiting: missing, but later than the last that was copied.
    """

    outcome: str
    first: int
    last: int
    records: int


@dataclass
class Compared:
    """One partition of a topic beside its copy. Its offsets before `may_expire_before` are safely copied."""

    topic: str
    start: int
    end: int
    may_expire_before: int
    counts: dict[str, int]
    problems: list[Run]


class Comparison:
    """Compares a partition, between its bounds at the start, with a copy that comes a batch at a time."""

    def __init__(self, reader: PartitionReader, start: int, end: int) -> None:
        self._reader, self._start, self._end = reader, start, end
        self._runs: list[Run] = []
        self._position = self._fetched = start  # compared, and read
        self._held = Batch.of([])

    async def take(self, copy: Batch, erased: Sequence[int] = ()) -> None:
        """Compare the next records of the copy, from which those at the offsets `erased` were taken out."""
        offsets = np.concatenate([copy.offsets, np.array(erased, np.int64)])
        if not len(offsets):
            return
        if offsets.min() < self._position and self._position > self._start:
            self._rewind(max(int(offsets.min()), self._start))
        while (batch := await self._next(int(offsets.max()) + 1)) is not None:
            if not len(batch):
                continue
            first, last = copy.offsets.searchsorted([batch.offsets[0], batch.offsets[-1] + 1])
            self._note(batch.offsets, _outcomes(batch, copy.cut(int(first), int(last)), erased))

    async def is_ahead(self) -> bool:
        """Whether the partition has records after the last of the copy."""
        return await self._reader.holds_records(self._position, self._end)

    async def finish(self) -> Compared:
        while (batch := await self._next(self._end)) is not None:
            self._note(batch.offsets, "waiting")
        counts: dict[str, int] = {}
        for run in self._runs:
            counts[run.outcome] = counts.get(run.outcome, 0) + run.records
        problems = [run for run in self._runs if run.outcome not in ("same", "erased")]
        safe = problems[0].first if problems else self._end
        return Compared(self._reader.topic, self._start, self._end, safe, counts, problems)

    def shape(self, batch: Batch) -> Batch:
        """What the copy should hold of the topic's records."""
        return batch

    def _rewind(self, offset: int) -> None:
        """Forget the runs that reach `offset`. Those that began before it keep their start."""
        kept = [run for run in self._runs if run.first < offset]
        for run in kept:
            if run.last >= offset:
                run.records, run.last = max(1, run.records - (run.last + 1 - offset)), offset - 1
        self._runs, self._position, self._fetched, self._held = kept, offset, offset, Batch.of([])

    async def _next(self, stop: int) -> Batch | None:
        """The partition's next records before the offset `stop`, or None if there are no more."""
        stop = min(stop, self._end)
        if self._position >= stop:
            return None
        if not len(self._held) and self._fetched < stop:
            try:
                fetched = await self._reader.fetch(self._fetched, 0.2)
                self._held, self._fetched = self.shape(fetched.batch), fetched.next_offset
            except OffsetOutOfRangeError:  # retention is at work
                start, _ = await self._reader.bounds()
                if start <= self._fetched:
                    raise
                self._fetched = start
        count = int(self._held.offsets.searchsorted(stop))
        batch, self._held = self._held.cut(0, count), self._held.cut(count, len(self._held))
        self._position = min(stop, self._fetched)
        return batch

    def _note(self, offsets: Integers, outcomes: str | np.ndarray) -> None:
        if not len(offsets):
            return None
        if isinstance(outcomes, str):
            return self._extend(Run(outcomes, int(offsets[0]), int(offsets[-1]), len(offsets)))
        # An erased series alternates with the others, so both are noted in bulk between problems.
        kinds = np.where(outcomes == "erased", "same", outcomes)
        cuts = np.flatnonzero(kinds[1:] != kinds[:-1]) + 1
        for some, found in zip(np.split(offsets, cuts), np.split(outcomes, cuts), strict=True):
            for outcome in np.unique(found).tolist():
                self._note(some[found == outcome], outcome)
        return None

    def _extend(self, run: Run) -> None:
        if self._runs and self._runs[-1].outcome == run.outcome:
            self._runs[-1].last, self._runs[-1].records = run.last, self._runs[-1].records + run.records
        else:
            self._runs.append(run)


class FramesComparison(Comparison):
    """Compares a frames topic with its archive, which keeps no timestamps or headers, and notes apart."""

    def shape(self, batch: Batch) -> Batch:
        batch = batch.take([key != NOTE_KEY for key in batch.keys.strings()])
        return replace(batch, headers=Column.absent(len(batch)), timestamps=np.zeros(len(batch), np.int64))

    async def take_segment(self, frames: list[Stored], rewritten: bool) -> None:
        if frames and rewritten:
            await self.take(Batch.of([]), range(frames[0].offset, frames[-1].offset + 1))
        else:
            await self.take(Batch.of([Record(frame.key, frame.value, 0, frame.offset) for frame in frames]))


def _outcomes(batch: Batch, copy: Batch, erased: Sequence[int]) -> str | np.ndarray:
    if len(batch) == len(copy) and _are_equal(batch, copy):
        return "same"
    outcomes = np.where(np.isin(batch.offsets, erased), "erased", "missing").astype("U9")
    _, ours, theirs = np.intersect1d(batch.offsets, copy.offsets, return_indices=True)
    batch, copy = batch.take(ours), copy.take(theirs)
    same = _are_equal(batch, copy) or [a == b for a, b in zip(batch.records(), copy.records(), strict=True)]
    outcomes[ours] = np.where(same, "same", "different")
    return outcomes


def _are_equal(one: Batch, other: Batch) -> bool:
    pairs = list(zip(one.columns, other.columns, strict=True))
    numbers = [(one.offsets, other.offsets), (one.timestamps, other.timestamps)]
    numbers += [(a.lengths, b.lengths) for a, b in pairs]
    return all(np.array_equal(*each) for each in numbers) and all(a.data == b.data for a, b in pairs)
