"""Shannon's measures estimated from columns of samples. All are in bits.

Numbers are sorted into `bins` of equal count, a gap is a value of its own, and rows whose target is
missing are left out. `correct=True` removes the bias of small samples.
"""

import math
from typing import Any

import numpy as np

from streamcode.errors import DataError
from streamcode.info.columns import Column, encode, joined, labelled, require_classes
from streamcode.info.gains import Gain, Strata
from streamcode.info.measures import entropy_of_counts, kl_divergence
from streamcode.info.tables import Features, as_column, as_table
from streamcode.inputs.arrays import Floats

_MAX_BINS = 1 << 26


def _several(columns: Any) -> Features:
    """Let one column stand where a table may."""
    is_table = hasattr(columns, "columns") or isinstance(columns, dict) or getattr(columns, "ndim", 1) == 2
    return columns if is_table else {"feature": columns}


def _encoded(columns: tuple[Any, ...], bins: int | None) -> list[Column]:
    return [encode(values, bins) for values in as_table(dict(enumerate(columns))).values()]


def distribution(*columns: Any, bins: int | None = None) -> Floats:
    """The joint distribution of some columns, with an axis each: sorted values, then gaps if any.

    Args:
        columns: Columns of one length.
        bins: How many bins of equal count numbers are sorted into; by default the cube root of the rows.

    >>> distribution(["a", "a", "b", "b"], [0, 1, 1, 1]).tolist()
    [[0.25, 0.25], [0.0, 0.5]]
    """
    encoded = _encoded(columns, bins)
    shape = [column.levels if column.counts[-1] else column.gap for column in encoded]
    if (size := math.prod(shape)) > _MAX_BINS:
        raise DataError(f"the joint distribution would have {size:,} bins; the limit is {_MAX_BINS:,}")
    joint = np.ravel_multi_index([column.codes for column in encoded], shape)
    return np.bincount(joint, minlength=size).reshape(shape) / len(joint)


def sample_entropy(*columns: Any, given: Any = None, bins: int | None = None, correct: bool = False) -> float:
    """The joint entropy of some columns, or what is left of it once `given` (a column or table) is known.

    The correction is Miller and Madow's: (values seen - 1) / 2n nats.

    Args:
        columns: Columns of one length.
        given: What is already known.
        bins: How many bins of equal count numbers are sorted into; by default the cube root of the rows.
        correct: Whether to apply the correction.

    >>> sample_entropy(list("abab"), list("ccdd")), sample_entropy(list("abab"), given=list("efef"))
    (2.0, 0.0)
    """

    def estimate(encoded: list[Column]) -> float:
        counts = np.bincount(joined(*encoded)[0])
        bias = (np.count_nonzero(counts) - 1) / (2 * math.log(2) * counts.sum())
        return float(entropy_of_counts(counts) + correct * bias)

    known = () if given is None else tuple(as_table(_several(given)).values())
    encoded = _encoded(columns + known, bins)
    return max(0.0, estimate(encoded) - (estimate(encoded[len(columns) :]) if known else 0))


def sample_divergence(
    p_samples: Any, q_samples: Any, *, bins: int | None = None, correct: bool = False
) -> float:
    """KL(p || q) from samples of each, in bins that they share.

    The correction adds half a sample to each bin, which keeps the result finite, and subtracts the
    first-order bias.

    Args:
        p_samples, q_samples: Two columns, which may differ in length.
        bins: How many bins of equal count numbers are sorted into; by default the cube root of the rows.
        correct: Whether to apply the correction.
    """
    first, second = as_column(p_samples, "the first sample"), as_column(q_samples, "the second sample")
    numeric = first.dtype.kind in "biuf" and second.dtype.kind in "biuf"
    both = encode(np.concatenate([first, second], dtype=None if numeric else object), bins)
    seen = both.counts > 0
    counts = np.bincount(both.codes[: len(first)], minlength=both.levels)[seen]
    p, q = counts + correct / 2, both.counts[seen] - counts + correct / 2
    bias = (len(p) - 1) * (1 / len(first) + 1 / len(second)) / (2 * math.log(2))
    return max(0.0, kl_divergence(p / p.sum(), q / q.sum()) - correct * bias)


def _gain(feature: Any, target: Any, bins: int | None) -> Gain:
    table, classes = labelled(_several(feature), target, bins)
    if classes.gap == 1:
        require_classes(classes)
    return Strata(classes).gain(*(encode(values, bins) for values in table.values()))


def information_gain(feature: Any, target: Any, *, bins: int | None = None, correct: bool = False) -> float:
    """H(target) - H(target | feature), their mutual information. A table of features counts jointly.

    Args:
        feature: A column, or a table of them.
        target: A class or a number for each row. Rows where it is missing are left out.
        bins: How many bins of equal count numbers are sorted into; by default the cube root of the rows.
        correct: Subtract the gain that a shuffled copy would have.

    >>> information_gain(["sun", "sun", "rain", "rain"], ["go", "go", "stay", "stay"])
    1.0
    """
    return _gain(feature, target, bins).bits(correct)


def gain_ratio(feature: Any, target: Any, *, bins: int | None = None, correct: bool = False) -> float:
    """The gain over the feature's own entropy, which holds back features with many values.

    Args:
        feature: A column, or a table of them.
        target: A class or a number for each row. Rows where it is missing are left out.
        bins: How many bins of equal count numbers are sorted into; by default the cube root of the rows.
        correct: Subtract the gain that a shuffled copy would have.
    """
    return _gain(feature, target, bins).ratio(correct)


def fisher_ratio(feature: Any, target: Any) -> float:
    """(m1 - m2)^2 / (v1 + v2), of a numeric feature's means and variances in two classes.

    With more classes, both parts are summed over every pair of them.

    Args:
        feature: A column of finite numbers, with NaN for gaps.
        target: A class or a number for each row. Rows where it is missing are left out.

    >>> fisher_ratio([0, 2, 4, 6], list("aabb"))
    8.0
    """
    table, classes = labelled({"feature": feature}, target)
    if table["feature"].dtype.kind not in "biuf" or np.isinf(table["feature"]).any():
        raise DataError("Fisher's ratio needs a feature of finite numbers")
    known = ~np.isnan(table["feature"])
    values, (_, codes) = table["feature"][known], np.unique(classes.codes[known], return_inverse=True)
    require_classes(classes)
    if len(counts := np.bincount(codes)) < 2:
        raise DataError("Fisher's ratio needs values of the feature in at least two classes")
    means = np.bincount(codes, values) / counts
    within = float(np.mean(np.bincount(codes, (values - means[codes]) ** 2) / counts))
    between = float(means.var(ddof=1))
    return between / within if within else math.inf if between else 0.0
