import numpy as np
import pytest
from pytest import approx

from streamcode import info


@pytest.mark.parametrize(("rows", "flipped"), [(100, 0), (400, 0.1), (20_000, 0.4)])
def test_finds_an_xor_pair_among_noise(random, rows, flipped):
    table = random.integers(0, 2, (rows, 22))
    target = table[:, 5] ^ table[:, 17] ^ (random.random(rows) < flipped)
    selection = info.select_features(table, target)
    assert selection.names == [5, 17]
    assert selection.information == approx(1 - info.entropy([flipped, 1 - flipped]), rel=0.2)
    assert selection.sum_of_members < selection.information / 10


def test_finds_a_pair_of_measurements_among_many(random):
    table = random.normal(size=(3000, 200))
    assert info.select_features(table, table[:, 8] * table[:, 150] > 0).names == [8, 150]


def test_a_decoy_is_dropped_once_the_pair_explains_it(random):
    a, b = random.integers(0, 2, (2, 2000))
    table = {"decoy": a ^ b ^ (random.random(2000) < 0.03), "a": a, "b": b}
    assert info.select_features(table, a ^ b).names == ["a", "b"]
    assert info.select_features(table, a ^ b, max_features=1).names == ["decoy"]


def test_copies_add_nothing(random):
    heat, load = random.normal(size=2000), random.integers(0, 3, 2000)
    table = {
        "heat": heat,
        "fahrenheit": 1.8 * heat + 32,
        "cold": -heat,
        "load": load,
        "text": load.astype(str),
    }
    selection = info.select_features(table, heat + load + random.normal(size=2000) > 1)
    assert sorted(selection.names) == ["heat", "load"]


def test_overlapping_members_tell_less_than_their_sum(random):
    target = random.integers(0, 2, 5000)
    table = {name: target ^ (random.random(5000) < 0.1) for name in "abc"}
    selection = info.select_features(table, target)
    assert selection.information == approx(info.information_gain(table, target), abs=0.01)
    assert selection.information < 1 < selection.sum_of_members


@pytest.mark.parametrize(("rows", "rate"), [(40, 0.5), (500, 0.5), (500, 0.02)])
def test_noise_is_seldom_chosen(random, rows, rate):
    def chooses():
        table = {f"code{n}": random.integers(0, n, rows) for n in range(2, 8)}
        table |= {f"number{n}": random.normal(size=rows) for n in range(4)}
        table["id"] = np.arange(rows).astype(str)
        return bool(info.select_features(table, random.permutation(rows) < rate * rows).names)

    assert sum(chooses() for _ in range(60)) <= 6


def test_older_lags_are_not_chosen_for_the_detail_that_bins_lose(random):
    series = random.normal(size=20_000)
    for row in range(1, len(series)):
        series[row] += 0.95 * series[row - 1]
    assert info.select_features(info.lagged({"x": series}, 5), series[5:] > 0).names == ["x@1"]
