"""Finds a line's seasons by the autocorrelation of its whitened steps, and follows beats by matching.

Sums are taken in a fixed order, and not by an FFT, so that every machine finds the same lags. The thresholds
were tuned on the benchmark recordings.
"""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.grids.floats import FLOAT64, INTEGER, ordinary, value_of, widen
from streamcode.codec.recipes.lines import NO_LAGS, Line
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import STRETCH_BITS
from streamcode.kernels.jit import inline, kernel
from streamcode.kernels.scalars import clamp
from streamcode.kernels.simd import load, splat, store, total

Singles = NDArray[np.float32]
_SHORTEST, _SCANNED, _PAIRS = 5, 400, 2048
_LONG_PERIODS = (480, 672, 720, 1008, 1440, 2016)  # days and weeks, at common rates
_STRETCH, _LEAST_BEAT, _MOST_BEAT = 1 << STRETCH_BITS, 32, 2080


@kernel
def _steps(samples: Integers, kind: int, limit: float) -> Singles:
    """The steps over their mean size, up to a `limit`."""
    steps, last, size, moves = np.zeros(len(samples)), np.nan, 1e-300, 1
    for index in range(len(samples)):
        bits = widen(samples[index], kind) if kind > FLOAT64 else samples[index]
        if kind == INTEGER or ordinary(bits):
            value = float(bits) if kind == INTEGER else value_of(bits)
            if abs(value - last) > 0:
                steps[index] = value - last
                size, moves = size + abs(value - last), moves + 1
            last = value
    scaled, scale = np.empty(len(samples), np.float32), moves / size
    for index in range(len(samples)):
        scaled[index] = np.rint(clamp(steps[index] * scale, -limit, limit) * 1024) / 1024
    return scaled


@inline
def _covariance(steps: Singles, lag: int) -> float:
    pairs, first, second = min(len(steps) - lag, _PAIRS) & -64, splat(np.float32(0), 32), splat(np.float32(0), 32)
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


@kernel
def _seasons(steps: Singles, periods: Integers) -> tuple[int, int, float]:
    """Return the strongest period, a second one or 0, and the correlation at the stronger."""
    _whiten(steps)
    scale, longest = 1 / (_covariance(steps, 0) + 1e-9), len(steps) // 3
    best, strength = 0, 0.0
    for index in range(_SHORTEST - _SCANNED, len(periods)):
        lag = periods[index] if index >= 0 else _SCANNED + index
        found = _covariance(steps, lag) * scale if 2 <= lag <= longest else 0.0
        if found > strength:
            best, strength = lag, found
    if not best:
        return 0, 0, 0.0
    for lag in range(_SHORTEST, best // 2 + 1):
        if best % lag == 0 and _covariance(steps, lag) * scale > 0.6 * strength:
            weaker = min(_covariance(steps, lag), _covariance(steps, best - lag)) * scale
            if weaker > 0.5 * strength:
                if weaker < strength - 0.06:
                    return lag, best, strength
                best = lag
                break
    if 8 * best <= 2 * longest:
        around = max(_covariance(steps, 6 * best), _covariance(steps, 8 * best))
        if (_covariance(steps, 7 * best) - around) * scale > 0.05:
            return best, 7 * best, strength
    for period in periods:  # the lines of a field, and then its planes
        if period > _LONG_PERIODS[-1] and best < period <= longest and _covariance(steps, period) * scale > 0.1:
            return best, period, strength
    return best, 0, strength


def _by_row(line: Line, start: int, stop: int) -> Integers:
    """Some rows of a line, in which an absent sample repeats the one before."""
    if line.present is None:
        return line.samples[start:stop]
    places = np.cumsum(line.present[start:stop]) + (np.count_nonzero(line.present[:start]) - 1)
    return line.samples[np.maximum(places, 0)]


def find_seasons(line: Line, rows: int, period: int = 0) -> tuple[Integers, float]:
    """Return up to two lags, and the correlation at the stronger. `period` is one that the table suggests."""
    length = min(rows, max(3 * _LONG_PERIODS[-2] + 64, 3 * period + 64))
    start = (rows - length) // 2
    steps = _steps(_by_row(line, start, start + length), line.kind, 3.0)
    first, second, strength = _seasons(steps, np.array([*_LONG_PERIODS, period]))
    if strength < max(0.1, 4.5 / min(length, _PAIRS) ** 0.5):
        return NO_LAGS, 0.0
    if period > 1 and period not in (first, second):
        second = period
    return np.array([first, second] if second else [first]), strength


@kernel
def _track(steps: Singles) -> tuple[Integers, float]:
    """Give each stretch the lag at which it best matches the past. Also return the share that they explain."""
    lags = np.full(-(-len(steps) // _STRETCH), _LEAST_BEAT, np.int64)
    errors = np.empty(_MOST_BEAT, np.float32)
    lag, floor, whole, left = _LEAST_BEAT, 0.0, 1e-9, 0.0
    for stretch in range(len(steps) // _STRETCH):
        at = stretch * _STRETCH
        own = load(steps, at, _STRETCH)
        energy, reach = float(total(own * own)), min(at, _MOST_BEAT) - _LEAST_BEAT
        if reach > 0:
            change = own - load(steps, at - lag, _STRETCH)
            error = float(total(change * change))
            if error > 2.5 * floor:
                start = at - _LEAST_BEAT - reach
                for first in range(0, reach, 32):
                    sums = splat(np.float32(0), 32)
                    for index in range(_STRETCH):
                        gaps = load(steps, start + first + index, 32) - steps[np.uint64(at + index)]
                        sums += gaps * gaps
                    store(errors, first, sums)
                best, least = lag, 0.5 * error - 0.25 * floor
                for index in range(reach - 1, -1, -1):
                    if errors[index] < least:
                        best, least = at - start - index, 0.85 * errors[index]
                if best != lag:
                    lag, error = best, float(errors[at - start - best])
            floor += (min(error, 4 * floor + 1e-3) - floor) * 0.0625 if floor else error
            whole, left = whole + energy, left + min(error, energy)
        lags[stretch] = lag
    lags[-1] = lag
    return lags, 1 - left / whole


def track_beats(line: Line, start: int, stop: int) -> tuple[Integers, float]:
    """Return a lag for each stretch of these rows, and the share of the steps' energy that they explain."""
    return _track(_steps(_by_row(line, start, stop), line.kind, 1000.0))
