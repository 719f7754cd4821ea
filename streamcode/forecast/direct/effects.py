"""What inputs that are known in advance add to a series: a ridge regression on linear splines of them.

Each input enters as it is and as running means, since a building warms slowly, and its response bends at its
quantiles. Coefficients may change smoothly over the first season. Samples are quasi-differenced, as in the
Cochrane-Orcutt method, so that a wandering level is not put down to an input. Cross-validation chooses how
flexible all this is, and gives the past its effects, so that the errors left there are honest.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from streamcode.inputs.arrays import Floats, Rows

Periods = tuple[float, ...]

_BENDS = (0.1, 0.3, 0.5, 0.7, 0.85, 0.95)  # quantiles
_MEMORIES = (1 / 8, 2 / 3, 3)  # of the running means, in cycles of a day
_FINE = 12  # steps in a cycle, from which it is taken for a day
_PARTS, _FOLDS = 24, 5
_HARMONICS = 6  # of a year
_RIDGES = (0.1, 3.0, 60.0)  # in samples
_SAMPLES_A_COLUMN = 6
_WORTH = 0.995  # of the squared error without the inputs, below which they are used


class _Basis(NamedTuple):
    """Turns inputs into regressors: first those of the calendar, then the inputs, then their bends."""

    periods: Periods
    year: float
    middles: Floats
    spreads: Floats
    bends: list[Floats]  # for each input; none if it has just two values

    def of(self, inputs: Floats) -> tuple[Floats, list[int]]:
        """The regressors, and where the calendar's end, then the straight ones, then each kind of bends."""
        from scipy.signal import lfilter

        times, cycle = np.arange(len(inputs)), self.periods[0] if self.periods else 1
        columns = [np.ones(len(times))]
        for period in self.periods[1:]:
            if period % cycle == 0 and period <= 8 * cycle:
                columns += [1.0 * (times % period // cycle == day) for day in range(int(period // cycle))]
        angles = np.arange(1, 1 + _HARMONICS * bool(self.year))[:, None] * (
            2 * np.pi / (self.year or 1) * times
        )
        columns += [*np.sin(angles), *np.cos(angles)]
        calendar, bent, bent_means = len(columns), [], []
        for column, bends in zip(((inputs - self.middles) / self.spreads).T, self.bends, strict=True):
            column = _held(column)
            rates = [1 / (cycle * memory) for memory in _MEMORIES] if cycle >= _FINE else [0.5]
            means = [lfilter([rate], [1, rate - 1], column) for rate in rates]
            columns += [column, *means]
            bent += [np.maximum(column - bend, 0) for bend in bends]
            bent_means += [np.maximum(mean - bend, 0) for mean in means for bend in bends]
        ends = [calendar, len(columns), len(columns + bent), len(columns + bent + bent_means)]
        return np.array(columns + bent + bent_means).T, ends

    def parts(self, count: int) -> Rows:
        """The part of the first season in which each sample falls."""
        cycle = self.periods[0] if self.periods else 1
        return (np.arange(count) % cycle * min(_PARTS, int(cycle)) // cycle).astype(np.intp)


class Effects:
    """The regression of one series on its known inputs.

    Args:
        samples: The series so far, with a column for each scale.
        inputs: Rows by inputs, for the same rows.
        periods: The series' periods.
        year: The steps in a year, or 0 if that is not known.
    """

    def __init__(self, samples: Floats, inputs: Floats, periods: Periods, year: float) -> None:
        known = [column[~np.isnan(column)] for column in inputs.T]
        known = [column if len(column) else np.zeros(1) for column in known]
        middles = np.array([np.median(column) for column in known])
        spreads = np.array(
            [np.abs(each - middle).mean() or 1.0 for each, middle in zip(known, middles, strict=True)]
        )
        bends = [
            np.unique(np.quantile(each, _BENDS)) if len(np.unique(each)) > 2 else each[:0] for each in known
        ]
        bends = [
            (each - middle) / spread for each, middle, spread in zip(bends, middles, spreads, strict=True)
        ]
        self._basis = _Basis(periods, year if len(samples) > 1.5 * year > 75 else 0, middles, spreads, bends)
        regressors, ends = self._basis.of(inputs)
        self._parts, self._past = self._basis.parts(len(samples)), np.zeros(samples.shape)
        self._coefficients = np.zeros((self._parts.max() + 1, regressors.shape[1], samples.shape[1]))
        lag = int(periods[0] + 0.5) if periods and len(samples) >= 3 * periods[0] else 1
        usable = np.flatnonzero(~np.isnan(samples[lag:, 0] + samples[:-lag, 0])) + lag
        if len(usable) >= 2 * _FOLDS:
            self._fit(np.hstack([regressors, samples - np.nanmean(samples, 0)]), usable, lag, ends)

    def of(self, inputs: Floats) -> Floats:
        """The effects on each scale, for the rows that were fitted and any that follow."""
        done = len(self._past)
        regressors, parts = self._basis.of(inputs)[0][done:], self._basis.parts(len(inputs))[done:]
        coefficients = self._coefficients[np.minimum(parts, len(self._coefficients) - 1)]
        return np.concatenate([self._past, np.cumsum(regressors[..., None] * coefficients, axis=1)[:, -1]])

    def _fit(self, table: Floats, usable: Rows, lag: int, ends: list[int]) -> None:
        count, size, scales = self._coefficients.shape
        block = min(max(len(table) // (4 * _FOLDS), 1), 10 * lag)
        folds = np.arange(len(table)) // block % _FOLDS
        entries = (folds * count + self._parts)[usable]
        order = usable[np.argsort(entries, kind="stable")]
        cuts = np.cumsum(np.bincount(entries, minlength=_FOLDS * count))[:-1]
        pairs = np.split(np.hstack([table[order], table[order - lag]]), cuts)
        moments = np.array([pair.T @ pair for pair in pairs]).reshape(_FOLDS, count, 2, size + scales, 2, -1)

        def differenced(persistence: float) -> Floats:
            crossed = moments[:, :, 0, :, 1] + moments[:, :, 1, :, 0]
            return np.asarray(
                moments[:, :, 0, :, 0] - persistence * crossed + persistence**2 * moments[:, :, 1, :, 1]
            )

        widths = sorted({end for end in ends[1:] if end == ends[1] or _SAMPLES_A_COLUMN * end <= len(usable)})
        blurs = [np.inf] + [0.7, 2.5] * (count > 1 and len(usable) > 8 * _SAMPLES_A_COLUMN * count)
        found = _solve(differenced(0.7).sum(axis=0), size, widths[-1], min(blurs), _RIDGES[1])[
            self._parts, :, 0
        ]
        rests = table[:, size] - np.einsum("ij,ij->i", table[:, :size], found)
        now, before = rests[usable] - rests[usable].mean(), rests[usable - lag] - rests[usable - lag].mean()
        grams = differenced(float(np.clip(now @ before / (before @ before + 1e-300), 0, 1)))
        others = grams.sum(axis=0) - grams

        def tried(width: int, blur: float, ridge: float) -> tuple[float, Floats, tuple[int, float, float]]:
            found = _solve(others, size, width, blur, ridge)
            weights = np.concatenate(
                [-found, np.broadcast_to(np.eye(scales), (_FOLDS, count, scales, scales))], 2
            )
            error = np.prod(((grams @ weights) * weights).sum(axis=(0, 1, 2)).clip(1e-150))
            return float(error ** (1 / scales)), found, (width, blur, ridge)

        best = min(
            (tried(width, blur, _RIDGES[1]) for width, blur in product(widths, blurs)),
            key=lambda each: each[0],
        )
        best = min(best, *(tried(*best[2][:2], ridge) for ridge in _RIDGES[::2]), key=lambda each: each[0])
        if best[0] < _WORTH * tried(ends[0], *best[2][1:])[0]:
            self._coefficients = _solve(grams.sum(axis=0), size, *best[2])
            self._coefficients[:, 0] = best[1][:, :, 0] = 0  # the level is left to the experts
            # Folds differ in level too, unless each is measured from the mean regressors of its part.
            means = np.array([table[self._parts == part, :size].mean(axis=0) for part in range(count)])
            offsets = np.einsum("pi,fpis->fps", means, self._coefficients - best[1])
            for fold, part in product(range(_FOLDS), range(count)):
                rows = np.flatnonzero((folds == fold) & (self._parts == part))
                self._past[rows] = table[rows, :size] @ best[1][fold, part] + offsets[fold, part]


def _solve(grams: Floats, size: int, width: int, blur: float, ridge: float) -> Floats:
    """Coefficients of the first `width` regressors for each part, which borrows from those within `blur`."""
    count = grams.shape[-3]
    apart = np.abs(np.arange(count)[:, None] - np.arange(count))
    shares = np.exp(-0.5 * (np.minimum(apart, count - apart) / blur) ** 2)[: 1 if blur == np.inf else count]
    rows = grams[..., :width, :]
    pooled = (shares @ rows.reshape(*rows.shape[:-2], -1)).reshape(*rows.shape[:-3], len(shares), width, -1)
    found = np.zeros((*grams.shape[:-2], size, grams.shape[-1] - size))
    found[..., :width, :] = np.linalg.solve(pooled[..., :width] + ridge * np.eye(width), pooled[..., size:])
    return found


def _held(column: Floats) -> Floats:
    """Fill each gap with the value before it, or at the start with 0."""
    latest = np.maximum.accumulate(np.where(np.isnan(column), 0, np.arange(len(column))))
    return np.clip(np.nan_to_num(column[latest]), -1e6, 1e6)
