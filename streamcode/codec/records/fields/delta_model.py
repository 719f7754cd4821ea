"""The light model of a model: a predicted, and the miss under chances that the whole field shares.

It costs no memory and has nothing to learn, so it serves young models, constants and steady clocks. A model
that keeps missing earns a channel.
"""

from streamcode.codec.channel.state import channel_size, open_channel
from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.grids.floats import FLOAT64, INTEGER
from streamcode.codec.records.coder_state import (
    LAST,
    PLACEMENTS,
    STEP,
    TIED,
    CoderState,
    DeltaChoice,
    Field,
    FieldModel,
)
from streamcode.codec.records.fields import symbols
from streamcode.codec.records.fields.styles import rescale
from streamcode.codec.records.fields.symbols import ROUGHLY, code_given, flag, rare_flag
from streamcode.codec.records.syntaxes import forms
from streamcode.codec.records.syntaxes.decimals import SAFE_DIGITS, count_digits, shifted
from streamcode.codec.records.tokens import Token
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length
from streamcode.kernels.structs import Pool

_BIT = 256  # the unit of a choice's costs
_HITS_TO_A_MISS = 16  # that wipe it out
_LONG_MISS_BITS, _LONG_MISS_WEIGHT = 24, 8  # so many digits often hide a float32, which a channel finds
_LEAST_CLOCK = 100_000


@inline
def code_hit(
    state: CoderState, data: Data, field: int, model: FieldModel, use_common: bool, hit: bool
) -> bool:
    hit = flag(state, data, field, symbols.HIT + 16 * use_common + 8 * state.last_hit + (model.hits & 7), hit)
    model.hits, state.last_hit = model.hits << 1 | hit, hit
    return hit


@inline
def in_units(model: FieldModel, stamp: int) -> int:
    """Turn a timestamp into the model's units, on the view that the model is a clock."""
    if abs(model.last) < _LEAST_CLOCK:
        return 0
    return shifted(stamp, count_digits(model.last) - count_digits(model.stamp))


@inline
def _predict(model: FieldModel, predictor: int, stamp: int) -> int:
    if predictor == TIED:
        return model.last + in_units(model, stamp) - in_units(model, model.stamp)
    return model.last + model.step * (predictor == STEP)


@inline
def code_delta(
    state: CoderState, data: Data, field: int, model: FieldModel, predictor: int, use_common: bool
) -> int:
    """Code the draft's number, in the model's units."""
    predicted = _predict(model, predictor, state.stamp)
    miss = state.draft.bits - predicted
    if code_hit(state, data, field, model, use_common, miss == 0):
        model.misses = max(model.misses - 1, 0)
        return predicted
    negative = rare_flag(state, data, field, symbols.NEGATIVE + use_common, miss < 0)
    size = ~miss if negative else miss - 1
    size = code_given(state, data, symbols.MISS, field, model.magnitude >> 2, size, ROUGHLY)
    length = 4 * bit_length(size)
    model.magnitude = (3 * model.magnitude + length + 2) >> 2 if model.misses else length
    number = predicted + (~size if negative else size + 1)
    if number != _predict(model, TIED, state.stamp) or number == model.last:  # a clock needs no channel
        weight = _LONG_MISS_WEIGHT if size >> _LONG_MISS_BITS else 1
        model.misses = min(model.misses + _HITS_TO_A_MISS * weight, 1 << 14)
    return number


@inline
def _choose_predictor(choice: DeltaChoice, model: FieldModel, number: int, stamp: int) -> int:
    """Charge each predictor its miss, choose the cheapest, and return what that one costs."""
    costs = choice.costs
    for predictor in range(3):
        length = bit_length(abs(number - _predict(model, predictor, stamp)))
        costs[predictor] += (length + (length > 0)) * _BIT - costs[predictor] >> 3
    predictor = STEP if costs[STEP] < costs[LAST] else LAST
    choice.predictor = TIED if costs[TIED] + _BIT // 2 < costs[predictor] else predictor
    return costs[choice.predictor]


@inline
def follow(model: FieldModel, number: int, stamp: int) -> None:
    model.last, model.step, model.stamp = number, number - model.last, stamp


@noinline
def compare(field: Field, model: FieldModel, token: Token, number: int, scale: int, stamp: int) -> None:
    """Show a decimal to a model and to its field's common model, and note which foresaw it better."""
    common = field.common
    for each in (model, common):
        if each.scale != scale:
            rescale(each, scale)
        each.form = token.form
    use_common = _choose_predictor(field.for_common, common, number, stamp)
    if model.seen:
        field.prefers_common = use_common + _BIT < _choose_predictor(field.for_own, model, number, stamp)
    else:
        model.last = number
    follow(model, number, stamp)
    follow(common, number, stamp)


@inline
def is_due(state: CoderState, model: FieldModel) -> bool:
    misses = state.full_misses if state.channel_count < state.full else state.small_misses
    return model.misses > (misses - 1) * _HITS_TO_A_MISS and state.channel_count < state.max_channels


@noinline
def promote(state: CoderState, pool: Pool, model: FieldModel, predictor: int, placement: int) -> None:
    plan = state.plans[PLACEMENTS * (state.channel_count < state.full) + placement]
    at = state.pool_used + 8  # so that no channel lies at 0
    model.channel, model.tied = at, predictor == TIED
    is_long = model.scale >= 0 and count_digits(model.last) + model.scale > SAFE_DIGITS
    model.floating = not (model.form & forms.TIME or model.tied or is_long)
    open_channel(pool, at, plan, FLOAT64 if model.floating else INTEGER, at)
    state.pool_used += channel_size(plan)
    state.channel_count += 1
