import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import streamcode as sc


def drawn(width, count=20_000, seed=1):
    """A series from the model: a = (0.6, -0.2) with intercept 6, and b = (0.3, 0.1) or (0.08, 0.04)."""
    x, errors = [10.0, 10.0], [0.0, 0.0]
    for z in np.random.default_rng(seed).standard_normal(count):
        by_errors = 0.5 + 0.3 * abs(errors[-1]) + 0.1 * abs(errors[-2])
        errors.append(z * (by_errors if width == "errors" else 0.1 + 0.08 * x[-1] + 0.04 * x[-2]))
        x.append(6 + 0.6 * x[-1] - 0.2 * x[-2] + errors[-1])
    return np.array(x)


def lagged(x, order):
    return np.column_stack([np.ones(len(x) - order), sliding_window_view(x[:-1], order)[:, ::-1]])


def information(x, coefficients, width, prior):
    """The criterion, written out from its definition."""
    a, b = np.split(coefficients, 2)
    order = len(a) - 1
    lags, samples = lagged(x, order), x[order:]
    centres = lags @ a
    usual = np.abs(samples - lags @ np.linalg.lstsq(lags, samples)[0]).mean()
    sizes = np.append([usual] * order, np.abs(samples - centres))
    widths = (lags if width == "values" else lagged(sizes, order)) @ b
    if prior == "flat":
        logical = np.sqrt(2 * np.pi) * widths / np.ptp(samples)
    else:
        values, counts = np.unique(samples, return_counts=True)
        if prior == "gaussian":
            values = samples.mean() + samples.std() * np.linspace(-8, 8, 161)
            counts = np.exp(-(np.linspace(-8, 8, 161) ** 2) / 2)
        logical = counts @ np.exp(-((values[:, None] - centres) ** 2) / (2 * widths**2)) / counts.sum()
    return np.mean(-((samples - centres) ** 2) / (2 * widths**2) - np.log(logical)) / np.log(2)


@pytest.mark.parametrize("prior", ["flat", "gaussian", "empirical"])
@pytest.mark.parametrize("width", ["errors", "values"])
def test_the_gradient_vanishes_at_the_solution(width, prior):
    x = np.round(drawn(width, 2000) * 3) / 3
    found = sc.fit(x, order=2, width=width, prior=prior)
    best = np.array([found.centre_intercept, *found.centre, found.width_intercept, *found.width])
    assert found.converged
    assert found.information == pytest.approx(information(x, best, width, prior), abs=1e-8)
    for nudge in np.eye(6) * 1e-5:
        above, below = (information(x, best + sign * nudge, width, prior) for sign in (1, -1))
        assert abs(above - below) / 2e-5 < (3e-3 if width == "errors" else 1e-5)
        assert max(above, below) <= found.information + 1e-8


@pytest.mark.parametrize(("width", "b"), [("errors", [0.3, 0.1]), ("values", [0.08, 0.04])])
def test_known_coefficients_are_recovered(width, b):
    found = sc.fit(drawn(width), order=2, width=width)
    assert found.centre == pytest.approx([0.6, -0.2], abs=0.02)
    assert found.centre_intercept == pytest.approx(6, abs=0.2)
    assert found.width == pytest.approx(b, abs=0.015)


@pytest.mark.parametrize("options", [{"criterion": "squared-error"}, {"width": "constant"}])
def test_a_constant_width_and_a_flat_prior_give_least_squares(options):
    x = drawn("errors", 1000)
    a, (squares,), *_ = np.linalg.lstsq(lagged(x, 3), x[3:])
    found = sc.fit(x, order=3, **options)
    assert [found.centre_intercept, *found.centre] == pytest.approx(a, abs=1e-7)
    assert found.width_intercept**2 == pytest.approx(found.squared_error) == squares / found.samples
    assert not found.width.any()


def test_each_criterion_wins_by_its_own_measure():
    x = drawn("errors", 3000)
    informed, plain = sc.fit(x, order=2), sc.fit(x, order=2, criterion="squared-error")
    assert informed.information > plain.information + 0.01
    assert plain.squared_error < informed.squared_error


def test_grouping_many_values_barely_changes_the_empirical_prior():
    x = drawn("errors", 1000)
    found = sc.fit(x, order=2, prior="empirical")
    best = np.array([found.centre_intercept, *found.centre, found.width_intercept, *found.width])
    assert found.information == pytest.approx(information(x, best, "errors", "empirical"), abs=2e-3)


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_units_do_not_matter(unit):
    x = drawn("values", 1000)
    plain, scaled = (sc.fit(x * factor, order=2, width="values") for factor in (1, unit))
    assert scaled.width == pytest.approx(plain.width, abs=1e-6)
    assert scaled.information == pytest.approx(plain.information)


def test_samples_after_a_gap_are_left_out():
    x = drawn("errors", 3000)
    x[100::100] = np.nan
    found = sc.fit(x, order=2)
    assert found.samples == 3000 - 29 * 3 - 2
    assert found.centre == pytest.approx([0.6, -0.2], abs=0.06)


@pytest.mark.parametrize("x", [np.arange(100.0), np.sin(np.arange(100)), np.arange(100) == 50])
def test_degenerate_series_give_finite_results(x):
    found = sc.fit(x, order=4)
    assert np.isfinite([found.information, *found.centre, *found.width]).all()


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2, 3], {}, "needs 36 samples"),
        ([], {}, "there are 0"),
        (np.ones(100), {}, "constant"),
        ([1, np.inf], {}, "row 2"),
        (np.ones((50, 2)), {}, "one series"),
        (range(99), {"order": 1.5}, "whole number"),
        (range(99), {"prior": "steep"}, "'flat', 'gaussian', 'empirical'"),
    ],
)
def test_bad_input_is_named(values, options, message):
    with pytest.raises(sc.StreamcodeError, match=message):
        sc.fit(values, **options)


@pytest.mark.parametrize("seed", range(4))
def test_a_short_growing_seasonal_series_converges(seed):
    months = np.arange(144)
    noise = np.random.default_rng(seed).normal(0, 0.03, 144)
    assert sc.fit(100 * np.exp(months / 100 + np.sin(months * np.pi / 6) / 5 + noise)).converged
