"""Finds the series and event time of each reading and sample, from the tokens of a coded body."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.limits import MAX_SCOPES
from streamcode.codec.records.syntaxes import forms, roles, spellings
from streamcode.codec.records.syntaxes.decimals import MAX_NUMBER, count_digits, shifted, to_float
from streamcode.codec.records.syntaxes.times import civil_from_days, days_from_civil
from streamcode.codec.records.tokens import DECIMAL, ENVELOPE, Rows, Token, Tokens, token_at
from streamcode.inputs.times import FIRST_COMPACT_DATE, LAST_COMPACT_DATE, SECOND
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.structs import Int32, Struct

NO_TIME = -(1 << 63)
_RELATIVE = 2.0**28  # a SenML time under so many seconds counts from the record's timestamp

# The rows of a table's spans. For each element: its first row, the one after its last, what it holds, and
# whether it is a row itself. And for each row, its first element.
FIRST, END, HOLDS, OWN, LEADER = range(5)
_READINGS, _FOREIGN = 1, 2  # what an element holds: rows, and some of another series


class Reading(Struct):
    """A record, or an element of one. It `counts` as a reading if it has samples, or nothing that does."""

    time: int
    base: int  # SenML's base time, if it gives one, and its own time from that
    offset: int
    record: Int32
    series: Int32  # the source that names it
    source: Int32  # and the one that has its models
    parent: Int32  # -1 for a record
    field: Int32
    samples: Int32
    named: bool  # a NAME goes into its fields' names
    dated: bool  # it has a clock of its own
    covered: bool  # something within it counts
    counts: bool


@inline
def event_time(token: Token) -> int:
    """Read a time as `inputs.times.parse_time` does."""
    whole = count_digits(token.number) + token.exponent
    if whole == 8 and token.exponent >= 0 and not token.form & forms.TIME:
        digits = shifted(token.number, token.exponent)
        date = digits // 10_000, digits // 100 % 100, digits % 100
        days = days_from_civil(date[0], date[1], date[2])
        if FIRST_COMPACT_DATE <= digits <= LAST_COMPACT_DATE and civil_from_days(days) == date:
            return days * 86_400 * SECOND
    places = 9 if token.form & forms.TIME or whole <= 11 else 6 if whole <= 14 else 3 if whole <= 17 else 0
    if abs(to_float(token.number, token.exponent + places)) >= MAX_NUMBER:
        return NO_TIME
    return shifted(token.number, token.exponent + places)


@bare_kernel
def gather_templates(
    states: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    times: Integers,
    found: NDArray[np.int64],
    values: NDArray[np.float64],
) -> None:
    """For version 1, fill in the samples' values, and their records, fields and times as the rows of `found`.

    `times` holds each record's timestamp, which its first clock replaces. A later clock, in an array of
    objects, dates the samples of its own element. A PCM chunk is left as a gap.
    """
    state, count = states[0], 0
    for index in range(len(rows)):
        row, time, dated, undated = rows[index], times[index], False, count
        if state.templates[row.template].whole == roles.CHUNK:
            count += row.samples
            continue
        for token in tokens[row.token : row.end]:
            slot = state.slots[token.slot]
            if slot.role == roles.LOOP and dated:
                undated = count
            if token.kind != DECIMAL or slot.field < ENVELOPE:
                continue
            if slot.role == roles.VALUE and not token.form & forms.TIME:
                found[0, count], found[1, count], found[2, count] = index, slot.column, time
                values[count] = to_float(token.number, token.exponent)
                count += 1
            elif slot.role == roles.CLOCK and event_time(token) != NO_TIME:
                time = event_time(token)
                for earlier in range(undated, count):
                    found[2, earlier] = time
                if not dated:
                    times[index], dated = time, True


@bare_kernel
def find_readings(
    states: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    times: Integers,
    readings: NDArray[np.void],
    owners: NDArray[np.int32],
    clocks: NDArray[np.int64],
    known: int,
    stack: Integers,
) -> tuple[int, int]:
    """For version 2, list the records and their elements. Return how many, and how many clocks hold no time.

    Args:
        states: The segment's `CoderState`, as an array of one.
        rows: The records.
        tokens: Their tokens.
        times: Each record's timestamp, which its first clock replaces.
        readings: Takes a `Reading` for each record and element, before those within it.
        owners: Takes each token's place among those.
        clocks: Takes the places of the clocks that hold no time, in its first row.
        known: For so many of those, the second row has the time that Python has read, or NO_TIME.
        stack: Room for MAX_SCOPES + 1 places.
    """
    state, count, unread = states[0], 0, 0
    for index in range(len(rows)):
        row, first, depth = rows[index], count, 0
        count, stack[0] = _open(readings, count, index, row.source, -1, 0), first
        for at in range(row.token, row.end):
            token, owner = token_at(tokens, at), stack[np.uint64(depth)]
            slot, reading = state.slots[np.uint64(token.slot)], readings[np.uint64(owner)]
            owners[np.uint64(at)] = owner
            if slot.role == roles.VALUE:
                reading.samples += (
                    token.kind == DECIMAL and slot.field >= ENVELOPE and not token.form & forms.TIME
                )
            elif (slot.role == roles.OPEN) | (slot.role == roles.NEST):
                depth = min(depth + 1, MAX_SCOPES)
                stack[depth] = stack[depth - 1]
                if slot.role == roles.OPEN:
                    count, stack[depth] = (
                        _open(readings, count, index, token.series, stack[depth], slot.field),
                        count,
                    )
                    opened = readings[count - 1]
                    opened.source, opened.named = (
                        token.column,
                        reading.named or slot.spelling & spellings.NAMING > 0,
                    )
            elif slot.role == roles.CLOSE:
                depth = max(depth - 1, 0)
            elif roles.CLOCKS >> slot.role & 1:
                time = event_time(token) if token.kind == DECIMAL else NO_TIME
                if time == NO_TIME:
                    clocks[0, unread], unread = at, unread + 1
                    time = clocks[1, unread - 1] if unread <= known else NO_TIME
                if slot.role == roles.BASE_CLOCK:
                    reading.base = time
                elif slot.role == roles.OFFSET_CLOCK:
                    reading.offset = time
                elif reading.time == NO_TIME:
                    reading.time = time
        times[index] = _date(readings[first:count], first, times[index])
    return count, unread


@inline
def _open(readings: NDArray[np.void], count: int, record: int, series: int, parent: int, field: int) -> int:
    reading = readings[count]
    reading.time = reading.base = reading.offset = NO_TIME
    reading.record, reading.series, reading.parent, reading.field = record, series, parent, field
    reading.source, reading.samples, reading.covered, reading.named = series, 0, False, False
    return count + 1


@inline
def _date(readings: NDArray[np.void], first: int, stamp: int) -> int:
    """Give a time to each of one record's `readings`, which start at `first`, and return the record's."""
    base, time, field = NO_TIME, NO_TIME, -1
    for reading in readings:
        base = reading.base if reading.base != NO_TIME else base
        if reading.offset != NO_TIME or (
            base != NO_TIME and reading.time == NO_TIME and reading.parent == first
        ):
            reading.time = base * (base != NO_TIME) + reading.offset * (reading.offset != NO_TIME)
            reading.time += stamp * (abs(reading.time) < _RELATIVE * SECOND)
        reading.dated = reading.time != NO_TIME
        if reading.dated and time == NO_TIME:
            time, field = reading.time, reading.field
    time = stamp if time == NO_TIME else time
    for reading in readings:
        if not reading.dated:  # it takes no time from an element of the same array
            parent = readings[max(reading.parent - first, 0)]
            apart = reading.field == field and reading.parent >= 0 and not parent.dated
            reading.time = time if reading.parent < 0 else stamp if apart else parent.time
    for index in range(len(readings) - 1, -1, -1):
        reading = readings[index]
        parent = readings[max(reading.parent - first, 0)]
        stands_out = reading.parent < 0 or reading.dated or reading.series != parent.series
        reading.counts = reading.samples > 0 or (stands_out and not reading.covered)
        parent.covered |= index > 0 and (reading.counts or reading.covered)
    return time


@bare_kernel
def gather_chains(
    states: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    owners: NDArray[np.int32],
    found: NDArray[np.int64],
    values: NDArray[np.float64],
) -> None:
    """Fill in the samples' values, and their readings and columns in `found`. A chunk is a gap."""
    state, count = states[0], 0
    for row in rows:
        if state.templates[row.template].whole == roles.CHUNK:
            for _ in range(row.samples):
                found[0, count], count = owners[row.token], count + 1
            continue
        for at in range(row.token, row.end):
            token = token_at(tokens, at)
            slot = state.slots[np.uint64(token.slot)]
            is_number = token.kind == DECIMAL and not token.form & forms.TIME
            if is_number and slot.role == roles.VALUE and slot.field >= ENVELOPE:
                found[0, count], found[1, count] = owners[at], token.column
                values[count] = spellings.value_of_token(token, slot.spelling)
                count += 1


@bare_kernel
def number_rows(elements: NDArray[np.void], spans: NDArray[np.int32], seen: NDArray[np.int32]) -> int:
    """Choose which of version 2's `elements` are readings, and return how many there are.

    `spans` takes the readings that each element's entries belong to, and the element that leads each reading.
    `seen` is zeros, one for each source.
    """
    for index in range(len(elements)):
        spans[FIRST, index], spans[END, index], spans[HOLDS, index] = len(elements), 0, 0
    for index in range(len(elements) - 1, -1, -1):
        element, holds = elements[index], spans[HOLDS, index]
        parent = elements[max(element.parent, 0)]
        foreign = element.series != parent.series or holds & _FOREIGN > 0
        apart = element.parent < 0 or element.dated or element.series != parent.series
        apart |= element.counts and (element.time != parent.time or (element.named and not parent.named))
        spans[OWN, index] = (apart and not holds) or (element.samples > 0 and holds & _FOREIGN > 0)
        if element.parent >= 0 and (holds or spans[OWN, index]):
            spans[HOLDS, element.parent] |= _READINGS | _FOREIGN * foreign
    count = 0
    for index in range(len(elements)):
        element, above = elements[index], index
        while not (spans[OWN, above] or spans[HOLDS, above]):
            above = elements[above].parent
        if above != index and element.samples and not spans[OWN, above] and spans[HOLDS, above] & _FOREIGN:
            spans[OWN, index] = True  # or else other series would share its samples
        if spans[OWN, index]:
            leader = elements[spans[LEADER, count - 1] if count else 0]
            same = (
                element.record == leader.record
                and element.series == leader.series
                and element.time == leader.time
            )
            if not (count and same and element.named and leader.named and seen[element.source] != count):
                spans[LEADER, count], count = index, count + 1
            spans[FIRST, index], spans[END, index], seen[element.source] = count - 1, count, count
    for index in range(len(elements) - 1, -1, -1):
        parent_at = elements[index].parent
        if parent_at >= 0 and not spans[OWN, parent_at]:
            spans[FIRST, parent_at] = min(spans[FIRST, parent_at], spans[FIRST, index])
            spans[END, parent_at] = max(spans[END, parent_at], spans[END, index])
    for index in range(len(elements)):
        if not spans[END, index]:
            parent_at = elements[index].parent
            spans[FIRST, index], spans[END, index] = spans[FIRST, parent_at], spans[END, parent_at]
    return count
