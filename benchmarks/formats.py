"""Size and rate of the same readings in each format of message, as ratios to JSON. No broker takes part.

python benchmarks/formats.py [CSV file with a time and then numbers]

Without a file, the readings are synthetic random walks. It needs the libraries of the `test` extra.
"""

import csv
import io
import json
import struct
import sys
import time
from pathlib import Path

import cbor2
import fastavro
import msgpack
import numpy as np
from records import BATCH, START, zstd_bytes

import streamcode as sc
from streamcode.codec.wire import varint

DEVICES, ROUNDS = 8, 9


def readings():
    """Each device plays its own stretch of the table."""
    if len(sys.argv) > 1:
        _, *rows = csv.reader(Path(sys.argv[1]).read_text().splitlines())
        table = np.array([row[1:] for row in rows], float)
    else:
        table = (100 + np.random.default_rng(1).normal(0, 1, (16_000, 8)).cumsum(0)).round(2)
    each = len(table) // DEVICES
    for n in range(each * DEVICES):
        values = table[n % DEVICES * each + n // DEVICES].tolist()
        yield {"device": f"pump-{n % DEVICES}", "ts": START + 125 * n} | {
            f"f{at}": v for at, v in enumerate(values)
        }


def avro_writer(schema):
    parsed = fastavro.parse_schema(schema)

    def write(row):
        buffer = io.BytesIO()
        fastavro.schemaless_writer(buffer, parsed, row)
        return struct.pack(">BI", 0, 1) + buffer.getvalue()

    return write


def protobuf(row):
    device, stamp, *values = row.values()
    doubles = (varint(number << 3 | 1) + struct.pack("<d", value) for number, value in enumerate(values, 3))
    return b"".join((b"\x0a", varint(len(device)), device.encode(), b"\x10", varint(stamp), *doubles))


def main():
    rows = list(readings())
    kinds = {str: "string", int: "long", float: ["null", "double"]}
    fields = [{"name": name, "type": kinds[type(value)]} for name, value in rows[0].items()]
    schema = {"type": "record", "name": "Reading", "fields": fields}
    writers = {
        "JSON": lambda row: json.dumps(row, separators=(",", ":")).encode(),
        "Avro": avro_writer(schema),
        "Protobuf": protobuf,
        "MessagePack": msgpack.packb,
        "CBOR": cbor2.dumps,
    }
    topics = {
        name: [sc.Record(row["device"].encode(), write(row), row["ts"], n) for n, row in enumerate(rows)]
        for name, write in writers.items()
    }
    starts = range(0, len(rows), BATCH)
    seconds, sizes = {name: np.full(len(starts), np.inf) for name in topics}, {}
    for _ in range(ROUNDS):  # in turns, keeping each batch's least time, so that other work counts little
        for name, records in topics.items():
            encoder, sizes[name] = (
                sc.RecordEncoder(schemas={1: json.dumps(schema)} if name == "Avro" else None),
                0,
            )
            for index, start in enumerate(starts):
                batch, started = sc.Batch.of(records[start : start + BATCH]), time.process_time()
                sizes[name] += encoder.encode(batch).coded_bytes
                seconds[name][index] = min(seconds[name][index], time.process_time() - started)
    steady = {name: each[1:].sum() / (len(rows) - BATCH) for name, each in seconds.items()}
    print(f"{'format':<14}{'bytes':>8}{'/ JSON':>8}{'/ zstd':>8}{'records/s':>12}{'/ JSON':>8}")
    for name, size in sizes.items():
        ratios = f"{size / sizes['JSON']:8.2f}{size / zstd_bytes(topics[name]):8.2f}"
        rates = f"{1 / steady[name]:12,.0f}{steady['JSON'] / steady[name]:8.2f}"
        print(f"{name:<14}{size / len(rows):8.1f}{ratios}{rates}")


if __name__ == "__main__":
    main()
