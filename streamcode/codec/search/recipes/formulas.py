"""Finds the formula behind a column of floats, by trying the usual ones on a few dozen of its values."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from streamcode.codec.grids.floats import (
    FLOAT64,
    MOST_PLACES,
    TENS,
    decade,
    rounded,
    shifted,
    single,
)
from streamcode.codec.recipes.formulas import (
    DIGITS,
    EXACT,
    LITERAL,
    PLACES,
    SCIENTIFIC,
    UNROUNDED,
    Formula,
    evaluate,
    shift_twice,
)
from streamcode.codec.recipes.polynomials import Floats, real_value
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.search.products import MOST_PRODUCTS, list_products
from streamcode.codec.search.recipes.sketch import glimpse
from streamcode.kernels.jit import bare_kernel, inline, kernel, noinline
from streamcode.kernels.scalars import bit_length, exponent, nearest, power_of_two

_PICKS, _NEIGHBOURS = 48, 256
# On an axis of float32, a step that is a little off spoils only one value in hundreds, so many are tried.
_AXIS_ROWS = np.arange(2048, dtype=np.int64) * 2654435761
_CORRECTION_BITS, _SINGLE_CORRECTION_BITS = 20, 6  # the most, counted from the last place
_LITERAL_BITS = 24  # beyond those of a sample that its formula gives
# Zeros of common scales, and then one in each octave, since only the octave decides how a sum is rounded.
_ZEROS = [273.15, 32.0, 40.0, 50.0, 100.0, 500.0, 1000.0, 90.0, 180.0, *(3.0 * 2**n for n in range(16))]
_OFFSETS = np.array([sign * zero for zero in _ZEROS for sign in (-1, 1)])
_COUNTS = np.array([*range(3, 65), 72, 90, 96, 120, 144, 180, 240, 255, 288, 300, 360, 600, 720, 900, 1440])


@inline
def _scientific(value: float, digits: int) -> int:
    """Count the numbers of so many significant `digits` from 0 up or down to a value."""
    if not 1e-22 <= abs(value) < 1e22:
        return 0
    power, least = decade(value), nearest(TENS[digits - 1])
    number = (
        1 + (power + MOST_PLACES) * 9 * least + nearest(shift_twice(abs(value), digits - 1 - power)) - least
    )
    return -number if value < 0 else number


@bare_kernel
def _invert(
    fields: tuple[float, bool, float, int, int, bool],
    kind: int,
    samples: Integers,
    numbers: Integers,
    corrections: Integers,
) -> tuple[int, int]:
    """Find each sample's number and correction. Return the corrections' bits, and how many are literal."""
    formula, corrected, literal = Formula(*fields), 0, 0
    most = 1 << (_CORRECTION_BITS if kind == FLOAT64 else _SINGLE_CORRECTION_BITS)
    for index in range(len(samples)):
        value = real_value(samples[index], kind) - formula.offset
        number = nearest(value * formula.factor if formula.divided else value / formula.factor)
        if formula.rounding == SCIENTIFIC:
            number = _scientific(value, formula.precision)
        numbers[index] = number
        distance = samples[index] - evaluate(formula, kind, number)
        if distance == 0:
            corrections[index] = EXACT
        elif -most < distance < most:
            corrections[index] = 2 * abs(distance) + (distance < 0)
            corrected += bit_length(corrections[index])
        else:
            corrections[index] = LITERAL
            literal += 1
    return corrected, literal


def invert(formula: Formula, kind: int, samples: Integers) -> tuple[Integers, Integers, int, int]:
    """Return the samples' numbers and corrections, the bits of those, and how many are literal."""
    numbers, corrections = np.empty_like(samples), np.empty_like(samples)
    return numbers, corrections, *_invert(formula[:], kind, samples, numbers, corrections)


@inline
def _pick(samples: Integers, kind: int, picks: Integers, values: Floats) -> int:
    """Pick ordinary samples from all over, and return their count."""
    count, stride = 0, max(len(samples) // _PICKS, 1)
    for start in range(0, min(len(samples), stride * _PICKS), stride):
        first = start + (start * 40503 >> 7) % stride  # an even stride could meet only round values
        for bits in samples[first : first + 64]:
            value = real_value(bits, kind)
            if 1e-22 < abs(value) < 1e22 and (count == 0 or bits != picks[count - 1]):
                picks[count], values[count] = bits, value
                count += 1
                break
    return count


@noinline
def _precision(values: Floats, noise: float, significant: bool) -> int:
    """The decimal places, or the `significant` digits, that all the values need or else nearly all; or -1."""
    found = -1
    for precision in range(significant, 16 if significant else MOST_PLACES + 1):
        misses = 0
        for value in values:
            places = precision - 1 - decade(value) if significant else precision
            # Taking away an offset leaves the error of a larger number, and a running total gathers errors.
            slack = abs(value) * noise
            if places < 8 and not significant:
                slack += 2e-11 + min(abs(value) * 1e-12, shifted(1e-3, -places))
            misses += abs(rounded(value, places) - value) > slack or shifted(slack, places) > 1
            if 12 * misses > len(values):
                break
        if misses == 0:
            return precision if found < 0 or precision <= found + 2 else found
        if 12 * misses <= len(values) and found < 0:
            found = precision
    return found


@bare_kernel
def _denominator(values: Floats, noise: float, places: int, digits: int) -> float:
    """The least number of which nearly all the values are fractions, as far as they were printed; or 0."""
    best = 0.0
    for power in range(7):
        for readings in _COUNTS:
            denominator, misses = readings * TENS[power], 0
            if (best and denominator >= best) or (places >= 0 and denominator * 20 > TENS[places]):
                break
            for value in values:
                slack = abs(value) * noise + (0.51 / TENS[places] if places >= 0 else 0.0)
                slack += shifted(0.51, decade(value) + 1 - digits) if digits > 0 else 0.0
                exact = value * denominator
                misses += abs(exact - np.rint(exact)) > min(slack * denominator, 0.05)
                if 6 * misses > len(values):
                    break
            if 6 * misses <= len(values):
                best = denominator
    return best


@bare_kernel
def _survey(
    samples: Integers, kind: int, noise: float, picks: Integers, values: Floats
) -> tuple[int, int, int]:
    """Return the count of the picks, their places and their significant digits."""
    count = _pick(samples, kind, picks, values)
    return count, _precision(values[:count], noise, False), _precision(values[:count], noise, True)


def find_formulas(samples: Integers, kind: int) -> tuple[Formula | None, Formula | None]:
    """Return the formula of plain decimals if the samples are such, or else any other that suits them."""
    picks, values = np.empty(_PICKS, np.int64), np.empty(_PICKS)
    noise = 1e-15 if kind == FLOAT64 else 2.4e-7
    count, places, digits = _survey(samples, kind, noise, picks, values)
    picks, values = picks[:count], values[:count]
    summed = max(noise, 2e-12)  # a rolling mean gathers errors
    denominator = 0.0 if 0 <= digits < 6 or count < 8 else _denominator(values, summed, places, digits)
    axes = [*_progressions(samples, kind, places, digits)]
    if denominator and (places < 0 or 10**places % int(denominator)):  # or they are just round decimals
        formulas = _fractions(denominator, places)
    elif count >= 8 and 0 < digits < 15 and _spans_decades(values):
        formulas = iter([Formula(1.0, True, 0.0, SCIENTIFIC, digits, sloppy) for sloppy in (False, True)])
    else:
        decimal = Formula(float(10 ** max(places, 0)))
        corrected, literal = invert(decimal, kind, picks)[2:]
        if places >= 0 and not corrected and 12 * literal <= count:
            axis = _best(axes, kind, picks) if places > 7 else None
            return (None, axis) if axis and not any(invert(axis, kind, picks)[2:]) else (decimal, None)
        decimals = places >= 0 and (digits < 14 or _is_short(values, places))
        formulas = chain(
            _decimals(places, kind, picks, values) if decimals else (),
            _scaled(samples) if kind == FLOAT64 and not 0 <= digits < 14 else (),
        )
    if kind != FLOAT64 and count >= 8:
        products = _products(samples, values)
        if axes and (
            axis := _best(chain(axes, products), kind, samples[_AXIS_ROWS[: len(samples)] % len(samples)])
        ):
            return None, axis
        formulas = chain(products, formulas)
    return None, _best(chain(axes, formulas), kind, picks)


def find_fixed_point(samples: Integers, kind: int) -> Formula | None:
    """For float32, perhaps widened or printed, that often take one step, as the ages in a panel do.

    In units of a power of two that step is one number, in whatever octave it is taken.
    """
    if not (scale := _fixed_scale(seen := glimpse(samples), kind)):
        return None
    return _best([Formula(scale), Formula(scale, True, 0.0, DIGITS, 15)], kind, seen)


@kernel
def _fixed_scale(seen: Integers, kind: int) -> float:
    """A power of two that makes whole numbers of float32 like these, if one step is a third of all; or 0."""
    steps, largest = np.empty(len(seen) - 1), 1e-20
    for row in range(len(steps)):
        before, after = single(real_value(seen[row], kind)), single(real_value(seen[row + 1], kind))
        steps[row], largest = after - before, min(max(largest, abs(after)), 1e20)
    for start in range(0, len(steps), len(steps) // 8 + 1):
        alike = 0
        for step in steps:
            alike += step == steps[start] != 0
        if 3 * alike > len(steps):
            return power_of_two(30 - exponent(largest))
    return 0.0


def _best(formulas: Iterable[Formula], kind: int, picks: Integers) -> Formula | None:
    """The first formula that leaves the least corrections, if any suits most of the `picks`."""
    found, least = None, len(picks) * _LITERAL_BITS // 2 + 1
    for formula in formulas:
        corrected, literal = invert(formula, kind, picks)[2:]
        if corrected + _LITERAL_BITS * literal < least and 4 * literal <= len(picks):
            found, least = formula, corrected + _LITERAL_BITS * literal
            if not least:
                break
    return found


def _is_short(values: Floats, places: int) -> bool:
    return bool(np.abs(values).max(initial=0) * 10**places < 1e12)


def _spans_decades(values: Floats) -> bool:
    sizes = sorted(map(abs, values.tolist()))
    return bool(sizes[-len(sizes) // 4] > 300 * sizes[len(sizes) // 4])


def _fractions(denominator: float, places: int) -> Iterator[Formula]:
    """Means, as they are or as they were printed."""
    yield Formula(denominator)
    yield Formula(1 / denominator, False)
    for sloppy in (False, True):
        if places >= 0:
            yield Formula(denominator, True, 0.0, PLACES, places, sloppy)
        for digits in range(6, 17):
            yield Formula(denominator, True, 0.0, DIGITS, digits, sloppy)


def _decimals(places: int, kind: int, picks: Integers, values: Floats) -> Iterator[Formula]:
    """Decimals that are a little off, because they were computed, or parsed in haste."""
    power = 10**places
    numbers = np.rint(values * power).clip(-(2.0**61), 2.0**61).astype(np.int64)
    step = int(np.gcd.reduce(numbers - numbers[0])) or 1
    yield Formula(float(power))
    yield Formula(float(power), True, 0.0, PLACES, places, True)
    scales = [(power / step, True), (step / power, False), (float(power), True), (1 / power, False)]
    # An offset leaves errors of many last places, in numbers of few digits.
    offsets = np.append([0.0, values[0]], _OFFSETS if int(np.abs(numbers).max()) < step * 10**7 else [])
    room = np.empty_like(picks), np.empty_like(picks)
    found = [(*_best_offset(*scale, offsets, kind, picks, *room), *scale) for scale in dict.fromkeys(scales)]
    _, place, factor, divided = min(found, key=lambda its: its[:2])
    yield Formula(factor, divided, offsets.item(place))


@bare_kernel
def _best_offset(
    factor: float,
    divided: bool,
    offsets: Floats,
    kind: int,
    picks: Integers,
    numbers: Integers,
    corrections: Integers,
) -> tuple[int, int]:
    """The least bits of corrections that any of the `offsets` leaves, and the first that does."""
    least, best = 1 << 30, 0
    for place in range(len(offsets)):
        fields = factor, divided, offsets[place], UNROUNDED, 0, False
        corrected, literal = _invert(fields, kind, picks, numbers, corrections)
        if corrected + _LITERAL_BITS * literal < least:
            least, best = corrected + _LITERAL_BITS * literal, place
        if not least:
            break
    return least, best


def _progressions(samples: Integers, kind: int, places: int, digits: int) -> Iterator[Formula]:
    """Axes, as `arange` and `linspace` make them, perhaps printed to some `places` or `digits`."""
    ends = samples[[0, 1, -1]]
    reals = ends.view(np.float64) if kind == FLOAT64 else ends.astype(np.int32).view(np.float32)
    first, second, last = reals.tolist()
    step = (last - first) / (len(samples) - 1)
    if 1e-100 < abs(step) < 1e100 and abs(second - first - step) < abs(step) * 1e-3:
        rate = float(f"{1 / step:.6g}")
        yield Formula(rate)
        yield Formula(rate, True, first)
        for factor in (step, second - first, math.nextafter(step, 0), math.nextafter(step, 2 * step)):
            yield Formula(factor, False, first)
            yield Formula(factor, False)
        for rounding, precision in ((PLACES, places), (DIGITS, digits)):
            if precision > 0:
                yield Formula(step, False, first, rounding, precision)


def _products(samples: Integers, values: Floats) -> Iterator[Formula]:
    """Counts times a gain, as float32, of which `values` are some. Their rounding nearly hides the gain."""
    with np.errstate(invalid="ignore"):  # a signalling NaN
        singles = samples.astype(np.int32).view(np.float32).astype(np.float64)
    some = singles[:: len(singles) // _NEIGHBOURS + 1]
    ascending, listed = np.sort(np.append(values, some[np.isfinite(some)])), np.empty((MOST_PRODUCTS, 3))
    count = list_products(singles, ascending, np.empty(len(ascending), np.int64), listed)
    yield from (Formula(scale, False, offset) for _, scale, offset in listed[:count].tolist())


def _scaled(samples: Integers) -> Iterator[Formula]:
    """Counts times any factor, plus any offset, as when they were standardized or unpacked from netCDF."""
    values = samples[max(len(samples) // 2 - _NEIGHBOURS // 2, 0) :][:_NEIGHBOURS].view(np.float64)
    with np.errstate(all="ignore"):
        distinct = np.unique(values[np.abs(values) < 1e100])
        gaps = np.diff(distinct)
        if len(gaps) < 16:
            return
        trials = gaps / gaps.min() * np.arange(1, 6)[:, None]  # the least gap may be a few steps
        fits = np.abs(trials - np.rint(trials)).max(axis=1) < 0.01
        steps = np.rint(trials[fits.argmax()])
        if not fits.any() or steps.max() > 1e6:
            return
        values = samples.view(np.float64)
        values = values[np.abs(values) < 1e100]
        # From the value nearest to 0, no sum cancels, so all are right but for their last place.
        offset, far = (float(values[pick(np.abs(values))]) for pick in (np.argmin, np.argmax))
        count = float(np.rint((far - offset) / (distinct[-1] - distinct[0]) * steps.sum()))
    if 0 < abs(count) < 1e12 and (step := (far - offset) / count) > 1e-100:
        yield from (Formula(step, False, offset), Formula(1 / step, True, offset))
