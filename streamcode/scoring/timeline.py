"""Which outcomes were known when each forecast was issued, so that no prior or baseline looks ahead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, Rows, floats, refuse, unmasked
from streamcode.inputs.times import holds_times, to_seconds
from streamcode.scoring.resolution import Grid, differ

_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio: it spreads small counts over all bits


@dataclass(frozen=True)
class Known:
    """When entry i was issued, values[start[i]:stop[i]] were known."""

    values: Floats
    start: Rows
    stop: Rows

    @classmethod
    def always(cls, values: Floats, entries: int) -> Self:
        values = values[np.isfinite(values)]
        return cls(values, np.zeros(entries, np.intp), np.full(entries, len(values)))

    @classmethod
    def of(cls, histories: Sequence[Floats]) -> Self:
        """One entry for each history."""
        lengths = np.array([len(each) for each in histories], np.intp)
        stop = np.cumsum(lengths)
        return cls(np.concatenate(histories), stop - lengths, stop)

    def coarse(self) -> "Known":
        """Leave out up to a sixteenth of the latest values, so that many entries share one climatology."""
        count = self.stop - self.start
        return replace(self, stop=self.stop - count % (1 << np.maximum(np.frexp(count)[1] - 5, 0)))

    def take(self, rows: Rows) -> "Known":
        return Known(self.values, self.start[rows], self.stop[rows])

    def total(self, each: Floats) -> Floats:
        """For each entry, the sum of `each`, which runs beside the values, over those that were known."""
        sums = np.append(0.0, np.cumsum(each))
        return np.asarray(sums[self.stop] - sums[self.start])

    def mean_step(self) -> Floats:
        """The mean absolute difference between neighbours; NaN if there is none, or it is 0."""
        sums = np.append([0.0, 0.0], np.cumsum(np.abs(np.diff(self.values))))
        total = sums[self.stop] - sums[np.minimum(self.start + 1, self.stop)]
        return np.asarray(np.where(total > 0, total, np.nan) / np.maximum(self.stop - self.start - 1, 1))

    def latest(self) -> Floats:
        return np.where(self.stop > self.start, np.append(np.nan, self.values)[self.stop], np.nan)

    def distinct(self) -> tuple[Rows, Rows, Rows]:
        """The different stretches as (start, stop), and which of them each entry has."""
        size = len(self.values) + 1
        stretches, which = np.unique(self.start * size + self.stop, return_inverse=True)
        return stretches // size, stretches % size, which

    def grid(self) -> Grid:
        start, stop, which = self.distinct()
        return Grid.of(self.values, start, stop).take(which)


@dataclass(frozen=True)
class Timeline:
    """When each entry was issued, when its outcome became known, and the number of its series."""

    issued: Rows
    valid: Rows
    series: Rows

    def take(self, rows: Rows) -> "Timeline":
        return Timeline(self.issued[rows], self.valid[rows], self.series[rows])

    def known(self, values: Floats) -> Known:
        """A value that several entries share, at one time in one series, counts once."""
        size = max(self.issued.max(initial=0), self.valid.max(initial=0)) + 1
        moments = self.series * size + self.valid
        order = np.lexsort((values, moments))
        order = order[np.isfinite(values[order])]
        order = order[(np.diff(moments[order], prepend=-1) != 0) | (np.diff(values[order], prepend=0) != 0)]
        start = np.searchsorted(moments[order], self.series * size)
        stop = np.searchsorted(moments[order], self.series * size + self.issued, "right")
        return Known(values[order], start, stop)


def timeline_of(
    count: int,
    horizon: int,
    issued: ArrayLike | None = None,
    valid: ArrayLike | None = None,
    series: ArrayLike | None = None,
) -> tuple[Timeline, NDArray[np.uint64], Floats | None]:
    """Put `count` rows in order of time; `sc.score` describes the other parameters.

    Also gives the digests of the rows' series, and their valid times.
    """
    if horizon < 1 or horizon != int(horizon):
        raise OptionError(f"the horizon must be a whole number of rows, 1 or more, not {horizon}")
    if issued is not None and valid is None:
        raise OptionError("issue times need valid times beside them")
    numbers, digests = np.zeros(count, np.intp), np.zeros(count, np.uint64)
    if series is not None:
        labels, numbers = np.unique(_one_a_row(series, count, "series").astype(str), return_inverse=True)
        digests = np.array([digest(label) for label in labels], np.uint64)[numbers]
    times = None if valid is None else _seconds(_one_a_row(valid, count, "valid times"), "valid time")
    if issued is not None and times is not None:
        both = np.append(_seconds(_one_a_row(issued, count, "issue times"), "issue time"), times)
        ranks = np.unique(both, return_inverse=True)[1]
        return Timeline(ranks[:count], ranks[count:], numbers), digests, times
    order = np.arange(count) if times is None else np.unique(times, return_inverse=True)[1]
    steps = np.unique(numbers * count + order, return_inverse=True)[1]  # counted within each series
    return Timeline(steps, steps + int(horizon), numbers), digests, times


def repeats(series: NDArray[Any], times: NDArray[Any]) -> NDArray[np.intp]:
    """For each row, how many before it have the same series and time."""
    order = np.lexsort((times, series))
    series, times, places = series[order], times[order], np.arange(len(order))
    same = np.append(False, (series[1:] == series[:-1]) & (times[1:] == times[:-1]))[: len(order)]
    counts = np.empty_like(places)
    counts[order] = places - np.maximum.accumulate(np.where(same, 0, places))
    return counts


def refuse_conflicts(
    outcomes: Floats,
    series: NDArray[Any],
    times: NDArray[Any],
    option: str,
    rows: Rows | None = None,
    of: str = "",
) -> None:
    """Refuse two outcomes for a series and time. `option` names series; `rows` are those `of` a table."""
    order = np.lexsort((times, series))
    order = order[~np.isnan(outcomes[order])]
    first, second = order[:-1], order[1:]
    same = (series[first] == series[second]) & (times[first] == times[second])
    if len(found := np.flatnonzero(same & differ(outcomes[first], outcomes[second]))):
        pair = np.array([first[found[0]], second[found[0]]])
        (a, b), (x, y) = (pair if rows is None else rows[pair]) + 1, outcomes[pair]
        raise DataError(
            f"rows {a} and {b}{of} give two outcomes for one series and time, {x:.10g} and {y:.10g}; "
            f"correct one, or name what tells them apart with {option}"
        )


def separate_repeats(digests: NDArray[np.uint64], times: Floats | None) -> NDArray[np.uint64]:
    """Give each repeat of a time a series of its own, or a ranking would count only the first."""
    return digests if times is None else digests + repeats(digests, times).astype(np.uint64) * _SCATTER


def digest(name: str) -> int:
    return xxhash.xxh64_intdigest(name.encode(errors="surrogatepass"))


def _one_a_row(values: ArrayLike, count: int, what: str) -> NDArray[Any]:
    array = np.asarray(unmasked(values))
    if array.shape != (count,):
        raise DataError(f"there are {count:,} rows, but the {what} have the shape {array.shape}")
    return array


def _seconds(times: NDArray[Any], what: str) -> Floats:
    dated = times.dtype.kind == "m" or holds_times(times)
    numbers = to_seconds(times) if dated else floats(times, f"each {what}, unless it is a time,")
    refuse(~np.isfinite(numbers), f"the {what} is missing")
    return numbers
