"""Brings live forecasts from their last snapshot up to the present, by taking the steps since again.

The samples come from the frames, where the frames of one transaction have offsets in a row, since a marker
follows each transaction. Others' forecasts come from their topic, at the offsets that the journal gives.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from aiokafka import errors

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.report import Report
from streamcode.errors import StreamError
from streamcode.service.frame_keys import NOTE_KEY, is_keyframe_key
from streamcode.service.kafka.client import Client
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.live.engine import Live
from streamcode.service.live.journal import Entry, Written
from streamcode.service.live.messages import Offered
from streamcode.service.live.samples import Samples
from streamcode.service.sizes import MARKER_BYTES, stored_alone

log = logging.getLogger("streamcode")


async def replay(live: Live, frames: PartitionReader, start: int, end: int) -> None:
    """Take the steps that `live` lacks. The partition's `frames` lie from `start` to `end`."""
    anchor, forecasts = live.state.anchor, _Forecasts(frames.client, live)
    if not anchor.time:  # nothing was saved, or only by a release that kept the samples in its journal
        return
    decoder, lost = _Decoder(), anchor.frames_topic != frames.topic_id or end < anchor.end
    if not lost:
        lost = start > anchor.end + 1  # a marker follows the frames
        async for records in _transactions(frames, max(start, anchor.keyframe), end):
            size = MARKER_BYTES + sum(map(stored_alone, records))
            keyframe = any(is_keyframe_key(record.key) for record in records)
            written = Written(records[0].offset, records[-1].offset + 1, size, keyframe)
            new = written.end > anchor.end
            samples = await asyncio.to_thread(decoder.samples_of, records, new)
            for entry in live.backlog.up_to(written) if new else ():
                own = (samples, size) if entry.end == written.end else (None, 0)
                lost |= entry.sampled and own[0] is None
                await asyncio.to_thread(live.replay, entry, own[0], await forecasts.of(entry), own[1])
    for entry in live.backlog.rest():
        await asyncio.to_thread(live.replay, entry, None, await forecasts.of(entry))
    if lost:
        log.error("GAP: %s has lost frames that live forecasts had learnt from and scored.", frames)
    if forecasts.lost:
        text = "GAP: %d forecasts that partition %d had read are gone from their topic, and from its totals."
        log.error(text, forecasts.lost, frames.partition)
    if lost or forecasts.lost:
        live.journal.snapshot_next()


async def _transactions(frames: PartitionReader, start: int, end: int) -> AsyncIterator[list[Record]]:
    records: list[Record] = []
    async for batch in frames.read(start, end):
        for record in batch.records():
            if records and record.offset != records[-1].offset + 1:
                yield records
                records = []
            if record.key != NOTE_KEY:
                records.append(record)
    if records:
        yield records


class _Decoder:
    def __init__(self) -> None:
        self._decoder: RecordDecoder | None = None

    def samples_of(self, frames: list[Record], wanted: bool) -> Samples | None:
        """Decode the `frames` of a transaction, and give their samples if those are `wanted` and readable."""
        reports = []
        for frame in frames:
            if is_keyframe_key(frame.key) and (frame is frames[0] or not self._decoder):
                self._decoder = RecordDecoder()  # it may be the first of another worker
            try:
                if self._decoder:
                    reports.append(self._decoder.decode(frame.value or b""))
            except StreamError:
                self._decoder = None
        if not wanted or len(reports) < len(frames):
            return None
        batch, parts = (
            Batch.join([each.batch for each in reports]),
            [part for each in reports for part in each.parts],
        )
        return Samples.of_report(Report(batch, parts=parts))


@dataclass
class _Forecasts:
    """Reads the forecast topic forwards, for entry after entry."""

    client: Client
    live: Live
    lost: int = 0
    _sources: dict[int, tuple[AsyncIterator[Batch] | None, deque[Record]]] = field(default_factory=dict)

    async def of(self, entry: Entry) -> list[Offered]:
        found = []
        for partition, first, last, count in entry.ranges:
            if partition not in self._sources:
                self._sources[partition] = await self._open(partition, first), deque()
            batches, ahead = self._sources[partition]
            while batches and not (ahead and ahead[-1].offset >= last):
                if (batch := await anext(batches, None)) is None:
                    break
                ahead.extend(batch.records())
            self.lost += count
            while ahead and ahead[0].offset <= last:
                if (record := ahead.popleft()).offset >= first:
                    found.append(Offered(record.value, record.timestamp, partition, record.offset))
                    self.lost -= 1
        return found

    async def _open(self, partition: int, first: int) -> AsyncIterator[Batch] | None:
        state = self.live.state
        reader = PartitionReader(self.client, state.settings.forecast_input or "", partition)
        try:
            topic = await self.client.describe(reader.topic)
        except errors.TopicAuthorizationFailedError:  # it is no longer the forecast topic
            return None
        if topic.id != state.anchor.forecast_topic or partition not in topic.leaders:
            return None
        start, end = await reader.bounds()
        return reader.read(max(start, first), end)
