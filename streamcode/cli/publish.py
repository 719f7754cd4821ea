"""streamcode publish"""

from typing import Annotated, Any

import typer

from streamcode.cli.options import TableOptions
from streamcode.cli.output import print_json, say
from streamcode.cli.service_options import Json, codes_records, connects, option, reads_table
from streamcode.errors import DataError, OptionError

COMPRESSIONS = ("gzip", "snappy", "lz4", "zstd")


@codes_records
@connects
@reads_table
def publish(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A table, lines or a WAV file; - is standard input.")
    ],
    cluster: Any,
    coding: Any,
    table_options: TableOptions,
    topic: Annotated[str, option("--topic", "TOPIC", "Where to send it; created if it is missing.")],
    partitions: Annotated[int, option("--partitions", "N", "For a topic that has to be created.")] = 1,
    key: Annotated[
        str | None, option("--key", "TEXT", "The records' key; by default the file's name.")
    ] = None,
    key_column: Annotated[
        str | None, option("--key-column", "NAME", "Take each row's key from here.")
    ] = None,
    time_column: Annotated[
        str | None, option("--time-column", "NAME", "Stamp each row with this, not with the present.")
    ] = None,
    lines: Annotated[bool, option("--lines", None, "Send each line as it is, not as a JSON row.")] = False,
    chunk_rows: Annotated[int, option("--chunk-rows", "N", "Rows of samples in a PCM chunk.")] = 4096,
    rate: Annotated[
        float | None, option("--rate", "N", "Records a second; by default at full speed.")
    ] = None,
    loop: Annotated[bool, option("--loop", None, "Start again at the end, until stopped.")] = False,
    compression: Annotated[str | None, option("--compression", "NAME", "gzip, snappy, lz4 or zstd.")] = None,
    encode: Annotated[bool, option("--encode", None, "Code the records here, and send frames.")] = False,
    as_json: Json = False,
) -> None:
    """Replay a file or standard input into a Kafka topic.

    A table's rows go as JSON objects, and a WAV file as PCM chunks. JSON lines, and text on standard input,
    go line by line as they are.

    \b
    streamcode publish pump.csv --kafka 127.0.0.1:9092 --topic sensors
    arecord -f cd | streamcode publish - --kafka 127.0.0.1:9092 --topic sound --encode
    """
    from streamcode.service.publish.file_records import FileRecords
    from streamcode.service.publish.publication import Publication, Sent
    from streamcode.service.running import stop_on_signals

    if compression not in (None, *COMPRESSIONS):
        raise OptionError(f"--compression is one of {', '.join(COMPRESSIONS)}, not {compression!r}")
    if min(partitions, chunk_rows) < 1 or not (rate is None or 0 < rate < float("inf")):
        raise OptionError("--partitions, --chunk-rows and --rate must be above 0")
    if loop and file == "-":
        raise OptionError("standard input can be read only once, so --loop needs a file")
    source = FileRecords(file, table_options, key, key_column, time_column, lines, coding.pcm, chunk_rows)
    dated = time_column is not None
    publication = Publication(
        cluster, topic, partitions, rate, compression, coding if encode else None, dated
    )

    async def send() -> tuple[Sent, bool]:
        # A file that cannot be read must not leave a new topic behind.
        blocks = source.blocks() if file == "-" else source.opened(loop)
        stopping = stop_on_signals()
        return await publication.run(blocks, stopping), stopping.is_set()

    sent, stopped = cluster.run(send())
    if as_json:
        print_json(sent)
    else:
        coded = f", coded into {sent.sent_bytes:,}" if encode else ""
        say(f"Sent {sent.records:,} records to {topic}: {sent.raw_bytes:,} bytes{coded}.")
    if stopped and not loop:
        raise DataError(f"a signal stopped it after {sent.records:,} records, before the end of the input")
