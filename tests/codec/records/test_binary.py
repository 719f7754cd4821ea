"""Avro, Protobuf, MessagePack and CBOR: back byte for byte, with the series, fields and cost of JSON."""

import json
import random
import struct

import cbor2
import msgpack
import numpy as np
import pytest

from streamcode.codec.records.batch import Batch
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.entries import entries_of
from streamcode.errors import OptionError
from streamcode.service.archive.columns import wide_tables
from streamcode.service.archive.readings import readings_of
from tests.codec.records import binary
from tests.codec.records.binary import (
    AVRO,
    FULL_DATUM,
    POINTS,
    SCHEMAS,
    Reading,
    avro,
    avro_schema,
    framed,
    pb,
)
from tests.codec.records.kit import START, dated_samples, named_samples, records_of, round_trip

ASKED = {"schemas": SCHEMAS, "series_fields": ("device",), "time_field": "at"}


def fields_of(value, **options):
    report = round_trip(records_of([value]), **options)
    return {field: values for (_, field), values in named_samples(report).items()}


def table_of(report):
    (table, _), *_ = wide_tables(readings_of(RecordDecoder().decode(report.frames[0])), None)
    return table.drop_columns("time").to_pylist()


@pytest.mark.parametrize(
    "dumps", [msgpack.packb, cbor2.dumps, lambda tree: cbor2.dumps(tree, canonical=True)]
)
def test_trees_have_the_samples_of_json(dumps):
    tree = {"id": "p", "a": {"b": -2.5, "c": [1, 300, -70000]}, "book": [[1.5, 2], [1.25, 7]], "p": "3.10"}
    tree |= {"on": True, "none": None, "rows": [{"name": "x", "value": 0.1}]}
    assert fields_of(dumps(tree)) == fields_of(json.dumps(tree))
    tables = [table_of(round_trip(records_of([write(tree)]))) for write in (dumps, json.dumps)]
    assert tables[0] == [{name: entry for name, entry in tables[1][0].items() if name != "none"}]


@pytest.mark.parametrize(
    "value",
    [
        b"\x81\xa1v\xd3" + struct.pack(">q", 5),  # wider than it need be
        b"\xde\x00\x01\xd9\x01v\x05",
        b"\xbf\x61v\x19\x00\x05\xff",  # of no stated length
        b"\xd9\xd9\xf7\xa1\x61v\xf9\x45\x00",  # tagged, with a half float
    ],
)
def test_unusual_heads_are_read_too(value):
    assert fields_of(value) == {"v": [5]}


def test_avro_of_every_type():
    report = round_trip(records_of([framed(1, avro(AVRO, FULL_DATUM))]), **ASKED)
    assert named_samples(report) == {
        ("p1", "level"): [21.37],
        ("p1", "price"): [-1.28],
        ("p1", "fee"): [-0.005],
        ("p1", "wave"): [0.5, -1.25],
        ("p1", "extra.rh"): [40],
    }
    assert report.times.tolist() == [(START + 250) * 10**6]
    (row,) = table_of(report)
    assert [row[name] for name in ("state", "on", "day", "id")] == [
        "RUNNING",
        True,
        "2026-01-02",
        b"\xff\x00",
    ]


def test_an_enum_names_a_series_by_its_symbol():
    values = [framed(1, avro(AVRO, FULL_DATUM | {"state": state})) for state in ("IDLE", "RUNNING")]
    report = round_trip(records_of(values), schemas=SCHEMAS, series_fields=("state", "on"))
    assert [report.describe(series).name for series in report.series] == ["IDLE,true", "RUNNING,true"]


def test_avro_blocks_that_give_their_size():
    schema, blocks = avro_schema(v={"type": "array", "items": "int"}), b"\x03\x04\x02\x04\x02\x06\x00"
    assert fields_of(framed(9, blocks), schemas={9: schema}) == {"v": [1, 2, 3]}


def test_a_field_keeps_its_series_as_the_schema_evolves():
    schemas = {1: avro_schema(v="int"), 2: avro_schema(w=["null", "float"], v="double")}
    values = [framed(1, avro(schemas[1], {"v": 4})), framed(2, avro(schemas[2], {"w": 0.5, "v": 4.5}))]
    report = round_trip(records_of(values), schemas=schemas)
    assert named_samples(report) == {("k", "v"): [4, 4.5], ("k", "w"): [0.5]}


@pytest.mark.parametrize("schemas", [None, {1: avro_schema(v="double")}])
def test_without_its_schema_a_record_comes_back_and_is_known_to_lack_its_series(schemas):
    records = records_of([framed(1, avro(AVRO, FULL_DATUM)), None])
    assert not round_trip(records, schemas=schemas).unplaced.any()  # the key and the timestamp are known
    report = round_trip(records, schemas=schemas, series_fields=("device",))
    assert RecordDecoder().decode(report.frames[0]).unplaced.tolist() == [True, False]


def test_protobuf_of_every_type():
    value = framed(2, b"\x02\x02" + binary.FULL_READING.SerializeToString())
    report = round_trip(records_of([value]), **ASKED)
    expected = {"level": [21.37], "tilt": [-3], "wave": [0.5, -1.25], "axis.x": [9.75]}
    expected |= {"extra.rh": [40.5], "watts": [-7]}
    assert named_samples(report) == {("p1", field): values for field, values in expected.items()}
    assert report.times.tolist() == [(START + 250) * 10**6]
    (row,) = table_of(report)
    assert (row["state"], row["on"], row["total"]) == ("RUNNING", True, 2**64 - 1)


def test_zeros_that_protobuf_leaves_out_are_samples():
    values = [Reading(level=level, tilt=1).SerializeToString() for level in (1.5, 0, -0.0)]
    values.append(pb(4, 2) + pb(3, 2.5))  # out of order, so that no field can be taken for left out
    report = round_trip(records_of([framed(2, b"\x02\x02" + value) for value in values]), schemas=SCHEMAS)
    assert named_samples(report) == {
        ("k", "level"): [1.5, 0, 0, 2.5],
        ("k", "tilt"): [1] * 4,
        ("k", "total"): [0] * 3,
    }


def test_message_indexes_and_a_schema_without_an_id():
    assert fields_of(framed(2, b"\x00" + pb(1, 5)), schemas=SCHEMAS) == {"uptime": [5]}
    assert fields_of(framed(2, b"\x04\x02\x00\x0d" + struct.pack("<f", 2)), schemas=SCHEMAS) == {"x": [2]}
    assert fields_of(pb(1, 5), schemas={None: binary.PROTO}) == {"uptime": [5]}
    assert fields_of(b"\x08", schemas={None: avro_schema(v="int")}) == {"v": [4]}
    assert fields_of(framed(3, b'{"v":1}')) == {"v": [1]}


def test_protobuf_without_a_schema_is_named_by_numbers():
    value = pb(1, "pump") + pb(2, pb(1, 2.5), pb(2, -4)) + pb(3, struct.pack("<3d", 1.1, 2.2, 3.3))
    value += (
        pb(4, struct.pack("<4f", 0.5, 0.7, 1.5, 2.5)) + pb(5, b"\x96\x01\x97\x01\x07") + binary.fixed64(6, 9)
    )
    assert fields_of(value) == {
        "2.1": [2.5],
        "2.2": [-4],
        "3": [1.1, 2.2, 3.3],
        "4": np.float32([0.5, 0.7, 1.5, 2.5]).tolist(),
        "5": [150, 151, 7],
        "6": [9],
    }


def test_otlp_has_its_real_names_and_times():
    found = dated_samples(round_trip(records_of([binary.otlp(POINTS)], [None])))
    assert found[:3] == [(f"flow,service.name=gw,device={name}", "value", ms, v) for name, ms, v in POINTS]
    histogram = {"count": 3, "sum": 7.5, "bucket_counts.0": 1, "bucket_counts.1": 2}
    assert found[3:] == [("delay,service.name=gw,port=80", field, START, v) for field, v in histogram.items()]


def test_remote_write_has_its_real_names_times_and_zeros():
    records = records_of([binary.remote_write(POINTS)], [None])
    assert dated_samples(round_trip(records)) == [
        (f"flow,device={name}", "value", *rest) for name, *rest in POINTS
    ]
    by_device = round_trip(records, series_fields=("device",))
    assert dated_samples(by_device) == [(name, "flow", *rest) for name, *rest in POINTS]


def test_sparkplug_has_its_real_names_times_and_signs():
    found = dated_samples(round_trip(records_of([binary.sparkplug(START + 70)])))
    assert found == [("k", "flow", START + 65, 1.5), ("k", "2", START + 70, -4)]


def test_the_cost_is_that_of_the_readings_whatever_their_spelling():
    rng = np.random.default_rng(1)
    levels = np.round(np.maximum(rng.normal(0, 0.05, (1500, 4)).cumsum(0) + 30 * np.arange(4), 0), 2).ravel()
    rows = [
        {"device": f"p{n % 4}", "level": level, "tilt": int(rng.integers(-2, 3)), "wave": [0.25, 0.5]}
        for n, level in enumerate(levels.tolist())
    ]
    schema = avro_schema(
        device="string", level=["null", "double"], tilt="int", wave={"type": "array", "items": "float"}
    )
    writers = [
        json.dumps,
        msgpack.packb,
        cbor2.dumps,
        lambda row: framed(5, avro(schema, row)),
        lambda row: framed(2, b"\x02\x02" + Reading(**row).SerializeToString()),
        lambda row: Reading(**row).SerializeToString(),
    ]
    text, *others = (
        round_trip(records_of(map(write, rows), [None]), schemas=SCHEMAS | {5: schema}).coded_bytes
        for write in writers
    )
    assert max(others) < 1.2 * text


def test_every_float_and_integer_comes_back():
    rng, schema = random.Random(1), avro_schema(d="double", f="float", n="long")
    doubles = [struct.pack("<d", v) for v in (5e-324, 1e-290, 1e290, 0.1 + 0.2, 1e22, 2.0**63, -0.0)]
    values = [
        framed(1, (doubles[n] if n < 7 else rng.randbytes(8)) + rng.randbytes(4))
        + avro('"long"', rng.choice([-(2**63), 2**63 - 1, rng.getrandbits(63) >> rng.randrange(63)]))
        for n in range(2000)
    ]
    report = round_trip(records_of(values), schemas={1: schema})
    assert report.opaque == 0
    assert report.sample_count > 2.8 * len(values)


def test_damaged_messages_come_back():
    rng = random.Random(1)
    values = [binary.mangled_binary(rng, rng.choice(binary.BINARY_MESSAGES)) for _ in range(4000)]
    values += [rng.randbytes(rng.randrange(30)) for _ in range(2000)]
    report = round_trip(records_of(values), **ASKED)
    for part in RecordDecoder().decode(report.frames[0]).parts:
        assert set(entries_of(part)[0].tolist()) == set(range(len(part.rows)))


def test_deep_nesting_and_lying_lengths_come_back():
    nested = pb(1, 1)
    for _ in range(2000):
        nested = pb(1, nested)
    endless = avro_schema(v={"type": "array", "items": "null"})
    values = [nested, b"\x91" * 100_000 + b"\x01", b"\xdd\xff\xff\xff\xff\x01", b"\x9b" + b"\x7f" * 8]
    values += [
        framed(1, avro('"long"', 2**62) + b"\0"),
        framed(2, b"\x02" * 9999),
        b"\x0a" + b"\xff" * 9 + b"\x01",
    ]
    assert (
        round_trip(records_of(values), schemas={1: endless, 2: avro_schema(v=["null", "Reading"])}).opaque
        >= 6
    )


@pytest.mark.parametrize(
    "schema",
    ["", "{", '{"type":"record"}', '"Missing"', "message A {", "message A { int32 v = x; }", "hello"],
)
def test_a_bad_schema_is_refused_at_once(schema):
    with pytest.raises(OptionError, match="neither Avro nor Protobuf"):
        RecordEncoder(schemas={1: schema})


def test_a_schema_that_arrives_late_is_used_from_then_on():
    schemas, batch = {}, Batch.of(records_of([framed(1, avro(AVRO, FULL_DATUM))]))
    encoder = RecordEncoder(schemas=schemas)
    assert encoder.encode(batch).opaque == 1
    schemas[1] = AVRO
    assert encoder.encode(batch).opaque == 0
