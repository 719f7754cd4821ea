"""Workbooks, sound through libsndfile, WAV files as recorders leave them, and formats that are refused."""

import io
import logging
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import soundfile

from streamcode.errors import DataError
from tests.files.samples import TAGS, sound_file, tone, wav
from tests.frozen import sound as frozen

SOUND = tone(5000)


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [
        *(("flac", each) for each in ("PCM_S8", "PCM_16", "PCM_24")),
        *(("aiff", each) for each in ("PCM_16", "PCM_32", "FLOAT")),
        *(("w64", each) for each in ("PCM_U8", "PCM_24", "DOUBLE")),
    ],
)
def test_samples_and_tags_come_back(run, packed, small_blocks, caplog, kind, subtype):
    with caplog.at_level(logging.INFO, "streamcode"):
        packed(sound_file(kind, subtype, SOUND))
    assert "samples and tags" in caplog.text
    run("decompress in.sc -o out")
    with soundfile.SoundFile("in") as before, soundfile.SoundFile("out") as after:
        assert (after.format, after.subtype, after.samplerate) == (kind.upper(), subtype, 8000)
        assert after.copy_metadata() == before.copy_metadata()
        np.testing.assert_array_equal(after.read(), before.read())


def test_flac_keeps_tags_that_libsndfile_does_not_know(run, packed, read):
    content = sound_file("flac", "PCM_16", SOUND).replace(b"title=Rain", b"PLACE=Mast")
    packed(content)
    run("decompress in.sc -o out.flac --rows 10:20")
    assert b"PLACE=Mast" in Path("out.flac").read_bytes()
    np.testing.assert_array_equal(soundfile.read("out.flac", dtype="int16")[0], SOUND[10:20])
    assert (read(content)["1"].tolist(), read(content).rate) == (SOUND[:, 1].tolist(), 8000)
    with pytest.raises(DataError, match="sound"):
        packed(content[:-900])


def test_any_sound_of_up_to_24_bits_is_written_as_flac(run, packed):
    for content in wav(SOUND.tobytes()), sound_file("aiff", "PCM_16", SOUND):
        packed(content)
        run("decompress in.sc -o out.flac --force")
        np.testing.assert_array_equal(soundfile.read("out.flac", dtype="int16")[0], SOUND)
    assert soundfile.SoundFile("out.flac").title == "Rain"
    packed(sound_file("aiff", "FLOAT", SOUND))
    with pytest.raises(DataError, match="FLAC cannot hold"):
        run("decompress in.sc -o float.flac")


@pytest.mark.parametrize(
    "content",
    [
        wav(SOUND[:100].tobytes()) + SOUND[100:].tobytes(),
        wav(SOUND.tobytes(), before=b"note\3\0\0\0abc"),
        wav(SOUND.tobytes(), before=b"note\3\0\0\0abcx"),
        wav(SOUND.tobytes(), after=TAGS),
        wav(SOUND.tobytes()) + b"TAG" + b"x" * 125,
        wav(SOUND.tobytes()) + bytes(300),
    ],
    ids=["stale length", "no pad", "letter as pad", "tags", "id3", "zeros"],
)
def test_a_wav_file_gives_all_of_its_samples_and_only_those(run, packed, read, content):
    packed(content)
    run("decompress in.sc -o out")
    run("decompress in.sc -o out.npy")
    assert Path("out").read_bytes() == content
    np.testing.assert_array_equal(np.load("out.npy"), SOUND)
    assert read(content).rows == len(SOUND)


def workbook(*sheets):
    book = openpyxl.Workbook()
    for name in sheets:
        sheet = book.create_sheet(name)
        rows = [[datetime(2024, 1, day), day / 4, "007"] for day in range(1, 5)]
        for row in ["Rain"], [], ["day", name, "code"], *rows, ["Total", 2.5]:
            sheet.append([None, *row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_sheet_is_a_table(run, read):
    table = read(workbook("rain"))
    assert (list(table), table["rain"].tolist()) == (["day", "rain", "code"], [0.25, 0.5, 0.75, 1])
    assert table.timeline().text()[-1] == "2024-01-04"
    with pytest.raises(DataError, match="--sheet with one of 'rain', 'snow'"):
        read(workbook("rain", "snow"))
    assert "snow" in read(workbook("rain", "snow"), sheet="snow")
    Path("book.xlsx").write_bytes(workbook("rain"))
    run("compress book.xlsx")
    run("decompress book.xlsx.sc")
    assert "2024-01-04,1,007\n" in Path("book.csv").read_text()


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("miniSEED", b"000001D ANMO 00BHZIU\x07\xe8"),
        ("EDF", b"0".ljust(168) + b"01.01.2400.00.00"),
        ("HDF5", b"\x89HDF\r\n\x1a\n"),
        ("NetCDF", b"CDF\x01"),
        ("TDMS", b"TDSm\x0e\0\0\0"),
    ],
)
def test_a_known_format_is_refused_by_its_name(packed, read, name, start):
    for open_it in packed, read:
        with pytest.raises(DataError, match=f"this is {name}.*in Python"):
            open_it(start + bytes(range(256)))


@pytest.mark.parametrize("kind", frozen.SUBTYPES)
def test_frozen_sound_opens(run, kind):
    Path("in.sc").write_bytes((frozen.FOLDER / f"tone.{kind}.sc").read_bytes())
    run("decompress in.sc -o out")
    with soundfile.SoundFile("out") as sound:
        assert (sound.format, sound.title) == (kind.upper(), "" if kind == "w64" else "Rain")
        np.testing.assert_array_equal(sound.read(dtype="int16"), frozen.SAMPLES)
