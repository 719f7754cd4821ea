"""Writes a table column by column, each in the way that did best in a trial on some of its rows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.plan import Plan
from streamcode.codec.plans import write_plan
from streamcode.codec.entropy.rangecoder import PADDING
from streamcode.codec.grids.floats import INTEGER
from streamcode.codec.recipes.lines import UNMODELLED, Line, run_lines
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import CHANNEL, KNOWN, STRETCH_BITS
from streamcode.codec.recipes.tags import MOST_NESTING, Tag
from streamcode.codec.search.plans import Model, needs_large_prior
from streamcode.codec.search.policy import policy_hooks
from streamcode.codec.search.recipes.options import Option, options_for, plain
from streamcode.codec.search.recipes.seasons import find_seasons, track_beats
from streamcode.codec.wire import sized, varint
import os
DEBUG = int(os.environ.get("DEBUG", 0)); SHARE = int(os.environ.get("SHARE", 12))

_LEAST_SEARCHED = 24  # rows
_LEAST_SEASONAL, _LEAST_BEATING = 256, 8192
_LEAST_TRIAL = 1024
_MOST_SAMPLE_BYTES = 40  # more than any sample costs, on average over a line


class Search(NamedTuple):
    """What a search knows about the table at hand."""

    model: Model
    signal: bool  # whether its columns are the channels of one signal
    nesting: int = 0  # how many tables lie around it
    period: int = 0  # a season that its shape suggests
    modulus: int = 0  # what the steps of its first column may depend on: see `Mixing`
    aside: bool = False  # whether it only serves another column's transform

    def within(self, **changes: int) -> "Search":
        """The search for a table inside this one."""
        return Search(self.model, False, self.nesting + 1, aside=self.aside)._replace(**changes)  # type: ignore[arg-type]

    def side(self, samples: Integers, kind: int) -> bytes:
        """Write samples that serve a transform."""
        return write_columns([Line(samples, kind)], len(samples), self.within(aside=True))

    def plan(self, lines: Sequence[Line]) -> Plan:
        """The plan for the row loop over these lines."""
        if self.aside:
            return Plan(deadband=10)
        plan = self.model.plan(len(lines), self.signal)
        modelled = [line.samples for line in lines if line.coding == CHANNEL]
        return plan._replace(prior=12) if plan.prior == Plan().prior and needs_large_prior(modelled) else plan


def write_columns(columns: Sequence[Line], rows: int, search: Search) -> bytes:
    """Write what `read_columns` reads."""
    return write_options(choose(columns, rows, search), rows, search)


def write_options(options: Sequence[Option], rows: int, search: Search) -> bytes:
    """Write columns in the ways that `choose` gave."""
    recipe = b"".join(option.written(search.side) for option in options)
    if not (lines := [option.line for option in options if option.line]):
        return recipe
    plan = UNMODELLED
    if any(line.coding == CHANNEL for line in lines):
        recipe += write_plan(plan := search.plan(lines))
    data = _room(lines)
    length = run_lines(lines, rows, plan, data, policy_hooks())[1]
    assert length >= 0
    return recipe + (sized(data[:length].tobytes()) if search.nesting else data[:length].tobytes())


def choose(columns: Sequence[Line], rows: int, search: Search) -> list[Option]:
    """Find the best way to code each column."""
    choices, latest = list[list[Option]](), dict[bytes, int]()
    for index, column in enumerate(columns):
        samples = column.samples
        twin = latest.get(glimpse := samples[:: len(samples) // 16 + 1].tobytes())
        latest[glimpse] = index
        if simple := plain(column):
            choices.append([simple])
        elif twin is not None and np.array_equal(samples, columns[twin].samples):
            choices.append([Option(bytes((Tag.COPY,)) + varint(index - twin - 1))])
        elif len(samples) < _LEAST_SEARCHED or search.nesting >= MOST_NESTING - 1:
            choices.append([Option(b"", column)])
        else:
            choices.append(options_for(column, search.side, 0 if index else search.modulus))
    options = _best(choices, rows, search)
    if rows < _LEAST_SEASONAL or search.aside:
        return options
    return _best([_with_seasons(option, rows, len(columns), search) for option in options], rows, search, 8192)


def _with_seasons(option: Option, rows: int, width: int, search: Search) -> list[Option]:
    line = option.line
    if not line or line.coding != CHANNEL or width > 256:
        return [option]
    lags, strength = find_seasons(line, rows, search.period)
    if DEBUG and len(lags): print("     seasons", lags, strength)
    found = [option._replace(line=line._replace(lags=lags))] if len(lags) else []
    if search.signal and width <= 3 and rows >= _LEAST_BEATING and not search.period:
        if track_beats(line, rows // 2 - 3072, rows // 2 + 3072)[1] > 0.5:
            found.append(option._replace(line=line._replace(lags=track_beats(line, 0, rows)[0], tracked=True)))
    # A signal's own past may already tell all that a season would.
    return [option, *found] if search.signal or not found or DEBUG > 1 else found


def _best(choices: list[list[Option]], rows: int, search: Search, least: int = _LEAST_TRIAL) -> list[Option]:
    """Try the first option of every column that has a choice, then the second, and so on."""
    if all(len(options) == 1 for options in choices):
        return [options[0] for options in choices]
    length = min(rows, max(least, min(rows // SHARE, 16 * _LEAST_TRIAL * 100)))
    start = (rows - length) // 2 >> STRETCH_BITS << STRETCH_BITS
    cut = partial(_window, start=start, stop=start + length)
    known = {i: cut(options[0].line)._replace(coding=KNOWN) for i, options in enumerate(choices) if options[0].line}
    plan = search.plan([options[0].line for options in choices if options[0].line])
    costs = [[float(len(option.written(search.side))) for option in options] if len(options) > 1 else [0.0] for options in choices]
    for turn in range(max(map(len, choices))):
        tried = {
            index: cut(line)
            for index, options in enumerate(choices)
            if len(options) > max(turn, 1) and (line := options[turn].line)
        }
        lines = dict(sorted((known | tried).items()))
        halves = _trial(list(lines.values()), length, plan) if tried else ()
        for index, (first, second) in zip(lines, halves, strict=False):
            if index in tried:
                costs[index][turn] += (first + second * (2 * rows / length - 1)) / 8
    if DEBUG and not search.aside:
        for i, (o, c) in enumerate(zip(choices, costs)):
            if len(o) > 1: print("    ", i, *(f"[{x.head[:1].hex()} {len(x.head)} {x.line and (x.line.coding, x.line.mixing[:2], len(x.line.lags))} {y:.0f}]" for x, y in zip(o, c)))
    return [options[its.index(min(its))] for options, its in zip(choices, costs, strict=True)]


def _trial(lines: Sequence[Line], rows: int, plan: Plan) -> NDArray[np.float64]:
    costs = np.zeros((len(lines), 2))
    run_lines(lines, rows, plan, np.empty(2 * PADDING, np.uint8), policy_hooks(), costs)
    return costs


def _window(line: Line, start: int, stop: int) -> Line:
    if line.tracked:
        line = line._replace(lags=line.lags[start >> STRETCH_BITS :])
    if line.present is None:
        return line._replace(samples=line.samples[start:stop])
    first, present = np.count_nonzero(line.present[:start]), line.present[start:stop]
    return line._replace(samples=line.samples[first : first + np.count_nonzero(present)], present=present)


def _room(lines: Sequence[Line]) -> NDArray[np.uint8]:
    return np.empty(sum(len(line.samples) + 8 for line in lines) * _MOST_SAMPLE_BYTES + 2 * PADDING, np.uint8)
