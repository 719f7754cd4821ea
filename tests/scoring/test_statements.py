import numpy as np
import pytest
from scipy import stats

import streamcode as sc
from streamcode import Forecast, Vocabulary
from streamcode.forecast import truth

pytestmark = pytest.mark.filterwarnings("error")

PRIOR, TRUTH = [0.5, 0.3, 0.15, 0.05], [0, 0.2, 1, 0.6]
RAIN = (np.random.default_rng(6).gamma(0.7, 9, 5000) * (np.arange(5000) % 2)).round(1)


def test_the_worked_example():
    assert truth.logical_probability(TRUTH, PRIOR) == pytest.approx(0.24)
    assert truth.posterior(TRUTH, PRIOR) == pytest.approx([0, 0.25, 0.625, 0.125])
    assert truth.statement_information(TRUTH, PRIOR) == pytest.approx(
        [-np.inf, -0.263034, 2.058894, 1.321928], abs=1e-6
    )


def test_a_gaussian_hill_against_a_normal_prior():
    hill, prior = Forecast.point(1, width=1), Forecast.normal(0, 2)
    assert hill.information(1.5, prior)[0] == pytest.approx(1.124897, abs=1e-6)
    assert 2 ** -hill.information(1, prior)[0] == pytest.approx(0.404656, abs=1e-6)  # where the truth is 1


def test_the_best_truth_functions_earn_shannons_mutual_information_and_no_others_do():
    random = np.random.default_rng(7)
    joint = random.dirichlet(np.ones(12)).reshape(3, 4)
    prior, given = joint.sum(axis=0), joint / joint.sum(axis=1, keepdims=True)
    best = truth.best_truth(given, prior)
    shannon = stats.entropy(prior, base=2) - joint.sum(axis=1) @ stats.entropy(given, base=2, axis=1)
    assert best.max(axis=1) == pytest.approx(1)
    assert truth.posterior(best, prior) == pytest.approx(given)
    assert truth.generalized_mutual_information(best, prior, joint) == pytest.approx(shannon)
    for other in random.uniform(size=(20, 3, 4)):
        earned = truth.generalized_mutual_information(other, prior, joint)
        assert earned < shannon
        entropy = truth.generalized_conditional_entropy(other, prior, joint)
        assert entropy + earned == pytest.approx(stats.entropy(prior, base=2))


def test_a_pattern_gets_the_narrowest_label_that_its_class_probabilities_bear():
    labels = [[1, 0.05, 0.05], [0.05, 1, 0.05], [1, 1, 0.05], [1, 1, 1]]
    patterns = [[0.95, 0.05, 0], [0, 1, 0], [0.5, 0.48, 0.02], [0.3, 0.3, 0.4]]
    assert truth.best_statement(labels, [1 / 3] * 3, patterns).tolist() == [0, 1, 2, 3]
    assert truth.best_statement([TRUTH, [1, 1, 1, 1]], PRIOR, [0, 0, 1, 0]) == 0


def test_a_sharp_forecast_picks_a_narrow_statement_and_an_unsure_one_a_wide_one():
    rainfall = Vocabulary.load("rainfall")
    members = [
        np.zeros(50),
        np.linspace(1, 3, 50),
        np.geomspace(0.5, 18, 50),
        np.linspace(28, 45, 50),
        RAIN[:50],
    ]
    said = rainfall.best(Forecast.from_ensemble([*members, np.full(50, np.nan)]), RAIN)
    assert said == ["no rain", "light rain", "light or moderate rain", "heavy rain", "uncertain", None]


def test_price_statements_are_of_the_move_from_the_last_price():
    moves = Vocabulary.load("price-moves")
    forecast = Forecast.normal([208, 200, 200], [1, 0.2, 3])
    assert moves.best(forecast, Forecast.normal(0, 1.5), last=200) == ["sharp rise", "flat", "uncertain"]
    with pytest.raises(sc.DataError, match="are they prices"):
        sc.score(Forecast.from_statements(["flat"] * 40, moves), np.linspace(100, 110, 40))


def test_words_earn_the_logarithm_of_their_truth_over_their_mean_truth():
    rainfall = Vocabulary.load("rainfall")
    expected = np.log2(rainfall.truth(12)[:, 0] / rainfall.truth(RAIN).mean(axis=1))
    scores = sc.score(Forecast.from_statements(rainfall.words, rainfall), np.full(len(expected), 12), RAIN)
    common = rainfall.truth(RAIN).mean(axis=1) > 0.05
    assert scores.information[common] == pytest.approx(expected[common], abs=0.06)
    assert scores.information[rainfall.words.index("uncertain")] == pytest.approx(0)
    assert scores.hit.tolist() == (rainfall.truth(12)[:, 0] > 0.5).tolist()


def test_a_vocabulary_is_a_toml_file(tmp_path):
    path = tmp_path / "heat.toml"
    path.write_text('doubt = 0\n[statements]\ncold = [-inf, -inf, 5, 15]\n"just 20" = [20, 20, 20, 20]\n')
    assert Vocabulary.load(path).truth([-40, 10, 20]).tolist() == [[1, 0.5, 0], [0, 0, 1]]
    for text, words in [
        ("[statements]\nhot = [3, 2, 1, 0]", "'hot' needs"),
        ("hot = 1", "unknown field"),
        ("=", "not a"),
    ]:
        path.write_text(text)
        with pytest.raises(sc.DataError, match=words):
            Vocabulary.load(path)
    with pytest.raises(sc.OptionError, match="price-moves, rainfall"):
        Vocabulary.load("rain")


@pytest.mark.parametrize(
    ("given", "prior", "words"),
    [
        ([0, 2], [0.5, 0.5], "between 0 and 1"),
        ([0, 1], [0.5, 0.4], "sum to 1"),
        ([0, 1], [1, 0], "false of all"),
    ],
)
def test_senseless_truths_and_priors_are_refused(given, prior, words):
    with pytest.raises(sc.DataError, match=words):
        truth.posterior(given, prior)
