"""Records as a typed, wide table."""

from decimal import Decimal

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import streamcode as sc
from streamcode.codec.records.options import RecordOptions
from streamcode.inputs.pcm import Pcm
from streamcode.service.archive import columns, table
from streamcode.service.frame_keys import Gap
from tests.support.archive import (
    EIGHT,
    fill,
    frames_of,
    note_record,
    plant,
    records_of,
    tabulate,
    write,
)


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([1, 2**53 + 1, -(2**63), 2**63 - 1, None], pa.int64(), None),
        ([1, 2.5, None, 1e300], pa.float64(), None),
        ([1e16, 0.5, 1e20], pa.float64(), None),
        ([21.0, 22.0], pa.float64(), None),
        ([1, 2**64 - 1], pa.decimal128(38), [Decimal(1), Decimal(2**64 - 1)]),
        ([True, None, False], pa.bool_(), None),
        (["007", "true", "", 'a "b"\\ é\n', "2026-10-25T08:00:00Z", None], pa.large_string(), None),
        ([2**53 + 1, 0.5], pa.large_string(), ["9007199254740993", "0.5"]),
        ([1.5, "off", True], pa.large_string(), ["1.5", "off", "true"]),
        ([[1, 2, 3], [4, 5.5], 6, None], pa.large_list(pa.float64()), [[1, 2, 3], [4, 5.5], [6], None]),
        ([None, None], pa.null(), None),
    ],
)
def test_a_field_gets_the_narrowest_type_that_loses_nothing(values, kind, expected, apart, monkeypatch):
    monkeypatch.setattr(table, "_HELD_FRAMES", 1)
    found = tabulate([{"device": "a", "ts": EIGHT, "v": value} for value in values], 1 if apart else 30)
    assert (found["v"].type, found["v"].to_pylist()) == (kind, expected or values)


def test_an_element_without_a_series_field_keeps_its_samples_from_its_neighbours():
    rows = [
        {"site": "a", "r": [{"v": 1}, {"dev": "x", "v": 2}, {"v": 3}]},
        {"site": "b", "r": [{"in": [{"dev": "x", "w": 4}]}, {"in": [{"w": 5}]}]},
    ]
    found = tabulate(rows, options=RecordOptions(series_fields=("site", "dev")))
    assert found["series"].to_pylist() == ["a", "a,x", "a", "b,x", "b"]
    assert found["r.v"].to_pylist() == [1, 2, 3, None, None]
    assert found["r.in.w"].to_pylist() == [None, None, None, 4, 5]


@pytest.mark.parametrize("spell", [lambda row: row, msgspec.msgpack.encode])
def test_zero_keeps_its_sign(spell):
    values = [-0.0, 0.0, 1.5, -0.0, -2.5, 0.0, -0.0] * 3
    found = tabulate([spell({"device": "a", "ts": EIGHT, "v": value}) for value in values])
    assert list(map(repr, found["v"].to_pylist())) == list(map(repr, values))


@pytest.mark.parametrize("held", [0, 20_000])
def test_batches_in_memory_and_on_disk_keep_their_order(held, monkeypatch):
    rows = [{"device": "a", "ts": EIGHT + n, "v": n, "note": f"n{n % 7}"} for n in range(200)]
    monkeypatch.setattr(table, "_HELD_FRAMES", 2)
    monkeypatch.setattr(table, "_HELD_BYTES", held)
    assert tabulate(rows, 10).drop_columns(["series", "time"]).to_pylist() == rows


def test_two_fields_with_one_name_are_both_kept():
    assert tabulate([{"a.b": 1, "a": {"b": 2}}])["a.b"].to_pylist() == [[1, 2]]


def test_elements_with_a_time_of_their_own_are_rows():
    rows = [
        {"device": "a", "site": n, "rows": [{"ts": EIGHT + 9 * n + i, "v": i} for i in range(3)]}
        for n in (0, 1)
    ]
    found = tabulate(rows)
    assert (found["time"].cast(pa.int64()).to_numpy() // 10**9 - EIGHT).tolist() == [0, 1, 2, 9, 10, 11]
    assert (found["site"].to_pylist(), found["rows.v"].to_pylist()) == ([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2)


def test_every_record_has_a_row_whatever_it_holds(monkeypatch):
    monkeypatch.setattr(columns, "MAX_VALUES", 8)
    rows = [{"device": "a", "ts": EIGHT, "time": "noon"}, b"\0\xff", None, {"device": "b", "series": 7}]
    found = tabulate(rows).to_pydict()
    assert (found["series"], found["(opaque)"]) == (["a", "", "", "b"], [None, b"\0\xff", None, None])
    assert (found["time#field"][0], found["series#field"][3]) == ("noon", 7)


def test_a_chunk_of_sound_has_a_row_for_each_instant():
    samples = np.arange(12, dtype="<i2").reshape(6, 2)
    found = tabulate([samples.tobytes()], options=RecordOptions(pcm=Pcm.parse("int16,2,1000")))
    assert found["1"].to_pylist() == samples[:, 1].tolist()
    assert np.diff(found["time"].cast(pa.int64())).tolist() == [10**6] * 5


async def test_scan_filters_a_topic_and_does_not_pass_over_a_gap(rig):
    rows = plant(300)
    await fill(rig, frames_of(records_of(rows)))
    query = {"series": "pump-1", "since": np.datetime64("2026-10-25T08:30"), "until": EIGHT + 3600}
    found = pl.DataFrame(sc.scan(rig.output, rig.address, fields=["n"], **query))
    assert (found.columns, found["n"].to_list()) == (["series", "time", "n"], list(range(91, 180, 3)))
    with pytest.raises(sc.OptionError, match="did you mean 'temp'"):
        sc.scan(rig.output, rig.address, fields=["tmep"])
    await write(rig, [note_record(Gap("plant", 0, 300, 309, "retention"))])
    with pytest.raises(sc.StreamError, match=r"10 offset.*allow_gaps"):
        sc.scan(rig.output, rig.address, **query)
    assert len(sc.scan(rig.output, rig.address, allow_gaps=True).read_pandas()) == 300
