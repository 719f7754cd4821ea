"""Bottom-up pruning: a node becomes a leaf where that costs no more than its best subtree.

The cost is C4.5's pessimistic error, or a description length (MDL). A limit on the leaves is met by
cost-complexity pruning, with the price of a leaf found by bisection.
"""

from itertools import pairwise

import numpy as np

from streamcode.info.tables import Array
from streamcode.info.trees.growing import LEAF
from streamcode.inputs.arrays import Floats

_CONFIDENCE = 0.25  # C4.5's default


def likely_errors(counts: Array) -> Floats:
    """C4.5's pessimistic count: each node's rows times an upper confidence limit on its error rate."""
    from scipy.special import betaincinv  # slow to import

    rows, right = counts.sum(axis=1, dtype=np.int64), counts.max(axis=1)
    distinct, places = np.unique(rows << 32 | right, return_inverse=True)
    rows, right = distinct >> 32, distinct & 0xFFFFFFFF
    return np.asarray(rows * betaincinv(rows - right + 1, right, 1 - _CONFIDENCE))[places]


def code_lengths(counts: Array) -> Floats:
    """The bits that each node's classes take in a code that learns their frequencies, and one for "leaf"."""
    from scipy.special import gammaln

    start = 1 / counts.shape[1]  # one imagined row, shared among the classes
    nats = gammaln(counts.sum(axis=1) + 1) - (gammaln(counts + start) - gammaln(start)).sum(axis=1)
    return np.asarray(nats / np.log(2) + 1)


def layers(nodes: Array) -> list[slice]:
    """The nodes of each depth below the root."""
    starts = [*(np.flatnonzero(np.diff(nodes["depth"])) + 1).tolist(), len(nodes)]
    return [slice(start, end) for start, end in pairwise(starts)]


def worthwhile(nodes: Array, leaf_costs: Floats, split_costs: Floats | float = 0.0) -> Array:
    """Which nodes stay splits in the cheapest tree."""
    splits = nodes["feature"] != LEAF
    below = np.zeros(len(nodes)) + split_costs
    for layer in [*reversed(layers(nodes)), slice(0, 1)]:
        splits[layer] &= below[layer] < leaf_costs[layer] - 1e-9
        if layer.start:
            np.add.at(below, nodes["parent"][layer], np.where(splits[layer], below[layer], leaf_costs[layer]))
    for layer in layers(nodes):
        splits[layer] &= splits[nodes["parent"][layer]]
    return np.asarray(splits)


def within_limit(nodes: Array, counts: Array, max_leaves: int) -> Array:
    """Which nodes stay splits at the lowest price for a leaf, in bits, that leaves at most `max_leaves`."""
    bits = code_lengths(counts)
    cheap, dear, splits = 0.0, float(bits[0]), nodes["feature"] != LEAF
    if 1 + (nodes["children"][splits] - 1).sum() <= max_leaves:
        return np.asarray(splits)
    for _ in range(40):
        price = (cheap + dear) / 2
        fits = 1 + (nodes["children"][worthwhile(nodes, bits + price)] - 1).sum() <= max_leaves
        cheap, dear = (cheap, price) if fits else (price, dear)
    return worthwhile(nodes, bits + dear)


def pruned(nodes: Array, counts: Array, splits: Array) -> tuple[Array, Array]:
    """Keep the root and the children of `splits`, with their counts."""
    kept = np.append(True, splits[nodes["parent"][1:]])
    places = np.cumsum(kept) - 1
    nodes = nodes[kept]
    nodes["parent"], nodes["child"] = places[nodes["parent"]], places[nodes["child"]]
    nodes["feature"][~splits[kept]], nodes["children"][~splits[kept]] = LEAF, 0
    return nodes, counts[kept]
