"""What nobody asked to change does not change: under --max-error, or on the way to another format."""

import io
import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamcode as sc
from streamcode.errors import DataError, OptionError
from tests.files.samples import parquet

ROUNDED = [
    ("country,fw,temp\nNA,1.2.10,{}\nDE,007,{}\n", "temp=0.05"),
    ("t,temp\n1727000000.123456789,{}\n1727000000.123456790,{}", "0.05"),
    ('\ufeffA title\r\n\r\nnote,temp\r\n"a,\r\n1.234,""",{}\r\n5" pipe, {} \r\n# 1.234\r\n', "temp=0.05"),
    ('path,temp\n"a \\"b,1.234\\"",{}\n"C:\\",{}\n', "temp=0.05"),
    ("temp,b\n{},1.234\nb,c,temp\n1.234,1.234,{}\n1.234", "temp=0.05"),
    ("2024-01-01 00:00:00   {}\n2024-01-01 01:00:00   {}\n", "0.05"),
    (
        '{{"a": {{"temp": {}}}, "temp": 1.234}}\n{{"s":"\\"temp\\":1.234","a":{{"temp":"{}"}}}}\n',
        "a.temp=0.05",
    ),
    ("temp\n{}\n-999.04\nNA\n{}\n", "temp=0.05 --missing=-999.04"),
]


@pytest.mark.parametrize(("text", "bound"), ROUNDED)
def test_a_bound_rewrites_only_its_numbers(run, packed, text, bound):
    packed(text.format("20.013", "-0.26e1"), f"--max-error {bound}")
    run("decompress in.sc -o out")
    assert Path("out").read_bytes().decode() == text.format("20.0", "-2.6")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_bound_keeps_the_encoding_and_the_decimal_mark(run, packed, encoding):
    packed("é;n\n20,013;1\n1,26;2\n".encode(encoding), f"--max-error é=0.05 --encoding {encoding}")
    run("decompress in.sc -o out")
    assert Path("out").read_bytes() == "é;n\n20,0;1\n1,3;2\n".encode(encoding)


@pytest.mark.parametrize("bound", [0.0004, 0.05, 0.33, 7])
def test_a_plain_bound_holds_and_leaves_whole_numbers(run, packed, small_blocks, bound):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": random.integers(0, 999, 900), "note": "a\nb,1.5", "x": random.normal(0, 50, 900)}
    )
    table = table.round(4)
    for content, load in (table.to_csv(index=False), pd.read_csv), (table.to_parquet(), pd.read_parquet):
        packed(content, f"--max-error {bound}")
        run("decompress in.sc -o out --force")
        back = load("out")
        assert back[["id", "note"]].equals(table[["id", "note"]])
        assert bound / 2 < (back.x - table.x).abs().max() <= bound + 1e-12
        assert (back.x != table.x).mean() > 0.8


def test_a_bound_adds_no_comma_to_a_field(run, packed):
    packed('x,n\n"1,26",1\n5,2\n', "--max-error x=0.05")
    assert run("decompress in.sc -o -") == 'x,n\n"1,3",1\n5,2\n'


def test_a_bound_on_labels_is_refused(packed):
    with pytest.raises(OptionError, match="only plain numbers"):
        packed("site,x\na,1\nb,2\n", "--max-error site=1")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        *(
            (cells, cells)
            for cells in (
                ["NA", "DE"],
                ["NA", "NA"],
                ["1.2.10", "1.3.11"],
                ["1727000000.123456789", "1727000000.123456790"],
                ["9007199254740993", "0.5"],
                ["1e-400", "1"],
                ["007", "1.5"],
                ["+4915112345678", "+4915112345679"],
                ["12%", "13%"],
                ["$1", "€1"],
                ["C:\\data\\new", "a "],
                ["01/02/2024", "03/04/2024"],
                ["2004-Q1", "2004-Q2"],
                ["2024-03-31T01:00:00+01:00", "2024-03-31T03:00:00+02:00"],
                ["2024-03-31T01:00:00+05:30", "2024-03-31T03:00:00+05:30"],
                ["1", "2", "3", "4", "5", "broken"],
            )
        ),
        (["1152921504606846977", ""], [1152921504606846977, None]),
        (["20.000", "NA", "1.000000000000000056e-01"], [20.0, None, 0.1]),
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"]),
    ],
    ids=str,
)
def test_a_column_is_typed_only_if_every_cell_survives(run, packed, cells, values):
    packed("n,x\n" + "".join(f"{row}.5,{cell}\n" for row, cell in enumerate(cells)))
    lines = run("decompress in.sc --to jsonl -o -").splitlines()
    assert [json.loads(line)["x"] for line in lines] == values


def test_an_infinity_does_not_become_a_gap_in_json(run):
    table = pa.table({"x": [-np.inf, None], "y": np.float32([0.1, np.inf]), "z": [[{"a": np.inf}], []]})
    Path("in.sc").write_bytes(sc.compress(table))
    assert list(map(json.loads, run("decompress in.sc --to jsonl -o -").splitlines())) == [
        {"x": "-inf", "y": 0.1, "z": [{"a": "inf"}]},
        {"x": None, "y": "inf", "z": []},
    ]


def test_json_numbers_keep_their_digits(run, packed):
    packed('{"t":1727000000.123456789,"id":123456789012345678901,"x":0.1}\n{"t":1.5,"id":1,"x":2}\n')
    lines = ["t,id,x", "1727000000.123456789,123456789012345678901,0.1", "1.5,1,2"]
    assert run("decompress in.sc --to csv -o -").splitlines() == lines


def test_columns_that_come_later_are_joined_by_name(run, packed, small_blocks):
    packed("a,b\n" + "1,2\n" * 3000 + "a,c,b\n" + "3,x,4\n" * 5000)
    run("decompress in.sc -o out.parquet")
    columns = {"a": [1] * 3000 + [3] * 5000, "b": [2] * 3000 + [4] * 5000, "c": [None] * 3000 + ["x"] * 5000}
    assert pq.read_table("out.parquet").to_pydict() == columns


def test_a_wide_table_is_read_and_converted(run, packed, read):
    table = pd.DataFrame(np.arange(900).reshape(3, 300) + 0.5).add_prefix("c")
    packed(table.to_csv(index=False))
    run("decompress in.sc -o out.parquet")
    assert pd.read_parquet("out.parquet").equals(table)
    assert pd.DataFrame(dict(read(table.to_csv(index=False)))).equals(table)


def test_long_integers_with_gaps_are_not_rounded(run, packed):
    packed(parquet(pa.table({"id": [2**60 + 1, None]})))
    with pytest.raises(DataError, match="too long for a float"):
        run("decompress in.sc -o out.npy")
    assert str(2**60 + 1) in run("decompress in.sc --to csv -o -")


def test_periods_survive(run, packed):
    frame = pd.DataFrame({"m": pd.PeriodIndex(["2023-04", None], freq="M"), "x": 1})
    packed(frame.to_parquet())
    assert run("decompress in.sc --to csv -o -") == "m,x\n2023-04,1\n,1\n"
    run("decompress in.sc -o out.parquet")
    assert pd.read_parquet("out.parquet").equals(frame)


def from_duckdb(value):
    duckdb.sql(f"copy (select {value} as x) to 'made.parquet'")
    return Path("made.parquet").read_bytes()


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ("interval 3 month", "INTERVAL"),
        ("[interval 3 month]", "INTERVAL"),
        ("'12:00:00+02'::timetz", "TIMETZ"),
        ("1::variant", "VARIANT"),
    ],
)
def test_a_type_that_would_not_come_back_is_refused_by_name(packed, value, name):
    with pytest.raises(DataError, match=name):
        packed(from_duckdb(value))


def test_geometry_is_refused_unless_it_is_held_in_metadata(run, packed):
    copy = "copy (select 'POINT(1 2)'::geometry x) to 'shapes.parquet' (geoparquet_version '{}')"
    duckdb.sql(copy.format("V1"))
    packed(Path("shapes.parquet").read_bytes())
    run("decompress in.sc -o out.parquet")
    assert duckdb.sql("select x::varchar from 'out.parquet'").fetchall() == [("POINT (1 2)",)]
    duckdb.sql(copy.format("V2"))
    with pytest.raises(DataError, match="GEOMETRY"):
        run("compress shapes.parquet")


@pytest.mark.parametrize("value", ["'infinity'::timestamp", "'-infinity'::date", "'infinity'::timestamptz"])
def test_infinite_times_fit_only_in_parquet(run, packed, value):
    packed(from_duckdb(value))
    run("decompress in.sc -o out.parquet")
    assert duckdb.sql(f"select x = {value} from 'out.parquet'").fetchall() == [(True,)]
    for kind in "csv", "jsonl", "npy":
        with pytest.raises(DataError, match="infinite"):
            run(f"decompress in.sc -o out.{kind}")


def test_a_plain_bound_on_whole_numbers_leaves_the_hours(run, packed):
    packed("date,HH,mm\n" + "".join(f"20240301,{hour},{hour}\n" for hour in range(24)), "--max-error 3")
    run("decompress in.sc -o out.csv")
    back = pd.read_csv("out.csv")
    assert back.HH.tolist() == list(range(24)) != back.mm.tolist()


def test_far_int96_times_survive_or_are_refused(run, packed, read):
    def int96(table):
        pq.write_table(table, file := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False)
        return file.getvalue()

    far = pa.array(np.array(["9999-12-31", "1000-01-01"], "M8[us]"))
    for table in pa.table({"x": far}), pa.table({"x": pa.ListArray.from_arrays([0, 2], far)}):
        packed(int96(table))
        run("decompress in.sc -o out.parquet --force")
        assert pq.read_table("out.parquet").to_pydict() == table.to_pydict()
    assert read(int96(pa.table({"x": far}))).timeline().text() == ["9999-12-31", "1000-01-01"]
    with pytest.raises(DataError, match="INT96"):
        packed(int96(pa.table({"x": far, "y": np.array([1, 2], "M8[ns]")})))
