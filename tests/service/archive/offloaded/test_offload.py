"""Offloading: the whole way to S3 and back, going on, being killed or raced, and damage."""

import asyncio
import json
from itertools import count
from pathlib import Path

import duckdb
import pytest

import streamcode as sc
from streamcode.codec.records.batch import Record
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.span import span_of
from streamcode.service.archive.offloaded.layout import Partition
from streamcode.service.archive.offloaded.offload import Offload
from streamcode.service.archive.offloaded.stores import Folder, open_store
from streamcode.service.frame_keys import Gap
from streamcode.service.publish.publication import SenderEncoder
from tests.support.archive import EIGHT, PLANT, fill, frames_of, note_record, plant, records_of, trim, write
from tests.support.kafka import consume, delete_topic, eventually
from tests.support.rig import ODD, plain


async def test_serve_verify_offload_delete_both_topics_and_get_everything_back_from_s3(
    rig, command, s3, topic
):
    rows = plant(3000, devices=6)
    await rig.create(2)
    await rig.send(
        [*({"key": row["device"].encode(), "value": json.dumps(row).encode()} for row in rows), *ODD]
    )
    sent = await rig.sent()
    async with rig.worker(records=PLANT):
        done = await command("verify", "--input", rig.input, "--frames", rig.output, "--wait", 120)
    assert done.status == 0 and f"All {len(sent):,} records" in done.out
    assert (await command("offload", "--input", rig.output, "--to", s3, "--until-end")).status == 0
    assert (await command("verify", "--from", s3, "--input", rig.input, "--frames", rig.output)).status == 0
    for name in (rig.input, rig.output):
        await delete_topic(rig.address, name)

    assert (await command("verify", "--from", s3, kafka=False)).status == 0
    assert (await command("restore", "--from", s3, kafka=False)).offsets == [record[1] for record in sent]
    copy = topic()
    for _ in range(2):
        assert (await command("restore", "--from", s3, "--to-topic", copy)).status == 0
    copied = [plain(record.partition, record) for record in await consume(rig.address, copy)]
    assert [(record[0], *record[2:]) for record in copied] == [(record[0], *record[2:]) for record in sent]
    with pytest.raises(sc.StreamError, match=r"1 record\(s\) have a series"):  # Avro without its schema
        sc.scan(s3, series="pump-*")
    readings = sc.scan(s3, series="pump-*", allow_gaps=True)  # noqa: F841 (DuckDB finds it by its name)
    query = """select series, sum(n), max(temp) from readings
        where time < '2026-10-25 09:00:00+00' group by series order by series"""
    assert duckdb.sql(query).fetchall() == [(f"pump-{n}", sum(range(n, 360, 6)), 26.5) for n in range(6)]


async def test_each_run_goes_on_and_every_segment_starts_at_a_keyframe(rig, offload, from_archive):
    frames = frames_of(records_of(plant(300)))
    await fill(rig, [])
    for start, end in [(0, 0), (0, 2), (2, 2), (2, 5), (5, 6), (6, 10)]:
        await write(rig, frames[start:end])
        assert (await offload()).status == 0
        assert (await from_archive()).offsets == list(range(30 * end))
        await trim(rig, rig.output, end)  # the keyframe that the next frames need is in the archive
    files = Partition(open_store("archive"), 0).load()
    assert all(span_of(files.get(segment)[0].value).keyframe for segment in files.index.segments)
    assert len(list(Path("archive/0").glob("*/*"))) == len(files.index.segments) + 1


async def test_a_kill_at_any_step_shows_only_whole_segments_and_the_next_run_finishes(
    rig, offload, from_archive, monkeypatch
):
    await fill(rig, frames_of(records_of(plant(180, step=1200))))
    for last in count():
        steps = count()

        def dying(act, last=last, steps=steps):
            def step(*arguments, **options):
                if next(steps) == last:
                    raise OSError("killed")
                return act(*arguments, **options)

            return step

        with monkeypatch.context() as patched:
            for name in ("write", "delete"):
                patched.setattr(Folder, name, dying(getattr(Folder, name)))
            try:
                await offload(to=last)
                break
            except OSError:
                pass
        seen = (await from_archive(source=last)).offsets
        assert seen == list(range(len(seen))) and len(seen) % 90 == 0
        await offload(to=last)
        assert (await from_archive(source=last)).offsets == list(range(180))
        assert len(list(Path(f"{last}/0").glob("*/*"))) == 2 + 1
    assert last > 8


@pytest.mark.parametrize("place", ["folder", "s3"])
async def test_two_that_follow_at_once_copy_each_frame_once(rig, from_archive, place, request, tmp_path):
    location = request.getfixturevalue("s3") if place == "s3" else str(tmp_path / "archive")
    await fill(rig, [])
    stopping = asyncio.Event()
    tasks = [
        asyncio.create_task(Offload(rig.cluster, rig.output, location, True, 0.01).run(stopping))
        for _ in "ab"
    ]
    for frame in frames_of(records_of(plant(300))):
        await write(rig, [frame])
        await asyncio.sleep(0.05)

    async def complete():
        return len((await from_archive(source=location)).lines) == 300 or any(task.done() for task in tasks)

    await eventually(complete)
    stopping.set()
    await asyncio.gather(*tasks)
    assert (await from_archive(source=location)).offsets == list(range(300))


async def test_one_devices_day_of_thirty_reads_under_a_tenth(rig, offload, from_archive, monkeypatch):
    rows = plant(30 * 288 * 3, step=300)
    await fill(rig, frames_of(records_of(rows), 216, 1))
    await offload()
    sizes, read = [], Folder.read
    monkeypatch.setattr(
        Folder, "read", lambda *arguments: sizes.append(len(data := read(*arguments))) or data
    )
    done = await from_archive("--series", "pump-1", "--since", "2026-11-05", "--until", "2026-11-06")
    day = range(EIGHT + 11 * 86400 - 8 * 3600, EIGHT + 12 * 86400 - 8 * 3600)
    assert done.offsets == [row["n"] for row in rows if row["device"] == "pump-1" and row["ts"] in day]
    assert (
        sum(size for size in sizes[2:])
        < sum(path.stat().st_size for path in Path("archive").rglob("*.segment")) / 10
    )


@pytest.mark.parametrize("damage", ["flip", "delete", "index"])
async def test_damage_is_found_and_the_rest_is_given(rig, offload, from_archive, command, damage):
    await fill(rig, frames_of(records_of(plant(270, step=1200))))
    await offload()
    path = max(Path("archive").rglob("0*.json" if damage == "index" else "*.segment"))
    data = path.read_bytes()
    path.unlink()
    if damage != "delete":
        path.write_bytes(
            data.replace(b'"records":90', b'"records":91') if damage == "index" else data[:-1] + b"\1"
        )
    done = await from_archive()
    assert (done.status, done.offsets) == (1, [] if damage == "index" else list(range(180)))
    assert path.name in done.said
    assert (await command("verify", "--from", "archive", kafka=False)).status == 1


async def test_gaps_and_frames_that_expired_first_are_reported_for_ever(rig, offload, from_archive):
    frames = frames_of(records_of(plant(300)))
    await fill(rig, [*frames[:2], note_record(Gap("plant", 0, 1000, 1009, "retention"))])
    assert (await offload()).status == 0
    await write(rig, frames[2:])
    await trim(rig, rig.output, 5)
    assert (await offload()).status == 1
    assert (await offload()).status == 0
    done = await from_archive("--since", EIGHT + 3600)
    assert (done.status, done.offsets) == (1, list(range(180, 300)))
    assert "offsets 1000 to 1009" in done.said and "expired before they were offloaded" in done.said


async def test_a_topic_that_was_made_anew_is_refused(rig, offload):
    await fill(rig, frames_of(records_of(plant(60))))
    await offload()
    await delete_topic(rig.address, rig.output)
    await fill(rig, frames_of(records_of(plant(200, start=1))))
    done = await offload()
    assert done.status == 1 and "made anew" in done.said


async def test_senders_frames_build_on_earlier_segments(rig, offload, from_archive):
    first, second = (SenderEncoder(RecordOptions(), "topic", 0) for _ in "ab")
    await fill(rig, [])
    for number, sender in enumerate([first, second, first, second]):
        await write(rig, sender.encode([Record(None, b"%d" % number, 1)]))
        assert (await offload()).status == 0
    assert (await from_archive("--format", "values")).out.split() == list("0123")
    assert "cannot be rewritten" in (await offload("--erase", "a")).said


async def test_a_partition_without_the_series_is_not_fetched(rig, offload, from_archive):
    rows = plant(60, devices=2)
    await fill(rig, *(frames_of(records_of(rows[number::2])) for number in (0, 1)))
    await offload()
    next(Path("archive/0").rglob("*.segment")).unlink()
    done = await from_archive("--series", "*-1")
    assert (done.status, done.offsets) == (0, list(range(30)))
    assert "has the series 'pump-1'" in (await from_archive("--series", "pump1")).said


async def test_a_server_that_ignores_conditional_writes_is_refused(rig, offload, from_archive, monkeypatch):
    await fill(rig, frames_of(records_of(plant(30))))
    await offload()
    write_file = Folder.write
    monkeypatch.setattr(Folder, "write", lambda store, path, data, **_: write_file(store, path, data))
    for place in ("archive", "new"):
        done = await offload(to=place)
        assert done.status == 1 and "ignores conditional writes" in done.said
    assert (await from_archive()).offsets == list(range(30))
