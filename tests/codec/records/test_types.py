"""The rarer types and framings of each binary format give the values that its own library reads."""

import json
import random
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction

import cbor2
import msgpack
import pytest

from tests.codec.records.binary import SCHEMAS, WIDE_AVRO, avro, avro_schema, fixed64, framed, pb
from tests.codec.records.kit import START, dated_samples, named_samples, records_of, round_trip
from tests.codec.records.test_binary import fields_of, table_of


def proto(body):
    return f'syntax = "proto3"; message M {{ {body} }}'


def test_bare_avro_may_start_as_framing_or_json_does():
    schema = avro_schema(level="double", n="int")
    rows = [{"level": level, "n": -47} for level in (0.0, 21.5, 1 + 2**-20, 1 + 91 * 2**-52)]
    values = [avro(schema, row) for row in rows]
    assert values[1][:1] + values[3][:1] + values[3][-1:] == b"\0[]"
    report = round_trip(records_of([*values, *(framed(8, v) for v in values)]), schemas={None: schema})
    assert named_samples(report) == {("k", name): [row[name] for row in rows] * 2 for name in rows[0]}
    assert fields_of('{"v":1}', schemas={None: schema}) == {"v": [1]}


def test_avro_decimals_wider_than_a_word_are_samples():
    rng = random.Random(1)
    prices = [Decimal(rng.randint(-(10**n), 10**n)).scaleb(-rng.randrange(5)) for n in [*range(19)] * 20]
    values = [framed(77, avro(WIDE_AVRO, {"price": price, "fee": -price})) for price in prices]
    assert named_samples(round_trip(records_of(values), schemas=SCHEMAS)) == {
        ("k", "price"): [float(price) for price in prices],
        ("k", "fee"): [float(-price) for price in prices],
    }


def test_tables_have_avro_decimals_of_any_length():
    long = Decimal("-1234.567890123456789012")
    value = framed(77, avro(WIDE_AVRO, {"price": long, "fee": Decimal("21.37")}))
    (row,) = table_of(round_trip(records_of([value]), schemas=SCHEMAS))
    assert (float(row["price"]), row["fee"]) == (float(long), 21.37)
    schema = avro_schema(n={"type": "bytes", "logicalType": "decimal", "precision": 38})
    value = framed(1, avro(schema, {"n": Decimal(95 * 10**17)}))
    assert table_of(round_trip(records_of([value]), schemas={1: schema}))[0]["n"] == 95 * 10**17


def test_avro_arrays_within_arrays_have_the_fields_of_json():
    schema = avro_schema(bids={"type": "array", "items": {"type": "array", "items": "double"}})
    book = {"bids": [[101.5, 3.0], [101.4, 8.0], [], [7.0]]}
    assert fields_of(framed(1, avro(schema, book)), schemas={1: schema}) == fields_of(json.dumps(book))


def test_a_bare_protobuf_message_of_zeros_is_empty_and_has_samples():
    report = round_trip(records_of([b"", None, pb(1, 4), b""]), schemas={None: proto("int32 v = 1;")})
    assert named_samples(report) == {("k", "v"): [0, 4, 0]}


@pytest.mark.parametrize(
    "body",
    [
        "map<sint32, double> m = 1;",
        "repeated E m = 1; message E { option map_entry = true; sint32 key = 1; double value = 2; }",
    ],
)
def test_protobuf_maps_are_named_by_their_keys_and_keep_their_zeros(body):
    value = pb(1, pb(1, 9), pb(2, 1.5)) + pb(1, pb(2, 2.5)) + pb(1, pb(1, 4)) + pb(1, pb(1, 6), pb(2, 0.0))
    expected = {"m.-5": [1.5], "m.0": [2.5], "m.2": [0], "m.3": [0]}
    assert fields_of(value, schemas={None: proto(body)}) == expected


def test_message_indexes_count_the_entries_of_maps():
    schema = proto("map<string, double> m = 1; message Inner { sint32 v = 1; }")
    assert fields_of(framed(1, b"\x04\x00\x02" + pb(1, 5)), schemas={1: schema}) == {"v": [-3]}


def test_well_known_types_stay_as_they_are_when_their_files_are_given():
    main = proto("google.protobuf.Duration took = 1; google.protobuf.Int32Value n = 2;")
    wrappers = 'syntax = "proto3"; package google.protobuf; message Int32Value { int32 value = 1; }'
    value = pb(1, pb(2, 500)) + pb(2, b"")
    for schema in ([main, wrappers], main):
        assert fields_of(value, schemas={None: schema}) == {
            "took.seconds": [0],
            "took.nanos": [500],
            "n": [0],
        }


def test_an_otlp_summary_has_its_sum_of_zero():
    metric = pb(2, pb(1, "delay"), pb(11, pb(1, fixed64(3, START * 10**6), fixed64(4, 2))))
    assert fields_of(pb(1, pb(2, metric))) == {"count": [2], "sum": [0]}


def test_cbor_decimals_are_one_sample_and_other_tagged_numbers_are_none():
    tree = {"p": Decimal("-21.370"), "l": [Decimal("1.5"), Decimal(0), Decimal(7)], "r": Fraction(1, 3)}
    assert fields_of(cbor2.dumps(tree | {"odd": cbor2.CBORTag(999, 5)})) == {"p": [-21.37], "l": [1.5, 0, 7]}


@pytest.mark.parametrize("ms", [START, START + 250])
def test_a_cbor_epoch_is_a_time(ms):
    value = cbor2.dumps({"at": datetime.fromtimestamp(ms / 1000, UTC), "v": 1}, datetime_as_timestamp=True)
    assert fields_of(value) == {"v": [1]}
    assert dated_samples(round_trip(records_of([None, value]), time_field="at")) == [("k", "v", ms, 1)]


@pytest.mark.parametrize("dumps", [cbor2.dumps, msgpack.packb])
def test_a_short_array_is_not_taken_for_the_other_formats_map(dumps):
    assert fields_of(dumps([79, 108])) == {"value": [79, 108]}
    assert fields_of(dumps({0: 25, 1: 2})) == {"0": [25], "1": [2]}


def test_long_numbers_in_text_are_read_whole():
    words = ["12345678", "00000000", "1234567.8", "12345678.5", "-1767349200250", "1234567:", "9" * 18]
    values = [f'{{"v":"{word}"}}' for word in words]
    found = named_samples(round_trip(records_of(values)))
    assert found == {("k", "v"): [float(word) for word in words if ":" not in word]}


def test_cbor_floats_of_changing_widths_cost_what_json_does():
    rng = random.Random(1)
    rows = [{"w": [round(rng.gauss(20, 0.3), 1) for _ in range(4)]} for _ in range(2000)]
    rows += [{"w": [-0.0, 1e-7, 65504.0, 1e5, 2.0**-24, 1e200]}]
    text, narrow = (
        round_trip(records_of(map(write, rows)))
        for write in (json.dumps, lambda row: cbor2.dumps(row, canonical=True))
    )
    assert narrow.samples.value.tolist() == [value for row in rows for value in row["w"]]
    assert narrow.coded_bytes < 1.05 * text.coded_bytes
