"""Codes what comes before a record's tokens: its offset, its source and its template.

Sources mostly come in runs or in rotation, so the last one and its last successor are tried first.
"""

from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.records.coder_state import HEAD, CoderState, Source
from streamcode.codec.records.fields import symbols
from streamcode.codec.records.fields.symbols import EXACTLY, code_given, code_signed, flag
from streamcode.codec.records.limits import MAX_SERIES
from streamcode.codec.records.memory import wide
from streamcode.codec.records.tokens import Row
from streamcode.kernels.jit import inline

_SAME, _SUCCESSOR, _NEW, _NAMED = range(4)
_SAME_TEMPLATE = 48  # its place among the chances of HEAD, after 16 for each move but the last


@inline
def code_head(state: CoderState, data: Data, row: Row) -> bool:
    """Code the head of `row`, and return whether its source is a new one."""
    if state.enveloped:
        row.offset = state.offset + code_signed(state, data, symbols.OFFSET, HEAD, row.offset - state.offset)
        state.offset = row.offset + 1
    before = state.sources[state.source]
    number = _code_source(state, data, before, wide(row.source))
    if number > state.source_count or number == MAX_SERIES:
        state.failed, number = True, 0
    if number != state.source:
        before.successor = number
    source, fresh = state.sources[number], number == state.source_count
    state.source = row.source = number
    state.source_count += fresh

    template = before.template if fresh else source.template
    if not flag(state, data, HEAD, _SAME_TEMPLATE + fresh, row.template == template):
        template = code_given(state, data, symbols.TEMPLATE, HEAD, template, wide(row.template), EXACTLY)
    if template >= state.template_count:
        state.failed, template = True, 0
    source.template = row.template = template
    return fresh


@inline
def _code_source(state: CoderState, data: Data, before: Source, number: int) -> int:
    move = _SAME
    while move < _NAMED:
        predicted = state.source_count if move == _NEW else before.successor if move else state.source
        if flag(state, data, HEAD, 16 * move + (state.moves & 15), number == predicted):
            number = predicted
            break
        move += 1
    if move == _NAMED:
        number = code_given(state, data, symbols.SOURCE, HEAD, -1, number, EXACTLY)
    state.moves = state.moves << 2 | move
    return number
