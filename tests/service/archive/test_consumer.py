"""`sc.Consumer`: restarts, rebalances and gaps."""

import asyncio
from itertools import islice

import pytest

import streamcode as sc
from streamcode.errors import KafkaError
from streamcode.service.frame_keys import Gap
from tests.support.archive import fill, frames_of, note_record, plant, records_of, write
from tests.support.kafka import eventually


async def test_a_group_goes_on_after_the_last_record_committed_even_inside_a_frame(rig, topic):
    records, group = records_of(plant(300)), topic()
    await fill(rig, frames_of(records))

    def take(count, commit=True):
        with sc.Consumer(rig.output, kafka=rig.address, group=group, until_end=True) as consumer:
            taken = list(islice(consumer, count))
            if commit:
                consumer.commit()
        return taken

    assert take(125) == records[:125]
    assert take(50, commit=False) == records[125:175]
    assert take(7) == records[125:132]
    assert take(18) == records[132:150]
    assert take(1000) == records[150:]
    assert take(1000) == []


async def test_members_share_partitions_and_take_over_from_each_other(rig, topic):
    records, group = records_of(plant(300)), topic()
    frames = frames_of(records)
    await fill(rig, frames[:4], frames[:4])
    seen = {0: [], 1: []}

    async def member(taken):
        async with sc.Consumer(rig.output, kafka=rig.address, group=group) as consumer:
            taken.append(consumer)
            async for record in consumer:
                seen[consumer.partition].append(record)
                taken.append(record)
                if record.offset % 30 == 29:
                    await consumer.commit()

    async def committed(count):
        await eventually(lambda: min(map(len, seen.values())) >= count)
        await asyncio.gather(*(each[0].commit() for each, task in members if not task.done()))

    first, second = [], []
    members = [(first, asyncio.create_task(member(first)))]
    await committed(120)
    members.append((second, asyncio.create_task(member(second))))
    await eventually(lambda: second and second[0]._leases)
    for number in seen:
        await write(rig, frames[4:8], number)
    await committed(240)
    assert (len(first), len(second)) == (1 + 360, 1 + 120)
    members[0][1].cancel()
    await asyncio.wait([members[0][1]])
    for number in seen:
        await write(rig, frames[8:], number)
    await committed(300)
    members[1][1].cancel()
    await asyncio.wait([members[1][1]])
    assert seen == {0: records, 1: records}


async def test_a_gap_is_raised_in_its_place_and_iterating_again_goes_on(rig):
    records = records_of(plant(200))
    gap = note_record(Gap("plant", 0, 60, 99, "retention"))
    await fill(rig, [*frames_of(records[:60]), gap, *frames_of(records[100:])])
    taken = []
    with sc.Consumer(rig.output, rig.address, until_end=True) as consumer:
        with pytest.raises(sc.StreamError, match="offsets 60 to 99"):
            taken += consumer
        assert (taken, list(consumer)) == (records[:60], records[100:])
    with sc.Consumer(rig.output, rig.address, until_end=True, allow_gaps=True) as consumer:
        assert len(list(consumer)) == 160


async def test_a_missing_topic_or_one_of_records_is_an_error(rig, topic):
    await rig.create()
    await rig.send(3)
    for name, words in {rig.output: "no topic", rig.input: "holds no frames"}.items():
        with pytest.raises(KafkaError, match=words), sc.Consumer(name, rig.address, topic()) as consumer:
            next(consumer)
