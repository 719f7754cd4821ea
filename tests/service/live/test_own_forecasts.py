import json

import numpy as np
import pytest

import streamcode as sc
from streamcode.service.live.alarms import watch_drift
from streamcode.service.live.options import LiveOptions
from streamcode.service.live.rivals import LiveWithRivals
from streamcode.service.live.samples import Samples
from tests.support.live import Partition

NOISE = np.random.default_rng(2).normal(size=3000)


def test_our_quantiles_are_published_for_each_horizon():
    partition = Partition(horizons=(1, 6))
    partition.step(np.arange(100) * 60, NOISE[:100])
    assert [each["valid"] for each in partition.forecasts] == ["2026-01-01T01:40:00Z", "2026-01-01T01:45:00Z"]
    for horizon, found in zip((1, 6), partition.forecasts, strict=True):
        assert (found["forecaster"], found["series"], found["issued"]) == (
            "streamcode",
            "a",
            "2026-01-01T01:39:00Z",
        )
        library = sc.Forecaster(seasons=60 if horizon > 1 else ())  # an hour, which the samples do not show
        library.update(NOISE[:100])
        expected = library.forecast(horizon).quantile(found["forecast"]["levels"])
        assert found["forecast"]["values"] == pytest.approx(expected[-1])


def test_our_messages_are_in_the_form_that_we_read():
    partition = Partition(vocabulary="rainfall")
    partition.step(range(100), NOISE[:100])
    partition.step([100], [0.5], [(99, json.dumps(partition.forecasts[0]).encode())])
    (found,) = partition.said("scored")
    assert found["forecaster"] == "streamcode (rival)"
    assert found["scores"]["crps"] == pytest.approx(found["streamcode"]["crps"], rel=0.05)


def test_the_best_statement_follows_the_weather():
    spells = np.where(np.arange(1000) // 50 % 2, 12 * np.exp(0.2 * NOISE[:1000]), 0)
    partition = Partition(vocabulary="rainfall")
    partition.step(range(940), spells[:940])
    partition.step(range(940, 990), spells[940:990])
    dry, wet = (each["statement"] for each in partition.forecasts)
    assert "no rain" in dry
    assert "moderate" in wet


def test_our_model_is_ranked_beside_the_naive_forecast():
    partition = Partition(forecast_input=None)
    partition.step(
        np.arange(3000) // 3, NOISE * np.tile([1e-9, 1, 1e9], 1000), series=np.tile(list("abc"), 1000)
    )
    first, second = partition.board.ranking()
    assert (first.forecaster, second.forecaster, first.significant) == ("streamcode", "naive", True)
    assert first.lead == pytest.approx(0.5, abs=0.12)  # a step of white noise has twice its variance
    assert first.shared > 2950


def test_a_flood_of_samples_is_scored_in_part_and_every_channel_gets_its_turn():
    partition, names = Partition(forecast_input=None), np.arange(200).astype(str)
    for at in range(0, 2000, 400):
        values = np.tile(NOISE[at : at + 400, None], 200) * 10.0 ** (6 * (names == "77"))
        step = partition.step(np.repeat(at + np.arange(400), 200), values.ravel(), series=np.tile(names, 400))
        if not at:
            first = partition.board.totals()[1]
    ours = partition.board.totals()[1]
    assert sum(each.count for each in step.tally.added if each.forecaster == "naive") == 4096
    assert ours.summary()["covered_90"] == pytest.approx(0.9, abs=0.04)
    assert ours.sums["crps"] - first.sums["crps"] > 1e7


def test_a_spike_is_an_anomaly():
    partition = Partition()
    partition.step(range(1000), np.where(np.arange(1000) == 800, 30, NOISE[:1000]))
    assert [each["time"] for each in partition.said("anomaly") if each["value"] == 30] == [
        "2026-01-01T00:13:20Z"
    ]
    assert partition.counts["anomalies"] <= 2
    assert partition.counts["drifts"] == 0


def test_alarms_are_the_librarys_across_gaps_and_restarts():
    hours, partition = np.arange(1200), Partition()
    values = 5 * np.sin(hours * np.pi / 12) + 0.3 * NOISE[:1200] + 4 * (hours == 1100)
    values[500:511] = values[800:809] = np.nan
    for part in np.split(np.delete(hours, slice(800, 809)), [505, 800]):  # one gap has no records at all
        partition.step(3600 * part, values[part])
        partition.restart()
    found, said = sc.anomalies(values), partition.said("anomaly")
    assert found.alarm[1100]
    assert [each["bits"] for each in said] == found.bits[found.alarm].tolist()


def test_lasting_miscalibration_is_drift():
    partition = Partition()
    partition.step(range(3000), NOISE * np.where(np.arange(3000) < 2400, 1, 0.001))
    assert partition.said("drift")
    assert min(each["time"] for each in partition.said("drift")) > "2026-01-01T00:40"


def test_drift_is_the_divergence_of_each_stretch_however_it_arrives():
    random = np.random.default_rng(3)
    rows, pit = random.integers(3, size=2000), random.beta(2, 1, 2000)
    pit[::17] = np.nan
    bins = np.zeros((3, 10))
    found = np.concatenate(
        [watch_drift(bins, rows[part], pit[part]) for part in np.array_split(np.arange(2000), 7)]
    )
    expected = np.zeros(2000)
    for row in range(3):
        own = np.flatnonzero((rows == row) & ~np.isnan(pit))
        for stretch in own[: len(own) // 200 * 200].reshape(-1, 200):
            shares = np.histogram(pit[stretch], 10, (0, 1))[0] / 200
            expected[stretch[-1]] = sc.info.kl_divergence(shares, np.full(10, 0.1))
    assert found == pytest.approx(expected)


def test_an_evicted_series_starts_afresh_and_is_counted():
    crowded, fresh = Partition(max_series=3), Partition()
    crowded.step(range(50), 1000 + NOISE[:50])
    step = crowded.step(range(10), NOISE[:10], series=list("bcdefghijk"))
    assert (step.tally.series, step.tally.counts["evictions"]) == (3, 8)
    for partition in (crowded, fresh):
        partition.step(range(50, 100), NOISE[50:100])
    assert crowded.forecasts[-1] == fresh.forecasts[-1]


@pytest.mark.filterwarnings("error")
def test_odd_samples_and_times_stop_nothing():
    partition = Partition(vocabulary="price-moves")
    values = [0, 0, 0, 1e308, np.nan, np.inf, -1e149, 1e-320, 5, 0] * 10 + [0] * 100
    partition.step(np.tile([5, 3, 3, 7e9, -5e9], 40), values)
    partition.step(range(1000), NOISE[:1000])
    assert partition.forecasts[-1]["valid"] == "2026-01-01T00:16:40Z"
    assert all(np.isfinite(each.sums["information"]) for each in partition.board.totals())


@pytest.mark.parametrize(
    "options", [{"vocabulary": "rainfall"}, {"forecast_output": "t", "horizons": (0,)}, {"max_series": 0}]
)
def test_senseless_options_are_refused(options):
    with pytest.raises(sc.OptionError):
        LiveOptions(**options)


def test_the_rivals_of_the_demo_are_ranked_beside_us():
    live, walk = LiveWithRivals(LiveOptions(forecast_output="ours")), np.cumsum(NOISE)
    for rows in np.arange(1000).reshape(-1, 25):
        step = live.step(Samples.of([("a", "x")], 0 * rows, rows * 10**9, rows * 1000, walk[rows]))
    ranking = [each for each in step.tally.lifetime_board.ranking() if each.horizon == "1s"]
    assert {each.count for each in ranking} == {39}
    assert (len(ranking), ranking[-1].forecaster) == (4, "moving average")
