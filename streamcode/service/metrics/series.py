"""Running totals for each series, in arrays, and the Prometheus counters of the largest few.

With arrays, a commit costs no Python for a series that is already known.
"""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from prometheus_client import Metric

from streamcode.codec.records.report import Report
from streamcode.inputs.arrays import Floats
from streamcode.service.metrics.families import counter

Integers = NDArray[np.int64]
Fields = tuple[str, ...]
MAX_SERIES = 100_000
NAMED_AT_ONCE = 1000
NAME_CHARACTERS = 1000  # that tell series apart, as in live forecasts
MOST_FIELDS = 10_000  # that a series gathers
UNKNOWN = -1
# A series' key is never used again, so keys only rise down the table. `scraped` is `sums` at the last scrape.
ROW = np.dtype([("key", np.int64), ("seen", np.float64), ("sums", np.float64, 3), ("scraped", np.float64, 3)])
SAMPLES, RAW_BYTES, CODED_BYTES = range(3)
MAX_LABELS = 20
LABEL_CHARACTERS = 80
OTHER = "other"
_REST = "", OTHER  # of every topic
_INCUMBENCY = 2.0  # each change of label starts a new series in Prometheus, so changes must be rare
_FAMILIES = {
    "samples": "Values committed",
    "input_bytes": "Bytes of keys, values and headers",
    "coded_bytes": "Bytes inside the frames",
}


class Entry(NamedTuple):
    """A series, whatever ids the encoder gives it: new ones at each keyframe, and with each new field."""

    partition: int
    name: str
    pcm: str | None  # the encoding of raw chunks
    fields: Fields  # all that it has had, in order of appearance


class Numbering(NamedTuple):
    """The table's key for each of the encoder's ids in one commit, and the fields that its samples count."""

    ids: Integers
    keys: Integers
    fields: Mapping[int, Fields]  # by id


class Index(NamedTuple):
    """From one encoder's ids, in rising order, to places in the table."""

    ids: Integers = np.empty(0, np.int64)
    places: Integers = np.empty(0, np.int64)

    def lookup(self, ids: Integers) -> Integers:
        if not len(self.ids):
            return np.full(len(ids), UNKNOWN)
        near = np.searchsorted(self.ids[:-1], ids)
        return np.where(self.ids[near] == ids, self.places[near], UNKNOWN)

    def extended(self, ids: Integers, places: Integers) -> "Index":
        every = np.append(self.ids, ids)
        order = np.argsort(every, kind="stable")
        return Index(every[order], np.append(self.places, places)[order])


class Split(NamedTuple):
    """How a commit's sums were shared among places in the table."""

    places: Integers
    parts: Floats  # a line for each sum
    whole: Floats


def readable(text: str) -> str:
    """A name of bounded length that UTF-8 can hold, whatever bytes it came from."""
    return text[:NAME_CHARACTERS].encode(errors="backslashreplace").decode()


def largest(sizes: Floats, most: int) -> Integers:
    """The places of the `most` largest sizes, largest first."""
    places = np.argpartition(-sizes, most)[:most] if len(sizes) > most else np.arange(len(sizes))
    return places[np.argsort(-sizes[places], kind="stable")]


class SeriesTable:
    """Holds up to MAX_SERIES series; past that, the quarter idle for longest make room."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.total = np.zeros(3)  # of every series, named here or not
        self._rows = np.zeros(64, ROW)
        self._splits: dict[int, Split] = {}
        self._unread: dict[int, Floats] = {}
        self.partitions: set[int] = set()  # that have had a series
        self.revision = 0  # rises whenever an entry gains a field
        self._places: dict[tuple[int, str, str | None], int] = {}
        self._encodings: dict[str | None, None] = {None: None}
        self._new_keys = count()
        self._numbered: dict[int, dict[int, Fields]] = {}  # by partition and id
        self._indexes: dict[int, Index] = {}
        self._fields: dict[Fields, Fields] = {}  # most series share theirs with others

    @property
    def rows(self) -> NDArray[np.void]:
        return self._rows[: len(self.entries)]

    def index(self, partition: int, report: Report) -> Integers:
        """Find the places of a commit's series, which are UNKNOWN for new ones."""
        if len(self.entries) > MAX_SERIES:
            self._make_room()
        if report.keyframes or not 0 < len(self._numbered.get(partition, ())) <= 2 * MAX_SERIES:
            self._indexes[partition], self._numbered[partition] = Index(), {}
        return self._indexes[partition].lookup(report.by_series.series)

    def name(self, partition: int, report: Report, places: Integers) -> None:
        """Give places to the largest of the series that have none."""
        added, new = report.by_series, np.flatnonzero(places == UNKNOWN)
        if len(new):
            new = new[np.sort(largest(added.coded_bytes[new], NAMED_AT_ONCE))]
            places[new] = list(self._enter(partition, report, added.series[new]))
            self._indexes[partition] = self._indexes[partition].extended(added.series[new], places[new])

    def add(self, partition: int, report: Report, places: Integers) -> Numbering:
        """Count a commit. Series without a place count in the total alone."""
        self.catch_up()
        added, named = report.by_series, np.flatnonzero(places != UNKNOWN)
        columns = added.samples, added.raw_bytes, added.coded_bytes
        sums = np.array([column.sum() for column in columns], np.float64)
        split = Split(places[named], np.array([column[named] for column in columns], np.float64), sums)
        self._splits[partition] = split
        self._credit(split, sums)
        return Numbering(added.series[named], self._rows["key"][split.places], self._numbered[partition])

    def skip(self, partition: int, report: Report) -> None:
        """Count a commit that there is no time to read, as if it were split like the partition's last."""
        sums = np.array([report.sample_count, report.raw_bytes, report.coded_bytes], np.float64)
        self._unread[partition] = self._unread.get(partition, 0) + sums

    def catch_up(self) -> None:
        """Bring the rows and the total up to date."""
        while self._unread:
            partition, sums = self._unread.popitem()
            self._credit(self._splits.get(partition), sums)

    def _credit(self, split: Split | None, sums: Floats) -> None:
        self.total += sums
        if split:
            scales = sums / np.maximum(split.whole, 1e-9)
            for totals, parts, scale in zip(self._rows["sums"].T, split.parts, scales, strict=True):
                np.add.at(totals, split.places, parts * scale)
            self._rows["seen"][split.places] = time.monotonic()

    def release(self, partition: int) -> None:
        """Forget an encoder's ids. The series stay, to carry on if their partition comes back."""
        self._indexes.pop(partition, None)
        self._numbered.pop(partition, None)

    def entry(self, key: int) -> Entry | None:
        place = bisect_left(self.rows["key"], key)
        return self.entries[place] if place < len(self.entries) and self.rows["key"][place] == key else None

    def key_of(self, partition: int, name: str) -> int | None:
        places = (self._places.get((partition, name, pcm)) for pcm in self._encodings)
        return next((int(self._rows["key"][place]) for place in places if place is not None), None)

    def _enter(self, partition: int, report: Report, ids: Integers) -> Iterator[int]:
        self.partitions.add(partition)
        for number in ids.tolist():
            series = report.describe(number)
            if series.fields not in self._fields:
                self._fields[series.fields] = tuple(map(readable, series.fields))
            fields = self._numbered[partition][number] = self._fields[series.fields]
            entry = Entry(
                partition, readable(series.name), series.pcm.encoding if series.pcm else None, fields
            )
            place = self._places.setdefault(entry[:3], len(self.entries))
            if place == len(self.entries):
                if place == len(self._rows):
                    self._rows = np.concatenate((self._rows, np.zeros(place, ROW)))
                self._rows["key"][place] = next(self._new_keys)
                self._encodings[entry.pcm] = None
                self.entries.append(entry)
            elif (known := self.entries[place].fields) != fields and not set(fields) <= set(known):
                self.entries[place] = entry._replace(
                    fields=tuple(dict.fromkeys(known + fields))[:MOST_FIELDS]
                )
                self.revision += 1
            yield place

    def _make_room(self) -> None:
        self.catch_up()
        self._splits.clear()
        kept = np.sort(largest(self.rows["seen"], MAX_SERIES * 3 // 4))
        moved = np.full(len(self.entries), UNKNOWN)
        moved[kept] = np.arange(len(kept))
        self._rows, self.entries = self._rows[kept], [self.entries[place] for place in kept.tolist()]
        self._places = {entry[:3]: place for place, entry in enumerate(self.entries)}
        self._fields.clear()
        for partition, (ids, places) in self._indexes.items():
            staying = moved[places] != UNKNOWN
            self._indexes[partition] = Index(ids[staying], moved[places[staying]])


class SeriesLabels:
    """Names the largest series. A label counts from the scrape before it was given, so none ever falls."""

    def __init__(self, table: SeriesTable, topic_of: Callable[[int], str]) -> None:
        self._table, self._topic_of = table, topic_of
        self._counters: dict[tuple[str, str], NDArray[np.float64]] = {_REST: np.zeros(3)}
        self._members = np.empty(0, np.int64)
        self._scraped = np.zeros(3)

    def collect(self) -> Iterator[Metric]:
        self._advance()
        for column, (name, meaning) in enumerate(_FAMILIES.items()):
            meaning += f', for the {MAX_LABELS} largest series; the rest are summed as "{OTHER}".'
            values = {label: round(sums[column]) for label, sums in self._counters.items()}
            yield counter(f"series_{name}", meaning, values, "topic", "series")

    def _advance(self) -> None:
        self._table.catch_up()
        table, rows = self._table, self._table.rows
        sizes = rows["sums"][:, CODED_BYTES] * np.where(np.isin(rows["key"], self._members), _INCUMBENCY, 1)
        members = largest(sizes, MAX_LABELS)
        counters, rest = {_REST: self._counters[_REST]}, table.total - self._scraped
        for place in members:
            entry = table.entries[place]
            label = self._topic_of(entry.partition), entry.name[:LABEL_CHARACTERS] or "(no key)"
            added = rows["sums"][place] - rows["scraped"][place]
            counters[label] = counters.get(label, self._counters.get(label, 0)) + added
            rest = rest - added
        counters[_REST] = counters[_REST] + np.maximum(rest, 0)
        self._counters, self._members, self._scraped = counters, rows["key"][members], table.total.copy()
        rows["scraped"] = rows["sums"]
