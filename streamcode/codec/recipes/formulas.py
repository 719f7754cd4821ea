"""Formulas: the arithmetic by which a program made floats from whole numbers, repeated to the last bit.

`n / 5 - 500` gives 33.799999999999955, and a mean of 60 readings, printed and parsed, 1.4378333330000002.
Such floats look random in their last digits, but cost no more than `n` once the formula is known.
"""

from typing import NamedTuple

import numpy as np

from streamcode.codec.grids.floats import FLOAT64, MOST_PLACES, TENS, bits_of, decade, shifted
from streamcode.codec.recipes.rows import Integers
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import clamp, nearest
from streamcode.kernels.simd import reinterpret

UNROUNDED, PLACES, DIGITS, SCIENTIFIC = range(4)
EXACT, LITERAL = 0, 1  # corrections; any other is twice a distance in the last place, plus 1 if downwards


class Formula(NamedTuple):
    """`n * factor + offset`, or `n / factor + offset` if `divided`, perhaps printed and read again.

    A SCIENTIFIC one instead counts the numbers that have so many significant digits, and so takes logarithms.
    """

    factor: float
    divided: bool = True
    offset: float = 0.0
    rounding: int = UNROUNDED
    precision: int = 0  # the PLACES or significant DIGITS that were printed
    sloppy: bool = False  # whether the parser divided by 10, 100, 10**4 and so on in turn, as pandas' did


@inline
def shift_twice(value: float, places: int) -> float:
    """Multiply by 10**places, in two steps where one cannot reach."""
    first = min(max(places, -MOST_PLACES), MOST_PLACES)
    return shifted(value, places) if first == places else shifted(shifted(value, first), places - first)


@inline
def evaluate(formula: Formula, kind: int, number: int) -> int:
    """The bits of the float64 or float32 that a `formula` gives for a whole `number`."""
    value = (number / formula.factor if formula.divided else number * formula.factor) + formula.offset
    value = clamp(value, -1e300, 1e300)
    if formula.rounding:
        places = formula.precision - (1 + decade(value) if formula.rounding == DIGITS else 0)
        digits = nearest(shifted(value, places))
        if formula.rounding == SCIENTIFIC:
            least = nearest(TENS[min(max(formula.precision - 1, 0), 14)])
            power, rest = divmod(abs(number) - 1, 9 * least)
            digits, places = (least + rest) * np.sign(number), formula.precision - 1 + MOST_PLACES - power
        if formula.sloppy and 0 < places < 32:
            while places and digits % 10 == 0:
                digits, places = digits // 10, places - 1
            value = float(digits)
            for power in range(5):
                if places >> power & 1:
                    value /= TENS[1 << power]
        else:
            value = shift_twice(float(digits), -places)
    return bits_of(value) if kind == FLOAT64 else int(np.int64(reinterpret(np.float32(value), np.int32)))


@bare_kernel
def _evaluate_all(fields: tuple[float, bool, float, int, int, bool], kind: int, numbers: Integers) -> None:
    formula = Formula(*fields)
    for index in range(len(numbers)):
        numbers[index] = evaluate(formula, kind, numbers[index])


def apply_formula(formula: Formula, kind: int, numbers: Integers) -> Integers:
    """`evaluate` each of the `numbers`."""
    samples = numbers.copy()
    _evaluate_all(formula[:], kind, samples)
    return samples
