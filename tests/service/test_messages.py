"""Records as producers really send them, and the choice of series and times."""

import asyncio
import json
import random
import uuid

import pytest

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.options import RecordOptions
from streamcode.errors import OptionError, StreamError
from streamcode.service.archive.decoding import Choice, Receiver
from streamcode.service.archive.restore import Restoration
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.writer import open_writer
from streamcode.service.publish.publication import Publication
from streamcode.service.sizes import Sizer
from tests.support.kafka import consume, create_topic, eventually
from tests.support.rig import plain, reading

MODELLED = [
    b"disk,host=gw7,path=/data free=81264640i,used_percent=63.2 1767349200000000000",
    b'{"fields":{"temp":21},"name":"env","tags":{"room":"b2"},"timestamp":1767349200}',
    b'{"fields":{"temp":21.5},"name":"env","tags":{"room":"b2"},"timestamp":1767349210}',
    rb'{"topic":"tele/p4/SENSOR","payload":"{\"Time\":\"2026-10-25T02:30:00\",\"Factor\":1.00}"}',
    b'{"s":"ETHUSDT","p":"3120.45000000","q":"0.01200000","T":1767349200123}',
    b"{'EHZ', 1767349200.250, 16402, 16377, 16455}",
    b"21.37",
]
ODD = [
    *(
        b"Offline",
        b'{"a":1,"a":2}',
        b"1727000000.123456789",
        b"1e-400",
        b"NaN",
        b"007",
        b'{"a":1}{"a":2}',
        b"",
    ),
    *(b'{"id":"%s","v":1}' % str(uuid.UUID(int=7**n)).encode() for n in range(30, 45)),
    b"\0\0\0\0\x07\x06foo\x9a\x99\x99\x99\x99\x99\xf1?",
    {"key": b"gone", "value": None},
    {"key": b"", "value": b"1", "headers": [("trace", b"\xff\0"), ("trace", None), ("é", b"")]},
    {"key": b"\x89SC\x01" + bytes(10), "value": b"looks like a sender's frame"},
]


@pytest.mark.parametrize("compression", [None, "gzip", "snappy", "lz4", "zstd"])
async def test_every_record_comes_back(rig, compression):
    await rig.create(config={"message.timestamp.type": "LogAppendTime"} if compression == "lz4" else None)
    await rig.send(MODELLED * 20, compression_type=compression)
    async with rig.worker() as tally:
        await tally.reaches("records", 20 * len(MODELLED))
        assert tally.totals["opaque"] == 0
        await rig.send(ODD * 3, compression_type=compression)
        await rig.comes_back()


async def test_a_record_at_the_brokers_size_limit(rig):
    await rig.create()
    largest = random.Random(0).randbytes(1_048_588 - 72)
    await rig.send([b"1", largest, b"2"], max_request_size=2 << 20)
    async with rig.worker():
        await rig.comes_back()


async def test_sizes_agree_with_the_broker(rig):
    await rig.create()
    records = [
        Record(**reading(n), timestamp=10**12 + 70 * n, headers=[("h", b"1")] * (n % 2)) for n in range(1024)
    ]
    for topic, compression in ((rig.input, None), (await create_topic(rig.address, rig.output), "zstd")):
        async with open_writer(rig.cluster, compression=compression) as writer:
            await writer.write(topic, 0, records)
    as_they_are, with_zstd = Sizer().measure(Batch.of(records))
    assert as_they_are == await rig.stored_bytes(rig.input)
    assert with_zstd == pytest.approx(await rig.stored_bytes(rig.output), rel=0.05)


async def test_a_time_range_is_found_by_seeking_even_with_late_records(rig, monkeypatch):
    await rig.create()
    times = [1_700_000_000 + n - (25 if n % 50 == 49 else 0) for n in range(800)]
    options = RecordOptions(time_field="t", series_fields=("id",))
    async with rig.worker(flush_interval=0.01, keyframe_interval=1e-6, records=options) as tally:
        for start in range(0, 800, 20):
            values = [{"id": "ab"[n % 2], "t": times[n], "v": n} for n in range(start, start + 20)]
            await rig.send([json.dumps(value).encode() for value in values])
            await tally.reaches("records", start + 20)
    await rig.comes_back(sent := await rig.sent())

    decoded, receive = [], Receiver.receive
    monkeypatch.setattr(
        Receiver, "receive", lambda self, frame: decoded.append(frame) or receive(self, frame)
    )
    for since, until in ((0, 30), (370, 425), (424, 425), (790, 900), (-50, 0)):
        since, until = 1_700_000_000 + since, 1_700_000_000 + until
        decoded.clear()
        wanted = [record for record, time in zip(sent, times, strict=True) if since <= time < until]
        assert await rig.restored(since=1000 * since, until=1000 * until) == wanted
        assert len(decoded) < 12
    assert await rig.restored(series=("b*",)) == sent[1::2]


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
    assert tally.totals["values"] >= 200


async def test_restoring_to_a_topic_follows_live_and_goes_on_where_it_stopped(rig, topic):
    await rig.create(2)
    copy = topic()

    async def copied():
        def without_offsets(records):
            return [(partition, *rest) for partition, _, *rest in records]

        found = [plain(record.partition, record) for record in await consume(rig.address, copy)]
        return without_offsets(found) == without_offsets(await rig.sent())

    async with rig.worker() as tally:
        await rig.send([*ODD, *map(reading, range(50))])
        await rig.comes_back()
        await Restoration(rig.cluster, rig.output, copy, Choice(), False, asyncio.Event()).run()
        await eventually(copied)
        following = Restoration(rig.cluster, rig.output, copy, Choice(), True, asyncio.Event())
        task = asyncio.create_task(following.run())
        await rig.send(50)
        await eventually(copied)
        following.stopping.set()
        await task
    assert tally.totals["keyframes"] == 2
    with pytest.raises(OptionError, match="holds records"):  # another choice would repeat some of them
        await Restoration(rig.cluster, rig.output, copy, Choice(("s*",)), False, asyncio.Event()).run()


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
        await Restoration(rig.cluster, damaged, keep, Choice(), False, asyncio.Event()).run()
    assert offsets == [*range(10), *range(30, 60)]
    assert "offset 1" in caplog.text
