"""A frame's readings: the series, time and fields of every record, however it was coded.

Format version 1 left some records opaque that do have fields, and gave them no series or time. So such
records are put through today's encoder again, under the options that their frame shows.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records import entry_kinds as kinds
from streamcode.codec.records.batch import Batch, Column, Integers, joined
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.entries import Entries, entries_of
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.part import Part
from streamcode.codec.records.report import Report
from streamcode.codec.records.segment import Segment
from streamcode.codec.records.syntaxes import roles
from streamcode.codec.records.templates.chains import Chains
from streamcode.inputs.times import MILLISECOND

Mask = NDArray[np.bool_]

NO_SERIES, NO_TIME = 1, 2  # what cannot be known of a reading
_REREAD_RECORDS = 1000  # at a time, so that each may have a template of its own


@dataclass(frozen=True)
class Readings:
    """Arrays with an element for each reading, in the order of their records, and their `entries`."""

    record: Integers  # its place in the frame
    series: Integers  # a place among the `names`
    time: Integers  # in nanoseconds since 1970
    doubts: NDArray[np.uint8]
    names: list[str]
    entries: Entries

    def __len__(self) -> int:
        return len(self.record)

    def take(self, chosen: Integers | Mask) -> "Readings":
        """Pick readings by a mask, or by their places, none twice."""
        if chosen.dtype == bool and chosen.all():
            return self
        places, entries = np.full(len(self), -1, np.int32), self.entries
        record = self.record[chosen]
        places[chosen] = np.arange(len(record))
        reading = places[entries.reading]
        kept = np.flatnonzero(reading >= 0)
        entries = Entries(
            reading[kept], entries.column[kept], entries.kind[kept], entries.value[kept], *entries[4:]
        )
        return Readings(
            record, self.series[chosen], self.time[chosen], self.doubts[chosen], self.names, entries
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Lay `parts` end to end. Columns of one name become one."""
        if len(parts) == 1:
            return parts[0]
        names: list[str] = []
        fields: dict[str, int] = {}
        series, reading, column, value = [], [], [], []
        shifts = []  # places of texts, which move up by those of the parts before
        readings = texts = count = 0
        for part in parts:
            entries = part.entries
            series.append(part.series + len(names))
            reading.append(entries.reading + readings)
            places = [fields.setdefault(name, len(fields)) for name in entries.names]
            same = places == list(range(len(places)))
            column.append(entries.column if same else np.array(places, np.int32)[entries.column])
            value.append(entries.value)
            if texts and len(entries.texts.lengths):
                shifts.append((count + np.flatnonzero(is_text(entries.kind)), texts))
            count += len(entries.kind)
            names += part.names
            readings, texts = readings + len(part), texts + len(entries.texts.lengths)
        entries = Entries(
            np.concatenate(reading),
            np.concatenate(column),
            np.concatenate([part.entries.kind for part in parts]),
            joined(value),
            list(fields),
            Column.join([part.entries.texts for part in parts]),
        )
        for moved, shift in shifts:
            entries.value[moved] += shift
        record, time = joined([part.record for part in parts]), joined([part.time for part in parts])
        return cls(
            record, joined(series), time, np.concatenate([part.doubts for part in parts]), names, entries
        )


def is_text(kind: NDArray[np.uint8]) -> Mask:
    """Which entries of these kinds have a text for their value."""
    return (kind & kinds.KIND) - np.uint8(kinds.WORD) <= kinds.OPAQUE - kinds.WORD


def options_of(segment: Segment) -> RecordOptions:
    """The options that name series, times and fields as a segment's templates so far do."""
    columns = tuple(segment.settings.columns)
    if isinstance(segment.templates, Chains):
        time_field, *series_fields = segment.templates.asked or [""]
        return RecordOptions(
            series_fields=tuple(series_fields), time_field=time_field or None, columns=columns
        )
    named: dict[int, dict[str, None]] = {roles.TAG: {}, roles.CLOCK: {}}
    for template in segment.templates:
        marks = (role for role in template.roles if role != roles.OPEN)
        for name, role in zip(template.names, marks, strict=True):
            named.get(role, {})[name] = None
    tags = () if segment.settings.keyed else tuple(named[roles.TAG]) or ("(none seen)",)
    # An option may name a field by its ending, which different templates then complete differently.
    clock = min(named[roles.CLOCK], key=len, default="")
    while not all(f".{name}".endswith(f".{clock}") for name in named[roles.CLOCK]) and clock:
        clock = clock.partition(".")[2]
    return RecordOptions(series_fields=tags, time_field=clock or None, columns=columns)


def readings_of(report: Report) -> Readings:
    """The readings of a frame that holds records."""
    (part,) = report.parts
    readings = _as_coded(part)
    if part.segment.version.chains_slots:
        return replace(readings, doubts=part.unplaced[readings.record] * np.uint8(NO_SERIES | NO_TIME))
    entries = readings.entries
    if not len(entries.texts.lengths):
        return readings
    unread = (entries.kind & kinds.KIND == kinds.OPAQUE) | (entries.kind & kinds.ROLE == kinds.BAD_CLOCK)
    if not unread.any():
        return readings
    records = np.unique(readings.record[entries.reading[unread]])
    options = replace(options_of(part.segment), level="fast")
    pieces = [readings.take(~np.isin(readings.record, records))]
    for start in range(0, len(records), _REREAD_RECORDS):
        some = records[start : start + _REREAD_RECORDS]
        batch = part.batch.take(some)
        again = _reread(batch, options)
        pieces.append(replace(again, record=some[again.record], doubts=_doubts(again, batch, options)))
    readings = Readings.join(pieces)
    return readings.take(np.argsort(readings.record, kind="stable"))


def _as_coded(part: Part) -> Readings:
    records, series, names, times, entries = entries_of(part)
    return Readings(records, series, times, np.zeros(len(records), np.uint8), names, entries)


def _reread(batch: Batch, options: RecordOptions) -> Readings:
    """Code and decode `batch`, each record twice in a row: a shape that comes once may get no template."""
    decoder, parts, done = RecordDecoder(), [], 0
    for frame in RecordEncoder(options).encode(batch.take(np.arange(2 * len(batch)) // 2)).frames:
        for part in decoder.decode(frame).parts:
            found = _as_coded(part)
            record, done = found.record + done, done + len(part.rows)
            parts.append(replace(found, record=record // 2).take(record % 2 == 1))
    return Readings.join(parts)


def _doubts(readings: Readings, batch: Batch, options: RecordOptions) -> NDArray[np.uint8]:
    """Doubt the records that hold the name of a series field or the time field, and gave no such thing."""
    values = [value or b"" for value in batch.values.strings()]
    unnamed = np.array([not name for name in readings.names], bool)[readings.series]
    undated, entries = readings.time == batch.timestamps[readings.record] * MILLISECOND, readings.entries
    undated[entries.reading[entries.kind & kinds.ROLE == kinds.CLOCK]] = False
    doubts = np.zeros(len(readings), np.uint8)
    for flag, lacking, fields in (
        (NO_SERIES, unnamed, options.series_fields),
        (NO_TIME, undated, (options.time_field,) if options.time_field else ()),
    ):
        if fields:
            named = re.compile(b"|".join(re.escape(field.rpartition(".")[2].encode()) for field in fields))
            lacking &= np.array([bool(named.search(value)) for value in values], bool)[readings.record]
            doubts[lacking] |= flag
    return doubts
