"""Finds places in a partition of the frames topic without decoding: its last keyframe, and a range of times.

Kafka's time index cannot serve, since frames are stamped with the time of writing. But the watermarks in
keyframes' keys only grow, so a binary search over offsets finds event times.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from streamcode.codec.frames import Frame, parse
from streamcode.codec.records.batch import Record
from streamcode.codec.records.span import Span, span_of
from streamcode.codec.versions import FormatVersion
from streamcode.errors import KafkaError, StreamError
from streamcode.service.archive.findings import Findings
from streamcode.service.archive.record_filter import RecordFilter
from streamcode.service.frame_keys import NOTE_KEY, Gap, SenderKey, Watermark, is_keyframe_key, note_of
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
    return is_keyframe_key(record.key)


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
                if record.key != NOTE_KEY and _span(reader, record).keyframe:
                    earlier.clear()
                earlier.append(record)
        frames, end, window = earlier + frames, end - window, 2 * window
    tail = Tail(frames[0].offset if frames else start, frames)
    for record in frames:
        if note := note_of(record.key, record.value):
            tail.watermark = tail.watermark.after_note(note)
            continue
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
    reader: PartitionReader, start: int, end: int, reached: Callable[[Record], bool]
) -> tuple[int, int]:
    """The last keyframe that has not `reached`, or `start`, and the first that has, or `end`."""
    low, high = start, end
    while low < high:
        middle = (low + high) // 2
        keyframe = await _next_keyframe(reader, middle, high)
        if keyframe is None:
            high = middle
        elif reached(keyframe):
            high, end = middle, keyframe.offset
        else:
            start, low = keyframe.offset, keyframe.offset + 1
    return start, end


def _watermark(keyframe: Record) -> Watermark:
    return Watermark.unpack(keyframe.key or b"")


def _is_indexed(keyframe: Record) -> bool:
    """Whether its frames' spans can be trusted.

    Format version 1 dated a record by its timestamp if it was opaque or its time was spelt unusually, and
    took 20261025 for an epoch. Its offsets could also start again with no note.
    """
    frame = parse(keyframe.value or b"")
    return isinstance(frame, Frame) and frame.key is not None and frame.key.version > FormatVersion.V1


async def seek(
    reader: PartitionReader, start: int, end: int, wanted: RecordFilter, resume: int = 0
) -> list[tuple[int, int]]:
    """The ranges of offsets, from `start` up to `end`, that may hold what is `wanted`.

    Frames before the offset `resume` are needed only as far back as their keyframe.
    """
    if not (wanted.by_time or wanted.by_offset or resume > start):
        return [(start, end)]
    try:
        last = (await read_tail(reader, start, end)).watermark
        if last.nested:
            return [(start, end)]
        if resume > start:
            start = (await read_tail(reader, start, min(resume + 1, end))).start
        first, indexed = await _next_keyframe(reader, start, end), start
        if first is None or not (wanted.by_time or wanted.by_offset):
            return [(start, end)]
        if not _is_indexed(first):
            _, indexed = await _bisect(reader, start, end, _is_indexed)
        low, high = await _narrow(reader, indexed, end, wanted, last)
    except (KafkaError, StreamError):  # a sender's own topic, whose keys hold no watermarks, or damage
        return [(start, end)]
    if indexed == start:
        return [(low, high)]
    return [(start, high)] if low == indexed else [(start, indexed), (low, high)]


async def _narrow(
    reader: PartitionReader, start: int, end: int, wanted: RecordFilter, last: Watermark
) -> tuple[int, int]:
    """`last` is the watermark at the partition's end."""
    since, until, low, high = wanted.since, wanted.until, wanted.since_offset, wanted.until_offset
    if since is not None:
        start, _ = await _bisect(reader, start, end, lambda at: _watermark(at).latest >= math.floor(since))
    if until is not None:
        _, end = await _bisect(reader, start, end, lambda at: _watermark(at).latest - last.lateness > until)
    if low is not None and not last.generation:
        start, _ = await _bisect(reader, start, end, lambda at: _span(reader, at).first_offset > low)
    if high is not None and not last.generation:
        _, end = await _bisect(reader, start, end, lambda at: _span(reader, at).first_offset >= high)
    return start, end


async def find_gaps(reader: PartitionReader, start: int, end: int, findings: Findings) -> None:
    """Tell `findings` of every gap, reading only between keyframes whose counts of lost offsets differ."""
    try:
        total, lost = (await read_tail(reader, start, end)).watermark.lost, 0
        while lost < total and start < end:
            low, start = await _bisect(reader, start, end, lambda at: _watermark(at).lost > lost)  # noqa: B023
            async for batch in reader.read(low, start):
                for record in batch.records():
                    if isinstance(note := note_of(record.key, record.value), Gap):
                        findings.gap(reader.partition, record.offset, note)
            if keyframe := await _next_keyframe(reader, start, end):
                lost = _watermark(keyframe).lost
                findings.lost_before(reader.partition, keyframe.offset, lost)
    except (KafkaError, StreamError):  # as in `seek`, which then has every frame read
        return
