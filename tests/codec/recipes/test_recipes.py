"""What a whole block's structure saves, beside the same readings in their plainest form."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamcode as sc
from streamcode.codec.decoder import layout_of
from streamcode.codec.frames import parse
from streamcode.files.archive.long_tables.series import named_series
from tests.codec.recipes.soak import soak
from tests.codec.support import bits, exactly, noise, size, walk
from tests.frozen.recipe_streams import (
    BLOCKS,
    by_arrival,
    decades,
    flags,
    heartbeats,
    long_table,
    misread,
    phrases,
    seasonal,
    sensors,
    shuffled,
    sums_of_singles,
    take,
    whole,
)

TICKS = 3000
LONG = long_table(TICKS, 6)
NAMED = LONG | {"sensor": np.array([f"pump {n}" for n in range(6)])[LONG["sensor"]]}


@pytest.fixture(scope="module")
def wide():
    return size(
        {"time": np.arange(TICKS) * 60} | {str(n): v for n, v in enumerate(sensors(TICKS, 6).T.copy())}
    )


def online(data):
    return len(sc.Encoder().encode(data))


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        NAMED,
        np.column_stack(list(LONG.values())),
        take(LONG, np.argsort(LONG["sensor"], kind="stable")),
        {
            "time": LONG["time"],
            "site": LONG["sensor"] // 3,
            "what": LONG["sensor"] % 3,
            "value": LONG["value"],
        },
        LONG | {"time": LONG["time"] + LONG["sensor"]},
        {"sensor": LONG["sensor"], "value": LONG["value"]},
    ],
    ids=["numbered", "named", "matrix", "melted", "two keys", "own times", "no times"],
)
def test_a_long_table_costs_what_the_wide_one_does(table, wide):
    assert size(table) < 1.03 * wide


def test_absent_readings_cost_what_it_takes_to_say_so(wide):
    assert size(take(NAMED, whole(6 * TICKS, 10) > 0)) < wide + 0.47 * 6 * TICKS / 8


@pytest.mark.parametrize(("count", "shared"), [(20, 0), (300, 0), (5, 1)], ids=["20", "300", "alike"])
def test_series_are_found_however_many_or_alike(count, shared):
    ticks = 30_000 // count
    steps = np.rint(noise(ticks * count).reshape(ticks, count) * 2.0 ** whole(count, 7))
    values = whole(count, 10**5) + steps.cumsum(axis=0)
    if shared:
        values = walk(ticks, 40)[:, None] + np.rint(noise(ticks * count, 1)).reshape(ticks, count)
    times, kept = np.arange(ticks) * 60, whole(ticks * count, 10) > 0
    long = {"time": times.repeat(count), "id": np.tile(np.arange(count), ticks), "value": values.ravel() / 10}
    wide = size({"time": times} | {f"s{n}": column / 10 for n, column in enumerate(values.T)})
    assert size(long) < 1.05 * wide
    assert size(take(long, kept)) < (1.15 - 0.1 * shared) * (wide + 0.47 * kept.size / 8)


def test_rows_in_any_order_within_a_tick_cost_the_entropy_of_that_order(wide):
    assert size(shuffled(NAMED, 6)) < 1.02 * (wide + TICKS * np.log2(720) / 8)


@pytest.mark.parametrize("scale", [1, 7, 0.37])
def test_a_serial_number_beside_shuffled_rows_comes_back(scale):
    serials = np.flatnonzero(whole(2000, 10) > 0)
    table = take(long_table(500), serials)
    size(take(table, np.lexsort([noise(len(serials)), table["time"]])) | {"serial": serials * scale})


@pytest.mark.parametrize("ordered", [False, True], ids=["by sensor", "by time"])
def test_times_with_jitter_cost_that_jitter_and_no_order(wide, ordered):
    table = by_arrival(NAMED)
    rows = slice(None) if ordered else np.lexsort([table["sensor"], table["time"] // 1000])
    assert size(take(table, rows)) < 1.04 * (wide + 6 * TICKS * np.log2(200) / 8)


def test_a_clock_costs_what_its_jitter_does():
    jitter = whole(6000, 7) * (whole(6000, 5, 1) == 0)
    times = 1_700_000_000_123 + 15_000 * np.arange(6000) + jitter
    assert size(times) < 1.05 * size(jitter)


def test_a_few_late_readings_cost_little(wide):
    late = np.arange(6 * TICKS) + 100 * (whole(6 * TICKS, 100) == 0)
    assert size(take(NAMED, np.argsort(late, kind="stable"))) < 1.15 * wide


def test_long_data_frames_and_parquet_files_gain_too(wide, streamcode, tmp_path):
    frame = pd.DataFrame(NAMED).astype({"sensor": "category"})
    blob = sc.compress(frame)
    pd.testing.assert_frame_equal(sc.decompress(blob), frame)
    assert len(blob) < 1.08 * wide
    pq.write_table(pa.table(NAMED), tmp_path / "long.parquet")
    assert streamcode("compress", tmp_path / "long.parquet", "-o", tmp_path / "long.sc").returncode == 0
    assert (tmp_path / "long.sc").stat().st_size < 1.08 * wide
    assert sc.decompress((tmp_path / "long.sc").read_bytes()).equals(
        pq.read_table(io.BytesIO((tmp_path / "long.parquet").read_bytes()))
    )


def test_nulls_in_a_long_table_disturb_no_series(wide):
    table = pa.table(NAMED | {"value": pa.array(LONG["value"], mask=whole(6 * TICKS, 100) == 0)})
    blob = sc.compress(table)
    assert sc.decompress(blob).equals(table)
    assert len(blob) < 1.08 * wide


def test_nulls_among_shuffled_rows_disturb_no_series():
    table = NAMED | {"value": pa.array(LONG["value"], mask=whole(6 * TICKS, 20) == 0)}
    ordered, rows = pa.table(table), shuffled(LONG | {"row": np.arange(6 * TICKS)}, 6)["row"]
    assert len(sc.compress(ordered.take(rows))) < 1.02 * (
        len(sc.compress(ordered)) + TICKS * np.log2(720) / 8
    )


def test_many_series_keep_their_order_though_readings_are_absent():
    rng = np.random.default_rng(0)
    values, kept = (
        rng.integers(-3, 4, (60, 500)).cumsum(0) + rng.integers(10**5, size=500),
        whole(30_000, 10) > 2,
    )
    table = {
        "time": np.arange(60).repeat(500),
        "sensor": np.tile(rng.permutation(500), 60),
        "value": values.ravel(),
    }
    series = named_series(take(table, kept).values())
    assert (np.diff(series.ticks * 500 + series.numbers) > 0).all()


def test_series_of_single_floats_are_found():
    long = long_table(500, 20)
    assert size(long | {"value": long["value"].astype("f4")}) < 1.03 * size(long)


def test_series_that_stand_end_to_end_share_an_irregular_clock(wide):
    ticks = (1 + 2 * (whole(TICKS, 5, 5) == 0)).cumsum()
    times = 60_000 * ticks.repeat(6) + whole(6 * TICKS, 200, 3)
    late = np.repeat(np.arange(TICKS) > TICKS // 2, 6) & (LONG["sensor"] == 5)
    table = take(NAMED | {"time": times, "late": late}, np.argsort(LONG["sensor"], kind="stable"))
    assert size(table) < 1.1 * (wide + size(ticks) + 6 * TICKS * np.log2(200) / 8)


def test_seasons_leave_little_but_the_noise():
    assert bits(seasonal(20_000)) < bits(walk(20_000, 6)) + 1


def test_heartbeats_are_foretold_by_earlier_ones():
    assert size(heartbeats(200)) < 0.92 * online(heartbeats(200))


@pytest.mark.parametrize(
    "formula",
    [
        lambda n: n / 5 - 500,
        lambda n: n * 0.1 - 273.15,
        lambda n: misread(n / 120),
        lambda n: misread(n / 6000),
    ],
)
def test_computed_values_cost_what_their_whole_numbers_do(formula):
    numbers = np.abs(walk(6000, 40)) + 2000
    assert size(formula(numbers)) < 1.02 * size(numbers)


@pytest.mark.parametrize("rows", [1000, 30_000])
def test_standardized_counts_cost_little_more_than_the_counts(rows):
    numbers = walk(rows, 30)
    assert size((numbers - numbers.mean()) / numbers.std()) < 1.25 * size(numbers)


@pytest.mark.parametrize(
    "curve",
    [
        lambda n: np.rint(8e6 * np.sin(n * np.pi / 480) + noise(len(n))).astype(np.int32),
        lambda n: np.rint(3e4 * np.sin(n * np.pi * 440 / 24_000) + noise(len(n))).astype(np.int16),
        lambda n: (np.sin(n * 0.05) + np.sin(n * 0.31)).astype(np.float32),
        lambda n: np.rint(n * n / 50 + noise(len(n))).astype(np.int32),
    ],
    ids=["hum", "pitch", "chord", "parabola"],
)
def test_tones_and_smooth_curves_cost_no_more_than_online(curve):
    values = curve(np.arange(20_000))
    assert size(values) < 1.02 * online(values)


@pytest.mark.parametrize("axis", [np.arange(9000) * 0.01, np.linspace(-1, 7, 9000), np.arange(5, 95, 0.01)])
def test_an_axis_costs_a_few_bytes(axis):
    assert size(axis) <= 60


def test_an_axis_that_falls_from_minus_zero_comes_back():
    assert size(-0.01 * np.arange(9000)) < 90


def test_a_column_that_follows_from_others_is_nearly_free():
    heat, damp = (walk(5000, 3) + 2000) / 100, (walk(5000, 5, 1) + 5000) / 100
    given = {"time": np.arange(5000), "heat": heat, "damp": damp}
    assert bits(given | {"water": (damp * np.exp(heat / 16)).round(6)}) < bits(given) + 2


def test_a_few_hundred_standardized_decimals_cost_under_three_bytes_each():
    values = (400 + 2 * whole(442, 700) + 3 * (whole(442, 50, 1) == 0)) / 10
    assert bits((values - values.mean()) / values.std()) < 20


@pytest.mark.parametrize(("dtype", "most"), [("f8", 11), ("f4", 6)])
def test_interpolated_floats_cost_little_more_than_their_knots(dtype, most):
    assert bits(np.interp(np.arange(9000) / 12, np.arange(800), noise(800) + 100).astype(dtype)) < most


def test_a_slow_curve_costs_its_rounding_errors():
    assert bits(np.sin(np.arange(9000) / 1000)) < 8


def test_a_running_total_costs_little_more_than_its_terms():
    cents = whole(10_000, 500)
    assert bits(np.cumsum(cents / 100)) < bits(cents) + 2


def test_sums_of_float32_cost_less_than_a_float32():
    assert bits(sums_of_singles(4000)) < 20


def test_replayed_stretches_cost_a_few_bytes_each():
    assert size(phrases(600)) < size(phrases(60)) + 4 * 540


def test_dates_written_as_numbers_cost_what_four_years_do():
    days = pd.date_range("1970", periods=20_000)
    assert size(np.asarray(days.year * 10_000 + days.month * 100 + days.day)) < 170


def test_values_in_two_clusters_cost_their_entropy():
    assert bits(whole(2000, 64) + 10**6 * whole(2000, 2, 1)) < 8


def test_flags_cost_about_their_entropy():
    assert bits(flags(20_000)) < 1.1 * 16 * 0.169


def test_values_over_many_decades_cost_their_digits_and_exponent():
    assert bits(decades(5000, np.float32)) < 1 + 23 + 6.3


def test_a_wide_short_table_costs_what_one_column_would():
    values = np.rint(noise(20_000) * 30)
    assert size(values.reshape(10, 2000)) < 1.03 * size(values)


def test_a_few_steps_of_a_grid_of_decimals_cost_what_their_digits_do():
    grid = whole(2000, 10**5) + np.rint(noise(20_000) * 2).astype(np.int64).reshape(10, 2000).cumsum(axis=0)
    assert size(grid / 10) < 1.02 * size(grid)


def test_frames_that_are_all_keyframes_have_recipes_and_others_build_on_their_models():
    rows = np.arange(1000) * 0.01
    encoder, decoder = sc.Encoder(), sc.Decoder()
    frames = [encoder.encode(rows, keyframe) for keyframe in (True, True, False, False, True)]
    assert all(exactly(decoder.decode(frame)) == exactly(rows) for frame in frames)
    assert max(map(len, frames[:2])) < 40 < len(frames[4])


@pytest.mark.parametrize("name", ["long", "counts", "seasons"])
def test_max_is_no_larger(name):
    assert size(BLOCKS[name], level="max") <= size(BLOCKS[name])


def test_max_is_no_larger_in_keyframes_and_goes_back_to_its_own_model():
    parts = (np.maximum(np.rint(noise(8192) * 20 - 25), 0) / 10).reshape(8, 1024)
    parts[0] = np.rint(noise(1024) * 30)
    most, usual, decoder = sc.Encoder("max"), sc.Encoder(), sc.Decoder()
    for rows in parts:
        assert len(frame := most.encode(rows, keyframe=True)) <= len(usual.encode(rows, keyframe=True))
        assert exactly(decoder.decode(frame)) == exactly(rows)
    frames = [most.encode(rows, keyframe=not index) for index, rows in enumerate(parts)]
    assert exactly(decoder.decode(b"".join(frames))) == exactly(parts.ravel())
    keys = [key for frame in frames if (key := parse(frame).key)]
    assert [bool(layout_of(key)[1].long) for key in keys] == [False, True]


def test_random_tables_come_back():
    soak(120)
