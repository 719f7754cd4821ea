"""Records in; frames and counts out, for one partition.

It gathers fetched batches until a flush, codes them as one, decides when a keyframe is due, and gives each
keyframe its watermark. It imports nothing of Kafka, so `serve`, `estimate` and `demo` run the same code.
"""

import logging
import time
from dataclasses import dataclass, field, replace
from typing import Self

from streamcode.codec.records import encoder
from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.span import span_of
from streamcode.errors import OptionError
from streamcode.service.events import Commit
from streamcode.service.frame_keys import Watermark, senders_in
from streamcode.service.sizes import MARKER_BYTES, Sizer, stored_alone

log = logging.getLogger("streamcode")

# A commit's fixed cost is negligible at these sizes, and coding one takes a few dozen milliseconds.
FULL_RECORDS = 1 << 16
FULL_BYTES = 4 << 20
# Recovery and seeking read from a keyframe, so keyframes must not be far apart in bytes either.
KEYFRAME_BYTES = 64 << 20


@dataclass(frozen=True)
class PipelineOptions:
    """`flush_interval` is the longest that a record waits, and `keyframe_interval` a keyframe, in seconds."""

    records: RecordOptions = field(default_factory=RecordOptions)
    flush_interval: float = 5.0
    keyframe_interval: float = 6 * 3600.0

    def __post_init__(self) -> None:
        for name in ("flush_interval", "keyframe_interval"):
            if not 0 < getattr(self, name) < float("inf"):
                raise OptionError(f"--{name.replace('_', '-')} is a number of seconds above 0")

    def within(self, frame_bytes: int, keyframe_seconds: float) -> Self:
        """These options, with frames no larger and keyframes no rarer than a topic allows."""
        records = replace(self.records, max_frame_bytes=min(self.records.max_frame_bytes, frame_bytes))
        return replace(self, records=records, keyframe_interval=min(self.keyframe_interval, keyframe_seconds))


class Pipeline:
    """Its first frame is a keyframe, so it needs nothing of the pipeline before it but its `watermark`.

    `topic` and `partition` are the input's. The size under zstd is measured on one byte in `sampling`.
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
        self._watermark = watermark or Watermark()
        self._sizer = Sizer(sampling)
        self._waiting: list[Batch] = []
        self._waiting_bytes = self._waiting_records = 0
        self._keyframe_time = time.monotonic()
        self._bytes_since_keyframe = 0
        self._fields_checked = False

    @property
    def full(self) -> bool:
        return self._waiting_records >= FULL_RECORDS or self._waiting_bytes >= FULL_BYTES

    def add(self, batch: Batch) -> None:
        if len(batch):
            self._waiting.append(batch)
            self._waiting_records += len(batch)
            self._waiting_bytes += batch.nbytes

    def flush(self) -> tuple[list[Record], Commit]:
        """Code all that waits. Return the records for the frames topic, and what they amount to."""
        if not self._waiting:
            return [], Commit(self._partition)
        batch = Batch.join(self._waiting)
        self._waiting, self._waiting_bytes, self._waiting_records = [], 0, 0
        senders = senders_in(batch).values()
        if senders and not self._watermark.nested:
            self._watermark, self._keyframe_time = self._watermark._replace(nested=True), float("-inf")
        old = time.monotonic() - self._keyframe_time >= self._options.keyframe_interval
        coded = self._encoder.encode(batch, keyframe=old or self._bytes_since_keyframe >= KEYFRAME_BYTES)
        if not self._fields_checked:
            self._fields_checked = True
            warn_of_unmatched(self._encoder, self._partition)
        frames = [self._as_record(frame) for frame in coded.frames]
        input_bytes, zstd_bytes = self._sizer.measure(batch)
        return frames, Commit(
            self._partition,
            records=len(batch),
            samples=coded.sample_count + sum(sender.samples for sender in senders),
            opaque=max(0, coded.opaque - len(senders)),
            passed_on=len(senders),
            evictions=coded.evictions,
            frames=len(frames),
            keyframes=coded.keyframes,
            live_series=self._encoder.live_series,
            input_bytes=input_bytes,
            zstd_bytes=zstd_bytes,
            frame_bytes=MARKER_BYTES + sum(map(stored_alone, frames)),
            coded=coded,
        )

    def _as_record(self, frame: bytes) -> Record:
        span = span_of(frame)
        assert span is not None
        if span.keyframe:
            self._keyframe_time, self._bytes_since_keyframe = time.monotonic(), 0
        key = self._watermark.pack() if span.keyframe else None
        self._watermark = self._watermark.after(span)
        self._bytes_since_keyframe += len(frame)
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
