"""The second stage of encoding: tokens to slots, records and scopes to sources, and text to strings.

Decoders are told the outcome and never run this, so its choices may change freely.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records import limits
from streamcode.codec.records.coder_state import CoderState, Slot
from streamcode.codec.records.memory import copy, wide
from streamcode.codec.records.syntaxes import forms, roles, spellings
from streamcode.codec.records.syntaxes.decimals import count_digits
from streamcode.codec.records.tables import (
    Index,
    add,
    append,
    find,
    has_room,
    hash_text,
    holds,
    mix,
    same_text,
)
from streamcode.codec.records.tokens import (
    DECIMAL,
    KEY,
    NULL,
    ROOT,
    TEXT,
    Row,
    Rows,
    Text,
    Token,
    Tokens,
    token_at,
)
from streamcode.codec.search.records.scanner import NO_SCHEMA, TOO_LARGE
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.structs import Array, Struct

_MAX_REMEMBERED = 4096  # the bytes of a string that may be sent by number
# New strings that a field may have remembered before any has come again. An id may take long to. Heuristics.
_TRUSTED, _TRUSTED_IDS, _ID_BYTES = 256, 8192, 80
_LEAST_CLOCK_DIGITS = 10
_SPLITS, _SPLITS_ON = (
    1,
    2,
)  # a tag that series fields replace still gives models to its scope, or from there on


class Assigner(Struct):
    """What an encoder keeps beside the `CoderState`: records' tags, labels and slots, by their hashes."""

    source_index: Index
    label_index: Index
    slot_index: Index
    after: Annotated[Array, np.int32, limits.MAX_SLOTS]  # the slot that last followed each
    openers: Annotated[Array, np.int64, limits.MAX_SCOPES]  # at each depth, the token that takes the label
    contexts: Annotated[Array, np.int64, limits.MAX_SCOPES]
    claimants: Annotated[Array, np.int64, limits.MAX_SERIES_FIELDS + 1]
    options: int  # a bit for each
    honoured: int  # those that some record has had
    time_option: int  # its bit, or 0
    keyed: bool
    detaches: bool  # keys hardly ever come again
    full: bool  # there is no room for more slots


@bare_kernel
def assign(
    states: NDArray[np.void],
    assigners: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    text: Text,
    notes: NDArray[np.int64],
) -> int:
    """Give tokens their slots and numbers, and each row its tags' number. Return how many rows had room.

    Args:
        states: The segment's `CoderState`, as an array of one.
        assigners: Its `Assigner`, likewise.
        rows: Scanned records.
        tokens: Their tokens.
        text: The bytes that those point into.
        notes: Empty, or else a row for each token, for its scope's first token and a hash of its source.
    """
    state, assigner = states[0], assigners[0]
    for index in range(len(rows)):
        row = rows[index]
        count, size = row.end - row.token + 1, min(row.size, limits.MAX_STRING_BYTES // 2)
        assigner.full = (
            state.slot_count + count > limits.MAX_SLOTS or 2 * state.fixed_used > limits.MAX_FIXED_BYTES
        )
        assigner.full |= assigner.label_index.count + count >= limits.MAX_SERIES
        if assigner.full or not has_room(state.strings, count, size):
            return index
        placed = _apply_options(state, assigner, row, tokens) if assigner.options else True
        if row.doubt == TOO_LARGE or (row.doubt == NO_SCHEMA and not placed):
            tokens[row.end - 1].spelling = spellings.UNPLACED
        identity, has_series = _identify(state, assigner, row, tokens, text)
        row.source, split = find(assigner.source_index, identity), tokens[row.token - 1]
        if row.source < 0:
            if assigner.source_index.count >= state.max_series:
                return index
            row.source = add(assigner.source_index, identity)
            split.spelling |= spellings.DETACHED * (assigner.detaches and not has_series)
        unit = row.token - 1
        row.token -= split.spelling & spellings.LABELLED > 0
        place = 0
        for at in range(row.token, row.end):
            token = tokens[at]
            if token.spelling & spellings.LABELLED:
                _label(assigner, token)
            elif token.kind == TEXT and not roles.STRUCTURE >> token.role & 1:
                token.number = _number(state, assigner, token, text)
            token.slot = following = assigner.after[place]
            if following == 0 or not _is_slot_of(state, state.slots[following], token, text):
                token.slot = assigner.after[place] = _find_slot(state, assigner, token, text)
            place = wide(token.slot)
        if len(notes):
            _take_notes(assigner, row, tokens, unit, notes)
    return len(rows)


@noinline
def _apply_options(state: CoderState, assigner: Assigner, row: Row, tokens: Tokens) -> bool:
    """Give the fields that options name their roles, and return whether the record has them all.

    An option names a field in full, or else by an ending that only one of the record's fields has.
    """
    exact = loose = ambiguous = honoured = 0
    own_clock = False  # the time field is one of the clocks that the syntax knows
    for token in tokens[row.token : row.end]:
        field = state.fields[token.field]
        if field.asked and not roles.STRUCTURE >> token.role & 1:
            option = field.asked - 1
            own_clock |= 1 << option == assigner.time_option and roles.CLOCKS >> token.role & 1 == 1
            if field.exactly:
                exact |= 1 << option
            else:
                ambiguous |= loose & (assigner.claimants[option] != token.field) << option
                loose, assigner.claimants[option] = loose | 1 << option, token.field
    honoured = exact | loose & ~ambiguous
    for token in tokens[row.token : row.end]:
        field, role = state.fields[token.field], token.role
        bit = 1 << field.asked >> 1
        if roles.STRUCTURE >> role & 1 or token.field == KEY:
            continue
        if bit & (exact if field.exactly else honoured & ~exact):
            if bit != assigner.time_option:
                token.role = role if role == roles.BASE_TAG else roles.TAG
            elif not roles.CLOCKS >> role & 1:
                token.role = roles.CLOCK
        elif roles.CLOCKS >> role & 1 and honoured & assigner.time_option and not own_clock:
            token.role = roles.UNSAMPLED
        elif roles.TAGS >> role & 1 and not assigner.keyed:
            token.role = roles.NAME if (role == roles.METRIC) | (role == roles.NAME) else roles.UNSAMPLED
            token.kind = token.kind if token.spelling & spellings.KIND else TEXT
            token.splits = _SPLITS_ON if role == roles.BASE_TAG else _SPLITS
    assigner.honoured |= honoured
    return honoured == assigner.options


@inline
def _identify(
    state: CoderState, assigner: Assigner, row: Row, tokens: Tokens, text: Text
) -> tuple[int, bool]:
    """Hash the texts, and sum the hashes of each scope's tags and splitting fields in its first token.

    Return the sum for the record's own tags, and whether some scope starts a series.
    """
    root = base = unit = tokens[row.token - 1]
    root.role, root.field, root.spelling, root.gap, root.lead, root.start = roles.SPLIT, ROOT, 0, 0, 0, 0
    root.number = root.column = identity = depth = 0
    assigner.openers[0], has_series = row.token - 1, False
    for at in range(row.token, row.end - 1):  # the last is the record's end
        token = token_at(tokens, at)
        role = token.role
        if roles.STRUCTURE >> role & 1:
            token.number = token.column = 0
            if role == roles.SPLIT:
                base = token
            elif (role == roles.OPEN) | (role == roles.NEST):
                depth += 1
                assigner.openers[depth] = at if role == roles.OPEN else assigner.openers[depth - 1]
            elif role == roles.CLOSE:
                depth -= 1
                if (
                    assigner.openers[depth] != assigner.openers[depth + 1]
                    and not unit.spelling & spellings.LABELLED
                ):
                    tokens[assigner.openers[depth]].column += unit.column
            unit = tokens[assigner.openers[depth]]
            continue
        is_tag = roles.TAGS >> role & 1 == 1
        if is_tag and not token.spelling & spellings.KIND:
            token.kind = TEXT
        if token.kind == TEXT:
            token.number = hash_text(text, token.start, min(token.length, _MAX_REMEMBERED))
        field = state.fields[token.field]
        if token.kind == NULL or not (is_tag or token.splits > 0 or field.splits):
            is_sample = role == roles.VALUE and token.kind == DECIMAL and not token.form & forms.TIME
            if is_sample and unit.column < 2 and not field.refers:
                unit.column += count_digits(token.number) + token.exponent < _LEAST_CLOCK_DIGITS
            continue
        hashed = mix(mix(token.field, token.exponent * (token.kind != TEXT) << 32), token.number)
        flags = spellings.NAMING if role == roles.NAME else spellings.SERIES * is_tag
        taker = base if role == roles.BASE_TAG or token.splits == _SPLITS_ON else unit
        if flags == spellings.SERIES and taker.role == roles.SPLIT and role != roles.BASE_TAG:
            identity += hashed  # in any order
        else:
            taker.number, taker.spelling = taker.number + hashed, taker.spelling | spellings.LABELLED | flags
            has_series |= flags == spellings.SERIES
    return identity, has_series


@inline
def _label(assigner: Assigner, token: Token) -> None:
    """Number a scope's label. One with a single reading joins its neighbours' row of channels."""
    kind = token.spelling & (spellings.SERIES | spellings.NAMING)
    token.spelling |= spellings.JOINED * (token.column <= 1 or kind == spellings.NAMING)
    if token.role == roles.SPLIT and kind & spellings.SERIES:
        token.spelling &= ~spellings.JOINED
    key = mix(token.number, kind)
    number = find(assigner.label_index, key)
    token.number = 1 + (number if number >= 0 else add(assigner.label_index, key))


@inline
def _is_slot_of(state: CoderState, slot: Slot, token: Token, text: Text) -> bool:
    same = (slot.field == token.field) & (slot.role == token.role) & (slot.spelling == token.spelling)
    start = token.start - token.lead - token.gap
    if not same or slot.length != token.gap:
        return False
    return token.gap == 0 or same_text(state.fixed, wide(slot.start), text, start, wide(token.gap))


@noinline
def _find_slot(state: CoderState, assigner: Assigner, token: Token, text: Text) -> int:
    start, length = token.start - token.lead - token.gap, wide(token.gap)
    key = mix(mix(hash_text(text, start, length), token.spelling), token.field << 8 | token.role)
    number = 1 + find(assigner.slot_index, key)
    if number == 0 or not _is_slot_of(state, state.slots[number], token, text):
        number = 1 + add(assigner.slot_index, key)
        slot = state.slots[number]
        slot.start, slot.length, slot.field = state.fixed_used, length, token.field
        slot.role, slot.spelling = token.role, token.spelling
        copy(state.fixed, state.fixed_used, text, start, length)
        state.fixed_used, state.slot_count = state.fixed_used + length, number + 1
    return number


@inline
def _number(state: CoderState, assigner: Assigner, token: Token, text: Text) -> int:
    strings, field, length = state.strings, state.fields[token.field], wide(token.length)
    if length > _MAX_REMEMBERED:
        return 0
    number = find(strings.index, token.number)
    if number >= 0:
        field.reused += 1
        return number + 1 if holds(strings, number, text, token.start, length) else 0
    # Half the table is kept for tags, which give series their names.
    if not roles.TAGS >> token.role & 1:
        trusted = _TRUSTED_IDS if length <= _ID_BYTES else _TRUSTED
        trusted += 2 * field.reused + assigner.source_index.count * (token.role != roles.OPAQUE)
        if field.novel >= trusted or not has_room(
            strings, limits.MAX_STRINGS // 2, limits.MAX_STRING_BYTES // 2
        ):
            return 0
    if not has_room(strings, 1, length):
        return 0
    field.novel += 1
    append(strings, text, token.start, length)
    return add(strings.index, token.number) + 1


@noinline
def _take_notes(assigner: Assigner, row: Row, tokens: Tokens, unit: int, notes: NDArray[np.int64]) -> None:
    depth, assigner.openers[0], assigner.contexts[0] = 0, unit, row.source
    for at in range(row.token, row.end):
        token = tokens[at]
        if (token.role == roles.OPEN) | (token.role == roles.NEST):
            depth += 1
            assigner.openers[depth] = at if token.role == roles.OPEN else assigner.openers[depth - 1]
            assigner.contexts[depth] = assigner.contexts[depth - 1]
        depth -= token.role == roles.CLOSE
        if token.spelling & spellings.LABELLED:
            parent = row.source if token.role == roles.SPLIT else assigner.contexts[depth]
            assigner.contexts[depth] = mix(
                -1 if token.spelling & spellings.DETACHED else parent, token.number << 32
            )
        notes[at, 0], notes[at, 1] = assigner.openers[depth], assigner.contexts[depth]


@bare_kernel
def index_strings(states: NDArray[np.void]) -> None:
    """Hash the strings that an eviction has kept."""
    strings = states[0].strings
    for number in range(strings.count):
        start = wide(strings.bounds[number])
        add(strings.index, hash_text(strings.text, start, strings.bounds[number + 1] - start))
