"""Reading an archive: rates beside confluent-kafka, the share that a query reads, and sizes beside Parquet.

    python benchmarks/archive.py [DEVICES [LEVEL [FILE.csv]]]

The records are JSON of eight fields, from devices that each report once a minute for 30 days. Their readings
are random walks or, given a file, its last six columns, round and round from a row for each device. Each
reader runs three times in this process, on the same broker, and its best CPU time counts.
"""

import asyncio
import csv
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import confluent_kafka
import numpy as np
import pyarrow.parquet as pq
from on_kafka import fill, local_cluster

import streamcode as sc
from streamcode.codec.records.options import RecordOptions
from streamcode.service.archive.offloaded.offload import Offload
from streamcode.service.archive.offloaded.stores import Folder
from streamcode.service.archive.outputs import OutputFile
from streamcode.service.archive.restore import Restoration
from streamcode.service.archive.verify import Verification
from streamcode.service.pipeline import Pipeline, PipelineOptions

START, MINUTES = 1_790_812_800, 30 * 1440  # from 2026-10-01
FETCH_RECORDS = 6000  # about what a worker's fetch brings
LINE = (
    b'{"device":"%s","ts":%d,"temp":%.2f,"humidity":%.1f,"pressure":%.1f,"rpm":%d,"energy":%d,"status":"%s"}'
)


def telemetry(devices):
    random = np.random.default_rng(0)

    def walk(level, step):
        return (level + random.normal(0, step, (MINUTES, devices)).cumsum(0)).ravel().tolist()

    energy = random.integers(0, 50, (MINUTES, devices)).cumsum(0).ravel().tolist()
    faults = (random.random(MINUTES * devices) < 0.002).tolist()
    rows = zip(walk(40, 0.05), walk(50, 0.1), walk(1013, 0.1), walk(1500, 2), energy, faults, strict=True)
    for offset, (*numbers, fault) in enumerate(rows):
        key, second = b"pump-%d" % (offset % devices), START + offset // devices * 60
        value = LINE % (key, second, *numbers, b"fault" if fault else b"ok")
        yield sc.Record(key, value, 1000 * second, offset)


def recorded(devices, path):
    names, *rows = (row[-6:] for row in csv.reader(Path(path).read_text().splitlines()))
    rows = [",".join(f'"{name}":{text}' for name, text in zip(names, row, strict=True)) for row in rows]
    for offset in range(MINUTES * devices):
        minute, device = divmod(offset, devices)
        second, row = START + 60 * minute, rows[(minute + device * len(rows) // devices) % len(rows)]
        value = f'{{"device":"pump-{device}","ts":{second},{row}}}'
        yield sc.Record(b"pump-%d" % device, value.encode(), 1000 * second, offset)


def frames_of(records, level="default"):
    """What a worker makes of a backlog."""
    pipeline = Pipeline(
        PipelineOptions(RecordOptions(level, series_fields=("device",), time_field="ts")), "raw"
    )
    for start in range(0, len(records), FETCH_RECORDS):
        for piece in pipeline.pieces(sc.Batch.of(records[start : start + FETCH_RECORDS])):
            pipeline.add(piece)
            if pipeline.full:
                yield from pipeline.flush()[0]
    yield from pipeline.flush()[0]


def confluent(cluster, count):
    consumer = confluent_kafka.Consumer(
        # Its default pause of a second after a full queue would only slow the benchmark.
        {"bootstrap.servers": cluster.hosts, "group.id": "peer", "fetch.queue.backoff.ms": 10}
    )
    consumer.assign([confluent_kafka.TopicPartition("raw", 0, 0)])
    while count:
        for message in consumer.consume(min(count, 1000), 1):
            json.loads(message.value())
            count -= 1
    consumer.close()


def cpu_seconds(work, runs=3):
    def once():
        began = time.process_time()
        work()
        return time.process_time() - began

    return min(once() for _ in range(runs))


def main(devices=20, level="default", path=None):
    records = list(recorded(int(devices), path) if path else telemetry(int(devices)))
    count = len(records)
    with local_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        archive, parquet = f"{folder}/archive", Path(folder, "table.parquet")
        asyncio.run(fill(cluster, "raw", records))
        asyncio.run(fill(cluster, "frames", frames_of(records, level)))
        del records

        def run(job):
            cluster.run(job.run(asyncio.Event()))

        def restore(path, kind):
            file = OutputFile.named(str(path), kind, force=True, atomic=True)
            run(Restoration(cluster, "frames", file, tabular=file.kind.tabular))
            assert file.output.records == count

        def decode():
            run(Restoration(cluster, "frames", lambda part: None))

        def consume():
            with sc.Consumer("frames", cluster.hosts, f"app-{time.time()}", until_end=True) as consumer:
                assert sum(1 for _ in consumer) == count

        async def consume_async():
            async with sc.Consumer("frames", cluster.hosts, until_end=True) as consumer:
                async for _ in consumer:
                    pass

        def scan(*source):
            assert sum(map(len, sc.scan(*source))) == count

        peer = cpu_seconds(lambda: confluent(cluster, count))
        print(f"{count:,} records. Records a CPU-second, and over confluent-kafka with json.loads:")
        print(f"  {'confluent-kafka':24}{count / peer:12,.0f}")
        for name, work, runs in [
            ("decoding alone", decode, 3),
            ("restore, JSON lines", lambda: restore(os.devnull, "jsonl"), 3),
            ("sc.Consumer", consume, 3),
            ("sc.Consumer, async", lambda: asyncio.run(consume_async()), 3),
            ("sc.scan, topic", lambda: scan("frames", cluster.hosts), 3),
            ("offload", lambda: run(Offload(cluster, "frames", archive)), 1),
            ("sc.scan, archive", lambda: scan(archive), 3),
            ("restore, Parquet", lambda: restore(parquet, "parquet"), 1),
            ("restore, CSV", lambda: restore(os.devnull, "csv"), 1),
            ("verify", lambda: run(Verification(cluster, "raw", "frames", None)), 1),
        ]:
            seconds = cpu_seconds(work, runs)
            print(f"  {name:24}{count / seconds:12,.0f}{peer / seconds:7.2f}", flush=True)

        total = sum(path.stat().st_size for path in Path(archive).rglob("*") if path.is_file())
        sizes, read = [], Folder.read
        Folder.read = lambda *arguments: sizes.append(len(data := read(*arguments))) or data
        day = sc.scan(archive, series="pump-1", since="2026-10-12", until="2026-10-13")
        assert sum(map(len, day)) == 1440
        print(f"One device's day reads {sum(sizes) / total:.3f} of the archive's {total:,} bytes.")
        table = pq.read_table(parquet).drop_columns(["series", "time"])  # they repeat two of the fields
        for name, rows in {"as they came": table, "sorted by device": table.sort_by("device")}.items():
            pq.write_table(rows, parquet, compression="zstd")
            size = parquet.stat().st_size
            print(
                f"Parquet with zstd, rows {name}: {size:,} bytes; the archive is {total / size:.2f} of that."
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
