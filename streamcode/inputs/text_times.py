"""Columns of dates and times, as people and spreadsheets write them.

Formats are chosen for a whole column, since only its other rows can tell 03/04 from 04/03. DuckDB's strptime
does the parsing. It is apart from `times` because Arrow and DuckDB are slow to import.
"""

from itertools import product
from typing import Any

import duckdb
import pyarrow as pa

from streamcode.errors import OptionError

# The types to which Arrow casts ISO 8601, the quick and usual case.
ISO_TYPES = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
_NUMBERED = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}-\d\d"
_NAMED = r"(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ](\d\d?,? )?\d{2,4}"
DATE = f"({_NUMBERED}|{_NAMED})([T, ].*)?"
ZONED = r".*:\d\d([.,]\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)"

# Each group is one way to read a date. Text that two groups read differently is ambiguous.
_DATES = (
    ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y", "%d.%m.%y", "%d.%m.%Y"),
    ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"),
    ("%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%b %Y", "%B %Y"),
)
_YEAR_FIRST = (("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m"),)
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%n", "%H:%M:%S,%n", "%I:%M %p", "%I:%M:%S %p")
_TIMES = ("", *map("".join, product((" ", "T", ", "), _CLOCKS, ("", "Z", "%z", " %z", " UTC"))))


def literal(value: object) -> str:
    """Quote text for DuckDB. Passing it as a parameter would import pandas."""
    return "'" + str(value).replace("'", "''") + "'"


def guess_formats(fields: Any) -> list[list[str]]:
    """Try strptime formats on a sample of an Arrow array of text.

    Returns:
        For each order of day, month and year that fits some of the sample, its formats, commonest first.
    """
    sample = [fields[at].as_py() for at in range(0, len(fields), max(1, len(fields) // 50))]
    year_first = 2 * sum(text[:4].isdigit() for text in sample) > len(sample)
    orders = (
        [date + time for date in dates for time in _TIMES]
        for dates in (_YEAR_FIRST if year_first else _DATES)
    )
    return [fitting for formats in orders if (fitting := _fitting_formats(sample, formats))]


def _fitting_formats(sample: list[str], formats: list[str]) -> list[str]:
    """Keep the first format that fits each text of a sample."""
    with duckdb.connect() as database:
        tries = ", ".join(f"try_strptime(text, {literal(each)}) is not null" for each in formats)
        texts = ", ".join(map(literal, sample))
        rows = database.execute(f"select [{tries}] from unnest([{texts}]) as sample(text)").fetchall()
    chosen = [formats[fits.index(True)] for (fits,) in rows if True in fits]
    return sorted(dict.fromkeys(chosen), key=lambda each: -chosen.count(each))


def strptime(fields: Any, formats: list[str]) -> Any:
    """Parse an Arrow array of text by the first of the formats that fits each, or else to null."""
    tries = ", ".join(f"try_strptime(text, {literal(each)})::timestamp" for each in formats)
    with duckdb.connect() as database:
        database.execute("set TimeZone = 'UTC'")
        database.register("fields", pa.table({"text": fields}))
        try:
            return database.sql(f"select coalesce({tries}) from fields").to_arrow_table()[0]
        except duckdb.Error:
            raise OptionError(
                f"--date-format {formats[0]!r} is no strptime format; try '%d/%m/%Y %H:%M'"
            ) from None
