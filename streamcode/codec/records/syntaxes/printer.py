"""The last stage of decoding, for every syntax: prints each slot's fixed text and then its token."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.coder_state import CoderState
from streamcode.codec.records.memory import copy, copy_over
from streamcode.codec.records.syntaxes import forms, roles, spellings
from streamcode.codec.records.syntaxes.chars import SPACE, put
from streamcode.codec.records.syntaxes.decimals import shifted
from streamcode.codec.records.syntaxes.numbers import print_number
from streamcode.codec.records.syntaxes.times import print_time
from streamcode.codec.records.tokens import (
    DECIMAL,
    ENVELOPE,
    HEADERS,
    KEY,
    NULL,
    SLACK,
    TEXT,
    TIMESTAMP,
    Rows,
    Text,
    Token,
    Tokens,
    token_at,
)
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.structs import make_room

KEYS, VALUES, HEADER_LISTS, TIMESTAMPS = range(4)
_START, _PREFIX, _ITEMS = range(3)
_LONGEST_PREFIX = 10


@bare_kernel
def print_templates(
    states: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    literals: Text,
    out: Text,
    columns: NDArray[np.int64],
) -> bool:
    """Print decoded records of version 1, and return False if they do not fit. A PCM chunk is left as a gap.

    Args:
        states: The segment's `CoderState`, as an array of one.
        rows: The records, which are told where their values lie.
        tokens: Their tokens.
        literals: The text that zstd gave.
        out: Takes the keys, the values and the headers, each in a third of it.
        columns: Takes their lengths and the timestamps, each in a row of it.
    """
    state, third = states[0], len(out) // 3
    key_at, at, headers_at, limit = 0, third, 2 * third, 2 * third - SLACK
    for index in range(len(rows)):
        row = rows[index]
        place, taken, row.start = state.templates[row.template].slot, row.token, at - third
        if state.enveloped:
            columns[TIMESTAMPS, index] = shifted(tokens[taken].number, tokens[taken].exponent)
            key, headers = tokens[taken + KEY], tokens[taken + HEADERS]
            key_end = _print_text(state, key, literals, out, key_at, third - SLACK)
            headers_end = _print_text(state, headers, literals, out, headers_at, len(out) - SLACK)
            columns[KEYS, index] = key_end - key_at if key.kind == TEXT else -1
            columns[HEADER_LISTS, index] = headers_end - headers_at if headers.kind == TEXT else -1
            place, taken, key_at, headers_at = place + ENVELOPE, taken + ENVELOPE, key_end, headers_end
        absent = state.templates[row.template].whole > 0 and tokens[taken].kind == NULL
        while True:
            slot = state.slots[place]
            place += 1
            if at + slot.length > limit or state.failed:
                return False
            copy(out, at, state.fixed, slot.start, slot.length)
            at += slot.length
            if slot.role == roles.END:
                break
            if slot.role == roles.OPEN:
                continue
            token = tokens[taken]
            taken += 1
            if slot.role == roles.CHUNK:
                at += max(0, min(shifted(token.number, token.exponent), third)) * (token.kind == DECIMAL)
            elif token.kind == DECIMAL:
                at = _print_digits(out, at, token)
            elif token.kind == TEXT:
                at = _print_text(state, token, literals, out, at, limit)
                place -= slot.column * (slot.role == roles.LOOP)
        row.length = columns[VALUES, index] = -1 if absent else at - third - row.start
    return True


@bare_kernel
def print_chains(
    states: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    literals: Text,
    out: Text,
    columns: NDArray[np.int64],
    scopes: NDArray[np.int64],
) -> bool:
    """The same for version 2. `scopes` is room for each open scope's start, prefix and count of items."""
    state, third = states[0], len(out) // 3
    key_at, value_at, headers_at = 0, third, 2 * third
    for index in range(len(rows)):
        row, depth = rows[index], 0
        row.start, columns[KEYS, index], columns[TIMESTAMPS, index] = value_at - third, -1, 0
        first_header, has_headers, absent = headers_at, False, False
        for place in range(row.token, row.end):
            token = token_at(tokens, place)
            slot = state.slots[np.uint64(token.slot)]
            role, prefix = slot.role, slot.spelling & spellings.PREFIX
            if slot.field == TIMESTAMP:
                columns[TIMESTAMPS, index] = shifted(token.number, token.exponent)
                continue
            if slot.field == KEY:
                at, key_at = key_at, _print_text(state, token, literals, out, key_at, third - SLACK)
                columns[KEYS, index] = key_at - at
                continue
            in_headers = slot.spelling & spellings.IN_HEADERS > 0
            at, limit = (headers_at, len(out) - SLACK) if in_headers else (value_at, 2 * third - SLACK)
            while role == roles.END and depth > 0 and at <= limit:
                at, depth = _close(out, at, scopes, depth), depth - 1
            if at + slot.length > limit or state.failed:
                return False
            copy_over(out, at, state.fixed, slot.start, slot.length)
            start = at = at + slot.length
            scopes[np.uint64(depth), _ITEMS] += role != roles.CLOSE and role != roles.SPLIT
            if roles.STRUCTURE >> role & 1:
                if role == roles.CLOSE:
                    at, depth = _close(out, at, scopes, depth), depth - 1
                elif role == roles.OPEN or role == roles.NEST:
                    depth += 1
                    scopes[depth, _START], scopes[depth, _PREFIX], scopes[depth, _ITEMS] = at, prefix, 0
            elif role == roles.CHUNK:
                at += max(0, min(shifted(token.number, token.exponent), third)) * (token.kind == DECIMAL)
            else:
                absent |= role == roles.OPAQUE and token.kind == NULL
                if token.kind != DECIMAL:
                    at = _print_text(state, token, literals, out, at, limit)
                elif slot.spelling & spellings.KIND:
                    at = spellings.put_binary(out, at, token, slot.spelling)
                else:
                    at = _print_digits(out, at, token)
                if prefix:
                    at = _insert_prefix(out, start, at, prefix, at - start)
            if in_headers:
                headers_at, has_headers = at, True
            else:
                value_at = at
        row.length = columns[VALUES, index] = -1 if absent else value_at - third - row.start
        columns[HEADER_LISTS, index] = headers_at - first_header if has_headers else -1
    return not state.failed


@inline
def _close(out: Text, at: int, scopes: NDArray[np.int64], depth: int) -> int:
    start, prefix = scopes[depth, _START], scopes[depth, _PREFIX]
    count = scopes[depth, _ITEMS] if prefix >= spellings.ZIGZAG_COUNT else at - start
    return _insert_prefix(out, start, at, prefix, count) if prefix else at


@noinline
def _insert_prefix(out: Text, start: int, end: int, prefix: int, count: int) -> int:
    """Put a prefix before `out[start:end]`, and return where that then ends."""
    spare = end + _LONGEST_PREFIX
    length = spellings.put_prefix(out, spare, prefix, count) - spare
    for moved in range(length):
        make_room(out, start + moved, end - start)
    copy(out, start, out, spare, length)
    return end + length


@inline
def _print_digits(out: Text, at: int, token: Token) -> int:
    for _ in range(token.form >> forms.PAD_AT & forms.PAD):
        at = put(out, at, SPACE)
    return print_time(out, at, token) if token.form & forms.TIME else print_number(out, at, token)


@inline
def _print_text(state: CoderState, token: Token, literals: Text, out: Text, at: int, limit: int) -> int:
    if token.kind != TEXT:
        return at
    start, length = token.start, token.length
    if token.number > 0:
        start = state.strings.bounds[token.number - 1]
        length = state.strings.bounds[token.number] - start
    if at + length > limit:
        state.failed = True
        return at
    if token.number > 0:
        copy_over(out, at, state.strings.text, start, length)
    else:
        copy_over(out, at, literals, start, length)
    return at + length
