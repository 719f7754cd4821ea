"""Dates and times as people and spreadsheets write them."""

import contextlib
from itertools import product

import duckdb
import pyarrow as pa

from streamcode.codec.dataframes.buffers import as_numpy
from streamcode.errors import OptionError
from streamcode.files.tables.arrow import Cells, to_column
from streamcode.files.tables.dialect import literal
from streamcode.files.tables.table import Column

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


def parse_iso(cells: Cells) -> Column | None:
    """Parse ISO 8601 times, which is the quick and usual case. None if any cell is not one."""
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:256].cast(pa.timestamp(unit, zone))  # a cast goes on past its first failure, slowly
            return as_numpy(cells.cast(pa.timestamp(unit, zone)), f"M8[{unit}]").copy()
    return None


def readings(cells: Cells) -> dict[str, Column]:
    """Read cells in each way that fits some of them. A way is named by its commonest format."""
    step = max(1, len(cells) // 50)
    sample = [cells[at].as_py() for at in range(0, len(cells), step)]
    year_first = 2 * sum(text[:4].isdigit() for text in sample) > len(sample)
    found = {}
    for dates in _YEAR_FIRST if year_first else _DATES:
        if formats := _fitting_formats(sample, [date + time for date in dates for time in _TIMES]):
            found[formats[0]] = parse(cells, formats)
    return found


def _fitting_formats(sample: list[str], formats: list[str]) -> list[str]:
    """Keep the first format that fits each text of a sample."""
    chosen: list[str] = []
    with duckdb.connect() as database:
        tries = ", ".join(f"try_strptime(text, {literal(each)}) is not null" for each in formats)
        texts = ", ".join(map(literal, sample))
        for (fits,) in database.execute(
            f"select [{tries}] from unnest([{texts}]) as sample(text)"
        ).fetchall():
            chosen += [formats[fits.index(True)]] if True in fits else []
    return sorted(dict.fromkeys(chosen), key=lambda each: -chosen.count(each))


def parse(cells: Cells, formats: list[str]) -> Column:
    """Parse by strptime formats. NaT stands where none fits."""
    tries = ", ".join(f"try_strptime(text, {literal(each)})::timestamp" for each in formats)
    with duckdb.connect() as database:
        database.execute("set TimeZone = 'UTC'")
        database.register("cells", pa.table({"text": cells}))
        try:
            return to_column(database.sql(f"select coalesce({tries}) from cells").to_arrow_table()[0])
        except duckdb.Error:
            raise OptionError(
                f"--date-format {formats[0]!r} is no strptime format; try '%d/%m/%Y %H:%M'"
            ) from None
