"""What a ranking must never reward, through the library, a table and the service."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

import streamcode as sc
from streamcode import Forecast
from tests.support.live import Partition, message

DAYS = np.arange(120)


def in_python(table, by):
    board = sc.Scoreboard(by)
    for name, rows in table.groupby("model"):
        board.add(name, sc.score(Forecast.normal(rows["mean"], rows.sd), rows.y, valid=rows.day))
    return board.ranking()


def in_a_table(table, by):
    found = sc.score_table(table, outcome="y", normal="mean,sd", forecaster="model", valid="day", by=by)
    return [each for each in found.ranking() if each.forecaster in set(table.model)]


def live(outcomes, forms):
    """`forms` are of (forecaster, day, form)."""
    partition = Partition()
    partition.step(range(-40, 0), np.random.default_rng(0).normal(size=40))
    for days in np.array_split(np.arange(len(outcomes)), 2):
        said = [(day - 1, message(day - 1, day, form, name)) for name, day, form in forms if day in days]
        partition.step(days, outcomes[days], said)
        partition.restart()
    return [each for each in partition.board.ranking() if each.horizon == "1s"]


def in_the_service(table, by):
    forms = [(r.model, r.day, {"type": "normal", "mean": r.mean, "sd": r.sd}) for r in table.itertuples()]
    outcomes = table.groupby("day").y.first().reindex(DAYS, fill_value=0).to_numpy()
    return [each for each in live(outcomes, forms) if each.forecaster in set(table.model)]


WAYS = [
    (in_python, "bits"),
    (in_python, "crps"),
    (in_a_table, "bits"),
    (in_a_table, "wis"),
    (in_the_service, "bits"),
]


def contest(seed):
    """Some forecast all days, some the easy ones, and one is poor on just the easy ones."""
    random = np.random.default_rng(seed)
    sd = np.where(random.random(len(DAYS)) < 0.5, 1.0, 8.0)
    y = sd * random.normal(size=len(DAYS))
    entrants = {
        "all": (0, sd > 0),
        "easy": (1, sd == 1),
        "uneven": (4 * (sd == 1), sd > 0),
        "some": (random.random(), random.random(len(DAYS)) < 0.7),
    }
    days = pd.DataFrame({"day": DAYS, "y": y, "sd": sd})
    return pd.concat(
        days.assign(model=name, mean=slip * random.normal(size=len(DAYS)))[rows]
        for name, (slip, rows) in entrants.items()
    )


@pytest.mark.parametrize(("way", "by"), WAYS)
@pytest.mark.parametrize("seed", range(2))
def test_nobody_ranks_above_a_rival_that_beats_it(way, by, seed):
    table = contest(seed)
    standings = way(table, by)
    names, beats = [each.forecaster for each in standings], np.zeros((4, 4), bool)
    for pair in combinations(names, 2):
        top, bottom = in_python(table[table.model.isin(pair)], by)
        beats[names.index(top.forecaster), names.index(bottom.forecaster)] = top.significant
    assert beats.any()
    assert connected_components(beats, connection="strong")[0] == 4
    assert not np.tril(beats).any()
    skills = [each.skill for each in standings]
    assert skills == sorted(skills, reverse=by == "bits")


@pytest.mark.parametrize(("way", "by"), WAYS)
def test_a_copy_that_skips_the_hard_days_gains_nothing(way, by):
    table = contest(0)
    table = pd.concat([table, table.query("model == 'all' and sd == 1").assign(model="a copy")])
    found = {each.forecaster: each for each in way(table, by)}
    assert found["all"].rank < found["a copy"].rank


@pytest.mark.parametrize(("way", "by"), WAYS)
def test_rivals_change_no_score(way, by):
    table = contest(1)
    outcomes = table[table.model == "all"] if way is in_the_service else table[:0]
    tables = (
        pd.concat([outcomes, table[table.model == "some"]]),
        table,
        pd.concat([table, table.assign(model=table.model + "2")]),
    )
    scores = [next(each.score for each in way(rows, by) if each.forecaster == "some") for rows in tables]
    assert scores == pytest.approx([scores[0]] * 3, rel=1e-12)


def test_a_point_that_skips_gains_no_narrower_width():
    days, board = contest(2).query("model == 'all'"), sc.Scoreboard()
    for name, values in (("all", 0 * days.sd), ("easy", np.where(days.sd == 1, 0, np.nan))):
        board.add(name, sc.score(Forecast.point(values), days.y))
    top, bottom = board.ranking()
    assert (top.forecaster, top.lead) == ("all", 0)
    assert top.score < bottom.score


@pytest.mark.parametrize("by", ["pinball", "wis"])
def test_quantiles_are_compared_at_the_same_levels(by):
    y, board = np.random.default_rng(3).normal(size=300), sc.Scoreboard(by, memory=250)
    levels = {"three": [0.05, 0.5, 0.95], "five": [0.05, 0.25, 0.5, 0.75, 0.95]}
    forecasts = {name: Forecast.from_quantiles(ndtri(each), each) for name, each in levels.items()}
    for days in np.array_split(np.arange(300), 3)[::2]:
        for name, forecast in (forecasts | {"whole": Forecast.normal(0, 1)}).items():
            for part in np.array_split(days, len(name)):
                board.add(name, sc.score(forecast, y[part], valid=part))
    standings = board.ranking()
    assert [(each.skill, each.lead, each.shared) for each in standings[:2]] == [(1, 0, 200)] * 2
    assert len({each.score for each in standings}) == 3


def test_with_no_level_in_common_there_is_no_rank():
    y, board = np.random.default_rng(3).normal(size=30), sc.Scoreboard("wis")
    for level in (0.1, 0.2):
        board.add(str(level), sc.score(Forecast.from_quantiles([-1, 1], [level, 1 - level]), y))
    assert [(each.rank, "level" in each.note) for each in board.ranking()] == [(None, True)] * 2


def test_rows_without_a_prior_are_no_ties():
    y, board = np.random.default_rng(4).normal(size=60), sc.Scoreboard()
    early = np.arange(60) % 6 < 4
    for name, bias in (("early", np.where(early, 0, 0.5)), ("late", np.where(early, 2, 0))):
        scores = sc.score(Forecast.normal(y + bias, 1), y, series=np.arange(60) // 6)
        assert np.isnan(scores.information[early]).all()
        assert board.add(name, scores).count == 60
    top = board.ranking()[0]
    assert (top.forecaster, top.shared) == ("early", 60)
    assert top.lead == pytest.approx((40 * 2 - 20 / 8) / 60 / np.log(2))


@pytest.mark.parametrize("by", ["bits", "crps", "wis"])
def test_an_ensemble_does_not_lose_for_being_small(by):
    random, board = np.random.default_rng(5), sc.Scoreboard(by)
    y = random.normal(size=5000)
    for size in (2, 5, 50):
        board.add(str(size), sc.score(Forecast.from_ensemble(random.normal(size=(5000, size))), y))
    board.add("normal", sc.score(Forecast.normal(0, 1), y))
    for each in board.ranking():
        assert each.skill == pytest.approx(0 if by == "bits" else 1, abs=0.04)
        assert ("fair CRPS" in (each.note or "")) == (each.forecaster != "normal")


def test_the_service_compares_an_ensemble_by_its_fair_form():
    random = np.random.default_rng(6)
    y, members = random.normal(size=300), random.normal(size=(300, 5))
    forms = [
        ("small", day, {"type": "ensemble", "members": each}) for day, each in enumerate(members.tolist())
    ]
    found = {each.forecaster: each for each in live(y, forms + [("normal", day, None) for day in range(300)])}
    assert found["normal"].score - found["small"].score > 0.08
    assert found["small"].relative_skill == pytest.approx(found["normal"].relative_skill, abs=0.08)
    assert "fair CRPS" in found["small"].note


def test_two_outcomes_for_one_time_are_refused_and_change_nothing():
    forecast, board = Forecast.normal(0, 1), sc.Scoreboard()
    with pytest.raises(sc.DataError, match="rows 1 and 3 give two outcomes"):
        sc.score(forecast, [1, 2, 3], valid=[5, 6, 5])
    board.add("a", sc.score(forecast, [1, 2], valid=[5, 6]))
    with pytest.raises(sc.DataError, match="two outcomes: 3 for 'b' and 2 for 'a'"):
        board.add("b", sc.score(forecast, [1, 3], valid=[5, 6]))
    assert [each.forecaster for each in board.ranking()] == ["a"]


def test_masked_values_are_gaps():
    y, guess = np.ma.array([1, 99, 3, 4], mask=[0, 1, 0, 0]), np.ma.array([1, 2, 99, 4], mask=[0, 0, 1, 0])
    found = sc.score_table({"y": y, "guess": guess}, outcome="y", point="guess", by="mae").summary()[0]
    assert (found["count"], found["skipped"], found["mae"]) == (2, 2, 0)


@pytest.mark.parametrize("by", ["bits", "brier"])
def test_nor_does_it_lose_on_an_event(by):
    random, board = np.random.default_rng(5), sc.Scoreboard(by)
    signal = random.normal(size=(10_000, 1))
    y = signal[:, 0] + random.normal(size=10_000)
    forecasts = {
        str(size): Forecast.from_ensemble(signal + random.normal(size=(10_000, size))) for size in (3, 30)
    }
    forecasts |= {
        "normal": Forecast.normal(signal[:, 0], 1),
        "biased": Forecast.normal(signal[:, 0] + 0.5, 1),
    }
    for name, forecast in forecasts.items():
        board.add(name, sc.score(forecast.exceeds(0.5), y))
    *calibrated, last = board.ranking(baseline="normal")
    assert last.forecaster == "biased"
    assert [each.skill for each in calibrated] == pytest.approx([0 if by == "bits" else 1] * 3, abs=0.03)
    assert sum("fair Brier" in (each.note or "") for each in calibrated) == 2


def test_the_fair_brier_score_is_ferros():
    members = [[0, 0, 0, 1, 1], [1, 1, 1, 1, 1], [0, 1, np.nan, np.nan, 1]]
    fair = sc.score(Forecast.from_ensemble(members).exceeds(0.5), [1, 0, 0]).fair_crps
    assert fair == pytest.approx([0.6**2 - 2 * 3 / (25 * 4), 1, (2 / 3) ** 2 - 2 / (9 * 2)])


def test_a_skipper_that_a_cycle_leaves_ahead_is_named():
    random = np.random.default_rng(0)
    hard = np.arange(400) % 2 == 0
    y = random.normal(size=400)
    full = y + np.where(hard, 9, 0.1) * random.normal(size=400)
    table = {"y": y, "full": full, "skips": np.where(hard, np.nan, full), "even": y + random.normal(size=400)}
    ranking = sc.score_table(table, outcome="y", point=["full", "skips", "even"], by="mae").ranking()
    assert "no better than full" in next(each.note for each in ranking if each.forecaster == "skips")
