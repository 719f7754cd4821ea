"""Dictionary coding of text tokens: a remembered string goes by its number, and a new one is left to zstd."""

from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.records.coder_state import CoderState, Field, FieldModel
from streamcode.codec.records.fields import symbols
from streamcode.codec.records.fields.symbols import EXACTLY, code_given, code_name, rare_flag
from streamcode.codec.records.memory import copy, find_byte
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
    if rare_flag(state, data, field, symbols.KNOWN, 0 < token.number <= state.string_count):
        token.number = code_given(state, data, symbols.STRING, field, last, token.number, EXACTLY)
        if not 0 < token.number <= state.string_count:
            state.failed, token.number = True, 0
        return
    remembered = rare_flag(state, data, field, symbols.REMEMBERED, token.number > 0)
    extent = 0 if state.coder.decoding else _choose_extent(state.fields[field], token, text)
    extent, at = code_name(state, data, symbols.LENGTH, field, extent), state.literal_at
    length, left = token.length, len(literals) - SLACK - at
    if state.coder.decoding:
        line = find_byte(literals, at, left, _NEWLINE) if extent < _COUNTED else 0
        length = extent - _COUNTED if extent >= _COUNTED else line + (extent == _WHOLE_LINE)
        if line < 0 or length > left:
            state.failed = True
            return
    state.literal_at += length + (extent == _BEFORE_NEWLINE)
    state.fields[field].literal += length
    state.string_count += remembered
    if not state.coder.decoding:
        copy(literals, at, text, token.start, length)
        literals[at + length] = _NEWLINE
        return
    token.start, token.length, token.number = at, length, state.string_count * remembered
    if remembered and has_room(state.strings, 1, length):
        append(state.strings, literals, at, length)
    elif remembered:
        state.failed = True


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
