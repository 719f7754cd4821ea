"""Finds the input offset where a partition's work resumes, and whether the input is still the same log.

The last frame or note says where, since the group's offset may have expired or been reset. The topic's id
tells a topic that was made anew, and leader epochs a log that lost its tail.
"""

import asyncio
import logging

from streamcode.codec.records.batch import Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.service.events import Event, Observer
from streamcode.service.frame_keys import NewGeneration
from streamcode.service.frame_tail import Origin, Tail
from streamcode.service.kafka.group import committed_offset
from streamcode.service.kafka.protocol import NO_ID
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import topic_config
from streamcode.service.worker.checkpoint import Checkpoint

log = logging.getLogger("streamcode")

# Nothing in Kafka tells a first start from one after the frames and the group's offsets were both deleted.
_LATE_START = (
    "A new archive of %s begins at offset %d, as the earlier records have expired. "
    "If this topic was served before, its frames and its group's offsets have been deleted."
)


async def recover(
    source: PartitionReader, tail: Tail, expired: bool, group: str, observer: Observer
) -> tuple[Checkpoint, NewGeneration | None]:
    """Return where to resume, and the note to write first if offsets now name other records.

    Args:
        source: The input partition.
        tail: Its frames, read after the last owner was fenced.
        expired: Whether retention has deleted frames.
        group: The workers' group.
        observer: Is told if an archive begins later than its input did.
    """
    start, end = await source.bounds()
    await source.fetch(end)  # unlike the bounds, this names the topic by its id, so the id is not a stale one
    committed, metadata = await committed_offset(source.client, group, source.topic, source.partition)
    saved = Checkpoint.of_commit(committed, metadata)
    origin = Origin(source.topic_id or NO_ID)
    if tail.covered is not None:
        found = _from_frames(tail, tail.covered, saved)
    elif saved and expired:
        found = saved
    else:
        first = _first_owed(start, committed, saved, origin, expired)
        if first == start > 0 and committed is None:
            log.warning(_LATE_START, source, start)
            observer.happened(Event.LATE_START, start)
        return Checkpoint(first, first, first, origin), None

    if NO_ID in (found.origin.topic_id, origin.topic_id):
        replaced = await _looks_replaced(source, start, end, found.covered, tail, committed)
    else:
        replaced = found.origin.topic_id != origin.topic_id
    if replaced:
        resume, cause = 0, f"it was made anew; the earlier one had been read up to offset {found.position}"
    else:
        origin = origin.after(found.origin.epochs)
        resume = await source.common_end(origin.epochs, found.position)
        if not origin.epochs:
            resume = min(resume, await source.high_watermark())
        if resume >= found.covered:
            return found._replace(position=resume, origin=origin.before(resume)), None
        cause = f"it lost its tail, which had been read up to offset {found.position}"
    note = NewGeneration(source.topic, found.watermark.generation + 1, resume, cause)
    return Checkpoint(resume, resume, min(resume, found.first), origin.before(resume), found.watermark), note


def _from_frames(tail: Tail, covered: int, saved: Checkpoint | None) -> Checkpoint:
    found = Checkpoint(covered, covered, saved.first if saved else 0, tail.origin, tail.watermark)
    if saved and saved.covered == covered and (saved.watermark == tail.watermark or not tail.has_keyframe):
        return saved  # the same commit, and it knows of any markers since
    return found


def _first_owed(
    start: int, committed: int | None, saved: Checkpoint | None, origin: Origin, expired: bool
) -> int:
    """Where to begin in a partition without frames. What lies between there and `start` is a gap."""
    if committed is None:
        return start  # nothing shows that an archive was ever begun
    if saved:
        return saved.first if saved.origin.topic_id == origin.topic_id else 0
    return min(committed, start) if expired else 0


async def _looks_replaced(
    source: PartitionReader, start: int, end: int, covered: int, tail: Tail, committed: int | None
) -> bool:
    """Without topic ids: whether the last record that was coded is no longer the one at its offset."""
    if covered > await source.high_watermark():
        return True
    if not tail.has_keyframe or not start < covered <= end:
        return False
    coded = await asyncio.to_thread(_last_record, tail.frames)
    if not coded or coded[0].offset != covered - 1:
        return False
    present = [record async for batch in source.read(covered - 1, covered, 1) for record in batch.records()]
    if present or "compact" not in (await topic_config(source.client, source.topic))["cleanup.policy"]:
        return present != coded
    # Compaction may have taken it. But Kafka deletes a group's offsets with their topic.
    return committed is None or committed < covered


def _last_record(frames: list[Record]) -> list[Record]:
    decoder = RecordDecoder()
    for frame in frames:
        batch = decoder.decode(frame.value or b"").batch
    return batch.cut(len(batch) - 1, len(batch)).records()
