"""The kernel that grows a decision tree.

A split has a branch for each category that its rows hold, or two for a number, and one more for gaps
if it met any. Nodes are stored breadth first, so children are neighbours and follow their parent.
"""

from typing import NamedTuple

import numpy as np

from streamcode.info.columns import Column
from streamcode.info.gains import tally
from streamcode.info.tables import Array
from streamcode.info.trees.splits import LEAF, SPLIT, by_category, by_cut, choose
from streamcode.kernels.jit import State, bare_kernel, inline, noinline

MAX_LEVELS = 1024  # places to cut a number, and categories of a feature: rarer ones count as gaps
GAP = -1  # the branch for a missing value; a number's others are BELOW and ABOVE, a category's its level
BELOW, ABOVE = 0, 1

# `start` is where a node's rows are in the order; `below` and `above` are the levels on either side of a cut.
_FIELDS = ("parent", "branch", "depth", "start", "rows", "feature", "below", "above", "child", "children")
NODE = np.dtype([(name, np.int32) for name in _FIELDS])

_BLOCK = 16  # features stored side by side, so that one miss of the cache fetches them all


class _Features(NamedTuple):
    blocks: Array  # levels, by block, row and place in the block
    gaps: Array
    ordered: Array


class _Scratch(NamedTuple):
    """Working space. The counts among it are all 0 between uses."""

    tables: Array  # counts by place in the block, level and class
    sizes: Array  # counts by level
    seen: Array  # the levels that have rows
    totals: Array  # counts by class
    places: Array  # each class's number at this node
    left: Array
    splits: Array
    labels: Array  # a number for each of the node's rows
    moved: Array


def grow(
    columns: list[Column], target: Column, by_ratio: bool, min_leaf: int, max_depth: int
) -> tuple[Array, Array]:
    """Grow a whole tree. Returns its nodes, and an order of the rows that keeps each node's together."""
    rows, classes, gaps = len(target.codes), target.gap, np.array([column.gap for column in columns])
    blocks = np.zeros((-(-len(columns) // _BLOCK), rows, _BLOCK), np.uint16)
    for block, at in zip(blocks, range(0, len(columns), _BLOCK), strict=True):
        part = np.stack([column.codes for column in columns[at : at + _BLOCK]])
        block[:, : len(part)] = part.T
    width = max(3, gaps.max() + 1)
    scratch = _Scratch(
        tables=np.zeros((_BLOCK, width, classes), np.int32),
        sizes=np.zeros(width, np.int64),
        seen=np.zeros(width, np.int64),
        totals=np.zeros(classes, np.int64),
        places=np.zeros(classes, np.int64),
        left=np.zeros(classes, np.int64),
        splits=np.zeros(len(columns), SPLIT),
        labels=np.zeros(rows, np.uint32),
        moved=np.zeros(rows, np.uint32),
    )
    nodes, order = np.zeros(2 * rows, NODE), np.arange(rows, dtype=np.uint32)
    nodes["rows"][0] = rows
    features = _Features(blocks, gaps, np.array([column.ordered for column in columns]))
    used = _grow(
        features, target.codes.astype(np.uint16), by_ratio, min_leaf, max_depth, nodes, order, scratch
    )
    return nodes[:used].copy(), order


@bare_kernel
def _grow(
    features: _Features,
    target: Array,
    by_ratio: bool,
    min_leaf: int,
    max_depth: int,
    nodes: Array,
    order: Array,
    scratch: _Scratch,
) -> int:
    at, used = -1, 1
    while (at := at + 1) < used:
        node = nodes[at]
        node.feature = LEAF
        if node.depth == max_depth or node.rows < 2 * min_leaf:
            continue
        rows = order[node.start : node.start + node.rows]
        classes = _number_classes(target, rows, scratch)
        if classes > 1:
            for block in range(len(features.blocks)):
                _rate_block(features, block, rows, classes, min_leaf, scratch)
            node.feature = choose(scratch.splits, by_ratio)
        for label in range(classes):
            scratch.totals[label] = 0
        best = node.feature
        if best != LEAF:
            split, gap, ordered = scratch.splits[best], features.gaps[best], features.ordered[best]
            node.below, node.above = split.below, split.above
            for index in range(len(rows)):
                level = features.blocks[best // _BLOCK, rows[index], best % _BLOCK]
                scratch.labels[index] = _branch(node, level, gap, ordered) - GAP
            used = _divide(nodes, at, used, rows, scratch)
    return used


@inline
def _number_classes(target: Array, rows: Array, scratch: _Scratch) -> int:
    """Count the classes that are here and number them afresh, so that deep nodes do not pay for all."""
    classes, present = 0, scratch.left
    for index in range(len(rows)):
        label = target[rows[index]]
        place = scratch.places[label]
        if place >= classes or present[place] != label:
            place = scratch.places[label] = classes
            present[place] = label
            classes += 1
        scratch.labels[index] = place
        scratch.totals[place] += 1
    return classes


@noinline
def _rate_block(
    features: _Features, block: int, rows: Array, classes: int, min_leaf: int, scratch: _Scratch
) -> None:
    levels, tables, sizes, seen = features.blocks[block], scratch.tables, scratch.sizes, scratch.seen
    count, totals = min(_BLOCK, len(features.gaps) - block * _BLOCK), scratch.totals[:classes]
    for index in range(len(rows)):
        row, label = rows[index], scratch.labels[index]
        for place in range(count):
            tables[place, levels[row, place], label] += 1
    for place in range(count):
        feature, table, used = block * _BLOCK + place, tables[place], 0
        own, split = sizes[: features.gaps[feature] + 1], scratch.splits[feature]
        if len(rows) * 4 < len(own):  # walk whichever is shorter, the rows or the levels
            for row in rows:
                used = tally(own, seen, used, levels[row, place], 1)
            _sort_levels(seen[:used], own)
        else:
            for level in range(len(own)):
                for label in range(classes):
                    own[level] += table[level, label]
                seen[used] = level
                used += own[level] > 0
        if features.ordered[feature]:
            by_cut(split, table, own, seen[:used], totals, scratch.left, len(rows), min_leaf)
        else:
            by_category(split, table, own, seen[:used], totals, len(rows), min_leaf)
        for level in seen[:used]:
            own[level] = 0
            for label in range(classes):
                table[level, label] = 0


@noinline
def _sort_levels(seen: Array, sizes: Array) -> None:
    if len(seen) ** 2 > 4 * len(sizes):
        at = 0
        for level in range(len(sizes)):
            if sizes[level]:
                seen[at] = level
                at += 1
        return
    for end in range(1, len(seen)):
        at = end
        while at and seen[at - 1] > seen[at]:
            seen[at - 1], seen[at] = seen[at], seen[at - 1]
            at -= 1


@inline
def _branch(node: State, level: int, gap: int, ordered: bool) -> int:
    if level == gap:
        return GAP
    return (ABOVE if level > node.below else BELOW) if ordered else level


@noinline
def _divide(nodes: Array, at: int, used: int, rows: Array, scratch: _Scratch) -> int:
    """Give a node a child for each branch that its rows take, and sort the rows by child."""
    slots, sizes, seen, moved = scratch.labels, scratch.sizes, scratch.seen, scratch.moved
    node, children = nodes[at], 0
    for slot in slots[: len(rows)]:
        children = tally(sizes, seen, children, slot, 1)
    _sort_levels(seen[:children], sizes)
    node.child, node.children, start = used, children, 0
    for slot in seen[:children]:
        child = nodes[used]
        child.parent, child.branch, child.depth = at, slot + GAP, node.depth + 1
        child.start, child.rows = node.start + start, sizes[slot]
        sizes[slot] = start
        start, used = start + child.rows, used + 1
    for index in range(len(rows)):
        moved[sizes[slots[index]]] = rows[index]
        sizes[slots[index]] += 1
    for index in range(len(rows)):
        rows[index] = moved[index]
    for slot in seen[:children]:
        sizes[slot] = 0
    return used
