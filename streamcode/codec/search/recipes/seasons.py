"""Finds a line's seasons by the autocorrelation of its whitened steps, and follows beats by matching.

Sums are taken in a fixed order, and not by an FFT, so that every machine finds the same lags. The thresholds
were tuned on the benchmark recordings.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.polynomials import real_value
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import MOST_LAG, STRETCH_BITS
from streamcode.kernels.jit import inline, kernel, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import load, splat, store, total

Singles = NDArray[np.float32]
_SHORTEST, _SCANNED, _PAIRS, _WINDOW = 5, 400, 2048, 4352
_LONG_PERIODS = np.array([480, 672, 720, 1008, 1440])  # days and weeks, at common rates
_STRETCH, _LEAST_BEAT, _MOST_BEAT = 1 << STRETCH_BITS, 32, 2080


@kernel
def _steps(samples: Integers, kind: int, limit: float) -> Singles:
    """The steps over their mean size, up to a `limit`."""
    steps, last, size, moves = np.zeros(len(samples)), np.nan, 1e-300, 1
    for index in range(len(samples)):
        value = real_value(samples[index], kind)
        if value == value:
            if abs(value - last) > 0:
                steps[index] = value - last
                size, moves = size + abs(value - last), moves + 1
            last = value
    scaled, scale = np.empty(len(samples), np.float32), moves / size
    for index in range(len(samples)):
        scaled[index] = np.rint(clamp(steps[index] * scale, -limit, limit) * 1024) / 1024
    return scaled


@noinline
def _covariance(steps: Singles, lag: int) -> float:
    pairs, first, second = (
        min(len(steps) - lag, _PAIRS) & -64,
        splat(np.float32(0), 32),
        splat(np.float32(0), 32),
    )
    for at in range(len(steps) - pairs, len(steps), 64):
        first += load(steps, at, 32) * load(steps, at - lag, 32)
        second += load(steps, at + 32, 32) * load(steps, at + 32 - lag, 32)
    return float(total(first + second)) / max(pairs, 1)


@inline
def _whiten(steps: Singles) -> None:
    """Take out the mean, and what the latest few steps foretell, one lag at a time."""
    mean = 0.0
    for step in steps:
        mean += step
    for index in range(len(steps)):
        steps[index] -= mean / len(steps)
    for lag in (1, 2, 1, 3):
        share = np.float32(clamp(_covariance(steps, lag) / (_covariance(steps, 0) + 1e-9), -1, 1))
        for at in range(len(steps) - 16, lag - 1, -16):
            store(steps, at, load(steps, at, 16) - load(steps, at - lag, 16) * share)


@noinline
def _correlation(steps: Singles, lag: int) -> float:
    pairs = min(len(steps) - lag, _PAIRS) & -64
    if pairs < 128 or lag < 2:
        return 0.0
    own, other = steps[len(steps) - pairs :], steps[len(steps) - lag - pairs : len(steps) - lag]
    return _covariance(steps, lag) / math.sqrt(_covariance(own, 0) * _covariance(other, 0) + 1e-18)


@kernel
def _seasons(steps: Singles, periods: Integers) -> tuple[int, int, float]:
    """Return the shortest period and a longer one, or 0 for either, and the highest correlation."""
    _whiten(steps)
    best, most, longest = 0, 0.0, len(steps) // 3
    for lag in range(_SHORTEST, min(_SCANNED, longest)):
        covariance = _covariance(steps, lag)
        if covariance > most:
            best, most = lag, covariance
    strength = _correlation(steps, best)
    for lag in periods:
        if lag <= longest and _correlation(steps, lag) > strength + 0.05:
            best, strength = lag, _correlation(steps, lag)
    # Chance and a passing rhythm seldom show again at multiples of the lag.
    if strength < max(0.16, 5 / math.sqrt(len(steps))) or _correlation(steps, 2 * best) < 0.6 * strength:
        return 0, 0, 0.0
    if _correlation(steps, best * min(max(2048 // best, 2), 14)) < 0.3 * strength:
        return 0, 0, 0.0
    first = best
    for lag in range(best // 2, _SHORTEST - 1, -1):
        if (
            best % lag == 0
            and min(_correlation(steps, lag), _correlation(steps, best - lag)) > 0.5 * strength
        ):
            first = lag
    left = 1 - _correlation(steps, first)
    for lag in (best, 7 * first):
        if lag > first and 1 - _correlation(steps, lag) < 0.92 * min(
            left, 1 - _correlation(steps, lag - first)
        ):
            return first, lag, strength
    around = max(_correlation(steps, 5 * first), _correlation(steps, 9 * first))
    weekly = around > 0 and 1 - _correlation(steps, 7 * first) < 0.92 * (1 - around)
    return first, 7 * first if weekly else 0, strength


def _by_row(line: Line, start: int, stop: int) -> Integers:
    """Some rows of a line, in which an absent sample repeats the one before."""
    if line.present is None:
        return line.samples[start:stop]
    places = np.cumsum(line.present[start:stop]) + (np.count_nonzero(line.present[:start]) - 1)
    return line.samples[np.maximum(places, 0)]


def find_seasons(line: Line, rows: int, period: int = 0) -> tuple[Integers, float]:
    """Return up to two lags, and the highest correlation. `period` is one that the table's shape gives."""
    length = min(rows, _WINDOW)
    start = (rows - length) // 2
    first, second, strength = _seasons(
        _steps(_by_row(line, start, start + length), line.kind, 3.0), _LONG_PERIODS
    )
    if 1 < period <= MOST_LAG and period != first:
        second = period
    return np.array([lag for lag in (first, second) if lag], np.int64), strength


@kernel
def _track(steps: Singles) -> tuple[Integers, float]:
    """Give each stretch the lag of its best match in the past. Also return the share explained.

    The past is averaged along the lags, as the decoder's is, so that a match is not chosen for its noise.
    """
    lags = np.full(-(-len(steps) // _STRETCH), _LEAST_BEAT, np.int64)
    errors, means = np.empty(_MOST_BEAT, np.float32), steps.copy()
    lag, floor, whole, left = _LEAST_BEAT, 0.0, 1e-9, 0.0
    for stretch in range(len(steps) // _STRETCH):
        at = stretch * _STRETCH
        own = load(steps, at, _STRETCH)
        energy, reach = float(total(own * own)), min(at, _MOST_BEAT) - _LEAST_BEAT
        if reach > 0:
            change = own - load(means, at - lag, _STRETCH)
            error = float(total(change * change))
            if error > 1.8 * floor:
                start = at - _LEAST_BEAT - reach
                for first in range(0, reach, 32):
                    sums = splat(np.float32(0), 32)
                    for index in range(_STRETCH):
                        gaps = load(means, start + first + index, 32) - steps[np.uint64(at + index)]
                        sums += gaps * gaps
                    store(errors, first, sums)
                best, least = lag, 0.5 * error
                for index in range(reach - 1, -1, -1):
                    if errors[index] < least:
                        best, least = at - start - index, 0.9 * errors[index]
                if best != lag:
                    lag, error = best, float(errors[at - start - best])
            floor += (min(error, 4 * floor + 1e-3) - floor) * 0.0625 if floor else error
            whole, left = whole + energy, left + min(error, energy)
            past = load(means, at - lag, _STRETCH)
            store(means, at, past + (own - past) * np.float32(clamp(lag / at, 0.25, 1)) + 2.0**-40)
        lags[stretch] = lag
    lags[-1] = lag
    return lags, 1 - left / whole


def has_beats(line: Line) -> bool:
    """Whether matches in the past explain most of the steps in the middle of a line."""
    middle = line.samples[max(len(line.samples) // 2 - 2048, 0) :][:4096]
    return _track(_steps(middle, line.kind, 1000.0))[1] > 0.55


def track_beats(line: Line) -> Integers:
    """Return a lag for each stretch of a line."""
    return _track(_steps(line.samples, line.kind, 1000.0))[0]
