"""Reads and writes ASCII in kernels. A lookup table gives each byte a bit for each class that it is in.

Steps that search take a `text`, the place `at` to start from, the `end`, and `classes` joined by `|`.
"""

import numpy as np

from streamcode.codec.records.memory import peek
from streamcode.codec.records.tokens import Text
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import write_word

ZERO, POINT, DASH, PLUS, COMMA_SIGN, SLASH, COLON_SIGN, SPACE = b"0.-+,/: "
_TABLE = np.zeros(256, np.uint16)


def _new_class(members: bytes) -> int:
    bit = 1 << int(_TABLE.max()).bit_length()
    _TABLE[list(members)] |= bit
    return bit


CONTROL = _new_class(bytes(range(9)))  # no text has these
UNUSUAL = _new_class(bytes(set(range(9, 32)) - set(b"\t\r\n")))
BLANK, NEWLINE, TAB = map(_new_class, (b" ", b"\r\n", b"\t"))
COMMA, SEMICOLON, BAR, COLON, EQUALS = map(_new_class, (b",", b";", b"|", b":", b"="))
BRACKET, QUOTE, APOSTROPHE, BACKSLASH = map(_new_class, (b"[]{}", b'"', b"'", b"\\"))
PUNCTUATION = _new_class(b"/:.- ")  # between the numbers of a date or time
WHITE = BLANK | NEWLINE | TAB


@inline
def class_of(text: Text, at: int) -> int:
    """Return the classes of the byte at `at`."""
    return int(_TABLE[np.uint64(peek(text, at))])


@inline
def seek(text: Text, at: int, end: int, classes: int) -> int:
    """Find the first byte of any of these classes."""
    while at < end and not class_of(text, at) & classes:
        at += 1
    return at


@inline
def skip(text: Text, at: int, end: int, classes: int) -> int:
    """Find the first byte that is in none of these classes."""
    while at < end and class_of(text, at) & classes:
        at += 1
    return at


@inline
def seek_unescaped(text: Text, at: int, end: int, classes: int) -> int:
    """`seek`, passing over any byte that follows a backslash."""
    while True:
        at = seek(text, at, end, classes | BACKSLASH)
        if at >= end or class_of(text, at) != BACKSLASH:
            return min(at, end)
        at += 2


@inline
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= ZERO + 9


@inline
def is_sign(byte: int) -> bool:
    return (byte == DASH) | (byte == PLUS)


@inline
def read_digits(text: Text, at: int, count: int) -> int:
    """Read exactly so many digits, or give -1."""
    number = 0
    for index in range(at, at + count):
        if not is_digit(peek(text, index)):
            return -1
        number = number * 10 + (peek(text, index) - ZERO)
    return number


@inline
def put(out: Text, at: int, byte: int) -> int:
    """Write a `byte` to `out` at `at`, and return the next place."""
    out[np.uint64(at)] = byte
    return at + 1


@inline
def eight_digits(number: int) -> int:
    """Spell a number below 10**8 in one word, by cutting it into fours, pairs and digits (SWAR)."""
    upper = number * 109951163 >> 40
    fours = upper << 32 | number - 10_000 * upper
    upper = fours * 10486 >> 20 & 0x7F0000007F
    pairs = upper << 16 | fours - 100 * upper
    upper = pairs * 103 >> 10 & 0x000F000F000F000F
    return upper << 8 | pairs - 10 * upper | ZERO * 0x0101010101010101


@inline
def put_last(out: Text, at: int, word: int, count: int) -> int:
    """Write the last `count` bytes of a `word`. Like `put_digits`, it may spoil the 8 bytes after them."""
    write_word(out, at, word << (-8 * count & 63))
    return at + count


@noinline
def put_digits(out: Text, at: int, number: int, count: int) -> int:
    """Write the last `count` digits of a number, which is seen as unsigned, with zeros in front."""
    size, eight = np.uint64(number), np.uint64(10**8)
    for group in range(count - 1 >> 3, -1, -1):
        part = size // eight // eight if group == 2 else size // eight if group == 1 else size
        digits = eight_digits(int(np.int64(part % eight)) * (group < 3))
        at = put_last(out, at, digits, min(count - 8 * group, 8))
        count = 8 * group
    return at
