"""One device's hour, and what `restore` says when it cannot give what was asked for."""

import asyncio
import csv
import json
import random

import pytest
from aiokafka import AIOKafkaProducer

from streamcode.codec.records.batch import Record
from streamcode.codec.records.options import RecordOptions
from streamcode.errors import KafkaError
from streamcode.service.archive import decoding
from streamcode.service.archive.decoding import Choice, Receiver
from streamcode.service.archive.restore import Restoration
from streamcode.service.publish.publication import SendersFrames
from tests.support.kafka import consume, create_topic, delete_topic

EIGHT = 1_792_915_200  # 2026-10-25T08:00Z


async def test_one_devices_hour(rig, streamcode, tmp_path):
    rows = [
        {"device": f"pump {number}", "ts": EIGHT + 600 * step, "temp": 20.5 + step}
        for step in range(-6, 12)
        for number in range(3)
    ]
    await rig.create()
    await rig.send([json.dumps(row).encode() for row in rows], compression_type="lz4")
    async with rig.worker(records=RecordOptions(series_fields=("device",), time_field="ts")):
        await rig.comes_back()
    wanted = [row for row in rows if row["device"] == "pump 1" and 0 <= row["ts"] - EIGHT < 3600]

    def restore(*options):
        return streamcode("restore", "--kafka", rig.address, "--input", rig.output, "--until-end", *options)

    hour = ("--series", "pump 1", "--since", EIGHT * 10**9, "--until", "2026-10-25T09:00")
    assert [json.loads(json.loads(line)["value"]) for line in restore(*hour).stdout.splitlines()] == wanted
    restore(*hour, "-o", tmp_path / "hour.csv")
    table = csv.DictReader((tmp_path / "hour.csv").read_text().splitlines())
    assert [float(row["value"]) for row in table] == [row["temp"] for row in wanted]
    assert "series 'pump 2' and the time 2026-10-25T09:50:00Z" in restore("--series", "pump1").stderr
    assert "cannot write .gz" in restore("-o", tmp_path / "hour.csv.gz").stderr


async def test_a_record_too_large_for_the_copy_names_the_limit(rig, topic):
    await rig.create()
    await rig.send([random.Random(1).randbytes(5000)])
    async with rig.worker():
        await rig.comes_back()
    copy = await create_topic(rig.address, topic(), config={"max.message.bytes": "2000"})
    with pytest.raises(KafkaError, match=r"2,000 bytes.*max\.message\.bytes"):
        await Restoration(rig.cluster, rig.output, copy, Choice(), False, asyncio.Event()).run()


def test_a_sender_that_lost_its_decoder_is_a_fault(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_SENDERS", 1)
    first, second = (SendersFrames(RecordOptions(), "topic", 0) for _ in range(2))
    receiver = Receiver("topic", 0, Choice())
    for sender in (first, second, first):
        (frame,) = sender.encode([Record(b"key", b"1")])
        list(receiver.receive(frame))
    assert receiver.faults == 1


def test_a_sender_names_a_field_that_no_record_has(caplog):
    SendersFrames(RecordOptions(time_field="tiem"), "topic", 0).encode([Record(None, b'{"time":1}')])
    assert "has a field 'tiem'" in caplog.text


async def test_a_new_copy_that_holds_only_an_aborted_start_is_filled_from_the_beginning(rig, topic):
    await rig.create()
    await rig.send(10)
    async with rig.worker():
        await rig.comes_back()
    copy = topic()
    restoration = Restoration(rig.cluster, rig.output, copy, Choice(), False, asyncio.Event())
    await restoration.run()
    await delete_topic(rig.address, copy)
    await create_topic(rig.address, copy)
    async with AIOKafkaProducer(bootstrap_servers=rig.address, transactional_id=copy) as producer:
        await producer.begin_transaction()
        await producer.send_and_wait(copy, b"never committed")
        await producer.abort_transaction()
    await restoration.run()
    assert len(await consume(rig.address, copy)) == 10
