"""One device's hour, and what `restore` says when it cannot give what was asked for."""

import asyncio
import csv
import json
import random

import pyarrow.parquet as pq
import pytest

from streamcode.codec.records.batch import Record
from streamcode.codec.records.options import RecordOptions
from streamcode.errors import KafkaError
from streamcode.service.kafka.topics import leaders
from tests.support.archive import EIGHT, fill, frames_of, plant, records_of, release_frames, write


async def test_one_devices_hour(rig, restore, tmp_path):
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

    hour = ("--series", "pump 1", "--since", EIGHT * 10**9, "--until", "2026-10-25T09:00")
    assert [json.loads(line["value"]) for line in (await restore(*hour)).lines] == wanted
    await restore(*hour, "-o", "hour.csv")
    table = csv.DictReader((tmp_path / "hour.csv").read_text().splitlines())
    assert [float(row["value"]) for row in table] == [row["temp"] for row in wanted]
    assert "series 'pump 2' and the time 2026-10-25T09:50:00Z" in (await restore("--series", "pump1")).said
    assert "cannot write .gz" in (await restore("-o", "hour.csv.gz")).said
    assert "not '.sc'" in (await restore("-o", "a.sc")).said
    assert not (tmp_path / "a.sc").exists()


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


async def test_filters_and_tables_find_records_of_every_shape(rig, restore):
    chance = random.Random(1)
    rows = [row | {f"f{n}": n + 0.5 for n in range(14) if chance.random() < 0.5} for row in plant(900)]
    rows.insert(700, {"alarm": {"level": 3}, "ts": EIGHT - 7200, "device": "pump-1"})
    await fill(rig, frames_of(records_of(rows), 200, 2))
    wanted = [row for row in rows if row["device"] == "pump-1"]
    done = await restore("--series", "pump-1")
    assert (done.status, [json.loads(line["value"]) for line in done.lines]) == (0, wanted)
    done = await restore("--series", "pump-1", "--format", "csv")
    assert (done.status, len(done.out.splitlines()) - 1) == (0, sum(len(row) - 2 for row in wanted))
    assert "2026-10-25T06:00:00.000000Z,pump-1,alarm.level,3\n" in done.out
    assert (await restore("--series", "pump-1", "-o", "pump.parquet")).status == 0
    assert pq.read_table("pump.parquet")["f3"].to_pylist() == [row.get("f3") for row in wanted]


async def test_csv_keeps_long_integers_and_says_what_it_cannot_show(rig, restore):
    numbers = [2**53 + 1, -(2**63), 2**64 - 1, 12 * 10**18, 10**30 + 1]
    rows = [{"device": "a", "ts": EIGHT, "id": number} for number in numbers]
    await fill(rig, frames_of(records_of([*rows, {"device": "b", "ts": EIGHT, "state": "on"}])))
    done = await restore("--series", "a", "--format", "csv")
    assert (done.status, [int(row["value"]) for row in csv.DictReader(done.out.splitlines())]) == (0, numbers)
    done = await restore("--series", "b", "--format", "csv")
    assert done.status == 1 and "1 record(s) have no number" in done.said


async def test_csv_has_numbers_of_any_size(rig, restore):
    numbers = [1e20, 1.5e300, 5e-324, float("-inf"), 0.5]
    await fill(rig, frames_of(records_of([{"device": "a", "n": "one", "v": each} for each in numbers])))
    rows = csv.DictReader((await restore("--format", "csv")).out.splitlines())
    assert [float(row["value"]) for row in rows] == numbers


async def test_a_series_is_found_and_erased_however_json_escapes_its_name(rig, restore, command):
    names = ["café/1", 'a"b', "c\\n"]
    rows = [
        json.dumps({"device": name, "ts": EIGHT}, ensure_ascii=escaped).encode()
        for name in names
        for escaped in (False, True)
    ]
    await fill(rig, frames_of(records_of(rows)))
    for place, name in enumerate(names):
        assert (await restore("--series", name)).offsets == [2 * place, 2 * place + 1]
    assert (await command("offload", "--input", rig.output, "--to", "kept", "--erase", "café/*")).status == 0
    assert (await command("restore", "--from", "kept")).offsets == [2, 3, 4, 5]


async def test_only_a_star_is_a_pattern(rig, restore):
    names = ["rack[1]", "rack1", "rack?", "rack.1", "shelf\n1"]
    keyed = [Record(name.encode(), b"1", 0, n) for n, name in enumerate(names)]
    await fill(rig, frames_of(keyed, options=RecordOptions()))
    for pattern, offsets in {
        "rack[1]": [0],
        "rack?": [2],
        "r*[*": [0],
        "*1": [1, 3, 4],
        "*a*k*1*": [0, 1, 3],
    }.items():
        assert (await restore("--series", pattern)).offsets == offsets


async def test_partitions_offsets_and_a_group(rig, restore, topic):
    records = records_of(plant(400))
    frames = frames_of(records)
    await fill(rig, frames[:10], frames_of(records[:50]))
    done = await restore("--partition", 0, "--since-offset", 95, "--until-offset", 181)
    assert done.offsets == list(range(95, 181))
    assert "and no 2" in (await restore("--partition", 2)).said
    group = "--group", topic()
    assert (await restore(*group)).offsets == [*range(300), *range(50)]
    await write(rig, frames[10:])
    assert (await restore(*group, "-o", "rest.parquet")).status == 0
    assert pq.read_table("rest.parquet")["n"].to_pylist() == list(range(300, 400))
    assert (await restore(*group)).offsets == []


async def test_the_first_releases_frames_are_filtered_as_today_or_the_doubt_is_counted(rig, restore):
    """Its spans date these records by their timestamps, or in 1970, and give the rare shapes no series."""
    await fill(rig, release_frames())
    rows = [json.loads(line["value"]) for line in (await restore()).lines]

    async def kinds(*options):
        done = await restore(*options)
        return done.status, [json.loads(line["value"])["kind"] for line in done.lines]

    day = "--since", "2026-10-25", "--until", "2026-10-26"
    assert await kinds("--series", "a", *day) == (0, ["date", "compact", "zone name", "rare"])
    assert await kinds("--series", "a") == (0, [row["kind"] for row in rows if row["device"] == "a"])
    done = await restore(*day)
    assert done.status == 1 and "1 record(s) have a series or a time that cannot be known" in done.said
