"""The topics that a worker accepts."""

import random

import pytest

from streamcode.errors import KafkaError
from streamcode.service.kafka.topics import KEEP_FOR_EVER, partition_count
from streamcode.service.worker.member import check_topics
from streamcode.service.worker.settings import Settings
from tests.support.kafka import create_topic, delete_topic, eventually, produce
from tests.support.rig import reading


@pytest.mark.parametrize(
    ("config", "allow_expiry", "cause"),
    [
        ({"cleanup.policy": "compact", "retention.ms": "-1"}, True, "compacted"),
        ({}, False, "retention.ms"),
        ({"retention.ms": "-1", "retention.bytes": "1000000"}, False, "retention.bytes"),
    ],
)
async def test_a_frames_topic_that_would_lose_frames_is_refused(rig, config, allow_expiry, cause):
    await rig.create()
    await create_topic(rig.address, rig.output, config=config)
    with pytest.raises(KafkaError, match=cause):
        async with rig.worker(allow_expiry=allow_expiry):
            pass


async def test_a_frames_topic_may_expire_if_asked_and_gets_enough_partitions(rig):
    await rig.create(3)
    await create_topic(rig.address, rig.output)
    await rig.send(30)
    async with rig.worker(allow_expiry=True):
        await rig.comes_back()


@pytest.mark.parametrize("records", [0, 10])
async def test_a_second_service_is_refused_before_it_fences_or_writes(rig, topic, records):
    await rig.create(3)
    await rig.send([{**reading(number), "partition": 2} for number in range(records)])
    intruder = await create_topic(rig.address, topic(), 4)
    await produce(rig.address, intruder, map(reading, range(40)))
    async with rig.worker() as tally:
        await tally.reaches("recovery", 3)
        await tally.reaches("records", records)
        with pytest.raises(KafkaError, match=f"holds the frames of {rig.input!r}"):
            await check_topics(Settings(rig.cluster, intruder, rig.output))
        await rig.send(30)
        await rig.comes_back()
    assert tally.totals["recovery"] == 3
    async with rig.cluster.connect() as client:
        assert await partition_count(client, rig.output) == 3


async def test_a_deleted_frames_topic_belongs_to_nobody(rig, topic):
    await rig.create()
    await check_topics(Settings(rig.cluster, await create_topic(rig.address, topic()), rig.output))
    await delete_topic(rig.address, rig.output)
    await rig.send(5)
    async with rig.worker():
        await rig.comes_back()


@pytest.mark.parametrize("codec", ["snappy", "gzip"])
async def test_incompressible_frames_fit_a_topic_that_the_broker_compresses(rig, codec):
    await rig.create()
    config = KEEP_FOR_EVER | {"compression.type": codec, "max.message.bytes": "500000"}
    await create_topic(rig.address, rig.output, config=config)
    await rig.send([random.Random(0).randbytes(900_000)])
    async with rig.worker() as tally:
        await eventually(lambda: tally.totals["records"] or tally.totals["abort"])
        assert not tally.totals["abort"]
        await rig.comes_back()


async def test_a_limit_on_retained_bytes_holds_several_keyframes(rig):
    await rig.create()
    await create_topic(rig.address, rig.output, config={"retention.bytes": "200000"})
    await rig.send([random.Random(number).randbytes(1000) for number in range(200)])
    async with rig.worker(allow_expiry=True) as tally:
        await tally.reaches("records", 200)
    assert tally.totals["keyframes"] >= 5
