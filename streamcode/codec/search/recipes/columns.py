"""Writes a table column by column, each in the way that did best in a trial on some of its rows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.plan import Plan
from streamcode.codec.entropy.rangecoder import PADDING
from streamcode.codec.grids.floats import FLOAT16, INTEGER
from streamcode.codec.plans import write_plan
from streamcode.codec.recipes.lines import UNMODELLED, Line, run_lines
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import CHANNEL, KNOWN
from streamcode.codec.recipes.tags import MOST_NESTING, Tag
from streamcode.codec.search.plans import Model, needs_large_prior
from streamcode.codec.search.policy import policy_hooks
from streamcode.codec.search.recipes.formulas import find_formulas
from streamcode.codec.search.recipes.options import options_for
from streamcode.codec.search.recipes.polynomials import find_sources, fit_polynomial
from streamcode.codec.search.recipes.seasons import find_seasons, track_beats
from streamcode.codec.search.recipes.sketch import find_period
from streamcode.codec.search.recipes.transforms import (
    Draft,
    Transform,
    by_dictionary,
    by_formula,
    by_period,
    by_polynomial,
    by_runs,
    plain,
    unchanged,
)
from streamcode.codec.wire import sized, varint

_LEAST_SEARCHED, _LEAST_SEASONAL, _LEAST_BEATING = 24, 256, 8192  # rows
_LEAST_TRIAL, _MOST_TRIAL, _SEASONAL_TRIAL = 512, 1 << 14, 8192
_TRIAL_SHARE = 16
_PARTS = 4  # of a table, from which a trial takes its rows
_MOST_SAMPLE_BYTES = 40  # more than any line costs, on average


class Search(NamedTuple):
    """What a search knows about the table at hand."""

    model: Model
    signal: bool  # whether its columns are the channels of one signal
    nesting: int = 0  # how many tables lie around it
    period: int = 0  # a season that its shape suggests
    modulus: int = 0  # what the steps of its first column may depend on: see `Mixing`
    aside: bool = False  # whether it only serves another column's transform

    def within(self, period: int = 0, modulus: int = 0, aside: bool = False) -> "Search":
        """The search for a table inside this one."""
        return Search(self.model, False, self.nesting + 1, period, modulus, aside)

    def side(self, samples: Integers, kind: int) -> bytes:
        """Write samples that serve a transform."""
        return write_columns([Line(samples, kind)], len(samples), self.within(aside=True))

    def plan(self, lines: Sequence[Line]) -> Plan:
        """The plan for the row loop over these lines."""
        return Plan(deadband=10) if self.aside else self.model.plan(len(lines), self.signal)


def write_columns(columns: Sequence[Line], rows: int, search: Search) -> bytes:
    """Write what `read_columns` reads."""
    return write_drafts(draft_columns(columns, rows, search), rows, search)


def write_drafts(drafts: Sequence[Draft], rows: int, search: Search) -> bytes:
    """Write the columns' tags, and then code the lines that they leave."""
    recipe = b"".join([draft.written(search.side) for draft in drafts])
    if not (lines := [draft.line for draft in drafts if draft.line]):
        return recipe
    plan = UNMODELLED
    if modelled := [line.samples for line in lines if line.coding == CHANNEL]:
        plan = search.plan(lines)
        if plan.prior == Plan().prior and needs_large_prior(modelled):
            plan = plan._replace(prior=12)
        recipe += write_plan(plan)
    data = np.empty(sum(len(line.samples) + 8 for line in lines) * _MOST_SAMPLE_BYTES + 2 * PADDING, np.uint8)
    length = run_lines(lines, rows, plan, data, policy_hooks())[1]
    assert length >= 0
    return recipe + (sized(data[:length].tobytes()) if search.nesting else data[:length].tobytes())


def draft_columns(columns: Sequence[Line], rows: int, search: Search) -> list[Draft]:
    """Find the best way to code each column."""
    drafts = _without_trials(columns, rows, search)
    if rows < _LEAST_SEARCHED or search.nesting >= MOST_NESTING - 1:
        return drafts
    thorough = search.model.level == "max" and not search.aside
    choices, sparse = dict[int, list[Transform]](), list[int]()
    for index, draft in enumerate(drafts):
        if draft.line and len(draft.line.samples) >= _LEAST_SEARCHED:
            options = options_for(draft.line, 0 if index else search.modulus)
            if options.steady and not (runs := draft.then(by_runs, search.side)).line:
                drafts[index] = runs
            elif transforms := options.transforms + [by_dictionary] * (thorough and not search.signal):
                choices[index] = [unchanged, *transforms]
            if options.sparse and not (thorough or search.aside):
                sparse.append(index)
    length = (
        rows
        if thorough and rows <= 4 * _MOST_TRIAL
        else min(max(rows // _TRIAL_SHARE, _LEAST_TRIAL), _MOST_TRIAL)
    )
    for index, transform in _winners(drafts, choices, _parts(rows, length, _PARTS), rows, search).items():
        drafts[index] = drafts[index].then(transform, search.side)
        sparse = [other for other in sparse if other != index or transform is unchanged]
    for index in sparse:
        drafts[index] = drafts[index].then(partial(by_dictionary, sure=True), search.side)
    return drafts if rows < _LEAST_SEASONAL or search.aside else _with_seasons(drafts, rows, search)


def _without_trials(columns: Sequence[Line], rows: int, search: Search) -> list[Draft]:
    """Apply the transforms that leave so little that they need no trial."""
    drafts, latest = list[Draft](), dict[bytes, int]()
    searched = search.nesting < MOST_NESTING - 1
    sources = find_sources(columns, rows) if searched and not search.signal else {}
    for index, column in enumerate(columns):
        samples, draft = column.samples, plain(column)
        twin = latest.get(glimpse := samples[:: len(samples) // 16 + 1].tobytes())
        latest[glimpse] = index
        if not draft and twin is not None and np.array_equal(samples, columns[twin].samples):
            draft = Draft(bytes((Tag.COPY,)) + varint(index - twin - 1))
        if not draft and searched and (period := find_period(samples)):
            draft = by_period(period, column, search.side).then(unchanged, search.side)
        if not draft and index in sources and column.kind != FLOAT16:
            draft = _computed(columns, index, sources[index], rows, search)
        drafts.append(draft or Draft(b"", column))
    return drafts


def _computed(
    columns: Sequence[Line], index: int, chosen: list[int], rows: int, search: Search
) -> Draft | None:
    """Leave the errors of a polynomial in the `chosen` columns, counted in the column's own last digit."""
    column, sources = columns[index], [columns[source] for source in chosen]
    formula = (
        None
        if column.kind == INTEGER
        else next(filter(None, find_formulas(column.samples, column.kind)), None)
    )
    head, line = by_formula(formula, column, search.side) if formula else Draft(b"", column)
    assert line
    if not (polynomial := fit_polynomial(line, sources, rows, 0.1 if line.kind == INTEGER else 1e-300)):
        return None
    tags, errors = by_polynomial(polynomial, sources, [index - source - 1 for source in chosen], line)
    return Draft(head + tags, errors).then(unchanged, search.side)


def _with_seasons(drafts: list[Draft], rows: int, search: Search) -> list[Draft]:
    choices = dict[int, list[Transform]]()
    parts = _parts(rows, rows if search.model.level == "max" and rows < 1 << 16 else _SEASONAL_TRIAL, 1)
    for index, (head, line) in enumerate(drafts if len(drafts) <= 256 else ()):
        if not line or line.coding != CHANNEL:
            continue
        lags = find_seasons(line, rows, search.period)
        found: list[Transform] = [partial(_by_seasons, lags)] if len(lags) else []
        beats = search.signal and len(drafts) <= 3 and rows >= _LEAST_BEATING
        if beats and track_beats(line.samples[rows // 2 - 2048 : rows // 2 + 2048], line.kind)[1] > 0.5:
            found.append(_by_beats)
        # A signal's own past may already tell all that a season would.
        if found and (search.signal or search.model.level == "max"):
            choices[index] = [unchanged, *found]
        elif found:
            drafts[index] = Draft(head, line._replace(lags=lags))
    for index, transform in _winners(drafts, choices, parts, rows, search).items():
        drafts[index] = drafts[index].then(transform, search.side)
    return drafts


def _by_seasons(lags: Integers, line: Line, side: object) -> Draft:
    return Draft(b"", line._replace(lags=lags))


def _by_beats(line: Line, side: object) -> Draft:
    lags = track_beats(line.samples, line.kind)[0] if line.present is None else line.lags
    return Draft(b"", line._replace(lags=lags, tracked=len(lags) > 0))


def _parts(rows: int, length: int, count: int) -> list[slice]:
    """About `length` of the rows, in `count` runs from all over."""
    if 2 * rows < 3 * length:
        return [slice(0, rows)]
    starts = [(rows * (2 * part + 1) - length) // (2 * count) for part in range(count)]
    return [slice(start, start + length // count) for start in starts[::2] + starts[1::2]]


def _winners(
    drafts: list[Draft], choices: dict[int, list[Transform]], parts: list[slice], rows: int, search: Search
) -> dict[int, Transform]:
    """Try the first transform of every column that has a choice, then the second, and so on."""
    if not choices:
        return {}
    length, costs = sum(part.stop - part.start for part in parts), {index: list[float]() for index in choices}
    cut = {index: _cut(draft.line, parts) for index, draft in enumerate(drafts) if draft.line}
    known, plan = (
        {index: line._replace(coding=KNOWN) for index, line in cut.items()},
        search.plan([*cut.values()]),
    )
    for turn in range(max(map(len, choices.values()))):
        tried: dict[int, Line] = {}
        for index, transforms in choices.items():
            if turn < len(transforms):
                draft = Draft(b"", cut[index]).then(transforms[turn], search.side)
                size = len(draft.written(search.side))
                costs[index].append(size + max(size - 24, 0) * (rows / length - 1))
                tried |= {index: draft.line} if draft.line else {}
        halves = _trial([*(known | tried).values()], length, plan).tolist() if tried else []
        for index, (first, second) in zip(known, halves, strict=False):
            if index in tried:  # the first half also pays for learning
                costs[index][-1] += (first + second * (2 * rows / length - 1)) / 8
    return {index: choices[index][its.index(min(its))] for index, its in costs.items()}


def _trial(lines: Sequence[Line], rows: int, plan: Plan) -> NDArray[np.float64]:
    costs = np.zeros((len(lines), 2))
    run_lines(lines, rows, plan, np.empty(2 * PADDING, np.uint8), policy_hooks(), costs)
    return costs


def _cut(line: Line, parts: list[slice]) -> Line:
    if (present := line.present) is None:
        return line._replace(samples=np.concatenate([line.samples[part] for part in parts]))
    edges = [
        (np.count_nonzero(present[: part.start]), np.count_nonzero(present[: part.stop])) for part in parts
    ]
    samples = np.concatenate([line.samples[start:stop] for start, stop in edges])
    return line._replace(samples=samples, present=np.concatenate([present[part] for part in parts]))
