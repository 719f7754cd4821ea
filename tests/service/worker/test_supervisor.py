"""Many topics in one process."""

import asyncio
import json
import re
from contextlib import asynccontextmanager

import pytest

from streamcode.service.events import Status
from streamcode.service.metrics import Monitor
from streamcode.service.pipeline import Pipeline, PipelineOptions
from streamcode.service.worker import member, supervisor, turns
from streamcode.service.worker.settings import ANY_TOPIC, DEFAULT_OUTPUT, Settings
from streamcode.service.worker.subscription import Subscription
from streamcode.service.worker.turns import Turns
from tests.support.kafka import administering, create_topic, delete_topic, eventually
from tests.support.rig import Rig, Served


@pytest.fixture
def rigs(kafka, topic, tmp_path):
    stem = topic()
    return [Rig(kafka, f"{stem}.{name}", tmp_path) for name in "abc"]


@pytest.fixture
def supervised(rigs, monkeypatch):
    monkeypatch.setattr(supervisor, "LISTING_SECONDS", 0.1)
    monkeypatch.setattr(supervisor, "FIRST_RETRY_SECONDS", 0.1)
    usual = Settings(rigs[0].cluster, ANY_TOPIC, DEFAULT_OUTPUT, PipelineOptions(flush_interval=0.1))

    @asynccontextmanager
    async def run(listed=(), patterns=()):
        subscription = Subscription([usual.of(rig.input) for rig in listed], [(p, usual) for p in patterns])
        await asyncio.to_thread(member.warm_up)
        monitor, stopping = Monitor(status := Status(), share=1e-9), asyncio.Event()
        monitor._sample = lambda commit: None  # its kernels are not compiled
        task = asyncio.create_task(supervisor.Supervisor(subscription, monitor, status, stopping).run())
        try:
            yield monitor
        finally:
            stopping.set()
            await task

    return run


async def filled(*rigs):
    for rig in rigs:
        await rig.create(2)
        await rig.send(30)


async def commits(monitor, rig, records):
    await eventually(
        lambda: rig.input in monitor.topics and monitor.topic(rig.input).totals["records"] >= records
    )
    await rig.comes_back()


async def test_a_pattern_takes_new_topics_and_never_outputs_and_lets_deleted_ones_go(
    rigs, supervised, caplog
):
    caplog.set_level("INFO", "streamcode")
    old, new, _ = rigs
    await filled(old)
    async with supervised(patterns=[re.escape(old.input[:-1]) + ".*"]) as monitor:
        await commits(monitor, old, 30)
        await filled(new)
        await commits(monitor, new, 30)
        await delete_topic(old.address, old.input)
        await eventually(lambda: "Its frames stay" in caplog.text)
        await eventually(lambda: monitor.status.problem is None)
        assert set(monitor.topics) == {old.input, new.input}
    async with administering(old.address) as admin:
        assert f"{old.output}.frames" not in await admin.list_topics()
    assert len(await old.restored()) == 30


async def test_topics_in_trouble_stop_no_other_and_resume_when_mended(rigs, supervised, monkeypatch):
    sound, missing, crashing = rigs
    await filled(sound, crashing)
    flush, faulty = Pipeline.flush, {crashing.input}
    monkeypatch.setattr(
        Pipeline, "flush", lambda self: 1 / (supervisor.logs.topic.get() not in faulty) and flush(self)
    )
    async with supervised(rigs) as monitor:
        await eventually(lambda: "ZeroDivision" in str(monitor.topic(crashing.input).status.problem))
        await sound.send(30)
        await commits(monitor, sound, 60)
        assert "there is no topic" in monitor.topic(missing.input).status.problem
        assert monitor.topic(sound.input).totals["recoveries"] == 2
        faulty.clear()
        await filled(missing)
        for rig in (missing, crashing):
            await commits(monitor, rig, 30)
        await eventually(lambda: monitor.status.problem is None)


async def test_a_topic_that_the_brokers_keep_waiting_does_not_keep_the_turns(monkeypatch):
    monkeypatch.setattr(turns, "LONG_SECONDS", 0.01)
    shared, held, answer = Turns(), [], asyncio.Event()

    async def hold(topic):
        async with shared.take(topic):
            held.append(topic)
            await answer.wait()

    tasks = [asyncio.create_task(hold(topic)) for topic in ["stuck"] * 20 + ["sound"]]
    await eventually(lambda: "sound" in held)
    assert held.count("stuck") == turns.TURNS
    tasks += [asyncio.create_task(hold(str(number))) for number in range(30)]
    await eventually(lambda: len(held) >= turns.TURNS + turns.SPARES)
    await asyncio.sleep(0.05)
    assert len(held) == turns.TURNS + turns.SPARES
    answer.set()
    await asyncio.gather(*tasks)
    assert not shared.wanted("stuck")


async def test_a_file_gives_each_topic_its_settings_and_the_log_is_json(rigs, tmp_path):
    plain, tabled, refused = rigs
    tabled.output = f"{tabled.input}.kept"
    await filled(*rigs)
    await create_topic(refused.address, refused.output, 2, {"cleanup.policy": "compact"})
    (tmp_path / "t.toml").write_text(f"""
        kafka = "{plain.address}"
        http = "the command line comes first"
        flush-interval = 0.1
        log-format = "json"
        [topics."{tabled.input}"]
        output = "{{topic}}.kept"
        series-field = "n"
    """)
    options = f"--input {plain.input} --input {refused.input} --http 127.0.0.1:0 --config {tmp_path}/t.toml"
    with Served(options.split(), tmp_path / "log") as served:
        try:
            await served.reaches("records_total", 60)
            scrape, health = (await served.get("/metrics"))[1], await served.get("/healthz")
        finally:
            served.terminate()
    assert served.returncode == 0
    assert f'streamcode_live_series{{topic="{plain.input}"}} 5.0' in scrape
    assert f'streamcode_live_series{{topic="{tabled.input}"}} 30.0' in scrape
    assert f'streamcode_lag_seconds{{partition="0",topic="{plain.input}"}}' in scrape
    assert health[0] == 503 and refused.input in health[1]
    for rig in (plain, tabled):
        await rig.comes_back()
    lines = [json.loads(line) for line in served.log.read_text().splitlines()]
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]{12}Z", line["time"]) for line in lines)
    errors = {(line["topic"], "compacted" in line["message"]) for line in lines if line["level"] == "error"}
    assert errors == {(refused.input, True)}
