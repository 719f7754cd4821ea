"""Workers, in this process or their own, and the comparison of what was sent with what comes back."""

import asyncio
import re
import subprocess
import sys
import urllib.error
import urllib.request
import uuid
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, contextmanager, nullcontext
from itertools import count

import pytest
from aiokafka import AIOKafkaProducer
from prometheus_client.parser import text_string_to_metric_families

from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.options import RecordOptions
from streamcode.service.archive.findings import IncompleteError
from streamcode.service.archive.record_filter import RecordFilter
from streamcode.service.archive.restore import Restoration
from streamcode.service.events import Status
from streamcode.service.frame_keys import note_of
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import partition_count
from streamcode.service.pipeline import PipelineOptions
from streamcode.service.worker import member
from streamcode.service.worker.settings import Settings
from tests.support.kafka import consume, create_topic, eventually, produce

MODELLED = [
    b"disk,host=gw7,path=/data free=81264640i,used_percent=63.2 1767349200000000000",
    b'{"fields":{"temp":21},"name":"env","tags":{"room":"b2"},"timestamp":1767349200}',
    b'{"fields":{"temp":21.5},"name":"env","tags":{"room":"b2"},"timestamp":1767349210}',
    rb'{"topic":"tele/p4/SENSOR","payload":"{\"Time\":\"2026-10-25T02:30:00\",\"Factor\":1.00}"}',
    b'{"s":"ETHUSDT","p":"3120.45000000","q":"0.01200000","T":1767349200123}',
    b"{'EHZ', 1767349200.250, 16402, 16377, 16455}",
    b"21.37",
]
ODD = [
    *(
        b"Offline",
        b'{"a":1,"a":2}',
        b"1727000000.123456789",
        b"1e-400",
        b"NaN",
        b"007",
        b'{"a":1}{"a":2}',
        b"",
    ),
    *(b'{"id":"%s","v":1}' % str(uuid.UUID(int=7**n)).encode() for n in range(30, 45)),
    b"\0\0\0\0\x07\x06foo\x9a\x99\x99\x99\x99\x99\xf1?",
    {"key": b"gone", "value": None},
    {"key": b"", "value": b"1", "headers": [("trace", b"\xff\0"), ("trace", None), ("é", b"")]},
    {"key": b"\x89SC\x01" + bytes(10), "value": b"looks like a sender's frame"},
]


def reading(number, series=5):
    value = b'{"n":%d,"level":%.2f}' % (number, 20 + number * 7919 % 101 / 10)
    return {"key": b"sensor-%d" % (number % series), "value": value}


def plain(partition, record):
    return partition, record.offset, record.key, record.value, record.timestamp, tuple(record.headers)


class Tally:
    """An observer that adds everything up."""

    def __init__(self):
        self.status, self.totals = Status(), Counter()

    def committed(self, commit):
        for name in ("records", "samples", "opaque", "passed_on", "evictions", "keyframes", "frame_bytes"):
            self.totals[name] += getattr(commit, name)

    def happened(self, event, count=1):
        self.totals[str(event)] += count

    def released(self, partition):
        pass

    async def reaches(self, name, number):
        await eventually(lambda: self.totals[name] >= number)


class Rig:
    """An input topic and its frames topic."""

    def __init__(self, kafka, name, folder):
        self.address, self.cluster = kafka.address, Cluster(kafka.address)
        self.input, self.output = name, f"{name}.frames"
        self.group = f"streamcode.{self.input}.{self.output}"
        self._folder, self._numbers = folder, count()

    async def create(self, partitions=1, config=None, replicas=1):
        await create_topic(self.address, self.input, partitions, config, replicas)

    async def send(self, records, **options):
        """Send records, or so many fresh readings."""
        if isinstance(records, int):
            records = [reading(next(self._numbers)) for _ in range(records)]
        await produce(self.address, self.input, records, **options)

    @asynccontextmanager
    async def load(self):
        """Send readings all the while, through any restart of the broker."""
        done = asyncio.Event()

        async def send():
            async with AIOKafkaProducer(bootstrap_servers=self.address, enable_idempotence=True) as producer:
                while not done.is_set():
                    sent = [
                        await producer.send(self.input, **reading(next(self._numbers), 40)) for _ in range(50)
                    ]
                    await asyncio.gather(*sent, asyncio.sleep(0.05), return_exceptions=True)

        task = asyncio.create_task(send())
        try:
            yield
        finally:
            done.set()
            await task

    @asynccontextmanager
    async def worker(self, flush_interval=0.1, keyframe_interval=3600, records=None, quiet=0, **options):
        pipeline = PipelineOptions(records or RecordOptions(), flush_interval, keyframe_interval, quiet)
        settings = Settings(self.cluster, self.input, self.output, pipeline, **options)
        tally, stopping = Tally(), asyncio.Event()
        await member.check_topics(settings)
        await asyncio.to_thread(member.warm_up)
        tally.task = asyncio.create_task(member.Worker(settings, tally, tally.status, stopping).run())
        try:
            yield tally
        finally:
            stopping.set()
            await tally.task

    @contextmanager
    def process(self, *options, **popen):
        topics = ["--kafka", self.address, "--input", self.input, "--output", self.output]
        usual = {"--http": "127.0.0.1:0", "--flush-interval": "0.2", "--session-timeout": "3"}
        quick = [word for pair in usual.items() if pair[0] not in options for word in pair]
        served = Served(
            [*topics, *quick, *options], self._folder / f"serve-{next(self._numbers)}.log", **popen
        )
        try:
            yield served
        finally:
            served.kill()
            served.wait()
            print(served.log.read_text())

    async def sent(self):
        return [plain(record.partition, record) for record in await consume(self.address, self.input)]

    async def restore(self, destination, topic=None, **wanted):
        await Restoration(self.cluster, topic or self.output, destination, RecordFilter(**wanted)).run(
            asyncio.Event()
        )

    async def restored(self, topic=None, lacking=None, **wanted):
        """The records. With `lacking`, the run must end by reporting a loss in those words."""
        records = []

        def keep(part):
            records.extend(plain(part.partition, record) for record in part.batch.records())

        with pytest.raises(IncompleteError, match=lacking) if lacking else nullcontext():
            await self.restore(keep, topic, **wanted)
        return records

    async def notes(self):
        notes = (note_of(record.key, record.value) for record in await consume(self.address, self.output))
        return [note for note in notes if note]

    async def decoded(self):
        """What the frames hold, read as a program of one's own would, whatever gaps there are."""
        decoders, records = defaultdict(RecordDecoder), []
        for frame in await consume(self.address, self.output):
            if not note_of(frame.key, frame.value):
                batch = decoders[frame.partition].decode(frame.value).batch
                records += [plain(frame.partition, record) for record in batch.records()]
        return records

    async def comes_back(self, expected=None):
        """Wait until as many records are restored as were sent, and compare them."""
        expected = await self.sent() if expected is None else expected
        assert expected

        async def complete():
            restored = await self.restored()
            return restored if len(restored) >= len(expected) else None

        assert await eventually(complete) == expected

    async def stored_bytes(self, topic):
        """The size of a topic's batches, as the broker serves them."""
        total = 0
        async with self.cluster.connect() as client:
            for number in range(await partition_count(client, topic)):
                reader = PartitionReader(client, topic, number)
                offset, end = await reader.bounds()
                while offset < end:
                    fetched = await reader.fetch(offset)
                    offset, total = fetched.next_offset, total + fetched.stored_bytes
        return total


class Served(subprocess.Popen):
    """`streamcode serve` in a process of its own."""

    def __init__(self, options, log, **popen):
        self.log = log
        with log.open("w") as file:
            super().__init__([sys.executable, "-m", "streamcode", "serve", *options], stderr=file, **popen)

    async def says(self, pattern):
        def search():
            found = re.search(pattern, self.log.read_text())
            assert found or self.poll() is None, self.log.read_text()
            return found

        return await eventually(search, 280)  # it may have to compile

    async def get(self, path):
        url = (await self.says(r"http://[\d.:]+\d")).group()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            answer = await asyncio.to_thread(opener.open, url + path)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.read().decode()

    async def metrics(self):
        totals = Counter()
        for family in text_string_to_metric_families((await self.get("/metrics"))[1]):
            for sample in family.samples:
                totals[sample.name.removeprefix("streamcode_")] += sample.value
        return totals

    async def reaches(self, metric, number):
        async def reached():
            metrics = await self.metrics()
            return metrics if metrics[metric] >= number else None

        return await eventually(reached, 280)
