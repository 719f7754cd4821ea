"""Finds a table among the lines of a text: its names, and the titles, units and totals around its rows.

The later rows show which columns hold numbers or times. A row that has such values there is data, and is
never passed over.
"""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from streamcode.errors import DataError
from streamcode.files.tables.dialect import ALIGNED, Dialect, Row, sniff
from streamcode.files.tables.entries import VALUES, kind_of
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.table import distinct_names
from streamcode.files.tables.timeline import names_time

_HEAD_BYTES, _LEAST_LINES = 1 << 17, 12
_FEW_LINES, _MANY_LINES, _SAMPLED_ROWS, _JUDGED_COLUMNS = 24, 1000, 20, 200
_LINE_END = re.compile(rb"\r\n?|\n")
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*|insgesamt|average|mean)\W*", re.I
)


@dataclass
class Layout:
    """Where a text's table is.

    Attributes:
        names: The columns', made distinct.
        header: Their entries as written, or none.
        above: The lines above the first row of data.
        width: The fields in a row, with any empty ones at its end.
        kinds: "number" or "time", for the columns that mostly hold one.
        sample: The entries of some rows of data.
        passed: The lines above the data that are neither blank nor the header.
    """

    dialect: Dialect
    names: list[str] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    above: int = 0
    width: int = 0
    kinds: dict[int, str] = field(default_factory=dict)
    sample: list[list[str]] = field(default_factory=list)
    passed: list[Row] = field(default_factory=list)

    def tally(self, entries: list[str]) -> tuple[int, int]:
        """Count the entries that hold their column's kind of value, and those that hold something else."""
        found = [(kind_of(entries[at]), kind) for at, kind in self.kinds.items() if at < len(entries)]
        fitting = sum(has == due for has, due in found)
        return fitting, sum(has != "gap" for has, _ in found) - fitting

    def is_data(self, entries: list[str]) -> bool:
        fitting, other = self.tally(entries)
        if len(entries) != self.width:
            return len(entries) > 1 and fitting > 0 == other
        return fitting > other or any(
            kind_of(entries[at]) == kind == "time" for at, kind in self.kinds.items()
        )

    def is_comment(self, entries: list[str]) -> bool:
        """A label such as #1 may start a row of data."""
        if not entries[0].startswith("#") or kind_of(entries[0]) == "gap":
            return False
        labelled = len(entries) == self.width > 1 and 0 not in self.kinds and not self.tally(entries)[1]
        return entries[0].startswith("# ") or not labelled

    def is_header(self, entries: list[str]) -> bool:
        """Whether a later row names the columns again, as where files were joined."""
        names = [entry.strip().removeprefix("\ufeff") for entry in entries]
        if not self.kinds or any(kind_of(name) in VALUES for name in names[:_JUDGED_COLUMNS]):
            return False
        known = set(self.header) - {""}
        return 2 * len(known.intersection(names)) >= len(known) > 0

    def is_total(self, entries: list[str]) -> bool:
        """Whether a row is labelled as a total, or has a word where the others have their time."""
        first = min(self.kinds, default=None)
        if self.width < 2 or first is None:
            return False
        labelled = self.kinds[first] == "time" or not self.tally(entries)[0]
        if labelled and first < self.width - 1 and kind_of(entries[first]) == "word":
            return (
                not re.search(r"\d", entries[first])
                or not self.tally(entries)[0]
                or self.total_label(entries) > ""
            )
        return self.total_label(entries) > ""

    def total_label(self, entries: list[str]) -> str:
        labels = (entry.strip() for entry in entries[:_JUDGED_COLUMNS])
        return next((label for label in labels if _TOTAL.fullmatch(re.sub(r" \d{4}$", "", label))), "")


def head_of(text: bytes) -> bytes:
    """The whole lines at the start of a text that are enough to find its layout."""
    end = _LINE_END.search(text, max(_HEAD_BYTES, after_lines(text, _LEAST_LINES)))
    return text[: end.end()] if end else text


def after_lines(text: bytes, count: int) -> int:
    """Where so many lines end."""
    if not count:
        return 0
    end = next(islice(_LINE_END.finditer(text), count - 1, None), None)
    return end.end() if end else len(text)


def column_names(entries: list[str]) -> list[str]:
    names = (unicodedata.normalize("NFC", entry.strip().removeprefix("\ufeff")) for entry in entries)
    return distinct_names(name.removeprefix("# ") for name in names)


def find_layout(text: bytes, options: TableOptions) -> Layout:
    """Work out the layout of UTF-8 text from its first lines."""
    skip = options.skip or 0
    head = head_of(text[after_lines(text, skip) :] if skip else text)
    for count in _FEW_LINES, _MANY_LINES:
        lines = head[: after_lines(head, count)].decode(errors="replace")
        layout = Layout(sniff(lines, options.delimiter))
        if rows := list(layout.dialect.rows(lines)):
            _judge_columns(layout, rows)
        if len(rows) > 8 and all(
            len(row.entries) == layout.width and layout.is_data(row.entries) for row in rows[1:]
        ):
            break  # the usual table, with no title
    if not rows:
        raise DataError("the table is empty")
    header, first = _find_header(layout, rows, options)
    layout.above = skip + (rows[first].start if first < len(rows) else rows[-1].stop)
    layout.passed = [row for at, row in enumerate(rows[:first]) if at != header]
    data = [row.entries for row in rows[first:] if len(row.entries) == layout.width]
    layout.sample = data[:: 1 + len(data) // _SAMPLED_ROWS]
    if header is None:
        layout.names = column_names([""] * layout.width)
        return layout
    entries = [entry.strip() for entry in rows[header].entries]
    if layout.dialect.delimiter == ALIGNED and entries[0] == "#":
        entries = entries[1:]
    for row in rows[header + 2 : first]:  # pandas puts the index's name below the levels of the others
        if row.entries[0] and not any(row.entries[1:]) and not row.is_comment:
            entries[0] = row.entries[0]
    layout.header, layout.names = entries, column_names(entries)
    return layout


def _judge_columns(layout: Layout, rows: list[Row]) -> None:
    plain = [row.entries for row in rows if not row.is_comment]
    plain = plain if len(plain) > 1 else [row.entries for row in rows]
    valued = [
        entries for entries in plain if any(kind_of(entry) in VALUES for entry in entries[:_JUDGED_COLUMNS])
    ]
    if not valued or (len(valued) < 3 < len(plain) - len(valued)):
        valued = plain
    widths = Counter(len(entries) for entries in valued)
    # Of two widths that are as common, that of the names is the table's.
    layout.width = max(widths, key=lambda width: (widths[width], width == len(plain[0]), width))
    even = [entries for entries in plain if len(entries) == layout.width]
    later = even[len(even) // 2 :]
    later = later[:: 1 + len(later) // _SAMPLED_ROWS]
    for at in range(min(layout.width, _JUDGED_COLUMNS)):
        counts = Counter(kind_of(entries[at]) for entries in later)
        kind = max(VALUES, key=counts.__getitem__)
        if counts[kind] and counts[kind] >= counts["word"]:
            layout.kinds[at] = kind


def _find_header(layout: Layout, rows: list[Row], options: TableOptions) -> tuple[int | None, int]:
    """Return the row of the names, if there is one, and the first row of data."""
    plain = [at for at, row in enumerate(rows) if not layout.is_comment(row.entries)]
    if not plain:
        raise DataError("the table has no rows, only comments")
    data = next((at for at in plain if layout.is_data(rows[at].entries)), len(rows))
    if options.header is False:
        return None, next((at for at in plain if at >= data or len(rows[at].entries) == layout.width), data)
    width = len(rows[data].entries) if data < len(rows) else layout.width
    filled = max((_used(row.entries) for row in rows[data : data + _SAMPLED_ROWS]), default=width)
    filled = min(filled, width)

    def fits(at: int) -> bool:
        entries = rows[at].entries
        return _used(entries) <= max(width, layout.width) and filled <= len(entries)

    above = [at for at in plain if at < data and fits(at)]
    above = [at for at in above if any(kind_of(entry) == "word" for entry in rows[at].entries)]
    if options.skip is not None and plain[0] < data and not above:
        above = plain[:1]
    if above:
        header = above[0] if options.skip is not None or not layout.kinds else _likeliest(layout, rows, above)
    elif data < len(rows) and (options.header or _is_names(layout, rows[data:])):
        header = data
    else:
        return _without_names(layout, rows, plain, data if data < len(rows) else plain[0])
    below = (at for at in plain if at > header and not _is_units(layout, rows[at].entries, at < data))
    return header, next(below, len(rows))


def _without_names(layout: Layout, rows: list[Row], plain: list[int], data: int) -> tuple[int | None, int]:
    """The names may still be in a comment. Rows of gaps above the first values are data too."""
    first = next(at for at in plain if at == data or len(rows[at].entries) == layout.width)
    if first and first - 1 not in plain:
        entries = rows[first - 1].entries
        entries = entries[1:] if layout.dialect.delimiter == ALIGNED and entries[0] == "#" else entries
        if len(entries) == layout.width > 1 and not layout.tally(entries)[0]:
            return first - 1, first
    if first > plain[0]:
        line = rows[max(at for at in plain if at < first)].stop
        raise DataError(
            f"line {line} has fewer or more fields than the next; if it is a title pass --skip {line}, "
            "and if the commas are decimal marks pass --delimiter ';'"
        )
    return None, first


def _used(entries: list[str]) -> int:
    """The entries up to the last that is not empty."""
    return next((at for at in range(len(entries), 0, -1) if entries[at - 1].strip()), 0)


def _likeliest(layout: Layout, rows: list[Row], above: list[int]) -> int:
    """Choose the names among rows that may also be titles, groups of columns or units."""
    if layout.width == 1:
        named = [at for at in above if not re.fullmatch(r"[(\[].*[)\]]", rows[at].entries[0])]
        return (named or above)[-1]
    filled = {at: sum(bool(entry.strip()) for entry in rows[at].entries) for at in above}
    full = [at for at in above if filled[at] > max(1, max(filled.values()) * 2 // 3)] or above[-1:]
    gaps = [at for at in range(1, full[-1] + 1) if rows[at].start > rows[at - 1].stop]

    def merit(at: int) -> tuple[bool, ...]:
        entries = rows[at].entries
        timed = any(
            kind == "time" and names_time(entries[to])
            for to, kind in layout.kinds.items()
            if to < len(entries)
        )
        return timed, not layout.tally(entries)[0], at >= max(gaps, default=0), not entries[0].endswith(":")

    return max(full, key=merit)


def _is_units(layout: Layout, entries: list[str], above_data: bool) -> bool:
    """Whether a row below the names has only words where the data have values. One word may be a slip."""
    fitting, other = layout.tally(entries)
    if not above_data or fitting:
        return False
    if not other:  # dashes are gaps, but a row of data has a time
        return "time" in layout.kinds.values() and all(kind_of(entry) == "gap" for entry in entries)
    words = {entries[at] for at in layout.kinds if at < len(entries)}
    if len(words) == 1 and 0 not in layout.kinds and kind_of(entries[0]) == "word":
        return False  # a label, and one remark in place of its values
    return len(layout.kinds) > 1 or any(re.fullmatch(r"[(\[].*[)\]]|", entry.strip()) for entry in entries)


def _is_names(layout: Layout, rows: list[Row]) -> bool:
    """Whether a first row of mostly numbers names the columns: as years, or from 0 above fractions."""
    entries = [entry.strip() for entry in rows[0].entries]
    if any(kind_of(entries[at]) == "word" for at in layout.kinds if at < len(entries)):
        return True
    names = [int(entry) for entry in entries if re.fullmatch("[0-9]{1,4}", entry)]
    labels = sum(at not in layout.kinds for at in range(min(len(entries), _JUDGED_COLUMNS)))
    if len(names) < max(2, len(entries) - max(1, labels)) or names != list(
        range(names[0], names[0] + len(names))
    ):
        return False
    lasts, years = [row.entries[-1].strip() for row in rows[1:60]], re.compile(r"(19|20)\d\d")
    if years.fullmatch(str(names[0])):
        return not any(map(years.fullmatch, lasts))
    return names[0] == 0 and not all(re.fullmatch(r"-?\d+", last) for last in lasts)
