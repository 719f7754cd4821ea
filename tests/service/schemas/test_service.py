"""Binary records through a worker on real Kafka, and back through `restore` without their schemas."""

import csv
import io

from streamcode.cli.service_options import _coding
from tests.codec.records.binary import AVRO, FULL_DATUM, avro, framed, remote_write
from tests.codec.records.kit import START
from tests.service.archive.conftest import command, restore  # noqa: F401
from tests.service.schemas.test_registry import stand_in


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
