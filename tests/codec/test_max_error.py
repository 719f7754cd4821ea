from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import streamcode as sc
from tests.codec.support import bits, exactly, noise, walk

NUMBERS = hnp.integer_dtypes() | hnp.unsigned_integer_dtypes() | hnp.floating_dtypes()


@settings(max_examples=300)
@given(
    hnp.arrays(NUMBERS, st.integers(1, 100)), st.floats(0, 1e30) | st.sampled_from([0.1, 0.5, 1, 3, 1e308])
)
def test_no_value_is_further_off_than_the_bound(values, bound):
    restored = sc.decompress(sc.compress(values, max_error=bound))
    finite = np.isfinite(values)
    assert exactly(restored[~finite]) == exactly(values[~finite])
    for before, after in zip(values[finite].tolist(), restored[finite].tolist(), strict=True):
        assert abs(Fraction(before) - Fraction(after)) <= Fraction(bound)


def test_nan_stays_nan():
    restored = sc.decompress(sc.compress(np.array([1, np.nan, 3]), max_error=0.1))
    assert np.isnan(restored).tolist() == [False, True, False]


@pytest.mark.parametrize("level", ["fast", "default"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
def test_twice_the_bound_saves_a_bit(dtype, level):
    values = (noise(40_000) * 1000).astype(dtype)
    sizes = [8 * len(sc.compress(values, level, max_error=bound)) / len(values) for bound in (10.3, 20.6)]
    assert sizes[0] < 8.1
    assert sizes[0] - sizes[1] == pytest.approx(1, abs=0.1)


def test_a_bound_finer_than_the_data_costs_nothing():
    values = walk(5000) / 10
    assert 8 * len(sc.compress(values, max_error=0.001)) / len(values) <= bits(values) + 0.01


@pytest.mark.parametrize("level", ["fast", "default"])
@pytest.mark.parametrize("rows", [600, 9000])
@pytest.mark.parametrize("bound", [1e-9, 0.002, 0.06, 0.3])
def test_a_bound_never_costs_more_than_none(rows, bound, level):
    for values in (walk(rows) / 5 - 500, np.arange(rows) * 0.37, np.sqrt(np.abs(walk(rows)))):
        assert len(sc.compress(values, level, max_error=bound)) <= len(sc.compress(values, level))


def test_even_times_stay_exact_in_live_frames():
    times = 1_700_000_123 + 60 * np.arange(500)
    assert exactly(sc.Decoder().decode(sc.Encoder(max_error=50).encode(times))) == exactly(times)


def test_the_bound_applies_after_a_stretch_that_needed_none():
    coarse, fine = walk(3000) / 10, noise(20_000)
    sizes = [len(sc.compress(part, max_error=0.01)) for part in (coarse, fine, np.append(coarse, fine))]
    assert sizes[2] < 1.05 * (sizes[0] + sizes[1])


def test_bounds_by_column_leave_the_rest_exact():
    table = {
        "t": np.arange(500).astype("M8[s]"),
        "s": np.array(["a"] * 500),
        "x": noise(500),
        "y": noise(500, 1),
    }
    for bound, exact in ((0.25, "ts"), ({"x": 0.25}, "tsy")):
        restored = sc.Decoder().decode(sc.Encoder(max_error=bound).encode(table))
        assert 0.2 < np.abs(restored["x"] - table["x"]).max() <= 0.25
        assert all(exactly(restored[name]) == exactly(table[name]) for name in exact)
    with pytest.raises(sc.OptionError, match="'z', which is not among"):
        sc.compress(table, max_error={"z": 1})
    with pytest.raises(sc.OptionError, match="always stay exact"):
        sc.compress(table, max_error={"t": 1})
