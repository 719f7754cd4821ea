"""`verify` on frames that are right, and on each way in which they can be wrong."""

import json

import pytest

from streamcode.service.frame_keys import Gap, NewGeneration, Watermark
from tests.support.archive import fill, frames_of, note_record, plant, records_of, trim, write
from tests.support.kafka import create_topic

RECORDS = records_of(plant(200))


@pytest.fixture
def verify(rig, command):
    async def run(records, frames, start=0):
        await rig.create(config={"retention.ms": "-1"})
        await write(rig, records, topic=rig.input)
        await trim(rig, rig.input, start)
        await fill(rig, frames)
        done = await command("verify", "--input", rig.input, "--frames", rig.output, "--wait", 0, "--json")
        (found,) = json.loads(done.out)["partitions"][0]["compared"]
        return done.status, found["counts"], found["may_expire_before"]

    return run


async def test_what_the_input_still_holds_is_the_same(verify):
    assert await verify(RECORDS, frames_of(RECORDS), 45) == (0, {"same": 155}, 200)


@pytest.mark.parametrize(
    "change", [{"value": b"1"}, {"key": b""}, {"timestamp": 5}, {"headers": [("a", b"")]}]
)
async def test_one_record_differs(verify, change):
    records = [*RECORDS[:77], RECORDS[77]._replace(**change), *RECORDS[78:]]
    assert await verify(records, frames_of(RECORDS)) == (1, {"same": 199, "different": 1}, 77)


async def test_records_are_missing_or_not_yet_coded(verify):
    frames = frames_of(RECORDS[:50] + RECORDS[55:190])
    assert await verify(RECORDS, frames) == (1, {"same": 185, "missing": 5, "waiting": 10}, 50)


async def test_a_known_gap_has_a_status_of_its_own(verify, command, rig):
    frames = [
        *frames_of(RECORDS[:30]),
        note_record(Gap("plant", 0, 30, 99, "retention")),
        *frames_of(RECORDS[100:]),
    ]
    assert await verify(RECORDS, frames, 100) == (3, {"same": 100}, 200)
    assert "offsets 30 to 99 of plant" in (await command("verify", "--frames", rig.output)).out


async def test_only_the_last_generation_is_compared(verify):
    frames = [
        *frames_of(records_of(plant(300, start=5))),
        note_record(NewGeneration("plant", 1, 0, "made anew")),
    ]
    frames += frames_of(RECORDS, watermark=Watermark(generation=1))
    assert await verify(RECORDS, frames) == (3, {"same": 200}, 200)


async def test_a_partition_with_no_frames_at_all(rig, command):
    await rig.create(2)
    await rig.send([{"value": b"1", "partition": 1}])
    await create_topic(rig.address, rig.output)
    done = await command("verify", "--input", rig.input, "--frames", rig.output)
    assert done.status == 1 and f"{rig.input}/1, offsets 0 to 0: 1 record(s) have no copy yet" in done.out
