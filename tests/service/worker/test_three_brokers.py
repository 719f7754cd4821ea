"""A cluster whose topics are replicated, and whose leaders change."""

import asyncio
from dataclasses import replace

import pytest

from streamcode.errors import KafkaError
from streamcode.service.kafka.topics import KEEP_FOR_EVER, Durability, durability
from streamcode.service.live.options import LiveOptions
from streamcode.service.worker.member import check_topics
from streamcode.service.worker.settings import Settings
from tests.support.chaos import Chaos
from tests.support.kafka import create_topic
from tests.support.rig import Rig

pytestmark = pytest.mark.broker
SAFE = {"min.insync.replicas": "2"}


@pytest.fixture
def rig(brokers, topic, tmp_path):
    return Rig(brokers, topic(), tmp_path)


async def test_frames_and_state_are_created_as_durable_as_the_input(rig):
    await rig.create(2, SAFE, replicas=3)
    settings = Settings(
        rig.cluster, rig.input, rig.output, live=LiveOptions(forecast_output=f"{rig.input}.out")
    )
    await check_topics(settings)
    async with rig.cluster.connect() as client:
        for name in (rig.output, settings.state_topic):
            assert await durability(client, name) == Durability(3, 2, clean=True)


async def test_a_restored_topic_is_created_as_durable_as_the_frames(rig):
    await rig.create(1, SAFE, replicas=3)
    await check_topics(Settings(rig.cluster, rig.input, rig.output))
    await rig.restore(f"{rig.input}.copy")
    async with rig.cluster.connect() as client:
        assert await durability(client, f"{rig.input}.copy") == Durability(3, 2, clean=True)


@pytest.mark.parametrize(
    ("replicas", "config", "cause"),
    [
        (1, {}, "a replication factor of 1, not 3"),
        (3, {}, "min.insync.replicas=1, not 2"),
        (3, SAFE | {"unclean.leader.election.enable": "true"}, "unclean"),
    ],
)
async def test_a_weaker_topic_is_refused_unless_it_is_named(rig, replicas, config, cause):
    await rig.create(1, SAFE, replicas=3)
    await create_topic(rig.address, rig.output, 1, KEEP_FOR_EVER | config, replicas)
    settings = Settings(rig.cluster, rig.input, rig.output, allow_weaker=("another",))
    with pytest.raises(KafkaError, match=f"{cause}.*--allow-weaker {rig.output}"):
        await check_topics(settings)
    await check_topics(replace(settings, allow_weaker=(rig.output,)))


async def test_work_starts_while_a_broker_that_has_just_died_is_still_listed(rig, brokers):
    await rig.create(3, SAFE, replicas=3)
    await rig.send(90)
    sent = await rig.sent()
    brokers[0].kill()
    try:
        await rig.cluster.check()
        async with rig.worker() as tally:
            await tally.reaches("records", 90)
        await rig.restore(f"{rig.input}.copy")
    finally:
        await asyncio.to_thread(brokers[0].start)
    assert await rig.restored() == sent


async def test_kills_freezes_and_changes_of_leader_under_load(rig, brokers, tmp_path):
    chaos = Chaos(rig, brokers, tmp_path / "workers.log", seed=1)
    assert await chaos.run(3)
    assert set(chaos.dealt) == {"broker kills", "worker kills", "worker freezes"}
