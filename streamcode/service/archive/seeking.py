"""Finds places in a partition of the frames topic without decoding: its last keyframe, and a range of times.

Kafka's time index cannot serve, since frames are stamped with the time of writing. But the watermarks in
keyframes' keys only grow, so a binary search over offsets finds event times.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from streamcode.codec.records.batch import Record
from streamcode.codec.records.span import Span, span_of
from streamcode.errors import KafkaError
from streamcode.service.frame_keys import SenderKey, Watermark
from streamcode.service.kafka.reader import PartitionReader

_PROBE_BYTES = 64 * 1024
_FIRST_WINDOW = 16


@dataclass
class Tail:
    """The frames of a partition from a keyframe on, or all of them if retention has left no keyframe."""

    start: int
    frames: list[Record] = field(default_factory=list)
    watermark: Watermark = field(default_factory=Watermark)
    topic: str | None = None  # the input that was coded
    last_offset: int | None = None  # in that input


def _is_keyframe(record: Record) -> bool:
    return record.key is not None and SenderKey.unpack(record.key) is None


def _span(reader: PartitionReader, record: Record) -> Span:
    span = None if SenderKey.unpack(record.key) else span_of(record.value or b"")
    if span is None:
        raise KafkaError(
            f"topic {reader.topic!r} holds a record that `serve` did not write "
            f"(partition {reader.partition}, offset {record.offset})"
        )
    return span


async def read_tail(reader: PartitionReader, start: int, end: int) -> Tail:
    """Read backwards from `end`, in windows that double, as far as the last keyframe."""
    frames: list[Record] = []
    window = _FIRST_WINDOW
    while end > start and not (frames and _is_keyframe(frames[0])):
        earlier: list[Record] = []
        async for batch in reader.read(max(start, end - window), end):
            for record in batch.records():
                if _span(reader, record).keyframe:
                    earlier.clear()
                earlier.append(record)
        frames, end, window = earlier + frames, end - window, 2 * window
    tail = Tail(frames[0].offset if frames else start, frames)
    for record in frames:
        span = _span(reader, record)
        if span.keyframe and record.key:
            tail.watermark, tail.topic = Watermark.unpack(record.key), span.topic
        tail.watermark = tail.watermark.after(span)
        tail.last_offset = span.last_offset if span.records else tail.last_offset
    return tail


async def _next_keyframe(reader: PartitionReader, start: int, end: int) -> Record | None:
    async for batch in reader.read(start, end, _PROBE_BYTES):
        if keyframe := next(filter(_is_keyframe, batch.records()), None):
            return keyframe
    return None


async def _bisect(
    reader: PartitionReader, start: int, end: int, reached: Callable[[Watermark], bool]
) -> tuple[int, int]:
    """The last keyframe whose watermark has not `reached`, or `start`, and the first that has, or `end`."""
    low, high = start, end
    while low < high:
        middle = (low + high) // 2
        keyframe = await _next_keyframe(reader, middle, high)
        if keyframe is None:
            high = middle
        elif reached(Watermark.unpack(keyframe.key or b"")):
            high, end = middle, keyframe.offset
        else:
            start, low = keyframe.offset, keyframe.offset + 1
    return start, end


async def seek(
    reader: PartitionReader, start: int, end: int, since: int | None, until: int | None, resume: int = 0
) -> tuple[int, int]:
    """Narrow `start` and `end` to the offsets needed for event times from `since` to `until`, in ms.

    Frames before the offset `resume` are needed only as far back as their keyframe.
    """
    if (since, until) == (None, None) and resume <= start:
        return start, end
    try:
        watermark = (await read_tail(reader, start, end)).watermark
    except KafkaError:  # a sender's own topic, whose keys hold no watermarks
        return start, end
    if watermark.nested:
        return start, end
    if resume > start:
        start = (await read_tail(reader, start, min(resume, end))).start
    if since is not None:
        start, _ = await _bisect(reader, start, end, lambda before: before.latest >= since)
    if until is not None:
        _, end = await _bisect(reader, start, end, lambda before: before.latest - watermark.lateness > until)
    return start, end
