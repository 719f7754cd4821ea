"""The form of `Forecast` that our own model gives: a learnt hill at a centre and a width, cut off at 0."""

import math
from typing import Self

import numpy as np

from streamcode.forecast.arrays import Floats, Rows
from streamcode.forecast.base import Forecast
from streamcode.forecast.online.kernels import Records
from streamcode.forecast.online.tables import TAIL, UNBOUNDED, chance_to, cut, hill_quantile
from streamcode.jit import State, bare_kernel, inline
from streamcode.model.hill import BINS, EDGES

_MEAN, _CDF, _MASS, _LOG_DENSITY = range(4)


class Hills(Forecast):
    """Entries, each of which names one of the hills; `online.tables` says what they mean."""

    def __init__(self, entries: Records, hills: Records) -> None:
        self.entries, self.hills = entries, hills

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def mean(self) -> Floats:
        return self._measure(_MEAN, np.zeros((len(self), 1))).ravel()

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
def _quantiles(entries: Records, hills: Records, levels: Floats, shape: Floats, quantiles: Floats) -> None:
    shaped = -1
    for index in range(len(entries)):
        entry, found = entries[index], quantiles[index]
        hill, centre, width = hills[entry.hill], entry.centre, entry.width
        if np.isnan(centre):
            for at in range(len(levels)):
                found[at] = np.nan
        elif entry.zero > 0:
            lost, atom = cut(hill, centre, width, entry.zero)
            scale = (1 - lost) / (1 - atom)
            for at in range(len(levels)):
                found[at] = 0.0
                if levels[at] > atom:
                    found[at] = max(centre + width * hill_quantile(hill, 1 - (1 - levels[at]) * scale), 0.0)
        else:
            if entry.hill != shaped:
                shaped = entry.hill
                for at in range(len(levels)):
                    shape[at] = hill_quantile(hill, levels[at])
            floor = -np.inf if entry.zero == UNBOUNDED else 0.0
            for at in range(len(levels)):
                value = centre + width * shape[at]
                found[at] = value if value > floor else floor


@bare_kernel
def _measure(entries: Records, hills: Records, what: int, x: Floats) -> None:
    """Replace each x with what its row's forecast says of it."""
    for index in range(len(entries)):
        entry = entries[index]
        hill = hills[entry.hill]
        for at in range(x.shape[1]):
            value = x[index, at]
            if np.isnan(entry.centre) or np.isnan(value):
                x[index, at] = np.nan
            elif what == _CDF:
                x[index, at] = chance_to(hill, entry.centre, entry.width, entry.zero, value)
            else:
                lost, atom = cut(hill, entry.centre, entry.width, entry.zero)
                scale = (1 - atom) / (1 - lost)
                if what == _MASS:
                    x[index, at] = atom if value == 0 else 0.0
                elif what == _MEAN:
                    x[index, at] = scale * _partial_mean(hill, entry)
                else:
                    # A series' first negative sample gets the density that the cut took away.
                    x[index, at] = math.log(scale) + _log_height(hill, value - entry.centre, entry.width)


@inline
def _partial_mean(hill: State, entry: State) -> float:
    """The integral of x over the part of the hill that is not cut off."""
    floor = -np.inf if entry.zero == UNBOUNDED else -entry.centre / entry.width
    mass = moment = 0.0
    for index in range(BINS):
        low, high = max(EDGES[index], floor), EDGES[index + 1]
        if high > low:
            share = (
                (hill.below[index + 1] - np.float64(hill.below[index])) * (high - low) / (high - EDGES[index])
            )
            mass, moment = mass + share, moment + share * (low + high) / 2
    return float(entry.centre * mass + entry.width * moment)


@inline
def _log_height(hill: State, distance: float, width: float) -> float:
    z, index = distance / width, 0
    while index < BINS - 1 and EDGES[index + 1] <= z:
        index += 1
    mass = hill.below[index + 1] - np.float64(hill.below[index])
    if 0 < index < BINS - 1:
        return math.log(mass / (EDGES[index + 1] - EDGES[index])) - math.log(width)
    return math.log(2 * mass * TAIL**2) + 2 * math.log(width) - 3 * math.log(abs(distance))
