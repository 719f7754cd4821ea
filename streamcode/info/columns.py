"""Equal-frequency binning: a column as small whole numbers, its *levels*, with one level for gaps."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.info.tables import Array, Categories, Features, Values, as_column, as_table, spell, take_rows

MAX_CLASSES = 1000
_SMALL = 1 << 15
_GLANCE = 4096  # rows, which usually show every category


@dataclass(frozen=True)
class Column:
    """Level k holds the values from `lows[k]` to `highs[k]`, and the level after the last holds gaps."""

    codes: Array
    lows: Array
    highs: Array
    ordered: bool

    @property
    def gap(self) -> int:
        return len(self.lows)

    @property
    def levels(self) -> int:
        return len(self.lows) + 1

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=self.levels)

    @cached_property
    def labels(self) -> list[Any]:
        """The value of each level, or its range in words; None for gaps."""
        if self.lows is self.highs:
            return [*self.lows.tolist(), None]
        ranges = _spell_briefly(np.column_stack([self.lows, self.highs]))
        return [*(low if low == high else f"{low} to {high}" for low, high in ranges), None]

    def take(self, rows: Array | slice) -> "Column":
        """Some of the rows, with the same levels."""
        return Column(self.codes[rows], self.lows, self.highs, self.ordered)

    def coarsened(self, bins: int) -> "Column":
        """Join neighbouring levels into at most `bins` of about equal count."""
        if not self.ordered or self.gap <= bins:
            return self
        ends = _bin_ends(self.counts[:-1], bins)
        lookup = _narrow(np.searchsorted(ends, np.arange(self.levels), side="right"), len(ends))
        return Column(lookup[self.codes], self.lows[np.append(0, ends[:-1])], self.highs[ends - 1], True)


def _spell_briefly(bounds: Array) -> list[list[str]]:
    """Round fractions to as few digits as tell them all apart, but no fewer than six."""
    for digits in range(6, 18):
        rounded = [[x if x % 1 == 0 else float(f"{x:.{digits}g}") for x in pair] for pair in bounds.tolist()]
        if len(np.unique(rounded)) == len(np.unique(bounds)):
            break
    return [[spell(x) for x in pair] for pair in rounded]


def require_count(value: object, what: str, least: int) -> None:
    """Refuse an option that is neither None nor a whole number of at least `least`."""
    if value is not None and (not isinstance(value, Integral) or int(value) < least):
        raise OptionError(f"{what} must be a whole number of at least {least}, not {value!r}")


def default_bins(rows: int) -> int:
    """The cube root, so that a table of two binned columns still fills as the rows grow."""
    return min(64, max(3, round(float(np.cbrt(rows)))))


def encode(values: Values, bins: int | None = None, categorical: bool = False, repeats: int = 5) -> Column:
    """Give each category a level, and sort numbers into `bins` levels of about equal count.

    By default, whole numbers that are few, or have `repeats` rows each, are left unbinned: they may be codes.
    """
    require_count(bins, "bins", 2)
    if values.dtype.kind not in "biuf":
        return _categories(values if isinstance(values, Categories) else Categories.of(values))
    ordered = not categorical and values.dtype.kind != "b"
    if (column := _small_numbers(values, ordered)) is not None:
        return column.coarsened(bins or _bins_for(column.lows, len(values), repeats))
    distinct, counts = np.unique(values[values == values], return_counts=True)
    lows = highs = distinct
    bins = bins or _bins_for(distinct, len(values), repeats)
    if ordered and len(distinct) > bins:
        ends = _bin_ends(counts, bins)
        lows, highs = distinct[np.append(0, ends[:-1])], distinct[ends - 1]
    codes = np.asarray(highs.searchsorted(values))  # NaN sorts last
    return Column(_narrow(codes, len(highs)), lows, highs, ordered)


def _bins_for(distinct: Array, rows: int, repeats: int) -> int:
    few = len(distinct) <= max(10, min(rows // repeats, 256))
    return 256 if few and (distinct == np.floor(distinct)).all() else default_bins(rows)


def _bin_ends(counts: Array, bins: int) -> Array:
    """Share out what is left after each bin, so that a common value (no rain) takes only one of them."""
    before = np.append(0.0, np.cumsum(counts))
    ends = [0]
    while ends[-1] < len(counts):
        goal = before[ends[-1]] + (before[-1] - before[ends[-1]]) / (bins + 1 - len(ends))
        end = int(before.searchsorted(goal))
        ends.append(max(ends[-1] + 1, end - int(goal - before[end - 1] < before[end] - goal)))
    return np.array(ends[1:])


def _narrow(codes: Array, greatest: int) -> Array:
    return codes.astype(np.min_scalar_type(greatest), copy=False)


def _small_numbers(values: Array, ordered: bool) -> Column | None:
    """Find the levels of small whole numbers by counting, which is far quicker than sorting."""
    least, greatest = np.fmin.reduce(values).item(), np.fmax.reduce(values).item()
    if not -_SMALL < least <= greatest < _SMALL:
        return None
    least, span, whole = min(0, int(least)), int(greatest) - min(0, int(least)) + 1, values
    if values.dtype.kind == "f":
        filled = np.fmin(values, np.float32(least + span))  # a gap comes after the greatest
        if not np.array_equal(whole := filled.astype(np.int32), filled) or greatest % 1:
            return None
    small = _narrow(whole - np.int32(least) if least else whole, span)
    codes, present = _without_unused(small, span)
    distinct = (present + least).astype(values.dtype)
    return Column(codes, distinct, distinct, ordered)


def _categories(column: Categories) -> Column:
    codes, present = _without_unused(column.codes, len(column.values))
    values = column.values[present]
    return Column(codes, values, values, False)


def _without_unused(codes: Array, gap: int) -> tuple[Array, Array]:
    """Renumber codes to leave out those below `gap` that no row has. Also gives the ones that are kept."""
    for rows in (codes[:_GLANCE], codes):
        if (used := np.bincount(rows, minlength=gap)[:gap] > 0).all():
            return codes, np.arange(gap)
    return _narrow(np.append(0, np.cumsum(used)), int(used.sum())).take(codes), np.flatnonzero(used)


def labelled(
    features: Features,
    target: Any,
    bins: int | None = None,
    categorical: bool = False,
    what: str = "the target",
) -> tuple[dict[Any, Values], Column]:
    """Read a table and its target's classes, without the rows whose target is missing."""
    classes = target if isinstance(target, Column) else encode(as_column(target, what), bins, categorical, 2)
    table = as_table(features, len(classes.codes), what)
    if classes.counts[-1] == len(classes.codes):
        raise DataError(f"{what} is missing in every row")
    if classes.counts[-1]:
        known = classes.codes != classes.gap
        return take_rows(table, known), classes.take(known)
    return table, classes


def require_classes(classes: Column, what: str = "the target") -> None:
    """Refuse a target that leaves nothing to explain, or that names rows instead of classes."""
    if classes.gap == 0:
        raise DataError(f"{what} is missing in every row")
    if classes.gap == 1:
        raise DataError(f"{what} is constant (always {classes.labels[0]!r}), so nothing can tell about it")
    if classes.gap > MAX_CLASSES:
        raise DataError(f"{what} has {classes.gap:,} different values; the limit is {MAX_CLASSES:,} classes")


def joined(*columns: Column) -> tuple[Array, int]:
    """Number the combinations of some columns' levels in sorted order. Also gives a bound on the numbers."""
    codes, levels = columns[0].codes, columns[0].levels
    for column in columns[1:]:
        codes, levels = codes.astype(np.int64) * column.levels + column.codes, levels * column.levels
        if levels > 2 * len(codes):
            distinct, codes = np.unique(codes, return_inverse=True)
            levels = len(distinct)
    return _narrow(codes, levels - 1), levels
