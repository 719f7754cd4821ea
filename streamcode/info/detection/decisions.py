"""Bayes decision rules: judging a class x_i from an observation z, by least loss or by most information.

In every matrix a row is a true class i, and a column a judgement j or an observation z. With two
classes, 0 is negative and 1 positive.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError, OptionError
from streamcode.info.columns import labelled
from streamcode.info.measures import (
    as_distribution,
    as_numbers,
    as_probabilities,
    entropy_of_counts,
    log_ratio,
    mutual_information,
    pointwise_information,
)
from streamcode.info.samples import distribution
from streamcode.info.tables import Array
from streamcode.inputs.arrays import Floats

_MAX_ROUNDS = 1000


@dataclass(frozen=True)
class Detector:
    """The judgement for each observation, P(judgement | class), the I_ij that follow, and their mean."""

    judgements: Array
    confusion: Floats
    information: Floats
    bits: float
    error: float
    rounds: int = 0

    @property
    def sensitivity(self) -> float:
        return float(self.confusion[1, 1])

    @property
    def specificity(self) -> float:
        return float(self.confusion[0, 0])


def information_from_confusion(prior: ArrayLike, confusion: ArrayLike) -> Floats:
    """I_ij = log T(A_j|x_i) / T(A_j), from how far each judgement is true of each class (0 to 1).

    Args:
        prior: The probability of each class.
        confusion: T(A_j|x_i), with a row for each class.

    >>> information_from_confusion([0.5, 0.5], [[1, 0], [1, 1]]).tolist()
    [[0.0, -inf], [0.0, 1.0]]
    """
    truth = as_probabilities(confusion, "the confusion probabilities", 2)
    return log_ratio(truth, _prior(prior, truth, "the confusion probabilities") @ truth)


def information_from_records(classes: Any, judgements: Any) -> Floats:
    """I_ij = log P(x_i|y_j) / P(x_i), from past cases. Rows and columns are the sorted values seen.

    Args:
        classes: The true class of each case.
        judgements: What each case was judged to be.
    """
    table, truth = labelled({"judgements": judgements}, classes, categorical=True)
    table, said = labelled({"classes": truth.codes}, table["judgements"], categorical=True)
    levels = max(2, truth.gap, said.gap)
    return pointwise_information(distribution(table["classes"], said.codes, bins=levels))


def ratio_threshold(
    prior: ArrayLike, *, losses: ArrayLike | None = None, information: ArrayLike | None = None
) -> float:
    """For two classes, the likelihood ratio p(z|x_1) / p(z|x_0) above which to say positive.

    Args:
        prior: The probability of each class.
        losses: c_ij, the loss of judgement j when the class is i.
        information: I_ij, in place of losses. With neither, every error costs the same.

    >>> ratio_threshold([0.8, 0.2], losses=[[0, 1], [2, 0]])
    2.0
    """
    p = as_distribution(prior, "the prior", 1)
    worth = _worth(len(p), losses, information)
    if worth.shape != (2, 2):
        raise DataError("a threshold needs two classes and two judgements; `detect` takes more")
    if not (worth[0, 0] > worth[0, 1] and worth[1, 1] > worth[1, 0]):
        raise DataError("there is no threshold unless each right judgement is worth more than the wrong one")
    if np.isinf(worth).sum() > 1:
        raise DataError("there is no threshold when both mistakes are infinitely bad")
    with np.errstate(divide="ignore"):
        return float(p[0] * (worth[0, 0] - worth[0, 1]) / (p[1] * (worth[1, 1] - worth[1, 0])))


def detect(
    prior: ArrayLike,
    likelihoods: ArrayLike,
    *,
    losses: ArrayLike | None = None,
    information: ArrayLike | None = None,
) -> Detector:
    """Judge each observation by least mean `losses` c_ij, most `information` I_ij, or else least error.

    Args:
        prior: The probability of each class.
        likelihoods: P(z | class), with a row for each class and a column for each observation.
        losses: c_ij, the loss of judgement j when the class is i. There may be more judgements than
            classes, such as "unsure".
        information: I_ij, in place of losses.
    """
    joint = _joint(prior, likelihoods)
    worth = _worth(len(joint), losses, information)
    return _detector(joint, _best(joint, worth), worth.shape[1])


def iterate_detection(prior: ArrayLike, likelihoods: ArrayLike, start: ArrayLike | None = None) -> Detector:
    """Take I_ij from the judgements, judge again by those, and repeat until nothing moves.

    No round loses information, so this ends at a maximum, though perhaps a local one. `start` gives a
    first judgement for each observation, such as `z > 50`. Without it, the class of greatest likelihood
    is the start, and single observations are also moved, as the iteration can stall on a coarse grid.

    Args:
        prior: The probability of each class.
        likelihoods: P(z | class), with a row for each class and a column for each observation.
        start: A class for each observation.
    """
    joint = _joint(prior, likelihoods)
    first = np.argmax(likelihoods, axis=0) if start is None else as_numbers(start, "start", 1)
    if first.shape != joint.shape[1:] or not np.isin(first, np.arange(len(joint))).all():
        raise DataError(f"start must give a class from 0 to {len(joint) - 1} for each of the observations")
    if start is not None and len(np.unique(first)) < 2:
        raise DataError("start judges every observation alike, which leaves no information to improve on")
    detector = _detector(joint, first.astype(np.int64), len(joint))
    for rounds in range(1, _MAX_ROUNDS + 1):
        before = detector.judgements
        after = _best(joint, detector.information)
        if start is None and np.array_equal(before, after):
            after = _best_single_move(joint, before)
        detector = _detector(joint, after, len(joint), rounds)
        if np.array_equal(before, after):
            break
    return detector


def estimate(values: ArrayLike, prior: ArrayLike, likelihood: ArrayLike, width: float) -> float:
    """Detection among many classes on a line: the y for which "x is about y" carries most information.

    `likelihood` is p(z | x) for the z observed, at each of `values`, on any scale. The statement is a
    Gaussian hill of this `width`. As it narrows, or the prior flattens, y nears the posterior mean;
    otherwise y lies further from what the prior expects, since a rarer statement tells more.

    Args:
        values: The values that x can take.
        prior: The probability of each.
        likelihood: p(z | x) at each.
        width: The hill's standard deviation, in the units of the values.
    """
    x, weights = as_numbers(values, "the values", 1), as_numbers(likelihood, "the likelihood", 1)
    p = _prior(prior, x, "the values")
    if not 0 < width < np.inf:
        raise OptionError(f"width must be a positive number, not {width!r}")
    if weights.shape != x.shape or weights.min() < 0 or not 0 < p @ weights < np.inf:
        raise DataError(
            "the likelihood needs a number of 0 or more for each value, and one that the prior allows"
        )
    if not np.isfinite(x).all():
        raise DataError("the values must be finite")
    posterior, x_allowed, log_p = p * weights / (p @ weights), x[p > 0], np.log(p[p > 0])
    # The mean of log T is a parabola about the posterior mean; logs keep far hills from underflowing.
    logical = [np.logaddexp.reduce(log_p - (x_allowed - y) ** 2 / (2 * width**2)) for y in x]
    return float(x[np.argmax(-((x - posterior @ x) ** 2) / (2 * width**2) - logical)])


def _prior(prior: ArrayLike, table: Floats, what: str) -> Floats:
    p = as_distribution(prior, "the prior", 1)
    if len(p) != len(table):
        raise DataError(f"the prior has {len(p)} classes, but {what} have {len(table)}")
    return p


def _joint(prior: ArrayLike, likelihoods: ArrayLike) -> Floats:
    table = as_distribution(likelihoods, "the likelihoods", 2, by_row=True)
    if len(table) < 2:
        raise DataError("detection needs at least two classes")
    return _prior(prior, table, "the likelihoods")[:, None] * table


def _worth(classes: int, losses: ArrayLike | None, information: ArrayLike | None) -> Floats:
    if losses is not None and information is not None:
        raise OptionError("give losses or information, not both")
    if losses is not None:
        worth = -as_numbers(losses, "the losses", 2)
    else:
        worth = np.eye(classes) if information is None else as_numbers(information, "the information", 2)
    if len(worth) != classes or worth.shape[1] < classes:
        raise DataError(f"losses or information need a row and a column for each of the {classes} classes")
    if np.isposinf(worth).any():
        raise DataError("a judgement may be infinitely bad, but not infinitely good")
    return worth


def _best(joint: Floats, worth: Floats) -> Array:
    """For each observation, the best of the judgements least likely to be infinitely wrong."""
    fatal = np.isinf(worth)
    risks, means = fatal.T @ joint, np.where(fatal, 0, worth).T @ joint
    return np.asarray(np.where(risks == risks.min(axis=0), means, -np.inf).argmax(axis=0))


def _best_single_move(joint: Floats, judgements: Array) -> Array:
    """Judge one observation otherwise, if that gains information."""

    def bits(weights: Floats) -> Floats:
        return np.asarray(weights.sum(axis=0) * entropy_of_counts(weights, axis=0))

    table = _table(joint, judgements, len(joint))
    freed = bits(table)[judgements] - bits(np.maximum(0, table[:, judgements] - joint))
    gains = np.array([freed + bits(said) - bits(said[:, None] + joint) for said in table.T])
    gains[judgements, np.arange(len(judgements))] = 0
    judgement, observation = np.unravel_index(gains.argmax(), gains.shape)
    return np.where((np.arange(len(judgements)) == observation) & (gains.max() > 1e-9), judgement, judgements)


def _table(joint: Floats, judgements: Array, choices: int) -> Floats:
    return np.array([np.bincount(judgements, weights, choices) for weights in joint], np.float64)


def _detector(joint: Floats, judgements: Array, choices: int, rounds: int = 0) -> Detector:
    table = _table(joint, judgements, choices)
    confusion = table / np.maximum(table.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    error = max(0.0, 1 - float(np.trace(table)))
    information, bits = pointwise_information(table), mutual_information(table)
    return Detector(judgements, confusion, information, bits, error, rounds)
