"""Numbers from text to tokens and back, in any usual spelling."""

import numpy as np

from streamcode.codec.records.limits import MAX_EXPONENT
from streamcode.codec.records.memory import peek
from streamcode.codec.records.syntaxes import chars, forms
from streamcode.codec.records.syntaxes.chars import DASH, ZERO, is_digit, is_sign, put, put_digits
from streamcode.codec.records.syntaxes.decimals import MAX_NUMBER, POWERS, count_digits, stripped
from streamcode.codec.records.tokens import Text, Token
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import read_word
from streamcode.kernels.structs import make_room

_SMALL_E, _LARGE_E = b"eE"
_BYTES = 0x0101010101010101

# The bits of a form that only numbers have.
_PLUS, _SCIENTIFIC = 1 << 16, 1 << 18
_CAPITAL, _EXPONENT_PLUS, _TWO_DIGITS, _THREE_DIGITS = (1 << n for n in range(19, 23))
_LEAD_AT, _LEAD = 23, 31  # scientific: the significant digits before the point


@inline
def _are_digits(bits: int) -> bool:
    """Are all 8 bytes digits? Their upper halves must then be 3, also after adding 6 to each."""
    return bool((bits ^ ZERO * _BYTES | bits + 6 * _BYTES ^ ZERO * _BYTES) & ~(15 * _BYTES) == 0)


@inline
def _read_eight(word: int) -> int:
    """Read 8 digits at once, by joining neighbours into pairs, fours and the whole (SWAR)."""
    bits = word & 15 * _BYTES
    bits = (bits >> 8 & 0x00FF00FF00FF00FF) * 10 + (bits & 0x00FF00FF00FF00FF)
    bits = (bits >> 16 & 0x0000FFFF0000FFFF) * 100 + (bits & 0x0000FFFF0000FFFF)
    return (bits >> 32) * 10_000 + (bits & 0xFFFFFFFF)


@inline
def parse_number(text: Text, at: int, end: int, token: Token) -> bool:
    """Fill in `token` from `text[at:end]`, if `print_number` can spell it just as the text does."""
    sign = peek(text, at)
    at += is_sign(sign)
    first, point = at, -1
    number = dropped = 0
    word = int(np.int64(read_word(text, at)))
    if end - at >= 8 and _are_digits(word):  # as in a clock
        number, at = _read_eight(word), at + 8
    while at < end:
        byte = peek(text, at)
        if not is_digit(byte):
            if point >= 0 or (byte != chars.POINT and byte != chars.COMMA_SIGN):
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
    if at == first or point == at - 1 or width > forms.WIDTH or places > forms.PLACES:
        return False

    padded = peek(text, first) == ZERO or width == 0
    form = (width if padded else 1) << forms.WIDTH_AT
    if places > 0:
        form |= (peek(text, point) == chars.COMMA_SIGN) * forms.COMMA
        form |= (peek(text, at - 1) == ZERO) * places << forms.PLACES_AT
    form |= (sign == chars.PLUS) * _PLUS | (sign == DASH and number == 0) * forms.MINUS_ZERO
    token.free = (places == 0) * forms.COMMA | (sign == DASH) * _PLUS | (number != 0) * forms.MINUS_ZERO
    token.form, token.places, token.width = form, places, width
    number, power = stripped(number, dropped - places)
    token.number, token.exponent = -number if sign == DASH else number, power
    return at == end or _parse_exponent(text, at, end, token)


@noinline
def _parse_exponent(text: Text, at: int, end: int, token: Token) -> bool:
    letter, sign = peek(text, at), peek(text, at + 1)
    first = at + 1 + (is_sign(sign))
    if letter | 32 != _SMALL_E or not 1 <= end - first <= 3:
        return False
    size = chars.read_digits(text, first, end - first)
    lead = count_digits(token.number) + token.exponent
    if size < 0 or lead < 0 or (sign == DASH and size == 0) or (token.number == 0 and size > 0):
        return False
    form = _SCIENTIFIC | lead << _LEAD_AT
    form |= (letter == _LARGE_E) * _CAPITAL | (sign == chars.PLUS) * _EXPONENT_PLUS
    form |= (end - first >= 2 and size < 10) * _TWO_DIGITS | (end - first == 3 and size < 100) * _THREE_DIGITS
    token.form |= form
    token.free |= (sign == DASH) * _EXPONENT_PLUS | (size >= 10) * _TWO_DIGITS | (size >= 100) * _THREE_DIGITS
    token.exponent += -size if sign == DASH else size
    return -MAX_EXPONENT <= token.exponent <= MAX_EXPONENT - count_digits(token.number)


@inline
def print_number(out: Text, at: int, token: Token) -> int:
    """Write `token` to `out` at `at`, and return where it ends."""
    form, number, power = token.form, abs(token.number), token.exponent
    if token.number < 0 or (number == 0 and form & forms.MINUS_ZERO):
        at = put(out, at, DASH)
    elif form & _PLUS:
        at = put(out, at, chars.PLUS)
    count = count_digits(number)
    shown = count + power - (form >> _LEAD_AT & _LEAD) if form & _SCIENTIFIC and number else 0
    power -= shown
    places = max(-power, form >> forms.PLACES_AT & forms.PLACES)
    width = max(count + power, form >> forms.WIDTH_AT & forms.WIDTH)
    point = chars.COMMA_SIGN if form & forms.COMMA else chars.POINT
    if width + places <= 8:
        digits = chars.eight_digits(number * POWERS[np.uint64(min(places + power, 8))])
        chars.put_last(out, at, digits, width + places)
        end = chars.put_last(out, put(out, at + width, point), digits, places) - (places == 0)
    else:
        end = put_digits(out, at, number, width - power)
        if places + power > 0:
            end = put_digits(out, end, 0, places + power)
        if places > 0:
            make_room(out, end - places, places)
            end = put(out, end - places, point) + places
    if form & _SCIENTIFIC:
        end = put(out, end, _LARGE_E if form & _CAPITAL else _SMALL_E)
        if shown < 0 or form & _EXPONENT_PLUS:
            end = put(out, end, DASH if shown < 0 else chars.PLUS)
        least = 3 if form & _THREE_DIGITS else 2 if form & _TWO_DIGITS else 1
        end = put_digits(out, end, abs(shown), max(count_digits(shown), least))
    return end
