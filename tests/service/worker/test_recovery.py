"""Events after which a worker could resume at the wrong place, or never commit again."""

from aiokafka import AIOKafkaProducer

from streamcode.service.kafka.topics import KEEP_FOR_EVER
from streamcode.service.live.options import LiveOptions
from streamcode.service.worker.topics import STATE_CONFIG
from tests.support.kafka import consume, create_topic, delete_topic, eventually, move_offset, produce
from tests.support.rig import reading


async def archive(rig, records):
    await rig.create()
    await rig.send(records)
    async with rig.worker():
        await rig.comes_back(sent := await rig.sent())
    return sent


async def test_offsets_that_were_moved_forward_skip_nothing(rig):
    await archive(rig, 100)
    await rig.send(50)
    await move_offset(rig.address, rig.group, rig.input, 140)
    async with rig.worker() as tally:
        await tally.reaches("records", 1)
    assert await rig.restored() == await rig.sent()


async def test_a_new_input_whose_offsets_were_reset_is_coded_from_its_start(rig):
    first = await archive(rig, 10)
    await delete_topic(rig.address, rig.input)
    await rig.create()
    await rig.send(30)
    await move_offset(rig.address, rig.group, rig.input, 0)
    async with rig.worker() as tally:
        await tally.reaches("records", 1)
    assert await rig.restored(lacking="was replaced") == first + await rig.sent()


async def test_a_new_input_with_a_commit_marker_at_the_last_offset_is_coded_from_its_start(rig):
    first = await archive(rig, 2)
    await delete_topic(rig.address, rig.input)
    await rig.create()
    async with AIOKafkaProducer(bootstrap_servers=rig.address, transactional_id=rig.input) as producer:
        for number in range(3):
            async with producer.transaction():
                await producer.send(rig.input, **reading(number))
    async with rig.worker() as tally:
        await tally.reaches("records", 1)
    assert await rig.restored(lacking="was replaced") == first + await rig.sent()


async def test_an_input_that_is_made_anew_under_a_running_worker(rig):
    await rig.create()
    await rig.send(10)
    async with rig.worker() as tally:
        await rig.comes_back(first := await rig.sent())
        await delete_topic(rig.address, rig.input)
        await rig.send(30)  # the broker creates it again
        await tally.reaches("records", 11)
    assert await rig.restored(lacking="was replaced") == first + await rig.sent()


async def test_live_state_is_cut_to_the_limit_of_its_own_topic(rig):
    await rig.create()
    await create_topic(rig.address, rig.output, config=KEEP_FOR_EVER)
    await create_topic(
        rig.address, f"{rig.output}.state", config=STATE_CONFIG | {"max.message.bytes": "4096"}
    )
    await rig.send([reading(number, series=200) for number in range(2000)])
    async with rig.worker(live=LiveOptions(forecast_output=f"{rig.input}.forecasts")) as tally:
        await eventually(lambda: tally.totals["records"] or tally.totals["abort"])
        assert not tally.totals["abort"]
        await rig.comes_back()


async def test_a_new_input_whose_offsets_were_moved_to_its_end_is_coded_from_its_start(rig):
    first = await archive(rig, 10)
    await delete_topic(rig.address, rig.input)
    await rig.create()
    await rig.send(30)
    await move_offset(rig.address, rig.group, rig.input, 30)
    async with rig.worker() as tally:
        await tally.reaches("records", 30)
    assert await rig.restored(lacking="was replaced") == first + await rig.sent()


async def test_frames_that_expire_get_several_keyframes_within_their_retention(rig):
    await rig.create()
    await create_topic(rig.address, rig.output, config={"retention.ms": "5000"})
    async with rig.worker(allow_expiry=True) as tally, rig.load():
        await eventually(lambda: tally.totals["keyframes"] >= 3, 30)


async def test_a_forecast_topic_that_was_made_anew_does_not_stop_the_frames(rig):
    rivals = await create_topic(rig.address, f"{rig.input}.rivals")
    live = LiveOptions(forecast_input=rivals)

    async def answered(count):
        return len(await consume(rig.address, live.score_topic)) == count

    await rig.create()
    await produce(rig.address, rivals, [b"no forecast"] * 3)
    async with rig.worker(live=live):
        await eventually(lambda: answered(3))
    await delete_topic(rig.address, rivals)
    await create_topic(rig.address, rivals)
    await produce(rig.address, rivals, [b"nor this"])
    await rig.send(10)
    async with rig.worker(live=live):
        await rig.comes_back()
        await eventually(lambda: answered(4))
