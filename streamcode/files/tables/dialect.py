"""How delimited text is split. DuckDB sniffs the dialect, and Arrow splits the text."""

import io
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamcode.errors import DataError
from streamcode.files.tables.arrow import Fields
from streamcode.files.tables.options import TableOptions
from streamcode.inputs.text_times import literal

SNIFFED_BYTES = 1 << 17
_DELIMITERS = "\t;|,"  # the comma comes last, as it also turns up inside numbers and text
BLANK = re.compile(r'[\s,;|]*|("",)+""\s*|```\w*\s*')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    escape: str | None
    comment: str | None
    skip: int  # lines above the table, blank ones included
    columns: int
    titled: bool = False  # whether the sniffer passed over lines that are neither blank nor comments


def sniff(head: str, options: TableOptions) -> Dialect:
    """Work out how the text that starts with the whole lines in `head` is split."""
    lines = io.StringIO(head, newline=None).readlines()
    # Blank lines and mixed line ends would mislead the sniffer.
    kept = [at for at in range(options.skip or 0, len(lines)) if not BLANK.fullmatch(lines[at])]
    if not kept:
        raise DataError("the table is empty")
    present = [each for each in options.delimiter or _DELIMITERS if each in head]
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        sample = Path(folder, "sample.csv")
        sample.write_text("".join(lines[at] for at in kept), encoding="utf-8")
        # The second round lets ragged rows through, so that `split` can name them.
        for settings in ("" if options.skip is None else ", skip=0", ", skip=0, ignore_errors=true"):
            found = [_ask(database, sample, delimiter, settings) for delimiter in present]
            if fitting := [
                each for each in found if each and each.columns > 1 and 2 * each.skip <= len(kept)
            ]:
                best = min(fitting, key=lambda each: each.skip)
                break
        else:
            if (
                not options.delimiter
                and '"' in head
                and any(each in lines[kept[0]] for each in present)
                and head.count('"') % 2
            ):
                raise DataError("a quote is left open, so the rows cannot be told apart")
            best = Dialect(options.delimiter or "\x1f", None, "#" if head.startswith("#") else None, 0, 1)
    rows = [at for at in kept if not (best.comment and lines[at].startswith(best.comment))]
    first = next((at for at in rows if at >= kept[best.skip]), len(lines))
    return replace(best, skip=first, titled=bool(rows) and first > rows[0])


def _ask(database: Any, sample: Path, delimiter: str, settings: str) -> Dialect | None:
    query = (
        f"select Escape, Comment, SkipRows, len(Columns) from sniff_csv({literal(sample)}, "
        f"delim={literal(delimiter)}, quote='\"', all_varchar=true{settings})"
    )
    try:
        escape, comment, skip, columns = database.execute(query).fetchone()
    except duckdb.Error:
        return None
    return Dialect(
        delimiter, escape if escape == "\\" else None, "#" if comment == "#" else None, skip, columns
    )


def split(text: bytes, dialect: Dialect) -> list[Fields]:
    """Split UTF-8 text into columns of trimmed fields, without its blank lines and ragged comments."""
    strays = []

    def on_stray(row: Any) -> str:
        if BLANK.fullmatch(row.text) or (dialect.comment and row.text.startswith(dialect.comment)):
            return "skip"
        strays.append(row)
        return "error"

    names = [str(position) for position in range(dialect.columns)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text if text.endswith(b"\n") else text + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=dialect.skip, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                escape_char=dialect.escape or False,
                newlines_in_values=True,
                invalid_row_handler=on_stray,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not strays:
            raise DataError(f"cannot read the text as a table: {error}") from None
        raise DataError(
            f"the line {strays[0].text[:60]!r} has {strays[0].actual_columns} fields, where the table has "
            f"{dialect.columns}; mend it, or pass --delimiter or --skip"
        ) from None
    return [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
