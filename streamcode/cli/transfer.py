"""What `compress`, `decompress` and `inspect` share: their options, opening the input, and the summary."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from streamcode.cli.output import note, print_json
from streamcode.errors import DataError, StreamError
from streamcode.files.source import Source, open_source

SUFFIX = ".sc"
Input = Annotated[str, typer.Argument(metavar="IN", help="A file, or - for standard input.")]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads to use.", show_default="all cores, up to 8")
]
Rate = Annotated[int | None, typer.Option(min=1, max=2**32 - 1, metavar="HZ", help="Samples a second.")]


def output_option(default: str) -> Any:
    """The option -o, with the words that describe its default."""
    text = "A file, or - for standard output."
    return typer.Option("--output", "-o", metavar="OUT", help=text, show_default=default)


@contextlib.contextmanager
def reading(path: str, grace: float) -> Iterator[Source]:
    """Open the input, and name it in errors.

    Ctrl-C, SIGTERM and a hang-up abandon a file. They end a pipe, whose writer has `grace` seconds to send
    its last bytes; a second one abandons that too.
    """
    with open_source(path) as source:

        def on_signal(number: int, frame: object) -> None:
            if not source.live or source.interrupted:
                raise KeyboardInterrupt if number == signal.SIGINT else typer.Exit(128 + number)
            source.interrupt(number, grace)

        numbers = [signal.SIGINT, signal.SIGTERM]
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, on_signal) for number in numbers}
        try:
            yield source
        except (DataError, StreamError) as error:
            raise type(error)(f"{source.name}: {error}") from None
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def exit_if_signalled(source: Source, rows: int) -> None:
    """Say that a signal ended a pipe, and exit as a shell expects, since more input may have been due."""
    if source.interrupted:
        name = signal.Signals(source.interrupted).name
        note(f"{name} ended the input after {rows:,} rows; the output is valid, but holds only those.")
        raise typer.Exit(128 + source.interrupted)


def summarize(facts: dict[str, Any], line: str, as_json: bool) -> None:
    """Report beside the output, which may be standard output. Scripts hear nothing unless they ask.

    Args:
        facts: What was done.
        line: A format string of the facts, for a terminal.
        as_json: Whether to print the facts instead.
    """
    if as_json:
        with contextlib.redirect_stdout(sys.stderr if facts["output"] == "-" else sys.stdout):
            print_json(facts)
    elif sys.stderr.isatty():
        note(line.format_map(facts))
