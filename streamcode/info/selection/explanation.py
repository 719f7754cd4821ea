"""What explains a column: a ranking, a chosen set, and rules tried on rows that they never saw."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from streamcode.errors import DataError, OptionError
from streamcode.info.columns import Column, encode, labelled, require_classes, require_count
from streamcode.info.measures import entropy_of_counts
from streamcode.info.selection.held_out import HeldOut, Learner, ScoredRule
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
)
from streamcode.info.trees.induction import grow_tree
from streamcode.info.trees.tree import Tree
from streamcode.inputs.times import holds_times

_FEW_ROWS = 100  # below this, no rows can be spared, and rules cannot repay the bits that describe them
_FEW_CLASSES = 20  # a target with no more numbers than this is not binned
_LEAST_SERIES = 20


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
) -> Explanation:
    """Explain the column named `target` by the others or, with `lags`, by the past of them all.

    A target of many numbers is cut into `classes` of equal count (4 by default). Columns of times are no
    candidates, but with lags the first of them, or else a pandas index of times, puts the rows in order.
    There are at most `max_rules` rules: by default 12, or 3 for each class if that is more.
    """
    require_count(lags, "lags", 0)
    require_count(classes, "classes", 2)
    if not 0 < held_out <= 0.5:
        raise OptionError(f"the share held out must be above 0 and at most 0.5, not {held_out!r}")
    columns, times = _without_times(table, target, bool(lags))
    codes = categorical_names(categorical, [*columns, *times]) - set(times)
    whole = _classes(columns[target], classes, target in codes)
    require_classes(whole, f"the target {target!r}")
    if lags:
        candidates: dict[Any, Array] = lagged(columns, lags)
        codes = {lag_name(name, lag) for name in codes for lag in range(1, lags + 1)}
    elif not (candidates := {name: values for name, values in columns.items() if name != target}):
        raise DataError(f"there is no column but {target!r} to explain it by; its own past needs lags")
    features, labels = labelled(candidates, whole.take(slice(lags, None)))
    rows, codes = len(labels.codes), codes & set(features)
    if lags and rows < _LEAST_SERIES:
        raise DataError(
            f"{rows} rows with a target are left after {lags:,} lags; at least {_LEAST_SERIES} are needed"
        )
    learner = Learner(
        features,
        labels,
        codes,
        bool(lags),
        partial(select_features, max_features=max_features, significance=significance),
        partial(
            grow_tree,
            by=by,
            prune="errors" if rows < _FEW_ROWS else "bits",
            max_rules=max(12, 3 * labels.gap) if max_rules is None else max_rules,
        ),
    )
    before = whole.codes[lags - 1 : -1][whole.codes[lags:] != whole.gap] if lags else None
    findings = (
        learner.cross_validated() if rows < _FEW_ROWS and not lags else learner.tested(held_out, before)
    )
    ranking = rank_features(features, labels, correct=True, categorical=codes)
    sizes = dict(zip(labels.labels[:-1], labels.counts.tolist(), strict=False))
    return Explanation(rows, sizes, float(entropy_of_counts(labels.counts)), ranking, *findings)


def _without_times(table: Features, target: Any, in_order: bool) -> tuple[dict[Any, Array], list[Any]]:
    """The other columns, and the names of those that hold times: a rule about a date never holds again."""
    raw = raw_columns(table)
    require_columns([target], raw)
    columns = as_table(raw)
    times = [name for name, values in raw.items() if columns[name].dtype.kind == "f" and holds_times(values)]
    if target in times:
        raise DataError(f"the target {target!r} holds times, not values or classes")
    if in_order and times:
        columns = in_time_order(columns, columns[times[0]])
    elif in_order and hasattr(table, "set_index") and holds_times(table.index):
        columns = in_time_order(columns, as_column(table.index, "the index"))
    return {name: values for name, values in columns.items() if name not in times}, times


def _classes(values: Array, classes: int | None, categorical: bool) -> Column:
    column = encode(values, max(1024, classes or 0), categorical)
    return column.coarsened(classes or (_FEW_CLASSES if column.gap <= _FEW_CLASSES else 4))
