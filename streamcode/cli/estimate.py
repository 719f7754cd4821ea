"""streamcode estimate"""

from dataclasses import asdict
from typing import Annotated, Any

from streamcode.cli.output import print_json, print_table, say
from streamcode.cli.service_options import FlushBound, Json, codes_records, connects, option
from streamcode.errors import OptionError


@codes_records
@connects
def estimate(
    cluster: Any,
    coding: Any,
    source: Annotated[str, option("--input", "TOPIC", "The topic of records.")],
    records: Annotated[int, option("--records", "N", "How many of the newest records to read.")] = 1_000_000,
    flush_interval: FlushBound = None,
    as_json: Json = False,
) -> None:
    """Say what `serve` would save on a topic. Writes and commits nothing.

    \b
    streamcode estimate --kafka 127.0.0.1:9092 --input sensors
    """
    from streamcode.service.estimate import estimate_topic
    from streamcode.service.pipeline import PipelineOptions

    if records < 1:
        raise OptionError("--records must be 1 or more")
    options = PipelineOptions(coding).flushing(flush_interval)
    found = cluster.run(estimate_topic(cluster, source, options, records))
    over_stored, over_zstd = (1 - found.frame_bytes / size for size in (found.stored_bytes, found.zstd_bytes))
    if as_json:
        print_json({**asdict(found), "saving_over_stored": over_stored, "saving_over_zstd": over_zstd})
        return
    say(f"The newest {found.records:,} records of {source} hold {found.samples:,} samples.")
    if found.opaque:
        say(f"{found.opaque:,} of them fit no template, and would travel as opaque bytes.")
    rows = [
        ("as stored", found.stored_bytes, found.stored_bytes / found.records, f"{over_stored:.1%}"),
        ("with zstd", found.zstd_bytes, found.zstd_bytes / found.records, f"{over_zstd:.1%}"),
        ("as frames", found.frame_bytes, found.frame_bytes / found.records, ""),
    ]
    print_table(("", "bytes", "a record", "frames save"), rows)
    if found.live_bytes > 1.05 * found.frame_bytes:
        say(
            f"Coded live, at the pace of their timestamps, they would take about {found.live_bytes:,} bytes, "
            "since each commit has a fixed cost. A longer --flush-interval lowers that."
        )
