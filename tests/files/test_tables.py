import gzip
import io
import json
import wave

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamcode.errors import DataError, OptionError
from streamcode.files.readers import TableOptions, read_table
from streamcode.files.writers import write_table

CLEAN = "day,rain,count,site\n2024-01-30,1.5,1200,a b\n2024-01-31,,-3,é\n2024-02-01,0.25,7,\n"


def dated(first, second, third):
    return CLEAN.replace("2024-01-30", first).replace("2024-01-31", second).replace("2024-02-01", third)


SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "title": "Rain, by day\n\n" + CLEAN,
    "padded title": "Rain report,,,\n,,,\n" + CLEAN,
    "comments": "# exported\n# by, a, logger\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": CLEAN.replace("site\n", "site\nUTC,mm,n,\n"),
    "total": CLEAN + "Total,1.75,1204,\n",
    "blank rows": CLEAN.replace("a b\n", "a b\n\n  \n,,,\n") + "\n\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "NA": CLEAN.replace(",,", ",NA,").replace("7,\n", "7,N/A\n"),
    "minus sign": CLEAN.replace(",-3", ",\u22123"),
    "accountant": CLEAN.replace(",-3", ",(3)").replace("1200", "$1200"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "day first": dated("30/01/2024", "31/01/2024", "01/02/2024"),
    "month first": dated("1/30/2024", "1/31/2024", "2/1/2024"),
    "month names": dated("30 Jan 2024", "31 Jan 2024", "1 Feb 2024"),
    "offsets": dated("2024-01-30T05:30:00+05:30", "2024-01-31T00:00Z", "2024-02-01 01:00+0100"),
}


def assert_clean(table):
    assert list(table) == ["day", "rain", "count", "site"]
    np.testing.assert_array_equal(
        table.times(), np.array(["2024-01-30", "2024-01-31", "2024-02-01"], "M8[us]")
    )
    np.testing.assert_array_equal(table["rain"], [1.5, np.nan, 0.25])
    assert (table["count"].dtype, table["count"].tolist()) == (np.int64, [1200, -3, 7])
    assert table["site"].tolist() == ["a b", "é", None]


@pytest.mark.parametrize("habit", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, habit):
    assert_clean(read(SAVED[habit]))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_what_is_written_reads_back(read, tmp_path, suffix):
    write_table(read(gzip.compress(CLEAN.encode())), tmp_path / f"out.{suffix}")
    assert_clean(read_table(tmp_path / f"out.{suffix}"))


@pytest.mark.parametrize(
    ("content", "advice", "options", "expected"),
    [
        (
            "x\n01/02/2024\n03/02/2024\n",
            "--date-format",
            {"date_format": "%d/%m/%Y"},
            np.datetime64("2024-02-01"),
        ),
        ("x;y\n1.234;1\n5.678;2\n", "--decimal", {"decimal": ","}, 1234),
        ('x,y\n"1,234",1\n"5,678",2\n', "--decimal", {"decimal": ","}, 1.234),
        ("x\n1\n2\n3\n4\nbroken\n", "row 5 has 'broken'.*--missing", {"missing": ("broken",)}, 1),
        ("x\n1\n2\n3\n4\n5a\n", "--text", {"text": ("x",)}, "1"),
        ("x\n1,5\n2,5\n", "--delimiter", {"delimiter": ";"}, 1.5),
        ("x\né\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, "é"),
        ("x\né\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, "é"),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(read, content, advice, options, expected):
    with pytest.raises(DataError, match=advice):
        read(content)["x"]
    assert read(content, **options)["x"][0] == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1\n2\n", {"0": [1, 2]}),
        ("1,2.5\n3,4\n", {"0": [1, 3], "1": [2.5, 4]}),
        ("1.0e+00 2.5e+00\n3.0e+00 4.0e+00\n", {"0": [1, 3], "1": [2.5, 4]}),
        ("1,5;2,5\n3,5;4\n", {"0": [1.5, 3.5], "1": [2.5, 4]}),
        ("  1.5   2\n 10.5  -3\n", {"0": [1.5, 10.5], "1": [2, -3]}),
        ("Title\n\nx\n1\n2\n3\n", {"x": [1, 2, 3]}),
        ("# x,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("v\n1.2.3\n1.2.4\n", {"v": ["1.2.3", "1.2.4"]}),
        ("a,1\nb,2\n", {"0": ["a", "b"], "1": [1, 2]}),
        (",x\n0,5\n1,6\n", {"0": [0, 1], "x": [5, 6]}),
        ("0,1\n0.5,1.5\n", {"0": [0.5], "1": [1.5]}),
        (
            "land,2020,2021\na,1,2\nb,3,4\nc,5,6\n",
            {"land": ["a", "b", "c"], "2020": [1, 3, 5], "2021": [2, 4, 6]},
        ),
        ("x,x\n1,2\n", {"x": [1], "x_2": [2]}),
        ("x,y\nyes,TRUE\nNone,false\n", {"x": ["yes", "None"], "y": [True, False]}),
        ('x,y\n"a,\n\n""b""",1\nc;d,2\n', {"x": ['a,\n\n"b"', "c;d"], "y": [1, 2]}),
        ("x,y\n#1,1\n#2,2\n", {"x": ["#1", "#2"], "y": [1, 2]}),
        ("x\n18446744073709551615\n", {"x": [2**64 - 1]}),
    ],
)
def test_headers_and_types(read, content, expected):
    assert {name: column.tolist() for name, column in read(content).items()} == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "'3,4,5' has 3 fields"),
        ('a,b\n1,"open\n2,3\n', "quote"),
        (b"PK\x03\x04....", "save the sheet as CSV"),
        (b"PAR1\x15\x00", "Parquet"),
        (b"\x93NUMPY\x01", "npy"),
        (b"\x93NUMPY\x01\0\x02\0{(", "npy"),
        (b"RIFF\0\0\0\0WAVEfmt ", "ends before"),
    ],
)
def test_bad_files_name_the_cause(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


def test_wrong_columns_name_the_cause(read):
    table = read(CLEAN)
    with pytest.raises(DataError, match="did you mean 'rain'"):
        table["Rain"]
    with pytest.raises(DataError, match="row 1 has 'a b'"):
        table.numbers("site")
    with pytest.raises(OptionError, match="--decimal"):
        TableOptions(decimal=";")


def test_binary_formats_keep_their_values(read):
    sound, array, parquet = io.BytesIO(), io.BytesIO(), io.BytesIO()
    with wave.open(sound, "wb") as writer:
        writer.setparams((2, 3, 8000, 0, "NONE", ""))
        writer.writeframes(b"".join(n.to_bytes(3, "little", signed=True) for n in (0, -10, 511, -(2**23))))
    np.save(array, np.array([[0, -10], [511, -(2**23)]], ">i4"))
    pq.write_table(pa.table({"0": [0, 511], "1": [-10, -(2**23)]}), parquet)
    for file in (sound, array, parquet):
        assert [column.tolist() for column in read(file.getvalue()).values()] == [[0, 511], [-10, -(2**23)]]
    assert read(sound.getvalue()).rate == 8000
    assert list(read(json.dumps({"a": {"b": 1}, "c": "1.5"}) + "\n").numeric) == ["a.b", "c"]


def test_written_text_cannot_run_as_a_formula(tmp_path):
    write_table(
        {"=name": np.array(["=1+1", "ok"], object), "x": np.float32([-0.1, np.nan])}, tmp_path / "t.csv"
    )
    assert (tmp_path / "t.csv").read_text() == "'=name,x\n'=1+1,-0.1\nok,\n"
