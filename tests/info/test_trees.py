import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from streamcode import StreamcodeError, info
from streamcode.info.trees.pruning import likely_errors


@pytest.mark.parametrize("by", ["gain", "gain-ratio"])
def test_play_tennis_has_five_rules(tennis, by):
    table, play = tennis
    tree = info.grow_tree(table, play, by=by)
    assert [str(rule) for rule in tree.rules()] == [
        "if outlook = overcast then yes (4 of 4)",
        "if outlook = rainy and windy = false then yes (3 of 3)",
        "if outlook = rainy and windy = true then no (2 of 2)",
        "if outlook = sunny and humidity = high then no (3 of 3)",
        "if outlook = sunny and humidity = normal then yes (2 of 2)",
    ]
    assert str(tree).splitlines()[:3] == [
        "outlook = overcast: yes (4 of 4)",
        "outlook = rainy",
        "|   windy = false: yes (3 of 3)",
    ]
    assert tree.predict(table).tolist() == play


def test_gain_ratio_resists_a_feature_with_many_values():
    target = np.arange(40) // 20
    table = {
        "batch": (np.arange(40) // 2).astype(str),
        "sign": np.arange(40) < 19,
        "noise": np.arange(40) % 2,
    }
    assert info.grow_tree(table, target, by="gain").features[0] == "batch"
    assert info.grow_tree(table, target, by="gain-ratio").features[0] == "sign"


def test_numeric_conditions_merge_into_a_range():
    x = np.array([0.11, 0.12, 0.13, 0.31, 0.32, 0.33, 0.71, 0.72, 0.73, math.inf])
    tree = info.grow_tree({"x": x}, (x > 0.2) & (x < 0.5))
    assert [rule.premise for rule in tree.rules()] == ["x <= 0.22", "0.22 < x <= 0.5", "x > 0.5"]
    assert tree.predict({"x": [-math.inf, 0.22, 0.5, 0.51]}).tolist() == [False, False, True, False]


def test_splits_agree_with_scikit_learn(random):
    table = random.integers(0, 30, (3000, 20))
    target = table[:, 18] + 0.7 * table[:, 2] + random.normal(0, 4, 3000) > 25
    peer = DecisionTreeClassifier(criterion="entropy", max_depth=3).fit(table, target)
    tree = info.grow_tree(table, target, by="gain", prune=None, max_depth=3)
    assert np.array_equal(np.unique(peer.apply(table), return_inverse=True)[1], tree.rule_numbers(table))


def test_gaps_get_a_branch_when_seen_and_are_shared_out_when_not(tennis):
    tree = info.grow_tree({"x": [1, 2, 3, 4, None, None, None]}, list("aaaabbb"))
    assert [str(rule) for rule in tree.rules()] == [
        "if x is known then a (4 of 4)",
        "if x is missing then b (3 of 3)",
    ]
    assert tree.predict({"x": [99, None]}).tolist() == ["a", "b"]

    tree = info.grow_tree(*tennis)
    days = {
        "outlook": ["overcast", "rainy", "sunny", None, "foggy"],
        "humidity": ["high"] * 5,
        "windy": ["true"] * 5,
    }
    chances = tree.probabilities(days)
    assert chances[3] == approx(np.array([4, 5, 5]) / 14 @ chances[:3])
    assert chances[4] == approx(chances[3])
    assert tree.rule_numbers(days).tolist() == [0, 2, 3, -1, -1]


def test_each_rule_counts_the_rows_that_meet_it(random):
    table = {"wide": random.normal(size=6000), "kind": random.integers(0, 1500, 6000).astype(str)}
    table |= {
        "gappy": np.where(random.random(6000) < 0.2, np.nan, random.integers(0, 9, 6000)),
        "empty": [None] * 6000,
    }
    target = random.integers(0, 3, 6000)
    for names in (["wide", "gappy", "empty"], list(table)):
        tree = info.grow_tree({name: table[name] for name in names}, target, prune=None)
        numbers, right = tree.rule_numbers(table), tree.predict(table) == target
        assert np.bincount(numbers).tolist() == [rule.rows for rule in tree.rules()]
        assert np.bincount(numbers, right).tolist() == [rule.right for rule in tree.rules()]
        assert tree.probabilities(table).sum(axis=1) == approx(1)


def test_xor_is_learnt_though_the_first_split_gains_nothing():
    a, b = np.tile([[0, 0, 1, 1], [0, 1, 0, 1]], 10)
    assert np.array_equal(info.grow_tree({"a": a, "b": b}, a ^ b).predict({"a": a, "b": b}), a ^ b)


def test_pessimistic_errors_follow_the_binomial_limit():
    assert likely_errors(np.array([[6, 0], [0, 1]])) == approx([6 * (1 - 0.25 ** (1 / 6)), 0.75])


def test_pruning_removes_noise_and_limits_rules(random):
    table = random.normal(size=(3000, 5))
    target = (table[:, 0] > 0) ^ (random.random(3000) < 0.1)
    sizes = [len(info.grow_tree(table, target, prune=prune).rules()) for prune in (None, "errors", "bits")]
    assert sizes[0] > 10 * sizes[1] >= 10 * sizes[2] == 20
    assert 4 <= len(info.grow_tree(table, table[:, :3].sum(axis=1) > 0, max_rules=7).rules()) <= 7


def test_pruning_by_bits_keeps_a_rule_that_only_changes_the_odds(random):
    table = {"old": random.random(5000) < 0.2}
    failed = random.random(5000) < np.where(table["old"], 0.3, 0.01)
    assert str(info.grow_tree(table, failed)).startswith("always: false")
    assert info.grow_tree(table, failed, prune="bits").features == ["old"]


def lead_over_scikit_learn(table, codes, target):
    leads = []
    for seen, unseen in RepeatedStratifiedKFold(n_splits=8, n_repeats=3, random_state=0).split(codes, target):
        ours = info.grow_tree(table[seen], target[seen]).predict(table[unseen]) == target[unseen]
        peer = DecisionTreeClassifier(criterion="entropy", random_state=0).fit(codes[seen], target[seen])
        leads.append(ours.mean() - peer.score(codes[unseen], target[unseen]))
    return np.mean(leads)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_accuracy_on_measurements(load):
    table, target = load(return_X_y=True)
    assert lead_over_scikit_learn(table, table, target) > -0.02


@pytest.mark.parametrize("name", ["house_votes_84", "soybean"])
def test_accuracy_on_categories_with_gaps(corpus, name):
    table = pd.read_csv(corpus / "tables" / f"{name}.csv")
    target = table.pop("Class").to_numpy()
    codes = table.apply(lambda column: column.astype("category").cat.codes).replace(-1, np.nan)
    assert lead_over_scikit_learn(table.to_numpy(), codes.to_numpy(), target) > -0.02


def test_prediction_names_what_is_wrong_with_its_table():
    tree = info.grow_tree({"heat": [1, 2, 3, 7, 8, 9]}, list("aaabbb"))
    with pytest.raises(StreamcodeError, match="no column 'heat'"):
        tree.predict({"cold": [1]})
    with pytest.raises(StreamcodeError, match="'heat' held numbers"):
        tree.predict({"heat": ["hot"]})


def test_many_categories_are_split_into_sets_when_rules_are_limited(random):
    site = random.integers(0, 40, 4000)
    table = {"site": site, "ticket": random.integers(0, 900, 4000)}
    target = (site % 10 == 3) ^ (random.random(4000) < 0.1)
    tree = info.grow_tree(table, target, prune="bits", max_rules=12, categorical=True)
    assert [rule.premise for rule in tree.rules() if rule.label] == ["site in {3, 13, 23, 33}"]
    assert np.array_equal(tree.predict(table), site % 10 == 3)
    assert tree.rule_numbers({"site": [99]}).tolist() == [-1]
