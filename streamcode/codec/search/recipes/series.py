"""Finds the series in a long table, which has a row for each reading, such as (time, sensor, value).

A column names series if the other columns lie nearer to the last row with the same name than to the row just
before. Series that stand one after another show instead by a time that starts again.
"""

from functools import reduce
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import NamedTuple

import numpy as np

from streamcode.codec.grids.floats import FLOAT32, FLOAT64, INTEGER
from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.tables import Role, occurrences
from streamcode.codec.search.distinct import number_samples
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.scalars import bit_length

_MOST_COLUMNS = 64
_GLIMPSE, _PROBES = 1 << 15, 512
_LEAST_ROUNDS = 24
_MOST_ALIKE = 16  # series: more that are alike do as well in the order of their rows
_MOST_REPEATS = 16  # earlier rows of the same series and time, on average
_MOST_NEIGHBOURS = 16  # that follow a series, on average, if the series keep one order
_LEAST_SAVING = 0.75  # bits a row


class Series(NamedTuple):
    """Where each row of a long table belongs."""

    numbers: Integers  # of each row's series
    firsts: Integers  # a row of each series
    ticks: Integers | None  # of each row, if the series share their times
    roles: list[Role]


def _earlier(numbers: Integers, count: int) -> Integers:
    """For each row, the latest before it that has the same number, or else the one just before."""
    _find_earlier(numbers, np.full(count, -1), earlier := np.empty_like(numbers))
    return earlier


@bare_kernel
def _find_earlier(numbers: Integers, latest: Integers, earlier: Integers) -> None:
    for row in range(len(numbers)):
        earlier[row] = latest[numbers[row]] if latest[numbers[row]] >= 0 else max(row - 1, 0)
        latest[numbers[row]] = row


@bare_kernel
def _saving(samples: Integers, kind: int, earlier: Integers, order: int) -> float:
    """The bits a row by which differences of this `order` shrink, if taken to the `earlier` rows."""
    saved = probes = 0
    # Few floats use over 16 bits after the first.
    least = 36 if kind == FLOAT64 else 7 if kind == FLOAT32 else 0
    for start in range(len(earlier) // 4, len(earlier), len(earlier) // _PROBES + 1):
        row = min(max(start + (start * 40503 >> 7) % 61, 2), len(earlier) - 1)
        own, near = samples[row] - samples[earlier[row]], samples[row] - samples[row - 1]
        if order == 2:
            own -= samples[earlier[row]] - samples[earlier[earlier[row]]]
            near -= samples[row - 1] - samples[row - 2]
        saved += max(bit_length(abs(near)), least) - max(bit_length(abs(own)), least)
        probes += 1
    return saved / probes


@bare_kernel
def _count_moves(samples: Integers) -> tuple[int, int]:
    rises = falls = 0
    for row in range(1, len(samples)):
        rises += samples[row] > samples[row - 1]
        falls += samples[row] < samples[row - 1]
    return rises, falls


def find_series(columns: list[Line]) -> Series | None:
    """Return the series of a table that looks long."""
    if not 2 <= len(columns) <= _MOST_COLUMNS:
        return None
    in_turns = _in_turns(columns)
    labels = _end_to_end(columns) if in_turns is None else in_turns
    if labels is None:
        return None
    numbers, firsts = number_samples(labels, len(labels) // 3)
    if len(firsts) < 2:
        return None
    roles = [Role.KEY if _follows(column.samples, numbers, firsts) else Role.VALUE for column in columns]
    ticks, times = _ticks(
        [c.samples for c, role in zip(columns, roles, strict=True) if role != Role.KEY], numbers, len(firsts)
    )
    if ticks is not None:
        numbers, firsts = _in_order(numbers, firsts, ticks, labels[firsts])
        starts = np.empty(ticks.max() + 1, np.int64)
        starts[ticks] = np.arange(len(ticks))
    earlier = _earlier(numbers[:_GLIMPSE], len(firsts))
    for index, column in enumerate(columns):
        samples = column.samples
        if roles[index] == Role.KEY:
            continue
        if ticks is not None and _follows(samples, ticks, starts):
            roles[index] = Role.TIME
        elif samples is times and in_turns is None:
            continue  # each series' times are foretold by those of the one before
        elif _is_clock(samples) and _saving(samples, column.kind, earlier, 2) <= 0:
            roles[index] = Role.ROW
    return Series(numbers, firsts, ticks, roles) if Role.VALUE in roles else None


def _follows(samples: Integers, numbers: Integers, rows: Integers) -> bool:
    """Whether all the samples that have one number equal that in its row."""
    return all(np.array_equal(samples[:stop], samples[rows][numbers[:stop]]) for stop in (1024, None))


def is_time(samples: Integers) -> bool:
    """Whether a column starts by rising, and never falls."""
    rises, falls = _count_moves(samples[:2048])
    return rises > 64 and not falls


def _is_clock(samples: Integers) -> bool:
    rises, falls = _count_moves(samples[:_GLIMPSE])
    return 16 * min(rises, falls) <= max(rises, falls)


def _is_shuffled_clock(samples: Integers) -> bool:
    """Whether a column keeps rising when seen from afar, as times do of which some came late."""
    rises, falls = _count_moves(samples[:: len(samples) // 64 + 1].copy())
    return rises > 16 + 8 * falls


def _in_turns(columns: list[Line]) -> Integers | None:
    """Label each row's series, by the fewest columns that bring the others nearest."""
    names, measured, shared_times = list[int](), list[int](), list[Integers]()
    for index, column in enumerate(columns):
        start = column.samples[:2048]
        held = sum(_count_moves(start)) < 0.6 * len(start)
        if clock := _is_clock(start) or (held and _is_shuffled_clock(column.samples)):
            shared_times += [column.samples] if held else []
        else:
            measured.append(index)
        # Floats can name series too, in an array, but then they are short.
        short = column.kind == INTEGER or not (start[:64] & (1 << 12) - 1).any()
        # Many series that take turns in order look like a clock, but one that often starts again.
        cycles = not clock or min(_count_moves(column.samples)) >= _LEAST_ROUNDS
        if short and cycles and _is_name(column.samples[:_GLIMPSE]):
            names.append(index)

    def saving(keys: tuple[int, ...]) -> float:
        labels = _joined([columns[key].samples[:_GLIMPSE] for key in keys])
        numbers, firsts = number_samples(labels, len(labels) // 3)
        if not len(firsts):
            return 0.0
        earlier, others = _earlier(numbers, len(firsts)), [columns[i] for i in measured if i not in keys]
        others = [c for c in others if not _follows(c.samples[: len(numbers)], numbers, firsts)]
        savings = [(_saving(c.samples, c.kind, earlier, 1), c.samples) for c in others]
        # Times with jitter lie nearest to those of other series, which is no sign that there are none.
        return sum(saved for saved, samples in savings if saved > 0 or not _is_shuffled_clock(samples))

    # Neither a host nor a metric need tell anything alone, so where rows share times, try several at once.
    chosen, saved, sizes = tuple[int, ...](), 0.0, (1, 2, 3) if shared_times and len(names) <= 8 else (1,)
    while trials := [(*chosen, *more) for size in sizes for more in combinations(names, size)]:
        most, keys = max((saving(keys) - _LEAST_SAVING * len(keys), keys) for keys in trials)
        if most <= saved:
            break
        chosen, saved, sizes, names = keys, most, (1,), [name for name in names if name not in keys]
    if chosen:
        return _joined([columns[key].samples for key in chosen])
    # Series that are much alike lie no nearer to their own past than to each other.
    keys_and_times = ((columns[name].samples, times) for name in names for times in shared_times)
    return next((key for key, times in keys_and_times if _fills_grid(key[:_GLIMPSE], times[:_GLIMPSE])), None)


def _fills_grid(key: Integers, times: Integers) -> bool:
    """Whether a key has few values, most of which come at each time, and hardly any twice."""
    keys, ticks, entries = (len(number_samples(c, len(c))[1]) for c in (key, times, _joined([times, key])))
    return keys <= _MOST_ALIKE and entries > 0.97 * len(key) and keys * ticks < 1.5 * entries


def _is_name(samples: Integers) -> bool:
    """Whether values come round again, and not by drifting back, as those of a measurement would."""
    numbers, firsts = number_samples(samples, len(samples) // 3)
    return (
        len(firsts) > 1
        and firsts[len(firsts) * 3 // 4] < 32 * len(firsts) + 256
        and firsts[len(firsts) * 3 // 4] < len(numbers) // 2
    )


def _joined(keys: list[Integers]) -> Integers:
    """One label for each combination of keys, but for a hash's collisions, which would only cost bytes."""
    return reduce(lambda labels, key: labels * 0x2545F4914F6CDD1D + (key ^ key >> 29), keys)


def _end_to_end(columns: list[Line]) -> Integers | None:
    """Label the runs between which a time goes back, if some other column names them."""
    rows = len(columns[0].samples)
    for time in columns:
        rises, falls = _count_moves(time.samples[:256])
        if rises < 128 or 8 * falls > rises:
            continue
        backs = np.flatnonzero(time.samples[1:] < time.samples[:-1])
        if not 0 < len(backs) < rows // 8:
            continue
        changes = np.zeros(rows - 1, np.bool_)
        for column in columns:
            if column is not time and (column.samples[backs] != column.samples[backs + 1]).any():
                moved = column.samples[1:] != column.samples[:-1]
                if np.count_nonzero(moved) <= 1.25 * np.count_nonzero(moved[backs]):
                    changes |= moved
        if changes.any():
            return np.append(0, np.cumsum(changes))
    return None


def _ticks(columns: list[Integers], numbers: Integers, count: int) -> tuple[Integers | None, Integers | None]:
    """Number the moments at which the series were read, if they share them. None has a series twice.

    Also return the column that tells them, if one does.
    """
    rows = len(numbers)
    for times in columns:
        rises, falls = _count_moves(times)
        if rises + falls < 0.7 * rows and _is_clock(times):
            ticks = np.append(0, np.cumsum(times[1:] != times[:-1]))
        elif (16 * falls < rises + 16 * count or _is_shuffled_clock(times)) and len(
            number_samples(times, rows * 2 // 3)[1]
        ):
            ticks = np.unique(times, return_inverse=True)[1]
        elif falls < count:  # the pauses between bursts of readings
            own = np.sort(times[:_GLIMPSE] - times[_earlier(numbers[:_GLIMPSE], count)])
            order, ticks = np.argsort(times, kind="stable"), np.empty_like(times)
            ticks[order] = np.append(0, np.cumsum(np.diff(times[order]) > own[len(own) // 2] // 2))
            if 50 * np.count_nonzero(occurrences(ticks * count + numbers)) > rows:
                continue
        else:
            continue
        slots = ticks * count + numbers
        if _count_moves(slots)[0] < rows - 1 and (again := occurrences(slots)).any():
            if again.mean() > _MOST_REPEATS:  # a flag that seldom changes is no time
                continue
            ticks = np.unique(ticks * rows + again, return_inverse=True)[1]
        if (ticks.max() + 1) * count <= 8 * rows and ticks.max() < 0.8 * rows:
            return ticks, times
    # Readings that have times of their own may still come in rounds.
    rounds = np.append(0, np.cumsum(numbers[1:] <= numbers[:-1])), np.empty_like(numbers)
    _find_rounds(numbers, np.full(count, -1), rounds[1])
    return next((ticks for ticks in rounds if (ticks[-1] + 1) * count <= 1.3 * rows), None), None


@bare_kernel
def _find_rounds(numbers: Integers, latest: Integers, ticks: Integers) -> None:
    """Start a tick whenever a series comes again."""
    tick = 0
    for row in range(len(numbers)):
        tick += latest[numbers[row]] == tick
        ticks[row] = latest[numbers[row]] = tick


def _in_order(
    numbers: Integers, firsts: Integers, ticks: Integers, labels: Integers
) -> tuple[Integers, Integers]:
    """Renumber the series as they stand within a tick, which absences in the first ticks would hide, or by
    their `labels` if they stand anywhere."""
    starts = np.flatnonzero(np.diff(ticks, prepend=-1))
    lengths = np.diff(starts, append=len(ticks))
    if lengths.max() < 2:
        return numbers, firsts
    places = (2 * (np.arange(len(ticks)) - np.repeat(starts, lengths)) + 1 << 20) // np.repeat(
        lengths, lengths
    )
    means = np.bincount(numbers, places) / np.bincount(numbers)
    order = np.argsort(means if np.ptp(means) > 1 << 19 else labels, kind="stable")
    ranks, together = np.argsort(order), ticks[1:] == ticks[:-1]
    earlier, later = numbers[:-1][together], numbers[1:][together]
    if (ranks[earlier] > ranks[later]).any():
        order = np.array(_sort_topologically(earlier, later, len(firsts)) or order)
    return np.argsort(order)[numbers], firsts[order]


def _sort_topologically(earlier: Integers, later: Integers, count: int) -> list[int] | None:
    """The order that all pairs of neighbours agree on, if any. Mean places only come near it."""
    pairs = earlier * count + later
    distinct = number_samples(pairs, _MOST_NEIGHBOURS * count)[1]
    sorter = TopologicalSorter[int](dict.fromkeys(range(count), ()))
    for first, second in zip(earlier[distinct].tolist(), later[distinct].tolist(), strict=True):
        sorter.add(second, first)
    try:
        return list(sorter.static_order()) if len(distinct) else None
    except CycleError:
        return None
