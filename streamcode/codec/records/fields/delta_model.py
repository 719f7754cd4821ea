"""Delta coding of a field: the best of three fixed predictors, and the miss as an adaptive Elias gamma code.

The chances of the misses belong to the field, so a source's model takes a few words and has nothing to learn.
That suits young series, constants and steady clocks. A model that keeps missing is promoted to a channel.
The package's docstring describes the steps' common parameters.
"""

from streamcode.codec.channel.state import channel_size, open_channel
from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.grids.floats import FLOAT64, INTEGER
from streamcode.codec.records.coder_state import PLACEMENTS, CoderState, DeltaChoice, Field, FieldModel
from streamcode.codec.records.fields import symbols
from streamcode.codec.records.fields.misses import code_miss
from streamcode.codec.records.fields.styles import rescale
from streamcode.codec.records.fields.symbols import ROUGHLY, code_given, flag
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes import forms
from streamcode.codec.records.syntaxes.decimals import SAFE_DIGITS, count_digits, shifted
from streamcode.codec.records.tokens import Token
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length
from streamcode.kernels.structs import Pool

# The predictors: the last number, that plus the last step, or that moved with the record's timestamp.
_LAST, _STEP, _TIED = range(3)

# The weights and thresholds here are heuristics, which the format fixes.
_BIT = 256  # the unit of a choice's costs
_HITS_TO_A_MISS = 16  # that wipe it out
_LONG_MISS_BITS, _LONG_MISS_WEIGHT = 24, 8  # so many digits often hide a float32, which a channel finds
_SETTLED, _UNCOMPARED = 1024, 7 << 6  # past so many misses, predictors are compared in 64 records of 512
_RISING = 32  # numbers in a row that make a counter
_LEAST_CLOCK = 100_000  # a smaller number is no clock


@inline
def code_hit(state: CoderState, data: Data, field: int, model: FieldModel, shared: bool, hit: bool) -> bool:
    """Code `hit`, whether the token is the one that `model` predicts, and return it."""
    hit = flag(state, data, field, symbols.HIT + 16 * shared + 8 * state.last_hit + (model.hits & 7), hit)
    model.hits, state.last_hit = model.hits << 1 | hit, hit
    return hit


@inline
def in_units(model: FieldModel, stamp: int) -> int:
    """Turn the timestamp `stamp` into the units of `model`, on the view that its field is a clock."""
    if abs(model.last) < _LEAST_CLOCK:
        return 0
    return shifted(stamp, count_digits(model.last) - count_digits(model.stamp))


@inline
def _predict(model: FieldModel, predictor: int, stamp: int) -> int:
    if predictor == _TIED:
        if stamp == model.stamp or abs(model.last) < _LEAST_CLOCK:  # these two cases only save time
            return model.last
        if model.last == model.stamp:
            return stamp
        return model.last + in_units(model, stamp) - in_units(model, model.stamp)
    return model.last + model.step * (predictor == _STEP)


@inline
def code_delta(
    state: CoderState, data: Data, field: int, model: FieldModel, predictor: int, shared: bool
) -> int:
    """Code the draft's number as its difference from `predictor`. Return it, in the model's units."""
    predicted = _predict(model, predictor, state.stamp)
    miss = state.draft.bits - predicted
    if code_hit(state, data, field, model, shared, miss == 0):
        model.misses = max(model.misses - 1, 0)
        return predicted
    negative = flag(state, data, field, symbols.NEGATIVE + shared, miss < 0)
    size = ~miss if negative else miss - 1
    if state.counts_misses:
        size = code_miss(state, data, field, model.magnitude >> 2, size)
    else:
        size = code_given(state, data, symbols.MISS, field, model.magnitude >> 2, size, ROUGHLY)
    length = 4 * bit_length(size)
    model.magnitude = (3 * model.magnitude + length + 2) >> 2 if model.misses else length
    number = predicted + (~size if negative else size + 1)
    if number != _predict(model, _TIED, state.stamp) or number == model.last:  # a clock needs no channel
        weight = _LONG_MISS_WEIGHT if size >> _LONG_MISS_BITS else 1
        model.misses = min(model.misses + _HITS_TO_A_MISS * weight, 1 << 14)
    return number


@inline
def _choose_predictor(state: CoderState, choice: DeltaChoice, model: FieldModel, number: int) -> int:
    """Charge each predictor its miss, choose the cheapest, and return what that one costs."""
    costs, settled = choice.costs, state.counts_misses and model.misses > _SETTLED
    for predictor in range(3):
        miss = number - _predict(model, predictor, state.stamp)
        signed = miss != 0
        if settled and predictor != _STEP:  # the signs of a counter's steps cost nothing
            signed &= choice.rises < _RISING
        costs[predictor] += (bit_length(abs(miss)) + signed) * _BIT - costs[predictor] >> (
            5 if settled else 3
        )
    choice.rises = min(choice.rises + 1, _RISING) if number >= model.last else 0
    predictor = _STEP if costs[_STEP] < costs[_LAST] else _LAST
    choice.predictor = _TIED if costs[_TIED] + _BIT // 2 < costs[predictor] else predictor
    cheapest: int = costs[choice.predictor]
    return cheapest


@inline
def _follow(model: FieldModel, number: int, stamp: int) -> None:
    model.last, model.step, model.stamp = number, number - model.last, stamp


@inline
def learn(state: CoderState, field: Field, own: FieldModel, shared: bool, token: Token, units: int) -> None:
    """Update a source's `own` model with a `token` that was coded as `units`."""
    model, stamp = field.shared if shared else own, state.stamp
    settled = state.counts_misses and own.misses > _SETTLED and state.record & _UNCOMPARED > 0
    if not shared and (own.channel > 0 or settled or (own.hits & 15 == 15 and own.misses == 0)):
        _follow(own, units, stamp)  # it is doing well by itself
    elif model.floating:
        _compare(state, field, own, token, token.number, wide(token.exponent))
    else:
        _compare(state, field, own, token, units, wide(model.scale))


@noinline
def _compare(state: CoderState, field: Field, own: FieldModel, token: Token, number: int, scale: int) -> None:
    """Show a decimal to a source's own model and to the shared one, and note which predicted it better."""
    for each in (own, field.shared):
        if each.scale != scale:
            rescale(each, scale)
        each.form = token.form
    cost = _choose_predictor(state, field.for_shared, field.shared, number)
    if own.seen:
        field.prefers_shared = cost + _BIT < _choose_predictor(state, field.for_own, own, number)
    else:
        own.last = number
    _follow(own, number, state.stamp)
    _follow(field.shared, number, state.stamp)


@inline
def is_due(state: CoderState, model: FieldModel) -> bool:
    """Has `model` missed often enough to earn a channel, and is there one left?"""
    misses = state.full_misses if state.channel_count < state.full else state.small_misses
    return model.misses > (misses - 1) * _HITS_TO_A_MISS and state.channel_count < state.max_channels


@noinline
def promote(state: CoderState, pool: Pool, model: FieldModel, predictor: int, placement: int) -> None:
    """Open a channel in `pool` for `model`, which has used `predictor`, under the plan of `placement`."""
    entry = state.channels[state.channel_count]
    if state.channel_count == state.channels_made:  # or else an eviction has left one
        entry.plan = state.plans[PLACEMENTS * (state.channel_count < state.full) + placement]
        entry.at = state.pool_used + 8  # so that no channel lies at 0
        state.pool_used += channel_size(entry.plan)
        state.channels_made += 1
    plan, at = entry.plan, entry.at
    model.channel, model.tied = at, predictor == _TIED
    is_long = model.scale >= 0 and count_digits(model.last) + model.scale > SAFE_DIGITS
    model.floating = not (model.form & forms.TIME or model.tied or is_long)
    open_channel(pool, at, plan, FLOAT64 if model.floating else INTEGER, at)
    state.channel_count += 1
