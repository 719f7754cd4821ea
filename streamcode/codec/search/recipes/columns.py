"""Writes a table column by column, each in the way that did best in a trial on some of its rows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from streamcode.codec.channel.plan import Plan
from streamcode.codec.entropy.rangecoder import PADDING
from streamcode.codec.grids.floats import FLOAT16, INTEGER
from streamcode.codec.plans import write_plan
from streamcode.codec.recipes.lines import UNMODELLED, Coded, Line, describe, run_lines
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import CHANNEL, VALUES
from streamcode.codec.recipes.tags import MOST_NESTING, Tag
from streamcode.codec.search.distinct import number_distinct
from streamcode.codec.search.plans import Model, needs_large_prior
from streamcode.codec.search.policy import policy_hooks
from streamcode.codec.search.recipes.matches import find_matches
from streamcode.codec.search.recipes.options import options_for
from streamcode.codec.search.recipes.polynomials import find_sources, fit_polynomial
from streamcode.codec.search.recipes.rivals import find_rivals
from streamcode.codec.search.recipes.seasons import find_seasons, has_beats, track_beats
from streamcode.codec.search.recipes.series import is_time
from streamcode.codec.search.recipes.sketch import find_period, seldom_recurs
from streamcode.codec.search.recipes.smoothness import PURE, is_foretold
from streamcode.codec.search.recipes.transforms import (
    Draft,
    Side,
    Transform,
    by_dictionary,
    by_matches,
    by_period,
    by_polynomial,
    by_runs,
    chained,
    plain,
    to_integers,
    unchanged,
)
from streamcode.codec.search.recipes.trials import costs_of, estimated_side, parts_of, winners
from streamcode.codec.search.recipes.waveforms import or_waveform
from streamcode.codec.search.recipes.wraps import unwrapped
from streamcode.codec.wire import sized, varint

_LEAST_SEARCHED, _LEAST_SEASONAL, _LEAST_BEATING, _LEAST_SCATTERED = 24, 256, 4096, 1 << 14  # rows
_LEAST_TRIAL, _MOST_TRIAL, _SEASONAL_TRIAL = 320, 1 << 13, 1 << 13  # rows
_TRIAL_SHARE, _WHOLE_TRIAL, _LEAST_SMOOTH = 32, 1024, 2048
_LEAST_MATCHED, _MATCH_BYTES = (
    64,
    3,
)  # the bytes of a column that is worth matching, and about those of a match
_LEAST_WAVEFORM = 8192  # rows
_MOST_SEASONAL = 256  # lines
_PARTS = 4  # of a table, from which a trial takes its rows
_MOST_SAMPLE_BYTES = 40  # more than any line costs, on average

_by_ranks = partial(by_dictionary, sure=True)


class Search(NamedTuple):
    """What a search knows about the table at hand."""

    model: Model
    signal: bool  # whether its columns are the channels of one signal
    coded: Coded  # all that it has put through the row loop
    nesting: int = 0  # how many tables lie around it
    period: int = 0  # a season that its shape suggests
    modulus: int = 0  # what the steps of its first column may depend on: see `Mixing`
    aside: bool = False  # whether it only serves another column's transform

    @property
    def thorough(self) -> bool:
        """Whether to try everything at length. Signals gain little by it."""
        return self.model.level == "max" and not self.signal and not self.aside

    def within(self, period: int = 0, modulus: int = 0, aside: bool = False) -> "Search":
        """The search for a table inside this one."""
        return Search(self.model, False, self.coded, self.nesting + 1, period, modulus, aside)

    def side(self, samples: Integers, kind: int) -> bytes:
        """Write samples that serve a transform."""
        return write_columns([Line(samples, kind)], len(samples), self.within(aside=True))

    def plan(self, drafts: Sequence[Draft], trial: bool = False) -> Plan:
        """The plan for the row loop over the lines that these drafts leave, or for a `trial` of them."""
        if self.aside:
            return Plan(deadband=10)
        lines = sum(draft.line is not None for draft in drafts)
        plan = (Model() if trial else self.model).plan(lines, self.signal)
        if self.signal or self.model.level == "max":
            return plan
        # What a lighter model loses is less than the search finds, and it pays for the search's time.
        plan = plan._replace(deadband=15, prior=min(plan.prior, 8))
        return plan._replace(own=2, near=1) if lines == 2 else plan


def write_columns(columns: Sequence[Line], rows: int, search: Search) -> bytes:
    """Write what `read_columns` reads."""
    return write_drafts(draft_columns(columns, rows, search), rows, search)


def write_drafts(drafts: Sequence[Draft], rows: int, search: Search) -> bytes:
    """Write the columns' tags, and then code the lines that they leave."""
    recipe = b"".join([draft.written(search.side) for draft in drafts])
    if not (lines := [draft.line for draft in drafts if draft.line]):
        return recipe
    plan = UNMODELLED
    if modelled := [line for line in lines if line.coding == CHANNEL]:
        priors = [line.samples for line in modelled if not line.smooth]
        plan = search.plan(drafts)
        if len(lines) <= 64 and rows >= _LEAST_SCATTERED and needs_large_prior(priors):
            plan = plan._replace(prior=12)
        recipe += write_plan(plan)
    data = np.empty(sum(len(line.samples) + 8 for line in lines) * _MOST_SAMPLE_BYTES + 2 * PADDING, np.uint8)
    samples, length = run_lines(lines, rows, plan, data, policy_hooks())
    assert length >= 0
    search.coded[describe(lines, rows, plan, coded := data[:length].tobytes())] = samples
    return recipe + (sized(coded) if search.nesting else coded)


def draft_columns(columns: Sequence[Line], rows: int, search: Search) -> list[Draft]:
    """Find the best way to code each column."""
    if rows < max(_LEAST_SEARCHED, min(len(columns), _WHOLE_TRIAL)) or search.nesting >= MOST_NESTING - 1:
        return [plain(column) or Draft(b"", column) for column in columns]
    drafts = _transformed(columns, rows, search)
    if search.aside:
        return drafts
    return [_or_matched(draft, column, rows, search) for draft, column in zip(drafts, columns, strict=True)]


def _smallest(draft: Draft, start: Draft, rivals: list[Transform], rows: int, search: Search) -> Draft:
    """Keep a `draft` unless a rival is clearly smaller. Each is coded whole, but without its neighbours."""
    if not rivals:
        return draft
    drafts = [start.then(rival, search.side) for rival in rivals]
    own, *others = (len(write_drafts([tried], rows, search)) for tried in (draft, *drafts))
    return drafts[others.index(min(others))] if min(others) < 0.95 * own else draft


def _or_matched(draft: Draft, column: Line, rows: int, search: Search) -> Draft:
    """Take the column's matches out first, if that is clearly smaller than its `draft`."""
    if (not draft.line and len(draft.head) < _LEAST_MATCHED) or (
        found := find_matches(column.samples)
    ) is None:
        return draft
    most = 0.9 * len(write_drafts([draft], rows, search))
    if _MATCH_BYTES * found.shape[1] > most * int(found[1].sum()) / len(column.samples):
        return draft
    head, left = by_matches(found, column, search.side)
    assert left
    (rest,) = _transformed([left], rows, search)
    matched = Draft(head + rest.head, rest.line)
    return matched if len(write_drafts([matched], rows, search)) < most else draft


def _transformed(columns: Sequence[Line], rows: int, search: Search) -> list[Draft]:
    starts, thorough = _without_trials(columns, rows, search), search.thorough
    drafts = starts.copy()
    choices, sparse, dear = dict[int, list[Transform]](), set[int](), set[int]()
    smoothing = rows >= _LEAST_SMOOTH and not (search.signal or search.aside or thorough)
    # A long side table's runs are a little larger than mixing, but far quicker.
    shortened = partial(by_runs, length=48) if search.aside and rows >= _LEAST_SCATTERED else by_runs
    for index, draft in enumerate(drafts):
        if not draft.line or len(draft.line.samples) < _LEAST_SEARCHED:
            continue
        options = options_for(draft.line, 0 if index else search.modulus)
        if options.steady and not (runs := draft.then(shortened, search.side)).line:
            drafts[index] = runs
        elif thorough:
            recurs = len(number_distinct(draft.line.samples, len(draft.line.samples) // 2)[1]) > 1
            transforms = options.transforms + [by_dictionary] * recurs
            choices |= {index: [unchanged, *transforms]} if transforms else {}
        elif (
            options.ranks_first
            and not search.aside
            and (ranks := draft.then(_by_ranks, search.side)).head != draft.head
        ):
            drafts[index] = ranks
        elif options.transforms and (options.sure or (search.aside and options.likely)):
            drafts[index] = draft.then(options.transforms[0], search.side)
        elif not search.aside:
            choices |= {index: [unchanged, *options.transforms]} if options.transforms else {}
            dear |= {index} if options.sparse and options.step_bits > rows.bit_length() else set()
            sparse |= {index} if options.sparse and not options.ranks_first else set()
            if options.smooth and smoothing:
                drafts[index] = Draft(draft.head, draft.line._replace(smooth=True))
    if choices:
        length = min(max(rows // _TRIAL_SHARE, _LEAST_TRIAL), _MOST_TRIAL)
        length = rows if rows * len(choices) <= _WHOLE_TRIAL else length
        parts = parts_of(rows, min(rows, _MOST_TRIAL) if thorough else length, _PARTS)
        side = search.side if thorough else estimated_side
        costs = costs_of(drafts, choices, parts, rows, search.plan(drafts, trial=True), side)
        for index, transform in winners(choices, costs).items():
            drafts[index] = drafts[index].then(transform, search.side)
            sparse -= set() if transform is unchanged else {index}
    for index in sparse:
        drafts[index] = drafts[index].then(_by_ranks, search.side)
    for index, column in enumerate(() if search.aside else columns):
        start = starts[index] if starts[index].head[:1] == bytes((Tag.WRAPPED,)) else Draft(b"", column)
        rivals = find_rivals(drafts[index], start.line or column, rows, index in dear)
        drafts[index] = _smallest(drafts[index], start, [*rivals], rows, search)
    for index, (head, line) in enumerate(drafts if smoothing else ()):
        if line and line.coding == CHANNEL and not line.smooth and seldom_recurs(line.samples):
            drafts[index] = Draft(head, line._replace(smooth=True))
    if search.signal and [column.kind for column in columns] == [INTEGER] and rows >= _LEAST_WAVEFORM:
        drafts = [or_waveform(drafts[0], search.plan(drafts, trial=True), search.model.level != "max")]
    return drafts if rows < _LEAST_SEASONAL or search.aside else _with_seasons(drafts, rows, search)


def _without_trials(columns: Sequence[Line], rows: int, search: Search) -> list[Draft]:
    """Apply the transforms that leave so little that they need no trial."""
    drafts, latest = list[Draft](), dict[bytes, int]()
    sources = find_sources(columns, rows) if not search.signal or len(columns) > 2 else {}
    for index, column in enumerate(columns):
        samples, draft = column.samples, plain(column)
        twin = latest.get(glimpse := samples[:: len(samples) // 16 + 1].tobytes())
        latest[glimpse] = index
        if not draft and twin is not None and np.array_equal(samples, columns[twin].samples):
            draft = Draft(bytes((Tag.COPY,)) + varint(index - twin - 1))
        if not draft and (period := find_period(samples)):
            draft = by_period(period, column, search.side).then(unchanged, search.side)
        if not draft and index in sources and column.kind != FLOAT16:
            draft = _computed(columns, index, sources[index], rows, search)
        if not draft and (counter := unwrapped(column)):
            draft = counter.then(unchanged, search.side)
        drafts.append(draft or Draft(b"", column))
    return drafts


def _computed(
    columns: Sequence[Line], index: int, chosen: list[int], rows: int, search: Search
) -> Draft | None:
    """Leave the errors of a polynomial in the `chosen` columns, counted in the column's own last digit."""
    column, sources = columns[index], [columns[source] for source in chosen]
    head, line = (to_integers(column) or unchanged)(column, search.side)
    assert line
    if not (polynomial := fit_polynomial(line, sources, rows, 0.1 if line.kind == INTEGER else 1e-300)):
        return None
    tags, errors = by_polynomial(polynomial, sources, [index - source - 1 for source in chosen], line)
    draft = Draft(head + tags, errors).then(unchanged, search.side)
    if draft.line:  # the errors may have lost a grid that the column had
        parts, before = parts_of(rows, _LEAST_TRIAL, _PARTS), [Draft(b"", source) for source in sources]
        alone, left = (
            costs_of([*before, tried], {len(before): [unchanged]}, parts, rows, Plan(row=1))[len(before)][0]
            for tried in (Draft(b"", column), draft)
        )
        if is_time(column.samples) and (options := options_for(column)).sure:  # a clock has a better way
            clock = Draft(b"", column).then(options.transforms[0], search.side)
            alone = min(alone, len(write_drafts([clock], rows, search)))
        if alone < left + len(draft.head):
            return None
    return draft


def _with_seasons(drafts: list[Draft], rows: int, search: Search) -> list[Draft]:
    choices, thorough, longest, runs = dict[int, list[Transform]](), search.thorough, 0, 1
    lines = {
        index: line for index, (_, line) in enumerate(drafts) if line and line.coding in (CHANNEL, VALUES)
    }
    # A long signal's own past may already tell all that a season would, and a trial costs it little.
    long_signal = search.signal and rows >= _SEASONAL_TRIAL
    doubtful = thorough or (long_signal and rows >= 8 * _SEASONAL_TRIAL)
    for index, line in lines.items() if len(lines) <= _MOST_SEASONAL else ():
        lags, strength = find_seasons(line, rows, search.period)
        if line.cells and strength < 0.4 and (lags < 24).all():  # its centre and shift find most of that
            lags = lags[:0]
        found: list[Transform] = [partial(_by_seasons, lags)] if len(lags) else []
        if found and not search.period and is_foretold(line, PURE):
            continue
        # Unrelated series that take turns have nothing to tell but their own last values.
        period = search.period or (int(lags[0]) if strength > 0.995 else 0)
        if 1 < period < len(line.samples) // 2 and line.present is None and (whole := to_integers(line)):
            found.append(chained(whole, partial(_by_period, period)))
        elif (
            found
            and not (doubtful or (long_signal and strength < 0.4))
            and line.coding == CHANNEL
            and not is_foretold(line)
        ):
            drafts[index] = drafts[index].then(found[0], search.side)
            continue
        alone = len(lines) == 1 and line.present is None
        if (
            alone
            and line.coding == CHANNEL
            and rows >= _LEAST_BEATING
            and has_beats(line)
            and not is_foretold(line)
        ):
            found.append(_by_beats)
            # Beats come and go, so their trial keeps away from the middle, where they were noticed.
            longest, runs = max(longest, _SEASONAL_TRIAL // 8), 2
        longest = max([longest, *(lag for lag in lags.tolist() if lag != search.period)])
        choices |= {index: [unchanged, *found]} if found else {}
    if choices:
        length = max(min(rows // 8, _SEASONAL_TRIAL), 8 * longest, 4 * search.period, _WHOLE_TRIAL)
        length = max(length, _SEASONAL_TRIAL * thorough)
        parts, plan = parts_of(rows, min(rows, length), runs), search.plan(drafts, trial=True)
        costs = costs_of(drafts, choices, parts, rows, plan, search.side)
        for index, transform in winners(choices, costs).items():
            drafts[index] = drafts[index].then(transform, search.side)
    return drafts


def _by_seasons(lags: Integers, line: Line, side: Side) -> Draft:
    return Draft(b"", line._replace(coding=CHANNEL, lags=lags))


def _by_period(period: int, line: Line, side: Side) -> Draft:
    return by_period(period, line, side) if period < len(line.samples) else Draft(b"", line)


def _by_beats(line: Line, side: Side) -> Draft:
    return Draft(b"", line._replace(lags=track_beats(line), tracked=True))
