"""Binary messages for the tests: written by the formats' own libraries, or else field by field."""

import io
import json
import struct
from datetime import UTC, date, datetime
from decimal import Decimal

import cbor2
import fastavro
import msgpack
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

from streamcode.codec.wire import varint
from tests.codec.records.kit import START

PROTO = """
syntax = "proto3";
package plant.v1;
import "google/protobuf/timestamp.proto";
option go_package = "example.com/plant;plant";

message Heartbeat { uint32 uptime = 1; }
// A reading; with { braces } in a comment.
message Reading {
  enum State { IDLE = 0; RUNNING = 3 [deprecated = true]; }
  message Axis { float x = 1; }
  reserved 20 to 30;
  string device = 1;
  google.protobuf.Timestamp at = 2;
  double level = 3 [json_name = "lvl"];
  sint32 tilt = 4;
  repeated float wave = 5;
  Axis axis = 6;
  State state = 7;
  map<string, double> extra = 8;
  oneof load { int64 watts = 9; }
  bool on = 10;
  uint64 total = 11;
}
service Plant { rpc Send(Reading) returns (Heartbeat) { option deprecated = true; } }
"""
_DESCRIPTOR = """
name: "plant.proto" package: "plant.v1" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
message_type { name: "Heartbeat" field { name: "uptime" number: 1 type: TYPE_UINT32 } }
message_type {
  name: "Reading"
  enum_type { name: "State" value { name: "IDLE" number: 0 } value { name: "RUNNING" number: 3 } }
  nested_type { name: "Axis" field { name: "x" number: 1 type: TYPE_FLOAT } }
  nested_type {
    name: "ExtraEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_DOUBLE }
  }
  oneof_decl { name: "load" }
  field { name: "device" number: 1 type: TYPE_STRING }
  field { name: "at" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "level" number: 3 type: TYPE_DOUBLE }
  field { name: "tilt" number: 4 type: TYPE_SINT32 }
  field { name: "wave" number: 5 type: TYPE_FLOAT label: LABEL_REPEATED }
  field { name: "axis" number: 6 type: TYPE_MESSAGE type_name: ".plant.v1.Reading.Axis" }
  field { name: "state" number: 7 type: TYPE_ENUM type_name: ".plant.v1.Reading.State" }
  field { name: "extra" number: 8 type: TYPE_MESSAGE type_name: "ExtraEntry" label: LABEL_REPEATED }
  field { name: "watts" number: 9 type: TYPE_INT64 oneof_index: 0 }
  field { name: "on" number: 10 type: TYPE_BOOL }
  field { name: "total" number: 11 type: TYPE_UINT64 }
}
"""
_POOL = descriptor_pool.DescriptorPool()
_POOL.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
_POOL.Add(text_format.Parse(_DESCRIPTOR, descriptor_pb2.FileDescriptorProto()))
Reading = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("plant.v1.Reading"))
FULL_READING = Reading(
    device="p1",
    at={"seconds": START // 1000, "nanos": 250_000_000},
    level=21.37,
    tilt=-3,
    wave=[0.5, -1.25],
    axis={"x": 9.75},
    state="RUNNING",
    extra={"rh": 40.5},
    watts=-7,
    on=True,
    total=2**64 - 1,
)


def avro_schema(**fields):
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    return json.dumps({"type": "record", "name": "Reading", "namespace": "plant", "fields": listed})


AVRO = avro_schema(
    device="string",
    at={"type": "long", "logicalType": "timestamp-micros"},
    day={"type": "int", "logicalType": "date"},
    level=["null", "double"],
    state={"type": "enum", "name": "State", "symbols": ["IDLE", "RUNNING"]},
    price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    fee={"type": "fixed", "name": "Fee", "size": 12, "logicalType": "decimal", "precision": 20, "scale": 3},
    wave={"type": "array", "items": "float"},
    extra={"type": "map", "values": ["null", "long"]},
    on="boolean",
    id={"type": "fixed", "name": "Id", "size": 2},
    parts={"type": "array", "items": "plant.Reading"},
)
FULL_DATUM = {
    "device": "p1",
    "at": datetime.fromtimestamp(START / 1000 + 0.25, UTC),
    "day": date(2026, 1, 2),
    "level": 21.37,
    "state": "RUNNING",
    "price": Decimal("-1.28"),
    "fee": Decimal("-0.005"),
    "wave": [0.5, -1.25],
    "extra": {"rh": 40, "none": None},
    "on": True,
    "id": b"\xff\x00",
    "parts": [],
}
SCHEMAS = {1: AVRO, 2: PROTO}


def framed(schema_id, datum):
    return struct.pack(">BI", 0, schema_id) + datum


def avro(schema, datum):
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, json.loads(schema), datum)
    return buffer.getvalue()


def pb(number, *values):
    """One Protobuf field: a varint, a double, or text or messages end to end."""
    if isinstance(values[0], int):
        return varint(number << 3) + varint(values[0] % 2**64)
    if isinstance(values[0], float):
        return varint(number << 3 | 1) + struct.pack("<d", values[0])
    data = b"".join(value.encode() if isinstance(value, str) else value for value in values)
    return varint(number << 3 | 2) + varint(len(data)) + data


def fixed64(number, value):
    return varint(number << 3 | 1) + struct.pack("<Q", value)


def otlp(points):
    """A gauge with a point for each device, time in ms and value, and a histogram."""

    def attribute(number, key, value):
        return pb(number, pb(1, key), pb(2, pb(1 if isinstance(value, str) else 3, value)))

    gauge = [pb(1, fixed64(3, ms * 10**6), pb(4, v), attribute(7, "device", name)) for name, ms, v in points]
    counts = pb(6, struct.pack("<2Q", 1, 2))
    histogram = pb(1, fixed64(3, START * 10**6), fixed64(4, 3), pb(5, 7.5), counts, attribute(9, "port", 80))
    metrics = (
        pb(2, pb(1, "flow"), pb(3, "l"), pb(5, *gauge)),
        pb(2, pb(1, "delay"), pb(9, histogram, pb(2, 2))),
    )
    return pb(1, pb(1, attribute(1, "service.name", "gw")), pb(2, pb(1, pb(1, "meter")), *metrics))


def remote_write(points):
    return b"".join(
        pb(
            1,
            pb(1, pb(1, "__name__"), pb(2, "flow")),
            pb(1, pb(1, "device"), pb(2, name)),
            pb(2, pb(1, value) if value else b"", pb(2, ms)),
        )
        for name, ms, value in points
    )


def sparkplug(ms):
    metrics = (
        pb(2, pb(1, "flow"), pb(2, 1), pb(3, ms - 5), pb(4, 10), pb(13, 1.5)),
        pb(2, pb(2, 2), pb(3, ms), pb(4, 3), pb(10, 2**32 - 4)),
    )
    return pb(1, ms) + b"".join(metrics) + pb(3, 17)


TREE = {"id": "p1", "n": [1, -1, 200, -200, 2**33, -(2**63), 2**64 - 1], "book": [[1.5, 2], [1.25, 7]]}
TREE |= {
    "odd": [float("inf"), -0.0, 1e-300, None, True, b"\xff", "x" * 40],
    "rows": [{"n": "a", "v": 0.1}],
    7: 1,
}
POINTS = [("p1", START, 1.5), ("p2", START + 1000, 0.0), ("p1", START + 2000, 2.5)]
BINARY_MESSAGES = [
    msgpack.packb(TREE),
    msgpack.packb([msgpack.Timestamp(START // 1000, 5), msgpack.Timestamp(9), 0.1], use_single_float=True),
    cbor2.dumps(TREE, canonical=True),
    cbor2.dumps({"at": FULL_DATUM["at"], "v": [1, 2.5]}, indefinite_containers=True),
    FULL_READING.SerializeToString(deterministic=True),
    framed(2, b"\x02\x02" + FULL_READING.SerializeToString(deterministic=True)),
    framed(1, avro(AVRO, FULL_DATUM | {"parts": [FULL_DATUM | {"level": None}]})),
    otlp(POINTS),
    remote_write(POINTS),
    sparkplug(START),
    b'[{"bn":"a:","bt":1767349200,"n":"x","v":1},{"n":"y","t":-1,"v":2},{"bn":"b:","n":"x","v":3}]',
]
_WIDE = {"logicalType": "decimal", "precision": 38, "scale": 18}
WIDE_AVRO = avro_schema(
    price={"type": "bytes"} | _WIDE, fee={"type": "fixed", "name": "F", "size": 16} | _WIDE
)
SCHEMAS[77] = WIDE_AVRO
RARE_MESSAGES = [
    framed(77, avro(WIDE_AVRO, {"price": Decimal("2137.5"), "fee": Decimal("-99.01")})),
    framed(77, avro(WIDE_AVRO, {"price": Decimal("-1234.567890123456789012"), "fee": Decimal("1e19")})),
    cbor2.dumps({"v": [0.1, 0.5, 1e5, -0.0], "w": [1e5, 0.5], "p": Decimal("-2.50")}, canonical=True),
    cbor2.dumps({"at": FULL_DATUM["at"], "v": 1}, datetime_as_timestamp=True),
]


def mangled_binary(rng, original):
    """Cut a message, or change its bytes to ones that make odd varints, lengths and heads."""
    data = bytearray(original)
    for _ in range(rng.choice([0, 1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        odd = [b"\x80", b"\xff" * 10, b"\x80\x00", b"\x00", b"\x01", b"\x7f", b"\x9f", b"\xdc", b""]
        data[at : at + rng.choice([1, 1, 1, 0])] = rng.choice([rng.randbytes(1), rng.choice(odd)])
    return bytes(data[: rng.randint(0, 10 * len(data))])
