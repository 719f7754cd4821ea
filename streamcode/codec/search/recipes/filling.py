"""Fills the gaps of series that move together, with values that the decoder throws away.

Such series are foretold by each other's steps, which a gap hides. A made-up value costs less than that loss.
"""

import numpy as np

from streamcode.codec.grids.floats import FLOAT16, FLOAT64, INTEGER
from streamcode.codec.recipes.formulas import apply_formula
from streamcode.codec.recipes.lines import Line, Mask
from streamcode.codec.recipes.polynomials import Floats, values_by_row
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.search.recipes.formulas import find_formulas, invert

_GLIMPSE = 256  # ticks


def _steps(values: Floats, present: Mask) -> tuple[Floats, Floats]:
    """The series' steps, which are 0 beside a gap, and the mean of the others at each tick."""
    both = present[:, 1:] & present[:, :-1]
    steps = np.diff(values) * both
    return steps, steps.cumsum(axis=0)[-1] / np.maximum(both.sum(axis=0), 1)


def _values(samples: Integers, kind: int) -> Floats:
    return values_by_row(samples.ravel(), kind, None).reshape(samples.shape)


def move_together(column: Line, places: Integers, present: Mask) -> bool:
    """Whether most steps lie near their tick's mean. `places` gives the rows of series x ticks."""
    if column.kind == FLOAT16:
        return False
    steps, shared = _steps(_values(column.samples[places[:, :_GLIMPSE]], column.kind), present[:, :_GLIMPSE])
    return 2 * int(np.count_nonzero(4 * np.abs(steps - shared) < np.abs(steps))) > steps.size


def filled(column: Line, places: Integers, present: Mask) -> Integers:
    """A column's samples as series x ticks. In a gap, a series takes the mean step of the others."""
    ticks, kind = np.arange(present.shape[1]), column.kind
    latest = np.maximum.accumulate(np.where(present, ticks, present.argmax(axis=1)[:, None]), axis=1)
    samples = column.samples[np.take_along_axis(places, latest, axis=1)]
    if not move_together(column, places, present):
        return samples
    values = _values(samples, kind)
    level = np.append(0, _steps(values, present)[1].cumsum())
    drift = (level - level[latest])[~present]
    if kind == INTEGER:
        samples[~present] += np.rint(drift.clip(-(2.0**62), 2.0**62)).astype(np.int64)
        return samples
    guesses = (values[~present] + drift).clip(-1e38, 1e38)
    bits = guesses.view(np.int64) if kind == FLOAT64 else guesses.astype("f4").view("i4").astype(np.int64)
    formula = next(filter(None, find_formulas(column.samples, kind)), None)
    samples[~present] = apply_formula(formula, kind, invert(formula, kind, bits)[0]) if formula else bits
    return samples
