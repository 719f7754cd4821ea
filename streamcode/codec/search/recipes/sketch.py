"""Cheap statistics of a line, which say what is worth a trial."""

from typing import NamedTuple

import numpy as np

from streamcode.codec.recipes.rows import Integers
from streamcode.codec.search.distinct import MIX, number_distinct
from streamcode.codec.search.survey import gcd
from streamcode.kernels import simd
from streamcode.kernels.jit import bare_kernel, inline, kernel, noinline
from streamcode.kernels.scalars import bit_length, log2
from streamcode.kernels.simd import load

_WINDOWS, WINDOW = 8, 64
_LONGEST_PERIOD = 1 << 17


class Sketch(NamedTuple):
    """Counts and sums over a glimpse of a line of integers. The sums are over the changes alone."""

    steps: int
    changes: int
    rises: int
    bends: int  # steps that differ from the one before
    lowest: int  # values that equal the least
    least_steps: int  # of one unit of their grid, either way
    small_steps: int
    leaps: int  # steps many times the size of those on each side, as from one series of a panel to the next
    bend_bits: int
    step_bits: int  # the lengths of the steps,
    step_squares: int
    rise_bits: int
    value_bits: int  # of the values above the least,
    value_squares: int
    toggled_span: int  # and of what has toggled
    toggled_bits: int
    divisor: int  # a power of ten that divides most of the values but not all, or 1


@kernel
def glimpse(samples: Integers) -> Integers:
    """A few windows of a line, from all over."""
    if len(samples) <= _WINDOWS * WINDOW:
        return samples
    seen, stride = np.empty(_WINDOWS * WINDOW, np.int64), (len(samples) - WINDOW) // (_WINDOWS - 1)
    for index in range(len(seen)):
        seen[index] = samples[index // WINDOW * stride + index % WINDOW]
    return seen


@inline
def _ones(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & bits - 1, count + 1
    return count


@noinline
def _divisor(numbers: Integers) -> int:
    """The power of ten, up to 1,000, that it would save most to set apart."""
    stride, count, tens, hundreds, thousands = len(numbers) // 512 + 1, 0, 0, 0, 0
    for index in range(0, len(numbers), stride):
        number = numbers[index]
        if number:
            count, tens = count + 1, tens + (number % 10 == 0)
            hundreds, thousands = hundreds + (number % 100 == 0), thousands + (number % 1000 == 0)
    best, most = 1, 0.75 * count
    for divisor, whole in ((10, tens), (100, hundreds), (1000, thousands)):
        if whole < count < 3 * whole and whole * log2(float(divisor)) > most:
            best, most = divisor, whole * log2(float(divisor))
    return best


@bare_kernel
def _sketch(seen: Integers) -> tuple[int, ...]:
    least = unit = steps = changes = rises = bends = lowest = ones = small = leaps = bend_bits = 0
    step_bits = step_squares = rise_bits = value_bits = squares = span = toggled = 0
    for index in range(len(seen)):
        least = min(least, seen[index]) if index else seen[0]
        unit = gcd(seen[index] - seen[0], unit) if unit != 1 else 1
    for index in range(len(seen)):
        if index % WINDOW >= 2:
            value, previous = seen[index], seen[index - 1]
            step = value - previous
            steps, bends = steps + 1, bends + (step != previous - seen[index - 2])
            lowest += value == least
            if index % WINDOW >= 3:
                sides = abs(step) + abs(seen[index - 2] - seen[index - 3])
                leap = abs(previous - seen[index - 2])
                leaps += 0 < sides < leap >> 4 and (bit_length(leap) - 3) * changes > step_bits
            if step:
                ones += abs(step) == unit
                bend_bits += bit_length(abs(step - previous + seen[index - 2]))
                length, height = bit_length(abs(step)), bit_length(value - least)
                changes, step_bits, small = changes + 1, step_bits + length, small + (abs(step) >> 4 < unit)
                step_squares += length * length
                rises, rise_bits = rises + (step > 0), rise_bits + length * (step > 0)
                value_bits, squares = value_bits + height, squares + height * height
                span, toggled = span + bit_length(value ^ previous), toggled + _ones(value ^ previous)
    divisor, flips = _divisor(seen), 0
    for index in range(1, len(seen) if divisor > 1 else 0):
        flips += (seen[index] % divisor == 0) != (seen[index - 1] % divisor == 0)
    divisor = divisor if 6 * flips > changes else 1  # a grid that changes slowly, the channel can follow
    return (
        steps,
        changes,
        rises,
        bends,
        lowest,
        ones,
        small,
        leaps,
        bend_bits,
        step_bits,
        step_squares,
        rise_bits,
        value_bits,
        squares,
        span,
        toggled,
        divisor,
    )


def sketch(seen: Integers) -> Sketch:
    """Sketch what `glimpse` gave."""
    return Sketch(*_sketch(seen))


@bare_kernel
def lattice(samples: Integers) -> tuple[int, int, int]:
    """The least and the greatest sample, and the greatest step that divides all their distances."""
    least = most = samples[0]
    for value in samples:
        least, most = min(least, value), max(most, value)
    step = known = 0
    for index in range(1, len(samples) if 0 < most - least < 1 << 62 else 0):
        distance = abs(samples[index] - samples[index - 1])
        if distance and distance != known:
            step, known = gcd(distance, step), distance
        if step == 1:
            break
    return least, most, max(step, 1)


@kernel
def survey_symbols(symbols: Integers) -> tuple[int, bool, int, bool]:
    """Return the pivot that makes for the fewest decisions, whether any symbol is negative, a divisor, and
    whether some values are so common that all their bits are worth modelling."""
    signs, lengths, part = 0, np.zeros(64, np.int64), symbols[:: len(symbols) // 1024 + 1].copy()
    for symbol in symbols:
        signs |= symbol
    for index in range(len(part)):
        part[index] ^= part[index] >> 63
    divisor = _divisor(part)
    for magnitude in part:
        lengths[bit_length(magnitude // divisor if divisor > 1 else magnitude)] += 1
    pivot, shorter = 0, lengths[0]
    while 2 * shorter < len(part) and pivot < 62:
        pivot += 1
        shorter += lengths[pivot]
    return pivot, signs < 0, divisor, len(number_distinct(part, len(part) // 6 + 1)[1]) > 0


@kernel
def estimate_bytes(samples: Integers) -> int:
    """About what a line would cost: the entropy of its changes, and the price of each value that is new."""
    numbers, firsts = number_distinct(samples, len(samples))
    counts, changes, bits = np.zeros(len(firsts)), 0, 24.0
    for index in range(len(samples)):
        changes += index == 0 or samples[index] != samples[index - 1]
        counts[numbers[index]] += 1
    for number in range(len(firsts)):
        first = firsts[number]
        new = min(bit_length(abs(samples[first] - samples[max(first - 1, 0)])), 32)
        bits += counts[number] * log2(len(samples) / counts[number]) + (new - 6) * (new > 8)
    runs = changes * (log2((len(samples) + 1) / (changes + 1)) + 1.4 + log2(len(firsts) + 1.0))
    return int(min(bits, runs + 24) / 8)


def seldom_recurs(samples: Integers) -> bool:
    """Whether a line all but never repeats its last sample, and most in its middle are new."""
    middle = samples[max(len(samples) // 2 - 512, 0) :][:1024]
    repeats = int(np.count_nonzero(samples[1:] == samples[:-1]))
    return 50 * repeats < len(samples) and not len(number_distinct(middle, len(middle) * 9 // 16)[1])


@bare_kernel
def is_unordered(ranks: Integers) -> bool:
    """Whether a rank lies as far from the one before as from any."""
    near = far = 0
    for index in range(1, len(ranks), len(ranks) // 1024 + 1):
        near += bit_length(abs(ranks[index] - ranks[index - 1]))
        far += bit_length(abs(ranks[index] - ranks[(index * MIX >> 33 & 0x3FFFFFFF) % len(ranks)]))
    return 0.96 * far < near


@inline
def _recurs(samples: Integers, lag: int) -> bool:
    misses = changes = 0
    for index in range(len(samples) - 1, lag, -1):
        misses += samples[index] != samples[index - lag]
        changes += samples[index] != samples[index - 1]
        if 16 * misses > changes + 64:
            break
    return 16 * misses + 24 < changes


@bare_kernel
def find_period(samples: Integers) -> int:
    """The shortest lag at which nearly all samples recur exactly, or 0."""
    count, tries = len(samples), 0
    for end in (count - 1, count - 1 - count // 7):
        while end > 8 and samples[end] == samples[end - 1]:
            end -= 1
        stop = max(end - min(count * 2 // 3, _LONGEST_PERIOD), 10) if end > 10 else count
        for first in range(end - 9, stop - 8, -8):
            matches = load(samples, first, 8) == samples[end]
            matches &= (load(samples, first - 1, 8) == samples[end - 1]) & (
                load(samples, first - 2, 8) == samples[end - 2]
            )
            for lag in range(end - first - 7, end - first + 1 if simd.count(matches) else 0):
                if samples[end - lag] == samples[end] and samples[end - lag - 1] == samples[end - 1]:
                    if _recurs(samples, lag):
                        return lag
                    tries += 1
            if tries > 32:
                return 0
    return 0
