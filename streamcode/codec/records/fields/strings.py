"""Dictionary coding of text tokens: a remembered string goes by its number.

A new one is coded by its field's pattern if it fits that, and is otherwise left to zstd.
"""

from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.records.coder_state import CoderState, Field, FieldModel
from streamcode.codec.records.fields import symbols
from streamcode.codec.records.fields.patterns import code_runs, keep_pattern, plan_runs
from streamcode.codec.records.fields.symbols import EXACTLY, code_given, code_name, rare_flag
from streamcode.codec.records.limits import MAX_PATTERN_BYTES
from streamcode.codec.records.memory import copy, find_byte, wide
from streamcode.codec.records.tables import append, has_room
from streamcode.codec.records.tokens import NULL, SLACK, TEXT, Text, Token
from streamcode.kernels.jit import inline, noinline

# Where a literal ends. A newline lets zstd foresee a length from the text, as it could without us.
_BEFORE_NEWLINE, _WHOLE_LINE, _COUNTED = range(3)
_NEWLINE = ord("\n")


@noinline
def code_text(
    state: CoderState, data: Data, field: int, last: int, token: Token, text: Text, literals: Text
) -> None:
    """Code a text that is not the model's `last` string. An encoder copies a new one from `text` to
    `literals`, where a decoder finds it.
    """
    count, decoding = state.string_count, state.coder.decoding
    if rare_flag(state, data, field, symbols.KNOWN, 0 < token.number <= count):
        could_be_recent = state.chained and count > state.record_strings
        if could_be_recent and rare_flag(
            state, data, field, symbols.RECENT, token.number > state.record_strings
        ):
            token.number = count - code_name(
                state, data, symbols.SHIFT + (1 << 20), field, count - token.number
            )
        else:
            token.number = code_given(state, data, symbols.STRING, field, last, token.number, EXACTLY)
        if not 0 < token.number <= count:
            state.failed, token.number = True, 0
        return
    remembered, entry = (
        rare_flag(state, data, field, symbols.REMEMBERED, token.number > 0),
        state.fields[field],
    )
    patterned = False
    if entry.pattern > 0:
        end = token.start + token.length
        patterned = not decoding and plan_runs(state, state.patterns[entry.pattern], text, token.start, end)
        patterned = rare_flag(state, data, field, symbols.PATTERNED, patterned)
    if not patterned:
        _code_literal(state, data, field, token, text, literals)
    elif not decoding:
        code_runs(state, data, field, text, token.start)
    elif state.spelt_at + MAX_PATTERN_BYTES + SLACK <= len(text):
        token.start, state.spelt_at = state.spelt_at, code_runs(state, data, field, text, state.spelt_at)
        token.length = state.spelt_at - token.start
    else:
        state.failed = True
    if state.failed:
        return
    if state.chained:
        keep_pattern(state, entry, text, token.start, wide(token.length))
    state.string_count += remembered
    if decoding:
        token.number = state.string_count * remembered
        if remembered and has_room(state.strings, 1, token.length):
            append(state.strings, text, token.start, wide(token.length))
        elif remembered:
            state.failed, token.number = True, 0


@inline
def _code_literal(
    state: CoderState, data: Data, field: int, token: Token, text: Text, literals: Text
) -> None:
    extent = 0 if state.coder.decoding else _choose_extent(state.fields[field], token, text)
    extent, at = code_name(state, data, symbols.LENGTH, field, extent), state.literal_at
    length, left = token.length, state.literal_end - at
    if state.coder.decoding:
        line = find_byte(literals, at, left, _NEWLINE) if extent < _COUNTED else 0
        length = extent - _COUNTED if extent >= _COUNTED else line + (extent == _WHOLE_LINE)
        if line < 0 or length > left:
            state.failed = True
            return
        token.start, token.length = at, length
    else:
        copy(literals, at, text, token.start, length)
        literals[at + length] = _NEWLINE
    state.literal_at += length + (extent == _BEFORE_NEWLINE)
    state.fields[field].literal += length


@inline
def _choose_extent(field: Field, token: Token, text: Text) -> int:
    """Give a literal's length if that has been steady, or if no newline can end it. A heuristic."""
    field.steady = max(0, min(field.steady + (1 if token.length == field.length else -16), 256))
    field.length = token.length
    line = find_byte(text, token.start, token.length, _NEWLINE)
    if field.steady > 32 or 0 <= line < token.length - 1:
        return _COUNTED + token.length
    return _BEFORE_NEWLINE if line < 0 else _WHOLE_LINE


@inline
def code_loop(state: CoderState, data: Data, field: int, model: FieldModel, token: Token) -> bool:
    """Code whether an array goes on. It mostly has as many elements as the last one."""
    model.last += 1
    which = symbols.MORE + (model.last == model.step) + 2 * (model.last == 1)
    more = rare_flag(state, data, field, which, token.kind == TEXT)
    token.kind = TEXT if more else NULL
    if not more:
        model.last, model.step = 0, model.last
    return more
