"""Erasing a series from an archive."""

import json
import random
import struct
from dataclasses import replace
from pathlib import Path

import streamcode as sc
from streamcode.codec.records.batch import Record
from streamcode.codec.records.options import RecordOptions
from tests.support.archive import EIGHT, PLANT, fill, frames_of, plant, records_of, release_frames, write


def all_bytes():
    return b"".join(path.read_bytes() for path in Path("archive").rglob("*") if path.is_file())


async def test_a_series_goes_with_its_rare_shapes_and_offloading_goes_on(rig, offload, from_archive, command):
    rows = [row | {f"f{row['n'] % 40}": 1} for row in plant(450, step=1200)]
    rows[200] = {"alarm": "hot", "ts": EIGHT, "device": "pump-1"}
    records = records_of(rows)
    frames = frames_of(records)
    await rig.create(config={"retention.ms": "-1"})
    await write(rig, records[:330], topic=rig.input)
    await fill(rig, frames[:11])
    assert "Erased 111 records from 4 segment(s)" in (await offload("--erase", "pump-1")).out
    kept = [n for n, row in enumerate(rows[:330]) if row["device"] != "pump-1"]
    done = await from_archive()
    assert (done.status, done.offsets) == (0, kept) and "111 record(s) have been erased" in done.said
    assert [json.loads(line["value"]) for line in done.lines] == [rows[n] for n in kept]

    done = await command(
        "verify", "--from", "archive", "--input", rig.input, "--frames", rig.output, "--json"
    )
    (found,) = json.loads(done.out)["partitions"]
    assert (done.status, found["compared"][0]["counts"]) == (0, {"same": 219, "erased": 111})
    assert [(each["series"], each["records"]) for each in found["erasures"]] == [(["pump-1"], 111)]

    await write(rig, frames[11:])  # the first of these builds on frames that held the series
    assert (await offload()).status == 0
    assert (await from_archive()).offsets == [*kept, *range(330, 450)]
    assert (await command("offload", "--to", "archive", "--erase", "pump-*", kafka=False)).status == 0
    assert (await from_archive())[:2] == (0, "") and b"pump-2" not in all_bytes()
    assert "no record" in (await offload("--erase", "pupm-1")).said


async def test_the_bytes_of_opaque_records_leave_every_file(rig, offload, from_archive):
    secret = b"\0" + random.Random(1).randbytes(200)
    records = [Record(b"a", b"1", 1, 0), Record(b"b", secret, 1, 1), Record(b"a", b"2", 1, 2)]
    await fill(rig, frames_of(records, options=RecordOptions()))
    await offload()
    (segment,) = Path("archive").rglob("*.segment")
    segment.with_name(f".{segment.name}.0.part").write_bytes(segment.read_bytes())  # as a kill leaves it
    assert secret[50:150] in all_bytes()
    assert (await offload("--erase", "b")).status == 0
    assert secret[50:150] not in all_bytes()
    assert (await from_archive()).offsets == [0, 2]


async def test_a_record_that_names_the_series_without_being_of_it_is_pointed_out(rig, offload):
    await fill(rig, frames_of(records_of([*plant(9), b"\0pump-1 is down"])))
    done = await offload("--erase", "pump-1")
    assert done.status == 1 and "1 record(s) have no known series" in done.said


async def test_the_first_releases_frames_lose_a_series_and_keep_their_times(rig, offload, from_archive):
    await fill(rig, release_frames())
    await offload()
    before = (await from_archive("--series", "a")).lines
    assert "Erased 1 records" in (await offload("--erase", "b")).out
    assert (await from_archive()).lines == before
    day = await from_archive("--since", "2026-10-25", "--until", "2026-10-26")
    assert {"date", "rare"} <= {json.loads(line["value"])["kind"] for line in day.lines}


async def test_avro_keeps_its_columns_or_is_left_alone(rig, offload):
    fields = [{"name": "device", "type": "string"}, {"name": "temp", "type": "double"}]
    Path("pump.avsc").write_text(schema := json.dumps({"type": "record", "name": "Pump", "fields": fields}))
    values = [b"\0\0\0\0\7\2" + b"ab"[n % 2 :][:1] + struct.pack("<d", n + 0.5) for n in range(20)]
    await fill(
        rig, frames_of(records_of(values), options=replace(PLANT, time_field=None, schemas={7: schema}))
    )
    assert "give the schemas" in (await offload("--erase", "b")).said
    assert len(sc.scan("archive").read_all()) == 20
    assert (await offload("--erase", "b", "--schema", "7=pump.avsc")).status == 0
    table = sc.scan("archive", series="a").read_all()
    assert table["temp"].to_pylist() == [n + 0.5 for n in range(0, 20, 2)]
    assert len(sc.scan("archive").read_all()) == 10
