"""Each form against scoringrules, against its own definition, and on bad input."""

import numpy as np
import pytest
import scoringrules
from scipy import integrate

import streamcode as sc
from streamcode import Forecast

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
X, CENTRE = RANDOM.normal(size=(2, 200))
WIDTH, DEGREES = RANDOM.uniform(0.2, 3, 200), RANDOM.uniform(1.5, 30, 200)
MEMBERS = RANDOM.normal(size=(200, 9))
LEVELS = np.arange(1, 10) / 10
CHANCES = RANDOM.dirichlet([1, 1, 1], 200)
FORMS = {
    "normal": Forecast.normal(CENTRE, WIDTH),
    "student-t": Forecast.student_t(CENTRE, WIDTH, 4),
    "quantiles": Forecast.from_quantiles(np.sort(MEMBERS), LEVELS),
    "tied quantiles": Forecast.from_quantiles(np.sort(MEMBERS).clip(0), LEVELS),
    "ensemble": Forecast.from_ensemble(MEMBERS),
    "point": Forecast.point(CENTRE),
    "hill": Forecast.point(CENTRE, WIDTH),
}


def agree(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


def test_known_values():
    assert Forecast.normal(0.1, 0.4).crps(0)[0] == pytest.approx(0.1033999252, abs=1e-10)
    assert Forecast.student_t(13.8, 2.3, 5.2).crps(11.1)[0] == pytest.approx(1.6582255, abs=1e-7)
    assert Forecast.from_ensemble([0, 2]).crps(1)[0] == 0.5


def test_normal_and_student_t_agree_with_scoringrules():
    normal, student = (
        sc.score(each, X) for each in (FORMS["normal"], Forecast.student_t(CENTRE, WIDTH, DEGREES))
    )
    agree(normal.crps, scoringrules.crps_normal(X, CENTRE, WIDTH))
    agree(normal.log_score * np.log(2), scoringrules.logs_normal(X, CENTRE, WIDTH))
    agree(student.crps, scoringrules.crps_t(X, DEGREES, CENTRE, WIDTH))
    agree(student.log_score * np.log(2), scoringrules.logs_t(X, DEGREES, CENTRE, WIDTH))


def test_ensembles_and_quantiles_agree_with_scoringrules():
    scores = sc.score(FORMS["ensemble"], X)
    agree(scores.crps, scoringrules.crps_ensemble(X, MEMBERS, estimator="nrg"))
    agree(scores.fair_crps, scoringrules.crps_ensemble(X, MEMBERS, estimator="fair"))
    agree(FORMS["ensemble"].quantile(LEVELS), np.quantile(MEMBERS, LEVELS, axis=1).T)
    losses = [scoringrules.quantile_score(X, *each) for each in zip(np.sort(MEMBERS).T, LEVELS, strict=True)]
    agree(sc.score(FORMS["quantiles"], X).pinball, np.mean(losses, axis=0))


def test_probabilities_agree_with_scoringrules():
    scores = sc.score(Forecast.event(CHANCES[:, 0]), X > 0)
    agree(scores.brier, scoringrules.brier_score(1.0 * (X > 0), CHANCES[:, 0]))
    agree(scores.log_score * np.log(2), scoringrules.log_score(1.0 * (X > 0), CHANCES[:, 0]))
    happened = np.eye(3)[np.digitize(X, [-0.5, 0.5])]
    scores = sc.score(Forecast.from_probabilities(CHANCES, [-0.5, 0.5]), X)
    agree(scores.crps, scoringrules.rps_score(happened, CHANCES, onehot=True))
    agree(scores.brier, ((CHANCES - happened) ** 2).sum(axis=1))


@pytest.mark.parametrize("name", FORMS)
def test_crps_and_mean_follow_from_the_cdf(name):
    forecast, y = FORMS[name][3], np.sinh(np.linspace(-9, 9, 400_001))
    cdf = forecast.cdf(y)
    for x in (-7, 0, 0.3, 9):
        assert forecast.crps(x)[0] == pytest.approx(integrate.trapezoid((cdf - (y >= x)) ** 2, y), abs=1e-3)
    assert forecast.mean[0] == pytest.approx(np.diff(cdf) @ y[1:], abs=1e-3)


@pytest.mark.parametrize("name", ["normal", "student-t", "quantiles"])
def test_quantiles_invert_the_cdf(name):
    for level in (0.001, 0.1, 0.37, 0.9999):
        agree(FORMS[name].cdf(FORMS[name].quantile([level])[:, 0]), level)


@pytest.mark.parametrize("name", ["normal", "student-t", "quantiles", "ensemble"])
def test_the_density_integrates_to_one(name):
    y = np.sinh(np.linspace(-9, 9, 100_001))
    assert integrate.trapezoid(2 ** -FORMS[name][5].log_score(y), y) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", [*FORMS, "event"])
def test_bits_cannot_be_had_for_nothing(name):
    """Under the prior itself, 2 to the power of the information averages 1 at most, with atoms too."""
    forecast = Forecast.event(0.3, above=1) if name == "event" else FORMS[name][0]
    rain = np.round(np.random.default_rng(1).normal(0, 2, 20_000).clip(0), 1)
    assert np.nanmean(2 ** forecast.information(rain, prior=rain)) < 1.03


@pytest.mark.parametrize(
    "forecast",
    [
        Forecast.normal([0, np.nan, 0], 1),
        Forecast.normal([0, np.nan, 0], 0),
        Forecast.student_t(0, 1, [3, np.nan, 3]),
        Forecast.point([0, np.nan, 0]),
        Forecast.point(0, [1, np.nan, 1]),
        Forecast.from_quantiles([[0, 1], [np.nan, np.nan], [0, 1]], [0.25, 0.75]),
        Forecast.from_ensemble([[0, 1, np.nan], [np.nan] * 3, [0, 1, 2]]),
        Forecast.event([0.5, np.nan, 0.5]),
        Forecast.from_statements(["rain", None, "rain"], "rainfall"),
    ],
)
def test_rows_without_a_forecast_or_an_outcome_are_skipped(forecast):
    scores = sc.score(forecast, [1, 1, np.nan])
    assert (scores.summary()["count"], scores.summary()["skipped"]) == (1, 2)
    assert all(np.isnan(column[1:]).all() for name, column in scores.columns().items() if name != "outcome")


def test_an_outcome_outside_an_ensemble_costs_finite_bits():
    forecast = Forecast.from_ensemble([[0, 0, 0], [1, 2, 3]])
    assert forecast.information([5, 1e6], prior=X) == pytest.approx([-2, -2])


def test_equal_quantiles_leave_their_tails_to_the_prior():
    forecast = Forecast.from_quantiles([0, 0, 0], [0.1, 0.5, 0.9])
    assert forecast.information(2, prior=X.clip(0))[0] == pytest.approx(np.log2(0.2))


def test_categories_may_have_names():
    forecast = Forecast.from_probabilities([[0.8, 0.2], [0.4, 0.6]], names=["dry", "wet"])
    bits = forecast.information(["Dry", "wet"], prior=["dry", "wet"] * 3)
    assert bits == pytest.approx(np.log2([1.6, 1.2]))


def test_no_rows_give_no_scores():
    assert sc.score(Forecast.normal([], []), []).summary()["count"] == 0


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (
            lambda: Forecast.from_quantiles([[1, 2], [2, 1], [3, 1]], [0.1, 0.9]),
            r"row 2 \(and 1 more\).*cross",
        ),
        (lambda: Forecast.from_quantiles([[1, 2]], [10, 90]), "between 0 and 1"),
        (lambda: Forecast.from_quantiles([[1, 2]], [0.5]), "1 levels for 2"),
        (lambda: Forecast.normal([0, 0, 0], [1, 1, -1]), "row 3: the width is negative"),
        (lambda: Forecast.point([0, 0], [-1, 1]), "row 1: the width is negative"),
        (lambda: Forecast.student_t(0, 1, [3, 1]), "row 2: the degrees"),
        (lambda: Forecast.normal([0, 0], [1, 1, 1]), "rows differ"),
        (lambda: Forecast.from_ensemble([[0, 1], [0, np.inf]]), "row 2"),
        (lambda: Forecast.from_probabilities([[0.5, 0.5], [0.5, 0.4]]), "row 2: .* do not sum to 1"),
        (lambda: Forecast.from_probabilities([[0.5, 0.5]], edges=[1, 2]), "need 1 rising"),
        (lambda: Forecast.event([0.3, 70]), "row 2: a probability"),
        (lambda: Forecast.from_statements(["rain", "snow"], "rainfall"), "row 2: 'snow'"),
        (lambda: Forecast.from_statements(["rain"], "rainfall").quantile([0.5]), "no quantiles"),
        (lambda: sc.score(Forecast.event([0.3, 0.7]), [0, 2.5]), "row 2: .*threshold"),
        (lambda: sc.score(Forecast.normal([0, 0], 1), [1, 2, 3]), "2 forecasts"),
        (lambda: sc.score(Forecast.normal(0, 1), ["high"]), "must be numbers"),
        (lambda: sc.score([1, 2], [1, 2]), "Forecast.point"),
        (lambda: sc.score(Forecast.normal(0, 1), [1], prior=[2, 2]), "a prior needs"),
        (lambda: sc.score(Forecast.normal(0, 1), [1], horizon=0), "horizon"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make, words):
    with pytest.raises(sc.StreamcodeError, match=words):
        make()
