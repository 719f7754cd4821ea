"""References: a number that repeats an earlier one costs a flag.

The encoder says where a field's numbers tend to come from. That covers Debezium's `before`, a time that
several fields give, and the size that an order book last had at a price. A *ladder* is a field whose numbers
within one record are best coded as steps from each other, as are a book's prices.
"""

from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.records.coder_state import MEMOS, CoderState, Field, FieldModel
from streamcode.codec.records.fields import symbols
from streamcode.codec.records.fields.styles import nearest_form, within
from streamcode.codec.records.fields.symbols import code_given, rare_flag
from streamcode.codec.records.limits import MAX_EXPONENT, MAX_FIELDS
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes.decimals import shifted, stripped
from streamcode.codec.records.syntaxes.spellings import unzigzag, zigzag
from streamcode.codec.records.tables import find, mix
from streamcode.codec.records.tokens import DECIMAL, Token
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length

# The guess is the other field's latest number: in any source, or in this one. Or it is what this field held
# when the other last had the number that it has now.
NONE, LATEST, OWN, PAIRED = range(4)
_RUNG_DEPTH = 5


@noinline
def code_reference(
    state: CoderState, data: Data, which: int, source: int, own: FieldModel, model: FieldModel, token: Token
) -> bool:
    """Try to code `token`, of field `which` in `source`, by its reference. Return whether that was done."""
    field = state.fields[which]
    reference = field.reference
    later = field.record == state.record and field.source == source
    known, number, power = _guess(state, which, source, later)
    if model.kind != DECIMAL:
        return False
    fits = (
        not state.coder.decoding and token.kind == DECIMAL and nearest_form(token, model.form) == model.form
    )
    hit = False
    if known:
        context = (own.references & 3) + 4 * state.last_hit + 8 * state.wrapped + 16 * later
        hit = fits and token.number == number and token.exponent == power
        hit = rare_flag(state, data, which, symbols.REFERRED + context, hit)
        own.references, state.last_hit = own.references << 1 | hit, hit
    if not hit and reference.ladder and later:
        scale = wide(reference.scale)
        base, units = (
            shifted(field.number, field.exponent - scale),
            shifted(token.number, token.exponent - scale),
        )
        number, power = stripped(units, scale)
        rung = zigzag(units - base)
        hit = fits and token.number == number and token.exponent == power and rung >= 0
        hit = rare_flag(state, data, which, symbols.ON_LADDER, hit)
        if hit:
            rung = code_given(state, data, symbols.RUNG, which, wide(field.rung), rung, _RUNG_DEPTH)
            field.rung = rung if rung < 4 else 2 * bit_length(rung) + (rung & 1)
            number, power = stripped(base + unzigzag(rung), scale)
    if hit:
        token.kind, token.number, token.exponent = DECIMAL, number, within(power, MAX_EXPONENT)
        token.form = own.form = model.form
    return hit


@inline
def _guess(state: CoderState, which: int, source: int, later: bool) -> tuple[bool, int, int]:
    field = state.fields[which]
    reference = field.reference
    other = state.fields[reference.other]
    known, number, power = reference.kind != NONE, other.number, wide(other.exponent)
    if reference.kind == OWN:
        place = find(state.model_index, source * MAX_FIELDS + reference.other)
        known, model = place >= 0, state.models[max(place, 0)]
        number, power = model.number, wide(model.exponent)
    elif reference.kind == PAIRED:
        field.memo = mix(mix(mix(source, (which - reference.other) << 32), number), power) | 1
        if which == reference.other and not later:
            field.memo = 0
        memo = state.memos[field.memo >> 1 & MEMOS - 1]
        known, number, power = field.memo != 0 and memo.key == field.memo, memo.number, wide(memo.exponent)
    power += reference.shift * (number != 0)
    if reference.offset != 0:
        number, power = stripped(
            shifted(number, power - reference.scale) + reference.offset, wide(reference.scale)
        )
    return known, number, power


@inline
def note_decimal(state: CoderState, field: Field, source: int, own: FieldModel, token: Token) -> None:
    """Keep a decimal for whatever may refer to it."""
    own.number = field.number = token.number
    own.exponent = field.exponent = token.exponent
    field.record, field.source = state.record, source
    if field.reference.kind == PAIRED:
        memo = state.memos[field.memo >> 1 & MEMOS - 1]
        memo.key, memo.number, memo.exponent = field.memo, token.number, token.exponent
