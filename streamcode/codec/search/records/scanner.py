"""The first stage of encoding: cuts each value into tokens and a shape, and numbers the shapes by hashing."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Batch, Column, Integers
from streamcode.codec.records.limits import MAX_TEXT, MAX_TOKENS
from streamcode.codec.records.syntaxes import chars, forms
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.decimals import stripped
from streamcode.codec.records.syntaxes.numbers import parse_number
from streamcode.codec.records.syntaxes.registry import tokenize
from streamcode.codec.records.syntaxes.times import parse_time
from streamcode.codec.records.tables import Strings, add, append, find, hash_text, holds
from streamcode.codec.records.tokens import (
    DECIMAL,
    ENVELOPE,
    HEADERS,
    KEY,
    NULL,
    SLACK,
    TEXT,
    Row,
    Rows,
    Text,
    Token,
    Tokens,
)
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import read_word
from streamcode.kernels.structs import Struct

MAX_RECORD_TOKENS = 1 << 17
MAX_SHAPES = 1 << 16
UNSHAPED = -1  # a value that fits no template
TOKENS_A_BYTE = 2  # at most
MAX_SHAPE_BYTES = 1 << 23
_SHORT_TEXT = 12  # bytes to a token, at most, in a table without numbers; longer ones are taken for prose
_BYTE_ORDER_MARK = 0xEFBBBF  # which .NET producers write


class ScannerState(Struct):
    lexer: lex.Lexer
    shapes: Strings


@bare_kernel
def scan(
    scanners: NDArray[np.void],
    text: Text,
    places: Integers,
    columns: Integers,
    enveloped: bool,
    rows: Rows,
    tokens: Tokens,
) -> int:
    """Fill in rows and tokens until they or the records run out, and return how many records were taken.

    `places` says where the first key, value and headers are in the text.
    `columns` has a row for each record: the lengths of its key, value and headers, its timestamp and its
    offset, and 1 if it is a PCM chunk.
    """
    scanner = scanners[0]
    lexer = scanner.lexer
    key_at, value_at, headers_at = places[0], places[1], places[2]
    lexer.count, total, shape = 0, 0, UNSHAPED
    for index in range(len(rows)):
        row, first = rows[index], lexer.count
        key, length, headers = columns[index, 0], columns[index, 1], columns[index, 2]
        row.size = max(key, 0) + max(length, 0) + max(headers, 0)
        row.start, row.length, row.offset, row.token = value_at, length, columns[index, 4], first
        total += row.size
        needed = ENVELOPE + 1 + min(TOKENS_A_BYTE * (length + 1), MAX_RECORD_TOKENS)
        if index > 0 and (first + needed > len(tokens) or total > MAX_TEXT):
            return index
        if enveloped:
            set_number(tokens[first], columns[index, 3], forms.TIME)
            set_text(tokens[first + KEY], key_at, key)
            set_text(tokens[first + HEADERS], headers_at, headers)
            first += ENVELOPE
        lexer.count, lexer.limit = first, min(first + MAX_RECORD_TOKENS, len(tokens))
        if length > 0 and not columns[index, 5] and _cut(lexer, text, tokens, row.start, row.start + length):
            shape = _number(scanner.shapes, lexer, shape)
        else:
            shape = UNSHAPED
        lexer.count = max(lexer.count, first + 1) if shape != UNSHAPED else first + 1
        row.shape, row.end = shape, lexer.count
        key_at += max(key, 0)
        value_at += max(length, 0)
        headers_at += max(headers, 0)
    return len(rows)


@inline
def set_text(token: Token, start: int, length: int) -> None:
    """Make `token` the text at `start`, or nothing if `length` is -1."""
    token.kind, token.start, token.length = TEXT if length >= 0 else NULL, start, length


@inline
def set_number(token: Token, number: int, form: int) -> None:
    """Make `token` a whole `number` in this `form`."""
    token.kind, token.form = DECIMAL, form
    token.free = token.places = token.width = 0
    token.number, token.exponent = stripped(number, 0)


@inline
def _cut(lexer: lex.Lexer, text: Text, tokens: Tokens, start: int, end: int) -> bool:
    """Cut a value into a shape and tokens, and say whether that is worth doing."""
    last = end
    while last > start and chars.class_of(text, last - 1) == chars.NEWLINE:
        last -= 1
    found = 0
    for at in range(start, last):
        found |= chars.class_of(text, at)
    if found & chars.CONTROL:
        return False
    lexer.size, lexer.done, lexer.failed, first = 0, start, False, lexer.count
    if last - start > 3 and read_word(text, start) >> np.uint64(40) == np.uint64(_BYTE_ORDER_MARK):
        start += 3
    confidence = tokenize(lexer, text, tokens, start, last, found)
    lex.flush(lexer, text, end)
    if lexer.failed:
        return False
    numbers = filled = 0
    for index in range(first, lexer.count):
        numbers += _parse(text, tokens[index])
        filled += tokens[index].length >= 0
    if confidence == lex.DOUBTFUL:
        return numbers > 0 and 3 * numbers >= filled
    return confidence == lex.SURE or numbers > 0 or (filled >= 3 and end - start <= _SHORT_TEXT * filled)


@inline
def _parse(text: Text, token: Token) -> bool:
    start, end = token.start, token.start + token.length
    at = chars.skip(text, start, min(end, start + forms.PAD), chars.BLANK)
    if at < end and (parse_number(text, at, end, token) or parse_time(text, at, end, token)):
        token.kind = DECIMAL
        token.form |= at - start << forms.PAD_AT
        return True
    token.kind = TEXT if token.length >= 0 else NULL
    return False


@inline
def _number(shapes: Strings, lexer: lex.Lexer, previous: int) -> int:
    """Find the number of the lexer's shape, or give it one."""
    if previous >= 0 and holds(shapes, previous, lexer.shape, 0, lexer.size):
        return previous
    hashed = hash_text(lexer.shape, 0, lexer.size)
    shape = find(shapes.index, hashed)
    if shape >= 0:
        return shape if holds(shapes, shape, lexer.shape, 0, lexer.size) else UNSHAPED
    if shapes.count == MAX_SHAPES or shapes.bounds[shapes.count] > MAX_SHAPE_BYTES:
        return UNSHAPED
    append(shapes, lexer.shape, 0, lexer.size)
    return add(shapes.index, hashed)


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
        self._columns = np.array([*lengths, batch.timestamps, batch.offsets, is_chunk], np.int64).T.copy()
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
