"""streamcode offload"""

from typing import Annotated, Any

import typer

from streamcode.cli.log_options import keeps_log, log
from streamcode.cli.output import say
from streamcode.cli.service_options import FlushInterval, knows_schemas, may_connect, option
from streamcode.errors import OptionError


@knows_schemas
@keeps_log
@may_connect
def offload(
    cluster: Any,
    schemas: Any,
    location: Annotated[
        str, option("--to", "FOLDER_OR_URL", "The archive: a folder, or s3://, gs:// or az://BUCKET/PATH.")
    ],
    source: Annotated[str | None, option("--input", "TOPIC", "The topic of frames.")] = None,
    until_end: Annotated[
        bool, option("--until-end", None, "Stop at the topic's present end, instead of following it.")
    ] = False,
    flush_interval: FlushInterval = 60.0,
    erase: Annotated[
        list[str] | None,  # no variable: it must be typed
        typer.Option(
            "--erase", metavar="SERIES", help="Rewrite the archive without this series. Repeatable."
        ),
    ] = None,
) -> None:
    """Copy frames into segment files, in a folder or in object storage.

    It is safe to kill, and to run twice. With --erase, any topic that is named is first copied to its end.

    \b
    streamcode offload --kafka 127.0.0.1:9092 --input sensors.frames --to s3://bucket/sensors
    streamcode offload --to s3://bucket/sensors --erase 'customer-7/*'
    """
    if not (source and cluster) and (source or not erase):
        raise OptionError("name the frames with --kafka and --input")

    from streamcode.service.archive.offloaded.erase import Eraser
    from streamcode.service.archive.offloaded.offload import Offload
    from streamcode.service.running import stop_on_signals

    if source:
        job = Offload(cluster, source, location, not (until_end or erase), flush_interval, schemas)

        async def run() -> None:
            if job.follow:
                log.info("Following %s until Ctrl-C; --until-end stops at its present end.", source)
            await job.run(stop_on_signals())

        cluster.run(run())
        say(f"Offloaded {job.copied.records:,} records to {location}, in {job.copied.segments:,} segment(s).")
    if erase:
        eraser = Eraser(location, tuple(erase), schemas)
        try:
            eraser.run()
        finally:
            shared = f" {eraser.shared:,} of them held other series too." if eraser.shared else ""
            say(f"Erased {eraser.records:,} records from {eraser.segments:,} segment(s).{shared}")
