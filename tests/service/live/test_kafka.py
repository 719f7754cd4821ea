"""Live forecasts on a real broker, compared with an unbroken run that has none."""

import asyncio
import json

import numpy as np
import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

import streamcode as sc
from streamcode.service.live.options import LiveOptions
from streamcode.service.worker.settings import Settings
from tests.support.kafka import administering, consume, create_topic, eventually, produce
from tests.support.live import START, Partition, message
from tests.support.rig import Rig

SERIES = "abcd"
VALUES = np.random.default_rng(10).normal(size=(900, 4)).cumsum(axis=0).round(2)


def forecasts(start, stop):
    """(Time of recording, message): points, long leads, windows, late ones and nonsense."""
    made = []
    for at in range(start, stop, 10):
        for series, value in zip(SERIES, VALUES[at].tolist(), strict=True):
            made += [
                (at, message(at, at + 5, {"type": "point", "value": value}, "points", series)),
                (at, message(at, at + 600, {"type": "normal", "mean": value, "sd": 25}, series=series)),
                (
                    at,
                    message(
                        at,
                        at + 40,
                        {"type": "normal", "mean": 20 * value, "sd": 99},
                        series=series,
                        window="20s",
                    ),
                ),
                (at + 3, message(at, at + 2, series=series)),
            ]
        made.append((at, b"nonsense"))
    return made


@pytest.fixture
def rig(kafka, topic, tmp_path):
    return Rig(kafka, topic(), tmp_path)


async def send(rig, start, stop):
    """Forecasts go to partitions that have nothing to do with their series'."""
    made = [
        {"value": value, "timestamp_ms": (START + at) * 1000, "partition": number % 3}
        for number, (at, value) in enumerate(forecasts(start, stop))
    ]
    await produce(rig.address, f"{rig.input}.theirs", made)
    await rig.send(
        {
            "key": series.encode(),
            "value": b'{"x":%.2f}' % VALUES[at, n],
            "timestamp_ms": (START + at) * 1000,
            "partition": n % 2,
        }
        for at in range(start, stop)
        for n, series in enumerate(SERIES)
    )


async def read(rig, suffix):
    return [json.loads(record.value) for record in await consume(rig.address, rig.input + suffix)]


def in_order(messages):
    kept = [each for each in messages if each["status"] != "invalid"]
    about = ("status", "forecaster", "series", "valid", "horizon", "time")
    return sorted(kept, key=lambda each: [each.get(name, "") for name in about])


async def test_scores_survive_a_kill_and_rebalances(rig):
    await rig.create(2)
    live = LiveOptions(f"{rig.input}.ours", await create_topic(rig.address, f"{rig.input}.theirs", 3))
    flags = "--forecast-output", live.forecast_output, "--forecast-input", live.forecast_input
    with rig.process(*flags) as killed:
        await killed.reaches("recoveries_total", 2)
        for at in range(0, 300, 50):
            await send(rig, at, at + 50)
            await killed.reaches("records_total", 4 * at)
    await send(rig, 300, 400)
    with rig.process(*flags) as served:
        await served.reaches("records_total", 400)
        async with rig.worker(live=live) as other:
            await other.reaches("recovery", 1)
            await send(rig, 400, 700)
            await other.reaches("records", 1)
        await send(rig, 700, 900)

        expected = Partition()
        expected.step(
            np.repeat(np.arange(900), 4), VALUES.ravel(), forecasts(0, 900), np.tile(list(SERIES), 900)
        )
        totals = expected.board.totals()
        metrics = await served.reaches("lifetime_forecasts", sum(each.count for each in totals))
    assert metrics["lifetime_forecasts"] == sum(each.count for each in totals)
    assert metrics["lifetime_information"] == pytest.approx(sum(each.sums["information"] for each in totals))

    scores = await read(rig, ".theirs.scores")
    assert len(scores) == len(expected.scores)
    assert expected.counts["late"] == 360
    for found, wanted in zip(in_order(scores), in_order(expected.scores), strict=True):
        assert found == {
            name: pytest.approx(part) if isinstance(part, dict) else part for name, part in wanted.items()
        }
    latest = {each["series"]: each for each in await read(rig, ".ours")}
    assert [latest[series] for series in SERIES] == expected.forecasts
    await rig.comes_back()


async def test_forecasts_are_taken_in_while_the_input_is_silent(rig):
    await rig.create()
    await rig.send(
        [{"key": b"a", "value": b'{"x":%d}' % at, "timestamp_ms": (START + at) * 1000} for at in range(9)]
    )
    async with rig.worker(live=LiveOptions(forecast_input=f"{rig.input}.theirs")) as worker:
        await worker.reaches("records", 9)
        await produce(rig.address, f"{rig.input}.theirs", [message(1, 5)])
        (found,) = await eventually(lambda: read(rig, ".theirs.scores"))
        assert found["status"] == "late"
        written = len(await consume(rig.address, f"{rig.output}.state"))
        await asyncio.sleep(0.5)
        assert len(await consume(rig.address, f"{rig.output}.state")) == written


async def test_topics_that_would_lose_or_mix_records_are_refused(rig):
    with pytest.raises(sc.OptionError, match="two jobs"):
        Settings(rig.cluster, rig.input, rig.output, live=LiveOptions(rig.input))
    await rig.create()
    await create_topic(rig.address, f"{rig.output}.state")
    with pytest.raises(sc.StreamcodeError, match="compact"):
        async with rig.worker(live=LiveOptions(f"{rig.input}.ours")):
            pass


async def test_forecasts_that_retention_deleted_are_a_logged_gap(rig, caplog):
    await rig.create()
    theirs = await create_topic(rig.address, f"{rig.input}.theirs")
    await produce(rig.address, theirs, [b"first"])
    async with rig.worker(live=LiveOptions(forecast_input=theirs)):
        await eventually(lambda: read(rig, ".theirs.scores"))
    await produce(rig.address, theirs, [b"lost", b"lost", b"kept"])
    async with administering(rig.address) as admin:
        await admin.delete_records({TopicPartition(theirs, 0): RecordsToDelete(3)})

    async def offsets_read():
        return [each["offset"] for each in await read(rig, ".theirs.scores")] == [0, 3]

    async with rig.worker(live=LiveOptions(forecast_input=theirs)):
        await eventually(offsets_read)
    assert "lost forecasts 1 to 2" in caplog.text
