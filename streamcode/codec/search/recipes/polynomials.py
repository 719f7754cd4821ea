"""Finds columns that were computed from earlier ones: forward selection, then least squares by degree.

The fits use modified Gram-Schmidt in a fixed order, and no BLAS, so that every machine writes the same bytes.
"""

import math
from collections.abc import Sequence

import numpy as np

from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.polynomials import MOST_DEGREES, Floats, Polynomial, real_value, terms
from streamcode.codec.recipes.rows import Integers
from streamcode.kernels.jit import bare_kernel, inline, kernel, noinline
from streamcode.kernels.scalars import log2
from streamcode.kernels.simd import load, splat, store, total

_GLIMPSE, _FITTED = 96, 384  # rows
_MOST_COLUMNS, _LEAST_ROWS = 64, 512
_LEAST_GAIN = 4.0  # bits by which the fit must beat the last value as a forecast


@inline
def _dot(first: Floats, second: Floats) -> float:
    sums = splat(0.0, 8)
    for at in range(0, len(first), 8):
        sums += load(first, at, 8) * load(second, at, 8)
    return float(total(sums))


@noinline
def _take_out(unit: Floats, vector: Floats) -> float:
    """Take from a vector its part along a `unit` vector, and return the size of that part."""
    share = _dot(unit, vector)
    for at in range(0, len(unit), 8):
        store(vector, at, load(vector, at, 8) - load(unit, at, 8) * share)
    return share


@noinline
def _normalize(vector: Floats, floor: float) -> float:
    """Make a vector's length 1 and return what it was, or make it 0 if its square is under the `floor`."""
    square = _dot(vector, vector)
    scale = 1 / math.sqrt(square) if square > floor else 0.0
    for at in range(0, len(vector), 8):
        store(vector, at, load(vector, at, 8) * scale)
    return square * scale


@kernel
def _select(values: Floats) -> Integers:
    """For each column of `values`, up to three earlier ones that nearly explain it, and otherwise -1."""
    count, centred = len(values), values.copy()
    chosen, ones = np.full((count, 3), -1), np.full(values.shape[1], 1 / math.sqrt(values.shape[1]))
    for column in range(count):
        _take_out(ones, centred[column])
        _normalize(centred[column], 0.0)
    for target in range(1, count):
        left = centred[: target + 1].copy()
        for place in range(3):
            best, most = -1, 0.0
            for source in range(target):
                size = _dot(left[source], left[source])
                explained = _dot(left[source], left[target]) ** 2 / size if size > 1e-20 else 0.0
                if explained > most:
                    best, most = source, explained
            if best < 0:
                break
            chosen[target, place] = best
            _normalize(left[best], 0.0)
            for other in range(target + 1):
                if other != best:
                    _take_out(left[best], left[other])
            _normalize(left[best], np.inf)
        if not _dot(left[target], left[target]) < 0.1:
            chosen[target, 0] = -1
    return chosen


@kernel
def _fit(
    inputs: Floats, target: Floats, parents: Integers, floor: float, price: float
) -> tuple[Floats, float]:
    """Fit ever more terms. Return the coefficients of as many as pay, and the log2 of their rms error.

    No error counts as less than `floor`, and a term must save `price` bits a row.
    """
    count, rows = len(parents) + 1, len(target)
    basis, factors, left = np.ones((count, rows)), np.zeros((count, count + 1)), target.copy()
    for term in range(1, count):
        for row in range(rows):
            basis[term, row] = basis[parents[term - 1, 0], row] * inputs[parents[term - 1, 1], row]
    used, least = 0, np.inf
    for term in range(count):
        size = _dot(basis[term], basis[term])
        for earlier in range(term):
            factors[earlier, term] = _take_out(basis[earlier], basis[term])
        factors[term, term] = _normalize(basis[term], size * 1e-22)
        factors[term, count] = _take_out(basis[term], left)
        cost = log2(math.sqrt(_dot(left, left) / (rows - term - 1)) + floor) + price * term
        if cost < least:
            used, least = term + 1, cost
    coefficients = np.zeros(used)
    for term in range(used - 1, -1, -1):
        rest = factors[term, count]
        for later in range(term + 1, used):
            rest -= factors[term, later] * coefficients[later]
        coefficients[term] = rest / factors[term, term] if factors[term, term] else 0.0
    return coefficients, least


@bare_kernel
def _gather(samples: Integers, kind: int, places: Integers, values: Floats) -> float:
    """Put the values at some places in `values`. Return the mean size of the steps that lead to them."""
    size, moves = 1e-300, 1
    for index in range(len(places)):
        values[index] = real_value(samples[places[index]], kind)
        step = abs(values[index] - real_value(samples[max(places[index] - 1, 0)], kind))
        if step > 0:
            size, moves = size + step, moves + 1
    return size / moves


def _glimpse(columns: Sequence[Line], rows: int, count: int) -> tuple[Floats, list[float]]:
    """The columns' values in up to `count` rows from all over that have them all, and their mean steps."""
    masks = [column.present for column in columns if column.present is not None]
    whole = np.flatnonzero(np.logical_and.reduce(masks)) if masks else None
    length = rows if whole is None else len(whole)
    picks = np.arange(count if length >= count else 0) * (length - 1) // (count - 1)
    picks = picks if whole is None else whole[picks]
    values, steps = np.empty((len(columns), len(picks))), []
    for line, column in zip(values, columns, strict=True):
        places = picks if column.present is None else np.cumsum(column.present)[picks] - 1
        steps.append(_gather(column.samples, column.kind, places, line))
    return values, steps


def find_sources(columns: Sequence[Line], rows: int) -> dict[int, list[int]]:
    """For each column that a cubic in earlier columns foretells far better than its own past, name those."""
    if not 2 <= len(columns) <= _MOST_COLUMNS or rows < _LEAST_ROWS:
        return {}
    values, steps = _glimpse(columns, rows, _GLIMPSE)
    found: dict[int, list[int]] = {}
    for target, chosen in enumerate(_select(values).tolist() if values.size else ()):
        sources = [source for source in chosen if source >= 0] if chosen[0] >= 0 else []
        least = math.frexp(steps[target])[1] - _LEAST_GAIN
        for count in range(len(sources), 0, -1):
            inputs = _standardized(values[sources[:count]])[0]
            error = _fit(inputs, values[target], terms(count, 3), steps[target] * 2.0**-16, 0.0)[1]
            if not error < least:
                break
            found[target], least = sources[:count], error + 1
    return found


def _standardized(values: Floats) -> tuple[Floats, Floats, Floats]:
    low, high = values.min(axis=1), values.max(axis=1)
    centres, scales = (low + high) / 2, np.ldexp(1.0, 1 - np.frexp(high - low)[1])
    return (values - centres[:, None]) * scales[:, None], centres, scales


def fit_polynomial(target: Line, sources: Sequence[Line], rows: int, floor: float) -> Polynomial | None:
    """Fit a `target` to its `sources`, to within `floor` at best."""
    values = _glimpse([target, *sources], rows, _FITTED)[0]
    values = values[:, ~np.isnan(values).any(axis=0)]
    values = np.ascontiguousarray(values[:, : values.shape[1] // 8 * 8])
    if values.shape[1] < _FITTED // 2:
        return None
    inputs, centres, scales = _standardized(values[1:])
    coefficients = _fit(
        inputs, values[0], terms(len(sources), MOST_DEGREES[len(sources)]), floor, 256 / rows
    )[0]
    return Polynomial(centres, scales, coefficients) if len(coefficients) > 1 else None
