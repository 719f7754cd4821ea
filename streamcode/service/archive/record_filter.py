"""Selects decoded records by series and event time."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.report import Report
from streamcode.errors import OptionError

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class RecordFilter:
    """Series by name or shell pattern, and event times in ms from `since` up to, but without, `until`."""

    series: tuple[str, ...] = ()
    since: int | None = None
    until: int | None = None

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise OptionError("--since must come before --until")

    def mask(self, report: Report) -> Mask:
        """Which of a decoded frame's records pass."""
        chosen = np.ones(report.records, bool)
        if self.since is not None:
            chosen &= report.times // 1_000_000 >= self.since
        if self.until is not None:
            chosen &= report.times // 1_000_000 < self.until
        if self.series:
            present = np.unique(report.series).tolist()
            chosen &= np.isin(report.series, [n for n in present if self._wants(report.describe(n).name)])
        return chosen

    def _wants(self, name: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in self.series)
