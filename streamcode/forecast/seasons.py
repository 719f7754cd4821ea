"""Finds the periods of a series from the lines in its periodogram, after prewhitening and tapering.

Each line is measured against the spectrum around it, so trends, random walks and resonances are not taken
for seasons. A period is judged by its first harmonics together. The thresholds are empirical, as in `online`.
"""

import numpy as np

from streamcode.inputs.arrays import Floats, Rows
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import clamp, log2

MOST_FOUND = 2
_CYCLES = 3  # that must have been seen
_HARMONICS = 16
_AROUND = 24  # points of the spectrum, on each side
_FINER = 2  # points of the spectrum for each independent one
_ENOUGH = 17.0  # nats of evidence
# Calendars make these likely, and a weak line cannot tell 365 from 362.
_CALENDAR = (4, 5, 7, 12, 24, 48, 52, 60, 96, 144, 168, 288, 336, 365, 672, 720, 1008, 1440, 2016)
_FAVOUR = 9.0


def find_seasons(values: Floats, known: tuple[int, ...] = ()) -> tuple[int, ...]:
    """Up to two periods, shortest first. Those that are `known` win a close call."""
    sample = values[:: len(values) // 128 | 1]
    sample = np.sort(sample[~np.isnan(sample)])
    if len(sample) < 16:
        return ()
    middle = sample[len(sample) // 2]
    distances = np.abs(sample - middle)
    distances.sort()
    distances = distances[distances.searchsorted(0, "right") :]
    if not len(distances):
        return ()
    prepared, found = np.zeros(_FINER * len(values)), np.zeros(MOST_FOUND, np.int64)
    _prepare(values, middle, 4 * distances[len(distances) // 2], prepared)
    spectrum = np.fft.rfft(prepared).view(np.float64)
    _choose(spectrum, prepared, np.array(_CALENDAR + known), found)
    return tuple(sorted(period for period in found.tolist() if period))


@bare_kernel
def _prepare(values: Floats, middle: float, scale: float, prepared: Floats) -> None:
    """Squash outliers, fill gaps, flatten the spectrum's slope and taper the ends."""
    count, held, mean = len(values), 0.0, 0.0
    for index in range(count):
        if not np.isnan(values[index]):
            held = (values[index] - middle) / (abs(values[index] - middle) + scale)
        prepared[index] = held
        mean += held
    mean /= count
    square, product, before = 1e-300, 0.0, prepared[0] - mean
    for index in range(count):
        here = prepared[index] - mean
        square, product, before = square + here * here, product + here * before, here
    persistence, before, slope = product / square, prepared[0] - mean, 8 / count
    for index in range(count):
        here, edge = prepared[index] - mean, min(min(index + 1, count - index) * slope, 1.0)
        prepared[index], before = (here - persistence * before) * edge * edge * (3 - 2 * edge), here


@bare_kernel
def _choose(spectrum: Floats, spare: Floats, favoured: Rows, found: Rows) -> None:
    points = len(spectrum) // 2 - 1
    sums, evidence = spare[:points], spare[points:]
    total = 0.0
    for point in range(points):
        evidence[point] = spectrum[2 * point + 2] ** 2 + spectrum[2 * point + 3] ** 2 + 1e-12
        total += log2(evidence[point])
        sums[point] = total
    for first in range(0, points, 4):
        low, high = max(first - _AROUND, 0), min(first + 3 + _AROUND, points - 1)
        # The geometric mean of exponential noise is 0.56 of its mean.
        scale = 0.56 * 2.0 ** ((sums[low] - sums[high]) / (high - low))
        for point in range(first, min(first + 4, points)):
            ratio = evidence[point] * scale
            evidence[point] = ratio - 3 if ratio < 16 else 13 + 3 * log2(ratio / 16)
    scores = sums
    for choice in range(len(found)):
        longest, best = 2 * points // (_FINER * _CYCLES), 0
        scores[0] = _ENOUGH
        for period in range(2, longest + 1):
            scores[period] = _score(evidence, period)
        for period in favoured:
            if period <= longest:
                scores[period] += _FAVOUR
        for period in range(2, longest + 1):
            best = period if scores[period] > scores[best] else best
        if not best:
            return
        found[choice] = best
        for period in favoured:  # a week holds the lines of a day, which is learnt seven times as fast
            divides = not choice and best > 100 and best % period == 0
            strong = divides and scores[period] > max(scores[best] / 2, _ENOUGH)
            if strong and (found[0] == best or scores[period] > scores[found[0]]):
                found[0] = period
        for harmonic in range(1, found[choice] // 2 + 1):
            line = int(2 * points * harmonic / found[choice] - 0.5)
            for point in range(max(line - 2 * _FINER, 0), min(line + 2 * _FINER + 1, points)):
                evidence[point] = 0


@inline
def _score(evidence: Floats, period: int) -> float:
    """The evidence for lines at a period's harmonics. Each higher one is less expected, and less missed."""
    score, spacing = 0.0, 2 * len(evidence) / period
    for harmonic in range(1, min(period // 2, _HARMONICS) + 1):
        line = evidence[np.uint64(int(spacing * harmonic - 0.5))] - 0.25 * harmonic
        score += clamp(line, _MISSED[harmonic], np.inf)
    return score


_MISSED = np.array([0, *(-2 / np.arange(1, _HARMONICS + 1))])
