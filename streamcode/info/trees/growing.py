"""The kernel that grows a decision tree greedily, by information gain (ID3) or gain ratio (C4.5).

A split has a branch for each category that its rows hold, or two for a number, and one more for gaps
if it met any. Nodes are stored breadth first, so children are neighbours and follow their parent.
"""

import math
from typing import NamedTuple

import numpy as np

from streamcode.info.columns import Column
from streamcode.info.gains import n_log_n, tally
from streamcode.info.tables import Array
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.structs import Int32, Struct

LEAF = -1
MAX_LEVELS = 1024  # places to cut a number, and categories of a feature: rarer ones count as gaps
GAP = -1  # the branch for a missing value; a number's others are BELOW and ABOVE, a category's its level
BELOW, ABOVE = 0, 1

_BLOCK = 16  # features stored side by side, so that one miss of the cache fetches them all


class Split(Struct):
    """A way to split a node. The gain and the split's own entropy are in bits for all the node's rows."""

    gain: float
    spread: float  # that entropy; 0 is no split
    below: int  # the levels on either side of a cut
    above: int


@inline
def class_bits(counts: Array, rows: int) -> float:
    """The entropy of some rows' classes, times their number."""
    bits = n_log_n(rows)
    for label in range(len(counts)):
        bits -= n_log_n(counts[label])
    return bits


@noinline
def by_category(
    split: Split, table: Array, sizes: Array, seen: Array, totals: Array, rows: int, min_leaf: int
) -> None:
    """Rate a branch for each level `seen`. `table` counts rows by level and class, and `sizes` by level."""
    large, gain, spread = 0, class_bits(totals, rows), n_log_n(rows)
    for level in seen:
        gain -= class_bits(table[level, : len(totals)], sizes[level])
        spread -= n_log_n(sizes[level])
        large += sizes[level] >= min_leaf
    split.gain, split.spread = gain, spread if large >= 2 else 0.0


@noinline
def by_cut(
    split: Split,
    table: Array,
    sizes: Array,
    seen: Array,
    totals: Array,
    left: Array,
    rows: int,
    min_leaf: int,
) -> None:
    """Find the best cut among the levels `seen`, which are sorted. The last of `sizes` is for gaps."""
    gap = len(sizes) - 1
    gaps = sizes[gap]
    for label in range(len(totals)):
        left[label] = 0
    least, below, cuts, split.spread = math.inf, 0, 0, 0.0
    for at in range(len(seen) - (gaps > 0)):
        level = seen[at]
        below += sizes[level]
        above = rows - gaps - below
        bits = n_log_n(below) + n_log_n(above)
        for label in range(len(totals)):
            left[label] += table[level, label]
            bits -= n_log_n(left[label]) + n_log_n(totals[label] - table[gap, label] - left[label])
        # The last cut has nothing above it, and parts the gaps from all the numbers. It wins ties.
        if min(below, above if above else gaps) >= min_leaf:
            cuts += 1
            if bits < least + (-1e-9 if above else 1e-9):
                least = bits
                split.below, split.above = level, seen[at + 1] if above else gap
                split.spread = n_log_n(rows) - n_log_n(below) - n_log_n(above) - n_log_n(gaps)
    if cuts:
        # Naming the cut costs bits too, or numbers would beat categories by luck.
        least += class_bits(table[gap, : len(totals)], gaps) + math.log2(cuts)
        split.gain = class_bits(totals, rows) - least


@noinline
def choose(splits: Array, by_ratio: bool) -> int:
    """The feature with the best split. One that gains nothing will do, since its branches may (XOR)."""
    total, useful = 0.0, 0
    for split in splits:
        if split.spread > 0 and split.gain > -1e-9:
            total, useful = total + split.gain, useful + 1
    best, most = LEAF, -math.inf
    for feature in range(len(splits)):
        split = splits[feature]
        score = split.gain
        if by_ratio and total > 1e-9:
            # C4.5 considers only gains of at least the mean, since a lopsided split has a high ratio.
            score = split.gain / split.spread if split.gain >= total / useful - 1e-9 else -math.inf
        if split.spread > 0 and score > most + 1e-12:
            best, most = feature, score
    return best


class Node(Struct):
    parent: Int32
    branch: Int32
    depth: Int32
    start: Int32  # where its rows are in the order
    rows: Int32
    feature: Int32
    below: Int32  # the levels on either side of a cut
    above: Int32
    child: Int32
    children: Int32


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
        splits=np.zeros(len(columns), Split.dtype),
        labels=np.zeros(rows, np.uint32),
        moved=np.zeros(rows, np.uint32),
    )
    nodes, order = np.zeros(2 * rows, Node.dtype), np.arange(rows, dtype=np.uint32)
    nodes["rows"][0] = rows
    features = _Features(blocks, gaps, np.array([column.ordered for column in columns]))
    labels = target.codes.astype(np.uint16)
    used = _grow(features, labels, by_ratio, min_leaf, max_depth, nodes, order, scratch)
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
def _branch(node: Node, level: int, gap: int, ordered: bool) -> int:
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
