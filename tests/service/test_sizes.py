"""The sizes that savings are measured against."""

import pytest

from streamcode.codec.records.batch import Batch, Record
from streamcode.service.kafka.writer import open_writer
from streamcode.service.sizes import Sizer
from tests.support.kafka import create_topic
from tests.support.rig import reading


async def test_sizes_agree_with_the_broker(rig):
    await rig.create()
    records = [
        Record(**reading(n), timestamp=10**12 + 70 * n, headers=[("h", b"1")] * (n % 2)) for n in range(1024)
    ]
    for topic, compression in ((rig.input, None), (await create_topic(rig.address, rig.output), "zstd")):
        async with open_writer(rig.cluster, compression=compression) as writer:
            await writer.write(topic, 0, records)
    as_they_are, with_zstd = Sizer().measure(Batch.of(records))
    assert as_they_are == await rig.stored_bytes(rig.input)
    assert with_zstd == pytest.approx(await rig.stored_bytes(rig.output), rel=0.05)
