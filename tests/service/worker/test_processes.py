"""Workers as processes: signals, crashes, and many series."""

import asyncio
import re
import signal
from pathlib import Path

import pytest

from streamcode.codec.records.batch import Record
from streamcode.service.kafka.writer import open_writer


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


@pytest.mark.skipif(not Path("/proc").exists(), reason="reads peak memory from /proc")
async def test_a_backlog_that_unpacks_to_two_hundred_times_its_size_keeps_memory_bounded(rig):
    await rig.create()
    histogram = b'{"buckets":[%s]}' % b",".join([b"0"] * 1000)
    async with open_writer(rig.cluster, compression="zstd") as writer:
        await writer.write(rig.input, 0, [Record(b"host", histogram, None)] * 15_000)
    with rig.process("--flush-interval", "5") as served:
        await served.reaches("records_total", 15_000)
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{served.pid}/status").read_text())
    assert int(peak[1]) < 700_000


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
