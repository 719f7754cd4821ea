"""What a call to the encoder or decoder did: frames, records, samples and counts."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Batch, Integers, joined
from streamcode.codec.records.part import BySeries, Part, Readings, Samples, add_up
from streamcode.codec.records.segment import SEGMENT_SERIES, Segment, Series


@dataclass
class Report:
    """What one call to an encoder or decoder did. It stays true for good, and its properties are lazy.

    Attributes:
        batch: The records.
        frames: The frames that an encoder wrote.
        parts: The records again, body by body.
        coded_bytes: The bytes of the frames.
        keyframes: How many of those were keyframes.
        evictions: The series whose models were dropped because a limit was reached.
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
        """The records whose values no syntax or PCM layout fitted, tombstones among them."""
        return sum(part.opaque for part in self.parts)

    @cached_property
    def series(self) -> Integers:
        """Each record's series: the first, if it has several."""
        return joined([part.series for part in self.parts])

    @cached_property
    def times(self) -> Integers:
        """Each record's event time, in nanoseconds since 1970."""
        return joined([part.times for part in self.parts])

    @cached_property
    def readings(self) -> Readings:
        """Every series and time of each record, of which `series` and `times` give only the first."""
        starts = np.cumsum([0, *(len(part.rows) for part in self.parts)]).tolist()
        parts = [part.readings(start) for part, start in zip(self.parts, starts, strict=False)]
        return Readings(*(joined([part[column] for part in parts]) for column in range(3)))

    @cached_property
    def unplaced(self) -> NDArray[np.bool_]:
        """Which records' series or times cannot be known, so that a filter may misjudge them."""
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
            totals = add_up(*np.unique(series, return_inverse=True), *counts)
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
