"""What explains a column: a ranking, a chosen set, and rules tried on rows that they never saw.

Those rows are a stratified sample, the end of a series or, in a small table, each of ten folds.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.info.columns import Column, encode, labelled, require_classes, require_count
from streamcode.info.measures import entropy_of_counts
from streamcode.info.selection.clock import clock_columns, local_times
from streamcode.info.selection.joint import Selection, select_features
from streamcode.info.selection.lags import in_time_order, lag_name, lagged
from streamcode.info.selection.ranking import Ranked, rank_features
from streamcode.info.tables import (
    Array,
    Categorical,
    Features,
    as_column,
    as_table,
    categorical_names,
    raw_columns,
    require_columns,
    take_rows,
)
from streamcode.info.trees.induction import grow_tree
from streamcode.info.trees.tree import Condition, Rule, Tree
from streamcode.inputs.arrays import Floats
from streamcode.inputs.times import holds_times, to_seconds
from streamcode.inputs.zones import Times

_FOLDS = 10
_FEW_ROWS = 100  # below this, no rows can be spared, and rules cannot repay the bits that describe them
_FEW_CLASSES = 20  # a target with no more numbers than this is not binned
_LEAST_SERIES = 20


@dataclass(frozen=True)
class HeldOut:
    """How the rules did on rows they never saw: the "latest", a "random" share, or "each" in turn.

    `bits` is the code length that they save a row, out of the `prior_bits` that the classes' frequencies
    need. The baselines say the commonest class, and (with lags) the class of the row before.
    """

    method: str
    rows: int
    accuracy: float
    bits: float
    prior_bits: float
    baseline_accuracy: float
    persistence_accuracy: float | None


@dataclass(frozen=True)
class ScoredRule:
    """A rule, its record while the tree grew, and its record on held-out rows unless each was held out."""

    premise: str
    conditions: tuple[Condition, ...]
    label: Any
    rows: int
    right: int
    held_out_rows: int | None = None
    held_out_accuracy: float | None = None
    held_out_bits: float | None = None


def _scored(rule: Rule, *held_out: Any) -> ScoredRule:
    return ScoredRule(rule.premise, rule.conditions, rule.label, rule.rows, rule.right, *held_out)


Findings = tuple[Selection, Tree, list[ScoredRule], HeldOut]


class _Outcomes(NamedTuple):
    """For each row: whether the tree and the commonest class were right, and the bits saved and at stake."""

    right: Array
    commonest: Array
    bits: Floats
    prior_bits: Floats

    def summary(self, method: str, persistence: float | None = None) -> HeldOut:
        right, commonest, bits, prior_bits = (float(part.mean()) for part in self)
        return HeldOut(method, len(self.right), right, bits, prior_bits, commonest, persistence)


@dataclass(frozen=True)
class Learner:
    """A table, and the ways to `select` features and `grow` a tree on any of its rows."""

    features: dict[Any, Array]
    classes: Column
    categorical: set[Any]
    in_time: bool
    select: Callable[..., Selection]
    grow: Callable[..., Tree]

    def tested(self, share: float, before: Array | None) -> Findings:
        """Hold out a share of the rows. `before` gives the class of each row's predecessor in a series."""
        seen, unseen = self._split(np.arange(len(self.classes.codes)), share)
        selection, tree = self._learn(seen)
        outcomes, numbers = self._try(tree, unseen), tree.rule_numbers(take_rows(self.features, unseen))
        rules = tree.rules()
        weights = None, outcomes.right, outcomes.bits
        met, right, bits = (np.bincount(numbers + 1, each, len(rules) + 1)[1:].tolist() for each in weights)
        scored = [
            _scored(rule, n, r / n, b / n) if n else _scored(rule, 0)
            for rule, n, r, b in zip(rules, met, right, bits, strict=True)
        ]
        persistence = None if before is None else float(np.mean((before == self.classes.codes)[unseen]))
        return selection, tree, scored, outcomes.summary("latest" if self.in_time else "random", persistence)

    def cross_validated(self) -> Findings:
        """Learn from every row, and judge the method by holding out each tenth of them in turn."""
        rows = np.arange(len(self.classes.codes))
        dealt = self._shuffled_by_class(rows)
        folds = [dealt[fold::_FOLDS] for fold in range(min(_FOLDS, len(rows)))]
        outcomes = [self._try(self._learn(np.setdiff1d(rows, fold))[1], fold) for fold in folds]
        selection, tree = self._learn(rows)
        rules = [_scored(rule) for rule in tree.rules()]
        pooled = _Outcomes(*map(np.concatenate, zip(*outcomes, strict=True)))
        return selection, tree, rules, pooled.summary("each")

    def _learn(self, rows: Array) -> tuple[Selection, Tree]:
        """Build the rules on the chosen set, unless all the features do clearly better on a part of `rows`.

        A chosen feature must help across the table, whereas a tree can use one in a single branch.
        """
        selection = self._run(self.select, list(self.features), rows)
        names = selection.names or list(self.features)
        if len(names) < len(self.features):
            seen, unseen = self._split(rows, 0.25)
            chosen = self._try(self._run(self.grow, names, seen), unseen).bits
            every = self._try(self._run(self.grow, list(self.features), seen), unseen).bits
            if (lead := every - chosen).mean() > lead.std() / math.sqrt(len(lead)):
                names = list(self.features)
        return selection, self._run(self.grow, names, rows)

    def _run(self, method: Callable[..., Any], names: list[Any], rows: Array) -> Any:
        features = {name: self.features[name][rows] for name in names}
        return method(features, self.classes.take(rows), categorical=self.categorical & set(names))

    def _try(self, tree: Tree, rows: Array) -> _Outcomes:
        truth, chances = self.classes.codes[rows], tree.probabilities(take_rows(self.features, rows))
        prior_bits = -np.log2(tree.prior[truth])
        bits = np.log2(chances[np.arange(len(rows)), truth]) + prior_bits
        return _Outcomes(chances.argmax(axis=1) == truth, tree.prior.argmax() == truth, bits, prior_bits)

    def _split(self, rows: Array, share: float) -> tuple[Array, Array]:
        """Part the rows into those to learn from and the latest, or an equal share of every class."""
        count = max(1, round(share * len(rows)))
        if self.in_time:
            return rows[:-count], rows[-count:]
        dealt = self._shuffled_by_class(rows)
        picks = ((np.arange(count) + 0.5) * len(rows) / count).astype(int)
        return np.sort(np.delete(dealt, picks)), np.sort(dealt[picks])

    def _shuffled_by_class(self, rows: Array) -> Array:
        shuffled = np.random.default_rng(0).permutation(rows)
        return shuffled[np.argsort(self.classes.codes[shuffled], kind="stable")]


@dataclass(frozen=True)
class Explanation:
    """The ranking describes all rows. The selection and the tree never saw the rows that test them."""

    rows: int
    classes: dict[Any, int]
    entropy: float
    ranking: list[Ranked]
    selection: Selection
    tree: Tree
    rules: list[ScoredRule]
    held_out: HeldOut


def explain(
    table: Features,
    target: Any,
    *,
    lags: int = 0,
    classes: int | None = None,
    held_out: float = 0.25,
    by: str = "gain-ratio",
    max_rules: int | None = None,
    max_features: int | None = None,
    significance: float = 0.05,
    categorical: Categorical = False,
    times: Times | None = None,
) -> Explanation:
    """Explain the column named `target` by the others or, with `lags`, by the past of them all.

    Args:
        table: A mapping of names to columns, a data frame or a 2-D array. Columns of times are no
            candidates, but the first of them, or else a pandas index of times, gives the candidates `hour`
            and `weekday`, and with lags puts the rows in order.
        target: The name of a column.
        lags: How many rows back to look.
        classes: How many classes of equal count a target of many numbers is cut into; by default 4.
        held_out: The share of rows that tests the rules; at most 0.5.
        by: "gain" splits as ID3 does, and "gain-ratio" as C4.5 does.
        max_rules: By default 12, or 3 for each class if that is more.
        max_features, significance: As for `select_features`.
        categorical: The numeric columns that hold codes with no order: their names, or True for all.
        times: Each row's time, with its zone, in place of the table's first column of times.
    """
    require_count(lags, "lags", 0)
    require_count(classes, "classes", 2)
    if not 0 < held_out <= 0.5:
        raise OptionError(f"the share held out must be above 0 and at most 0.5, not {held_out!r}")
    columns, clock, dates = _without_times(table, target, bool(lags), times)
    columns = {name: columns[name] for name in sorted(columns, key=str)}  # so that their order breaks no tie
    codes = categorical_names(categorical, [*columns, *dates]) - set(dates)
    whole = _classes(columns[target], classes, target in codes)
    require_classes(whole, f"the target {target!r}")
    if lags:
        candidates: dict[Any, Array] = lagged(columns, lags) | take_rows(clock, slice(lags, None))
        codes = {lag_name(name, lag) for name in codes for lag in range(1, lags + 1)}
    elif not (candidates := {name: values for name, values in columns.items() if name != target} | clock):
        raise DataError(f"there is no column but {target!r} to explain it by; its own past needs lags")
    features, labels = labelled(candidates, whole.take(slice(lags, None)))
    rows, codes = len(labels.codes), codes & set(features)
    if lags and rows < _LEAST_SERIES:
        raise DataError(
            f"{rows} rows with a target are left after {lags:,} lags; at least {_LEAST_SERIES} are needed"
        )
    select = partial(select_features, max_features=max_features, significance=significance)
    max_rules = max(12, 3 * labels.gap) if max_rules is None else max_rules
    grow = partial(grow_tree, by=by, prune="errors" if rows < _FEW_ROWS else "bits", max_rules=max_rules)
    learner = Learner(features, labels, codes, bool(lags), select, grow)
    before = whole.codes[lags - 1 : -1][whole.codes[lags:] != whole.gap] if lags else None
    folded = rows < _FEW_ROWS and not lags
    findings = learner.cross_validated() if folded else learner.tested(held_out, before)
    ranking = rank_features(features, labels, correct=True, categorical=codes)
    sizes = dict(zip(labels.labels[:-1], labels.counts.tolist(), strict=False))
    return Explanation(rows, sizes, float(entropy_of_counts(labels.counts)), ranking, *findings)


def _without_times(
    table: Features, target: Any, in_order: bool, times: Times | None
) -> tuple[dict[Any, Array], dict[Any, Array], list[Any]]:
    """The other columns, those of the clock, and the names of those that hold times."""
    raw = raw_columns(table)
    require_columns([target], raw)
    columns = as_table(raw)
    dates = [name for name, values in raw.items() if columns[name].dtype.kind == "f" and holds_times(values)]
    if target in dates:
        raise DataError(f"the target {target!r} holds times, not values or classes")
    if times is None and dates:
        times = local_times(raw[dates[0]], columns[dates[0]])
    elif times is None and hasattr(table, "set_index") and holds_times(table.index):
        times = local_times(table.index, as_column(table.index, "the index"))
    clock = {} if times is None else {k: v for k, v in clock_columns(times).items() if k not in columns}
    columns = {name: values for name, values in columns.items() if name not in dates}
    if in_order and times is not None:
        seconds = to_seconds(times.instants)
        columns, clock = in_time_order(columns, seconds), in_time_order(clock, seconds)
    return columns, clock, dates


def _classes(values: Array, classes: int | None, categorical: bool) -> Column:
    column = encode(values, max(1024, classes or 0), categorical)
    return column.coarsened(classes or (_FEW_CLASSES if column.gap <= _FEW_CLASSES else 4))
