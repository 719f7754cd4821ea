"""Predicts a column from the same row of others, where it was computed from them.

A polynomial can match a total, a product such as power, or any smooth formula such as a dew point, to the
last digit. Its coefficients travel with the block, as an online fit would never be so exact.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.grids.floats import FLOAT64, INTEGER, bits_of, ordinary, value_of, widen
from streamcode.codec.recipes.rows import Integers
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import clamp, nearest
from streamcode.kernels.simd import load, reinterpret, splat, store

Floats = NDArray[np.float64]
MOST_DEGREES = {1: 12, 2: 9, 3: 5}  # for each number of sources
_LANES = 16


class Polynomial(NamedTuple):
    """A polynomial in `(source - centre) * scale` for each source."""

    centres: Floats
    scales: Floats
    coefficients: Floats  # of the constant, and of as many of the first `terms` as it has


@cache
def terms(sources: int, degree: int) -> Integers:
    """For each term after the constant, the earlier term and the source that it is the product of."""
    powers = sorted((p for p in product(range(degree + 1), repeat=sources) if sum(p) <= degree), key=sum)
    found = []
    for power in powers[1:]:
        source = next(index for index, times in enumerate(power) if times)
        found.append((powers.index((*power[:source], power[source] - 1, *power[source + 1 :])), source))
    return np.array(found, np.int64).reshape(-1, 2)


@inline
def real_value(bits: int, kind: int) -> float:
    """A sample as a float64, or NaN for a float that is not ordinary."""
    if kind == INTEGER:
        return float(bits)
    bits = widen(bits, kind) if kind > FLOAT64 else bits
    return value_of(bits) if ordinary(bits) else np.nan


@bare_kernel
def _fill(samples: Integers, kind: int, present: NDArray[np.bool_], values: Floats) -> None:
    latest, at = 0.0, 0
    for row in range(len(values)):
        if not len(present) or present[row]:
            value = real_value(samples[at], kind)
            latest, at = value if value == value else latest, at + 1
        values[row] = latest


def values_by_row(samples: Integers, kind: int, present: NDArray[np.bool_] | None) -> Floats:
    """A column's value in every row. One that is absent or not ordinary repeats the last, or is 0."""
    values = np.empty(len(samples if present is None else present))
    _fill(np.ascontiguousarray(samples), kind, np.zeros(0, np.bool_) if present is None else present, values)
    return values


@bare_kernel
def _predict(
    inputs: Floats, parents: Integers, coefficients: Floats, kind: int, work: Floats, samples: Integers
) -> None:
    rows, sums_at = inputs.shape[1], _LANES * len(coefficients)
    store(work, 0, splat(1.0, _LANES))
    for row in range(0, rows, _LANES):
        sums = splat(coefficients[0], _LANES)
        for term in range(1, len(coefficients)):
            parent, source = parents[term - 1, 0], parents[term - 1, 1]
            power = load(work, _LANES * parent, _LANES) * load(inputs, source * rows + row, _LANES)
            store(work, _LANES * term, power)
            sums += power * coefficients[term]
        store(work, sums_at, sums)
        for index in range(_LANES):
            value = clamp(work[sums_at + index], -1e300, 1e300)
            single = np.int64(reinterpret(np.float32(value), np.int32))
            samples[row + index] = (
                nearest(value) if kind == INTEGER else bits_of(value) if kind == FLOAT64 else single
            )


def predict(polynomial: Polynomial, sources: list[Floats], kind: int) -> Integers:
    """The sample of this `kind` that lies nearest to the `polynomial` of the `sources`, for each row."""
    rows, coefficients = len(sources[0]), polynomial.coefficients
    inputs = np.zeros((len(sources), rows + -rows % _LANES))
    with np.errstate(all="ignore"):
        inputs[:, :rows] = (np.array(sources) - polynomial.centres[:, None]) * polynomial.scales[:, None]
    samples, work = np.empty(inputs.shape[1], np.int64), np.empty(_LANES * (len(coefficients) + 1))
    _predict(inputs, terms(len(sources), MOST_DEGREES[len(sources)]), coefficients, kind, work, samples)
    return samples[:rows]
