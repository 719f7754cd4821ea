"""Lays the rows of many series out by time: each on its calendar, one step a row, with gaps where rows lack.

Most tables keep one calendar, which is then found once, and all rows are placed together.
"""

from typing import NamedTuple

import numpy as np

from streamcode.forecast.periods import clock_ticks
from streamcode.inputs.arrays import Flags, Floats, Rows
from streamcode.inputs.calendar import Calendar, find_calendar
from streamcode.inputs.zones import DAY, HOUR, MINUTE, Ticks, Times

_DENSE = 0.9  # of the table's steps that a series must fill, for the table's calendar to be its own
_BINS = np.array([10**power for power in range(8)] + [MINUTE * count for count in (1, 5, 15, 30)])
_BINS = np.append(_BINS, [*(HOUR * count for count in (1, 2, 3, 6, 12)), DAY, 7 * DAY])


class Group(NamedTuple):
    """Series that share a calendar, and their rows in order of series and time."""

    calendar: Calendar | None  # none for a series that has a single time
    series: Rows
    rows: Rows
    owners: Rows  # each row's index in `series`
    places: Ticks


class Grid(NamedTuple):
    """A group's series end to end on the local clock, each with room for the steps ahead."""

    columns: Floats  # rows by the value and the inputs
    starts: Rows
    origins: Rows  # the row of each series at which forecasts are made; below 0 if it starts later
    horizons: Rows  # series by steps ahead: how many rows after the origin each lies
    places: Ticks  # series by steps ahead
    first_ticks: Ticks
    shared: Flags  # which series have rows that were averaged, since they share a step


def group_by_calendar(codes: Rows, times: Times) -> list[Group]:
    """Part rows by their series' calendars. `codes` number the series from 0."""
    ticks = times.instants.view(np.int64)
    moves = np.diff(codes)
    in_order = ((moves > 0) | ((moves == 0) & (np.diff(ticks) > 0))).all()
    rows = np.arange(len(codes)) if in_order else np.lexsort((ticks, codes))
    codes, ticks = codes[rows], ticks[rows]
    counts = np.bincount(codes)
    ends = np.cumsum(counts)
    distinct = np.sort(ticks)
    distinct = distinct[np.append(True, np.diff(distinct) > 0)]
    groups, dense = [], np.zeros(len(counts), bool)
    if calendar := find_calendar(Times(distinct.view("M8[us]"), times.zone)):
        places = calendar.places[np.searchsorted(distinct, ticks)]
        dense = (counts - 1 >= _DENSE * (places[ends - 1] - places[ends - counts])) | (len(counts) == 1)
        kept = dense[codes]
        groups.append(
            Group(
                calendar, np.flatnonzero(dense), rows[kept], (np.cumsum(dense) - 1)[codes[kept]], places[kept]
            )
        )
    alike: dict[bytes, list[int]] = {}
    for series in np.flatnonzero(~dense).tolist():
        alike.setdefault(ticks[ends[series] - counts[series] : ends[series]].tobytes(), []).append(series)
    for key, members in alike.items():
        calendar, places = _own_calendar(Times(np.frombuffer(key, "M8[us]"), times.zone))
        own = ((ends - counts)[members, None] + np.arange(len(places))).ravel()
        owners = np.repeat(np.arange(len(members)), len(places))
        groups.append(Group(calendar, np.array(members), rows[own], owners, np.tile(places, len(members))))
    return [group for group in groups if len(group.series)]


def _own_calendar(times: Times) -> tuple[Calendar | None, Ticks]:
    """Times that keep no steady pace are put in bins of a round length, no shorter than their usual step."""
    if calendar := find_calendar(times):
        return calendar, calendar.places
    ticks: Ticks = times.instants.view(np.int64)
    if not len(steps := np.diff(np.unique(ticks)).astype(np.float64)):
        return None, np.zeros(len(ticks), np.int64)
    usual = int(np.median(steps))
    step = int(_BINS[np.searchsorted(_BINS, usual)]) if usual <= _BINS[-1] else usual // DAY * DAY
    edges = ((ticks[0] // step + np.arange(3)) * step).view("M8[us]")
    calendar = find_calendar(Times(edges, times.zone))
    return calendar, ticks // step - ticks[0] // step


def lay_out(group: Group, columns: Floats, past: Flags, horizon: int, held: int, kept: int) -> Grid:
    """Put a group's rows on a grid.

    Args:
        group: The series.
        columns: All the table's rows, by the value and the inputs.
        past: Which rows are history. The others only give inputs for later steps.
        horizon: The steps ahead to make room for.
        held: How many steps before each series' last row its forecasts are made.
        kept: The most steps of history to keep.
    """

    def ticks_of(places: Ticks) -> Ticks:
        return (
            places
            if group.calendar is None
            else clock_ticks(group.calendar, places.ravel()).reshape(places.shape)
        )

    owners, places, past = group.owners, group.places, past[group.rows]
    counts = np.bincount(owners[past])
    lasts = places[past][np.cumsum(counts) - 1]
    ahead = (lasts - held)[:, None] + np.arange(horizon + 1)
    ticks, marks = ticks_of(places), ticks_of(ahead)
    firsts = np.maximum(ticks[past][np.cumsum(counts) - counts], marks[:, 0] - kept + 1)
    horizons = np.maximum(marks[:, 1:] - marks[:, :1], 1)
    origins = marks[:, 0] - firsts
    firsts, origins = firsts + np.minimum(origins, 0), np.maximum(origins, 0)
    lengths = origins + horizons.max(axis=1) + 1
    starts, within = np.cumsum(lengths) - lengths, ticks - firsts[owners]
    used = (within >= 0) & (within < lengths[owners]) & (past | (places > lasts[owners]))
    # When the clock repeats an hour, no later row may pass for one from before the origin.
    used &= (places <= ahead[owners, 0]) | (within > origins[owners])
    entries, values = (starts[owners] + within)[used], columns[group.rows[used]]
    grid, shared = np.full((lengths.sum(), columns.shape[1]), np.nan), np.zeros(len(counts), bool)
    if (np.diff(entries) > 0).all():
        grid[entries] = values
    else:
        shared[owners[used][1:][(np.diff(places[used]) == 0) & (np.diff(owners[used]) == 0)]] = True
        for index, column in enumerate(values.T):
            known = ~np.isnan(column)
            with np.errstate(invalid="ignore"):
                sums = np.bincount(entries[known], column[known], len(grid))
                grid[:, index] = sums / np.bincount(entries[known], minlength=len(grid))
    return Grid(grid, starts, origins, horizons, ahead[:, 1:], firsts, shared)
