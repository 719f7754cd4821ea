"""Records in; frames and counts out, for one partition.

It gathers fetched batches until a flush, codes them as one, decides when a flush or a keyframe is due, and
gives each keyframe its watermark. It imports nothing of Kafka, so `serve`, `estimate` and `demo` all run it.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from streamcode.codec.records import encoder
from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.span import Span, span_of
from streamcode.codec.search.records.parking import Footprint
from streamcode.errors import OptionError
from streamcode.service.events import Commit
from streamcode.service.frame_keys import NOTE_KEY, Note, Watermark, pack_note, senders_in
from streamcode.service.sizes import BATCH_HEADER_BYTES, MARKER_BYTES, Sizer, stored_alone

log = logging.getLogger("streamcode")

# A commit's fixed cost is negligible at these sizes, and coding one takes a few dozen milliseconds.
FULL_RECORDS = 1 << 16
FULL_BYTES = 4 << 20
FULL_TOKENS = 1 << 19  # each takes up to 200 bytes while it is coded
COMMIT_BYTES = BATCH_HEADER_BYTES + MARKER_BYTES + 36  # the rest frames the record and the frame
PAYING_BYTES = 8 * COMMIT_BYTES  # of records under zstd, for a commit to be worth its fixed cost
FLUSH_SECONDS, QUIET_SECONDS = 5.0, 60.0
_COMPLAINT_SECONDS = 600
_SMALLEST_FULL_BYTES = 16 << 10
_SURELY_PAYING_BYTES = 256 << 10


@dataclass(frozen=True)
class PipelineOptions:
    """How records are coded, and how long they and keyframes wait.

    Attributes:
        records: How to encode.
        flush_interval: The seconds that a record waits.
        keyframe_interval: The seconds between keyframes, by the clock and in event time.
        quiet_interval: If longer, the seconds that a record waits where a commit would not pay.
        keyframe_bytes: The most bytes between keyframes. Recovery and seeking read from one.
    """

    records: RecordOptions = field(default_factory=RecordOptions)
    flush_interval: float = FLUSH_SECONDS
    keyframe_interval: float = 6 * 3600.0
    quiet_interval: float = 0.0
    keyframe_bytes: float = 64 << 20

    def __post_init__(self) -> None:
        for name in ("flush_interval", "keyframe_interval"):
            if not 0 < getattr(self, name) < float("inf"):
                raise OptionError(f"--{name.replace('_', '-')} is a number of seconds above 0")

    def flushing(self, interval: float | None) -> Self:
        """These options with a user's `--flush-interval`. Without one, a quiet partition waits longer."""
        if interval is None:
            return replace(self, quiet_interval=QUIET_SECONDS)
        return replace(self, flush_interval=interval, quiet_interval=0.0)

    def within(self, frame_bytes: int, keyframe_seconds: float, keyframe_bytes: float) -> Self:
        """These options, with frames no larger and keyframes no rarer than a topic allows."""
        return replace(
            self,
            records=replace(self.records, max_frame_bytes=min(self.records.max_frame_bytes, frame_bytes)),
            keyframe_interval=min(self.keyframe_interval, keyframe_seconds),
            keyframe_bytes=min(self.keyframe_bytes, keyframe_bytes),
        )


class KeyframeSpacing:
    """Decides when a keyframe is due: by the clock, bytes, records or event time, whichever comes first.

    Every series is learnt afresh after a keyframe, so records and event time count only once the series have
    had enough records to pay for that.
    """

    MOST_RECORDS, MOST_EACH = 1 << 19, 1024
    FEWEST_RECORDS, FEWEST_EACH = 4096, 128
    FEWEST_SHARE = 64  # of all records so far: a long backfill needs no more keyframes for being sparse

    def __init__(self, options: PipelineOptions) -> None:
        self._options = options
        self._clock, self._bytes, self._records, self._total = time.monotonic(), 0, 0, 0
        self._latest: int | None = None  # the last frame's latest event time, in ms
        self._travelled = 0  # how far that has moved since the keyframe
        self._pace = 0.0  # records in the last frame for each ms that it moved

    def due(self, series: int) -> bool:
        seconds = self._options.keyframe_interval
        return (
            time.monotonic() - self._clock >= seconds
            or self._bytes >= self._options.keyframe_bytes
            or self._records >= max(self.MOST_RECORDS, self.MOST_EACH * series)
            or (self._records >= self._fewest(series) and abs(self._travelled) >= 1000 * seconds)
        )

    def room(self, series: int) -> float:
        """The most records to code together, for a keyframe to come about when event time asks for it."""
        return max(self._fewest(series), self._pace * 1000 * self._options.keyframe_interval)

    def passed(self, span: Span, size: int) -> None:
        if span.keyframe:
            self._clock, self._bytes, self._records, self._travelled = time.monotonic(), 0, 0, 0
        self._bytes += size + COMMIT_BYTES
        if span.records:
            moved = span.latest - (span.earliest if self._latest is None else self._latest)
            self._latest, self._travelled = span.latest, self._travelled + moved
            self._pace = span.records / abs(moved) if moved else math.inf
            self._records, self._total = self._records + span.records, self._total + span.records

    def _fewest(self, series: int) -> int:
        return max(self.FEWEST_RECORDS, self.FEWEST_EACH * series, self._total // self.FEWEST_SHARE)


class Pipeline:
    """Its first frame is a keyframe, so it needs nothing of the pipeline before it but its `watermark`.

    `topic` and `partition` are the input's. The size under zstd is measured on one byte in `sampling`.
    Any thread may `park` or `limit` it at any time. Neither waits for a flush, which may be waiting for a
    schema registry.
    """

    def __init__(
        self,
        options: PipelineOptions,
        topic: str = "",
        partition: int = 0,
        watermark: Watermark | None = None,
        sampling: int = 32,
    ) -> None:
        self._options, self._partition = options, partition
        self._encoder = encoder.RecordEncoder(options.records, topic, partition)
        self._lock, self.footprint = threading.Lock(), Footprint(0, 0, False)
        self.watermark = watermark or Watermark()
        self._sizer, self._spacing = Sizer(sampling), KeyframeSpacing(options)
        self._waiting: list[Batch] = []
        self._waiting_bytes = self._waiting_records = 0
        self._waiting_zstd = 0, 0  # so many waiting records take so many bytes
        self._bytes_a_token = 2.0  # as in the last flush; at first, the fewest that text can have
        self._flushed = False
        self._unreadable, self._complained = 0, -math.inf

    @property
    def full(self) -> bool:
        records, size = self._room()
        return records <= 0 or size <= 0 or self._waiting_records >= FULL_RECORDS

    def park(self) -> None:
        """Keep the models compressed until the next flush, unless one is using them."""
        self._unless_coding(self._encoder.park)

    def limit(self, allowance: int, at_once: bool) -> bool:
        """As `RecordEncoder.limit`. Return False, and do nothing, if a flush is using the models."""
        return self._unless_coding(lambda: self._encoder.limit(allowance, at_once))

    def _unless_coding(self, change: Callable[[], None]) -> bool:
        if not self._lock.acquire(blocking=False):
            return False
        try:
            change()
            self.footprint = self._encoder.footprint
        finally:
            self._lock.release()
        return True

    def pieces(self, batch: Batch) -> Iterator[Batch]:
        """Cut a batch so that no piece adds more than its last record to a pipeline that is `full`.

        Each piece is to be added, and the pipeline flushed if it is then full, before the next is taken.
        """
        start, ends = 0, None
        while start < len(batch):
            records, size = self._room()
            if start == 0 and len(batch) <= records and batch.nbytes <= size:
                yield batch
                return
            if ends is None:
                ends = sum((column.bounds() for column in batch.columns), np.zeros(1, np.int64))
            end = max(start + 1, min(start + records, int(ends.searchsorted(ends[start] + size)), len(batch)))
            yield batch.cut(start, end)
            start = end

    def add(self, batch: Batch) -> None:
        if len(batch):
            self._waiting.append(batch)
            self._waiting_records += len(batch)
            self._waiting_bytes += batch.nbytes

    def patience(self, waited: float) -> float:
        """The seconds that the waiting records may wait in all, as far as it matters once they have `waited`.

        The first flush is never put off, so that whoever starts a worker soon sees it work.
        """
        usual, quiet = self._options.flush_interval, self._options.quiet_interval
        if (
            quiet <= usual
            or waited < usual
            or not self._flushed
            or self._waiting_bytes >= _SURELY_PAYING_BYTES
        ):
            return usual
        if self._waiting_zstd[0] != self._waiting_records:
            self._waiting = [Batch.join(self._waiting)]
            self._waiting_zstd = self._waiting_records, self._sizer.exact(self._waiting[0])
        return usual if self._waiting_zstd[1] >= PAYING_BYTES or not self._waiting else quiet

    def note(self, note: Note) -> Record:
        """The record of a note, which comes after every frame so far."""
        self.watermark = self.watermark.after_note(note)
        return Record(NOTE_KEY, pack_note(note), timestamp_now())

    def flush(self) -> tuple[list[Record], Commit]:
        """Code all that waits. Return the records for the frames topic, and what they amount to."""
        if not self._waiting:
            return [], Commit(self._partition)
        batch = Batch.join(self._waiting)
        self._waiting, self._waiting_bytes, self._waiting_records, self._waiting_zstd = [], 0, 0, (0, 0)
        senders = senders_in(batch).values()
        keyframe = self._spacing.due(self._encoder.live_series)
        if senders and not self.watermark.nested:
            self.watermark, keyframe = self.watermark._replace(nested=True), True
        with self._lock:
            coded = self._encoder.encode(batch, keyframe=keyframe)
            live_series, self.footprint = self._encoder.live_series, self._encoder.footprint
        if not self._flushed:
            self._flushed = True
            warn_of_unmatched(self._encoder, self._partition)
        if unreadable := coded.unreadable_times:
            self._complain_of_times(unreadable)
        tokens = sum(int((part.rows["end"] - part.rows["token"]).sum()) for part in coded.parts)
        self._bytes_a_token = max(1.0, batch.nbytes / max(1, tokens))
        frames = [self._as_record(frame) for frame in coded.frames]
        input_bytes, zstd_bytes = self._sizer.measure(batch)
        return frames, Commit(
            self._partition,
            records=len(batch),
            samples=coded.sample_count + sum(sender.samples for sender in senders),
            opaque=max(0, coded.opaque - len(senders)),
            passed_on=len(senders),
            unreadable_times=unreadable,
            evictions=coded.evictions,
            frames=len(frames),
            keyframes=coded.keyframes,
            live_series=live_series,
            input_bytes=input_bytes,
            zstd_bytes=zstd_bytes,
            frame_bytes=MARKER_BYTES + sum(map(stored_alone, frames)),
            coded=coded,
        )

    def _complain_of_times(self, count: int) -> None:
        self._unreadable += count
        if time.monotonic() - self._complained >= _COMPLAINT_SECONDS:
            text = "%d event time(s) in partition %d cannot be read; the records' timestamps stand in."
            log.warning(text, self._unreadable, self._partition)
            self._unreadable, self._complained = 0, time.monotonic()

    def _room(self) -> tuple[int, int]:
        """How many more records, and bytes, one flush may take."""
        records = min(4 * FULL_RECORDS, self._spacing.room(self._encoder.live_series))
        size = min(FULL_BYTES, FULL_TOKENS * self._bytes_a_token, self._options.keyframe_bytes)
        return int(records) - self._waiting_records, max(
            int(size), _SMALLEST_FULL_BYTES
        ) - self._waiting_bytes

    def _as_record(self, frame: bytes) -> Record:
        span = span_of(frame)
        assert span is not None
        key = self.watermark.pack() if span.keyframe else None
        self.watermark = self.watermark.after(span)
        self._spacing.passed(span, len(frame))
        # Stamped with the time of writing: an old event time would make the broker expire the frame.
        return Record(key, frame, timestamp_now())


def timestamp_now() -> int:
    """The present as a record's timestamp, in ms."""
    return time.time_ns() // 1_000_000


def warn_of_unmatched(coder: encoder.RecordEncoder, partition: int) -> None:
    for name in coder.unmatched:
        advice = "check --series-field and --time-field"
        log.warning("None of partition %d's first records has a field %r; %s.", partition, name, advice)


def warm_up() -> None:
    """Compile every kernel that a pipeline needs."""
    encoder.warm_up()
    stored_alone(Record(None, b"0"))
