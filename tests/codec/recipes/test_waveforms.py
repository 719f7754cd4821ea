"""Lone signals of integers: what a converter's uneven cells and a hum save, and what must not be lost."""

import numpy as np
import pytest

import streamcode as sc
from streamcode.codec.recipes.columns import read_columns
from streamcode.codec.recipes.lines import Cells, Line, RecipeCursor
from streamcode.codec.search.plans import Model
from streamcode.codec.search.recipes.columns import Search, write_drafts
from streamcode.codec.search.recipes.transforms import Draft
from streamcode.errors import DamagedError
from tests.codec.support import bits, noise, ringing, size
from tests.frozen.recipe_streams import converted, whole

ROWS = 30_000
VOLTS, LATE = ringing(ROWS, 60).astype(np.int64), np.arange(ROWS) > 0.7 * ROWS


def online(data):
    return len(sc.Encoder().encode(data))


@pytest.mark.parametrize("sizes", [[6, 1, 2, 1], [1, 0, 0, 1], (1 + whole(64, 4) ** 2).tolist()])
def test_uneven_cells_save_what_their_entropy_says(sizes):
    shares = np.array([its for its in sizes if its]) / sum(sizes)
    saved = np.log2(len(sizes)) + (shares * np.log2(shares)).sum()
    assert bits(converted(VOLTS + noise(ROWS, 1), sizes)) < bits(VOLTS) - 0.9 * saved


def test_an_echo_beyond_the_centres_reach_is_found_if_there_is_time():
    pushes = np.rint(noise(ROWS + 150) * 50).astype(np.int16)
    echoed = pushes[150:] + pushes[:-150] // 2
    assert size(echoed, level="max") < 0.99 * online(echoed) < size(echoed)


def test_clipping_costs_less_than_the_peaks_did():
    assert size(VOLTS.clip(-300, 300)) < 0.7 * size(VOLTS)


@pytest.mark.parametrize(
    "signal",
    [
        np.where(LATE, VOLTS // 16 * 16, VOLTS),
        np.where(LATE, VOLTS[np.arange(ROWS) // 4 * 4], VOLTS),
        np.where(LATE & (whole(ROWS, 5) == 0), -32768, VOLTS),
        np.where(np.arange(ROWS) % 5000 < 700, 0, VOLTS),
        np.where(LATE, VOLTS[np.arange(ROWS) % 1000], VOLTS),
        VOLTS & 1023,
        VOLTS * 2**40 + whole(ROWS, 2),
    ],
    ids=["coarser", "held", "sentinels", "pauses", "looped", "wrapped", "vast"],
)
def test_what_only_a_channel_follows_is_left_to_it(signal):
    assert size(signal) < 1.005 * online(signal)


def through_waveform(samples, number, sizes, level="default"):
    line = Line(samples, smooth=True, cells=Cells(number, np.array(sizes)))
    recipe = write_drafts([Draft(b"", line)], len(samples), Search(Model(level), True, {}))
    return read_columns(RecipeCursor(recipe), [line.kind], len(samples), 0)[0]


@pytest.mark.parametrize("level", ["default", "max"])
@pytest.mark.parametrize("number", [1, 2, 777, 1 << 24])
@pytest.mark.parametrize("sizes", [[1], [4096, 0], [0] * 255 + [1], [4096] * 64 + [1] * 64])
def test_any_samples_come_back_from_any_cells(sizes, number, level):
    leaps = whole(500, 1 << 12) << 12 | whole(500, 1 << 12, 1)
    samples = np.concatenate([leaps, np.zeros(1500, int), [-1, 0] * 50, VOLTS[:500], leaps]) % number
    assert np.array_equal(through_waveform(samples, number, sizes, level), samples)


@pytest.mark.parametrize(("rows", "sizes"), [(9, [1, 2] * 8), (99, [1, 4097]), (99, [5, -1])])
def test_impossible_cells_are_refused(rows, sizes):
    with pytest.raises(DamagedError):
        through_waveform(np.zeros(rows, np.int64), 1, sizes)
