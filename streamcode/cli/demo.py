"""streamcode demo"""

from typing import Annotated, Any

import typer

from streamcode.cli.options import TableOptions
from streamcode.cli.output import note, print_json, print_table, say
from streamcode.cli.service_options import (
    FlushInterval,
    Json,
    codes_records,
    option,
    reads_table,
    serves_http,
)
from streamcode.errors import OptionError


@codes_records
@reads_table
@serves_http
def demo(
    coding: Any,
    table_options: TableOptions,
    http: tuple[str, int],
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Tables, lines or WAV files to play.")
    ] = None,
    duration: Annotated[float | None, option("--duration", "SECONDS", "Stop after so long.")] = None,
    rate: Annotated[float | None, option("--rate", "N", "Records a second, from each file.")] = None,
    flush_interval: FlushInterval = 1.0,
    as_json: Json = False,
) -> None:
    """Run the pipeline and its page with no broker, until stopped.

    Every frame is decoded and compared with its records. Without files, it makes up four series.

    \b
    streamcode demo
    streamcode demo pump.csv speech.wav --duration 10
    """
    import asyncio

    from streamcode.service.demo.feeds import file_feed, synthetic_feeds
    from streamcode.service.demo.runner import run_demo
    from streamcode.service.pipeline import PipelineOptions
    from streamcode.service.publish.file_records import FileRecords

    if not all(number is None or 0 < number < float("inf") for number in (duration, rate)):
        raise OptionError("--duration and --rate must be above 0")
    feeds = [file_feed(FileRecords(path, table_options, pcm=coding.pcm), rate) for path in files or ()]
    feeds = feeds or synthetic_feeds()
    names = ", ".join(feed.name for feed in feeds)
    title = f"demo: {names}" if files else "demo (synthetic)"
    note(f"Playing {names}. Ctrl-C stops, and prints the savings.")
    options = PipelineOptions(coding, flush_interval)
    totals = asyncio.run(run_demo(feeds, title, options, http, duration))
    if as_json:
        print_json({"synthetic": not files, "exact": True, "series": totals})
        return
    rows = [
        (
            *(each.name, each.samples, each.input_bytes, each.zstd_bytes, each.frame_bytes),
            *(f"{1 - each.frame_bytes / size:.1%}" for size in (each.input_bytes, each.zstd_bytes)),
        )
        for each in totals
    ]
    print_table(("series", "samples", "bytes in", "with zstd", "frames", "saved", "over zstd"), rows)
    say(f"All {sum(each.records for each in totals):,} records were decoded, and came back exactly.")
