"""Clocks that skip or repeat a few ticks."""

import numpy as np
import pytest

import streamcode as sc
from streamcode.codec.frames import parse
from streamcode.codec.recipes.columns import read_columns
from streamcode.codec.recipes.tags import Tag, step_and_start
from streamcode.codec.wire import Cursor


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
    assert read_columns(Cursor(recipe), [0], 4, 0)[0].tolist() == [50, 60, 70, 100]
    with pytest.raises(sc.StreamError, match="makes no sense"):
        read_columns(Cursor(recipe), [0], 3, 0)
