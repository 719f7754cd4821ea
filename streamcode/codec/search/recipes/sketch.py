"""Cheap statistics of a line, which say what is worth a trial."""

from typing import NamedTuple

import numpy as np

from streamcode.codec.recipes.rows import Integers
from streamcode.kernels.jit import bare_kernel, inline, kernel
from streamcode.kernels.scalars import bit_length

_WINDOWS, _WINDOW = 8, 96
_MIX = 0x2545F4914F6CDD1D


class Sketch(NamedTuple):
    """Counts and sums over a few windows of a line of integers. The sums are over the changes alone."""

    steps: int
    changes: int
    rises: int
    bends: int  # steps that differ from the one before
    step_bits: int  # the lengths of the steps,
    rise_bits: int
    value_bits: int  # of the values above the least,
    value_squares: int
    toggled_span: int  # and of what has toggled
    toggled_bits: int


@inline
def _ones(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & bits - 1, count + 1
    return count


@bare_kernel
def _sketch(samples: Integers) -> tuple[int, ...]:
    stride, least = max(len(samples) // _WINDOWS, _WINDOW), samples[0]
    for start in range(0, len(samples), stride):
        for value in samples[start : start + _WINDOW]:
            least = min(least, value)
    steps = changes = rises = bends = step_bits = rise_bits = value_bits = squares = span = toggled = 0
    for start in range(0, len(samples), stride):
        for index in range(start + 2, min(start + _WINDOW, len(samples))):
            value, previous = samples[index], samples[index - 1]
            step = value - previous
            steps, bends = steps + 1, bends + (step != previous - samples[index - 2])
            if step:
                length, height = bit_length(abs(step)), bit_length(value - least)
                changes, step_bits = changes + 1, step_bits + length
                rises, rise_bits = rises + (step > 0), rise_bits + length * (step > 0)
                value_bits, squares = value_bits + height, squares + height * height
                span, toggled = span + bit_length(value ^ previous), toggled + _ones(value ^ previous)
    return steps, changes, rises, bends, step_bits, rise_bits, value_bits, squares, span, toggled


def sketch(samples: Integers) -> Sketch:
    """Sketch a line of at least three samples."""
    return Sketch(*_sketch(samples))


@bare_kernel
def lattice(samples: Integers) -> tuple[int, int, int]:
    """The least and the greatest sample, and the greatest step that divides all their distances."""
    least = most = samples[0]
    for value in samples:
        least, most = min(least, value), max(most, value)
    step = 0
    for value in samples if 0 < most - least < 1 << 62 else samples[:0]:
        rest = value - least
        while rest and (step == 0 or rest % step):
            rest, step = (step, rest % step) if step else (0, rest)
        if step == 1:
            break
    return least, most, max(step, 1)


@bare_kernel
def middle_length(symbols: Integers) -> tuple[int, bool]:
    """The length to count from that makes for the fewest decisions, and whether any symbol is negative."""
    negative, low, high, stride = False, 0, 62, len(symbols) // 256 + 1
    for symbol in symbols:
        negative |= symbol < 0
    while low < high:
        middle, longer = low + high >> 1, 0
        for symbol in symbols[::stride]:
            longer += 1 if bit_length(symbol ^ symbol >> 63) > middle else -1
        low, high = (middle + 1, high) if longer > 0 else (low, middle)
    return low, negative


@kernel
def number_distinct(samples: Integers, most: int) -> tuple[Integers, Integers]:
    """Number the distinct samples as they first appear. Return each sample's number, and where each number
    first appears; or nothing, if there are over `most`."""
    mask = (4 << bit_length(most)) - 1
    table, numbers, firsts = np.zeros(mask + 1, np.int32), np.empty_like(samples), np.empty(most, np.int64)
    count = 0
    for index in range(len(samples)):
        value = samples[index]
        at = (value ^ value >> 32) * _MIX >> 32 & mask
        while table[at] and samples[firsts[table[at] - 1]] != value:
            at = at + 1 & mask
        if not table[at]:
            if count == most:
                return numbers[:0], firsts[:0]
            firsts[count] = index
            table[at] = count = count + 1
        numbers[index] = table[at] - 1
    return numbers, firsts[:count]


@bare_kernel
def find_period(samples: Integers) -> int:
    """The shortest lag at which nearly all samples recur exactly, or 0."""
    count, tries = len(samples), 0
    for end in (count - 1, count - 1 - count // 7):
        while end > 8 and samples[end] == samples[end - 1]:
            end -= 1
        for lag in range(2, min(end - 3, count * 2 // 3)):
            if samples[end - lag] == samples[end] and samples[end - lag - 1] == samples[end - 1]:
                if samples[end - lag - 2] != samples[end - 2] or samples[end - lag - 3] != samples[end - 3]:
                    continue
                misses = changes = 0
                for index in range(count - 1, lag, -1):
                    misses += samples[index] != samples[index - lag]
                    changes += samples[index] != samples[index - 1]
                    if 16 * misses > changes + 64:
                        break
                if 16 * misses < changes:
                    return lag
                tries += 1
                if tries > 64:
                    return 0
    return 0
