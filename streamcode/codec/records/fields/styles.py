"""A token's style: its kind and, for a decimal, its form and scale. Most tokens keep their model's."""

import numpy as np

from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.grids.floats import value_of
from streamcode.codec.records.coder_state import CoderState, Draft, FieldModel
from streamcode.codec.records.fields import symbols
from streamcode.codec.records.fields.symbols import code_name, code_signed, flag
from streamcode.codec.records.limits import MAX_EXPONENT
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes import decimals, forms
from streamcode.codec.records.syntaxes.decimals import MAX_DIGITS, SAFE_DIGITS, count_digits, shifted
from streamcode.codec.records.tokens import DECIMAL, Token
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.simd import reinterpret

_OTHER_FORM, _NEW_FORM = DECIMAL + 1, DECIMAL + 2
_FORM_BITS = (1 << 31) - 1
_FARTHEST = 1000  # past which a shift makes no more difference
_PATIENCE = 6  # numbers in a row that must end in a zero before the scale grows; a heuristic


@inline
def code_style(
    state: CoderState, data: Data, field: int, model: FieldModel, token: Token, shared: bool
) -> None:
    """Give the token its kind and form, and the model and the state's draft all else that a decimal needs."""
    draft, same = state.draft, False
    draft.scale, draft.digits, draft.shift, draft.correction = model.scale, model.digits, 0, 0
    if not state.coder.decoding:
        same = token.kind == model.kind
        if token.kind == DECIMAL:
            _draft(draft, model, token)
            same &= token.form == model.form and draft.scale == model.scale and draft.digits == model.digits
            same &= draft.shift | draft.correction == 0
    same = flag(state, data, field, symbols.SAME_STYLE + 8 * shared + (model.styles & 7), same)
    model.styles = model.styles << 1 | same
    if not same:
        _code_change(state, data, field, model, token)
    token.kind, token.form = model.kind, model.form


@noinline
def _code_change(state: CoderState, data: Data, field: int, model: FieldModel, token: Token) -> None:
    draft, change = state.draft, wide(token.kind)
    if change == DECIMAL and token.form != model.form:
        change = _OTHER_FORM if token.form == model.other_form else _NEW_FORM
    change = code_name(state, data, symbols.STYLE + (model.kind << 20), field, change)
    model.kind = min(change, DECIMAL)
    if change < DECIMAL:
        return
    if change > DECIMAL:
        form = wide(model.other_form)
        if change != _OTHER_FORM:
            form = code_name(state, data, symbols.FORM, field, wide(token.form))
        model.form, model.other_form = form & _FORM_BITS, model.form
    if model.floating:
        digits = model.digits + code_signed(state, data, symbols.DIGITS, field, draft.digits - model.digits)
        model.digits = max(0, min(digits, MAX_DIGITS))
        draft.shift = within(code_signed(state, data, symbols.SHIFT, field, draft.shift), _FARTHEST)
        draft.correction = code_signed(state, data, symbols.CORRECTION, field, draft.correction)
    else:
        change = code_signed(state, data, symbols.SCALE, field, draft.scale - model.scale)
        rescale(model, within(model.scale + change, MAX_EXPONENT))


@inline
def rescale(model: FieldModel, scale: int) -> None:
    """Put a model's last number and step in units of ten to the `scale`."""
    places, model.scale = model.scale - scale, scale
    model.last, model.step = shifted(model.last, places), shifted(model.step, places)


@inline
def _draft(draft: Draft, model: FieldModel, token: Token) -> None:
    """Choose, of the styles that can spell a decimal, the nearest to the model's."""
    if token.form != model.form:
        token.form = nearest_form(token, model.form)
    number, power = token.number, wide(token.exponent)
    if model.floating:
        value = decimals.to_float(number, power)
        draft.bits = reinterpret(value, np.int64)
        if model.digits > 0 or not -(10**SAFE_DIGITS) < number < 10**SAFE_DIGITS:
            _draft_digits(draft, number, power, value)
        return
    if number != 0 and (power < model.scale or count_digits(number) + power - model.scale >= MAX_DIGITS):
        draft.scale = power
    elif number != 0 and model.channel == 0 and shifted(number, power - model.scale) != model.last:
        model.coarse = model.coarse + 1 if power > model.scale else 0
        if model.coarse == _PATIENCE:
            draft.scale, model.coarse = power, 0
    draft.bits = shifted(number, power - draft.scale)


@inline
def nearest_form(token: Token, old: int) -> int:
    """Return, of the forms that spell a decimal `token`, the nearest to the `old` one."""
    form = token.form
    if (form ^ old) & forms.TIME:
        return form
    form = form & ~token.free | old & token.free
    form = _keep_minimum(form, old, forms.PLACES_AT, forms.PLACES, token.places)
    return form if form & forms.TIME else _keep_minimum(form, old, forms.WIDTH_AT, forms.WIDTH, token.width)


@inline
def _keep_minimum(form: int, old: int, at: int, mask: int, digits: int) -> int:
    """Keep the old form's fewest digits, if the token has as many and does not need padding itself."""
    if form >> at & mask < digits and old >> at & mask <= digits:
        return form & ~(mask << at) | old & mask << at
    return form


@inline
def within(number: int, reach: int) -> int:
    return max(-reach, min(number, reach))


@noinline
def _draft_digits(draft: Draft, number: int, power: int, value: float) -> None:
    """Find the digits to which the float prints as this decimal, or else a correction."""
    longer = max(count_digits(number), draft.digits)
    for digits in (draft.digits, 0, longer):
        printed, at = decimals.to_decimal(value, digits)
        draft.digits = digits
        if printed == number and at == power:
            return
    draft.shift, draft.correction = power - at, number - shifted(printed, at - power)


@inline
def restore(draft: Draft, model: FieldModel, token: Token, units: int) -> None:
    """Give a decoded `token` its decimal, from the `units` that `model` coded and the `draft`."""
    if model.floating:
        number, power = decimals.to_decimal(value_of(units), wide(model.digits))
        token.number = shifted(number, -draft.shift) + draft.correction
        token.exponent = within(power + draft.shift, MAX_EXPONENT)
    else:
        token.number, token.exponent = decimals.stripped(units, model.scale)
