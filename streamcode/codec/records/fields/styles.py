"""A token's style: its kind and, for a decimal, its form and scale. Most tokens keep their cell's."""

import numpy as np

from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.records.coder_state import CoderState, Draft, FieldModel
from streamcode.codec.records.fields.symbols import (
    CORRECTION,
    DIGITS,
    FORM,
    SAME_STYLE,
    SCALE,
    SHIFT,
    STYLE,
    code_name,
    code_signed,
    flag,
)
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes.decimals import (
    MAX_DIGITS,
    SAFE_DIGITS,
    count_digits,
    shifted,
    to_decimal,
    to_float,
)
from streamcode.codec.records.tokens import (
    DECIMAL,
    MAX_EXPONENT,
    PLACES,
    PLACES_AT,
    TIME,
    WIDTH,
    WIDTH_AT,
    Token,
)
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.simd import reinterpret

_OTHER_FORM, _NEW_FORM = DECIMAL + 1, DECIMAL + 2
_FORM_BITS = (1 << 31) - 1
_FARTHEST = 1000  # past which a shift makes no more difference
_PATIENCE = 6  # numbers in a row that must end in a zero before the scale grows


@inline
def code_style(
    book: CoderState, data: Data, field: int, cell: FieldModel, token: Token, borrowed: bool
) -> None:
    """Give the token its kind and form, and the cell and the book's draft all else that a decimal needs."""
    draft, same = book.draft, False
    draft.scale, draft.digits, draft.shift, draft.correction = cell.scale, cell.digits, 0, 0
    if not book.coder.decoding:
        same = token.kind == cell.kind
        if token.kind == DECIMAL:
            _draft(draft, cell, token)
            same &= token.form == cell.form and draft.scale == cell.scale and draft.digits == cell.digits
            same &= draft.shift | draft.correction == 0
    same = flag(book, data, field, SAME_STYLE + 8 * borrowed + (cell.styles & 7), same)
    cell.styles = cell.styles << 1 | same
    if not same:
        _code_change(book, data, field, cell, token)
    token.kind, token.form = cell.kind, cell.form


@noinline
def _code_change(book: CoderState, data: Data, field: int, cell: FieldModel, token: Token) -> None:
    draft, change = book.draft, wide(token.kind)
    if change == DECIMAL and token.form != cell.form:
        change = _OTHER_FORM if token.form == cell.other_form else _NEW_FORM
    change = code_name(book, data, STYLE + (cell.kind << 20), field, change)
    cell.kind = min(change, DECIMAL)
    if change < DECIMAL:
        return
    if change > DECIMAL:
        form = (
            cell.other_form if change == _OTHER_FORM else code_name(book, data, FORM, field, wide(token.form))
        )
        cell.form, cell.other_form = form & _FORM_BITS, cell.form
    if cell.floating:
        digits = cell.digits + code_signed(book, data, DIGITS, field, draft.digits - cell.digits)
        cell.digits = max(0, min(digits, MAX_DIGITS))
        draft.shift = max(-_FARTHEST, min(code_signed(book, data, SHIFT, field, draft.shift), _FARTHEST))
        draft.correction = code_signed(book, data, CORRECTION, field, draft.correction)
    else:
        change = code_signed(book, data, SCALE, field, draft.scale - cell.scale)
        rescale(cell, within_reach(cell.scale + change))


@inline
def within_reach(power: int) -> int:
    return max(-MAX_EXPONENT, min(power, MAX_EXPONENT))


@inline
def rescale(cell: FieldModel, scale: int) -> None:
    cell.last, cell.step = shifted(cell.last, cell.scale - scale), shifted(cell.step, cell.scale - scale)
    cell.scale = scale


@inline
def _draft(draft: Draft, cell: FieldModel, token: Token) -> None:
    """Choose, of the styles that can spell a decimal, the nearest to the cell's."""
    if token.form != cell.form:
        token.form = _nearest_form(token, cell.form)
    number, power = token.number, wide(token.exponent)
    if cell.floating:
        value = to_float(number, power)
        draft.bits = reinterpret(value, np.int64)
        if cell.digits > 0 or abs(number) >= 10**SAFE_DIGITS:
            _draft_digits(draft, number, power, value)
        return
    if number != 0 and (power < cell.scale or count_digits(number) + power - cell.scale >= MAX_DIGITS):
        draft.scale = power
    elif number != 0 and cell.channel == 0 and shifted(number, power - cell.scale) != cell.last:
        cell.coarse = cell.coarse + 1 if power > cell.scale else 0
        if cell.coarse == _PATIENCE:
            draft.scale, cell.coarse = power, 0
    draft.bits = shifted(number, power - draft.scale)


@inline
def _nearest_form(token: Token, old: int) -> int:
    form = token.form
    if (form ^ old) & TIME:
        return int(form)
    form = form & ~token.free | old & token.free
    if form >> PLACES_AT & PLACES < token.places and old >> PLACES_AT & PLACES <= token.places:
        form |= old & PLACES << PLACES_AT
    if not form & TIME and form >> WIDTH_AT & WIDTH < token.width and old >> WIDTH_AT & WIDTH <= token.width:
        form = form & ~(WIDTH << WIDTH_AT) | old & WIDTH << WIDTH_AT
    return int(form)


@noinline
def _draft_digits(draft: Draft, number: int, power: int, value: float) -> None:
    """Find the digits to which the float prints as this decimal, or else a correction."""
    longer = max(count_digits(number), draft.digits)
    for digits in (draft.digits, 0, longer):
        printed, at = to_decimal(value, digits)
        draft.digits = digits
        if printed == number and at == power:
            return
    draft.shift, draft.correction = power - at, number - shifted(printed, at - power)
