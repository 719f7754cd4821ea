"""A batch as the scanner's kernel takes it."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Batch, Column, Integers
from streamcode.codec.records.syntaxes.scanner import TOKENS_A_BYTE, scan
from streamcode.codec.records.tokens import ENVELOPE, MAX_TOKENS, SLACK, Row, Rows, Token, Tokens

_SLACK = bytes(SLACK)


class Scanned:
    """Lays a batch's keys, values and headers end to end as `text`, and scans it a stretch at a time."""

    def __init__(self, batch: Batch, chunks: list[Integers]) -> None:
        self.batch = batch
        parts = [column.data for column in batch.columns]
        self.text = np.frombuffer(bytearray().join((*parts, _SLACK)), np.uint8)
        self._places = np.array([0, len(parts[0]), len(parts[0]) + len(parts[1])])
        self._columns = np.zeros((len(batch), 6), np.int64)
        for index, column in enumerate(
            (*(c.lengths for c in batch.columns), batch.timestamps, batch.offsets)
        ):
            self._columns[:, index] = column
        for records in chunks:
            self._columns[records, 5] = 1
        self.done = 0

    def scan(self, scanners: NDArray[np.void], most: int) -> tuple[Rows, Tokens]:
        """Scan from `done` on, for at most so many records or as many as a frame may hold."""
        columns = self._columns[self.done : self.done + min(most, MAX_TOKENS)]
        size = TOKENS_A_BYTE * len(self.text) + (ENVELOPE + 3) * len(columns)
        rows, tokens = np.empty(len(columns), Row.dtype), np.empty(min(size, MAX_TOKENS), Token.dtype)
        count = scan(scanners, self.text, self._places, columns, not self.batch.lines, rows, tokens)
        return rows[:count], tokens

    def take(self, count: int) -> Batch:
        """Move past records that have been coded, and return them."""
        start, self.done = self.done, self.done + count
        if count == len(self.batch):
            return self.batch
        lengths = self._columns[start : self.done, :3]
        ends = self._places + np.maximum(lengths, 0).sum(0)
        keys, values, headers = (
            Column(self.text[first:end].tobytes(), column.lengths[start : self.done])
            for first, end, column in zip(self._places, ends, self.batch.columns, strict=True)
        )
        self._places = ends
        numbers = self.batch.timestamps[start : self.done], self.batch.offsets[start : self.done]
        return Batch(keys, values, headers, *numbers, self.batch.lines)
