"""The records of one coded body, and what can be read from its tokens: series, times, samples and costs."""

import re
from collections import defaultdict
from copy import copy
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Batch, Integers
from streamcode.codec.records.limits import MAX_SCOPES
from streamcode.codec.records.readings import NO_TIME, Reading, find_readings, gather_chains, gather_templates
from streamcode.codec.records.segment import Segment
from streamcode.codec.records.syntaxes import roles, spellings
from streamcode.codec.records.syntaxes.decimals import MAX_NUMBER
from streamcode.codec.records.tables import string
from streamcode.codec.records.templates.chains import Chains
from streamcode.codec.records.templates.names import unescape_json
from streamcode.codec.records.tokens import DECIMAL, ROOT, TEXT, Rows, Tokens
from streamcode.errors import DataError
from streamcode.inputs.times import MILLISECOND, parse_time

_LONGEST_TIME = 200  # in bytes
_MAY_HOLD_FIELDS = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]|[^=]*=|\D*\d")


class Samples(NamedTuple):
    """Arrays with an entry for each sample, in the order of the records."""

    record: Integers  # its place in the batch
    series: Integers
    field: Integers  # its place among the series' fields
    time: Integers  # in nanoseconds since 1970
    value: NDArray[np.float64]


class Readings(NamedTuple):
    """Arrays with an entry for each series and time that a record holds: at least one a record, in order."""

    record: Integers
    series: Integers
    time: Integers


def _nanoseconds(timestamps: Integers) -> Integers:
    reach = MAX_NUMBER // MILLISECOND
    return np.minimum(np.maximum(timestamps, -reach), reach) * MILLISECOND


class BySeries(NamedTuple):
    """Arrays with an entry for each series. What frames share is spread over the coded bytes."""

    series: Integers
    records: Integers
    samples: Integers
    raw_bytes: Integers
    coded_bytes: NDArray[np.float64]


class Elements(NamedTuple):
    """What `find_readings` gives."""

    readings: NDArray[Any]
    owners: NDArray[np.int32]
    times: Integers
    unreadable: int


@lru_cache(1024)
def _read_time(text: bytes) -> int:
    try:
        time = parse_time(unescape_json(text[:_LONGEST_TIME].decode(errors="replace")))
    except DataError:
        return NO_TIME
    return time if abs(time) < MAX_NUMBER else NO_TIME


class Part:
    """The records of one body, just after they were coded."""

    def __init__(self, segment: Segment, batch: Batch, rows: Rows, tokens: Tokens) -> None:
        self.segment, self.batch, self.rows, self.tokens = segment, batch, rows, tokens
        self.chunks = list(segment.chunk_series(rows))
        for _, pcm, places in self.chunks:
            rows["samples"][places] = rows["length"][places] // pcm.row_bytes * pcm.channels
        self.sample_count, self._columns = (
            int(rows["samples"].sum()),
            int(segment.state["column_index"]["count"]),
        )
        self.chunk_bytes: list[int] = []  # coded, for each of `chunks`
        self.literals = np.zeros(0, np.uint8)  # what text tokens point into
        self.literal_ratio = 0.0  # coded bytes to a byte that was left to zstd
        fields = segment.state["fields"][: segment.templates.field_count]
        self._field_bytes = fields["bytes"].copy(), fields["literal"].copy()
        fields["bytes"] = fields["literal"] = 0
        self._root_has_tokens = bool(segment.state["fields"]["shared"]["kind"][ROOT])

    @property
    def opaque(self) -> int:
        return int(np.count_nonzero(self.segment.templates.wholes(self.rows["template"]) == roles.OPAQUE))

    @property
    def unplaced(self) -> NDArray[np.bool_]:
        templates, values, slots = self.segment.templates, self.batch.values, self.segment.state["slots"]
        if isinstance(templates, Chains):
            if not templates.has_unplaced:
                return np.zeros(len(self.rows), bool)
            ends = self.tokens["slot"][self.rows["end"] - 1]
            return np.asarray(slots["spelling"][ends] & spellings.UNPLACED > 0)
        unplaced = (templates.wholes(self.rows["template"]) == roles.OPAQUE) & (values.lengths > 0)
        if self.segment.settings.keyed and not templates.has_clocks:
            unplaced[unplaced] = [
                bool(_MAY_HOLD_FIELDS.match(value or b"")) and not roles.MARK.search(value or b"")
                for value in values.take(np.flatnonzero(unplaced)).strings()
            ]
        unplaced[np.searchsorted(self.rows["end"], self._unread_clocks, "right")] = True
        return np.asarray(unplaced)

    @property
    def unreadable_times(self) -> int:
        if not self.segment.templates.has_clocks:
            return 0
        return self.elements.unreadable if self.segment.version.chains_slots else len(self._unread_clocks)

    @property
    def _unread_clocks(self) -> Integers:
        """The places of version 1's clocks that hold text. Its spans took the timestamp in their place."""
        if not self.segment.templates.has_clocks:
            return np.zeros(0, np.int64)
        tokens = self.tokens[: self.rows["end"][-1]]
        clocks = self.segment.state["slots"]["role"][tokens["slot"]] == roles.CLOCK
        return np.flatnonzero(clocks & (tokens["kind"] != DECIMAL))

    @property
    def times(self) -> Integers:
        if not self.segment.templates.has_clocks:
            return _nanoseconds(self.batch.timestamps)
        return self.elements.times if self.segment.version.chains_slots else self._gathered[0]

    @property
    def all_times(self) -> Integers:
        """The times of an encoder's records, and of all their elements."""
        return self.elements.readings["time"] if self.segment.templates.has_clocks else self.times

    @property
    def _is_flat(self) -> bool:
        """Is each record sure to be one reading of its own source?"""
        templates = self.segment.templates
        return not (isinstance(templates, Chains) and (templates.has_clocks or templates.has_series))

    def series_ids(self, sources: Integers, records: Any) -> Integers:
        """Return the ids of the series of these `sources`, in these `records`."""
        return self.segment.series_ids(sources, self.rows["template"][records], self._columns)

    @cached_property
    def series(self) -> Integers:
        sources = self.rows["source"]
        if isinstance(self.segment.templates, Chains) and self.segment.templates.has_series:
            found = self.elements.readings[self.elements.readings["counts"]][::-1]
            found = found[found["series"] != sources[found["record"]]]
            sources = sources.copy()
            sources[found["record"]] = found["series"]
        return self.series_ids(sources, slice(None))

    def readings(self, first_record: int) -> Readings:
        """Return the readings, with their records numbered from `first_record`."""
        if self._is_flat or len(self.elements.readings) == len(self.rows):
            return Readings(np.arange(len(self.rows)) + first_record, self.series, self.times)
        found = self.elements.readings[self.elements.readings["counts"]]
        columns = np.array([found["record"], found["series"], found["time"]])
        records, sources, times = columns[:, np.diff(columns, prepend=-1).any(0)]
        return Readings(records + first_record, self.series_ids(sources, records), times)

    @cached_property
    def elements(self) -> Elements:
        """Version 2's records and their elements. Python reads the clocks that the kernel cannot."""
        size = int(self.rows["end"][-1])
        readings = np.empty(size - self.rows["token"][0], Reading.dtype)
        owners, clocks, stack = (
            np.empty(size, np.int32),
            np.empty((2, size), np.int64),
            np.empty(MAX_SCOPES + 1, np.int64),
        )

        def find(known: int) -> tuple[Integers, int, int]:
            times = _nanoseconds(self.batch.timestamps)
            given = self.segment.states, self.rows, self.tokens, times, readings, owners, clocks, known, stack
            return times, *find_readings(*given)

        times, count, unread = find(0)
        if unread:
            clocks[1, :unread] = [_read_time(text) for text in self.texts(clocks[0, :unread])]
            times = find(unread)[0]
        return Elements(readings[:count], owners, times, int(np.count_nonzero(clocks[1, :unread] == NO_TIME)))

    def texts(self, places: Integers) -> list[bytes]:
        """Return the text of the tokens at these `places`. Other kinds of token have none."""
        strings, tokens = (
            self.segment.state["strings"],
            self.tokens[places][["kind", "number", "start", "length"]],
        )
        return [
            b""
            if kind != TEXT
            else string(strings, number - 1)
            if number
            else bytes(self.literals[at : at + length])
            for kind, number, at, length in tokens.tolist()
        ]

    @cached_property
    def _gathered(self) -> tuple[Integers, Integers, Integers, NDArray[np.float64]]:
        """Each record's time, and the samples' series, their records, fields and times, and their values."""
        found, values = np.empty((3, self.sample_count), np.int64), np.empty(self.sample_count)
        if not self.segment.version.chains_slots:
            times = _nanoseconds(self.batch.timestamps)
            gather_templates(self.segment.states, self.rows, self.tokens, times, found, values)
            return times, np.repeat(self.series, self.rows["samples"]), found, values
        readings, owners, times, _ = self.elements
        gather_chains(self.segment.states, self.rows, self.tokens, owners, found, values)
        if len(readings) == len(self.rows):  # no record has elements
            found[2] = times[found[0]]
            return times, self.series[found[0]], found, values
        series = self.series_ids(readings["series"], readings["record"])[found[0]]
        found[2], found[0] = readings["time"][found[0]], readings["record"][found[0]]
        return times, series, found, values

    def tail(self, start: int) -> "Part":
        """Return a part that has the samples of the rows from `start` on."""
        if start <= 0:
            return self
        tail = copy(self)
        for cached in ("_gathered", "elements", "series"):
            vars(tail).pop(cached, None)
        tail.batch, tail.rows = self.batch.cut(start, len(self.batch)), self.rows[start:]
        tail.chunks = list(self.segment.chunk_series(tail.rows))
        tail.sample_count = int(tail.rows["samples"].sum())
        return tail

    def samples(self, first_record: int) -> Samples:
        """Return the samples, with their records numbered from `first_record`. A chunk's follow its rate."""
        times, series, (records, fields, moments), values = self._gathered
        ends = self.rows["samples"].cumsum()
        for _, pcm, places in self.chunks:
            for place, chunk in zip(places, self.batch.values.take(places).strings(), strict=True):
                rows = pcm.unpack(chunk or b"")
                span = slice(ends[place] - rows.size, ends[place])
                delays = np.arange(len(rows))[:, None] * 10**9 // pcm.rate if pcm.rate else 0
                records[span] = place
                fields[span].reshape(rows.shape)[:] = np.arange(pcm.channels)
                moments[span].reshape(rows.shape)[:] = times[place] + delays
                with np.errstate(invalid="ignore"):  # a signalling NaN
                    values[span] = rows.ravel()
        return Samples(records + first_record, series, fields, moments, values)

    def by_series(self) -> BySeries:
        rows = self.rows
        coded = rows["bits"] / 8 + rows["literal"] * self.literal_ratio
        for (_, _, chunks), size in zip(self.chunks, self.chunk_bytes, strict=True):
            coded[chunks] += size / len(chunks)
        if isinstance(self.segment.templates, Chains) and self.segment.templates.has_series:
            return self._by_readings(coded)
        places, templates = rows["source"].astype(np.int64), rows["template"]
        present = self.segment.state["sources"]["template"][: self.segment.state["source_count"]]
        if len(present) <= 4 * len(rows) and np.array_equal(present[places], templates):
            series = self.segment.series_ids(np.arange(len(present)), present, self._columns)  # saves a sort
        else:
            series, places = np.unique(self.series, return_inverse=True)
        return add_up(series, places, None, rows["samples"], rows["size"], coded)

    def _by_readings(self, coded: NDArray[np.float64]) -> BySeries:
        """Share each record's bytes among its readings. Its own series counts it as a record."""
        found = self.elements.readings[self.elements.readings["counts"]]
        records, count = found["record"], len(self.rows)
        shares = (found["samples"] + 1) / np.bincount(records, found["samples"] + 1)[records]
        ids = np.concatenate((self.series, self.series_ids(found["series"], records)))
        own = np.ones(count), self.rows["samples"], self.rows["size"], np.zeros(count)
        raw = np.floor(shares * self.rows["size"][records])
        parts = np.zeros(len(found)), found["samples"], raw, shares * coded[records]
        rest = own[0], *(own[n] - np.bincount(records, parts[n], count) for n in (1, 2)), own[3]
        return add_up(
            *np.unique(ids, return_inverse=True), *map(np.concatenate, zip(rest, parts, strict=True))
        )

    def field_bytes(self) -> dict[str, float]:
        coded = self._field_bytes[0] + self._field_bytes[1] * self.literal_ratio
        if self.segment.version.chains_slots and not self._root_has_tokens:
            coded[ROOT] = 0  # it only says how a record's slots go on
        totals: dict[str, float] = defaultdict(float)
        for at in np.flatnonzero(coded).tolist():
            totals[self.segment.field_name(at)] += float(coded[at])
        return totals


def add_up(series: Integers, places: Integers, *weights: Any) -> BySeries:
    """Add up records, samples, raw and coded bytes by their places among the series."""
    records, samples, raw, coded = (np.bincount(places, each, len(series)) for each in weights)
    used = np.flatnonzero(records + samples + raw)
    records, samples, raw = (counts[used].astype(np.int64) for counts in (records, samples, raw))
    return BySeries(series[used], records, samples, raw, coded[used].astype(np.float64))
