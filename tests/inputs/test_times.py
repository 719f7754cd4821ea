"""A time means the same to the reader, to the records kernel and to a table's column."""

import json
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions
from streamcode.errors import DataError
from streamcode.inputs.times import parse_time, to_seconds
from streamcode.service.publish.file_records import FileRecords

TIMES = [
    ("2026-10-25", "2026-10-25"),
    ("2026/10/25", "2026-10-25"),
    ("2026-10-25T02:30", "2026-10-25T02:30"),
    ("2026-10-25 02:30:07Z", "2026-10-25T02:30:07"),
    ("2026-10-25T02:30:07+02:00", "2026-10-25T00:30:07"),
    ("2026-10-25T02:30:07.25-0530", "2026-10-25T08:00:07.25"),
    ("2026-10-25T02:30:07.123456789Z", "2026-10-25T02:30:07.123456789"),
    ("1969-12-31T23:59:59", "1969-12-31T23:59:59"),
    (20261025, "2026-10-25"),
    ("20261025", "2026-10-25"),
    (20261020, "2026-10-20"),
    (20240229, "2024-02-29"),
    (19000101, "1900-01-01"),
    (20991231, "2099-12-31"),
    (20230229, "1970-08-23T03:30:29"),  # no such day, so an epoch
    (20261301, "1970-08-23T12:08:21"),
    (20261000, "1970-08-23T12:03:20"),
    (21000101, "1970-09-01T01:21:41"),
    (20261025.5, "1970-08-23T12:03:45.5"),
    (100, "1970-01-01T00:01:40"),
    (-5, "1969-12-31T23:59:55"),
    (1792915200, "2026-10-25T08:00"),
    (1792915200.25, "2026-10-25T08:00:00.25"),
    (1792915200250, "2026-10-25T08:00:00.25"),
    (1792915200250001, "2026-10-25T08:00:00.250001"),
    (1792915200250000001, "2026-10-25T08:00:00.250000001"),
    (10**11, "1973-03-03T09:46:40"),
]
RARE_SPELLINGS = [
    ("20260921T141320Z", "2026-09-21T14:13:20"),
    ("2026-09-21 14:13:20 UTC", "2026-09-21T14:13:20"),
    ("2026-09-21 14:13:20 +0000", "2026-09-21T14:13:20"),
    ("2026-09-21 16:13:20.5 +0200 CEST", "2026-09-21T14:13:20.5"),
    ("2026-09-21 16:13:20 GMT+02:00", "2026-09-21T14:13:20"),
    ("2026-09-21t14:13:20z", "2026-09-21T14:13:20"),
    ("2026-09-21T16:13:20+02:00[Europe/Paris]", "2026-09-21T14:13:20"),
    ("2026-09-21T16:13:20[Europe/Paris]", "2026-09-21T14:13:20"),
    ("2016-12-31T23:59:60Z", "2017-01-01T00:00"),
    ("2026-09-21T14:13:20.123456789012Z", "2026-09-21T14:13:20.123456789"),
]
NO_TIMES = [
    "2026-09-21T16:13[No/Where]",
    "2026-09-21 16:13 CEST",
    "",
    "soon",
    "2026-02-30",
    "2026-10-25T25:00",
    1e300,
]


def kernel_time(given):
    record = Record(b"k", json.dumps({"t": given, "v": 1}).encode(), 7)
    return int(RecordEncoder(RecordOptions(time_field="t")).encode(Batch.of([record])).times[0])


@pytest.mark.parametrize(("given", "meant"), TIMES)
def test_the_reader_and_the_kernel_agree(given, meant):
    assert parse_time(given) == kernel_time(given) == np.datetime64(meant, "ns").astype(int)


@pytest.mark.parametrize(("given", "meant"), RARE_SPELLINGS)
def test_rare_spellings_are_read(given, meant):
    assert parse_time(given) == np.datetime64(meant, "ns").astype(int)


@pytest.mark.parametrize("given", NO_TIMES)
def test_neither_finds_a_time_in_other_text(given):
    assert kernel_time(given) == 7_000_000  # the record's own timestamp
    with pytest.raises(DataError, match="is not a time"):
        parse_time(given)


@pytest.mark.parametrize(("given", "meant"), [case for case in TIMES if case[1] > "1973"])
def test_a_published_column_agrees_too(given, meant, tmp_path):
    (tmp_path / "t.csv").write_text(f"t,v\n{given},1.5\n")
    ((record,),) = FileRecords(str(tmp_path / "t.csv"), time_column="t").blocks()
    assert record.timestamp == parse_time(str(given), small_epochs=False) // 10**6
    assert record.timestamp == np.datetime64(meant).astype("M8[ms]").astype(int)


@pytest.mark.parametrize("given", ["2026", "20261301", float("nan"), float("inf")])
def test_a_year_or_a_mistyped_date_is_no_epoch(given):
    with pytest.raises(DataError):
        parse_time(given, small_epochs=False)


def test_times_of_every_library_become_the_same_seconds():
    ahead = datetime(1970, 1, 2, 1, tzinfo=timezone(timedelta(hours=1)))
    times = [date(1970, 1, 2), ahead, pd.Timestamp("1970-01-02", tz=UTC), pd.Period("1970-01-02"), pd.NaT]
    np.testing.assert_array_equal(to_seconds(np.array(times, object)), [86400] * 4 + [np.nan])
    np.testing.assert_array_equal(to_seconds(np.array([1, "NaT"], "M8[D]")), [86400, np.nan])
