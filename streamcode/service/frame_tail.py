"""Reads the end of a partition of the frames topic, without decoding: how far it has got, and in which log.

A worker resumes from there, and a reader finds there the sums that seeking needs.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from streamcode.codec.records.batch import Record
from streamcode.codec.records.span import Span, span_of
from streamcode.codec.wire import Cursor, varint
from streamcode.errors import KafkaError
from streamcode.service.frame_keys import Gap, Note, SenderKey, Watermark, is_keyframe_key, note_of
from streamcode.service.kafka.log_format import Epochs
from streamcode.service.kafka.protocol import NO_ID
from streamcode.service.kafka.reader import PartitionReader

ORIGIN_HEADER = "streamcode-origin"
ORIGIN_BYTES = 160  # the most that the header adds to a record
_MOST_EPOCHS = 8
_FIRST_WINDOW = 16


class Origin(NamedTuple):
    """Identifies the log that offsets refer to, as far as the brokers say."""

    topic_id: bytes = NO_ID
    epochs: Epochs = ()

    def after(self, epochs: Epochs) -> Self:
        """With the `epochs` of further batches."""
        last = self.epochs[-1][0] if self.epochs else -1
        return self._replace(epochs=(*self.epochs, *(e for e in epochs if e[0] > last))[-_MOST_EPOCHS:])

    def before(self, offset: int) -> Self:
        return self._replace(epochs=tuple(each for each in self.epochs if each[1] < offset))

    def pack(self) -> bytes:
        numbers = len(self.epochs), *(number for epoch in self.epochs for number in epoch)
        return self.topic_id + b"".join(map(varint, numbers))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        cursor = Cursor(packed)
        topic_id = bytes(cursor.take(len(NO_ID)))
        return cls(topic_id, tuple((cursor.varint(), cursor.varint()) for _ in range(cursor.varint())))


@dataclass
class Tail:
    """What a partition of the frames topic says from its last keyframe on, or in all if it has none."""

    start: int  # the offset of the first of those records
    frames: list[Record] = field(default_factory=list)
    topic: str | None = None  # the input that was coded
    covered: int | None = None
    origin: Origin = field(default_factory=Origin)
    watermark: Watermark = field(default_factory=Watermark)

    @property
    def has_keyframe(self) -> bool:
        return bool(self.frames) and is_keyframe_key(self.frames[0].key)

    @classmethod
    async def read(cls, reader: PartitionReader, start: int, end: int) -> Self:
        """Read backwards from `end`, in windows that double, as far as the last keyframe."""
        records: list[Record] = []
        window = _FIRST_WINDOW
        while end > start and not (records and is_keyframe_key(records[0].key)):
            earlier: list[Record] = []
            async for batch in reader.read(max(start, end - window), end):
                for record in batch.records():
                    content = content_of(reader, record)
                    if isinstance(content, Span) and content.keyframe:
                        earlier.clear()
                    earlier.append(record)
            records, end, window = earlier + records, end - window, 2 * window
        tail = cls(records[0].offset if records else start)
        for record in records:
            tail = tail._after(record, content_of(reader, record))
        return tail

    def _after(self, record: Record, content: Span | Note) -> Self:
        packed = dict(record.headers).get(ORIGIN_HEADER)
        origin = Origin.unpack(packed) if packed else self.origin
        watermark = Watermark.unpack(record.key or b"") if is_keyframe_key(record.key) else self.watermark
        if isinstance(content, Span):
            self.frames.append(record)
            covered = content.last_offset + 1 if content.records else self.covered
            watermark = watermark.after(content)
        else:
            covered = content.last + 1 if isinstance(content, Gap) else content.first
            watermark = watermark.after_note(content)
        topic = content.topic or self.topic
        return replace(self, topic=topic, covered=covered, origin=origin, watermark=watermark)


def content_of(reader: PartitionReader, record: Record) -> Span | Note:
    """What a record of the frames topic holds. Anything that a worker did not write is refused."""
    return note_of(record.key, record.value) or frame_span(reader, record)


def frame_span(reader: PartitionReader, record: Record) -> Span:
    """The span of a worker's frame. Anything else is refused."""
    found = None if SenderKey.unpack(record.key) else span_of(record.value or b"")
    if found is None:
        raise KafkaError(
            f"topic {reader.topic!r} holds a record that `serve` did not write "
            f"(partition {reader.partition}, offset {record.offset})"
        )
    return found
