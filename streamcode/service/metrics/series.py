"""Running totals for each series, in arrays, so that a commit costs no Python for a series already known."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from itertools import compress, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.report import Report
from streamcode.service.metrics.budget import Budget

Integers = NDArray[np.int64]
MAX_SERIES = 100_000
NAMED_AT_ONCE = 1000
NAME_CHARACTERS = 200
UNKNOWN = -1
# A series' key is never used again, so keys only rise down the table. `scraped` is `sums` at the last scrape.
ROW = np.dtype([("key", np.int64), ("seen", np.float64), ("sums", np.float64, 3), ("scraped", np.float64, 3)])
SAMPLES, RAW_BYTES, CODED_BYTES = range(3)


class Entry(NamedTuple):
    """What makes a series the same across keyframes, at which the encoder numbers them all afresh."""

    partition: int
    name: str
    fields: tuple[str, ...]
    dtype: str


class Numbering(NamedTuple):
    """From one encoder's ids, in rising order, to the table's keys."""

    ids: Integers
    keys: Integers

    def lookup(self, ids: Integers) -> Integers:
        if not len(self.ids):
            return np.full(len(ids), UNKNOWN)
        places = np.minimum(np.searchsorted(self.ids, ids), len(self.ids) - 1)
        return np.where(self.ids[places] == ids, self.keys[places], UNKNOWN)

    def extended(self, ids: Integers, keys: Integers) -> "Numbering":
        every = np.append(self.ids, ids)
        order = np.argsort(every, kind="stable")
        return Numbering(every[order], np.append(self.keys, keys)[order])


NO_NUMBERS = Numbering(np.empty(0, np.int64), np.empty(0, np.int64))


def readable(text: str) -> str:
    """A name of bounded length that UTF-8 can hold, whatever bytes it came from."""
    return text[:NAME_CHARACTERS].encode(errors="backslashreplace").decode()


class SeriesTable:
    """Holds up to MAX_SERIES series; past that, the quarter idle for longest make room."""

    def __init__(self, naming: Budget) -> None:
        self.entries: list[Entry] = []
        self.total = np.zeros(3)  # of every series, named here or not
        self._rows = np.zeros(64, ROW)
        self._naming = naming
        self._keys: dict[Entry, int] = {}
        self._new_keys = count()
        self._numberings: dict[int, Numbering] = {}
        self._fields: dict[tuple[str, ...], tuple[str, ...]] = {}  # most series share theirs with others

    @property
    def rows(self) -> NDArray[np.void]:
        return self._rows[: len(self.entries)]

    def add(self, partition: int, report: Report) -> Numbering:
        """Count a commit, and return the keys of its series. Those with no time to be named have none."""
        added = report.by_series
        ids = np.asarray(added.series, np.int64)
        sums = np.column_stack([added.samples, added.raw_bytes, added.coded_bytes])
        self.total += sums.sum(axis=0)
        if len(self.entries) >= MAX_SERIES:
            self._keep(self.rows["seen"].argsort().argsort() >= MAX_SERIES // 4)
        numbering = self._numberings.get(partition, NO_NUMBERS)
        if report.keyframes or len(numbering.ids) > 2 * MAX_SERIES:
            numbering = NO_NUMBERS
        keys = numbering.lookup(ids)
        new = np.flatnonzero(keys == UNKNOWN)
        if len(new) and self._naming.allows():
            with self._naming.spending():
                new = new[np.argsort(-sums[new, CODED_BYTES], kind="stable")[:NAMED_AT_ONCE]]
                keys[new] = list(self._name(partition, report, ids[new]))
                numbering = numbering.extended(ids[new], keys[new])
        self._numberings[partition] = numbering

        named = np.flatnonzero(keys != UNKNOWN)
        places = self.places(keys[named])
        for column in range(3):
            np.add.at(self._rows["sums"][:, column], places, sums[named, column])
        self._rows["seen"][places] = time.monotonic()
        return Numbering(ids, keys)

    def release(self, partition: int) -> None:
        """Forget an encoder's ids. The series stay, to carry on if their partition comes back."""
        self._numberings.pop(partition, None)

    def places(self, keys: Integers) -> Integers:
        return np.searchsorted(self.rows["key"], keys)

    def entry(self, key: int) -> Entry | None:
        place = bisect_left(self.rows["key"], key)
        return self.entries[place] if place < len(self.entries) and self.rows["key"][place] == key else None

    def _name(self, partition: int, report: Report, ids: Integers) -> Iterator[int]:
        for series in map(report.describe, ids.tolist()):
            if series.fields not in self._fields:
                self._fields[series.fields] = tuple(map(readable, series.fields))
            dtype = series.pcm.dtype if series.pcm else "float64"
            entry = Entry(partition, series.name, self._fields[series.fields], dtype)
            if entry not in self._keys:
                if len(self.entries) == len(self._rows):
                    self._rows = np.append(self._rows, np.zeros(len(self._rows), ROW))
                self._keys[entry] = self._rows["key"][len(self.entries)] = next(self._new_keys)
                self.entries.append(entry)
            yield self._keys[entry]

    def _keep(self, wanted: NDArray[np.bool_]) -> None:
        self._rows = self.rows[wanted]
        self.entries = list(compress(self.entries, wanted))
        self._keys = dict(zip(self.entries, self._rows["key"].tolist(), strict=True))
        self._fields.clear()
        for partition, (ids, keys) in self._numberings.items():
            kept = np.isin(keys, self._rows["key"])
            self._numberings[partition] = Numbering(ids[kept], keys[kept])
