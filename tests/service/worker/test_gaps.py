"""Every input offset is in the frames, or in a gap that is logged, counted and written among them."""

import asyncio
import signal
import struct

import pytest
from aiokafka import AIOKafkaProducer

from streamcode.errors import StreamError
from streamcode.service.frame_keys import Gap, NewGeneration, Watermark, is_keyframe_key
from streamcode.service.kafka import fetching, protocol
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import KEEP_FOR_EVER, leaders
from streamcode.service.kafka.writer import open_writer
from streamcode.service.pipeline import Pipeline, PipelineOptions
from tests.support.kafka import consume, create_topic, delete_before, delete_topic, eventually, move_offset
from tests.support.rig import Rig, reading

COMPACTED = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "100"}


async def archive(rig, records, **options):
    """Run a worker until it has coded so many more records."""
    async with rig.worker(**options) as tally:
        await tally.reaches("records", records)
    return tally


async def begin(rig, records, config=None):
    await rig.create(config=config)
    await rig.send(records)
    await archive(rig, records)
    return await rig.sent()


async def begin_as_the_first_release(rig, records, config=None):
    """Its frames do not say which log they are of, and nor does its group's offset."""
    await rig.create(config=config)
    await rig.send(records)
    await create_topic(rig.address, rig.output, config=KEEP_FOR_EVER)
    pipeline = Pipeline(PipelineOptions(), rig.input)
    async with (
        open_writer(rig.cluster, f"streamcode.{rig.output}.0") as writer,
        rig.cluster.connect() as client,
    ):
        async for batch in PartitionReader(client, rig.input, 0).read(0, records):
            pipeline.add(batch)
        async with writer.transaction(rig.group, rig.input, 0, records):
            await writer.write(rig.output, 0, pipeline.flush()[0])
    return await rig.sent()


async def outline(rig):
    return [(type(note), *note[1:-1]) for note in await rig.notes()]


@pytest.mark.parametrize("moved", [False, True])
async def test_input_that_expired_unread_is_a_gap_wherever_the_groups_offset_is(rig, caplog, moved):
    first = await begin(rig, 100)
    await rig.send(100)
    if moved:
        await move_offset(rig.address, rig.group, rig.input, 200)
    await delete_before(rig.address, rig.input, 130)
    assert (await archive(rig, 70)).totals["gap"] == 30
    assert "lost offsets 100 to 129" in caplog.text
    await rig.send(1)
    assert (await archive(rig, 1)).totals["gap"] == 0
    assert await outline(rig) == [(Gap, 0, 100, 129)]
    assert await rig.decoded() == first + await rig.sent()
    with pytest.raises(StreamError):
        await rig.restored()
    keys = [frame.key for frame in await consume(rig.address, rig.output) if is_keyframe_key(frame.key)]
    assert [Watermark.unpack(key).lost for key in keys] == [0, 30, 30]


async def test_frames_deleted_after_the_input_was_trimmed_leave_a_gap(rig):
    await rig.create()
    await rig.send(300)
    await delete_before(rig.address, rig.input, 20)  # before the archive began, and so no loss
    totals = (await archive(rig, 280)).totals
    assert (totals["gap"], totals["late start"]) == (0, 20)
    await delete_before(rig.address, rig.input, 250)
    await delete_topic(rig.address, rig.output)
    totals = (await archive(rig, 50)).totals
    assert (totals["gap"], totals["late start"]) == (230, 0)
    assert await outline(rig) == [(Gap, 0, 20, 249)]


async def test_frames_deleted_under_an_idle_worker_are_made_again(rig):
    sent = await begin(rig, 20)
    async with rig.worker() as tally:
        await tally.reaches("recovery", 1)
        async with rig.cluster.connect() as client:
            await client.delete_topics([rig.output])
        await tally.reaches("records", 20)
    assert await rig.decoded() == sent


async def test_input_that_expired_before_the_first_frame_is_a_gap(rig):
    await rig.create()
    async with rig.worker() as tally:
        await tally.reaches("recovery", 1)
    await rig.send(30)
    await delete_before(rig.address, rig.input, 10)
    await archive(rig, 20)
    assert await outline(rig) == [(Gap, 0, 0, 9)]


async def test_a_commit_marker_that_expired_is_no_gap(rig):
    await rig.create()
    producer = AIOKafkaProducer(bootstrap_servers=rig.address, transactional_id=rig.input)
    async with producer, producer.transaction():
        await producer.send(rig.input, **reading(0))
    await archive(rig, 1)
    await delete_before(rig.address, rig.input, 2)
    await rig.send(1)
    await archive(rig, 1)
    assert await rig.notes() == []


async def test_an_input_that_is_refilled_while_the_worker_is_frozen(rig):
    await rig.create()
    await rig.send(100)
    with rig.process("--session-timeout", "60") as served:
        await served.reaches("records_total", 100)
        first = await rig.sent()
        served.send_signal(signal.SIGSTOP)
        await delete_topic(rig.address, rig.input)
        await rig.create()
        await rig.send(150)
        served.send_signal(signal.SIGCONT)
        await served.reaches("records_total", 250)
        await served.reaches("generations_total", 1)
    assert await rig.decoded() == first + await rig.sent()
    assert await outline(rig) == [(NewGeneration, 1, 0)]


async def test_a_deleted_input_stays_deleted_and_what_was_seen_of_it_is_accounted_for(rig, monkeypatch):
    fetch, deleted = fetching.fetch, asyncio.Event()

    async def only_the_first_batch(client, node, place, wait, min_bytes):
        if place.topic == rig.input and place.offset == 10:
            await deleted.wait()
        return await fetch(client, node, place._replace(max_bytes=1), wait, min_bytes)

    await rig.create()
    await rig.send(10)
    first = await rig.sent()
    await rig.send(5)
    monkeypatch.setattr(fetching, "fetch", only_the_first_batch)
    async with rig.worker(flush_interval=600) as tally, rig.cluster.connect() as client:
        await tally.reaches("recovery", 1)
        await asyncio.sleep(0.3)
        await delete_topic(rig.address, rig.input)
        deleted.set()
        await eventually(lambda: "there is no topic" in (tally.status.problem or ""))
        assert not await leaders(client, rig.input)
    assert await rig.decoded() == first
    assert await outline(rig) == [(Gap, 0, 10, 14)]


@pytest.mark.parametrize("begun", [begin, begin_as_the_first_release])
async def test_a_compacted_input_that_was_made_anew(rig, begun):
    first = await begun(rig, 100, {"cleanup.policy": "compact"})
    await delete_topic(rig.address, rig.input)
    await rig.create(config=COMPACTED)
    await rig.send([{"key": b"once", "value": b"1"}, *map(reading, range(150))])
    await asyncio.sleep(0.2)
    await rig.send(1)  # closes the segment

    async def compacted():
        return len(await rig.sent()) < 10

    await eventually(compacted)
    await archive(rig, len(await rig.sent()))
    assert await rig.decoded() == first + await rig.sent()
    assert await outline(rig) == [(NewGeneration, 1, 0)]


@pytest.mark.parametrize("begun", [begin, begin_as_the_first_release])
async def test_fetches_that_come_back_empty_change_nothing(rig, monkeypatch, begun):
    fetch, asked = fetching.fetch, set()

    async def slow_to_read(client, node, place, wait, min_bytes):
        answer = await fetch(client, node, place, wait, min_bytes)
        asked.symmetric_difference_update({place[:5]})
        return answer._replace(data=b"") if place[:5] in asked else answer

    await begun(rig, 100)
    await rig.send(10)
    monkeypatch.setattr(fetching, "fetch", slow_to_read)
    await archive(rig, 10)
    assert await rig.decoded() == await rig.sent()
    assert await rig.notes() == []


async def test_brokers_without_topic_ids_are_judged_by_the_last_record(rig, monkeypatch):
    monkeypatch.setattr(protocol, "_offered", lambda api, versions: False)
    await begin(rig, 10)
    await rig.send(5)
    await archive(rig, 5)
    first = await rig.sent()
    await delete_topic(rig.address, rig.input)
    await rig.create()
    await rig.send(30)
    await archive(rig, 30)
    assert await rig.decoded() == first + await rig.sent()


def cut_log(kafka, topic, offset):
    """Drop the batches from `offset` on, as a power cut does to what was not yet on disk."""
    (path,) = (kafka.folder / "log" / f"{topic}-0").glob("*.log")
    data, at = path.read_bytes(), 0
    while (header := struct.unpack_from(">qi", data, at))[0] < offset:
        at += 12 + header[1]
    path.write_bytes(data[:at])


async def test_a_log_that_lost_its_tail_and_grew_again(kafka, topic, tmp_path):
    """One restart serves a worker that is stopped meanwhile, one that runs, and one whose log is whole."""
    stopped, running, whole = rigs = [Rig(kafka, topic(), tmp_path) for _ in range(3)]
    for rig in rigs:
        await rig.create()
        await rig.send(50)
        await rig.send(50)
    await archive(stopped, 100)
    before = [await rig.sent() for rig in rigs]
    async with running.worker() as tally, whole.worker() as undisturbed:
        await tally.reaches("records", 100)
        await undisturbed.reaches("records", 100)
        kafka.kill()
        try:
            cut_log(kafka, stopped.input, 50)
            cut_log(kafka, running.input, 50)
        finally:
            await asyncio.to_thread(kafka.start)
        for rig in rigs:
            await rig.send(80)
        await tally.reaches("records", 180)
        await undisturbed.reaches("records", 180)
    await archive(stopped, 80)
    for rig, sent in zip(rigs, before, strict=True):
        assert await rig.decoded() == sent + (await rig.sent())[-80:]
        assert await outline(rig) == ([] if rig is whole else [(NewGeneration, 1, 50)])
