import asyncio
import logging
import math
import re
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.search.records.parking import Footprint
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.pipeline import Pipeline, PipelineOptions
from streamcode.service.worker import residence, supervisor, turns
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
        each.encode(noisy(0, 30))
    before = resident()
    for each in encoders:
        each.park()
    assert before - resident() > 1000 * len(encoders)


def noisy(start, rounds, series=40):
    """Eight fields that each earn a channel."""
    noise = np.random.default_rng(start).integers(0, 99, (rounds, series, 8))
    rows = (noise + 1000 * np.arange(series)[:, None]).reshape(-1, 8).tolist()
    first, row_text = start * series, b",".join([b"%d"] * 8)
    return Batch.of(
        [Record(b"%d" % (n % series), row_text % tuple(row), n, n) for n, row in enumerate(rows, first)]
    )


async def crowd(megabytes, series, commits=2):
    """Commit in rotation, checking the budget and the records. Return the pipelines and their keyframes."""
    options = PipelineOptions(RecordOptions(keyframe_samples=0))  # which keeps channels that do not pay
    home, pipelines = residence.Residence(megabytes), [Pipeline(options) for _ in series]
    decoders, keyframes = [RecordDecoder() for _ in series], [0] * len(series)
    for number, pipeline in enumerate(pipelines):
        home.admit(number, pipeline)
    for start in range(0, 80 * commits, 80):
        for number, pipeline in enumerate(pipelines):
            pipeline.add(sent := noisy(start, 80, series[number]))
            frames, commit = pipeline.flush()
            await home.settle(number)
            assert sum(each.footprint.held for each in pipelines) <= megabytes * 1e6
            decoded = [decoders[number].decode(frame.value).batch for frame in frames]
            assert Batch.join(decoded).digest() == sent.digest()
            keyframes[number] += commit.keyframes
    return pipelines, keyframes


async def test_models_are_parked_before_any_is_cut_down(caplog):
    caplog.set_level("INFO", "streamcode")
    pipelines, keyframes = await crowd(24, [40] * 4)
    assert sorted(each.footprint.parked for each in pipelines) == [False, False, True, True]
    assert keyframes == [1] * 4
    assert caplog.text.count("--model-memory (24 MB), so some are parked") == 1


@pytest.mark.parametrize(
    ("options", "parked"),
    [
        ("--input a", False),
        ("--input a --model-memory 200", True),
        ("--input a --input b", True),
        ("--input a --input-pattern b.*", True),
    ],
)
def test_by_default_a_single_topic_of_six_full_partitions_is_not_parked(options, parked, run, monkeypatch):
    parkings = []

    async def serve(subscription, http, home):
        for number in range(6):
            full = Footprint(138_000_000, 30_000_000, False)
            home.admit(number, SimpleNamespace(footprint=full, park=lambda: parkings.append(1)))
        await home.settle(0)

    monkeypatch.setattr(supervisor, "serve", serve)
    monkeypatch.setattr(Cluster, "run", lambda _, work: asyncio.run(work))
    monkeypatch.setattr(logging.getLogger("streamcode"), "handlers", [])
    run(f"serve --kafka 127.0.0.1:9 {options}")
    assert bool(parkings) == parked


async def test_the_largest_are_cut_down_and_then_left_in_peace(caplog):
    pipelines, keyframes = await crowd(4, [2, 100, 100, 100], commits=5)
    assert keyframes[0] == 1 and all(1 < count <= 3 for count in keyframes[1:])
    assert sum(each.footprint.least for each in pipelines) > 2.5e6
    assert caplog.text.count("are cut down") == 1


@pytest.mark.parametrize("level", ["default", "max"])
def test_a_limit_holds_from_the_next_keyframe_and_can_be_lifted(level):
    encoder, decoder, sizes = RecordEncoder(RecordOptions(level, keyframe_samples=0)), RecordDecoder(), []
    for turn, allowance in enumerate((0, 200_000, 2_000_000, 10**9)):
        encoder.limit(allowance, at_once=False)
        (frame,) = encoder.encode(sent := noisy(100 * turn, 100), keyframe=True).frames
        assert decoder.decode(frame).batch.digest() == sent.digest()
        encoder.park()
        sizes.append(encoder.footprint.least)
        assert sizes[-1] <= allowance
    assert sizes == sorted(set(sizes))


def test_the_fair_level_leaves_the_small_whole():
    assert residence.fair_level([1, 50, 9, 30], 50) == 20
    assert residence.fair_level([1, 2], 3) == math.inf


async def test_records_come_back_from_partitions_that_are_parked_at_every_commit(rig, monkeypatch):
    monkeypatch.setattr(turns, "Residence", lambda: residence.Residence(2))
    await rig.create(2)
    async with rig.worker() as tally:
        for total in (300, 600, 900):
            await rig.send(300)
            await tally.reaches("records", total)
    await rig.comes_back()
    assert tally.totals["keyframes"] == 2


@pytest.mark.parametrize("megabytes", [1, 8])  # which cuts it down, and which parks it
async def test_a_partition_that_waits_for_its_schemas_holds_up_no_other(megabytes):
    asked, answered = threading.Event(), threading.Event()

    class Registry:
        def get(self, number):
            if number == 7:
                asked.set()
                answered.wait(10)

    home = residence.Residence(megabytes)
    slow, other = (Pipeline(PipelineOptions(RecordOptions(schemas=each))) for each in (Registry(), None))
    for pipeline, series in ((slow, 40), (other, 1)):
        home.admit(series, pipeline)
        pipeline.add(noisy(0, 80, series))
        pipeline.flush()
    slow.add(Batch.of([Record(b"0", b"\0\0\0\0\7framed", 3200, 3200)]))
    flush = asyncio.create_task(asyncio.to_thread(slow.flush))
    try:
        assert await asyncio.to_thread(asked.wait, 5)
        await asyncio.wait_for(home.settle(1), 5)
    finally:
        answered.set()
    await flush
    await home.settle(40)
    assert slow.footprint.held + other.footprint.held <= megabytes * 1e6
