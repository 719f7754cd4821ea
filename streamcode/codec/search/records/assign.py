"""The second stage of encoding: records to sources, and text to remembered strings.

Decoders are told the outcome and never run this, so its choices may change freely.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.coder_state import CoderState
from streamcode.codec.records.limits import MAX_STRING_BYTES, MAX_STRINGS, MAX_TEMPLATE_SLOTS
from streamcode.codec.records.syntaxes import roles
from streamcode.codec.records.tables import add, append, find, has_room, hash_text, holds, mix
from streamcode.codec.records.tokens import ENVELOPE, NULL, TEXT, Row, Rows, Text, Token, Tokens
from streamcode.codec.search.records.scanner import set_number, set_text
from streamcode.kernels.jit import bare_kernel, inline

_MAX_REMEMBERED = 4096  # the bytes of a string that may be sent by number
_MAX_TAGS = MAX_TEMPLATE_SLOTS + 1
_TRUSTED = 256  # new strings that a field may have remembered before any has come again; a heuristic


@bare_kernel
def assign(states: NDArray[np.void], rows: Rows, tokens: Tokens, text: Text, max_sources: int) -> int:
    """Give each row its source and each text token its number. Return how many rows there was room for.

    Args:
        states: The segment's `CoderState`, as an array of one.
        rows: Scanned records, with their templates.
        tokens: Their tokens.
        text: The bytes that those point into.
        max_sources: The most sources that the segment may have.
    """
    state = states[0]
    for index in range(len(rows)):
        row = rows[index]
        template, body = state.templates[row.template], tokens[row.token + ENVELOPE * state.enveloped]
        if template.whole == roles.OPAQUE:
            set_text(body, row.start, row.length)
        elif template.whole == roles.CHUNK:
            set_number(body, row.length, 0)
        identity = _identify(state, row, tokens, text, template.slot)
        row.source = find(state.source_index, identity)
        if not has_room(state.strings, _MAX_TAGS, _MAX_TAGS * _MAX_REMEMBERED):
            return index
        if row.source < 0:
            if state.source_index.count == max_sources:
                return index
            row.source = add(state.source_index, identity)
        for at in range(row.token, row.end):
            if tokens[at].kind == TEXT:
                tokens[at].number = _number(state, tokens[at], text)
    return len(rows)


@inline
def _identify(state: CoderState, row: Row, tokens: Tokens, text: Text, place: int) -> int:
    """Give the tokens their slots and the texts their hashes, and return a hash of the tags."""
    identity, at = 0, row.token
    while state.slots[place].role != roles.END:
        slot = state.slots[place]
        place += 1
        if slot.role == roles.OPEN:
            continue
        token = tokens[at]
        token.slot, at = place - 1, at + 1
        if slot.role == roles.TAG and token.kind != NULL:
            token.kind = TEXT
        if token.kind == TEXT:
            token.number = hash_text(text, token.start, min(token.length, _MAX_REMEMBERED))
            place -= slot.column * (slot.role == roles.LOOP)
        if token.kind != NULL and (slot.role == roles.TAG or state.fields[slot.field].splits):
            power = token.exponent * (token.kind != TEXT)
            identity += mix(mix(slot.field, power << 32), token.number)  # in any order
    row.end = at
    return identity


@inline
def _number(state: CoderState, token: Token, text: Text) -> int:
    strings, slot = state.strings, state.slots[token.slot]
    field = state.fields[slot.field]
    if token.length > _MAX_REMEMBERED:
        return 0
    number = find(strings.index, token.number)
    if number >= 0:
        field.reused += 1
        return number + 1 if holds(strings, number, text, token.start, token.length) else 0
    # Half the table is kept for tags, which give series their names.
    if slot.role != roles.TAG and (
        field.novel >= _TRUSTED + 2 * field.reused + state.source_index.count * (slot.role != roles.OPAQUE)
        or not has_room(strings, MAX_STRINGS // 2, MAX_STRING_BYTES // 2)
    ):
        return 0
    field.novel += 1
    append(strings, text, token.start, token.length)
    return add(strings.index, token.number) + 1
