"""Generalized information (Chenguang Lu, 1999) on a finite set of outcomes, in bits.

A statement A has a truth function T(A|x) between 0 and 1, and Q(x) is the prior. The last axis of every
argument runs over the outcomes x, so a table of truth functions, one a row, is a vocabulary.

The functions share their parameters:
    truth: T(A|x) for one statement, or a row for each of several.
    prior: Q(x), which sums to 1.
    probabilities: A forecast P(x), or a row for each of several.
    joint: Counts, with a row for each statement and a column for each outcome.
"""

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError
from streamcode.inputs.arrays import Floats, Rows, floats, quietly, refuse


def logical_probability(truth: ArrayLike, prior: ArrayLike) -> Floats:
    """T(A) = sum of Q(x) T(A|x): how true the statement is on average."""
    truth, prior = _checked(truth, prior)
    return np.asarray(truth @ prior)[()]


def posterior(truth: ArrayLike, prior: ArrayLike) -> Floats:
    """Q(x|A) = Q(x) T(A|x) / T(A): what the statement says about x."""
    return floats(prior, "the prior") * _ratio(truth, prior)


def statement_information(truth: ArrayLike, prior: ArrayLike) -> Floats:
    """I(x;A) = log2 T(A|x) / T(A), for every x."""
    with quietly():
        return np.log2(_ratio(truth, prior))


def generalized_conditional_entropy(truth: ArrayLike, prior: ArrayLike, joint: ArrayLike) -> float:
    """The mean of -log2 Q(x|A). joint[j, x] counts how often statement j was made and x happened."""
    with quietly():
        return -_mean(np.log2(posterior(truth, prior)), joint)


def generalized_mutual_information(truth: ArrayLike, prior: ArrayLike, joint: ArrayLike) -> float:
    """The mean of I(x;A). joint[j, x] counts how often statement j was made and x happened."""
    return _mean(statement_information(truth, prior), joint)


def expected_information(truth: ArrayLike, prior: ArrayLike, probabilities: ArrayLike) -> Floats:
    """The sum of P(x) I(x;A) for each statement, and for each row of probabilities."""
    bits = np.atleast_2d(statement_information(truth, prior))
    chances = _distribution(probabilities, "the probabilities", bits.shape[1])[..., None, :]
    return np.asarray((chances * np.where(chances > 0, bits, 0)).sum(axis=-1))


def best_statement(truth: ArrayLike, prior: ArrayLike, probabilities: ArrayLike) -> Rows:
    """The number of the most informative statement for a forecast, or label for a pattern's classes."""
    return np.asarray(expected_information(truth, prior, probabilities).argmax(axis=-1))[()]


def best_truth(probabilities: ArrayLike, prior: ArrayLike) -> Floats:
    """The truth function that earns most from a forecast: P(x) / Q(x), scaled to a peak of 1."""
    prior = _distribution(prior, "the prior")
    chances = _distribution(probabilities, "the probabilities", prior.shape[-1])
    refuse(np.atleast_2d((chances > 0) & (prior == 0)), "the prior rules out what the forecast allows")
    ratio = chances / np.where(prior > 0, prior, 1)
    return np.asarray(ratio / ratio.max(axis=-1, keepdims=True))


def _ratio(truth: ArrayLike, prior: ArrayLike) -> Floats:
    truth, prior = _checked(truth, prior)
    logical = np.asarray(truth @ prior)[..., None]
    refuse(np.atleast_2d(logical == 0), "the statement is false of all that the prior allows")
    return np.asarray(truth / logical)


def _mean(bits: Floats, joint: ArrayLike) -> float:
    counts = floats(joint, "the joint counts")
    if counts.shape != bits.shape or not (np.all(counts >= 0) and 0 < counts.sum() < np.inf):
        raise DataError(
            f"the joint counts must have the shape {bits.shape}, with some above 0 and none below"
        )
    return float(np.average(bits[counts > 0], weights=counts[counts > 0]))


def _checked(truth: ArrayLike, prior: ArrayLike) -> tuple[Floats, Floats]:
    truth, prior = floats(truth, "truth values"), _distribution(prior, "the prior")
    if prior.ndim != 1 or truth.ndim not in (1, 2) or truth.shape[-1] != len(prior):
        raise DataError(
            f"truth values of the shape {truth.shape} do not fit a prior of the shape {prior.shape}"
        )
    refuse(np.atleast_2d(~((truth >= 0) & (truth <= 1))), "a truth value is not between 0 and 1")
    return truth, prior


def _distribution(values: ArrayLike, what: str, size: int | None = None) -> Floats:
    chances = floats(values, what)
    if chances.ndim not in (1, 2) or size not in (None, chances.shape[-1]):
        raise DataError(f"{what} must have one number for each outcome, not the shape {chances.shape}")
    rows = np.atleast_2d(chances)
    refuse(rows < 0, f"{what} cannot be negative")
    refuse(~(np.abs(rows.sum(axis=1) - 1) <= 1e-6), f"{what} must sum to 1")
    return chances
