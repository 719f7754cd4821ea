import numpy as np
import pytest

import streamcode as sc
from streamcode.forecast.anomalies import detector

AT = 3000
STEPS = np.arange(4000)
NOISE = np.random.default_rng(3).normal(size=len(STEPS))
AFTER = STEPS >= AT
SINCE = np.maximum(STEPS - AT, 0)
WAVE = 5 * np.sin(STEPS * 2 * np.pi / 50)
DAILY_JOB = 8.0 * ((STEPS - AT) % 288 < 32)


def alarms(values, since=AT):
    found = sc.anomalies(values)
    return {int(row): str(found.reason[row]) for row in np.flatnonzero(found.alarm) if row >= since}


@pytest.mark.parametrize(
    ("values", "reasons"),
    [
        (NOISE + 9 * (STEPS == AT), "high"),
        (NOISE - 9 * (STEPS == AT), "low"),
        (NOISE / 3 + WAVE + 4 * (STEPS == AT), "spike"),
        (NOISE + 1.5 * AFTER, "level"),
        (NOISE + 20 * AFTER, "high"),
        (NOISE * (1 + 9 * AFTER), "high low spike wider"),
        (NOISE * ~AFTER, "narrower"),
        (NOISE + WAVE * (1 - 2 * AFTER), "season"),
        (NOISE / 2 + DAILY_JOB * ~(AFTER & (STEPS < AT + 100)), "season"),
        (0.3 + AFTER, "high"),
    ],
)
def test_an_event_raises_one_alarm_soon_and_it_says_why(values, reasons):
    ((row, reason),) = alarms(values).items()
    assert row < AT + 32
    assert reason in reasons.split()
    assert reason in detector.REASONS


@pytest.mark.parametrize("times", [2, 3, 10, 100])
def test_a_lasting_rise_in_spread_is_one_event_and_a_spike_within_it_another(times):
    runs = np.random.default_rng(0).normal(size=(20, len(STEPS))) * np.where(AFTER, times, 1)
    assert [len(alarms(each)) for each in runs].count(1) >= 18
    assert sum(AT + 700 in alarms(each + 15 * times * (STEPS == AT + 700)) for each in runs) >= 15


@pytest.mark.parametrize("drift", [0.01 * SINCE, -0.05 * SINCE, (SINCE / 100) ** 2, 0.02 * SINCE + WAVE])
def test_a_drift_that_keeps_growing_is_one_event_and_a_step_within_it_another(drift):
    runs = np.random.default_rng(0).normal(size=(20, len(STEPS))) + drift
    assert [len(alarms(each)) for each in runs].count(1) >= 18
    assert sum(AT + 700 in alarms(each + 25 * (STEPS >= AT + 700)) for each in runs) >= 18


def test_a_shift_does_not_hide_a_second_one():
    runs = np.random.default_rng(0).normal(size=(20, len(STEPS))) + 3 * AFTER + 4 * (STEPS >= AT + 900)
    assert [len(alarms(each)) for each in runs].count(2) >= 18


@pytest.mark.parametrize(
    "make",
    [
        lambda random, size: random.normal(size=size),
        lambda random, size: random.standard_t(3, size),
        lambda random, size: random.standard_cauchy(size),
        lambda random, size: random.lognormal(size=size),
        lambda random, size: random.poisson(3, size),
        lambda random, size: random.poisson(0.05, size),
        lambda random, size: random.normal(size=size).cumsum(),
        lambda random, size: random.poisson(3, size).cumsum(),
    ],
)
def test_plain_noise_raises_at_most_ten_alarms_in_100_000_samples(make):
    random = np.random.default_rng(0)
    assert np.mean([sc.anomalies(make(random, 100_000)).alarm.sum() for _ in range(4)]) <= 10


def test_what_does_not_change_raises_none():
    for values in ([], [1.0], np.zeros(9000), np.resize([0.3, 0.1 + 0.2], 999), np.full(200, np.nan)):
        found = sc.anomalies(values)
        assert len(found) == len(values)
        assert not found.alarm.any()
        assert np.isfinite(found.bits).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    assert alarms((NOISE + 9 * (STEPS == AT)) * scale + offset) == {AT: "high"}


@pytest.mark.parametrize("row", [0, 20, 2000])
def test_a_glitch_does_not_hide_what_follows(row):
    assert AT in alarms(NOISE + 1e30 * (row == STEPS) + 10 * (STEPS == AT))


def test_a_jump_in_a_random_walk_is_a_spike():
    assert alarms((NOISE + 15 * (STEPS == AT)).cumsum())[AT] == "spike"


def test_a_wild_value_stands_out_even_from_a_long_heavy_tailed_series():
    values = np.random.default_rng(0).standard_t(3, 100_000)
    assert sc.anomalies(np.append(values, 20 * np.abs(values).max())).alarm[-1]


def test_a_large_shift_of_a_smooth_wave_is_one_event():
    runs = np.random.default_rng(0).normal(size=(20, len(STEPS))).cumsum(axis=1) / 10 + WAVE + 25 * AFTER
    assert [len(alarms(each[: AT + 300])) for each in runs].count(1) >= 18


def test_a_short_series_is_judged():
    assert alarms(np.append(NOISE[:150], 15), since=0) == {150: "high"}


@pytest.mark.parametrize("gap", [1, 7, 125, 700])
def test_a_gap_keeps_its_place_in_the_season_and_is_no_anomaly(gap):
    hidden = (STEPS >= 2000) & (2000 + gap > STEPS)
    values = np.ma.masked_array(NOISE / 10 + WAVE + 2 * (STEPS == AT), hidden)
    assert alarms(values, since=2000) == {AT: "spike"}
    assert not sc.anomalies(values).bits[hidden].any()


def test_a_series_that_is_half_gaps_is_judged():
    assert alarms(np.where(STEPS % 2, np.nan, NOISE + 9 * (STEPS == AT))) == {AT: "high"}


def test_many_series_in_batches_give_what_each_gives_alone():
    series = np.stack([NOISE + 9 * (STEPS == AT), WAVE + NOISE[::-1], NOISE.cumsum()])
    states, rows = detector.new_states(3), np.resize([0, 1, 2], series.size)
    parts = np.split(np.arange(series.size), [1, 20, 21, 5000])
    bits = np.concatenate([detector.observe(states, rows[each], series.T.flat[each]).bits for each in parts])
    assert np.array_equal(bits.reshape(-1, 3).T, [sc.anomalies(each).bits for each in series])


def test_bad_input_is_refused():
    for values in ([1, np.inf], ["a"], np.zeros((9, 2))):
        with pytest.raises(sc.DataError):
            sc.anomalies(values)
    with pytest.raises(IndexError):
        detector.observe(detector.new_states(1), [1], [0.0])
