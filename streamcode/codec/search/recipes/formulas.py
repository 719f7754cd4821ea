"""Finds the formula behind a column of floats, by trying the usual ones on a few dozen of its values."""

import math
from collections.abc import Iterator

import numpy as np

from streamcode.codec.grids.floats import (
    FLOAT64,
    MOST_PLACES,
    TENS,
    decade,
    rounded,
)
from streamcode.codec.recipes.formulas import DIGITS, EXACT, LITERAL, PLACES, Formula, evaluate
from streamcode.codec.recipes.polynomials import Floats, real_value
from streamcode.codec.recipes.rows import Integers
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.scalars import nearest

_PICKS = 48
_MOST_CORRECTION = 64  # in the last place
# Zeros of common scales, and then one in each octave, since only the octave decides how a sum is rounded.
_OFFSETS = [273.15, 32.0, 40.0, 50.0, 100.0, 500.0, 1000.0, 90.0, 180.0, *(3.0 * 2**n for n in range(16))]
_COUNTS = np.array([*range(3, 65), 72, 90, 96, 120, 144, 180, 240, 255, 288, 300, 360, 600, 720, 900, 1440])


@bare_kernel
def _invert(
    fields: tuple[float, bool, float, int, int, bool],
    kind: int,
    samples: Integers,
    numbers: Integers,
    corrections: Integers,
) -> tuple[int, int]:
    """Find each sample's number and correction. Return how many are corrected, and how many are literal."""
    formula, corrected, literal = Formula(*fields), 0, 0
    for index in range(len(samples)):
        value = real_value(samples[index], kind) - formula.offset
        number = numbers[index] = nearest(
            value * formula.factor if formula.divided else value / formula.factor
        )
        distance = samples[index] - evaluate(formula, kind, number)
        if distance == 0:
            corrections[index] = EXACT
        elif -_MOST_CORRECTION < distance < _MOST_CORRECTION:
            corrections[index] = 2 * abs(distance) + (distance < 0)
            corrected += 1
        else:
            corrections[index] = LITERAL
            literal += 1
    return corrected, literal


def invert(formula: Formula, kind: int, samples: Integers) -> tuple[Integers, Integers, int, int]:
    """Return the samples' numbers and corrections, how many are corrected, and how many are literal."""
    numbers, corrections = np.empty_like(samples), np.empty_like(samples)
    return numbers, corrections, *_invert(formula[:], kind, samples, numbers, corrections)


@bare_kernel
def _survey(samples: Integers, kind: int, picks: Integers, values: Floats) -> tuple[int, int, int, float]:
    """Pick ordinary samples from all over. Return their count, the decimal places and significant digits that
    nearly all need, or -1, and the denominator of which they are rounded fractions, or 0."""
    count, stride = 0, max(len(samples) // _PICKS, 1)
    for start in range(0, min(len(samples), stride * _PICKS), stride):
        first = start + (start * 40503 >> 7) % stride  # an even stride could meet only round values
        for bits in samples[first : first + 64]:
            value = real_value(bits, kind)
            if 1e-30 < abs(value) < 1e15 and (count == 0 or bits != picks[count - 1]):
                picks[count], values[count] = bits, value
                count += 1
                break
    spare, most, digits = count // 12, -1, -1
    noise = 1e-15 if kind == FLOAT64 else 1.3e-7
    for places in range(MOST_PLACES + 1):
        misses = figures = 0
        for value in values[:count]:
            # Taking away an offset leaves the error of a larger number.
            slack = abs(value) * noise + (2e-11 if places < 8 else 0.0)
            if abs(rounded(value, places) - value) > slack or slack * TENS[places] > (
                1 if kind == FLOAT64 else 0.2
            ):
                misses += 1
            else:
                figures = max(figures, places + 1 + decade(value))
        if misses == 0 or (misses <= spare and most < 0):
            if misses or most < 0 or places <= most + 2:
                most, digits = places, figures
            if misses == 0:
                break
    if 0 <= digits < 6 or count < 8:
        return count, most, digits, 0.0
    best = 0.0
    for places in range(7):
        for readings in _COUNTS:
            denominator, misses = readings * TENS[places], 0
            if (best and denominator >= best) or (most >= 0 and denominator * 20 > TENS[most]):
                break
            for value in values[:count]:
                # A value may have been printed to as many digits as the longest.
                slack = abs(value) * noise
                if most >= 0:
                    slack += max(0.51 / TENS[most], abs(value) * 5.1 / TENS[min(digits, 22)] * (digits > 8))
                exact = value * denominator
                misses += abs(exact - np.rint(exact)) > min(slack * denominator, 0.05)
                if misses > 2 * spare:
                    break
            if misses <= 2 * spare:
                best = denominator
    return count, most, digits, best


def find_formulas(samples: Integers, kind: int) -> tuple[Formula | None, Formula | None]:
    """Return the formula of plain decimals if the samples are such, and any other that suits them better."""
    picks, values = np.empty(_PICKS, np.int64), np.empty(_PICKS)
    count, places, digits, denominator = _survey(samples, kind, picks, values)
    picks, values = picks[:count], values[:count]

    def misses(formula: Formula) -> int:
        corrected, literal = invert(formula, kind, picks)[2:]
        return corrected + 4 * literal

    def best(formulas: Iterator[Formula]) -> Formula | None:
        found, least = None, count + 1
        for formula in formulas:
            if (missed := misses(formula)) < least:
                found, least = formula, missed
                if not least:
                    break
        return found

    if denominator:
        return None, best(_fractions(denominator, places, values))
    decimal = Formula(float(10 ** max(places, 0)))
    corrected, literal = invert(decimal, kind, picks)[2:]
    if places >= 0 and not corrected and 12 * literal <= count:
        return decimal, None
    if places >= 0 and digits < 14:
        return None, best(_decimals(places, values))
    return None, best(_progressions(samples)) if kind == FLOAT64 else None


def _fractions(denominator: float, places: int, values: Floats) -> Iterator[Formula]:
    """Means, as they are or as they were printed."""
    yield Formula(denominator)
    yield Formula(1 / denominator, False)
    for sloppy in (False, True):
        if places >= 0:
            yield Formula(denominator, True, 0.0, PLACES, places, sloppy)
        for digits in range(6, 17):
            yield Formula(denominator, True, 0.0, DIGITS, digits, sloppy)


def _decimals(places: int, values: Floats) -> Iterator[Formula]:
    """Decimals that are a little off, because they were computed, or parsed in haste."""
    power = 10**places
    numbers = np.rint(values * power).astype(np.int64)
    step = int(np.gcd.reduce(numbers - numbers[0])) or 1
    yield Formula(float(power))
    yield Formula(float(power), True, 0.0, PLACES, places, True)
    scales = [(power / step, True), (step / power, False), (float(power), True), (1 / power, False)]
    for offset in (0.0, float(values[0]), *(sign * size for size in _OFFSETS for sign in (-1, 1))):
        yield from (Formula(factor, divided, offset) for factor, divided in dict.fromkeys(scales))


def _progressions(samples: Integers) -> Iterator[Formula]:
    """Axes, as `arange` and `linspace` make them."""
    first, second, last = samples[[0, 1, -1]].view(np.float64).tolist()
    step = (last - first) / (len(samples) - 1)
    if 1e-100 < abs(step) < 1e100 and abs(second - first - step) < abs(step) * 1e-3:
        for factor in (step, second - first, math.nextafter(step, 0), math.nextafter(step, 2 * step)):
            yield Formula(factor, False, first)
            yield Formula(factor, False)
        if rate := float(round(1 / step)):
            yield Formula(rate)
            yield Formula(rate, True, first)
