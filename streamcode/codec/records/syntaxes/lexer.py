"""Cuts a value into fixed text and tokens.

Whatever is not a token goes into the shape, so a value that is misread still comes back exactly.
"""

from typing import Annotated

import numpy as np

from streamcode.codec.records.memory import copy, equal, peek
from streamcode.codec.records.syntaxes.numbers import is_digit
from streamcode.codec.records.tokens import LOOP, MARKS, MAX_TEMPLATE_BYTES, OPEN, SLACK, Text, Tokens
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.structs import Array, Struct

MAX_DEPTH = 32

_CLASSES = {
    "control": bytes(range(MARKS)),
    "blank": b" ",
    "newline": b"\r\n",
    "tab": b"\t",
    "comma": b",",
    "semicolon": b";",
    "bar": b"|",
    "colon": b":",
    "equals": b"=",
    "bracket": b"[]{}",
    "quote": b'"',
    "apostrophe": b"'",
    "backslash": b"\\",
    "punctuation": b"/:.- ",
}
(
    CONTROL,
    BLANK,
    NEWLINE,
    TAB,
    COMMA,
    SEMICOLON,
    BAR,
    COLON,
    EQUALS,
    BRACKET,
    QUOTE,
    APOSTROPHE,
    BACKSLASH,
    PUNCTUATION,
) = (1 << bit for bit in range(len(_CLASSES)))
WHITE = BLANK | NEWLINE | TAB
_TABLE = np.array(
    [
        sum(1 << bit for bit, members in enumerate(_CLASSES.values()) if byte in members)
        for byte in range(256)
    ],
    np.uint16,
)


# An array being read. A group is a run of elements with one shape, which the shape holds once.
class Level(Struct):
    is_array: bool
    stamp: bool  # the group is one number that looks like a Unix time
    element: int  # where the open element starts in the shape, or -1
    element_at: int  # and in the text
    gap_at: int  # where the element before it ended in the text
    group: int
    group_end: int
    loop: int  # the token that ended the element before


class Lexer(Struct):
    shape: Annotated[Array, np.uint8, MAX_TEMPLATE_BYTES + SLACK]
    size: int
    done: int  # the text before this is in the shape or in a token
    count: int  # the next token
    limit: int
    failed: bool
    levels: Annotated[Array, Level, MAX_DEPTH + 1]


@inline
def class_of(text: Text, at: int) -> int:
    return int(_TABLE[np.uint64(peek(text, at))])


@inline
def seek(text: Text, at: int, end: int, classes: int) -> int:
    """Find the first byte of any of these classes."""
    while at < end and not class_of(text, at) & classes:
        at += 1
    return at


@inline
def skip(text: Text, at: int, end: int, classes: int) -> int:
    while at < end and class_of(text, at) & classes:
        at += 1
    return at


@inline
def seek_unescaped(text: Text, at: int, end: int, classes: int) -> int:
    while True:
        at = seek(text, at, end, classes | BACKSLASH)
        if at >= end or class_of(text, at) != BACKSLASH:
            return min(at, end)
        at += 2


@inline
def flush(lexer: Lexer, text: Text, end: int) -> None:
    """Add the text up to `end` to the shape."""
    length = end - lexer.done
    if length < 0 or lexer.size + length >= MAX_TEMPLATE_BYTES:
        lexer.failed, lexer.size = True, 0
    else:
        copy(lexer.shape, lexer.size, text, lexer.done, length)
        lexer.size += length
    lexer.done = end


@noinline
def slot(lexer: Lexer, text: Text, tokens: Tokens, start: int, end: int, role: int) -> None:
    """Mark a slot in the shape, and note its token's place in the text."""
    flush(lexer, text, start)
    lexer.shape[lexer.size] = role
    lexer.size += 1
    lexer.done = end
    if lexer.count >= lexer.limit:
        lexer.failed = True
    elif role != OPEN:
        token = tokens[lexer.count]
        token.start, token.length = start, -1 if role == LOOP else end - start
        lexer.count += 1


@inline
def enter(level: Level, is_array: bool) -> None:
    level.is_array, level.element, level.group = is_array, -1, -1


@noinline
def open_element(lexer: Lexer, text: Text, tokens: Tokens, level: Level, at: int) -> None:
    level.gap_at, level.element_at = lexer.done, at
    slot(lexer, text, tokens, at, at, OPEN)
    level.element = lexer.size - 1


@noinline
def close_element(lexer: Lexer, text: Text, tokens: Tokens, level: Level, end: int) -> None:
    """End an element, and fold it into the group before if it has the same shape."""
    slot(lexer, text, tokens, end, end, LOOP)
    if lexer.failed:
        return
    size = lexer.size - level.element
    same = level.group >= 0 and level.group_end - level.group == size
    same = same and equal(lexer.shape, level.group, lexer.shape, level.element, size)
    digits = 0
    if level.stamp or not same:
        while level.element_at + digits < end and is_digit(peek(text, level.element_at + digits)):
            digits += 1
    if same and not (level.stamp and digits < 9):
        separator = tokens[level.loop]
        separator.start, separator.length = level.gap_at, level.element_at - level.gap_at
        lexer.size, level.stamp = level.group_end, False
    else:
        level.group, level.group_end, level.stamp = level.element, lexer.size, digits >= 10
    level.element, level.loop = -1, lexer.count - 1
