"""The topics that a worker accepts."""

import pytest

from streamcode.errors import KafkaError
from tests.support.kafka import create_topic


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
