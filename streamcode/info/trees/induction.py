"""Decision trees grown by gain (ID3) or gain ratio (C4.5)."""

import math
from typing import Any

import numpy as np

from streamcode.info.columns import Column, encode, labelled, require_classes, require_count
from streamcode.info.gains import Strata
from streamcode.info.tables import Array, Categorical, Features, categorical_names
from streamcode.info.trees import pruning
from streamcode.info.trees.growing import LEAF, MAX_LEVELS, grow
from streamcode.info.trees.tree import Tree
from streamcode.inputs.arrays import Floats
from streamcode.inputs.options import one_of

_SIGNIFICANCE = 0.01


def grow_tree(
    features: Features,
    target: Any,
    *,
    by: str = "gain-ratio",
    prune: str | None = "errors",
    min_leaf: int = 2,
    max_depth: int | None = None,
    max_rules: int | None = None,
    categorical: Categorical = False,
) -> Tree:
    """Grow a tree that predicts the target's class, splitting by "gain" or by "gain-ratio".

    Args:
        features: A mapping of names to columns, a data frame or a 2-D array.
        target: A class or a number for each row. Rows where it is missing are left out. Measurements are
            binned.
        by: "gain" splits as ID3 does, and "gain-ratio" as C4.5 does.
        prune: Remove the splits that are unlikely to save "errors" on new rows (C4.5), or those that cost
            more "bits" to describe than they save, which keeps rules that change the odds but not the
            verdict; or None.
        min_leaf: A split needs two branches of this many rows.
        max_depth: The most splits on one path.
        max_rules: The most leaves. Under it, a feature with too many categories for a branch each is split
            into two sets of them.
        categorical: The numeric columns that hold codes with no order: their names, or True for all.

    >>> print(grow_tree({"heat": [1, 2, 3, 7, 8, 9]}, ["ok"] * 3 + ["alarm"] * 3))
    heat <= 5: ok (3 of 3)
    heat > 5: alarm (3 of 3)
    """
    one_of("by", by, ("gain", "gain-ratio"))
    one_of("prune", prune, ("errors", "bits", None))
    for name, value in {"min_leaf": min_leaf, "max_depth": max_depth, "max_rules": max_rules}.items():
        require_count(value, name, 1)
    table, classes = labelled(features, target)
    require_classes(classes)
    codes = categorical_names(categorical, table)
    columns = [_commonest(encode(values, MAX_LEVELS, name in codes)) for name, values in table.items()]
    categories = [None if column.ordered else column.labels[:-1] for column in columns]
    for at, column in enumerate(columns):
        if max_rules and not column.ordered and column.gap > max(4, max_rules // 3):
            columns[at], categories[at] = _lined_up(column, classes)
    depth = int(max_depth or len(classes.codes))
    nodes, order = grow(columns, classes, by == "gain-ratio", int(min_leaf), depth)
    counts = _class_counts(nodes, order, classes)
    if prune:
        leaf_costs = pruning.likely_errors(counts) if prune == "errors" else pruning.code_lengths(counts)
        split_costs = 0.0 if prune == "errors" else _split_bits(nodes, columns, categories)
        nodes, counts = pruning.pruned(nodes, counts, pruning.worthwhile(nodes, leaf_costs, split_costs))
    if max_rules:
        nodes, counts = pruning.pruned(nodes, counts, pruning.within_limit(nodes, counts, max_rules))
    labels = classes.lows if classes.lows is classes.highs else np.array(classes.labels[:-1], object)
    return Tree(list(table), categories, labels, nodes, _cuts(nodes, columns), counts)


def _commonest(column: Column) -> Column:
    if column.gap <= MAX_LEVELS:
        return column
    kept = np.sort(np.argsort(-column.counts[:-1], kind="stable")[:MAX_LEVELS])
    lookup = np.full(column.levels, MAX_LEVELS, np.uint16)
    lookup[kept] = np.arange(MAX_LEVELS)
    values = column.lows[kept]
    return Column(lookup[column.codes], values, values, False)


def _lined_up(column: Column, classes: Column) -> tuple[Column, list[Any]]:
    """Order categories along the main axis of their class frequencies, so that a cut parts them into sets.

    The order is fitted to the target, and would make even noise look useful: noise is made constant.
    """
    if Strata(classes).gain(column).p_value > _SIGNIFICANCE:
        return encode(np.zeros(len(column.codes), np.uint8)), []
    bins = column.codes.astype(np.int64) * classes.gap + classes.codes
    counts = np.bincount(bins, minlength=column.levels * classes.gap).reshape(column.levels, -1)[:-1]
    sizes = column.counts[:-1, None]
    leanings = (counts - sizes * counts.sum(axis=0) / sizes.sum()) / (sizes + 1)
    axis = np.linalg.svd(leanings * np.sqrt(sizes), full_matrices=False).Vh[0]
    order = np.argsort(leanings @ axis * np.sign(axis[abs(axis).argmax()]), kind="stable")
    places, ranks = np.append(np.argsort(order), column.gap).astype(np.uint16), np.arange(column.gap)
    return Column(places[column.codes], ranks, ranks, True), column.lows[order].tolist()


def _class_counts(nodes: Array, order: Array, classes: Column) -> Array:
    """The count of each class at each node."""
    leaves = np.flatnonzero(nodes["feature"] == LEAF)
    leaves = leaves[np.argsort(nodes["start"][leaves])]
    bins = np.repeat(leaves, nodes["rows"][leaves]) * classes.gap + classes.codes[order]
    counts = np.bincount(bins, minlength=len(nodes) * classes.gap).reshape(len(nodes), -1)
    for layer in reversed(pruning.layers(nodes)):
        np.add.at(counts, nodes["parent"][layer], counts[layer].copy())
    return counts


def _split_bits(nodes: Array, columns: list[Column], categories: list[list[Any] | None]) -> Floats:
    """What it takes to name each node's feature, and its cut or the side of each category."""
    cuts = np.array([column.gap - 1 if column.ordered else 1 for column in columns])[nodes["feature"]]
    sides = np.array([len(each or ()) for each in categories]) * [column.ordered for column in columns]
    choices = len(columns) * np.maximum(1, np.minimum(cuts, nodes["rows"]))
    return np.asarray(np.log2(choices) + sides[nodes["feature"]])


def _cuts(nodes: Array, columns: list[Column]) -> Floats:
    """For each numeric split, a round number near the middle of the values that it parts."""
    cuts = np.full(len(nodes), np.nan)
    for at, (feature, below, above) in enumerate(nodes[["feature", "below", "above"]].tolist()):
        if feature != LEAF and (column := columns[feature]).ordered:
            last = above == column.gap
            cuts[at] = math.inf if last else _between(column.highs.item(below), column.lows.item(above))
    return cuts


def _between(low: float, high: float) -> float:
    if not math.isfinite(high - low):
        return low
    middle = round(low / 2 + high / 2, math.ceil(math.log10(2) - math.log10(high - low)))
    return middle if low <= middle < high else low
