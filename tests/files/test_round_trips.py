import datetime
import io
import lzma
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile

import streamcode as sc
from streamcode.errors import StreamcodeError
from tests.files.samples import TAGS, csv, npy, parquet, table, tone, wav

pytestmark = pytest.mark.usefixtures("small_blocks")
SOUND = tone(5000)


def written_by_libsndfile(**options):
    soundfile.write(file := io.BytesIO(), tone(3001, 6), 8000, **options)
    return file.getvalue()


EXACT = {
    "16 bits.wav": wav(SOUND.tobytes()),
    "24 bits.wav": wav(
        b"".join(n.to_bytes(3, "little") for n in (0, 10, 128, 255, 511, 512, 2**23, 2**24 - 1)), 24, 1
    ),
    "32 bits.wav": wav(np.int32([0, 2**31 - 1, -(2**31), 1]).tobytes(), 32),
    "float.wav": wav(np.float32([0.5, np.nan, -0.0, 1e-45]).tobytes(), 32, tag=3),
    "tags and padding.wav": wav(bytes(range(101)), 8, 1, before=TAGS, after=TAGS),
    "no samples.wav": wav(b"", after=TAGS),
    "unknown length.wav": wav(SOUND.tobytes(), size=0x7FFFFFFF),
    "cut inside a row.wav": wav(SOUND.tobytes())[:-3],
    "extensible.wav": written_by_libsndfile(format="WAVEX", subtype="PCM_24"),
    "rf64.wav": written_by_libsndfile(format="RF64", subtype="DOUBLE"),
    "big-endian.wav": written_by_libsndfile(format="WAV", subtype="PCM_24", endian="BIG"),
    "mu-law.wav": written_by_libsndfile(format="WAV", subtype="ULAW"),
    "vector.npy": npy(SOUND[:, 0] / 10),
    "one column.npy": npy(SOUND[:, :1].astype(">u8")),
    "cube.npy": npy(tone(300, 6).reshape(-1, 2, 3)),
    "wide.npy": npy(SOUND.T.copy()),
    "scalar.npy": npy(np.float32(3)),
    "no rows.npy": npy(np.zeros((0, 3))),
    "no columns.npy": npy(np.zeros((3, 0))),
    "complex.npy": npy(SOUND[:50] * 1j),
    "times.npy": npy(np.array(["2024-01-01", "NaT"], "M8[D]")),
    "records.npy": npy(
        np.array([(1, "é", [1.5, 2], True)] * 9, [("a", "u2"), ("b", "U3"), ("c", "f4", 2), ("d", "?")])
    ),
    "clean.csv": csv(900),
    "as saved.csv": b"\xef\xbb\xbfTitle\r\n\r\n"
    + csv(50).replace(b",", b";").replace(b"\n", b"\r\n")
    + b'"a\nb";\xff',
    "utf-16.csv": csv(20).decode().encode("utf-16"),
    "one long line.txt": b"1.5 " * 5000,
    "stray NUL.csv": csv(9).replace(b"b\n", b"b\0\n", 1),
    "empty.csv": b"",
}


@pytest.mark.parametrize("name", EXACT)
def test_the_same_bytes_come_back(run, name):
    path = Path("in").with_suffix(Path(name).suffix)
    path.write_bytes(EXACT[name])
    run(f"compress {path}")
    path.unlink()
    run(f"decompress {path}.sc")
    assert path.read_bytes() == EXACT[name]
    assert run(f"inspect {path}.sc --json")["verified"]


@pytest.mark.parametrize(
    "options", ["--level fast", "--level max", "--criterion squared-error", "--pcm s24be --channels 7"]
)
def test_options_keep_the_bytes_and_threads_change_nothing(run, options):
    Path("in").write_bytes(wav(SOUND.tobytes()))
    run(f"compress in -o one.sc --threads 1 {options}")
    run(f"compress in -o many.sc --threads 3 {options}")
    run("decompress many.sc")
    assert Path("one.sc").read_bytes() == Path("many.sc").read_bytes()
    assert Path("many").read_bytes() == Path("in").read_bytes()


def test_python_opens_what_the_command_wrote(run):
    for content in (wav(SOUND.tobytes(), after=TAGS), npy(SOUND), npy(np.asfortranarray(SOUND))):
        Path("in").write_bytes(content)
        run("compress in --force")
        np.testing.assert_array_equal(sc.decompress(Path("in.sc").read_bytes()), SOUND, strict=True)


@pytest.mark.parametrize("dtype", [">i2", "c8", "U3"])
def test_an_array_in_fortran_order_comes_back_as_it_was(run, dtype):
    cube = np.asfortranarray(tone(3000, 6).reshape(-1, 2, 3).astype(dtype))
    Path("in").write_bytes(npy(cube) + b"tail")
    run("compress in")
    run("decompress in.sc -o out")
    assert Path("out").read_bytes() == Path("in").read_bytes()
    run("decompress in.sc -o part.npy --rows 5:2000")
    np.testing.assert_array_equal(np.load("part.npy"), cube[5:2000], strict=True)


@pytest.mark.parametrize("rows", [0, 700])
def test_parquet_keeps_its_schema_values_and_nulls(run, rows):
    content = table(700).append_column("kind", table(700)["site"].dictionary_encode())[:rows]
    Path("in.parquet").write_bytes(parquet(content, row_group_size=300))
    run("compress in.parquet")
    run("decompress in.parquet.sc -o out.parquet")
    before, after = pq.read_table("in.parquet"), pq.read_table("out.parquet")
    assert after.schema.equals(before.schema, check_metadata=True)
    assert (
        after.to_pylist()
        == before.to_pylist()
        == sc.decompress(Path("in.parquet.sc").read_bytes()).to_pylist()
    )


def test_sparks_far_dates_do_not_wrap_round(run):
    content = pa.table({"until": [datetime.datetime(9999, 12, 31)]})
    Path("in").write_bytes(parquet(content, use_deprecated_int96_timestamps=True))
    run("compress in")
    assert sc.decompress(Path("in.sc").read_bytes()).to_pylist() == content.to_pylist()


def test_inspect_shows_where_the_bits_go(run):
    noise = np.random.default_rng(0).integers(0, 256, 3000)
    np.save("in.npy", np.column_stack([noise, np.ones(3000, int)]))
    report = (run("compress in.npy"), run("inspect in.npy.sc --json"))[1]
    assert (report["rows"], report["bytes"]) == (3000, Path("in.npy.sc").stat().st_size)
    assert [each["bits_per_value"] for each in report["columns"]] == pytest.approx([8.5, 0], abs=0.9)
    assert "Verified" in run("inspect in.npy.sc")


def test_a_bound_makes_no_array_larger(run):
    Path("in").write_bytes(npy(np.arange(3000) * 0.37))
    run("compress in -o exact")
    run("compress in -o bounded --max-error 0.06")
    assert Path("bounded").stat().st_size <= Path("exact").stat().st_size


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (csv(3), "compress in -o in --force", "is the input"),
        (csv(3), "compress in -o old", "--force"),
        (csv(3), "compress in -o nowhere/x", "no folder"),
        (csv(3), "compress in --max-error -1", "--max-error"),
        (csv(3), "compress in --max-error lvl=1", "'lvl'"),
        (csv(3), "compress in --channels 2", "--pcm"),
        (csv(3), "compress in --pcm s17", "no sample encoding"),
        (SOUND.tobytes(), "compress in -o old --force", "--pcm"),
        (wav(b"")[:30], "compress in", "ends before"),
        (npy(np.array([None])), "compress in", "Python objects"),
        (npy(np.asfortranarray(SOUND))[:-9], "compress in", "shorter"),
        (parquet(table(9))[:-9], "compress in", "Parquet"),
        (csv(3), "decompress in -o out", "streamcode data"),
        (b"", "decompress in -o out.mp3", "cannot write .mp3"),
        (b"", "inspect in", "streamcode data"),
        (b"", "decompress in -o out --rows 5:5", "--rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause_and_changes_no_file(run, content, line, cause):
    files = {"in": content, "old": b"old"}
    for name, data in files.items():
        Path(name).write_bytes(data)
    with pytest.raises(StreamcodeError, match=cause):
        run(line)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == files


def test_text_comes_out_smaller_than_under_xz(run, corpus, monkeypatch):
    monkeypatch.setattr("streamcode.files.archive.contents.TEXT_BLOCK_BYTES", 1 << 22)
    for name in ("SOURCES.md", "tables/play_tennis.csv", "tables/soybean.csv", "rain/sw_england_daily.csv"):
        Path("in").write_bytes(text := (corpus / name).read_bytes())
        assert run("compress in --force --json")["output_bytes"] < len(lzma.compress(text, preset=9))
        run("decompress in.sc -o out --force")
        assert Path("out").read_bytes() == text


def test_inspect_names_the_columns_of_text(run):
    Path("in").write_bytes(b"Title\n" + csv(900))
    report = (run("compress in"), run("inspect in.sc --json"))[1]
    bits = {each["name"]: each["bits_per_value"] for each in report["columns"]}
    assert (report["rows"], list(bits)[:4]) == (900, ["time", "level", "count", "site"])
    assert bits["time"] < bits["level"]


def test_inspect_counts_a_dotted_date_as_one_column(run):
    Path("in").write_text("day;mm\n" + "".join(f"{1 + n % 28:02}.01.2024;{n % 7},5\n" for n in range(90)))
    run("compress in")
    assert [
        each["name"] for each in run("inspect in.sc --json")["columns"] if each["name"] != "(opaque)"
    ] == ["day", "mm"]
