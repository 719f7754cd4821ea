"""Where to set an alarm on a score: one sweep of the ROC curve, by information, error and loss.

A second cut is added if it saves more bits over all the rows than it takes to say where it lies (the minimum
description length principle), since one can always be fitted to noise.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.info.columns import Column, labelled, require_classes
from streamcode.info.detection.two_sided import Interval, Intervals
from streamcode.info.measures import entropy_of_counts
from streamcode.info.tables import Array, spell
from streamcode.inputs.arrays import Floats

_POSITIVE_WORDS = {"1", "true", "t", "yes", "y", "positive", "pos"}


@dataclass(frozen=True)
class Threshold:
    """An alarm and its record: `bits` of information about the outcome, and mean `loss`, for each row.

    It rings for scores strictly "above" or "below" `threshold`, or "between" or "outside" that and `upper`.
    """

    criterion: str
    threshold: float
    sensitivity: float
    specificity: float
    precision: float
    error: float
    bits: float
    loss: float | None
    direction: str
    upper: float | None = None


@dataclass(frozen=True)
class Sweep:
    """The record of every single threshold, from the one that always alarms to the one that never does."""

    thresholds: Floats
    sensitivity: Floats
    specificity: Floats
    bits: Floats
    direction: str


@dataclass(frozen=True)
class Thresholds:
    """The best alarm by each criterion. `direction` is that of the one with the most information."""

    positive: Any
    direction: str
    rows: float
    base_rate: float
    entropy: float
    best: dict[str, Threshold]
    sweep: Sweep

    def alarm(self, criterion: str, score: str) -> str:
        """The best alarm by a `criterion`, in words, for a score that is named `score`."""
        best = self.best[criterion]
        threshold = best.threshold
        if best.upper is not None:
            low, high = spell(threshold), spell(best.upper)
            return (
                f"{low} < {score} < {high}" if best.direction == "between" else f"{score} < {low} or > {high}"
            )
        if math.isinf(threshold):
            return "always"
        if threshold == self.sweep.thresholds[-1]:
            return "never"
        return f"{score} {'>' if best.direction == 'above' else '<'} {spell(threshold)}"


def find_thresholds(
    scores: Any,
    outcomes: Any,
    *,
    positive: Any = None,
    miss_loss: float | None = None,
    false_alarm_loss: float | None = None,
    weights: Any = None,
) -> Thresholds:
    """Find the best alarm of one or two cuts by "information", by "error" and, given a loss, by "loss".

    Args:
        scores: A number for each row. Rows that lack a score or an outcome are left out.
        outcomes: What happened in each row.
        positive: The outcome to detect: by default the one spelled 1, true or yes, or else the rarer of
            two.
        miss_loss, false_alarm_loss: What each mistake costs. If one is given, the other is 1.
        weights: How many cases each row stands for.

    >>> find_thresholds([1, 2, 3, 4], [0, 0, 1, 1]).best["information"].threshold
    2.0
    """
    for name, loss in {"a miss": miss_loss, "a false alarm": false_alarm_loss}.items():
        if loss is not None and not 0 < loss < math.inf:
            raise OptionError(f"the loss for {name} must be a positive number, not {loss!r}")
    values, counts, classes = _records(scores, outcomes, weights)
    level = _positive_level(classes, np.bincount(classes.codes, counts, classes.gap), positive)
    distinct, places = np.unique(values, return_inverse=True)
    happened = classes.codes == level
    events, others = np.bincount(places, counts * happened), np.bincount(places, counts * ~happened)
    if not events.any() or not others.any():
        raise DataError("the outcome is constant in the rows that have a score, so nothing can tell about it")
    if len(distinct) == 1:
        raise DataError(f"the score is constant (always {spell(distinct[0])}), so no threshold can divide it")
    above, intervals, rising = (
        _points_up(events, others),
        Intervals(events.astype(float), others.astype(float)),
        distinct,
    )
    direction = "above" if above else "below"
    if not above:
        distinct, events, others = distinct[::-1], events[::-1], others[::-1]
    cuts = np.append(-np.inf if above else np.inf, distinct)
    misses, rejections = (np.append(0, np.cumsum(side)) for side in (events, others))
    hits, false_alarms = misses[-1] - misses, rejections[-1] - rejections
    rows, entropy = misses[-1] + rejections[-1], float(entropy_of_counts([misses[-1], rejections[-1]]))
    sides = (hits, false_alarms), (misses, rejections)
    left = sum((a + b) * entropy_of_counts([a, b], axis=0) for a, b in sides)
    sweep = Sweep(
        cuts, hits / misses[-1], rejections / rejections[-1], np.maximum(0, entropy - left / rows), direction
    )
    # A cut that alarms on the wrong side tells as much, but is no alarm.
    useful = sweep.sensitivity + sweep.specificity >= 1
    costs = {"information": -sweep.bits * useful, "error": (misses + false_alarms) / rows}
    if miss_loss or false_alarm_loss:
        costs["loss"] = (misses * (miss_loss or 1) + false_alarms * (false_alarm_loss or 1)) / rows

    def best(criterion: str) -> Threshold:
        cost = costs[criterion]
        tied = np.flatnonzero(np.isclose(cost, cost.min(), rtol=1e-12, atol=0))
        at = int(tied[sweep.bits[tied].argmax()])
        alarms = hits.item(at) + false_alarms.item(at)
        return Threshold(
            criterion=criterion,
            threshold=cuts.item(at),
            sensitivity=sweep.sensitivity.item(at),
            specificity=sweep.specificity.item(at),
            precision=hits.item(at) / alarms if alarms else math.nan,
            error=costs["error"].item(at),
            bits=sweep.bits.item(at),
            loss=costs["loss"].item(at) if "loss" in costs else None,
            direction=direction,
        )

    chosen = {criterion: best(criterion) for criterion in costs}
    if rule := intervals.most_informative(sweep.bits.max() + math.log2(len(distinct)) / rows):
        losses = (miss_loss or 1, false_alarm_loss or 1) if "loss" in costs else None
        rules = {"information": rule, "error": intervals.cheapest(1, 1)}
        rules |= {"loss": intervals.cheapest(*losses)} if losses else {}
        for criterion, each in rules.items():
            if 0 < each.start < each.stop < len(rising):
                found = _two_sided(criterion, each, intervals, rising, losses)
                if each is rule or getattr(found, criterion) < getattr(chosen[criterion], criterion):
                    chosen[criterion] = found
    direction, rate = chosen["information"].direction, float(misses[-1] / rows)
    return Thresholds(classes.labels[level], direction, float(rows), rate, entropy, chosen, sweep)


def _two_sided(
    criterion: str, rule: Interval, intervals: Intervals, scores: Floats, losses: tuple[float, float] | None
) -> Threshold:
    events, others = intervals.totals.tolist()
    mistakes, wider = (
        np.array([events - rule.hits, rule.false_alarms]) / (events + others),
        rule.direction == "between",
    )
    return Threshold(
        criterion=criterion,
        threshold=scores.item(rule.start - wider),
        sensitivity=rule.hits / events,
        specificity=1 - rule.false_alarms / others,
        precision=rule.hits / (rule.hits + rule.false_alarms),
        error=float(mistakes.sum()),
        bits=intervals.bits(rule.hits, rule.false_alarms),
        loss=None if losses is None else float(mistakes @ losses),
        direction=rule.direction,
        upper=scores.item(rule.stop - 1 + wider),
    )


def _records(scores: Any, outcomes: Any, weights: Any) -> tuple[Array, Array, Column]:
    columns = {"score": scores} | ({} if weights is None else {"weight": weights})
    table, classes = labelled(columns, outcomes, categorical=True, what="the outcome")
    for name, values in table.items():
        if values.dtype.kind not in "biuf":
            raise DataError(f"each {name} must be a number")
    values = table["score"].astype(np.float64)
    counts = table.get("weight", np.ones(len(values))).astype(np.float64)
    known = ~np.isnan(values)
    if not known.any():
        raise DataError("no row has both a score and an outcome")
    if not (np.isfinite(counts[known]).all() and counts[known].min() >= 0):
        raise DataError("each weight must be a finite number of 0 or more")
    if np.isinf(values).any():
        raise DataError("a score is infinite; scores must be finite numbers")
    return values[known], counts[known], classes.take(known)


def _positive_level(classes: Column, sizes: Array, positive: Any) -> int:
    labels = classes.labels[:-1]
    listed = ", ".join(map(spell, labels[:8])) + (", ..." if len(labels) > 8 else "")
    if len(labels) == 1:
        require_classes(classes, "the outcome")
    if positive is not None:
        alike = [at for at, label in enumerate(labels) if spell(label).lower() == spell(positive).lower()]
        if positive in labels or len(alike) == 1:
            return labels.index(positive) if positive in labels else alike[0]
        raise OptionError(f"the outcome is never {positive!r}; its values are {listed}")
    if len(labels) > 2:
        raise DataError(f"the outcome has {len(labels):,} values ({listed}), not two; say which is positive")
    named = [level for level, label in enumerate(labels) if spell(label).lower() in _POSITIVE_WORDS]
    # Between 1 and 2, the 1 says nothing of which is the event.
    return named[0] if named and 2 not in labels else int(sizes[1] <= sizes[0])


def _points_up(events: Array, others: Array) -> bool:
    """Whether an event tends to outscore a non-event: the area under the ROC curve is at least a half."""
    return bool(events @ (np.cumsum(others) - others / 2) >= events.sum() * others.sum() / 2)
