"""What a call to the encoder or decoder did: frames, records, samples and counts."""

import re
from collections import Counter
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Batch, Integers, joined
from streamcode.codec.records.segment import SEGMENT_SERIES, Segment, Series
from streamcode.codec.records.syntaxes import forms, roles
from streamcode.codec.records.syntaxes.decimals import MAX_NUMBER, count_digits, shifted, to_float
from streamcode.codec.records.syntaxes.times import civil_from_days, days_from_civil
from streamcode.codec.records.tokens import DECIMAL, ENVELOPE, Rows, Token, Tokens
from streamcode.inputs.times import FIRST_COMPACT_DATE, LAST_COMPACT_DATE, MILLISECOND, SECOND
from streamcode.kernels.jit import bare_kernel, inline

_NO_TIME = -(1 << 63)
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


@inline
def _event_time(token: Token) -> int:
    """Read a time as `inputs.times.parse_time` does."""
    whole = count_digits(token.number) + token.exponent
    if whole == 8 and token.exponent >= 0 and not token.form & forms.TIME:
        digits = shifted(token.number, token.exponent)
        date = digits // 10_000, digits // 100 % 100, digits % 100
        days = days_from_civil(date[0], date[1], date[2])
        if FIRST_COMPACT_DATE <= digits <= LAST_COMPACT_DATE and civil_from_days(days) == date:
            return days * 86_400 * SECOND
    places = 9 if token.form & forms.TIME or whole <= 11 else 6 if whole <= 14 else 3 if whole <= 17 else 0
    if abs(to_float(token.number, token.exponent + places)) >= MAX_NUMBER:
        return _NO_TIME
    return shifted(token.number, token.exponent + places)


@bare_kernel
def _gather(
    states: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    times: Integers,
    found: NDArray[np.int64],
    values: NDArray[np.float64],
) -> None:
    """Fill in the samples' values, and their records, fields and times as the rows of `found`.

    `times` holds each record's timestamp, which its first clock replaces. A later clock, in an array of
    objects, dates the samples of its own element. A PCM chunk is left as a gap.
    """
    state, count = states[0], 0
    for index in range(len(rows)):
        row, time, dated, undated = rows[index], times[index], False, count
        if state.templates[row.template].whole == roles.CHUNK:
            count += row.samples
            continue
        for token in tokens[row.token : row.end]:
            slot = state.slots[token.slot]
            if slot.role == roles.LOOP and dated:
                undated = count
            if token.kind != DECIMAL or slot.field < ENVELOPE:
                continue
            if slot.role == roles.VALUE and not token.form & forms.TIME:
                found[0, count], found[1, count], found[2, count] = index, slot.column, time
                values[count] = to_float(token.number, token.exponent)
                count += 1
            elif slot.role == roles.CLOCK and _event_time(token) != _NO_TIME:
                time = _event_time(token)
                for earlier in range(undated, count):
                    found[2, earlier] = time
                if not dated:
                    times[index], dated = time, True


class BySeries(NamedTuple):
    """Arrays with an entry for each series. What frames share is spread over the coded bytes."""

    series: Integers
    records: Integers
    samples: Integers
    raw_bytes: Integers
    coded_bytes: NDArray[np.float64]


class Part:
    """The records of one body, just after they were coded."""

    def __init__(self, segment: Segment, batch: Batch, rows: Rows, tokens: Tokens) -> None:
        self.segment, self.batch, self.rows, self._tokens = segment, batch, rows, tokens
        self.chunks = list(segment.chunk_series(rows))
        for _, pcm, places in self.chunks:
            rows["samples"][places] = rows["length"][places] // pcm.row_bytes * pcm.channels
        self.sample_count = int(rows["samples"].sum())
        self.chunk_bytes: list[int] = []  # coded, for each of `chunks`
        self.literals = np.zeros(0, np.uint8)  # a decoder's: what text tokens point into, for typed columns
        self.literal_ratio = 0.0  # coded bytes to a byte that was left to zstd
        fields = segment.state["fields"][: segment.templates.field_count]
        self._field_bytes = fields["bytes"].copy(), fields["literal"].copy()
        fields["bytes"] = fields["literal"] = 0

    @property
    def opaque(self) -> int:
        return int(np.count_nonzero(self.segment.templates.wholes(self.rows["template"]) == roles.OPAQUE))

    @property
    def unplaced(self) -> NDArray[np.bool_]:
        templates, values = self.segment.templates, self.batch.values
        unplaced = (templates.wholes(self.rows["template"]) == roles.OPAQUE) & (values.lengths > 0)
        if self.segment.settings.keyed and not templates.has_clocks:
            unplaced[unplaced] = [
                bool(_MAY_HOLD_FIELDS.match(value or b"")) and not roles.MARK.search(value or b"")
                for value in values.take(np.flatnonzero(unplaced)).strings()
            ]
        return np.asarray(unplaced)

    @property
    def unreadable_times(self) -> int:
        if not self.segment.templates.has_clocks:
            return 0
        tokens = self._tokens[self.rows["token"][0] : self.rows["end"][-1]]
        clocks = self.segment.state["slots"]["role"].take(tokens["slot"], mode="clip") == roles.CLOCK
        return int(np.count_nonzero(tokens["kind"][clocks] != DECIMAL))

    @property
    def times(self) -> Integers:
        return self._gathered[0] if self.segment.templates.has_clocks else _nanoseconds(self.batch.timestamps)

    @cached_property
    def _gathered(self) -> tuple[Integers, Integers, NDArray[np.float64]]:
        times = _nanoseconds(self.batch.timestamps)
        found, values = np.empty((3, self.sample_count), np.int64), np.empty(self.sample_count)
        _gather(self.segment.states, self.rows, self._tokens, times, found, values)
        return times, found, values

    def tail(self, start: int) -> "Part":
        """Return a part that has the samples of the rows from `start` on."""
        if start <= 0:
            return self
        tail = copy(self)
        vars(tail).pop("_gathered", None)
        tail.batch, tail.rows = self.batch.cut(start, len(self.batch)), self.rows[start:]
        tail.chunks = list(self.segment.chunk_series(tail.rows))
        tail.sample_count = int(tail.rows["samples"].sum())
        return tail

    def samples(self, first_record: int) -> Samples:
        """Return the samples, with their records numbered from `first_record`. A chunk's follow its rate."""
        times, (records, fields, moments), values = self._gathered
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
        series = self.segment.series_of(self.rows)[records]
        return Samples(records + first_record, series, fields, moments, values)

    def by_series(self) -> BySeries:
        rows = self.rows
        places, templates = rows["source"].astype(np.int64), rows["template"]
        present = self.segment.state["sources"]["template"][: self.segment.sources]
        if len(present) <= 4 * len(rows) and np.array_equal(present[places], templates):
            series = self.segment.series_number(np.arange(len(present)), present)  # which saves a sort
        else:
            series, places = np.unique(self.segment.series_of(rows), return_inverse=True)
        coded = rows["bits"] / 8 + rows["literal"] * self.literal_ratio
        for (_, _, chunks), size in zip(self.chunks, self.chunk_bytes, strict=True):
            coded[chunks] += size / len(chunks)
        return _totals(series, places, None, rows["samples"], rows["size"], coded)

    def field_bytes(self) -> dict[str, float]:
        coded = self._field_bytes[0] + self._field_bytes[1] * self.literal_ratio
        return {self.segment.field_name(at): float(coded[at]) for at in np.flatnonzero(coded).tolist()}


@dataclass
class Report:
    """What one call to an encoder or decoder did. It stays true for good, and its properties are lazy.

    Attributes:
        batch: The records.
        frames: The frames that an encoder wrote.
        parts: The records again, body by body.
        coded_bytes: The bytes of the frames.
        keyframes: How many of those were keyframes.
        evictions: The series whose models a keyframe dropped because a limit was reached.
    """

    batch: Batch
    frames: list[bytes] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    coded_bytes: int = 0
    keyframes: int = 0
    evictions: int = 0

    @property
    def records(self) -> int:
        return len(self.batch)

    @property
    def raw_bytes(self) -> int:
        return self.batch.nbytes

    @property
    def sample_count(self) -> int:
        return sum(part.sample_count for part in self.parts)

    @property
    def opaque(self) -> int:
        """The records whose values no template or PCM layout fitted, tombstones among them."""
        return sum(part.opaque for part in self.parts)

    @cached_property
    def series(self) -> Integers:
        """Each record's series."""
        return joined([part.segment.series_of(part.rows) for part in self.parts])

    @cached_property
    def times(self) -> Integers:
        """Each record's event time, in nanoseconds since 1970."""
        return joined([part.times for part in self.parts])

    @cached_property
    def readings(self) -> Readings:
        """Every series and time of each record, of which `series` and `times` give only the first."""
        return Readings(np.arange(self.records), self.series, self.times)

    @cached_property
    def unplaced(self) -> NDArray[np.bool_]:
        """Which records' series, times or samples cannot be known, so that a filter may misjudge them."""
        return np.concatenate([np.zeros(0, bool), *(part.unplaced for part in self.parts)])

    @property
    def unreadable_times(self) -> int:
        """How many time fields held no time, so that the record's timestamp stands in."""
        return sum(part.unreadable_times for part in self.parts)

    @cached_property
    def samples(self) -> Samples:
        return self._samples_from(0)

    def last_samples(self, count: int) -> Samples:
        """Return the samples of the fewest last records that hold `count`, at no cost for the others."""
        counts = joined([part.rows["samples"] for part in self.parts])[::-1]
        return self._samples_from(len(counts) - 1 - int(np.searchsorted(counts.cumsum(), count)))

    def _samples_from(self, first: int) -> Samples:
        parts, start = [], 0
        for part in self.parts:
            if start + len(part.rows) > first:
                parts.append(part.tail(first - start).samples(max(first, start)))
            start += len(part.rows)
        none = Samples(*[np.zeros(0, np.int64)] * 4, np.zeros(0))  # type: ignore[call-arg,arg-type]
        return parts[0] if len(parts) == 1 else Samples(*map(np.concatenate, zip(none, *parts, strict=True)))

    @cached_property
    def by_series(self) -> BySeries:
        parts = [part.by_series() for part in self.parts]
        totals = parts[0] if parts else BySeries(*np.zeros((5, 0), np.int64))
        if len(parts) > 1:
            series, *counts = map(np.concatenate, zip(*parts, strict=True))
            totals = _totals(*np.unique(series, return_inverse=True), *counts)
        coded = totals.coded_bytes + 1e-6 * totals.records
        return totals._replace(coded_bytes=coded * (self.coded_bytes / (coded.sum() or 1)))

    @cached_property
    def by_field(self) -> dict[str, float]:
        """The coded bytes of each field, by name."""
        totals = Counter[str]()
        for part in self.parts:
            totals.update(part.field_bytes())
        return dict(totals)

    def describe(self, series: int) -> Series:
        """Name one of this report's series."""
        return self._segments[int(series) // SEGMENT_SERIES].describe(int(series))

    @cached_property
    def _segments(self) -> dict[int, Segment]:
        return {part.segment.number: part.segment for part in self.parts}


def _totals(series: Integers, places: Integers, *weights: Any) -> BySeries:
    """Add up records, samples, raw and coded bytes by their places among the series."""
    records, samples, raw, coded = (np.bincount(places, each, len(series)) for each in weights)
    used = np.flatnonzero(records)
    records, samples, raw = (counts[used].astype(np.int64) for counts in (records, samples, raw))
    return BySeries(series[used], records, samples, raw, coded[used].astype(np.float64))
