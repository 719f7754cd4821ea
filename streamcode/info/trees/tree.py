"""A grown decision tree: its predictions, the rules that it amounts to, and how they print."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamcode.errors import DataError
from streamcode.info.columns import encode
from streamcode.info.tables import Array, Features, as_table, require_columns, spell
from streamcode.info.trees.growing import ABOVE, BELOW, GAP, LEAF, MAX_LEVELS
from streamcode.info.trees.pruning import layers
from streamcode.inputs.arrays import Floats
from streamcode.kernels.jit import kernel

_LISTED = 8
_UNKNOWN = -2.0  # a category that no branch stands for


@dataclass(frozen=True)
class Condition:
    """A feature is `among` some categories, is `missing`, or is `above` one bound and `at_most` another."""

    feature: Any
    among: tuple[Any, ...] | None = None
    above: float | None = None
    at_most: float | None = None
    missing: bool = False

    def narrowed(self, later: "Condition") -> "Condition":
        """Both this and a condition on the same feature from further down the tree."""
        if self.among and later.among:
            return replace(self, among=tuple(value for value in later.among if value in self.among))
        return replace(self, **{key: value for key, value in vars(later).items() if value is not None})

    def __str__(self) -> str:
        if self.among and len(self.among) == 1:
            return f"{self.feature} = {spell(self.among[0])}"
        if self.among:
            more = f" and {len(self.among) - _LISTED} more" if len(self.among) > _LISTED else ""
            return f"{self.feature} in {{{', '.join(map(spell, self.among[:_LISTED]))}{more}}}"
        if self.at_most is not None:
            lower = "" if self.above is None else f"{spell(self.above)} < "
            return f"{lower}{self.feature} <= {spell(self.at_most)}"
        if self.above is not None:
            return f"{self.feature} > {spell(self.above)}"
        return f"{self.feature} is {'missing' if self.missing else 'known'}"


@dataclass(frozen=True)
class Rule:
    """The path to one leaf, the `rows` that took it while the tree grew, and how many it had `right`."""

    conditions: tuple[Condition, ...]
    label: Any
    rows: int
    right: int

    @property
    def premise(self) -> str:
        return " and ".join(map(str, self.conditions)) or "always"

    def __str__(self) -> str:
        verdict = f"{spell(self.label)} ({self.right:,} of {self.rows:,})"
        return f"if {self.premise} then {verdict}" if self.conditions else f"always {verdict}"


class Tree:
    """A decision tree, made by `grow_tree`. Printing it shows its branches.

    A row that has no branch at some split (a new category, or a gap where none had been seen) goes down
    them all, weighted by their rows, as in C4.5.
    """

    def __init__(
        self,
        names: list[Any],
        categories: list[list[Any] | None],
        classes: Array,
        nodes: Array,
        cuts: Floats,
        counts: Array,
    ) -> None:
        self.classes = classes
        self._names, self._categories = names, categories
        self._nodes, self._cuts, self._counts = nodes, cuts, counts
        # Each node borrows one row's worth from its parent, so that no class is ever called impossible.
        self.prior: Floats = (counts[0] + 1 / len(classes)) / (counts[0].sum() + 1)
        self._chances = np.tile(self.prior, (len(nodes), 1))
        for layer in layers(nodes):
            borrowed = self._chances[nodes["parent"][layer]]
            smoothed = (counts[layer] + borrowed) / (nodes["rows"][layer, None] + 1)
            self._chances[layer] = np.maximum(smoothed, np.finfo(np.float64).tiny)

    @property
    def features(self) -> list[Any]:
        """The names of the features that it asks about, from the root down."""
        return [self._names[at] for at in dict.fromkeys(self._nodes["feature"].tolist()) if at != LEAF]

    def probabilities(self, features: Features) -> Floats:
        """The probability of each of `classes` for each row."""
        return self._descend(features)[0]

    def predict(self, features: Features) -> Array:
        """The likeliest class for each row."""
        return np.asarray(self.classes[self.probabilities(features).argmax(axis=1)])

    def rule_numbers(self, features: Features) -> Array:
        """The position in `rules()` of the rule that each row meets, or -1 if it meets none."""
        numbers = np.full(len(self._nodes) + 1, -1)
        leaves = [at for at, _ in self._walk() if self._nodes[at]["feature"] == LEAF]
        numbers[leaves] = np.arange(len(leaves))
        return np.asarray(numbers[self._descend(features)[1]])

    def rules(self) -> list[Rule]:
        """One rule for each leaf, with all that its path asks of a feature joined in one condition."""
        return [self._rule(at, path) for at, path in self._walk() if self._nodes[at]["feature"] == LEAF]

    def __str__(self) -> str:
        lines = []
        for at, path in self._walk():
            line = "|   " * (len(path) - 1) + (str(path[-1]) if path else "always")
            if self._nodes[at]["feature"] == LEAF:
                lines.append(f"{line}: {str(self._rule(at, ())).removeprefix('always ')}")
            elif path:
                lines.append(line)
        return "\n".join(lines)

    def _rule(self, at: int, path: tuple[Condition, ...]) -> Rule:
        merged: dict[Any, Condition] = {}
        for step in path:
            merged[step.feature] = merged.get(step.feature, step).narrowed(step)
        best = int(self._chances[at].argmax())
        counts = self._counts[at]
        return Rule(tuple(merged.values()), self.classes.item(best), int(counts.sum()), int(counts[best]))

    def _walk(self) -> Iterator[tuple[int, tuple[Condition, ...]]]:
        """Each node and the path to it, depth first, with gaps after their siblings."""
        waiting: list[tuple[int, tuple[Condition, ...]]] = [(0, ())]
        while waiting:
            at, path = waiting.pop()
            yield at, path
            first, count = int(self._nodes[at]["child"]), int(self._nodes[at]["children"])
            children = sorted(range(first, first + count), key=lambda c: self._nodes[c]["branch"] == GAP)
            waiting += [(child, (*path, self._condition(at, child))) for child in reversed(children)]

    def _condition(self, parent: int, child: int) -> Condition:
        feature, branch = self._nodes[parent]["feature"], self._nodes[child]["branch"]
        name, categories, cut = self._names[feature], self._categories[feature], float(self._cuts[parent])
        if branch == GAP:
            return Condition(name, missing=True)
        if categories is not None and math.isnan(cut):
            return Condition(name, among=(categories[branch],))
        if categories is not None and cut < math.inf:
            side = [value for at, value in enumerate(categories) if (at > cut) == (branch == ABOVE)]
            return Condition(name, among=tuple(sorted(side, key=lambda v: (len(spell(v)), spell(v)))))
        if branch == ABOVE:
            return Condition(name, above=cut)
        return Condition(name, at_most=cut if cut < math.inf else None)

    def _descend(self, features: Features) -> tuple[Floats, Array]:
        table = as_table(features)
        require_columns(self.features, table)
        rows, nodes = len(next(iter(table.values()))), self._nodes.copy()
        splits = nodes["feature"] != LEAF
        used, nodes["feature"][splits] = np.unique(nodes["feature"][splits], return_inverse=True)
        values = np.empty((len(used), rows))
        for place, feature in enumerate(used):
            values[place] = self._read(feature, table[self._names[feature]])
        chances, leaves = np.zeros((rows, len(self.classes))), np.full(rows, -1)
        coded = np.array([self._categories[feature] is not None for feature in used], bool)
        _descend(nodes, self._cuts, self._chances, values, coded, chances, leaves)
        return chances, leaves

    def _read(self, feature: int, values: Array) -> Array:
        """A feature's numbers, or the levels of its categories; NaN for gaps."""
        categories = self._categories[feature]
        if categories is None:
            if values.dtype.kind not in "biuf":
                raise DataError(
                    f"column {self._names[feature]!r} held numbers when the tree grew, but not now"
                )
            return values
        column, levels = encode(values, categorical=True), {value: at for at, value in enumerate(categories)}
        unknown = np.nan if len(categories) == MAX_LEVELS else _UNKNOWN
        return np.array([*(levels.get(value, unknown) for value in column.labels[:-1]), np.nan])[column.codes]


@kernel
def _descend(
    nodes: Array, cuts: Array, chances: Array, values: Array, coded: Array, out: Array, leaves: Array
) -> None:
    waiting, weights = np.zeros(len(nodes), np.int64), np.zeros(len(nodes))
    for row in range(len(out)):
        waiting[0], weights[0], pending, divided = 0, 1.0, 1, False
        while pending:
            pending -= 1
            at, weight = waiting[pending], weights[pending]
            node = nodes[at]
            if node.feature == LEAF:
                leaves[row] = -1 if divided else at
                for label in range(out.shape[1]):
                    out[row, label] += weight * chances[at, label]
                continue
            value = values[node.feature, row]
            unknown = coded[node.feature] and value == _UNKNOWN
            branch = value if unknown or math.isnan(cuts[at]) else ABOVE if value > cuts[at] else BELOW
            branch = GAP if math.isnan(value) else branch
            first, last = node.child, node.child + node.children
            for child in range(first, last):
                if nodes[child].branch == branch:
                    waiting[pending], weights[pending] = child, weight
                    pending += 1
                    break
            else:
                divided = True
                for child in range(first, last):
                    waiting[pending], weights[pending] = child, weight * nodes[child].rows / node.rows
                    pending += 1
