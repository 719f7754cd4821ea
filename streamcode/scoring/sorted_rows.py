"""Sorting and binary search over many rows at once: each forecast has its own members, knots or past."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamcode.inputs.arrays import Floats, Rows


def count_below(ordered: Floats, rows: Rows, x: Floats, *, or_equal: bool) -> Rows:
    """`searchsorted` for many sorted rows at once: x[i, j] is looked up in ordered[rows[i]]."""
    width, flat = ordered.shape[1], ordered.ravel()
    first = rows[:, None] * width
    at = np.broadcast_to(first, x.shape).copy()
    below = np.less_equal if or_equal else np.less
    while width > 1:
        half = width // 2
        at += half * below(flat[at + half - 1], x)
        width -= half
    found: Rows = at - first + below(flat[at], x)
    return found


def sorted_windows(values: Floats, start: Rows, stop: Rows) -> Iterator[tuple[Rows, Floats]]:
    """Sort each values[start:stop], in groups of like length: their numbers, and rows padded with NaN."""
    sizes = np.maximum(np.frexp(stop - start - 1)[1], 5)
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        width = max(int((stop - start)[alike].max()), 2)
        padded = np.append(values[: stop[alike].max()], np.full(width, np.nan))
        for group in np.array_split(alike, min(len(alike), 1 + len(alike) * width // 2**21)):
            rows = sliding_window_view(padded, width)[start[group]]
            rows[np.arange(width) >= (stop - start)[group, None]] = np.nan
            rows.sort(axis=1)
            yield group, rows
