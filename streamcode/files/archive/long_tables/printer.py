"""Turns a payload of columns back into its text."""

from enum import IntEnum
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamcode.codec.decoder import Decoder
from streamcode.codec.frames import MAX_PART_BYTES, Frame, parse
from streamcode.codec.grids.floats import value_of
from streamcode.codec.payload import MAX_VALUES
from streamcode.codec.records.batch import Integers
from streamcode.codec.records.fields.styles import within
from streamcode.codec.records.limits import MAX_EXPONENT
from streamcode.codec.records.memory import copy_over, wide
from streamcode.codec.records.syntaxes import forms
from streamcode.codec.records.syntaxes.decimals import MAX_DIGITS, stripped, to_decimal
from streamcode.codec.records.syntaxes.numbers import print_number
from streamcode.codec.records.syntaxes.times import print_time
from streamcode.codec.records.tokens import SLACK, Text, Token, Tokens
from streamcode.codec.wire import Cursor
from streamcode.errors import DamagedError, DataError, StreamError
from streamcode.files.archive import text_fallback
from streamcode.files.archive.long_tables.glimpse import MOST_COLUMNS
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.structs import Struct

MOST_PLACES = 18
MOST_DESCRIPTION_BYTES = 1 << 23  # its styles take some forty times that in memory
LITERAL = -1  # the form of a style that prints no sample
DIGITS_AT = 31  # above the bits of a decimal's form are a float's significant digits, or 0 for the fewest


class Kind(IntEnum):
    """What a column's samples are."""

    TEXT = 0  # it has none
    INTEGER = 1
    FLOAT = 2


class Column(msgspec.Struct, array_like=True):
    """A style is the same place in `forms`, `befores` and `afters`."""

    kind: Kind
    places: Annotated[
        int, msgspec.Meta(ge=0, le=MOST_PLACES)
    ]  # of an integer's digits, those after the point
    missing: bytes  # the cell that a NaN stands for
    forms: list[Annotated[int, msgspec.Meta(ge=LITERAL, lt=MAX_DIGITS + 1 << DIGITS_AT)]]
    befores: list[bytes]
    afters: list[bytes]

    @property
    def dtypes(self) -> list[type]:
        """Those of its channels."""
        samples: list[type] = [np.float64 if self.kind == Kind.FLOAT else np.int64]
        return samples * (self.kind != Kind.TEXT) + [np.int32] * (len(self.forms) > 1)


class Description(msgspec.Struct, array_like=True):
    """All of a table's text but its samples."""

    size: Annotated[int, msgspec.Meta(ge=0, le=MAX_PART_BYTES)]  # of the rows
    head: bytes
    columns: Annotated[list[Column], msgspec.Meta(min_length=1, max_length=MOST_COLUMNS)]


class _Style(Struct):
    """The text before a sample lies from `start` to `middle`, and that after it from there to `end`."""

    form: int
    start: int
    middle: int
    end: int
    places: int
    missing: int  # the style of a NaN, or 0 if the sample is no float


@bare_kernel
def _print_cells(
    styles: NDArray[Any], texts: Text, chosen: Integers, samples: Integers, tokens: Tokens, out: Text
) -> int:
    """Print each of `samples` in its `chosen` style. Return the bytes, or -1 if `out` is too short."""
    token, at, limit = tokens[0], 0, len(out) - 2 * SLACK
    for cell in range(len(samples)):
        style, sample = styles[chosen[cell]], samples[cell]
        if style.missing and style.form != LITERAL and np.isnan(value_of(sample)):
            style = styles[style.missing]
        if at + style.end - style.start > limit:
            return -1
        copy_over(out, at, texts, style.start, style.middle - style.start)
        at += style.middle - style.start
        if style.form != LITERAL:
            if style.missing:
                number, power = to_decimal(value_of(sample), wide(style.form >> DIGITS_AT))
            else:
                number, power = stripped(sample, -style.places)
            token.number, token.exponent = number, within(power, MAX_EXPONENT)
            token.form = style.form & (1 << DIGITS_AT) - 1
            at = print_time(out, at, token) if token.form & forms.TIME else print_number(out, at, token)
        copy_over(out, at, texts, style.middle, style.end - style.middle)
        at += style.end - style.middle
    return at


def spell(description: Description, channels: list[NDArray[Any]]) -> bytes | None:
    """Print a table, unless its parts disagree. `channels` are each column's samples and styles, if any."""
    columns, rest, rows = description.columns, iter(channels), len(channels[0])
    dtypes = [dtype for column in columns for dtype in column.dtypes]
    if rows * len(columns) > MAX_VALUES or [channel.dtype for channel in channels] != dtypes:
        return None
    chosen, samples = np.zeros((2, rows, len(columns)), np.int64)
    styles, texts = list[tuple[int, ...]](), bytearray()
    for index, column in enumerate(columns):
        if column.kind != Kind.TEXT:
            samples[:, index] = next(rest).view(np.int64)
        own = next(rest) if len(column.forms) > 1 else np.zeros(rows, np.int32)
        if not 0 <= own.min() <= own.max() < len(column.forms):
            return None
        chosen[:, index] = own + len(styles)
        missing = len(styles) + len(column.forms) if column.kind == Kind.FLOAT else 0
        given = zip(column.forms, column.befores, column.afters, strict=True)
        for form, before, after in (*given, (LITERAL, column.missing, b"")):
            start = len(texts)
            texts += before + after
            styles.append((form, start, start + len(before), len(texts), column.places, missing))
    out = np.empty(description.size + 2 * SLACK, np.uint8)
    spelling = np.array(styles, _Style.dtype), np.frombuffer(texts + bytes(SLACK), np.uint8)
    end = _print_cells(*spelling, chosen.ravel(), samples.ravel(), np.zeros(1, Token.dtype), out)
    return description.head + out[:end].data if end == description.size else None


def read_columns(payload: memoryview) -> bytes:
    """Return the text of a payload of columns, which starts with its method."""
    try:
        cursor = Cursor(payload, 1)
        plain, frame = text_fallback.expand(cursor.sized()), parse(rest := cursor.rest(), 0)
        if len(plain) <= MOST_DESCRIPTION_BYTES and isinstance(frame, Frame) and frame.size == len(rest):
            description, table = msgspec.msgpack.decode(plain, type=Description), Decoder().decode(frame)
            if isinstance(table, dict) and table and (text := spell(description, list(table.values()))):
                return text
    except (StreamError, DataError, msgspec.MsgspecError, ValueError):
        pass
    raise DamagedError("a frame is damaged: its columns cannot be read")
