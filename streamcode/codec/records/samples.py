"""The numbers of a batch, with their event times."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.syntaxes.decimals import MAX_NUMBER, count_digits, shifted, to_float
from streamcode.codec.records.syntaxes.times import civil_from_days, days_from_civil
from streamcode.codec.records.tokens import CLOCK, DECIMAL, ENVELOPE, LOOP, TIME, VALUE, Rows, Token, Tokens
from streamcode.inputs.times import FIRST_COMPACT_DATE, LAST_COMPACT_DATE, MILLISECOND, SECOND
from streamcode.kernels.jit import bare_kernel, inline

NO_TIME = -(1 << 63)


class Samples(NamedTuple):
    """Arrays with an entry for each sample, in the order of the records."""

    record: Integers  # its place in the batch
    series: Integers
    field: Integers  # its place among the series' fields
    time: Integers  # in nanoseconds since 1970
    value: NDArray[np.float64]


def nanoseconds(timestamps: Integers) -> Integers:
    reach = MAX_NUMBER // MILLISECOND
    return np.minimum(np.maximum(timestamps, -reach), reach) * MILLISECOND


@inline
def _event_time(token: Token) -> int:
    """Read a time as `inputs.times.parse_time` does."""
    whole = count_digits(token.number) + token.exponent
    if whole == 8 and token.exponent >= 0 and not token.form & TIME:
        digits = shifted(token.number, token.exponent)
        date = digits // 10_000, digits // 100 % 100, digits % 100
        days = days_from_civil(date[0], date[1], date[2])
        if FIRST_COMPACT_DATE <= digits <= LAST_COMPACT_DATE and civil_from_days(days) == date:
            return days * 86_400 * SECOND
    places = 9 if token.form & TIME or whole <= 11 else 6 if whole <= 14 else 3 if whole <= 17 else 0
    if abs(to_float(token.number, token.exponent + places)) >= MAX_NUMBER:
        return NO_TIME
    return shifted(token.number, token.exponent + places)


@bare_kernel
def gather(
    states: NDArray[np.void],
    rows: Rows,
    tokens: Tokens,
    times: Integers,
    found: NDArray[np.int64],
    values: NDArray[np.float64],
) -> None:
    """Fill in the samples' values, and their records, fields and times as the rows of `found`.

    `times` holds each record's timestamp, which its first clock replaces. A later clock, in an array of
    objects, dates the samples of its own element.
    """
    state, count = states[0], 0
    for index in range(len(rows)):
        row, time, dated, undated = rows[index], times[index], False, count
        for token in tokens[row.token : row.end]:
            slot = state.slots[token.slot]
            if slot.role == LOOP and dated:
                undated = count
            if token.kind != DECIMAL or slot.field < ENVELOPE:
                continue
            if slot.role == VALUE and not token.form & TIME:
                found[0, count], found[1, count], found[2, count] = index, slot.column, time
                values[count] = to_float(token.number, token.exponent)
                count += 1
            elif slot.role == CLOCK and _event_time(token) != NO_TIME:
                time = _event_time(token)
                for earlier in range(undated, count):
                    found[2, earlier] = time
                if not dated:
                    times[index], dated = time, True
