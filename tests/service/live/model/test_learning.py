"""The live model beside the library's, and its calendar."""

import numpy as np
import pandas as pd
import pytest

import streamcode as sc
from streamcode.service.live.own_forecasts import LEVELS
from tests.support.live import START, Partition, message

HOUR, DAY = 3600, 86_400
HOURS = np.arange(1500)
NOISE = np.random.default_rng(6).normal(size=len(HOURS))
LOAD = 100 + 20 * np.sin(HOURS * np.pi / 12) + 15 * (HOURS // 24 % 7 < 5) + NOISE


def published(partition):
    return np.array([each["forecast"]["values"] for each in partition.forecasts])


def test_the_forecasts_are_those_of_the_library_with_the_seasons_of_the_calendar():
    partition, library = Partition(horizons=(1, 24)), sc.Forecaster(seasons=(24, 168, "auto"))
    partition.step(HOURS * HOUR, LOAD)
    library.update(LOAD)
    next_hour, next_day = published(partition)
    assert next_day == pytest.approx(library.forecast(24).quantile(LEVELS)[-1])
    assert next_hour == pytest.approx(library.forecast().quantile(LEVELS)[0], abs=1)


@pytest.mark.parametrize("kind", ["load", "counts", "counter"])
def test_several_steps_ahead_they_stay_the_librarys_from_commit_to_commit(kind):
    hours, horizons = np.arange(9300), (2, 7, 30)
    random, load = np.random.default_rng(0), np.resize(LOAD - NOISE, len(hours))
    values = {
        "load": load + random.normal(size=len(hours)),
        "counts": random.poisson(load / 100),
        "counter": (total := random.poisson(load).cumsum()) - total[1400] * (hours >= 1400),
    }[kind].astype(float)
    values[1510:1520] = np.nan
    partition, library = Partition(horizons=horizons), sc.Forecaster(seasons=(24, 168, "auto"))
    for rows in np.split(hours, [300, 1500, 1501, 1521, 9200]):
        partition.step(rows * HOUR, values[rows])
        library.update(values[rows])
        expected = library.forecast(30).quantile(LEVELS)[np.subtract(horizons, 1)]
        assert published(partition)[-3:] == pytest.approx(expected)


@pytest.mark.parametrize("fault", ["missing", "repeated", "outage", "jitter", "wild time"])
def test_the_season_keeps_its_phase_whatever_the_times_do(fault):
    hours, random = HOURS[:-24], np.random.default_rng(0)
    rows = {
        "missing": hours[random.random(len(hours)) > 0.1],
        "repeated": np.sort(np.append(hours, hours[::37])),
        "outage": np.delete(hours, slice(900, 1211)),
    }.get(fault, hours)
    times = rows * float(HOUR) + (fault == "jitter") * random.integers(-200, 200, len(rows))
    if fault == "wild time":
        times[700] += 1e8
    partition = Partition(horizons=(12,))
    partition.step(times, LOAD[rows])
    low, high = published(partition)[0, [1, -2]]
    expected = (LOAD - NOISE)[rows[-1] + 12]
    assert expected - 8 < low < expected < high < expected + 8


@pytest.mark.parametrize(("frequency", "valid"), [("MS", "2029-05-01"), ("B", "2026-03-02")])
def test_months_and_working_days_are_due_on_their_calendar(frequency, valid):
    dates = pd.date_range(end=valid, periods=41, freq=frequency)[:-1]
    partition = Partition()
    partition.step(
        (dates - pd.Timestamp(START, unit="s")).total_seconds(), 100.5 + np.arange(40) + NOISE[:40] / 9
    )
    assert partition.forecasts[0]["valid"] == f"{valid}T00:00:00Z"
    assert published(partition)[0, 4] == pytest.approx(140.5, abs=0.5)


@pytest.mark.parametrize(("before", "after"), [(1, 60), (60, 1)])
def test_a_new_pace_is_taken_up(before, after):
    times = np.cumsum(np.where(np.arange(9000) < 600, before, after))
    partition = Partition()
    partition.step(times, np.arange(9000) + 0.5)
    assert partition.live.state.tracks["a", "x"].learner.reviews[-1].pace.step == after * 10**9
    assert published(partition)[0, 4] == pytest.approx(9000.5, abs=0.1)


def test_the_model_does_not_depend_on_how_samples_are_batched_or_on_its_neighbours():
    rows = np.delete(HOURS, slice(0, None, 11))
    whole, pieces = Partition(horizons=(1, 5)), Partition(horizons=(1, 5))
    whole.step(rows * HOUR, LOAD[rows])
    for part in np.array_split(rows, 23):
        series = np.repeat(["0", "a"], len(part))
        pieces.step(np.append(part, part * HOUR), np.append(NOISE[part], LOAD[part]), series=series)
    assert [each for each in pieces.forecasts if each["series"] == "a"][-2:] == whole.forecasts


def test_a_rival_is_ranked_against_the_seasonal_model():
    flat = {"type": "normal", "mean": 110, "sd": 16}
    forecasts = [(at * HOUR, message(at * HOUR, (at + 30) * HOUR, flat)) for at in range(1000, 1400, 7)]
    partition = Partition()
    partition.step(HOURS * HOUR, LOAD, forecasts)
    crps = {
        each.forecaster: each.summary()["crps"] for each in partition.board.totals() if each.horizon == "30h"
    }
    assert crps["streamcode"] < 1.2
    assert min(crps["acme"], crps["naive"]) > 8


def test_counts_get_whole_quantiles():
    partition = Partition(horizons=(1, 3))
    partition.step(range(300), np.random.default_rng(0).poisson(2, 300))
    assert published(partition)[:, [0, 4]].tolist() == [[0, 2], [0, 2]]


def test_channels_past_the_limit_of_direct_models_still_follow_the_season():
    partition, names = Partition(0, 4, horizons=(12,)), [f"{number:02}" for number in range(33)]
    partition.step(np.repeat(HOURS[:700] * HOUR, 33), np.repeat(LOAD[:700], 33), series=np.tile(names, 700))
    medians = published(partition)[:, 4]
    assert medians[0] == medians[31] != medians[32] == pytest.approx(LOAD[711], abs=8)


def test_old_rows_are_forgotten():
    partition = Partition()
    for at in range(0, 30_000, 1500):
        partition.step(at + HOURS, NOISE)
    assert 7000 < len(partition.live.state.tracks["a", "x"].learner.rows) / 8 < 9000
