"""Fits the predictors of a signal: windowed autocorrelation and Levinson's recursion, in 16 lanes at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast.floats import rint
from streamcode.codec.fast.lpc import MAX_FINENESS, MAX_ORDER, TAPS, step_up
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.fast.tracking import to_line
from streamcode.kernels.jit import bare_kernel, noinline
from streamcode.kernels.scalars import ONE_BITS
from streamcode.kernels.simd import (
    Lanes,
    Typed,
    absolute,
    call,
    convert,
    lane,
    load,
    maximum,
    minimum,
    primitive,
    reinterpret,
    splat,
    store,
    total,
    where,
)

_CHUNK = 128  # steps summed in float32, and within the first cache
_TAP_BITS = 0.008  # what a tap must save on each value to be worth its time
_COARSEST = 5  # fineness
# The float64 work array holds the correlations, and then these.
_WEIGHTS, _ROUGH, _GAINS = (LANES + part * MAX_ORDER * LANES for part in (1, 2, 3))


def fit(plane: NDArray[np.int32], span: int, most: int) -> tuple[NDArray[np.int64], int, float]:
    """The codes of the reflection coefficients by stage, lane and span, their fineness, and the bits a value
    that they promise to save.

    There are as many stages as pay, up to `most`, which is a multiple of TAPS.
    """
    codes = np.empty((most, LANES, -(-(len(plane) // LANES - 1) // span)), np.int64)
    windowed, sums = np.empty((MAX_ORDER + _CHUNK + 1) * LANES, np.float32), np.empty(_GAINS + MAX_ORDER)
    order, fineness, gain = _fit(plane, span, codes, windowed, sums)
    return codes[:order], fineness, gain


@primitive
def square_root(_: Any, vector: Any) -> Typed:
    """That of each lane, exactly rounded."""
    return vector(vector), lambda _, b, __, v: call(b, f"llvm.sqrt.{vector.suffix}", vector.llvm, *v)


@noinline
def _correlate(plane: Any, start: int, stop: int, lags: int, windowed: Any, sums: Any) -> None:
    """Sum the lagged products of the steps from `start` to `stop`, under a window that is flat on top."""
    zero, scale = splat(np.float32(0), LANES), np.float32(2) / np.float32(stop - start + 1)
    for at in range(0, (lags + 1) * LANES, LANES):
        store(sums, at, splat(0.0, LANES))
    for first in range(start, stop, _CHUNK):
        for at in range((MAX_ORDER - lags) * LANES, MAX_ORDER * LANES, LANES):
            store(windowed, at, load(windowed, _CHUNK * LANES + at, LANES) if first > start else zero)
        length, energy = min(_CHUNK, stop - first), zero
        for time in range(first, first + length):
            step = load(plane, (time + 1) * LANES, LANES) - load(plane, time * LANES, LANES)
            place = np.float32(time + 1 - start) * scale - np.float32(1)
            place *= place
            height = np.float32(1) - place * place
            sample = convert(step, np.float32) * (height * height)
            store(windowed, (MAX_ORDER + time - first) * LANES, sample)
            energy += sample * sample
        store(sums, 0, load(sums, 0, LANES) + convert(energy, np.float64))
        for lag in range(LANES, lags * LANES, TAPS * LANES):
            one = two = three = four = zero
            at = MAX_ORDER * LANES - lag
            second, third = load(windowed, at - LANES, LANES), load(windowed, at - 2 * LANES, LANES)
            fourth = load(windowed, at - 3 * LANES, LANES)
            for at in range(MAX_ORDER * LANES, (MAX_ORDER + length) * LANES, LANES):
                sample, nearest = load(windowed, at, LANES), load(windowed, at - lag, LANES)
                one, two = one + sample * nearest, two + sample * second
                three, four = three + sample * third, four + sample * fourth
                second, third, fourth = nearest, second, third
            for at in range(lag, lag + TAPS * LANES, LANES):
                store(sums, at, load(sums, at, LANES) + convert(one, np.float64))
                one, two, three = two, three, four


@noinline
def _excess(order: int, sums: Any, energy: Lanes) -> Lanes:
    """The share of the errors' `energy` that the rough weights would add to it."""
    added = splat(0.0, LANES)
    for at in range(0, order * LANES, LANES):
        apart = load(sums, _ROUGH + at, LANES) - load(sums, _WEIGHTS + at, LANES)
        store(sums, _ROUGH + at, apart)
        across = 0.5 * apart * load(sums, 0, LANES)
        for other in range(0, at, LANES):
            across += load(sums, _ROUGH + other, LANES) * load(sums, at - other, LANES)
        added += 2 * apart * across
    return maximum(added / energy, 0.0)


@bare_kernel
def _fit(plane: Any, span: int, codes: Any, windowed: Any, sums: Any) -> tuple[int, int, float]:
    """Fill `codes`, and return the best order and fineness, and the bits a value that all stages save."""
    (most, _, spans), steps, finer, saved = codes.shape, len(plane) // LANES - 1, 0.0, 0.0
    for stage in range(most):
        sums[_GAINS + stage] = 0
    for index in range(spans):
        _correlate(
            plane, index * span, min(index * span + span, steps), most, windowed[to_line(windowed) :], sums
        )
        energy = load(sums, 0, LANES) * (1 + 2.0**-20) + 2.0**-10  # above the rounding of float32
        for stage in range(most):
            rest = load(sums, (stage + 1) * LANES, LANES)
            for at in range(0, stage * LANES, LANES):
                rest -= load(sums, _WEIGHTS + at, LANES) * load(sums, stage * LANES - at, LANES)
            reflection = minimum(maximum(rest / energy, -0.9999999), 0.9999999)
            square = reflection * reflection
            energy *= 1 - square
            sums[_GAINS + stage] += total(square / (1 - 0.5 * square))  # near -ln(1 - square)
            size = 1 - square_root(1 - absolute(reflection))
            code = where(reflection < 0, 0 - size, size)
            rough, finest = (
                rint(code * 2**_COARSEST) * 2.0**-_COARSEST,
                convert(code * 2**MAX_FINENESS, np.int32),
            )
            step_up(sums[_WEIGHTS:], stage, reflection)
            step_up(sums[_ROUGH:], stage, rough * (2 - absolute(rough)))
            for place in range(LANES):
                codes[stage, place, index] = lane(finest, place)
        halvings = reinterpret(load(sums, 0, LANES) + 1, np.int64) - reinterpret(energy + 1, np.int64)
        saved += total(halvings >> 44) / (2 * 256 * LANES * spans)
        # A further bit of fineness leaves a quarter of the excess, and pays until that is 1 / span a stage.
        excess = 1 + _excess(most, sums, energy) * (span / most)
        finer += total((reinterpret(excess, np.int64) - ONE_BITS) >> 44) / (2 * 256 * LANES * spans)
    order, gain, best, fineness = 0, 0.0, 0.0, min(_COARSEST + int(finer), MAX_FINENESS - 1)
    for stage in range(most):
        gain += 0.72 * sums[_GAINS + stage] / (LANES * spans) - (fineness - 2) / span
        gain -= TAPS * _TAP_BITS * (stage % TAPS == 0)
        if gain > best:
            order, best = stage + 1, gain
    for stage in range(order):
        for place in range(LANES):
            for index in range(spans):
                codes[stage, place, index] = (
                    codes[stage, place, index] >> MAX_FINENESS - fineness - 1
                ) + 1 >> 1
    return order, fineness, saved
