"""Columns as surveys, panels and statistics packages leave them, beside what their plainest form costs."""

import numpy as np
import pytest

from streamcode.codec.search import payloads
from streamcode.codec.search.distinct import MIX, find_dictionary, number_distinct
from tests.codec.support import bits, noise, size, walk
from tests.frozen.recipe_streams import sums_of_singles, whole


def printed(values, form):
    return np.array([float(format(value, form)) for value in values.tolist()])


def test_a_float32_that_was_printed_or_cut_short_costs_about_a_float32():
    singles = (np.exp(noise(1500) / 2) / 10).astype(np.float32)
    assert bits(printed(singles, ".15g")) < bits(singles) + 1
    assert bits(np.trunc(singles.astype(float) * 1e16) / 1e16) < bits(singles) + 5


def test_printed_multiples_of_any_unit_cost_little_more_than_their_counts():
    days = np.rint(np.exp(noise(2000)) * 20_000).astype(np.int64)
    assert bits(printed(days / 30.4368, ".15g")) < bits(days) + 8


def test_sums_of_float32_may_have_been_misread():
    sums = sums_of_singles(4000)
    misread = (sums.view(np.int64) + (sums > 0) * (whole(4000, 4, 5) == 0)).view(np.float64)
    assert bits(misread) < bits(sums) + 2


@pytest.mark.parametrize("level", ["fast", "default"])
def test_a_missing_answer_costs_what_another_answer_would(level):
    answers = np.where(whole(6000, 5) < 2, np.nan, whole(6000, 4, 1) > 0)
    assert bits(answers, level=level) < 1.1 * (0.971 + 0.6 * 0.811)  # their entropy


def test_rare_spikes_cost_their_places_and_values():
    assert bits(whole(20_000, 4096) * (whole(20_000, 120, 1) == 0)) < 1.3 * (0.07 + 0.1)


@pytest.mark.parametrize(("start", "most"), [(0, 1.4), (-(2**63), 2.5)])
def test_a_counter_pays_for_each_restart_once(start, most):
    rows = np.arange(30_000)
    assert bits(start + (rows - np.maximum.accumulate(rows * (whole(30_000, 100) == 0)))) < most * 0.081


@pytest.mark.parametrize("rows", [2000, 20_000])
@pytest.mark.parametrize(("dtype", "rate"), [("u4", 3 * 10**7), ("i4", 10**9), ("u2", 9000)])
def test_a_steady_counter_that_wraps_costs_what_its_steps_do(dtype, rate, rows):
    steps = rate + np.rint(noise(rows) * 900).astype(np.int64)
    assert bits(steps.cumsum().astype(dtype)) < bits(steps) + 0.2


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4"])
def test_a_progression_that_wraps_costs_a_few_bytes(dtype):
    assert size((np.arange(200) * (np.iinfo(dtype).max // 31 | 1)).astype(dtype)) < 48


def test_a_rolling_deviation_of_counts_pays_for_few_values_and_their_errors():
    windows = np.lib.stride_tricks.sliding_window_view(whole(2004, 16), 5)
    exact = np.sqrt((5 * (windows**2).sum(axis=1) - windows.sum(axis=1) ** 2) / 20)
    assert bits((exact.view(np.int64) + whole(2000, 64, 1)).view(np.float64)) < bits(exact) + 8


def test_ages_in_a_panel_cost_little_more_than_the_first_of_each_subject():
    firsts = whole(1000, 20_000) / 365.25
    ages = printed((firsts[:, None] + np.arange(5)).astype(np.float32).ravel(), ".15g")
    assert size(ages) < 1000 * 6


def test_float32_counts_times_a_gain_cost_about_what_the_counts_do():
    counts = whole(2000, 4096)
    assert bits((counts * 0.19076415321).astype(np.float32)) < bits(counts) + 0.4


@pytest.mark.parametrize("rows", [128, 255, 1000])
def test_a_short_block_takes_no_recipe_that_is_longer(rows, monkeypatch):
    blocks = np.ones(rows), np.zeros(rows, np.int8), np.arange(rows) // 100, (whole(rows, 90) == 0) * 1.0
    sizes = [*map(size, blocks)]
    monkeypatch.setattr(payloads, "_MIN_RECIPE_VALUES", rows + 1)
    assert all(searched <= size(block) for searched, block in zip(sizes, blocks, strict=True))


def test_a_trait_of_a_panel_is_paid_for_once_for_each_subject():
    traits = walk(600, 50)
    assert size(traits.repeat(7)) < size(traits) + 20


def test_smooth_series_one_after_another_cost_about_what_their_bends_do():
    bends = np.rint(noise(4000) * 20).astype(np.int64).reshape(200, 20)
    series = (bends.cumsum(axis=1) + 3000 * whole(200, 9)[:, None]).cumsum(axis=1)
    assert bits((series + whole(200, 10**8, 1)[:, None]).ravel()) < bits(bends.ravel()) + 3


def test_dear_values_that_come_back_once_are_paid_for_once():
    values = np.exp(noise(3000))
    assert size(np.tile(values, 2)[np.argsort(noise(6000, 1))]) < size(values) + 6000 * 8 / 8


def test_ids_of_several_fields_cost_those_fields():
    times, workers = whole(3000, 256).cumsum() + 10**11, whole(3000, 4, 1)
    assert bits(times << 22 | workers << 12) < 8 + 2 + 0.5


@pytest.mark.parametrize(
    "axis",
    [
        np.linspace(-np.pi, np.pi, 200),
        np.arange(9000, dtype=np.float32) * np.float32(0.01),
        np.linspace(0, 2.2917, 9000, dtype=np.float32),
        2000 + np.arange(9000) / 365.25,
        np.linspace(-5, 5, 500).repeat(20),
    ],
    ids=["short", "float32", "narrowed", "years", "repeated"],
)
def test_an_axis_costs_a_few_bytes(axis):
    assert size(axis) < 100


@pytest.mark.parametrize(("gaps", "most"), [(np.full(900, 12), 4.5), (1 + whole(900, 29), 8)])
def test_the_fast_level_finds_interpolated_decimals(gaps, most):
    assert bits(np.interp(np.arange(9000), gaps.cumsum(), walk(900, 5) / 100 + 90), level="fast") < most


def test_the_fast_level_finds_narrow_clusters():
    assert bits(whole(20_000, 256) + (whole(20_000, 4, 1) * 123_456_789 << 8), level="fast") < 11


def test_values_made_to_collide_get_no_dictionary_but_are_still_numbered():
    folded = np.arange(1, 3001, dtype=np.uint64) * np.uint64(pow(MIX, -1, 2**64))
    values = (folded ^ folded >> np.uint64(32)).view(np.int64)
    values = values[values > 0].repeat(4)
    values = values[np.argsort(noise(len(values)))]
    assert find_dictionary(values, len(values)) is None
    assert 4 * len(number_distinct(values, len(values))[1]) == len(values)
    assert all(size(values, level=level) < values.nbytes + 64 for level in ("fast", "default", "max"))
