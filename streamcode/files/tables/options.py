"""What settles an ambiguous table. The command line imports this at start-up, so it stays light."""

import codecs
from dataclasses import dataclass

from streamcode.errors import OptionError


@dataclass(frozen=True)
class TableOptions:
    """How to read a text table. Whatever is None is worked out from the file.

    Attributes:
        delimiter: The character between fields.
        decimal: The decimal mark, "." or ",".
        date_format: A strptime format for the times.
        century: That of the earliest year, where years have two digits.
        sheet: Of a workbook.
        skip: The lines above the header.
        header: Whether the first row names the columns.
        encoding: The text's.
        missing: More spellings of a gap.
        text: The columns to keep as text.
        labels: More to keep as text, if the table has them.
        converting: Lose nothing, as a conversion must: entries are split as text, and a total stays a row.
        exact: Keep as text the codes, and the numbers too long for their type, as a conversion would.
    """

    delimiter: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    skip: int | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    century: int | None = None
    sheet: str | None = None
    converting: bool = False
    labels: tuple[str, ...] = ()
    exact: bool = False

    def __post_init__(self) -> None:
        if self.delimiter is not None and not (len(self.delimiter) == 1 and self.delimiter.isascii()):
            raise OptionError(f"--delimiter takes one ASCII character or 'tab', not {self.delimiter!r}")
        if self.skip is not None and self.skip < 0:
            raise OptionError(f"--skip takes a number of lines, not {self.skip}")
        if self.century is not None and not (self.century % 100 == 0 and 1000 <= self.century <= 2200):
            raise OptionError(f"--century takes a year such as 1900 or 2000, not {self.century}")
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"--decimal takes '.' or ',', not {self.decimal!r}")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise OptionError(f"--encoding {self.encoding!r} is unknown; try cp1252 or utf-16") from None
