import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from sklearn.metrics import mutual_info_score

from streamcode import StreamcodeError, info
from streamcode.info.columns import encode
from streamcode.info.gains import Strata

weights = (
    st.lists(st.integers(0, 50), min_size=12, max_size=12).filter(any).map(lambda w: np.divide(w, sum(w)))
)


@given(weights, weights)
def test_entropy_and_divergence_agree_with_scipy(p, q):
    assert info.entropy(p) == approx(stats.entropy(p, base=2))
    assert info.kl_divergence(p, q) == approx(stats.entropy(p, q, base=2))
    assert info.symmetric_divergence(p, q) == approx(stats.entropy(p, q, 2) + stats.entropy(q, p, 2))


@given(weights)
def test_chain_rule(p):
    joint = p.reshape(3, 4)
    x, y = info.entropy(joint.sum(axis=1)), info.entropy(joint.sum(axis=0))
    assert info.entropy(joint) == approx(x + info.conditional_entropy(joint))
    assert info.mutual_information(joint) == approx(x + y - info.entropy(joint), abs=1e-9)
    assert info.mutual_information(joint.T) == approx(info.mutual_information(joint), abs=1e-9)


def test_self_and_pointwise_information():
    assert info.self_information([1, 0.25, 0]).tolist() == [0, 2, math.inf]
    expected = [[math.log2(4 / 3), -math.inf], [math.log2(2 / 3), 1]]
    assert info.pointwise_information([[0.5, 0], [0.25, 0.25]]) == approx(np.array(expected))


@pytest.mark.parametrize(
    ("p", "bits"), [([1 / 2, 1 / 4, 1 / 8, 1 / 16] + [1 / 64] * 4, 2), ([1 / 4] * 2 + [1 / 8] * 4, 2.5)]
)
def test_prefix_codes_reach_the_entropy_of_powers_of_two(p, bits):
    code = info.prefix_code(p)
    assert (code.entropy, code.mean_length) == (bits, bits)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=5).filter(any))
def test_prefix_code_is_the_best_that_krafts_inequality_allows(counts):
    p = np.divide(counts, sum(counts))
    code = info.prefix_code(p)
    assert not any(a.startswith(b) for a, b in itertools.permutations(code.words.values(), 2))
    lengths = np.array(list(itertools.product(range(1, 5), repeat=len(p))))
    assert p @ [len(word) for word in code.words.values()] == approx(code.mean_length)
    assert code.mean_length == approx((lengths[(0.5**lengths).sum(axis=1) <= 1] @ p).min())


def test_play_tennis(tennis):
    table, play = tennis
    assert info.sample_entropy(play) == approx(0.9403, abs=5e-5)
    gains = {name: info.information_gain(values, play) for name, values in table.items()}
    assert gains == approx(
        {"outlook": 0.2467, "humidity": 0.1518, "windy": 0.0481, "temperature": 0.0292}, abs=5e-5
    )
    assert info.gain_ratio(table["outlook"], play) == approx(0.1564, abs=5e-5)
    assert info.sample_entropy(play, given=table["outlook"]) == approx(0.9403 - 0.2467, abs=1e-4)
    assert info.mutual_information(info.distribution(table["outlook"], play)) == approx(gains["outlook"])


@pytest.mark.parametrize(("levels", "offset"), [(2, 0), (7, -3), (100, 10**12), (256, 0)])
def test_gain_agrees_with_scikit_learn(random, levels, offset):
    x = random.integers(0, levels, 3000)
    y = (x + random.integers(0, 3, 3000)) % 5
    expected = mutual_info_score(x, y) / math.log(2)
    for form in (x + offset, x.astype(float), x.astype(str), x.tolist(), pd.Categorical(x), pl.Series(x)):
        assert info.information_gain(form, y) == approx(expected)


def test_xor_is_all_in_the_pair_and_a_copy_adds_nothing():
    a, b, c = [0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0]
    assert (info.information_gain(a, c), info.information_gain(b, c)) == (0, 0)
    assert info.information_gain({"a": a, "b": b}, c) == 1
    assert info.information_gain({"a": a, "b": b, "copy": a}, c) == 1


def test_chance_is_the_mean_over_every_shuffle_within_the_strata():
    target, known = encode(np.array([0, 0, 1, 2, 0, 1, 1, 1])), encode(np.array([0] * 4 + [1] * 4))
    strata = Strata(target, known)
    shuffles = itertools.product(itertools.permutations([0, 0, 1, 2]), itertools.permutations([0, 0, 1, 1]))
    gains = [strata.gain(encode(np.array(first + second))) for first, second in shuffles]
    assert gains[0].chance == approx(np.mean([gain.counted for gain in gains]))


def test_corrections_remove_the_bias_of_small_samples(random):
    samples = random.integers(0, 8, (200, 2, 80))
    for measure, truth in [(info.information_gain, 0), (lambda x, _, **k: info.sample_entropy(x, **k), 3)]:
        plain, corrected = (np.mean([measure(*s, correct=c) for s in samples]) for c in (False, True))
        assert abs(corrected - truth) < abs(plain - truth) / 8
    assert info.information_gain([f"row {n}" for n in range(80)], samples[0, 0], correct=True) == 0


def test_binned_numbers_come_near_the_true_values(random):
    x, noise = random.normal(size=(2, 50_000))
    assert info.information_gain(x, x + noise, correct=True) == approx(0.5, abs=0.02)
    assert info.information_gain(np.exp(x) * 1e-9, x + noise) == info.information_gain(x, x + noise)
    assert info.sample_divergence(x + 1, noise, correct=True) == approx(0.5 / math.log(2), abs=0.03)
    assert info.sample_divergence(["a", "b"], ["a", "a"]) == math.inf


def test_a_common_value_takes_one_bin_and_leaves_the_rest_even(random):
    rain = np.append(np.zeros(900), random.exponential(size=99))
    assert info.distribution(rain, bins=4) * 999 == approx([900, 33, 33, 33])


@pytest.mark.parametrize(
    "feature",
    [
        [1.5, 1.5, math.nan, math.nan, 9],
        [1, 1, None, None, 9],
        ["a", "a", None, math.nan, "b"],
        pd.array([1, 1, None, None, 9], dtype="Int64"),
        pd.array(["a", "a", None, None, "b"], dtype="string"),
        [True, True, None, None, False],
        np.ma.array([1, 1, 1, 1, 9], mask=[0, 0, 1, 1, 0]),
        np.array(["2024-01-01", "2024-01-01", "NaT", "NaT", "2025-01-01"], "M8[us]"),
    ],
)
def test_a_gap_is_a_value_but_a_row_with_no_target_is_left_out(feature):
    assert info.information_gain(feature, ["x", "x", "y", "y", None]) == 1


def test_fisher_ratio(random):
    a, b = random.normal(0, 1, 50), random.normal(2, 3, 70)
    expected = (a.mean() - b.mean()) ** 2 / (a.var() + b.var())
    assert info.fisher_ratio([*a, *b, math.nan], [0] * 50 + [1] * 71) == approx(expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: info.entropy([0.5, 0.6]), "sum to 1.*not 1.1"),
        (lambda: info.entropy([1.5, -0.5]), "negative.*-0.5"),
        (lambda: info.entropy([math.nan, 1]), "NaN"),
        (lambda: info.entropy([]), "empty"),
        (lambda: info.entropy(["heads", "tails"]), "numbers"),
        (lambda: info.self_information(2), "exceed 1"),
        (lambda: info.kl_divergence([1, 0], [0.5, 0.4]), "q must sum to 1"),
        (lambda: info.kl_divergence([1, 0], [1, 0, 0]), "same shape"),
        (lambda: info.mutual_information([0.5, 0.5]), "table"),
        (lambda: info.information_gain([1, 2], ["a", "a"]), "constant.*'a'"),
        (lambda: info.information_gain([1, 2], [None, None]), "missing in every row"),
        (lambda: info.information_gain([1, 2, 3], [0, 1]), "3 rows, but the target has 2"),
        (lambda: info.information_gain([], []), "no rows"),
        (lambda: info.information_gain([[1], [2, 3]], [0, 1]), "one column"),
        (lambda: info.information_gain([1, 2], [0, 1], bins=1), "bins"),
        (lambda: info.fisher_ratio(["a", "b"], [0, 1]), "numbers"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(StreamcodeError, match=cause):
        call()


@given(
    st.lists(st.integers(-128, 127) | st.sampled_from([0, 1, 255, 256, 2048, 32767, -32767]), min_size=1),
    st.sampled_from(["i1", "u1", "i2", ">i4", "u8", "f2", "f4", "f8", "?"]),
    st.sampled_from([0, 0.5, math.nan, math.inf]),
)
def test_levels_stand_for_their_values(numbers, dtype, extra):
    values = np.array(numbers).astype(dtype)
    if values.dtype.kind == "f":
        values[0] += extra
    column = encode(values, categorical=True)
    assert [column.labels[code] for code in column.codes] == [x if x == x else None for x in values.tolist()]
    assert column.counts[:-1].all()
