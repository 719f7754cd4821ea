"""Learning a set and its rules from some rows, and trying them on the others."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamcode.info.columns import Column
from streamcode.info.measures import Floats
from streamcode.info.selection.joint import Selection
from streamcode.info.tables import Array, take_rows
from streamcode.info.trees.rules import Condition
from streamcode.info.trees.tree import Tree

_FOLDS = 10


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


Findings = tuple[Selection, Tree, list[ScoredRule], HeldOut]


class _Trial(NamedTuple):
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
        trial, numbers = self._try(tree, unseen), tree.rule_numbers(take_rows(self.features, unseen))
        rules = tree.rules()
        met, right, bits = (
            np.bincount(numbers + 1, weights, len(rules) + 1)[1:].tolist()
            for weights in (None, trial.right, trial.bits)
        )
        scored = [
            ScoredRule(
                rule.premise,
                **vars(rule),
                held_out_rows=n,
                held_out_accuracy=r / n if n else None,
                held_out_bits=b / n if n else None,
            )
            for rule, n, r, b in zip(rules, met, right, bits, strict=True)
        ]
        persistence = None if before is None else float(np.mean((before == self.classes.codes)[unseen]))
        return selection, tree, scored, trial.summary("latest" if self.in_time else "random", persistence)

    def cross_validated(self) -> Findings:
        """Learn from every row, and judge the method by holding out each tenth of them in turn."""
        rows = np.arange(len(self.classes.codes))
        dealt = self._shuffled_by_class(rows)
        folds = [dealt[fold::_FOLDS] for fold in range(min(_FOLDS, len(rows)))]
        trials = [self._try(self._learn(np.setdiff1d(rows, fold))[1], fold) for fold in folds]
        selection, tree = self._learn(rows)
        rules = [ScoredRule(rule.premise, **vars(rule)) for rule in tree.rules()]
        return selection, tree, rules, _Trial(*map(np.concatenate, zip(*trials, strict=True))).summary("each")

    def _learn(self, rows: Array) -> tuple[Selection, Tree]:
        """Build the rules on the chosen set, unless all the features do clearly better on a part of `rows`.

        A chosen feature must help across the table, whereas a tree can use one in a single branch.
        """
        selection = self._run(self.select, list(self.features), rows)
        names = selection.names or list(self.features)
        if len(names) < len(self.features):
            seen, unseen = self._split(rows, 0.25)
            chosen, every = (
                self._try(self._run(self.grow, some, seen), unseen).bits
                for some in (names, list(self.features))
            )
            if (lead := every - chosen).mean() > lead.std() / math.sqrt(len(lead)):
                names = list(self.features)
        return selection, self._run(self.grow, names, rows)

    def _run(self, method: Callable[..., Any], names: list[Any], rows: Array) -> Any:
        features = {name: self.features[name][rows] for name in names}
        return method(features, self.classes.take(rows), categorical=self.categorical & set(names))

    def _try(self, tree: Tree, rows: Array) -> _Trial:
        truth, chances = self.classes.codes[rows], tree.probabilities(take_rows(self.features, rows))
        prior_bits = -np.log2(tree.prior[truth])
        bits = np.log2(chances[np.arange(len(rows)), truth]) + prior_bits
        return _Trial(chances.argmax(axis=1) == truth, tree.prior.argmax() == truth, bits, prior_bits)

    def _split(self, rows: Array, share: float) -> tuple[Array, Array]:
        """Part the rows into those to learn from and the latest, or an equal share of every class."""
        count = max(1, round(share * len(rows)))
        if self.in_time:
            return rows[:-count], rows[-count:]
        dealt, picks = (
            self._shuffled_by_class(rows),
            ((np.arange(count) + 0.5) * len(rows) / count).astype(int),
        )
        return np.sort(np.delete(dealt, picks)), np.sort(dealt[picks])

    def _shuffled_by_class(self, rows: Array) -> Array:
        shuffled = np.random.default_rng(0).permutation(rows)
        return shuffled[np.argsort(self.classes.codes[shuffled], kind="stable")]
