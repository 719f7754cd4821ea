"""The last stage of decoding, for every syntax: prints each template's fixed text with the tokens in it."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.coder_state import CoderState
from streamcode.codec.records.memory import copy
from streamcode.codec.records.syntaxes import forms, roles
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
    Rows,
    Text,
    Token,
    Tokens,
)
from streamcode.kernels.jit import bare_kernel, noinline

KEYS, VALUES, HEADER_LISTS, TIMESTAMPS = range(4)


@bare_kernel
def print_rows(
    states: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    literals: Text,
    out: Text,
    columns: NDArray[np.int64],
) -> bool:
    """Print decoded records, and return False if they do not fit. A PCM chunk is left as a gap.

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
                for _ in range(token.form >> forms.PAD_AT & forms.PAD):
                    at = put(out, at, SPACE)
                at = print_time(out, at, token) if token.form & forms.TIME else print_number(out, at, token)
            elif token.kind == TEXT:
                at = _print_text(state, token, literals, out, at, limit)
                place -= slot.column * (slot.role == roles.LOOP)
        row.length = columns[VALUES, index] = -1 if absent else at - third - row.start
    return True


@noinline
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
        copy(out, at, state.strings.text, start, length)
    else:
        copy(out, at, literals, start, length)
    return at + length
