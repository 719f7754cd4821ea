"""What can happen to topics and brokers. Each test ends by comparing the restored records with the input."""

import asyncio
import random
import time
import uuid
from types import SimpleNamespace

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewPartitions
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.protocol.admin import DeleteGroupsRequest

from streamcode.codec.records.options import RecordOptions
from streamcode.errors import KafkaError
from streamcode.service.kafka import failures
from streamcode.service.kafka.topics import KEEP_FOR_EVER, leaders, topic_config
from streamcode.service.worker import partition
from tests.support.kafka import administering, consume, create_topic, delete_before, eventually
from tests.support.rig import reading


async def forget_offsets(rig):
    async with rig.cluster.connect() as client:
        answer = await client.send(None, DeleteGroupsRequest([rig.group]))
    assert answer.results[0][1] == 0


async def test_the_broker_is_down_for_longer_than_requests_are_retried(rig, kafka, monkeypatch, caplog):
    await rig.create(2)
    await rig.send(100)
    async with rig.worker(flush_interval=2) as tally:
        await tally.reaches("records", 100)
        assert tally.status.problem is None
        await rig.send(100)  # read, but not yet committed
        await asyncio.sleep(0.6)
        kafka.kill()
        try:
            with monkeypatch.context() as hurried:  # so that the retries run out within a second
                hurried.setattr(failures, "time", SimpleNamespace(monotonic=lambda: 30 * time.monotonic()))
                await eventually(lambda: caplog.text.count("will be recovered") >= 2)
            await eventually(lambda: "out of reach" in tally.status.problem)
        finally:
            await asyncio.to_thread(kafka.start)
        await rig.send(100)
        await rig.comes_back()
        await eventually(lambda: tally.status.problem is None)
        assert tally.totals["records"] == 300


async def test_a_rejected_frame_commits_nothing(rig):
    await rig.create()
    async with rig.worker() as tally:
        await rig.send(10)
        await tally.reaches("records", 10)
        config = {**KEEP_FOR_EVER, "max.message.bytes": "2000"}
        async with administering(rig.address) as admin:
            await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, rig.output, config)])
            await asyncio.sleep(0.5)
            await rig.send([random.Random(0).randbytes(9000)])
            await tally.reaches("abort", 1)
            offsets = await admin.list_consumer_group_offsets(rig.group)
        assert offsets[TopicPartition(rig.input, 0)].offset == tally.totals["records"] == 10
        await rig.comes_back()  # recovery reads the new limit, and cuts the frame into pieces


async def test_a_long_recovery_causes_no_rebalance_and_survives_one(rig, monkeypatch):
    recover = partition.recover

    async def slowly(*arguments):
        await asyncio.to_thread(time.sleep, 3)
        return await recover(*arguments)

    monkeypatch.setattr(partition, "recover", slowly)
    await rig.create(3)
    async with rig.load(), rig.worker(session_timeout=2) as first:
        await first.reaches("recovery", 3)
        assert first.totals["rebalance"] == 1
        async with rig.worker(session_timeout=2) as second:
            await second.reaches("rebalance", 1)
            monkeypatch.undo()
            async with rig.worker(session_timeout=2) as third:  # joins while the second recovers
                await third.reaches("records", 1)
                assert not second.totals["recovery"] or second.totals["rebalance"] > 1
    async with rig.worker():
        await rig.comes_back()


async def test_coding_that_outlasts_the_session_timeout_causes_no_rebalance(rig, monkeypatch):
    """Kernels are compiled before a worker joins. This stands for any that were not."""
    flush = partition.Pipeline.flush
    monkeypatch.setattr(partition.Pipeline, "flush", lambda self: time.sleep(3) or flush(self))
    await rig.create()
    await rig.send(10)
    async with rig.worker(session_timeout=2) as tally:
        await rig.comes_back()
    assert tally.totals["rebalance"] == 1


async def test_a_field_that_no_record_has_is_named(rig, caplog):
    await rig.create()
    await rig.send(10)
    async with rig.worker(records=RecordOptions(series_fields=("n",), time_field="tiem")):
        await rig.comes_back()
    assert "has a field 'tiem'" in caplog.text
    assert "has a field 'n'" not in caplog.text


async def test_one_then_three_then_one_workers(rig):
    await rig.create(6)
    async with rig.worker() as first:
        async with rig.load():
            await first.reaches("records", 100)
            async with rig.worker() as second, rig.worker() as third:
                await eventually(
                    lambda: [len(each.status.lag) for each in (first, second, third)] == [2, 2, 2]
                )
                await second.reaches("records", 100)
                await third.reaches("records", 100)
            await eventually(lambda: len(first.status.lag) == 6)
        await rig.comes_back()


async def test_input_that_is_transactional_and_ends_in_an_aborted_batch(rig):
    await rig.create()
    async with AIOKafkaProducer(bootstrap_servers=rig.address, transactional_id=rig.input) as producer:
        for number, keep in enumerate([True, False, True, False]):
            await producer.begin_transaction()
            await producer.send_and_wait(rig.input, **reading(number))
            await (producer.commit_transaction() if keep else producer.abort_transaction())
    for _ in range(2):
        async with rig.worker() as tally, administering(rig.address) as admin:
            await eventually(lambda tally=tally: tally.status.lag == {0: 0})
            await rig.comes_back()

            async def all_committed(admin=admin):
                return [
                    each.offset for each in (await admin.list_consumer_group_offsets(rig.group)).values()
                ] == [8]

            await eventually(all_committed)
    assert [record[1] for record in await rig.restored()] == [0, 4]


async def test_compacted_input(rig):
    await rig.create(
        config={"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "100"}
    )
    await rig.send([{"key": b"once", "value": b"1"}, *map(reading, range(50))])
    await asyncio.sleep(0.2)
    await rig.send(1)  # closes the segment

    async def compacted():
        return len(await rig.sent()) < 10

    await eventually(compacted)
    async with rig.worker() as tally:
        await rig.comes_back()
        await eventually(lambda: tally.status.lag == {0: 0})
    assert not tally.totals["gap"]


@pytest.mark.parametrize("offsets", ["expired", "moved back"])
async def test_work_resumes_after_the_last_frame(rig, offsets):
    await rig.create()
    await rig.send(100)
    async with rig.worker() as tally:
        await tally.reaches("records", 100)
    if offsets == "expired":
        await forget_offsets(rig)
    else:
        async with AIOKafkaConsumer(bootstrap_servers=rig.address, group_id=rig.group) as consumer:
            consumer.assign([TopicPartition(rig.input, 0)])
            await consumer.commit({TopicPartition(rig.input, 0): 3})
    await rig.send(50)
    async with rig.worker() as tally:
        await rig.comes_back()
    assert tally.totals["records"] == 50


@pytest.mark.parametrize("later", [5, 200])
async def test_an_input_topic_that_was_made_anew_is_coded_from_its_start(rig, later):
    await rig.create()
    await rig.send(100)
    async with rig.worker():
        await rig.comes_back(first := await rig.sent())
    async with administering(rig.address) as admin, rig.cluster.connect() as client:
        await admin.delete_topics([rig.input])

        async def gone():
            return not await leaders(client, rig.input) and not await admin.list_consumer_group_offsets(
                rig.group
            )

        await eventually(gone)
    await rig.create()
    await rig.send(later)
    async with rig.worker() as tally:
        await tally.reaches("records", later)
    assert await rig.restored(lacking="was replaced") == first + await rig.sent()


async def test_frames_do_not_expire_with_old_event_times(rig):
    await rig.create(config={"retention.ms": "-1"})
    await rig.send([{**reading(number), "timestamp_ms": 10**12 + number} for number in range(10)])
    async with rig.worker(), rig.cluster.connect() as client:
        await rig.comes_back()
        config = await topic_config(client, rig.output)
    assert config["retention.ms"] == config["retention.bytes"] == "-1"
    assert all(time.time() - frame.timestamp / 1000 < 600 for frame in await consume(rig.address, rig.output))


async def test_one_sample_then_silence(rig):
    await rig.create()
    async with rig.worker(flush_interval=1) as tally:
        await tally.reaches("recovery", 1)
        await rig.send(1)
        await rig.comes_back()
        await asyncio.sleep(1.5)
    (sample,), (frame,) = await consume(rig.address, rig.input), await consume(rig.address, rig.output)
    assert frame.timestamp - sample.timestamp < 3000  # loose, for a busy machine; the benchmark measures it
    assert await rig.stored_bytes(rig.output) == tally.totals["frame_bytes"]  # and idling writes nothing


async def test_a_quiet_partition_waits_for_more_and_a_busy_one_does_not(rig):
    await rig.create()
    async with rig.worker(quiet=600) as tally:
        await rig.send(1)
        await tally.reaches("records", 1)
        await rig.send(3)
        await asyncio.sleep(1)
        assert (tally.totals["records"], tally.status.lag) == (1, {0: 3})
        await rig.send(1000)
        await tally.reaches("records", 500)
    await rig.comes_back()


async def test_series_past_the_limit_are_evicted_and_no_record_is_lost(rig):
    await rig.create()
    async with rig.worker(records=RecordOptions(max_series=100)) as tally:
        for wave in range(4):
            await rig.send([reading(80 * wave + number % 80, 10**6) for number in range(400)])
            await rig.send([{"key": uuid.uuid4().hex.encode(), "value": b'{"v":1.5}'} for _ in range(200)])
            await tally.reaches("records", 600 * (wave + 1))
        await rig.comes_back()
    assert tally.totals["evictions"]


async def test_the_frames_decode_from_the_oldest_surviving_keyframe(rig):
    await rig.create()
    for _ in range(2):
        async with rig.worker() as tally:
            for commit in range(1, 4):
                await rig.send(10)
                await tally.reaches("records", 10 * commit)
    await rig.comes_back(sent := await rig.sent())
    await delete_before(rig.address, rig.output, 1)
    await delete_before(rig.address, rig.input, 60)
    assert await rig.restored(lacking="keyframe") == sent[30:]


async def test_a_partition_added_to_the_input_is_taken_up(rig):
    await rig.create()
    async with rig.worker() as tally, administering(rig.address) as admin:
        await tally.reaches("recovery", 1)
        await admin.create_partitions({rig.input: NewPartitions(2)})
        await tally.reaches("recovery", 2)
        await rig.send([{**reading(number), "partition": number % 2} for number in range(10)])
        await rig.comes_back()


async def test_another_input_cannot_write_into_the_same_frames(rig, topic):
    await rig.create()
    await rig.send(5)
    async with rig.worker():
        await rig.comes_back(sent := await rig.sent())
    rig.input = await create_topic(rig.address, topic())
    await rig.send(5)
    with pytest.raises(KafkaError, match="holds the frames of"):
        async with rig.worker() as tally:
            await asyncio.wait([tally.task])
    assert await rig.restored() == sent


async def test_a_deleted_frames_topic_is_made_anew_from_the_input(rig):
    await rig.create()
    await rig.send(20)
    async with rig.worker():
        await rig.comes_back()
    async with administering(rig.address) as admin, rig.cluster.connect() as client:
        await admin.delete_topics([rig.output])

        async def gone():
            return not await leaders(client, rig.output)

        await eventually(gone)
    async with rig.worker():
        await rig.comes_back()
