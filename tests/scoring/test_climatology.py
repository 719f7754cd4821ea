import numpy as np
import pytest

import streamcode as sc
from streamcode import Forecast

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(5)
SIGNAL, NOISE = RANDOM.normal(size=(2, 20_000))
X = np.sqrt(3) * SIGNAL + NOISE  # knowing the signal halves the spread, which is 1 bit
KNOWING = Forecast.normal(np.sqrt(3) * SIGNAL, 1)


@pytest.mark.parametrize("prior", [None, X, Forecast.normal(0, 2)], ids=["running", "sample", "given"])
@pytest.mark.parametrize("digits", [12, 1])
def test_information_is_the_code_length_saved(prior, digits):
    summary = sc.score(KNOWING, X.round(digits), prior).summary()
    assert summary["information"] == pytest.approx(1, abs=0.04)
    assert summary["covered_90"] == pytest.approx(0.9, abs=0.01)
    assert summary["pit"] == pytest.approx([0.1] * 10, abs=0.01)


def test_dry_days_are_scored_by_their_probability():
    rain = X.clip(0).round(1)
    scores = sc.score(KNOWING, rain, prior=rain)
    dry = rain == 0
    assert scores.information[dry] == pytest.approx(np.log2(KNOWING.cdf(0.05)[dry] / dry.mean()), abs=0.01)
    assert scores.summary()["pit"] == pytest.approx([0.1] * 10, abs=0.01)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_do_not_matter(scale):
    bits = [Forecast.point(SIGNAL[:500] * each).information(X[:500].round(1) * each) for each in (1, scale)]
    assert bits[0] == pytest.approx(bits[1], abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("forecast", [KNOWING[:60], Forecast.point(SIGNAL[:60]), KNOWING[:60].exceeds(0)])
def test_a_prior_knows_only_the_outcomes_before_the_issue(forecast):
    changed = np.where(np.arange(60) == 20, -9 * np.sign(X[20]), X[:60])
    before, after = (sc.score(forecast, each, horizon=8).information for each in (X[:60], changed))
    assert np.flatnonzero(np.abs(before - after) > 0)[:2].tolist() == [20, 28]


def test_times_and_series_say_what_was_known_whatever_the_order_of_rows():
    days = np.datetime64("2026-01-01") + np.arange(100)
    rows = RANDOM.permutation(200)
    valid, shift = np.tile(days, 2)[rows], np.repeat([0, 1000], 100)[rows]
    forecast = Forecast.normal(KNOWING.mean[rows] + shift, 1)
    mixed = sc.score(forecast, X[rows] + shift, issued=valid - 3, valid=valid, series=shift)
    apart = [
        sc.score(KNOWING[part], X[part], horizon=3).information for part in (slice(100), slice(100, 200))
    ]
    assert mixed.information == pytest.approx(np.concatenate(apart)[rows], nan_ok=True)


def test_a_forecast_issued_after_its_outcome_is_late():
    summary = sc.score(KNOWING[:3], X[:3], issued=[0, 2, 4], valid=[1, 2, 3]).summary()
    assert (summary["count"], summary["late"], summary["skipped"]) == (1, 2, 0)


def test_zeros_a_spike_and_zeros_give_finite_scores():
    values = np.array([0] * 5 + [40] + [0] * 100, float)
    for forecast in (sc.backtest(values), Forecast.point(np.roll(values, 1)), Forecast.normal(0, 1)):
        scores = sc.score(forecast, values)
        assert np.isfinite(scores.information[8:]).all()
        assert np.isfinite(scores.crps[1:]).all()
        assert all(np.isfinite(each).all() for each in scores.summary().values())


def test_a_contradicted_certainty_is_reported_and_leaves_a_usable_summary():
    scores = sc.score(Forecast.event([0, 1, 0.5, 0.5]), [1, 1, 0, 1], prior=Forecast.event(0.5))
    assert scores.information.tolist() == [-np.inf, 1, 0, 0]
    summary = scores.summary()
    assert (summary["contradicted"], summary["information"], summary["log_score"]) == (1, -9 / 4, 13 / 4)


def test_a_forecasters_prior_is_its_history():
    forecaster = sc.Forecaster()
    forecaster.update(np.cumsum(NOISE[:300]))
    forecast = forecaster.forecast(3)
    assert (forecast.information(forecast.mean) > 0.5).all()
