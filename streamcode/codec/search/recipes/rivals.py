"""Names the ways to code a column that deserve to be measured in full against the one that it has.

A glimpse or a short trial can mislead: about sorted panels, rare leaps, and values that recur far apart.
So a coding is held against the order-0 entropy of the others' symbols, sampled from the whole line.
"""

import math
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from streamcode.codec.channel.plan import Plan
from streamcode.codec.grids.floats import FLOAT32, FLOAT64, INTEGER
from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import RESTARTS, STEPS, VALUES
from streamcode.codec.recipes.tags import Tag
from streamcode.codec.search.distinct import number_distinct
from streamcode.codec.search.recipes.differences import find_order
from streamcode.codec.search.recipes.formulas import find_fixed_point
from streamcode.codec.search.recipes.sketch import glimpse
from streamcode.codec.search.recipes.transforms import (
    Draft,
    Transform,
    by_dictionary,
    by_differences,
    by_formula,
    by_holds,
    by_mixing,
    by_rates,
    by_remainders,
    chained,
    to_integers,
    unchanged,
)
from streamcode.codec.search.recipes.trials import costs_of, parts_of
from streamcode.kernels.jit import bare_kernel, inline, kernel
from streamcode.kernels.scalars import bit_length, log2

_LEAST, _SAMPLE = 64, 1024  # samples
_PRIOR = 200  # distinct values, which a prior or context mixing learns by itself
_SHARE = 0.8  # of a coding's estimate, under which another's is a promise
_ROUNDING = 20  # the last bits of a float64, which errors may have changed
_CODINGS = VALUES, STEPS, RESTARTS
# These take a float's bits apart, and so hide any grid that the channel might find.
_BITWISE = [bytes((tag,)) for tag in (Tag.OCTAVES, Tag.SINGLES, Tag.SCALED, Tag.SUMS)]


def find_rivals(draft: Draft, column: Line, rows: int, dear: bool) -> Iterator[Transform]:
    """Transforms of a `column` that may clearly beat its `draft`. If `dear`, its steps are long."""
    if not draft.line and column.kind == INTEGER and len(draft.head) > _LEAST:
        # As runs of steps, a counter that restarts pays for each run's length twice.
        restarts = _estimate(column.samples, RESTARTS, True)[0] * len(column.samples) / 8
        if 0 < restarts < _SHARE * len(draft.head):
            yield partial(by_mixing, RESTARTS, 0)
    if not (line := draft.line) or len(line.samples) < _LEAST:
        return
    if line.coding != STEPS and (order := find_order(column)):
        yield partial(by_differences, order)
    if (hold := _hold(column.samples)) > 1:
        yield partial(by_holds, hold)
    if column.kind == INTEGER and (divisor := _field(column.samples)):
        yield chained(partial(by_remainders, divisor), partial(by_mixing, STEPS, 0))
    codings = _better_codings(line) if line.coding in _CODINGS else []
    if codings or (column.kind != INTEGER and draft.head[:1] in _BITWISE):
        yield unchanged
    if codings and (whole := to_integers(column)):
        yield from [] if whole is unchanged else [whole]
        yield from (chained(whole, partial(by_mixing, coding, 0, clustered=True)) for coding in codings)
        yield from [chained(whole, by_rates)] if line.coding == STEPS and STEPS in codings else []
    if not dear or draft.head[:1] == bytes((Tag.DICTIONARY,)):
        return
    if column.kind in (FLOAT64, FLOAT32) and (fixed := find_fixed_point(column.samples, column.kind)):
        yield chained(partial(by_formula, fixed), partial(by_mixing, STEPS, 0, clustered=True))
    # A rolling statistic of counts has few values, but each comes with many rounding errors.
    exact, rough = _recurring(column.samples)
    blurred = column.kind == FLOAT64 and 8 * (rough - exact) > min(len(column.samples), _SAMPLE // 2) - exact
    if blurred or (exact > 1 and _ranks_pay(draft, column.samples, rows)):
        yield by_dictionary


@bare_kernel
def _hold(samples: Integers) -> int:
    """The greatest number that divides the row of every change."""
    hold = 0
    for row in range(1, len(samples)):
        if samples[row] != samples[row - 1]:
            hold = math.gcd(row, hold)
        if hold == 1:
            break
    return hold


def _field(samples: Integers) -> int:
    """The power of two above a stretch of unused bits, as between the fields of a Snowflake id; or 0."""
    used = f"{int(np.bitwise_or.reduce(glimpse(samples))) % 2**63:b}"
    return 1 << len(used) - found.end(1) if (found := re.search("(1{12})0{4,}1", used)) else 0


def _better_codings(line: Line) -> list[int]:
    own, *others = _estimate(line.samples, line.coding, line.mixing.depth > 3)
    most = min(_SHARE * own, 1.1 * min(others))
    found = [coding for coding, bits in zip(_CODINGS, others, strict=True) if bits < most]
    # Dear restarts may be mere draws from a set, which takes longer than a trial to learn.
    drawn = line.coding == RESTARTS and own > 5 and most <= others[0] < 1.3 * own
    return [VALUES, *found] if drawn else found


def _ranks_pay(draft: Draft, samples: Integers, rows: int) -> bool:
    """Whether many values come back, if only once or twice, and are so dear that a dictionary would pay."""
    changes = int(np.count_nonzero(samples[1:] != samples[:-1]))
    numbers, firsts = number_distinct(samples, changes * 7 // 8 if 4 * changes > len(samples) else 0)
    if len(firsts) <= max(_PRIOR, changes // 4):
        return False
    bits = 8 * costs_of([draft], {0: [unchanged]}, parts_of(rows, _SAMPLE // 5, 2), rows, Plan())[0][0]
    if (each := bits / changes) < changes.bit_length() + 2:
        return False
    # A sorted entry saves the bits that would tell it from the others.
    entries = len(firsts) * (each - len(firsts).bit_length() + 2)
    return _counted_bits(np.bincount(numbers)) + entries < 0.88 * bits


@inline
def _scattered(place: int, count: int, rows: int) -> int:
    """One of `count` rows from all over, but not the first. An even stride could meet a period."""
    stride = (rows - 1 << 16) // count
    return 1 + (place * stride + ((place * 40503 & 0xFFFF) * (stride - 65536) >> 16) >> 16)


@kernel
def _recurring(samples: Integers) -> tuple[int, int]:
    """How many of some scattered samples equal an earlier one: exactly, and but for their last bits."""
    some = np.empty(min(len(samples) - 1, _SAMPLE // 2), np.int64)
    for place in range(len(some)):
        some[place] = samples[_scattered(place, len(some), len(samples))]
    exact = len(some) - len(number_distinct(some, len(some))[1])
    for place in range(len(some)):
        some[place] >>= _ROUNDING
    return exact, len(some) - len(number_distinct(some, len(some))[1])


@bare_kernel
def _counted_bits(counts: Integers) -> float:
    """The entropy of symbols with these `counts`, all told."""
    total, bits = 0, 0.0
    for count in counts:
        total, bits = total + count, bits - (count * log2(float(count)) if count else 0.0)
    return bits + total * log2(float(total))


@kernel
def _entropy(symbols: Integers, common: bool) -> float:
    """The mean bits of symbols, each as its sign and length and then plain bits, or whole if `common`."""
    numbers, firsts = number_distinct(symbols, len(symbols))
    counts, plain = np.zeros(len(firsts) + 128, np.int64), 0
    for number in numbers:
        counts[number] += 1
    for number in range(len(firsts)):
        if counts[number] < 3 or not common:
            symbol = symbols[firsts[number]]
            length = bit_length(symbol ^ symbol >> 63)
            counts[len(firsts) + 2 * length + (symbol < 0)] += counts[number]
            plain, counts[number] = plain + counts[number] * max(length - 1, 0), 0
    return (plain + _counted_bits(counts)) / len(symbols)


@kernel
def _estimate(samples: Integers, coding: int, common: bool) -> tuple[float, float, float, float]:
    """The bits a sample of its own `coding`, and at best of values, of steps, and of restarts."""
    symbols = np.empty((4, min(len(samples) - 1, _SAMPLE)), np.int64)
    for place in range(symbols.shape[1]):
        row = _scattered(place, symbols.shape[1], len(samples))
        value, step = samples[row], samples[row] - samples[row - 1]
        symbols[0, place], symbols[1, place], symbols[2, place] = value, step, step if step >= 0 else ~value
        symbols[3, place] = step - symbols[1, max(place - 1, 0)]  # as if from their centre, or a little worse
    own, restarts = _entropy(symbols[coding - VALUES], common), _entropy(symbols[2], True)
    steps = min(_entropy(symbols[1], True), _entropy(symbols[3], False))
    return own, _entropy(symbols[0], True), steps, restarts
