"""streamcode restore"""

from typing import Annotated, Any

from streamcode.cli.output import note
from streamcode.cli.service_options import may_connect, option
from streamcode.errors import DataError, OptionError


@may_connect
def restore(
    cluster: Any,
    source: Annotated[str | None, option("--input", "TOPIC", "The topic of frames.")] = None,
    archive: Annotated[
        str | None, option("--from", "FOLDER_OR_URL", "What `offload` wrote, in place of --input.")
    ] = None,
    until_end: Annotated[
        bool, option("--until-end", None, "Stop at the topic's present end, instead of following it.")
    ] = False,
    group: Annotated[
        str | None, option("--group", "NAME", "Share the partitions, and go on where this group stopped.")
    ] = None,
    series: Annotated[
        list[str] | None, option("--series", "NAME", "Only this series; * matches anything. Repeatable.")
    ] = None,
    since: Annotated[str | None, option("--since", "TIME", "Only event times from this one on.")] = None,
    until: Annotated[str | None, option("--until", "TIME", "Only event times before this one.")] = None,
    partitions: Annotated[
        list[int] | None, option("--partition", "N", "Only this partition. Repeatable.")
    ] = None,
    since_offset: Annotated[
        int | None, option("--since-offset", "N", "Only the input's offsets from this one on.")
    ] = None,
    until_offset: Annotated[
        int | None, option("--until-offset", "N", "Only the input's offsets before this one.")
    ] = None,
    to_topic: Annotated[
        str | None, option("--to-topic", "TOPIC", "Write to a topic. A later run goes on where this stopped.")
    ] = None,
    to_file: Annotated[
        str, option("--to-file", "FILE", "Write to a file; - is standard output.", "-o")
    ] = "-",
    kind: Annotated[
        str | None,
        option("--format", "NAME", "jsonl, values, csv, parquet, wav or pcm; by default the file's suffix."),
    ] = None,
    force: Annotated[
        bool, option("--force", None, "Replace a file, or add to a topic that holds records.")
    ] = False,
) -> None:
    """Turn frames back into the original records, byte for byte.

    \b
    streamcode restore --kafka 127.0.0.1:9092 --input sensors.frames --until-end
    streamcode restore --kafka 127.0.0.1:9092 --input sensors.frames --to-topic sensors.again
    streamcode restore --from s3://bucket/sensors --series pump-3 -o hour.parquet \\
        --since 2026-10-25T08:00 --until 2026-10-25T09:00
    streamcode restore --kafka 127.0.0.1:9092 --input kept --until-end --series mic -o mic.wav
    """
    if (source is None) == (archive is None):
        raise OptionError(
            "name either the topic of frames, with --input, or an offloaded archive, with --from"
        )
    if not cluster and (archive is None or to_topic is not None):
        raise OptionError(f"{'--input' if archive is None else '--to-topic'} needs --kafka")
    if to_topic is not None and (to_file != "-" or kind):
        raise OptionError("--to-topic writes the records as they were, so it takes no -o or --format")
    if group is not None and (archive is not None or to_topic is not None or partitions):
        raise OptionError(
            "--group chooses partitions and keeps a place: it takes no --from, --partition or --to-topic"
        )

    from streamcode.service.archive import background
    from streamcode.service.archive.outputs import OutputFile
    from streamcode.service.archive.record_filter import RecordFilter, moment
    from streamcode.service.archive.restore import Restoration
    from streamcode.service.running import stop_on_signals

    times = moment("--since", since), moment("--until", until)
    wanted = RecordFilter(tuple(series or ()), *times, tuple(partitions or ()), since_offset, until_offset)
    follow, offloaded = not until_end and archive is None, archive is not None
    cluster = cluster if to_topic is not None or not offloaded else None
    file = OutputFile.named(to_file, kind, force, atomic=not follow)
    destination, tabular = file if to_topic is None else to_topic, file.kind.tabular
    restoration = Restoration(
        cluster, source or archive or "", destination, wanted, follow, force, group, offloaded, tabular
    )

    async def run() -> None:
        if follow and (until or until_offset is not None or to_file != "-" or not file.streams):
            note(f"Following {source} until Ctrl-C; --until-end stops at its present end.")
        await restoration.run(stop_on_signals())

    background.run(cluster, run())
    if file.output:
        if shortfall := file.output.shortfall():
            raise DataError(shortfall)
        if to_file != "-" or not file.output.records:
            note(f"Restored {file.output.records:,} records.")
