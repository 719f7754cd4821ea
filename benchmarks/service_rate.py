"""A worker's rate per CPU-second on real Kafka, beside its peers; then its latency at half that rate."""

import asyncio
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from on_kafka import fill, local_cluster, readings, worker
from scipy.signal import lfilter

import streamcode as sc
from streamcode.codec.records.span import span_of
from streamcode.inputs.pcm import Pcm
from streamcode.service.kafka.failures import raise_for_code
from streamcode.service.kafka.log_format import unpack
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import leaders
from streamcode.service.publish.file_records import CHUNK_ROWS, chunk_bytes, chunk_records

SERIES, ROUNDS = 1000, 3000
WIDE_RECORDS = 600_000
QUIX_RECORDS = 300_000
SOUND_ROWS = 8192 * CHUNK_ROWS
FLUSH_INTERVAL = 0.5
LOAD_SECONDS = 10


async def served_rate(cluster, topic, records):
    """Start-up is left out: the count runs from the first commit."""
    with worker(cluster, topic, "--flush-interval", str(FLUSH_INTERVAL)) as committed:
        first = await committed(1)
        done = await committed(records) - first
    return done["streamcode_samples_total"] / done["process_cpu_seconds_total"], done[
        "streamcode_records_total"
    ] / done["process_cpu_seconds_total"]


def peer_rate(name, cluster, count):
    command = [
        sys.executable,
        Path(__file__).with_name("service_peers.py"),
        name,
        cluster.hosts,
        "json",
        str(count),
    ]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


async def messages(cluster):
    await fill(cluster, "json", readings(SERIES, ROUNDS))
    _, ours = await served_rate(cluster, "json", SERIES * ROUNDS)
    print(f"JSON, {SERIES:,} series: {ours:,.0f} records per CPU-second")
    for name, count, target in (("getmany", SERIES * ROUNDS, 0.5), ("quix", QUIX_RECORDS, 3)):
        theirs = peer_rate(name, cluster, count)
        print(f"  {name}: {theirs:,.0f}, so {ours / theirs:.2f}x (target {target}x)")
    return ours


async def eight_fields(cluster):
    walks = (100 + np.random.default_rng(0).normal(0, 1, (WIDE_RECORDS // 8, 8, 8)).cumsum(0)).reshape(-1, 8)
    spelling = b'{"device":"pump-%d",' + b",".join(b'"f%d":%%.2f' % n for n in range(8)) + b"}"
    values = (spelling % (n % 8, *row) for n, row in enumerate(walks.tolist()))
    await fill(cluster, "wide", [sc.Record(b"%d" % (n % 8), value, None) for n, value in enumerate(values)])
    _, ours = await served_rate(cluster, "wide", WIDE_RECORDS)
    print(f"JSON of eight fields, 8 series: {ours:,.0f} records per CPU-second")


async def sound(cluster):
    noise = np.random.default_rng(0).normal(0, 60, SOUND_ROWS)
    samples, pcm = lfilter([1], [1, -1.8, 0.83], noise).astype("<i2"), Pcm("int16", 1, 48000)
    records = chunk_records(b"mic", samples.tobytes(), pcm, chunk_bytes(pcm))
    await fill(cluster, "pcm", [record._replace(timestamp=None) for record in records])
    ours, _ = await served_rate(cluster, "pcm", len(records))
    encoder, chunks = sc.Encoder(), samples.reshape(-1, CHUNK_ROWS)[:2048]
    encoder.encode(chunks[0])
    began = time.process_time()
    for chunk in chunks:
        encoder.encode(chunk)
    library = chunks.size / (time.process_time() - began)
    print(
        f"PCM: {ours:,.0f} samples per CPU-second; Encoder {library:,.0f}: {ours / library:.0%} (target 70%)"
    )


def built(records):
    builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, 1 << 24)
    for place, record in enumerate(records):
        builder.append(place, record.timestamp, record.key, record.value, [])
    return bytes(builder.build())


async def latency(cluster, rate):
    """From a record's sending until a read_committed reader has its frame, after the first two seconds."""
    await fill(cluster, "live", [])
    step = SERIES * min(10, max(1, round(rate / 100 / SERIES)))
    batches, sent_at, waits = round(LOAD_SECONDS * rate / step), [], []
    records = readings(SERIES, 40 * step // SERIES)
    supply = [built(islice(records, step)) for _ in range(40)]  # ahead, so that sending takes no core
    unpack(b"", 0)

    async def send():
        async with cluster.connect() as client:
            leader, began = (await leaders(client, "live"))[0], time.monotonic()
            for number in range(batches):
                await asyncio.sleep(began + number * step / rate - time.monotonic())
                sent_at.append(time.monotonic())
                topics = [("live", [(0, supply[number % len(supply)])])]
                request = ProduceRequest(
                    transactional_id=None, required_acks=1, timeout=10_000, topics=topics
                )
                raise_for_code((await client.send(leader, request)).topics[0][1][0][1])
            return batches * step / (time.monotonic() - began)

    async def receive():
        async with cluster.connect() as client:
            reader = PartitionReader(client, "live.frames", 0)
            offset = seen = 0
            while seen < batches * step:
                fetched = await reader.fetch(offset, wait=0.5)
                offset = fetched.next_offset
                for span in map(span_of, fetched.batch.values.strings()):
                    waits.append((time.monotonic(), seen, seen := seen + span.records))

    with worker(cluster, "live", "--flush-interval", str(FLUSH_INTERVAL)) as committed:
        await committed(0)
        reached, _ = await asyncio.gather(send(), receive())
    starts = np.repeat(sent_at, step)
    p50, p99 = np.percentile(
        np.concatenate([at - starts[a:b] for at, a, b in waits])[round(2 * rate) :], [50, 99]
    )
    print(
        f"Latency at {reached:,.0f} records a second: p50 {p50 * 1000:.0f} ms, p99 {p99 * 1000:.0f} ms "
        f"(target {FLUSH_INTERVAL * 1000 + 100:.0f})"
    )


async def main(cluster):
    rate = await messages(cluster)
    await eight_fields(cluster)
    await sound(cluster)
    await latency(cluster, rate / 2)


if __name__ == "__main__":
    with local_cluster() as local:
        asyncio.run(main(local))
