"""Writes a block's recipe, first making a long table wide, or a wide and short one flat."""

import warnings
from itertools import groupby

import numpy as np

from streamcode.codec.recipes.lines import MOST_ENTRIES, Line, Mask, RecipeCursor
from streamcode.codec.recipes.polynomials import Floats
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import CHANNEL
from streamcode.codec.recipes.tables import (
    FILLED,
    PIVOTED,
    UNPIVOTED,
    Role,
    occurrences,
    presence,
    read_table,
)
from streamcode.codec.recipes.tags import Tag
from streamcode.codec.search.plans import Model
from streamcode.codec.search.recipes.columns import Search, draft_columns, write_columns, write_drafts
from streamcode.codec.search.recipes.filling import filled, move_together
from streamcode.codec.search.recipes.orders import write_picks
from streamcode.codec.search.recipes.series import Series, find_series, is_time
from streamcode.codec.wire import varint
from streamcode.errors import StreamError

_LEAST_LONG = 64  # rows
_LEAST_FLAT, _MOST_SHORT = 16, 512  # columns, and rows
_LEARNING_BYTES = 12
_MOST_LINES = 4096  # of a pivot that has gaps
_TRIAL_VALUES, _TRIAL_ROWS = 1 << 13, 256


def write_recipe(block: Integers, kinds: Integers, units: Floats, model: Model, signal: bool) -> bytes | None:
    """Write what `read_table` reads, or return None if the online model would do as well by itself.

    Args:
        block: Channels x rows of samples.
        kinds: Of each channel.
        units: For each channel, 0 or a number that its floats may be multiples of.
        model: What the user chose.
        signal: Whether the channels all have one type.
    """
    described = zip(block, kinds.tolist(), units.view(np.int64).tolist(), strict=True)
    columns = [Line(samples, kind, None, unit) for samples, kind, unit in described]
    search = Search(model, signal and not (len(block) > 1 and is_time(block[0])), {})
    recipe = _write_table(columns, block.shape[1], search)
    if recipe and not _reads_back(RecipeCursor(recipe, 0, search.coded), block, kinds):
        warnings.warn(
            "A recipe did not read back, so its block is coded plainly. This is a bug.", stacklevel=2
        )
        return None
    return recipe


def _reads_back(cursor: RecipeCursor, block: Integers, kinds: Integers) -> bool:
    """Transforms are undone by other code than did them, so check that. The row loop need not run again."""
    try:
        return all(map(np.array_equal, read_table(cursor, kinds.tolist(), block.shape[1]), block))
    except StreamError:
        return False


def _write_table(columns: list[Line], rows: int, search: Search) -> bytes | None:
    if rows >= _LEAST_LONG and (series := find_series(columns)):
        recipe = _write_sorted(columns, series, search) or _write_series(columns, series, search)
        sure = Role.TIME in series.roles and Role.KEY in series.roles and rows > 64 * len(series.firsts)
        return (
            recipe
            if sure and search.model.level != "max"
            else min(recipe, write_columns(columns, rows, search), key=len)
        )
    if flat := _write_flat(columns, rows, search):
        return flat
    drafts = draft_columns(columns, rows, search)
    if all(
        not head and line and line.coding == CHANNEL and not (len(line.lags) or line.smooth)
        for head, line in drafts
    ):
        return None
    return write_drafts(drafts, rows, search)


def _write_flat(columns: list[Line], rows: int, search: Search) -> bytes | None:
    """Join the longest run of columns of one kind into one line, if that beats a model for each."""
    runs = [[*run] for _, run in groupby(range(len(columns)), lambda index: columns[index].kind)]
    first, width = max(((run[0], len(run)) for run in runs), key=lambda run: run[1])
    if width < _LEAST_FLAT or (rows > _MOST_SHORT and width <= 64):
        return None
    wide = columns[first : first + width]

    def write(part: list[Line], length: int, by_row: int | None) -> bytes:
        if by_row is None:
            return write_columns([c._replace(samples=c.samples[:length]) for c in part], length, search)
        samples = np.stack([column.samples[:length] for column in part], axis=by_row).ravel()
        period = len(part) if by_row else length
        return write_columns([part[0]._replace(samples=samples)], len(samples), search.within(period=period))

    length = min(rows, _TRIAL_ROWS)
    part = wide[max(width - _TRIAL_VALUES // length, 0) // 2 :][: _TRIAL_VALUES // length]
    # A model for each column takes some tens of rows to learn, which a trial on fewer rows overstates.
    trials = {by_row: write(part, length, by_row) for by_row in ((0, 1) if rows < 32 else (None, 0, 1))}
    learning = _LEARNING_BYTES * len(part) * (1 - length / rows)
    by_row = min(trials, key=lambda way: len(trials[way]) - learning * (way is None))
    if by_row is None:
        return None
    flat = trials[by_row] if (len(part), length) == (width, rows) else write(wide, rows, by_row)
    others = columns[:first] + columns[first + width :]
    return (
        bytes((Tag.FLAT, by_row))
        + varint(first)
        + varint(width)
        + flat
        + write_columns(others, rows, search.within())
    )


def _write_sorted(columns: list[Line], series: Series, search: Search) -> bytes | None:
    """Let the decoder sort rows by their times, if that beats saying in which order the series came."""
    numbers, firsts, ticks, roles = series
    slots = numbers if ticks is None else ticks * len(firsts) + numbers
    own = (index for index, role in enumerate(roles) if role in (Role.ROW, Role.VALUE))
    by = next((i for i in own if is_time(t := columns[i].samples) and (t[1:] >= t[:-1]).all()), None)
    if by is None or 64 * np.count_nonzero(slots[1:] < slots[:-1]) < len(slots):
        return None
    order, times = np.argsort(slots, kind="stable"), columns[by].samples
    head = bytes((Tag.SORTED,)) + varint(by)
    head += write_picks(times, order[np.argsort(times[order], kind="stable")], search)
    moved = [column._replace(samples=column.samples[order]) for column in columns]
    regular = Series(numbers[order], np.argsort(order)[firsts], None if ticks is None else ticks[order], [])
    before = _write_series([columns[by]], series._replace(roles=[roles[by]]), search)
    after = _write_series([moved[by]], regular._replace(roles=[Role.VALUE]), search.within())
    if len(before) <= len(head + after):
        return None
    roles = [*roles[:by], Role.VALUE, *roles[by + 1 :]]
    return head + _write_series(moved, regular._replace(roles=roles), search.within())


def _write_series(columns: list[Line], series: Series, search: Search) -> bytes:
    numbers, firsts, ticks, roles = series
    rows, count = len(numbers), len(firsts)
    of = {role: [column for column, its in zip(columns, roles, strict=True) if its == role] for role in Role}
    tick = occurrences(numbers) if ticks is None else ticks
    length, width = int(tick.max()) + 1, len(of[Role.VALUE])
    present = presence(numbers, tick, count, length, width)
    if present is not None and present.size > rows and (count * width > _MOST_LINES or rows < 48 * count):
        present = None
    if length * (len(of[Role.TIME]) + count * width) > MOST_ENTRIES:
        present = None
    slots = numbers if ticks is None else ticks * count + numbers
    parts = [
        bytes(roles),
        write_columns([c._replace(samples=c.samples[firsts]) for c in of[Role.KEY]], count, search.within()),
        _write_slots(slots, 0 if ticks is None else count, of[Role.ROW], search),
    ]
    starts = np.empty(length, np.int64)
    starts[tick] = np.arange(rows)
    times = [column._replace(samples=column.samples[starts]) for column in of[Role.TIME]]
    if present is None:
        way, order = UNPIVOTED, np.argsort(numbers, kind="stable")
        values = [column._replace(samples=column.samples[order]) for column in of[Role.VALUE]]
        parts += [write_columns(times, length, search.within()), write_columns(values, rows, search.within())]
    else:
        places = np.zeros(present.shape, np.int64)
        places[numbers, tick] = np.arange(rows)
        way, pivot = _write_best_pivot(times, of[Role.VALUE], places, present, search.within())
        parts.append(pivot)
    sizes = varint(count) + varint(0 if ticks is None else length)
    return b"".join([bytes((Tag.SERIES,)), sizes, bytes((way,)), *parts])


def _write_slots(slots: Integers, count: int, others: list[Line], search: Search) -> bytes:
    """Write the columns that keep the table's order. A tick has `count` slots, or 0 if there are no ticks."""
    rows, within = len(slots), search.within(modulus=count)
    drafts = draft_columns([Line(slots), *others], rows, within)
    written = write_drafts(drafts, rows, within)
    if not count or 16 * np.count_nonzero(slots[1:] < slots[:-1]) < rows:
        return written
    ticks = slots // count
    order = np.lexsort([slots, np.append(0, np.cumsum(ticks[1:] != ticks[:-1]))])
    head = bytes((Tag.SHUFFLED,)) + varint(count - 1) + write_picks(ticks, order, within)
    # The others keep their drafts: one that draws on the slots gets them as they are after the shuffle.
    drafts[:1] = draft_columns([Line(slots[order])], rows, within)
    return min(written, head + write_drafts(drafts, rows, within), key=len)


def _write_best_pivot(
    times: list[Line], values: list[Line], places: Integers, present: Mask, search: Search
) -> tuple[int, bytes]:
    """Write a pivot with its gaps or filled, and say which."""
    ways = [(PIVOTED, _write_pivot(times, values, places, present, search))]
    if not present.all() and any(move_together(column, places, present) for column in values):
        values = [column._replace(samples=filled(column, places, present).ravel()) for column in values]
        places = np.arange(present.size).reshape(present.shape)
        ways.append((FILLED, _write_pivot(times, values, places, np.ones_like(present), search)))
    return min(ways, key=lambda way: len(way[1]))


def _write_pivot(
    times: list[Line], values: list[Line], places: Integers, present: Mask, search: Search
) -> bytes:
    """`places` gives the row of each series at each tick where it is `present`."""
    whole, lines = bool(present.all()), list(times)
    for rows, mask in zip(places, present, strict=True):
        kept = rows if whole else rows[mask]
        lines += [c._replace(samples=c.samples[kept], present=None if whole else mask) for c in values]
    flat = _write_flat(lines, present.shape[1], search) if whole else None
    return flat or write_columns(lines, present.shape[1], search)
