"""Live forecasts on a real broker, compared with an unbroken run that has none."""

import asyncio
import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

import streamcode as sc
from streamcode.service.live.options import LiveOptions
from streamcode.service.worker import live_topics
from streamcode.service.worker.settings import Settings
from tests.support.kafka import administering, consume, create_topic, eventually, produce
from tests.support.live import START, Partition, message
from tests.support.rig import Rig

SERIES = "abcd"
KEPT = {"retention.ms": "-1"}  # or the broker deletes records with such old timestamps at its next check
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
    await rig.create(2, KEPT)
    live = LiveOptions(f"{rig.input}.ours", await create_topic(rig.address, f"{rig.input}.theirs", 3, KEPT))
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
    await rig.create(1, KEPT)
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


def readings(start, stop, series="a", partition=0):
    return [
        {
            "key": name.encode(),
            "value": b'{"x":%.2f}' % VALUES[at % 900, n % 4],
            "timestamp_ms": (START + at) * 1000,
            "partition": partition,
        }
        for at in range(start, stop)
        for n, name in enumerate(series)
    ]


def stamped(at, *messages):
    return [{"value": value, "timestamp_ms": (START + at) * 1000} for value in messages]


async def test_a_forecast_of_an_unknown_series_gets_one_message_among_partitions(rig, monkeypatch):
    monkeypatch.setattr(live_topics, "_IDLE_SECONDS", 1)
    await rig.create(3, KEPT)  # the last stays silent
    live = LiveOptions(forecast_input=await create_topic(rig.address, f"{rig.input}.theirs", 1, KEPT))
    await produce(
        rig.address, live.forecast_input, stamped(0, *(message(0, 3, series=name) for name in "abz"))
    )
    await rig.send(readings(0, 5, "a", 0) + readings(0, 5, "b", 1))

    async def said(count):
        found = sorted((each["series"], each["status"]) for each in await read(rig, ".theirs.scores"))
        return found if len(found) >= count else None

    async with rig.worker(live=live) as worker:
        await worker.reaches("records", 10)
        await rig.send(readings(4000, 4001, "a", 0))
        await worker.reaches("records", 11)
    for _ in range(2):
        async with rig.worker(live=live) as worker:
            await worker.reaches("recovery", 3)
            await eventually(lambda: said(3))
    assert await said(3) == [("a", "scored"), ("b", "scored"), ("z", "unmatched")]


@pytest.mark.parametrize("rivals", [False, True])
async def test_the_state_of_slow_series_costs_less_than_their_frames(rig, rivals):
    await rig.create(1, KEPT)
    theirs, names = (
        await create_topic(rig.address, f"{rig.input}.theirs", 1, KEPT),
        [f"s{n}" for n in range(64)],
    )
    live = LiveOptions(f"{rig.input}.ours", theirs if rivals else None)
    for start in (0, 6):
        async with rig.worker(live=live) as worker:
            for at in range(start, start + 6):
                if rivals:
                    await produce(
                        rig.address,
                        theirs,
                        stamped(at - 1, *(message(at - 1, at, series=name) for name in names)),
                    )
                await rig.send(readings(at, at + 1, names))
                await worker.reaches("records", 64 * (at - start + 1))
    share = await rig.stored_bytes(f"{rig.output}.state") / await rig.stored_bytes(rig.output)
    assert share < (0.8 if rivals else 0.3)
    if rivals:
        assert [each["status"] for each in await read(rig, ".theirs.scores")] == ["scored"] * 64 * 12


async def test_a_forecast_gets_its_message_after_a_time_without_forecasting(rig):
    await rig.create(1, KEPT)
    live = LiveOptions(forecast_input=await create_topic(rig.address, f"{rig.input}.theirs", 1, KEPT))
    await produce(rig.address, live.forecast_input, stamped(0, message(0, 15), message(0, 25)))
    for start, options in ((0, {"live": live}), (10, {}), (20, {"live": live})):
        await rig.send(readings(start, start + 10))
        async with rig.worker(**options) as worker:
            await worker.reaches("records", 10)
    assert [each["status"] for each in await read(rig, ".theirs.scores")] == ["unmatched", "scored"]


async def test_the_state_topic_of_the_first_release_opens(rig):
    await rig.create(1, KEPT)
    saved = msgspec.msgpack.decode((Path(__file__).parents[2] / "frozen/v1/live-state.msgpack").read_bytes())
    state = await create_topic(rig.address, f"{rig.output}.state", 1, {"cleanup.policy": "compact"})
    await produce(rig.address, state, [{"key": key, "value": value} for key, value in saved.items()])
    live = LiveOptions(forecast_input=await create_topic(rig.address, f"{rig.input}.theirs", 1, KEPT))
    for start in (760, 800):
        await rig.send(readings(start, start + 40))
        async with rig.worker(live=live) as worker:
            await worker.reaches("records", 40)
    scored = [each["issued"] for each in await read(rig, ".theirs.scores") if each["status"] == "scored"]
    assert scored == ["2026-01-01T00:02:00Z"] * 2 + ["2026-01-01T00:02:40Z"] * 2


async def test_topics_that_would_lose_or_mix_records_are_refused(rig):
    with pytest.raises(sc.OptionError, match="two jobs"):
        Settings(rig.cluster, rig.input, rig.output, live=LiveOptions(rig.input))
    await rig.create(1, KEPT)
    await create_topic(rig.address, f"{rig.output}.state")
    with pytest.raises(sc.StreamcodeError, match="compact"):
        async with rig.worker(live=LiveOptions(f"{rig.input}.ours")):
            pass


async def test_forecasts_that_retention_deleted_are_a_logged_gap(rig, caplog):
    await rig.create(1, KEPT)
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
