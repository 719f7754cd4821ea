import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse
from sklearn.feature_selection import mutual_info_classif

from streamcode import StreamcodeError, info


def names(ranking):
    return [each.name for each in ranking]


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pl.DataFrame])
def test_play_tennis(tennis, form):
    table, play = tennis
    ranking = info.rank_features(form(table), play)
    assert names(ranking) == ["outlook", "humidity", "windy", "temperature"]
    assert ranking[0].gain_ratio == approx(0.1564, abs=5e-5)
    (best,) = info.rank_features(form(table), play, by="pointwise", label="yes", top=1)
    assert (best.name, best.value, best.pointwise) == ("outlook", "overcast", approx(math.log2(14 / 9)))


@pytest.mark.parametrize(("least", "greatest"), [(0, 9), (0, 255), (0, 256), (-4, 4)])
def test_a_matrix_agrees_with_scikit_learn(random, least, greatest):
    table = random.integers(least, greatest + 1, (5000, 20))
    target = (table[:, 3] + random.integers(0, 2, 5000)) % 4
    expected = mutual_info_classif(table, target, discrete_features=True) / math.log(2)
    ranking = info.rank_features(table, target, categorical=True)
    assert {each.name: each.gain for each in ranking} == approx(dict(enumerate(expected)))


def test_an_identifier_wins_only_by_plain_gain(random):
    target = random.integers(0, 2, 200)
    table = {"id": [f"n{row}" for row in range(200)], "hint": target ^ (random.random(200) < 0.1)}
    assert names(info.rank_features(table, target)) == ["id", "hint"]
    assert names(info.rank_features(table, target, correct=True)) == ["hint", "id"]
    assert names(info.rank_features(table, target, by="gain-ratio")) == ["hint", "id"]


def test_sparse_terms_agree_with_scikit_learn_either_way_round(random):
    labels = random.integers(0, 3, 400)
    counts = random.poisson(random.random((3, 60))[labels] ** 3)
    counts[:, 0], counts[:, 1] = 0, 2
    expected = mutual_info_classif(sparse.csr_array(counts > 0), labels) / math.log(2)
    for matrix in (sparse.csr_matrix(counts), sparse.coo_array(counts.T)):
        ranking = info.rank_terms(matrix, labels)
        assert {each.name: each.gain for each in ranking} == approx(dict(enumerate(expected)))
    assert names(info.rank_terms(matrix, labels, top=5)) == names(
        info.rank_features(counts > 0, labels, top=5)
    )


def test_terms_by_pointwise_information():
    matrix = sparse.csr_array([[1, 1, 1], [1, 1, 0], [1, 0, 0], [1, 0, 0]])
    options = {"terms": ["the", "prize", "typo"], "by": "pointwise", "label": "spam"}
    labels = ["spam", "spam", "ham", "ham"]
    ranking = info.rank_terms(matrix, labels, **options)
    assert [(each.name, each.pointwise) for each in ranking] == [("prize", 1), ("typo", 1), ("the", 0)]
    assert names(info.rank_terms(matrix, labels, min_count=2, **options)) == ["prize", "the", "typo"]


def test_a_matrix_too_large_to_be_dense():
    labels = np.arange(200_000) % 2
    matrix = sparse.coo_array((labels, (np.arange(200_000), np.full(200_000, 77))), (200_000, 500_000))
    (best,) = info.rank_terms(matrix, labels, top=1)
    assert (best.name, best.gain, best.label) == (77, approx(1), 1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda: info.rank_features({"wind": [0, 1]}, [0, 1], categorical=["wnd"]),
            "no column 'wnd'.*'wind'",
        ),
        (lambda: info.rank_features({"a": [0, 1]}, [1, 1]), "constant"),
        (lambda: info.rank_features({}, [0, 1]), "no feature columns"),
        (lambda: info.rank_features({"a": [0, 1]}, [0, 1], by="gini"), "'gain'.*not 'gini'"),
        (lambda: info.rank_features({"a": range(2000)}, np.arange(2000).astype(str)), "limit is 1,000"),
        (lambda: info.rank_features(sparse.eye_array(2), [0, 1]), "rank_terms"),
        (lambda: info.rank_terms(sparse.eye_array(2), [0, 1]), "square"),
        (lambda: info.rank_terms(sparse.eye_array(3), [0, 1]), "2 labels.*3 x 3"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(StreamcodeError, match=cause):
        call()
