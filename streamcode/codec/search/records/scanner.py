"""The first stage of encoding: cuts records into tokens, each with its field and its fixed bytes."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Batch, Column, Integers
from streamcode.codec.records.limits import MAX_TEXT, MAX_TOKENS
from streamcode.codec.records.schemas.table import SchemaTable
from streamcode.codec.records.syntaxes import headers, roles, spellings
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.binary import set_integer
from streamcode.codec.records.syntaxes.registry import parse, read_value
from streamcode.codec.records.tables import add
from streamcode.codec.records.tokens import (
    CHAINED,
    FIXED_FIELDS,
    KEY,
    NULL,
    OPAQUE_VALUE,
    PCM_VALUE,
    ROOT,
    SLACK,
    TEXT,
    TIMESTAMP,
    UNREAD,
    Row,
    Rows,
    Text,
    Token,
    Tokens,
)
from streamcode.kernels.jit import bare_kernel, inline

MAX_RECORD_TOKENS = 1 << 17
NO_DOUBT, NO_SCHEMA, TOO_LARGE = range(3)  # why a value may hide fields
_TOKENS_A_BYTE = 2  # at most, but for what a schema adds
_SPARE_TOKENS = 8  # of a record, beside those of its value and headers
_FEW_FIELDS = 4096  # a record that does not fit beside so few would not fit after a keyframe either


@bare_kernel
def scan(
    lexers: NDArray[np.void],
    schemas: NDArray[np.void],
    text: Text,
    places: Integers,
    columns: Integers,
    done: int,
    enveloped: bool,
    rows: Rows,
    tokens: Tokens,
) -> int:
    """Fill in rows and tokens until they, the records or the fields run out, and return how many were taken.

    `places` says where the first key, value and headers are in the text.
    `columns` has these of each record: the lengths of its key, value and headers, its timestamp and its
    offset, and 1 if it is a PCM chunk. The first `done` are passed over.
    A token is left free before each record's.
    """
    lexer = lexers[0]
    while lexer.index.count < FIXED_FIELDS:
        add(lexer.index, lexer.index.count << 40)
    key_at, value_at, headers_at = places[0], places[1], places[2]
    lexer.count = total = 0
    for index in range(len(rows)):
        row, first, record = rows[index], lexer.count + 1, np.uint64(done + index)
        key, length, listed = columns[0, record], columns[1, record], columns[2, record]
        row.size = max(key, 0) + max(length, 0) + max(listed, 0)
        row.start, row.length, row.offset, row.token = value_at, length, columns[4, record], first
        total, end = total + row.size, value_at + max(length, 0)
        lexer.count, lexer.limit = first, min(first + MAX_RECORD_TOKENS, len(tokens) - 2)
        lexer.too_large = lexer.full = lexer.unschooled = False
        if index > 0 and (first + _SPARE_TOKENS + max(listed, 0) > len(tokens) or total > MAX_TEXT):
            return index
        if enveloped:
            _mark_envelope(lexer, text, tokens, columns[3, record], key_at, key, headers_at, listed)
        lex.begin(lexer, value_at)
        row.template = CHAINED
        if columns[5, record]:
            set_integer(lex.mark(lexer, tokens, value_at, end, PCM_VALUE, roles.CHUNK, 0), length)
        elif length < 0 or not read_value(lexer, schemas[0], text, tokens, value_at, end):
            if lexer.full and lexer.index.count > _FEW_FIELDS:
                return index
            if lexer.too_large and index > 0 and first + MAX_RECORD_TOKENS > lexer.limit:
                return index
            token = lex.mark(lexer, tokens, value_at, end, OPAQUE_VALUE, roles.OPAQUE, 0)
            token.kind, row.template = TEXT if length >= 0 else NULL, UNREAD
        row.doubt = (
            TOO_LARGE if row.template == UNREAD and (lexer.too_large or lexer.full) else lexer.unschooled
        )
        while lexer.done == end and tokens[lexer.count - 1].role == roles.CLOSE and lexer.count > lexer.first:
            if tokens[lexer.count - 1].gap:
                break
            lexer.count -= 1  # the record's end closes it
        lexer.limit += 1
        lex.mark(lexer, tokens, end, end, ROOT, roles.END, 0)
        row.end, lexer.full = lexer.count, False
        key_at, value_at, headers_at = key_at + max(key, 0), end, headers_at + max(listed, 0)
    return len(rows)


@inline
def _mark_envelope(
    lexer: lex.Lexer,
    text: Text,
    tokens: Tokens,
    stamp: int,
    key_at: int,
    key: int,
    headers_at: int,
    listed: int,
) -> None:
    lexer.done = key_at
    set_integer(lex.mark(lexer, tokens, key_at, key_at, TIMESTAMP, roles.UNSAMPLED, spellings.TIME), stamp)
    if key >= 0:
        role = roles.TAG if lexer.keyed else roles.UNSAMPLED
        lex.mark(lexer, tokens, key_at, key_at + key, KEY, role, 0).kind = TEXT
    if listed >= 0:
        headers.tokenize(lexer, text, tokens, headers_at, headers_at + listed)
        for index in range(lexer.first, lexer.count):
            parse(text, tokens[index])


class Scanned:
    """Lays a batch's keys, values and headers end to end as `text`, and scans it a stretch at a time.

    Args:
        batch: The records.
        chunks: The places of those that hold PCM, which are not scanned.
    """

    def __init__(self, batch: Batch, chunks: list[Integers]) -> None:
        self.batch = batch
        parts = [column.data for column in batch.columns]
        self.text = np.frombuffer(bytearray().join((*parts, bytes(SLACK))), np.uint8)
        self._places = np.array([0, len(parts[0]), len(parts[0]) + len(parts[1])])
        is_chunk = np.zeros(len(batch), np.int64)
        for records in chunks:
            is_chunk[records] = 1
        lengths = [column.lengths for column in batch.columns]
        self._columns = np.array([*lengths, batch.timestamps, batch.offsets, is_chunk], np.int64)
        self.done = 0

    def scan(self, lexers: NDArray[np.void], schemas: SchemaTable, most: int) -> tuple[Rows, Tokens]:
        """Scan from `done` on, for at most so many records or as many as a frame may hold."""
        count = min(most, MAX_TOKENS, len(self.batch) - self.done)
        size = _TOKENS_A_BYTE * len(self.text) + _SPARE_TOKENS * count
        size += MAX_RECORD_TOKENS * (schemas.source is not None)
        rows, tokens = np.empty(count, Row.dtype), np.empty(min(size, MAX_TOKENS), Token.dtype)
        given = self.text, self._places, self._columns, self.done, not self.batch.lines
        count = scan(lexers, schemas.states, *given, rows, tokens)
        return rows[:count], tokens

    def take(self, count: int) -> Batch:
        """Move past records that have been coded, and return them."""
        start, self.done = self.done, self.done + count
        if count == len(self.batch):
            return self.batch
        lengths = self._columns[:3, start : self.done]
        ends = self._places + np.maximum(lengths, 0).sum(1)
        keys, values, headers = (
            Column(self.text[first:end].tobytes(), column.lengths[start : self.done])
            for first, end, column in zip(self._places, ends, self.batch.columns, strict=True)
        )
        self._places = ends
        numbers = self.batch.timestamps[start : self.done], self.batch.offsets[start : self.done]
        return Batch(keys, values, headers, *numbers, self.batch.lines)
