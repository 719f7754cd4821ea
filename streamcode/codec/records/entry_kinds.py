"""The kinds of a table's entries, and the entry that one token makes: an exact integer, a float or a text."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.grids.floats import FLOAT16, FLOAT32, bits_of, widen
from streamcode.codec.records.batch import Integers
from streamcode.codec.records.coder_state import CoderState, Slot
from streamcode.codec.records.memory import copy_over
from streamcode.codec.records.syntaxes import forms, roles, spellings
from streamcode.codec.records.syntaxes.binary import read_fixed, read_varint
from streamcode.codec.records.syntaxes.chars import put_digits
from streamcode.codec.records.syntaxes.decimals import count_digits, shifted
from streamcode.codec.records.syntaxes.numbers import _SCIENTIFIC, print_number
from streamcode.codec.records.syntaxes.times import UTC_FORM, print_time
from streamcode.codec.records.tokens import (
    DECIMAL,
    Text,
    Token,
)
from streamcode.kernels.jit import inline, noinline

# An entry's kind. A WORD had no quotes, and may spell a number, a truth value or a null. An ESCAPED string
# has a backslash or a quote in it, and a QUOTED_TWICE one was in JSON that was itself in a string.
INTEGER, FLOAT, WORD, STRING, ESCAPED, QUOTED_TWICE, OPAQUE, CHUNK = range(8)
KIND = 15
# Beside the kind, its role: a value, the event time, or the time field of a record that holds no time there.
VALUE, CLOCK, BAD_CLOCK = 16, 32, 48
ROLE = 48
# And flags: it is one of an array's, or it is only the number that the string before it spells.
IN_ARRAY, SPELT = 64, 128

WIDEST_INTEGER = 38  # digits
_QUOTE, _APOSTROPHE, _BACKSLASH = b"\"'\\"
_SIZED = -1
SYMBOL = KIND  # the kind of an enum or a truth value, until Python has put it in words
WIDE = KIND - 1  # likewise, that of the bytes of a decimal with too many digits to be a sample
_TWENTY_DIGITS = 10**19 - (1 << 64)  # as an int64
_SIGN = -(1 << 63)  # of a float's bits
_LAST_SECOND = 253402300800  # of the year 9999


@inline
def add_entries(
    state: CoderState,
    token: Token,
    slot: Slot,
    literals: Text,
    kinds: NDArray[np.uint8],
    values: Integers,
    text: Text,
    bounds: Integers,
    count: int,
    texts: int,
) -> tuple[int, int]:
    """Add a token's entry, or two if it is a number in a string. Return the counts of entries and texts."""
    flags, meaning = (slot.role == roles.VALUE) * VALUE, slot.spelling & spellings.MEANING
    if roles.CLOCKS >> slot.role & 1:
        flags = CLOCK if token.kind == DECIMAL else BAD_CLOCK
    is_float, quotes = spellings.is_float(slot.spelling), _quotes(state, slot)
    if token.kind == DECIMAL and spellings.BOOLEAN <= meaning <= spellings.SYMBOL:
        kinds[count], values[count] = SYMBOL | flags, shifted(token.number, token.exponent)
        return count + 1, texts
    number = token.kind == DECIMAL and not token.form & forms.TIME
    whole = token.exponent >= 0 and not token.form >> forms.PLACES_AT & forms.PLACES
    whole &= not token.form & _SCIENTIFIC
    whole &= not is_float and not slot.spelling >> spellings.SCALE_AT & spellings.SCALE
    digits = count_digits(token.number) + token.exponent
    fits = slot.spelling & spellings.KIND > 0 and shifted(token.number, token.exponent) ^ token.number >= 0
    exact = whole and (digits < 19 or (digits == 19 and (token.exponent == 0 or fits)))
    long = whole and not exact and digits <= WIDEST_INTEGER
    if quotes or long or not number:
        start = bounds[texts]
        kind, end = _spell(state, token, slot, quotes, literals, text, start)
        if is_float and 2 <= end - start <= 8:  # it is no decimal: a NaN, say
            bits = read_fixed(text, start, end - start, slot.spelling & spellings.KIND == spellings.FLOAT_BIG)
            narrow = FLOAT32 if end - start == 4 else FLOAT16
            kinds[count], values[count] = FLOAT | flags, bits if end - start == 8 else widen(bits, narrow)
            return count + 1, texts
        kinds[count], values[count], bounds[texts + 1] = kind | flags, texts, end
        count, texts, flags = count + 1, texts + 1, flags | SPELT
    last = np.uint64(count)
    if number and exact:
        kinds[last] = (CHUNK if slot.role == roles.CHUNK else INTEGER) | flags
        values[last] = shifted(token.number, token.exponent)
    elif number and not long:
        kinds[last], values[last] = FLOAT | flags, bits_of(spellings.value_of_token(token, slot.spelling))
        is_signed = is_float or not slot.spelling & spellings.KIND  # a binary integer has only one zero
        if token.number == 0 and token.form & forms.MINUS_ZERO and is_signed:
            values[last] = _SIGN
    return count + (number and not long), texts


@inline
def _quotes(state: CoderState, slot: Slot) -> int:
    """1 if a slot's fixed text ends in a quote, 2 if that is escaped, and _SIZED for a binary string."""
    if slot.spelling & (spellings.KIND | spellings.PREFIX | spellings.MEANING):
        return _SIZED * (slot.spelling & spellings.KIND == 0)
    end = slot.start + slot.length
    if not slot.length or (state.fixed[end - 1] != _QUOTE and state.fixed[end - 1] != _APOSTROPHE):
        return 0
    return 2 if slot.length > 1 and state.fixed[end - 2] == _BACKSLASH else 1


@noinline
def _spell(
    state: CoderState, token: Token, slot: Slot, quotes: int, literals: Text, out: Text, at: int
) -> tuple[int, int]:
    """Print a token at `at`, and return its kind and its end."""
    if token.kind == DECIMAL:
        if token.form & forms.TIME and slot.spelling & spellings.KIND:
            if abs(shifted(token.number, token.exponent)) >= _LAST_SECOND:
                return WORD, print_number(out, at, token)
            token.form = forms.TIME if slot.spelling & spellings.MEANING == spellings.DAYS else UTC_FORM
        if token.form & forms.TIME:
            return STRING, print_time(out, at, token)
        return STRING if quotes else WORD, print_number(out, at, token)
    length = token.length + 0
    if token.number > 0:
        start = state.strings.bounds[token.number - 1]
        length = state.strings.bounds[token.number] - start
        copy_over(out, at, state.strings.text, start, length)
    else:
        copy_over(out, at, literals, token.start, length)
    if slot.role == roles.OPAQUE:
        return OPAQUE, at + length
    if slot.spelling & spellings.UNSIGNED and 8 <= length <= 10:  # it is 2**63 or more
        kind = slot.spelling & spellings.KIND
        number = (
            read_varint(out, at, at + length)[0]
            if length > 8
            else read_fixed(out, at, 8, kind == spellings.BIG)
        )
        return WORD, put_digits(out, at, number, 19 + (number >= _TWENTY_DIGITS))
    is_big = slot.spelling & spellings.KIND in (spellings.BIG, spellings.SHORTEST_BIG)
    if is_big and not slot.spelling & spellings.UNSIGNED and length <= spellings.WIDTH:
        return WIDE, at + length
    for place in range(at, at + length * (quotes > 0)):
        if out[place] == _BACKSLASH or out[place] == _QUOTE:
            return ESCAPED if quotes == 1 else QUOTED_TWICE, at + length
    return (
        STRING if quotes or roles.TAGS >> slot.role & 1 or slot.spelling & spellings.KIND else WORD,
        at + length,
    )
