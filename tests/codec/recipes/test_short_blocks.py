"""Blocks of few bytes: clocks with gaps, missing readings, and chances not worth learning."""

import numpy as np
import pytest

import streamcode as sc
from streamcode.codec.frames import parse
from streamcode.codec.recipes.columns import read_columns
from streamcode.codec.recipes.lines import Line, RecipeCursor
from streamcode.codec.recipes.state import VALUES
from streamcode.codec.recipes.tags import Tag, step_and_start
from streamcode.codec.search.recipes.transforms import by_mixing
from tests.codec.support import exactly
from tests.frozen.recipe_streams import gauge


@pytest.mark.parametrize("start", [1_700_000_000_000, 2**63 - 10**9])
@pytest.mark.parametrize("gaps", [{1: 5}, {1023: 9000}, {300: 0, 301: 2, 744: 8017}])
def test_a_gap_costs_a_few_bytes(start, gaps):
    ticks = np.ones(1024, np.int64)
    ticks[[*gaps]] = [*gaps.values()]
    times = start + 3_600_000 * ticks.cumsum()
    blob, steady = sc.compress(times), sc.compress(start + 3_600_000 * np.arange(1, 1025))
    assert np.array_equal(sc.decompress(blob), times)
    assert len(parse(blob).payload) <= len(parse(steady).payload) + 1 + 4 * len(gaps)


def test_a_gap_past_the_last_row_is_refused():
    recipe = bytes((Tag.GAPS,)) + step_and_start(10, 50) + bytes((1, 2, 3))
    assert read_columns(RecipeCursor(recipe), [0], 4, 0)[0].tolist() == [50, 60, 70, 100]
    with pytest.raises(sc.StreamError, match="makes no sense"):
        read_columns(RecipeCursor(recipe), [0], 3, 0)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_outages_cost_little_and_every_nan_keeps_its_bits(dtype):
    rain = gauge(1024).astype(dtype)
    assert len(sc.compress(rain)) <= len(sc.compress(rain[~np.isnan(rain)])) + 20
    for readings in (rain, np.where(np.arange(1024) == 700, -rain, rain)):
        assert exactly(sc.decompress(sc.compress(readings))) == exactly(readings)


def test_a_short_line_whose_values_are_even_is_not_searched_for_spikes():
    even = np.random.default_rng(0).geometric(0.05, 1024) * (np.arange(1024) % 4 == 0)
    spiky = even * 5 // 2
    depths = [by_mixing(VALUES, 0, Line(values), None).line.mixing.depth for values in (even, spiky)]
    assert depths == [1, 63]
