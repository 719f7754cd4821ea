from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter

import streamcode as sc
from streamcode.forecast import fleet, saved
from streamcode.scoring.distributions.base import LEVELS, pinball

pytestmark = pytest.mark.filterwarnings("error")


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count)


def sensor(count=3000):
    return 20 + lfilter([1], [1, -0.8], noise(count)) + 4 * np.sin(np.arange(count) * 2 * np.pi / 24) ** 3


def prices(count=3000):
    steps, variance = noise(count), 1.0
    for at in range(count):
        steps[at] *= variance**0.5
        variance = 0.02 + 0.12 * steps[at] ** 2 + 0.86 * variance
    return 100 * np.exp(np.cumsum(steps) / 100)


def rain(count=3000):
    """Wet with a chance of 0.6 after a wet day, and of 0.15 after a dry one."""
    random, wet = np.random.default_rng(0), [False]
    for draw in random.random(count - 1):
        wet.append(draw < (0.6 if wet[-1] else 0.15))
    return np.array(wet) * (0.1 + random.gamma(0.8, 5, count))


def gappy(count=3000):
    values = sensor(count)
    values[noise(count, 1) > 1.3] = values[:2] = values[700:760] = np.nan
    return values


def online_entries(values, criterion):
    states = fleet.new_states(1, criterion)
    return fleet.observe_forecasts(states, np.zeros(len(values), int), values)[0].entries


def loss(forecast, values, start=500):
    return np.nanmean(pinball(values[:, None], forecast.quantile(LEVELS), LEVELS)[start:])


def coverage(forecast, values):
    low, high = forecast.quantile([0.05, 0.95]).T
    return ((low <= values) & (values <= high))[500:][~np.isnan(values[500:])].mean()


every_series = pytest.mark.parametrize("make", [sensor, prices, rain, gappy])


@every_series
@pytest.mark.parametrize("horizon", [1, 3, 30])
def test_a_backtest_is_what_a_forecaster_would_have_said(make, horizon):
    values, forecaster, seen = make(1100), sc.Forecaster(), 0
    quantiles = sc.backtest(values, horizon).quantile(LEVELS)
    assert np.isnan(quantiles[:horizon]).all()
    for stop in [3, 31, 32, 33, 128, 500, 730, 1024, 1060]:
        for value in values[seen:stop]:
            forecaster.update(value)
        seen = stop
        said = forecaster.forecast(horizon)
        assert len(said) == horizon
        np.testing.assert_array_equal(said.quantile(LEVELS)[-1], quantiles[stop + horizon - 1])


@every_series
@pytest.mark.parametrize("stop", [0, 1, 40, 1500])
def test_saved_state_goes_on_as_an_unbroken_run(make, stop):
    values, unbroken, first = make(9000), sc.Forecaster(), sc.Forecaster()
    unbroken.update(values)
    first.update(values[:stop])
    first.forecast(50)
    second = sc.Forecaster.load(first.save())
    second.update(values[stop:])
    assert second.save() == unbroken.save()
    np.testing.assert_array_equal(second.forecast(9).quantile(LEVELS), unbroken.forecast(9).quantile(LEVELS))


def test_state_from_another_model_is_learnt_again(monkeypatch):
    forecaster = sc.Forecaster(lags=[("wind", 2)])
    forecaster.update(sensor(600), {"wind": noise(600, 3)})
    state = forecaster.save()
    monkeypatch.setattr(saved, "STATE_VERSION", 0)
    np.testing.assert_array_equal(sc.Forecaster.load(state).forecast(3).mean, forecaster.forecast(3).mean)


def test_damaged_state_is_refused():
    forecaster = sc.Forecaster()
    forecaster.update(sensor(50))
    state = forecaster.save()
    for bad in (b"", state[:5], state[:-1], state[:900] + bytes([state[900] ^ 1]) + state[901:], "text"):
        with pytest.raises(sc.DataError, match="saved forecaster"):
            sc.Forecaster.load(bad)


@every_series
@pytest.mark.parametrize("unit", [1e-200, 25.4, 1e200])
def test_units_do_not_matter(make, unit):
    values = make(1500)
    plain, scaled = (sc.backtest(values * factor, 2).quantile(LEVELS) / factor for factor in (1, unit))
    np.testing.assert_allclose(scaled, plain, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("make", [sensor, prices, gappy])
@pytest.mark.parametrize("horizon", [1, 5, 24])
def test_intervals_cover_what_they_say(make, horizon):
    values = make(10_000)
    assert coverage(sc.backtest(values, horizon), values) == pytest.approx(
        0.9, abs=0.02 if horizon > 1 else 0.01
    )


@pytest.mark.parametrize("criterion", ["information", "squared-error"])
def test_the_online_solvers_approach_the_batch_solution(criterion):
    values, errors = [10.0, 10.0], [0.0, 0.0]
    for z in noise(12_000):
        errors.append(z * (0.4 + 0.35 * abs(errors[-1]) + 0.2 * abs(errors[-2])))
        values.append(6 + 0.6 * values[-1] - 0.2 * values[-2] + errors[-1])
    values = np.array(values)
    batch, online = sc.fit(values, 2, criterion), online_entries(values, criterion)[2:]
    centres = batch.centre_intercept + np.convolve(values[:-1], batch.centre, "valid")
    sizes = np.append([0, 0], np.abs(values[2:] - centres))
    widths = batch.width_intercept + np.convolve(sizes[:-1], batch.width, "valid")
    early, late = (np.std((online["centre"] - centres)[part]) for part in (slice(20, 200), slice(6000, None)))
    assert late < min(early / 2, 0.07 * batch.squared_error**0.5)
    ratios = online["width"][6000:] / widths[6000:]
    assert np.std(ratios) / np.mean(ratios) < 0.06  # the widths themselves vary by a quarter


def test_information_beats_squared_error_where_the_width_changes():
    values = prices(6000)
    informed, plain = (sc.backtest(values, criterion=name) for name in ("information", "squared-error"))
    assert np.mean((informed.information(values) - plain.information(values))[500:]) > 0.05
    assert loss(informed, values) < 0.99 * loss(plain, values)


def test_rain_has_a_real_chance_of_zero_and_nothing_below():
    values = rain(6000)
    forecast = sc.backtest(values)[1:]
    assert forecast.quantile([0, 0.001, 0.5]).min() == 0 == forecast.cdf(-1e-12).max()
    dry, after_wet = forecast.cdf(0)[1000:], values[1000:-1] > 0
    assert (dry[after_wet].mean(), dry[~after_wet].mean()) == pytest.approx((0.4, 0.85), abs=0.03)
    far = sc.backtest(values, 20)[1000:]
    assert far.cdf(0).mean() == pytest.approx(np.mean(values == 0), abs=0.03)
    assert far.mean.mean() == pytest.approx(values.mean(), rel=0.15)


def test_a_positive_series_gets_no_false_chance_of_zero():
    values = np.exp(lfilter([0.3], [1, -0.95], noise(8000)))
    forecast = sc.backtest(values, 10)
    assert forecast[10:].cdf(0).max() == 0 < forecast[10:].quantile(0.001).min()
    assert coverage(forecast, values) == pytest.approx(0.9, abs=0.025)


def test_a_level_that_switches_off_is_not_taken_for_rain():
    values = (400 + np.cumsum(noise(4000))) * (np.arange(4000) % 700 < 400)
    errors = np.abs(sc.backtest(values).quantile(0.5)[:, 0] - values)
    assert np.median(errors[1000:][values[1000:] > 0]) < 1
    assert np.median(errors[1000:][values[1000:] == 0]) == 0


@every_series
def test_the_parts_of_a_distribution_agree(make):
    forecast = sc.backtest(make(900), 4)[[100, 500, 899]]
    levels = (np.arange(200_000) + 0.5) / 200_000
    quantiles = forecast.quantile(levels)
    assert forecast.mean == pytest.approx(quantiles.mean(axis=1), rel=5e-3)
    for level in (0.93, 0.9999):
        x = forecast.quantile(level)[:, 0]
        assert forecast.cdf(x) == pytest.approx(level, abs=1e-6)
        slope = (forecast.cdf(x + 1e-6) - forecast.cdf(x - 1e-6)) / 2e-6
        assert 2 ** -forecast.log_score(x) == pytest.approx(slope, rel=1e-2)


@pytest.mark.parametrize(
    ("values", "periods"),
    [
        (sensor(), (24,)),
        (noise(3000) + 2 * np.resize(noise(37, 1), 3000), (37,)),
        (sensor(5000) * np.resize(np.repeat([1, 1, 1, 1, 1, 0.6, 0.5], 24), 5000), (24, 168)),
        (np.arange(100) * 2 + np.arange(100) % 12 + noise(100, 1), (12,)),
        (prices(9000), ()),
        (noise(9000), ()),
        (rain(9000), ()),
    ],
)
def test_seasons_are_found_and_not_invented(values, periods):
    forecaster = sc.Forecaster()
    forecaster.update(values)
    assert forecaster.seasons == periods


@pytest.mark.parametrize("options", [{}, {"seasons": 50}, {"seasons": (), "lags": [50]}])
def test_a_season_ahead_beats_seasonal_naive(options):
    values = 3 * np.resize(noise(50, 1), 4000) + noise(4000)
    errors = sc.backtest(values, 50, **options).quantile(0.5)[:, 0] - values
    assert np.abs(errors[1000:]).mean() < 0.8 * np.abs(values[50:] - values[:-50]).mean()


@pytest.mark.parametrize("horizon", [1, 3])
def test_an_input_that_leads_is_used_and_its_future_is_not(horizon):
    lead = 1000 + 50 * noise(2000, 1)
    values = np.roll(lead, 3) / 50 + 0.1 * noise(2000)
    helped = sc.backtest(values, horizon, lags=[("lead", 3)], inputs={"lead": lead})
    assert loss(helped, values) < 0.15 * loss(sc.backtest(values, horizon), values)
    changed = sc.backtest(values, horizon, lags=[(0, 3)], inputs=np.append(lead[:1000], -lead[1000:]))
    np.testing.assert_array_equal(changed.mean[: 1000 + horizon], helped.mean[: 1000 + horizon])


def test_a_gap_widens_the_forecast_as_a_longer_horizon_does():
    forecaster = sc.Forecaster()
    forecaster.update(np.cumsum(noise(2000)))
    before = forecaster.forecast(9).quantile([0.1, 0.9])
    forecaster.update([np.nan] * 8)
    np.testing.assert_allclose(forecaster.forecast().quantile([0.1, 0.9])[0], before[8])
    assert np.ptp(before[8]) / np.ptp(before[0]) == pytest.approx(3, rel=0.15)


@pytest.mark.parametrize("glitch", [-9999, 1e30, 0])
def test_a_glitch_is_soon_forgotten(glitch):
    clean = sensor() + 1000
    spoilt = clean.copy()
    spoilt[1500] = glitch
    assert loss(sc.backtest(spoilt), clean, 1600) < 1.05 * loss(sc.backtest(clean), clean, 1600)


AWKWARD = {
    "spike": [0] * 5 + [7] + [0] * 100,
    "four": [1, 3, 2, 5],
    "one": [-3],
    "zeros": [0] * 200,
    "constant, then a signal": [5] * 30_000 + list(5 + noise(100)),
    "ramp": range(500),
    "doubling": 2.0 ** np.arange(300),
    "halving": 0.5 ** np.arange(1100),
    "extremes": [1e290, -1e290, 5e-324, 0] * 50,
    "first negative": [*rain(200), -1, *rain(50)],
    "alternate gaps": np.where(np.arange(400) % 2, np.nan, noise(400)),
}


@pytest.mark.parametrize("criterion", ["information", "squared-error"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_series_get_finite_ordered_forecasts(name, criterion):
    values, forecaster = np.array(AWKWARD[name], float), sc.Forecaster(criterion)
    past = forecaster.backtest(values)[1:]
    for forecast in (past, forecaster.forecast(3), forecaster.forecast(2000)):
        quantiles = forecast.quantile(LEVELS)
        assert np.isfinite(quantiles).all() and np.isfinite(forecast.mean).all()
        assert (np.diff(quantiles) >= 0).all()
    known = ~np.isnan(values[1:])
    assert np.isfinite(past.log_score(values[1:])[known]).all()
    assert np.isfinite(past[-300:].crps(values[1:][-300:])[known[-300:]]).all()


def test_nothing_seen_gives_missing_forecasts():
    assert len(sc.backtest([])) == 0
    assert np.isnan(sc.Forecaster().forecast(2).quantile(0.5)).all()
    assert np.isnan(sc.backtest([1, 2], horizon=5).mean).all()


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2, np.inf], {}, "row 3"),
        (["a"], {}, "must be numbers"),
        (np.ones((4, 2)), {}, "one series"),
        ([1], {"horizon": 0}, "horizon must be a whole number"),
        ([1], {"criterion": "best"}, "'information', 'squared-error'"),
        ([1], {"seasons": [1]}, "a season must be"),
        ([1], {"seasons": "weekly"}, "a season must be"),
        ([1], {"lags": [("wind", -1)]}, "lag of 'wind'"),
        ([1], {"lags": [("wind", 1)]}, "inputs must be"),
        ([1, 2], {"inputs": {"wind": [1, 2, 3]}}, "has 3 rows"),
    ],
)
def test_bad_input_is_named(values, options, message):
    with pytest.raises(sc.StreamcodeError, match=message):
        sc.backtest(values, **options)


def test_a_refused_update_changes_nothing():
    forecaster = sc.Forecaster()
    forecaster.update([1, 2, 3])
    state = forecaster.save()
    for values, inputs in ((np.inf, None), ([4, np.inf], None), (4, {"wind": 1})):
        with pytest.raises(sc.DataError):
            forecaster.update(values, inputs)
    assert forecaster.save() == state


def test_many_series_each_get_their_own_forecasters_forecasts():
    series, states = np.column_stack([gappy(), prices(), rain()]), fleet.new_states(3, calibrates=True)
    fleet.observe_forecasts(states, np.tile([0, 1, 2], 1000), series[:1000].ravel())
    states = np.frombuffer(states[::-1].tobytes()).reshape(3, -1).copy()
    forecast, _, _ = fleet.observe_forecasts(states, np.tile([2, 1, 0], 2000), series[1000:].ravel())
    for index in range(3):
        alone = sc.Forecaster(seasons=())
        np.testing.assert_array_equal(forecast.mean[index::3], alone.backtest(series[:, index]).mean[1000:])
        ahead = fleet.predict(states, np.full(4, 2 - index), [1, 2, 3, 4]).quantile(LEVELS)
        for quantiles in ahead:  # the online model goes on over so short a gap
            np.testing.assert_array_equal(quantiles, alone.forecast().quantile(LEVELS)[0])
            alone.update(np.nan)


@every_series
@pytest.mark.parametrize("seasons", [(), (24,)])
def test_many_steps_of_the_fleet_are_those_of_a_forecaster_that_runs_on_over_a_gap(make, seasons):
    """One with an input uses its online model however long the gap, and this input says nothing."""
    values, steps = make(1000), np.array([1, 2, 7, 24, 25, 60])
    states = fleet.new_states(1, seasons=seasons, calibrates=True)
    fleet.teach(states, values)
    alone = sc.Forecaster(seasons=seasons)
    gappy = np.append(values, np.full(steps[-1], np.nan))
    expected = alone.backtest(gappy, inputs={"nothing": np.zeros(len(gappy))})[999 + steps]
    assert fleet.predict(states, 0 * steps, steps).quantile(LEVELS) == pytest.approx(
        expected.quantile(LEVELS)
    )


@pytest.mark.parametrize("values", [prices(6000), rain(6000), np.round(sensor(6000) / 2), np.ones(6000)])
def test_pit_is_uniform_and_only_an_anomaly_is_surprising(values):
    _, surprise, pit = fleet.observe_forecasts(
        fleet.new_states(1), np.zeros(6001, int), np.append(values, 30 * values.max())
    )
    assert np.histogram(pit[1000:-1], 5, (0, 1))[0] / 5000 == pytest.approx(0.2, abs=0.04)
    assert np.nanmean(surprise[:-1] > 10) < 0.003
    assert surprise[-1] > 14


def test_on_real_recordings(corpus):
    from streamcode.files.readers import read_table

    for file, column, day in (("nab_nyc_taxi", "value", 48), ("ett_h2", "OT", 24)):
        values = read_table(corpus / f"telemetry/{file}.csv").numbers(column)
        forecast = sc.backtest(values, day)
        errors = np.abs(forecast.quantile(0.5)[:, 0] - values)
        assert errors[500:].mean() < np.abs(values - np.roll(values, day))[500:].mean()
        assert 0.88 <= coverage(forecast, values) <= 0.92


def test_state_saved_by_the_first_release_still_opens():
    forecaster = sc.Forecaster.load((Path(__file__).parents[1] / "frozen/v1/forecaster.bin").read_bytes())
    assert forecaster.seasons == (12,)
    assert forecaster.forecast(3).quantile(0.5)[:, 0] == pytest.approx([20.25, 21.25, 22.25], abs=0.5)


@pytest.mark.parametrize("jump", [-15, 25])
def test_a_new_level_is_followed_even_by_a_series_that_has_always_reverted(jump):
    values = np.random.default_rng(0).normal(size=3000) - 5
    values[2000:] += jump
    errors = np.abs(sc.backtest(values, 6).quantile([0.5])[:, 0] - values)
    assert errors[2012:2060].mean() < 2


def test_a_series_that_is_on_for_long_spells_is_expected_to_stay_on():
    hours = np.arange(3000)
    on = (hours < 20) | ((hours > 800) & (hours < 1400)) | (hours > 2300)
    light = on * (450 + np.random.default_rng(0).normal(size=3000).cumsum())
    assert sc.backtest(light, 24, seasons=()).cdf(0)[900:1400].max() < 0.5


def test_a_series_that_was_0_only_once_or_twice_is_not_expected_to_be_again():
    random = np.random.default_rng(0)
    smog = np.exp(4 + np.convolve(random.normal(size=6000), 0.95 ** np.arange(99), "same") / 3).round()
    smog[[1000, 1500]], smog[-1] = 0, 3
    forecaster = sc.Forecaster()
    forecaster.update(smog)
    assert forecaster.forecast(24).cdf(0).max() < 0.02


def test_lags_can_be_spelled_as_explain_gives_them_and_name_a_frame_s_column():
    wind = pd.Series(np.random.default_rng(0).normal(size=300), name="wind")
    power = np.roll(wind, 2)
    expected = sc.backtest(power, lags=[("wind", 2)], inputs={"wind": wind}).mean
    assert np.array_equal(sc.backtest(power, lags=["wind@2"], inputs=wind).mean, expected, equal_nan=True)


def test_pandas_na_is_a_gap():
    found, expected = (sc.backtest(pd.Series([1, 2, gap, 4, 5])).mean for gap in (pd.NA, np.nan))
    assert np.array_equal(found, expected, equal_nan=True)


@pytest.mark.parametrize(
    "values", [10**400, [10**400], pl.Series([date(2020, 1, 1)])], ids=["int", "list", "dates"]
)
def test_what_is_no_real_number_is_refused(values):
    with pytest.raises(sc.StreamcodeError, match="must be"):
        sc.Forecaster().update(values)


def test_a_day_ahead_is_no_worse_than_last_week_s_value():
    day = 10 * np.sin(np.arange(168) * 2 * np.pi / 24) * np.repeat([1, 1, 1, 1, 1.3, 0.5, 0.3], 24)
    values = np.tile(day + np.repeat(5 * noise(7, 1), 24), 40) + lfilter([1], [1, -0.8], noise(6720))
    median = sc.backtest(values, 24, seasons=(24, 168)).quantile([0.5])[:, 0]
    assert np.abs(median - values)[1000:].mean() < 0.95 * np.abs(np.roll(values, 168) - values)[1000:].mean()


def test_a_sensor_that_has_stuck_is_forecast_to_stay_but_a_schedule_is_not():
    hours = np.arange(3000)
    values = np.where(hours < 2900, 5 * np.sin(hours * np.pi / 12) + noise(3000), -4)
    assert np.abs(sc.backtest(values, 6).quantile([0.5])[-40:] + 4).max() < 0.2
    tariff = np.where(hours % 48 < 40, 10.0, 30.0)
    assert np.abs(sc.backtest(tariff, 6).quantile([0.5])[:, 0] - tariff)[1000:].max() < 1


def test_a_change_of_level_does_not_recur_with_the_season():
    hours = np.arange(3000)
    values = 3 * np.sin(hours * np.pi / 12) + 0.5 * noise(3000) + 20 * (hours >= 2000)
    median = sc.backtest(values, 6).quantile([0.5])[:, 0]
    assert np.abs(median - values)[2020:2080].max() < 2
