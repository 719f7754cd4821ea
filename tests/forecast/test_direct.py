"""What direct forecasts add: trends, short and long series, known inputs, counts and paths."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import lfilter

import streamcode as sc

pytestmark = pytest.mark.filterwarnings("error")


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count)


def ahead(values, horizon, **options):
    forecaster = sc.Forecaster(**options)
    forecaster.update(values)
    return forecaster.forecast(horizon)


def median(forecast):
    return forecast.quantile(0.5)[:, 0]


def test_a_straight_line_goes_on():
    assert median(ahead(np.arange(100, 300, 10), 12)).tolist() == list(range(300, 420, 10))
    assert ahead(np.arange(5000) * 0.5 + noise(5000), 600).mean[-1] == pytest.approx(2800, abs=3)


def test_a_short_history_that_once_soared_does_not_blow_up():
    values = np.append(1500 * 1.3 ** np.arange(15), [55e3, 46e3, 40e3, 40.5e3, 41e3, 36e3, 38e3])
    assert np.all((ahead(values, 4).mean > 25e3) & (ahead(values, 4).mean < 65e3))


def test_a_long_horizon_keeps_the_shape_of_a_season_on_a_trend():
    times = np.arange(6600)
    clean = 1000 + times / 5 + times % 360
    forecast = ahead(clean[:6000] + 10 * noise(6000), 600)
    assert np.abs(median(forecast) - clean[6000:]).mean() < 6
    low, high = forecast.quantile([0.1, 0.9]).T
    future = clean[6000:] + 10 * noise(600, 1)
    assert np.mean((low < future) & (future < high)) == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("period", [4, 7, 12, 24])
def test_a_season_is_found_in_three_cycles(period):
    times = np.arange(3 * period)
    forecaster = sc.Forecaster()
    forecaster.update(50 + times + 20 * np.sin(times * 2 * np.pi / period) + noise(len(times)) / 2)
    assert forecaster.seasons == (period,)


def test_short_noise_seldom_has_a_season():
    found = 0
    for seed in range(100):
        forecaster = sc.Forecaster()
        forecaster.update(noise(40, seed).cumsum() if seed % 2 else noise(40, seed))
        found += bool(forecaster.seasons)
    assert found <= 3


def test_a_period_need_not_be_whole():
    clean = 10 * np.sin(np.arange(2100) * 2 * np.pi / 52.18) ** 3
    forecast = ahead(clean[:2000] + noise(2000), 100, seasons=52.18)
    assert np.abs(median(forecast) - clean[2000:]).mean() < 0.45


def test_a_cycle_of_no_fixed_period_is_followed():
    values = lfilter([1], [1, -1.6, 0.95], noise(3000))
    assert (
        np.abs(median(sc.backtest(values, 5, seasons=())) - values)[1000:].mean()
        < 0.7 * np.abs(values).mean()
    )


def heated(count):
    weather = 18 + lfilter([1.5], [1, -0.9], noise(count, 1))
    return 100 + 4 * np.abs(weather - 18) + noise(count), weather


@pytest.mark.parametrize("lags", [(), ["heat@0"]])
def test_an_input_known_in_advance_may_bend(lags):
    load, heat = heated(1548)
    forecaster = sc.Forecaster(lags=lags)
    forecaster.update(load[:1500], {"heat": heat[:1500]})
    assert np.abs(median(forecaster.forecast(48, {"heat": heat[1500:]})) - load[1500:]).mean() < 1.3


@pytest.mark.parametrize("horizon", [1, 6])
def test_a_backtest_with_known_inputs_is_what_would_have_been_said(horizon):
    (load, heat), forecaster = heated(306), sc.Forecaster(lags=["heat@0"])
    forecaster.update(load[:300], {"heat": heat[:300]})
    said = sc.Forecaster.load(forecaster.save()).forecast(horizon, {"heat": heat[300 : 300 + horizon]})
    assert (
        sc.backtest(load, horizon, lags=["heat@0"], inputs={"heat": heat}).mean[299 + horizon]
        == said.mean[-1]
    )


@pytest.mark.parametrize(
    ("inputs", "message"),
    [(None, "needs its next rows"), ({"heat": [1]}, "has 1 rows"), ({"hat": [1, 2]}, "no past")],
)
def test_wrong_future_inputs_are_named(inputs, message):
    forecaster = sc.Forecaster(lags=["heat@0"])
    forecaster.update([1, 2], {"heat": [3, 4]})
    with pytest.raises(sc.DataError, match=message):
        forecaster.forecast(2, inputs)


@pytest.mark.parametrize(("rate", "count"), [(0.08, 50), (0.3, 1000), (6, 1000)])
def test_counts_get_whole_numbers(rate, count):
    forecast = ahead(np.random.default_rng(3).poisson(rate, count), 6)
    assert not (forecast.quantile(np.arange(1, 100) / 100) % 1).any()
    assert np.all(forecast.mean >= 1 - forecast.cdf(0)) and not forecast.cdf(-0.5).any()
    assert forecast.mean == pytest.approx(rate, rel=0.3, abs=0.08)
    assert np.array_equal(forecast.cdf(1), forecast.cdf(1.9))
    assert 2 ** -forecast.log_score(1) == pytest.approx(forecast.cdf(1) - forecast.cdf(0))


@pytest.mark.parametrize(("persistence", "spread"), [(0, 10**0.5), (0.8, 9.6), (1, 385**0.5)])
def test_totals_know_how_errors_persist(persistence, spread):
    forecast = ahead(lfilter([1], [1, -persistence], noise(4000)), 10)
    paths = forecast.paths(4000)
    assert paths.shape == (4000, 10)
    assert np.quantile(paths, 0.9, axis=0) == pytest.approx(forecast.quantile(0.9)[:, 0], abs=0.02)
    assert np.ptp(forecast.totals().quantile([0.16, 0.84])[-1]) / 2 == pytest.approx(spread, rel=0.15)


def test_a_safety_stock_is_a_whole_number():
    stock = ahead(np.random.default_rng(0).poisson(0.5, 1000), 14).totals()[-1].quantile(0.95).item()
    assert stock in (10, 11, 12, 13, 14)


def test_a_backtest_has_no_paths():
    with pytest.raises(sc.DataError, match="one path"):
        sc.backtest(noise(20)).paths()


def test_a_running_total_goes_on_at_its_latest_rate_and_does_not_fall():
    rates = 60 * np.exp(-(((np.arange(210) - 190) / 50) ** 2))
    total = np.random.default_rng(0).poisson(rates).cumsum()
    forecast = ahead(total[:180], 30)
    assert forecast.quantile(0.01).min() >= total[179]
    assert median(forecast)[-1] - total[179] == pytest.approx(total[-1] - total[179], rel=0.4)


@pytest.mark.parametrize("level", [0, -30])
def test_a_positive_series_is_followed_at_once_to_0_or_below(level):
    values, forecaster = np.append(np.exp(3 + noise(1100) / 4), np.full(30, level)), sc.Forecaster()
    for part in np.split(values[:-3], [1090, 1100, 1101, 1110]):
        forecaster.update(part)
        said = median(forecaster.forecast(3))[-1]
    assert said == median(sc.backtest(values, 3))[-1] == pytest.approx(level, abs=2)


def feed(count):
    return 50 + 10 * np.sin(np.arange(count) * 2 * np.pi / 48) + noise(count)


@pytest.mark.parametrize(("age", "kept"), [(3, 0), (60, 200)])
def test_a_burst_is_not_taken_for_the_level_of_the_far_future(age, kept):
    values = feed(3600) - 50
    forecast = ahead(values[:3000] + 200 * (np.arange(3000) >= 3000 - age), 600)
    assert median(forecast)[1] == pytest.approx(values[3001] + 200, abs=4)
    assert np.abs(median(forecast) - values[3000:] - kept)[100:].mean() < 4 + kept / 10


def test_a_change_of_level_may_take_two_steps():
    values = feed(3100) - 100 - np.clip(np.arange(3100) - 2999, 0, 2) * 100
    assert np.abs(median(ahead(values[:3030], 48)) - values[3030:3078]).mean() < 2


def test_a_change_of_habit_is_met_before_the_next_fit():
    values = np.append(noise(4200), 2 * np.sin(np.arange(800) / 40)) - 50
    errors = np.abs(median(sc.backtest(values, 4)) - values)[4700:]
    assert errors.mean() < 1.1 * np.abs(values[4700:] - values[4696:-4]).mean()


@pytest.mark.parametrize("horizon", [1, 9])
def test_a_backtest_across_long_gaps_is_what_would_have_been_said(horizon):
    values, forecaster = feed(1300), sc.Forecaster()
    values[1010:1040] = values[1100:1105] = np.nan
    past = sc.backtest(values, horizon).mean
    for start, stop in pairwise([0, 1013, 1014, 1030, 1040, 1041, 1105, 1200]):
        forecaster.update(values[start:stop])
        assert forecaster.forecast(horizon).mean[-1] == past[stop + horizon - 1]


@pytest.mark.parametrize("gap", [slice(500, 800), slice(900, 1097), slice(1000, 1100)])
@pytest.mark.parametrize("way", [1, -1])
def test_a_counter_goes_on_counting_through_a_gap(gap, way):
    total = way * np.random.default_rng(0).poisson(20, 1130).cumsum().astype(float)
    total[gap] = np.nan
    assert median(ahead(total[:1100], 30)) == pytest.approx(total[1100:], abs=200)


def counter(count, resets, start=0):
    values = start + np.random.default_rng(0).poisson(20, count).cumsum().astype(float)
    for row in resets:
        values[row:] -= values[row]
    return values


@pytest.mark.parametrize("start", [0, 1e6])
@pytest.mark.parametrize("row", [100, 500, 990, 999])
def test_a_reset_does_not_widen_a_counter(start, row):
    values = counter(1100, [row], start)
    low, middle, high = ahead(values[:1000], 100).quantile([0.05, 0.5, 0.95])[1:].T
    assert middle == pytest.approx(values[1001:], abs=150)
    usual = np.ptp(ahead(counter(1000, [], start), 100).quantile([0.05, 0.95])[1:], axis=1)
    assert high - low == pytest.approx(usual, rel=0.25)


def test_a_counter_with_a_known_input_is_not_widened_by_a_reset():
    values, forecaster = counter(1020, [600]), sc.Forecaster()
    forecaster.update(values[:1000], {"heat": noise(1000)})
    low, high = forecaster.forecast(20, {"heat": noise(20)}).quantile([0.05, 0.95])[-1]
    assert low < values[-1] < high < low + 200


def test_resets_that_recur_are_allowed_for():
    values = counter(4400, np.sort(np.random.default_rng(1).choice(4400, 22, replace=False)))
    low, high = sc.backtest(values, 50).quantile([0.1, 0.9])[2000:].T
    assert 0.7 < np.mean((low <= values[2000:]) & (values[2000:] <= high)) < 0.9
    assert np.median(high - values[2000:]) < 100


@pytest.mark.parametrize("cycles", [1.7, 8.7])
def test_resets_that_keep_a_schedule_are_foreseen(cycles):
    values, stop = counter(1000, range(0, 1000, 96)), int(96 * cycles)
    assert median(ahead(values[:stop], 48, seasons=96))[-1] == pytest.approx(values[stop + 47], abs=300)


def test_a_reading_of_0_that_is_taken_back_is_no_reset():
    values = counter(1030, [], 1e6)
    values[[400, 401, 995]] = 0
    assert ahead(values[:1000], 30).quantile([0.05, 0.95])[-1] == pytest.approx(values[-1], abs=200)


def test_a_backtest_across_resets_is_what_would_have_been_said():
    values, forecaster = counter(1300, [300, 1030, 1200]), sc.Forecaster()
    values[1100:1103] = np.nan
    past = sc.backtest(values, 9).mean
    for start, stop in pairwise([0, 301, 1029, 1030, 1031, 1102, 1200, 1201, 1250]):
        forecaster.update(values[start:stop])
        assert forecaster.forecast(9).mean[-1] == past[stop + 8]


def test_totals_allow_for_a_level_that_is_poorly_known():
    covered = 0
    for seed in range(100):
        values = 50 + noise(54, seed)
        low, high = ahead(values[:40], 14).totals(200)[-1].quantile([0.1, 0.9])[0]
        covered += low < values[40:].sum() < high
    assert 72 <= covered <= 90


def test_a_wave_that_has_passed_does_not_widen_a_total():
    rates = 5 + 200 * np.exp(-(((np.arange(210) - 70) / 20) ** 2))
    total = np.random.default_rng(0).poisson(rates).cumsum()
    low, high = ahead(total[:180], 30).quantile([0.1, 0.9])[-1]
    assert low <= total[-1] <= high < low + 1000
