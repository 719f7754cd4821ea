"""Codes records token by token, with one body for both directions."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.state import channel_at
from streamcode.codec.channel.step import code_sample
from streamcode.codec.entropy.rangecoder import Data, finish, spent, start
from streamcode.codec.grids.floats import value_of
from streamcode.codec.records.coder_state import CoderState, Draft, Field, FieldModel
from streamcode.codec.records.fields import delta_model
from streamcode.codec.records.fields.heads import code_head
from streamcode.codec.records.fields.strings import code_loop, code_text
from streamcode.codec.records.fields.styles import code_style, within_reach
from streamcode.codec.records.limits import MAX_FIELDS, MAX_MODELS, MAX_TEMPLATE_SLOTS
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes import forms, roles
from streamcode.codec.records.syntaxes.decimals import shifted, stripped, to_decimal
from streamcode.codec.records.tables import add, find
from streamcode.codec.records.tokens import DECIMAL, ENVELOPE, TEXT, TIMESTAMP, Rows, Text, Token, Tokens
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import prefetch
from streamcode.kernels.structs import Pool

_RECORD_MODELS = MAX_TEMPLATE_SLOTS + ENVELOPE  # the most that one record can add
_CACHED, _SMALL_CHANNEL = 1 << 17, 576  # elements of the pool
# Cutting a body hides repeats from zstd, so one with many literals is left to run over into pieces.
_LITERAL_RATIO = 16


@bare_kernel
def code_records(
    states: NDArray[np.void],
    pool: Pool,
    data: Data,
    rows: Rows,
    tokens: Tokens,
    text: Text,
    literals: Text,
    room: int,
    decoding: bool,
) -> tuple[int, int]:
    """Code rows as one payload. Return how many were done, and the encoder's bytes.

    The encoder reads `text` and fills `literals`, and stops before a record that would fill `room`.
    The decoder fills the rows and tokens, and sets the state's `failed` if they make no sense.
    The whole loop is one function because each caller of `code_sample` pays for compiling it again.
    """
    state = states[0]
    coder = state.coder
    start(coder, data, decoding)
    state.literal_at = done = at = 0
    for row in rows:
        if decoding:
            row.token = at
        elif done > 0 and coder.at + state.literal_at // _LITERAL_RATIO + row.size > room:
            break
        if state.model_index.count + _RECORD_MODELS > MAX_MODELS:
            break
        at, bits, literal = row.token, spent(coder), state.literal_at
        fresh = code_head(state, data, row)
        source, template = state.sources[row.source], state.templates[row.template]
        if fresh:
            source.model = state.model_index.count
        coming = state.sources[source.successor].channel
        if state.pool_used > _CACHED and coming > 0 and source.channel != coming:
            for line in range(coming, coming + _SMALL_CHANNEL, 8):
                prefetch(pool, 8 * line)
        place, number, previous, samples, state.stamp = (
            wide(template.slot),
            wide(source.model),
            wide(-1),
            0,
            0,
        )
        while state.slots[place].role != roles.END and not state.failed:
            slot = state.slots[place]
            place += 1
            if slot.role == roles.OPEN:
                continue
            if at == len(tokens):
                state.failed = True
                break
            name = wide(slot.field)
            token, field, position = tokens[at], state.fields[name], coder.at
            token.slot, at = place - 1, at + 1
            previous = _find_model(state, row.source * MAX_FIELDS + name, number, previous)
            own = state.models[previous]
            number = own.next
            use_common = not own.seen or (field.prefers_common and own.channel == 0)
            model = field.common if use_common else own

            if slot.role != roles.LOOP:
                code_style(state, data, name, model, token, use_common)
            elif code_loop(state, data, name, own, token):
                place -= slot.column
            if token.kind == TEXT:
                code_text(state, data, name, model, token, use_common, text, literals)
                own.text = token.number
            elif token.kind == DECIMAL:
                predictor = field.for_common.predictor if use_common else field.for_own.predictor
                if model.channel == 0:
                    units = delta_model.code_delta(state, data, name, model, predictor, use_common)
                else:
                    base = delta_model.in_units(model, state.stamp) if model.tied else 0
                    channel = channel_at(pool, model.channel)
                    channel.before, source.channel = source.channel or model.channel, model.channel
                    sample = state.draft.bits - base
                    units = base + code_sample(coder, data, pool, wide(model.channel), sample)
                    state.last_hit = channel.repeats.row & 1
                if decoding:
                    _restore(state.draft, model, token, units)
                _learn(state, field, own, model, token, units, use_common)
                if model.channel == 0 and delta_model.is_due(state, model):
                    delta_model.promote(state, pool, model, predictor, wide(slot.placement))
                if name == TIMESTAMP:
                    state.stamp = shifted(token.number, token.exponent)
                samples += slot.role == roles.VALUE and name >= ENVELOPE and not token.form & forms.TIME
            if not own.seen:
                own.seen, own.is_tag, own.hits, own.styles = True, slot.role == roles.TAG, 255, 255
            own.kind = token.kind
            field.bytes += coder.at - position
        if state.failed:
            break
        if fresh:
            source.model_end = state.model_index.count
        row.end, row.bits, row.literal = at, spent(coder) - bits, state.literal_at - literal
        row.samples, done = samples, done + 1
    return done, 0 if decoding else finish(coder, data)


@inline
def _find_model(state: CoderState, key: int, likely: int, previous: int) -> int:
    index = state.model_index
    if likely < index.count and index.entries[likely].key == key:
        return likely
    number = find(index, key)
    if number < 0:
        number = add(index, key)
    if previous >= 0:
        state.models[previous].next = number
    return number


@inline
def _restore(draft: Draft, own: FieldModel, token: Token, units: int) -> None:
    if own.floating:
        number, power = to_decimal(value_of(units), wide(own.digits))
        token.number = shifted(number, -draft.shift) + draft.correction
        token.exponent = within_reach(power + draft.shift)
    else:
        token.number, token.exponent = stripped(units, own.scale)


@inline
def _learn(
    state: CoderState,
    field: Field,
    own: FieldModel,
    model: FieldModel,
    token: Token,
    units: int,
    use_common: bool,
) -> None:
    if not use_common and (own.channel > 0 or (own.hits & 15 == 15 and own.misses == 0)):
        delta_model.follow(own, units, state.stamp)  # the own is doing well by itself
    elif model.floating:
        delta_model.compare(field, own, token, token.number, wide(token.exponent), state.stamp)
    else:
        delta_model.compare(field, own, token, units, wide(model.scale), state.stamp)
