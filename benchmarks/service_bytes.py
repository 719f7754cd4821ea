"""Bytes on the broker beside a producer's zstd, and a worker's memory:  service_bytes.py CORPUS

Both sides get the same JSON records with the same timestamps, in batches of 1,024. Ours is a commit for
each batch, with its keyframes, batch headers and markers.
"""

import asyncio
import os
import re
import sys
import time
from pathlib import Path

import numpy as np
from aiokafka import AIOKafkaProducer
from on_kafka import fill, local_cluster, readings, stored_bytes, worker

from streamcode.codec.records.batch import Batch, Record
from streamcode.files.readers import read_table
from streamcode.service.kafka.topics import ensure_topic
from streamcode.service.kafka.writer import open_writer
from streamcode.service.pipeline import Pipeline, PipelineOptions
from streamcode.service.publish.file_records import FileRecords

BATCH_RECORDS = 1024
MOST_RECORDS = 100_000


def commits(pipeline, records, live):
    """Add the records, and give an offset whenever they are due: each batch, or as `live` ones would be."""
    if not live:
        for start in range(0, len(records), BATCH_RECORDS):
            pipeline.add(Batch.of(records[start : start + BATCH_RECORDS]))
            yield start
        return
    oldest = records[0].timestamp
    for record, following in zip(records, [*records[1:], None], strict=True):
        pipeline.add(Batch.of([record]))
        if following is None or (waited := (following.timestamp - oldest) / 1000) >= pipeline.patience(
            waited
        ):
            yield record.offset
            oldest = following and following.timestamp


async def compare(cluster, name, records, live=None):
    """With `live` options, records arrive at their timestamps and the producer sends each alone."""
    theirs_at_once = 1 if live else BATCH_RECORDS
    records = [record._replace(offset=offset) for offset, record in enumerate(records)]
    topic, frames_topic = f"{name}.zstd", f"{name}.frames"
    await fill(cluster, topic, [])
    await fill(cluster, frames_topic, [])
    options = {"compression_type": "zstd", "max_batch_size": 1 << 22}
    async with AIOKafkaProducer(bootstrap_servers=cluster.hosts, **options) as producer:
        for start in range(0, len(records), theirs_at_once):
            batch = producer.create_batch()
            for record in records[start : start + theirs_at_once]:
                batch.append(timestamp=record.timestamp, key=record.key, value=record.value)
            await (await producer.send_batch(batch, topic, partition=0))
    pipeline, ours = Pipeline(live or PipelineOptions(), topic), 0
    async with open_writer(cluster, name) as writer:
        for start in commits(pipeline, records, live):
            frames, commit = pipeline.flush()
            ours += commit.frame_bytes
            async with writer.transaction(name, topic, 0, start):
                await writer.write(frames_topic, 0, frames)
    while await stored_bytes(cluster, frames_topic) != ours:  # until the last marker is there
        await asyncio.sleep(0.02)
    theirs = await stored_bytes(cluster, topic)
    print(f"{name:28} {len(records):9,} {theirs:11,} {ours:11,} {ours / theirs:7.3f}")
    return ours / theirs


def table_records(path):
    """Stamped with the table's own times if they follow 1970, and otherwise a second apart."""
    records = [record for block in FileRecords(str(path)).blocks() for record in block][:MOST_RECORDS]
    times = read_table(path).times()
    stamps = np.zeros(1) if times is None else times.astype("M8[ms]").view(np.int64)
    stamps = stamps if stamps.min() > 0 else 1_767_349_200_000 + 1000 * np.arange(len(records))
    return [record._replace(timestamp=stamp) for record, stamp in zip(records, stamps.tolist(), strict=False)]


async def quiet(cluster):
    for seconds, interval in ((1, None), (5, None), (15, None), (60, None), (5, 5)):
        records, options = readings(1, 240, step=1000 * seconds), PipelineOptions().flushing(interval)
        await compare(cluster, f"every-{seconds}s-flush-{interval or 'default'}", records, options)


async def backlog(cluster, megabytes, partitions):
    """Sparse histograms, which unpack to hundreds of times their size."""
    topic, random = f"histograms-{megabytes}-{partitions}", np.random.default_rng(0)
    counts = random.integers(1, 10, (1000, 1000)) * (random.random((1000, 1000)) < 0.002)
    values = [b'{"buckets":[%s]}' % ",".join(map(str, row)).encode() for row in counts.tolist()]
    async with cluster.connect() as client, open_writer(cluster, compression="zstd") as writer:
        await ensure_topic(client, topic, partitions)
        for number in range(partitions):
            records = (Record(b"host", values[n % 1000], None) for n in range(500 * megabytes // partitions))
            await writer.write(topic, number, records)
    with worker(cluster, topic) as committed:
        await committed(500 * megabytes)
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{committed.pid}/status").read_text())[1])
    print(f"A backlog of {megabytes} MB in {partitions} partition(s): {peak / 1000:.0f} MB (target 700)")


async def main(cluster, corpus):
    print(f"{'':28} {'records':>9} {'zstd':>11} {'frames':>11} {'ratio':>7}")
    for folder in ("telemetry", "market"):
        paths = sorted((corpus / folder).glob("*.csv"))
        ratios = [await compare(cluster, path.stem, table_records(path)) for path in paths]
        mean = np.exp(np.log(ratios).mean())
        print(f"{folder}: geometric mean {mean:.3f}, worst {max(ratios):.3f} (target 0.333)")
    await compare(cluster, "10000-slow-series", readings(10_000, 30, step=60_000))
    await quiet(cluster)
    for megabytes, partitions in ((100, 1), (100, 10), (1000, 10)):
        await backlog(cluster, megabytes, partitions)

    await fill(cluster, "many", readings(100_000, 10, start=round(time.time() * 1000), step=60_000))
    with worker(cluster, "many", "--flush-interval", "0.5") as committed:
        metrics = await committed(1_000_000)
    memory = metrics["process_resident_memory_bytes"] / 1e6
    print(f"{metrics['streamcode_live_series']:,.0f} live series: {memory:,.0f} MB resident (target 1,000)")


if __name__ == "__main__":
    with local_cluster() as local:
        asyncio.run(main(local, Path(sys.argv[1] if sys.argv[1:] else os.environ["STREAMCODE_CORPUS"])))
