"""Columns and distributions as pandas, polars and Arrow hold them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamcode import StreamcodeError, info

RANDOM = np.random.default_rng(0)
WORDS = RANDOM.choice(np.array(["oak", "ash", "elm", None]), 400).tolist()
TARGET = np.array([word == "elm" for word in WORDS]) ^ (RANDOM.random(400) < 0.1)
TEXTS = {
    "pandas text": pd.Series(WORDS, dtype="string"),
    "pandas objects": pd.Series(WORDS, dtype=object),
    "pandas categories": pd.Series(pd.Categorical(WORDS, ["unused", "oak", "elm", "ash"])),
    "polars text": pl.Series(WORDS),
    "polars categories": pl.Series(WORDS, dtype=pl.Categorical),
    "polars enum": pl.Series(WORDS, dtype=pl.Enum(["unused", "oak", "elm", "ash"])),
    "arrow": pa.array(WORDS),
    "arrow chunks": pa.chunked_array([pa.array(part).dictionary_encode() for part in (WORDS[:2], WORDS[2:])]),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text_gives_the_same_results_in_any_container(kind):
    given, plain = {"tree": TEXTS[kind]}, {"tree": WORDS}
    assert info.rank_features(given, TARGET) == info.rank_features(plain, TARGET)
    assert info.distribution(TEXTS[kind]).tolist() == info.distribution(WORDS).tolist()
    assert info.sample_divergence(TEXTS[kind], WORDS) == 0
    assert info.explain(given | {"y": TARGET}, "y").rules == info.explain(plain | {"y": TARGET}, "y").rules


def test_an_arrow_table_is_a_table():
    assert info.rank_features(pa.table({"tree": WORDS}), TARGET) == info.rank_features(
        {"tree": WORDS}, TARGET
    )


def test_numbers_marked_as_categories_have_no_order():
    codes = pd.Series(RANDOM.integers(8, 12, 400))
    tree = info.grow_tree({"code": codes.astype("category")}, (codes % 2).astype("category"))
    assert [rule.premise for rule in tree.rules()] == [f"code = {code}" for code in (8, 9, 10, 11)]
    assert tree.predict({"code": [9, 10]}).tolist() == [1, 0]
    assert tree.classes.dtype.kind == "i"


def test_decimals_are_numbers():
    prices = [Decimal(cents) / 100 for cents in range(100)]
    assert str(info.grow_tree({"price": prices}, np.arange(100) > 49)).startswith("price <= 0.49")


DAYS = pd.date_range("2020", periods=400)


@pytest.mark.parametrize(
    "times",
    [DAYS.tz_localize("Europe/Paris"), DAYS.date, DAYS.to_period(), DAYS.to_pydatetime().tolist(), DAYS],
)
def test_any_kind_of_time_orders_the_rows_and_is_no_candidate(times):
    cause = np.random.default_rng(1).integers(0, 2, 400)
    frame = pd.DataFrame({"day": times, "cause": cause, "effect": np.roll(cause, 1)})
    for newest_first in (frame[::-1], pl.from_pandas(frame.assign(day=DAYS)[::-1])):
        found = info.explain(newest_first, "effect", lags=2)
        assert found.selection.names == ["cause@1"]
        assert len([each for each in found.ranking if each.name not in ("hour", "weekday")]) == 4


def test_a_frame_s_index_of_times_orders_the_rows():
    cause = np.random.default_rng(1).integers(0, 2, 400)
    frame = pd.DataFrame({"cause": cause, "effect": np.roll(cause, 1)}, DAYS)
    assert info.explain(frame[::-1], "effect", lags=2).selection.names == ["cause@1"]


def test_labelled_distributions_are_matched_by_label():
    p, q = (pd.Series(list(text)).value_counts(normalize=True) for text in ("aaab", "abbb"))
    assert info.kl_divergence(p, q) == info.kl_divergence([0.75, 0.25], [0.25, 0.75]) > 0
    assert info.kl_divergence({"b": 1}, {"a": 0.75, "b": 0.25}) == 2
    assert info.rank_results(p, {"scan": q}) == [("scan", info.kl_divergence(q, p))]
    assert info.entropy({"a": 0.5, "b": 0.5}) == 1
    assert info.prefix_code(q).words.keys() == {"a", "b"}
    expected = info.rank_tests([0.75, 0.25], {"scan": [0.1, 0.8]})[0].bits
    for scan in ({"b": 0.8, "a": 0.1}, pd.DataFrame([[0.2, 0.8], [0.9, 0.1]], ["b", "a"])):
        assert info.rank_tests(p, {"scan": scan})[0].bits == pytest.approx(expected)


@pytest.mark.parametrize(
    ("features", "target", "message"),
    [
        (pd.DataFrame([[1, 2], [2, 1]], columns=["a", "a"]), [0, 1], "several columns are named 'a'"),
        ({"a": [1, 2]}, "a", "one column of values, not 'a'"),
        ({"a": ["x", ["y"]]}, [0, 1], "holds lists"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_with_the_cause(features, target, message):
    with pytest.raises(StreamcodeError, match=message):
        info.rank_features(features, target)
