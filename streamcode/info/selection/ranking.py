"""Features ranked one at a time by mutual information, from a table or a sparse matrix of terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.info.columns import Column, encode, labelled, require_classes, require_count
from streamcode.info.gains import Strata
from streamcode.info.measures import entropy_of_counts, log_ratio
from streamcode.info.tables import Array, Categorical, Features, as_column, categorical_names
from streamcode.inputs.arrays import Floats
from streamcode.inputs.options import one_of

MEASURES = ("gain", "gain-ratio", "pointwise")


@dataclass(frozen=True)
class Ranked:
    """A feature's information about the target, in bits.

    `chance` is the gain that a shuffled copy would have. A ranking by pointwise information also gives
    the greatest that any `value` of the feature has with any class, `label`.
    """

    name: Any
    gain: float
    gain_ratio: float
    chance: float | None = None
    pointwise: float | None = None
    value: Any = None
    label: Any = None

    @property
    def beyond_chance(self) -> float:
        return max(0.0, round(self.gain - (self.chance or 0.0), 12))


def rank_features(
    features: Features,
    target: Any,
    *,
    by: str = "gain",
    top: int | None = None,
    correct: bool = False,
    bins: int | None = None,
    categorical: Categorical = False,
    label: Any = None,
    min_count: int = 1,
) -> list[Ranked]:
    """Rank features by "gain", "gain-ratio" or "pointwise" information, best first, and keep the `top`.

    Args:
        features: A mapping of names to columns, a data frame or a 2-D array.
        target: A class or a number for each row. Rows where it is missing are left out.
        by: The measure.
        top: How many to keep; by default all.
        correct: Subtract the gain that a shuffled copy would have.
        bins: How many bins of equal count numbers are sorted into; by default the cube root of the rows.
        categorical: The numeric columns that hold codes with no order: their names, or True for all.
        label: The class with which pointwise information is measured; by default any.
        min_count: How often a value and a class must have met, since pointwise information flatters rare
            values.

    >>> rank_features({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]}, list("nnyy"), top=1)[0].name
    'b'
    """
    _check(by, top, min_count, label)
    table, classes = labelled(features, target)
    require_classes(classes)
    codes, strata, wanted = categorical_names(categorical, table), Strata(classes), _wanted(classes, label)
    scored = []
    for name, values in table.items():
        column = encode(values, bins, name in codes)
        gain = strata.gain(column)
        entry = Ranked(name, gain.counted, gain.ratio(False), gain.chance)
        if by == "pointwise":
            entry = _with_pointwise(entry, column, classes, wanted, min_count)
        scores = {"gain": gain.bits(correct), "gain-ratio": gain.ratio(correct), "pointwise": entry.pointwise}
        scored.append((np.round([scores[by] or 0.0, gain.counted], 12).tolist(), entry))
    return [entry for _, entry in sorted(scored, key=lambda pair: pair[0], reverse=True)[:top]]


def rank_terms(
    matrix: Any,
    labels: Any,
    *,
    terms: Sequence[Any] | None = None,
    by: str = "gain",
    top: int | None = None,
    documents: str | None = None,
    label: Any = None,
    min_count: int = 1,
) -> list[Ranked]:
    """Rank the terms of a scipy sparse matrix by what their presence tells about a document's label.

    Args:
        matrix: Counts of terms in documents. It is never made dense.
        labels: A class for each document.
        terms: The terms' names; by default their positions.
        documents: "rows" or "columns". By default whichever match the labels, unless the matrix is square.
        by, top, label, min_count: As for `rank_features`.
    """
    _check(by, top, min_count, label)
    classes = encode(as_column(labels, "the labels"), categorical=True)
    require_classes(classes, "the label")
    term, code, count, vocabulary = _occurrences(matrix, classes, documents)
    if terms is not None and len(terms) != vocabulary:
        raise DataError(f"the matrix has {vocabulary:,} terms, but {len(terms):,} are named")
    sizes = classes.counts[:-1]
    total, present = sizes.sum(), np.bincount(term, count, vocabulary)
    # Start from a term that is in no document, and amend the counts of the classes in which it occurs.
    amended = _n_log_n(count) + _n_log_n(sizes[code] - count) - _n_log_n(sizes[code])
    own = entropy_of_counts([present, total - present], axis=0)
    gains = np.maximum(0, own + np.bincount(term, amended, vocabulary) / total)
    ratios = np.divide(gains, own, out=np.zeros(vocabulary), where=own > 0)
    bits = log_ratio(count / present[term], sizes[code] / total)
    bits[(count < min_count) | ~_wanted(classes, label)[code]] = -np.inf
    pointwise, best = np.full(vocabulary, -np.inf), np.full(vocabulary, classes.gap)
    np.maximum.at(pointwise, term, bits)
    tops = (bits == pointwise[term]) & np.isfinite(bits)
    best[term[tops]] = code[tops]
    scores = {"gain": gains, "gain-ratio": ratios, "pointwise": pointwise}[by]
    names = range(vocabulary) if terms is None else terms
    order = np.lexsort((-gains.round(12), -scores.round(12)))[:top].tolist()
    known = classes.labels
    return [
        Ranked(names[at], gains.item(at), ratios.item(at), None, pointwise.item(at), True, known[best[at]])
        for at in order
    ]


def _check(by: str, top: int | None, min_count: int, label: Any) -> None:
    one_of("by", by, MEASURES)
    require_count(top, "top", 1)
    require_count(min_count, "min_count", 1)
    if label is not None and by != "pointwise":
        raise OptionError("label picks the class for pointwise information, so it needs by='pointwise'")


def _n_log_n(counts: Array) -> Floats:
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))


def _wanted(classes: Column, label: Any) -> Array:
    if label is not None:
        one_of("label", label, classes.labels[:-1])
    return np.array([label is None or label == known for known in classes.labels])


def _with_pointwise(entry: Ranked, column: Column, classes: Column, wanted: Array, min_count: int) -> Ranked:
    joint = column.codes.astype(np.int64) * classes.levels + classes.codes
    distinct, counts = np.unique(joint, return_counts=True)
    level, code = np.divmod(distinct, classes.levels)
    bits = log_ratio(counts / column.counts[level], classes.counts[code] / len(joint))
    bits[(counts < min_count) | ~wanted[code]] = -np.inf
    best = np.lexsort((counts, bits))[-1]
    if bits[best] == -np.inf:
        return replace(entry, pointwise=-np.inf)
    value, label = column.labels[level[best]], classes.labels[code[best]]
    return replace(entry, pointwise=float(bits[best]), value=value, label=label)


def _occurrences(matrix: Any, classes: Column, documents: str | None) -> tuple[Array, Array, Array, int]:
    """The term, class and documents of each pair that meets; then the number of terms."""
    from scipy import sparse  # slow to import

    one_of("documents", documents, ("rows", "columns", None))
    if len(shape := np.shape(matrix)) != 2:
        raise DataError("the terms must be a 2-D matrix")
    rows = len(classes.codes)
    fits = [side for side, size in zip(("rows", "columns"), shape, strict=True) if size == rows]
    fits = [side for side in fits if documents in (None, side)]
    if not fits:
        raise DataError(f"there are {rows:,} labels, but the matrix is {shape[0]:,} x {shape[1]:,}")
    if len(fits) == 2:
        raise DataError("the matrix is square: pass documents='rows' or documents='columns'")
    present = sparse.csr_array(matrix, copy=True) != 0
    known = np.flatnonzero(classes.codes != classes.gap)
    members = sparse.csr_array((np.ones(len(known)), (known, classes.codes[known])), (rows, classes.gap))
    counts = ((present.T if fits == ["rows"] else present) @ members).tocoo()
    return counts.row, counts.col, counts.data, counts.shape[0]
