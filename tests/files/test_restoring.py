"""Ranges of rows, other formats, bounded errors, and salvage."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import soundfile

import streamcode as sc
from streamcode.errors import DataError, StreamError
from streamcode.files.readers import read_table
from tests.files.samples import TAGS, csv, npy, parquet, table, tone, wav

pytestmark = pytest.mark.usefixtures("small_blocks")
SOUND = tone(7000)
NUMBERS = {
    "wav": wav(SOUND.tobytes(), after=TAGS),
    "npy": npy(SOUND),
    "csv": b"left;right\n" + b"".join(b"%d;%d\n" % tuple(row) for row in SOUND.tolist()),
}


def rows_of(path):
    return np.column_stack(list(read_table(path).values()))


@pytest.mark.parametrize("source", NUMBERS)
@pytest.mark.parametrize("target", ["wav", "npy", "parquet", "jsonl", "tsv"])
def test_any_rows_of_any_format_convert_to_any_other(run, packed, source, target):
    packed(NUMBERS[source])
    run(f"decompress in.sc -o out.{target} --rows 1999:4501" + " --rate 8000" * (target == "wav" != source))
    header = int(target == "tsv" and source != "csv")  # "0" and "1" above whole numbers read as a row
    np.testing.assert_array_equal(rows_of(f"out.{target}")[header:], SOUND[1999:4501])


def test_a_range_keeps_the_header_and_tags_and_reads_no_further(run, packed):
    Path("in.sc").write_bytes(packed(NUMBERS["wav"])[:-300])
    run("decompress in.sc -o out.wav --rows :100")
    assert Path("out.wav").read_bytes() == wav(SOUND[:100].tobytes())
    lines = csv(900).splitlines(keepends=True)
    packed(b"Title\n\n" + csv(900))
    assert run("decompress in.sc -o - --rows 898:").encode() == b"Title\n\n" + b"".join(
        lines[:1] + lines[-2:]
    )
    with pytest.raises(DataError, match="none of those rows"):
        run("decompress in.sc -o out --rows 900:")


def test_a_compressed_file_is_a_table_too(packed):
    for content in NUMBERS.values():
        packed(content)
        np.testing.assert_array_equal(rows_of("in.sc"), SOUND)


def test_a_column_that_widens_late_converts_whole(run, packed):
    packed(b"n,note\n" + b"1,\n" * 5000 + b'0.5,"a\nb"\n')
    run("decompress in.sc -o out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {
        "n": [1] * 5000 + [0.5],
        "note": [None] * 5000 + ["a\nb"],
    }


def test_tables_become_text_with_their_nulls_and_zones(run, packed):
    packed(parquet(table(3)))
    assert run("decompress in.sc --to csv -o -").splitlines()[:2] == [
        "time,level,count,price,site,tags",
        "1970-01-01T01:00:00+01:00,10,816,10.00,a,[]",
    ]


def test_what_python_wrote_is_written_as_a_file(run):
    frame = pd.DataFrame({"x": [1.5, None]}, pd.Index(["=a", "b"], name="key"))
    Path("frame.sc").write_bytes(sc.compress(frame))
    assert run("decompress frame.sc -o -") == "key,x\n'=a,1.5\nb,\n"
    Path("sound.sc").write_bytes(sc.compress(SOUND, metadata={"rate": 8000}))
    run("decompress sound.sc --to wav")
    assert (
        soundfile.info("sound.wav").samplerate,
        soundfile.read("sound.wav", dtype="int16")[0].tolist(),
    ) == (8000, SOUND.tolist())
    with pytest.raises(DataError, match="do not fit u8"):
        run("decompress sound.sc --to pcm --pcm u8")


def test_max_error_bounds_the_numbers_and_keeps_the_rest(run, packed):
    fine = packed(csv(900), "--max-error level=0.001")
    assert len(packed(csv(900), "--max-error level=0.5 --max-error count=50")) < len(fine)
    run("decompress in.sc -o out.csv")
    before, after = read_table("in"), read_table("out.csv")
    assert 0 < abs(after["level"] - before["level"]).max() <= 0.5
    assert all((after[name] == before[name]).all() for name in ("time", "site"))
    packed(NUMBERS["wav"], "--max-error 1=300")
    run("decompress in.sc -o out.wav")
    assert abs(rows_of("out.wav") - SOUND).max(axis=0).tolist() == [0, 300]


@pytest.mark.parametrize("source", NUMBERS)
@pytest.mark.parametrize("harm", ["cut", "flip", "hole", "headless"])
def test_salvage_recovers_what_is_intact_and_says_what_is_not(run, packed, source, harm):
    whole = packed(NUMBERS[source])
    at = len(whole) * 2 // 5
    harmed = {
        "cut": whole[:at],
        "flip": whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :],
        "hole": whole[:at] + whole[at + 99 :],
        "headless": whole[9:],
    }
    Path("in.sc").write_bytes(harmed[harm])
    for line in ("decompress in.sc -o out", "inspect in.sc"):
        with pytest.raises(StreamError, match="--salvage"):
            run(line)
    assert not Path("out").exists()

    report = run("decompress in.sc -o out --salvage --json")
    kept = np.ones(len(SOUND) + (source == "csv"), bool)
    for start, stop in report["missing"]:
        kept[start:stop] = False
    found = rows_of("out")
    np.testing.assert_array_equal(found, SOUND[kept[-len(SOUND) :]][: len(found)])
    assert report["problems"]
    assert len(found) >= (1500 if harm == "cut" else 5000)
    if source == "wav" and harm == "flip":
        assert Path("out").read_bytes() == wav(found.tobytes(), after=TAGS)


def test_appended_recordings_join(run, packed):
    Path("in.sc").write_bytes(2 * packed(NUMBERS["wav"]))
    with pytest.raises(DataError, match="several files"):
        run("decompress in.sc -o out")
    run("decompress in.sc -o out --salvage")
    np.testing.assert_array_equal(rows_of("out"), np.vstack([SOUND, SOUND]))


def test_a_conversion_keeps_codes_as_text(run, packed):
    packed(b"zip,id,n\n01234,12345678901234567890123,0\n90210,,10\n")
    run("decompress in.sc -o out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {
        "zip": ["01234", "90210"],
        "id": ["12345678901234567890123", None],
        "n": [0, 10],
    }


@pytest.mark.parametrize("source", ["wav", "csv"])
def test_damage_to_a_small_file_does_not_cost_all_that_follows(run, packed, monkeypatch, source):
    for name in ("contents.BLOCK_BYTES", "contents.TEXT_BLOCK_BYTES"):
        monkeypatch.setattr(f"streamcode.files.archive.{name}", 1 << 22)
    noise = np.random.default_rng(1).integers(-9999, 9999, (260_000, 2), np.int16)
    text = b"".join(b"%d,%d\n" % tuple(row) for row in noise.tolist())
    harmed = bytearray(packed(wav(noise.tobytes()) if source == "wav" else text))
    harmed[len(harmed) * 3 // 10] ^= 1
    Path("in.sc").write_bytes(harmed)
    assert run("decompress in.sc -o out --salvage --json")["rows"] > 0.7 * len(noise)


def test_a_conversion_drops_no_total_and_no_late_zero(run, packed):
    packed(b"item,n\na,1\nb,2\nTotal,3\n")
    assert run("decompress in.sc --to tsv -o -").endswith("Total\t3\n")
    packed(b"zip,n\n" + b"90210,1\n" * 2000 + b"00501,2\n")
    assert run("decompress in.sc --to tsv -o -").endswith("00501\t2\n")
