"""Reads CSV and its kin: finds the header among titles, units and totals, and types the columns."""

import logging
import re
import unicodedata
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, describe_unknown
from streamcode.files.tables import numbers
from streamcode.files.tables.arrow import Fields, matching, select
from streamcode.files.tables.dialect import BLANK, SNIFFED_BYTES, Dialect, sniff, split
from streamcode.files.tables.inference import MISSING, NO_VALUE, infer_types
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.table import Table, distinct_names

_HEAD_ROWS = 60
_VALUE = rf"{numbers.NUMBER}|\d{{1,4}}[-/.]\d\d?[-/.]\d.*"
_SPACED_NUMBERS = re.compile(r"(?: *[-+]?[\d.]++(?:[eE][-+]?\d+)?(?= |$)){2,}")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_log = logging.getLogger("streamcode")


def read_delimited(text: str, options: TableOptions) -> Table:
    """Read a whole text. Numbers that are lined up with spaces count as separated by tabs."""
    if options.delimiter in (None, " ") and _SPACED_NUMBERS.fullmatch(
        text[-4096:].rstrip().rpartition("\n")[2]
    ):
        text, options = _aligned_to_tabs(text), replace(options, delimiter="\t")
    dialect = sniff(_whole_lines(text), options)
    columns = _without_blanks(split(text.encode(), dialect), dialect)
    header, first = _find_header(columns, options)
    if header is None and dialect.titled and options.header is None:
        raise DataError(
            f"line {dialect.skip} has fewer or more fields than the next; if it is a title pass "
            f"--skip {dialect.skip}, and if the commas are decimal marks pass --delimiter ';'"
        )
    names = _names(columns, header)
    columns = columns if options.converting else _without_total(columns)
    named = {name: fields[first:] for name, fields in zip(names, columns, strict=True)}
    for name in options.text:
        if name not in named:
            raise DataError(describe_unknown(name, names))
    options = replace(options, text=options.text + options.labels)
    return infer_types(named, options, None if dialect.delimiter == ";" else ".")


def find_header(opening: bytes, options: TableOptions) -> tuple[int, list[str]]:
    """Count the lines above a text file's first row, and name its columns, if it is a table."""
    head = _whole_lines(opening.decode(options.encoding, "replace").removeprefix("\ufeff"))
    try:
        dialect = sniff(head, options)
        columns = _without_blanks(split(head.encode(), dialect), dialect)
    except DataError:
        return 0, []
    if head.startswith("{"):
        return 0, []
    header, first = _find_header(columns, options)
    lines = enumerate(re.split("\r\n?|\n", head)[dialect.skip :], dialect.skip + 1)
    filled = [dialect.skip] + [number for number, line in lines if not BLANK.fullmatch(line)]
    return filled[min(first, len(filled) - 1)], _names(columns, header)


def _aligned_to_tabs(text: str) -> str:
    return "\n".join(line if line.startswith("#") else "\t".join(line.split()) for line in text.splitlines())


def _names(columns: list[Fields], header: int | None) -> list[str]:
    given = ("" if header is None else fields[header].as_py() for fields in columns)
    return distinct_names(unicodedata.normalize("NFC", name).removeprefix("# ") for name in given)


def _whole_lines(text: str) -> str:
    """Cut the text at a line end near the sniffer's limit, and outside quotes."""
    if len(text) <= SNIFFED_BYTES:
        return text
    end = re.compile(r"[\r\n]|$").search(text, SNIFFED_BYTES)
    assert end
    head = text[: end.end()]
    return head[: head.rfind("\n", 0, head.rfind('"')) + 1] or head if head.count('"') % 2 else head


def _without_blanks(columns: list[Fields], dialect: Dialect) -> list[Fields]:
    """Drop empty rows, comments, and the empty column that a trailing delimiter makes."""
    while len(columns) > 1 and matching(columns[-1][:1], "").all() and matching(columns[-1], "").all():
        columns = columns[:-1]
    blank = matching(columns[0], "") if len(columns) > 1 else np.zeros(len(columns[0]), bool)
    for fields in columns[1:]:
        if blank.any():
            blank = blank & matching(fields, "")
    if dialect.comment:
        blank = blank | matching(columns[0], "#( .*)?")
    return [select(fields, ~blank) for fields in columns]


def _find_header(columns: list[Fields], options: TableOptions) -> tuple[int | None, int]:
    """Return the row of the names, if there is one, and the first row of data."""
    heads = [fields[:_HEAD_ROWS] for fields in columns]
    if options.header is False or len(heads[0]) == 0:
        return None, 0

    def matches(pattern: str) -> NDArray[np.bool_]:
        return np.column_stack([matching(fields, pattern) for fields in heads])

    filled, values = ~matches(""), matches(_VALUE)
    words = ~values & ~matches(NO_VALUE)
    later = slice(len(values) // 2, None)
    typed = values[later].sum(axis=0) > words[later].sum(axis=0)  # the columns of numbers and times

    # Rows lie above the data until one has a number or a time where the later rows do.
    above = int(values[:, typed].any(axis=1).argmax()) if typed.any() else len(values)
    if not words[:above].any():
        named = options.header or words[0, typed].any() or _numbers_its_columns(heads)
        return (0, 1) if named else (None, 0)
    if len(columns) == 1 and typed.all() and options.skip is None:
        header = int(np.flatnonzero(words[:above])[-1])
        return header, header + 1
    # Titles and names of groups leave many fields empty.
    widths = filled[: above + 1].sum(axis=1)
    header = int((widths[:above] > max(1, widths.max() * 2 // 3)).argmax()) if options.skip is None else 0
    if header + 2 == above and typed.sum() > 1 and not matches(MISSING)[header + 1, typed].all():
        _log.info("Leaving out the row below the header: it holds no numbers, and looks like units.")
        return header, above
    return header, header + 1


def _numbers_its_columns(heads: list[Fields]) -> bool:
    """Whether the first row counts years, or counts from 0 above fractions as unnamed columns are written."""
    names = [int(name) for fields in heads if re.fullmatch("[0-9]{1,4}", name := fields[0].as_py())]
    if len(names) < max(2, len(heads) - 1) or names != list(range(names[0], names[0] + len(names))):
        return False
    years = r"(19|20)\d\d"
    if re.fullmatch(years, str(names[0])):
        return not matching(heads[-1][1:], years).any()
    return names[0] == 0 and not matching(heads[-1], r"-?\d+").all()


def _without_total(columns: list[Fields]) -> list[Fields]:
    if len(columns[0]) < 3 or len(columns) < 2:
        return columns
    for fields in columns:
        label = fields[-1].as_py()
        if _TOTAL.fullmatch(label) and matching(fields, re.escape(label)).sum() == 1:
            _log.info("Leaving out the last row, which is labelled %r.", label)
            return [each[:-1] for each in columns]
    return columns
