"""Reads binary numbers and strings into tokens. One that its spelling would not print back stays text."""

import numpy as np

from streamcode.codec.grids import floats
from streamcode.codec.records.limits import MAX_EXPONENT
from streamcode.codec.records.memory import equal, peek, swapped, wide
from streamcode.codec.records.syntaxes import forms, roles, spellings
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.decimals import SAFE_DIGITS, count_digits, stripped, to_decimal
from streamcode.codec.records.tokens import DECIMAL, TEXT, Text, Token, Tokens
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import exponent, nearest, read_word

_LONGEST_VARINT = 10
_UNIQUE_SINGLES, _UNIQUE_DOUBLES = 10**6, 10**SAFE_DIGITS  # below these, no two decimals are one float
_MOST_DAYS = 1 << 40
_FIFTH = pow(5, -1, 1 << 64) - (1 << 64)  # multiplying a word by this divides it by 5, if that is exact
_FULL_WORD = 9.2e18


@inline
def read_varint(text: Text, at: int, end: int) -> tuple[int, int]:
    """Return a varint and where it ends: -1 if it is cut, too long, or longer than it need be."""
    if 0 <= at < end and peek(text, at) < 128:
        return peek(text, at), at + 1
    number = 0
    for index in range(min(end - at, _LONGEST_VARINT) * (at >= 0)):
        byte = peek(text, at + index)
        number |= (byte & 127) << 7 * index
        if byte < 128:
            sound = byte > 0 and (byte == 1 or index < _LONGEST_VARINT - 1)
            return number, at + index + 1 if sound else -1
    return 0, -1


@inline
def read_fixed(text: Text, at: int, width: int, big: bool) -> int:
    """Read a signed integer of 1 to 8 bytes."""
    word = read_word(text, at)
    return int(np.int64(word if big else swapped(word) << np.uint64(64 - 8 * width)) >> 64 - 8 * width)


@inline
def unsigned(number: int, width: int) -> int:
    return number & (1 << 8 * width) - 1 if width < 8 else number


@inline
def set_integer(token: Token, number: int) -> None:
    """Make `token` the decimal that its spelling writes as `number`."""
    meaning = token.spelling & spellings.MEANING
    token.kind = TEXT if number < 0 and token.spelling & spellings.UNSIGNED else DECIMAL
    if meaning == spellings.DAYS:
        token.kind = token.kind if -_MOST_DAYS < number < _MOST_DAYS else TEXT
        number *= spellings.DAY
    token.form = forms.TIME * ((meaning == spellings.TIME) | (meaning == spellings.DAYS))
    token.free = token.places = token.width = 0
    token.number, token.exponent = stripped(number, -(token.spelling >> spellings.SCALE_AT & spellings.SCALE))


@inline
def _set_float(node: lex.Node, token: Token, bits: int, width: int) -> None:
    """Make `token` the shortest decimal that gives these `bits` back, if there is one."""
    if width < 8:
        bits = floats.widen(bits, floats.FLOAT32 if width == 4 else floats.FLOAT16)
    value = floats.value_of(bits)
    token.kind, token.form = DECIMAL, forms.MINUS_ZERO * (bits == -(1 << 63))
    token.free, token.places, token.width = forms.MINUS_ZERO * (value != 0), 0, 0
    places = wide(node.places)
    number = nearest(value * floats.TENS[places])
    near = number / floats.TENS[places]
    if (floats.single(near) if width == 4 else near) == value and abs(number) < (
        _UNIQUE_SINGLES if width == 4 else _UNIQUE_DOUBLES
    ):
        token.number, token.exponent = stripped(number, -places)
    else:
        _search_decimal(token, value, width)
        node.places = max(0, min(-token.exponent, floats.MOST_PLACES))


@noinline
def _search_decimal(token: Token, value: float, width: int) -> None:
    usual = -20 < exponent(value) < 45
    near = floats.shortest(value) if usual and width == 4 else value
    if usual:  # most are short decimals, which plain floats can find
        places = SAFE_DIGITS - 1 - floats.decade(near)
        token.number, token.exponent = stripped(nearest(floats.shifted(near, places)), -places)
        if spellings.value_of_token(token, token.spelling) == value:
            return
    token.number, token.exponent = to_decimal(value, 0)
    in_reach = -MAX_EXPONENT <= token.exponent <= MAX_EXPONENT - count_digits(token.number)
    if not in_reach or spellings.value_of_token(token, token.spelling) != value:
        token.kind = TEXT


@noinline
def mark_number(
    lexer: lex.Lexer, text: Text, tokens: Tokens, at: int, end: int, field: int, role: int, spelling: int
) -> int:
    """Mark a varint or a number of fixed width at `at`, which must stop by `end`. Return where it does."""
    kind, width, number = spelling & spellings.KIND, spellings.width_of(spelling), 0
    stop = at + width
    if kind <= spellings.ZIGZAG:
        number, stop = read_varint(text, at, end)
    if not at < stop <= end:
        lexer.failed = True
        return end
    token = lex.mark(lexer, tokens, at, stop, field, role, spelling)
    if kind <= spellings.ZIGZAG:
        set_integer(token, spellings.unzigzag(number) if kind == spellings.ZIGZAG else number)
        return stop
    big = (kind == spellings.BIG) | (kind == spellings.FLOAT_BIG)
    number = read_fixed(text, max(at, stop - 8), min(width, 8), big)
    if spellings.is_float(spelling):
        _set_float(lexer.nodes[field], token, number, width)
    elif width > 8:
        set_big_endian(lexer, text, token)
    else:
        set_integer(token, unsigned(number, width) if spelling & spellings.UNSIGNED else number)
    return stop


@noinline
def set_if_exact(lexer: lex.Lexer, text: Text, token: Token, number: int) -> None:
    """Make `token` a whole `number` if its spelling then prints its bytes, and otherwise text."""
    length = spellings.put_integer(lexer.scratch, 0, number, token.spelling)
    if length == token.length and equal(lexer.scratch, 0, text, token.start, length):
        set_integer(token, number)
    else:
        token.kind = TEXT


@noinline
def set_big_endian(lexer: lex.Lexer, text: Text, token: Token) -> None:
    """Make `token` the two's complement in its bytes, which may outgrow a word if it ends in enough zeros."""
    start, length = token.start, wide(token.length)
    number = read_fixed(text, start + max(length - 8, 0), max(1, min(length, 8)), True)
    set_if_exact(lexer, text, token, number)
    if token.kind == DECIMAL or not 8 < length <= spellings.WIDTH:
        return
    high, power = read_fixed(text, start + max(length - 16, 0), min(length - 8, 8), True), 0
    size = high * 2.0**64 + number + 2.0**64 * (number < 0)
    while abs(size) > _FULL_WORD:
        number, high = (number >> 1 & (1 << 63) - 1) | high << 63, high >> 1
        size, power = size / 10, power + 1
    for _ in range(power):
        number *= _FIFTH
    printed = spellings.put_wide(lexer.scratch, 0, number, power, token.spelling)
    if power and printed == length and equal(lexer.scratch, 0, text, start, length):
        set_integer(token, number)
        token.exponent += power


@noinline
def share_float_widths(lexer: lex.Lexer, text: Text, token: Token) -> None:
    """Give one slot to a field whose CBOR floats are each as narrow as they can be."""
    node, width = lexer.nodes[token.field], wide(token.length)
    node.widths |= width
    if node.widths == width or token.kind != DECIMAL:
        return
    bits, own = read_fixed(text, token.start, width, True), token.spelling
    if width < 8:
        bits = floats.widen(bits, floats.FLOAT32 if width == 4 else floats.FLOAT16)
    if spellings.narrowest(bits) == width:
        widest = 8 if node.widths & 8 else 4
        token.spelling = spellings.CBOR_FLOAT | widest << spellings.WIDTH_AT
        _set_float(node, token, bits if widest == 8 else floats.shorten(bits, floats.FLOAT32), widest)
        if token.kind == DECIMAL:
            lex.take_prefix(token, 1)
        else:
            token.spelling = own


@noinline
def mark_prefixed(
    lexer: lex.Lexer, tokens: Tokens, head: int, start: int, end: int, field: int, role: int, spelling: int
) -> Token:
    """Mark a string, or the start of a scope, after the prefix at `head` that `spelling` writes."""
    token = lex.mark(lexer, tokens, start, end, field, role, spelling)
    lex.take_prefix(token, start - head)
    if spelling & spellings.MEANING == spellings.BYTES or (role != roles.VALUE and role != roles.CLOCK):
        token.kind = TEXT
    return token
