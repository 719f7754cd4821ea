"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from streamcode.files.options import TableOptions

__all__ = ["Force", "Json", "Plot", "TableFile", "TableOptions", "reads_table"]

TableFile = Annotated[
    str,
    typer.Argument(metavar="FILE", help="CSV, TSV, JSON lines, Parquet, npy or WAV; - is standard input."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an output file that exists.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Plot = Annotated[
    Path | None, typer.Option("--plot", metavar="PAGE.html", help="Also draw it, as one web page.")
]


def _table_option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


def _table_options(
    delimiter: Annotated[
        str | None, _table_option("--delimiter", "CHAR", "What separates fields, or 'tab'.")
    ] = None,
    decimal: Annotated[
        str | None, _table_option("--decimal", "CHAR", "The decimal mark: '.' or ','.")
    ] = None,
    date_format: Annotated[
        str | None,
        _table_option("--date-format", "FORMAT", "How times are written, such as '%d/%m/%Y %H:%M'."),
    ] = None,
    skip: Annotated[int | None, _table_option("--skip", "LINES", "Lines above the header.")] = None,
    header: Annotated[
        bool | None, _table_option("--header/--no-header", None, "Whether the first row names the columns.")
    ] = None,
    encoding: Annotated[str, _table_option("--encoding", "NAME", "The encoding, if not UTF-8.")] = "utf-8",
    missing: Annotated[
        list[str] | None,
        _table_option("--missing", "TEXT", "Another way to write a gap, such as -999. Repeatable."),
    ] = None,
    text: Annotated[
        list[str] | None, _table_option("--text", "COLUMN", "Keep this column as text. Repeatable.")
    ] = None,
) -> TableOptions:
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    return TableOptions(
        delimiter, decimal, date_format, skip, header, encoding, tuple(missing or ()), tuple(text or ())
    )


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that settle an ambiguous table. It gets them as `table_options`."""
    added = inspect.signature(_table_options).parameters
    own = inspect.signature(command, eval_str=True).parameters
    # The prefix keeps these apart from the command's own parameters.
    parameters = [each for name, each in own.items() if name != "table_options"]
    parameters += [each.replace(name=f"table_{name}") for name, each in added.items()]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        options = _table_options(**{name: arguments.pop(f"table_{name}") for name in added})
        command(**arguments, table_options=options)

    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
