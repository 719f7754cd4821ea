"""streamcode restore"""

from typing import Annotated, Any

from streamcode.cli.output import note
from streamcode.cli.service_options import connects, option
from streamcode.errors import DataError, OptionError


def _moment(flag: str, text: str | None) -> int | None:
    """Milliseconds since 1970."""
    from streamcode.inputs.times import MILLISECOND, parse_time

    try:
        return None if text is None else parse_time(text, small_epochs=False) // MILLISECOND
    except DataError as error:
        raise OptionError(f"{flag}: {error}") from None


@connects
def restore(
    cluster: Any,
    source: Annotated[str, option("--input", "TOPIC", "The topic of frames.")],
    until_end: Annotated[
        bool, option("--until-end", None, "Stop at the topic's present end, instead of following it.")
    ] = False,
    series: Annotated[
        list[str] | None, option("--series", "NAME", "Only this series; * matches anything. Repeatable.")
    ] = None,
    since: Annotated[str | None, option("--since", "TIME", "Only event times from this one on.")] = None,
    until: Annotated[str | None, option("--until", "TIME", "Only event times before this one.")] = None,
    to_topic: Annotated[
        str | None, option("--to-topic", "TOPIC", "Write to a topic. A later run goes on where this stopped.")
    ] = None,
    to_file: Annotated[
        str, option("--to-file", "FILE", "Write to a file; - is standard output.", "-o")
    ] = "-",
    kind: Annotated[
        str | None,
        option("--format", "NAME", "jsonl, values, csv, wav or pcm; by default the file's suffix."),
    ] = None,
    force: Annotated[
        bool, option("--force", None, "Replace a file, or add to a topic that holds records.")
    ] = False,
) -> None:
    """Turn frames back into the original records, byte for byte.

    \b
    streamcode restore --kafka 127.0.0.1:9092 --input sensors.frames --until-end
    streamcode restore --kafka 127.0.0.1:9092 --input sensors.frames --to-topic sensors.again
    streamcode restore --kafka 127.0.0.1:9092 --input kept --until-end --series pump-3 -o hour.csv \\
        --since 2026-10-25T08:00 --until 2026-10-25T09:00
    streamcode restore --kafka 127.0.0.1:9092 --input kept --until-end --series mic -o mic.wav
    """
    from streamcode.service.archive.outputs import write_file
    from streamcode.service.archive.record_filter import RecordFilter
    from streamcode.service.archive.restore import Restoration
    from streamcode.service.running import stop_on_signals

    wanted = RecordFilter(tuple(series or ()), _moment("--since", since), _moment("--until", until))
    if to_topic and (to_file != "-" or kind):
        raise OptionError("--to-topic writes the records as they were, so it takes no -o or --format")

    async def run(destination: Any) -> None:
        if not until_end and (until or to_file != "-"):
            note(f"Following {source} until Ctrl-C; --until-end stops at its present end.")
        await Restoration(cluster, source, destination, wanted, not until_end, force).run(stop_on_signals())

    if to_topic:
        cluster.run(run(to_topic))
        return
    records = write_file(to_file, kind, force, until_end, lambda output: cluster.run(run(output)))
    if to_file != "-" or not records:
        note(f"Restored {records:,} records.")
