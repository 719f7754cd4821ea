"""Frames topics made to order, and an S3 server on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
import botocore.config
import msgspec
import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.options import RecordOptions
from streamcode.service.archive.decoding import PartitionDecoder, Stored
from streamcode.service.archive.findings import Findings
from streamcode.service.archive.table import Table
from streamcode.service.frame_keys import NOTE_KEY, pack_note
from streamcode.service.kafka.writer import open_writer
from streamcode.service.pipeline import Pipeline, PipelineOptions, timestamp_now
from tests.support.kafka import administering, create_topic

EIGHT = 1_792_915_200  # 2026-10-25T08:00Z
PLANT = RecordOptions(series_fields=("device",), time_field="ts")
KEYS = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up-too", "AWS_REGION": "us-east-1"}


def plant(count, step=60, devices=3, start=0):
    """Devices' rows in turn, `step` seconds apart."""
    return [
        {"device": f"pump-{n % devices}", "ts": EIGHT + step * (n // devices), "n": n, "temp": 20.5 + n % 7}
        for n in range(start, start + count)
    ]


def records_of(rows, start=0):
    values = (row if row is None or isinstance(row, bytes) else json.dumps(row).encode() for row in rows)
    return [Record(None, value, 1_700_000_000_000 + n, n) for n, value in enumerate(values, start)]


def frames_of(records, size=30, keyframe_every=3, options=PLANT, watermark=None):
    """What a worker would write, with `size` records to a commit."""
    frames, pipeline = [], None
    for number, start in enumerate(range(0, len(records), size)):
        if number % keyframe_every == 0:
            watermark = pipeline.watermark if pipeline else watermark
            pipeline = Pipeline(PipelineOptions(options), "plant", 0, watermark)
        pipeline.add(Batch.of(records[start : start + size]))
        frames += pipeline.flush()[0]
    return frames


def tabulate(rows, size=30, options=PLANT):
    decoder, gathered = PartitionDecoder(0, Findings("topic")), Table()
    for offset, frame in enumerate(frames_of(records_of(rows), size, options=options)):
        for part in decoder.decode(Stored(offset, frame.key, frame.value)):
            gathered(part)
    found = gathered.reader().read_all()
    found.validate(full=True)
    return found


def release_frames():
    """What version 1.0.0 made of devices' records with unusual times and rare shapes."""
    stored = (Path(__file__).parents[1] / "frozen/v1/misdated-frames.msgpack").read_bytes()
    return [Record(key, value, 1) for key, value in msgspec.msgpack.decode(stored)]


def note_record(note):
    return Record(NOTE_KEY, pack_note(note), timestamp_now())


async def write(rig, records, partition=0, topic=None):
    async with open_writer(rig.cluster) as writer:
        await writer.write(topic or rig.output, partition, records)


async def fill(rig, *partitions):
    """Make the frames topic, with these records in its partitions."""
    await create_topic(rig.address, rig.output, len(partitions))
    for number, records in enumerate(partitions):
        await write(rig, records, number)


async def trim(rig, topic, offset, partition=0):
    """Delete what comes before an offset, as retention does."""
    async with administering(rig.address) as admin:
        await admin.delete_records({TopicPartition(topic, partition): RecordsToDelete(offset)})


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def _server(folder, port, others):
    """SeaweedFS where it is installed, and otherwise moto."""
    if not shutil.which("weed"):
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    names = [
        "s3.port.grpc",
        *(f"{each}.port{grpc}" for each in ("master", "volume", "filer") for grpc in ("", ".grpc")),
    ]
    ports = [f"-{name}={number}" for name, number in zip(names, others, strict=True)]
    local = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
    sizes = ["-volume.max=200", "-master.volumeSizeLimitMB=8"]
    return ["weed", "server", "-s3", f"-dir={folder}", f"-s3.port={port}", *local, *ports, *sizes]


@contextmanager
def serving_s3(folder):
    """The endpoint of a server with the bucket `archive`."""
    port, *others = free_ports(8)
    endpoint = f"http://127.0.0.1:{port}"
    config = botocore.config.Config(proxies={}, retries={"max_attempts": 0})
    credentials = {
        "aws_access_key_id": KEYS["AWS_ACCESS_KEY_ID"],
        "aws_secret_access_key": KEYS["AWS_SECRET_ACCESS_KEY"],
    }
    client = boto3.client("s3", "us-east-1", endpoint_url=endpoint, config=config, **credentials)
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            _server(folder, port, others), env=os.environ | KEYS, stdout=log, stderr=log, cwd=folder
        )
    try:
        deadline = time.monotonic() + 120
        while True:
            try:
                client.create_bucket(Bucket="archive")
                break
            except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.2)
        yield endpoint
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with serving_s3(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The URL of an empty place in that bucket. The endpoint and made-up keys are in the environment."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {**KEYS, "AWS_ENDPOINT_URL": s3_server, "NO_PROXY": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    return f"s3://archive/{uuid.uuid4().hex}"
