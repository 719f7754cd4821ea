"""Binary records through a worker on real Kafka, and back through `restore` without their schemas."""

import csv
import io
from decimal import Decimal

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

from streamcode.cli.service_options import _coding
from tests.codec.records.binary import AVRO, FULL_DATUM, avro, avro_schema, framed, remote_write
from tests.codec.records.kit import START
from tests.service.archive.conftest import command, restore  # noqa: F401
from tests.service.schemas.test_registry import ANSWERS, stand_in

WIDE_DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 18}


async def test_filters_and_tables_work_on_binary_records(rig, restore):  # noqa: F811
    values = [framed(1, avro(AVRO, FULL_DATUM | {"device": f"p{n % 2}", "level": n / 2})) for n in range(6)]
    values.append(remote_write([("p0", START, 7.5), ("p1", START + 5000, 0.0)]))
    await rig.create()
    await rig.send(values)
    with stand_in() as server:
        async with rig.worker(
            records=_coding(registry=server.url, series_fields=["device"], time_field="at")
        ):
            await rig.comes_back()

    done = await restore("--series", "p1", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(done.out)))
    assert (done.status, {row["series"] for row in rows}) == (0, {"p1"})
    assert [float(row["value"]) for row in rows if row["field"] in ("level", "flow")] == [0.5, 1.5, 2.5, 0]
    assert (await restore("--since", START + 1000)).offsets == [6]


async def test_confluents_avro_with_an_evolving_schema_is_filtered_and_tabled(rig, restore, monkeypatch):  # noqa: F811
    old = avro_schema(device="string", at="long", v="int")
    new = avro_schema(price=WIDE_DECIMAL, device="string", at="long", v=["null", "double"])
    rows = [
        {"device": f"p{n % 2}", "at": START + 1000 * n, "v": 3 - n, "price": Decimal(99 * n)}
        for n in range(8)
    ]
    with stand_in() as server:
        client, context = SchemaRegistryClient({"url": server.url}), SerializationContext("t", "value")
        values = []
        for schema_id, schema, part in ((11, old, rows[:4]), (12, new, rows[4:])):
            monkeypatch.setitem(ANSWERS, f"/schemas/ids/{schema_id}", {"schema": schema})
            values += [framed(schema_id, AvroSerializer(client, schema)(row, context)[5:]) for row in part]
        await rig.create()
        await rig.send(values)
        coding = _coding(registry=server.url, series_fields=["device"], time_field="at")
        async with rig.worker(records=coding):
            await rig.comes_back()

    done = await restore(
        "--series", "p1", "--since", START + 2000, "--until", START + 7000, "--format", "csv"
    )
    found = [(row["field"], float(row["value"])) for row in csv.DictReader(io.StringIO(done.out))]
    assert (done.status, sorted(found)) == (0, [("price", 495), ("v", -2), ("v", 0)])
