"""A decoded body as the entries of a table: a row for each reading, with exact integers and text.

It reads the tokens that the decoder left, so no record is parsed again. A record is one reading, unless the
elements of an array have clocks or series of their own. Each is then a reading, and shares the fields around
it. Name-and-value elements of one series and time are one reading.
"""

from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.grids.floats import FLOAT16, FLOAT32, bits_of, widen
from streamcode.codec.records.batch import Column, Integers
from streamcode.codec.records.coder_state import CoderState, Slot
from streamcode.codec.records.limits import MAX_FIELDS
from streamcode.codec.records.memory import copy_over, reserve
from streamcode.codec.records.part import Part
from streamcode.codec.records.readings import END, FIRST, HOLDS, LEADER, NO_TIME, OWN, event_time, number_rows
from streamcode.codec.records.syntaxes import forms, roles, spellings
from streamcode.codec.records.syntaxes.binary import read_fixed, read_varint
from streamcode.codec.records.syntaxes.chars import put_digits
from streamcode.codec.records.syntaxes.decimals import count_digits, shifted
from streamcode.codec.records.syntaxes.numbers import _SCIENTIFIC, print_number
from streamcode.codec.records.syntaxes.times import UTC_FORM, print_time
from streamcode.codec.records.templates.chains import Chains
from streamcode.codec.records.tokens import (
    CHAINED,
    DECIMAL,
    ENVELOPE,
    NULL,
    SLACK,
    TEXT,
    Rows,
    Text,
    Token,
    Tokens,
    token_at,
)
from streamcode.kernels.jit import bare_kernel, inline, noinline

# An entry's kind. A WORD had no quotes, and may spell a number, a truth value or a null. An ESCAPED string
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
_SIZED = -1
_FIELD, _TOKEN = 2, 3  # rows of the places, after FIRST and END
_RECORD, _TIME = range(2)
_SYMBOL = KIND  # the kind of an enum or a truth value, until Python has put it in words
_WIDE = KIND - 1  # likewise, that of the bytes of a decimal with too many digits to be a sample
_TWENTY_DIGITS = 10**19 - (1 << 64)  # as an int64
_SIGN = -(1 << 63)  # of a float's bits
_LAST_SECOND = 253402300800  # of the year 9999


class Entries(NamedTuple):
    """Arrays with an element for each entry, in the order of the records. A `value` is an integer, a float's
    bits, or a place among the `texts`. A `column` is a place among the `names`.
    """

    reading: NDArray[np.int32]
    column: NDArray[np.int32]
    kind: NDArray[np.uint8]
    value: Integers
    names: list[str]
    texts: Column


def entries_of(part: Part) -> tuple[Integers, Integers, list[str], Integers, Entries]:
    """Return the readings' records, their series, the names of those, their times, and their entries."""
    segment, tokens = part.segment, part.tokens
    most = 2 * len(tokens)
    places, kinds, values = np.empty((4, most), np.int32), np.empty(most, np.uint8), np.empty(most, np.int64)
    text = reserve(np.uint8, len(part.batch.values.data) + SLACK * (len(tokens) + 1))  # numbers may be spelt
    bounds, columns = np.empty(len(tokens) + 1, np.int64), np.zeros(segment.templates.field_count, np.int32)
    bounds[0] = 0
    given = segment.states, part.rows, tokens, part.literals, places, kinds, values
    if isinstance(segment.templates, Chains):
        elements, owners, *_ = part.elements
        spans, seen = (
            np.empty((5, len(elements)), np.int32),
            np.zeros(segment.state["source_count"], np.int32),
        )
        leaders, latest = spans[LEADER, : number_rows(elements, spans, seen)], np.zeros_like(columns)
        count, texts = _tabulate_chains(*given, elements, owners, spans, text, bounds, columns, latest)
        leading = elements if len(leaders) == len(elements) else elements[leaders]
        records, times = leading["record"].astype(np.int64), leading["time"].copy()
        series, sources = _distinct(leading["series"], len(seen))
        ids = segment.series_ids(sources, np.full(len(sources), CHAINED))
        names = _name_columns(part, places[:, :count], _fields_in(columns))
        strings = _spell_rest(part, places[_TOKEN], kinds[:count], values, _texts(text, bounds, texts))
    else:
        readings = np.empty((2, len(tokens) + len(part.rows)), np.int64)
        count, rows, texts = _tabulate(
            *given, readings, text, bounds, columns, np.empty((3, _DEPTHS), np.int64)
        )
        records, times = readings[_RECORD, :rows].copy(), readings[_TIME, :rows]
        times = np.where(times == NO_TIME, part.times[records], times)
        ids, series = np.unique(part.series[records], return_inverse=True)
        names, strings = (
            list(map(segment.field_name, _fields_in(columns).tolist())),
            _texts(text, bounds, texts),
        )
    (first, end, column, _), kinds, values = places[:, :count], kinds[:count], values[:count]
    if len(records) > len(part.rows):  # an entry of several readings is repeated for each
        widths = end - first
        entry = np.repeat(np.arange(count), widths)
        first = (first[entry] + np.arange(len(entry)) - (widths.cumsum() - widths)[entry]).astype(np.int32)
        column, kinds, values = column[entry], kinds[entry], values[entry]
    return (
        records,
        series,
        list(map(segment.series_name, ids.tolist())),
        times,
        Entries(first, column, kinds, values, names, strings),
    )


def _distinct(numbers: NDArray[np.int32], count: int) -> tuple[Integers, Integers]:
    """The places of `numbers` below `count` among the distinct ones, and those, without a sort."""
    present = np.zeros(count, bool)
    present[numbers := numbers.astype(np.int64)] = True
    return (present.cumsum() - 1).take(numbers), np.flatnonzero(present)


def _fields_in(columns: NDArray[np.int32]) -> Integers:
    """The field of each column."""
    fields = np.flatnonzero(columns)
    return fields[np.argsort(columns[fields])]


def _texts(text: Text, bounds: Integers, count: int) -> Column:
    return Column(text[: bounds[count]].tobytes(), np.diff(bounds[: count + 1]))


def _name_columns(part: Part, places: NDArray[np.int32], fields: Integers) -> list[str]:
    """Name version 2's columns. NAME tags split that of a field, and those with one name become one."""
    segment, column, keys = part.segment, places[_FIELD], fields
    assert isinstance(segment.templates, Chains)
    order = np.arange(len(keys))
    if segment.templates.has_names:
        elements, owners, *_ = part.elements
        scopes = (elements["source"] + 1) * elements["named"] * np.int64(MAX_FIELDS)
        keys, firsts, column[:] = np.unique(
            fields[column] + scopes[owners[places[_TOKEN]]], return_index=True, return_inverse=True
        )
        order = np.argsort(firsts)
    names: dict[str, int] = {}
    named = (segment.column_name(key // MAX_FIELDS - 1, key % MAX_FIELDS) for key in keys[order].tolist())
    merged = np.empty(len(keys), np.int32)
    merged[order] = [names.setdefault(name, len(names)) for name in named]
    if (merged != np.arange(len(keys))).any():
        column[:] = merged[column]
    return list(names)


def _spell_rest(
    part: Part, tokens: NDArray[np.int32], kinds: NDArray[np.uint8], values: Integers, strings: Column
) -> Column:
    """Put version 2's symbols and wide decimals in words, and return the `strings` with those after them."""
    segment, chains, slots = part.segment, part.segment.templates, part.tokens["slot"]
    assert isinstance(chains, Chains)
    if len(symbols := np.flatnonzero(kinds & KIND == _SYMBOL)):
        pairs, which = np.unique([slots[tokens[symbols]], values[symbols]], axis=1, return_inverse=True)
        found = segment.state["slots"][pairs[0]]
        spelt = zip(found["field"].tolist(), found["spelling"].tolist(), pairs[1].tolist(), strict=True)
        is_truth = found["spelling"] & spellings.MEANING == spellings.BOOLEAN
        kinds[symbols] = kinds[symbols] ^ _SYMBOL | np.where(is_truth, WORD, STRING)[which.ravel()]
        values[symbols] = len(strings.lengths) + which.ravel()
        strings = Column.join([strings, Column.of([chains.spell(*each, 0).encode() for each in spelt])])
    if len(wide := np.flatnonzero(kinds & KIND == _WIDE)):
        scales = (
            segment.state["slots"]["spelling"][slots[tokens[wide]]] >> spellings.SCALE_AT & spellings.SCALE
        )
        wholes = (int.from_bytes(each or b"", signed=True) for each in strings.take(values[wide]).strings())
        words = [f"{Decimal(f'{n}e-{scale}'):f}".encode() for n, scale in zip(wholes, scales, strict=True)]
        kinds[wide], values[wide] = kinds[wide] ^ _WIDE | WORD, len(strings.lengths) + np.arange(len(wide))
        strings = Column.join([strings, Column.of(words)])
    return strings


@bare_kernel
def _tabulate_chains(
    states: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    literals: Text,
    places: NDArray[np.int32],
    kinds: NDArray[np.uint8],
    values: Integers,
    elements: NDArray[np.void],
    owners: NDArray[np.int32],
    spans: NDArray[np.int32],
    text: Text,
    bounds: Integers,
    columns: NDArray[np.int32],
    latest: NDArray[np.int32],
) -> tuple[int, int]:
    """`_tabulate` for version 2, which returns the counts of entries and texts.

    `places` also takes each entry's token, and `latest` 1 more than the element that last had each field.
    """
    state, count, texts, used = states[0], 0, 0, 0
    for at in range(rows[len(rows) - 1].end):
        token = token_at(tokens, at)
        slot = state.slots[np.uint64(token.slot)]
        if slot.field < ENVELOPE or slot.spelling & spellings.IN_HEADERS or token.kind == NULL:
            continue
        owner, field = np.uint64(owners[at]), np.uint64(slot.field)
        named, mark = elements[owner].named, owners[at] + 1
        if named and slot.role != roles.VALUE and slot.spelling & spellings.MEANING != spellings.BOOLEAN:
            continue
        start = count
        count, texts = _add_entries(state, token, slot, literals, kinds, values, text, bounds, count, texts)
        listed = not (spans[OWN, owner] or spans[HOLDS, owner]) or latest[field] == mark
        if not columns[field]:
            used += 1
            columns[field] = used
        while start < count:  # once or twice, which a range would unroll for nothing
            entry, start = np.uint64(start), start + 1
            places[FIRST, entry], places[END, entry] = spans[FIRST, owner], spans[END, owner]
            places[_FIELD, entry], places[_TOKEN, entry] = columns[field] - 1, at
            kinds[entry] |= IN_ARRAY * (listed or slot.spelling & spellings.LISTED > 0)
        latest[field] = mark
    return count, texts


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
    """For version 1, return the counts of entries, readings and texts.

    Args:
        states, rows, tokens, literals: What the decoder made.
        places: Takes each entry's first reading, the one after its last, and its column.
        kinds, values: Take the rest of each entry.
        readings: Takes each reading's record, and its time if that is not the record's.
        text, bounds: Take the texts, and where each starts.
        columns: Takes 1 more than each field's column.
        elements: For each element that is open: its first entry, its first reading and its clock.
    """
    state = states[0]
    count = made = texts = named = 0
    for index in range(len(rows)):
        row = rows[index]
        floor, depth, start, before = state.templates[row.template].slot + 0, 0, count, made
        for at in range(row.token, row.end):
            token = tokens[at]
            slot, opened = state.slots[token.slot], token.slot - 1
            while opened >= floor and state.slots[opened].role == roles.OPEN and depth < _DEPTHS:
                elements[0, depth], elements[1, depth], elements[2, depth] = count, made, NO_TIME
                depth, opened = depth + 1, opened - 1
            floor = token.slot + 1
            if slot.role == roles.LOOP and depth:
                level = depth - 1
                if made == elements[1, level] and elements[2, level] != NO_TIME:
                    readings[_RECORD, made], readings[_TIME, made] = index, elements[2, level]
                    made += 1
                _close(places, kinds, elements[0, level], count, elements[1, level], made)
                elements[0, level], elements[1, level], elements[2, level] = count, made, NO_TIME
                floor, depth = (floor - slot.column, depth) if token.kind == TEXT else (floor, level)
                continue
            if slot.field < ENVELOPE or (token.kind != DECIMAL and token.kind != TEXT):
                continue
            if slot.role == roles.CLOCK and depth and token.kind == DECIMAL:
                elements[2, depth - 1] = event_time(token)
            if not columns[slot.field]:
                named += 1
                columns[slot.field] = named
            first = count
            count, texts = _add_entries(
                state, token, slot, literals, kinds, values, text, bounds, count, texts
            )
            for entry in range(first, count):
                places[END, entry], places[_FIELD, entry] = 0, columns[slot.field] - 1
        if made == before:
            readings[_RECORD, made], readings[_TIME, made] = index, NO_TIME
            made += 1
        _close(places, kinds, start, count, before, made)
    return count, made, texts


@inline
def _add_entries(
    state: CoderState,
    token: Token,
    slot: Slot,
    literals: Text,
    kinds: NDArray[np.uint8],
    values: Integers,
    text: Text,
    bounds: Integers,
    count: int,
    texts: int,
) -> tuple[int, int]:
    """Add a token's entry, or two if it is a number in a string. Return the counts of entries and texts."""
    flags, meaning = (slot.role == roles.VALUE) * VALUE, slot.spelling & spellings.MEANING
    if roles.CLOCKS >> slot.role & 1:
        flags = CLOCK if token.kind == DECIMAL else BAD_CLOCK
    is_float, quotes = spellings.is_float(slot.spelling), _quotes(state, slot)
    if token.kind == DECIMAL and spellings.BOOLEAN <= meaning <= spellings.SYMBOL:
        kinds[count], values[count] = _SYMBOL | flags, shifted(token.number, token.exponent)
        return count + 1, texts
    number = token.kind == DECIMAL and not token.form & forms.TIME
    whole = token.exponent >= 0 and not token.form >> forms.PLACES_AT & forms.PLACES
    whole &= not token.form & _SCIENTIFIC
    whole &= not is_float and not slot.spelling >> spellings.SCALE_AT & spellings.SCALE
    digits = count_digits(token.number) + token.exponent
    fits = slot.spelling & spellings.KIND > 0 and shifted(token.number, token.exponent) ^ token.number >= 0
    exact = whole and (digits < 19 or (digits == 19 and (token.exponent == 0 or fits)))
    long = whole and not exact and digits <= WIDEST_INTEGER
    if quotes or long or not number:
        start = bounds[texts]
        kind, end = _spell(state, token, slot, quotes, literals, text, start)
        if is_float and 2 <= end - start <= 8:  # it is no decimal: a NaN, say
            bits = read_fixed(text, start, end - start, slot.spelling & spellings.KIND == spellings.FLOAT_BIG)
            narrow = FLOAT32 if end - start == 4 else FLOAT16
            kinds[count], values[count] = FLOAT | flags, bits if end - start == 8 else widen(bits, narrow)
            return count + 1, texts
        kinds[count], values[count], bounds[texts + 1] = kind | flags, texts, end
        count, texts, flags = count + 1, texts + 1, flags | SPELT
    last = np.uint64(count)
    if number and exact:
        kinds[last] = (CHUNK if slot.role == roles.CHUNK else INTEGER) | flags
        values[last] = shifted(token.number, token.exponent)
    elif number and not long:
        kinds[last], values[last] = FLOAT | flags, bits_of(spellings.value_of_token(token, slot.spelling))
        is_signed = is_float or not slot.spelling & spellings.KIND  # a binary integer has only one zero
        if token.number == 0 and token.form & forms.MINUS_ZERO and is_signed:
            values[last] = _SIGN
    return count + (number and not long), texts


@inline
def _close(
    places: NDArray[np.int32], kinds: NDArray[np.uint8], start: int, end: int, first: int, last: int
) -> None:
    """Give an element's entries its readings. If it has none, they wait for those of its parent."""
    for entry in range(start, end):
        if last == first:
            kinds[entry] |= IN_ARRAY
        elif not places[END, entry]:
            places[FIRST, entry], places[END, entry] = first, last


@inline
def _quotes(state: CoderState, slot: Slot) -> int:
    """1 if a slot's fixed text ends in a quote, 2 if that is escaped, and _SIZED for a binary string."""
    if slot.spelling & (spellings.KIND | spellings.PREFIX | spellings.MEANING):
        return _SIZED * (slot.spelling & spellings.KIND == 0)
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
        if token.form & forms.TIME and slot.spelling & spellings.KIND:
            if abs(shifted(token.number, token.exponent)) >= _LAST_SECOND:
                return WORD, print_number(out, at, token)
            token.form = forms.TIME if slot.spelling & spellings.MEANING == spellings.DAYS else UTC_FORM
        if token.form & forms.TIME:
            return STRING, print_time(out, at, token)
        return STRING if quotes else WORD, print_number(out, at, token)
    length = token.length + 0
    if token.number > 0:
        start = state.strings.bounds[token.number - 1]
        length = state.strings.bounds[token.number] - start
        copy_over(out, at, state.strings.text, start, length)
    else:
        copy_over(out, at, literals, token.start, length)
    if slot.role == roles.OPAQUE:
        return OPAQUE, at + length
    if slot.spelling & spellings.UNSIGNED and 8 <= length <= 10:  # it is 2**63 or more
        kind = slot.spelling & spellings.KIND
        number = (
            read_varint(out, at, at + length)[0]
            if length > 8
            else read_fixed(out, at, 8, kind == spellings.BIG)
        )
        return WORD, put_digits(out, at, number, 19 + (number >= _TWENTY_DIGITS))
    is_big = slot.spelling & spellings.KIND in (spellings.BIG, spellings.SHORTEST_BIG)
    if is_big and not slot.spelling & spellings.UNSIGNED and length <= spellings.WIDTH:
        return _WIDE, at + length
    for place in range(at, at + length * (quotes > 0)):
        if out[place] == _BACKSLASH or out[place] == _QUOTE:
            return ESCAPED if quotes == 1 else QUOTED_TWICE, at + length
    return (
        STRING if quotes or roles.TAGS >> slot.role & 1 or slot.spelling & spellings.KIND else WORD,
        at + length,
    )
