"""The form of `Forecast` that our own model gives: a learnt hill at a centre and a width, kept above 0."""

import math
from typing import Self

import numpy as np

from streamcode.forecast.online.distribution import (
    TAIL,
    UNBOUNDED,
    Entry,
    bend,
    chance_to,
    hill_quantile,
    knee_of,
    standardize,
)
from streamcode.forecast.online.kernels import Structs
from streamcode.inputs.arrays import Flags, Floats, Rows
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import clamp
from streamcode.model.hill import BINS, EDGES, Hill
from streamcode.scoring.forecasts import Forecast

_MEAN, _CDF, _MASS, _LOG_DENSITY = range(4)


class Hills(Forecast):
    """Entries, each of which names one of the hills; `online.distribution` says what they mean."""

    def __init__(self, entries: Structs, hills: Structs) -> None:
        self.entries, self.hills = entries, hills

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def mean(self) -> Floats:
        return self._measure(_MEAN, np.zeros((len(self), 1))).ravel()

    @property
    def hurdle(self) -> Flags:
        """Which entries keep 0 apart from small amounts."""
        return np.asarray(self.entries["zero"] > 0)

    def _take(self, rows: Rows) -> Self:
        return type(self)(self.entries[rows], self.hills)

    def _quantile(self, levels: Floats) -> Floats:
        quantiles = np.empty((len(self), len(levels)))
        _quantiles(self.entries, self.hills, np.array(levels), np.empty(len(levels)), quantiles)
        return quantiles

    def _cdf(self, x: Floats) -> Floats:
        return self._measure(_CDF, x)

    def _mass(self, x: Floats) -> Floats:
        return self._measure(_MASS, x)

    def _log_density(self, x: Floats) -> Floats:
        return self._measure(_LOG_DENSITY, x)

    def _measure(self, what: int, x: Floats) -> Floats:
        result = np.array(x, np.float64, order="C")
        _measure(self.entries, self.hills, what, result)
        return result


@bare_kernel
def _quantiles(entries: Structs, hills: Structs, levels: Floats, shape: Floats, quantiles: Floats) -> None:
    shaped = -1
    for index in range(len(entries)):
        entry, found = entries[index], quantiles[index]
        hill, centre, width, zero = hills[entry.hill], entry.centre, entry.width, entry.zero
        knee = knee_of(centre, width, zero != UNBOUNDED)
        if np.isnan(centre):
            for at in range(len(levels)):
                found[at] = np.nan
        elif zero > 0:
            scale = 1 / (1 - zero)
            for at in range(len(levels)):
                found[at] = 0.0
                if levels[at] > zero:
                    found[at] = bend(centre + width * hill_quantile(hill, 1 - (1 - levels[at]) * scale), knee)
        else:
            if entry.hill != shaped:
                shaped = entry.hill
                for at in range(len(levels)):
                    shape[at] = hill_quantile(hill, levels[at])
            for at in range(len(levels)):
                found[at] = bend(centre + width * shape[at], knee)


@bare_kernel
def _measure(entries: Structs, hills: Structs, what: int, x: Floats) -> None:
    """Replace each x with what its row's forecast says of it."""
    for index in range(len(entries)):
        entry = entries[index]
        hill, atom = hills[entry.hill], max(entry.zero, 0.0)
        for at in range(x.shape[1]):
            value = x[index, at]
            if np.isnan(entry.centre) or np.isnan(value):
                x[index, at] = np.nan
            elif what == _CDF:
                x[index, at] = chance_to(hill, entry.centre, entry.width, entry.zero, value)
            elif what == _MASS:
                x[index, at] = atom if value == 0 else 0.0
            elif what == _MEAN:
                x[index, at] = (1 - atom) * _mean(hill, entry)
            else:
                x[index, at] = math.log1p(-atom) + _log_density(hill, entry, value)


@inline
def _mean(hill: Hill, entry: Entry) -> float:
    knee, shift = knee_of(entry.centre, entry.width, entry.zero != UNBOUNDED), 0.0
    for index in range(BINS):
        middle = bend(entry.centre + entry.width * (EDGES[index] + EDGES[index + 1]) / 2, knee)
        shift += (hill.below[index + 1] - np.float64(hill.below[index])) * (middle - entry.centre)
    return entry.centre + shift


@inline
def _log_density(hill: Hill, entry: Entry, x: float) -> float:
    """A first 0 or negative sample was ruled out, and gets the density without the bend."""
    bounded = entry.zero != UNBOUNDED and x > 0
    knee = knee_of(entry.centre, entry.width, bounded)
    z, index = clamp(standardize(x, entry.centre, entry.width, bounded), -1e300, 1e300), 0
    while index < BINS - 1 and EDGES[index + 1] <= z:
        index += 1
    mass = hill.below[index + 1] - np.float64(hill.below[index])
    stretch = (2 * (math.log(knee) - math.log(x)) if x < knee else 0.0) - math.log(entry.width)
    if 0 < index < BINS - 1:
        return stretch + math.log(mass / (EDGES[index + 1] - EDGES[index]))
    return stretch + math.log(2 * mass * TAIL**2) - 3 * math.log(abs(z))
