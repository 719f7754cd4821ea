"""What the metrics and the page cost a worker at full load on real Kafka:  python -m benchmarks.monitoring

Two runs differ by more than the few percent in question, so this times the monitoring inside one run.
"""

import asyncio
import gc
import json
import logging
import tempfile
import time
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import numpy as np
from aiokafka import AIOKafkaProducer

from deploy.kafka.broker import Broker
from streamcode.service.events import Status
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.metrics import Monitor
from streamcode.service.pipeline import PipelineOptions
from streamcode.service.web import serving
from streamcode.service.worker import member
from streamcode.service.worker.settings import Settings

PAGE_SECONDS, SCRAPE_SECONDS = 1.5, 5
RANDOM = np.random.default_rng(0)


class TimedMonitor(Monitor):
    seconds = 0.0

    def committed(self, commit):
        started = time.thread_time()
        super().committed(commit)
        self.seconds += time.thread_time() - started


def messages(series, fields, count):
    """JSON messages of random walks, one from each series in turn."""
    walks = RANDOM.normal(size=(count // series, series, fields)).cumsum(axis=0).reshape(-1, fields)
    template = b"{%s}" % b",".join(b'"field%d":%%.2f' % field for field in range(fields))
    return [
        (b"sensor-%d" % (at % series), template % tuple(row), []) for at, row in enumerate(walks.tolist())
    ]


def chunks(count):
    sound = (3000 * np.sin(np.arange(count * 4096) / 9) + RANDOM.normal(0, 40, count * 4096)).astype("<i2")
    return [
        (b"microphone", chunk.tobytes(), [("streamcode-pcm", b"int16")]) for chunk in np.split(sound, count)
    ]


WORKLOADS = {
    "1,000 series, one field": (lambda: messages(1000, 1, 300_000), 20),
    "100,000 series, one field": (lambda: messages(100_000, 1, 300_000), 16),
    "10 series, ten fields": (lambda: messages(10, 10, 100_000), 14),
    "PCM chunks": (lambda: chunks(1000), 12),
}


async def fill(address, topic, records):
    async with AIOKafkaProducer(bootstrap_servers=address, max_batch_size=500_000) as producer:
        await producer.partitions_for(topic)
        batch = producer.create_batch()
        for key, value, headers in records:
            while batch.append(key=key, value=value, timestamp=None, headers=headers) is None:
                await producer.send_batch(batch, topic, partition=0)
                batch = producer.create_batch()
        await producer.send_batch(batch, topic, partition=0)


async def serving_seconds(requests):
    """The event loop's CPU time for some requests, which another thread makes."""
    started = time.thread_time()
    for _ in range(10):
        await asyncio.to_thread(requests)
    return (time.thread_time() - started) / 10


def get(url):
    with urlopen(url) as answer:
        return answer.read()


def refresh_page(url):
    get(f"{url}/api/summary")
    name = json.loads(get(f"{url}/api/series"))["series"][0]["name"]
    get(f"{url}/api/trace?series={quote(name)}&samples=220")


async def measure(address, topic, records):
    await fill(address, topic, records)
    gc.freeze()  # a real worker does not hold its whole input for the collector to walk
    settings = Settings(Cluster(address), topic, f"{topic}.frames", PipelineOptions(flush_interval=1))
    await member.check_topics(settings)
    status, stopping = Status(), asyncio.Event()
    monitor = TimedMonitor(status)
    started = time.process_time()
    working = asyncio.create_task(member.Worker(settings, monitor, status, stopping).run())
    while monitor.totals["records"] < len(records) and not working.done():
        await asyncio.sleep(0.1)
    seconds = time.process_time() - started
    stopping.set()
    await working
    async with serving(monitor, "127.0.0.1", 0) as url:
        page = await serving_seconds(lambda: refresh_page(url)) / PAGE_SECONDS
        scrapes = await serving_seconds(lambda: get(f"{url}/metrics")) / SCRAPE_SECONDS
    shares = [monitor.seconds / seconds, page + scrapes]
    rate = monitor.totals["samples"] / seconds / 1e6
    return " | ".join([f"{rate:.2f}", *(f"{share:.1%}" for share in (*shares, sum(shares)))])


def main():
    logging.disable(logging.ERROR)  # aiokafka reports each topic that is about to be created
    member.warm_up()
    Monitor(Status()).warm_up()
    print("| Input | Million values a CPU-second | Metrics | A page and scrapes | Together |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        for number, (name, (make, repeats)) in enumerate(WORKLOADS.items()):
            print(f"| {name} | {asyncio.run(measure(broker.address, f'load-{number}', make() * repeats))} |")


if __name__ == "__main__":
    main()
