"""Recognises a long table in lines of text, and writes it as a payload of columns."""

import re
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamcode.codec.blocks import BLOCK_VALUES
from streamcode.codec.columns import split
from streamcode.codec.encoder import Encoder
from streamcode.codec.payload import MAX_VALUES
from streamcode.codec.records.batch import Batch
from streamcode.codec.records.tokens import SLACK
from streamcode.codec.search.recipes.series import Series
from streamcode.codec.wire import sized
from streamcode.files.archive import text_fallback
from streamcode.files.archive.long_tables.cells import Cells, cut_cells
from streamcode.files.archive.long_tables.glimpse import Shape
from streamcode.files.archive.long_tables.printer import MOST_DESCRIPTION_BYTES, Description, spell
from streamcode.files.archive.long_tables.series import named_series

_MOST_HEAD_LINES = 64
_MOST_STYLES = 1 / 2  # for each row: more are free text, or times that have no form


class Table:
    """Lines cut into cells of one `shape`, below a head of lines that do not look like the rest."""

    def __init__(self, lines: Batch, shape: Shape) -> None:
        (delimiter, columns), self._text, ends = shape, lines.text(), lines.values.bounds()
        numbered = re.compile(rb'(^|%s)[ "]*[-+]?\d' % re.escape(bytes((delimiter,))))
        above = (
            index
            for index, line in enumerate(lines.values.cut(0, _MOST_HEAD_LINES).strings())
            if line and line.count(delimiter) >= columns - 1 and numbered.search(line)
        )
        ends = ends[next(above, 0) :]
        self._head, self.rows = self._text[: ends[0]], len(ends) - 1
        text = np.frombuffer(bytearray().join((self._text, bytes(SLACK))), np.uint8)
        bounds = np.empty((columns + 1, self.rows), np.int64)
        cut_cells(text, ends, delimiter, bounds)
        self._columns = [Cells(text, bounds[index], bounds[index + 1]) for index in range(columns)]

    @property
    def block_bytes(self) -> int:
        """The text that would fill a block of samples."""
        return len(self._text) * BLOCK_VALUES // (self.rows * len(self._columns))

    def series(self) -> Series | None:
        """Return its series, if some column names them."""
        if sum(column.style_count for column in self._columns) > _MOST_STYLES * self.rows:
            return None
        return named_series(self._channels())

    def write(self, level: str, criterion: str) -> bytes | None:
        """Return its payload, unless it is not long, outgrows a frame, or would not print the same."""
        if not (series := self.series()):
            return None
        for column in self._columns:
            column.settle(series.numbers)
        channels, size = self._channels(), len(self._text) - len(self._head)
        description = Description(size, self._head, [column.describe() for column in self._columns])
        plain = msgspec.msgpack.encode(description)
        fits = 0 < len(channels) * self.rows <= MAX_VALUES and len(plain) <= MOST_DESCRIPTION_BYTES
        if not fits or spell(description, channels) != self._text:
            return None
        packed = min(text_fallback.as_zstd(plain), text_fallback.as_xz(plain), key=len)
        table = split({f"ch{index}": channel for index, channel in enumerate(channels)})
        return text_fallback.COLUMNS + sized(packed) + Encoder(level, criterion, stream=0).block(*table)

    def _channels(self) -> list[NDArray[Any]]:
        return [channel for column in self._columns for channel in column.channels()]
