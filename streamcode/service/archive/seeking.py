"""Finds places in a partition of the frames topic without decoding: its last keyframe, and a range of times.

Kafka's time index cannot serve, since frames are stamped with the time of writing. But the watermarks in
keyframes' keys only grow, so a binary search over offsets finds event times.
"""

import math
from collections.abc import Callable

from streamcode.codec.frames import Frame, parse
from streamcode.codec.records.batch import Record
from streamcode.codec.versions import FormatVersion
from streamcode.errors import KafkaError, StreamError
from streamcode.service.archive.findings import Findings
from streamcode.service.archive.record_filter import RecordFilter
from streamcode.service.frame_keys import Gap, Watermark, is_keyframe_key, note_of
from streamcode.service.frame_tail import Tail, frame_span
from streamcode.service.kafka.reader import PartitionReader

_PROBE_BYTES = 64 * 1024


def _is_keyframe(record: Record) -> bool:
    return is_keyframe_key(record.key)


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
        last = (await Tail.read(reader, start, end)).watermark
        if last.nested:
            return [(start, end)]
        if resume > start:
            start = (await Tail.read(reader, start, min(resume + 1, end))).start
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
        start, _ = await _bisect(reader, start, end, lambda at: frame_span(reader, at).first_offset > low)
    if high is not None and not last.generation:
        _, end = await _bisect(reader, start, end, lambda at: frame_span(reader, at).first_offset >= high)
    return start, end


async def find_gaps(reader: PartitionReader, start: int, end: int, findings: Findings) -> None:
    """Tell `findings` of every note, reading only between keyframes whose sums of the notes differ."""

    def noted(watermark: Watermark) -> int:
        return watermark.lost + watermark.generation

    try:
        total, seen = noted((await Tail.read(reader, start, end)).watermark), 0
        while seen < total and start < end:
            low, start = await _bisect(reader, start, end, lambda at: noted(_watermark(at)) > seen)  # noqa: B023
            async for batch in reader.read(low, start):
                for record in batch.records():
                    if isinstance(note := note_of(record.key, record.value), Gap):
                        findings.gap(reader.partition, record.offset, note)
                    elif note:
                        findings.generation(reader.partition, record.offset, note)
            if keyframe := await _next_keyframe(reader, start, end):
                seen = noted(_watermark(keyframe))
                findings.lost_before(reader.partition, keyframe.offset, _watermark(keyframe).lost)
    except (KafkaError, StreamError):  # as in `seek`, which then has every frame read
        return
