"""Compares transforms by coding a few runs of a table's rows with each, beside its other columns."""

from collections.abc import Sequence

import numpy as np

from streamcode.codec.channel.plan import Plan
from streamcode.codec.entropy.rangecoder import PADDING
from streamcode.codec.recipes.lines import Line, run_lines
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.state import KNOWN
from streamcode.codec.search.policy import policy_hooks
from streamcode.codec.search.recipes.sketch import estimate_bytes
from streamcode.codec.search.recipes.transforms import Draft, Side, Transform

_FIXED_BYTES = 20  # of a column's tags, which do not grow with its rows
_MARGIN = 0.995  # the first transform is the quickest, so another must be this much smaller


def parts_of(rows: int, length: int, count: int) -> list[slice]:
    """About `length` of the rows, in `count` runs from all over."""
    if 2 * rows < 3 * length:
        return [slice(0, rows)]
    starts = [(rows * (2 * part + 1) - length) // (2 * count) for part in range(count)]
    return [slice(start, start + length // count) for start in starts[::2] + starts[1::2]]


def estimated_side(samples: Integers, kind: int) -> bytes:
    """Stand in for a side table, with about as many bytes, and a toll for the time that it would take."""
    busy = 10 * np.count_nonzero(samples >> 1) > len(samples)
    return bytes(estimate_bytes(samples) + (len(samples) // 10 if busy else 0))


def winners(choices: dict[int, list[Transform]], costs: dict[int, list[float]]) -> dict[int, Transform]:
    """The best of each draft's `choices`, by their `costs`."""
    weighed = {index: [its[0] * _MARGIN, *its[1:]] for index, its in costs.items()}
    return {index: choices[index][its.index(min(its))] for index, its in weighed.items()}


def costs_of(
    drafts: Sequence[Draft],
    choices: dict[int, list[Transform]],
    parts: list[slice],
    rows: int,
    plan: Plan,
    side: Side = estimated_side,
) -> dict[int, list[float]]:
    """Estimate the bytes of the `choices` for each draft that has some, judging by `parts` of the `rows`.

    The first transforms of all the drafts are tried together, then the second, and so on.
    """
    length, costs = sum(part.stop - part.start for part in parts), {index: list[float]() for index in choices}
    cut = {index: _cut(draft.line, parts) for index, draft in enumerate(drafts) if draft.line}
    known = {index: Line(*line[:4], KNOWN) for index, line in cut.items()}
    for turn in range(max(map(len, choices.values()))):
        tried: dict[int, Line] = {}
        for index, transforms in choices.items():
            if turn < len(transforms):
                draft = Draft(b"", cut[index]).then(transforms[turn], side)
                size = len(draft.written(side))
                costs[index].append(size + max(size - _FIXED_BYTES, 0) * (rows / length - 1))
                tried |= {index: draft.line} if draft.line else {}
        if not tried:
            continue
        halves = _halves([*(known | tried).values()], length, plan)
        for index, (first, second) in zip(known, halves, strict=True):
            if index in tried:  # the first half also pays for learning
                costs[index][-1] += (first + second * (2 * rows / length - 1)) / 8
    return costs


def settled_bits(line: Line, parts: list[slice], plan: Plan) -> float:
    """Estimate the bits of a line that has every row, from the second half of each of its `parts` alone."""
    bits = sum(_halves([_cut(line, [part])], part.stop - part.start, plan)[0][1] for part in parts)
    return 2 * bits * len(line.samples) / sum(part.stop - part.start for part in parts)


def _halves(lines: Sequence[Line], rows: int, plan: Plan) -> list[list[float]]:
    """The bits of each line's first and second half."""
    halves = np.zeros((len(lines), 2))
    run_lines(lines, rows, plan, np.empty(2 * PADDING, np.uint8), policy_hooks(), halves)
    return list(halves.tolist())


def _cut(line: Line, parts: list[slice]) -> Line:
    if (present := line.present) is None:
        return Line(np.concatenate([line.samples[part] for part in parts]), *line[1:])
    edges = [[np.count_nonzero(present[:end]) for end in (part.start, part.stop)] for part in parts]
    samples = np.concatenate([line.samples[start:stop] for start, stop in edges])
    return line._replace(samples=samples, present=np.concatenate([present[part] for part in parts]))
