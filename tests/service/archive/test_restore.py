"""One device's hour, and what `restore` says when it cannot give what was asked for."""

import asyncio
import csv
import json

import pytest

from streamcode.codec.records.options import RecordOptions
from streamcode.errors import KafkaError
from streamcode.service.kafka.topics import leaders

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


async def test_restoring_a_topic_of_records_or_a_missing_one_says_so(rig):
    with pytest.raises(KafkaError, match="no topic"):
        await rig.restored()
    await asyncio.sleep(0.3)
    async with rig.cluster.connect() as client:
        assert not await leaders(client, rig.output)
    await rig.create()
    await rig.send(3)
    with pytest.raises(KafkaError, match="holds no frames"):
        await rig.restored(rig.input)
