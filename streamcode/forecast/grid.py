"""How finely outcomes are recorded, so that a forecast and a prior are judged on the same cells."""

from typing import NamedTuple, Self

import numpy as np

from streamcode.forecast.arrays import Floats

_REPEATS = 0.05  # the share of repeats that shows outcomes to be rounded
_FUZZ = 1e-7  # relative differences below this are left by arithmetic, as in 4.8999999999999995


class Grid(NamedTuple):
    """An outcome stands for the cell of width `step` around it; with a step of 0, densities are compared.

    With `from_zero`, nothing below 0 can happen, and the cell of 0 takes in all that a forecast puts there.
    """

    step: float = 0.0
    from_zero: bool = False

    @classmethod
    def of(cls, outcomes: Floats) -> Self:
        values = np.sort(outcomes[np.isfinite(outcomes)])
        if len(values) < 2:
            return cls()
        from_zero = bool(values[0] == values[1] == 0)
        gaps = np.diff(values)
        distinct = gaps > _FUZZ * np.minimum(np.abs(values[1:]), values[-1] - values[0])
        repeats = np.count_nonzero(~distinct & ((values[1:] != 0) | (not from_zero)))
        rounded = distinct.any() and repeats > _REPEATS * distinct.sum()
        return cls(float(gaps[distinct].min()) if rounded else 0.0, from_zero)
