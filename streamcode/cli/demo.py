"""streamcode demo"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from streamcode.cli.options import TableOptions
from streamcode.cli.output import note, print_json, print_table, say
from streamcode.cli.service_options import (
    DEFAULT_HTTP,
    FlushInterval,
    Http,
    Json,
    codes_records,
    host_and_port,
    option,
    reads_table,
)
from streamcode.errors import DataError, OptionError

ROWS_A_SECOND = 2000


def _feed(path: str, table_options: TableOptions, pcm: Any, rate: float | None) -> Any:
    """A sound plays in real time. Each file plays once, since repeats would flatter the savings."""
    from streamcode.inputs.pcm import Pcm
    from streamcode.service.demo.synthetic import Feed
    from streamcode.service.publish.file_records import FileRecords

    source = FileRecords(path, table_options, pcm=pcm)
    blocks = source.blocks()
    if (first := next(filter(None, blocks), None)) is None:
        raise DataError(f"{path} holds nothing to code")
    if rate is None and first[0].headers:
        layout = Pcm.parse(first[0].headers[0][1] or b"")
        rate = (layout.rate or 44100) * layout.row_bytes / len(first[0].value or b"")

    def records() -> Iterator[Any]:
        yield from first
        for block in blocks:
            yield from block

    return Feed(Path(path).name, records(), rate or ROWS_A_SECOND)


@codes_records
@reads_table
def demo(
    coding: Any,
    table_options: TableOptions,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Tables, lines or WAV files to play.")
    ] = None,
    duration: Annotated[float | None, option("--duration", "SECONDS", "Stop after so long.")] = None,
    rate: Annotated[float | None, option("--rate", "N", "Records a second, from each file.")] = None,
    http: Http = DEFAULT_HTTP,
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

    from streamcode.service.demo.runner import run_demo
    from streamcode.service.demo.synthetic import synthetic_feeds
    from streamcode.service.pipeline import PipelineOptions

    if not all(number is None or 0 < number < float("inf") for number in (duration, rate)):
        raise OptionError("--duration and --rate must be above 0")
    feeds = [_feed(path, table_options, coding.pcm, rate) for path in files or ()] or synthetic_feeds()
    title = f"demo: {', '.join(feed.name for feed in feeds)}" if files else "demo (synthetic)"
    note(f"Playing {', '.join(feed.name for feed in feeds)}. Ctrl-C stops, and prints the savings.")
    options = PipelineOptions(coding, flush_interval)
    outcomes = asyncio.run(run_demo(feeds, title, options, host_and_port(http), duration))
    if as_json:
        print_json({"synthetic": not files, "exact": True, "series": outcomes})
        return
    rows = [
        (
            *(each.name, each.samples, each.input_bytes, each.zstd_bytes, each.frame_bytes),
            *(f"{1 - each.frame_bytes / size:.1%}" for size in (each.input_bytes, each.zstd_bytes)),
        )
        for each in outcomes
    ]
    print_table(("series", "samples", "bytes in", "with zstd", "frames", "saved", "over zstd"), rows)
    say(f"All {sum(each.records for each in outcomes):,} records were decoded, and came back exactly.")
