"""Arguments and options that several commands share."""

import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from streamcode.files.tables.options import TableOptions

__all__ = ["Force", "Json", "Plot", "TableFile", "TableOptions", "reads_table", "table_options", "takes"]

Command = Callable[..., Any]

TableFile = Annotated[
    str,
    typer.Argument(metavar="FILE", help="CSV, JSON lines, xlsx, Parquet, npy or sound; - is standard input."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an output file that exists.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Plot = Annotated[
    Path | None, typer.Option("--plot", metavar="PAGE.html", help="Also draw it, as one web page.")
]


def _table_option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


def table_options(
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
    century: Annotated[
        int | None, _table_option("--century", "YEAR", "That of the earliest two-digit year, such as 1900.")
    ] = None,
    sheet: Annotated[
        str | None, _table_option("--sheet", "NAME", "The sheet, if a workbook has several.")
    ] = None,
) -> TableOptions:
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    return TableOptions(
        delimiter,
        decimal,
        date_format,
        skip,
        header,
        encoding,
        tuple(missing or ()),
        tuple(text or ()),
        century,
        sheet,
    )


def takes(
    name: str, build: Callable[..., object], adapt: Callable[[Parameter], Parameter] = lambda each: each
) -> Callable[[Command], Command]:
    """Give a command the options of `build`. It gets what `build` makes of them as `name`."""

    def decorate(command: Command) -> Command:
        added = signature(build).parameters
        own = [each for each in signature(command, eval_str=True).parameters.values() if each.name != name]
        # The prefix keeps these apart from the command's own parameters.
        every = own + [adapt(each).replace(name=f"{name}_{each.name}") for each in added.values()]

        @functools.wraps(command)
        def run(**arguments: Any) -> Any:
            built = build(**{each: arguments.pop(f"{name}_{each}") for each in added})
            return command(**arguments, **{name: built})

        run.__signature__ = Signature([each.replace(kind=each.KEYWORD_ONLY) for each in every])  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in every}
        return run

    return decorate


reads_table = takes("table_options", table_options)
