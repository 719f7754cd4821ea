"""Scopes: the parts of a record, such as a line or an array's element, that may have a source of their own.

A scope's label picks that source among the children of the enclosing one. So the number next to `"n":"temp"`
gets the model of `temp`. These steps also keep what reports need to name things: tags, and each series'
columns.
"""

from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.records.coder_state import NO_SOURCE, CoderState, FieldModel, Frame, Slot
from streamcode.codec.records.fields.successors import code_label
from streamcode.codec.records.limits import MAX_SCOPES, MAX_SERIES
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes import roles, spellings
from streamcode.codec.records.tables import add, find, mix
from streamcode.codec.records.tokens import Token
from streamcode.kernels.jit import inline, noinline

LABELS = 2 * MAX_SERIES  # a child's key is its parent times this, plus its label


@inline
def begin(state: CoderState, source: int, fresh: bool) -> None:
    """Start a record of `source`, which is `fresh` if this is its first."""
    state.record += 1
    state.sources[source].used = state.record
    state.depth, state.wrapped = 0, False
    state.series_count += fresh
    frame = state.frames[1]
    frame.source = frame.series = frame.chain = source
    frame.naming, frame.fresh_source, frame.fresh_series = 0, fresh, fresh
    state.frames[0] = frame


@inline
def current(state: CoderState) -> Frame:
    """The frame in force. Before it lies the same scope's frame as it was without any SPLIT."""
    return state.frames[2 * state.depth + 1]  # type: ignore[no-any-return]


@inline
def code_scope(state: CoderState, data: Data, slot: Slot, token: Token) -> None:
    """Follow a `slot` that opens, closes or splits a scope."""
    at = 2 * state.depth
    if slot.role == roles.CLOSE:
        state.failed |= at == 0
        state.depth = max(state.depth - 1, 0)
    elif slot.role == roles.SPLIT:
        state.frames[at + 1] = state.frames[at]
        if slot.spelling & spellings.LABELLED:
            _enter(state, data, slot, token, state.frames[at + 1])
    elif slot.role != roles.BLANK:
        state.failed |= state.depth == MAX_SCOPES
        state.depth = min(state.depth + 1, MAX_SCOPES)
        state.frames[at + 3] = state.frames[at + 1]
        if slot.spelling & spellings.LABELLED:
            _enter(state, data, slot, token, state.frames[at + 3])
        state.frames[at + 2] = state.frames[at + 3]


@noinline
def _enter(state: CoderState, data: Data, slot: Slot, token: Token, frame: Frame) -> None:
    flags = slot.spelling
    parent = NO_SOURCE if flags & spellings.DETACHED else wide(frame.source)
    label = code_label(state, data, wide(slot.field), state.sources[parent], token.number)
    key = parent * LABELS + label
    entry = find(state.child_index, key)
    frame.fresh_source = entry < 0
    if entry < 0:
        if state.source_count == MAX_SERIES:
            state.failed = True
            return
        entry = add(state.child_index, key)
        state.children[entry] = state.source_count
        source = state.sources[state.source_count]
        source.parent = parent + 1
        source.is_minor = flags & (spellings.NAMING | spellings.SERIES) == spellings.NAMING
        state.source_count, state.series_count = (
            state.source_count + 1,
            state.series_count + (not source.is_minor),
        )
    frame.source = state.children[entry]
    state.sources[frame.source].used = state.record
    if not flags & spellings.JOINED:
        frame.chain = frame.source
    elif flags & spellings.DETACHED:
        frame.chain = parent
    if flags & spellings.SERIES:
        frame.series, frame.fresh_series = frame.source, frame.fresh_source
    if flags & spellings.NAMING:
        frame.naming = mix(frame.naming, label)


@inline
def note_tag(state: CoderState, slot: Slot, token: Token) -> None:
    """Keep a tag, if this is the first time that its source appears."""
    frame = state.frames[2 * max(state.depth - (slot.role == roles.BASE_TAG), 0) + 1]
    if frame.fresh_source if slot.role == roles.NAME else frame.fresh_series:
        state.tag_count += 1
        tag = state.tags[state.tag_count]
        tag.source = frame.source if slot.role == roles.NAME else frame.series
        source = state.sources[tag.source]
        tag.number, tag.exponent, tag.kind, tag.slot = token.number, token.exponent, token.kind, token.slot
        tag.previous, source.tag = source.tag, state.tag_count


@noinline
def find_column(state: CoderState, frame: Frame, own: FieldModel, field: int) -> None:
    """Tell the model `own` of `field` its place among the fields of the frame's series."""
    key = mix(frame.naming, field + 1) + frame.series
    number = find(state.column_index, key)
    if number < 0:
        number, series = add(state.column_index, key), state.sources[frame.series]
        column = state.columns[number]
        column.field, column.source, column.series = field, frame.source, frame.series
        column.place, column.previous = series.columns, series.column
        series.column, series.columns = number + 1, series.columns + 1
    own.series, own.column = frame.series + 1, state.columns[number].place
