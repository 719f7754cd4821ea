"""Frames that cannot be decoded."""

import pytest

from streamcode.codec.records.batch import Record
from streamcode.codec.records.options import RecordOptions
from streamcode.errors import StreamError
from streamcode.service.archive import decoding
from streamcode.service.archive.decoding import Findings, PartitionDecoder
from streamcode.service.archive.record_filter import RecordFilter
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.writer import open_writer
from streamcode.service.publish.publication import SenderEncoder
from tests.support.kafka import create_topic


async def test_a_lost_frame_is_an_error_and_the_rest_is_restored(rig, topic, caplog):
    await rig.create()
    for _ in range(2):
        async with rig.worker() as tally:
            for commit in range(1, 4):
                await rig.send(10)
                await tally.reaches("records", 10 * commit)
    await rig.comes_back()
    damaged, offsets = await create_topic(rig.address, topic()), []
    async with rig.cluster.connect() as client, open_writer(rig.cluster) as writer:
        frames = (await PartitionReader(client, rig.output, 0).fetch(0)).batch.records()
        await writer.write(damaged, 0, [frames[0], *frames[2:]])
    keep = lambda part: offsets.extend(part.batch.offsets.tolist())  # noqa: E731
    with pytest.raises(StreamError, match="could not be decoded"):
        await rig.restore(keep, damaged)
    assert offsets == [*range(10), *range(30, 60)]
    assert "offset 1" in caplog.text


def test_a_sender_that_lost_its_decoder_is_a_fault(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_SENDERS", 1)
    first, second = (SenderEncoder(RecordOptions(), "topic", 0) for _ in range(2))
    findings = Findings()
    decoder = PartitionDecoder("topic", 0, RecordFilter(), findings)
    for sender in (first, second, first):
        (frame,) = sender.encode([Record(b"key", b"1")])
        list(decoder.decode(frame))
    assert findings.faults == 1
