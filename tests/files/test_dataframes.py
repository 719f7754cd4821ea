import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest

import streamcode as sc
from streamcode.errors import DataError

TIMES = pd.date_range("2024-03-31", periods=4, freq="h", tz="Europe/Berlin", name="when")
MIXED = pd.DataFrame(
    {
        "float": [1.5, np.nan, -0.0, np.inf],
        "half": np.float16([1, 2, 3, 4]),
        "byte": np.uint8([1, 2, 3, 255]),
        "flag": [True, False, True, True],
        "nullable": pd.array([2**62 + 1, None, 3, 4], "Int64"),
        "nullable float": pd.array([None, 1.5, 3, 4], "Float32"),
        "nullable flag": pd.array([True, None, False, None], "boolean"),
        "text": ["a", None, "é", "a"],
        "string": pd.array(["a", None, "", "a"], "string[python]"),
        "objects": pd.Series(
            [None, (1, "a"), decimal.Decimal("1.10"), datetime.date(2024, 1, 1)], dtype=object
        ),
        "category": pd.Categorical(["lo", None, "hi", "lo"], ["lo", "unused", "hi"], ordered=True),
        "bins": pd.cut([1, 2, 3, 4], 2),
        "zoned": TIMES.insert(1, pd.NaT)[:4],
        "naive": pd.to_datetime(["2024-01-01", None, "1960-01-01", "2024-01-02"]).as_unit("s"),
        "span": pd.to_timedelta([1, None, 3, 4], "ms"),
        "period": pd.period_range("2024-01", periods=4, freq="M"),
        "interval": pd.interval_range(0, 4),
        "arrow": pd.array([1, None, 3, 4], "int16[pyarrow]"),
    }
)
PANDAS = {
    "mixed": MIXED,
    "time index": MIXED.set_index(TIMES),
    "multi index": MIXED.set_index(["text", "zoned"]),
    "category index": MIXED.set_index("category"),
    "period index": MIXED.set_index("period"),
    "stepped range": MIXED.iloc[::-1],
    "no rows": MIXED.iloc[:0],
    "no columns": MIXED[[]],
    "numbered columns": pd.DataFrame(np.eye(4)),
    "odd labels": pd.DataFrame(np.eye(4), columns=[1, "1", 1, (2, None)]),
    "multi labels": pd.DataFrame(
        np.eye(4), columns=pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["x", None])
    ),
    "time labels": pd.DataFrame(np.eye(4), columns=TIMES),
    "series": pd.Series([1.5, 2, 3, 4], TIMES, name=("a", 1)),
    "unnamed series": pd.Series([1, 2, 3, 4]),
}
ARROW = pa.table(
    {
        "int": pa.array([None, 2**63 - 1, 3, None], pa.int64()),
        "float": pa.array([1.5, None, np.inf, 0], pa.float32()),
        "nothing": pa.array([None] * 4, pa.float64()),
        "null": pa.nulls(4),
        "flag": [True, None, False, True],
        "text": ["a", None, "é", "a"],
        "no text": pa.array([None] * 4, pa.large_string()),
        "bytes": [b"\xff", b"", None, b"a"],
        "labels": pa.array(["x", "y", None, "x"]).dictionary_encode(),
        "date": [datetime.date(2024, 1, day) for day in (1, 2, 3, 4)],
        "clock": [datetime.time(1, 2, 3)] * 4,
        "time": pa.array([1, None, 3, 4], pa.timestamp("ns", "Asia/Tokyo")),
        "price": pa.array([decimal.Decimal("-1.50"), None, 3, 4], pa.decimal128(10, 2)),
        "wide": pa.array([10**30, None, 3, 4], pa.decimal128(38, 0)),
        "list": [[1], None, [], [2, None]],
        "map": pa.array([[("a", 1)], None, [], [("b", None)]], pa.map_(pa.string(), pa.timestamp("ns"))),
        "vector": pa.array([[1, 2], None, [3, None], [5, 6]], pa.list_(pa.float32(), 2)),
        "struct": [{"a": 1}, None, {"a": None}, {"a": 2}],
    },
    metadata={"site": "b2"},
)


def round_trip(data):
    return sc.decompress(sc.compress(data))


@pytest.mark.parametrize("name", PANDAS)
def test_pandas_objects_come_back_whole(name):
    data = PANDAS[name]
    check = pd.testing.assert_series_equal if data.ndim == 1 else pd.testing.assert_frame_equal
    check(round_trip(data), data, check_exact=True, check_index_type=True)


def test_arrow_tables_come_back_whole():
    back = round_trip(ARROW)
    assert back.schema.equals(ARROW.schema, check_metadata=True)
    assert back.equals(ARROW)


def test_polars_objects_come_back_whole():
    frame = pl.from_arrow(ARROW).with_columns(
        level=pl.Series(["b", "a", None, "b"], dtype=pl.Enum(["b", "z", "a"]))
    )
    polars.testing.assert_frame_equal(round_trip(frame), frame, check_exact=True)
    polars.testing.assert_series_equal(round_trip(frame["int"].alias("")), frame["int"].alias(""))


@pytest.mark.parametrize("column", [[1j, 2j], [object(), None]])
def test_a_column_that_cannot_be_kept_is_named(column):
    with pytest.raises(DataError, match="column 'odd'"):
        sc.compress(pd.DataFrame({"odd": column}))


def test_live_batches_may_bring_nulls_and_new_categories():
    batches = [
        pd.DataFrame({"n": pd.array([1, 2], "Int64"), "kind": pd.Categorical(["b", "c"])}),
        pd.DataFrame({"n": pd.array([None, 4], "Int64"), "kind": pd.Categorical(["a", None])}),
    ]
    encoder, decoder = sc.Encoder(), sc.Decoder()
    frames = [encoder.encode(batch) for batch in batches]
    for frame, batch in zip(frames, batches, strict=True):
        pd.testing.assert_frame_equal(decoder.decode(frame), batch)
    joined = sc.decompress(b"".join(frames) + encoder.finish())
    assert (joined.index.tolist(), joined["kind"].tolist()[:3]) == ([0, 1, 0, 1], ["b", "c", "a"])


def test_a_range_of_rows_keeps_its_index():
    pd.testing.assert_frame_equal(sc.decompress(sc.compress(MIXED), slice(1, 3)), MIXED.iloc[1:3])


def test_max_error_moves_only_values():
    frame = MIXED.drop(columns="half").set_axis([10.1, 20.2, 30.3, 40.4])
    back = sc.decompress(sc.compress(frame, max_error=1))
    moved = ["float", "byte", "nullable", "nullable float", "arrow"]
    pd.testing.assert_frame_equal(back.drop(columns=moved), frame.drop(columns=moved), check_exact=True)
    pd.testing.assert_frame_equal(back[moved], frame[moved], check_exact=False, atol=1)


def test_lists_come_back_as_arrays():
    assert sc.decompress(sc.compress([[1, 2], [3, 4]])).tolist() == [[1, 2], [3, 4]]
    assert sc.decompress(sc.compress({"x": [1.5, 2], "y": pl.Series([3, 4])}))["y"].tolist() == [3, 4]
