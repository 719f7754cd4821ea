"""Joint sample paths: each step keeps its own distribution, and a Gaussian copula ties the steps together.

The copula is that of an ARMA(1, 1) model's forecast errors. The family holds white noise, a random walk,
reversion to a mean and a level that drifts under noise; the series' history chooses by code length.
"""

from itertools import product

import numpy as np
from scipy import signal, special, stats

from streamcode.inputs.arrays import Floats
from streamcode.scoring.distributions.base import Distribution

_PERSISTENCES = (0.2, 0.4, 0.55, 0.7, 0.8, 0.9, 0.95, 0.98, 1.0)
_SMOOTHINGS = (-0.5, -0.25, 0.0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.9, 0.95)
_LEARNT = 4  # the variance of a straight line's end, in that of its samples' mean
_FEW = 8  # samples, with which a random walk is assumed


def sample_paths(
    forecast: Distribution, history: Floats, seasons: tuple[float, ...], count: int, seed: int
) -> Floats:
    """Draw `count` paths, in the shape (count, steps), of a series with this history and these periods."""
    persistence, smoothing = _dependence(history, seasons)
    shocks = np.random.default_rng(seed).standard_normal((len(forecast) + 1, count))
    errors = signal.lfilter([1, -smoothing], [1, -persistence], shocks[1:], axis=0)
    # All steps share the error in what was learnt from the history, which is large if that is short.
    shared = np.sqrt(_LEARNT / max(int(np.count_nonzero(~np.isnan(history))), 1)) * shocks[0]
    ranks = (errors + errors.std(axis=1, keepdims=True) * shared).argsort().argsort()
    return np.take_along_axis(forecast.quantile((np.arange(count) + 0.5) / count), ranks, axis=1).T


def _dependence(history: Floats, seasons: tuple[float, ...]) -> tuple[float, float]:
    """The autoregressive and the moving-average coefficient."""
    known = np.flatnonzero(~np.isnan(history))
    if len(known) < _FEW or not np.ptp(history[known]):
        return 1.0, 0.0
    values = np.interp(
        np.arange(known[0], known[-1] + 1), known, history[known] / np.abs(history[known]).max()
    )
    sparse = np.mean(values == 0) > 0.25
    if sparse:  # by ranks, or a few large amounts would decide
        values = special.ndtri(stats.rankdata(values) / (len(values) + 1))
    for period in seasons:
        if 3 * period <= len(values):
            steps = np.diff(values, prepend=values[0])
            phases = (np.arange(len(values)) % period).astype(np.intp)
            profile = np.bincount(phases, steps - steps.mean()) / np.maximum(np.bincount(phases), 1)
            values = np.cumsum(steps - profile[phases])
    values = values - values.mean()

    def code_length(pair: tuple[float, float]) -> float:
        errors = signal.lfilter([1], [1, -pair[1]], values[1:] - pair[0] * values[:-1])
        parameters = (0 < pair[0] < 1) + (pair[1] != 0)
        return float(len(errors) * np.log(errors.var() + 1e-300) + parameters * np.log(len(errors)))

    return min([(0.0, 0.0), *product(_PERSISTENCES, _SMOOTHINGS)], key=code_length)
