"""How a slot spells its token in bytes: varints, fixed integers and floats, and prefixes that give a length.

A slot's spelling is one integer. Its parts lie at the `_AT` bits, and the constants here are already in
place. A text token is always printed as it is, so a number that its spelling would not give back can stay
text.
"""

import numpy as np

from streamcode.codec.grids.floats import FLOAT16, FLOAT32, bits_of, shorten, single, widen
from streamcode.codec.records.syntaxes import forms
from streamcode.codec.records.syntaxes.chars import put
from streamcode.codec.records.syntaxes.decimals import MAX_DIGITS, count_digits, shifted, to_float
from streamcode.codec.records.tokens import Text, Token
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length

# How a decimal is written.
KIND = 15
DIGITS, VARINT, ZIGZAG, LITTLE, BIG, FLOAT_LITTLE, FLOAT_BIG = range(7)
MSGPACK_INT, MSGPACK_TIME, CBOR_INT, TIMESTAMP, SHORTEST_BIG, WRAPPED, CBOR_FLOAT = range(7, 14)

WIDTH_AT, WIDTH = 4, 31  # in bytes

# What goes in front of a token or a scope: its length in bytes or, from ZIGZAG_COUNT on, its count of items.
PREFIX = 15 << 9
VARINT_SIZE, ZIGZAG_SIZE, MSGPACK_TEXT, MSGPACK_BYTES, CBOR_BYTES, CBOR_TEXT = (n << 9 for n in range(1, 7))
ZIGZAG_COUNT, MSGPACK_ARRAY, MSGPACK_MAP, CBOR_ARRAY, CBOR_MAP = (n << 9 for n in range(7, 12))

SCALE_AT, SCALE = 13, 31  # the integer that is written is the decimal times ten to this

# What a token stands for, if not a plain number or text.
MEANING = 7 << 18
BOOLEAN, SYMBOL, TIME, DAYS, BYTES = (n << 18 for n in range(1, 6))

UNSIGNED, IN_HEADERS = 1 << 21, 1 << 22

# Of a scope: it has a label, which starts a series, or names fields. It shares its parent's row of channels.
# Its models are found by the label alone.
LABELLED, SERIES, NAMING, JOINED, DETACHED = (1 << n for n in range(23, 28))
UNPLACED = 1 << 28  # of a record's end: its series or time could not be read
LISTED = UNPLACED  # of a token: it is an element of an array

TAG_AT = 29  # Protobuf's tag, if it is written only with a value that is not zero
LIMIT = 1 << 61

DAY, BILLION = 86400, 10**9
WIDE_BYTES = 16  # of the widest shortest integer, which holds 38 digits
_STRIDE = 16  # a byte times ten to this fits in a word


@inline
def width_of(spelling: int) -> int:
    return spelling >> WIDTH_AT & WIDTH


@inline
def is_float(spelling: int) -> bool:
    return FLOAT_LITTLE <= spelling & KIND <= FLOAT_BIG or spelling & KIND == CBOR_FLOAT


@inline
def zigzag(number: int) -> int:
    return number << 1 ^ number >> 63


@inline
def unzigzag(number: int) -> int:
    return (number >> 1 & (1 << 63) - 1) ^ -(number & 1)


@inline
def value_of_token(token: Token, spelling: int) -> float:
    """The float that a decimal stands for in a slot of this `spelling`."""
    value = to_float(token.number, token.exponent)
    return single(value) if is_float(spelling) and width_of(spelling) == 4 else value


@noinline
def put_varint(out: Text, at: int, number: int) -> int:
    """Write `number` to `out` at `at`, and return where it ends, as do all the steps below."""
    while number >> 7 != 0:
        at, number = put(out, at, number & 127 | 128), number >> 7 & (1 << 57) - 1
    return put(out, at, number)


@noinline
def _put_fixed(out: Text, at: int, number: int, width: int, big: bool) -> int:
    for index in range(width):
        out[np.uint64(at + (width - 1 - index if big else index))] = number >> min(8 * index, 63) & 255
    return at + width


@noinline
def _put_headed(out: Text, at: int, head: int, bits: int, number: int) -> int:
    """Write a number of so many `bits` in 1, 2, 4 or 8 bytes, after `head` plus 0, 1, 2 or 3."""
    size = (bits > 8) + (bits > 16) + (bits > 32)
    return _put_fixed(out, put(out, at, head + size), number, 1 << size, True)


@inline
def _put_cbor(out: Text, at: int, major: int, number: int) -> int:
    if number < 24:
        return put(out, at, major << 5 | number)
    return _put_headed(out, at, major << 5 | 24, bit_length(number), number)


@noinline
def put_prefix(out: Text, at: int, prefix: int, count: int) -> int:
    """Write a length or a `count` in the shortest way that `prefix` allows."""
    if prefix == VARINT_SIZE:
        return put_varint(out, at, count)
    if (prefix == ZIGZAG_SIZE) | (prefix == ZIGZAG_COUNT):
        return put_varint(out, at, 2 * count)
    if prefix == MSGPACK_TEXT and count < 32:
        return put(out, at, 0xA0 | count)
    if prefix <= MSGPACK_BYTES:
        return _put_headed(out, at, 0xD9 if prefix == MSGPACK_TEXT else 0xC4, bit_length(count), count)
    if prefix <= CBOR_TEXT:
        return _put_cbor(out, at, 2 + (prefix == CBOR_TEXT), count)
    if prefix >= CBOR_ARRAY:
        return _put_cbor(out, at, 4 + (prefix != CBOR_ARRAY), count)
    if count < 16:
        return put(out, at, (0x90 if prefix == MSGPACK_ARRAY else 0x80) | count)
    return _put_headed(out, at, 0xDB if prefix == MSGPACK_ARRAY else 0xDD, max(bit_length(count), 9), count)


@noinline
def put_integer(out: Text, at: int, number: int, spelling: int) -> int:
    """Write a whole `number` as the kind of `spelling` says."""
    kind, width = spelling & KIND, width_of(spelling)
    if kind <= ZIGZAG:
        return put_varint(out, at, zigzag(number) if kind == ZIGZAG else number)
    if kind <= FLOAT_BIG:
        return _put_fixed(out, at, number, width, (kind == BIG) | (kind == FLOAT_BIG))
    signed_bits = bit_length(~number if number < 0 else number) + 1
    if kind == MSGPACK_INT:
        if -32 <= number < 128:
            return put(out, at, number & 255)
        return _put_headed(out, at, 0xD0 if number < 0 else 0xCC, signed_bits - (number > 0), number)
    if kind == CBOR_INT:
        return _put_cbor(out, at, int(number < 0), ~number if number < 0 else number)
    if kind == SHORTEST_BIG:
        return _put_fixed(out, at, number, signed_bits + 7 >> 3, True)
    if kind == WRAPPED:
        return put_varint(out, at, number & (1 << 8 * (width & 7)) - 1)
    seconds, nanoseconds = divmod(number, BILLION)
    if kind == MSGPACK_TIME:
        return _put_fixed(out, at, nanoseconds << 34 | seconds, 8, True)
    if seconds != 0:
        at = put_varint(out, put(out, at, 8), seconds)
    return put_varint(out, put(out, at, 16), nanoseconds) if nanoseconds else at


@noinline
def narrowest(bits: int) -> int:
    """The bytes of the narrowest float that holds the float64 with these `bits`."""
    if widen(shorten(bits, FLOAT32), FLOAT32) != bits:
        return 8
    return 2 if widen(shorten(bits, FLOAT16), FLOAT16) == bits else 4


@noinline
def put_wide(out: Text, at: int, number: int, power: int, spelling: int) -> int:
    """Write `number` times ten to the `power`, which may outgrow a word, in big-endian two's complement."""
    is_shortest = spelling & KIND == SHORTEST_BIG
    end = _put_fixed(out, at, number, WIDE_BYTES if is_shortest else width_of(spelling), True)
    while power > 0:
        factor, carry, power = shifted(1, min(power, _STRIDE)), 0, power - _STRIDE
        for place in range(end - 1, at - 1, -1):
            carry += factor * np.int64(out[place])  # type: ignore[assignment]
            out[place], carry = carry & 255, carry >> 8
    start = at
    while is_shortest and start < end - 1 and out[start] == 255 * (out[start + 1] > 127):
        start += 1
    for place in range(start, end):
        at = put(out, at, np.int64(out[place]))  # type: ignore[arg-type]
    return at


@noinline
def put_binary(out: Text, at: int, token: Token, spelling: int) -> int:
    """Write a decimal `token` in a `spelling` whose kind is not DIGITS."""
    kind, power = spelling & KIND, token.exponent + (spelling >> SCALE_AT & SCALE)
    if is_float(spelling):
        number, width = bits_of(value_of_token(token, spelling)), width_of(spelling)
        if token.number == 0 and token.form & forms.MINUS_ZERO:
            number = -(1 << 63)
        if kind == CBOR_FLOAT:
            width = narrowest(number)
            at, spelling = put(out, at, 0xF9 + (width >> 2)), FLOAT_BIG | width << WIDTH_AT
        if width != 8:
            number = shorten(number, FLOAT32 if width == 4 else FLOAT16)
    elif (kind in (BIG, SHORTEST_BIG)) and power > 0 and count_digits(token.number) + power >= MAX_DIGITS:
        return put_wide(out, at, token.number, power, spelling)
    else:
        number = shifted(token.number, power)
        if spelling & MEANING == DAYS:
            number //= DAY
    if spelling >> TAG_AT:
        if number == 0:
            return at
        at = put_varint(out, at, spelling >> TAG_AT)
    return put_integer(out, at, number, spelling)
