"""Workers as processes: signals, crashes, and many series."""

import asyncio
import os
import random
import signal
from contextlib import ExitStack

from streamcode.codec.records.batch import Record
from streamcode.service.kafka.writer import open_writer
from tests.support.kafka import eventually


async def test_sigterm_commits_and_leaves(rig):
    await rig.create()
    await rig.send(100)
    with rig.process("--flush-interval", "600") as served:
        await served.reaches("lag_records", 100)
        assert (await served.get("/healthz"))[0] == 200
        assert await rig.restored() == []
        served.terminate()
        assert await asyncio.to_thread(served.wait, 15) == 0
    await rig.comes_back()


async def test_a_worker_that_is_frozen_and_thawed_after_it_was_replaced(rig):
    await rig.create(2)
    with rig.process("--flush-interval", "1") as frozen:
        await frozen.reaches("recoveries_total", 2)
        async with rig.load():
            await frozen.reaches("records_total", 100)
            await asyncio.sleep(0.6)  # it now holds records that it has not committed
            frozen.send_signal(signal.SIGSTOP)
            async with rig.worker() as other:
                await other.reaches("records", 500)
                frozen.send_signal(signal.SIGCONT)
                await frozen.reaches("recoveries_total", 3)
                await frozen.reaches("records_total", (await frozen.metrics())["records_total"] + 100)
        await rig.comes_back()


async def test_kills_and_broker_restarts_under_load(rig, kafka):
    """The long form: CHAOS=20,3 pytest -k kills_and --timeout 0"""
    kills, restarts = map(int, os.environ.get("CHAOS", "3,1").split(","))
    chance = random.Random(2027)
    blows = ["worker"] * kills + ["broker"] * restarts
    chance.shuffle(blows)
    await rig.create(4)
    with ExitStack() as stack:
        options = ("--flush-interval", "0.05", "--keyframe-interval", "3")
        workers = [stack.enter_context(rig.process(*options)) for _ in range(2)]
        async with rig.load():
            for blow in blows:
                for each in workers:
                    await each.says("Coding")
                victim = chance.randrange(len(workers))
                await workers[victim].reaches(
                    "commits_total", (await workers[victim].metrics())["commits_total"] + 1
                )
                await asyncio.sleep(chance.uniform(0, 0.5))
                if blow == "worker":
                    workers[victim].kill()
                    workers[victim] = stack.enter_context(rig.process(*options))
                else:
                    kafka.kill()
                    await asyncio.to_thread(kafka.start)
        await rig.comes_back()

        async def healthy():
            return all([(await each.get("/healthz"))[0] == 200 for each in workers])

        await eventually(healthy)
    sent = await rig.sent()
    assert await rig.restored() == sent
    print(f"{len(sent)} records through {kills} kills and {restarts} restarts")


async def test_a_hundred_thousand_series_keep_memory_and_the_scrape_bounded(rig):
    await rig.create()
    sizes, total = [], 0
    with rig.process() as served:
        async with open_writer(rig.cluster) as writer:
            for series in (1000, 100_000):
                records = [
                    Record(b"m%06d" % (n % series), b'{"v":%d}' % (n % 97), None) for n in range(3 * series)
                ]
                await writer.write(rig.input, 0, records)
                metrics = await served.reaches("records_total", total := total + len(records))
                sizes.append(len((await served.get("/metrics"))[1].splitlines()))
    assert metrics["live_series"] >= 100_000
    assert metrics["process_resident_memory_bytes"] < 10**9
    assert sizes[1] <= 1.5 * sizes[0]
    await rig.comes_back()
