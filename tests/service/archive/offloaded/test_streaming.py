"""`scan` of an archive takes its schema from the index, and decodes as it is read."""

import random

import duckdb
import polars as pl
import pytest
from msgspec.structs import replace

import streamcode as sc
from streamcode.service.archive import scan, table
from streamcode.service.archive.decoding import Stored
from streamcode.service.archive.offloaded.erase import Eraser
from streamcode.service.archive.offloaded.layout import Partition, prepare_archive
from streamcode.service.archive.offloaded.offload import Copied, Copier
from streamcode.service.archive.offloaded.stores import Folder
from tests.support.archive import EIGHT, frames_of, plant, records_of

STEP = 1200  # so that each keyframe, of 90 records, starts a segment


def archive(folder, rows):
    """Offload a few frames at a time, so that segments are taken up again."""
    prepare_archive(Folder(folder), str(folder), "plant.frames", 1)
    frames = [Stored(place, *frame[:2]) for place, frame in enumerate(frames_of(records_of(rows)))]
    for start in range(0, len(frames), 4):
        copier = Copier(files := Partition(Folder(folder), 0).load(), "plant.frames", Copied())
        copier.reopen()
        copier.add(frames[start : start + 4], min(start + 4, len(frames)))
        copier.flush()
    return files


@pytest.mark.parametrize("seed", range(4))
def test_the_index_gives_the_schema_that_decoding_would(seed, tmp_path, monkeypatch):
    rng, rows = random.Random(seed), plant(900, STEP)
    for name in ("a", "b", "c", "d", "time", "series"):
        for value in rng.sample([1, 2**60, 2**64, 0.5, True, None, "x", [1, 2], [None]], rng.randint(1, 3)):
            rng.choice(rows)[name] = value
    archive(tmp_path, rows)
    for chosen in ({}, {"since": EIGHT + 47 * STEP, "until": EIGHT + 250 * STEP}, {"fields": ["temp", "b"]}):
        tables = []
        for share in (0, 2):
            monkeypatch.setattr(scan, "_MOST_TWICE", share)
            tables.append(sc.scan(tmp_path, **chosen).read_all())
        assert tables[0].equals(tables[1]) and len(tables[0]) == (609 if "since" in chosen else 900)


@pytest.mark.parametrize("series", [None, "pump-*"])
def test_the_first_batch_needs_only_the_first_segments(series, tmp_path, monkeypatch):
    count, read, get = len(archive(tmp_path, plant(1800, STEP)).index.segments), [], Partition.get
    monkeypatch.setattr(Partition, "get", lambda *given: read.append(given) or get(*given))
    monkeypatch.setattr(table, "_HELD_FRAMES", 1)
    reader = sc.scan(tmp_path, series=series)
    assert not read and reader.schema.names == ["series", "time", "device", "ts", "n", "temp"]
    assert len(reader.read_next_batch()) == 30 and len(read) <= 5 < count
    assert len(reader.read_all()) == 1770


def test_a_large_table_of_some_series_does_not_wait_in_a_file(tmp_path, monkeypatch):
    rows = [row | {"other": 1} if row["device"] == "pump-1" else row for row in plant(900, STEP)]
    rows[-1]["late"] = "x"
    archive(tmp_path, rows)
    expected, sizes, discard = sc.scan(tmp_path, series="pump-2").read_all(), [], table.Table.discard
    monkeypatch.setattr(table, "_HELD_FRAMES", 1)
    monkeypatch.setattr(scan, "_MOST_WAITING", 20_000)
    monkeypatch.setattr(table.Table, "discard", lambda self: sizes.append(self.bytes) or discard(self))
    assert sc.scan(tmp_path, series="pump-2").read_all().equals(expected)
    assert len(sizes) == 1 and sizes[0] < 30_000
    assert expected.shape == (300, 7) and expected.schema.names[-1] == "late"


@pytest.mark.parametrize(
    "take",
    [lambda reader: reader.read_all(), pl.DataFrame, lambda reader: duckdb.from_arrow(reader).fetchall()],
)
def test_damage_that_shows_late_fails_whoever_reads(take, tmp_path):
    files = archive(tmp_path, plant(900, STEP))
    (tmp_path / "0/segments" / files.index.segments[-1].name).unlink()
    reader = sc.scan(tmp_path)
    with pytest.raises(Exception, match="could not be decoded, or are gone; allow_gaps=True"):
        take(reader)
    assert len(take(sc.scan(tmp_path, allow_gaps=True))) == 810


@pytest.mark.parametrize("columns", [(("device", 32),), (("device", 32), ("ts", 2), ("n", 2), ("temp", 2))])
def test_an_index_that_is_wrong_about_the_columns_is_an_error(columns, tmp_path):
    files = archive(tmp_path, plant(90, STEP))
    files.commit(replace(files.index, segments=(replace(files.index.segments[0], columns=columns),)))
    with pytest.raises(sc.StreamError, match="does not hold what the archive's index says"):
        sc.scan(tmp_path).read_all()


def test_the_index_lists_columns_once_and_forgets_those_of_an_erased_series(tmp_path):
    rows = [row | {"secret": 1} if row["device"] == "pump-1" else row for row in plant(450, STEP)]
    archive(tmp_path, rows)
    assert next(tmp_path.glob("0/index/*")).read_text().count("secret") == 1
    Eraser(str(tmp_path), ("pump-1",)).run()
    assert "secret" not in next(tmp_path.glob("0/index/*")).read_text()
    assert sc.scan(tmp_path).read_all().shape == (300, 6)
