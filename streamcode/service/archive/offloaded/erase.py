"""`offload --erase`: rewrites an archive's segments without some series.

Later frames are predicted from earlier ones, so no frame can simply be dropped: the records that stay are
coded anew. A segment's replacement and the note of it are one commit.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
from msgspec.structs import replace

from streamcode.errors import DataError, OptionError
from streamcode.service.archive.decoding import PartitionDecoder, Restored, Stored
from streamcode.service.archive.findings import Findings, IncompleteError
from streamcode.service.archive.offloaded.archive_source import frames_of
from streamcode.service.archive.offloaded.drafts import Draft, Recoder
from streamcode.service.archive.offloaded.layout import (
    ConflictError,
    Erasure,
    Index,
    Partition,
    SegmentFile,
    read_manifest,
)
from streamcode.service.archive.offloaded.stores import open_store
from streamcode.service.archive.readings import NO_SERIES, Mask
from streamcode.service.archive.record_filter import RecordFilter


@dataclass
class Eraser:
    """Erases the `series`, in which `*` matches anything, from the archive at `location`.

    Attributes:
        schemas: As for `RecordEncoder`.
        records, segments: How many were erased, and rewritten.
        shared: The erased records that held other series too.
        suspects: The records that stay though their series is not known, or they have none and hold the name.
    """

    location: str
    series: tuple[str, ...]
    schemas: object = None
    records: int = 0
    segments: int = 0
    shared: int = 0
    suspects: int = 0
    _time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))

    def run(self) -> None:
        store, self._wanted = open_store(self.location), RecordFilter(self.series)
        self._findings = Findings(self.location)
        count = read_manifest(store, self.location).partitions
        partitions = [Partition(store, number).load() for number in range(count)]
        if any(segment.senders for each in partitions for segment in each.index.segments):
            raise DataError(
                "frames from `publish --encode` cannot be rewritten in place; "
                "`restore --to-topic` what should stay, and archive that"
            )
        for partition in partitions:
            self._erase(partition)
        if self._findings.damaged:
            raise IncompleteError(
                "segments that cannot be decoded were left as they are, and may hold the series"
            )
        if self.suspects:
            raise IncompleteError(
                f"{self.suspects:,} record(s) have no known series, may be of this one, and were kept; "
                "--series '' shows all records without a series, and --erase '' erases them"
            )
        done = (each for partition in partitions for each in partition.index.erasures)
        if not any(each.records for each in done if each.series == self.series):
            raise OptionError(
                f"no record in {self.location} is of the series {' or '.join(map(repr, self.series))}"
            )

    def _erase(self, files: Partition) -> None:
        clean: set[str] = set()
        while True:
            try:
                for segment in files.index.segments:
                    if segment.name not in clean:
                        clean.add(self._clean(files, segment))
                # A new version, even of nothing, so that no writer commits what it read before.
                names = files.index.series
                if names and not self._findings.damaged:
                    names = tuple(name for name in names if not self._wanted.matches(name))
                self._commit(files, replace(files.index, series=names), 0)
                return files.sweep()
            except ConflictError:
                files.load()

    def _clean(self, files: Partition, segment: SegmentFile) -> str:
        """Rewrite a segment if it holds the series, and return its name."""
        found = Findings(self.location)
        frames, holds = frames_of(files, segment, found), False
        decoder = PartitionDecoder(files.number, found)
        for frame in frames:
            for part in decoder.decode(frame):
                if part.report.records:
                    holds |= bool(self._doomed(part).any())
                    self.suspects += self._count_suspects(part)
        self._findings.faults += found.damaged
        if found.damaged or not holds:
            return segment.name
        draft, shared = self._rewrite(files.number, frames)
        written, erased = draft.write(files), segment.records - draft.records
        written = replace(written, end=segment.end)
        segments = tuple(written if each == segment else each for each in files.index.segments)
        self._commit(
            files,
            replace(files.index, segments=segments, series=draft.series_with(files.index.series)),
            erased,
        )
        self.records, self.segments, self.shared = (
            self.records + erased,
            self.segments + 1,
            self.shared + shared,
        )
        return written.name

    def _rewrite(self, number: int, frames: list[Stored]) -> tuple[Draft, int]:
        draft, recoder, shared = Draft(rewritten=True), Recoder(self.schemas), 0
        decoder = PartitionDecoder(number, Findings(self.location, quiet=True))
        for frame in frames:
            parts = [part for part in decoder.decode(frame) if part.report.records]
            if not parts and (frame.erased or not draft.frames):
                draft.add([Stored(frame.offset, None, None, frame.erased or [])], [])
            for part in parts:
                doomed, readings = self._doomed(part), part.readings
                shared += len(
                    np.unique(readings.record[doomed[readings.record] & ~self._wanted.names(readings)])
                )
                part.chosen &= ~doomed
                erased = sorted([*(frame.erased or ()), *part.report.batch.offsets[doomed].tolist()])
                draft.add(*recoder.recode(part, erased))
        return draft, shared

    def _doomed(self, part: Restored) -> Mask:
        readings = part.readings
        return np.bincount(readings.record[self._wanted.names(readings)], minlength=part.report.records) > 0

    def _count_suspects(self, part: Restored) -> int:
        readings = part.readings
        nameless = np.array([not name for name in readings.names], bool)[readings.series]
        stays, unknown = ~self._doomed(part)[readings.record], readings.doubts & NO_SERIES > 0
        records = np.unique(readings.record[nameless & stays & ~unknown])
        words = [max(name.split("*"), key=len).encode(errors="surrogateescape") for name in self.series]
        return len(np.unique(readings.record[stays & unknown])) + sum(
            any(word and word in (text or b"") for word in words for text in record[:2])
            for record in part.report.batch.take(records).records()
        )

    def _commit(self, files: Partition, index: Index, records: int) -> None:
        """Each run has one note, which grows."""
        others = tuple(
            each for each in files.index.erasures if (each.series, each.time) != (self.series, self._time)
        )
        records += sum(each.records for each in files.index.erasures if each not in others)
        erasures = (*others, Erasure(self.series, self._time, records))
        files.commit(replace(index, erasures=erasures))
