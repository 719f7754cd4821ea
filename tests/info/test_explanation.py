import numpy as np
import pandas as pd
import pytest
from pytest import approx

from streamcode import StreamcodeError, info


def test_a_small_table_keeps_every_row_for_its_rules(tennis):
    table, play = tennis
    found = info.explain(table | {"play": play}, "play")
    assert (found.ranking[0].name, found.ranking[0].gain) == ("outlook", approx(0.2467, abs=5e-5))
    assert (len(found.rules), found.held_out.method, found.held_out.rows) == (5, "each", 14)


def test_xor_is_explained_by_its_pair(random):
    table = {f"x{n}": random.integers(0, 2, 1000) for n in range(22)}
    found = info.explain(table | {"y": table["x3"] ^ table["x9"]}, "y")
    assert found.selection.names == ["x3", "x9"]
    assert [rule.held_out_accuracy for rule in found.rules] == [1] * 4
    assert sum(rule.held_out_rows for rule in found.rules) == found.held_out.rows == 250
    assert found.held_out.bits == approx(1, abs=0.02)


def test_noise_explains_nothing(random):
    found = info.explain(random.normal(size=(2000, 10)), 0)
    assert (found.selection.names, [rule.premise for rule in found.rules]) == ([], ["always"])
    assert (list(found.classes.values()), found.held_out.bits) == ([500] * 4, approx(0))


@pytest.fixture
def plant(random):
    """The level follows the valve three rows later."""
    valve, other = random.normal(size=(2, 3000))
    level = np.roll(valve, 3) + random.normal(0, 0.3, 3000)
    time = np.datetime64("2026-01-01T00") + np.arange(3000)
    return pd.DataFrame({"time": time, "level": level, "valve": valve, "other": other, "echo": level})


def test_lags_see_only_the_past(plant):
    found = info.explain(plant, "level", lags=5)
    assert found.selection.names == ["valve@3"]
    assert {each.name for each in found.ranking} - {"hour", "weekday"} == {
        f"{name}@{n}" for name in plant.columns[1:] for n in range(1, 6)
    }
    assert found.held_out.accuracy > 0.7 > 0.3 > found.held_out.persistence_accuracy


def test_rows_are_put_in_time_order(plant):
    expected = info.explain(plant, "level", lags=3).rules
    assert info.explain(plant[::-1], "level", lags=3).rules == expected
    assert info.explain(plant.sample(frac=1, random_state=0), "level", lags=3).rules == expected


def test_a_rule_that_stops_holding_fails_on_the_latest_rows(plant):
    plant.loc[2250:, "level"] *= -1
    held = info.explain(plant, "level", lags=3).held_out
    assert (held.method, held.rows) == ("latest", 749)
    assert held.bits < -1


def test_a_class_that_only_the_latest_rows_have_costs_finite_bits():
    held = info.explain({"state": ["ok"] * 150 + ["failed"] * 10}, "state", lags=2).held_out
    assert np.isfinite([held.bits, held.prior_bits]).all()


def test_sense_on_real_tables(corpus):
    votes = info.explain(pd.read_csv(corpus / "tables/house_votes_84.csv"), "Class")
    assert votes.selection.names[0] == "V4"
    assert votes.held_out.accuracy > 0.93
    assert info.explain(pd.read_csv(corpus / "tables/soybean.csv"), "Class").held_out.accuracy > 0.85
    air = pd.read_csv(corpus / "telemetry/beijing_pm25.csv", parse_dates=["timestamp"])
    found = info.explain(air, "pm2.5", lags=3)
    assert found.selection.names[0] == "pm2.5@1"
    assert found.held_out.bits > 1.3


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("levl", {}, "no column 'levl'.*did you mean 'level'"),
        ("time", {}, "holds times"),
        ("flat", {}, "'flat' is constant"),
        ("level", {"lags": 2000}, "limit is 5,000"),
        ("level", {"lags": 50}, "need more rows"),
        ("level", {"lags": 20}, "at least 20"),
        ("level", {"held_out": 0}, "share held out"),
        ("level", {"significance": 5}, "significance"),
    ],
)
def test_bad_input_names_its_cause(plant, target, options, cause):
    with pytest.raises(StreamcodeError, match=cause):
        info.explain(plant[:30].assign(flat=7), target, **options)
