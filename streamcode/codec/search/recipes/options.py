"""Names the transforms that may suit a line. The thresholds were tuned on the benchmark recordings."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from streamcode.codec.grids.floats import FLOAT16, FLOAT32, FLOAT64, INTEGER
from streamcode.codec.recipes.formulas import LITERAL
from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import FLAGS, RESTARTS, STEPS, VALUES
from streamcode.codec.recipes.tags import LOW_BYTES, NANS
from streamcode.codec.search.distinct import number_distinct
from streamcode.codec.search.recipes.clocks import find_tick
from streamcode.codec.search.recipes.formulas import find_formulas, invert
from streamcode.codec.search.recipes.sketch import Sketch, glimpse, sketch
from streamcode.codec.search.recipes.smoothness import is_foretold
from streamcode.codec.search.recipes.transforms import (
    Transform,
    by_dictionary,
    by_differences,
    by_formula,
    by_mixing,
    by_octaves,
    by_remainders,
    by_runs,
    by_singles,
    chained,
    unchanged,
)

_FEW = 32  # distinct values
_CLUSTERED = 16  # a variance of the lengths of steps


class Options(NamedTuple):
    """What a glimpse of a line suggests."""

    transforms: list[Transform]  # that might beat the channel alone
    sure: bool = False  # whether the first is so likely to that it needs no trial
    steady: bool = False  # whether its samples or steps seldom change
    sparse: bool = False  # whether its values may lie so far apart on their grid that ranks would be better
    smooth: bool = False  # whether they fill it so evenly that a prior would have nothing to learn
    ranks_first: bool = False  # whether ranks, where the values recur, are better than the transforms
    likely: bool = False  # whether the first will do for a side table, which gets no trial
    step_bits: float = 64  # the mean length of its steps, on any grid that was found


def options_for(line: Line, modulus: int = 0) -> Options:
    """Look at a line. `modulus` is a period in its values that its steps may depend on."""
    options = _for_any(line, modulus)
    if (options.transforms or options.sparse) and is_foretold(line):
        computed = find_formulas(line.samples, line.kind)[1] if line.kind in (FLOAT64, FLOAT32) else None
        found = [chained(partial(by_formula, computed), unchanged)] if computed else []
        return Options(found, steady=options.steady, likely=True)
    return options


def _for_any(line: Line, modulus: int) -> Options:
    if line.kind == INTEGER:
        return _for_integers(seen := glimpse(line.samples), sketch(seen), modulus)
    if line.kind == FLOAT16:
        return Options([])
    seen = glimpse(line.samples)
    decimal, computed = find_formulas(line.samples, line.kind)
    if not (formula := decimal or computed):
        return _for_sums(line, seen) or _for_bits(sketch(seen), line.kind)
    numbers, corrections, corrected, literal = invert(formula, line.kind, seen)
    missing = int(np.count_nonzero(seen == NANS[line.kind])) if literal else 0
    if 3 * (literal - missing) >= len(numbers) - missing:
        return _for_bits(sketch(seen), line.kind)
    drawn = sketch(numbers := numbers[corrections != LITERAL] if literal else numbers)
    whole, exact = _for_integers(numbers, drawn, 0), not corrected + literal
    transforms = whole.transforms
    patchy = 16 * missing > len(seen)
    if (computed and not whole.sure) or not drawn.bends or patchy:
        transforms = [unchanged, *transforms]
    found = [chained(partial(by_formula, formula), transform) for transform in transforms]
    if patchy and len(number_distinct(seen, _FEW)[1]):
        found.append(partial(by_dictionary, unordered=True))
    steady = bool(computed or patchy) and not exact and _is_steady(sketch(seen))
    if computed and not exact:
        near = line.kind == FLOAT64 and 16 * literal < len(numbers)
        return Options(found, steady=steady, sparse=True, ranks_first=not _has_ramps(drawn), likely=near)
    sparse, smooth = bool(computed) or whole.sparse, whole.smooth and not computed
    sure, likely = exact and whole.sure, exact and not drawn.bends
    return Options(found, sure, steady, sparse, smooth, likely=likely, step_bits=whole.step_bits)


def _for_sums(line: Line, seen: Integers) -> Options | None:
    """For float64s of which the `seen` have a few more bits than a float32."""
    nudged = seen + 0x100  # past the errors of a parser
    long, tailed = (int(np.count_nonzero(nudged & bits)) for bits in (0xFE00, 0x1FFFFE00))
    if line.kind != FLOAT64 or not 8 * long <= len(seen) <= 8 * tailed:
        return None
    head, singles = by_singles(Line(seen, FLOAT64), lambda samples, kind: b"")
    if not head or not singles:
        return None
    found = [chained(by_singles, transform) for transform in (unchanged, *_for_any(singles, 0).transforms)]
    return Options(found, steady=_is_steady(sketch(seen)), sparse=True, ranks_first=True)


def _for_bits(drawn: Sketch, kind: int) -> Options:
    """For floats that follow no formula, from the `drawn` sketch of their bits."""
    found: list[Transform] = []
    if drawn.step_bits > (8 * LOW_BYTES[kind] + 2) * drawn.changes:  # a step changes the size by a fair share
        found = [by_octaves, chained(by_octaves, partial(by_mixing, VALUES, 0, clustered=True))]
    found += _for_panels(drawn)
    if 0 < 12 * drawn.changes < drawn.steps:
        found.append(partial(by_runs, length=8))
    return Options(found, steady=_is_steady(drawn), sparse=True, ranks_first=True)


def _for_panels(drawn: Sketch) -> list[Transform]:
    """Leaps between smooth series upset the channel's predictor for long, and fixed differences only once."""
    if 150 * drawn.leaps < drawn.steps or 2 * drawn.changes < drawn.steps:
        return []
    return [partial(by_differences, 2 if drawn.bend_bits < drawn.step_bits - drawn.changes else 1)]


def _is_steady(drawn: Sketch) -> bool:
    return 24 * drawn.bends < drawn.steps


def _has_ramps(drawn: Sketch) -> bool:
    return 3 * drawn.bends < 2 * drawn.changes


def _for_integers(seen: Integers, drawn: Sketch, modulus: int) -> Options:
    codings, changes = [*_codings(drawn)], drawn.changes
    if codings == [STEPS] and not modulus and not _is_steady(drawn) and (tick := find_tick(seen)):
        ticks = partial(by_remainders, tick, phase=int(seen[len(seen) // 2]) % tick)
        return Options([chained(ticks, by_runs, partial(by_mixing, STEPS, 0))], sure=True)
    found: list[Transform] = [partial(by_mixing, coding, modulus) for coding in codings]
    # Numbers with very long steps are round for want of significant digits, which the channel follows.
    if not found and drawn.divisor > 1 and drawn.step_bits < 17 * changes:
        found.append(partial(by_remainders, drawn.divisor))
    # Steps are short within a cluster of values, and long between two.
    if drawn.step_squares * changes - drawn.step_bits**2 > _CLUSTERED * changes**2 and changes > 64:
        found.append(partial(by_mixing, VALUES, 0, clustered=True))
    if 0 < 16 * changes < drawn.steps and 2 * drawn.lowest < drawn.steps:  # each value is held for long
        found.append(partial(by_runs, length=12))
    # Steps that the one before says little about are waiting times. Rare changes are cheap in any coding.
    waits = codings == [STEPS] and len(found) == 1 and drawn.bend_bits > drawn.step_bits - changes
    sure = waits or (codings[:1] == [VALUES] and 8 * changes < drawn.steps and drawn.lowest * 2 > drawn.steps)
    sparse = 64 * drawn.small_steps < changes and drawn.step_bits > 10 * changes
    sparse |= drawn.step_bits > 8 * changes and drawn.toggled_bits < 0.15 * drawn.toggled_span  # named states
    repeats = drawn.steps - changes
    smooth = not found and repeats < 1.7 * drawn.least_steps and 16 * drawn.least_steps > changes
    # Mixing spells a value out again for as long as it is held, where the channel has a flag.
    held = codings[:1] == [VALUES] and repeats - drawn.lowest > changes // 2 + drawn.steps // 4
    panels = [] if STEPS in codings else _for_panels(drawn)
    likely, length = bool(found) and not held, drawn.step_bits / max(changes, 1)
    return Options(found + panels, sure, _is_steady(drawn), sparse, smooth, likely=likely, step_bits=length)


def _codings(drawn: Sketch) -> Iterator[int]:
    """The kinds of context mixing that might beat the channel."""
    changes, rises, falls = drawn.changes, drawn.rises, drawn.changes - drawn.rises
    if changes < 16:
        yield VALUES
    elif 64 * falls <= changes:
        yield STEPS
    else:
        height, step = drawn.value_bits / changes, drawn.step_bits / changes
        # Values that are no larger than their steps, and spread over several octaves, have no centre.
        if height < step + 0.7 and (drawn.value_squares / changes - height * height > 1.5 or height < 3):
            yield VALUES
        if 1.5 * falls < rises and (drawn.step_bits - drawn.rise_bits) * rises > drawn.rise_bits * falls:
            yield RESTARTS
        if drawn.toggled_bits < 0.4 * drawn.toggled_span and drawn.toggled_span > 3 * changes:
            yield FLAGS
        if _has_ramps(drawn):
            yield STEPS
