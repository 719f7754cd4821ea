"""The numbers of a batch of records, gathered by series and field."""

from typing import Any, Self

import msgspec
import numpy as np

from streamcode.inputs.arrays import Floats
from streamcode.service.live.history import Times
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
        order = np.flatnonzero(np.abs(values) < LARGEST_SAMPLE)
        order = order[np.argsort(which[order], kind="stable")]
        present, counts = np.unique(which[order], return_counts=True)
        return cls([names[each] for each in present], counts, times[order], recorded[order], values[order])

    @classmethod
    def of_report(cls, report: Any) -> Self:
        """The samples in a record encoder's report, but for PCM, whose samples have no times of their own."""
        flat = report.samples
        width = int(flat.field.max(initial=0)) + 1
        channels, which = np.unique(flat.series.astype(np.int64) * width + flat.field, return_inverse=True)
        numbers: dict[Name, int] = {}  # two templates of one key may share a field
        places = []
        for channel in channels.tolist():
            series = report.describe(channel // width)
            name = _text(series.name), _text(series.fields[channel % width])
            places.append(-1 if series.pcm else numbers.setdefault(name, len(numbers)))
        which = np.array(places, np.int64)[which]
        values = np.where(which < 0, np.nan, flat.value)
        return cls.of(list(numbers), which, flat.time, report.batch.timestamps[flat.record], values)

    @classmethod
    def none(cls) -> Self:
        empty = np.empty(0, np.int64)
        return cls([], empty, empty, empty, np.empty(0))

    def part(self, start: int, stop: int) -> "Samples":
        """Those of names[start:stop]."""
        rows = slice(int(self.counts[:start].sum()), int(self.counts[:stop].sum()))
        columns = self.times[rows], self.recorded[rows], self.values[rows]
        return Samples(self.names[start:stop], self.counts[start:stop], *columns)


def _text(name: str) -> str:
    return name[:1000].encode(errors="backslashreplace").decode()
