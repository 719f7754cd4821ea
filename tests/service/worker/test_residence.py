import math
import re
from pathlib import Path

import pytest

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.service.worker import residence
from tests.support.rig import reading


def batch(start):
    return Batch.of([Record(*reading(n, 200).values(), n, n) for n in range(start, start + 2000)])


def test_parking_changes_no_frame_and_no_report():
    parked, plain = RecordEncoder(stream=1), RecordEncoder(stream=1)
    parked.park()
    for start, keyframe in ((0, False), (2000, False), (4000, True), (6000, False)):
        ours, theirs = (each.encode(batch(start), keyframe) for each in (parked, plain))
        parked.park()
        parked.park()
        assert ours.frames == theirs.frames
        assert ours.samples.value.tolist() == theirs.samples.value.tolist()
        assert ours.describe(int(ours.by_series.series[-1])).name == "sensor-199"


@pytest.mark.skipif(not Path("/proc").exists(), reason="reads memory from /proc")
def test_parking_gives_memory_back():
    def resident():
        return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    encoders = [RecordEncoder() for _ in range(10)]
    for each in encoders:
        each.encode(batch(0))
    before = resident()
    for each in encoders:
        each.park()
    assert before - resident() > 2000 * len(encoders)


def test_those_that_fit_or_commit_often_stay():
    home, third = residence.Residence(), residence.ALLOWANCE_BYTES // 3
    for _ in range(2):
        assert [home.keeps(n, third, math.inf) for n in range(5)] == [True] * 3 + [False] * 2
    assert home.keeps(4, third, 0.1)
    home.release(4)
    home.release(0)
    assert home.keeps(3, third, math.inf)


async def test_records_come_back_from_partitions_that_are_parked_at_every_commit(rig, monkeypatch):
    monkeypatch.setattr(residence.Residence, "keeps", lambda *_: False)
    await rig.create(2)
    async with rig.worker() as tally:
        for total in (300, 600, 900):
            await rig.send(300)
            await tally.reaches("records", total)
    await rig.comes_back()
    assert tally.totals["keyframes"] == 2
