"""Restoring to another topic, exactly once."""

import asyncio
import random

import pytest
from aiokafka import AIOKafkaProducer

from streamcode.errors import KafkaError, OptionError
from streamcode.service.archive.record_filter import RecordFilter
from streamcode.service.archive.restore import Restoration
from streamcode.service.archive.to_topic import group_of
from tests.support.archive import fill, frames_of, plant, records_of
from tests.support.kafka import consume, create_topic, delete_topic, eventually
from tests.support.rig import ODD, plain, reading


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
        await rig.restore(copy)
        await eventually(copied)
        stopping = asyncio.Event()
        task = asyncio.create_task(Restoration(rig.cluster, rig.output, copy, follow=True).run(stopping))
        await rig.send(50)
        await eventually(copied)
        stopping.set()
        await task
    assert tally.totals["keyframes"] == 2
    with pytest.raises(OptionError, match="holds records"):  # another filter would repeat some of them
        await rig.restore(copy, series=("s*",))


async def test_a_record_too_large_for_the_copy_names_the_limit(rig, topic):
    await rig.create()
    await rig.send([random.Random(1).randbytes(5000)])
    async with rig.worker():
        await rig.comes_back()
    copy = await create_topic(rig.address, topic(), config={"max.message.bytes": "2000"})
    with pytest.raises(KafkaError, match=r"2,000 bytes.*max\.message\.bytes"):
        await rig.restore(copy)


async def test_a_new_copy_that_holds_only_an_aborted_start_is_filled_from_the_beginning(rig, topic):
    await rig.create()
    await rig.send(10)
    async with rig.worker():
        await rig.comes_back()
    copy = topic()
    await rig.restore(copy)
    await delete_topic(rig.address, copy)
    await create_topic(rig.address, copy)
    async with AIOKafkaProducer(bootstrap_servers=rig.address, transactional_id=copy) as producer:
        await producer.begin_transaction()
        await producer.send_and_wait(copy, b"never committed")
        await producer.abort_transaction()
    await rig.restore(copy)
    assert len(await consume(rig.address, copy)) == 10


def test_a_restore_that_the_first_release_began_is_found_under_its_group():
    wanted = RecordFilter(("pump*",), since=1_792_915_200_000)
    assert group_of("kept", "copy", wanted) == "streamcode-restore.kept.copy.9430beac"


async def test_the_copy_is_compressed_and_keeps_timestamps_far_ahead(rig, restore, topic):
    records = [record._replace(timestamp=4 * 10**12 + record.offset) for record in records_of(plant(3000))]
    await fill(rig, frames_of(records, 1000))
    assert (await restore("--to-topic", copy := topic())).status == 0
    assert [each.timestamp for each in await consume(rig.address, copy)] == [
        each.timestamp for each in records
    ]
    assert await rig.stored_bytes(copy) < sum(len(record.value) for record in records) / 3
    for setting, value in {
        "message.timestamp.type": "LogAppendTime",
        "message.timestamp.after.max.ms": "1",
    }.items():
        other = await create_topic(rig.address, topic(), config={setting: value})
        done = await restore("--to-topic", other)
        assert done.status == 1 and setting in done.said
        assert not await consume(rig.address, other)
