"""Lines: columns as they reach the row loop, after any transforms, each with the way that it is coded."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from streamcode.codec.channel.hooks import DECODING, Hooks
from streamcode.codec.channel.plan import Plan
from streamcode.codec.entropy.rangecoder import PADDING, Data, new_coder
from streamcode.codec.grids.floats import INTEGER
from streamcode.codec.recipes.mixing import SLOT
from streamcode.codec.recipes.rows import Integers, code_lines, open_lines
from streamcode.codec.recipes.state import CHANNEL, KNOWN
from streamcode.codec.wire import Bytes, Cursor
from streamcode.errors import DamagedError
from streamcode.kernels.structs import new_pool

Mask = NDArray[np.bool_]
Coded = dict[Hashable, Integers]  # the samples of lines, by `describe`
MOST_ENTRIES = 1 << 24  # rows x lines, counting those that are absent
MOST_POOL = 1 << 25
UNMODELLED = Plan(prior=0)  # the plan of a table in which no line is coded by its channel
NO_LAGS = np.zeros(0, np.int64)
_NO_POOL, _NO_COSTS, _ALL_PRESENT = np.zeros(0), np.zeros((0, 2)), np.zeros((0, 0), np.bool_)


class Mixing(NamedTuple):
    """The settings of context mixing."""

    pivot: int = 0  # the length from which lengths are counted outwards; for flags, the highest bit
    depth: int = 1  # how many of the bits below a magnitude's highest are modelled
    signed: bool = False
    modulus: int = 0  # if not 0, the last sample modulo this is a context
    divisor: int = 1  # magnitudes are coded as a quotient and a remainder, since most are round


class Cells(NamedTuple):
    """The cells of a waveform."""

    number: int  # its samples lie from 0 up to this
    sizes: Integers  # a pattern that repeats, of a length that is a power of two


class Line(NamedTuple):
    """A column of a table."""

    samples: Integers  # integers or the bits of floats, for the rows that are present
    kind: int = INTEGER
    present: Mask | None = None  # for each of the table's rows; None if it has them all
    unit: int = 0  # the bits of a float that the encoder may find the samples to be multiples of
    coding: int = CHANNEL
    mixing: Mixing = Mixing()
    lags: Integers = NO_LAGS  # one for each season or, if `tracked`, for each stretch of rows
    tracked: bool = False
    smooth: bool = False  # whether its channel does without a prior, which saves time
    cells: Cells | None = None  # if it is a waveform, which is smooth


def run_lines(
    lines: Sequence[Line],
    rows: int,
    plan: Plan,
    data: Data,
    hooks: Hooks,
    costs: NDArray[np.float64] = _NO_COSTS,
) -> tuple[Integers, int]:
    """Code lines into or out of `data`, as `code_lines` does. Return all their samples, and its result."""
    settings = np.array([_settings(line, plan) for line in lines], np.int64)
    lags = np.concatenate([NO_LAGS, *(_lists(line) for line in lines if line.cells or len(line.lags))])
    places = np.empty(len(lines), np.int64)
    size = open_lines(_NO_POOL, settings, lags, places)
    if size > MOST_POOL or rows * len(lines) > MOST_ENTRIES:
        raise DamagedError("a frame is damaged: its models would take too much memory")
    mixed = sum(len(line.samples) for line in lines if line.coding not in (CHANNEL, KNOWN))
    pool, present = new_pool(size + (SLOT // 2 << min(mixed.bit_length() + 2, 14))), _ALL_PRESENT
    pool, weights = pool[:size], pool[size:].view(np.float32)
    open_lines(pool, settings, lags, places)
    if any(line.present is not None for line in lines):
        present = np.ones((rows, len(lines)), np.bool_)
        for column, line in zip(present.T, lines, strict=True):
            column[:] = True if line.present is None else line.present
    samples = np.concatenate([line.samples for line in lines])
    state = pool, places, lags, weights
    return samples, code_lines(new_coder(), data, state, samples, present, rows, costs, hooks)


def describe(lines: Sequence[Line], rows: int, plan: Plan, coded: bytes) -> Hashable:
    """All that decides which samples a decoder gets from the `coded` bytes of some `lines`."""
    masks = (None if line.present is None else xxh3_128_digest(line.present.tobytes()) for line in lines)
    settings = (_settings(line._replace(unit=0), plan) for line in lines)
    return rows, xxh3_128_digest(coded), *settings, *masks, *(_lists(line).tobytes() for line in lines)


class RecipeCursor(Cursor):
    """A cursor over a recipe. An encoder that reads its own back gives the samples that it has `coded`."""

    __slots__ = ("coded",)

    def __init__(self, data: Bytes, at: int = 0, coded: Coded | None = None) -> None:
        super().__init__(data, at)
        self.coded = coded

    def samples(self, lines: Sequence[Line], rows: int, plan: Plan, nested: bool) -> Integers:
        """Decode the samples of `lines`, end to end. Unless `nested`, they take all that is left."""
        data = bytes(self.sized() if nested else self.rest())
        if self.coded and (known := self.coded.get(describe(lines, rows, plan, data))) is not None:
            return known
        return run_lines(
            lines, rows, plan, np.frombuffer(bytearray(data + bytes(PADDING)), np.uint8), DECODING
        )[0]


@lru_cache(64)
def _code_of(plan: Plan, prior: bool, seasonal: bool) -> int:
    """Seasons bring more coefficients, which need a longer memory."""
    plan = plan._replace(memory=max(plan.memory, 10)) if seasonal else plan
    return (plan if prior else plan._replace(prior=0)).code


def _settings(line: Line, plan: Plan) -> tuple[int, ...]:
    return (
        _code_of(plan, line.coding == CHANNEL and not line.smooth, len(line.lags) > 0),
        line.kind,
        line.unit,
        len(line.samples),
        line.coding,
        len(line.lags),
        line.tracked,
        *line.mixing,
        *((line.cells.number, len(line.cells.sizes)) if line.cells else (0, 0)),
    )


def _lists(line: Line) -> Integers:
    return np.concatenate([line.lags, line.cells.sizes]) if line.cells else line.lags
