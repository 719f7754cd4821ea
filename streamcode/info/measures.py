"""Shannon's measures of distributions that are given as probabilities. All are in bits.

`p` and `q` are arrays, mappings or pandas series that sum to 1. `joint` is an array that sums to 1, with an
axis for each variable.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError
from streamcode.inputs.arrays import Floats, floats, is_gap

Distribution = ArrayLike | Mapping[Any, float]

_TOLERANCE = 1e-6  # lets through probabilities that were stored as float32


def as_numbers(values: ArrayLike | Mapping[Any, float], what: str, dimensions: int | None = None) -> Floats:
    """Read an array of floats, or say why it is not one."""
    array = floats(list(values.values()) if isinstance(values, Mapping) else values, what)
    if dimensions is not None and array.ndim != dimensions:
        raise DataError(f"{what} must be a {dimensions}-D array, not {array.ndim}-D")
    if array.size == 0:
        raise DataError(f"{what} must not be empty")
    if np.isnan(array).any():
        raise DataError(f"{what} must not hold NaN")
    return array


def as_probabilities(values: ArrayLike, what: str, dimensions: int | None = None) -> Floats:
    """Read numbers that each lie between 0 and 1."""
    array = as_numbers(values, what, dimensions)
    if array.min() < 0:
        raise DataError(f"{what} cannot be negative, but one value is {array.min():g}")
    if array.max() > 1 + _TOLERANCE:
        raise DataError(f"{what} cannot exceed 1, but one value is {array.max():g}")
    return array


def as_distribution(
    values: Distribution, what: str = "the probabilities", dimensions: int | None = None, by_row: bool = False
) -> Floats:
    """Read probabilities that sum to 1, in all or in each row."""
    array = as_numbers(values, what, dimensions)
    if array.min() < 0:
        raise DataError(f"{what} cannot be negative, but one value is {array.min():g}")
    sums = array.sum(axis=-1 if by_row else None, keepdims=True)
    if (wrong := np.flatnonzero(abs(sums - 1) > _TOLERANCE)).size:
        where = f" in row {wrong[0]}" if sums.size > 1 else ""
        raise DataError(f"{what} must sum to 1 to be a distribution, not {sums.flat[wrong[0]]:.7g}{where}")
    return np.asarray(array / sums)


def matched(p: Any, q: Any) -> tuple[Any, Any]:
    """Line up two distributions by their labels, if both have any: `value_counts` orders by count."""
    if not all(hasattr(each, "keys") and getattr(each, "ndim", 1) == 1 for each in (p, q)):
        return p, q
    p, q = ({None if is_gap(label) else label: chance for label, chance in each.items()} for each in (p, q))
    labels = p | q
    return [p.get(label, 0) for label in labels], [q.get(label, 0) for label in labels]


def surprise(p: Floats) -> Floats:
    """-log p, with no check and no warning at 0."""
    with np.errstate(divide="ignore"):
        return 0.0 - np.log2(p)


def log_ratio(p: Floats, q: Floats) -> Floats:
    """log p/q, which is -inf wherever p is 0."""
    with np.errstate(invalid="ignore"):
        return np.where(p > 0, surprise(q) - surprise(p), -np.inf)


def expectation(p: Floats, values: Floats, axis: int | None = None) -> Floats:
    """The sum of p times values, in which what cannot happen adds nothing, even if it is infinite."""
    return np.asarray((p * np.where(p > 0, values, 0)).sum(axis=axis))


def entropy_of_counts(counts: ArrayLike, axis: int | None = None) -> Floats:
    """The entropy of counts or weights, in all or along an axis; 0 where there are none."""
    weights = np.asarray(counts, np.float64)
    p = weights / np.maximum(weights.sum(axis=axis, keepdims=True), np.finfo(np.float64).tiny)
    return expectation(p, surprise(p), axis)


def self_information(p: ArrayLike) -> Floats | float:
    """-log p: the surprise of an event with probability p, or of each in an array.

    >>> self_information(1 / 8)
    3.0
    """
    bits = surprise(as_probabilities(p, "probabilities"))
    return bits if bits.ndim else float(bits)


def entropy(p: Distribution) -> float:
    """-sum p log p. Of a table with an axis for each variable, this is their joint entropy.

    >>> entropy([0.5, 0.25, 0.25])
    1.5
    """
    return float(entropy_of_counts(as_distribution(p)))


def conditional_entropy(joint: ArrayLike) -> float:
    """H(Y|X) = H(X,Y) - H(X), where Y is the last axis of the table and X all the others.

    >>> conditional_entropy([[0.25, 0.25], [0.5, 0]])
    0.5
    """
    p = as_distribution(joint, "the joint probabilities")
    return float((p.sum(axis=-1) * entropy_of_counts(p, axis=-1)).sum())


def pointwise_information(joint: ArrayLike) -> Floats:
    """log P(x,y) / (P(x) P(y)) for each entry of a table, where Y is the last axis and X all the others."""
    p = as_distribution(joint, "the joint probabilities")
    if p.ndim < 2:
        raise DataError("the joint probabilities must be a table, with an axis for each variable")
    return log_ratio(p, p.sum(axis=-1, keepdims=True) * p.sum(axis=tuple(range(p.ndim - 1))))


def mutual_information(joint: ArrayLike) -> float:
    """I(X;Y) = H(Y) - H(Y|X), the mean pointwise information.

    >>> mutual_information([[0.5, 0], [0, 0.5]])
    1.0
    """
    p = as_distribution(joint, "the joint probabilities")
    return max(0.0, float(expectation(p, pointwise_information(p))))


def kl_divergence(p: Distribution, q: Distribution) -> float:
    """KL(p || q) = sum p log p/q, the relative entropy. It is infinite if q rules out what p allows.

    Two mappings or pandas series are matched by their labels, and a label that one lacks has probability 0.

    >>> kl_divergence([1, 0], [0.25, 0.75])
    2.0
    """
    p, q = matched(p, q)
    first, second = as_distribution(p, "the probabilities p"), as_distribution(q, "the probabilities q")
    if first.shape != second.shape:
        raise DataError(f"p and q must have the same shape, not {first.shape} and {second.shape}")
    return max(0.0, float(expectation(first, log_ratio(first, second))))


def symmetric_divergence(p: Distribution, q: Distribution) -> float:
    """KL(p || q) + KL(q || p), also known as Jeffreys' divergence."""
    return kl_divergence(p, q) + kl_divergence(q, p)
