"""`streamcode decompress`: frames back to the file that they came from, or to another format."""

import re
import sys
from typing import Annotated, Literal

import typer

from streamcode.cli.options import Force, Json, TableOptions, reads_table
from streamcode.cli.output import note, progress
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
from streamcode.files.formats.detection import SOUND_FORMATS, TEXT_FORMATS, format_of_name, format_to_write
from streamcode.files.output import check_output, open_output


@reads_table
def decompress(
    file: Input,
    table_options: TableOptions,
    output: Annotated[str | None, output_option("IN without .sc")] = None,
    to: Annotated[
        Literal["wav", "flac", "aiff", "w64", "pcm", "csv", "tsv", "jsonl", "parquet", "npy"] | None,
        typer.Option(help="The format to write.", show_default="by OUT's suffix, or as it was"),
    ] = None,
    rows: Annotated[
        str | None,
        typer.Option(metavar="START:STOP", help="Only these rows, counted from 0; STOP is left out."),
    ] = None,
    salvage: Annotated[
        bool,
        typer.Option(
            "--salvage", help="Recover what is intact in a cut or damaged input, or join a live one late."
        ),
    ] = False,
    pcm: Annotated[
        str | None,
        typer.Option(metavar="ENCODING", help="Write samples of sound as this, such as s16le or f32le."),
    ] = None,
    rate: Rate = None,
    threads: Threads = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Bring back a compressed file as it was, or in another format.

    Text is read as a table only to convert it.

    \b
    streamcode decompress take.wav.sc
    streamcode decompress readings.sc -o readings.parquet
    streamcode decompress readings.sc --rows 1000:2000 -o -
    streamcode decompress cut.sc --salvage -o rescued.wav
    nc -l 7000 | streamcode decompress - | aplay
    """
    suffix = format_to_write(output) if output and not to else None
    wanted = _range(rows) if rows else None
    output = output or _default_output(file, to)
    on_terminal = output == "-" and sys.stdout.isatty()
    check_output(output, force, file)
    with reading(file, grace=3.0) as source:
        from streamcode.files.archive.export import Target, choose_format, export
        from streamcode.files.archive.unpack import Unpacker

        unpacker = Unpacker(source, salvage, threads)
        kind = choose_format(unpacker, to, suffix)
        if (pcm or rate) and kind not in ("wav", "pcm", *SOUND_FORMATS):
            raise OptionError(f"--pcm and --rate apply to sound, not to {kind}")
        if on_terminal and kind not in TEXT_FORMATS:
            raise OptionError(f"{kind} would garble the terminal; pass -o FILE or --to csv, or pipe it on")
        with (
            open_output(output, force, atomic=source.ended, like=file) as sink,
            progress("Decompressing", source.size, shown=not on_terminal) as unpacker.on_progress,
        ):
            export(unpacker, sink, Target(kind, wanted, pcm, rate, table_options))
    for problem in unpacker.problems:
        note(f"{source.name}: {problem}")
    if unpacker.problems:
        gaps = ", ".join(f"{gap.start}:{gap.stop}" for gap in unpacker.gaps[:10])
        note(f"Recovered {unpacker.rows:,} rows" + (f", without rows {gaps}." if gaps else "."))
    facts = {"input": file, "output": output, "format": kind, "rows": unpacker.rows}
    facts |= {"problems": unpacker.problems, "missing": [[gap.start, gap.stop] for gap in unpacker.gaps]}
    summarize(facts, "{output}: {rows:,} rows", as_json)
    exit_if_signalled(source, unpacker.rows)


def _range(text: str) -> range:
    found = re.fullmatch(r"([0-9]{0,18}):([0-9]{0,18})", text.replace(",", "").replace("_", ""))
    rows = range(int(found[1] or 0), int(found[2] or 1 << 61)) if found else None
    if not rows:
        raise OptionError(
            f"--rows takes START:STOP with START below STOP, such as 1000:2000, :50 or 50:, not {text!r}"
        )
    return rows


def _default_output(file: str, to: str | None) -> str:
    if file == "-":
        return "-"
    if not file.lower().endswith(SUFFIX):
        raise OptionError(f"{file} does not end in {SUFFIX}; name the output with -o")
    name = file[: -len(SUFFIX)]
    if re.search(r"\.(xls[xmb]?|ods)$", name, re.IGNORECASE):  # only a sheet's values were kept
        return f"{name.rpartition('.')[0]}.{to or 'csv'}"
    if to and format_of_name(name) != to:
        return f"{name.rpartition('.')[0] if format_of_name(name) else name}.{to}"
    return name
