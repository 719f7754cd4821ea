"""Records that hold several series or times, and records whose fields come and go."""

import json
import random

import msgpack
import numpy as np
import pytest

from streamcode.codec.records.batch import Batch
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.span import span_of
from tests.codec.records.kit import START, dated_samples, records_of, round_trip
from tests.codec.records.test_binary import table_of

PACK = [
    {"bn": "pump-1:", "bt": START / 1000 + 60, "n": "flow", "u": "l", "v": 1.5},
    {"n": "heat", "v": 20},
    {"n": "heat", "t": -2, "v": 21},
    {"bn": "pump-2:", "n": "flow", "v": 2.5},
]


@pytest.mark.parametrize("dumps", [json.dumps, msgpack.packb])
@pytest.mark.parametrize("options", [{}, {"series_fields": ("bn",), "time_field": "bt"}])
def test_senml_has_a_series_for_each_base_name_and_a_field_for_each_name(dumps, options):
    report = round_trip(records_of([dumps(PACK)] * 2, [None]), **options)
    assert dated_samples(report) == 2 * [
        ("pump-1:", "flow", START + 60_000, 1.5),
        ("pump-1:", "heat", START + 60_000, 20),
        ("pump-1:", "heat", START + 58_000, 21),
        ("pump-2:", "flow", START + 60_000, 2.5),
    ]
    assert report.describe(report.series[0]).name == "pump-1:"
    rows = [(row["series"], row["flow"], row["heat"]) for row in table_of(report)]
    assert rows == 2 * [("pump-1:", 1.5, 20), ("pump-1:", None, 21), ("pump-2:", 2.5, None)]


def test_named_elements_of_different_arrays_stay_apart():
    value = {"in": [{"name": "a", "value": 1, "timestamp": START + 5}], "out": [{"value": 2, "name": "a"}]}
    found = dated_samples(round_trip(records_of([json.dumps(value)])))
    assert [(field, value) for _, field, _, value in found] == [("in.a", 1), ("out.a", 2)]
    assert found[0][2] == START + 5


def test_each_line_has_its_own_series_and_time():
    lines = [f"pump,id={n % 2} v={n} {(START + 1000 * n) * 10**6}" for n in (5, 6, 9)] + ["pump,id=0 v=0"]
    report = round_trip(records_of(["\n".join(lines), lines[0]], [None]))
    expected = [(f"pump,id={n % 2}", "v", START + 1000 * n, n) for n in (5, 6, 9, 0, 5)]
    assert dated_samples(report) == expected
    assert report.readings.record.tolist() == [0, 0, 0, 0, 1]
    assert span_of(report.frames[0])[4:6] == (START, START + 9000)
    totals = [total.sum() for total in report.by_series[1:]]
    assert totals == pytest.approx([2, 5, report.raw_bytes, report.coded_bytes])


def test_a_series_field_in_an_array_names_its_element():
    value = '{"gw":3,"all":[{"v":1,"id":"a"},{"v":2,"id":"b"}]}'
    report = round_trip(records_of([value]), series_fields=("id",))
    assert [(name, v) for name, _, _, v in dated_samples(report)] == [("", 3), ("a", 1), ("b", 2)]
    assert [(row["series"], row["gw"], row["all.v"]) for row in table_of(report)] == [
        ("", 3, None),
        ("a", None, 1),
        ("b", None, 2),
    ]


def test_an_ending_names_a_field_only_where_that_is_unambiguous():
    values = [
        '{"a":{"id":"x"},"v":1}',
        '{"a":{"id":"x"},"id":"y","v":2}',
        '{"a":{"id":"x"},"b":{"id":"z"},"v":3}',
    ]
    report = round_trip(records_of(values), series_fields=("id",))
    assert [report.describe(series).name for series in report.series] == ["x", "y", ""]


def test_any_mix_of_optional_fields_is_one_series():
    rng = random.Random(1)
    rows = [{"id": "a"} | {f"f{n}": n for n in range(30) if rng.random() < 0.5} for _ in range(3000)]
    rows.append({"alarm": 1, "at": 1234567890, "id": "a"})
    encoded = round_trip(records_of(map(json.dumps, rows)), series_fields=("id",), time_field="at")
    report = RecordDecoder().decode(*encoded.frames)
    assert (report.opaque, len(set(report.series)), report.times[-1]) == (0, 1, 1234567890 * 10**9)
    assert len(report.describe(report.series[0]).fields) == 31
    assert report.coded_bytes * 8 < 1.25 * 30 * len(rows)  # a bit says whether each is there


@pytest.mark.parametrize(("kept", "limit"), [(1, 1.10), (0.9, 1.15)])
def test_a_long_table_costs_about_as_much_as_a_wide_one(kept, limit):
    rng = np.random.default_rng(1)
    times = rng.uniform(0.01, 2, 3000).cumsum().round(3)
    values = (rng.normal(0, 1, (3000, 1)) + rng.normal(0, 0.2, (3000, 6))).cumsum(0) + 300 * np.arange(6)
    wide = [f"{time}," + ",".join(f"{v:.2f}" for v in row) for time, row in zip(times, values, strict=True)]
    long = [f"{times[n // 6]},s{n % 6},{v:.2f}" for n, v in enumerate(values.ravel()) if rng.random() < kept]
    sizes = [
        RecordEncoder().encode(Batch.of_lines("\n".join(each).encode())).coded_bytes for each in (wide, long)
    ]
    assert sizes[1] < limit * (sizes[0] + (kept < 1) * 0.47 * values.size / 8)
