"""A decoded body as the entries of a table: a row for each reading, with exact integers and text.

It reads the tokens that the decoder left, so no record is parsed again. A record is one reading, unless the
elements of an array have clocks or series of their own. Each is then a reading, and shares the fields around
it. Name-and-value elements of one series and time are one reading.
"""

from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Column, Integers
from streamcode.codec.records.entry_kinds import IN_ARRAY, KIND, STRING, SYMBOL, WIDE, WORD, add_entries
from streamcode.codec.records.limits import MAX_FIELDS
from streamcode.codec.records.memory import reserve
from streamcode.codec.records.part import Part
from streamcode.codec.records.readings import END, FIRST, HOLDS, LEADER, NO_TIME, OWN, event_time, number_rows
from streamcode.codec.records.syntaxes import roles, spellings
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
    Tokens,
    token_at,
)
from streamcode.kernels.jit import bare_kernel, inline

_DEPTHS = 64
_FIELD, _TOKEN = 2, 3  # rows of the places, after FIRST and END
_RECORD, _TIME = range(2)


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
    if len(symbols := np.flatnonzero(kinds & KIND == SYMBOL)):
        pairs, which = np.unique([slots[tokens[symbols]], values[symbols]], axis=1, return_inverse=True)
        found = segment.state["slots"][pairs[0]]
        spelt = zip(found["field"].tolist(), found["spelling"].tolist(), pairs[1].tolist(), strict=True)
        is_truth = found["spelling"] & spellings.MEANING == spellings.BOOLEAN
        kinds[symbols] = kinds[symbols] ^ SYMBOL | np.where(is_truth, WORD, STRING)[which.ravel()]
        values[symbols] = len(strings.lengths) + which.ravel()
        strings = Column.join([strings, Column.of([chains.spell(*each, 0).encode() for each in spelt])])
    if len(wide := np.flatnonzero(kinds & KIND == WIDE)):
        scales = (
            segment.state["slots"]["spelling"][slots[tokens[wide]]] >> spellings.SCALE_AT & spellings.SCALE
        )
        wholes = (int.from_bytes(each or b"", signed=True) for each in strings.take(values[wide]).strings())
        words = [f"{Decimal(f'{n}e-{scale}'):f}".encode() for n, scale in zip(wholes, scales, strict=True)]
        kinds[wide], values[wide] = kinds[wide] ^ WIDE | WORD, len(strings.lengths) + np.arange(len(wide))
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
        count, texts = add_entries(state, token, slot, literals, kinds, values, text, bounds, count, texts)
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
            count, texts = add_entries(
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
def _close(
    places: NDArray[np.int32], kinds: NDArray[np.uint8], start: int, end: int, first: int, last: int
) -> None:
    """Give an element's entries its readings. If it has none, they wait for those of its parent."""
    for entry in range(start, end):
        if last == first:
            kinds[entry] |= IN_ARRAY
        elif not places[END, entry]:
            places[FIRST, entry], places[END, entry] = first, last
