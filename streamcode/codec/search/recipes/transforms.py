"""Writes the steps of a column's recipe: the inverses of what recipes/columns.py reads."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from streamcode.codec.grids.floats import FLOAT16, FLOAT32, FLOAT64, INTEGER, MOST_PLACES
from streamcode.codec.recipes.columns import narrowed
from streamcode.codec.recipes.formulas import LITERAL, Formula
from streamcode.codec.recipes.lines import Line, Mixing
from streamcode.codec.recipes.matches import unmatched
from streamcode.codec.recipes.polynomials import Polynomial, predict, values_by_row
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.singles import split_singles
from streamcode.codec.recipes.state import CHANNEL, FLAGS, RESTARTS, STEPS, VALUES
from streamcode.codec.recipes.tags import (
    DEPTHS,
    DIVISORS,
    LOW_BYTES,
    NANS,
    Tag,
    integer,
    real,
    step_and_start,
)
from streamcode.codec.search.distinct import find_dictionary
from streamcode.codec.search.recipes.formulas import find_formulas, invert
from streamcode.codec.search.recipes.sketch import is_unordered, lattice, survey_symbols
from streamcode.codec.wire import varint

Side = Callable[[Integers, int], bytes]  # writes samples of a kind as a table of their own
_FEW = 8  # integers that are cheaper listed than modelled
_SHORT = 2048  # samples, too few to learn many chances from
_AS_INTEGERS = bytes((Tag.SCALED,)) + step_and_start(1, 0)  # what follows are the bits of floats
_DECIMALS = {Formula(float(10**places)): Tag.DECIMAL + places for places in range(MOST_PLACES + 1)}


class Draft(NamedTuple):
    """A column's recipe so far: its tags, and the line that is left for the row loop, if any."""

    head: bytes
    line: Line | None = None

    def then(self, transform: "Transform", side: Side) -> "Draft":
        """Apply a transform to the line that is left."""
        if self.line is None:
            return self
        head, line = plain(self.line) or transform(self.line, side)
        return Draft(self.head + head, line)

    def written(self, side: Side) -> bytes:
        """All that a recipe says about the column."""
        line = self.line
        if line is None:
            return self.head
        if line.coding != CHANNEL:
            pivot, depth, signed, modulus, divisor = line.mixing
            tag = Tag.MIXED + 4 * (line.coding - VALUES) + DEPTHS.index(depth)
            packed = modulus << 9 | DIVISORS.index(divisor) << 7 | pivot << 1 | signed
            return self.head + bytes((tag,)) + varint(packed)
        head = self.head + bytes((Tag.SMOOTH,)) * line.smooth
        if cells := line.cells:
            numbers = varint(cells.number) + varint(len(cells.sizes).bit_length() - 1)
            head = self.head + bytes((Tag.WAVEFORM,)) + numbers + side(cells.sizes, INTEGER)
        if line.tracked:
            return head + bytes((Tag.TRACKED,)) + side(line.lags, INTEGER)
        if lags := line.lags.tolist():
            return head + b"".join([bytes((Tag.SEASONAL,)), *map(varint, [len(lags), *lags])])
        return head + bytes((Tag.CHANNEL,))


Transform = Callable[[Line, Side], Draft]


def plain(line: Line) -> Draft | None:
    """The recipe for a line that needs no model: a progression, or a few numbers."""
    samples = line.samples
    if len(samples) > 2:
        (first, second), last = samples[:2].tolist(), int(samples[-1])
        step = (second - first + 2**63) % 2**64 - 2**63
        if (last - first - step * (len(samples) - 1)) % 2**64 == 0 and (
            samples[1:] - samples[:-1] == step
        ).all():
            return Draft(bytes((Tag.PROGRESSION,)) + step_and_start(step, first))
    if len(samples) <= (_FEW if line.kind == INTEGER else 2):
        return Draft(b"".join([bytes((Tag.LISTED,)), *map(integer, samples.tolist())]))
    return None


def _steps(samples: Integers) -> Integers:
    steps = samples.copy()
    steps[1:] -= samples[:-1]
    return steps


def unchanged(line: Line, side: Side) -> Draft:
    """Leave a line to its channel."""
    return Draft(b"", line)


def chained(*transforms: Transform) -> Transform:
    """Apply transforms one after another."""

    def transform(line: Line, side: Side) -> Draft:
        draft = Draft(b"", line)
        for each in transforms:
            draft = draft.then(each, side)
        return draft

    return transform


def by_formula(formula: Formula, line: Line, side: Side) -> Draft:
    """Leave the whole numbers that a `formula` turns into the floats."""
    formula = formula._replace(offset=formula.offset + 0.0)  # a recipe cannot spell -0.0
    numbers, corrections, corrected, literal = invert(formula, line.kind, line.samples)
    whole, literals = Line(numbers, INTEGER, line.present), line.samples[:0]
    if formula in _DECIMALS and not corrected + literal:
        return Draft(bytes((_DECIMALS[formula],)), whole)
    if literal:
        kept = corrections != LITERAL
        whole, literals = Line(numbers[kept], INTEGER, narrowed(line.present, kept)), line.samples[~kept]
        if formula in _DECIMALS and not corrected and (literals == NANS[line.kind]).all():
            head = bytes((Tag.MISSING,)) + side(corrections, INTEGER)
            return Draft(head + bytes((_DECIMALS[formula],)), whole)
    flags = formula.rounding << 2 | formula.sloppy << 1 | formula.divided
    head = bytes((Tag.FORMULA, flags, formula.precision)) + real(formula.factor) + real(formula.offset)
    return Draft(head + side(corrections, INTEGER) + side(literals, line.kind), whole)


def to_integers(line: Line) -> Transform | None:
    """The transform that leaves a line's whole numbers, if it has such."""
    if line.kind in (INTEGER, FLOAT16):
        return unchanged if line.kind == INTEGER else None
    formula = next(filter(None, find_formulas(line.samples, line.kind)), None)
    return partial(by_formula, formula) if formula else None


def by_mixing(coding: int, modulus: int, line: Line, side: Side, clustered: bool = False) -> Draft:
    """Leave integers to context mixing, with the settings that suit them. `modulus` is as for `Mixing`."""
    samples = line.samples
    least, most, factor = lattice(samples)
    if coding == FLAGS:
        highest = 63 if least < 0 else max(most.bit_length() - 1, 0)
        return Draft(b"", line._replace(coding=FLAGS, mixing=Mixing(highest)))
    if coding == RESTARTS and most - least >> 62:
        return Draft(b"", line)
    offset = int(samples[0]) if coding == STEPS else least
    if modulus and coding == STEPS:
        factor, offset = 1, 0
    elif coding != STEPS and least % factor == 0 and (-most if coding == VALUES else 0) <= least < 2 * factor:
        offset = 0
    counts = coding == RESTARTS and (_steps(samples[:256]) == factor).mean() > 0.75
    if counts and least - factor > -(2**63):
        offset = least - factor  # a restart from 1 then differs from a step of 1 in its sign alone
    numbers, head = samples, b""
    if (factor, offset) != (1, 0):
        numbers = samples - offset if factor == 1 else (samples - offset) // factor
        head = bytes((Tag.SCALED,)) + step_and_start(factor, offset)
    symbols = numbers if coding == VALUES else _steps(numbers)
    pivot, signed, divisor, spiky = survey_symbols(symbols)
    even = coding == VALUES and spiky and not clustered and divisor == 1 and _is_even(symbols)
    clustered |= spiky and not even
    signed |= coding == RESTARTS
    if coding == STEPS and clustered and pivot > 8 and not modulus:  # a clock's few long steps
        ranks = by_dictionary(Line(symbols, INTEGER, line.present), side, unordered=True)
        if ranks.head:
            return Draft(head + bytes((Tag.SUMS,)) + ranks.head, ranks.line)
    # Days of the week show in dates that have few distinct steps.
    week = 7 if coding == STEPS and pivot <= 1 and len(samples) > 512 else 0
    uneven = len(samples) > _SHORT or (coding == VALUES and (most - least) // factor < len(samples))
    fine = (
        pivot > 4 and not clustered and _are_close(symbols[1:256]) if coding == STEPS else uneven and not even
    )
    depth = 63 if clustered else 3 if fine else 1
    mixing = Mixing(pivot, depth, signed, modulus or week, divisor)
    return Draft(head, Line(numbers, INTEGER, line.present, 0, coding, mixing))


def _are_close(steps: Integers) -> bool:
    """Whether the middle half of some steps lies within a small part of an octave."""
    low, high = np.sort(steps)[[len(steps) // 4, -1 - len(steps) // 4]].tolist()
    return bool(3 * (high - low) < low)


def _is_even(values: Integers) -> bool:
    """Whether a short line of small values favours none over its neighbour, by Pearson's chi-squared test.

    Learning their low bits would then cost more than it saves.
    """
    if len(values) > _SHORT or values.min() < 0 or (most := int(values.max())) > _SHORT:
        return False
    counts = np.bincount(values, minlength=(most | 1) + 1)[4:]
    sums, differences = counts[::2] + counts[1::2], counts[::2] - counts[1::2]
    return bool((differences**2 / np.maximum(sums, 1)).sum() < 1.5 * np.count_nonzero(sums))


def by_differences(order: int, line: Line, side: Side) -> Draft:
    """Leave the differences of this `order` to context mixing, which takes the last of them itself."""
    samples = line.samples
    for _ in range(order - 1):
        samples = _steps(samples)
    head = bytes((Tag.SUMS,)) * (order - 1) or (b"" if line.kind == INTEGER else _AS_INTEGERS)
    sums = Draft(head, Line(samples, INTEGER, line.present))
    return sums.then(partial(by_mixing, STEPS, 0), side)


def by_rates(line: Line, side: Side) -> Draft:
    """Leave the steps of a counter whose rate is steady, which mixing then counts from the least."""
    steps = _steps(line.samples)
    steps[0] = steps[1]
    start = int((line.samples[:1] - steps[:1])[0])
    head = bytes((Tag.SCALED,)) + step_and_start(1, start) + bytes((Tag.SUMS,))
    return Draft(head, Line(steps, INTEGER, line.present)).then(partial(by_mixing, VALUES, 0), side)


def by_remainders(divisor: int, line: Line, side: Side, phase: int = 0) -> Draft:
    """Leave the nearest multiples of a `divisor`, past a `phase`: of mostly round prices, or of a clock."""
    quotients = (line.samples + (divisor // 2 - phase)) // divisor
    remainders = side(line.samples - quotients * divisor, INTEGER)
    return Draft(bytes((Tag.REMAINDERS,)) + varint(divisor) + remainders, line._replace(samples=quotients))


def by_octaves(line: Line, side: Side) -> Draft:
    """Leave the sign, exponent and first digits of floats, which are nearly their logarithm."""
    size = LOW_BYTES[line.kind]
    lows = line.samples.astype("<i8").view(np.uint8).reshape(-1, 8)[:, :size].tobytes()
    tops = (line.samples >> 8 * size & 0x7FFF) << 1 | (line.samples < 0)
    return Draft(bytes((Tag.OCTAVES,)) + lows, Line(tops, INTEGER, line.present))


def by_singles(line: Line, side: Side) -> Draft:
    """Leave the float32s that lie nearest to float64s, if all have one."""
    singles, tails = np.empty_like(line.samples), np.empty_like(line.samples)
    if not split_singles(line.samples, singles, tails):
        return Draft(b"", line)
    return Draft(bytes((Tag.SINGLES,)) + side(tails, INTEGER), Line(singles, FLOAT32, line.present))


def by_matches(matches: Integers, line: Line, side: Side) -> Draft:
    """Leave the samples that lie in none of the `matches`, which are starts, lengths and distances."""
    starts, lengths, distances = matches
    kept, gaps = unmatched(starts, lengths, len(line.samples)), _steps(starts + lengths) - lengths
    sides = b"".join(side(numbers, INTEGER) for numbers in (gaps, lengths, distances))
    left = line._replace(samples=line.samples[kept], present=narrowed(line.present, kept))
    return Draft(bytes((Tag.MATCHES,)) + varint(len(starts)) + sides, left)


def by_runs(line: Line, side: Side, length: int = 128) -> Draft:
    """Run-length code the samples, if their runs have this mean `length`, or else their steps."""
    samples = line.samples
    most = len(samples)
    for stepped in (False, True):
        values = _steps(samples) if stepped else samples
        if stepped:
            values[0] = values[1]
        starts = np.flatnonzero(values[1:] != values[:-1]) + 1
        if stepped and len(starts) <= 2 * _FEW and (gaps := _with_gaps(int(samples[0]), values[1:])):
            return gaps
        if len(starts) <= min(max(len(samples) // (32 if stepped else length), 4), most):
            head, values = b"", np.concatenate([values[:1], values[starts]])
            if stepped:
                factor, start = max(int(np.gcd.reduce(values)), 1), int((samples[:1] - values[:1])[0])
                head = bytes((Tag.SCALED,)) + step_and_start(factor, start) + bytes((Tag.SUMS,))
                values //= factor
            runs = side(values, INTEGER if stepped else line.kind) + side(_steps(starts), INTEGER)
            return Draft(head + bytes((Tag.RUNS,)) + varint(len(values)) + runs)
        most = len(starts)
    return Draft(b"", line)


def by_holds(hold: int, line: Line, side: Side) -> Draft:
    """Run-length code samples that change only at every `hold`th row, as a subject's traits do in a panel."""
    values = line.samples[::hold].copy()
    runs = side(values, line.kind) + side(np.full(len(values) - 1, hold), INTEGER)
    return Draft(bytes((Tag.RUNS,)) + varint(len(values)) + runs)


def _with_gaps(first: int, steps: Integers) -> Draft | None:
    """The recipe for a clock that keeps to its ticks, and skips or repeats some in only a few places."""
    usual = int(np.partition(steps, len(steps) // 2)[len(steps) // 2])
    places = np.flatnonzero(steps != usual)
    leaps = steps[places].tolist()
    if usual <= 0 or len(leaps) > _FEW or any(leap < 0 or leap % usual for leap in leaps):
        return None
    waits = (_steps(places + 1) - 1).tolist()
    gaps = [varint(wait) + varint(leap // usual) for wait, leap in zip(waits, leaps, strict=True)]
    return Draft(b"".join([bytes((Tag.GAPS,)), step_and_start(usual, first), varint(len(gaps)), *gaps]))


def by_period(period: int, line: Line, side: Side) -> Draft:
    """Leave the differences from the samples one `period` before."""
    head = bytes((Tag.PERIOD,)) + varint(period) + side(line.samples[:period], line.kind)
    present = narrowed(line.present, np.arange(len(line.samples)) >= period)
    return Draft(head, Line(line.samples[period:] - line.samples[:-period], INTEGER, present))


def by_dictionary(line: Line, side: Side, sure: bool = False, unordered: bool = False) -> Draft:
    """Leave the ranks of the distinct values, if they recur. To be `sure` of a gain, each must have come
    back a few times. Ranks that are `unordered`, or look so, are left to context mixing.
    """
    samples = line.samples
    found = find_dictionary(samples, len(samples) // (4 if sure else 1), line.kind != INTEGER)
    count = len(found.values) if found else 0
    if not found or count < 2 or (sure and 3 * count > np.count_nonzero(samples[1:] != samples[:-1])):
        return Draft(b"", line)
    ranked = Line(found.ranks, INTEGER, line.present)
    unordered = unordered or is_unordered(ranked.samples)
    if count < 32 and not unordered:
        return Draft(b"", line)
    entries = _write_entries(found.values, line.kind, side)
    draft = Draft(bytes((Tag.DICTIONARY,)) + varint(count) + entries, ranked)
    return draft.then(partial(by_mixing, VALUES, 0, clustered=True), side) if unordered else draft


def _write_entries(entries: Integers, kind: int, side: Side) -> bytes:
    """Write a dictionary. Floats that differ by mere rounding errors are better told apart by their bits."""
    written = side(entries, kind)
    if kind != FLOAT64 or 8 * np.count_nonzero(np.abs(_steps(entries)) < 1 << 20) < len(entries):
        return written
    return min(written, _AS_INTEGERS + side(entries, INTEGER), key=len)


def by_polynomial(polynomial: Polynomial, sources: Sequence[Line], backs: list[int], line: Line) -> Draft:
    """Leave the errors of a `polynomial` in the `sources`, which stand so many columns back, less one."""
    predicted = predict(polynomial, [values_by_row(*source[:3]) for source in sources], line.kind)
    errors = line.samples - (predicted if line.present is None else predicted[line.present])
    head = bytes((Tag.POLYNOMIAL, len(sources), len(polynomial.coefficients))) + b"".join(map(varint, backs))
    return Draft(
        head + np.concatenate(polynomial).astype("<f8").tobytes(), Line(errors, INTEGER, line.present)
    )
