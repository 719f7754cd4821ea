"""Text with a row for each reading costs about what its wide form does, and comes back byte for byte."""

import contextlib
import math
import random
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

from streamcode.codec.encoder import Encoder
from streamcode.codec.frames import Payload, parse
from streamcode.codec.records.batch import Batch
from streamcode.codec.search.recipes.series import Series
from streamcode.codec.wire import sized
from streamcode.errors import DamagedError
from streamcode.files.archive import jobs, text_fallback
from streamcode.files.archive.long_tables.glimpse import Shape, glimpse
from streamcode.files.archive.long_tables.printer import read_columns
from streamcode.files.archive.long_tables.table import Table
from tests.files.samples import csv
from tests.frozen import long_text

TICKS, SERIES = 1500, 6
ODD_CELLS = [
    b"",
    b'"',
    b"\n",
    b",",
    b"-0.0",
    b"1e279",
    b"9" * 19,
    b"0." + b"3" * 25,
    b"0001-01-01",
    b"\0\xff",
]


def readings():
    """Series that share most of each step, as a wide table and as a long one."""
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 1, (TICKS, 1)) + rng.normal(0, 0.2, (TICKS, SERIES))
    times = pd.date_range("2026-01-01", periods=TICKS, freq="min", name="time", unit="ms")
    wide = pd.DataFrame((steps.cumsum(0) + 100 * np.arange(SERIES)).round(2), times).add_prefix("pump ")
    return wide, wide.rename_axis(columns="sensor").stack().rename("value").reset_index()


def shuffled(long, rng):
    return long.iloc[np.lexsort([rng.random(len(long)), long.time])]


def jittered(long, rng):
    return long.assign(time=long.time + rng.integers(256, size=len(long)).astype("m8[ms]")).sort_values(
        "time"
    )


def numbered(long, rng):
    return pd.DataFrame({"v": long.value, "id": long.sensor.factorize()[0], "at": long.time.astype("int64")})


# How to rearrange the rows, and the bits a reading that this adds.
SHAPES = {
    "by series": (lambda long, rng: long.sort_values(["sensor", "time"]), 0),
    "shuffled": (shuffled, math.log2(math.factorial(SERIES)) / SERIES),
    "jittered": (jittered, 8),
    "numbered": (numbered, 0),
}


def in_columns(blob):
    frame = parse(blob)
    return frame.key.kind == Payload.PROSE and frame.payload[:1] == text_fallback.COLUMNS


@pytest.mark.parametrize("shape", SHAPES)
def test_a_long_table_costs_what_a_wide_one_does(run, packed, shape):
    (wide, long), (arrange, bits) = readings(), SHAPES[shape]
    allowed = len(packed(wide.to_csv())) + bits * len(long) / 8
    text = arrange(long, np.random.default_rng(1)).to_csv(index=False)
    assert len(packed(text)) < 1.1 * allowed
    run("decompress in.sc -o back")
    assert Path("back").read_text() == text


def test_a_series_keeps_its_own_spelling(packed):
    long = shuffled(readings()[1], np.random.default_rng(1))
    padded = long.value.map("{:.2f}".format).where(long.sensor < "pump 3", long.value.map("{:g}".format))
    plain, mixed = (len(packed(each.to_csv(index=False))) for each in (long, long.assign(value=padded)))
    assert mixed < plain + 100


def test_a_long_table_takes_larger_blocks(run, packed, monkeypatch):
    monkeypatch.setattr("streamcode.files.archive.contents.TEXT_BLOCK_BYTES", 30_000)
    monkeypatch.setattr("streamcode.files.archive.contents._LONG_BLOCK_BYTES", 120_000)
    text = shuffled(readings()[1], np.random.default_rng(1)).to_csv(index=False, sep=";", decimal=",")
    assert in_columns(packed(text))
    report = run("inspect in.sc --json")
    assert (report["frames"], report["rows"]) == (-(-len(text) // 120_000), TICKS * SERIES)
    assert [column["name"] for column in report["columns"]][:3] == ["time", "sensor", "value"]
    run("decompress in.sc --rows 5000:5002 -o part")
    lines = text.splitlines()
    assert Path("part").read_text().splitlines() == [lines[0], *lines[5001:5003]]
    assert not in_columns(packed(text, "--level fast"))


def test_text_that_stops_being_long_goes_back_to_short_blocks(run, packed, monkeypatch):
    monkeypatch.setattr("streamcode.files.archive.contents.TEXT_BLOCK_BYTES", 30_000)
    monkeypatch.setattr("streamcode.files.archive.contents._LONG_BLOCK_BYTES", 120_000)
    table = shuffled(readings()[1], np.random.default_rng(1))[:3400].to_csv(index=False)
    text = table + "All work and no play.\n" * 10_000
    Path("cut.sc").write_bytes(packed(text)[:-40])
    run("decompress in.sc -o back")
    run("decompress cut.sc --salvage -o rescued")
    rescued = Path("rescued").read_text()
    assert Path("back").read_text() == text
    assert text.startswith(rescued) and 0 < len(text) - len(rescued) <= 60_000


def test_the_max_level_takes_columns_for_any_gain(packed, monkeypatch):
    monkeypatch.setattr("streamcode.files.archive.lines._WORTH_ONE_FRAME", 0.1)
    text = shuffled(readings()[1], np.random.default_rng(1)).to_csv(index=False)
    assert not in_columns(packed(text))
    assert in_columns(packed(text, "--level max"))


def test_long_blocks_are_held_by_few_threads(packed, monkeypatch):
    monkeypatch.setattr("streamcode.files.archive.contents.TEXT_BLOCK_BYTES", 30_000)
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    asked, (wide, long) = [], readings()
    monkeypatch.setattr(
        jobs, "in_order", lambda call, work, threads: asked.append(threads) or map(call, work)
    )
    packed(long.to_csv(index=False))
    packed(long.to_csv(index=False), "--criterion squared-error")
    packed(wide.to_csv())
    assert asked == [3, 8, 8]


@pytest.mark.parametrize("fault", [None, "styles", "type", "extra channel", "extra bytes"])
def test_a_payload_must_keep_to_the_format(fault):
    styles = 2_000_000 if fault == "styles" else 2
    description = [4, b"", [[1, 0, b"", [0] * styles, [b""] * styles, [b"\n"] * styles]]]
    channels = {"ch0": np.array([1, 2], "u8" if fault == "type" else "i8"), "ch1": np.zeros(2, "i4")}
    channels |= {"ch2": channels["ch1"]} if fault == "extra channel" else {}
    packed = sized(text_fallback.as_zstd(msgspec.msgpack.encode(description)))
    payload = text_fallback.COLUMNS + packed + Encoder().encode(channels) + bytes(fault == "extra bytes")
    with pytest.raises(DamagedError) if fault else contextlib.nullcontext():
        assert read_columns(memoryview(payload)) == b"1\n2\n"


def test_a_long_parquet_file_takes_larger_blocks(run, packed, monkeypatch):
    monkeypatch.setattr("streamcode.files.formats.parquet._BLOCK_BYTES", 30_000)
    wide, long = readings()
    packed(wide.to_parquet())
    assert run("inspect in.sc --json")["frames"] > 1
    packed(long.to_parquet())
    assert run("inspect in.sc --json")["frames"] == 1
    run("decompress in.sc -o back.parquet")
    assert pd.read_parquet("back.parquet").equals(long)


def test_a_wide_table_is_ruled_out_at_a_glimpse():
    assert not glimpse(Batch.of_lines(readings()[0].to_csv().encode()))
    assert glimpse(Batch.of_lines(long_text.text())) == Shape(ord(","), 5)


def test_a_table_whose_names_tell_nothing_has_no_series():
    assert not Table(Batch.of_lines(csv(900)), Shape(ord(","), 4)).series()


@pytest.mark.parametrize("seed", range(20))
def test_any_cell_can_be_printed_again(monkeypatch, seed):
    chooser, cells = random.Random(seed), long_text.text().split(b",")
    for _ in range(chooser.choice([1, 5, 20])):
        cells[chooser.randrange(len(cells))] = chooser.choice(ODD_CELLS)
    text = b",".join(cells)[: chooser.choice([None, -1, -9])]
    table = Table(Batch.of_lines(text), Shape(ord(","), 5))
    monkeypatch.setattr(table, "series", lambda: Series(np.arange(table.rows) % 5, None, None, []))
    assert read_columns(memoryview(table.write("default", "information"))) == text


def test_the_frozen_sample_still_opens(run):
    assert in_columns(long_text.SAMPLE.read_bytes())
    run(f"decompress {long_text.SAMPLE} -o back")
    assert Path("back").read_bytes() == long_text.text()
