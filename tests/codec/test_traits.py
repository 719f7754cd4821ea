"""Each trait of real columns costs about what the numbers beneath it do, also from mid-stream."""

import numpy as np
import pandas
import pytest
import soundfile

import streamcode as sc
from tests.codec.support import bits, noise, ringing, size, walk

ROWS = 8000
BENEATH = 50_000 + walk(ROWS)
UNEVEN = np.cumsum(1 + np.abs(noise(400, 5)))


def nudged(values):
    return (values.view(np.int64) + np.rint(noise(ROWS, 1) * 0.4).astype(int)).view(float)


def printed(values, form):
    return np.array([float(form.format(value)) for value in values.astype(np.float32).tolist()])


def spotted(values, spot, every):
    return np.where(np.arange(ROWS) % every == 7, spot, values)


# name: (column, bits a row that it may cost beyond the integers)
TRAITS = {
    "decimals": (BENEATH / 100, 0.05),
    "decimals in float32": ((BENEATH / 100).astype(np.float32), 0.05),
    "decimals off in the last place": (nudged(BENEATH / 1000), 1.2),
    "float32 widened": ((BENEATH / 1000).astype(np.float32).astype(float), 0.05),
    "float32 printed to 6 places": (printed(BENEATH / 100, "{:.6f}"), 0.1),
    "float32 in shortest form": (np.array([float(str(v)) for v in (1 + BENEATH / 2**23).astype("f4")]), 0.1),
    "counts times a gain": (BENEATH * (9.80665 / 16384), 0.1),
    "counts over a divisor, in float32": (((BENEATH - 50_000) / 32767).astype(np.float32), 0.2),
    "binary fractions": (BENEATH / 32768, 0.05),
    "integers but for a few": (spotted(BENEATH, 50_000.123456789, 3000), 0.1),
    "a coarse grid": (BENEATH * 48 + 5, 0.05),
    "sentinels": (spotted(BENEATH, -9999, 100), 0.15),
    "gaps": (spotted(BENEATH / 10, np.nan, 50), 0.2),
    "wrap-around": ((BENEATH + 512) % 1024 - 512, 0.1),
}


@pytest.mark.parametrize("name", TRAITS)
def test_a_trait_is_exploited(name):
    column, allowance = TRAITS[name]
    assert bits(column) < bits(BENEATH) + allowance


@pytest.mark.parametrize("name", TRAITS)
def test_a_trait_is_exploited_when_it_starts_and_stops_in_mid_stream(name):
    column = TRAITS[name][0]
    other = (column[0] + np.random.default_rng(0).normal(0, 3000, ROWS)).astype(column.dtype)
    assert size(np.concatenate([other, column, other])) < 1.04 * (size(column) + 2 * size(other))


@pytest.mark.parametrize("name", TRAITS)
def test_a_trait_is_found_without_looking_ahead(name):
    column, encoder = TRAITS[name][0][:2000], sc.Encoder()
    for value in column[:400, None]:
        encoder.encode(value)
    assert len(encoder.encode(column[400:])) < 1.05 * size(column[400:])


def test_significant_digits_cost_no_more_than_their_count():
    values = np.array([float(f"{value:.5g}") for value in noise(ROWS)])
    # Each of 90,000 mantissas in about three decades; fixed places would need over 25 bits.
    assert bits(values) < 18.3


def test_an_uneven_grid_costs_about_what_an_even_one_does():
    index = ringing(4 * ROWS, 3) // 2 + 200
    assert bits(UNEVEN[index]) < bits(index) + 0.6


def test_a_column_that_follows_from_others_is_nearly_free():
    first, second = ringing(ROWS), ringing(ROWS, seed=1)
    pair = {"a": first, "b": second}
    assert bits(pair | {"difference": first - second}) < bits(pair) + 0.3


def test_thousands_of_scattered_values_are_each_paid_for_about_once():
    random = np.random.default_rng(0)
    assert bits(random.choice(random.normal(size=2000), 50_000)) < 11 + 56 * 2000 / 50_000 + 1.5


def test_missing_times_do_not_hide_the_grid():
    times = (np.cumsum(np.abs(walk(ROWS))) + 10**12).astype("M8[ms]").astype("M8[ns]")
    assert bits(spotted(times, np.datetime64("NaT"), 20)) < bits(times) + 1.2


def test_a_copy_of_the_column_before_is_nearly_free():
    values = np.random.default_rng(0).normal(size=ROWS)
    assert size({"a": values, "b": values}) < 1.03 * size(values)


@pytest.mark.parametrize("period", [2, 100, 1440])
def test_an_exact_period_is_paid_for_about_once(period):
    cycle = np.random.default_rng(0).normal(size=period)
    assert size(np.resize(cycle, 50_000)) < 2 * size(cycle) + 400


def test_repeats_are_nearly_free():
    assert size(np.repeat(BENEATH[:1000] / 10, 5)) < size(BENEATH[:1000]) * 1.1
    assert size(np.full(100_000, 3.25)) < 70


def test_times_cost_only_their_jitter():
    steady = np.datetime64("2026-01-01", "ns") + np.arange(ROWS) * np.timedelta64(1, "s")
    assert size(steady) < 80
    steps = np.random.default_rng(0).choice(
        [60, 59, 61, 0, 3600, -120], ROWS, p=[0.8, 0.08, 0.08, 0.02, 0.01, 0.01]
    )
    shares = np.unique(steps, return_counts=True)[1] / ROWS
    assert bits(np.cumsum(steps).astype("M8[s]").astype("M8[ms]")) < -(shares * np.log2(shares)).sum() + 0.2


def test_information_beats_squared_error_where_the_width_varies():
    bursts = np.rint(noise(ROWS) * np.repeat([3, 300] * 20, ROWS // 40)).astype(int)
    assert bits(bursts) < bits(bursts, criterion="squared-error") - 0.7


def test_recordings_come_back_smaller_than_their_best_peer(corpus):

    peers = pandas.read_csv(corpus / "peers.csv").query("regime == 'whole'").groupby("file").bytes.min()
    speech = soundfile.read(corpus / "audio/speech_16k.wav", dtype="int16")[0]
    assert size(speech) < peers["audio/speech_16k.wav"]
    assert size(np.load(corpus / "signal/icu_monitor_4ch.npy")) < peers["signal/icu_monitor_4ch.npy"]
