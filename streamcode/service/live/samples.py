"""The numbers of a batch of records, gathered by series and field."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Self

import msgspec
import numpy as np

from streamcode.inputs.arrays import Floats
from streamcode.kernels.jit import bare_kernel
from streamcode.service.live.model.pace import Times
from streamcode.service.live.state import Name

LARGEST_SAMPLE = 1e150  # beyond this, squares overflow


class Samples(msgspec.Struct):
    """The samples of names[0] in order of arrival, then those of names[1], and so on."""

    names: list[Name]
    counts: Times
    times: Times  # of the events, in ns
    recorded: Times  # of the records, in ms
    values: Floats

    @classmethod
    def of(cls, names: list[Name], which: Times, times: Times, recorded: Times, values: Floats) -> Self:
        """Gather samples in order of arrival, where sample i is of names[which[i]]. Gaps are left out."""
        counts, order = np.zeros(len(names), np.int64), np.empty(len(values), np.int64)
        order = order[: _sort(np.asarray(which, np.int64), values, counts, np.empty_like(counts), order)]
        present = np.flatnonzero(counts)
        columns = times[order], recorded[order], values[order]
        return cls([names[each] for each in present.tolist()], counts[present], *columns)

    @classmethod
    def of_report(cls, report: Any) -> Self:
        """The samples in a report of records, but for PCM, whose samples have no times of their own.

        The names are in order, so that a decoder's report gives the same as the encoder's did.
        """
        flat = report.samples
        changes = np.flatnonzero(np.diff(flat.series, prepend=-1))
        numbers, runs = np.unique(flat.series[changes], return_inverse=True)
        named: list[Name | None] = []
        firsts = []
        for series in map(report.describe, numbers.tolist()):
            firsts.append(len(named))
            name = _text(series.name)
            named += [None if series.pcm else (name, _text(field)) for field in series.fields]
        names = sorted({name for name in named if name})  # two templates of one key may share a field
        places = {name: place for place, name in enumerate(names)}
        channels = np.repeat(np.array(firsts, np.int64)[runs], np.diff(changes, append=len(flat.series)))
        which = np.array([places[name] if name else -1 for name in named], np.int64)[channels + flat.field]
        return cls.of(names, which, flat.time, report.batch.timestamps[flat.record], flat.value)

    @classmethod
    def none(cls) -> Self:
        empty = np.empty(0, np.int64)
        return cls([], empty, empty, empty, np.empty(0))

    def parts(self, most_names: int, most_samples: int) -> Iterator[tuple[slice, "Samples"]]:
        """The samples of a few names at a time, and at least one, with the places of those names."""
        bounds, start = np.append(0, np.cumsum(self.counts)), 0
        while start < len(self.names):
            fitting = int(bounds.searchsorted(bounds[start] + most_samples, "right")) - 1
            stop = max(min(start + most_names, fitting), start + 1)
            names, rows = slice(start, stop), slice(bounds[start], bounds[stop])
            columns = self.times[rows], self.recorded[rows], self.values[rows]
            yield names, Samples(self.names[names], self.counts[names], *columns)
            start = stop


@bare_kernel
def _sort(which: Times, values: Floats, counts: Times, places: Times, order: Times) -> int:
    """A counting sort of the samples that have a name and are no gap. Return how many there are."""
    for at in range(len(which)):
        if which[at] >= 0 and abs(values[at]) < LARGEST_SAMPLE:
            counts[which[at]] += 1
    total = 0
    for name in range(len(counts)):
        places[name], total = total, total + counts[name]
    for at in range(len(which)):
        if which[at] >= 0 and abs(values[at]) < LARGEST_SAMPLE:
            order[places[which[at]]] = at
            places[which[at]] += 1
    return total


@lru_cache(maxsize=4096)
def _text(name: str) -> str:
    return name[:1000].encode(errors="backslashreplace").decode()
