"""Numbers from text to tokens and back, in any usual spelling."""

import numpy as np

from streamcode.codec.records.memory import peek
from streamcode.codec.records.syntaxes.decimals import MAX_NUMBER, count_digits, stripped
from streamcode.codec.records.tokens import (
    COMMA,
    MAX_EXPONENT,
    PLACES,
    PLACES_AT,
    WIDTH,
    WIDTH_AT,
    Text,
    Token,
)
from streamcode.kernels.jit import inline, noinline

ZERO, POINT, DASH, PLUS_SIGN, COMMA_SIGN, SMALL_E, LARGE_E = b"0.-+,eE"

# The bits of a form that only numbers have.
_PLUS, _MINUS_ZERO, _SCIENTIFIC, _CAPITAL, _EXPONENT_PLUS, _TWO_DIGITS, _THREE_DIGITS = (
    1 << n for n in range(16, 23)
)
_LEAD_AT, _LEAD = 23, 31  # scientific: the significant digits before the point


@inline
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= ZERO + 9


@inline
def is_sign(byte: int) -> bool:
    return (byte == DASH) | (byte == PLUS_SIGN)


@inline
def parse_number(text: Text, at: int, end: int, token: Token) -> bool:
    """Fill in a token, if `print_number` can spell it just as the text does."""
    sign = peek(text, at)
    at += is_sign(sign)
    first, point = at, -1
    number = dropped = 0
    while at < end:
        byte = peek(text, at)
        if not is_digit(byte):
            if point >= 0 or (byte != POINT and byte != COMMA_SIGN):
                break
            point = at
        elif number < MAX_NUMBER // 10:
            number = number * 10 + (byte - ZERO)
        elif byte == ZERO:
            dropped += 1
        else:
            return False
        at += 1
    width, places = (at - first, 0) if point < 0 else (point - first, at - point - 1)
    if at == first or point == at - 1 or width > WIDTH or places > PLACES:
        return False

    padded = peek(text, first) == ZERO or width == 0
    form = (width if padded else 1) << WIDTH_AT
    if places > 0:
        form |= (peek(text, point) == COMMA_SIGN) * COMMA | (peek(text, at - 1) == ZERO) * places << PLACES_AT
    form |= (sign == PLUS_SIGN) * _PLUS | (sign == DASH and number == 0) * _MINUS_ZERO
    token.free = (places == 0) * COMMA | (sign == DASH) * _PLUS | (number != 0) * _MINUS_ZERO
    token.form, token.places, token.width = form, places, width
    number, power = stripped(number, dropped - places)
    token.number, token.exponent = -number if sign == DASH else number, power
    return at == end or _parse_exponent(text, at, end, token)


@noinline
def _parse_exponent(text: Text, at: int, end: int, token: Token) -> bool:
    letter, sign = peek(text, at), peek(text, at + 1)
    first = at + 1 + (is_sign(sign))
    if letter | 32 != SMALL_E or not 1 <= end - first <= 3:
        return False
    size = read_digits(text, first, end - first)
    lead = count_digits(token.number) + token.exponent
    if size < 0 or lead < 0 or (sign == DASH and size == 0) or (token.number == 0 and size > 0):
        return False
    form = (
        _SCIENTIFIC | (letter == LARGE_E) * _CAPITAL | (sign == PLUS_SIGN) * _EXPONENT_PLUS | lead << _LEAD_AT
    )
    form |= (end - first >= 2 and size < 10) * _TWO_DIGITS | (end - first == 3 and size < 100) * _THREE_DIGITS
    token.form |= form
    token.free |= (sign == DASH) * _EXPONENT_PLUS | (size >= 10) * _TWO_DIGITS | (size >= 100) * _THREE_DIGITS
    token.exponent += -size if sign == DASH else size
    return bool(-MAX_EXPONENT <= token.exponent <= MAX_EXPONENT - count_digits(token.number))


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
    out[np.uint64(at)] = byte
    return at + 1


@noinline
def put_digits(out: Text, at: int, number: int, count: int) -> int:
    """Write the last `count` digits of a number, with zeros in front."""
    rest = np.uint64(number)
    for index in range(at + count - 1, at - 1, -1):
        out[np.uint64(index)] = rest % np.uint64(10) + np.uint64(ZERO)
        rest //= np.uint64(10)
    return at + count


@inline
def print_number(out: Text, at: int, token: Token) -> int:
    """Write a token at `at`, and return where it ends."""
    form, number, power = token.form, abs(token.number), int(token.exponent)
    if token.number < 0 or (number == 0 and form & _MINUS_ZERO):
        at = put(out, at, DASH)
    elif form & _PLUS:
        at = put(out, at, PLUS_SIGN)
    count = count_digits(number)
    shown = count + power - (form >> _LEAD_AT & _LEAD) if form & _SCIENTIFIC and number else 0
    power -= shown
    places = max(-power, form >> PLACES_AT & PLACES)
    width = max(count + power, form >> WIDTH_AT & WIDTH)
    end = put_digits(out, put_digits(out, at, number, width - power), 0, places + power)
    if places > 0:
        for index in range(end, end - places, -1):
            out[index] = out[index - 1]
        out[end - places] = COMMA_SIGN if form & COMMA else POINT
        end += 1
    if form & _SCIENTIFIC:
        end = put(out, end, LARGE_E if form & _CAPITAL else SMALL_E)
        if shown < 0 or form & _EXPONENT_PLUS:
            end = put(out, end, DASH if shown < 0 else PLUS_SIGN)
        least = 3 if form & _THREE_DIGITS else 2 if form & _TWO_DIGITS else 1
        end = put_digits(out, end, abs(shown), max(count_digits(shown), least))
    return end
