"""Finds the input offset where a partition's work resumes.

The last frame says where, since the group's committed offset may have expired or been reset. That offset
serves only to tell whether the input is still the same log.
"""

import asyncio
import logging

from streamcode.codec.records.batch import Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.errors import KafkaError
from streamcode.service.archive.seeking import Tail, read_tail
from streamcode.service.frame_keys import Watermark
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import topic_config

log = logging.getLogger("streamcode")


async def recover(source: PartitionReader, frames: PartitionReader, group: str) -> tuple[int, Watermark]:
    """Return the next input offset, and the watermark so far. The last owner must be fenced already."""
    frames_start, frames_end = await frames.bounds()
    tail = await read_tail(frames, frames_start, frames_end)
    if tail.topic not in (None, source.topic):
        raise KafkaError(f"topic {frames.topic!r} holds the frames of {tail.topic!r}; name another output")
    start, end = await source.bounds()
    committed = await source.committed(group)
    if tail.last_offset is None:
        # The group's offset counts only if there were frames, and retention has taken them since.
        return (min(committed, end) if committed is not None and frames_start else start), tail.watermark
    resume = tail.last_offset + 1
    # Kafka deletes a group's offsets with their topic, so one that agrees with the frames vouches for it.
    vouched = (
        committed is not None
        and committed >= resume
        and not await source.holds_records(max(resume, start), min(committed, end))
    )
    if not vouched and (resume > end or await _was_replaced(source, start, tail)):
        log.warning("%s has been deleted and made anew; coding it from its start.", source)
        return start, tail.watermark
    if resume > end:
        raise KafkaError(
            f"{source} ends at offset {end}, but offsets up to {resume} were read: it has lost records. "
            "Go on with a new --output"
        )
    # The group's offset may pass over only what is gone: markers, or a gap that was already counted.
    return max(resume, min(committed or 0, start)), tail.watermark


async def _was_replaced(source: PartitionReader, start: int, tail: Tail) -> bool:
    """Whether the last record that was coded is no longer the one at its offset."""
    if tail.last_offset is None or tail.last_offset < start or tail.topic is None:
        return False
    present = (await source.fetch(tail.last_offset, max_bytes=1)).batch.cut(0, 1).records()
    if not present or present[0].offset != tail.last_offset:
        return "compact" not in (await topic_config(source.client, source.topic))["cleanup.policy"]
    return present != await asyncio.to_thread(_last_record, tail.frames)


def _last_record(frames: list[Record]) -> list[Record]:
    decoder = RecordDecoder()
    for frame in frames:
        batch = decoder.decode(frame.value or b"").batch
    return batch.cut(len(batch) - 1, len(batch)).records()
