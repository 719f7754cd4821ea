"""The ways to code one column that are worth a trial. The thresholds were tuned on the benchmark recordings."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from streamcode.codec.grids.floats import FLOAT16, INTEGER, MOST_PLACES
from streamcode.codec.recipes.columns import narrowed
from streamcode.codec.recipes.formulas import LITERAL, Formula
from streamcode.codec.recipes.lines import Line, Mixing
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import CHANNEL, FLAGS, RESTARTS, STEPS, VALUES
from streamcode.codec.recipes.tags import DEPTHS, Tag, integer, real
from streamcode.codec.search.recipes.formulas import find_formulas, invert
from streamcode.codec.search.recipes.sketch import (
    Sketch,
    find_period,
    lattice,
    middle_length,
    number_distinct,
    sketch,
)
from streamcode.codec.wire import varint

Side = Callable[[Integers, int], bytes]  # writes samples of a kind as a table of their own
_FEW = 12  # samples that are cheaper listed than modelled
_DECIMALS = {Formula(float(10**places)): Tag.DECIMAL + places for places in range(MOST_PLACES + 1)}


class Option(NamedTuple):
    """The tags of a column's transforms, and the line that they leave for the row loop, if any."""

    head: bytes
    line: Line | None = None

    def written(self, side: Side) -> bytes:
        """All that a recipe says about the column."""
        line = self.line
        if line is None:
            return self.head
        if line.coding != CHANNEL:
            pivot, depth, signed, guessed, modulus = line.mixing
            tag = Tag.MIXED + 4 * (line.coding - VALUES) + DEPTHS.index(depth)
            return self.head + bytes((tag,)) + varint(modulus << 8 | pivot << 2 | guessed << 1 | signed)
        if line.tracked:
            return self.head + bytes((Tag.TRACKED,)) + side(line.lags, INTEGER)
        if lags := line.lags.tolist():
            return self.head + b"".join([bytes((Tag.SEASONAL,)), *map(varint, [len(lags), *lags])])
        return self.head + bytes((Tag.CHANNEL,))


def plain(line: Line) -> Option | None:
    """The option for a column that needs no model: a progression, or a few integers."""
    samples = line.samples
    first, step = (int(samples[0]), int((samples[1:2] - samples[:1]).sum())) if len(samples) else (0, 0)
    even = len(samples) < 3 or (int(samples[-1]) - first - step * (len(samples) - 1)) % 2**64 == 0
    if len(samples) > 1 and even and (samples[1:] - samples[:-1] == step).all():
        return Option(bytes((Tag.PROGRESSION,)) + integer(first) + integer(step))
    if len(samples) <= (_FEW if line.kind == INTEGER else 2):
        return Option(b"".join([bytes((Tag.LISTED,)), *map(integer, samples.tolist())]))
    return None


def options_for(line: Line, side: Side, modulus: int = 0) -> list[Option]:
    """The options for a column that is not `plain`. If there are several, the first is the channel alone.

    `modulus` is a period in the column's values that its steps may depend on.
    """
    alone = Option(b"", line)
    if period := find_period(line.samples):
        return [alone, _periodic(line, period, side)]
    if line.kind == INTEGER:
        found = list(_for_integers(b"", line, sketch(line.samples), side, modulus))
        if found and not found[0].line:
            return found
    elif line.kind == FLOAT16:
        found = []
    else:
        found = list(_for_floats(line, side))
    return [alone, *found, *_dictionary(line, side)]


def _for_floats(line: Line, side: Side) -> Iterator[Option]:
    decimal, computed = find_formulas(line.samples, line.kind)
    if not (formula := decimal or computed):
        return
    if decimal and len(line.samples) > 4096:  # most decimals are best left as they are, which a part shows
        numbers, corrections, *_ = invert(decimal, line.kind, line.samples[: len(line.samples) // 8 * 8].reshape(8, -1)[:, :96].ravel())
        numbers = numbers[corrections != LITERAL]
        if len(numbers) > _FEW and not any(_codings(drawn := sketch(numbers))) and not _is_steady(drawn):
            return
    numbers, corrections, corrected, literal = invert(formula, line.kind, line.samples)
    if len(numbers) - literal <= max(_FEW, len(numbers) // 3):
        return
    if formula in _DECIMALS and not corrected + literal:
        head = bytes((_DECIMALS[formula],))
    else:
        flags = formula.rounding << 2 | formula.sloppy << 1 | formula.divided
        head = bytes((Tag.FORMULA, flags, formula.precision)) + real(formula.factor) + real(formula.offset)
        head += side(corrections, INTEGER) + side(line.samples[corrections == LITERAL], line.kind)
    whole = Line(numbers, INTEGER, line.present)
    if literal:
        kept = corrections != LITERAL
        whole = Line(numbers[kept], INTEGER, narrowed(line.present, kept))
    if simple := plain(whole):
        yield Option(head + simple.head)
        return
    if computed:
        yield Option(head, whole)
    yield from _for_integers(head, whole, sketch(whole.samples), side, 0)


def _is_steady(drawn: Sketch) -> bool:
    return 24 * drawn.bends < drawn.steps


def _codings(drawn: Sketch) -> Iterator[int]:
    """The kinds of context mixing that might beat the channel."""
    changes, falls = drawn.changes, drawn.changes - drawn.rises
    if changes < 8:
        yield VALUES
    elif 64 * falls <= changes:
        yield STEPS
    else:
        height, step = drawn.value_bits / changes, drawn.step_bits / changes
        # Values that are no larger than their steps, and spread over several octaves, have no centre.
        if height < step + 0.7 and (drawn.value_squares / changes - height**2 > 1.5 or height < 3):
            yield VALUES
        if 2 * falls < drawn.rises or (
            falls < drawn.rises and (drawn.step_bits - drawn.rise_bits) / falls > drawn.rise_bits / drawn.rises + 1
        ):
            yield RESTARTS
        if drawn.toggled_bits < 0.4 * drawn.toggled_span and drawn.toggled_span > 3 * changes:
            yield FLAGS


def _for_integers(head: bytes, line: Line, drawn: Sketch, side: Side, modulus: int) -> Iterator[Option]:
    codings, samples = list(_codings(drawn)), line.samples
    if _is_steady(drawn) and (runs := _runs(samples, side)):
        yield Option(head + runs)
        return
    if not codings:
        return
    least, most, step = lattice(samples)
    for coding in codings:
        if coding == FLAGS:
            highest = 63 if least < 0 else max(most.bit_length() - 1, 0)
            yield Option(head, line._replace(coding=FLAGS, mixing=Mixing(highest, guessed=True)))
            continue
        offset = int(samples[0]) if coding == STEPS and not modulus else least
        factor = 1 if modulus else step
        if modulus or (0 <= least < 2 * step and least % step == 0 and coding != STEPS):
            offset = 0
        numbers = samples if (factor, offset) == (1, 0) else (samples - offset) // factor
        scaled = b"" if numbers is samples else bytes((Tag.SCALED,)) + integer(factor) + integer(offset)
        symbols = numbers if coding == VALUES else np.diff(numbers)
        pivot, signed = middle_length(symbols)
        signed |= coding == STEPS and numbers[0] < 0
        # Common values, such as round lots, are worth all their bits.
        part = symbols[len(symbols) // 2 :][:1024]
        clustered = len(number_distinct(part, len(part) // 6 + 1)[1]) > 0
        depth = 63 if clustered and len(samples) > 2048 else 2 if len(samples) > 2048 else 1
        week = 7 if coding == STEPS and pivot <= 1 and not modulus and len(samples) > 512 else 0
        mixing = Mixing(pivot, depth, signed, False, modulus or week)
        yield Option(head + scaled, Line(numbers, INTEGER, line.present, 0, coding, mixing))


def _runs(samples: Integers, side: Side) -> bytes:
    """Run-length code the samples or their steps, if either has few runs."""
    for head, values in ((b"", samples), (bytes((Tag.SUMS,)), np.diff(samples, prepend=0))):
        starts = np.flatnonzero(values[1:] != values[:-1]) + 1
        if len(starts) <= max(len(samples) // (128 if not head else 32), 4):
            lengths, values = np.diff(starts, prepend=0), values[np.append(0, starts)]
            return head + bytes((Tag.RUNS,)) + varint(len(values)) + side(values, INTEGER) + side(lengths, INTEGER)
    return b""


def _periodic(line: Line, period: int, side: Side) -> Option:
    head = bytes((Tag.PERIOD,)) + varint(period) + side(line.samples[:period], line.kind)
    differences = line.samples[period:] - line.samples[:-period]
    if simple := plain(Line(differences)):
        return Option(head + simple.head)
    if runs := _runs(differences, side):
        return Option(head + runs)
    present = narrowed(line.present, np.arange(len(line.samples)) >= period)
    return Option(head, Line(differences, INTEGER, present, 0, VALUES, Mixing(0, 1, True)))


def _dictionary(line: Line, side: Side) -> Iterator[Option]:
    """Rank the distinct values, where they recur but are too many or too odd to be learnt one by one."""
    samples = line.samples
    if line.kind == FLOAT16 or len(samples) < 512:
        return
    numbers, firsts = number_distinct(samples, len(samples) // 3)
    if len(firsts) < 64:
        return
    entries = samples[firsts]
    order = np.argsort(entries if line.kind == INTEGER else entries ^ entries >> 63 & (1 << 63) - 1)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    head = bytes((Tag.DICTIONARY,)) + varint(len(order)) + side(entries[order], line.kind)
    yield Option(head, Line(ranks[numbers], INTEGER, line.present))
