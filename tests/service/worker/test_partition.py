"""Records as producers really send them come back exactly."""

import random

import pytest

from tests.support.rig import MODELLED, ODD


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
