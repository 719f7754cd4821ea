"""A row of distributions whose entries come from several forms, as when one model takes over from another."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from streamcode.inputs.arrays import Floats, Rows
from streamcode.scoring.distributions.base import Distribution
from streamcode.scoring.resolution import Grid


class Spliced(Distribution):
    """Part i supplies, in order, the entries at which `sources` is i."""

    _per_entry = ("sources",)

    def __init__(self, parts: Sequence[Distribution], sources: Rows) -> None:
        self.parts, self.sources = parts, sources

    @property
    def mean(self) -> Floats:
        return self._joined((), lambda part, _: part.mean)

    def _take(self, rows: Rows) -> Self:
        sources = self.sources[rows]
        parts = [
            part._take((np.cumsum(self.sources == index) - 1)[rows[sources == index]])
            for index, part in enumerate(self.parts)
        ]
        return type(self)(parts, sources)

    def _quantile(self, levels: Floats) -> Floats:
        return self._joined(levels.shape, lambda part, _: part._quantile(levels))

    def _cdf(self, x: Floats) -> Floats:
        return self._joined(x.shape[1:], lambda part, rows: part._cdf(x[rows]))

    def _mass(self, x: Floats) -> Floats:
        return self._joined(x.shape[1:], lambda part, rows: part._mass(x[rows]))

    def _log_density(self, x: Floats) -> Floats:
        return self._joined(x.shape[1:], lambda part, rows: part._log_density(x[rows]))

    def _crps(self, x: Floats) -> Floats:
        return self._joined(x.shape[1:], lambda part, rows: part._crps(x[rows]))

    def _log_chance(self, x: Floats, grid: Grid) -> Floats:
        return self._joined(x.shape[1:], lambda part, rows: part._log_chance(x[rows], grid.take(rows)))

    def _joined(self, shape: tuple[int, ...], ask: Callable[[Distribution, Rows], Floats]) -> Floats:
        joined = np.empty((len(self), *shape))
        for index, part in enumerate(self.parts):
            if len(rows := np.flatnonzero(self.sources == index)):
                unbroken = rows[-1] - rows[0] == len(rows) - 1  # a slice is copied much faster
                joined[slice(rows[0], rows[-1] + 1) if unbroken else rows] = ask(part, rows)
        return joined
