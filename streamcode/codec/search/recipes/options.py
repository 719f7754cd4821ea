"""Names the transforms that are worth a trial. The thresholds were tuned on the benchmark recordings."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from streamcode.codec.grids.floats import FLOAT16, INTEGER
from streamcode.codec.recipes.formulas import LITERAL
from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import FLAGS, RESTARTS, STEPS, VALUES
from streamcode.codec.search.recipes.formulas import find_formulas, invert
from streamcode.codec.search.recipes.sketch import Sketch, glimpse, sketch
from streamcode.codec.search.recipes.transforms import (
    Transform,
    by_formula,
    by_mixing,
    by_remainders,
    chained,
    unchanged,
)


class Options(NamedTuple):
    """What a glimpse of a line suggests."""

    transforms: list[Transform]  # that might beat the channel alone
    steady: bool = False  # whether its samples or steps seldom change
    sparse: bool = False  # whether its values may lie so far apart on their grid that ranks would be better


def options_for(line: Line, modulus: int = 0) -> Options:
    """Look at a line. `modulus` is a period in its values that its steps may depend on."""
    seen = glimpse(line.samples)
    if line.kind == INTEGER:
        drawn = sketch(seen)
        return Options([*_for_integers(drawn, modulus)], 24 * drawn.bends < drawn.steps, _is_sparse(drawn))
    decimal, computed = find_formulas(line.samples, line.kind) if line.kind != FLOAT16 else (None, None)
    if not (formula := decimal or computed):
        return Options([], sparse=line.kind != FLOAT16)
    numbers, corrections, _, literal = invert(formula, line.kind, seen)
    whole: Integers = numbers[corrections != LITERAL] if literal else numbers
    to_whole, drawn = partial(by_formula, formula), sketch(whole)
    found = [chained(to_whole, transform) for transform in _for_integers(drawn, 0)]
    if computed or not drawn.bends:
        return Options([chained(to_whole, unchanged), *found], sparse=True)
    return Options(found, sparse=_is_sparse(drawn))


def _is_sparse(drawn: Sketch) -> bool:
    return drawn.small_steps * 64 < drawn.changes and drawn.step_bits > 10 * drawn.changes


def _for_integers(drawn: Sketch, modulus: int) -> Iterator[Transform]:
    codings = [*_codings(drawn)]
    yield from (partial(by_mixing, coding, modulus) for coding in codings)
    if not codings and drawn.divisor > 1:
        yield partial(by_remainders, drawn.divisor)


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
        if height < step + 0.7 and (drawn.value_squares / changes - height**2 > 1.5 or height < 3):
            yield VALUES
        if 2 * falls < rises or (
            falls < rises and (drawn.step_bits - drawn.rise_bits) / falls > drawn.rise_bits / rises + 1
        ):
            yield RESTARTS
        if drawn.toggled_bits < 0.4 * drawn.toggled_span and drawn.toggled_span > 3 * changes:
            yield FLAGS
