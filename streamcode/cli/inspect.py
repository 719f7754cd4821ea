"""`streamcode inspect`: verifies a compressed file, and shows where its bits go."""

from streamcode.cli.options import Json
from streamcode.cli.output import print_json, print_table, progress, say
from streamcode.cli.transfer import Input, Threads, reading
from streamcode.errors import DamagedError


def inspect(file: Input, threads: Threads = None, as_json: Json = False) -> None:
    """Verify a compressed file, and show its bits per value by column.

    It decodes everything, and fails if anything is damaged or missing.

    \b
    streamcode inspect readings.csv.sc
    streamcode inspect take.wav.sc --json
    """
    with reading(file, grace=3.0) as source:
        from streamcode.files.archive import inspect as inspection
        from streamcode.files.archive.unpack import Unpacker

        unpacker = Unpacker(source, salvage=True, threads=threads)
        with progress("Verifying", source.size) as unpacker.on_progress:
            report = inspection.inspect(unpacker)
        if as_json:
            print_json(report)
        else:
            rate = f" at {report.rate:,} Hz" if report.rate else ""
            say(f"{report.format}, {report.rows:,} rows{rate}, in {report.bytes:,} bytes")
            say(f"frames: {report.frames:,}; keyframes: {report.keyframes:,}\n")
            rows = [(each.name, each.type, each.bytes, each.bits_per_value) for each in report.columns]
            print_table(
                ["column", "type", "bytes", "bits per value"],
                [*rows, ("(all)", "", report.bytes, report.bits_per_value)],
            )
            say("\n" + ("\n".join(report.problems) or "Verified: every frame decodes to what was written."))
        if report.problems:
            raise DamagedError(f"{report.problems[0]}; decompress --salvage recovers {report.rows:,} rows")
