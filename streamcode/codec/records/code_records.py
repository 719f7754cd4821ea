"""The main loop of the records codec: range-codes each record's tokens and, from version 2, their slots.

One body serves both directions, so that their models cannot drift apart. It is one function because each
caller of `code_sample` pays for compiling that again.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.hooks import Hooks, start_payload
from streamcode.codec.channel.state import channel_at
from streamcode.codec.channel.step import code_sample
from streamcode.codec.entropy.rangecoder import Data, finish, spent
from streamcode.codec.records.coder_state import (
    ALONE,
    IN_ARRAY,
    IN_ROW,
    CoderState,
    Field,
    FieldModel,
    Source,
)
from streamcode.codec.records.fields import delta_model, references, scopes
from streamcode.codec.records.fields.heads import code_head
from streamcode.codec.records.fields.steps import tally_step
from streamcode.codec.records.fields.strings import code_loop, code_text
from streamcode.codec.records.fields.styles import code_style, restore
from streamcode.codec.records.fields.successors import code_slot, code_steady
from streamcode.codec.records.limits import MAX_FIELDS, MAX_MODELS, MAX_SERIES, MAX_TEMPLATE_SLOTS, MAX_TOKENS
from streamcode.codec.records.memory import clear, wide
from streamcode.codec.records.syntaxes import forms, roles
from streamcode.codec.records.syntaxes.decimals import shifted
from streamcode.codec.records.tables import add, find
from streamcode.codec.records.tokens import (
    DECIMAL,
    ENVELOPE,
    NULL,
    TEXT,
    TIMESTAMP,
    Row,
    Rows,
    Text,
    Tokens,
    token_at,
)
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import prefetch
from streamcode.kernels.structs import Pool

_RECORD_MODELS = MAX_TEMPLATE_SLOTS + ENVELOPE  # the most that one record of version 1 can add
# Past about 1 MB the channels outgrow the CPU's cache, so the next source's is prefetched. That was measured
# to save a quarter of this loop's time with 1,000 series.
_CACHED, _SMALL_CHANNEL = 1 << 17, 576  # elements of the pool
_SOURCE_BYTES, _MODEL_BYTES = Source.dtype.itemsize, FieldModel.dtype.itemsize
_FEW_MODELS = 4  # of the next source, which are prefetched too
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
        tokens: Their tokens, likewise. A decoder's may start as garbage.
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
    decoding, chained = coder.decoding, state.chained
    state.literal_at = done = at = 0
    bits = spent(coder)
    for row in rows:
        if decoding:
            row.token = at
        elif done > 0 and coder.at + state.literal_at // _LITERAL_RATIO + row.size > room:
            break
        if not _has_room(state, row):
            break
        at, literal, ordinal = row.token, state.literal_at, row.source
        if not decoding:
            row.source = (state.record_sources[ordinal] or state.source_count + 1) - 1
        fresh = code_head(state, data, row)
        if not decoding:
            state.record_sources[ordinal] = row.source + 1
        scopes.begin(state, wide(row.source), fresh)
        frame, state.record_strings = scopes.current(state), state.string_count
        source, template = state.sources[row.source], state.templates[row.template]
        if fresh:
            source.model = state.model_index.count
        if state.pool_used > _CACHED:
            _prefetch_successor(state, pool, source)
        place, number, previous = wide(template.slot), wide(source.model), wide(-1)
        samples = values = state.stamp = 0
        audits = 0 < state.audits_after * state.series_count < state.record
        steady = chained and code_steady(state, data, row, tokens)
        while not state.failed:
            if not chained:
                while state.slots[place].role == roles.OPEN:
                    place += 1
                if state.slots[place].role == roles.END:
                    break
            if at == len(tokens):
                state.failed = True
                break
            token, position = token_at(tokens, at), coder.at
            if decoding:
                clear(token)
            at += 1
            if chained:
                place = code_slot(state, data, wide(frame.source), place, wide(token.slot), steady)
            slot, token.slot = state.slots[np.uint64(place)], place
            place += not chained
            which, role = wide(slot.field), wide(slot.role)
            field = state.fields[np.uint64(which)]
            if roles.STRUCTURE >> role & 1:
                if role != roles.END:
                    scopes.code_scope(state, data, slot, token)
                    frame = scopes.current(state)
                token.kind, token.series, token.column = NULL, frame.series, frame.source
                field.bytes += coder.at - position
                if role == roles.END:
                    break
                continue
            owner, before = wide(frame.source), previous
            previous = _find_model(state, owner * MAX_FIELDS + which, number, previous)
            own = state.models[np.uint64(previous)]
            number = own.next
            shared = not own.seen or (field.prefers_shared and own.channel == 0)
            shared |= field.refers and _follows_itself(field, which)
            model = field.shared if shared else own
            values += which >= ENVELOPE and (role == roles.VALUE or role == roles.CLOCK)

            referred = field.refers and references.code_reference(
                state, data, which, owner, own, model, token
            )
            if role == roles.LOOP:
                if code_loop(state, data, which, own, token):
                    place -= slot.column
            elif not referred:
                code_style(state, data, which, model, token, shared)
            if token.kind == TEXT:
                same = token.number == model.text
                if model.text > 0 and delta_model.code_hit(state, data, which, model, shared, same):
                    token.number = model.text
                else:
                    code_text(state, data, which, model.text, token, text, literals)
                own.text = model.text = token.number
            elif token.kind == DECIMAL and not referred:
                predictor = field.for_shared.predictor if shared else field.for_own.predictor
                if model.channel == 0:
                    units = delta_model.code_delta(state, data, which, model, predictor, shared)
                else:
                    base = delta_model.in_units(model, state.stamp) if model.tied else 0
                    channel, chain = channel_at(pool, model.channel), state.sources[frame.chain]
                    channel.before, chain.channel = chain.channel or model.channel, model.channel
                    sample, unspent = state.draft.bits - base, spent(coder) if audits else 0.0
                    units = base + code_sample(coder, data, pool, wide(model.channel), sample)
                    state.last_hit = channel.repeats.row & 1
                    if audits:
                        tally_step(state, which, own, token, spent(coder) - unspent)
                if decoding:
                    restore(state.draft, model, token, units)
                delta_model.learn(state, field, own, shared, token, units)
                if model.channel == 0 and delta_model.is_due(state, model):
                    placement = wide(slot.placement)
                    if chained and which >= ENVELOPE:
                        in_row = frame.chain != owner or max(values, state.values) > 2
                        placement = IN_ARRAY if before == previous else IN_ROW if in_row else ALONE
                    delta_model.promote(state, pool, model, predictor, placement)
            if token.kind == DECIMAL:
                references.note_decimal(state, field, owner, own, token)
                if which == TIMESTAMP:
                    state.stamp = shifted(token.number, token.exponent)
                if role == roles.VALUE and which >= ENVELOPE and not token.form & forms.TIME:
                    if chained and own.series != frame.series + 1:
                        scopes.find_column(state, frame, own, which)
                    samples, token.column = samples + 1, own.column if chained else slot.column
            if chained and roles.TAGS >> role & 1:
                scopes.note_tag(state, slot, token)
            if not own.seen:
                own.seen, own.is_tag, own.hits, own.styles = True, role == roles.TAG, 255, 255
            own.kind, token.series = token.kind, frame.series
            field.bytes += coder.at - position
        state.values = values
        if state.failed:
            break
        if fresh:
            source.model_end = state.model_index.count
        earlier, bits = bits, spent(coder)
        row.end, row.bits, row.literal = at, bits - earlier, state.literal_at - literal
        row.samples, done = samples, done + 1
    return done, 0 if decoding else finish(coder, data)


@inline
def _prefetch_successor(state: CoderState, pool: Pool, source: Source) -> None:
    coming = state.sources[source.successor]
    prefetch(state.sources, _SOURCE_BYTES * coming.successor)
    for offset in range(0, _MODEL_BYTES * (_FEW_MODELS + 1), 64):
        prefetch(state.models, _MODEL_BYTES * coming.model + offset)
    if coming.channel > 0 and source.channel != coming.channel:
        for line in range(coming.channel, coming.channel + _SMALL_CHANNEL, 8):
            prefetch(pool, 8 * line)


@inline
def _has_room(state: CoderState, row: Row) -> bool:
    if not state.chained:
        return state.model_index.count + _RECORD_MODELS <= MAX_MODELS
    if max(state.model_index.count, state.column_index.count, state.tag_count) + MAX_TOKENS > MAX_MODELS:
        return False
    if state.coder.decoding:
        return True
    fresh = state.record_sources[row.source] == 0
    fits: bool = state.series_count + fresh <= state.max_series or state.record == state.evicted_at
    return fits and max(state.source_count, state.label_count) + row.end - row.token < MAX_SERIES


@inline
def _follows_itself(field: Field, which: int) -> bool:
    """Such a field, like a long table's time, runs on from source to source."""
    return field.reference.kind == references.LATEST and field.reference.other == which


@inline
def _find_model(state: CoderState, key: int, likely: int, previous: int) -> int:
    index = state.model_index
    if likely < index.count and index.entries[np.uint64(likely)].key == key:
        return likely
    number = find(index, key)
    if number < 0:
        number = add(index, key)
    if previous >= 0:
        state.models[previous].next = number
    return number
