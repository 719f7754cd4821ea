"""A decoded body as the cells of a table: a row for each reading, with exact integers and text.

It reads the tokens that the decoder left, so no record is parsed again. A record is one reading, unless the
elements of an array have clocks of their own. Each is then a reading, and shares the fields around it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Column, Integers
from streamcode.codec.records.coder_state import CoderState, Slot
from streamcode.codec.records.memory import copy
from streamcode.codec.records.report import _NO_TIME, Part, _event_time
from streamcode.codec.records.syntaxes import forms, roles
from streamcode.codec.records.syntaxes.decimals import count_digits, shifted, to_float
from streamcode.codec.records.syntaxes.numbers import print_number
from streamcode.codec.records.syntaxes.times import print_time
from streamcode.codec.records.tokens import DECIMAL, ENVELOPE, SLACK, TEXT, Rows, Text, Token, Tokens
from streamcode.kernels.jit import bare_kernel, inline, noinline

# A cell's kind. A WORD had no quotes, and may yet spell a number, a truth value or a null. An ESCAPED string
# has a backslash or a quote in it, and a QUOTED_TWICE one was in JSON that was itself in a string.
INTEGER, FLOAT, WORD, STRING, ESCAPED, QUOTED_TWICE, OPAQUE, CHUNK = range(8)
KIND = 15
# Beside the kind, its role: a value, the event time, or the time field of a record that holds no time there.
VALUE, CLOCK, BAD_CLOCK = 16, 32, 48
ROLE = 48
# And flags: it is one of an array's, or it is only the number that the string before it spells.
IN_ARRAY, SPELT = 64, 128

WIDEST_INTEGER = 38  # digits
_QUOTE, _APOSTROPHE, _BACKSLASH = b"\"'\\"
_DEPTHS = 64
_FIRST, _END, _FIELD = range(3)
_RECORD, _TIME = range(2)


class Cells(NamedTuple):
    """Arrays with an entry for each cell, in the order of the records. A `value` is an integer, a float's
    bits, or a place among the `texts`. A `column` is a place among the `names`.
    """

    reading: NDArray[np.int32]
    column: NDArray[np.int32]
    kind: NDArray[np.uint8]
    value: Integers
    names: list[str]
    texts: Column


def cells_of(part: Part) -> tuple[Integers, Integers, Cells]:
    """Return each reading's record and time, and the cells of a `part` that a decoder made."""
    segment, tokens = part.segment, part._tokens
    most = 2 * len(tokens)
    places, kinds, values = np.empty((3, most), np.int32), np.empty(most, np.uint8), np.empty(most, np.int64)
    readings = np.empty((2, len(tokens) + len(part.rows)), np.int64)
    text = np.empty(len(part.batch.values.data) + 2 * WIDEST_INTEGER * len(tokens) + SLACK, np.uint8)
    bounds, columns = np.zeros(len(tokens) + 1, np.int64), np.zeros(segment.templates.field_count, np.int32)
    states, literals, elements = segment.states, part.literals, np.empty((3, _DEPTHS), np.int64)
    count, rows, texts = _tabulate(
        states, part.rows, tokens, literals, places, kinds, values, readings, text, bounds, columns, elements
    )
    (first, end, column), kinds, values = places[:, :count], kinds[:count], values[:count]
    records, times = readings[_RECORD, :rows].copy(), readings[_TIME, :rows]
    if rows > len(part.rows):  # a cell of several readings is repeated for each
        widths = end - first
        cell = np.repeat(np.arange(count), widths)
        first = (first[cell] + np.arange(len(cell)) - (widths.cumsum() - widths)[cell]).astype(np.int32)
        column, kinds, values = column[cell], kinds[cell], values[cell]
    fields = np.flatnonzero(columns)
    names = [segment.field_name(field) for field in fields[np.argsort(columns[fields])].tolist()]
    strings = Column(text[: bounds[texts]].tobytes(), np.diff(bounds[: texts + 1]))
    times = np.where(times == _NO_TIME, part.times[records], times)
    return records, times, Cells(first, column, kinds, values, names, strings)


@bare_kernel
def _tabulate(
    states: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    literals: Text,
    places: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    values: Integers,
    readings: Integers,
    text: Text,
    bounds: Integers,
    columns: NDArray[np.int32],
    elements: Integers,
) -> tuple[int, int, int]:
    """Return the counts of cells, readings and texts.

    Args:
        states, rows, tokens, literals: What the decoder made.
        places: Takes each cell's first reading, the one after its last, and its column.
        kinds, values: Take the rest of each cell.
        readings: Takes each reading's record, and its time if that is not the record's.
        text, bounds: Take the texts, and where each starts.
        columns: Takes 1 more than each field's column.
        elements: For each element that is open: its first cell, its first reading and its clock.
    """
    state, floats = states[0], values.view(np.float64)
    count = made = texts = named = 0
    for index in range(len(rows)):
        row = rows[index]
        floor, depth, start, before = state.templates[row.template].slot + 0, 0, count, made
        for at in range(row.token, row.end):
            token = tokens[at]
            slot, opened = state.slots[token.slot], token.slot - 1
            while opened >= floor and state.slots[opened].role == roles.OPEN and depth < _DEPTHS:
                elements[0, depth], elements[1, depth], elements[2, depth] = count, made, _NO_TIME
                depth, opened = depth + 1, opened - 1
            floor = token.slot + 1
            if slot.role == roles.LOOP and depth:
                level = depth - 1
                if made == elements[1, level] and elements[2, level] != _NO_TIME:
                    readings[_RECORD, made], readings[_TIME, made] = index, elements[2, level]
                    made += 1
                _close(places, kinds, elements[0, level], count, elements[1, level], made)
                elements[0, level], elements[1, level], elements[2, level] = count, made, _NO_TIME
                floor, depth = (floor - slot.column, depth) if token.kind == TEXT else (floor, level)
                continue
            if slot.field < ENVELOPE or (token.kind != DECIMAL and token.kind != TEXT):
                continue
            if slot.role == roles.CLOCK and depth and token.kind == DECIMAL:
                elements[2, depth - 1] = _event_time(token)
            if not columns[slot.field]:
                named += 1
                columns[slot.field] = named
            flags = (slot.role == roles.VALUE) * VALUE
            if slot.role == roles.CLOCK:
                flags = CLOCK if token.kind == DECIMAL else BAD_CLOCK
            quotes = _quotes(state, slot)
            number = token.kind == DECIMAL and not token.form & forms.TIME
            whole = token.exponent >= 0 and not token.form >> forms.PLACES_AT & forms.PLACES
            digits = count_digits(token.number) + token.exponent
            exact = whole and (digits < 19 or (digits == 19 and token.exponent == 0))
            wide = whole and not exact and digits <= WIDEST_INTEGER
            if quotes or wide or not number:
                kind, end = _spell(state, token, slot, quotes, literals, text, bounds[texts])
                places[_END, count], places[_FIELD, count] = 0, columns[slot.field] - 1
                kinds[count], values[count], bounds[texts + 1] = kind | flags, texts, end
                count, texts, flags = count + 1, texts + 1, flags | SPELT
            if number and not wide:
                places[_END, count], places[_FIELD, count] = 0, columns[slot.field] - 1
                if exact:
                    kinds[count] = (CHUNK if slot.role == roles.CHUNK else INTEGER) | flags
                    values[count] = shifted(token.number, token.exponent)
                else:
                    kinds[count], floats[count] = FLOAT | flags, to_float(token.number, token.exponent)
                count += 1
        if made == before:
            readings[_RECORD, made], readings[_TIME, made] = index, _NO_TIME
            made += 1
        _close(places, kinds, start, count, before, made)
    return count, made, texts


@inline
def _close(
    places: NDArray[np.int32], kinds: NDArray[np.uint8], start: int, end: int, first: int, last: int
) -> None:
    """Give an element's cells its readings. If it has none, they wait for those of the element around it."""
    for cell in range(start, end):
        if last == first:
            kinds[cell] |= IN_ARRAY
        elif not places[_END, cell]:
            places[_FIRST, cell], places[_END, cell] = first, last


@inline
def _quotes(state: CoderState, slot: Slot) -> int:
    """1 if a slot's fixed text ends in a quote, and 2 if that is escaped."""
    end = slot.start + slot.length
    if not slot.length or (state.fixed[end - 1] != _QUOTE and state.fixed[end - 1] != _APOSTROPHE):
        return 0
    return 2 if slot.length > 1 and state.fixed[end - 2] == _BACKSLASH else 1


@noinline
def _spell(
    state: CoderState, token: Token, slot: Slot, quotes: int, literals: Text, out: Text, at: int
) -> tuple[int, int]:
    """Print a token at `at`, and return its kind and its end."""
    if token.kind == DECIMAL:
        if token.form & forms.TIME:
            return STRING, print_time(out, at, token)
        return STRING if quotes else WORD, print_number(out, at, token)
    length = token.length + 0
    if token.number > 0:
        start = state.strings.bounds[token.number - 1]
        length = state.strings.bounds[token.number] - start
        copy(out, at, state.strings.text, start, length)
    else:
        copy(out, at, literals, token.start, length)
    if slot.role == roles.OPAQUE:
        return OPAQUE, at + length
    for place in range(at, at + length * (quotes > 0)):
        if out[place] == _BACKSLASH or out[place] == _QUOTE:
            return ESCAPED if quotes == 1 else QUOTED_TWICE, at + length
    return STRING if quotes or slot.role == roles.TAG else WORD, at + length
