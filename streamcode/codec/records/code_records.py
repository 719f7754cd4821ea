"""The main loop of the records codec: range-codes each record's tokens in the order of its template's slots.

One body serves both directions, so that their models cannot drift apart. It is one function because each
caller of `code_sample` pays for compiling that again.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.hooks import Hooks, start_payload
from streamcode.codec.channel.state import channel_at
from streamcode.codec.channel.step import code_sample
from streamcode.codec.entropy.rangecoder import Data, finish, spent
from streamcode.codec.records.coder_state import CoderState
from streamcode.codec.records.fields import delta_model
from streamcode.codec.records.fields.heads import code_head
from streamcode.codec.records.fields.strings import code_loop, code_text
from streamcode.codec.records.fields.styles import code_style, restore
from streamcode.codec.records.limits import MAX_FIELDS, MAX_MODELS, MAX_TEMPLATE_SLOTS
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes import forms, roles
from streamcode.codec.records.syntaxes.decimals import shifted
from streamcode.codec.records.tables import add, find
from streamcode.codec.records.tokens import DECIMAL, ENVELOPE, TEXT, TIMESTAMP, Rows, Text, Tokens
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import prefetch
from streamcode.kernels.structs import Pool

_RECORD_MODELS = MAX_TEMPLATE_SLOTS + ENVELOPE  # the most that one record can add
# Past about 1 MB the channels outgrow the CPU's cache, so the next source's is prefetched. That was measured
# to save a quarter of this loop's time with 1,000 series.
_CACHED, _SMALL_CHANNEL = 1 << 17, 576  # elements of the pool
# Cutting a body hides repeats from zstd, so one with many literals is left to run over into pieces.
# Cutting by the raw bytes of literals was seen to cost up to this many times zstd's size.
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
    hooks: Hooks,
) -> tuple[int, int]:
    """Code the records of one body. A decoder sets the state's `failed` if they make no sense.

    Args:
        states: The segment's `CoderState`, as an array of one.
        pool: The memory of its channels.
        data: The range coder's bytes.
        rows: A row for each record, which a decoder fills in.
        tokens: Their tokens, likewise.
        text: The bytes that an encoder's tokens point into.
        literals: The text that is left to zstd, which an encoder writes and a decoder reads.
        room: An encoder stops before a record that might take the body past so many bytes.
        hooks: An encoder's policy, or DECODING.

    Returns:
        How many rows were done, and how many bytes an encoder wrote.
    """
    state = states[0]
    coder = state.coder
    start_payload(coder, data, hooks)
    decoding = coder.decoding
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
        place, number, previous = wide(template.slot), wide(source.model), wide(-1)
        samples = state.stamp = 0
        while state.slots[place].role != roles.END and not state.failed:
            slot = state.slots[place]
            place += 1
            if slot.role == roles.OPEN:
                continue
            if at == len(tokens):
                state.failed = True
                break
            which = wide(slot.field)
            token, field, position = tokens[at], state.fields[which], coder.at
            token.slot, at = place - 1, at + 1
            previous = _find_model(state, row.source * MAX_FIELDS + which, number, previous)
            own = state.models[previous]
            number = own.next
            shared = not own.seen or (field.prefers_shared and own.channel == 0)
            model = field.shared if shared else own

            if slot.role != roles.LOOP:
                code_style(state, data, which, model, token, shared)
            elif code_loop(state, data, which, own, token):
                place -= slot.column
            if token.kind == TEXT:
                same = token.number == model.text
                if model.text > 0 and delta_model.code_hit(state, data, which, model, shared, same):
                    token.number = model.text
                else:
                    code_text(state, data, which, model.text, token, text, literals)
                own.text = model.text = token.number
            elif token.kind == DECIMAL:
                predictor = field.for_shared.predictor if shared else field.for_own.predictor
                if model.channel == 0:
                    units = delta_model.code_delta(state, data, which, model, predictor, shared)
                else:
                    base = delta_model.in_units(model, state.stamp) if model.tied else 0
                    channel = channel_at(pool, model.channel)
                    channel.before, source.channel = source.channel or model.channel, model.channel
                    sample = state.draft.bits - base
                    units = base + code_sample(coder, data, pool, wide(model.channel), sample)
                    state.last_hit = channel.repeats.row & 1
                if decoding:
                    restore(state.draft, model, token, units)
                delta_model.learn(field, own, shared, token, units, state.stamp)
                if model.channel == 0 and delta_model.is_due(state, model):
                    delta_model.promote(state, pool, model, predictor, wide(slot.placement))
                if which == TIMESTAMP:
                    state.stamp = shifted(token.number, token.exponent)
                samples += slot.role == roles.VALUE and which >= ENVELOPE and not token.form & forms.TIME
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
