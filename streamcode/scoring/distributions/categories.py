"""Forecasts given as probabilities of categories, or of one event."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError
from streamcode.inputs.arrays import Floats, Rows, floats, is_gap, refuse, table, unmasked
from streamcode.scoring.distributions.base import Distribution, PriorLike
from streamcode.scoring.resolution import FUZZ

_ROUNDED = 0.0101  # probabilities printed to two places, such as three of 0.33, may miss 1 by this


class Categories(Distribution):
    """The mean and quantiles are of the category's number; the CRPS is the ranked probability score.

    Attributes:
        members: How many members of an ensemble each entry's probabilities were counted from, or NaN.
    """

    _per_entry = ("probabilities", "members")

    def __init__(
        self, probabilities: ArrayLike, edges: ArrayLike | None = None, names: Sequence[str] | None = None
    ) -> None:
        given = table(probabilities, "probabilities")
        count, total = given.shape[1], given.sum(axis=1, keepdims=True)
        refuse((given < 0) | (given > 1), "a probability is not between 0 and 1")
        refuse(np.abs(total - 1) > _ROUNDED, "the probabilities do not sum to 1")
        self.probabilities: Floats = given / total
        self.members = np.full((len(given), 1), np.nan)
        self.numbered = edges is None
        self.edges = np.arange(count - 1.0) if edges is None else floats(edges, "edges").ravel()
        if len(self.edges) != count - 1 or not np.all(np.diff(self.edges, prepend=-np.inf) > 0):
            raise DataError(f"{count} categories need {count - 1} rising edges, not {self.edges.tolist()}")
        if names is not None and not len(names) == len(set(names)) == count:
            raise DataError(f"{count} categories need {count} different names, not {list(names)}")
        self.names = list(names or ())
        self.bounds = self.edges + FUZZ * np.abs(self.edges)

    @property
    def mean(self) -> Floats:
        return self.probabilities @ np.arange(len(self.edges) + 1.0)

    def _chance_above(self, threshold: float) -> Floats:
        if threshold not in self.edges:
            raise DataError(f"{threshold:g} is not among the categories' edges, {self.edges.tolist()}")
        return np.asarray(np.minimum(self.probabilities[:, 1:][:, self.edges >= threshold].sum(axis=1), 1))

    def probabilities_from(self, other: Distribution) -> "Categories":
        """Another forecast's probabilities of these categories."""
        below = np.clip(other._cdf(np.broadcast_to(self.bounds, (len(other), len(self.bounds)))), 0, 1)
        return Categories(np.diff(np.maximum.accumulate(below, axis=1), prepend=0, append=1), self.edges)

    def category(self, x: Floats) -> Rows:
        return np.searchsorted(self.bounds, x)

    def _outcomes(self, x: ArrayLike) -> Floats:
        if self.names and self.numbered:
            x = number_words(np.atleast_1d(np.asarray(unmasked(x), object)).tolist(), self.names, "category")
        values = floats(x, "outcomes")
        if self.numbered:
            known = np.isin(values, np.arange(len(self.edges) + 1)) | np.isnan(values)
            numbers = f"a category's number, 0 to {len(self.edges)}"
            refuse(~known.ravel(), f"the outcome is not {numbers}; amounts need edges or a threshold")
        return values

    def _pick(self, each: Floats, x: Floats) -> Floats:
        return np.take_along_axis(each, self.category(x), axis=1) + 0 * x

    def _quantile(self, levels: Floats) -> Floats:
        below = self.probabilities.cumsum(axis=1)[:, None, :-1] < levels[:, None]
        return np.asarray(below.sum(axis=-1) + 0 * self.probabilities[:, :1])

    def _cdf(self, x: Floats) -> Floats:
        return self._pick(self.probabilities.cumsum(axis=1), x)

    def _mass(self, x: Floats) -> Floats:
        return self._pick(self.probabilities, x)

    def _log_density(self, x: Floats) -> Floats:
        return 0 * self._mass(x) - np.inf

    def _crps(self, x: Floats) -> Floats:
        misses = self.probabilities.cumsum(axis=1)[:, None, :-1] - (x[..., None] <= self.bounds)
        return np.asarray((misses**2).sum(axis=-1) + 0 * x)

    def _fair_crps(self, x: Floats) -> Floats:
        """Less the sampling variance of counted probabilities (Ferro, 2014): an event's fair Brier score."""
        below = self.probabilities.cumsum(axis=1)[:, :-1]
        variance = (below * (1 - below)).sum(axis=1, keepdims=True) / np.maximum(self.members - 1, 1)
        return np.asarray(np.maximum(self._crps(x) - variance, 0))

    def _log_chances(self, x: Floats, prior: PriorLike) -> tuple[Floats, Floats]:
        return np.log(self._mass(x)), np.log(self._pick(prior.shares(self.bounds), x))


def number_words(words: Sequence[object], known: Sequence[str], what: str) -> Floats:
    """The place of each of the `words` among the `known`, whatever its case and spacing; NaN for a blank.

    An unknown word is refused as being no `what`.
    """
    places = {" ".join(word.casefold().split()): float(place) for place, word in enumerate(known)}
    places[""] = np.nan
    plain = ["" if is_gap(word) else " ".join(str(word).casefold().split()) for word in words]
    unknown = np.array([word not in places for word in plain], bool)
    if unknown.any():
        refuse(unknown, f"{words[int(unknown.argmax())]!r} is no {what}; choose from {', '.join(known)}")
    return np.array([places[word] for word in plain])
