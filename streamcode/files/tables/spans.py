"""Where the fields of a text lie in its bytes, and the column of each, so that some can be rewritten."""

import codecs
import re
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamcode.files.tables.dialect import ALIGNED
from streamcode.files.tables.layout import after_lines, column_names, find_layout
from streamcode.files.tables.options import TableOptions

Integers = NDArray[np.int64]
_JSON_TOKEN = re.compile(rb'("(?:[^"\\\n]|\\.)*+")(\s*:)?|(-?[0-9][-+.0-9eE]*)|[{}\n]')


class Spans(NamedTuple):
    """Fields in the order of the text, without the quotes and spaces around them."""

    starts: Integers
    ends: Integers
    columns: Integers  # places in `names`
    names: list[str]


class JsonSpans:
    """Finds the numbers of JSON lines and, if `quoted`, the strings. Nested ones are named as in `a.b`."""

    usual_decimal: str | None = "."

    def __init__(self, quoted: bool) -> None:
        self._quoted = quoted

    def find(self, text: bytes) -> Spans:
        found, columns, path, key = [], dict[tuple[bytes, ...], int](), tuple[bytes, ...](), b""
        for token in _JSON_TOKEN.finditer(text):
            if token.lastindex == 2:
                key = token[1]
            elif token.lastindex == 3 or (token.lastindex == 1 and self._quoted):
                quote, column = token.lastindex == 1, columns.setdefault((*path[1:], key), len(columns))
                found += [token.start() + quote, token.end() - quote, column]
            elif token[0] == b"{":
                path += (key,)
            elif token[0] == b"}" and path:
                path, key = path[:-1], path[-1]
            elif token[0] == b"\n":
                path, key = (), b""
        starts, ends, places = np.array(found, np.int64).reshape(-1, 3).T
        return Spans(starts, ends, places, [".".join(map(_key_name, keys)) for keys in columns])


def _key_name(key: bytes) -> str:
    try:
        return str(msgspec.json.decode(key))
    except (msgspec.DecodeError, UnicodeError):
        return key.decode(errors="replace")


class DelimitedSpans:
    """Finds the fields of rows of data, in a text whose start is `opening`. Other lines have none."""

    def __init__(self, opening: bytes, options: TableOptions) -> None:
        self.layout = layout = find_layout(opening.removeprefix(codecs.BOM_UTF8), options)
        self.usual_decimal = None if layout.dialect.delimiter == ";" else "."
        self._above, self._names = layout.above, layout.names
        self._open = b""  # the start of a row whose quoted field goes on in the next text
        mark = re.escape(layout.dialect.delimiter.encode())
        # A quote after a backslash ends a field only if the field's end follows.
        inside = rb'(?:[^"\\]++|\\"(?![%b\r\n"])|\\"(?="[%b\r\n])|\\|"")*+' % (mark, mark)
        self._quoted = re.compile(rb'"(?:(?<![^%b\r\n]")|(?<=%b "))%b(?:(")|\Z)' % (mark, mark, inside))

    def find(self, text: bytes) -> Spans:
        """Take the next whole lines."""
        start = after_lines(text, self._above) or 3 * text.startswith(codecs.BOM_UTF8)
        shift, text, self._above = start - len(self._open), self._open + text[start:], 0
        starts, ends, rows = (
            self._words(text) if self.layout.dialect.delimiter == ALIGNED else self._cut(text)
        )
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        widths = np.diff(firsts, append=len(rows))
        positions = np.arange(len(rows)) - np.repeat(firsts, widths)
        data = np.frombuffer(text + b"\n", np.uint8)
        usable = np.repeat(data[starts[firsts]] != ord("#"), widths) & (starts + shift >= 0)
        # A row is as wide as its names, but for empty fields at its end.
        filled = np.maximum.reduceat((positions + 1) * (ends > starts), firsts) if len(firsts) else widths
        columns, known = np.full(len(rows), -1), dict[str, int]()
        for begin, end, names in self._sections(text, starts, ends, firsts):
            part = slice(*np.append(firsts, len(rows))[[begin, end]])
            numbers = np.array([*(known.setdefault(name, len(known)) for name in names), -1])
            even = np.repeat(
                (widths[begin:end] >= len(names)) & (filled[begin:end] <= len(names)), widths[begin:end]
            )
            columns[part] = np.where(even, numbers[np.minimum(positions[part], len(names))], -1)
        usable &= columns >= 0
        starts, ends = _trimmed(data, starts[usable], ends[usable])
        return Spans(starts + shift, ends + shift, columns[usable], list(known))

    def _cut(self, text: bytes) -> tuple[Integers, Integers, Integers]:
        data = np.frombuffer(text + b"\n", np.uint8)
        breaks = (data == ord("\n")) | (data == ord("\r"))
        marks, unclosed = breaks | (data == ord(self.layout.dialect.delimiter)), False
        for field in self._quoted.finditer(text):
            marks[field.start() : field.end()], unclosed = False, not field[1]
        ends = np.flatnonzero(marks)
        starts, rows = np.append(0, ends[:-1] + 1), np.append(0, np.cumsum(breaks[ends[:-1]]))
        last = rows == rows[-1]
        self._open = (
            self.layout.dialect.delimiter.encode() * (int(last.sum()) - 1) + b'"x' if unclosed else b""
        )
        return (starts[~last], ends[~last], rows[~last]) if unclosed else (starts, ends, rows)

    def _words(self, text: bytes) -> tuple[Integers, Integers, Integers]:
        words = re.finditer(self.layout.dialect.word.encode(), text)
        starts, ends = np.array([word.span() for word in words], np.int64).reshape(-1, 2).T
        return starts, ends, np.searchsorted([end.start() for end in re.finditer(rb"[\r\n]", text)], starts)

    def _sections(
        self, text: bytes, starts: Integers, ends: Integers, firsts: Integers
    ) -> list[tuple[int, int, list[str]]]:
        """Part the rows wherever the names come again."""
        sections, begin, limits = [], 0, np.append(firsts, len(starts))
        words = [re.escape(name.encode()) for name in self.layout.header[:4] if re.search(r"[^\W\d]", name)]
        places = [found.start() for word in words for found in re.finditer(word, text)]
        for row in np.unique(np.searchsorted(starts[firsts], places, "right") - 1).tolist():
            fields = range(limits[row], limits[row + 1])
            entries = [text[starts[at] : ends[at]].decode(errors="replace").strip(' "') for at in fields]
            if self.layout.is_header(entries):
                sections.append((begin, row, self._names))
                begin, self._names = row + 1, column_names(entries)
        return [*sections, (begin, len(firsts), self._names)]


def _trimmed(data: NDArray[np.uint8], starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    padding = np.isin(np.arange(256), list(b' "'))
    for edge, inward, step in (starts, 0, 1), (ends, -1, -1):
        at = np.flatnonzero(padding[data[edge + inward]] & (starts < ends))
        while len(at):
            edge[at] += step
            at = at[padding[data[edge[at] + inward]] & (starts[at] < ends[at])]
    return starts, ends
