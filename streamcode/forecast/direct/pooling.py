"""Empirical Bayes across series: what many of them have taught becomes the prior of each."""

from functools import lru_cache

import numpy as np

from streamcode.forecast.direct.layout import Pool, new_pool
from streamcode.forecast.direct.spreads import FIRST_AMOUNTS, FIRST_HILL

_GROWTH, _GROWTH_PSEUDOCOUNT = 0.5, 30  # errors grow as a random walk's do, until trials say otherwise
_EVIDENCE, _SERIES_PSEUDOCOUNT = 8.0, 10  # the weight of the mean evidence, of which so many series earn half
_HILL_PSEUDOCOUNT = 100
_RIDGE, _RELATIVE_RIDGE = 300.0, 4.5
_FIRST_HILLS = np.array([FIRST_HILL, FIRST_HILL, FIRST_AMOUNTS])[:, None]


@lru_cache(maxsize=8)
def first_prior(features: int) -> Pool:
    """The prior of a series that has no others to learn from."""
    prior = new_pool(features)
    prior.lessons["histogram"], prior.lessons["growth"] = _FIRST_HILLS, _GROWTH
    return prior


def prior_from(parts: list[Pool]) -> Pool:
    """Average the lessons, and solve the pooled normal equations."""
    size = parts[0].grams.shape[-1] - 1
    met = np.nonzero(np.sum([part.lessons["series"] for part in parts], axis=0))
    series, trials, growth, evidence, histogram = (
        np.sum([part.lessons[name][met] for part in parts], axis=0)
        for name in ("series", "trials", "growth", "evidence", "histogram")
    )
    grams = np.sum([part.grams[met] for part in parts], axis=0)
    prior = first_prior.__wrapped__(size)
    prior.lessons["evidence"][met] = (
        evidence * (_EVIDENCE * series / (series + _SERIES_PSEUDOCOUNT) / (trials + 1e-9))[:, None, None]
    )
    prior.lessons["growth"][met] = (growth + _GROWTH * _GROWTH_PSEUDOCOUNT) / (trials + _GROWTH_PSEUDOCOUNT)
    histogram = histogram + _HILL_PSEUDOCOUNT * prior.lessons["histogram"][met]
    prior.lessons["histogram"][met] = histogram / histogram.sum(axis=1, keepdims=True)
    left, diagonal = grams[:, :size, :size], np.arange(size)
    left = left + np.swapaxes(np.tril(left, -1), 1, 2)
    left[:, diagonal, diagonal] += (
        left[:, diagonal, diagonal] * (_RELATIVE_RIDGE / (trials + 1))[:, None] + _RIDGE
    )
    prior.grams[(*met, size, slice(size))] = np.linalg.solve(left, grams[:, size, :size, None])[..., 0]
    return prior
