"""What the service's benchmarks share: a broker, topics filled with records, and a worker to watch."""

import asyncio
import logging
import re
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from streamcode.codec.records.batch import Record
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import ensure_topic
from streamcode.service.kafka.writer import open_writer

sys.path.append(str(Path(__file__).parents[1]))
from deploy.kafka.broker import Broker


@contextmanager
def local_cluster():
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())
    with tempfile.TemporaryDirectory() as folder:
        broker = Broker(Path(folder))
        broker.start()
        try:
            yield Cluster(broker.address)
        finally:
            broker.kill()


def readings(series, rounds, start=1_767_349_200_000, step=1000):
    """One-sample JSON messages from sensors that drift, each reporting once in `step` ms."""
    random = np.random.default_rng(0)
    keys, levels = [b"sensor-%06d" % number for number in range(series)], random.uniform(10, 90, series)
    for turn in range(rounds):
        levels += random.normal(0, 0.05, series)
        times = (start + turn * step + np.arange(series) * step // series).tolist()
        for key, time, level in zip(keys, times, levels.tolist(), strict=True):
            yield Record(key, b'{"time":%d,"value":%.2f}' % (time, level), time)


async def fill(cluster, topic, records):
    async with cluster.connect() as client, open_writer(cluster) as writer:
        await ensure_topic(
            client, topic, 1, {"retention.ms": "-1", "message.timestamp.after.max.ms": str(2**62)}
        )
        await writer.write(topic, 0, records)


async def stored_bytes(cluster, topic):
    async with cluster.connect() as client:
        reader = PartitionReader(client, topic, 0)
        (offset, end), total = await reader.bounds(), 0
        while offset < end:
            fetched = await reader.fetch(offset)
            offset, total = fetched.next_offset, total + fetched.stored_bytes
        return total


@contextmanager
def worker(cluster, topic, *options):
    """Run `streamcode serve`, and give a function that waits until it has committed so many records."""
    command = [sys.executable, "-m", "streamcode", "serve", "--kafka", cluster.hosts, "--http", "127.0.0.1:0"]
    command += ["--input", topic, "--output", f"{topic}.frames", *options] if topic else options
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    async def committed(records, pause=0.2):
        while True:
            text = (await asyncio.to_thread(opener.open, f"{url}/metrics")).read().decode()
            families = text_string_to_metric_families(text)
            metrics = Counter()
            for sample in (sample for family in families for sample in family.samples):
                metrics[sample.name] += sample.value
            if metrics["streamcode_recoveries_total"] and metrics["streamcode_records_total"] >= records:
                return metrics
            await asyncio.sleep(pause)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(
                found.group() for line in process.stderr if (found := re.search(r"http://[\d.:]+", line))
            )
            threading.Thread(target=process.stderr.read, daemon=True).start()  # a full pipe would stall it
            committed.pid = process.pid
            yield committed
        finally:
            process.terminate()
