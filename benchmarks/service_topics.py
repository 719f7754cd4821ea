"""One `serve` for thirty topics of six partitions, under `ulimit -n 1024`: memory, descriptors and CPU.

With default settings, it meets a backlog in every partition, then a record a second from each series, then
silence. Linux only.

    python benchmarks/service_topics.py [SERIES IN EACH PARTITION] [BACKLOG OF EACH SERIES] [STEADY SECONDS]
"""

import asyncio
import os
import re
import resource
import sys
import time
from pathlib import Path

import numpy as np
from on_kafka import local_cluster, worker

from streamcode.codec.records.batch import Record
from streamcode.service.kafka.topics import ensure_topic
from streamcode.service.kafka.writer import open_writer

TOPICS = [f"plant-{number}" for number in range(30)]
PARTITIONS, FIELDS, DESCRIPTORS = 6, 8, 1024
IDLE_SECONDS = 10


def messages(series, count):
    """Smooth curves, so that every field earns a channel."""
    noise = np.random.default_rng(0).normal(0, 0.05, (count // series, series, FIELDS))
    walks = noise.cumsum(axis=0).cumsum(axis=0) + 500
    template = b"{%s}" % b",".join(b'"field%d":%%.2f' % field for field in range(FIELDS))
    rows = walks.reshape(-1, FIELDS).tolist()
    return [Record(b"device-%d" % (at % series), template % tuple(row), None) for at, row in enumerate(rows)]


async def send(cluster, records):
    async with open_writer(cluster) as writer:
        for topic in TOPICS:
            for number in range(PARTITIONS):
                await writer.write(topic, number, records)
    return len(records) * len(TOPICS) * PARTITIONS


async def main(cluster, series=100, backlog=450, steady=20):
    async with cluster.connect() as client:
        for topic in TOPICS:
            await ensure_topic(client, topic, PARTITIONS)
    records = messages(series, series * (backlog + steady))
    total = await send(cluster, records[: series * backlog]) if backlog else 0
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
    with worker(cluster, None, "--input-pattern", "plant-.*") as committed:
        process, most_open = Path(f"/proc/{committed.pid}"), 0

        async def count_descriptors():
            nonlocal most_open
            while True:
                most_open = max(most_open, len(os.listdir(process / "fd")))
                await asyncio.sleep(0.1)

        def cpu():
            ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
            return np.array([sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), time.monotonic()])

        def report(phase, since):
            peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) * 1024 / 1e6
            used, seconds = cpu() - since
            print(
                f"{phase}: {used:.1f} CPU-s in {seconds:.0f} s; peak {peak:.0f} MB, {most_open} descriptors"
            )

        counting, began = asyncio.create_task(count_descriptors()), cpu()
        await committed(total)
        report(f"A backlog of {total:,} records in {series * len(TOPICS) * PARTITIONS:,} series", began)
        began = cpu()
        for start in range(series * backlog, len(records), series):
            total += (await asyncio.gather(send(cluster, records[start : start + series]), asyncio.sleep(1)))[
                0
            ]
        metrics = await committed(total)
        report("A record a second from each series", began)
        began = cpu()
        await asyncio.sleep(IDLE_SECONDS)
        report("Idle", began)
        counting.cancel()
    counts = (
        f"{metrics[f'streamcode_{name}_total']:,.0f} {name}"
        for name in ("recoveries", "keyframes", "commits")
    )
    print(f"{', '.join(counts)}; {metrics['streamcode_written_bytes_total'] / total:.2f} bytes a record")
    print(f"The targets are 700 MB and {DESCRIPTORS} descriptors.")


if __name__ == "__main__":
    with local_cluster() as local:
        asyncio.run(main(local, *map(int, sys.argv[1:])))
