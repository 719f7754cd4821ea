"""Decides whether a lone signal is a waveform, and finds the sizes of its converter's cells.

That is the code density test: a cell's size is how often it was hit, over how often its neighbours were. The
thresholds were tuned on the benchmark recordings and on others like them.
"""

import math

import numpy as np

from streamcode.codec.channel.plan import Plan
from streamcode.codec.recipes.lines import Cells, Line
from streamcode.codec.recipes.polynomials import Floats
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import CHANNEL
from streamcode.codec.recipes.tags import Tag, step_and_start
from streamcode.codec.recipes.waveforms import MOST_CELLS, MOST_PATTERN_BITS, MOST_SIZE
from streamcode.codec.search.recipes.sketch import lattice
from streamcode.codec.search.recipes.transforms import Draft
from streamcode.codec.search.recipes.trials import parts_of, settled_bits
from streamcode.codec.search.survey import gcd
from streamcode.kernels.jit import bare_kernel, kernel
from streamcode.kernels.scalars import bit_length, clamp, log2

_TRIAL_SHARE, _LEAST_TRIAL, _MOST_TRIAL, _LEAST_PART = 32, 768, 6144, 1536  # rows
_HELD = 32  # samples, after which a value that stays says nothing more about its cell
_STRETCH, _PASSAGE = 256, 2048  # samples
_SIZE_BITS, _SPIKE_BITS, _PAUSE_BITS = 5, 150, 400  # about what each costs a waveform
_SHIFTED = 0.99  # the share of the bits that the shift leaves, once it has had longer than a trial to learn
_TOLL = 1.04  # in its place where speed counts, since a waveform takes nearly half as long again
_EVEN = np.ones(1, np.int64)


@kernel
def _hits(cells: Integers, count: int) -> tuple[Floats, float]:
    """Count the cells by their low bits. Also return the mean size of the second differences."""
    hits, run, earlier, bends = np.zeros(1 << min(bit_length(count), MOST_PATTERN_BITS)), 0, 0, 0
    for index in range(1, len(cells)):
        cell = cells[index]
        step = cell - cells[index - 1]
        run, bends, earlier = (run + 1) * (step == 0), bends + abs(step - earlier), step
        hits[np.uint64(cell & len(hits) - 1)] += (run < _HELD) & (cell > 0) & (cell < count - 1)
    return hits, bends / len(cells)


@bare_kernel
def _forgone(cells: Integers, count: int) -> float:
    """About the bits that a channel's outliers, grids and repeats would save, where a trial may not look."""
    bits, paused = 0.0, False
    for start in range(1, len(cells) - _STRETCH + 1, _STRETCH):
        changes = size = unit = leaps = largest = natural = 0
        for index in range(start, start + _STRETCH):
            cell = cells[np.uint64(index)]
            step = abs(cell - cells[np.uint64(index - 1)])
            natural += (
                (step == 1) | (cell == 0) | (cell == count - 1)
            )  # about the repeats that a hill expects
            changes, size, largest = changes + (step > 0), size + step, max(largest, step)
            leaps, unit = leaps + (4 * step > 3 * count), gcd(step, unit) if unit != 1 else 1
        if changes:
            held = min(_STRETCH - changes - max(natural, _STRETCH * changes / size), 4 * changes)
            bits += max(held, 0.0) * log2(size / changes) + (changes - 1) * log2(float(unit))
            bits += _SPIKE_BITS * max(leaps, int(largest > 16 and 3 * largest > size))
        bits, paused = bits + _PAUSE_BITS * (not changes and not paused), not changes
    return bits


@kernel
def _recurrences(cells: Integers) -> Floats:
    """For each passage, how much more often its steps lead to a cell that they have hit than next to one."""
    ratios, hits = np.empty(len(cells) // _PASSAGE), np.empty(1 << MOST_PATTERN_BITS, np.int16)
    for passage in range(len(ratios)):
        hits[:], same, beside, latest = 0, 0, 0, 0
        for cell in cells[passage * _PASSAGE :][:_PASSAGE]:
            at = np.uint64(cell & len(hits) - 1)
            if abs(cell - latest) > 1:
                same, beside = same + hits[at], beside + hits[np.uint64(cell + 1 & len(hits) - 1)]
                hits[at] += 1
            latest = cell
        ratios[passage] = (same + _PASSAGE / 4) / (beside + _PASSAGE / 4)
    return ratios


def _overlooked(wave: Line, line: Line, parts: list[slice], plan: Plan) -> float:
    """About the bits that a `line` would save where values recur far more than in the tried `parts`."""
    ratios = _recurrences(wave.samples)
    tried = max(ratios[part.start // _PASSAGE : -(-part.stop // _PASSAGE)].min() for part in parts)
    if not len(odd := np.flatnonzero(ratios > 1.25 * tried)):
        return 0.0
    start = int(odd[np.argsort(ratios[odd], kind="stable")[len(odd) // 2]]) * _PASSAGE
    waved, plain = (settled_bits(each, [slice(start, start + _PASSAGE)], plan) for each in (wave, line))
    return max(waved - plain, 0) * len(odd) / len(ratios)


@kernel
def _blurred(hits: Floats, radius: int) -> Floats:
    """Three moving averages, around a circle."""
    mask = len(hits) - 1
    for _ in range(3):
        means, total = np.empty(len(hits)), 0.0
        for index in range(-radius, radius):
            total += hits[index & mask]
        for index in range(len(hits)):
            total += hits[index + radius & mask]
            means[index] = total / (2 * radius + 1)
            total -= hits[index - radius & mask]
        hits = means
    return hits


@kernel
def _sizes(hits: Floats, radius: int) -> Integers:
    """The pattern that saves most, less its own cost. `hits` are spoilt."""
    expected = _blurred(hits, radius)
    again, total = _blurred(expected, radius), 0.0
    for index in range(len(hits)):  # twicing, so that a narrow peak is not taken for wide cells
        expected[index], total = max(2 * expected[index] - again[index], 0.0), total + hits[index]
    best, most, length = np.ones(1, np.int64), 64.0, len(hits)
    while length > 1:
        sizes, saved, scale = np.empty(length, np.int64), 0.0, clamp(math.sqrt(total / length), 8, 64)
        for index in range(length):
            sizes[index] = int(min(scale * (hits[index] + 2) / (expected[index] + 2) + 0.5, MOST_SIZE))
            gap = math.sqrt(hits[index] + 0.375) - math.sqrt(expected[index] + 0.375)
            saved += 2.5 * gap * gap - _SIZE_BITS  # the Hellinger distance stands in for the divergence
        if saved > most:
            best, most = sizes, saved
        length >>= 1
        for index in range(length):
            hits[index] += hits[index + length]
            expected[index] += expected[index + length]
    return best


def or_waveform(draft: Draft, plan: Plan, hurried: bool) -> Draft:
    """Make the line of integers that a `draft` leaves a waveform, unless a trial under the `plan` objects.

    A search that is `hurried` wants a gain that is worth the time.
    """
    if not (line := draft.line) or line.coding != CHANNEL or line.present is not None:
        return draft
    least, most, factor = lattice(line.samples)
    if not 1 < (count := (most - least) // factor + 1) <= MOST_CELLS:
        return draft
    cells = line.samples - least if factor == 1 else (line.samples - least) // factor
    if 2 * (forgone := _forgone(cells, count)) > len(cells):
        return draft
    hits, bend = _hits(cells, count)
    sizes, rows = _sizes(hits, int(min(max(bend / 2, 2), 8))), len(cells)
    length = min(max(rows // _TRIAL_SHARE, _LEAST_TRIAL), _MOST_TRIAL)
    parts = parts_of(rows, length, max(length // _LEAST_PART, 1))
    patterns = [_EVEN, sizes] if len(sizes) > 1 and sizes.any() else [_EVEN]
    waves = [Line(cells, smooth=True, cells=Cells(count, pattern)) for pattern in patterns]
    costs = [
        settled_bits(wave, parts, plan) + _SIZE_BITS * len(pattern)
        for wave, pattern in zip(waves, patterns, strict=True)
    ]
    wave, cost = waves[np.argmin(costs)], min(costs) * (_TOLL if hurried else _SHIFTED)
    saved = settled_bits(line, parts, plan) - cost - forgone
    if saved <= 0 or saved <= _overlooked(wave, line, parts, plan):
        return draft
    return Draft(draft.head + bytes((Tag.SCALED,)) + step_and_start(factor, least), wave)
