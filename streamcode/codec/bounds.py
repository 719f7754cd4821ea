"""`max_error`: moves each value to a coarser grid, never further than the bound, before lossless coding."""

import math
import sys
from collections.abc import Callable, Mapping
from decimal import ROUND_DOWN, Context, Decimal
from numbers import Real

import numpy as np

from streamcode.codec.columns import Array, Columns
from streamcode.codec.layout import Form, Layout
from streamcode.codec.search.plans import MaxError
from streamcode.errors import OptionError

_RUN = 64
_EXCERPT_SHARE, _EXCERPT_PARTS, _LEAST_EXCERPT = 16, 4, 1024
_CLEAR_GAIN = 0.8
_THREE_DIGITS = Context(3, ROUND_DOWN)


def check_bounds(max_error: MaxError) -> None:
    """Refuse a `max_error` with any bound that is negative or not finite."""
    for bound in max_error.values() if isinstance(max_error, Mapping) else [max_error]:
        finite = isinstance(bound, Real) and not bound < 0 and bound <= sys.float_info.max
        if bound is not None and not finite:
            raise OptionError(f"max_error must be a finite number, 0 or more, not {bound!r}")


def bounds_of(max_error: MaxError, layout: Layout) -> list[float]:
    """The bound for each channel; 0 keeps it exact."""
    numeric = [dtype.kind in "iuf" for dtype in layout.dtypes[: layout.channels]]
    if layout.form == Form.DATAFRAME:
        from streamcode.codec import dataframes

        names = dataframes.value_names(layout.container, layout.names)
    else:
        names = list(layout.names or range(layout.channels))
    if not isinstance(max_error, Mapping):
        kinds = [
            "" if name is None else dtype.kind for name, dtype in zip(names, layout.dtypes, strict=False)
        ]
        moved = (
            ("f",) if "f" in kinds else ("i", "u")
        )  # beside floats, whole numbers are ids, counts or times
        return [float(max_error or 0) * (kind in moved) for kind in kinds]
    given: Mapping[object, float] = max_error  # type: ignore[assignment]
    for name, bound in given.items():
        if name is None or name not in names:
            known = ", ".join(repr(name) for name in names if name is not None)
            raise OptionError(f"max_error names {name!r}, which is not among the columns: {known}")
        if bound and not numeric[names.index(name)]:
            raise OptionError(f"max_error names {name!r}, but times, text and bool always stay exact")
    return [float(given.get(name) or 0) for name in names]


def unit_of(bound: float) -> float:
    """The step for floats: a little under twice the bound, so that rounding seldom breaks the bound, and of
    three digits, so that its multiples print briefly."""
    return float(_THREE_DIGITS.create_decimal(min(bound, 1e300) * (2 - 2.0**-12)))


def at_most_exact(code: Callable[[Columns, bool], bytes], columns: Columns) -> bytes:
    """Return `code(columns, True)`, which rounds them, unless `code(columns, False)` is no longer.

    Rounding can hide a grid, a formula or a relation between columns, and so cost more than it saves. Long
    columns are not coded twice if rounding clearly pays on an excerpt from all over.
    """
    rounded, rows = code(columns, True), len(columns[0]) if len(columns) else 0
    if rows >= 8 * _LEAST_EXCERPT:
        length = max(rows // _EXCERPT_SHARE, _LEAST_EXCERPT) // _EXCERPT_PARTS
        starts = np.arange(_EXCERPT_PARTS) * (rows - length) // (_EXCERPT_PARTS - 1)
        picks = (starts[:, None] + np.arange(length)).ravel()
        excerpt = [column[picks] for column in columns] if isinstance(columns, list) else columns[:, picks]
        if len(code(excerpt, True)) < _CLEAR_GAIN * len(code(excerpt, False)):
            return rounded
    return min(code(columns, False), rounded, key=len)


class Rounder:
    """Moves one column's values, but for long runs that it would not make cheaper: those that already lie on
    a grid as coarse as the new one, and integers that keep one step, as times do."""

    def __init__(self, bound: float) -> None:
        self._bound, self._run = bound, 0

    def round(self, column: Array) -> Array:
        if not self._bound or not len(column):
            return column
        moved = (coarsen_floats if column.dtype.kind == "f" else _coarsen_integers)(column, self._bound)
        misses = np.flatnonzero(~self._coarse(column))
        runs = np.diff(misses, prepend=-1 - self._run, append=len(column)) - 1
        self._run = min(int(runs[-1]), _RUN)
        if runs.max() >= _RUN:
            exact = np.repeat(runs >= _RUN, np.diff(misses, prepend=-1, append=len(column) - 1))
            exact[misses] = False
            np.copyto(moved, column, where=exact)
        return moved

    def _coarse(self, column: Array) -> Array:
        unit = unit_of(self._bound)
        places, power = -Decimal(unit).adjusted() - 1, math.ldexp(1, math.frexp(unit)[1])
        with np.errstate(all="ignore"):
            values = column.astype(np.float64)
            decimal = np.round(values, places).astype(column.dtype) == column
            coarse: Array = decimal | (np.rint(values / power) * power == values) | (values != values)
        if column.dtype.kind != "f" and len(column) > 2:
            steps = np.diff(column)
            coarse |= np.pad((steps[1:] == steps[:-1]) & (steps[1:] != 0), (2, 0), "edge")
        return coarse


def _coarsen_integers(column: Array, bound: float) -> Array:
    limits = np.iinfo(column.dtype)
    reach = min(int(bound), limits.max // 2 - 1)
    step = 2 * reach + 1
    past = column % step
    down = (past <= reach) & (column >= limits.min + past)
    up = (past > reach) & (column <= limits.max - (step - past))
    return np.where(down, column - past, np.where(up, column + (step - past), column)).astype(column.dtype)


def coarsen_floats(column: Array, bound: float) -> Array:
    """Move floats to the grid of `unit_of(bound)`, where their type has a value near enough to it."""
    unit = unit_of(bound)
    with np.errstate(all="ignore"):
        exact = column.astype(np.float64)
        moved, places = np.rint(exact / unit) * unit + 0.0, 2 - Decimal(unit).adjusted()
        moved = (moved.round(places) if abs(places) <= 22 else moved).astype(column.dtype)
        # A strict comparison also holds for the true difference, whichever way the subtraction rounded.
        moved = np.where(np.abs(moved - exact) < bound, moved, np.nextafter(moved, column))
        return np.where(np.abs(moved - exact) < bound, moved, column).astype(column.dtype)
