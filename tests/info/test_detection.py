import math

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import mutual_info_score, precision_score, recall_score

from streamcode import StreamcodeError, info

BEFORE = [0.4, 0.3, 0.2, 0.1]
INFORMATION = np.array([[0.299058, -2.131520], [-3.668644, 2.031089]])


def test_results_rank_by_relative_entropy():
    ranking = info.rank_results(BEFORE, {"confirms": [0.7, 0.1, 0.1, 0.1], "overturns": [0.1, 0.1, 0.1, 0.7]})
    assert ranking == [("overturns", approx(1.506652, abs=1e-6)), ("confirms", approx(0.306652, abs=1e-6))]
    assert info.kl_divergence(BEFORE, [0.7, 0.1, 0.1, 0.1]) == approx(0.352547, abs=1e-6)


def test_the_expected_relative_entropy_is_the_mutual_information():
    panel = np.array([[0.8, 0.2, 0], [0.1, 0.9, 0], [0.5, 0.5, 0], [0, 1, 0]])
    best, rare, useless = info.rank_tests(
        BEFORE, {"useless": [0.3] * 4, "rare": [0, 0, 0, 0.5], "panel": panel}
    )
    assert best.bits == approx(info.mutual_information(np.c_[BEFORE] * panel))
    assert (rare.name, rare.result_bits[1], rare.after[1].tolist()) == (
        "rare",
        approx(math.log2(10)),
        [0, 0, 0, 1],
    )
    assert useless.bits == approx(0)


@pytest.mark.parametrize("start", [11, 50, 90])
def test_the_iteration_ends_at_54(grid, start):
    z, prior, likelihoods = grid
    detector = info.iterate_detection(prior, likelihoods, z > start)
    assert np.array_equal(detector.judgements, z > 54)
    assert (detector.bits, detector.sensitivity, detector.specificity) == approx(
        (0.474427, 0.939438, 0.947544), abs=1e-6
    )
    assert detector.information == approx(INFORMATION, abs=1e-6)
    assert detector.rounds <= 6
    assert info.information_from_confusion(prior, detector.confusion) == approx(INFORMATION, abs=1e-6)


def test_least_error_is_at_57(grid):
    z, prior, likelihoods = grid
    assert np.array_equal(info.detect(prior, likelihoods).judgements, z > 57)


@pytest.mark.parametrize("rule", [{}, {"losses": [[0, 1], [20, 2]]}, {"information": INFORMATION}])
def test_two_classes_reduce_to_a_threshold_on_the_likelihood_ratio(grid, rule):
    _, prior, likelihoods = grid
    expected = likelihoods[1] / likelihoods[0] > info.ratio_threshold(prior, **rule)
    assert np.array_equal(info.detect(prior, likelihoods, **rule).judgements, expected)


def test_information_from_records():
    truth, said = ["ill"] * 4 + ["well"] * 4 + [None], ["+"] * 3 + ["-"] * 5 + ["+"]
    expected = [[1, math.log2(0.2 / 0.5)], [-math.inf, math.log2(0.8 / 0.5)]]
    assert info.information_from_records(truth, said) == approx(np.array(expected))


def test_three_classes_reach_the_best_pair_of_thresholds():
    z, prior = np.arange(30), np.array([0.7, 0.2, 0.1])
    hills = np.exp(-0.5 * ((z - np.c_[[8, 15, 22]]) / 3) ** 2)
    likelihoods = hills / hills.sum(axis=1, keepdims=True)
    joint = np.c_[prior] * likelihoods
    best = max(
        info.mutual_information(np.add.reduceat(joint, [0, a, b], 1)) for b in range(30) for a in range(1, b)
    )
    assert info.iterate_detection(prior, likelihoods).bits == approx(best)
    assert info.detect(prior, likelihoods).bits < best


def test_a_further_judgement_may_say_unsure(grid):
    _, prior, likelihoods = grid
    said = info.detect(prior, likelihoods, losses=[[0, 1, 0.1], [1, 0, 0.1]]).judgements
    assert said[[0, 56, 99]].tolist() == [0, 2, 1]


def test_estimation_is_detection_among_many_classes_on_a_line():
    x = np.linspace(-12, 12, 481)
    prior = np.exp(-(x**2) / 8) / np.exp(-(x**2) / 8).sum()
    likelihoods = np.exp(-((x - x[:, None]) ** 2) / 2)
    likelihoods /= likelihoods.sum(axis=1, keepdims=True)
    seen = 290  # z = 2.5, so the posterior mean is 2
    hills = info.information_from_confusion(prior, np.exp(-((x - x[:, None]) ** 2) / 2))
    assert x[info.detect(prior, likelihoods, information=hills).judgements[seen]] == approx(2.5)
    assert info.estimate(x, prior, likelihoods[:, seen], width=1) == approx(2.5)
    assert info.estimate(x, prior, likelihoods[:, seen], width=0.05) == approx(2)


def test_weighted_records_give_the_same_thresholds(grid):
    z, prior, likelihoods = grid
    weights = (np.c_[prior] * likelihoods).ravel()
    best = info.find_thresholds(np.tile(z, 2), np.repeat([0, 1], 100), weights=weights, miss_loss=10).best
    assert (best["information"].threshold, best["error"].threshold) == (54, 57)
    assert best["information"].bits == approx(0.474427, abs=1e-6)
    assert np.array_equal(
        z > best["loss"].threshold, info.detect(prior, likelihoods, losses=[[0, 1], [10, 0]]).judgements
    )


def test_thresholds_agree_with_trying_each_in_scikit_learn(random):
    outcomes = random.random(500) < 0.2
    scores = np.round(random.normal(outcomes * 1.5) * 3)
    best = info.find_thresholds(scores, outcomes).best["information"]
    assert best.bits == approx(
        max(mutual_info_score(scores > cut, outcomes) for cut in set(scores)) / math.log(2)
    )
    alarms = scores > best.threshold
    assert (best.sensitivity, best.precision) == approx(
        (recall_score(outcomes, alarms), precision_score(outcomes, alarms))
    )
    flipped = info.find_thresholds(-scores, outcomes)
    assert (flipped.direction, flipped.best["information"].threshold) == ("below", -best.threshold)


def test_least_error_never_alarms_on_a_rare_event_but_information_does(random):
    outcomes = random.random(20_000) < 0.01
    best = info.find_thresholds(np.round(random.normal(outcomes * 1.0)).clip(-2, 2), outcomes).best
    assert (best["error"].sensitivity, best["error"].bits) == (0, approx(0))
    assert best["information"].sensitivity > 0.3


@pytest.mark.parametrize(
    ("outcomes", "positive"),
    [
        ([0, 1, 1], 1),
        ([False, True, True], True),
        (["No", "Yes", "Yes"], "Yes"),
        (["ok", "ok", "leak"], "leak"),
        ([1, 1, 2], 2),
    ],
)
def test_the_positive_outcome_is_the_named_or_the_rarer_one(outcomes, positive):
    assert info.find_thresholds([1, 2, 3], outcomes).positive == positive


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: info.detect([0.8, 0.3], np.eye(2)), "prior must sum to 1"),
        (lambda: info.detect([0.5, 0.5], [[1, 0], [0.5, 0.4]]), "not 0.9 in row 1"),
        (lambda: info.detect([0.5, 0.5], np.eye(3)), "2 classes"),
        (lambda: info.iterate_detection([0.5, 0.5], np.eye(2), [1, 1]), "alike"),
        (lambda: info.ratio_threshold([0.5, 0.5], losses=np.eye(2)), "worth more"),
        (lambda: info.rank_tests(BEFORE, {"scan": [0.5, 0.5]}), "'scan' covers 2"),
        (lambda: info.find_thresholds([1, 2], [1, 1]), "outcome is constant"),
        (lambda: info.find_thresholds([1, None], [0, 1]), "outcome is constant"),
        (lambda: info.find_thresholds([1, 1], [0, 1]), "score is constant"),
        (lambda: info.find_thresholds([1, 2, 3], list("abc")), "which is positive"),
        (lambda: info.find_thresholds([1, 2], [0, 1], positive="ill"), "never 'ill'"),
        (lambda: info.find_thresholds([1, 2], [0, 1], miss_loss=-1), "positive number"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(StreamcodeError, match=cause):
        call()


@pytest.mark.parametrize("seed", range(8))
def test_two_cuts_are_the_best_of_all_pairs(seed):
    random = np.random.default_rng(seed)
    scores = random.integers(0, 25, 600)
    happened = (np.abs(scores - 11) + 2 * random.normal(size=600) > 7) ^ (seed % 2 == 1)
    found = info.find_thresholds(scores, happened, positive=True, miss_loss=3)
    insides = [(low <= scores) & (scores < high) for high in range(26) for low in range(high)]
    alarms = np.array(insides + [~each for each in insides])
    misses, false_alarms = (~alarms & happened).mean(axis=1), (alarms & ~happened).mean(axis=1)
    best = found.best["information"]
    assert best.bits == pytest.approx(max(info.information_gain(each, happened) for each in insides))
    assert found.best["error"].error == pytest.approx((misses + false_alarms).min())
    assert found.best["loss"].loss == pytest.approx((3 * misses + false_alarms).min())
    assert found.direction == ("between" if seed % 2 else "outside")
    between = (best.threshold < scores) & (scores < best.upper)
    rings = between if seed % 2 else (scores < best.threshold) | (scores > best.upper)
    assert (best.sensitivity, best.error) == pytest.approx(
        (rings[happened].mean(), (rings != happened).mean())
    )


def test_noise_earns_no_second_cut():
    for seed in range(20):
        scores, noise = np.random.default_rng(seed).normal(size=(2, 1000))
        assert info.find_thresholds(scores, seed % 2 * scores + noise > 1).best["information"].upper is None
