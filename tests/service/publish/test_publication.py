"""Frames that are coded at the sender."""

import asyncio

import pytest

from streamcode.codec.records.batch import Record
from streamcode.codec.records.options import RecordOptions
from streamcode.errors import KafkaError
from streamcode.service.publish.file_records import FileRecords
from streamcode.service.publish.publication import Publication, SenderEncoder
from tests.support.kafka import create_topic
from tests.support.rig import reading


async def test_frames_from_two_senders_are_restored_directly_and_through_a_worker(rig):
    await rig.create()
    streams = [
        [[Record(key, reading(10 * n + i)["value"]) for i in range(10)] for n in range(5)]
        for key in (b"a", b"b")
    ]
    publication = Publication(rig.cluster, rig.input, rate=200, encode=RecordOptions())
    await asyncio.gather(*(publication.run(iter(blocks), asyncio.Event()) for blocks in streams))
    direct = await rig.restored(rig.input)
    for blocks in streams:
        values = [record.value for block in blocks for record in block]
        assert [record[3] for record in direct if record[2] == blocks[0][0].key] == values
    await rig.send([b"plain 1"])
    async with rig.worker() as tally:
        await rig.comes_back([*direct, (await rig.sent())[-1]])
    assert (tally.totals["passed_on"], tally.totals["opaque"]) == (10, 0)
    assert tally.totals["samples"] >= 200


def test_a_sender_names_a_field_that_no_record_has(caplog):
    SenderEncoder(RecordOptions(time_field="tiem"), "topic", 0).encode([Record(None, b'{"time":1}')])
    assert "has a field 'tiem'" in caplog.text


async def test_a_time_column_keeps_times_far_ahead_and_their_nanoseconds(rig, topic, tmp_path):
    (tmp_path / "t.csv").write_text("at,flow\n2096-10-02T07:06:40.123456789Z,1\n")

    async def publish(name):
        blocks = FileRecords(str(tmp_path / "t.csv"), time_column="at").blocks()
        await Publication(rig.cluster, name, dated=True).run(blocks, asyncio.Event())

    await publish(rig.input)
    ((*_, value, timestamp, _),) = await rig.sent()
    assert (value, timestamp) == (b'{"at":"2096-10-02T07:06:40.123456789Z","flow":1}', 4_000_000_000_123)
    stamping = await create_topic(rig.address, topic(), config={"message.timestamp.type": "LogAppendTime"})
    with pytest.raises(KafkaError, match="would replace every timestamp"):
        await publish(stamping)
