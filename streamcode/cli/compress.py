"""`streamcode compress`: a file or a live pipe to frames."""

import math
import sys
from typing import Annotated, Literal

import typer

from streamcode.cli.options import Force, Json, TableOptions, reads_table
from streamcode.cli.output import progress
from streamcode.cli.transfer import (
    SUFFIX,
    Input,
    Rate,
    Threads,
    exit_if_signalled,
    output_option,
    reading,
    summarize,
)
from streamcode.errors import OptionError
from streamcode.files.output import check_output


@reads_table
def compress(
    file: Input,
    table_options: TableOptions,
    output: Annotated[str | None, output_option("IN.sc")] = None,
    level: Annotated[Literal["fast", "default", "max"], typer.Option(help="Speed against size.")] = "default",
    criterion: Annotated[
        Literal["information", "squared-error"], typer.Option(help="What the model is fitted to.")
    ] = "information",
    max_error: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[COLUMN=]BOUND", help="Let numbers come back this far off. Repeat it for each column."
        ),
    ] = None,
    pcm: Annotated[
        str | None,
        typer.Option(metavar="ENCODING", help="The input is raw samples, such as u8, s16le, s24le or f32le."),
    ] = None,
    channels: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Channels of raw samples.", show_default="1")
    ] = None,
    rate: Rate = None,
    latency: Annotated[
        float,
        typer.Option(min=0, max=3600, metavar="SECONDS", help="The longest that input from a pipe waits."),
    ] = 0.2,
    threads: Threads = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Compress sound, CSV or other text, a workbook's sheet, Parquet or npy, or a live pipe.

    Ctrl-C finishes a live recording. The options for tables apply to --max-error on text.

    \b
    streamcode compress take.wav
    streamcode compress readings.csv -o readings.sc --level max
    streamcode compress readings.parquet --max-error temperature=0.05
    arecord -f cd | streamcode compress - -o live.sc
    """
    output = output or ("-" if file == "-" else file + SUFFIX)
    bounds = _bounds(max_error or [])
    if not pcm and (channels or rate):
        raise OptionError("--channels and --rate describe raw samples, so they need --pcm")
    if output == "-" and sys.stdout.isatty():
        raise OptionError("compressed bytes would garble the terminal; pass -o FILE, or pipe them on")
    check_output(output, force, file)
    with reading(file, grace=0.3) as source, progress("Compressing", source.size) as advance:
        from streamcode.files.archive.contents import Settings
        from streamcode.files.archive.pack import pack
        from streamcode.inputs.pcm import Pcm

        samples = Pcm(pcm, channels or 1, rate) if pcm else None
        settings = Settings(level, criterion, bounds, threads, samples, latency, table_options)
        facts = {"input": file, "output": output} | pack(source, output, force, settings, advance)
    summarize(facts, "{output}: {input_bytes:,} bytes to {output_bytes:,}, a ratio of {ratio:.2f}", as_json)
    exit_if_signalled(source, int(facts["rows"]))


def _bounds(given: list[str]) -> float | dict[str, float] | None:
    bounds = {}
    for text in given:
        name, _, number = text.rpartition("=")
        try:
            bounds[name] = float(number)
        except ValueError:
            bounds[name] = math.nan
        if not 0 <= bounds[name] < math.inf or ("" in bounds and len(given) > 1):
            raise OptionError(
                f"--max-error takes one number of 0 or more, or COLUMN=NUMBER for each column, not {text!r}"
            )
    return bounds.get("", bounds) if any(bounds.values()) else None
