"""Reads a recipe's tables, and undoes their rearrangement: long ones were made wide, and wide ones flat."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np

from streamcode.codec.grids.floats import INTEGER
from streamcode.codec.layout import MAX_CHANNELS
from streamcode.codec.recipes.columns import read_columns
from streamcode.codec.recipes.lines import MOST_ENTRIES, Mask, RecipeCursor
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.shuffles import shuffle
from streamcode.codec.recipes.tags import MOST_NESTING, Tag, damaged

_Reader = Callable[[RecipeCursor, Sequence[int], int, int], list[Integers]]
UNPIVOTED, PIVOTED, FILLED = range(3)  # a filled pivot has made-up values where a series lacks a tick


class Role(IntEnum):
    """What a column of a long table is."""

    KEY = 0  # the same in every row of a series, such as its name
    TIME = 1  # the same in every row of a tick
    ROW = 2  # best left in the table's own order
    VALUE = 3  # a line for each series


def read_table(cursor: RecipeCursor, kinds: Sequence[int], rows: int, nesting: int = 0) -> list[Integers]:
    """Read a table with a column of each of these `kinds`, inside `nesting` others."""
    if not kinds:
        return []
    tag = cursor.take(1)[0]
    readers: dict[int, _Reader] = {Tag.SERIES: _read_series, Tag.FLAT: _read_flat, Tag.SORTED: _read_sorted}
    if tag not in readers:
        cursor.at -= 1
        return read_columns(cursor, kinds, rows, nesting)
    if nesting > MOST_NESTING or not rows:
        raise damaged()
    return readers[tag](cursor, kinds, rows, nesting + 1)


def _read_sorted(cursor: RecipeCursor, kinds: Sequence[int], rows: int, nesting: int) -> list[Integers]:
    by, (picks,) = cursor.varint(len(kinds) - 1), read_columns(cursor, [INTEGER], rows, nesting)
    columns = read_table(cursor, kinds, rows, nesting)
    order = np.argsort(columns[by], kind="stable")
    order = shuffle(columns[by][order], picks, order)
    return [column[order] for column in columns]


def _read_flat(cursor: RecipeCursor, kinds: Sequence[int], rows: int, nesting: int) -> list[Integers]:
    by_row, first = cursor.varint(1), cursor.varint(len(kinds))
    stop = first + cursor.varint(len(kinds) - first)
    if len(set(kinds[first:stop])) != 1:
        raise damaged()
    (line,) = read_columns(cursor, [kinds[first]], rows * (stop - first), nesting)
    others = read_table(cursor, [*kinds[:first], *kinds[stop:]], rows, nesting)
    return [
        *others[:first],
        *(line.reshape(rows, -1).T if by_row else line.reshape(-1, rows)),
        *others[first:],
    ]


def _read_series(cursor: RecipeCursor, kinds: Sequence[int], rows: int, nesting: int) -> list[Integers]:
    count, ticks, pivoted = cursor.varint(rows), cursor.varint(rows), cursor.varint(FILLED)
    roles = [cursor.varint(Role.VALUE) for _ in kinds]
    of = {role: [kind for kind, its in zip(kinds, roles, strict=True) if its == role] for role in Role}
    if not count or (of[Role.TIME] and not ticks):
        raise damaged()
    keys = read_columns(cursor, of[Role.KEY], count, nesting)
    slots, *in_order = read_columns(cursor, [INTEGER, *of[Role.ROW]], rows, nesting)
    if slots.min() < 0 or slots.max() >= count * max(ticks, 1):
        raise damaged()
    tick, series = np.divmod(slots, count)
    if pivoted:
        tick = tick if ticks else occurrences(series)
        present = presence(series, tick, count, ticks or int(tick.max()) + 1, len(of[Role.VALUE]))
        if present is None or np.count_nonzero(present) != rows:
            raise damaged()
        present |= pivoted == FILLED
        times, values = _read_pivot(cursor, of[Role.TIME], of[Role.VALUE], present, nesting)
        values = [entries[series, tick] for entries in values]
    else:
        times = read_columns(cursor, of[Role.TIME], ticks, nesting)
        places = np.empty(rows, np.int64)
        places[np.argsort(series, kind="stable")] = np.arange(rows)
        values = [grouped[places] for grouped in read_columns(cursor, of[Role.VALUE], rows, nesting)]
    found = [(key[series] for key in keys), (time[tick] for time in times), iter(in_order), iter(values)]
    return [next(found[role]) for role in roles]


def _read_pivot(
    cursor: RecipeCursor, time_kinds: list[int], value_kinds: list[int], present: Mask, nesting: int
) -> tuple[list[Integers], list[Integers]]:
    """Return the times of the ticks, and each column of values as series x ticks."""
    (count, ticks), times, width = present.shape, len(time_kinds), len(value_kinds)
    kinds = time_kinds + value_kinds * count
    if present.all():
        lines = read_table(cursor, kinds, ticks, nesting)
    else:
        masks = [None] * times + [mask for mask in present for _ in value_kinds]
        lines = read_columns(cursor, kinds, ticks, nesting, masks)
    entries = np.zeros((width, count, ticks), np.int64)
    for index in range(width):
        entries[index][present] = np.concatenate(lines[times + index :: width])
    return lines[:times], list(entries)


def presence(series: Integers, tick: Integers, count: int, ticks: int, width: int) -> Mask | None:
    """Which of `count` series x `ticks` have a row, or None if `width` lines for each would be too many."""
    if not 0 < count * width <= MAX_CHANNELS or count * width * ticks > MOST_ENTRIES // 2:
        return None
    present = np.zeros((count, ticks), np.bool_)
    present[series, tick] = True
    return present


def occurrences(labels: Integers) -> Integers:
    """For each of some labels, how many equal ones came before it."""
    order = np.argsort(labels, kind="stable")
    ordered, counts = labels[order], np.empty(len(labels), np.int64)
    places = np.arange(len(labels))
    counts[order] = places - np.maximum.accumulate(np.where(np.diff(ordered, prepend=-1) != 0, places, 0))
    return counts
