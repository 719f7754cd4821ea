"""Splits CSV and its kin into columns, and accounts for every line that is not a row of data.

Arrow splits even rows, and parses plain numbers and times as it goes. Uneven rows take the `csv` module.
"""

import contextlib
import logging
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamcode.codec.dataframes.buffers import as_binary, as_mask, as_numpy, whole
from streamcode.errors import DataError, describe_unknown
from streamcode.files.tables.arrow import lengths, select
from streamcode.files.tables.dialect import ALIGNED, WORD, is_blank, with_doubled_quotes
from streamcode.files.tables.entries import kind_of
from streamcode.files.tables.layout import after_lines, column_names, find_layout, head_of
from streamcode.files.tables.numbers import is_cut_short, proven_mark
from streamcode.files.tables.options import TableOptions

_FOOTER_LINES = 100
_TAIL_BYTES = 1 << 14  # whose rows show how the last column's numbers are written
_BLOCK_BYTES = 1 << 20
_MOST_TYPED_COLUMNS = 256  # beyond which giving Arrow their types costs more than it saves
_GAPS = ["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL"]
_PLAIN = {mark: re.compile(rf" *-?\d{{1,15}}([{mark}]\d+)?([eE][-+]?\d+)?") for mark in ".,"}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?)?")
_TIME = pa.timestamp("us")
_log = logging.getLogger("streamcode")


class Splitter:
    """Splits one text, whole or in blocks of whole rows.

    Args:
        opening: The start of the text, in UTF-8.
        options: What the user has settled.

    Attributes:
        decimal: The decimal mark that the first rows prove or the user gave, if any.
    """

    def __init__(self, opening: bytes, options: TableOptions) -> None:
        self.layout = layout = find_layout(opening, options)
        if b"\\" in (head := head_of(opening)):
            self.layout = layout = find_layout(with_doubled_quotes(head, layout.dialect), options)
        self._options, self._above, self._names = options, layout.above, layout.names
        self.decimal = options.decimal or proven_mark(entry for row in layout.sample for entry in row[:200])
        self.usual_decimal = None if layout.dialect.delimiter == ";" else "."
        self._passed: dict[str, list[str]] = {}
        for row in layout.passed:
            self._pass("above the data", row.entries)
        for name in options.text:
            if name not in layout.names:
                raise DataError(describe_unknown(name, layout.names))

    def split(self, text: bytes, last: bool = True) -> dict[str, Any]:
        """Return a block's columns by name: Arrow arrays of text or, unless converting, of plain values."""
        text = with_doubled_quotes(text, self.layout.dialect)
        start, self._above = after_lines(text, self._above), 0
        stop = self._footer(text, start) if last else len(text)
        columns = self._even(text, start, stop)
        return self._uneven(text[start:stop].decode()) if columns is None else columns

    def is_padding(self, name: str) -> bool:
        """Whether an empty column is only the work of delimiters at the ends of lines."""
        named = max((at for at, entry in enumerate(self.layout.header, 1) if entry), default=1)
        return name.isdecimal() and int(name) >= named and name not in self.layout.header

    def report(self) -> None:
        """Say in one line what was passed over."""
        parts = [
            f"1 line {why} ({lines[0][:40]!r})"
            if len(lines) == 1
            else f"{len(lines):,} lines {why} (from {lines[0][:40]!r})"
            for why, lines in self._passed.items()
        ]
        if parts:
            _log.info("Leaving out %s.", "; ".join(parts))

    def _pass(self, why: str, entries: list[str]) -> None:
        self._passed.setdefault(why, []).append(self.layout.dialect.delimiter.join(entries))

    def _footer(self, text: bytes, start: int) -> int:
        """Pass over totals, notes and a cut line at the end, and return where the rows stop."""
        layout, stop, last = self.layout, len(text), True
        for _ in range(_FOOTER_LINES):
            end = stop
            while end > start and text[end - 1] in b"\r\n":
                end -= 1
            begin = text.rfind(b"\n", start, end) + 1
            begin = max(start, begin, text.rfind(b"\r", max(start, begin), end) + 1)
            line = text[begin:end].decode()
            unclosed = line.count('"') % 2
            if begin == start or (unclosed and not (last and text.count(b'"') % 2)):
                break
            if entries := next((row.entries for row in layout.dialect.rows(line)), None):
                short = len(entries) < len(self._names) and len(entries) < layout.width
                if layout.is_comment(entries):
                    self._pass("of comment", entries)
                elif end == len(text) and self._stops_in_number(text, start, begin, entries):
                    self._pass("cut short at the end", entries)
                elif len(entries) == layout.width:
                    label = layout.total_label(entries).encode()
                    labelled_alike = label and 0 not in layout.kinds and text.count(label, start) > 1
                    if self._options.converting or labelled_alike or not layout.is_total(entries):
                        break
                    self._pass("of totals or notes at the end", entries)
                elif 0 in layout.kinds and kind_of(entries[0]) == "word" and _worded(entries):
                    self._pass("of totals or notes at the end", entries)
                elif short and (last or not layout.tally(entries)[0]):
                    self._pass("cut short at the end", entries)
                else:
                    break
                last = False
            stop = begin
        return stop

    def _stops_in_number(self, text: bytes, start: int, begin: int, entries: list[str]) -> bool:
        """Whether the text stops within a number: the last of the `entries`, which start at `begin`."""
        layout, mark = self.layout, self.decimal or self.usual_decimal
        if not (mark and len(entries) == layout.width and text.endswith(entries[-1].encode())):
            return False
        if layout.names[-1] in self._options.text + self._options.labels or layout.is_total(entries):
            return False
        first = max(start, begin - max(_TAIL_BYTES, 32 * (len(text) - begin)))
        lines = reversed(text[first:begin].splitlines()[first > start :])
        rows = (row.entries for line in lines for row in layout.dialect.rows(line.decode()))
        above = (row[-1] for row in rows if len(row) == layout.width)
        return entries[-1] not in self._options.missing and is_cut_short(entries[-1], above, mark)

    def _even(
        self, text: bytes, start: int, stop: int, as_text: Collection[int] = ()
    ) -> dict[str, Any] | None:
        """Split rows that all have the same width, or return None."""
        layout, options = self.layout, self._options
        delimiter, width = layout.dialect.delimiter, layout.width
        quoted = text.find(b'"', start, stop) >= 0
        if quoted and (layout.dialect.padded or delimiter == ALIGNED or text.count(b'"', start, stop) % 2):
            return None
        if self._names != layout.names or start == stop or any(layout.header[width:]):
            return None
        body = pa.py_buffer(text)[start:stop]
        if delimiter == ALIGNED:
            body, delimiter = pa.py_buffer(_as_tabs(text[start:stop], layout.dialect.word != WORD)), "\t"
        comments: list[list[str]] = []

        def on_stray(row: Any) -> str:
            entries = row.text.split(delimiter)
            if not is_blank(entries) and row.text.startswith("#") and layout.is_comment(entries):
                comments.append(entries)
                return "skip"
            return "skip" if is_blank(entries) else "error"

        types = self._types(as_text)
        if types.count(pa.large_string()) > _MOST_TYPED_COLUMNS:
            return None
        spelt = {entry for row in layout.sample for entry in row}
        gaps = [*spelt.intersection(_GAPS[1:]), *options.missing]
        keys = [str(at) for at in range(width)]
        # Arrow finds whether whole numbers stay whole and, at a second try, where floats meet text.
        texts = {pa.large_string(): pa.large_string(), _TIME: pa.large_string()}
        tries = [texts | {pa.float64(): pa.float64(), _TIME: _TIME}] * (width <= _MOST_TYPED_COLUMNS) + [
            texts
        ]
        for fixed in tries:
            comments.clear()
            with contextlib.suppress(pa.ArrowInvalid):
                table = pyarrow.csv.read_csv(
                    pa.BufferReader(body),
                    # Arrow's threads let go of Python's objects late, which aborts a process that is ending.
                    pyarrow.csv.ReadOptions(
                        use_threads=False, column_names=keys, block_size=max(_BLOCK_BYTES, 4096 * width)
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=delimiter, newlines_in_values=quoted, invalid_row_handler=on_stray
                    ),
                    pyarrow.csv.ConvertOptions(
                        check_utf8=False,
                        column_types={
                            key: fixed[kind] for key, kind in zip(keys, types, strict=True) if kind in fixed
                        },
                        null_values=["", *gaps],
                        true_values=[],
                        false_values=[],
                        decimal_point=self.decimal or ".",
                    ),
                )
                break
        else:
            return None
        columns = table.columns
        del table  # so that each column's chunks are freed as they are joined
        for at in range(width):
            if columns[at].type == pa.string():
                columns[at] = columns[at].cast(pa.large_string())
            columns[at] = whole(columns[at])
            if columns[at].nbytes > 1 << 24:
                pa.default_memory_pool().release_unused()
        if inexact := [at for at, each in enumerate(columns) if types[at] != _TIME and _needs_text(each)]:
            return self._even(text, start, stop, inexact)
        if self._holds_other_lines(columns) or any(
            _filled(each).any() for each in columns[len(self._names) :]
        ):
            return None
        for entries in comments:
            self._pass("of comment", entries)
        unbroken = any(each.type != pa.large_string() and not each.null_count for each in columns)
        blank = np.full(len(columns[0]), width > 1 and not unbroken)
        for column in sorted(columns, key=lambda each: each.type == pa.large_string()):
            if not blank.any():
                break
            blank &= ~_filled(column)
        if blank.any():
            if any(text.find(gap.encode(), start, stop) >= 0 for gap in gaps):
                return None  # a row of NA is a row
            columns = [select(column, ~blank) for column in columns]
        return dict(zip(self._names, columns, strict=False))

    def _types(self, as_text: Collection[int]) -> list[Any]:
        """Each field's Arrow type: a number or time where the first rows have plain ones, or else text."""
        options, mark = self._options, self.decimal or self.usual_decimal
        types = [pa.large_string()] * self.layout.width
        if mark is None or options.converting or options.date_format:
            return types
        sample = self.layout.sample[:: 1 + len(types) // 50]
        for at, name in enumerate(self._names[: len(types)]):
            entries = [row[at] for row in sample if row[at] not in _GAPS]
            if at in as_text or name in options.text + options.labels:
                continue
            if not options.exact and all(map(_PLAIN[mark].fullmatch, entries)):
                types[at] = pa.float64() if any(mark in entry for entry in entries) else pa.int64()
            elif entries and all(map(_ISO.fullmatch, entries)):
                types[at] = _TIME
        return types

    def _holds_other_lines(self, columns: list[Any]) -> bool:
        """Whether comments or names are among the rows."""
        if columns[0].type != pa.large_string():
            return False
        marked = pc.starts_with(columns[0], "#" if 0 in self.layout.kinds or len(columns) == 1 else "# ")
        at = min(self.layout.kinds, default=len(self.layout.header))
        parsed = any(
            each.type in (pa.int64(), pa.float64()) for each in columns
        )  # so no name is among its rows
        if at < len(self.layout.header) and columns[at].type == pa.large_string() and not parsed:
            names = _strings([name for name in self.layout.header if name and kind_of(name) == "word"])
            marked = pc.or_(marked, pc.is_in(columns[at], names))
        return bool(as_mask(marked).any())

    def _uneven(self, text: str) -> dict[str, Any]:
        """Split row by row. Names that come again start a section, whose columns are joined by name."""
        layout = self.layout
        sections: list[tuple[list[str], list[list[str]]]] = [(self._names, [])]
        starts = set(layout.header) - {""}
        for _, _, entries in layout.dialect.rows(text, strict=text.count('"') % 2 == 1):
            width = len(self._names)
            if layout.is_comment(entries):
                self._pass("of comment", entries)
            elif not starts.isdisjoint(entries[:4]) and layout.is_header(entries):
                self._pass("of names, repeated", entries)
                self._names = column_names(entries)
                sections.append((self._names, []))
            elif len(entries) == width or (len(entries) > width and not "".join(entries[width:]).strip()):
                sections[-1][1].append(entries)
            elif (
                len(entries) < width
                and layout.header
                and all(map(self.is_padding, self._names[len(entries) :]))
            ):
                sections[-1][1].append(entries + [""] * (width - len(entries)))
            else:
                line = layout.dialect.delimiter.join(entries)[:60]
                raise DataError(
                    f"the line {line!r} has {len(entries)} field{'s' * (len(entries) > 1)}, where the "
                    f"table has {width}; mend it, or pass --delimiter or --skip"
                )
        joined: dict[str, list[str]] = {name: [] for names, _ in sections for name in names}
        for names, rows in sections:
            columns = dict(zip(names, zip(*rows, strict=False), strict=False))
            for name, entries in joined.items():
                entries += columns.get(name) or [""] * len(rows)
        return {name: _strings(entries) for name, entries in joined.items()}


def _worded(entries: list[str]) -> bool:
    return bool(re.search(r"[^\W\d_]{3}", entries[0]))


def _strings(entries: list[str]) -> Any:
    return as_binary([entry.encode() for entry in entries]).cast(pa.large_string())


def _as_tabs(text: bytes, dated: bool) -> bytes:
    text = b"\n".join(b"\t".join(line.split()) for line in text.splitlines())
    if dated:
        text = re.sub(rb"(\d[-/.]\d\d?[-/.]\d{1,4})\t(?=\d\d?:\d\d)", rb"\1 ", text)
        text = re.sub(rb"\t(?<=:\d\d\t)(?=[AP]M\b)", b" ", text)
    return text


def _needs_text(column: Any) -> bool:
    """Whether Arrow made floats of whole numbers that are too long for them, or found no numbers."""
    if column.type != pa.float64():
        return column.type not in (pa.int64(), pa.large_string(), pa.null())
    values = as_numpy(column, np.float64)
    return bool(len(values) and 2**63 <= np.fmax.reduce(values) < 2**64 + 1)


def _filled(column: Any) -> Any:
    if column.type == pa.large_string():
        return lengths(pc.utf8_trim_whitespace(column)) > 0
    return as_mask(column.is_valid())
